//! The worktrees that `run` has made. Each waits for its task's next attempt, claimed or not.

use std::path::Path;

use super::making::lock_worktrees;
use super::prune::{reason_in_worktree, remove_worktree};
use crate::Result;
use crate::git::{IoContext as _, Worktree};
use crate::model::TaskId;
use crate::tasks::Tasks;

/// In the worktree's own git folder.
const FILE: &str = "workit-reserved";

pub fn reserve(git_dir: &Path, task: TaskId) -> Result<()> {
    let path = git_dir.join(FILE);
    Ok(std::fs::write(&path, task.to_string()).writing(&path)?)
}

/// Each with its task.
pub fn reserved(tasks: &Tasks) -> Result<Vec<(TaskId, Worktree)>> {
    let task_of = |worktree: &Worktree| {
        std::fs::read_to_string(worktree.git_dir.as_ref()?.join(FILE)).ok()?.parse().ok()
    };
    let _lock = lock_worktrees(tasks)?;
    Ok(tasks.repo().worktrees()?.into_iter().filter_map(|it| Some((task_of(&it)?, it))).collect())
}

/// Removes a worktree unless something would be lost. Its branch stays, if it has commits.
pub fn give_up(tasks: &Tasks, task: TaskId, worktree: &Worktree) -> Result<()> {
    let (repo, Some(branch), Some(tip)) =
        (tasks.repo(), &worktree.head.branch, worktree.head.commit)
    else {
        return Ok(());
    };
    if reason_in_worktree(tasks, None, worktree, &repo.worktrees()?)?.is_none() {
        remove_worktree(tasks, worktree, &branch.to_string(), tip, false)?;
        // Its reflog may be all that is left of commits that an agent has dropped.
        let has_had_work = tasks
            .store
            .index(|index| index.snapshot(task))
            .is_ok_and(|it| !it.state.record.work.is_empty());
        if !has_had_work && repo.is_ancestor(tip, tasks.trunk(None, None)?.base) {
            repo.delete_branch(&branch.to_string(), tip)?;
        }
    }
    Ok(())
}
