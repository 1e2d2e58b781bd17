//! Taking a landing back out of main.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{Actor, CommitId, Record, State, TaskId};

/// Says that this task's work is the reverse of another's landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reverts {
    pub task: TaskId,
    /// The commit of main with which that landed.
    pub landing: CommitId,
    /// The digest of what it brought, taken like an approval's.
    pub change: String,
}

/// That event, with who asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reversal {
    pub of: Reverts,
    pub actor: Actor,
}

impl Kind for Reverts {
    fn apply(self, state: &mut State, event: &Context) {
        state.record.reverts = Some(Reversal { of: self, actor: event.actor.clone() });
    }

    fn describe(&self) -> String {
        format!("{} at {}", self.task.short(), self.landing.short())
    }
}

impl Record {
    /// Whether its latest landing has been taken back.
    pub fn is_reverted(&self) -> bool {
        self.landed.as_ref().is_some_and(|it| self.reverted.contains(&it.commit))
    }
}
