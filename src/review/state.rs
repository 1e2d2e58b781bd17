//! Where a row stands, and whether a review passes.

use serde::Serialize;

use super::{BranchReview, Review};
use crate::error::Fault;
use crate::model::display_as_json;
use crate::model::obstacle::Obstacle;
use crate::{Error, Result, os};

/// Where a row stands: the first of these that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReviewState {
    /// It could not be read.
    Error,
    /// Its commits have reached main, and it has nothing uncommitted.
    Landed,
    /// One of its tasks was given up.
    Stopped,
    /// It does not merge into main.
    Conflict,
    /// Something that the answer depends on could not be found out.
    Unknown,
    /// A check, a finding, a spec or a lack of approvals is in the way.
    NotReady,
    /// One of its tasks has a blocker, or is submitted and paused.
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

impl ReviewState {
    pub(super) fn of(row: &BranchReview) -> Self {
        let has_changes = row.inner.has_own_commits;
        // A new branch is not to blame for what the local main has yet to pass.
        let is_its_own = |obstacle: &&Obstacle| {
            has_changes || !row.tasks.is_empty() || !matches!(obstacle, Obstacle::Check { .. })
        };
        let landed = (row.landed && row.uncommitted.is_empty()).then_some(Self::Landed);
        let clear = if has_changes { Self::Ready } else { Self::NoChanges };
        row.obstacles.iter().filter(is_its_own).map(Self::with).chain(landed).fold(clear, Self::min)
    }

    fn with(obstacle: &Obstacle) -> Self {
        match obstacle {
            Obstacle::Error { .. } => Self::Error,
            Obstacle::Stopped { .. } => Self::Stopped,
            Obstacle::Conflict { .. } => Self::Conflict,
            Obstacle::Unknown { .. } | Obstacle::BrokenRules { .. } => Self::Unknown,
            Obstacle::Blocked { .. } | Obstacle::Paused { .. } => Self::Blocked,
            Obstacle::NeedsInput { .. } => Self::NeedsInput,
            Obstacle::TurnFailed { .. } => Self::TurnFailed,
            Obstacle::Dirty { .. } => Self::Dirty,
            _ => Self::NotReady,
        }
    }

    pub(super) fn sort(obstacles: &mut [Obstacle]) {
        obstacles.sort_by_key(Self::with);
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
        let is_known = self.rows().any(is_called);
        let is_it = |row: &BranchReview| if is_known { is_called(row) } else { is_at(row) };
        self.worktrees.retain(is_it);
        self.landing.iter_mut().for_each(|landing| landing.branches.retain(is_it));
        if self.rows().next().is_none() {
            return Err(Error::unknown("worktree", name));
        }
        Ok(())
    }

    /// The verdict of `review --check`: it fails if any row has an obstacle.
    pub fn check(&self) -> Result<()> {
        let blocked = self.rows().filter(|row| !row.obstacles.is_empty());
        let names = Vec::from_iter(blocked.map(|row| row.name()));
        if names.is_empty() { Ok(()) } else { Err(Fault::CannotLand(names).into()) }
    }
}
