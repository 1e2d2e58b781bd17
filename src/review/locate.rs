//! From a task to the commit that its work is at, and from a branch to its task.

use super::Branch;
use crate::Result;
use crate::gate::Offer;
use crate::git::{Oid, Worktree};
use crate::model::stage::Stage;
use crate::model::work::BuildsOn;
use crate::model::{CheckoutId, CommitId, Record, State, TaskId};
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Store, checkout_id};

pub struct Locator<'a> {
    store: &'a Store,
    worktrees: Vec<(Worktree, CheckoutBinding)>,
}

/// The copies of a task's branch that this clone has.
struct Copies {
    name: Option<String>,
    place: CheckoutBinding,
    worktree: Option<Worktree>,
    local: Option<Oid>,
    pushed: Vec<Oid>,
    /// The task that has the branch now, if that is another.
    successor: Option<LoadedTask>,
}

/// What a task's branch is called on a remote where another task has its name.
pub fn spare_name(branch: &str, task: TaskId) -> String {
    format!("{branch}-{}", task.short())
}

/// Whether the work is done in this clone, so that its local branch is the real one.
pub fn is_ours(store: &Store, State { brief, record, .. }: &State) -> Result<bool> {
    let this = store.identity().clone_id();
    if record.work.clone.is_some() && record.work.clone == this {
        return Ok(true);
    }
    let worktrees = store.repo().worktrees()?;
    let ids = worktrees.iter().filter_map(|it| checkout_id(it.git_dir.as_deref()?));
    let ids: Vec<CheckoutId> = ids.collect();
    let holder = brief.claim.as_ref().and_then(|claim| claim.holder.checkout.as_ref());
    let has_worked =
        record.work.clone.is_none() && ids.iter().any(|id| record.trail.has_worked_in(id));
    // Version 0.2.0 recorded no clone, and a checkout's id goes with its worktree.
    let email = store.identity().reader().email.to_lowercase();
    let is_old = record.submission.as_ref().is_some_and(|it| it.onto.is_none())
        && record.trail.last_stay().is_some_and(|it| it.binding.by == email);
    Ok(has_worked || is_old || holder.is_some_and(|id| ids.contains(id)))
}

