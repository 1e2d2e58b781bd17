//! The envelope `{v, id, task, at, actor, kind, data}` around a change.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Actor, Change, EventId, Refusal, TaskId, Timestamp, limits, text};

/// The stored format that this build writes, and the highest that it understands.
const VERSION: u64 = 1;

/// One statement about a task.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: EventId,
    pub task: TaskId,
    pub at: Timestamp,
    pub actor: Actor,
    pub change: Change,
}

impl Event {
    /// The event as one line of JSON.
    pub fn to_json(&self) -> Result<String, Refusal> {
        #[derive(Serialize)]
        struct Wire<'a> {
            v: u64,
            id: EventId,
            task: TaskId,
            at: Timestamp,
            actor: &'a Actor,
            kind: &'a str,
            data: &'a Change,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            critical: bool,
        }
        let Self { id, task, at, ref actor, change: ref data } = *self;
        let (kind, critical) = (data.kind(), data.is_critical());
        let wire = Wire { v: VERSION, id, task, at, actor, kind, data, critical };
        let json = text::defuse_json(&serde_json::to_string(&wire).expect("all keys are strings"))
            .into_owned();
        limits::check_bytes("event", json.len(), limits::EVENT_BYTES)?;
        Ok(json)
    }
}

/// Why a commit's JSON is not an event of its task.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("its event is longer than the limit of {} bytes", limits::EVENT_BYTES)]
    TooLarge,
    #[error("its event nests deeper than the limit of {} levels", limits::NESTING)]
    TooDeep,
    #[error("its event is not valid: {0}")]
    Json(#[from] serde_json::Error),
    #[error("its event belongs to task {0}")]
    OtherTask(TaskId),
    #[error("its event is in format {0}")]
    Newer(u64),
}

/// An event as it was read. The JSON is kept whole, so unknown kinds and fields survive.
#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub id: EventId,
    pub at: Timestamp,
    json: Box<str>,
    /// The kind and the data, as ranges of `json`: a long log is held in memory all at once.
    actor: Span,
    kind: Span,
    data: Option<Span>,
    needs_newer_reader: bool,
    /// The length of the JSON as it is stored, which is that of `json` unless it is abridged.
    bytes: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Span(u32, u32);

#[derive(Deserialize)]
struct Envelope<'a> {
    v: u64,
    id: EventId,
    task: TaskId,
    at: Timestamp,
    #[serde(borrow)]
    actor: Option<&'a RawValue>,
    #[serde(borrow)]
    kind: &'a RawValue,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(default)]
    critical: Value,
}

impl StoredEvent {
    /// Reads an event and the task that it names.
    pub fn parse(json: &str) -> Result<(TaskId, Self), Malformed> {
        if json.len() > limits::EVENT_BYTES {
            return Err(Malformed::TooLarge);
        }
        if limits::nests_too_deep(json) {
            return Err(Malformed::TooDeep);
        }
        let envelope: Envelope = serde_json::from_str(json).map_err(|error| {
            let version = serde_json::from_str::<Value>(json).ok().and_then(|v| v["v"].as_u64());
            version.filter(|&v| v > VERSION).map_or(error.into(), Malformed::Newer)
        })?;
        let kind = unquote(envelope.kind.get())?;
        let is_critical = envelope.critical == true && !Change::is_known(&kind);
        let span = |part: &RawValue| {
            let start = part.get().as_ptr() as usize - json.as_ptr() as usize;
            Span(start as u32, (start + part.get().len()) as u32)
        };
        let stored = Self {
            id: envelope.id,
            at: envelope.at,
            json: json.into(),
            actor: envelope.actor.map(span).unwrap_or_default(),
            kind: span(envelope.kind),
            data: envelope.data.map(span),
            needs_newer_reader: envelope.v > VERSION || is_critical,
            bytes: json.len() as u32,
        };
        Ok((envelope.task, stored))
    }

