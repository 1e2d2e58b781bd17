//! What a log folds to. It does not depend on the time of reading, so it can be cached.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::approval::Approval;
use super::binding::Binding;
use super::change::Context;
use super::claim::Claim;
use super::decision::Decision;
use super::details::{Origin, Priority};
use super::erasure::Whereabouts;
use super::evidence::{Dropped, Evidence};
use super::finding::Finding;
use super::lifecycle::Closure;
use super::planning::Planning;
use super::positions::Positions;
use super::progress::Progress;
use super::pull_request::{PullRequest, Sighting};
use super::stage::{Landed, Mark, Stage, Submission};
use super::trail::Trail;
use super::turn::Turn;
use super::work::Work;
use super::{
    Actor, Change, CheckoutId, CommitId, Conflict, EventId, Refusal, StoredEvent, TaskId,
    Timestamp, limits,
};

/// A folded log, in two halves so that a list need not load the long one.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub brief: Brief,
    pub record: Record,
    /// The latest concurrent settings of each field. A snapshot drops them, because it is only
    /// extended by events that have seen everything.
    pub(super) settings: Vec<Conflict>,
    pub(super) positions: Positions,
}

/// What a row in a list needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub title: String,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    pub priority: Priority,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub needs: BTreeSet<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Whether it stands for a heading of a plan, and so for no work of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_heading: bool,
    #[serde(default, skip_serializing_if = "Planning::is_empty")]
    pub planning: Planning,
    pub progress: Progress,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<Binding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Box<Claim>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Box<Turn>>,
    /// Whether somebody has dealt with the latest turn: its question, its failure or its dead session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_answered: bool,
    /// Why no run is to start an agent on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stuck: Option<String>,
    /// How often each check has failed since it last passed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<Box<PullRequest>>,
    /// Whether that was closed on its submission, and nobody has taken the task up since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_declined: bool,
    pub started: bool,
    pub paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closure: Option<Box<Closure>>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// The rest of a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub body: String,
    pub scope: Vec<String>,
    pub turns: Vec<Turn>,
    /// The event that last gave it new attempts, and how many turns it had then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renewal: Option<(EventId, usize)>,
    /// The run that claimed it last, unless somebody else has since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<String>,
    /// Whether an agent of a run opened it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_proposed: bool,
    pub requirements: BTreeSet<String>,
    /// Those of them that it only copied from the team's rules.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub required_by_rules: BTreeSet<String>,
    /// The checkout that added each requirement.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub required_by: BTreeMap<String, CheckoutId>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped: BTreeMap<String, Dropped>,
    pub evidence: Vec<Evidence>,
    pub decisions: Vec<Decision>,
    pub findings: Vec<Finding>,
    pub open_finding_count: usize,
    /// Findings that were redacted and not resolved.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub redacted_findings: BTreeSet<EventId>,
    /// Who made each redacted finding that no reviewer has ended. Nothing else is left to judge by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub redacted_finders: BTreeMap<EventId, Actor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_findings: Option<Whereabouts>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submission: Option<Submission>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted_in: Option<CheckoutId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted_by: Option<EventId>,
    /// What was last seen of its pull request, after the event that says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sighting: Option<(EventId, Sighting)>,
    /// The findings whose replies an approval has accepted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub accepted: BTreeMap<EventId, super::approval::Accepted>,
    /// For each resolved finding, how many approvals there were then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub approvals_before: BTreeMap<EventId, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<Landed>,
    /// The event that recorded the landing, and the bases of what it landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed_by: Option<(EventId, Vec<CommitId>)>,
    /// The landings that were taken back out of main.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reverted: BTreeSet<CommitId>,
    /// How many approvals it had at each landing, or with no commit, when it was aimed elsewhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals_until: Vec<(Option<CommitId>, usize)>,
    /// The landing that this task takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverts: Option<super::revert::Reversal>,
    /// The findings that were resolved since that landing, which therefore has no fix for them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub resolved_since_landing: BTreeSet<EventId>,
    /// The commits of the submissions that were replaced.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replaced: BTreeSet<CommitId>,
    #[serde(default, skip_serializing_if = "Work::is_empty")]
    pub work: Work,
    /// Where its branch had got to when word of each finding reached it, which is therefore no fix.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub head_at_finding: BTreeMap<EventId, CommitId>,
    /// The branch that it lands on, if it names one itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub onto: Option<String>,
    /// The latest blockers and questions that no `unblock` and no close has seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_in: Vec<EventId>,
    /// Since when it has waited for a person, for the reason that it does now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Timestamp>,
    /// The parent that it had at each pause or stop above it that no move has seen.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub held_under: BTreeMap<EventId, TaskId>,
    /// The marks of all that was ever submitted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<Mark>,
    pub trail: Trail,
    pub conflicts: Vec<Conflict>,
    pub sessions: BTreeSet<String>,
    pub redacted: BTreeSet<EventId>,
    pub deleted: bool,
    pub needs_newer_reader: bool,
    pub event_count: u64,
    /// The size of all its events.
    pub bytes: u64,
    /// The size of those of them that are large.
    pub large_bytes: u64,
    /// Whether any of its texts was cut short or left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_abridged: bool,
    pub last_event: Option<EventId>,
    /// The clock of the last event, in milliseconds.
    pub clock: i64,
}

