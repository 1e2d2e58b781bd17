//! All there is to show of some tasks, at a cost that follows their number.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::Workit;
use crate::Result;
use crate::model::{EventId, Summary, Task, TaskId};
use crate::store::Log;
use crate::store::index::Link;
use crate::tasks::LogEntry;
use crate::tasks::log::entries;
use crate::tasks::show::Related;

/// A task, with what its page needs of its log and of other tasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskDetail {
    /// The task, as [`Workit::show`] gives it.
    pub task: Task,
    /// Its newest events, oldest first.
    pub events: Vec<LogEntry>,
    /// What was kept of the output of its [latest evidence](Task::latest_evidence).
    pub outputs: BTreeMap<EventId, Vec<u8>>,
    /// The tasks that need it.
    pub needed_by: Vec<TaskId>,
    /// Those, its needs, its children and its parent, as far as they are here.
    pub related: BTreeMap<TaskId, Summary>,
}

impl TaskDetail {
    fn relations(&self) -> impl Iterator<Item = TaskId> {
        let Self { task, needed_by, .. } = self;
        task.parent.iter().chain(&task.needs).chain(&task.children).chain(needed_by).copied()
    }
}

impl Workit {
    /// The tasks that `names` find, each with its newest `events` events.
    ///
    /// ```
    /// use git_workit::NewTask;
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let need = workit.add(&NewTask::new("Choose a format"))?.id.to_string();
    /// let mut new = NewTask::new("Write the exporter");
    /// new.needs = vec![need.clone()];
    /// workit.add(&new)?;
    /// let detail = &workit.details(&[need], 10)?[0];
    /// assert_eq!(detail.related[&detail.needed_by[0]].title, "Write the exporter");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn details(&self, names: &[String], events: usize) -> Result<Vec<TaskDetail>> {
        let (checkout, worktrees, now) =
            (self.tasks.store.bindings().here()?, OnceCell::new(), self.tasks.now());
        let found = self.tasks.store.index(|index| {
            let load = |name: &String| index.snapshot(self.tasks.store.lookup(index).task(name)?);
            let tasks = names.iter().map(load).collect::<Result<Vec<_>>>()?;
            let with_dependents = |related: Related| {
                Ok((index.linked_ids(Link::Need, related.loaded.id, false)?, related))
            };
            Related::read_all(index, tasks, now)?
                .into_iter()
                .map(with_dependents)
                .collect::<Result<Vec<_>>>()
        })?;
        let mut details = Vec::new();
        for (needed_by, mut related) in found {
            let (id, tip) = (related.loaded.id, related.loaded.tip);
            self.tasks.set_freshness_among(&mut related.loaded.state, &checkout, &worktrees)?;
            let task = self.tasks.assemble(related, Some(&checkout), now)?;
            let (events, outputs) = self.tasks.repo().interpreted(|view| -> Result<_> {
                let (log, mut outputs) = (Log::read_whole(view, id, tip)?, BTreeMap::new());
                for evidence in task.latest_evidence() {
                    outputs.extend(log.output_of(view, evidence.id)?.map(|it| (evidence.id, it)));
                }
                Ok((entries(view, &log, None, Some(events)), outputs))
            })?;
            details.push(TaskDetail { task, events, outputs, needed_by, related: BTreeMap::new() });
        }
        let others = BTreeSet::from_iter(details.iter().flat_map(TaskDetail::relations));
        let others = self.tasks.summaries(&Vec::from_iter(others))?;
        let others: BTreeMap<_, _> = others.iter().map(|other| (other.id, other)).collect();
        for detail in &mut details {
            let related =
                detail.relations().filter_map(|id| Some((id, (*others.get(&id)?).clone())));
            detail.related = related.collect();
        }
        Ok(details)
    }
}
