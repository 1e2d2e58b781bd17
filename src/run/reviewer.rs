//! A second agent reads a submission, in a checkout and a session of its own.

use std::path::Path;

use super::agent::Agent;
use super::brief;
use super::job::{Job, Message};
use super::news::RunEventKind;
use crate::Result;
use crate::git::Start;
use crate::model::attempt::{Exit, Role};
use crate::model::stage::Stage;
use crate::model::turn::TurnStatus;
use crate::model::{CommitId, Refusal, TaskId};
use crate::tasks::Tasks;
use crate::worktrees::{lock_worktrees, make_worktrees_dir};

/// After so many, a person is needed. Two agents can disagree for ever.
pub const ROUNDS: usize = 2;
const FOLDER: &str = "_review-";

pub fn review(job: &Job, agent: &Agent) -> Result<()> {
    let home = job.open()?;
    let task = job.load(&home)?;
    let record = &task.state.record;
    if task.state.brief.stage != Some(Stage::Submitted) {
        return Err(Refusal::NotDue.into());
    }
    let row = home.review_offer_of(&task, "review")?;
    let head = row.commit().ok_or(Refusal::NoBranch { action: "review" })?;
    if row.inner.verdict.approvals > 0 {
        job.send(Message::Approved(job.task, CommitId::new(head)));
        return Ok(());
    } else if record.attempts_used(Role::Reviewer) >= ROUNDS {
        let last = record.attempts(Role::Reviewer).rfind(|(_, it)| it.counts());
        let last = last.and_then(|(turn, _)| turn.result.as_ref()).map_or("", |it| &it.summary);
        return job.give_up(
            &home,
            format!("It has no approval after {ROUNDS} rounds of review. {last}").trim_end(),
        );
    }
    job.step("making a checkout to review");
    remove_checkouts(&home, |it| it == job.task)?;
    let top = make_worktrees_dir(&home, &home.rules()?)?.join(format!("{FOLDER}{}", job.task));
    lock_worktrees(&home)
        .and_then(|_lock| Ok(home.repo().add_worktree(&top, &Start::Detached(head), false)?))?;
    let read = || {
        let there = home.at(&top)?;
        let attempted =
            job.attempt(agent, &there, &task, brief::for_reviewer(&home, &task, &row)?)?;
        let there = job.open_for_good(&top)?;
        let now = job.load(&there)?.state.record;
        let objections = Vec::from_iter(
            now.findings
                .iter()
                .skip(record.findings.len())
                .filter(|it| it.resolution.is_none())
                .map(|it| &*it.text),
        );
        let (kind, status, words) = if !objections.is_empty() {
            (
                RunEventKind::Returned,
                TurnStatus::Failed,
                format!("The reviewer objects: {}", objections.join("; ")),
            )
        } else if now.approvals.iter().skip(record.approvals.len()).any(|it| !it.revoked) {
            (RunEventKind::Approved, TurnStatus::Completed, "The reviewer approves.".into())
        } else {
            (
                RunEventKind::Failed,
                TurnStatus::Failed,
                format!("The reviewer gave no verdict. {}", attempted.said),
            )
        };
        job.end_turn(&there, &attempted.reference, status, words.trim_end())?;
        job.tell(
            kind,
            match kind {
                RunEventKind::Approved if attempted.exit == Exit::Normal => "",
                RunEventKind::Approved => &attempted.said,
                _ => words.trim_end(),
            },
        );
        if kind == RunEventKind::Returned && now.attempts_used(Role::Reviewer) >= ROUNDS {
            job.give_up(&there, &format!("It has had {ROUNDS} rounds of review. {words}"))?;
        }
        Ok(())
    };
    let outcome: Result<()> = read();
    let removed = job
        .open_for_good(&home.repo().home())
        .and_then(|it| remove_checkouts(&it, |it| it == job.task));
    outcome.and(removed)
}

/// Removes the reviewers' checkouts of the tasks that are idle.
pub fn remove_checkouts(tasks: &Tasks, is_idle: impl Fn(TaskId) -> bool) -> Result<()> {
    let task_of = |top: &Path| top.file_name()?.to_str()?.strip_prefix(FOLDER)?.parse().ok();
    let _lock = lock_worktrees(tasks)?;
    let mut worktrees = tasks.repo().worktrees()?;
    worktrees.retain(|it| task_of(&it.top).is_some_and(&is_idle));
    Ok(worktrees.iter().try_for_each(|it| tasks.repo().remove_worktree(it))?)
}
