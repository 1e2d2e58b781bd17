//! The code and the way out of each failure below the level of tasks.

use super::Code::{self, *};
use crate::git::Error;

pub fn git_advice(error: &Error) -> (Code, &'static str) {
    match error {
        _ if error.is_read_only() => {
            (ReadOnly, "reading works here; write in a clone that you may change")
        }
        Error::NoRepository(_) => (
            NoRepository,
            "`git status` should say more; see `safe.directory` if another user owns it, and `safe.bareRepository` if it is bare",
        ),
        Error::UnknownExtension(_) => {
            (NoRepository, "upgrade git workit, or work in a clone made without that extension")
        }
        Error::RefsElsewhere(_) => {
            (NoRepository, "work in a clone that keeps its refs in its own git folder, without it")
        }
        Error::NestedWorkspace(_) => {
            (InvalidInput, "run this in the main workspace, or in a `git worktree`")
        }
        Error::Locked(_) => {
            (Busy, "try again; if no git is running, `git workit doctor` names stale locks")
        }
        Error::Unsynced { .. } => (OutcomeUnknown, "check the disk, then see `git workit log`"),
        Error::Setting { .. } => (InvalidInput, "correct it with `git config`, or in `.gitworkit`"),
        Error::Unsigned(_) => {
            (InvalidInput, "get `git commit -S` to work with your key; no branch was blamed")
        }
        Error::Cancelled => (Cancelled, "nothing is lost; run it again to finish"),
        _ => (
            Storage,
            "check the disk's free space and permissions; `git workit doctor` checks the store",
        ),
    }
}
