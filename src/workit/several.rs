//! One command on several tasks.

use super::Workit;
use crate::model::{Task, TaskId};
use crate::tasks::Target;
use crate::{Error, Result};

/// What became of a write to several tasks.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Several {
    /// The tasks that took it.
    pub done: Vec<Task>,
    /// Those that did not, each with the reason.
    pub failed: Vec<(TaskId, Error)>,
}

impl Workit {
    /// Makes `write` to each of the tasks that `names` find, as one command for [`Self::undo`].
    /// A name that finds none fails it before anything is written. The order does not matter: a
    /// task that refuses is asked again once others have changed, as a parent is after its children.
    pub fn write_to_each(
        &self,
        names: &[String],
        write: impl Fn(&Target) -> Result<Task>,
    ) -> Result<Several> {
        let mut pending: Vec<TaskId> = self.tasks.store.index(|index| {
            names.iter().map(|name| self.tasks.store.lookup(index).task(name)).collect()
        })?;
        let mut seen = std::collections::BTreeSet::new();
        pending.retain(|&task| seen.insert(task));
        let (at, mut several) = (Some(self.tasks.now()), Several::default());
        loop {
            let before = several.done.len();
            several.failed.clear();
            for &task in &pending {
                let mut target = Target::task(task);
                target.at = at;
                match write(&target) {
                    Ok(task) => several.done.push(task),
                    Err(error) => several.failed.push((task, error)),
                }
            }
            pending = several.failed.iter().map(|(task, _)| *task).collect();
            if pending.is_empty() || several.done.len() == before {
                return Ok(several);
            }
        }
    }
}
