//! What needs a person.

use serde::Serialize;

use super::Workit;
use crate::Result;
use crate::model::obstacle::Obstacle;
use crate::model::stage::Stage;
use crate::model::{State, Summary, Timestamp, Waiting, display_as_json};
use crate::os::OrLog as _;

/// Why a task is in the inbox. The more pressing come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Its agent has asked something.
    Question,
    /// Its agent's host asks to be allowed something.
    Permission,
    /// A note names a blocker.
    Blocked,
    /// Its latest turn failed.
    Failed,
    /// Its agent's session died, or fell silent, in the middle of a turn.
    Dead,
    /// It is submitted, and has fewer approvals than main asks for.
    ToReview,
    /// It is submitted. Only `review` or `land` can tell whether it passes the gate.
    ToLand,
    /// It was sent back, by a finding or by a landing that failed.
    Returned,
    /// Its claim ran out.
    Lapsed,
    /// Its due date has passed.
    Overdue,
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
    /// The first items, by reason and then the oldest first. A task has one, for its most pressing reason.
    pub items: Vec<InboxItem>,
    /// How many there are in all.
    pub total: usize,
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
        let mut items = self.tasks.store.index(|index| {
            let mut items = Vec::new();
            for task in self.tasks.summarise(index, index.wanting_attention(now)?)? {
                let state = index.snapshot(task.id)?.state;
                let Some((reason, since, detail)) = reason(&task, &state, now) else {
                    continue;
                };
                let command = command(reason, &task, &state);
                items.push(InboxItem { reason, since, detail, command, task });
            }
            Ok(items)
        })?;
        self.find_unapproved(&mut items).or_log("asking the gate for approvals");
        items.sort_by_key(|item| (item.reason, item.since, item.task.id));
        let total = items.len();
        items.truncate(limit.unwrap_or(usize::MAX));
        Ok(Inbox { items, total })
    }

    /// Only the gate knows which approvals count, and it is asked only if main wants any.
    fn find_unapproved(&self, items: &mut [InboxItem]) -> Result<()> {
        let submitted = Vec::from_iter(items.iter_mut().filter(|it| it.reason == Reason::ToLand));
        if submitted.is_empty() || self.tasks.rules()?.approvals() == 0 {
            return Ok(());
        }
        let Some(main) = self.tasks.main()? else { return Ok(()) };
        let (mut asked, mut members) = (Vec::new(), Vec::new());
        for item in submitted {
            let task = self.tasks.store.index(|index| index.snapshot(item.task.id))?;
            if let Some(member) = self.tasks.work_of(&task)? {
                members.push(member);
                asked.push((item, task));
            }
        }
        for ((item, task), (row, _)) in asked.into_iter().zip(self.tasks.ask_gate(&main, members)?)
        {
            let lacks =
                |it: &Obstacle| matches!(it, Obstacle::Approval { .. } | Obstacle::Error { .. });
            if row.obstacles.iter().any(lacks) {
                item.reason = Reason::ToReview;
                item.command = command(item.reason, &item.task, &task.state);
            }
        }
        Ok(())
    }
}

fn reason(
    task: &Summary,
    State { brief, record, .. }: &State,
    now: Timestamp,
) -> Option<(Reason, Timestamp, Option<String>)> {
    if let Some(waiting) = task.waiting() {
        let turn = task.turn.as_deref();
        let result = turn.and_then(|turn| turn.result.as_ref()).map(|it| it.summary.clone());
        let request = turn.and_then(|turn| turn.request.clone());
        let (reason, detail) = match waiting {
            Waiting::Blocked => (Reason::Blocked, Some(task.progress.blockers.join("; "))),
            Waiting::NeedsInput => (Reason::Question, result),
            Waiting::TurnFailed => (Reason::Failed, result),
            Waiting::Permission => (Reason::Permission, request),
            Waiting::SessionGone | Waiting::Silent => (Reason::Dead, request),
        };
        return Some((reason, task.updated_at, detail));
    }
    match (task.stage, &record.submission) {
        (Some(Stage::Submitted), Some(submission)) => {
            return Some((Reason::ToLand, submission.at, None));
        }
        (Some(Stage::Returned), _) => {
            let finding = record.open_findings().last();
            let since = finding.map_or(task.updated_at, |it| it.at);
            return Some((Reason::Returned, since, finding.map(|it| it.text.clone())));
        }
        _ => {}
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
        Reason::Dead => format!("pause {id}"),
        // The prompt is in the agent's own window.
        Reason::Permission => format!("show {id}"),
        Reason::ToReview => format!("review {branch}"),
        Reason::ToLand => format!("land {branch}"),
        Reason::Returned if task.claim.is_some() => format!("show {id}"),
        Reason::Returned => format!("claim {id} --worktree"),
        Reason::Lapsed => format!("release {id}"),
        Reason::Overdue => format!("edit {id} --due DATE"),
    };
    format!("git workit {words}")
}
