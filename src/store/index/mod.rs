//! A disposable SQLite index of every task, with a snapshot of each one's state.

mod folded;
mod held;
mod indexer;
mod list;
mod query;
mod refresh;
mod row;
mod search;
mod totals;
mod unsynced;

use rusqlite::Connection;

pub use indexer::{Indexer, Prose, discard};
pub use list::{Filter, Listed};
pub use query::{Row, Unreadable};
pub use row::Link;
pub use search::{mention, words_of};

use crate::Error;
use crate::error::Fault;
use crate::git::View;

/// The index as it was at one moment, when it was current. Nobody waits while it is held.
pub struct Index<'a> {
    db: &'a Connection,
    pub view: View<'a>,
}

// For `?` inside the index. It is no part of the API.
#[doc(hidden)]
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Fault::Index(error.to_string()).into()
    }
}
