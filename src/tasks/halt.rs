//! Pausing a task, and what a pause or a stop means for the tasks below it.

use std::collections::BTreeSet;

use super::Tasks;
use super::write::{Fallback, Target};
use crate::Result;
use crate::model::lifecycle::{Held, Paused, Resumed, Status};
use crate::model::{Refusal, Task, TaskId};
use crate::review::parents_of;
use crate::store::index::{Index, Link};

impl Tasks {
    pub fn pause(&self, target: &Target) -> Result<Task> {
        let target = &target.writing(&["paused"]);
        let task = self.write(target, Fallback::Fail, |step| {
            step.state.expect_status("pause", &[Status::Open, Status::Active], step.now)?;
            Ok(vec![Paused {}.into()])
        })?;
        self.hold_below(task.id)?;
        Ok(self.noting_work(task))
    }

    pub fn resume(&self, target: &Target) -> Result<Task> {
        let target = &target.writing(&["resumed"]);
        self.write(target, Fallback::Fail, |step| {
            step.state.expect_status("resume", &[Status::Paused], step.now)?;
            Ok(vec![Resumed {}.into()])
        })
    }

    /// Tells each unclosed task below one that was just paused or stopped.
    pub(super) fn hold_below(&self, top: TaskId) -> Result<()> {
        self.hold(&self.store.index(|index| unclosed_below(index, top))?)
    }

    /// Tells a task that was just moved, and those below it, if that has brought them under a halt.
    pub(super) fn hold_moved(&self, task: TaskId) -> Result<()> {
        if self.halted_above(task)?.is_none() {
            return Ok(());
        }
        self.hold(&[task])?;
        self.hold_below(task)
    }

    fn halted_above(&self, task: TaskId) -> Result<Option<TaskId>> {
        let parents = self.store.index(|index| parents_of(index, &index.snapshot(task)?.state))?;
        Ok(parents.into_iter().find(|(_, it)| it.halt().is_some()).map(|(id, _)| id))
    }

    /// Another clone may be moving them out.
    fn hold(&self, tasks: &[TaskId]) -> Result<()> {
        if !tasks.is_empty() {
            // One that takes no more events cannot be moved either.
            self.transaction()?.append_to_each(tasks, |step| {
                Ok(Vec::from_iter(step.state.brief.parent.map(|parent| Held { parent }.into())))
            })?;
        }
        Ok(())
    }

    /// The pause or stop above a task that holds back this checkout's own work through it, and so
    /// keeps this checkout from giving it another parent.
    pub fn bar_to_moving(&self, task: TaskId) -> Result<Option<Refusal>> {
        let Some(halted) = self.halted_above(task)? else { return Ok(None) };
        for moved in
            self.store.index(|index| unclosed_below(index, task))?.into_iter().chain([task])
        {
            if self.has_stake_in(&self.store.index(|index| index.snapshot(moved))?)? {
                return Ok(Some(Refusal::HeldAbove { halted }));
            }
        }
        Ok(None)
    }
}

fn unclosed_below(index: &Index, top: TaskId) -> Result<Vec<TaskId>> {
    let (mut below, mut next) = (BTreeSet::new(), vec![top]);
    while let Some(parent) = next.pop() {
        let children = index.linked_ids(Link::Parent, parent, true)?;
        next.extend(children.into_iter().filter(|&it| below.insert(it)));
    }
    Ok(Vec::from_iter(below))
}
