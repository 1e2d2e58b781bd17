//! Which task gets the next worktree.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::lifecycle::{Outcome, Status};
use crate::model::stage::Stage;
use crate::model::{Refusal, TaskId, scope};
use crate::store::LoadedTask;
use crate::store::index::{Filter, Index, Link, Row};
use crate::tasks::needed_work;
use crate::tasks::write::{Fallback, Target};
use crate::tasks::{Query, Tasks, Trunk};
use crate::{Error, Result};

pub fn named_to_hand_out(tasks: &Tasks, target: &Target) -> Result<LoadedTask> {
    Ok(tasks.pin(target, Fallback::LapsedClaim)?.0)
}

/// Refuses what the claim will, before a worktree is made for it.
pub fn expect_claimable(tasks: &Tasks, task: TaskId) -> Result<()> {
    let brief = tasks.store.index(|index| index.snapshot(task))?.state.brief;
    brief.expect_unclosed("claim")?;
    let refusal: Option<Refusal> = brief.claim_at(tasks.now()).map(|claim| claim.refusal());
    refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
}

pub fn next_to_hand_out(
    tasks: &Tasks,
    query: &Query,
    trunk: &Trunk,
    passed_over: &BTreeSet<TaskId>,
) -> Result<LoadedTask> {
    let (queue, busy) = tasks.store.index(|index| {
        Ok((work_to_hand_out(tasks, index, query)?, claimed_scopes(tasks, index)?))
    })?;
    let mut unlanded = BTreeMap::new();
    let left = queue.iter().filter(|row| !passed_over.contains(&row.id));
    match best_to_hand_out(tasks, left, trunk, &busy, |_| Ok(true), &mut unlanded)? {
        Some(task) => Ok(task),
        None => Err(tasks.store.index(|index| tasks.nothing_ready(index, query, &unlanded))?),
    }
}

/// The first of a queue that `suits`, or a later one if that meets no `busy` scope. `unlanded`
/// gains those that are passed over for a need that main lacks.
pub fn best_to_hand_out<'a>(
    tasks: &Tasks,
    queue: impl IntoIterator<Item = &'a Row>,
    trunk: &Trunk,
    busy: &[Vec<String>],
    mut suits: impl FnMut(&LoadedTask) -> Result<bool>,
    unlanded: &mut BTreeMap<TaskId, TaskId>,
) -> Result<Option<LoadedTask>> {
    let (mut crowded, mut off_main) = (None, BTreeMap::new());
    for row in queue {
        let task = tasks.store.index(|index| index.snapshot(row.id))?;
        if task.state.record.needs_newer_reader || task.state.is_full() || !suits(&task)? {
            continue;
        }
        if let Some(need) = need_off_main(tasks, &task, trunk, &mut off_main)? {
            unlanded.insert(task.id, need);
            continue;
        }
        let is_begun = row.brief.bindings().next().is_some();
        if is_begun || !busy.iter().any(|other| scope::overlap(&task.state.record.scope, other)) {
            return Ok(Some(task));
        }
        crowded.get_or_insert(task);
    }
    Ok(crowded)
}

/// Returned work, then lapsed work, then the rest of the ready queue.
fn work_to_hand_out(tasks: &Tasks, index: &Index, query: &Query) -> Result<Vec<Row>> {
    let (filter, now) =
        (Filter { limit: None, ..tasks.filter_to_claim(index, query)? }, tasks.now());
    let mut submitted = filter.clone();
    submitted.links.push((Link::Submitted, String::new()));
    let mut rows = index.list(&submitted, now)?.rows;
    rows.retain(|Row { brief, .. }| {
        brief.stage == Some(Stage::Returned)
            && brief.claim_at(now).is_none()
            && !brief.paused
            && brief.waits_for_person().is_none()
    });
    rows.sort_by_key(|row| (row.brief.priority, row.brief.updated_at));
    let mut ready = index.list(&Filter { ready: true, ..filter }, now)?.rows;
    ready.sort_by_key(|row| row.brief.bindings().next().is_none());
    rows.extend(ready);
    Ok(rows)
}

pub fn claimed_scopes(tasks: &Tasks, index: &Index) -> Result<Vec<Vec<String>>> {
    let (active, now) =
        (Filter { statuses: vec![Status::Active], ..Filter::default() }, tasks.now());
    let mut paths = Vec::new();
    for row in index.list(&active, now)?.rows.iter().filter(|it| it.brief.claim_at(now).is_some()) {
        paths.push(index.snapshot(row.id)?.state.record.scope);
    }
    Ok(paths)
}

/// A need that is closed, and whose work a new branch would not have.
fn need_off_main(
    tasks: &Tasks,
    task: &LoadedTask,
    trunk: &Trunk,
    known: &mut BTreeMap<TaskId, bool>,
) -> Result<Option<TaskId>> {
    let is_off_main = |need| {
        let Ok(need) = tasks.store.index(|index| index.snapshot(need)) else { return Ok(false) };
        let stay = need.state.record.trail.last_stay();
        let had_branch = stay.is_some_and(|stay| stay.binding.key.own_branch().is_some());
        let is_given_up =
            need.state.brief.closure.as_ref().is_some_and(|end| end.outcome == Outcome::Stopped);
        Ok::<_, Error>(had_branch && !is_given_up && tasks.is_unlanded(&need, Some(&trunk.main))?)
    };
    for need in tasks.store.index(|index| needed_work(index, &task.state))? {
        let answer = known.get(&need).copied().map_or_else(|| is_off_main(need), Ok)?;
        if *known.entry(need).or_insert(answer) {
            return Ok(Some(need));
        }
    }
    Ok(None)
}
