//! All that the gate knows of a branch.

use std::collections::BTreeMap;

use super::{CheckRule, Content};
use crate::model::approval::Patch;
use crate::model::obstacle::{Obstacle, SpecLeftBehind};
use crate::model::{CommitId, EventId, GitPath, State, TaskId};

#[derive(Clone, Default)]
pub struct Facts {
    pub kind: Kind,
    pub head: Option<CommitId>,
    pub task: Option<(TaskId, State)>,
    /// The tasks above that one.
    pub parents: Vec<(TaskId, State)>,
    /// The branch that it or one of those names to land on.
    pub onto: Option<String>,
    /// The tasks that it needs, and that are not finished.
    pub needs: Vec<TaskId>,
    /// The needs whose work was taken back, each after the task that has it: its own, or one above.
    pub reverted_needs: Vec<(TaskId, TaskId)>,
    pub offer: Offer,
    /// Whether only `land` can run a check on it: its branch has gone on to another task, or it is
    /// a revert with no checkout.
    pub is_checked_by_land: bool,
    /// Whether somebody has named it to `land`, and so says that it is finished.
    pub is_named: bool,
    /// Whether that was a person, who meant this very commit.
    pub is_vouched_for: bool,
    /// Whether it is an agent that asks.
    pub is_asked_by_agent: bool,
    /// What it is called.
    pub name: String,
    /// The paths that its own commits change, and that only a person may let change.
    pub protected: Vec<GitPath>,
    pub commits: Commits,
    pub links: Vec<Link>,
    /// The tasks that it does not wait for, and whose work it would bring to the team's main: from
    /// the local main, or as commits that are both theirs and its own.
    pub carried: Vec<(TaskId, State)>,
    /// What its own commits change, if an approval or a finding makes that matter.
    pub change: Option<Patch>,
    /// The approvals that are spent, or of the same lines in another place, which no digest tells apart.
    pub void_approvals: Vec<EventId>,
    /// The findings that are called fixed, and whose fix it lacks.
    pub lost_fixes: Vec<EventId>,
    /// What git has shown to be wrong, such as a conflict, and what could not be read.
    pub troubles: Vec<Obstacle>,
    pub uncommitted: Vec<GitPath>,
    pub terms: Terms,
    pub content: Content,
    /// What it would give main, if that is known.
    pub merged: Option<Content>,
    pub changes_rules: bool,
    pub left_behind: Vec<SpecLeftBehind>,
    /// Why it may leave more specs behind.
    pub drift_doubts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Branch,
    /// The local main itself.
    Main,
    /// A commit that no branch names, such as the merge that a host makes of a pull request.
    Detached,
}

/// Whether the head that is judged has been offered for landing.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Offer {
    /// No. It is judged as the submission that it would make.
    #[default]
    None,
    /// It was named to `land`, which submits it.
    OnTheSpot,
    /// It is the submission. The branch may have gone on since.
    Submitted { has_gone_on: bool },
    /// The task's work is at a commit that the remote's branch lacks.
    NotPushed(CommitId),
    /// The author's branch no longer has the commit that was submitted.
    Withdrawn(CommitId),
}

/// What a branch has that main lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Commits {
    #[default]
    None,
    /// Only other tasks' commits, and merges of those that change nothing.
    Borrowed,
    Own,
    /// Its change has reached main. Until it is pushed, only this clone's.
    Landed {
        is_pushed: bool,
    },
}

/// Another task whose work the branch holds.
#[derive(Clone, Debug)]
pub struct Link {
    pub task: TaskId,
    pub holding: Holding,
    /// Whether that task's recorded landing is on main, so that it needs no verdict.
    pub has_landed: bool,
    /// Whether it lands on another branch, to which this one then brings its work.
    pub is_elsewhere: bool,
    pub name: String,
}

impl Link {
    /// Whether that task has to land first.
    pub fn waits(&self) -> bool {
        self.holding != Holding::Files && !self.has_landed
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holding {
    /// No commit: the task left the branch with a finding on work that was not committed.
    Files,
    /// What that task lands, or an earlier part of it that lies below the branch's own commits.
    Current,
    /// A copy of that, less some of it. Against main this is no change, so a merge would lose it.
    Partial,
    /// Anything else.
    Outdated,
}

/// What the rules ask.
#[derive(Clone, Default)]
pub struct Terms {
    pub checks: BTreeMap<String, CheckRule>,
    pub approvals: usize,
    pub forbids_drift: bool,
}