impl State {
    pub fn from_snapshot(brief: Brief, record: Record) -> Self {
        Self { brief, record, ..Self::default() }
    }

    /// Whether it may be too large to hold for many tasks at once.
    pub fn is_heavy(&self) -> bool {
        self.record.large_bytes > 8 << 20
    }

    /// The state, or if it is heavy, only what lists and look-ups need.
    pub fn for_snapshot(self) -> Self {
        if !self.is_heavy() {
            return self;
        }
        let Self { mut brief, mut record, .. } = self;
        let mut bytes = 0;
        brief.progress.blockers.retain(|blocker| {
            bytes += blocker.len();
            bytes <= limits::EVENT_BYTES
        });
        record.sessions.retain(|session| session.len() <= limits::SMALL_EVENT_BYTES);
        record.trail.keep_small();
        let record = Record {
            evidence: Vec::from_iter(record.evidence.pop()),
            turns: Vec::new(),
            requirements: BTreeSet::new(),
            required_by: BTreeMap::new(),
            dropped: BTreeMap::new(),
            approvals: Vec::new(),
            marks: BTreeSet::new(),
            required_by_rules: BTreeSet::new(),
            decisions: Vec::new(),
            findings: Vec::new(),
            conflicts: Vec::new(),
            is_abridged: true,
            ..record
        };
        Self::from_snapshot(brief, record)
    }

    pub fn is_full(&self) -> bool {
        self.record.bytes > limits::FULL_LOG_BYTES
    }

    /// A full log takes only what ends the work on it.
    pub fn check_room(&self, change: &Change) -> Result<(), Refusal> {
        let ends_work =
            matches!(change, Change::Closed(_) | Change::Released(_) | Change::Unbound(_));
        if self.is_full() && !ends_work {
            return Err(Refusal::LogFull);
        }
        Ok(())
    }

    /// Folds an event that descends from every event folded so far, and whose id is new.
    pub fn extend(&mut self, event: &StoredEvent) {
        let clock = match self.record.event_count {
            0 => event.at.millis(),
            _ => event.at.millis().max(self.record.clock + 1),
        };
        self.fold(event, clock, &|_| true);
    }

    pub(super) fn fold(
        &mut self,
        event: &StoredEvent,
        clock: i64,
        has_seen: &dyn Fn(EventId) -> bool,
    ) {
        let Self { brief, record, .. } = self;
        if record.event_count == 0 {
            brief.created_at = event.at;
        }
        brief.updated_at = event.at.max(brief.created_at);
        record.event_count += 1;
        record.bytes += event.bytes();
        if event.bytes() > limits::SMALL_EVENT_BYTES as u64 {
            record.large_bytes += event.bytes();
        }
        record.is_abridged |= event.is_abridged();
        record.last_event = Some(event.id);
        record.clock = clock;
        record.needs_newer_reader |= event.needs_newer_reader();

        let is_redacted = record.redacted.contains(&event.id) || event.data().is_none();
        let change = event.change().filter(|change| !is_redacted || change.is_erasure());
        let Some(change) = change else {
            if is_redacted && event.kind() == "opened" && brief.title.is_empty() {
                brief.title = "(redacted)".into();
            }
            if is_redacted && event.kind() == "finding" {
                record.redacted_findings.insert(event.id);
                record.redacted_finders.insert(event.id, event.actor());
                record.revoke_approvals_of(&event.actor());
            }
            return;
        };
        let actor = event.actor();
        if let Some(session) = actor.session.as_ref().filter(|s| !record.sessions.contains(*s)) {
            record.sessions.insert(session.clone());
        }
        let context = Context { id: event.id, at: event.at, actor: &actor, has_seen };
        if let Some(claim) = &mut brief.claim {
            claim.renew(&context);
        }
        record.trail.note_worker(&change, &actor);
        let keys = || Vec::from_iter(brief.bindings().map(|binding| binding.key.clone()));
        let keys_before = change.may_move_task().then(keys);
        let waited = brief.waits_for_person();
        Change::apply(change, self, &context);
        let waits = self.brief.waits_for_person();
        if waits != waited {
            self.record.waiting_since = waits.map(|_| event.at);
        }
        if let Some(keys) = keys_before {
            self.record.trail.note_move(&keys, &self.brief, &context);
        }
    }
}
