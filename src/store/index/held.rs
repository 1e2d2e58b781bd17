//! The tasks that an ancestor keeps out of the ready queue.
//!
//! Only the ancestors are marked in the index, so that a write to one does not touch all below it.

use std::collections::BTreeSet;

use super::Index;
use super::row::{Blocked, Link, Standing};
use crate::Result;
use crate::model::TaskId;

impl Index<'_> {
    /// The numbers of the rows below a task that is paused, stopped or waiting on a need.
    pub(super) fn held_back(&self) -> Result<BTreeSet<i64>> {
        let query = format!("SELECT id FROM tasks WHERE blocked = {}", Blocked::WithChildren as u8);
        let mut held = BTreeSet::new();
        for holder in self.ids(&query, [])? {
            let below = self.descendants(holder)?;
            let is_halted = format!("({} OR {})", Standing::Paused, Standing::Stopped);
            if self.is(holder, is_halted)? || self.waits_outside(holder, &below)? {
                held.extend(below.iter().map(|task| task.n));
            }
        }
        Ok(held)
    }

    fn descendants(&self, root: TaskId) -> Result<Vec<Descendant>> {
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
                    parents.extend(child.get::<_, bool>(2)?.then_some(id));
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

struct Descendant {
    n: i64,
    id: TaskId,
}
