//! Writing into the tasks that their work has landed, or why it was sent back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::queue::{Entry, submitted};
use crate::Result;
use crate::checks::NewEvidence;
use crate::git::{Oid, parse_oid};
use crate::land::queue::entries;
use crate::model::finding::Found;
use crate::model::lifecycle::{Closed, Lack, Outcome, Unmet};
use crate::model::obstacle::{Obstacle, Shortfall};
use crate::model::stage::{Landed, Stage, Submitted};
use crate::model::{CommitId, TaskId};
use crate::os::OrLog as _;
use crate::store::Draft;
use crate::store::index::Link;
use crate::tasks::Tasks;
use crate::tasks::write::{Fallback, Step, Target};

const JOURNAL: &str = "landing";
pub const LOCK: &str = "land";

/// What is to be recorded of one branch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Arrival {
    pub branch: String,
    pub tasks: Vec<TaskId>,
    pub landed: Landed,
    pub evidence: Vec<NewEvidence>,
    pub closed: Closed,
}

/// Kept from before main moves until the tasks say so, for the next run if this one is killed.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// The commit that main is moved to.
    pub commit: CommitId,
    pub remote: Option<String>,
    pub arrivals: Vec<Arrival>,
}

impl Arrival {
    /// For a branch that reached main some other way. Its own evidence decides the outcome.
    pub fn found_on_main(entry: &Entry) -> Option<Self> {
        let (row, commit) = (&entry.row, CommitId::new(entry.row.inner.landed_at?));
        let doubts =
            row.checks.iter().filter_map(|it| Some(format!("{} {}", it.name, it.shortfall?)));
        let is_observed = !row.checks.is_empty() && row.checks.iter().all(|check| check.observed);
        let unrecorded = entry.tasks.iter().filter(|task| {
            matches!(task.state.brief.stage, Some(Stage::Submitted | Stage::Returned))
        });
        Some(Self {
            branch: row.name(),
            tasks: Some(unrecorded.map(|task| task.id).collect())
                .filter(|it: &Vec<_>| !it.is_empty())?,
            landed: Landed { commit, head: row.head.clone(), tested: None },
            evidence: Vec::new(),
            closed: earned(is_observed, doubts.collect()),
        })
    }
}

/// The close of work that was tested, or not.
pub fn earned(is_tested: bool, unverified: Vec<String>) -> Closed {
    let outcome =
        if is_tested && unverified.is_empty() { Outcome::Verified } else { Outcome::Done };
    Closed { unverified, ..Closed::new(outcome, None) }
}

/// The close of work that was let past `obstacles`.
pub fn waived(why: &str, obstacles: &[Obstacle]) -> Closed {
    let unmet = |obstacle: &Obstacle| match obstacle {
        Obstacle::Finding { id, .. } => Some(Unmet::Finding { id: *id }),
        Obstacle::Check { name, reason, .. } => {
            let reason = match reason {
                Shortfall::Missing => Lack::Missing,
                Shortfall::Failed => Lack::Failed,
                Shortfall::Stale => Lack::Stale,
                _ => Lack::Unknown,
            };
            Some(Unmet::Requirement { name: name.clone(), reason })
        }
        _ => None,
    };
    let others = obstacles.iter().filter(|it| unmet(it).is_none());
    Closed {
        waived: obstacles.iter().filter_map(unmet).collect(),
        unverified: others.map(Obstacle::to_string).collect(),
        ..Closed::new(Outcome::Limited, Some(why.into()))
    }
}

pub fn journal(tasks: &Tasks) -> Option<Journal> {
    let text = Some(tasks.store.local().read(JOURNAL)).filter(|text| !text.is_empty())?;
    serde_json::from_str(&text).or_log("reading the journal of a landing")
}

pub fn write_journal(tasks: &Tasks, journal: Option<&Journal>) {
    let text = journal.map(|it| serde_json::to_string(it).expect("all keys are strings"));
    tasks.store.local().write(JOURNAL, &text.unwrap_or_default());
}

/// The arrivals of a journal, if main did move.
pub fn unrecorded_arrivals(tasks: &Tasks, journal: Journal) -> Result<Vec<Arrival>> {
    let tip = tasks.trunk(journal.remote.as_deref())?.tip();
    let commit = parse_oid(tasks.repo().hash(), journal.commit.as_str());
    let has_moved = commit.is_some_and(|commit: Oid| tasks.repo().is_ancestor(commit, tip));
    Ok(if has_moved { journal.arrivals } else { Vec::new() })
}

