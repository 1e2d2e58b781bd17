//! Where each row's work can be done, as seen from this checkout.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Branch, BranchReview};
use crate::Result;
use crate::git::Worktree;
use crate::model::TaskId;
use crate::model::advice::{Checkout, Part, Site};
use crate::store::{LoadedTask, Store};

pub struct Sites<'a> {
    store: &'a Store,
    parts: Arc<BTreeMap<TaskId, Part>>,
    /// Read only for a revision, which comes without its worktree.
    worktrees: Option<Vec<Worktree>>,
}

impl<'a> Sites<'a> {
    pub fn new<'b>(store: &'a Store, branches: impl Iterator<Item = &'b Branch>) -> Self {
        let me = store.identity().reader();
        let part = |task: &LoadedTask| match &task.state.record.trail {
            trail if trail.is_worker(&me) => (task.id, Part::Worker),
            trail if trail.is_author(&me) => (task.id, Part::Author),
            _ => (task.id, Part::None),
        };
        let parts = Arc::new(branches.filter_map(|it| it.task.as_ref()).map(part).collect());
        Self { store, parts, worktrees: None }
    }

    pub fn of(&mut self, branch: &Branch) -> Result<Site> {
        let (repo, state) = (self.store.repo(), branch.task.as_ref().map(|it| &it.state));
        let top = match (&branch.worktree, &branch.name) {
            _ if branch.is_left_behind => None,
            (Some(worktree), _) => worktree.git_dir.as_ref().map(|_| worktree.top.clone()),
            (None, Some(name)) if name == "HEAD" => repo.work_dir.clone(),
            (None, name) => {
                let all = self.worktrees.take().map_or_else(|| repo.worktrees(), Ok)?;
                let is_its = |it: &&Worktree| {
                    it.git_dir.is_some() && (&it.head.branch, it.head.commit) == (name, branch.head)
                };
                self.worktrees.insert(all).iter().find(is_its).map(|it| it.top.clone())
            }
        };
        let now = self.store.environment().now();
        let checkout = match top {
            None => Checkout::None {
                can_be_claimed: state.is_some_and(|it| {
                    it.brief.closure.is_none() && it.brief.claim_at(now).is_none()
                }),
            },
            top if top == repo.work_dir => Checkout::Here,
            Some(top) => Checkout::At(top.to_string_lossy().into()),
        };
        let task = branch.task.as_ref().map(|it| it.id);
        Ok(Site { task, checkout, parts: self.parts.clone() })
    }
}

impl BranchReview {
    /// With hints for a reader who may be on another machine.
    pub(super) fn advise_anybody(&mut self) {
        let checkout = Checkout::None { can_be_claimed: false };
        let site = Site { task: self.inner.site.task, checkout, ..Site::default() };
        self.advice = site.advise(&self.obstacles);
    }
}
