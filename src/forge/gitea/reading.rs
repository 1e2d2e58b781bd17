//! Putting a page together, from the several requests that it takes.

use std::collections::BTreeMap;

use super::Gitea;
use super::replies::{self, Pull, Statuses};
use crate::Result;
use crate::forge::address::escape;
use crate::forge::{CiCheck, Comment, GATE, Page, Remark, Review, Status, Thread, Verdict};
use crate::model::CommitId;
use crate::model::pull_request::{PullRequestState, Want};

impl Gitea {
    pub(super) fn whole(&self, pull: Pull) -> Result<Page> {
        let (number, root) = (pull.number, &self.root);
        let mut all =
            self.list(&format!("{root}/pulls/{number}/reviews"), |it: Vec<replies::Review>| it)?;
        all.sort_by_key(|it| it.id);
        let (mut reviews, mut threads, mut stranger) = (Vec::new(), Vec::new(), None);
        let author = pull.user.map(|it| it.login).unwrap_or_default();
        for (n, it) in all.iter().enumerate() {
            let Some(verdict) = it.verdict() else { continue };
            let is_replaced = all[n + 1..].iter().any(|later| {
                later.by() == it.by() && later.verdict().is_some_and(|it| it != Verdict::Comments)
            });
            let can_write = self.can_write(it.by(), &author, &all)?;
            let review = Review {
                id: it.id.to_string(),
                by: it.by().into(),
                is_bot: false,
                can_write: can_write == Some(true),
                counts: it.official,
                verdict: if it.dismissed && !is_replaced { Verdict::Dismissed } else { verdict },
                commit: Some(CommitId::new(&it.commit_id)).filter(|_| !it.commit_id.is_empty()),
                text: it.body.clone(),
                at: if is_replaced { it.submitted_at } else { it.updated_at },
            };
            let mut own = match it.comments_count {
                0 => Vec::new(),
                _ => threads_of(
                    &review,
                    self.get(&format!("pulls/{number}/reviews/{}/comments", it.id))?,
                ),
            };
            for remark in own.iter_mut().flat_map(|it| &mut it.remarks) {
                remark.can_write = self.can_write(&remark.by, &author, &all)? == Some(true);
            }
            let objects = (review.verdict == Verdict::AsksForChanges && !is_replaced)
                || own.iter().any(|it| it.resolved_by.is_none());
            stranger = stranger.or((objects && can_write.is_none()).then(|| it.by()));
            threads.extend(own);
            reviews.push(review);
        }
        reviews.sort_by_key(|it| it.at);
        let comments: Vec<replies::Comment> = match pull.comments {
            0 => Vec::new(),
            _ => self.get(&format!("issues/{number}/comments"))?,
        };
        let state = match (pull.merged, pull.state.as_str()) {
            (true, _) => PullRequestState::Merged,
            (false, "open") => PullRequestState::Open,
            (false, _) => PullRequestState::Closed,
        };
        let head = match state {
            // What it gives is the tip of the branch, which may have gone on since.
            PullRequestState::Merged => {
                let refs: Vec<replies::Ref> = self.get(&format!("git/refs/pull/{number}/head"))?;
                refs.into_iter()
                    .next()
                    .ok_or_else(|| self.api.garbled("a merged request has no head"))?
                    .object
                    .sha
            }
            _ => pull.head.sha,
        };
        let (checks, gate) =
            if state.is_open() { self.statuses(&head)? } else { Default::default() };
        let makers = if reviews.is_empty() { Vec::new() } else { self.makers(number)? };
        Ok(Page {
            number,
            id: number.to_string(),
            url: pull.html_url,
            state,
            author,
            makers,
            is_draft: pull.draft,
            branch: pull.head.label,
            base: pull.base.label,
            gates: vec![(head.clone(), gate)],
            head,
            merge_commit: pull.merge_commit_sha,
            body: pull.body,
            reviews,
            threads,
            comments: comments
                .into_iter()
                .map(|it| Comment { text: it.body, at: it.created_at })
                .collect(),
            checks,
            needs_review: false,
            stranger: stranger.map(String::from),
            objection: (!pull.mergeable).then_some(Want::Time),
            // Only an administrator can read whether the branch waits for those.
            is_in_doubt: all.iter().any(|it| it.is_request() && it.official),
            has_queue: false,
        })
    }

    fn makers(&self, number: u64) -> Result<Vec<(CommitId, String)>> {
        let path = format!("{}/pulls/{number}/commits?files=false&verification=false", self.root);
        let all = self.list(&path, |it: Vec<replies::Commit>| it)?.into_iter();
        let own = all.filter(|it| it.parents.len() < 2);
        Ok(own.filter_map(|it| Some((it.sha, it.author?.login))).collect())
    }

    fn statuses(&self, commit: &CommitId) -> Result<(Vec<CiCheck>, Option<Status>)> {
        let path = format!("{}/commits/{}/status", self.root, escape(commit.as_str()));
        let (mut checks, mut gate) = (Vec::new(), None);
        for it in self.list(&path, |it: Statuses| it.statuses.unwrap_or_default())? {
            let signal = it.signal();
            match it.context == GATE {
                true => gate = Some(Status { signal, text: it.description }),
                false => checks.push(CiCheck {
                    name: it.context,
                    signal,
                    url: Some(it.target_url).filter(|it| !it.is_empty()),
                }),
            }
        }
        Ok((checks, gate))
    }
}

/// A reply is kept with the review that began its thread, and the first comment has the resolver.
fn threads_of(review: &Review, mut remarks: Vec<replies::Remark>) -> Vec<Thread> {
    remarks.sort_by_key(|it| it.id);
    let mut threads = BTreeMap::new();
    for it in remarks {
        let place = (it.path.clone(), it.position, it.original_position);
        let thread = threads.entry(place).or_insert_with(|| Thread {
            file: it.path,
            line: Some(it.position).filter(|&it| it > 0),
            resolved_by: it.resolver.map(|it| it.login),
            remarks: Vec::new(),
        });
        thread.remarks.push(Remark {
            id: format!("comment {}", it.id),
            review: review.id.clone(),
            by: it.user.map(|it| it.login).unwrap_or_default(),
            can_write: false,
            // Its own `commit_id` is that of the line's last change.
            commit: review.commit.clone().filter(|_| it.created_at <= review.at),
            text: it.body,
            at: it.created_at.max(review.at),
        });
    }
    threads.into_values().collect()
}
