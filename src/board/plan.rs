//! A plan, and what holds up what in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use git_workit::{
    Held, Hold, Holds, Outcome, Query, Status, Summary, Task, TaskId, TreeRow, Workit,
};

use crate::failure::Result;

pub struct Plan {
    /// Its top first, and each task before its children.
    pub rows: Vec<TreeRow>,
    pub holds: Holds,
    positions: HashMap<TaskId, usize>,
}

impl Plan {
    /// `None` unless `top` has children.
    pub fn read(workit: &Workit, top: &Task) -> Result<Option<Self>> {
        if top.children.is_empty() {
            return Ok(None);
        }
        let mut query = Query::default();
        (query.under, query.all) = (Some(top.id.to_string()), true);
        let rows = workit.tree(&query)?.tasks;
        let holds = workit.holds(rows.iter().map(|it| &it.task))?;
        let positions = rows.iter().enumerate().map(|(n, it)| (it.task.id, n)).collect();
        Ok((!rows.is_empty()).then_some(Self { rows, holds, positions }))
    }

    /// `None` for a task outside the plan.
    pub fn row(&self, task: TaskId) -> Option<&TreeRow> {
        self.positions.get(&task).map(|&at| &self.rows[at])
    }

    pub fn task(&self, id: TaskId) -> Option<&Summary> {
        self.row(id).map(|it| &it.task).or(self.holds.task(id))
    }

    pub fn below(&self, top: &TreeRow) -> &[TreeRow] {
        let rest = &self.rows[self.positions[&top.task.id] + 1..];
        &rest[..rest.iter().position(|it| it.depth <= top.depth).unwrap_or(rest.len())]
    }

    /// Whether nothing is left to do or to decide in it. What was given up stays in view.
    pub fn is_finished(&self, row: &TreeRow) -> bool {
        let is_done = |it: &TreeRow| it.task.outcome.is_some_and(|it| it != Outcome::Stopped);
        is_done(row) && self.below(row).iter().all(|it| it.task.outcome.is_some())
    }

    /// The tasks that wait for no other, each with how many parts of the plan wait for it. Those
    /// that need a person come first, and then those that hold up most.
    pub fn causes(&self) -> Vec<(TaskId, usize)> {
        let mut waiters = BTreeMap::<TaskId, Vec<TaskId>>::new();
        let mut parents = BTreeSet::new();
        for task in self.rows.iter().map(|it| &it.task).filter(|it| it.outcome.is_none()) {
            for hold in self.holds.of(task.id) {
                waiters.entry(hold.cause()).or_default().push(task.id);
            }
            waiters.entry(task.id).or_default().extend(task.parent);
            parents.extend(task.parent);
        }
        let is_part = |id: TaskId| self.row(id).is_some_and(|it| it.parts == 0);
        let held_up = |cause: TaskId| {
            let (mut seen, mut next) = (BTreeSet::from([cause]), vec![cause]);
            while let Some(task) = next.pop() {
                next.extend(
                    waiters.get(&task).into_iter().flatten().filter(|&&it| seen.insert(it)),
                );
            }
            seen.into_iter().filter(|&it| it != cause && is_part(it)).count()
        };
        let needs_person = |id| self.task(id).is_none_or(is_standing_still);
        let is_cause = |&id: &TaskId| {
            needs_person(id) || (self.holds.of(id).is_empty() && !parents.contains(&id))
        };
        let causes = waiters.keys().copied().filter(is_cause).map(|it| (it, held_up(it)));
        let mut causes = Vec::from_iter(causes.filter(|(_, count)| *count > 0));
        causes.sort_by_key(|&(id, count)| {
            (!needs_person(id), std::cmp::Reverse(count), self.positions.get(&id).copied())
        });
        causes
    }

    /// From each task to the child of `top` that needs it. A need of a task deeper down counts for
    /// the child that it lies in.
    pub fn arrows(&self, top: &TreeRow) -> Vec<(TaskId, TaskId)> {
        let (mut child_of, mut child) = (HashMap::new(), top.task.id);
        for row in self.below(top) {
            child = if row.depth == top.depth + 1 { row.task.id } else { child };
            child_of.insert(row.task.id, child);
        }
        let (mut arrows, mut seen) = (Vec::new(), BTreeSet::new());
        for row in self.below(top) {
            for hold in self.holds.of(row.task.id) {
                let &Hold::Need(need) = hold else { continue };
                let arrow = (child_of.get(&need).copied().unwrap_or(need), child_of[&row.task.id]);
                arrows.extend((arrow.0 != arrow.1 && seen.insert(arrow)).then_some(arrow));
            }
        }
        arrows
    }
}

/// Whether it will get no further by itself.
fn is_standing_still(task: &Summary) -> bool {
    task.waiting().is_some()
        || task.status == Status::Paused
        || task.outcome == Some(Outcome::Stopped)
        || task.held == Some(Held::Deferred)
}
