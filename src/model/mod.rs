//! Ids, events, their order, the fold and the rules. Nothing here does I/O.
//!
//! Writes are strict and reads are total: a rule is checked against the tip being appended to,
//! while the fold accepts any history that merging can produce.

/// Shows an enum to people by the word that JSON uses for it, so that there is one spelling.
macro_rules! display_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_json;

mod actor;
pub mod advice;
pub mod approval;
pub mod attempt;
pub mod binding;
mod change;
pub mod check_failure;
pub mod claim;
mod conflict;
pub mod decision;
pub mod details;
pub mod erasure;
mod event;
pub mod evidence;
pub mod finding;
mod graph;
mod id;
pub mod lifecycle;
pub mod limits;
pub mod notice;
pub mod obstacle;
pub mod outlook;
mod path;
pub mod planning;
mod positions;
pub mod progress;
pub mod pull_request;
mod refusal;
pub mod revert;
pub mod scope;
pub mod secrets;
pub mod stage;
mod state;
mod task;
pub mod text;
mod time;
pub mod trail;
pub mod turn;
pub mod undo;
pub mod work;

pub use actor::Actor;
pub use change::Change;
pub use conflict::{Conflict, Field};
pub use event::{Event, Malformed, StoredEvent};
pub use graph::{EventGraph, EventNode};
pub use id::{CheckoutId, CommitId, EventId, IdPrefix, InvalidId, TaskId};
pub use path::{GitPath, lossless};
pub use refusal::{Refusal, chain};
pub use state::{Brief, Record, State};
pub use task::{Counts, FormerTask, Held, Parting, Summary, Task, Waiting};
pub use time::Timestamp;
