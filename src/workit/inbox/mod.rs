//! What needs a person.

mod aftermath;

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::Workit;
use crate::gate::ReviewState;
use crate::model::advice::closing_command;
use crate::model::notice::Notice;
use crate::model::obstacle::Obstacle;
use crate::model::pull_request::{PullRequest, Want};
use crate::model::stage::Stage;
use crate::model::{State, Summary, Timestamp, Waiting, display_as_json};
use crate::store::index::Unreadable;
use crate::{Error, Result};

/// Why a task is in the inbox. The more pressing come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Its agent has asked something.
    Question,
    /// Its agent's host asks to be allowed something.
    Permission,
    /// A note names a blocker, or it needs a task that was given up.
    Blocked,
    /// A run has given up on it.
    Stuck,
    /// Its pull request was closed.
    Declined,
    /// Its latest turn failed.
    Failed,
    /// Its agent's session died, or fell silent, in the middle of a turn.
    Dead,
    /// It is submitted, and waits for an approval, or for a reviewer to answer its author.
    ToReview,
    /// It is submitted, and something else is in its way.
    Held,
    /// It is submitted, and the gate lets it land.
    ToLand,
    /// It was sent back, by a finding or by a landing that failed, or was faulted after it landed.
    Returned,
    /// One of its checks has failed three times in a row, or more.
    Failing,
    /// It has landed, and a commit that is no task's revert has taken some of that out of main.
    Reverted,
    /// Its children are all closed.
    ToClose,
    /// Its claim ran out.
    Lapsed,
    /// Its due date has passed.
    Overdue,
    /// One of its checks has lately failed, and then passed on the same files.
    Flaky,
}

display_as_json!(Reason);

/// One thing to deal with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InboxItem {
    /// What it is.
    pub reason: Reason,
    /// Since when it has been so.
    pub since: Timestamp,
    /// The question, error, blocker or finding. It is stored text.
    pub detail: Option<String>,
    /// The command that deals with it. A word in capitals is for you to fill in.
    pub command: String,
    /// The task.
    pub task: Summary,
}

/// What needs a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inbox {
    /// The first items, by reason and then the oldest first. A task has one, for its most pressing
    /// reason, beside those of flaky checks.
    pub items: Vec<InboxItem>,
    /// How many there are in all.
    pub total: usize,
    /// The tasks that cannot be read, any of which may need somebody.
    pub unreadable: Vec<Unreadable>,
}

