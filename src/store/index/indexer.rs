//! Getting hold of an index that is current.
//!
//! One process brings the file up to date while the others wait. One that cannot write the file, or
//! finds its holder stuck, works in memory and saves nothing.

use std::cell::Cell;

use rusqlite::Connection;

use super::Index;
use super::refresh::{Applied, Plan, Refresh};
use crate::error::Fault;
use crate::store::Store;
use crate::store::cache::{self, Cache, Database, UpdateLock, Wait};
use crate::{Code, Result};

/// Whether the words of each task have to be current too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prose {
    Skipped,
    Current,
}

/// What one handle remembers between uses of the index.
#[derive(Default)]
pub struct Indexer {
    connection: Cell<Option<Database>>,
    /// Set once it has waited in vain, so that one command does not do so again and again.
    found_lock_stuck: Cell<bool>,
}

enum Current {
    File(Database),
    Memory(Connection),
}

/// Removes every file that may hold the text of tasks.
pub fn discard(store: &Store) {
    Cache::older(store)
        .chain([Cache::of_tasks(store)])
        .for_each(|cache| cache.discard_with_leftovers());
}

impl Indexer {
    pub fn answer<T>(
        &self,
        store: &Store,
        prose: Prose,
        mut query: impl FnMut(&Index) -> Result<T>,
    ) -> Result<T> {
        store.repo.interpreted(|view| {
            let refresh = Refresh { store, view, prose };
            // Each way is for when the one before it has met a fault of the index itself.
            let ways: [&dyn Fn() -> Result<Current>; 2] =
                [&|| self.update(refresh), &|| rebuild(refresh, self.lock(store))];
            for way in ways {
                match way().and_then(|current| self.ask(current, refresh, &mut query)) {
                    Err(error) if matches!(error.fault(), Fault::Index(_)) => {
                        tracing::warn!(%error, "building the index anew");
                    }
                    answer => return answer,
                }
            }
            self.ask(rebuild(refresh, None)?, refresh, &mut query)
        })
    }

    fn ask<T>(
        &self,
        current: Current,
        Refresh { view, .. }: Refresh,
        query: &mut impl FnMut(&Index) -> Result<T>,
    ) -> Result<T> {
        match current {
            Current::Memory(db) => query(&Index { db: &db, view }),
            Current::File(file) => {
                let answer = query(&Index { db: &file.db, view });
                self.connection.set(file.rest());
                answer
            }
        }
    }

    fn read(&self, refresh: Refresh) -> Option<Database> {
        let identity = cache::identity(refresh.view);
        let kept = self.connection.take().and_then(|file| file.read(&identity));
        kept.or_else(|| Cache::of_tasks(refresh.store).read(&identity))
    }

    fn lock(&self, store: &Store) -> Option<UpdateLock> {
        let wait = if self.found_lock_stuck.get() { Wait::No } else { Wait::WhileItWorks };
        let lock = Cache::of_tasks(store).lock(wait);
        self.found_lock_stuck.set(lock.is_none());
        lock
    }

    fn update(&self, refresh: Refresh) -> Result<Current> {
        let mut plan = None;
        // This connection ends here: it would hold up the checkpoint of whoever we wait for.
        if let Some(file) = self.read(refresh)
            && plan.insert(refresh.plan(&file.db)?).is_empty()
        {
            return Ok(Current::File(file));
        }
        let lock = match &plan {
            Some(plan) if !plan.changes_answers() => Cache::of_tasks(refresh.store).lock(Wait::No),
            _ => self.lock(refresh.store),
        };
        refresh.store.environment.check_cancelled()?;

        // Whoever had the lock may have done the work.
        let Some(file) = self.read(refresh) else { return rebuild(refresh, lock) };
        let plan = match plan {
            Some(plan) if plan.still_fits(&file.db)? => plan,
            _ => refresh.plan(&file.db)?,
        };
        match lock.filter(|_| !plan.is_empty()) {
            Some(lock) if file.is_writable() => apply_to_file(refresh, plan, file, lock),
            Some(lock) => rebuild(refresh, Some(lock)),
            None if plan.changes_answers() => apply_to_copy(refresh, plan, file.copy_to_memory()?),
            None => Ok(Current::File(file)),
        }
    }
}

fn apply_to_file(
    refresh: Refresh,
    plan: Plan,
    mut file: Database,
    lock: UpdateLock,
) -> Result<Current> {
    let applied = match plan.is_large() {
        true => lock.while_working(|| file.update(&lock, |db| refresh.apply(plan, db, None))),
        false => file.update(&lock, |db| refresh.apply(plan, db, Some(&lock))),
    };
    match applied? {
        Applied::Done => begin_reading(refresh, file),
        Applied::TextWasErased => {
            discard(refresh.store);
            rebuild(refresh, Some(lock))
        }
    }
}

fn apply_to_copy(refresh: Refresh, plan: Plan, copy: Connection) -> Result<Current> {
    let transaction = copy.unchecked_transaction()?;
    refresh.apply(plan, &copy, None)?;
    transaction.commit()?;
    Ok(Current::Memory(copy))
}

fn begin_reading(refresh: Refresh, file: Database) -> Result<Current> {
    let file = file.read(&cache::identity(refresh.view));
    Ok(Current::File(file.ok_or_else(|| Fault::Index("it was removed while in use".into()))?))
}

/// In the file if there is a `lock` and the disk allows, else in memory.
fn rebuild(refresh: Refresh, lock: Option<UpdateLock>) -> Result<Current> {
    if let Some(lock) = lock {
        tracing::info!("building the index");
        match Cache::of_tasks(refresh.store).build(&lock, |db| refresh.build(db)) {
            Ok(file) => return begin_reading(refresh, file),
            Err(error) if error.code() == Code::Cancelled => return Err(error),
            Err(error) => tracing::warn!(%error, "the index cannot be saved"),
        }
    }
    tracing::info!("indexing in memory");
    let db = Connection::open_in_memory()?;
    let transaction = db.unchecked_transaction()?;
    refresh.build(&db)?;
    transaction.commit()?;
    Ok(Current::Memory(db))
}