/// Returns a line about each task that would not take its events, such as one that is full.
pub fn record_arrivals(tasks: &Tasks, arrivals: &[Arrival]) -> Result<Vec<String>> {
    if arrivals.is_empty() {
        return Ok(Vec::new());
    }
    let of_task: BTreeMap<_, _> =
        arrivals.iter().flat_map(|it| it.tasks.iter().map(move |&task| (task, it))).collect();
    let ids = Vec::from_iter(of_task.keys().copied());
    let failures =
        tasks.transaction()?.append_to_each(&ids, |step| arrive(step, of_task[&step.task]))?;
    let tell = |(task, error): (TaskId, _)| {
        format!("task {} has landed, and could not be told so: {error}", task.short())
    };
    Ok(failures.into_iter().map(tell).collect())
}

/// Gives the branch's task a finding that holds the conflict or the output.
pub fn send_back(
    tasks: &Tasks,
    entry: &Entry,
    obstacle: &Obstacle,
    evidence: Option<NewEvidence>,
) -> Result<()> {
    let (Some(task), head) = (entry.task(), &entry.row.head) else { return Ok(()) };
    let (mut text, mut file) = (format!("It could not land: {obstacle}"), None);
    match obstacle {
        Obstacle::Failed(failure) if !failure.output.is_empty() => {
            text += &format!("\n{}", failure.output)
        }
        Obstacle::Conflict { files, .. } => file = files.first().map(ToString::to_string),
        _ => {}
    }
    let found = Found { text, file, commit: head.clone(), from_landing: true, ..Found::default() };
    tasks
        .write(&Target::task(task), Fallback::Fail, |step| {
            let record = &step.state.record;
            if record.open_findings().any(|it| it.from_landing && it.commit == *head) {
                return Ok(Vec::new());
            }
            let outdated =
                head.iter().flat_map(|head| record.outdated_returns(head)).map(Draft::from);
            let evidence = evidence.clone().map(|evidence| evidence.off_history().into());
            // To land a branch is to submit it, and only what was submitted can be returned.
            let is_unsubmitted =
                step.state.brief.closure.is_none() && step.state.brief.stage.is_none();
            let submitted = head
                .clone()
                .filter(|_| is_unsubmitted)
                .map(|head| Submitted { head, empty: false, marks: Vec::new() }.into());
            Ok(outdated.chain(submitted).chain(evidence).chain([found.clone().into()]).collect())
        })
        .map(drop)
}

/// Closes each submitted task whose branch is on main, unless it has an open finding.
pub fn close_landed_tasks(tasks: &Tasks, dry_run: bool) -> Result<Vec<TaskId>> {
    let trunk = &tasks.trunk(None)?;
    let mut arrivals = Vec::new();
    // If another process has the lock, the journal is its own.
    if !dry_run
        && let (Some(_lock), Some(journal)) = (tasks.store.locks().try_take(LOCK)?, journal(tasks))
    {
        arrivals = unrecorded_arrivals(tasks, journal)?;
        record_arrivals(tasks, &arrivals)?;
    }
    let tickets =
        tasks.store.index(|index| submitted(index, &[Stage::Submitted, Stage::Returned]))?;
    let entries = entries(tasks, trunk, &tickets)?;
    let settled =
        entries.iter().filter(|entry| entry.row.landed && entry.objections_on_main().is_empty());
    let found: Vec<_> = settled.filter_map(Arrival::found_on_main).collect();
    if !dry_run {
        record_arrivals(tasks, &found)?;
    }
    Ok(arrivals.into_iter().chain(found).flat_map(|arrival| arrival.tasks).collect())
}

impl Entry {
    /// What keeps the tasks of a branch that is on main from closing. What `land` once found wrong
    /// with it is moot by then.
    pub fn objections_on_main(&self) -> Vec<Obstacle> {
        let findings = self.tasks.iter().flat_map(|task| task.state.record.open_findings());
        let returns: Vec<_> = findings.filter(|it| it.from_landing).map(|it| it.id).collect();
        let stands = |it: &&Obstacle| matches!(it, Obstacle::Finding { id, waived: None, .. } if !returns.contains(id));
        self.row.obstacles.iter().filter(stands).cloned().collect()
    }
}

/// Nothing, if the task knows of this landing already.
fn arrive(step: &Step, arrival: &Arrival) -> Result<Vec<Draft>> {
    let (brief, record) = (&step.state.brief, &step.state.record);
    if brief.stage == Some(Stage::Landed)
        && record.landed.as_ref().is_some_and(|it| it.head == arrival.landed.head)
    {
        return Ok(Vec::new());
    }
    let mut drafts: Vec<Draft> =
        record.outdated_returns(&arrival.landed.commit).map(Draft::from).collect();
    drafts.extend(arrival.evidence.iter().cloned().map(Draft::from));
    // A parent stays open for its children.
    if brief.closure.is_none() && step.index.linked_ids(Link::Parent, step.task, true)?.is_empty() {
        drafts.push(arrival.closed.clone().into());
    }
    drafts.push(arrival.landed.clone().into());
    Ok(drafts)
}
