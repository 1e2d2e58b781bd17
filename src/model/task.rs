//! A task as callers see it at one moment.

use std::collections::BTreeSet;

use serde::Serialize;

use super::approval::Approval;
use super::attempt::Usage;
use super::claim::Claim;
use super::decision::Decision;
use super::details::{Origin, Priority};
use super::evidence::{self, Evidence};
use super::finding::Finding;
use super::lifecycle::{Closure, Lack, Outcome, Status, Unmet};
use super::planning::Planning;
use super::progress::Progress;
use super::pull_request::PullRequest;
use super::stage::{Landed, Stage, Submission};
use super::turn::{Turn, TurnStatus};
use super::{Brief, CommitId, Conflict, EventId, State, TaskId, Timestamp};

/// How long an unclaimed task can go with no event before its open turn is in doubt.
const SILENCE_MS: i64 = 60 * 60 * 1000;

/// A task as a row in a list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name.
    pub id: TaskId,
    /// Its tip commit.
    pub revision: CommitId,
    /// What it is for.
    pub title: String,
    /// Where it is in its life.
    pub status: Status,
    /// How it ended, if it has.
    pub outcome: Option<Outcome>,
    /// How far it has got towards main, once it is submitted.
    pub stage: Option<Stage>,
    /// Its latest pull request, as last heard of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<Box<PullRequest>>,
    /// The branch that it is bound to.
    pub branch: Option<String>,
    /// Its labels, sorted.
    pub labels: Vec<String>,
    /// How urgent it is.
    pub priority: Priority,
    /// The task that it is a part of.
    pub parent: Option<TaskId>,
    /// The tasks that must close first.
    pub needs: Vec<TaskId>,
    /// Whose it is, what sort it is, and its dates.
    #[serde(flatten)]
    pub planning: Planning,
    /// What in the plan keeps it out of the ready queue.
    pub held: Option<Held>,
    /// The lease on it, unless that has lapsed.
    pub claim: Option<Box<Claim>>,
    /// The branch that it had under a claim that has lapsed.
    pub lapsed_on: Option<String>,
    /// The latest turn.
    pub turn: Option<Box<Turn>>,
    /// Where it was imported from.
    pub origin: Option<Origin>,
    /// Where the work stands.
    pub progress: Progress,
    /// The time of its first event.
    pub created_at: Timestamp,
    /// The time of its last event.
    pub updated_at: Timestamp,
    pub(crate) waiting: Option<Waiting>,
    #[serde(skip)]
    pub(crate) has_open_turn: bool,
}

impl Summary {
    /// Why it is waiting for a person, if it is. A closed task waits for nobody.
    pub fn waiting(&self) -> Option<Waiting> {
        self.waiting
    }

    /// Whether an agent is expected to be at work on it.
    pub(crate) fn is_underway(&self) -> bool {
        !matches!(self.status, Status::Paused | Status::Closed)
            && self.stage != Some(Stage::Submitted)
    }

    pub(crate) fn new(id: TaskId, revision: CommitId, brief: Brief, now: Timestamp) -> Self {
        let is_claimed = brief.claim_at(now).is_some();
        let lapsed =
            brief.claim.as_ref().filter(|_| !is_claimed).and_then(|claim| claim.binding.as_ref());
        let waiting = brief.waits_for_person();
        let is_silent =
            brief.has_open_turn() && !is_claimed && brief.updated_at.plus_millis(SILENCE_MS) <= now;
        let is_deferred = brief.closure.is_none() && brief.planning.is_deferred(now);
        let mut summary = Self {
            has_open_turn: brief.has_open_turn(),
            held: is_deferred.then_some(Held::Deferred),
            id,
            revision,
            status: brief.status_at(now),
            outcome: brief.closure.as_ref().map(|closure| closure.outcome),
            branch: brief
                .binding_at(now)
                .and_then(|binding| binding.key.branch())
                .map(String::from),
            stage: brief.stage,
            pull_request: brief.pull_request,
            lapsed_on: lapsed.and_then(|binding| binding.key.branch()).map(String::from),
            title: brief.title,
            labels: brief.labels.into_iter().collect(),
            priority: brief.priority,
            parent: brief.parent,
            needs: brief.needs.into_iter().collect(),
            claim: brief
                .claim
                .filter(|_| is_claimed)
                .map(|claim| Box::new(Claim { binding: None, is_paused: false, ..*claim })),
            turn: brief.turn,
            origin: brief.origin,
            planning: brief.planning,
            progress: brief.progress,
            created_at: brief.created_at,
            updated_at: brief.updated_at,
            waiting,
        };
        summary.waiting =
            waiting.or((is_silent && summary.is_underway()).then_some(Waiting::Silent));
        summary
    }
}

