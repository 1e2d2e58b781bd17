//! Which commits are a task's, whose work they build on, and where they are to land.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::stage::{Mark, Stage};
use super::{CheckoutId, CommitId, Refusal, State, TaskId, limits};

/// What has been written down of a task's commits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// Where its branch was last seen.
    pub head: Option<CommitId>,
    /// The clone that last made one of its commits.
    pub clone: Option<CheckoutId>,
    pub commits: BTreeMap<CommitId, Stamp>,
    pub builds_on: BTreeSet<BuildsOn>,
    /// The links that have ended.
    pub left: BTreeSet<BuildsOn>,
    /// Other tasks' work that it may land as its own, each up to a commit.
    pub unlinked: BTreeSet<(TaskId, CommitId)>,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a commit has in common with its copies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// Of its author and its author date.
    pub author: Mark,
    /// Of its patch. A merge and an empty commit have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Mark>,
    /// Whether it was made on the task's branch, and not only found there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub made: bool,
    /// Whether it came from another branch that the team can see, where others may take it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub taken: bool,
    /// Whether it was made out of a commit that was begun elsewhere, as by an amend.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reworked: bool,
}

/// Another task, whose work a branch holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BuildsOn {
    /// That task.
    pub task: TaskId,
    /// The newest commit of that work. `None` if the task left the branch before it committed.
    pub commit: Option<CommitId>,
    /// The commit that this work starts from.
    pub from: Option<CommitId>,
    /// Whether it lies among or inside the branch's own commits, and not below them.
    #[serde(default)]
    pub mixed: bool,
}

/// What was new of a task's branch when a command looked at it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worked {
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clone: Option<CheckoutId>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub commits: BTreeMap<CommitId, Stamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds_on: Vec<BuildsOn>,
    /// The links that have ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<BuildsOn>,
    /// Whether the writer's own checkout made some of `commits`, and so has done work on the task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_writer: bool,
}

impl Worked {
    /// Says only that the writer's checkout has done some of the work up to `head`.
    pub fn by_writer(head: CommitId) -> Self {
        let (commits, builds_on, left) = Default::default();
        Self { head, clone: None, commits, builds_on, left, by_writer: true }
    }
}

impl Kind for Worked {
    fn apply(self, state: &mut State, event: &Context) {
        let work = &mut state.record.work;
        work.head = Some(self.head);
        work.clone = self.clone.or(work.clone.take());
        for (commit, stamp) in self.commits {
            let made = stamp.made;
            work.commits.entry(commit).or_insert(stamp).made |= made;
        }
        work.builds_on.retain(|link| !self.left.contains(link));
        work.builds_on.extend(self.builds_on);
        work.left.extend(self.left);
        state.record.note_unaware(|finding| !(event.has_seen)(finding));
    }

    fn describe(&self) -> String {
        let bases = self.builds_on.iter().map(|link| format!(", on {}", link.task.short()));
        [format!("at {}", self.head.short())].into_iter().chain(bases).collect()
    }
}

/// A reviewer lets the task land what it holds of another's work as its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unlinked {
    pub task: TaskId,
    /// The newest commits of that work.
    pub commits: Vec<CommitId>,
    pub why: String,
}

impl Kind for Unlinked {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.work.unlinked.extend(self.commits.into_iter().map(|it| (self.task, it)));
    }

    fn describe(&self) -> String {
        format!("{}: {}", self.task.short(), self.why)
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("reason", &self.why)
    }

    fn prose(&self) -> Vec<&str> {
        vec![&self.why]
    }
}

/// The branch that the task lands on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aimed {
    pub onto: String,
}

impl Kind for Aimed {
    fn apply(self, state: &mut State, event: &Context) {
        // What was submitted for one branch was not submitted for another.
        if state.record.submission.as_ref().is_some_and(|it| it.onto.as_ref() != Some(&self.onto)) {
            state.brief.stage.take_if(|stage| *stage == Stage::Submitted);
        }
        if state.record.onto.as_ref() != Some(&self.onto) {
            state.record.end_approvals(None);
        }
        state.record.onto = Some(self.onto);
        if state.has_landed_unseen(event) {
            state.reopen_if_aimed_elsewhere();
        }
    }

    fn describe(&self) -> String {
        self.onto.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_name("branch", &self.onto)
    }
}
