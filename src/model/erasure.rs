//! The events that take other events away.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::evidence::{Dropped, Required};
use super::lifecycle::{Closed, Halt, Outcome};
use super::progress::Note;
use super::stage::Stage;
use super::trail::place_hash;
use super::turn::{Turn, TurnFinished, TurnStarted, TurnStatus};
use super::{Change, CommitId, EventId, Refusal, State, StoredEvent};

impl Change {
    pub fn is_erasure(&self) -> bool {
        matches!(self, Self::Redacted(_) | Self::Deleted(_))
    }
}

impl StoredEvent {
    pub fn is_erasure(&self) -> bool {
        matches!(&*self.kind(), "redacted" | "deleted") && self.change().is_some()
    }

    pub fn is_tombstone(&self) -> bool {
        self.kind() == "deleted" && self.change().is_some()
    }
}

/// Names an event whose data every clone strips.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redacted {
    pub event: EventId,
}

impl Kind for Redacted {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.redacted.insert(self.event);
    }

    fn describe(&self) -> String {
        self.event.short()
    }
}

impl Redacted {
    /// An event with no text that goes on holding the task back as `erased` does, if that does.
    /// A redaction takes all of an event's data, and must not be a way past the gate.
    pub fn stand_in_for(erased: &Change, state: &State) -> Result<Option<Change>, Refusal> {
        let State { brief, record, .. } = state;
        let blocker = || Note { blockers: vec!["(redacted)".into()], ..Note::default() }.into();
        let is_open_turn = |name: &String| {
            let is_waiting = brief.closure.is_none() || !record.waits_in.is_empty();
            let turn = brief.turn.as_deref().filter(|it| is_waiting && it.reference == *name);
            !brief.is_answered && turn.and_then(Turn::status) == Some(TurnStatus::NeedsInput)
        };
        let is_relied_on = match erased {
            Change::Closed(it) if it.outcome == Outcome::Stopped => {
                let is_stopped = state.halt() == Some(Halt::Stopped);
                return Ok(is_stopped.then(|| Closed::new(Outcome::Stopped, None).into()));
            }
            Change::Note(it) => {
                let stands = it.blockers.iter().any(|it| brief.progress.blockers.contains(it));
                return Ok(stands.then(blocker));
            }
            Change::TurnStarted(TurnStarted { reference, .. })
            | Change::TurnFinished(TurnFinished { reference, .. }) => {
                return Ok(is_open_turn(reference).then(blocker));
            }
            Change::Paused(_) => state.halt().is_some(),
            Change::Required(Required { name, by_rules: false }) => {
                let applies = record.requirements.contains(name)
                    || record.dropped.get(name) == Some(&Dropped::Dodged);
                applies
                    && record
                        .required_by
                        .get(name)
                        .is_some_and(|it| !record.trail.has_worked_in(it))
            }
            Change::Aimed(it) => record.onto.as_ref() == Some(&it.onto),
            Change::Reopened(it) => it.reverted.is_some(),
            Change::Worked(_)
            | Change::Held(_)
            | Change::Sighting(_)
            | Change::ApprovalRevoked(_)
            | Change::Reverts(_) => true,
            _ => false,
        };
        match is_relied_on && brief.stage != Some(Stage::Landed) {
            true => Err(Refusal::RedactFact),
            false => Ok(None),
        }
    }
}

/// A tombstone: a root commit that beats any history of its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deleted {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_findings: Option<Whereabouts>,
}

/// Where a deleted task's work lies, with none of its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// The [`place_hash`] of each branch.
    pub places: Vec<String>,
    pub commits: Vec<CommitId>,
    /// The other tasks' work that is folded into those commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds_on: Vec<super::work::BuildsOn>,
}

impl Deleted {
    /// Deleting a task must not be a way past what holds it back. If it `is_shared`, a teammate may
    /// have held it back since the last sync, and the tombstone erases that too.
    pub fn of(state: &State, is_shared: bool) -> Self {
        const MOST: usize = 100;
        let record = &state.record;
        let is_anothers = |name: &String| {
            let asker =
                record.required_by.get(name).filter(|_| !record.required_by_rules.contains(name));
            asker.is_some_and(|it| !record.trail.has_worked_in(it))
        };
        // Nothing else would say that its commits have another task's work in them.
        let hidden = record.work.builds_on.iter().filter(|it| it.mixed);
        let hidden = Vec::from_iter(hidden.take(MOST).cloned());
        let is_held = record.is_faulted()
            || state.brief.stage != Some(Stage::Landed)
                && (state.halt().is_some()
                    || !hidden.is_empty()
                    || (is_shared && record.work.head.is_some())
                    || record.requirements.iter().any(is_anothers));
        let places = record.trail.stays.keys().map(|key| place_hash(key.lookup_name()));
        let commits = record.open_findings().filter_map(|finding| finding.commit.as_ref());
        let whereabouts = Whereabouts {
            places: places.take(MOST).collect(),
            commits: commits
                .chain(record.last_commit())
                .chain(record.work.head.iter().filter(|&it| Some(it) != record.last_commit()))
                .take(MOST)
                .cloned()
                .collect(),
            builds_on: hidden,
        };
        let is_placed = !whereabouts.places.is_empty() || !whereabouts.commits.is_empty();
        Self { open_findings: (is_placed && is_held).then_some(whereabouts) }
    }
}

impl Kind for Deleted {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.deleted = true;
        state.record.deleted_findings = self.open_findings;
    }

    fn describe(&self) -> String {
        String::new()
    }
}
