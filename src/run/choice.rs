//! What each of a run's tasks needs next.

use super::crew::{Crew, LEASE, has_ended};
use super::worker::unfinished;
use crate::Result;

use crate::model::stage::Stage;

use crate::git::Worktree;
use crate::model::{Held, Record, State, Summary, Waiting};
use crate::review::{is_ours, parents_of};
use crate::store::index::{Filter, Row};
use crate::store::{LoadedTask, checkout_id};
use crate::tasks::Tasks;
use crate::worktrees;

/// The unclosed tasks of a run: those that are begun, and then the rest as `ready` has them.
pub fn tasks_of(tasks: &Tasks, crew: &Crew) -> Result<Vec<(Row, Summary)>> {
    let mut all = tasks.store.index(|index| {
        let filter = Filter { limit: None, ..tasks.filter_to_claim(index, &crew.query)? };
        let mut rows = index.list(&filter, tasks.now())?.rows;
        rows.retain(|it| !it.brief.is_heading);
        Ok(Vec::from_iter(rows.iter().cloned().zip(tasks.summarise(index, rows.clone())?)))
    })?;
    all.sort_by_key(|(row, _)| (!is_begun(row), row.brief.priority, row.brief.created_at, row.id));
    Ok(all)
}

pub fn is_begun(Row { brief, .. }: &Row) -> bool {
    brief.is_handed_in() || brief.claim.is_some() || brief.turn.is_some()
}

/// Whether the run has to keep away from a task, as far as a list tells.
pub fn is_held(Row { brief, .. }: &Row, summary: &Summary) -> bool {
    let has_own_turn = brief.turn.as_ref().is_some_and(|it| it.attempt.is_some());
    let waits =
        brief.waits_for_person().is_some_and(|why| why != Waiting::TurnFailed || !has_own_turn);
    waits
        || brief.paused
        || brief.stage == Some(Stage::Landed)
        || summary.claim.as_ref().is_some_and(|it| it.holder.run().is_none())
        || matches!(summary.held, Some(Held::Deferred | Held::Children))
}

/// Whether it, or a task above it, is paused or given up.
pub fn is_halted(tasks: &Tasks, state: &State) -> Result<bool> {
    let parents = tasks.store.index(|index| parents_of(index, state))?;
    Ok(parents.iter().map(|(_, it)| it).chain([state]).any(|it| it.halt().is_some()))
}

/// Whether another run is at a task, or is about to go on with it.
pub fn is_anothers(tasks: &Tasks, crew: &Crew, task: &LoadedTask) -> Result<bool> {
    let (State { brief, record, .. }, now) = (&task.state, tasks.now());
    if tasks.store.runs().is_at(task.id) {
        return Ok(true);
    }
    let Some(run) = record.last_run.as_ref().filter(|&it| *it != crew.name) else {
        return Ok(false);
    };
    let is_recent = brief.claim_at(now).is_some()
        || (brief.claim.is_none() && now < brief.updated_at.plus_millis(LEASE.as_millis() as i64));
    // In this clone the lock has told, even if the id of the process is in use again.
    let claimed_in = brief.claim.as_ref().and_then(|it| it.holder.checkout.clone());
    let is_its = |it: &Worktree| it.git_dir.as_deref().and_then(checkout_id) == claimed_in;
    let claimed_here = claimed_in.is_some() && tasks.repo().worktrees()?.iter().any(is_its);
    Ok(is_recent && !claimed_here && !has_ended(run))
}

/// Whether a task that is not held is one for an agent. `is_refused` is whether the lander has
/// found more to do.
pub fn needs_work(tasks: &Tasks, crew: &Crew, task: &LoadedTask, is_refused: bool) -> Result<bool> {
    let State { brief, record, .. } = &task.state;
    let is_runs = record.last_run.is_some();
    // Agents that made work for each other could go on for ever.
    if record.is_proposed && brief.created_at >= crew.began {
        return Ok(false);
    }
    Ok(match brief.stage {
        Some(Stage::Submitted) => {
            let has_more = is_refused
                || unfinished(&task.state).is_some()
                || brief.claim.as_ref().is_some_and(|it| it.holder.run().is_some());
            is_runs && has_more && is_ours(&tasks.store, &task.state)?
        }
        Some(_) => true,
        None => is_runs || !brief.started,
    })
}

/// Whether a person may have unsaved work in the worktree that the task would be handed out in.
pub fn is_in_persons_worktree(tasks: &Tasks, task: &LoadedTask) -> Result<bool> {
    let work = task.state.record.last_run.is_none().then(|| tasks.work_of(task)).transpose()?;
    let work = work.flatten().filter(|it| !it.place.as_ref().is_some_and(|it| it.is_main()));
    let Some(worktree) = work.and_then(|it| it.worktree) else { return Ok(false) };
    Ok(worktree.top == tasks.repo().home()
        || tasks.dir.starts_with(&worktree.top)
        || worktree.is_busy()
        || worktrees::unsaved_in(tasks, &worktree)?.is_some())
}

/// Whether anybody has approved the very commit that is submitted.
pub fn is_approved(record: &Record) -> bool {
    let head = record.submission.as_ref().map(|it| &it.head);
    record.approvals.iter().any(|it| !it.revoked && Some(&it.change.head) == head)
}
