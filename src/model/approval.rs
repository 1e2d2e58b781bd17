//! A reviewer's yes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::stage::Stage;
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

impl Record {
    pub(super) fn end_approvals(&mut self, landing: Option<&CommitId>) {
        let count = self.approvals.len();
        self.approvals_until.extend((count > 0).then(|| (landing.cloned(), count)));
    }
}

impl State {
    /// Those that were given for another branch, or for an earlier landing that reached main.
    /// What a person has taken out since must not come back on them.
    pub fn spent_approvals(&self, main_has: impl Fn(&CommitId) -> bool) -> &[Approval] {
        let current =
            self.record.landed.as_ref().filter(|_| self.brief.stage == Some(Stage::Landed));
        let counts = |landing: &CommitId| {
            current.is_none_or(|it| it.commit != *landing) && main_has(landing)
        };
        let last =
            self.record.approvals_until.iter().rfind(|(it, _)| it.as_ref().is_none_or(counts));
        &self.record.approvals[..last.map_or(0, |it| it.1)]
    }
}

/// A person, or one of their agents. Each has one say.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Reviewer {
    Person(String),
    /// By their name on the host, which does not tell their email address.
    OnPage(String),
    Agent(String, Option<String>, Option<String>),
}

impl Reviewer {
    pub fn of(actor: &Actor) -> Self {
        let email = actor.email.to_lowercase();
        match (&actor.forge, &actor.session, &actor.agent) {
            (Some(_), ..) => Self::OnPage(actor.name.to_lowercase()),
            (None, None, None) => Self::Person(email),
            (None, session, agent) => Self::Agent(email, session.clone(), agent.clone()),
        }
    }

    /// How many there are at least, since those on the page may be the same people as the others.
    pub fn count(all: impl Iterator<Item = Self>) -> usize {
        let all = BTreeSet::from_iter(all);
        let people = all.iter().filter(|it| matches!(it, Self::Person(_))).count();
        let on_page = all.iter().filter(|it| matches!(it, Self::OnPage(_))).count();
        all.len() - people.min(on_page)
    }
}

/// An author's reply to a finding, which stands for as long as one of these approvals does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accepted {
    finder: Actor,
    approvals: BTreeSet<EventId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approved(pub Patch);

impl Kind for Approved {
    fn apply(self, state: &mut State, event: &Context) {
        state.note_help(event);
        let record = &mut state.record;
        let waiting = record.findings.iter().filter(|it| it.awaits_reviewer).map(|it| it.id);
        let replies =
            waiting.chain(record.redacted_replies()).chain(record.accepted.keys().copied());
        // One from a page may be older than the replies that were there when it was brought in.
        let has_read = |&id: &EventId| (event.has_seen)(id) && event.actor.forge.is_none();
        for id in Vec::from_iter(replies.filter(has_read)) {
            let finder = record.finder_of(id).or(record.accepted.get(&id).map(|it| &it.finder));
            let finder = finder.filter(|it| !record.trail.answers_as_author(it, event.actor));
            if let Some(finder) = finder.cloned() {
                let reply = Accepted { finder, approvals: BTreeSet::new() };
                record.accepted.entry(id).or_insert(reply).approvals.insert(event.id);
                record.redacted_finders.remove(&id);
                state
                    .positions
                    .findings
                    .find(&mut record.findings, &id, |it| it.id)
                    .into_iter()
                    .for_each(|it| it.awaits_reviewer = false);
            }
        }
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
        let Record { accepted, findings, redacted_finders, .. } = &mut state.record;
        let rests_on_it = |_: &EventId, it: &mut Accepted| {
            it.approvals.remove(&self.approval) && it.approvals.is_empty()
        };
        for (id, Accepted { finder, .. }) in accepted.extract_if(.., rests_on_it) {
            match state.positions.findings.find(findings, &id, |it| it.id) {
                Some(finding) => finding.awaits_reviewer = true,
                None => drop(redacted_finders.insert(id, finder)),
            }
        }
    }

    fn describe(&self) -> String {
        self.approval.short()
    }
}
