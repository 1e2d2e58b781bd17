//! What a task is: its title, body, priority, scope, labels, parent, needs and origin.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use super::change::{Context, Kind};
use super::{Field, Refusal, State, TaskId, limits, text};

/// From 0, the most urgent, to 4. The default is 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Priority(u8);

/// A priority outside 0 to 4.
#[derive(Debug, thiserror::Error)]
#[error("a priority is a number from 0 (most urgent) to 4")]
#[non_exhaustive]
pub struct InvalidPriority;

impl Default for Priority {
    fn default() -> Self {
        Self(2)
    }
}

impl TryFrom<u8> for Priority {
    type Error = InvalidPriority;

    fn try_from(level: u8) -> Result<Self, InvalidPriority> {
        (level <= 4).then_some(Self(level)).ok_or(InvalidPriority)
    }
}

impl From<Priority> for u8 {
    fn from(priority: Priority) -> u8 {
        priority.0
    }
}

impl FromStr for Priority {
    type Err = InvalidPriority;

    fn from_str(text: &str) -> Result<Self, InvalidPriority> {
        let digits = text.strip_prefix(['p', 'P']).unwrap_or(text);
        digits.parse::<u8>().map_err(|_| InvalidPriority)?.try_into()
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "P{}", self.0)
    }
}

/// Where an imported task came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The other tool.
    pub system: String,
    /// The task's id there, which still finds it.
    pub id: String,
}

impl Origin {
    /// What finds the task: the id, and its short form where the other tool has one.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let short = match self.system.as_str() {
            "git-bug" => self.id.get(..7),
            "markdown" | "github" => self.id.rsplit_once('#').map(|(_, short)| short),
            _ => None,
        };
        [self.id.as_str()].into_iter().chain(short)
    }
}

fn check_title(title: &str) -> Result<(), Refusal> {
    limits::check_present("title", title)?;
    limits::check_chars("title", title, limits::TITLE_CHARS)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opened {
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
}

impl Kind for Opened {
    fn apply(self, state: &mut State, event: &Context) {
        state.record.is_proposed |= event.actor.mark().is_some();
        let body = Some(self.body).filter(|body| !body.is_empty());
        Edited { title: Some(self.title), body, ..Edited::default() }.apply(state, event);
    }

    fn describe(&self) -> String {
        self.title.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        check_title(&self.title)
    }
}

/// Sets the fields that are present and leaves the others alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edited {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// `null` takes the parent away.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub parent: Option<Option<TaskId>>,
}

/// Tells a `null` from a key that is absent.
pub(super) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    value: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(value).map(Some)
}

impl Edited {
    /// Drops what would change nothing. Setting a field to its value still settles a conflict.
    pub fn news_to(self, state: &State) -> Option<Self> {
        let State { brief, record, .. } = state;
        let disputed = |field| record.is_disputed(field);
        let edit = Self {
            title: self.title.filter(|new| *new != brief.title || disputed(Field::Title)),
            body: self.body.filter(|new| *new != record.body || disputed(Field::Body)),
            priority: self
                .priority
                .filter(|new| *new != brief.priority || disputed(Field::Priority)),
            scope: self.scope.filter(|new| *new != record.scope || disputed(Field::Scope)),
            parent: self.parent.filter(|&new| {
                let is_held_elsewhere = record.held_under.values().any(|&it| Some(it) != new);
                new != brief.parent || disputed(Field::Parent) || is_held_elsewhere
            }),
        };
        (edit != Self::default()).then_some(edit)
    }

    /// The same fields, with the values that they have in `state`.
    pub fn as_in(&self, State { brief, record, .. }: &State) -> Self {
        Self {
            title: self.title.as_ref().map(|_| brief.title.clone()),
            body: self.body.as_ref().map(|_| record.body.clone()),
            priority: self.priority.and(Some(brief.priority)),
            scope: self.scope.as_ref().map(|_| record.scope.clone()),
            parent: self.parent.and(Some(brief.parent)),
        }
    }