impl<'a> Locator<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        let mut worktrees = store.repo().worktrees()?;
        worktrees.retain(|worktree| worktree.git_dir.is_some());
        Ok(Self { store, worktrees: store.bindings().of_worktrees(worktrees)? })
    }

    /// A local branch, or a remote's by its whole name.
    pub fn named(&self, name: &str) -> Result<Branch> {
        let mut worktrees = self.worktrees.iter().map(|(worktree, _)| worktree);
        if let Some(its) = worktrees.find(|it| it.head.branch.as_ref().is_some_and(|it| it == name))
        {
            return Ok(Branch::of_worktree(its.clone()));
        }
        let find = |folder| self.store.repo().refs.find(format!("refs/{folder}/{name}"));
        Ok(Branch::of_revision(name, find("heads")?.or(find("remotes")?)))
    }

    fn copies(&self, index: &Index, task: &LoadedTask) -> Result<Option<Copies>> {
        let (store, record) = (self.store, &task.state.record);
        let Some(binding) = record.trail.last_stay().map(|stay| &stay.binding) else {
            return Ok(None);
        };
        let (worktree, place) = match self.worktrees.iter().find(|(_, it)| it.holds(binding)) {
            Some((worktree, place)) => (Some(worktree.clone()), Some(place.clone())),
            None => (None, store.bindings().branch_holding(binding)?),
        };
        let name = place.as_ref().and_then(CheckoutBinding::branch).or(binding.key.branch());
        let (name, refs) = (name.map(String::from), &store.repo().refs);
        let local = match (&worktree, &name) {
            (Some(worktree), _) => worktree.head.commit,
            (None, Some(name)) if place.is_some() => refs.find(format!("refs/heads/{name}"))?,
            (None, Some(_)) => None,
            (None, None) => return Ok(None),
        };
        let (remotes, mut found) = (store.remotes().names(), Vec::new());
        for name in name.iter().flat_map(|name| [spare_name(name, task.id), name.clone()]) {
            for remote in &remotes {
                let tip = refs.find(format!("refs/remotes/{remote}/{name}"))?;
                found.extend(tip.map(|tip| (remote, tip)));
            }
        }
        // A fork or a mirror may still have what the author has taken out of the team's copy.
        if found.len() > 1
            && let Ok(Some(teams)) = store.main_branch().remote()
            && found.iter().any(|(remote, _)| **remote == teams)
        {
            found.retain(|(remote, _)| **remote == teams);
        }
        let mut pushed = Vec::from_iter(found.into_iter().map(|(_, tip)| tip));
        // A repository with no remote is the one that the others push to.
        pushed.extend(local.filter(|_| remotes.is_empty()));
        let place = place.or(name.as_deref().map(CheckoutBinding::remote_branch));
        let place = place.unwrap_or_default();
        let successor = store.bindings().latest_task(index, &place)?.filter(|&it| it != task.id);
        let successor = successor.map(|it| index.snapshot(it)).transpose()?;
        Ok(Some(Copies { name, place, worktree, local, pushed, successor }))
    }

    /// The newest of a task's work, submitted or not. `None` if it has no branch.
    pub fn tip_of(&self, index: &Index, task: &LoadedTask) -> Result<Option<Branch>> {
        let Some(copies) = self.copies(index, task)? else { return Ok(None) };
        let (repo, record) = (self.store.repo(), &task.state.record);
        let is_ours = is_ours(self.store, &task.state)?;
        let pushed = copies.pushed.first().copied();
        // A copy of a teammate's branch may be older than theirs, or hold what they took out.
        let is_newest =
            |&local: &Oid| is_ours || pushed.is_none_or(|it| repo.is_ancestor(it, local));
        let tip = copies.local.filter(is_newest).or(pushed);
        let seen = record.work.head.as_ref().or(record.submission.as_ref().map(|it| &it.head));
        let head = match &copies.successor {
            // The branch has gone on to another task, which knows where this one's work ends.
            Some(_) => {
                let held = copies
                    .link_to(task.id)
                    .filter(|it| !it.mixed)
                    .and_then(|it| it.commit.as_ref());
                held.and_then(|it| self.store.commit(it))
                    .or(seen.and_then(|it| self.store.commit(it)))
            }
            None => tip.or(seen.and_then(|it| self.store.commit(it))),
        };
        let is_behind = |seen: &&CommitId| match (self.store.commit(seen), head) {
            (Some(seen), Some(head)) => seen != head && repo.is_ancestor(head, seen),
            _ => true,
        };
        let unpushed = seen.filter(|_| !is_ours && task.state.brief.stage != Some(Stage::Landed));
        let offer = unpushed.filter(is_behind).cloned().map_or(Offer::None, Offer::NotPushed);
        Ok(Some(copies.at(task, head, offer)))
    }

    /// What stands for a task: its submission, else what it closed on, else its newest work.
    /// Whoever mends returned work sees how far they have got.
    pub fn offer_of(&self, index: &Index, task: &LoadedTask) -> Result<Option<Branch>> {
        match task.state.brief.stage == Some(Stage::Returned) && is_ours(self.store, &task.state)? {
            true => self.tip_of(index, task),
            false => self.submission_of(index, task),
        }
    }

    /// What would land for a task. A submission that was returned stands until it is replaced.
    pub fn submission_of(&self, index: &Index, task: &LoadedTask) -> Result<Option<Branch>> {
        let State { brief, record, .. } = &task.state;
        let Some(copies) = self.copies(index, task)? else { return Ok(None) };
        let is_ours =
            match record.submitted_in.as_ref().filter(|_| brief.stage == Some(Stage::Submitted)) {
                Some(clone) => Some(clone) == self.store.identity().clone_id().as_ref(),
                None => is_ours(self.store, &task.state)?,
            };
        let stands = brief.is_handed_in();
        let Some(submitted) = record.submission.as_ref().filter(|_| stands).map(|it| &it.head)
        else {
            let landed = record.landed.as_ref().filter(|_| brief.stage == Some(Stage::Landed));
            let closed = record.work.head.as_ref().filter(|_| brief.closure.is_some());
            let last =
                landed.map_or(closed, |it| it.head.as_ref()).and_then(|it| self.store.commit(it));
            return match last {
                Some(last) => Ok(Some(copies.at(task, Some(last), Offer::None))),
                None => self.tip_of(index, task),
            };
        };
        let local = copies.local.filter(|_| is_ours);
        let tips = local.map_or(copies.pushed.clone(), |local| vec![local]);
        let head = self.store.commit(submitted);
        let holding = head
            .and_then(|head| tips.into_iter().find(|&it| self.store.repo().is_ancestor(head, it)));
        Ok(Some(match (holding, local) {
            (Some(tip), _) => {
                copies.at(task, head, Offer::Submitted { has_gone_on: Some(tip) != head })
            }
            (None, Some(local)) if !self.is_spent(record, local) => {
                let tip = self.tip_of(index, task)?.and_then(|it| it.head);
                copies.at(task, tip, Offer::Withdrawn(submitted.clone()))
            }
            // It may have landed, and its branch been deleted since.
            _ if is_ours => copies.at(task, head, Offer::Withdrawn(submitted.clone())),
            _ => copies.at(task, head, Offer::NotPushed(submitted.clone())),
        }))
    }

    /// What a task has landed, as a submission. One whose branch is gone was not thereby withdrawn.
    pub fn landing_of(&self, index: &Index, task: &LoadedTask) -> Result<Option<Branch>> {
        let (Some(copies), Some(branch)) = (self.copies(index, task)?, self.offer_of(index, task)?)
        else {
            return Ok(None);
        };
        let Some(head) = branch.head else { return Ok(Some(branch)) };
        let local = copies.local.filter(|_| is_ours(self.store, &task.state).unwrap_or(true));
        let mut tips = local.map_or(copies.pushed, |local| vec![local]);
        tips.retain(|&tip| !self.is_spent(&task.state.record, tip));
        let stands =
            tips.is_empty() || tips.iter().any(|&tip| self.store.repo().is_ancestor(head, tip));
        let offer = if stands {
            Offer::Submitted { has_gone_on: false }
        } else {
            Offer::Withdrawn(CommitId::new(head))
        };
        Ok(Some(Branch { offer, ..branch }))
    }

    /// Whether a branch has nothing of its own left, as when it is rebased after its squash has landed.
    fn is_spent(&self, record: &Record, tip: Oid) -> bool {
        let main = self.store.main_branch().onto(self.store.raw(), record.onto.as_deref()).ok();
        let mut mains =
            main.into_iter().flat_map(|main| [main.commit].into_iter().chain(main.local));
        !record.work.commits.contains_key(&CommitId::new(tip))
            && mains.any(|main| self.store.repo().is_ancestor(tip, main))
    }
}

