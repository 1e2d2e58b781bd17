//! A task between finished and landed.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::lifecycle::Halt;
use super::work::BuildsOn;
use super::{Brief, CheckoutId, CommitId, Record, State, Timestamp};

/// The trailer by which a commit that `land` made names its task.
pub const TASK_TRAILER: &str = "Workit-Task";
/// The one that it has instead, if there is no task.
pub const BRANCH_TRAILER: &str = "Workit-Branch";

/// In a merge of main into a branch: a commit of that branch whose change main has, by a squash.
pub const ABSORBED_TRAILER: &str = "Workit-Absorbed";

/// The trailer of a commit that brings back the landing that it names.
pub const RESTORE_TRAILER: &str = "Workit-Restores";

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
    /// The newest commits below it that are not the task's own. Its change is from those to `head`.
    /// Version 0.2.0 recorded none.
    #[serde(default)]
    pub bases: Vec<CommitId>,
    /// The tasks whose unlanded work it holds.
    #[serde(default)]
    pub builds_on: Vec<BuildsOn>,
    /// The branch that it lands on. Version 0.2.0 recorded none, and meant main.
    #[serde(default)]
    pub onto: Option<String>,
    /// Whether the branch had no commit of its own.
    #[serde(default)]
    pub empty: bool,
    /// When.
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submitted {
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bases: Vec<CommitId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds_on: Vec<BuildsOn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onto: Option<String>,
    /// The clone whose local branch it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clone: Option<CheckoutId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub empty: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
}

impl Record {
    /// The event that makes the latest submission again.
    pub fn resubmission(&self) -> Option<Submitted> {
        let Submission { head, bases, builds_on, onto, empty, .. } = self.submission.clone()?;
        let clone = self.submitted_in.clone();
        Some(Submitted { head, bases, builds_on, onto, clone, empty, marks: Vec::new() })
    }
}

impl Brief {
    /// Whether it was submitted, and has not landed, whether or not it was sent back.
    pub fn is_handed_in(&self) -> bool {
        matches!(self.stage, Some(Stage::Submitted | Stage::Returned))
    }
}

impl State {
    /// A submission that the lander never saw has yet to land. Those of version 0.2.0, which have no
    /// `onto`, keep the meaning that they had.
    fn stay_open(&mut self) {
        if self.halt() != Some(Halt::Stopped) {
            self.brief.closure = None;
            self.brief.stage = Some(if self.record.open_finding_count > 0 {
                Stage::Returned
            } else {
                Stage::Submitted
            });
        }
    }

    /// A landing on one branch does not finish a task that has meanwhile been aimed at another.
    pub(super) fn reopen_if_aimed_elsewhere(&mut self) {
        let offered = self.record.submission.as_ref().and_then(|it| it.onto.as_ref());
        if offered.zip(self.record.onto.as_ref()).is_some_and(|(old, new)| old != new) {
            self.brief.stage = None;
            if self.halt() != Some(Halt::Stopped) {
                self.brief.closure = None;
            }
        }
    }

    /// Whether it has landed by an event that this one has not seen. The first record stands.
    pub(super) fn has_landed_unseen(&self, event: &Context) -> bool {
        self.brief.stage == Some(Stage::Landed)
            && self.record.landed_by.as_ref().is_some_and(|(first, _)| !(event.has_seen)(*first))
    }
}

/// A short digest by which a commit, or a whole change, is known again once it has been rewritten.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark(pub String);

impl Kind for Submitted {
    fn apply(self, state: &mut State, event: &Context) {
        let landed = state.record.landed.as_ref().and_then(|it| it.head.as_ref());
        if state.has_landed_unseen(event)
            && self.onto.is_some()
            && !self.empty
            && landed != Some(&self.head)
        {
            state.stay_open();
        }
        if state.brief.closure.is_some() {
            return;
        }
        let is_new = state.record.submission.as_ref().is_none_or(|it| it.head != self.head);
        state.note_submission(event, is_new);
        state.note_help(event);
        state.brief.failures.clear();
        state.brief.is_declined = false;
        let Self { head, bases, builds_on, onto, clone, empty, marks } = self;
        let record = &mut state.record;
        record.marks.extend(marks);
        record.replaced.extend(record.submission.take().map(|last| last.head));
        record.replaced.remove(&head);
        record.end_returns(Some(&head), event);
        // After a merge, a finding that the submitter never saw can sort first.
        let is_returned = record.open_finding_count > 0;
        state.brief.stage = Some(if is_returned { Stage::Returned } else { Stage::Submitted });
        record.submission = Some(Submission { head, bases, builds_on, onto, empty, at: event.at });
        (record.submitted_in, record.submitted_by) = (clone, Some(event.id));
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
    fn apply(self, state: &mut State, event: &Context) {
        if state.has_landed_unseen(event) {
            return;
        }
        let record = &mut state.record;
        let submission =
            record.submission.as_ref().filter(|it| Some(&it.head) == self.head.as_ref());
        record.landed_by =
            Some((event.id, submission.map(|it| it.bases.clone()).unwrap_or_default()));
        let is_replaced = submission.is_none()
            && record.submission.as_ref().is_some_and(|it| it.onto.is_some() && !it.empty)
            && record.submitted_by.is_some_and(|it| !(event.has_seen)(it));
        if record.landed.as_ref().is_some_and(|it| it.head != self.head) {
            record.resolved_since_landing.clear();
        }
        record.end_approvals(Some(&self.commit));
        record.landed = Some(self);
        state.brief.stage = Some(Stage::Landed);
        if is_replaced {
            state.stay_open()
        } else {
            state.record.end_returns(None, event);
            state.reopen_if_aimed_elsewhere()
        }
    }

    fn describe(&self) -> String {
        self.commit.short().into()
    }
}
