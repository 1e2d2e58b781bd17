//! Whose the commits are that only the local main has.

use std::collections::BTreeMap;

use super::Owners;
use crate::git::Node;
use crate::model::stage::TASK_TRAILER;
use crate::model::work::BuildsOn;
use crate::model::{State, TaskId};
use crate::{Result, gate};

impl Owners<'_> {
    /// The tasks that are held back, whose work only the local main has, and whose work
    /// `head` holds or is linked to.
    pub fn held_on_local_main(
        &self,
        head: Node,
        links: &[BuildsOn],
    ) -> Result<Vec<(TaskId, State)>> {
        let held = match self.held.get() {
            Some(held) => held,
            None => self.find_held().map(|found| self.held.get_or_init(|| found))?,
        };
        if held.is_empty() {
            return Ok(Vec::new());
        }
        let has = self.history.topology.ancestors([head]);
        let carried = held.iter().filter(|(task, commits)| {
            commits.iter().any(|&it| has[it]) || links.iter().any(|it| it.task == **task)
        });
        Ok(carried.filter_map(|(&task, _)| Some((task, self.task(task)?.state.clone()))).collect())
    }

    fn find_held(&self) -> Result<BTreeMap<TaskId, Vec<Node>>> {
        let (history, mut held) = (self.history, BTreeMap::<_, Vec<_>>::new());
        for node in history.unpushed.into_iter().flat_map(|it| history.unpushed_line(it).own) {
            let named = history.commit(node)?.trailers(TASK_TRAILER);
            let named = named.iter().filter_map(|it| self.task(it.trim().parse().ok()?));
            for task in named.chain(self.recorders_of(history.topology.id(node))?) {
                if gate::holds(task.id, &task.state).next().is_some() {
                    held.entry(task.id).or_default().push(node);
                }
            }
        }
        Ok(held)
    }
}
