//! The answer of a review: for each branch, how it differs from main and whether it can land.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::{ChangedFile, CheckResult, Delta, Deltas, Overlap, ReviewState};
use crate::git::Oid;
use crate::model::notice::Notice;
use crate::model::obstacle::{Obstacle, with_messages};
use crate::model::{GitPath, Task, TaskId, Timestamp, display_as_json, lossless};
use crate::rules::CheckRule;

/// The review of every row.
pub type Review = Deltas<BranchReview>;

/// What a review has beside its worktrees.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Landing<Row> {
    pub branches: Vec<Row>,
    pub order: Vec<String>,
}

impl Review {
    /// The submitted branches that have no worktree here. A review of revisions has none.
    pub fn branches(&self) -> &[BranchReview] {
        self.landing.as_ref().map_or(&[], |landing| &landing.branches)
    }

    /// The worktrees, then the branches.
    pub fn rows(&self) -> impl Iterator<Item = &BranchReview> + Clone {
        self.worktrees.iter().chain(self.branches())
    }

    /// As [`Self::rows`], to change them.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut BranchReview> {
        let branches = self.landing.iter_mut().flat_map(|landing| &mut landing.branches);
        self.worktrees.iter_mut().chain(branches)
    }

    /// The names of ready rows, in an order in which they can all land: the longest waiting first,
    /// and a base before what is stacked on it. One that conflicts with an earlier one is left out.
    pub fn order(&self) -> &[String] {
        self.landing.as_ref().map_or(&[], |landing| &landing.order)
    }
}

/// The review of one worktree or revision. It dereferences to its [`Delta`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BranchReview {
    /// Where it is, and what it changes in the specs.
    #[serde(flatten)]
    pub delta: Delta,
    /// Where it stands.
    pub state: ReviewState,
    /// All that keeps it from landing.
    #[serde(serialize_with = "with_messages")]
    pub obstacles: Vec<Obstacle>,
    /// What else a reviewer should know.
    #[serde(serialize_with = "with_messages")]
    pub notices: Vec<Notice>,
    /// How each check that it must pass stands.
    pub checks: Vec<CheckResult>,
    /// Whether it has checks, and they have all passed on its merge with today's main.
    pub merge_checked: bool,
    /// The rows that it would conflict with, if one landed after the other.
    pub conflicts_with: Vec<String>,
    /// The branch that it builds on, unless that has landed.
    pub stacked_on: Option<String>,
    /// Every task that it answers for, its bases' too.
    pub tasks: Vec<TaskId>,
    /// Its current task, else the one that left it last, by a close or a lapsed claim. The evidence
    /// is judged against this row.
    pub task: Option<Task>,
    /// How many commits it has that main has not.
    pub ahead: Option<u64>,
    /// How many main has that it has not.
    pub behind: Option<u64>,
    /// What its commits change since the merge base.
    pub files: Vec<ChangedFile>,
    /// The files on its disk that differ from its head.
    #[serde(flatten, serialize_with = "lossless::uncommitted")]
    pub uncommitted: Vec<GitPath>,
    /// Whether its head merges into main.
    pub merge: Merge,
    /// Whether its commits have reached main, by a merge, a rebase or a squash.
    pub landed: bool,
    /// The paths that would conflict.
    #[serde(flatten, serialize_with = "lossless::conflicts")]
    pub conflicts: Vec<GitPath>,
    /// The other rows that touch the same specs or files.
    pub overlaps: Vec<Overlap>,
    /// Its position in the whole review, as [`Overlap::row`] gives it.
    #[serde(skip)]
    pub row: usize,
    #[serde(skip)]
    pub(crate) inner: Inner,
}

/// What the library knows of a row, and does not show.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inner {
    /// The git folder and the top of its worktree.
    pub checkout: Option<(PathBuf, PathBuf)>,
    /// Whether it is the local main branch itself.
    pub is_main: bool,
    /// Whether it has a commit that no main has.
    pub has_own_commits: bool,
    /// The commit that its own change starts from: where it left main, or its base.
    pub start: Option<Oid>,
    pub submitted_at: Option<Timestamp>,
    /// The checks that it must pass, with their rules.
    pub rules: Vec<(String, CheckRule)>,
    /// A commit of main that holds it, if it has landed.
    pub landed_at: Option<Oid>,
    /// Those of its commits that a squash or a rebase has brought to main already.
    pub absorbed: Vec<Oid>,
    /// The specs that its trailers confirm for all its commits.
    pub confirmed: BTreeSet<String>,
}

/// The result of a trial merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Merge {
    /// It merges.
    Clean,
    /// It does not.
    Conflict,
    /// Git could not tell.
    Unknown,
}

display_as_json!(Merge);

impl std::ops::Deref for BranchReview {
    type Target = Delta;

    fn deref(&self) -> &Delta {
        &self.delta
    }
}