impl Workit {
    /// Everything that waits for a person, or the first `limit` things.
    ///
    /// ```
    /// use git_workit::{Reason, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.ask(&Target::current(), "May a title be empty?")?;
    /// assert_eq!(workit.inbox(None)?.items[0].reason, Reason::Question);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn inbox(&self, limit: Option<usize>) -> Result<Inbox> {
        let now = self.tasks.now();
        let (mut items, unreadable) = self.tasks.store.index(|index| {
            let mut items = Vec::new();
            let rows = [index.wanting_attention(now)?, index.closed_with_findings()?].concat();
            for task in self.tasks.summarise(index, rows)? {
                let state = index.snapshot(task.id)?.state;
                let Some((reason, since, detail)) = reason(&task, &state, now) else {
                    continue;
                };
                let command = command(reason, &task, &state);
                items.push(InboxItem { reason, since, detail, command, task });
            }
            items.extend(aftermath::finished_parents(&self.tasks, index)?);
            items.extend(aftermath::orphans(&self.tasks, index)?);
            items.extend(aftermath::reverts(&self.tasks, index)?);
            items.sort_by_key(|item| (item.reason != Reason::Reverted, item.reason));
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(item.task.id));
            items.extend(aftermath::flaky_checks(&self.tasks, index)?);
            Ok((items, index.unreadable()?))
        })?;
        self.add_verdicts(&mut items);
        items.sort_by_key(|item| (item.reason, item.since, item.task.id));
        let total = items.len();
        items.truncate(limit.unwrap_or(usize::MAX));
        Ok(Inbox { items, total, unreadable })
    }

    /// Tells the submitted tasks that can land from those that cannot.
    fn add_verdicts(&self, items: &mut [InboxItem]) {
        if items.iter().all(|it| it.reason != Reason::ToLand) {
            return;
        }
        let answer = self.tasks.ask_gate_of(&[Stage::Submitted]);
        let forge = self.tasks.rules().and_then(|it| it.forge()).ok().flatten();
        let push = if forge.is_some() { " --push" } else { "" };
        let rows: HashMap<_, _> = answer.iter().flatten().map(|row| (row.task_id(), row)).collect();
        for item in items.iter_mut().filter(|it| it.reason == Reason::ToLand) {
            let Some(row) = rows.get(&Some(item.task.id)) else {
                let why = answer.as_ref().err().map_or("it has no branch".into(), Error::to_string);
                (item.reason, item.detail) = (Reason::Held, Some(why));
                item.command = format!("git workit land --dry-run {}", item.task.id.short());
                continue;
            };
            let moved = row.notices.iter().find(|it| matches!(it, Notice::Moved { .. }));
            let notice = row.notices.iter().find(|it| it.is_doubt()).or(moved);
            let is_on_page =
                row.obstacles.iter().any(|it| matches!(it, Obstacle::PullRequest { .. }));
            let is_reviewers = |it: &Obstacle| match it {
                Obstacle::PullRequest { want, .. } => want.is_reviewers(),
                Obstacle::Approval { .. } | Obstacle::Protected { .. } => true,
                _ => matches!(it, Obstacle::Disputed { .. }),
            };
            let obstacles = row.inner.verdict.foreseen();
            let first = obstacles.iter().find(|it| !is_reviewers(it)).or(obstacles.first());
            item.detail = first.map(ToString::to_string).or(notice.map(ToString::to_string));
            let name = shell_words::quote(&row.name()).into_owned();
            (item.reason, item.command) = match first {
                _ if row.landed => (Reason::ToLand, "git workit prune".into()),
                Some(first @ Obstacle::PullRequest { url, .. }) => {
                    item.detail = Some(format!("{first}: {url}"));
                    match is_reviewers(first) {
                        true => (Reason::ToReview, "git workit sync".into()),
                        false => (Reason::Held, format!("git workit review -w {name}")),
                    }
                }
                Some(first) if is_reviewers(first) => {
                    // In a stack, it may be a base that has yet to be read.
                    let task = match first {
                        Obstacle::Approval { task: Some(task), .. }
                        | Obstacle::Disputed { task, .. } => task.short(),
                        Obstacle::Protected { name, .. } => name.clone(),
                        _ => item.task.id.short(),
                    };
                    (Reason::ToReview, format!("git workit diff {}", shell_words::quote(&task)))
                }
                Some(Obstacle::NotPushed { .. }) if row.path.is_none() && !is_on_page => {
                    (Reason::Held, "git fetch".into())
                }
                Some(_) => (Reason::Held, format!("git workit review -w {name}")),
                None if row.state == ReviewState::NoChanges => {
                    item.detail = Some(Obstacle::NoChanges.to_string());
                    (Reason::Held, closing_command(item.task.id))
                }
                // Its name alone may be another task's branch here, or none.
                None if row.path.is_none() => {
                    (Reason::ToLand, format!("git workit land {}{push}", item.task.id.short()))
                }
                None => (Reason::ToLand, format!("{}{push}", item.command)),
            };
        }
    }
}

