//! The answer of a review: for each branch, how it differs from main and whether it can land.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::work::Work;
use super::{ChangedFile, Delta, Deltas, Overlap};
use crate::error::Fault;
use crate::gate::{CheckResult, CheckRule, Commits, Offer, ReviewState, Step, Verdict};
use crate::git::Oid;
use crate::model::advice::{Advice, Site};
use crate::model::approval::Patch;
use crate::model::notice::Notice;
use crate::model::obstacle::{Obstacle, with_messages};
use crate::model::stage::Submitted;
use crate::model::work::Worked;
use crate::model::{GitPath, Task, TaskId, Timestamp, display_as_json, lossless};
use crate::store::index::Unreadable;
use crate::store::{CheckoutBinding, LoadedTask};
use crate::{Error, Result, os};

/// The review of every row.
pub type Review = Deltas<BranchReview>;

/// What a review has beside its worktrees.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Landing<Row> {
    pub branches: Vec<Row>,
    pub order: Vec<String>,
    pub unreadable: Vec<Unreadable>,
}

impl Review {
    /// The submitted branches that have no worktree here. A review of revisions has none.
    pub fn branches(&self) -> &[BranchReview] {
        self.landing.as_ref().map_or(&[], |landing| &landing.branches)
    }

    /// The tasks that cannot be read, any of which may be submitted.
    pub fn unreadable(&self) -> &[Unreadable] {
        self.landing.as_ref().map_or(&[], |landing| &landing.unreadable)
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

    /// Whether `row` is in that order, and nothing known speaks against it or what it builds on.
    pub fn would_land(&self, row: &BranchReview) -> bool {
        let bases = self.rows().filter(|it| it.task_id().is_some_and(|it| row.tasks.contains(&it)));
        row.state == ReviewState::Ready
            && self.order().contains(&row.name())
            && !bases.chain([row]).flat_map(|it| &it.notices).any(Notice::is_doubt)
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
    /// Whether this is its task's submission. If not, it is judged as the one that it would make.
    pub submitted: bool,
    /// The branch that it lands on.
    pub onto: String,
    /// All that keeps it from landing.
    #[serde(skip)]
    pub obstacles: Vec<Obstacle>,
    /// The same, each with what to do.
    #[serde(rename = "obstacles")]
    pub advice: Vec<Advice>,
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
    /// The tasks that it builds on and that have yet to land, and then its own.
    pub tasks: Vec<TaskId>,
    /// Its current task, else the one that left it last, by a close, a lapsed claim or a release.
    /// The evidence is judged against this row.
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
    pub is_vouched_for: bool,
    pub changes_protected: bool,
    pub void_approvals: Vec<crate::model::EventId>,
    pub site: Site,
    pub task: Option<LoadedTask>,
    /// If it has none: the task that made all its commits on this branch, and has let go of it.
    pub released: Option<TaskId>,
    pub place: Option<CheckoutBinding>,
    pub offer: Offer,
    pub commits: Commits,
    pub work: Work,
    pub has_conflict: bool,
    pub verdict: Verdict,
    pub submitted_at: Option<Timestamp>,
    /// The checks that it must pass, with their rules.
    pub rules: BTreeMap<String, CheckRule>,
    /// A commit of main that holds it, if it has landed.
    pub landed_at: Option<Oid>,
    /// The bases and the head of its task's earlier landing, if that was reverted.
    pub reverted: Option<super::Lost>,
    /// These three are what a write would record, and are there only if the roster wants them.
    pub change: Option<Patch>,
    pub news: Option<Worked>,
    pub submission: Option<Submitted>,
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

impl BranchReview {
    /// Whether it is the local main branch itself.
    pub fn is_main(&self) -> bool {
        self.inner.is_main
    }

    /// Those of `paths` that its commits change.
    pub(crate) fn changed_among(&self, paths: &[GitPath]) -> Vec<GitPath> {
        let own = self.files.iter().flat_map(|it| it.from.iter().chain([&it.path]));
        let own = BTreeSet::from_iter(own);
        paths.iter().filter(|it| own.contains(it)).cloned().collect()
    }

    pub(crate) fn task_id(&self) -> Option<TaskId> {
        self.inner.task.as_ref().map(|task| task.id)
    }

    /// Whether it has something that main lacks, be that only what a base has left out.
    pub(crate) fn has_work_to_land(&self) -> bool {
        let is_left_out = |it: &Obstacle| {
            matches!(it, Obstacle::BaseChanged { .. } | Obstacle::UndoesBase { .. })
        };
        self.inner.commits == Commits::Own
            || self.inner.reverted.is_some()
            || self.obstacles.iter().any(is_left_out)
    }

    pub(crate) fn commit(&self) -> Option<Oid> {
        Oid::from_hex(self.head.as_ref()?.as_str().as_bytes()).ok()
    }

    /// The obstacles that refuse `step`.
    pub(crate) fn against(&self, step: Step) -> Vec<Obstacle> {
        self.inner.verdict.against(step)
    }

    /// The tasks that must land before it.
    pub(crate) fn bases(&self) -> impl Iterator<Item = TaskId> {
        self.inner.verdict.bases.iter().map(|(task, _)| *task)
    }
}

impl std::ops::Deref for BranchReview {
    type Target = Delta;

    fn deref(&self) -> &Delta {
        &self.delta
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
