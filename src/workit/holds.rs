//! Which other tasks keep a task from being ready.

use std::collections::{BTreeMap, BTreeSet};

use super::Workit;
use crate::Result;
use crate::model::lifecycle::Outcome;
use crate::model::{Summary, TaskId, Timestamp};
use crate::store::index::Index;

/// Another task that keeps one from being ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Hold {
    /// It needs this one, which is unclosed, given up, or not here.
    Need(TaskId),
    /// This task above it is paused, given up or deferred.
    Parent(TaskId),
    /// A task above it has such a need.
    ParentsNeed { parent: TaskId, need: TaskId },
}

impl Hold {
    /// The task that has to change.
    pub fn cause(self) -> TaskId {
        match self {
            Self::Need(task) | Self::Parent(task) | Self::ParentsNeed { need: task, .. } => task,
        }
    }
}

/// What holds some tasks back.
#[derive(Clone, Debug, Default)]
pub struct Holds {
    of: BTreeMap<TaskId, Vec<Hold>>,
    named: BTreeMap<TaskId, Summary>,
}

impl Holds {
    /// Its own needs first, and then what is above it, the nearest first.
    pub fn of(&self, task: TaskId) -> &[Hold] {
        self.of.get(&task).map_or(&[], Vec::as_slice)
    }

    /// A task that some hold names, if it is here.
    pub fn task(&self, id: TaskId) -> Option<&Summary> {
        self.named.get(&id)
    }
}

impl Workit {
    /// The tasks that each of `tasks` waits for, other than its children.
    ///
    /// ```
    /// use git_workit::{Hold, NewTask};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let need = workit.add(&NewTask::new("Choose a format"))?.id;
    /// let mut new = NewTask::new("Write the exporter");
    /// new.needs = vec![need.to_string()];
    /// let task = workit.add(&new)?;
    /// assert_eq!(workit.holds([&task.summary])?.of(task.id), [Hold::Need(need)]);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn holds<'a>(&self, tasks: impl IntoIterator<Item = &'a Summary>) -> Result<Holds> {
        let (tasks, now) = (Vec::from_iter(tasks), self.now());
        let of = self.tasks.store.index(|index| {
            let (held_back, mut above, mut of) =
                (index.held_back(now)?, BTreeMap::new(), BTreeMap::new());
            for task in tasks.iter().filter(|it| it.outcome.is_none()) {
                let needs =
                    if task.needs.is_empty() { vec![] } else { index.unmet_needs(task.id)? };
                let mut holds = Vec::from_iter(needs.into_iter().map(Hold::Need));
                if let Some(parent) = task.parent.filter(|_| held_back.has(task.id)) {
                    let known =
                        above.remove(&parent).map_or_else(|| from_above(index, parent, now), Ok)?;
                    holds.extend(
                        above
                            .entry(parent)
                            .or_insert(known)
                            .iter()
                            .filter(|it| it.cause() != task.id),
                    );
                }
                of.insert(task.id, holds);
            }
            Ok(of)
        })?;
        let named = of.values().flatten().flat_map(|hold| match *hold {
            Hold::ParentsNeed { parent, need } => [parent, need],
            hold => [hold.cause(); 2],
        });
        let named = self.summaries(&Vec::from_iter(BTreeSet::from_iter(named)))?;
        Ok(Holds { of, named: named.into_iter().map(|it| (it.id, it)).collect() })
    }
}

fn from_above(index: &Index, parent: TaskId, now: Timestamp) -> Result<Vec<Hold>> {
    let (mut holds, mut seen, mut next) = (Vec::new(), BTreeSet::new(), Some(parent));
    while let Some(parent) = next.filter(|&it| seen.insert(it)) {
        let Some(brief) = index.row(parent)?.map(|row| row.brief) else { break };
        let is_halted = match &brief.closure {
            Some(end) => end.outcome == Outcome::Stopped,
            None => brief.paused || brief.planning.is_deferred(now),
        };
        holds.extend(is_halted.then_some(Hold::Parent(parent)));
        let needs = index.unmet_needs(parent)?.into_iter();
        holds.extend(needs.map(|need| Hold::ParentsNeed { parent, need }));
        next = brief.parent;
    }
    Ok(holds)
}