/// Why a task cannot go on until a person acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Waiting {
    /// A note names a blocker.
    Blocked,
    /// Its latest turn ended with a question.
    NeedsInput,
    /// Its latest turn failed.
    TurnFailed,
    /// A run has given up on it.
    Stuck,
    /// Its pull request was closed.
    Declined,
    /// Its agent's host, on this machine, asks a person to allow something.
    Permission,
    /// Its agent's host, on this machine, has died in the middle of a turn.
    SessionGone,
    /// A turn is open, yet nobody holds it and nothing has been written for an hour.
    Silent,
}

/// What in the plan keeps an unclosed task from being ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Held {
    /// It is put off until a later time.
    Deferred,
    /// It has children, and the work is theirs.
    Children,
    /// It has a need that is not met.
    Needs,
    /// A task above it is paused, stopped, deferred or waiting on a need.
    Parent,
}

display_as_json!(Waiting, Held);

impl Brief {
    /// Whether a session is, as far as the log tells, in the middle of a turn.
    pub fn has_open_turn(&self) -> bool {
        let is_open = |turn: &Turn| turn.result.is_none() && turn.session.is_some();
        self.closure.is_none() && !self.is_answered && self.turn.as_deref().is_some_and(is_open)
    }

    /// What in the log keeps the work from going on. A turn that was dealt with does not.
    pub fn held_up_by(&self) -> Option<Waiting> {
        let waiting = Waiting::of(&self.progress, self.turn.as_deref());
        waiting.filter(|&why| why == Waiting::Blocked || !self.is_answered)
    }

    /// That, or else that a run has given up on it, which keeps no submission from landing.
    pub fn waits_for_person(&self) -> Option<Waiting> {
        let why = match self.held_up_by() {
            None | Some(Waiting::TurnFailed) if self.stuck.is_some() => Some(Waiting::Stuck),
            None | Some(Waiting::TurnFailed) if self.is_declined => Some(Waiting::Declined),
            why => why,
        };
        why.filter(|_| self.closure.is_none())
    }
}

impl Waiting {
    pub(crate) fn of(progress: &Progress, turn: Option<&Turn>) -> Option<Self> {
        match turn.and_then(|turn| turn.result.as_ref()).map(|result| result.status) {
            _ if !progress.blockers.is_empty() => Some(Self::Blocked),
            Some(TurnStatus::NeedsInput) => Some(Self::NeedsInput),
            Some(TurnStatus::Failed) => Some(Self::TurnFailed),
            _ => None,
        }
    }
}

/// A whole task. It dereferences to its [`Summary`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Task {
    /// What a list shows of it.
    #[serde(flatten)]
    pub summary: Summary,
    /// The long description.
    pub body: String,
    /// The paths that its checks cover by default.
    pub scope: Vec<String>,
    /// Its turns, oldest first.
    pub turns: Vec<Turn>,
    /// Why a run has given up on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stuck: Option<String>,
    /// What all its attempts and reviews took, if a run has made any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The names of the evidence that closing needs.
    pub requirements: Vec<String>,
    /// Its evidence, oldest first, judged against its checkout or branch.
    pub evidence: Vec<Evidence>,
    /// Its decisions, oldest first.
    pub decisions: Vec<Decision>,
    /// Its findings, oldest first.
    pub findings: Vec<Finding>,
    /// Its approvals, oldest first, whether or not they still count.
    pub approvals: Vec<Approval>,
    /// The branch that it lands on, if it names one itself.
    pub onto: Option<String>,
    /// The latest request to land it.
    pub submission: Option<Submission>,
    /// How it last reached main.
    pub landed: Option<Landed>,
    /// Whether the remote's main, as last fetched, lacks that landing. Only `show` looks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unpushed: bool,
    /// Values that lost to concurrent edits.
    pub conflicts: Vec<Conflict>,
    /// How many events its log holds.
    pub event_count: u64,
    /// The full lengths of the lists that [`Task::abridge`] shortens.
    pub counts: Counts,
    /// What stands in the way of a plain close.
    pub unmet: Vec<Unmet>,
    /// The tasks that are parts of it, closed or not.
    pub children: Vec<TaskId>,
    /// The needs that keep it out of the ready queue.
    pub waiting_on: Vec<TaskId>,
    /// A chain of needs and children that leads back to it, as only a merge can make.
    pub cycle: Vec<TaskId>,
    /// The record of its end.
    pub closure: Option<Box<Closure>>,
    /// Whether a newer version wrote to it, so that this one must not.
    pub upgrade_required: bool,
    /// If the write that returned it also opened it, because the checkout had no task: the task
    /// that the checkout had before, which the writer may have meant.
    #[serde(skip)]
    pub opened_after: Option<Box<FormerTask>>,
    /// Whether the write that returned it found its work done already.
    #[serde(skip)]
    pub changed_nothing: bool,
    #[serde(skip)]
    pub(crate) counting: BTreeSet<EventId>,
}

