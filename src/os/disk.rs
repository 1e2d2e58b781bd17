//! Files that are written whole or not at all.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use gix::fs::SharedPermissions;
pub use memmap2::Mmap as Mapped;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{OrLog as _, unix};

/// How this repository wants its files written.
#[derive(Clone, Copy, Debug)]
pub struct Disk {
    pub fsync: bool,
    /// `core.sharedRepository`.
    pub sharing: SharedPermissions,
}

impl Disk {
    /// For files that can be made again.
    pub fn unsynced(self) -> Self {
        Self { fsync: false, ..self }
    }

    /// Git may have packed all that was in `dir` by now, and removed it.
    pub fn sync_dir(self, dir: &Path) -> io::Result<()> {
        match if self.fsync { unix::sync_dir(dir) } else { Ok(()) } {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    pub fn create_dirs(self, dir: &Path) -> io::Result<()> {
        let Some(parent) = dir.parent().filter(|_| !dir.is_dir()) else { return Ok(()) };
        self.create_dirs(parent)?;
        match fs::create_dir(dir) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && !dir.is_file() => Ok(()),
            result => {
                result?;
                gix::fs::set_shared_repository_permissions(dir, self.sharing)?;
                self.sync_dir(parent)
            }
        }
    }

    /// Runs `create`, making `dir` first if need be. Git removes empty folders of refs and
    /// objects whenever it packs, so it can vanish again before it is used.
    pub fn within<T>(self, dir: &Path, mut create: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let mut result = create();
        for _ in 0..20 {
            if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                break;
            }
            result = self.create_dirs(dir).and_then(|()| create());
        }
        result
    }

    /// Creates a file that must not exist yet. A failure leaves none behind.
    pub fn create(self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        let file = File::create_new(path)?;
        let filled = self.fill(&file, path, bytes);
        filled.map(|()| file).inspect_err(|_| {
            fs::remove_file(path).or_log("removing a file that was not filled");
        })
    }

    /// Opens a file that is changed in place, making it if need be. It refuses a symbolic link,
    /// since what that leads to is not ours.
    pub fn open_in_place(self, path: &Path) -> io::Result<File> {
        let file = match File::options().append(true).create_new(true).open(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if !fs::symlink_metadata(path)?.is_file() {
                    return Err(io::Error::other("it is not a plain file; move it away"));
                }
                File::options().append(true).open(path)?
            }
            created => created?,
        };
        // Only its owner can, and the file may be older than the setting.
        gix::fs::set_shared_repository_permissions(path, self.sharing).or_log("sharing a file");
        Ok(file)
    }

    fn fill(self, mut file: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
        gix::fs::set_shared_repository_permissions(path, self.sharing)?;
        file.write_all(bytes)?;
        if self.fsync { file.sync_all() } else { Ok(()) }
    }

    /// A file in `dir` that git itself would clear away if we died before renaming it.
    pub fn temporary(self, dir: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("tmp_obj_");
        self.within(dir, || builder.make_in(dir, |path| self.create(path, bytes)))
    }

    /// Puts `bytes` at `path` in one step.
    pub fn replace(self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let dir = path.parent().unwrap_or(path);
        self.temporary(dir, bytes)?.persist(path)?;
        self.sync_dir(dir)
    }
}

/// Reads a file, or `None` if there is no file at that path.
pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match fs::read(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// What is in a folder that need not exist.
pub fn entries_of(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        result => result.or_log("listing a folder"),
    };
    entries.into_iter().flatten().filter_map(|entry| entry.or_log("listing a folder"))
}

/// Removes a file, or a link, and never what a link leads to.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        result => result,
    }
}

/// As [`remove_if_present`], for a folder with all that is in it too, read-only or not.
pub fn remove_all(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return remove_if_present(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        unix::make_removable(path);
        fs::remove_dir_all(path)
    })
}

/// The names of folders that tools fill, and the files by which they mark others.
pub const TOOLS_FOLDERS: [&str; 2] = ["node_modules", "__pycache__"];
pub const TOOLS_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether a folder holds what a tool has installed or built.
pub fn is_made_by_tools(dir: &Path) -> bool {
    TOOLS_FOLDERS.iter().any(|name| dir.ends_with(name))
        || TOOLS_MARKS.iter().any(|name| dir.join(name).exists())
}

pub fn is_older(path: &Path, limit: Duration) -> bool {
    let modified = path.symlink_metadata().and_then(|file| file.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > limit))
}

/// Maps a file that git only ever replaces or deletes.
#[allow(unsafe_code, reason = "no type can keep other processes from writing to a mapped file")]
pub fn map(file: &File) -> io::Result<Mapped> {
    // SAFETY: no program writes to such a file while it is in use; git maps it on the same terms.
    unsafe { Mapped::map(file) }
}

/// Polls `try_lock` for at most `patience`, and says whether the lock was taken.
pub fn lock_within(
    patience: Duration,
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> io::Result<bool> {
    let started = Instant::now();
    loop {
        match try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() >= patience => return Ok(false),
            Err(TryLockError::WouldBlock) => {
                let pause = started.elapsed() / 4;
                std::thread::sleep(
                    pause.clamp(Duration::from_micros(100), Duration::from_millis(20)),
                );
            }
        }
    }
}

/// What `stat` says of a file that has been still for long enough that any change must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    times: [(i64, i64); 2],
}

impl Stamp {
    /// `None` for a file changed in the last two seconds: on a coarse clock, another change could
    /// still get the same time.
    pub fn settled(metadata: &Metadata) -> Option<Self> {
        let times = unix::change_times(metadata);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        let limit = (now.as_secs() as i64 - 2, i64::from(now.subsec_nanos()));
        let stamp = Self { inode: unix::file_id(metadata).1, size: metadata.len(), times };
        times.iter().all(|&time| time <= limit).then_some(stamp)
    }
}

/// Replaces a file of the user's, whole or not at all. It keeps its permissions.
pub fn rewrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    let Ok(old) = path.metadata() else {
        return fs::create_dir_all(dir).and_then(|()| fs::write(path, bytes));
    };
    let new = tempfile::NamedTempFile::new_in(dir)?;
    fs::write(&new, bytes)?;
    fs::set_permissions(&new, old.permissions())?;
    new.as_file().sync_all()?;
    Ok(new.persist(path).map(drop)?)
}
