//! From what a user typed to a task or an event.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::index::{Index, Link};
use super::{Log, Store};
use crate::error::Fault;
use crate::model::{EventId, TaskId, text};
use crate::{Error, Result};

const SHORTEST_PREFIX: usize = 4;
const MOST_CANDIDATES: usize = 10;

/// The UUIDs that begin with `prefix`, in either case and with or without hyphens.
fn id_range(prefix: &str) -> Option<RangeInclusive<[u8; 16]>> {
    let digits = prefix.replace('-', "");
    if !(SHORTEST_PREFIX..=32).contains(&digits.len())
        || !digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        return None;
    }
    let padded = |text: String| u128::from_str_radix(&text, 16).ok().map(u128::to_be_bytes);
    Some(padded(format!("{digits:0<32}"))?..=padded(format!("{digits:f<32}"))?)
}

/// The one item whose id begins with `prefix`.
pub fn pick_by_prefix<T>(
    what: &'static str,
    prefix: &str,
    items: impl Iterator<Item = T>,
    id: impl Fn(&T) -> EventId,
) -> Result<T> {
    let range = id_range(prefix);
    let mut found: Vec<_> = items
        .filter(|item| range.as_ref().is_some_and(|range| range.contains(id(item).as_bytes())))
        .collect();
    if found.len() > 1 {
        let candidates =
            found.iter().take(MOST_CANDIDATES).map(|item| id(item).to_string()).collect();
        return Err(Fault::Ambiguous { name: prefix.into(), candidates }.into());
    }
    found.pop().ok_or_else(|| Error::unknown(what, prefix))
}

pub struct FoundEvent {
    pub task: TaskId,
    pub id: EventId,
    pub kind: String,
}

impl Store {
    /// `name` is an id, a unique prefix of one, a branch, or an imported task's old id.
    pub fn find_task(&self, index: &Index, name: &str) -> Result<TaskId> {
        let by_prefix = id_range(name)
            .map(|range| index.ids_in(range, MOST_CANDIDATES))
            .transpose()?
            .unwrap_or_default();
        if let Ok(id) = name.parse()
            && (by_prefix.contains(&id) || index.is_deleted(id)?)
        {
            return Ok(id);
        }
        let mut found: BTreeSet<_> = by_prefix.into_iter().collect();
        found.extend(index.linked(Link::Origin, name)?.iter().map(|row| row.id));
        found.extend(self.latest_task(index, &self.seat_of_branch(name.as_bytes())?)?);
        if let Some(branch) = self.without_remote(name).filter(|_| found.is_empty()) {
            found.extend(self.latest_task(index, &super::Seat::remote_branch(branch))?);
        }
        if found.len() > 1 {
            let describe = |&id: &TaskId| {
                let title =
                    index.row(id).ok().flatten().map(|row| text::headline(&row.brief.title, 50));
                format!("{id} {}", title.unwrap_or_default())
            };
            return Err(Fault::Ambiguous {
                name: name.into(),
                candidates: found.iter().map(describe).collect(),
            }
            .into());
        }
        found.pop_first().ok_or_else(|| Fault::UnknownTask(name.into()).into())
    }

    /// The events whose ids begin with `prefix`, each with its task.
    pub fn events_with_prefix(&self, index: &Index, prefix: &str) -> Result<Vec<FoundEvent>> {
        let Some(range) = id_range(prefix) else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        // The index may still list events that a rewound log has dropped, so the log has the say.
        for row in index.rows_with_events_in(range.clone())? {
            let log = Log::read(index.view, row.id, row.tip)?;
            let events =
                log.history.events().filter(|(_, event)| range.contains(event.id.as_bytes()));
            found.extend(events.map(|(_, event)| FoundEvent {
                task: row.id,
                id: event.id,
                kind: event.kind().into(),
            }));
        }
        Ok(found)
    }

    /// The one event that `prefix` names, in `task` or else in any task.
    pub fn find_event(
        &self,
        index: &Index,
        task: Option<TaskId>,
        prefix: &str,
    ) -> Result<(TaskId, EventId)> {
        let found =
            self.events_with_prefix(index, prefix)?.into_iter().map(|found| (found.task, found.id));
        pick_by_prefix(
            "event",
            prefix,
            found.filter(|(owner, _)| task.is_none_or(|task| task == *owner)),
            |&(_, id)| id,
        )
    }
}
