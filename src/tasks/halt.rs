//! Pausing a task, and what a pause or a stop means for the tasks below it.

use std::collections::BTreeSet;

use super::Tasks;
use super::write::{Fallback, Step, Target};
use crate::model::lifecycle::{Held, Paused, Resumed, Status};
use crate::model::{Task, TaskId};
use crate::review::parents_of;
use crate::store::index::Link;
use crate::{Error, Result};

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

    /// Tells each unclosed task below one that was just paused or stopped, since another clone may
    /// be moving it out.
    pub(super) fn hold_below(&self, top: TaskId) -> Result<()> {
        let (mut below, mut next) = (BTreeSet::new(), vec![top]);
        self.store.index(|index| {
            while let Some(parent) = next.pop() {
                let children = index.linked_ids(Link::Parent, parent, true)?;
                next.extend(children.into_iter().filter(|&it| below.insert(it)));
            }
            Ok(())
        })?;
        if !below.is_empty() {
            // One that takes no more events cannot be moved either.
            self.transaction()?.append_to_each(&Vec::from_iter(below), |step| {
                Ok(Vec::from_iter(step.state.brief.parent.map(|parent| Held { parent }.into())))
            })?;
        }
        Ok(())
    }

    /// Refuses a new parent from those who did the work, while the old one holds that back.
    pub fn expect_free_to_move(&self, step: &Step) -> Result<()> {
        let parents = parents_of(step.index, step.state)?;
        match parents.iter().find(|(_, it)| it.halt().is_some()) {
            Some((halted, _)) if self.has_worked_on(step.state)? => Err(Error::invalid(
                format!(
                    "task {} above it is paused or stopped, which holds this work back",
                    halted.short()
                ),
                "resume or reopen that first, or have somebody who did none of the work move it",
            )),
            _ => Ok(()),
        }
    }
}
