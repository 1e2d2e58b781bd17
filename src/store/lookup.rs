//! From what a user typed to a task or an event.

use std::collections::BTreeSet;

use super::index::{Index, Link};
use super::{CheckoutBinding, Log, Store};
use crate::error::{Candidate, Fault};
use crate::model::{EventId, IdPrefix, TaskId, text};
use crate::{Error, Result};

const MOST_CANDIDATES: usize = 10;

/// The one item whose id begins with `typed`.
pub fn pick_by_prefix<T, Id: std::fmt::Display>(
    what: &'static str,
    typed: &str,
    items: impl Iterator<Item = T>,
    id: impl Fn(&T) -> Id,
) -> Result<T> {
    let prefix = IdPrefix::parse(typed).ok_or_else(|| Error::unknown(what, typed))?;
    let mut found: Vec<_> = items.filter(|item| prefix.matches(&id(item))).collect();
    if found.len() > 1 {
        let candidates = found.iter().take(MOST_CANDIDATES).map(id).map(Candidate::new).collect();
        return Err(Fault::Ambiguous { name: typed.into(), candidates }.into());
    }
    found.pop().ok_or_else(|| Error::unknown(what, typed))
}

pub struct FoundEvent {
    pub task: TaskId,
    pub id: EventId,
    pub kind: String,
}

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    store: &'a Store,
    index: &'a Index<'a>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(store: &'a Store, index: &'a Index) -> Self {
        Self { store, index }
    }

    /// `name` is an id, a unique prefix of one, a branch, or an imported task's old id.
    pub fn task(self, name: &str) -> Result<TaskId> {
        self.only_one(name, self.tasks(name)?)?
            .ok_or_else(|| Fault::UnknownTask(name.into()).into())
    }

    /// Refuses a `name` that may mean each of several tasks.
    pub fn only_one(self, name: &str, mut found: BTreeSet<TaskId>) -> Result<Option<TaskId>> {
        if found.len() > 1 {
            let candidates = found.iter().map(|&id| self.candidate(id)).collect::<Result<_>>()?;
            return Err(Fault::Ambiguous { name: name.into(), candidates }.into());
        }
        Ok(found.pop_first())
    }

    /// All that `name` may mean.
    pub fn tasks(self, name: &str) -> Result<BTreeSet<TaskId>> {
        let (index, bindings) = (self.index, self.store.bindings());
        let by_prefix = match IdPrefix::parse(name).and_then(|prefix| prefix.uuids()) {
            Some(range) => index.ids_in(range, MOST_CANDIDATES)?,
            None => Vec::new(),
        };
        if let Ok(id) = name.parse()
            && (by_prefix.contains(&id) || index.is_deleted(id)?)
        {
            return Ok([id].into());
        }
        let mut found: BTreeSet<_> = by_prefix.into_iter().collect();
        found.extend(index.linked(Link::Origin, name)?.iter().map(|row| row.id));
        found.extend(bindings.tasks_called(index, &bindings.of_branch(name.as_bytes())?)?);
        if let Some(branch) = self.store.remotes().branch_of(name).filter(|_| found.is_empty()) {
            found.extend(bindings.tasks_called(index, &CheckoutBinding::remote_branch(branch))?);
        }
        Ok(found)
    }

    fn candidate(self, task: TaskId) -> Result<Candidate> {
        let title = self.index.row(task)?.map(|row| text::headline(&row.brief.title, 50));
        Ok(Candidate { title, ..Candidate::new(task) })
    }

    /// The events whose ids begin with `typed`, each with its task.
    pub fn events(self, typed: &str) -> Result<Vec<FoundEvent>> {
        let range = IdPrefix::parse(typed).and_then(|prefix| prefix.uuids());
        let Some(range) = range else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        // The index may still list events that a rewound log has dropped, so the log has the say.
        for row in self.index.rows_with_events_in(range.clone())? {
            let log = Log::outline(self.index.view, row.id, row.tip)?;
            let events =
                log.graph.events().filter(|(_, event)| range.contains(event.id.as_bytes()));
            found.extend(events.map(|(_, event)| FoundEvent {
                task: row.id,
                id: event.id,
                kind: event.kind().into(),
            }));
        }
        Ok(found)
    }

    /// The one event that `typed` names, in `task` or else in any task.
    pub fn event(self, task: Option<TaskId>, typed: &str) -> Result<(TaskId, EventId)> {
        let found = self.events(typed)?.into_iter().map(|found| (found.task, found.id));
        let found = found.filter(|(owner, _)| task.is_none_or(|task| task == *owner));
        pick_by_prefix("event", typed, found, |&(_, id)| id)
    }
}
