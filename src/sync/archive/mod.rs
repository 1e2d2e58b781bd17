//! The archive's part in a sync.
//!
//! What an archive holds is joined like any other log. Which tasks are in it is settled apart from
//! that, so a wrong guess there costs a ref too many and never an event.

mod merge;
mod publish;

pub use self::merge::Merged;
use crate::git::Oid;
use crate::model::TaskId;
use crate::store::archive::Archive;

/// The two archives, once the remote's has been taken in.
#[derive(Default)]
pub struct Archives {
    /// The sound entries of the remote's.
    pub theirs: Archive,
    /// Ours. It builds on the remote's where it can.
    pub ours: Archive,
    /// Why the remote's has to stay as it is.
    pub problem: Option<String>,
    /// The tip that the remote listed when it last accepted ours.
    accepted_over: Option<Option<Oid>>,
    /// Whether the remote has refused, in this sync, to remove refs.
    keeps_refs: bool,
}

impl Archives {
    pub fn is_to_publish(&self) -> bool {
        self.problem.is_none() && self.ours.tip.is_some() && self.ours.tip != self.theirs.tip
    }

    /// Whether the remote needs no ref for this log, once the sync is done.
    pub fn covers(&self, task: TaskId, tip: Oid) -> bool {
        let archive = if self.problem.is_none() { &self.ours } else { &self.theirs };
        archive.get(task) == Some(tip)
    }
}