    /// The name of each field that it sets, with the value in words.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
        let fields = [
            ("title", self.title.clone()),
            ("body", self.body.as_ref().map(|body| text::headline(body, 60))),
            ("priority", self.priority.map(|priority| priority.to_string())),
            ("scope", self.scope.as_ref().map(|scope| scope.join(" "))),
            ("parent", self.parent.map(|id| id.map(|id| id.short()).unwrap_or_default())),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, or_none(value?)))).collect()
    }
}

/// Each field with its value, and with the one in `old` if that is another.
pub(super) fn list_fields(new: Vec<(&str, String)>, old: Vec<(&str, String)>) -> String {
    let mut old = old.into_iter().map(|(_, value)| value);
    let field = |(name, value): (&str, String)| match old.next().filter(|old| *old != value) {
        Some(old) => format!("{name}: {old} → {value}"),
        None => format!("{name}: {value}"),
    };
    new.into_iter().map(field).collect::<Vec<_>>().join(", ")
}

impl Kind for Edited {
    fn apply(self, state: &mut State, event: &Context) {
        if self.title.is_some() || self.body.is_some() {
            state.note_guidance(event, false);
        }
        if let Some(title) = self.title {
            state.set(Field::Title, &title, event);
            state.brief.title = title;
        }
        if let Some(body) = self.body {
            state.set(Field::Body, &body, event);
            state.record.body = body;
        }
        if let Some(priority) = self.priority {
            state.set(Field::Priority, priority, event);
            state.brief.priority = priority;
        }
        if let Some(scope) = self.scope {
            state.set(Field::Scope, &scope, event);
            state.record.scope = scope;
        }
        if let Some(parent) = self.parent {
            state.set(Field::Parent, parent, event);
            state.brief.parent = parent;
            state.record.held_under.retain(|&id, _| !(event.has_seen)(id));
        }
    }

    fn describe(&self) -> String {
        let parent = |parent: Option<TaskId>| parent.map_or("none".into(), |id| id.short());
        let parts = [
            self.title.as_ref().map(|title| format!("title: {title}")),
            self.body.as_ref().map(|_| "body".into()),
            self.priority.map(|priority| format!("priority: {priority}")),
            self.scope.as_ref().map(|scope| format!("scope: {}", scope.join(" "))),
            self.parent.map(|id| format!("parent: {}", parent(id))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn check(&self) -> Result<(), Refusal> {
        self.title.as_deref().map_or(Ok(()), check_title)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Labeled {
    pub label: String,
}

impl Kind for Labeled {
    fn apply(self, state: &mut State, _: &Context) {
        state.brief.labels.insert(self.label);
    }

    fn describe(&self) -> String {
        self.label.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_name("label", &self.label)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unlabeled {
    pub label: String,
}

impl Kind for Unlabeled {
    fn apply(self, state: &mut State, _: &Context) {
        state.brief.labels.remove(&self.label);
    }

    fn describe(&self) -> String {
        self.label.clone()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NeedAdded {
    pub task: TaskId,
}

impl Kind for NeedAdded {
    fn apply(self, state: &mut State, _: &Context) {
        state.brief.needs.insert(self.task);
    }

    fn describe(&self) -> String {
        self.task.short()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NeedRemoved {
    pub task: TaskId,
}

impl Kind for NeedRemoved {
    fn apply(self, state: &mut State, _: &Context) {
        state.brief.needs.remove(&self.task);
    }

    fn describe(&self) -> String {
        self.task.short()
    }
}

/// One version of a record in another tool. The record itself is the event's attachment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Imported {
    pub system: String,
    pub id: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub heading: bool,
}

impl Kind for Imported {
    fn apply(self, state: &mut State, _: &Context) {
        state.brief.is_heading = self.heading;
        state.brief.origin = Some(Origin { system: self.system, id: self.id });
    }

    fn describe(&self) -> String {
        format!("{} {}", self.system, self.id)
    }
}
