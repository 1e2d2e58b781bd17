//! Why a write was not made.

use super::lifecycle::{Status, Unmet};
use super::{Actor, CommitId, TaskId, Timestamp};

/// A rule that a write would break. Nothing is written on a refusal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum Refusal {
    #[error("the {what} is empty")]
    Blank { what: &'static str },
    #[error("the {what} is longer than the limit of {limit} {unit}")]
    TooLarge { what: &'static str, limit: usize, unit: &'static str },
    #[error("the task's events are at the limit of {} MiB in all", super::limits::LOG_BYTES >> 20)]
    LogFull,
    #[error("cannot {action} a task that is {status}")]
    Transition { action: &'static str, status: Status },
    #[error("task {} already belongs to this checkout", .holder.short())]
    KeyHeld { holder: TaskId },
    #[error("the task is not ready to close: {}", list(.0))]
    Unmet(Vec<Unmet>),
    #[error("the task is submitted, and main does not have its work")]
    InQueue,
    #[error("{reason}")]
    StaleTurn { reason: String },
    #[error("a turn's ref {reason}")]
    TurnRef { reason: &'static str },
    #[error("the task is claimed by {holder} until {until}")]
    Claimed { holder: Box<Actor>, until: Timestamp },
    #[error("that would make a cycle: {}", chain(.0))]
    Cycle(Vec<TaskId>),
    #[error("that {what} is already {state}")]
    Settled { what: &'static str, state: &'static str },
    #[error("the checkout or session that did the work cannot {action} it")]
    OwnWork { action: &'static str },
    #[error("that {what} is on task {}, which a task of yours builds on", .task.short())]
    OnBase { what: &'static str, task: TaskId },
    #[error("task {} above it is paused or stopped, which holds work of yours back", .halted.short())]
    HeldAbove { halted: TaskId },
    #[error("there is nothing to {action}: the task has no branch of its own here")]
    NoBranch { action: &'static str },
    #[error("its change at {} is not the one that this checkout last showed, at {}", .now.short(), .seen.short())]
    Unseen { task: TaskId, seen: CommitId, now: CommitId },
    #[error("{} is what would land, and not {}", .now.short(), .named.short())]
    OtherCommit { task: TaskId, named: CommitId, now: CommitId },
    #[error("the task has a newer commit than the one that was read")]
    Outdated,
    #[error("an agent that `run` has started cannot {action}")]
    InRun { action: String },
    #[error("the task is no longer there to be worked on")]
    NotDue,
    #[error("the task has not landed")]
    NotLanded,
    #[error("{what} has no opposite")]
    NoOpposite { what: &'static str, hint: &'static str },
    #[error("that cannot be undone, since the task's {0} has changed again")]
    ChangedSince(&'static str),
    #[error("an erasure cannot be redacted")]
    RedactErasure,
    #[error("that event holds only ids and names, and the gate relies on it")]
    RedactFact,
}

fn list(unmet: &[Unmet]) -> String {
    unmet.iter().map(Unmet::to_string).collect::<Vec<_>>().join("; ")
}

/// Tasks of which each waits for the next.
pub fn chain(tasks: &[TaskId]) -> String {
    tasks.iter().map(TaskId::short).collect::<Vec<_>>().join(" waits for ")
}
