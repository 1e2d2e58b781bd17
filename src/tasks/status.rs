//! Where a checkout stands.

use serde::Serialize;

use super::show::Related;
use super::{Action, Tasks};
use crate::Result;
use crate::model::binding::{Binding, Key};
use crate::model::{FormerTask, Parting, Task, TaskId};
use crate::store::CheckoutBinding;
use crate::store::index::{Index, Row, Unreadable};

/// Where a checkout stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckoutStatus {
    /// Its key. A detached checkout has none until its first write.
    pub key: Option<Key>,
    /// Its current task, or one that was closed here and has had a finding since.
    pub task: Option<Task>,
    /// Other unclosed tasks with the same key, as a sync can bring.
    pub others: Vec<TaskId>,
    /// How many tasks are at a revision that no remote is known to hold.
    pub unsynced: u64,
    /// The outside action that holds the checkout, or that was killed while it did.
    pub lock: Option<Action>,
    /// The tasks that cannot be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
    /// How many tasks of a TypeScript workit store in this checkout are not imported yet.
    pub unimported: usize,
    /// Whether the repository has a remote to sync with.
    #[serde(skip)]
    pub has_remote: bool,
    /// The tasks that were seen with events that their refs no longer reach.
    #[serde(skip)]
    pub lost: Vec<TaskId>,
}

impl Tasks {
    pub fn status(&self) -> Result<CheckoutStatus> {
        let store = &self.store;
        let checkout = store.bindings().here()?;
        let old_tasks: std::collections::BTreeSet<_> =
            crate::exchange::workit::tasks_in(self.repo()).into_iter().collect();
        let mut unimported = 0;
        let (task, others, unsynced, unreadable) = store.index(|index| {
            unimported = old_tasks
                .iter()
                .map(|&task| Ok(usize::from(!index.has(task)?)))
                .sum::<Result<_>>()?;
            // One whose claim has lapsed is free for anyone, until a write here takes it again.
            let is_shown = |task: &TaskId| {
                let is_it = |row: Row| {
                    row.brief.closure.is_some() || row.brief.claim_at(self.now()).is_some()
                };
                index.row(*task).is_ok_and(|row| row.is_some_and(is_it))
            };
            let current = match store.bindings().current_task(index, &checkout)? {
                None => self.task_here(index, &checkout)?.filter(is_shown),
                current => current,
            };
            let others = store
                .bindings()
                .tasks_at(index, &checkout)?
                .into_iter()
                .map(|row| row.id)
                .filter(|&id| Some(id) != current);
            let task = current
                .map(|id| Related::read(index, index.load_outline(id)?, self.now()))
                .transpose()?;
            Ok((task, others.collect(), index.unsynced()?, index.unreadable()?))
        })?;
        Ok(CheckoutStatus {
            task: task.map(|task| self.describe(task, &checkout)).transpose()?,
            key: checkout.key,
            others,
            unsynced,
            lock: self.action(),
            unimported,
            unreadable,
            has_remote: !store.remotes().names().is_empty()
                || self.repo().config.string("workit.remote").is_some(),
            lost: store.lost_events().tasks(),
        })
    }

    pub fn current_task(&self) -> Result<Option<TaskId>> {
        let checkout = self.store.bindings().here()?;
        self.store.index(|index| self.task_here(index, &checkout))
    }

    pub fn former_task(&self) -> Result<Option<FormerTask>> {
        let checkout = self.store.bindings().here()?;
        self.store.index(|index| self.former_task_at(index, &checkout))
    }

    pub fn former_task_at(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
    ) -> Result<Option<FormerTask>> {
        let now = self.now();
        let is_here =
            |binding: Option<&Binding>| binding.is_some_and(|binding| checkout.holds(binding));
        // A claim that lost to another leaves no trace in the task, so this clone's memory comes first.
        let candidates = [
            self.store.bindings().recent_task(checkout),
            self.store.bindings().lapsed_or_closed_task(index, checkout)?,
        ];
        for task in candidates.into_iter().flatten() {
            let Some(row) = index.row(task)? else { continue };
            let brief = &row.brief;
            let parting = if is_here(brief.binding_at(now)) {
                continue;
            } else if brief.closure.is_some() && is_here(brief.binding.as_ref()) {
                Parting::Closed
            } else if is_here(brief.claim.as_ref().and_then(|claim| claim.binding.as_ref())) {
                Parting::Lapsed
            } else {
                Parting::Unbound
            };
            return Ok(Some(FormerTask { task: row.summary(now), parting }));
        }
        Ok(None)
    }
}
