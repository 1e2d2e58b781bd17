//! What a page says that its task has yet to hear. Nothing here does I/O.
//!
//! Each event's id is derived from what it stands for, so that it arrives once, whichever clones
//! bring it in.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::wording::reply;
use crate::forge::{CiCheck, Page, Remark, Review, Signal, Thread, Verdict};
use crate::model::approval::{ApprovalRevoked, Approved, Patch};
use crate::model::finding::{Finding, Found, Resolution, Resolved};
use crate::model::pull_request::{PageAct, PullRequestState};
use crate::model::stage::Stage;
use crate::model::text::{clip, headline};
use crate::model::{Change, CommitId, EventId, Record, State, TaskId, Timestamp};

const TEXT_CHARS: usize = 20_000;

/// An event that is due.
pub struct Word {
    pub id: EventId,
    /// The user's name on the host, unless it is the host itself that speaks.
    pub by: Option<String>,
    pub change: Change,
}

pub struct Hearing<'a> {
    pub task: TaskId,
    pub state: &'a State,
    pub page: &'a Page,
    /// Whoever opened it, or has written some of its work.
    pub authors: &'a BTreeSet<&'a str>,
    /// The submission if the page is at that, and else the page's own head.
    pub head: &'a CommitId,
    /// The results of the host's CI that are about the submission.
    pub checks: &'a [&'a CiCheck],
    /// The task's change at a commit, if that was ever submitted and is here.
    pub change_at: &'a dyn Fn(&CommitId) -> Option<Patch>,
}

/// When something was said, and the place of its review among those of that second.
type Moment = (Timestamp, usize);

/// A request for changes, or a comment on a line.
struct Objection<'a> {
    source: &'a str,
    review: &'a str,
    by: &'a str,
    at: Moment,
    text: String,
    commit: Option<&'a CommitId>,
    thread: Option<&'a Thread>,
}

/// How an objection has ended on the page.
struct End<'a> {
    by: &'a str,
    act: PageAct,
    why: &'static str,
}

impl End<'_> {
    fn is_reply(&self) -> bool {
        self.act == PageAct::AuthorsThread
    }
}

impl<'a> Hearing<'a> {
    /// In the order in which they are to be written: a finding revokes its finder's earlier approval.
    pub fn words(&self) -> Vec<Word> {
        let (mut timed, mut shown) = (self.approvals(), BTreeSet::new());
        for objection in self.objections() {
            let (known, next) = self.findings_of(objection.source);
            shown.extend(known.iter().copied());
            let words = self.weigh(&objection, known.last().copied(), next);
            timed.extend(words.into_iter().map(|it| (objection.at, it)));
        }
        timed.sort_by_key(|(at, _)| *at);
        let mut words = Vec::from_iter(timed.into_iter().map(|(_, it)| it));
        words.extend(self.record().findings.iter().filter_map(|it| self.accepted(it, &shown)));
        words.extend(self.revocations());
        words.extend(self.checks.iter().filter_map(|it| self.result_of(it)));
        words.extend(self.ejection());
        words
    }

