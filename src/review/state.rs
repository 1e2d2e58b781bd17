//! Where a row stands, and whether a review passes.

use serde::Serialize;

use super::{BranchReview, Merge, Review};
use crate::error::Fault;
use crate::model::{Waiting, display_as_json};
use crate::{Error, Result, os};

/// Where a row stands: the first of these that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReviewState {
    /// It could not be read.
    Error,
    /// It does not merge into main.
    Conflict,
    /// Git could not tell whether it does.
    Unknown,
    /// Main has all that it changes.
    Landed,
    /// A requirement is unmet, or a finding is open.
    NotReady,
    /// Its task has a blocker.
    Blocked,
    /// Its agent has asked a question.
    NeedsInput,
    /// Its agent's last turn failed.
    TurnFailed,
    /// It has uncommitted changes.
    Dirty,
    /// It has no commit that main lacks.
    NoChanges,
    /// It can land.
    Ready,
}

display_as_json!(ReviewState);

impl BranchReview {
    /// Where it stands.
    pub fn state(&self) -> ReviewState {
        match self.task.as_ref().and_then(|task| task.waiting()) {
            _ if self.error.is_some() => ReviewState::Error,
            _ if self.merge == Merge::Conflict => ReviewState::Conflict,
            _ if self.merge == Merge::Unknown => ReviewState::Unknown,
            _ if self.is_blocked() => ReviewState::NotReady,
            _ if self.landed && self.uncommitted.is_empty() => ReviewState::Landed,
            Some(Waiting::Blocked) => ReviewState::Blocked,
            Some(Waiting::NeedsInput) => ReviewState::NeedsInput,
            Some(Waiting::TurnFailed) => ReviewState::TurnFailed,
            None if !self.uncommitted.is_empty() => ReviewState::Dirty,
            None if self.ahead == Some(0) => ReviewState::NoChanges,
            None => ReviewState::Ready,
        }
    }
}

impl Review {
    /// Keeps only the rows that are called `name`, or else whose folder's path ends with it. Their
    /// overlaps still name the others.
    pub fn narrow_to(&mut self, name: &str) -> Result<()> {
        let is_called = |row: &BranchReview| row.name() == name;
        let is_at = |row: &BranchReview| {
            let folder = row.path.as_ref().map(|path| os::path_from_bytes(path.as_bytes()));
            !name.is_empty() && folder.is_some_and(|folder| folder.ends_with(name))
        };
        match self.worktrees.iter().any(is_called) {
            true => self.worktrees.retain(is_called),
            false => self.worktrees.retain(is_at),
        }
        if self.worktrees.is_empty() {
            return Err(Error::unknown("worktree", name));
        }
        Ok(())
    }

    /// The gate of `review --check`: it fails on a conflict, an unmet requirement or an open
    /// finding, and on a revision that could not be reviewed. A worktree whose folder is gone passes.
    pub fn check(&self) -> Result<()> {
        let names = |is_named: fn(&&BranchReview) -> bool| {
            let names: Vec<_> =
                self.worktrees.iter().filter(is_named).map(|row| row.name()).collect();
            (!names.is_empty()).then_some(names)
        };
        if let Some(names) = names(|row| row.is_blocked()) {
            return Err(Fault::CannotLand(names).into());
        }
        match names(|row| row.merge == Merge::Unknown && (row.path.is_none() || row.base.is_some()))
        {
            Some(names) => Err(Fault::Unreviewed(names).into()),
            None => Ok(()),
        }
    }
}
