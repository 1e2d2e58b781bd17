//! Which tasks exist, and at which tips. Nothing else in the store knows that each is a ref.

use std::collections::BTreeMap;

use crate::Result;
use crate::git::refs::{Mark, Moved, RefTarget, Refs, Update};
use crate::git::{self, Oid};
use crate::model::TaskId;

pub const TASKS: &str = "refs/workit/tasks/";

pub fn ref_name(task: TaskId) -> String {
    format!("{TASKS}{task}")
}

/// The task that a name under [`TASKS`] stands for. Any other name is left alone.
pub fn task_of(name: &str) -> Option<TaskId> {
    name.parse().ok().filter(|_| !name.bytes().any(|byte| byte.is_ascii_uppercase()))
}

#[derive(Clone, Copy)]
pub struct TaskRefs<'a> {
    refs: &'a Refs,
}

/// The tasks that may have moved since an earlier look.
pub enum MovedTasks {
    /// No others have. `None` is a task that is gone.
    Only(Vec<(TaskId, Option<RefTarget>)>),
    /// Any may have, and these are all there are.
    Any(BTreeMap<TaskId, RefTarget>),
}

impl<'a> TaskRefs<'a> {
    pub(super) fn new(refs: &'a Refs) -> Self {
        Self { refs }
    }

    pub fn tip(self, task: TaskId) -> Result<Option<RefTarget>> {
        Ok(self.refs.read(ref_name(task).as_bytes())?)
    }

    pub fn tips(self) -> Result<BTreeMap<TaskId, RefTarget>> {
        Ok(by_task(self.refs.list(TASKS)?))
    }

    /// As [`Self::tips`], or `None` if a ref that is no task lies among them.
    pub fn tips_unless_strays(self) -> Result<Option<BTreeMap<TaskId, RefTarget>>> {
        let refs = self.refs.list(TASKS)?.into_iter();
        Ok(refs.map(|(name, target)| Some((task_of(&name)?, target))).collect())
    }

    /// Also gives the mark to ask with next time.
    pub fn moved_since(self, mark: Option<&Mark>) -> Result<(Mark, MovedTasks)> {
        let (mark, moved) = self.refs.survey(TASKS, mark)?;
        let moved = match moved {
            Moved::Any(listing) => MovedTasks::Any(by_task(listing)),
            Moved::Only(refs) => MovedTasks::Only(by_task(refs)),
        };
        Ok((mark, moved))
    }

    /// Compares and swaps each `(task, old, new)`, and says which were made. Only a
    /// [`super::Writer`] may call it.
    pub(super) fn swap(
        self,
        moves: impl Iterator<Item = (TaskId, Option<RefTarget>, Oid)>,
    ) -> git::Result<Vec<bool>> {
        let updates = moves.map(|(task, old, new)| Update { name: ref_name(task), old, new });
        self.refs.swap(&updates.collect::<Vec<_>>())
    }

    /// Frees the ref locks of our own dead writers, as every swap does first.
    pub(super) fn clear_abandoned_locks(self) -> git::Result<()> {
        self.swap(std::iter::empty()).map(drop)
    }

    /// How many tasks have a file each.
    pub fn loose_count(self) -> usize {
        self.refs.loose_count(TASKS)
    }

    pub(super) fn pack(self) -> git::Result<()> {
        self.refs.pack(TASKS)
    }
}

fn by_task<T, C: FromIterator<(TaskId, T)>>(refs: impl IntoIterator<Item = (String, T)>) -> C {
    refs.into_iter().filter_map(|(name, target)| Some((task_of(&name)?, target))).collect()
}
