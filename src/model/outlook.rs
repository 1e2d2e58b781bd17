//! Why the ready queue is empty.

use std::fmt;

use serde::Serialize;

use super::text::some_of;
use super::{TaskId, Timestamp};

/// How the tasks stand among which none is ready.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outlook {
    /// Whether there are some and all are closed, so that there is nothing to wait for.
    pub finished: bool,
    /// The first ten that are not. Those that only wait for others come last.
    pub waiting: Vec<Delay>,
    /// How many there are in all.
    pub total: usize,
}

/// An unclosed task that is not ready.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Delay {
    /// Which.
    pub task: TaskId,
    /// Its title, shortened.
    pub title: String,
    /// Why not.
    pub reason: DelayReason,
    /// The tasks that it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub on: Vec<TaskId>,
    /// When its claim or its deferral ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// What a task waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DelayReason {
    /// It needs a task that is closed, and whose work is not on main here.
    Unlanded,
    /// It cannot be read, or takes no more events.
    Unusable,
    /// It has a question, a blocker or a failed turn.
    Person,
    /// Its children are all closed.
    ToClose,
    /// It waits to land.
    Submitted,
    /// It was sent back, and is handed out only with a worktree.
    Returned,
    /// Somebody holds it.
    Claimed,
    /// Somebody has begun it, with no claim.
    Active,
    /// It is set aside.
    Paused,
    /// It is put off.
    Deferred,
    /// It is meant for somebody else.
    Assigned,
    /// It has a need that is not met.
    Needs,
    /// A task above it holds it back.
    Parent,
    /// It has unclosed children, which the query leaves out.
    Children,
}

display_as_json!(DelayReason);

impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |Delay { task, reason, on, .. }: &Delay| {
            let on = some_of(&Vec::from_iter(on.iter().map(TaskId::short)), 2);
            let why = match reason {
                DelayReason::Unlanded => format!("needs {on}, whose work is not on main here"),
                DelayReason::Unusable => "cannot be read or written".into(),
                DelayReason::Person => "waits for a person".into(),
                DelayReason::ToClose => "is to be closed".into(),
                DelayReason::Assigned => "is for somebody else".into(),
                DelayReason::Needs => format!("needs {on}"),
                DelayReason::Parent => "waits with its parent".into(),
                DelayReason::Children => "waits for its children".into(),
                _ => format!("is {reason}"),
            };
            format!("{} {why}", task.short())
        };
        let shown = Vec::from_iter(self.waiting.iter().take(3).map(words));
        match self.total - shown.len() {
            _ if self.finished => f.write_str("nothing is left to do"),
            _ if shown.is_empty() => f.write_str("none fits"),
            0 => f.write_str(&shown.join("; ")),
            more => write!(f, "{}; and {more} more", shown.join("; ")),
        }
    }
}
