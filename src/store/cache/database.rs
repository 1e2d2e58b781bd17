//! A connection to a cache, which notices when another program has changed the file.
//!
//! SQLite checks the pages of its log, but not those of the database file. Only a checkpoint writes
//! to that file, so after each one we store the file's size and time, by way of the log. A file
//! that no longer fits that stamp is damaged, or has lost its log.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::{UpdateLock, beside};
use crate::Result;
use crate::git::IoContext;
use crate::os::{self, OrLog as _};

/// Names a file that is there from the start of a checkpoint until its stamp is stored.
pub const CHECKPOINT_MARK: &str = "-checkpoint";
/// The first process to open the database reads all of the log, so that is kept short.
const LONGEST_LOG: u64 = 256 << 10;
/// For another process's reading of the log as it opens the database.
const PATIENCE: Duration = Duration::from_secs(1);
/// For readers of the log to finish. If they do not, the next update tries again.
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(10);

pub struct Database {
    pub db: Connection,
    path: PathBuf,
    file_id: (u64, u64),
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    // SQLite falls back to reading if the file cannot be written.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.set_prepared_statement_cache_capacity(64);
    db.busy_timeout(PATIENCE)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(db)
}

fn stamp(file: &Metadata) -> String {
    let [(seconds, nanos), _] = os::change_times(file);
    format!("{} {seconds}.{nanos:09}", file.len())
}

impl Database {
    pub(super) fn connect(path: &Path) -> Option<Self> {
        let file_id = os::file_id(&path.symlink_metadata().ok().filter(Metadata::is_file)?);
        Some(Self { db: open(path).or_log("opening a cache")?, path: path.into(), file_id })
    }

    /// Fills a file that nobody else knows of, and so needs no journal.
    pub(super) fn fill(path: &Path, fill: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let db = open(path)?;
        db.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; BEGIN",
        )?;
        fill(&db)?;
        Ok(db.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?)
    }

    /// Vouches for a file that we have just written.
    pub(super) fn adopt(path: &Path) -> Result<Self> {
        let file_id = os::file_id(&path.metadata().reading(path)?);
        let database = Self { db: open(path)?, path: path.into(), file_id };
        database.prepare_to_write()?;
        database.store_stamp()?;
        Ok(database)
    }

    /// Begins a transaction, which sees no later update. `None` if the file is damaged, has been
    /// replaced or is of another interpretation, and also during another process's checkpoint.
    pub fn read(self, identity: &str) -> Option<Self> {
        let stored = self.db.execute_batch("BEGIN").and_then(|()| {
            let mut select = self.db.prepare_cached("SELECT identity, stamp FROM meta")?;
            select.query_row([], |row| <(String, Option<String>)>::try_from(row))
        });
        let (stored_identity, stored_stamp) = stored.or_log("reading a cache")?;
        let file = self.path.metadata().ok()?;
        let is_whole = os::file_id(&file) == self.file_id && stored_stamp == Some(stamp(&file));
        let is_usable = is_whole && stored_identity == identity;
        if !is_usable {
            tracing::debug!(path = ?self.path, is_whole, "the cache is not usable");
        }
        is_usable.then_some(self)
    }

    /// Ends the transaction and keeps the connection, whose schema and statements are parsed.
    pub fn rest(self) -> Option<Self> {
        self.db.execute_batch("ROLLBACK").or_log("ending a read").map(|()| self)
    }

    pub fn is_writable(&self) -> bool {
        self.db.is_readonly(rusqlite::MAIN_DB).is_ok_and(|is_readonly| !is_readonly)
    }

    fn prepare_to_write(&self) -> rusqlite::Result<()> {
        // With NORMAL a commit is not flushed. A power cut may undo it, which costs a cache nothing.
        self.db.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA temp_store = MEMORY",
        )
    }

    /// Makes all of `change` or none of it. The read must have begun under the same lock.
    pub fn update<T>(
        &self,
        _: &UpdateLock,
        change: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.db.execute_batch("ROLLBACK")?;
        self.prepare_to_write()?;
        let transaction = self.db.unchecked_transaction()?;
        let changed = change(&self.db)?;
        transaction.commit()?;
        if beside(&self.path, "-wal").metadata().is_ok_and(|log| log.len() > LONGEST_LOG) {
            self.checkpoint().or_log("a checkpoint of a cache");
        }
        Ok(changed)
    }

    fn checkpoint(&self) -> Result<()> {
        let mark = beside(&self.path, CHECKPOINT_MARK);
        if !mark.exists() {
            fs::File::create_new(&mark).writing(&mark)?;
        }
        self.db.busy_timeout(CHECKPOINT_PATIENCE)?;
        self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        self.db.busy_timeout(PATIENCE)?;
        self.store_stamp()?;
        Ok(fs::remove_file(&mark).writing(&mark)?)
    }

    /// A checkpoint that was cut short has changed the file, and lost nothing: the log has it all.
    pub(super) fn finish_checkpoint(path: &Path, lock: &UpdateLock) {
        if beside(path, CHECKPOINT_MARK).exists()
            && let Some(database) = Self::connect(path)
        {
            let finish = || database.prepare_to_write().map(|()| database.checkpoint())?;
            lock.while_working(finish).or_log("finishing a checkpoint");
        }
    }

    fn store_stamp(&self) -> Result<()> {
        let stamp = stamp(&self.path.metadata().reading(&self.path)?);
        Ok(self.db.execute("UPDATE meta SET stamp = ?", [stamp]).map(drop)?)
    }

    pub fn copy_to_memory(&self) -> rusqlite::Result<Connection> {
        let mut copy = Connection::open_in_memory()?;
        rusqlite::backup::Backup::new(&self.db, &mut copy)?.step(-1)?;
        Ok(copy)
    }
}
