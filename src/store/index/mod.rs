//! A disposable SQLite index of every task, with a snapshot of each one's state.
//!
//! It is brought up to date before every use, from whichever refs have moved. A reader that cannot
//! have the file at once works on a copy in memory and saves nothing.

mod folded;
mod list;
mod query;
mod refresh;
mod row;
mod search;
mod totals;

use std::path::PathBuf;

use rusqlite::Connection;

pub use list::Filter;
pub use query::{Row, Unreadable};
use refresh::{Applied, Plan};
pub use row::Link;

use super::Store;
use super::cache_file::{CacheFile, Opened, SetAside};
use crate::error::Fault;
use crate::git::View;
use crate::{Error, Result};

/// The index while it is current. It holds a lock on the file, so it must not be kept for long.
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

/// Whether the words of each task have to be current too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prose {
    Skipped,
    Current,
}

#[derive(Default)]
pub struct Indexer {
    last_index: std::cell::Cell<Option<SetAside>>,
}

fn index_path(store: &Store) -> PathBuf {
    store.local().cache_dir().join("index.sqlite")
}

pub fn discard(store: &Store) {
    let _ = std::fs::remove_file(index_path(store));
}

impl Indexer {
    pub fn answer<T>(
        &self,
        store: &Store,
        prose: Prose,
        mut query: impl FnMut(&Index) -> Result<T>,
    ) -> Result<T> {
        let with_text = prose == Prose::Current;
        let is_index_fault = |result: &Result<_>| {
            result.as_ref().is_err_and(|error| matches!(error.fault(), Fault::Index(_)))
        };
        store.repo.interpreted(|view| {
            let mut may_save = true;
            match self
                .last_index
                .take()
                .map_or_else(|| CacheFile::open(&index_path(store)), SetAside::reopen)
            {
                Opened::Usable(mut file) => {
                    match self
                        .answer_from(store, &mut file, view, with_text, &mut query)
                        .transpose()
                    {
                        Some(answer) if !is_index_fault(&answer) => {
                            // A failed update may have left its transaction open.
                            self.last_index
                                .set(file.db.is_autocommit().then(|| file.set_aside()).flatten());
                            return answer;
                        }
                        _ => {}
                    }
                }
                Opened::Busy => may_save = false,
                Opened::Unusable => {}
            }
            if let Some(file) =
                may_save.then(|| CacheFile::create(&index_path(store), store.repo.disk)).flatten()
            {
                let built =
                    refresh::build(store, view, &file.db, with_text).map(|()| file.publish());
                let answer = built.and_then(|db| query(&Index { db: &db.db, view }));
                if !is_index_fault(&answer) {
                    return answer;
                }
            }
            let db = Connection::open_in_memory()?;
            refresh::build(store, view, &db, with_text)?;
            query(&Index { db: &db, view })
        })
    }

    /// `None` if the index has to be built anew.
    fn answer_from<T>(
        &self,
        store: &Store,
        file: &mut CacheFile,
        view: View,
        with_text: bool,
        query: &mut impl FnMut(&Index) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(plan) = Plan::new(store, view, &file.db, with_text)? else { return Ok(None) };
        if plan.is_empty() {
            return query(&Index { db: &file.db, view }).map(Some);
        }
        let Some(may_write) = file.try_to_write(plan.changes_answers()) else { return Ok(None) };
        // Someone else may have written in the moment between the two locks.
        let plan = if plan.still_fits(&file.db)? {
            Some(plan)
        } else {
            Plan::new(store, view, &file.db, with_text)?
        };
        let Some(plan) = plan else { return Ok(None) };
        let copy =
            (!may_write && plan.changes_answers()).then(|| file.copy_to_memory()).transpose()?;
        let db = copy.as_ref().unwrap_or(&file.db);
        if (may_write || copy.is_some()) && plan.apply(store, view, db)? == Applied::NeedsRebuild {
            return Ok(None);
        }
        if may_write {
            file.seal();
        }
        query(&Index { db, view }).map(Some)
    }
}
