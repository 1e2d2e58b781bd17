//! Putting a page together, from the several requests that it takes.

use std::collections::{BTreeMap, BTreeSet};

use super::Gitea;
use super::replies::{self, Pull, Statuses, Team, User};
use crate::Result;
use crate::forge::address::escape;
use crate::forge::api::if_shown;
use crate::forge::{CiCheck, Comment, GATE, Page, Remark, Review, Status, Thread, Verdict};
use crate::model::CommitId;
use crate::model::pull_request::{PullRequestState, Want};

impl Gitea {
    pub(super) fn whole(&self, pull: Pull) -> Result<Page> {
        let (number, root) = (pull.number, &self.root);
        let mut all =
            self.list(&format!("{root}/pulls/{number}/reviews"), |it: Vec<replies::Review>| it)?;
        all.sort_by_key(|it| it.id);
        let (mut reviews, mut threads) = (Vec::new(), Vec::new());
        for (n, it) in all.iter().enumerate() {
            let Some(verdict) = it.verdict() else { continue };
            let is_replaced = all[n + 1..].iter().any(|later| {
                later.by() == it.by() && later.verdict().is_some_and(|it| it != Verdict::Comments)
            });
            let review = Review {
                id: it.id.to_string(),
                by: it.by().into(),
                is_bot: false,
                can_write: self.writers()?.contains(it.by()),
                counts: it.official,
                verdict: if it.dismissed && !is_replaced { Verdict::Dismissed } else { verdict },
                commit: Some(CommitId::new(&it.commit_id)).filter(|_| !it.commit_id.is_empty()),
                text: it.body.clone(),
                at: if is_replaced { it.submitted_at } else { it.updated_at },
            };
            if it.comments_count > 0 {
                threads.extend(threads_of(
                    &review,
                    self.get(&format!("pulls/{number}/reviews/{}/comments", it.id))?,
                ));
            }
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
        Ok(Page {
            number,
            id: number.to_string(),
            url: pull.html_url,
            state,
            author: pull.user.map(|it| it.login).unwrap_or_default(),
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
            objection: (!pull.mergeable).then_some(Want::Time),
            // Only an administrator can read whether the branch waits for those.
            is_in_doubt: all.iter().any(|it| it.state == "REQUEST_REVIEW" && it.official),
            has_queue: false,
        })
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

    /// Only an administrator may ask what a user can do. Those who can be assigned are the writers,
    /// and an organisation's readers.
    fn writers(&self) -> Result<&BTreeSet<String>> {
        if let Some(known) = self.writers.get() {
            return Ok(known);
        }
        let names = |users: Vec<User>| BTreeSet::from_iter(users.into_iter().map(|it| it.login));
        let mut writers = names(self.get("assignees")?);
        let teams: Vec<Team> = if_shown(self.get("teams"))?.unwrap_or_default();
        if teams.iter().any(|it| !it.can_write()) {
            let mut members = [BTreeSet::new(), BTreeSet::new()];
            for team in &teams {
                let found = self.list(&format!("teams/{}/members", team.id), |it| it);
                members[usize::from(team.can_write())]
                    .extend(names(if_shown(found)?.unwrap_or_default()));
            }
            let invited = names(self.list(&format!("{}/collaborators", self.root), |it| it)?);
            writers.retain(|it| {
                !members[0].contains(it) || members[1].contains(it) || invited.contains(it)
            });
        }
        Ok(self.writers.get_or_init(|| writers))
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
            // Its own `commit_id` is that of the line's last change.
            commit: review.commit.clone().filter(|_| it.created_at <= review.at),
            text: it.body,
            at: it.created_at.max(review.at),
        });
    }
    threads.into_values().collect()
}
