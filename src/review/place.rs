//! The tasks that were worked on at one branch or checkout.

use super::Member;
use crate::Result;
use crate::git::View;
use crate::git::refs::{self, ReflogEntry};
use crate::model::trail::Stay;
use crate::model::{TaskId, Timestamp};
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Store};

#[derive(Default)]
pub struct Place {
    /// Where its tasks may be bound, the likeliest first.
    pub checkouts: Vec<CheckoutBinding>,
    /// The task that speaks for it.
    pub latest: Option<TaskId>,
    /// Every task that was ever bound there, and the latest.
    pub visits: Vec<Visit>,
}

#[derive(Clone)]
pub struct Visit {
    pub task: LoadedTask,
    /// `None` if only a commit, or a tombstone, ties the task to the place.
    pub stay: Option<Stay>,
}

impl Place {
    pub fn of_member(store: &Store, index: &Index, view: View, member: &Member) -> Result<Self> {
        let mut place = Self::at(store, index, checkouts_of(store, member)?)?;
        place.latest = match &member.found_by {
            Some((task, _)) => Some(*task),
            None if member.worktree.is_none() && place.branches().next().is_none() => {
                tested_on(index, view, member)?.or(place.latest)
            }
            None => place.latest,
        };
        if let Some(task) = place.latest.filter(|&task| !place.has(task)) {
            place.visits.push(Visit { task: index.load_outline(task)?, stay: None });
        }
        Ok(place)
    }

    pub fn at(store: &Store, index: &Index, checkouts: Vec<CheckoutBinding>) -> Result<Self> {
        let mut place = Self::default();
        for checkout in &checkouts {
            if place.latest.is_none() {
                place.latest = store.bindings().latest_task(index, checkout)?;
            }
            for id in checkout.past_candidates(index)? {
                let task = index.load_remains(id)?;
                let (brief, record) = (&task.state.brief, &task.state.record);
                let stay = checkout.stay_of(&record.trail).cloned();
                let was_deleted_here = record.deleted && checkout.born() <= Some(brief.updated_at);
                if (stay.is_some() || was_deleted_here) && !place.has(id) {
                    place.visits.push(Visit { task, stay });
                }
            }
        }
        Ok(Self { checkouts, ..place })
    }

    pub fn has(&self, task: TaskId) -> bool {
        self.visits.iter().any(|visit| visit.task.id == task)
    }

    pub fn latest_task(&self) -> Option<&LoadedTask> {
        self.visits.iter().map(|visit| &visit.task).find(|task| Some(task.id) == self.latest)
    }

    pub fn branches(&self) -> impl Iterator<Item = &str> {
        self.checkouts.iter().filter_map(CheckoutBinding::branch)
    }

    /// When the branch was made, else when its first task came. That time also settles a tie.
    pub fn age(&self) -> Option<(Timestamp, Option<Timestamp>)> {
        let first_task =
            self.visits.iter().filter_map(|visit| Some(visit.stay.as_ref()?.began)).min();
        let born = self.checkouts.first().and_then(CheckoutBinding::born);
        born.or(first_task).map(|born| (born, first_task))
    }

    /// The reflog of its local branch.
    pub fn reflog(&self, store: &Store) -> Result<Vec<ReflogEntry>> {
        let name = self.branches().next().map(|name| format!("refs/heads/{name}"));
        match name.filter(|name| refs::is_valid_name(name.as_bytes())) {
            Some(name) => Ok(store.repo().refs.reflog(name.as_bytes())?),
            None => Ok(Vec::new()),
        }
    }
}

/// A revision that is no branch, such as a pull request's ref, goes by the branches at its commit.
fn checkouts_of(store: &Store, member: &Member) -> Result<Vec<CheckoutBinding>> {
    let refs = &store.repo().refs;
    if let Some(worktree) = &member.worktree {
        return Ok(vec![store.bindings().of_worktree(worktree)?]);
    }
    if let Some((_, checkout)) = &member.found_by {
        return Ok(vec![checkout.clone()]);
    }
    let (Some(name), Some(head)) = (member.name.as_ref().map(ToString::to_string), member.head)
    else {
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
        let here = refs.list(prefix)?.into_iter().filter(|(_, target)| target.id() == Some(head));
        Ok(here.map(|(name, _)| name).collect())
    };
    let (remote, local) = (at_head("refs/remotes/")?, at_head("refs/heads/")?);
    let names = remote.iter().filter_map(|name| store.remotes().branch_of(name));
    let mut checkouts: Vec<_> =
        names.chain(local.iter().map(String::as_str)).map(CheckoutBinding::remote_branch).collect();
    if name == "HEAD" {
        checkouts.extend(Some(store.bindings().here()?).filter(|here| here.key.is_some()));
    }
    Ok(checkouts)
}

/// CI may have fetched the commit alone. Its task is then the one that was tested on it, or on the
/// side that a pull request's merge commit brings in.
fn tested_on(index: &Index, view: View, member: &Member) -> Result<Option<TaskId>> {
    let merged = member.head.and_then(|head| view.commit(head).ok()?.parents.get(1).copied());
    for commit in member.head.into_iter().chain(merged) {
        let rows = index.linked(Link::Commit, &commit.to_string())?;
        if let Some(row) = rows.iter().max_by_key(|row| row.brief.updated_at) {
            return Ok(Some(row.id));
        }
    }
    Ok(None)
}
