//! Removing the worktrees and branches whose work is on main.

use std::collections::BTreeSet;

use serde::Serialize;

use super::set_aside::{SetAside, remove_expired, set_aside};
use super::setup::tear_down;
use crate::gate::Commits;
use crate::git::{Oid, Worktree, parse_oid};
use crate::model::obstacle::Obstacle;
use crate::model::stage::{BRANCH_TRAILER, Stage};
use crate::model::text::some_of;
use crate::model::{CommitId, GitPath, TaskId, lossless};
use crate::review::{Branch, BranchReview, ContentSource, FreshnessChecker};
use crate::store::{LoadedTask, has_shared_name};
use crate::tasks::{Tasks, Trunk};
use crate::worktrees::making::lock_worktrees;
use crate::{Result, os};

/// What [`Workit::prune`] did, or in a dry run would do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PruneReport {
    /// The submitted tasks that it closed, since their work has reached main.
    pub closed: Vec<TaskId>,
    /// The branches that it removed.
    pub removed: Vec<PrunedBranch>,
    /// The branches that have landed, and that it left.
    pub kept: Vec<KeptBranch>,
}

/// A branch that has landed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PrunedBranch {
    /// Its name.
    pub branch: String,
    /// Its tip, from which `git branch` can make it again.
    pub head: CommitId,
    /// Its worktree, if it has one.
    #[serde(flatten, serialize_with = "lossless::worktree")]
    pub worktree: Option<GitPath>,
    /// What became of the ignored files of a worktree that was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<SetAside>,
}

/// A branch that has landed, and stays.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeptBranch {
    /// Which.
    #[serde(flatten)]
    pub branch: PrunedBranch,
    /// Why.
    pub reason: KeptBecause,
    /// The same for people, with the facts.
    pub message: String,
}

/// Why a branch that has landed is not removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeptBecause {
    /// No task had it, and `land` did not land it.
    Unowned,
    /// It is a remote's default branch, or has a name such as `develop` or `release/2.1`.
    Shared,
    /// It or its worktree holds something that exists nowhere else.
    Dirty,
    /// Its worktree is locked.
    Locked,
    /// Its worktree is the main one or the present one, holds another, or is in the middle of a rebase, an agent's turn or the like.
    InUse,
    /// It has a task that is not closed.
    Task,
    /// It has an open finding.
    Finding,
    /// It could not be read, or git would not remove it.
    Error,
}

type Reason = (KeptBecause, String);

/// `closed` are the tasks that were just closed, or in a dry run would be. It looks at every
/// branch, or `only` at some.
pub fn prune(
    tasks: &Tasks,
    closed: Vec<TaskId>,
    only: Option<&[String]>,
    dry_run: bool,
) -> Result<PruneReport> {
    let trunk = tasks.trunk(None, None)?;
    let mut report = PruneReport { closed, ..PruneReport::default() };
    if !dry_run {
        remove_expired(&tasks.store);
    }
    let worktrees = tasks.repo().worktrees()?;
    let mut branches = local_branches(tasks, &trunk, &worktrees)?;
    branches.retain(|it| {
        only.is_none_or(|names| it.name.as_ref().is_some_and(|it| names.contains(&it.to_string())))
    });
    let places: Vec<_> = branches.iter().map(|branch| branch.worktree.clone()).collect();
    let rows = tasks.ask_gate(&trunk.main, branches)?;
    let targets = BTreeSet::from_iter(rows.iter().map(|row| row.onto.as_str()));
    for (row, worktree) in rows.iter().zip(places).filter(|(row, _)| row.landed || has_gone_on(row))
    {
        let task = &row.inner.task;
        let Some(head) = row.head.clone() else { continue };
        let Some(tip) = parse_oid(tasks.repo().hash(), head.as_str()) else { continue };
        let path = worktree.as_ref().map(|it| GitPath::new(os::bytes_of(&it.top)));
        let mut branch = PrunedBranch { branch: row.name(), head, worktree: path, ignored: None };
        let mut remove = || -> Result<Option<Reason>> {
            let mut reason =
                reason_in_branch(tasks, &row.name(), tip, task.as_ref(), &trunk, &targets)?;
            if reason.is_none() && !row.landed {
                let landed = task.as_ref().and_then(|it| it.state.record.landed.as_ref());
                let why = match landed.is_some_and(|it| it.head == row.head) {
                    true => "main lacks its landing here; fetch, or have whoever landed it push",
                    false => "it has commits that its landing lacks",
                };
                reason = Some((KeptBecause::Dirty, why.into()));
            }
            if reason.is_none() {
                reason = reason_in_tasks(tasks, row, &report.closed)?;
            }
            if let (None, Some(worktree)) = (&reason, &worktree) {
                reason = reason_in_worktree(tasks, task.as_ref(), worktree, &worktrees)?;
            }
            if reason.is_none() {
                remove(tasks, &mut branch, tip, worktree.as_ref(), dry_run)?;
            }
            Ok(reason)
        };
        match remove().unwrap_or_else(|error| Some((KeptBecause::Error, error.to_string()))) {
            Some((reason, message)) => report.kept.push(KeptBranch { branch, reason, message }),
            None => report.removed.push(branch),
        }
        tasks.environment().check_cancelled()?;
    }
    Ok(report)
}

