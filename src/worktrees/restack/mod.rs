//! Moving a task's own commits onto what it builds on today.

mod ground;
mod picks;

use ground::{Ground, ground, save, save_strays, with_main};
use picks::{changes_more, restoring, unmixed};
use serde::Serialize;

use crate::error::Fault;
use crate::git::{Commit, IoContext, Trial};
use crate::model::obstacle::Obstacle;
use crate::model::text::some_of;
use crate::model::work::BuildsOn;
use crate::model::{CommitId, TaskId, secrets};
use crate::review::{Branch, BranchReview, restack_files};
use crate::tasks::Tasks;
use crate::{Error, Result, os};

/// What [`crate::Workit::restack`] did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RestackReport {
    /// The branches that it moved, in that order.
    pub restacked: Vec<Restacked>,
    /// The first thing that kept a branch from moving, where others did move.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// A branch that was moved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restacked {
    /// Its name.
    pub branch: String,
    /// Its task.
    pub task: Option<TaskId>,
    /// The commit that its own now start from.
    pub onto: CommitId,
    /// Its old tip, to which `git reset --keep` takes it back.
    pub was: CommitId,
    /// Its new tip.
    pub head: CommitId,
    /// The branches that it made, for commits that it left out and that no other branch may have.
    pub saved: Vec<String>,
}

/// Moves the branch of the task that `name` finds, or this checkout's.
pub fn restack(tasks: &Tasks, name: Option<&str>) -> Result<RestackReport> {
    let worktree = match name {
        Some(name) => {
            let task =
                tasks.store.index(|index| index.snapshot(tasks.store.lookup(index).task(name)?))?;
            tasks.work_of(&task)?.and_then(|work| work.worktree)
        }
        None => tasks.repo().worktrees()?.into_iter().find(|it| Some(&*it.top) == tasks.top()),
    };
    let hint = "`git workit claim TASK --worktree` gives it one";
    let worktree =
        worktree.ok_or_else(|| Error::invalid("that branch has no worktree here", hint))?;
    let rows =
        tasks.ask_gate(&tasks.trunk(None, None)?.main, vec![Branch::of_worktree(worktree)])?;
    Ok(RestackReport { restacked: Vec::from_iter(move_branch(tasks, &rows[0])?), failure: None })
}

/// Moves each worktree's branch whose base has changed, the lowest first.
pub fn restack_all(tasks: &Tasks) -> Result<RestackReport> {
    let (mut report, mut tried) = (RestackReport::default(), Vec::new());
    loop {
        let worktrees = tasks.repo().worktrees()?.into_iter().map(Branch::of_worktree);
        let rows = tasks.ask_gate(&tasks.trunk(None, None)?.main, worktrees.collect())?;
        let is_due = |row: &&BranchReview| {
            let has_moved = |base| report.restacked.iter().any(|it| it.task == Some(base));
            !tried.contains(&row.path)
                && !row.landed
                && (has_old_base(row) || row.bases().any(has_moved))
        };
        let Some(row) = rows.iter().filter(is_due).min_by_key(|row| row.bases().count()) else {
            return Ok(report);
        };
        tried.push(row.path.clone());
        match move_branch(tasks, row) {
            Ok(moved) => report.restacked.extend(moved),
            Err(error) => drop(report.failure.get_or_insert(error)),
        }
        tasks.environment().check_cancelled()?;
    }
}

fn has_old_base(row: &BranchReview) -> bool {
    let asks_for_it = |it: &Obstacle| {
        matches!(
            it,
            Obstacle::BaseChanged { .. }
                | Obstacle::UndoesBase { .. }
                | Obstacle::Reverted { .. }
                | Obstacle::Stopped { base: Some(_), .. }
        )
    };
    let has_landed =
        |link: &BuildsOn| link.commit.is_some() && row.bases().all(|it| it != link.task);
    row.obstacles.iter().any(asks_for_it) || row.inner.work.builds_on.iter().any(has_landed)
}

