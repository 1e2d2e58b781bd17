//! The tasks that a date or an ancestor keeps out of the ready queue.
//!
//! Only the ancestors are marked in the index, so that a write to one does not touch all below it.

use std::collections::{BTreeMap, BTreeSet};

use super::row::{Blocked, Link, Standing, time_value};
use super::{Index, Row};
use crate::Result;
use crate::model::{Held, Summary, TaskId, Timestamp};

/// The tasks that are deferred, or lie below one that is halted, each with the number of its row.
pub struct HeldBack(pub(super) BTreeMap<TaskId, i64>);

impl HeldBack {
    pub fn has(&self, task: TaskId) -> bool {
        self.0.contains_key(&task)
    }
}

impl Index<'_> {
    /// A task is halted if it is paused, stopped, deferred or waiting on a need.
    pub fn held_back(&self, now: Timestamp) -> Result<HeldBack> {
        self.held_back_by(now, |_| true)
    }

    /// As [`Self::held_back`] for a task with this `parent`, at the cost of its own lineage only.
    pub fn is_held_back(&self, task: TaskId, parent: TaskId, now: Timestamp) -> Result<bool> {
        let (mut above, mut next) = (BTreeSet::new(), Some(parent));
        while let Some(parent) = next.filter(|&it| above.insert(it)) {
            next = self.row(parent)?.and_then(|row| row.brief.parent);
        }
        Ok(self.held_back_by(now, |holder| above.contains(holder))?.has(task))
    }

    fn held_back_by(&self, now: Timestamp, counts: impl Fn(&TaskId) -> bool) -> Result<HeldBack> {
        let query = format!("SELECT id FROM tasks WHERE blocked = {}", Blocked::WithChildren as u8);
        let mut held = BTreeMap::new();
        for holder in self.ids(&query, [])?.into_iter().filter(counts) {
            let below = self.descendants(holder, Depth::Unclosed)?;
            let is_halted = format!("({} OR {})", Standing::Paused, Standing::Stopped);
            if self.is(holder, is_halted)? || self.waits_outside(holder, &below)? {
                held.extend(below.iter().map(|task| (task.id, task.n)));
            }
        }
        let mut select = self.db.prepare_cached(&format!(
            "SELECT id, n, blocked FROM links CROSS JOIN tasks USING (n) WHERE {} AND value > ?",
            Link::Defer
        ))?;
        let mut deferred = select.query([time_value(now)])?;
        while let Some(row) = deferred.next()? {
            let id = TaskId::from_bytes(row.get(0)?);
            held.insert(id, row.get(1)?);
            if row.get(2)? {
                held.extend(
                    self.descendants(id, Depth::Unclosed)?.iter().map(|task| (task.id, task.n)),
                );
            }
        }
        Ok(HeldBack(held))
    }

    /// The row's summary, with what the other tasks mean for it.
    pub fn summary(&self, row: Row, held_back: &HeldBack, now: Timestamp) -> Result<Summary> {
        let is_blocked = row.is_blocked;
        let mut task = row.summary(now);
        if task.outcome.is_none() && task.held.is_none() {
            task.held = match is_blocked {
                true if self.has_unclosed_child(task.id)? => Some(Held::Children),
                true if self.unmet_needs(task.id)?.is_empty() => Some(Held::Children),
                true => Some(Held::Needs),
                false => held_back.has(task.id).then_some(Held::Parent),
            };
        }
        Ok(task)
    }

    /// The numbers of all the rows below a task.
    pub(super) fn numbers_below(&self, root: TaskId) -> Result<Vec<i64>> {
        Ok(self.descendants(root, Depth::All)?.iter().map(|task| task.n).collect())
    }

    fn descendants(&self, root: TaskId, depth: Depth) -> Result<Vec<Descendant>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT n, id, blocked OR {} FROM links CROSS JOIN tasks USING (n) WHERE {} AND value = ?",
            Standing::Closed,
            Link::Parent
        ))?;
        let (mut found, mut seen, mut parents) = (Vec::new(), BTreeSet::from([root]), vec![root]);
        while let Some(parent) = parents.pop() {
            let mut children = select.query([parent.to_string()])?;
            while let Some(child) = children.next()? {
                let id = TaskId::from_bytes(child.get(1)?);
                if seen.insert(id) {
                    found.push(Descendant { n: child.get(0)?, id });
                    // An unclosed task that is not blocked has no unclosed child.
                    parents.extend((depth == Depth::All || child.get(2)?).then_some(id));
                }
            }
        }
        Ok(found)
    }

    /// Whether a need of the task could be met with no work below it. Holding the children back for
    /// one that is among them, or that waits for one of them, would hold them for ever.
    fn waits_outside(&self, task: TaskId, below: &[Descendant]) -> Result<bool> {
        let mut needs: BTreeSet<_> = self.unmet_needs(task)?.into_iter().collect();
        let mut pending: Vec<_> = below.iter().map(|task| task.id).collect();
        let inside: BTreeSet<_> = pending.iter().copied().collect();
        let mut seen = inside.clone();
        seen.insert(task);
        while let Some(waiter) = pending.pop().filter(|_| !needs.is_empty()) {
            needs.remove(&waiter);
            let mut next = self.linked_ids(Link::Need, waiter, true)?;
            if !inside.contains(&waiter) {
                next.extend(self.row(waiter)?.and_then(|row| row.brief.parent));
            }
            pending.extend(next.into_iter().filter(|&other| seen.insert(other)));
        }
        Ok(!needs.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    All,
    /// Only as far as there may be unclosed tasks.
    Unclosed,
}

struct Descendant {
    n: i64,
    id: TaskId,
}
