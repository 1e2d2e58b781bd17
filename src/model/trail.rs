//! Where a task has been worked on, and by whom. No later event takes any of it back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::binding::{Binding, Key};
use super::change::Context;
use super::limits::SMALL_EVENT_BYTES;
use super::{Actor, Brief, Change, CheckoutId, CommitId, Record, TaskId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trail {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stays: BTreeMap<Key, Stay>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    checkouts: BTreeSet<CheckoutId>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    sessions: BTreeSet<String>,
    /// The email addresses of those who took it up themselves, with no agent.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    people: BTreeSet<String>,
}

/// The time that a task spent bound to one key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stay {
    /// The latest binding to that key.
    pub binding: Binding,
    pub began: Timestamp,
    /// When an event took the key away. Neither a lapse nor the holder's close does.
    pub ended: Option<Timestamp>,
}

impl Trail {
    /// That of work which only `actor` has done, and which has no task yet.
    pub fn of(actor: &Actor) -> Self {
        let (checkouts, sessions) = (actor.checkout.iter().cloned(), actor.session.iter().cloned());
        Self { checkouts: checkouts.collect(), sessions: sessions.collect(), ..Self::default() }
    }

    /// Whether the actor's checkout or session did any of the work.
    pub fn is_worker(&self, actor: &Actor) -> bool {
        actor.checkout.as_ref().is_some_and(|checkout| self.checkouts.contains(checkout))
            || actor.session.as_ref().is_some_and(|session| self.sessions.contains(session))
    }

    /// The same, or whether the actor is a person who did it by hand, in any checkout.
    pub fn is_author(&self, actor: &Actor) -> bool {
        self.is_worker(actor)
            || (self.sessions.is_empty() && self.people.contains(&actor.email.to_lowercase()))
    }

    /// Whether `actor` is on the authors' side of what `finder` found. One person may both write and
    /// review, from two checkouts, but not overrule somebody else that way.
    pub(super) fn answers_as_author(&self, finder: &Actor, actor: &Actor) -> bool {
        self.is_worker(actor)
            || (self.is_author(actor) && !finder.email.eq_ignore_ascii_case(&actor.email))
    }

    /// Whether what `actor` does with a finding of `finder`'s is only a reply to a reviewer.
    pub fn only_replies(&self, finder: &Actor, actor: &Actor) -> bool {
        self.answers_as_author(finder, actor)
            && !finder.is_same_session(actor)
            && !self.is_own_note(finder, actor)
    }

    pub fn has_worked_in(&self, checkout: &CheckoutId) -> bool {
        self.checkouts.contains(checkout)
    }

    /// Whether what `finder` found is a note of the workers' own, which `resolver` may set aside.
    /// A person can review in an agent's checkout, and so can another agent.
    fn is_own_note(&self, finder: &Actor, resolver: &Actor) -> bool {
        match &finder.session {
            Some(session) => self.sessions.contains(session),
            None => self.is_worker(finder) && resolver.session.is_none(),
        }
    }

    pub fn last_stay(&self) -> Option<&Stay> {
        self.stays.values().max_by_key(|stay| (stay.ended.is_none(), stay.binding.since))
    }

    /// Drops the names that are too long to be real.
    pub(super) fn keep_small(&mut self) {
        self.stays
            .retain(|key, stay| key.as_str().len() + stay.binding.by.len() <= SMALL_EVENT_BYTES);
        self.sessions.retain(|session| session.len() <= SMALL_EVENT_BYTES);
        self.people.retain(|email| email.len() <= SMALL_EVENT_BYTES);
        self.checkouts.retain(|checkout| checkout.to_string().len() <= SMALL_EVENT_BYTES);
    }

