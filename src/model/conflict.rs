//! Values that lost to a concurrent edit.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::Context;
use super::{Actor, EventId, Record, State, Timestamp};

/// How many concurrent values of one field are remembered, which bounds the cost of the fold.
const RIVALS: usize = 16;

/// A part of a task that holds one value at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the field of the same name")]
pub enum Field {
    Title,
    Body,
    Priority,
    Scope,
    Parent,
    Next,
    Status,
    Binding,
    Claim,
    Assignee,
    Type,
    Due,
    Defer,
}

display_as_json!(Field);

/// A value that lost. It is shown until someone sets the field again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conflict {
    /// What was set.
    pub field: Field,
    /// The value that lost.
    pub value: Value,
    /// The event that set it.
    pub event: EventId,
    /// Who set it.
    pub actor: Actor,
    /// When they set it.
    pub at: Timestamp,
}

impl Conflict {
    pub(super) fn new(field: Field, value: impl Serialize, event: &Context) -> Self {
        let value = serde_json::to_value(value).expect("all keys are strings");
        Self { field, value, event: event.id, actor: event.actor.clone(), at: event.at }
    }
}

impl Record {
    pub fn is_disputed(&self, field: Field) -> bool {
        self.conflicts.iter().any(|conflict| conflict.field == field)
    }
}

impl State {
    /// Notes that `event` sets `field`: the values that it had not seen become conflicts.
    pub(super) fn set(&mut self, field: Field, value: impl Serialize, event: &Context) {
        let setting = Conflict::new(field, value, event);
        self.settings.retain(|earlier| {
            // Two imports are versions of one record, wherever each was read.
            let both_imported = earlier.actor.source.is_some() && event.actor.source.is_some();
            earlier.field != field || !(both_imported || (event.has_seen)(earlier.event))
        });
        self.settle(field);
        let rivals = self.settings.iter().filter(|earlier| earlier.field == field);
        let has_room = rivals.clone().count() < RIVALS;
        let losers = rivals.filter(|rival| rival.value != setting.value);
        self.record.conflicts.extend(losers.cloned());
        if has_room {
            self.settings.push(setting);
        }
    }

    /// Forgets a setting that was taken back, so that it conflicts with nothing.
    pub(super) fn withdraw(&mut self, field: Field, event: EventId) {
        for list in [&mut self.settings, &mut self.record.conflicts] {
            list.retain(|setting| (setting.field, setting.event) != (field, event));
        }
    }

    pub(super) fn settle(&mut self, field: Field) {
        self.record.conflicts.retain(|conflict| conflict.field != field);
    }
}
