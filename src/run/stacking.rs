//! Building on work that waits only for an approval.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::git::Oid;

use crate::model::stage::Stage;
use crate::model::{CommitId, State, TaskId};
use crate::review::parents_of;
use crate::store::index::{Index, Link};
use crate::tasks::Tasks;

pub struct Stacking<'a> {
    tasks: &'a Tasks,
    /// The submissions that can be built on.
    bases: BTreeSet<TaskId>,
    /// The commits that hold each need's work, or `None` if it has yet to be done.
    known: BTreeMap<TaskId, Option<BTreeSet<Needed>>>,
}

/// A need's commit, and the one that landed it. After a squash, main has only that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Needed {
    head: Option<Oid>,
    landing: Option<Oid>,
}

impl<'a> Stacking<'a> {
    pub fn on(tasks: &'a Tasks, bases: BTreeSet<TaskId>) -> Self {
        Self { tasks, bases, known: BTreeMap::new() }
    }

    /// The one commit that holds all that a task needs, if there is one.
    pub fn base_for(&mut self, state: &State) -> Result<Option<Oid>> {
        let tasks = self.tasks;
        let commits = tasks.store.index(|index| {
            let parents = parents_of(index, state)?;
            let lineage = || parents.iter().map(|(_, it)| it).chain([state]);
            if lineage().any(|it| it.halt().is_some() || it.brief.planning.is_deferred(tasks.now()))
            {
                return Ok(None);
            }
            self.union(index, lineage().flat_map(|it| it.brief.needs.iter().copied()))
        })?;
        let commits = commits.unwrap_or_default();
        let holds = |top, it: &Needed| {
            it.head.into_iter().chain(it.landing).any(|it| tasks.repo().is_ancestor(it, top))
        };
        let mut tops = commits.iter().filter(|it| it.landing.is_none()).filter_map(|it| it.head);
        Ok(tops.find(|&top| commits.iter().all(|it| holds(top, it))))
    }

    fn union(
        &mut self,
        index: &Index,
        needs: impl IntoIterator<Item = TaskId>,
    ) -> Result<Option<BTreeSet<Needed>>> {
        let mut all = BTreeSet::new();
        for need in needs {
            if !self.known.contains_key(&need) {
                // A merge of two logs can make a circle.
                self.known.insert(need, None);
                let commits = self.commits_of(index, need)?;
                self.known.insert(need, commits);
            }
            let Some(commits) = &self.known[&need] else { return Ok(None) };
            all.extend(commits);
        }
        Ok(Some(all))
    }

    fn commits_of(&mut self, index: &Index, need: TaskId) -> Result<Option<BTreeSet<Needed>>> {
        let Ok(task) = index.snapshot(need) else { return Ok(None) };
        let State { brief, record, .. } = &task.state;
        let here = |commit: Option<&CommitId>| self.tasks.store.commit(commit?);
        let own = match (brief.stage, &record.landed) {
            _ if task.state.halt().is_some() => return Ok(None),
            (Some(Stage::Landed), Some(it)) => {
                Some(Needed { head: here(it.head.as_ref()), landing: here(Some(&it.commit)) })
            }
            (Some(Stage::Submitted), _) if self.bases.contains(&need) => Some(Needed {
                head: here(record.submission.as_ref().map(|it| &it.head)),
                landing: None,
            }),
            (None, _)
                if brief.is_heading || (brief.closure.is_some() && record.work.is_empty()) =>
            {
                None
            }
            _ => return Ok(None),
        };
        let children = index.linked_ids(Link::Parent, need, false)?;
        if children.is_empty() && brief.is_heading && brief.closure.is_none() {
            return Ok(None);
        }
        Ok(self.union(index, children)?.map(|below| below.into_iter().chain(own).collect()))
    }
}
