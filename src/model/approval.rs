//! A reviewer's yes.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{Actor, CommitId, EventId, Record, State, Timestamp};

/// An approval of what a branch changes. It counts for as long as the branch makes that change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// The event that recorded it.
    pub id: EventId,
    /// The change that was approved.
    #[serde(flatten)]
    pub change: Patch,
    /// Whether it was taken back.
    pub revoked: bool,
    /// Who gave it.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
}

/// The change from one commit to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Patch {
    /// The commit that it starts from.
    pub base: CommitId,
    /// The commit that it leads to.
    pub head: CommitId,
    /// The id of the head's tree.
    pub tree: String,
    /// A hash of the diff, which a clean rebase leaves as it is.
    pub digest: String,
}

impl Patch {
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        // The digest has no line numbers. On one base, the trees tell a moved line too.
        self.digest == other.digest && (self.base != other.base || self.tree == other.tree)
    }
}

impl Approval {
    /// Who gave it, whichever checkout they were in.
    pub(crate) fn reviewer(&self) -> Reviewer {
        Reviewer::of(&self.actor)
    }
}

/// A person, or one of their agents. Each has one say.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Reviewer(String, Option<String>, Option<String>);

impl Reviewer {
    pub fn of(actor: &Actor) -> Self {
        Self(actor.email.to_lowercase(), actor.session.clone(), actor.agent.clone())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approved(pub Patch);

impl Kind for Approved {
    fn apply(self, state: &mut State, event: &Context) {
        let Record { findings, redacted_findings, redacted_finders, trail, .. } = &mut state.record;
        let accepts = |id, finder: &Actor| {
            (event.has_seen)(id) && !trail.answers_as_author(finder, event.actor)
        };
        for finding in findings.iter_mut().filter(|it| it.awaits_reviewer) {
            finding.awaits_reviewer = !accepts(finding.id, &finding.actor);
        }
        redacted_finders
            .retain(|id, finder| redacted_findings.contains(id) || !accepts(*id, finder));
        let (id, actor, at) = (event.id, event.actor.clone(), event.at);
        state.record.approvals.push(Approval { id, change: self.0, revoked: false, actor, at });
    }

    fn describe(&self) -> String {
        self.0.head.short().into()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovalRevoked {
    pub approval: EventId,
}

impl Kind for ApprovalRevoked {
    fn apply(self, state: &mut State, _: &Context) {
        let approvals = &mut state.record.approvals;
        if let Some(found) = state.positions.approvals.find(approvals, &self.approval, |a| a.id) {
            found.revoked = true;
        }
    }

    fn describe(&self) -> String {
        self.approval.short()
    }
}
