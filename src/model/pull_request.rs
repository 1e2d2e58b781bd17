//! A task's pull request, as some clone last saw it on the host.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::stage::Stage;
use super::{CommitId, EventId, Refusal, State, limits};

/// The commit status that has the gate's answer.
pub const GATE: &str = "workit/gate";

/// A kind of host that has pull requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ForgeKind {
    /// GitHub, or GitHub Enterprise.
    GitHub,
    /// Gitea or Forgejo.
    Gitea,
}

/// The pull request that offers a task's work on the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its number on the host.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Where it stands.
    pub state: PullRequestState,
}

/// Where a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PullRequestState {
    /// It waits to be merged.
    Open,
    /// The host's own merge queue has it.
    Queued,
    /// It was closed, and not merged.
    Closed,
    /// It was merged.
    Merged,
}

display_as_json!(ForgeKind, PullRequestState);

impl PullRequestState {
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::Queued)
    }
}

/// What on a pull request's page has resolved a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PageAct {
    /// A reviewer has resolved its thread.
    Thread,
    /// An author of the request has, which is only a reply to the finder.
    AuthorsThread,
    /// An approval, or the dismissal of its review.
    Review,
    /// The check that had failed has passed.
    Check,
}

/// What a pull request lacks before it can be merged. It displays as the end of a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "wants", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Want {
    /// More approvals on the host.
    Approval,
    /// A new review `by` somebody who has asked for changes.
    #[non_exhaustive]
    Review { by: String },
    /// The result of a `check` of the host's CI.
    #[non_exhaustive]
    Ci { check: String },
    /// A pass of a `check` that has failed there.
    #[non_exhaustive]
    GreenCi { check: String },
    /// To be marked as ready, since it is a draft.
    Readiness,
    /// A submission of the `commit` that somebody has pushed to it.
    #[non_exhaustive]
    Submission { commit: CommitId },
    /// To be brought up to date with the branch that it lands on.
    Update,
    /// A moment, in which the host works out whether it can be merged.
    Time,
    /// To be opened again, since it was closed or merged without the task's work reaching main.
    Reopening,
    /// Whatever the host gives as its `reason`.
    #[non_exhaustive]
    Other { reason: String },
}

impl Want {
    /// Whether it ends with nobody doing anything.
    pub(crate) fn passes(&self) -> bool {
        matches!(self, Self::Ci { .. } | Self::Time | Self::Update)
    }

    pub(crate) fn is_reviewers(&self) -> bool {
        matches!(self, Self::Approval | Self::Review { .. })
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval => f.write_str("needs an approval on the host"),
            Self::Review { by } => write!(f, "waits for {by}, who asked for changes"),
            Self::Ci { check } => write!(f, "waits for the host's check {check}"),
            Self::GreenCi { check } => write!(f, "has failed the host's check {check}"),
            Self::Readiness => f.write_str("is a draft"),
            Self::Submission { commit } => {
                write!(f, "is at {}, which was pushed and not submitted", commit.short())
            }
            Self::Update => f.write_str("has to be up to date, and waits for its turn"),
            Self::Time => f.write_str("is still being looked over by the host"),
            Self::Reopening => f.write_str("was closed, or merged elsewhere, without landing"),
            Self::Other { reason } => write!(f, "is refused by the host: {reason}"),
        }
    }
}

/// What was seen of a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    #[serde(flatten)]
    pub request: PullRequest,
    /// The remote's branch that it offers.
    pub branch: String,
    /// The tip of that.
    pub commit: CommitId,
    /// The task's submission at that time, which `wants` is about.
    pub head: CommitId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wants: Vec<Want>,
}

impl Kind for Sighting {
    fn apply(self, state: &mut State, event: &Context) {
        let State { brief, record, .. } = state;
        let is_outdated = brief.pull_request.as_ref().is_some_and(|known| {
            let rank = |it: &PullRequest| (it.number, it.state == PullRequestState::Merged);
            rank(known) > rank(&self.request)
        });
        if is_outdated && record.sighting.as_ref().is_some_and(|(id, _)| !(event.has_seen)(*id)) {
            return;
        }
        let is_current = record.submission.as_ref().is_some_and(|it| it.head == self.head)
            && record.submitted_by.is_some_and(|it| (event.has_seen)(it));
        if is_current && self.wants.contains(&Want::Reopening) && brief.is_handed_in() {
            (brief.stage, brief.is_declined) = (None, true);
        } else if self.request.state.is_open()
            && std::mem::take(&mut brief.is_declined)
            && is_current
            && brief.closure.is_none()
        {
            let is_returned = record.open_finding_count > 0;
            brief.stage = Some(if is_returned { Stage::Returned } else { Stage::Submitted });
        }
        brief.pull_request = Some(Box::new(self.request.clone()));
        record.sighting = Some((event.id, self));
    }

    fn describe(&self) -> String {
        let PullRequest { number, state, .. } = &self.request;
        let wants = self.wants.iter().map(|it| format!("; it {it}"));
        [format!("#{number} is {state}")].into_iter().chain(wants).collect()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_chars("address", &self.request.url, limits::SUMMARY_CHARS)
    }
}

impl State {
    pub fn sighting(&self) -> Option<&Sighting> {
        self.record.sighting.as_ref().map(|(_, it)| it)
    }

    /// What its pull request was last seen to lack, if that still bears on the commit `head`.
    pub fn wants_of(&self, head: Option<&CommitId>) -> &[Want] {
        let bears = |it: &&Sighting| match it.request.state.is_open() {
            true => self.brief.is_handed_in() && Some(&it.head) == head,
            false => self.brief.is_declined,
        };
        self.sighting().filter(bears).map_or(&[], |it| &it.wants)
    }

    /// Whether its page may yet have news.
    pub fn is_followed(&self) -> bool {
        let is_open = self.brief.pull_request.as_ref().is_some_and(|it| it.state.is_open());
        is_open || self.brief.is_declined
    }

    /// The id of the event that follows the last sighting with `new`, on every clone.
    pub fn sighting_id(&self, task: super::TaskId, new: &Sighting) -> EventId {
        let last = self.record.sighting.as_ref().map_or(&[0; 16], |(id, _)| id.as_bytes());
        let data = serde_json::to_vec(new).expect("all keys are strings");
        EventId::derive(&[b"pull request", task.as_bytes(), last, &data])
    }
}