/// Whether its task has landed, and it has other commits by now.
fn has_gone_on(row: &BranchReview) -> bool {
    row.inner.commits == Commits::Own
        && row.inner.task.as_ref().is_some_and(|it| it.state.brief.stage == Some(Stage::Landed))
}

/// Every branch but main, each with its worktree.
fn local_branches(tasks: &Tasks, trunk: &Trunk, worktrees: &[Worktree]) -> Result<Vec<Branch>> {
    let mut branches = Vec::new();
    for (name, target) in tasks.repo().refs.list("refs/heads/")? {
        let is_alias = tasks.repo().refs.symbolic_target(&format!("refs/heads/{name}"))?.is_some();
        if name == trunk.main.branch || is_alias {
            continue;
        }
        let its = worktrees.iter().find(|it| it.head.branch.as_ref().is_some_and(|it| *it == name));
        branches.push(match its {
            Some(worktree) if worktree.git_dir.is_some() => Branch::of_worktree(worktree.clone()),
            // Its folder is gone, and its branch can still be judged.
            _ => Branch { worktree: its.cloned(), ..Branch::of_revision(&name, target.id()) },
        });
    }
    Ok(branches)
}

fn reason_in_branch(
    tasks: &Tasks,
    name: &str,
    tip: Oid,
    task: Option<&LoadedTask>,
    trunk: &Trunk,
    targets: &BTreeSet<&str>,
) -> Result<Option<Reason>> {
    let (repo, remotes) = (tasks.repo(), tasks.store.remotes());
    let mut is_shared = has_shared_name(name);
    for remote in remotes.names() {
        let default = repo.refs.symbolic_target(&format!("refs/remotes/{remote}/HEAD"))?;
        is_shared |= default.is_some_and(|it| it == format!("refs/remotes/{remote}/{name}"));
    }
    if is_shared || targets.contains(name) {
        return Ok(Some((KeptBecause::Shared, "it is a branch that a team keeps".into())));
    }
    let Some(task) = task else {
        let landed = repo.trailers_since(BRANCH_TRAILER, tip, trunk.base)?;
        let is_it = |it: &String| it == name || remotes.branch_of(it) == Some(name);
        let message = "no task had it, and `land` did not land it";
        return Ok((!landed.iter().any(is_it)).then(|| (KeptBecause::Unowned, message.into())));
    };
    let landed = task.state.record.landed.as_ref().and_then(|it| it.head.as_ref());
    let landed = landed.and_then(|head| parse_oid(repo.hash(), head.as_str()));
    let later = match landed.filter(|&it| it != tip && repo.is_ancestor(it, tip)) {
        Some(landed) => repo.only_copy_on(name, landed)?,
        None => None,
    };
    let tell =
        |commit| format!("commit {commit} came after its landing, and is on no other branch");
    Ok(later.map(|commit| (KeptBecause::Dirty, tell(commit))))
}

