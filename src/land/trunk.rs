//! Main, here and on the remote: what to build on, and moving it.

use std::fs::File;

use crate::error::Fault;
use crate::git::remote::Pushed;
use crate::git::{Oid, Worktree};
use crate::model::obstacle::Obstacle;
use crate::model::{GitPath, secrets};
use crate::os::OrLog as _;
use crate::review::{ContentSource, FreshnessChecker};
use crate::tasks::trunk::{failed_at, on_one_line};
use crate::tasks::{Tasks, Trunk};
use crate::{Error, Result};

const REFLOG_MESSAGE: &str = "workit land";

/// What came of trying to move main.
pub enum Swap {
    /// With what hooks and the remote printed.
    Made {
        output: String,
    },
    /// Somebody else was at it too, so it is worth another try.
    Raced(Error),
    /// It may have moved or not.
    Failed(Error),
    Refused(Obstacle),
}

/// Moves main to `new`: on the remote if there is one to push to, and otherwise here.
pub fn swap_main(tasks: &Tasks, trunk: &Trunk, new: Oid, lock: &File) -> Result<Swap> {
    let Some(remote) = &trunk.remote else { return move_local_main(tasks, trunk, new, lock) };
    let branch = tasks.remote_branch(remote, &trunk.main.branch)?;
    let (answer, said) = branch.push(trunk.main.commit, new)?;
    let output = secrets::mask(&said);
    Ok(match answer {
        Some(Pushed::Accepted) => Swap::Made { output },
        Some(Pushed::Raced(reason)) => Swap::Raced(failed_at(remote, &reason)),
        Some(Pushed::Unanswered(reason)) => Swap::Failed(failed_at(remote, &reason)),
        Some(Pushed::Refused(reason)) => {
            Swap::Refused(Obstacle::MainProtected { reason: secrets::mask(&reason), output })
        }
        None => Swap::Refused(Obstacle::PushFailed { output }),
    })
}

/// Forward, unless it is set aside: then it goes back to the remote's.
pub fn move_local_main(tasks: &Tasks, trunk: &Trunk, new: Oid, lock: &File) -> Result<Swap> {
    let (repo, branch) = (tasks.repo(), &trunk.main.branch);
    let is_unmoved =
        || Ok::<_, Error>(repo.refs.find(format!("refs/heads/{branch}"))? == trunk.local);
    let in_use = |reason| Ok(Swap::Refused(Obstacle::MainInUse { reason }));
    let moved = match &checkouts_of_main(tasks, trunk)?[..] {
        _ if !is_unmoved()? => {
            return Ok(Swap::Raced(Fault::Busy(format!("{branch} keeps moving")).into()));
        }
        [] => repo.move_branch(branch, (trunk.local, new), REFLOG_MESSAGE, lock),
        [checkout] if checkout.is_busy() => {
            return in_use(format!(
                "a rebase, a merge or the like is under way in {}",
                checkout.top.display()
            ));
        }
        [checkout] if trunk.main.is_local_set_aside => {
            repo.checkout_at(&checkout.top)?.reset_keeping_changes(new)
        }
        [checkout] => repo.checkout_at(&checkout.top)?.fast_forward(new, REFLOG_MESSAGE, lock),
        _ => return in_use("it is checked out in several worktrees".into()),
    };
    let moved = moved?;
    let output = secrets::mask(&moved.said());
    if moved.code == 0 {
        // The tasks are about to say so, and they are flushed.
        repo.flush_branch(branch).or_log("flushing main");
        return Ok(Swap::Made { output });
    }
    match moved.error() {
        error if (error.would_lose_work() || trunk.main.is_local_set_aside) && is_unmoved()? => {
            in_use(error.to_string())
        }
        error if error.met_a_lock() => Ok(Swap::Raced(error.into())),
        _ => Ok(Swap::Failed(Fault::MainUnmoved(on_one_line(&output)).into())),
    }
}

fn checkouts_of_main(tasks: &Tasks, trunk: &Trunk) -> Result<Vec<Worktree>> {
    let has_main =
        |it: &Worktree| it.head.branch.as_ref().is_some_and(|name| *name == trunk.main.branch);
    Ok(tasks
        .repo()
        .worktrees()?
        .into_iter()
        .filter(|it| has_main(it) && it.git_dir.is_some())
        .collect())
}

/// The files that a branch must leave alone for the local main to take it, and where they are.
pub fn uncommitted_on_main(
    tasks: &Tasks,
    trunk: &Trunk,
) -> Result<Option<(Worktree, Vec<GitPath>)>> {
    let Some(worktree) = checkouts_of_main(tasks, trunk)?.pop() else { return Ok(None) };
    let checkout = worktree.git_dir.clone().map(|git_dir| (git_dir, worktree.top.clone()));
    let (source, scanner) =
        (ContentSource { head: trunk.local, checkout }, tasks.repo().scanner()?);
    let files = FreshnessChecker::new(tasks.store.raw(), &scanner, source).uncommitted()?;
    Ok(Some((worktree, files)))
}
