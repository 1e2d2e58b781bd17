//! Remembers the tasks whose refs git deleted or rewound, for as long as their events are missing.

use super::{LocalFiles, Log, TaskRefs};
use crate::git::{Repo, View};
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

#[derive(Clone, Copy)]
pub struct LostEvents<'a> {
    repo: &'a Repo,
    tasks: TaskRefs<'a>,
}

impl<'a> LostEvents<'a> {
    pub(super) fn new(repo: &'a Repo, tasks: TaskRefs<'a>) -> Self {
        Self { repo, tasks }
    }

    fn files(&self) -> LocalFiles<'a> {
        LocalFiles::new(self.repo)
    }

    pub(super) fn note(&self, lost: &[(TaskId, Extent)]) {
        if !lost.is_empty() {
            self.write(self.read().iter().chain(lost));
        }
    }

    /// The tasks that once held events which they no longer do.
    pub fn tasks(&self) -> Vec<TaskId> {
        let mut lost = self.read();
        let noted = lost.len();
        lost.retain(|&(task, extent)| {
            let tip = self.tasks.tip(task).ok().flatten().and_then(|target| target.id());
            let log =
                tip.and_then(|tip| Log::outline(View::raw(&self.repo.objects), task, tip).ok());
            !log.is_some_and(|log| {
                extent.is_within(&log.graph.fold().record, log.graph.events().map(|(_, e)| e.id))
            })
        });
        if lost.len() != noted {
            self.write(lost.iter());
        }
        let tasks: std::collections::BTreeSet<_> = lost.into_iter().map(|(task, _)| task).collect();
        tasks.into_iter().collect()
    }

    pub fn forget(&self) {
        self.files().write(FILE, "");
    }

    fn read(&self) -> Vec<(TaskId, Extent)> {
        let parse = |line: &str| {
            let [task, count, last] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((
                task.parse().ok()?,
                Extent { count: count.parse().ok()?, last: last.parse().ok()? },
            ))
        };
        self.files().read(FILE).lines().filter_map(parse).collect()
    }

    fn write<'l>(&self, lost: impl Iterator<Item = &'l (TaskId, Extent)>) {
        let lines: std::collections::BTreeSet<_> =
            lost.map(|(task, Extent { count, last })| format!("{task} {count} {last}\n")).collect();
        self.files().write(FILE, &lines.into_iter().collect::<String>());
    }
}