    /// Reads an event that must belong to `task`.
    pub fn parse_for(task: TaskId, json: &str) -> Result<Self, Malformed> {
        match Self::parse(json)? {
            (named, event) if named == task => Ok(event),
            (named, _) => Err(Malformed::OtherTask(named)),
        }
    }

    fn part(&self, Span(start, end): Span) -> &str {
        &self.json[start as usize..end as usize]
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn kind(&self) -> Cow<'_, str> {
        unquote(self.part(self.kind)).expect("checked on parsing")
    }

    /// An actor of another shape reads as a name, or as nobody: it is no reason to lose the event.
    pub fn actor(&self) -> Actor {
        let json = self.part(self.actor);
        serde_json::from_str(json).unwrap_or_else(|_| Actor {
            name: serde_json::from_str(json).unwrap_or_default(),
            ..Actor::default()
        })
    }

    /// The data as JSON, unless it was redacted.
    pub fn data(&self) -> Option<&str> {
        self.data.map(|span| self.part(span))
    }

    /// What the event says, if this build understands it.
    pub fn change(&self) -> Option<Change> {
        Change::parse(&self.kind(), self.data()?).filter(|_| !self.needs_newer_reader)
    }

    /// Whether writing after this event could break a rule that this build does not know.
    pub fn needs_newer_reader(&self) -> bool {
        self.needs_newer_reader
    }

    /// Whether a log may begin with it. One that we cannot read might.
    pub fn opens_a_log(&self) -> bool {
        self.kind() == "opened" || self.is_tombstone() || self.needs_newer_reader
    }

    /// Refuses text past a limit. Other rules bind only the writer.
    pub fn check_limits(&self) -> Result<(), Refusal> {
        let may_be_too_long = self.data().is_some_and(|data| data.len() > limits::NAME_CHARS);
        match may_be_too_long.then(|| self.change()).flatten().map(|change| change.check()) {
            Some(Err(refusal @ Refusal::TooLarge { .. })) => Err(refusal),
            _ => Ok(()),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.into()
    }

    pub fn is_abridged(&self) -> bool {
        self.json.len() as u64 != self.bytes()
    }

    /// The event within a few thousand bytes: with its texts and lists cut short, or failing
    /// that as a redaction would leave it.
    pub fn abridged(self) -> Self {
        if self.json.len() <= limits::SMALL_EVENT_BYTES {
            return self;
        }
        let mut event: Value = serde_json::from_str(&self.json).unwrap_or_default();
        let known = ["v", "id", "task", "at", "actor", "kind", "data", "critical"];
        event
            .as_object_mut()
            .into_iter()
            .for_each(|event| event.retain(|key, _| known.contains(&&**key)));
        text::shorten_json(&mut event, limits::NAME_CHARS, 8);
        for dispensable in ["data", "actor"] {
            if event.to_string().len() > limits::SMALL_EVENT_BYTES {
                event[dispensable] = Value::Null;
            }
        }
        match Self::parse(&event.to_string()) {
            Ok((_, short)) => Self { bytes: self.bytes, ..short },
            Err(_) => self,
        }
    }

    /// What a redaction leaves: six keys in a fixed order, each with its value's bytes unchanged.
    pub fn stripped_json(&self) -> String {
        let members: std::collections::HashMap<Cow<str>, &RawValue> =
            serde_json::from_str(&self.json).unwrap_or_default();
        let kept = ["v", "id", "task", "at", "actor", "kind"]
            .iter()
            .filter_map(|&key| Some(format!("\"{key}\":{}", members.get(key)?.get())));
        format!("{{{}}}", kept.collect::<Vec<_>>().join(","))
    }
}

fn unquote(json: &str) -> serde_json::Result<Cow<'_, str>> {
    let borrowed = serde_json::from_str::<&str>(json).map(Cow::Borrowed);
    borrowed.or_else(|_| serde_json::from_str::<String>(json).map(Cow::Owned))
}
