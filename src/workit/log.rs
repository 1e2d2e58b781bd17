//! A task's events.

use serde::Serialize;

use super::Workit;
use super::write::Fallback;
use crate::Result;
use crate::git::View;
use crate::model::{Actor, CommitId, EventId, Timestamp};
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
    /// Whether `git replace` has put another commit in its place.
    pub replaced: bool,
    /// What it says, for people.
    #[serde(skip)]
    pub description: String,
}

impl Workit {
    /// A task's events, oldest first: all of them, or the newest `limit`.
    pub fn log(&self, name: Option<&str>, limit: Option<usize>) -> Result<Vec<LogEntry>> {
        self.with_log(name, |view, log| {
            let redacted: std::collections::HashSet<_> = log.graph.redacted().collect();
            let entry = |(node, event): (usize, &crate::model::StoredEvent)| {
                let data =
                    event.data().filter(|_| !redacted.contains(&event.id) || event.is_erasure());
                LogEntry {
                    id: event.id,
                    commit: CommitId::new(log.commits[node]),
                    kind: event.kind().into(),
                    at: event.at,
                    actor: event.actor(),
                    data: data.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
                    replaced: view.is_replaced(log.commits[node]),
                    description: data.map_or_else(
                        || "(redacted)".into(),
                        |json| event.change().map_or_else(|| json.into(), |c| c.describe()),
                    ),
                }
            };
            let mut entries: Vec<_> =
                log.graph.events().rev().take(limit.unwrap_or(usize::MAX)).map(entry).collect();
            entries.reverse();
            Ok(entries)
        })
    }

    pub(super) fn with_log<T>(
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
