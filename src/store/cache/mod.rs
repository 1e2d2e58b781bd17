//! Caches: SQLite files that can be deleted at any moment, with no change to any answer.
//!
//! Each is an ordinary database with a write-ahead log, so it survives a crash, and readers never
//! wait for a writer. Whoever changes one holds its [`UpdateLock`], so the work is done once.

mod database;
mod memo;
mod update_lock;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub use database::Database;
pub use memo::Memo;
pub use update_lock::{UpdateLock, Wait};

use super::Store;
use crate::Result;
use crate::git::{IoContext, View};
use crate::os::{self, Disk, OrLog as _};

/// Raised whenever a cache's layout or meaning changes.
const CACHE_SCHEMA: u32 = 27;
/// What stands after a cache's name in the names of its files, the lock apart.
const SUFFIXES: [&str; 3] = ["", "-wal", database::CHECKPOINT_MARK];
const UNPUBLISHED: &str = "-new";
/// Version 0.1.0 left its caches under these names, and they may hold text that is erased later.
const OLDER_CACHES: [&str; 2] = ["index.sqlite", "history.sqlite"];

/// What a cache must have been made under: this program, and this reading of history.
pub fn identity(view: View) -> String {
    format!("{CACHE_SCHEMA} {} {}", env!("CARGO_PKG_VERSION"), view.identity())
}

/// The place of one cache, whether or not anything is there.
pub struct Cache<'a> {
    store: &'a Store,
    path: PathBuf,
}

impl<'a> Cache<'a> {
    /// The index of tasks.
    pub fn of_tasks(store: &'a Store) -> Self {
        Self { store, path: store.local().cache_dir().join("tasks.sqlite") }
    }

    /// What commits of the code changed.
    pub fn of_commits(store: &'a Store) -> Self {
        Self { store, path: store.local().cache_dir().join("commits.sqlite") }
    }

    /// The diffs and trial merges of earlier reviews.
    pub fn of_reviews(store: &'a Store) -> Self {
        Self { store, path: store.local().cache_dir().join("reviews.sqlite") }
    }

    /// The caches of an older version that are here.
    pub fn older(store: &'a Store) -> impl Iterator<Item = Self> {
        let at = move |name| Self { store, path: store.local().cache_dir().join(name) };
        OLDER_CACHES.into_iter().map(at).filter(Self::exists)
    }

    pub fn exists(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    fn disk(&self) -> Disk {
        self.store.repo.disk.unsynced()
    }

    /// Begins to read it, if it is whole and has this [`identity`].
    pub fn read(&self, identity: &str) -> Option<Database> {
        self.path.symlink_metadata().ok().filter(|file| file.is_file())?;
        Database::connect(&self.path).or_log("opening a cache")?.read(identity)
    }

    /// `None` if another process is stuck with the lock, or if nothing can be written here.
    pub fn lock(&self, wait: Wait) -> Option<UpdateLock> {
        let cancellation = &self.store.environment.cancellation;
        let lock = UpdateLock::take(&beside(&self.path, "-lock"), self.disk(), wait, cancellation)?;
        Database::finish_checkpoint(&self.path, &lock);
        Some(lock)
    }

    /// Makes it anew. `fill` must create `meta (identity, stamp)`, with one row. Until it is done,
    /// readers keep the old file.
    pub fn build(
        &self,
        lock: &UpdateLock,
        fill: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<Database> {
        let new = beside(&self.path, UNPUBLISHED);
        let built = lock.while_working(|| {
            // The lock is ours, so one that is there was left by a builder that was killed.
            remove_files(&new);
            self.disk().create(&new, b"").writing(&new)?;
            Database::fill(&new, fill)?;
            File::open(&new).and_then(|file| file.sync_all()).writing(&new)?;
            self.discard();
            fs::rename(&new, &self.path).writing(&self.path)?;
            Database::adopt(&self.path)
        });
        built.inspect_err(|_| remove_files(&new))
    }

    /// Whoever has it open reads on, and finds it gone at the next look.
    pub fn discard(&self) {
        remove_files(&self.path);
    }

    /// Also removes what a builder that was killed has left.
    pub fn discard_with_leftovers(&self) {
        self.discard();
        remove_files(&beside(&self.path, UNPUBLISHED));
    }
}

/// The database goes first, so that nobody opens it without its log.
fn remove_files(database: &Path) {
    for suffix in SUFFIXES {
        clear(&beside(database, suffix));
    }
}

/// Frees a name of ours. A folder with something in it is not of our making, and stays.
fn clear(path: &Path) {
    os::remove_if_present(path).or_else(|_| fs::remove_dir(path)).or_log("removing a cache");
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