impl Copies {
    fn link_to(&self, task: TaskId) -> Option<&BuildsOn> {
        self.successor.as_ref()?.state.record.work.builds_on.iter().find(|it| it.task == task)
    }

    fn at(self, task: &LoadedTask, head: Option<Oid>, offer: Offer) -> Branch {
        let missing = "its commits are not here; `git fetch` brings them once they are pushed";
        Branch {
            is_left_behind: self.link_to(task.id).is_some(),
            is_named: false,
            is_vouched_for: false,
            worktree: self.worktree,
            name: self.name.map(Into::into),
            head,
            base: head.ok_or_else(|| missing.into()),
            task: Some(task.clone()),
            place: Some(self.place),
            offer,
        }
    }
}

impl Branch {
    /// Finds the task that speaks for it, unless it was found by way of that.
    pub fn identify(&mut self, store: &Store, index: &Index) -> Result<()> {
        if self.place.is_some() {
            return Ok(());
        }
        let (places, mut task) = (self.places(store)?, None);
        if self.worktree.is_none() && places.iter().all(|it| it.branch().is_none()) {
            task = self.tested_in(index)?;
        }
        for place in &places {
            if task.is_none() {
                task = store.bindings().latest_task(index, place)?;
            }
        }
        self.task = task.map(|task| index.load_outline(task)).transpose()?;
        self.place = Some(places.into_iter().next().unwrap_or_default());
        Ok(())
    }

    /// A revision that is no branch, such as a pull request's ref, goes by the branches at its commit.
    fn places(&self, store: &Store) -> Result<Vec<CheckoutBinding>> {
        let refs = &store.repo().refs;
        if let Some(worktree) = &self.worktree {
            return Ok(vec![store.bindings().of_worktree(worktree)?]);
        }
        let Some((name, head)) = self.name.as_ref().map(ToString::to_string).zip(self.head) else {
            return Ok(Vec::new());
        };
        if refs.find(format!("refs/heads/{name}"))?.is_some() {
            return Ok(vec![store.bindings().of_branch(name.as_bytes())?]);
        }
        if name == "HEAD" && store.repo().head()?.branch.is_some() {
            return Ok(vec![store.bindings().here()?]);
        }
        if let Some(branch) = store.remotes().branch_of(&name) {
            return Ok(vec![CheckoutBinding::remote_branch(branch)]);
        }
        let at_head = |prefix| -> Result<Vec<String>> {
            let here =
                refs.list(prefix)?.into_iter().filter(|(_, target)| target.id() == Some(head));
            Ok(here.map(|(name, _)| name).collect())
        };
        let (remote, local) = (at_head("refs/remotes/")?, at_head("refs/heads/")?);
        let names = remote.iter().filter_map(|name| store.remotes().branch_of(name));
        let mut places: Vec<_> = names
            .chain(local.iter().map(String::as_str))
            .map(CheckoutBinding::remote_branch)
            .collect();
        if name == "HEAD" {
            places.extend(Some(store.bindings().here()?).filter(|here| here.key.is_some()));
        }
        Ok(places)
    }

    /// CI may have fetched the commit alone. Its task is then the one that names it, or the side
    /// that a pull request's merge commit brings in.
    fn tested_in(&self, index: &Index) -> Result<Option<TaskId>> {
        let merged =
            self.head.and_then(|head| index.view.commit(head).ok()?.parents.get(1).copied());
        for commit in self.head.into_iter().chain(merged) {
            let (tasks, id) =
                (index.linked(Link::Commit, &commit.to_string())?, CommitId::new(commit));
            let has_it = |task| {
                index.snapshot(task).is_ok_and(|it| it.state.record.work.commits.contains_key(&id))
            };
            if let Some(row) = tasks.iter().max_by_key(|row| (has_it(row.id), row.brief.updated_at))
            {
                return Ok(Some(row.id));
            }
        }
        Ok(None)
    }
}
