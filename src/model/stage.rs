//! A task between finished and landed.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{CommitId, State, Timestamp};

/// The trailer by which a commit that `land` made names its task.
pub const TASK_TRAILER: &str = "Workit-Task";
/// The one that it has instead, if there is no task.
pub const BRANCH_TRAILER: &str = "Workit-Branch";

/// How far finished work has got on its way to main.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// It is finished, and waits to land.
    Submitted,
    /// It was submitted, and a finding or a failed landing has sent it back.
    Returned,
    /// It has reached main.
    Landed,
}

display_as_json!(Stage);

/// How a branch's commits become main's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LandStrategy {
    /// A merge commit, even where main could be fast-forwarded.
    #[default]
    Merge,
    /// One new commit with the whole change.
    Squash,
    /// A copy of each commit.
    Rebase,
}

display_as_json!(LandStrategy);

/// The latest request to land a task's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Submission {
    /// The commit that was offered.
    pub head: CommitId,
    /// Whether the branch had no commit of its own.
    #[serde(default)]
    pub empty: bool,
    /// When.
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submitted {
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub empty: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
}

/// A short digest by which a commit, or a whole change, is known again once it has been rewritten.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark(pub String);

impl Kind for Submitted {
    fn apply(self, state: &mut State, event: &Context) {
        if state.brief.closure.is_some() {
            return;
        }
        state.note_submission(event);
        state.record.marks.extend(self.marks);
        // After a merge, a finding that the submitter never saw can sort first.
        let is_returned = state.record.open_finding_count > 0;
        state.brief.stage = Some(if is_returned { Stage::Returned } else { Stage::Submitted });
        state.record.submission =
            Some(Submission { head: self.head, empty: self.empty, at: event.at });
    }

    fn describe(&self) -> String {
        self.head.short().into()
    }
}

/// How a task's work reached main.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Landed {
    /// A commit of main that holds the work.
    pub commit: CommitId,
    /// The commit of its branch that landed.
    #[serde(default)]
    pub head: Option<CommitId>,
    /// The commit of main that `land` ran the checks on: that one, or a later one of its batch.
    #[serde(default)]
    pub tested: Option<CommitId>,
}

impl Kind for Landed {
    fn apply(self, state: &mut State, _: &Context) {
        state.brief.stage = Some(Stage::Landed);
        state.record.landed = Some(self);
    }

    fn describe(&self) -> String {
        self.commit.short().into()
    }
}
