//! The events of one task, or of all.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::Tasks;
use super::write::Fallback;
use crate::Result;
use crate::git::View;
use crate::model::{Actor, Change, CommitId, EventId, StoredEvent, TaskId, Timestamp};
use crate::store::index::Filter;
use crate::store::{LoadedTask, Log};

/// One event of a log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// Its identity.
    pub id: EventId,
    /// The commit that holds it.
    pub commit: CommitId,
    /// What sort of statement it is.
    pub kind: String,
    /// When it was written, by the writer's clock.
    pub at: Timestamp,
    /// Who wrote it.
    pub actor: Actor,
    /// What it says. `null` once it is redacted.
    pub data: serde_json::Value,
    /// The values that it overwrote, under the keys of `data`.
    pub was: Option<serde_json::Value>,
    /// Whether `git replace` has put another commit in its place.
    pub replaced: bool,
    /// What it says, for people.
    #[serde(skip)]
    pub description: String,
}

/// An event with its task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The task.
    pub task: TaskId,
    /// Its present title.
    pub title: String,
    /// The event.
    #[serde(flatten)]
    pub event: LogEntry,
}

impl Tasks {
    pub fn log(&self, name: Option<&str>, limit: Option<usize>) -> Result<Vec<LogEntry>> {
        self.log_since(name, None, limit)
    }

    pub fn log_since(
        &self,
        name: Option<&str>,
        since: Option<Timestamp>,
        limit: Option<usize>,
    ) -> Result<Vec<LogEntry>> {
        self.with_log(name, |view, log| Ok(entries(view, log, since, limit)))
    }

    pub fn activity(
        &self,
        since: Option<Timestamp>,
        limit: Option<usize>,
    ) -> Result<Vec<Activity>> {
        let filter = Filter { with_closed: true, changed_since: since, limit, ..Filter::default() };
        self.store.index(|index| {
            let (mut all, mut floor) = (Vec::new(), since);
            for row in index.list(&filter, self.now())?.rows {
                if floor.is_some_and(|floor| row.brief.updated_at < floor) {
                    break;
                }
                let log = Log::outline(index.view, row.id, row.tip)?;
                let (task, title) = (row.id, row.brief.title);
                let events = entries(index.view, &log, floor, limit).into_iter().rev();
                all.extend(events.map(|event| Activity { task, title: title.clone(), event }));
                if let Some(limit) = limit.filter(|&limit| all.len() >= limit) {
                    all.sort_by_key(|it| Reverse(it.event.at));
                    all.truncate(limit);
                    floor = all.last().map(|it| it.event.at);
                }
            }
            all.sort_by_key(|it| Reverse(it.event.at));
            all.reverse();
            Ok(all)
        })
    }

    pub fn with_log<T>(
        &self,
        name: Option<&str>,
        read: impl Fn(View, &Log) -> Result<T>,
    ) -> Result<T> {
        let checkout = self.store.bindings().here()?;
        let LoadedTask { id, tip, .. } =
            self.store.index(|index| self.load(index, &checkout, name, Fallback::LastClosed))?;
        self.repo().interpreted(|view| read(view, &Log::read_whole(view, id, tip)?))
    }
}

pub fn entries(
    view: View,
    log: &Log,
    since: Option<Timestamp>,
    limit: Option<usize>,
) -> Vec<LogEntry> {
    let recent =
        log.graph.events().rev().filter(|(_, event)| since.is_none_or(|it| event.at >= it));
    let shown: Vec<_> = recent.take(limit.unwrap_or(usize::MAX)).collect();
    let redacted: HashSet<_> = log.graph.redacted().collect();
    let mut overwritten = overwritten(log, shown.iter().map(|(_, event)| *event));
    let entry = |(node, event): (usize, &StoredEvent)| {
        let data = event.data().filter(|_| !redacted.contains(&event.id) || event.is_erasure());
        let (was, with_old) = data.and(overwritten.remove(&event.id)).unzip();
        let words = |json: &str| event.change().map_or_else(|| json.into(), |it| it.describe());
        LogEntry {
            id: event.id,
            commit: CommitId::new(log.commits[node]),
            kind: event.kind().into(),
            at: event.at,
            actor: event.actor(),
            data: data.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
            was: was.and_then(|old| serde_json::to_value(old).ok()),
            replaced: view.is_replaced(log.commits[node]),
            description: with_old.or(data.map(words)).unwrap_or_else(|| "(redacted)".into()),
        }
    };
    shown.into_iter().rev().map(entry).collect()
}

/// What each of `events` overwrote. That takes a fold, which most pages of a log do not need.
fn overwritten<'a>(
    log: &Log,
    events: impl Iterator<Item = &'a StoredEvent>,
) -> HashMap<EventId, (Change, String)> {
    let may_overwrite = |event: &&StoredEvent| match &*event.kind() {
        "note" => event.data().is_some_and(|data| data.contains("\"next\"")),
        kind => kind == "edited" || kind == "planned",
    };
    let wanted: HashSet<_> = events.filter(may_overwrite).map(|event| event.id).collect();
    let mut found = HashMap::new();
    if !wanted.is_empty() {
        log.graph.fold_showing(|event, before| {
            // What a task is opened with has replaced nothing.
            if wanted.contains(&event.id) && event.at != before.brief.created_at {
                let old = event.change().and_then(|change| change.overwritten(before));
                found.extend(old.map(|old| (event.id, old)));
            }
        });
    }
    found
}
