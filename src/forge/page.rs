//! A pull request and a branch's rules, as every host has them.

use std::collections::BTreeMap;

use gix::glob::wildmatch;

use crate::model::pull_request::{GATE, PullRequestState, Want};
use crate::model::stage::LandStrategy;
use crate::model::{CommitId, Timestamp};

#[derive(Clone, Debug)]
pub struct Page {
    pub number: u64,
    /// What the host's API knows it by.
    pub id: String,
    pub url: String,
    pub state: PullRequestState,
    /// Whoever opened it.
    pub author: String,
    /// The users who wrote its commits, merges aside, as far as the host knows their addresses.
    pub makers: Vec<(CommitId, String)>,
    pub is_draft: bool,
    pub branch: String,
    pub base: String,
    pub head: CommitId,
    pub merge_commit: Option<CommitId>,
    pub body: String,
    /// The oldest first.
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
    pub comments: Vec<Comment>,
    /// The latest result of each of the host's own checks on `head`.
    pub checks: Vec<CiCheck>,
    /// [`GATE`] on `head`, and on the commit that the host's queue is testing for it.
    pub gates: Vec<(CommitId, Option<Status>)>,
    /// Whether the host says that it lacks a review, as of an owner of its files.
    pub needs_review: bool,
    /// Somebody who objects, and of whom the host will not say whether they can write.
    pub stranger: Option<String>,
    /// What else the page shows to be in the way.
    pub objection: Option<Want>,
    /// Whether the host may have an objection that the page does not show.
    pub is_in_doubt: bool,
    /// Whether its base is merged through a queue of the host's.
    pub has_queue: bool,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: String,
    pub by: String,
    pub is_bot: bool,
    pub can_write: bool,
    /// Whether the host counts it towards the approvals that it asks for.
    pub counts: bool,
    pub verdict: Verdict,
    pub commit: Option<CommitId>,
    pub text: String,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Approves,
    AsksForChanges,
    Comments,
    /// Somebody has set it aside, whatever it said.
    Dismissed,
}

/// The comments on one line.
#[derive(Clone, Debug)]
pub struct Thread {
    pub file: String,
    pub line: Option<u32>,
    pub resolved_by: Option<String>,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub id: String,
    /// The id of the review that it is a part of.
    pub review: String,
    pub by: String,
    pub can_write: bool,
    pub commit: Option<CommitId>,
    pub text: String,
    pub at: Timestamp,
}

/// A comment on the whole request.
#[derive(Clone, Debug)]
pub struct Comment {
    pub text: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct CiCheck {
    pub name: String,
    pub signal: Signal,
    pub url: Option<String>,
}

/// The worst last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Success,
    Pending,
    Failure,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub signal: Signal,
    pub text: String,
}

impl Status {
    pub fn green() -> Self {
        Self { signal: Signal::Success, text: "nothing is in its way".into() }
    }
}

/// What a host asks of a merge into one branch.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub approvals: usize,
    /// The names of the checks that must pass, or patterns of them.
    pub checks: Vec<String>,
    /// Those that it allows.
    pub methods: Vec<LandStrategy>,
    /// Whether a request must be up to date. Hosts do not tell that to everybody.
    pub wants_update: Option<bool>,
}

fn is_named(pattern: &str, name: &str) -> bool {
    pattern == name || wildmatch(pattern.into(), name.into(), wildmatch::Mode::empty())
}

impl Terms {
    fn own_checks(&self) -> impl Iterator<Item = &String> {
        self.checks.iter().filter(|it| *it != GATE)
    }

    /// Those of a page's checks that are required, or if the host requires none, all of them.
    pub fn counting<'a>(&self, page: &'a Page) -> Vec<&'a CiCheck> {
        let mut worst = BTreeMap::<_, &CiCheck>::new();
        let is_open = self.own_checks().next().is_none();
        for check in &page.checks {
            if is_open || self.own_checks().any(|it| is_named(it, &check.name)) {
                let known = worst.entry(&check.name).or_insert(check);
                *known = std::cmp::max_by_key(*known, check, |it| it.signal);
            }
        }
        worst.into_values().collect()
    }

    /// Whether a new commit on the page would have to wait for the host's CI.
    pub fn has_ci(&self, page: &Page) -> bool {
        self.own_checks().next().is_some() || !page.checks.is_empty()
    }

    /// What the page shows to be lacking.
    pub fn wants(&self, page: &Page) -> Vec<Want> {
        let mut wants = Vec::from_iter(page.is_draft.then_some(Want::Readiness));
        let last = page.last_words();
        let objectors = last.iter().filter(|it| it.verdict == Verdict::AsksForChanges);
        wants.extend(objectors.map(|it| Want::Review { by: it.by.clone() }));
        let approvals = last.iter().filter(|it| it.verdict == Verdict::Approves && it.counts);
        if page.needs_review || approvals.count() < self.approvals {
            wants.push(Want::Approval);
        }
        for CiCheck { name, signal, .. } in self.counting(page) {
            wants.extend(match signal {
                Signal::Success => None,
                Signal::Pending => Some(Want::Ci { check: name.clone() }),
                Signal::Failure => Some(Want::GreenCi { check: name.clone() }),
            });
        }
        let names = || page.checks.iter().map(|it| it.name.as_str()).chain([GATE]);
        let missing = self.own_checks().filter(|it| !names().any(|name| is_named(it, name)));
        wants.extend(missing.map(|it| Want::Ci { check: it.clone() }));
        wants
    }
}

impl Page {
    /// The latest review that is more than a comment, of each person who can write.
    pub fn last_words(&self) -> Vec<&Review> {
        let all = self.reviews.iter().filter(|it| it.can_write && it.verdict != Verdict::Comments);
        BTreeMap::from_iter(all.map(|it| (&it.by, it))).into_values().collect()
    }

    pub fn remarks_of_writers(&self) -> usize {
        self.threads.iter().flat_map(|it| &it.remarks).filter(|it| it.can_write).count()
    }

    pub fn is_gate_green(&self) -> bool {
        let own = self.gates.first().and_then(|(_, status)| status.as_ref());
        own.is_some_and(|it| it.signal == Signal::Success)
    }
}