    fn record(&self) -> &'a Record {
        &self.state.record
    }

    fn id(&self, what: &str, source: &str, round: usize) -> EventId {
        let place = format!("{} {what} {round}", self.page.number);
        EventId::derive(&[b"page", self.task.as_bytes(), place.as_bytes(), source.as_bytes()])
    }

    /// The findings that `source` has become so far, and the id of the next.
    fn findings_of(&self, source: &str) -> (Vec<EventId>, EventId) {
        let is_known =
            |id: &EventId| self.finding(*id).is_some() || self.record().redacted.contains(id);
        let known =
            Vec::from_iter((0..).map(|n| self.id("finding", source, n)).take_while(is_known));
        let next = self.id("finding", source, known.len());
        (known, next)
    }

    fn finding(&self, id: EventId) -> Option<&'a Finding> {
        self.record().findings.iter().find(|it| it.id == id)
    }

    /// Those of people who can write. What others say must not reach an agent.
    fn reviews(&self) -> impl Iterator<Item = (Moment, &'a Review)> {
        let all = self.page.reviews.iter().enumerate();
        all.filter(|(_, it)| it.can_write).map(|(n, it)| ((it.at, n), it))
    }

    fn standing_approvals(&self) -> impl Iterator<Item = (Moment, &'a Review)> {
        let mut last = self.page.last_words();
        last.retain(|it| !self.authors.contains(&*it.by));
        self.reviews().filter(move |(_, it)| {
            it.verdict == Verdict::Approves && last.iter().any(|last| last.id == it.id)
        })
    }

    fn objections(&self) -> Vec<Objection<'a>> {
        let mut all = Vec::new();
        for thread in &self.page.threads {
            // The author's reply to an outsider is an answer, as are all replies by others than the first.
            let asks = |(n, it): &(usize, &Remark)| {
                it.can_write && (*n == 0 || !self.authors.contains(&*it.by))
            };
            let Some((_, first)) = thread.remarks.iter().enumerate().find(asks) else { continue };
            for Remark { id, review, by, commit, text, at, .. } in
                thread.remarks.iter().filter(|it| it.by == first.by)
            {
                let at =
                    (*at, self.page.reviews.iter().position(|it| it.id == *review).unwrap_or(0));
                let text = match *id == first.id {
                    true => text.clone(),
                    false => format!("{text}\n(After “{}”)", headline(&first.text, 200)),
                };
                let (commit, thread) = (commit.as_ref(), Some(thread));
                all.push(Objection { source: id, review, by, at, text, commit, thread });
            }
        }
        for (at, review) in self.reviews() {
            let mut remarks = self.page.threads.iter().flat_map(|it| &it.remarks);
            let is_said = review.text.trim().is_empty() && remarks.any(|it| it.review == review.id);
            // One that is dismissed may have been heard before that.
            if matches!(review.verdict, Verdict::AsksForChanges | Verdict::Dismissed) && !is_said {
                let Review { id, by, commit, text, .. } = review;
                let (text, commit) = (text.clone(), commit.as_ref());
                all.push(Objection { source: id, review: id, by, at, text, commit, thread: None });
            }
        }
        all
    }

    fn end_of(&self, objection: &Objection<'a>) -> Option<End<'a>> {
        let later = self.reviews().filter(|(at, it)| it.by == objection.by && *at >= objection.at);
        let by_review = later.into_iter().find_map(|(_, it)| match it.verdict {
            Verdict::Approves => Some("its reviewer has approved since"),
            Verdict::Dismissed if it.id == objection.review => Some("its review was dismissed"),
            _ => None,
        });
        let by_review = by_review.map(|why| End { by: objection.by, act: PageAct::Review, why });
        by_review.or_else(|| {
            let by = objection.thread?.resolved_by.as_deref()?;
            let is_reply = self.authors.contains(by) && by != objection.by;
            let act = if is_reply { PageAct::AuthorsThread } else { PageAct::Thread };
            Some(End { by, act, why: "its thread was resolved" })
        })
    }

    /// `last` is the latest finding that it has become.
    fn weigh(&self, objection: &Objection<'a>, last: Option<EventId>, next: EventId) -> Vec<Word> {
        let found = || {
            let commit = objection.commit.unwrap_or(self.head);
            let text = Some(objection.text.trim()).filter(|it| !it.is_empty());
            let found = Found {
                text: clip(text.unwrap_or("It needs changes; see its pull request"), TEXT_CHARS)
                    .into(),
                file: objection.thread.map(|it| it.file.clone()),
                line: objection.thread.and_then(|it| it.line),
                commit: Some(commit.clone()),
                change: (self.change_at)(commit).map(|it| it.digest),
                ..Found::default()
            };
            Word { id: next, by: Some(objection.by.into()), change: found.into() }
        };
        let act = last.and_then(|id| self.finding(id)?.resolved_on_page);
        let is_reopened = matches!(act, Some(PageAct::Thread | PageAct::AuthorsThread));
        match (last, self.end_of(objection)) {
            (None, None) => vec![found()],
            // Whoever resolved it as a reviewer may have become an author since.
            (_, Some(end))
                if end.is_reply() && (last.is_none() || act == Some(PageAct::Thread)) =>
            {
                vec![found(), self.resolve(next, &end)]
            }
            (Some(_), None) if is_reopened => vec![found()],
            (Some(id), Some(end))
                if self.is_open(id) || (!end.is_reply() && self.awaits_reviewer(id)) =>
            {
                vec![self.resolve(id, &end)]
            }
            _ => Vec::new(),
        }
    }

    fn is_open(&self, id: EventId) -> bool {
        self.finding(id).is_some_and(|it| it.resolution.is_none())
            || self.record().redacted_findings.contains(&id)
    }

    fn awaits_reviewer(&self, id: EventId) -> bool {
        self.finding(id).is_some_and(|it| it.awaits_reviewer)
            || self.record().redacted_finders.contains_key(&id)
    }

    fn resolve(&self, id: EventId, end @ &End { by, act, why }: &End) -> Word {
        let resolution = match self.finding(id).filter(|_| !end.is_reply()) {
            Some(Finding {
                resolution: Some(it @ (Resolution::Dismissed | Resolution::Deferred)),
                ..
            }) => *it,
            Some(it) if it.commit.as_ref() == Some(self.head) => Resolution::Dismissed,
            _ => Resolution::Fixed,
        };
        let commit = Some(self.head.clone());
        Word {
            id: self.id("resolved", &id.to_string(), end.is_reply().into()),
            by: Some(by.into()).filter(|it: &String| !it.is_empty()),
            change: Resolved {
                finding: id,
                resolution,
                why: why.into(),
                commit,
                on_page: Some(act),
            }
            .into(),
        }
    }

    /// An approval of the head accepts the replies that the page showed by then. It also ends what
    /// its reviewer had said in a comment that is deleted, and so not among those `shown`.
    fn accepted(&self, finding: &Finding, shown: &BTreeSet<EventId>) -> Option<Word> {
        // Anybody can post our mark, so it takes the very words.
        let words = reply(finding).filter(|_| finding.awaits_reviewer);
        let reply =
            words.and_then(|words| self.page.comments.iter().find(|it| it.text.trim() == words));
        let is_deleted = finding.actor.forge.is_some()
            && !finding.from_landing
            && !shown.contains(&finding.id)
            && (self.is_open(finding.id) || finding.awaits_reviewer);
        let (_, approval) = self.standing_approvals().find(|(_, it)| {
            let has_read = reply.is_some_and(|reply| reply.at <= it.at)
                && it.commit.as_ref() == Some(&self.page.head);
            has_read || (is_deleted && it.by == finding.actor.name)
        })?;
        let end = End {
            by: &approval.by,
            act: PageAct::Review,
            why: "its pull request was approved since",
        };
        Some(self.resolve(finding.id, &end))
    }

    fn approvals(&self) -> Vec<(Moment, Word)> {
        let new = self.standing_approvals().filter_map(|(at, review)| {
            let id = self.id("approval", &review.id, 0);
            let is_known = self.record().approvals.iter().any(|it| it.id == id)
                || self.record().redacted.contains(&id);
            let change = (self.change_at)(review.commit.as_ref().filter(|_| !is_known)?)?;
            Some((at, Word { id, by: Some(review.by.clone()), change: Approved(change).into() }))
        });
        new.collect()
    }

    fn revocations(&self) -> impl Iterator<Item = Word> {
        let standing =
            Vec::from_iter(self.standing_approvals().map(|(_, it)| self.id("approval", &it.id, 0)));
        let heard =
            self.record().approvals.iter().filter(|it| it.actor.forge.is_some() && !it.revoked);
        heard.filter(move |it| !standing.contains(&it.id)).map(|it| Word {
            id: self.id("revoked", &it.id.to_string(), 0),
            by: Some(it.actor.name.clone()),
            change: ApprovalRevoked { approval: it.id }.into(),
        })
    }

    fn result_of(&self, CiCheck { name, signal, url }: &CiCheck) -> Option<Word> {
        let (known, next) = self.findings_of(&format!("{} {name}", self.head));
        let has_passed_since =
            |&id: &EventId| self.finding(id).is_some_and(|it| it.resolved_on_page.is_some());
        match (signal, known.last()) {
            (Signal::Failure, last) if last.is_none_or(has_passed_since) => {
                let place = url.as_ref().unwrap_or(&self.page.url);
                Some(
                    self.sending_back(next, format!("The host's check {name} has failed: {place}")),
                )
            }
            (Signal::Success, Some(&id)) if self.is_open(id) => Some(self.resolve(
                id,
                &End { by: "", act: PageAct::Check, why: "that check has passed since" },
            )),
            _ => None,
        }
    }

    fn ejection(&self) -> Option<Word> {
        let (event, last) = self.record().sighting.as_ref()?;
        let is_ejected = (last.request.state, self.page.state)
            == (PullRequestState::Queued, PullRequestState::Open)
            && last.head == *self.head
            && self.state.brief.stage == Some(Stage::Submitted);
        let text = format!("The host has taken it out of its merge queue: {}", self.page.url);
        is_ejected.then(|| self.sending_back(self.id("ejected", &event.to_string(), 0), text))
    }

    fn sending_back(&self, id: EventId, text: String) -> Word {
        let (text, commit) = (clip(&text, TEXT_CHARS).into(), Some(self.head.clone()));
        Word {
            id,
            by: None,
            change: Found { text, commit, from_landing: true, ..Found::default() }.into(),
        }
    }
}
