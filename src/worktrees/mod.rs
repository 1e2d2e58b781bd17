//! Handing a task out with a branch and a worktree of its own, and clearing those away.

mod choice;
mod making;
mod prune;
mod reserved;
mod restack;
mod set_aside;
mod setup;
mod unfinished;

use std::collections::BTreeSet;

pub use choice::{best_to_hand_out, claimed_scopes};
pub use making::{free_branch_name, is_free, lock_worktrees, numbered};
pub use prune::prune;
pub use prune::unsaved_in;
pub use prune::{KeptBecause, KeptBranch, PruneReport, PrunedBranch};
pub use reserved::{give_up, reserved};
pub use restack::{RestackReport, Restacked, restack, restack_all};
use serde::Serialize;
pub use set_aside::SetAside;
pub use setup::make_worktrees_dir;
pub use setup::{set_up, tear_down};

use unfinished::{Owner, Unfinished};

use crate::error::Fault;
use crate::git::Oid;
use crate::model::{GitPath, Task, limits, lossless, secrets};
use crate::os::OrLog as _;
use crate::review::onto_of;
use crate::store::LoadedTask;
use crate::tasks::write::Target;
use crate::tasks::{ClaimOptions, NewTask, Tasks};
use crate::worktrees::choice::expect_claimable;
use crate::worktrees::choice::named_to_hand_out;
use crate::worktrees::choice::next_to_hand_out;
use crate::worktrees::making::half_made_site;
use crate::worktrees::making::new_site;
use crate::worktrees::making::site_for;
use crate::{Code, Error, Result, os};

/// A task, and the worktree that it is bound in.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HandOut {
    /// The task.
    pub task: Task,
    /// Its worktree.
    #[serde(flatten)]
    pub place: Workplace,
}

/// The worktree of a [`HandOut`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Workplace {
    /// Its absolute path.
    #[serde(flatten, serialize_with = "lossless::worktree")]
    pub worktree: GitPath,
    /// Whether its branch was there already, with earlier work on the task.
    pub resumed: bool,
    /// The shell commands that have yet to be run in it, after [`Preparation::Name`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
}

/// How a new worktree is made ready for work.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Preparation<'a> {
    /// Check its submodules out and run `workit.worktree.setup`, whose output goes here as it comes.
    Run(&'a dyn Fn(&[u8])),
    /// Run no command and no hook. [`Workplace::setup`] says what is left to run.
    Name,
}

pub fn start_in_worktree(tasks: &Tasks, new: &NewTask, how: Preparation) -> Result<HandOut> {
    limits::check_present("title", &new.title)?;
    let mut retry = Target::current().writing(&["opened"]);
    retry.event_id = new.event_id;
    if let Some(earlier) = earlier_hand_out(tasks, &retry)? {
        return Ok(earlier);
    }
    let new = NewTask { scope: tasks.scope_from_top(&new.scope)?, ..new.clone() };
    let trunk = tasks.trunk(None, tasks.onto_for(&new)?.as_deref())?;
    let owner = Owner::Title(secrets::mask(&new.title));
    let site = match half_made_site(tasks, &mut Unfinished::clear_up(tasks)?, &owner, &trunk, how)?
    {
        Some(site) => site,
        None => new_site(tasks, owner, &new.title, &trunk, trunk.base, how)?,
    };
    site.occupy(how, |there| there.start(&new))
}

pub fn claim_in_worktree(
    tasks: &Tasks,
    target: &Target,
    options: &ClaimOptions,
    how: Preparation,
) -> Result<HandOut> {
    let target = &target.writing(&["claimed"]);
    if let Some(earlier) = earlier_hand_out(tasks, target)? {
        return Ok(earlier);
    }
    if let Some(remote) = &options.remote {
        tasks.fetch_tasks(remote)?;
    }
    let (trunk, mut passed_over) = (tasks.trunk(None, None)?, BTreeSet::new());
    let mut half_made = Unfinished::clear_up(tasks)?;
    loop {
        let task = match &options.next {
            Some(query) => next_to_hand_out(tasks, query, &trunk, &passed_over)?,
            None => named_to_hand_out(tasks, target)?,
        };
        passed_over.insert(task.id);
        let handed_out = hand_out(tasks, &task, target, options, None, &mut half_made, how);
        let is_lost = |code| matches!(code, Code::Busy | Code::Claimed | Code::InvalidTransition);
        match handed_out {
            Err(error) if options.next.is_some() && is_lost(error.code()) => {}
            result => return result,
        }
    }
}

/// Claims a task in its worktree. A new branch begins at `start`, or else at main.
pub fn hand_out_from(
    tasks: &Tasks,
    task: &LoadedTask,
    options: &ClaimOptions,
    start: Option<Oid>,
    how: Preparation,
) -> Result<HandOut> {
    let target = Target::current().writing(&["claimed"]);
    hand_out(tasks, task, &target, options, start, &mut Unfinished::clear_up(tasks)?, how)
}

fn hand_out(
    tasks: &Tasks,
    task: &LoadedTask,
    target: &Target,
    options: &ClaimOptions,
    start: Option<Oid>,
    half_made: &mut Vec<Unfinished>,
    how: Preparation,
) -> Result<HandOut> {
    // Setting up takes long, and the claim comes after it, from the new worktree.
    let lock = tasks.store.locks().try_take(&format!("task-{}", task.id.short()))?;
    let _lock =
        lock.ok_or_else(|| Fault::Busy("another process is making that task's worktree".into()))?;
    let mut target = target.clone();
    target.task = Some(task.id.to_string());
    let options = ClaimOptions { next: None, ..options.clone() };
    expect_claimable(tasks, task.id)?;
    // `sync` brings a task without its commits, and a worktree that lacks them would land in their place.
    tasks.fetch_earlier_work(task, options.remote.clone()).or_log("fetching the task's branch");
    let onto = tasks.store.index(|index| onto_of(index, &task.state))?;
    let mut trunk = tasks.trunk(None, onto.as_deref())?;
    trunk.base = start.unwrap_or(trunk.base);
    let site = match half_made_site(tasks, half_made, &Owner::Task(task.id), &trunk, how)? {
        Some(site) => site,
        None => site_for(tasks, task, &trunk, how)?,
    };
    half_made.clear();
    site.occupy(how, |there| {
        let claimed = there.claim(&target, &options)?;
        // Work that has landed before goes on from main, and is restored if that has lost it.
        let moved = claimed.landed.as_ref().and_then(|_| restack(there, None).or_log("restacking"));
        if moved.is_some() { there.show(Some(&claimed.id.to_string())) } else { Ok(claimed) }
    })
}

/// What a write with the target's event id has handed out already.
fn earlier_hand_out(tasks: &Tasks, target: &Target) -> Result<Option<HandOut>> {
    let Some(task) = tasks.show_earlier_attempt(target)? else { return Ok(None) };
    let work = tasks.work_of(&tasks.store.index(|index| index.snapshot(task.id))?)?;
    let worktree = work
        .and_then(|work| work.worktree)
        .ok_or_else(|| Error::unknown("worktree", &task.id.short()))?;
    let worktree = GitPath::new(os::bytes_of(&worktree.top));
    Ok(Some(HandOut { task, place: Workplace { worktree, resumed: true, setup: Vec::new() } }))
}