fn reason_in_tasks(tasks: &Tasks, row: &BranchReview, closed: &[TaskId]) -> Result<Option<Reason>> {
    let checkout = tasks.store.bindings().of_branch(row.name().as_bytes())?;
    let unclosed = tasks.store.index(|index| {
        let bindings = tasks.store.bindings();
        let mut rows = bindings.tasks_at(index, &checkout)?;
        if let Some(lapsed) = bindings.lapsed_or_closed_task(index, &checkout)? {
            rows.extend(index.row(lapsed)?);
        }
        Ok(rows.into_iter().find(|it| it.brief.closure.is_none() && !closed.contains(&it.id)))
    })?;
    let reason = |obstacle: &Obstacle| match obstacle {
        Obstacle::Error { reason } => Some((KeptBecause::Error, reason.clone())),
        Obstacle::Dirty { .. } => Some((KeptBecause::Dirty, obstacle.to_string())),
        Obstacle::Finding { waived: None, .. } => {
            Some((KeptBecause::Finding, obstacle.to_string()))
        }
        _ => None,
    };
    let unclosed =
        unclosed.map(|task| (KeptBecause::Task, format!("task {} is not closed", task.id.short())));
    Ok(row.obstacles.iter().find_map(reason).or(unclosed))
}

pub fn reason_in_worktree(
    tasks: &Tasks,
    task: Option<&LoadedTask>,
    worktree: &Worktree,
    all: &[Worktree],
) -> Result<Option<Reason>> {
    use KeptBecause::{Dirty, InUse, Locked};
    let (repo, top) = (tasks.repo(), &worktree.top);
    let mut others = all.iter().filter(|other| other.top != *top);
    let is_its_branch = |other: &Worktree| other.head.branch == worktree.head.branch;
    let is_in_turn = || tasks.store.sessions().is_turn_open(top, task.map(|it| &it.state.brief));
    let (reason, message) = match worktree.git_dir {
        _ if worktree.is_locked => (Locked, "its worktree is locked"),
        _ if *top == repo.home() => (InUse, "it is checked out in the main worktree"),
        _ if tasks.dir.starts_with(top) => (InUse, "you are in its worktree"),
        _ if others.clone().any(is_its_branch) => (InUse, "it is checked out twice"),
        _ if others.any(|other| other.top.starts_with(top)) => {
            (InUse, "another worktree lies in it")
        }
        _ if worktree.is_busy() => (InUse, "a rebase, a merge or the like is under way in it"),
        None if top.exists() => (Dirty, "its folder is no longer a worktree"),
        Some(_) if is_in_turn() => (InUse, "an agent is in the middle of a turn there"),
        _ => return Ok(unsaved_in(tasks, worktree)?.map(|what| (Dirty, what))),
    };
    Ok(Some((reason, message.into())))
}

/// What would be lost with a worktree, but for ignored files.
pub fn unsaved_in(tasks: &Tasks, worktree: &Worktree) -> Result<Option<String>> {
    let patience = tasks.store.settings().silence_limit()?;
    if let Some(found) = tasks.repo().only_copy_in(worktree, patience)? {
        return Ok(Some(found.to_string()));
    }
    let Some(git_dir) = worktree.git_dir.clone() else { return Ok(None) };
    let checkout = Some((git_dir, worktree.top.clone()));
    let (source, scanner) =
        (ContentSource { head: worktree.head.commit, checkout }, tasks.repo().scanner()?);
    let files = FreshnessChecker::new(tasks.store.raw(), &scanner, source).uncommitted()?;
    Ok((!files.is_empty()).then(|| format!("not committed: {}", some_of(&files, 3))))
}

/// The branch goes only if it has not moved.
fn remove(
    tasks: &Tasks,
    branch: &mut PrunedBranch,
    tip: Oid,
    worktree: Option<&Worktree>,
    dry_run: bool,
) -> Result<()> {
    if let Some(worktree) = worktree {
        branch.ignored = remove_worktree(tasks, worktree, &branch.branch, tip, dry_run)?;
    }
    if dry_run { Ok(()) } else { Ok(tasks.repo().delete_branch(&branch.branch, tip)?) }
}

/// Tears it down, and sets its ignored files aside.
pub fn remove_worktree(
    tasks: &Tasks,
    worktree: &Worktree,
    branch: &str,
    tip: Oid,
    dry_run: bool,
) -> Result<Option<SetAside>> {
    let mut ignored = None;
    if let Worktree { top, git_dir: Some(_), .. } = worktree {
        if !dry_run {
            tear_down(tasks, top)?;
        }
        let name = format!("{}-{}", branch.replace('/', "-"), CommitId::new(tip).short());
        ignored = set_aside(&tasks.store, top, &name, dry_run)?;
    }
    if !dry_run {
        let _lock = lock_worktrees(tasks)?;
        tasks.repo().remove_worktree(worktree)?;
    }
    Ok(ignored)
}