/// `None` if it is where it should be.
fn move_branch(tasks: &Tasks, row: &BranchReview) -> Result<Option<Restacked>> {
    let (repo, name, work) = (tasks.repo(), row.name(), &row.inner.work);
    let refuse =
        |why: String, hint| Err(Error::invalid(format!("{name} cannot be restacked: {why}"), hint));
    let (Some((git_dir, top)), Some(was), None) = (&row.inner.checkout, row.commit(), &row.error)
    else {
        return refuse(row.error.clone().unwrap_or_default(), "mend that, and run it again");
    };
    if row.inner.is_main || row.branch.is_none() {
        return refuse(
            "it is no branch of a task's own".into(),
            "run it in the task's worktree, or name the task",
        );
    } else if repo.worktrees()?.iter().any(|it| it.top == *top && it.is_busy()) {
        return refuse(
            "a rebase, a merge or the like is under way".into(),
            "finish that, or abort it",
        );
    } else if !row.uncommitted.is_empty() {
        return Err(
            Fault::CannotRestack { branch: name, files: some_of(&row.uncommitted, 3) }.into()
        );
    }
    if row.landed && row.inner.task.as_ref().is_some_and(|it| it.state.brief.closure.is_some()) {
        return Ok(None);
    }
    let Ground { onto, riders, stays } = ground(tasks, row)?;
    let is_mixed = work.builds_on.iter().any(|link| link.mixed);
    let is_merge =
        |&(it, _): &(_, bool)| repo.objects.commit(it).is_ok_and(|it| it.parents.len() > 1);
    let is_in_place = work.bases == [onto] && !is_mixed && !work.own.iter().any(is_merge);
    if riders.is_empty() && is_in_place && row.inner.reverted.is_none() {
        return Ok(None);
    }
    row.task_id().map(|task| tasks.note_work(task)).transpose()?;

    let mut saved = save_strays(tasks, row, &[&riders[..], &[onto]].concat())?;
    // Such a merge may have changed more by hand, which goes with it.
    let is_lossy = row.obstacles.iter().any(|it| matches!(it, Obstacle::LossyMerge { .. }));
    saved.extend(is_lossy.then(|| save(tasks, was)).transpose()?);
    let author = tasks.store.identity().author_or_fail()?;
    let composer = repo.composer(&author.0, &author.1)?;
    let onto = with_main(tasks, &composer, row, onto)?;
    // Where the branch itself is what main has lost, its own commits bring that back.
    let lost = row.inner.reverted.as_ref().filter(|it| it.head != was || work.own.is_empty());
    let restored = lost.map(|lost| restoring(&composer, row, lost)).transpose()?;
    let (mut picks, mut own) = (Vec::from_iter(restored.into_iter().chain(riders)), Vec::new());
    let mut is_whole = work.has_hidden_base;
    for &(commit, _) in &work.own {
        let Commit { parents, tree, .. } = composer.read(commit)?;
        match parents[..] {
            [] | [_] => own.push(commit),
            _ if is_lossy => {}
            // To pick the other commits would lose what a merge has changed by hand.
            [ours, theirs] => is_whole |= composer.merge(ours, theirs, &[])? != Trial::Clean(tree),
            _ => is_whole = true,
        }
    }
    let is_partly_merged =
        row.obstacles.iter().any(|it| matches!(it, Obstacle::PartlyMerged { .. }));
    is_whole |= picks.is_empty()
        && !is_partly_merged
        && !is_lossy
        && !is_mixed
        && changes_more(&composer, row, onto, &own)?;
    match is_whole {
        true => picks.push(unmixed(&composer, row, was, &own)?),
        false => picks.extend(own),
    }
    picks
        .iter()
        .filter(|&&it| !repo.objects.contains(it))
        .try_for_each(|&it| composer.keep(onto, it))?;

    let (there, [pending, receipt]) = (repo.checkout_at(top)?, restack_files(git_dir));
    let recorded = row.inner.task.iter().flat_map(|it| &it.state.record.work.builds_on);
    let leaving =
        recorded.chain(&work.builds_on).filter(|it| it.commit.is_some() && !stays.contains(it));
    let leaving = serde_json::to_vec(&Vec::from_iter(leaving)).expect("all keys are strings");
    std::fs::write(&pending, leaving).writing(&pending)?;
    let output = there.rebase(onto, &picks, [&pending, &receipt])?;
    if output.code != 0 {
        let said = output.said();
        let reason = said.lines().find(|it| it.starts_with("CONFLICT")).unwrap_or(said.trim());
        return Err(
            Fault::RestackStopped { top: top.clone(), reason: secrets::mask(reason) }.into()
        );
    }
    os::remove_if_present(&pending).removing(&pending)?;
    let head = there.refs.head()?.commit.unwrap_or(onto);
    row.task_id().map(|task| tasks.note_work(task)).transpose()?;
    let [onto, was, head] = [onto, was, head].map(CommitId::new);
    Ok((head != was).then(|| Restacked {
        branch: name,
        task: row.task_id(),
        onto,
        was,
        head,
        saved,
    }))
}
