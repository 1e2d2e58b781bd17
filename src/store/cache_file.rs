//! An SQLite file that is either exactly as we left it, or not used.
//!
//! When we finish writing, we set the file's modification time to a seal: a moment in the past that
//! derives from this boot of the machine. Any other write, a write of ours that was killed, and a
//! power cut all leave another time there. So the file needs no journal, no fsync and no checksums.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, OpenFlags};
use tempfile::TempPath;

use crate::os::{self, Disk};

/// An update takes about a millisecond. Waiting out a few is cheaper than working around them.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct CacheFile {
    pub db: Connection,
    /// Holds the lock that stands in for SQLite's own: shared to read, exclusive to write.
    file: File,
    path: PathBuf,
    unpublished: Option<TempPath>,
}

pub enum Opened {
    Usable(CacheFile),
    /// A live writer has it.
    Busy,
    Unusable,
}

pub struct SetAside(CacheFile);

impl SetAside {
    pub fn reopen(self) -> Opened {
        let path = self.0.path.clone();
        self.0.lock().unwrap_or_else(|| CacheFile::open(&path))
    }
}

/// Whole even seconds in the years 2001 to 2018, which every file system can hold.
fn seal() -> SystemTime {
    static BOOT: LazyLock<u64> = LazyLock::new(|| xxhash_rust::xxh3::xxh3_64(&os::boot_id()));
    UNIX_EPOCH + Duration::from_secs(1_000_000_000 + *BOOT % (1 << 28) * 2)
}

fn is_sealed(file: &File) -> bool {
    file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time == seal())
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags_and_vfs(path, flags, os::SQLITE_WITHOUT_LOCKS)?;
    db.set_prepared_statement_cache_capacity(64);
    Ok(db)
}

const UNJOURNALED: &str =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY";

impl CacheFile {
    pub fn open(path: &Path) -> Opened {
        // The file may be replaced between our opening it and SQLite's.
        for _ in 0..3 {
            let Ok(file) = File::open(path) else { break };
            let Ok(db) = connect(path) else { break };
            if let Some(opened) = (Self { db, file, path: path.into(), unpublished: None }).lock() {
                return opened;
            }
        }
        Opened::Unusable
    }

    /// `None` if another file has taken this one's place.
    fn lock(self) -> Option<Opened> {
        if !os::lock_within(PATIENCE, || self.file.try_lock_shared()).unwrap_or(false) {
            return Some(Opened::Busy);
        }
        let id =
            |metadata: std::io::Result<_>| metadata.ok().map(|metadata| os::file_id(&metadata));
        let is_in_place = id(self.file.metadata()) == id(self.path.metadata());
        is_in_place
            .then(|| if is_sealed(&self.file) { Opened::Usable(self) } else { Opened::Unusable })
    }

    /// Lets go of the lock and keeps the connection, whose schema and statements are parsed.
    pub fn set_aside(self) -> Option<SetAside> {
        self.file.unlock().ok().map(|()| SetAside(self))
    }

    /// An empty database that [`Self::publish`] will put at `path`, unless nothing can be written there.
    pub fn create(path: &Path, disk: Disk) -> Option<Self> {
        let dir = path.parent()?;
        // Whatever stands in the way is damage too.
        let _ = std::fs::remove_dir_all(path);
        let _ = dir.is_file().then(|| std::fs::remove_file(dir));
        let (file, temporary) = disk.unsynced().temporary(dir, b"").ok()?.into_parts();
        file.try_lock().ok()?;
        let db = connect(&temporary).ok()?;
        db.execute_batch(UNJOURNALED).ok()?;
        Some(Self { db, file, path: path.into(), unpublished: Some(temporary) })
    }

    /// Puts a new database in place. It can still be read if that fails.
    pub fn publish(mut self) -> Self {
        self.seal();
        let _ = self.file.lock_shared();
        if let Some(temporary) = self.unpublished.take() {
            let _ = temporary.persist(&self.path);
        }
        self
    }

    /// Says whether the file may now be written; if not, it may still be read. `None` if neither.
    pub fn try_to_write(&mut self, is_worth_waiting: bool) -> Option<bool> {
        if self.db.is_readonly(rusqlite::MAIN_DB).unwrap_or(true) {
            return Some(false);
        }
        // Two readers that both kept their shared lock would wait for each other.
        self.file.unlock().ok()?;
        let patience = if is_worth_waiting { PATIENCE / 4 } else { Duration::ZERO };
        let may_write = os::lock_within(patience, || self.file.try_lock()).ok()?;
        let is_locked =
            may_write || os::lock_within(PATIENCE * 10, || self.file.try_lock_shared()).ok()?;
        if may_write {
            self.db.execute_batch(UNJOURNALED).ok()?;
        }
        (is_locked && is_sealed(&self.file)).then_some(may_write)
    }

    /// Whether it was made under the interpretation with this identity.
    pub fn is_of(&self, identity: &str) -> bool {
        self.db
            .query_row("SELECT identity = ? FROM meta", [identity], |row| row.get(0))
            .unwrap_or(false)
    }

    /// Marks the file as whole. Call it only after a commit.
    pub fn seal(&self) {
        let _ = self.file.set_modified(seal());
    }

    pub fn copy_to_memory(&self) -> rusqlite::Result<Connection> {
        let mut copy = Connection::open_in_memory()?;
        rusqlite::backup::Backup::new(&self.db, &mut copy)?.step(-1)?;
        Ok(copy)
    }
}
