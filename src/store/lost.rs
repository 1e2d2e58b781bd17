//! Remembers the tasks whose refs git deleted or rewound, for as long as their events are missing.

use super::{Log, Store};
use crate::model::{EventId, Record, TaskId};

const FILE: &str = "lost-events";

/// How far a log had got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    count: u64,
    last: EventId,
}

impl Extent {
    pub fn of(record: &Record) -> Option<Self> {
        Some(Self { count: record.event_count, last: record.last_event? })
    }

    pub fn is_within(self, record: &Record, mut events: impl Iterator<Item = EventId>) -> bool {
        record.deleted || (record.event_count >= self.count && events.any(|id| id == self.last))
    }
}

impl Store {
    pub(super) fn note_lost(&self, lost: &[(TaskId, Extent)]) {
        if !lost.is_empty() {
            self.write_lost(self.read_lost().iter().chain(lost));
        }
    }

    /// The tasks that once held events which they no longer do.
    pub fn lost_tasks(&self) -> Vec<TaskId> {
        let mut lost = self.read_lost();
        let noted = lost.len();
        lost.retain(|&(task, extent)| {
            let tip = self.tip(task).ok().flatten().and_then(|target| target.id());
            let log = tip.and_then(|tip| Log::read(self.raw(), task, tip).ok());
            !log.is_some_and(|log| {
                extent
                    .is_within(&log.history.fold().record, log.history.events().map(|(_, e)| e.id))
            })
        });
        if lost.len() != noted {
            self.write_lost(lost.iter());
        }
        let tasks: std::collections::BTreeSet<_> = lost.into_iter().map(|(task, _)| task).collect();
        tasks.into_iter().collect()
    }

    pub fn forget_lost(&self) {
        self.write_local(FILE, "");
    }

    fn read_lost(&self) -> Vec<(TaskId, Extent)> {
        let parse = |line: &str| {
            let [task, count, last] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((
                task.parse().ok()?,
                Extent { count: count.parse().ok()?, last: last.parse().ok()? },
            ))
        };
        self.read_local(FILE).lines().filter_map(parse).collect()
    }

    fn write_lost<'a>(&self, lost: impl Iterator<Item = &'a (TaskId, Extent)>) {
        let lines: std::collections::BTreeSet<_> =
            lost.map(|(task, Extent { count, last })| format!("{task} {count} {last}\n")).collect();
        self.write_local(FILE, &lines.into_iter().collect::<String>());
    }
}
