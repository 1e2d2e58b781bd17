//! Removing the worktrees and branches whose work is on main.

use serde::Serialize;

use crate::git::{Worktree, parse_oid};
use crate::model::obstacle::Obstacle;
use crate::model::{CommitId, GitPath, TaskId, lossless};
use crate::review::{BranchReview, Member};
use crate::workit::Workit;
use crate::workit::land::Trunk;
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
    /// Its worktree holds something that main does not.
    Dirty,
    /// Its worktree is locked.
    Locked,
    /// Its worktree is the main one or the present one, holds another, or is in the middle of a rebase or the like.
    InUse,
    /// It has a task that is not closed.
    Task,
    /// It has an open finding.
    Finding,
    /// It could not be read, or git would not remove it.
    Error,
}

type Reason = (KeptBecause, String);

impl Workit {
    /// Closes the submitted tasks whose work has reached main by any road, then removes the local
    /// branches that have landed, with their worktrees. Ignored files go with a worktree.
    pub fn prune(&self, dry_run: bool) -> Result<PruneReport> {
        let trunk = self.trunk(None)?;
        let mut report = PruneReport {
            closed: self.close_landed_tasks(&trunk, dry_run)?,
            ..PruneReport::default()
        };
        let worktrees = self.repo().worktrees()?;
        let members = self.local_branches(&trunk, &worktrees)?;
        let places: Vec<_> = members.iter().map(|member| member.worktree.clone()).collect();
        let rows = self.ask_gate(&trunk.main, members)?;
        for (row, worktree) in rows.iter().zip(places).filter(|(row, _)| row.landed) {
            let Some(head) = row.head.clone() else { continue };
            let path = worktree.as_ref().map(|it| GitPath::new(os::bytes_of(&it.top)));
            let branch = PrunedBranch { branch: row.name(), head, worktree: path };
            let remove = || -> Result<Option<Reason>> {
                let mut reason = self.reason_in_tasks(row, &report.closed)?;
                if let (None, Some(worktree)) = (&reason, &worktree) {
                    reason = self.reason_in_worktree(row, worktree, &worktrees)?;
                }
                if reason.is_none() && !dry_run {
                    self.remove(&branch, worktree.as_ref())?;
                }
                Ok(reason)
            };
            match remove().unwrap_or_else(|error| Some((KeptBecause::Error, error.to_string()))) {
                Some((reason, message)) => report.kept.push(KeptBranch { branch, reason, message }),
                None => report.removed.push(branch),
            }
            self.environment().check_cancelled()?;
        }
        Ok(report)
    }

    /// Every branch but main, each with its worktree.
    fn local_branches(&self, trunk: &Trunk, worktrees: &[Worktree]) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for (name, target) in self.repo().refs.list("refs/heads/")? {
            let is_alias =
                self.repo().refs.symbolic_target(&format!("refs/heads/{name}"))?.is_some();
            if name == trunk.main.branch || is_alias {
                continue;
            }
            let its =
                worktrees.iter().find(|it| it.head.branch.as_ref().is_some_and(|it| *it == name));
            members.push(match its {
                Some(worktree) if worktree.git_dir.is_some() => {
                    Member::of_worktree(worktree.clone())
                }
                // Its folder is gone, and its branch can still be judged.
                _ => Member { worktree: its.cloned(), ..Member::of_revision(&name, target.id()) },
            });
        }
        Ok(members)
    }

    fn reason_in_tasks(&self, row: &BranchReview, closed: &[TaskId]) -> Result<Option<Reason>> {
        let checkout = self.store.bindings().of_branch(row.name().as_bytes())?;
        let unclosed = self.store.index(|index| {
            let bindings = self.store.bindings();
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
        let unclosed = unclosed
            .map(|task| (KeptBecause::Task, format!("task {} is not closed", task.id.short())));
        Ok(row.obstacles.iter().find_map(reason).or(unclosed))
    }

    fn reason_in_worktree(
        &self,
        row: &BranchReview,
        worktree: &Worktree,
        all: &[Worktree],
    ) -> Result<Option<Reason>> {
        use KeptBecause::{Dirty, InUse, Locked};
        let (repo, top) = (self.repo(), &worktree.top);
        let mut others = all.iter().filter(|other| other.top != *top);
        let is_its_branch =
            |other: &Worktree| other.head.branch.as_ref().is_some_and(|it| *it == row.name());
        let (reason, message) = match worktree.git_dir {
            _ if worktree.is_locked => (Locked, "its worktree is locked"),
            _ if *top == repo.home() => (InUse, "it is checked out in the main worktree"),
            _ if self.dir.starts_with(top) => (InUse, "you are in its worktree"),
            _ if others.clone().any(is_its_branch) => (InUse, "it is checked out twice"),
            _ if others.any(|other| other.top.starts_with(top)) => {
                (InUse, "another worktree lies in it")
            }
            _ if worktree.is_busy() => (InUse, "a rebase, a merge or the like is under way in it"),
            None if top.exists() => (Dirty, "its folder is no longer a worktree"),
            None => return Ok(None),
            Some(_) => match repo.checkout_at(top)? {
                there if there.has_staged_changes()? => (Dirty, "it has staged changes"),
                there if there.has_unpushed_repository()? => {
                    (Dirty, "a repository inside it has commits that are not pushed")
                }
                _ => return Ok(None),
            },
        };
        Ok(Some((reason, message.into())))
    }

    /// Git looks once more for changes, and the branch goes only if it has not moved.
    fn remove(&self, pruned: &PrunedBranch, worktree: Option<&Worktree>) -> Result<()> {
        let repo = self.repo();
        if let Some(Worktree { top, git_dir, .. }) = worktree {
            let _lock = self.lock_worktrees()?;
            let there = git_dir.as_ref().map(|_| repo.checkout_at(top)).transpose()?;
            // Git refuses any worktree with submodules, so for those the second look is ours.
            let force = there.filter(|there| there.has_submodules()).map(|there| there.is_clean());
            repo.remove_worktree(top, force.transpose()?.unwrap_or(false))?;
        }
        let tip = parse_oid(repo.hash(), pruned.head.as_str());
        Ok(tip.map_or(Ok(()), |tip| repo.delete_branch(&pruned.branch, tip))?)
    }
}
