//! A connection to a cache: a snapshot of it, as it was when the connection was made.
//!
//! Deviation: connections do not share SQLite's map of the write-ahead log. With it, only the first
//! would check the log's checksums, and a map that is cut short kills every process that has it.
//! Each reads the log for itself, and an OS lock on the database keeps checkpoints from readers.
//!
//! The database file has no checksums. Only a checkpoint writes to it, so after each one we store
//! its size and time, by way of the log. A file that no longer fits is damaged, or has lost its log.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::{UpdateLock, beside};
use crate::Result;
use crate::error::Fault;
use crate::git::IoContext;
use crate::os::{self, OrLog as _};

/// Names a file that is there from the start of a checkpoint until its stamp is stored.
pub const CHECKPOINT_MARK: &str = "-checkpoint";
/// A change to the database later than this after the mark is not taken for the checkpoint's.
const CHECKPOINT_TIME: Duration = Duration::from_millis(500);
/// Every connection reads all of the log, so past this size it is emptied into the database.
const LONG_LOG: u64 = 128 << 10;
/// Past this size, a reader that prevents that for a second gets the file to itself.
const TOO_LONG_LOG: u64 = 8 << 20;
/// Readers and checkpoints mostly take a millisecond or two.
const PATIENCE: Duration = Duration::from_millis(10);

pub struct Database {
    pub db: Connection,
    /// Locked shared while we read, and exclusively for a checkpoint.
    file: File,
    path: PathBuf,
    /// Of the log that this connection has read.
    log_stamp: Option<String>,
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    // SQLite falls back to reading if the file cannot be written.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags_and_vfs(path, flags, os::SQLITE_WITHOUT_LOCKS)?;
    db.set_prepared_statement_cache_capacity(64);
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(db)
}

fn stamp(file: &Metadata) -> String {
    let [(seconds, nanos), _] = os::change_times(file);
    format!("{} {seconds}.{nanos:09}", file.len())
}

fn log_stamp(database: &Path) -> String {
    beside(database, "-wal").metadata().map(|log| stamp(&log)).unwrap_or_default()
}

impl Database {
    pub(super) fn connect(path: &Path) -> Result<Self> {
        // NFS locks exclusively only what is open for writing.
        let file = File::options().read(true).write(true).open(path).or_else(|_| File::open(path));
        Ok(Self { file: file.reading(path)?, db: open(path)?, path: path.into(), log_stamp: None })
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
        let mut database = Self::connect(path)?;
        database.prepare_to_write()?;
        database.store_stamp()?;
        Ok(database)
    }

    /// Begins to read. `None` if the file is damaged or has another identity, or has changed since
    /// this connection was made, and also during another process's long checkpoint.
    pub fn read(mut self, identity: &str) -> Option<Self> {
        let is_locked = os::lock_within(PATIENCE, || self.file.try_lock_shared());
        is_locked.or_log("locking a cache")?.then_some(())?;
        // Taken before the log is first read, so that an update in between is noticed later.
        let log = log_stamp(&self.path);
        if *self.log_stamp.get_or_insert_with(|| log.clone()) != log {
            return None;
        }
        let stored =
            self.db.prepare_cached("SELECT identity, stamp FROM meta").and_then(|mut select| {
                select.query_row([], |row| <(String, Option<String>)>::try_from(row))
            });
        let (stored_identity, stored_stamp) = stored.or_log("reading a cache")?;
        let (opened, named) = (self.file.metadata().ok()?, self.path.metadata().ok()?);
        let is_whole =
            os::file_id(&opened) == os::file_id(&named) && stored_stamp == Some(stamp(&named));
        let is_usable = is_whole && stored_identity == identity;
        if !is_usable {
            tracing::debug!(path = ?self.path, is_whole, "the cache is not usable");
        }
        is_usable.then_some(self)
    }

    /// Lets checkpoints in, and keeps the connection, whose schema and statements are parsed.
    pub fn rest(self) -> Option<Self> {
        self.file.unlock().or_log("unlocking a cache").map(|()| self)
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
        &mut self,
        _: &UpdateLock,
        change: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.prepare_to_write()?;
        let transaction = self.db.transaction()?;
        let changed = change(&transaction)?;
        transaction.commit()?;
        self.log_stamp = Some(log_stamp(&self.path));
        match beside(&self.path, "-wal").metadata().map_or(0, |log| log.len()) {
            ..LONG_LOG => {}
            LONG_LOG..TOO_LONG_LOG => {
                self.checkpoint(PATIENCE).or_log("a checkpoint of a cache");
            }
            _ => self.checkpoint(PATIENCE * 100)?,
        }
        Ok(changed)
    }

    fn checkpoint(&mut self, patience: Duration) -> Result<()> {
        if !os::lock_within(patience, || self.file.try_lock()).writing(&self.path)? {
            return Err(Fault::Index("a reader keeps its log from being emptied".into()).into());
        }
        let mark = beside(&self.path, CHECKPOINT_MARK);
        os::remove_if_present(&mark).and_then(|()| File::create_new(&mark)).writing(&mark)?;
        self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        self.store_stamp()?;
        Ok(fs::remove_file(&mark).writing(&mark)?)
    }

    /// A checkpoint that was cut short has changed the file, and lost nothing: the log has it all.
    pub(super) fn finish_checkpoint(path: &Path, lock: &UpdateLock) {
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let Some(began) = modified(&beside(path, CHECKPOINT_MARK)) else { return };
        if modified(path).is_some_and(|changed| (began..began + CHECKPOINT_TIME).contains(&changed))
        {
            let finish = || {
                let mut database = Self::connect(path)?;
                database.prepare_to_write()?;
                database.checkpoint(PATIENCE * 100)
            };
            lock.while_working(finish).or_log("finishing a checkpoint");
        }
    }

    fn store_stamp(&mut self) -> Result<()> {
        let stamp = stamp(&self.file.metadata().reading(&self.path)?);
        self.db.execute("UPDATE meta SET stamp = ?", [stamp])?;
        self.log_stamp = Some(log_stamp(&self.path));
        Ok(())
    }

    pub fn copy_to_memory(&self) -> rusqlite::Result<Connection> {
        let mut copy = Connection::open_in_memory()?;
        rusqlite::backup::Backup::new(&self.db, &mut copy)?.step(-1)?;
        Ok(copy)
    }
}
