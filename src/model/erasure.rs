//! The events that take other events away.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{Change, EventId, State, StoredEvent};

impl Change {
    pub fn is_erasure(&self) -> bool {
        matches!(self, Self::Redacted(_) | Self::Deleted(_))
    }
}

impl StoredEvent {
    pub fn is_erasure(&self) -> bool {
        matches!(&*self.kind(), "redacted" | "deleted") && self.change().is_some()
    }

    pub fn is_tombstone(&self) -> bool {
        self.kind() == "deleted" && self.change().is_some()
    }
}

/// Names an event whose data every clone strips.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redacted {
    pub event: EventId,
}

impl Kind for Redacted {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.redacted.insert(self.event);
    }

    fn describe(&self) -> String {
        self.event.short()
    }
}

/// A tombstone: a root commit that beats any history of its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deleted {}

impl Kind for Deleted {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.deleted = true;
    }

    fn describe(&self) -> String {
        String::new()
    }
}