fn reason(
    task: &Summary,
    State { brief, record, .. }: &State,
    now: Timestamp,
) -> Option<(Reason, Timestamp, Option<String>)> {
    if let Some(end) = &brief.closure {
        let finding = record.open_findings().filter(|it| !end.waives_finding(it.id)).last();
        let finding = finding.filter(|_| task.stage == Some(Stage::Landed))?;
        return Some((Reason::Returned, finding.at, Some(finding.text.clone())));
    }
    if let Some(waiting) = task.waiting() {
        let turn = task.turn.as_deref();
        let result = turn.and_then(|turn| turn.result.as_ref()).map(|it| it.summary.clone());
        let request = turn.and_then(|turn| turn.request.clone());
        let (reason, detail) = match waiting {
            Waiting::Blocked => (Reason::Blocked, Some(task.progress.blockers.join("; "))),
            Waiting::NeedsInput => (Reason::Question, result),
            Waiting::TurnFailed => (Reason::Failed, result),
            Waiting::Stuck => (Reason::Stuck, brief.stuck.clone()),
            Waiting::Declined => {
                let said = |it: &PullRequest| format!("{} {}", it.url, Want::Reopening);
                (Reason::Declined, brief.pull_request.as_deref().map(said))
            }
            Waiting::Permission => (Reason::Permission, request),
            Waiting::SessionGone | Waiting::Silent => (Reason::Dead, request),
        };
        return Some((reason, record.waiting_since.unwrap_or(task.updated_at), detail));
    }
    match (task.stage, &record.submission) {
        (Some(Stage::Submitted), Some(submission)) => {
            return Some((Reason::ToLand, submission.at, None));
        }
        (Some(Stage::Returned), _) => {
            let finding = record.disputed_findings().chain(record.open_findings()).last();
            let since = finding.or(record.findings.last()).map_or(task.updated_at, |it| it.at);
            let why = finding
                .map_or("no finding is open; submit it again once it is mended", |it| &it.text);
            return Some((Reason::Returned, since, Some(why.into())));
        }
        _ => {}
    }
    if let Some((name, times)) = brief.failing_check().filter(|_| !brief.paused) {
        let detail = format!("{name} has failed {times} times in a row");
        let last = record.evidence.iter().rfind(|it| it.name == name);
        return Some((Reason::Failing, last.map_or(task.updated_at, |it| it.at), Some(detail)));
    }
    let lapsed = brief.claim.as_ref().filter(|claim| !claim.is_paused && claim.expires_at <= now);
    if let Some(claim) = lapsed {
        return Some((Reason::Lapsed, claim.expires_at, Some(format!("{} had it", claim.holder))));
    }
    task.planning.due_at.filter(|&due| due < now).map(|due| (Reason::Overdue, due, None))
}

fn command(reason: Reason, task: &Summary, state: &State) -> String {
    let id = task.id.short();
    let branch = task.branch.as_deref().filter(|name| !name.starts_with('-'));
    let branch = branch.map_or(id.as_str().into(), shell_words::quote);
    let words = match reason {
        Reason::Question => format!("note ANSWER --unblock -t {id}"),
        Reason::Failed | Reason::Dead if state.brief.claim.is_some() => {
            format!("release {id} --force")
        }
        Reason::Blocked | Reason::Failed => format!("note --unblock -t {id}"),
        Reason::Stuck => format!("note ADVICE --unblock -t {id}"),
        Reason::Declined => format!("close {id} --outcome stopped"),
        Reason::Failing => {
            let name = state.brief.failing_check().map(|(name, _)| name);
            let last = state.record.evidence.iter().rfind(|it| Some(&*it.name) == name);
            last.map_or(format!("show {id}"), |it| format!("evidence show {}", it.id.short()))
        }
        Reason::Dead => format!("pause {id}"),
        // The prompt is in the agent's own window.
        Reason::Permission => format!("show {id}"),
        Reason::ToReview | Reason::Held => format!("review {branch}"),
        Reason::ToLand => format!("land {branch}"),
        Reason::Returned if state.brief.closure.is_some() => format!("reopen {id}"),
        Reason::Returned if task.claim.is_some() => format!("show {id}"),
        Reason::Returned => format!("claim {id} --worktree"),
        Reason::Lapsed => format!("release {id}"),
        Reason::Overdue => format!("edit {id} --due 'next week'"),
        Reason::Reverted | Reason::ToClose | Reason::Flaky => format!("show {id}"),
    };
    format!("git workit {words}")
}