    pub(super) fn note_worker(&mut self, change: &Change, actor: &Actor) {
        let Some(checkout) = &actor.checkout else { return };
        match change {
            Change::Found(_) | Change::Approved(_) | Change::ApprovalRevoked(_) => return,
            Change::Held(_) => return,
            Change::Bound(bound) if bound.kept => {}
            Change::Worked(worked) if !worked.by_writer => return,
            Change::Bound(_) | Change::Claimed(_) | Change::Worked(_) => {
                self.checkouts.insert(checkout.clone());
                self.people.extend(actor.session.is_none().then(|| actor.email.to_lowercase()));
            }
            _ => {}
        }
        if let Some(session) = &actor.session
            && self.checkouts.contains(checkout)
            && !self.sessions.contains(session)
        {
            self.sessions.insert(session.clone());
        }
    }

    /// Follows an event that may have moved the task from the keys `before`.
    pub(super) fn note_move(&mut self, before: &[Key], brief: &Brief, event: &Context) {
        for key in before {
            self.stays.entry(key.clone()).and_modify(|stay| stay.ended = Some(event.at));
        }
        for binding in brief.bindings() {
            let began = self.stays.get(&binding.key).map_or(binding.since, |stay| stay.began);
            let stay = Stay { binding: binding.clone(), began, ended: None };
            self.stays.insert(binding.key.clone(), stay);
        }
    }
}

impl Change {
    pub(super) fn may_move_task(&self) -> bool {
        use Change::*;
        matches!(self, Bound(_) | Renamed(_) | Unbound(_) | Claimed(_) | Released(_) | Closed(_))
    }
}

impl Record {
    /// The commits of the code that its events name.
    pub fn commits(&self) -> BTreeSet<&CommitId> {
        let tested = self.evidence.iter().filter_map(|evidence| evidence.head.as_ref());
        let reviewed = self.findings.iter().filter_map(|finding| finding.commit.as_ref());
        let submitted = self.submission.iter().map(|offer| &offer.head);
        let landed = self.landed.iter().flat_map(|landed| &landed.head);
        let deleted = self.deleted_findings.iter().flat_map(|work| &work.commits);
        tested
            .chain(reviewed)
            .chain(deleted)
            .chain(self.work.commits.keys())
            .chain(submitted)
            .chain(landed)
            .collect()
    }

    /// The commits that stand for its work where it has recorded none: those of a tombstone, and
    /// those that version 0.2.0 submitted, landed or faulted.
    pub fn commits_without_stamps(&self) -> BTreeSet<&CommitId> {
        if !self.work.is_empty()
            || self.submission.as_ref().is_some_and(|it| it.empty || !it.bases.is_empty())
        {
            return BTreeSet::new();
        }
        let deleted = self.deleted_findings.iter().flat_map(|work| &work.commits);
        let faulted = self.open_findings().filter_map(|it| it.commit.as_ref());
        let submitted = self.submission.iter().map(|it| &it.head);
        deleted
            .chain(faulted)
            .chain(submitted)
            .chain(self.landed.iter().flat_map(|it| &it.head))
            .collect()
    }

    /// Whether it has made commits on main or on a detached HEAD, and never had a branch to land them
    /// from. They land with whichever task takes them.
    pub fn is_branchless(&self) -> bool {
        !self.work.commits.is_empty() && self.trail.stays.keys().all(|it| it.own_branch().is_none())
    }

    /// What to call the work of `task`, whose record this is.
    pub fn branch_or_id(&self, task: TaskId) -> String {
        let branch = self.trail.last_stay().and_then(|it| it.binding.key.own_branch());
        branch.map_or_else(|| format!("task {}", task.short()), String::from)
    }

    /// The last commit that its work is known to have reached.
    pub fn last_commit(&self) -> Option<&CommitId> {
        self.last_sighting().map(|(_, commit)| commit)
    }

    /// That commit, and when it was tested or submitted.
    pub fn last_sighting(&self) -> Option<(Timestamp, &CommitId)> {
        let tested = self.evidence.iter().rev().find_map(|run| Some((run.at, run.head.as_ref()?)));
        let submitted = self.submission.as_ref().map(|offer| (offer.at, &offer.head));
        tested.into_iter().chain(submitted).max_by_key(|&(at, _)| at)
    }
}

/// Stands for a branch's name where the name itself must not be kept, as in a tombstone.
pub fn place_hash(lookup_name: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(lookup_name.as_bytes()))
}