/// A task that a checkout has no more.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FormerTask {
    /// The task as it is now.
    pub task: Summary,
    /// How it left.
    pub parting: Parting,
}

/// How a task left a checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parting {
    /// It was closed there.
    Closed,
    /// The claim that bound it ran out.
    Lapsed,
    /// It was released or bound elsewhere, or its claim lost to another.
    Unbound,
}

/// The full lengths of a task's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each counts the list of the same name")]
pub struct Counts {
    pub turns: usize,
    pub evidence: usize,
    pub decisions: usize,
    pub findings: usize,
}

impl Task {
    /// The parts that depend on other tasks start out empty.
    pub(crate) fn new(id: TaskId, revision: CommitId, state: State, now: Timestamp) -> Self {
        let State { brief, mut record, .. } = state;
        evidence::mark_flaky(&mut record.evidence);
        let counting = record.counting_evidence().into_values().map(|found| found.id).collect();
        record
            .evidence
            .iter_mut()
            .for_each(|evidence| (evidence.content, evidence.conditions) = (None, None));
        Self {
            usage: record.usage(),
            stuck: brief.stuck.clone(),
            closure: brief.closure.clone(),
            summary: Summary::new(id, revision, brief, now),
            counts: Counts {
                turns: record.turns.len(),
                evidence: record.evidence.len(),
                decisions: record.decisions.len(),
                findings: record.findings.len(),
            },
            body: record.body,
            scope: record.scope,
            turns: record.turns,
            requirements: record.requirements.into_iter().collect(),
            evidence: record.evidence,
            decisions: record.decisions,
            findings: record.findings,
            approvals: record.approvals,
            onto: record.onto,
            submission: record.submission,
            landed: record.landed,
            unpushed: false,
            conflicts: record.conflicts,
            event_count: record.event_count,
            unmet: Vec::new(),
            waiting_on: Vec::new(),
            cycle: Vec::new(),
            upgrade_required: record.needs_newer_reader,
            opened_after: None,
            changed_nothing: false,
            children: Vec::new(),
            counting,
        }
    }

    /// Keeps only the newest `keep` turns, evidence, decisions, findings and approvals.
    #[must_use]
    pub fn abridge(mut self, keep: usize) -> Self {
        fn newest<T>(list: &mut Vec<T>, keep: usize) {
            list.drain(..list.len().saturating_sub(keep));
        }
        newest(&mut self.turns, keep);
        newest(&mut self.evidence, keep);
        newest(&mut self.decisions, keep);
        newest(&mut self.findings, keep);
        newest(&mut self.approvals, keep);
        self
    }

    /// The evidence that counts for each name, sorted by name: the newest, unless the content has
    /// gone back to what an earlier run tested.
    pub fn latest_evidence(&self) -> Vec<&Evidence> {
        let counting = self.evidence.iter().filter(|evidence| self.counting.contains(&evidence.id));
        let by_name =
            self.evidence.iter().chain(counting).map(|evidence| (&evidence.name, evidence));
        by_name.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
    }

    /// What is wrong with the evidence for a requirement, if it is one and is unmet.
    pub fn lack(&self, requirement: &str) -> Option<Lack> {
        self.unmet.iter().find_map(|unmet| match unmet {
            Unmet::Requirement { name, reason } if name == requirement => Some(*reason),
            _ => None,
        })
    }

    /// The findings that have no resolution.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.resolution.is_none())
    }
}

impl std::ops::Deref for Task {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}
