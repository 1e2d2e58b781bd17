//! Git's `<file>.lock` protocol, with locks that can be told to be ours.
//!
//! A lock of ours is a hard link to an owner file. After a kill, the next writer finds the owner
//! file, and a lock with the same inode is certainly the dead writer's. No other lock is touched.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::git::{Error, IoContext, Result};
use crate::os::{self, Disk};

/// Git holds a ref's lock for microseconds, but may be kept off the processor meanwhile.
pub const PATIENCE: Duration = Duration::from_secs(3);

const OWNERS: &str = "workit/ref-owners";

/// A held lock whose content, already synced, is the file's next content.
pub struct Lock {
    target: PathBuf,
    path: PathBuf,
    owner: PathBuf,
    disk: Disk,
    is_held: bool,
}

fn lock_path(common_dir: &Path, name: &str) -> PathBuf {
    common_dir.join(format!("{name}.lock"))
}

/// No ref name holds a tilde.
fn owner_path(common_dir: &Path, name: &str) -> PathBuf {
    common_dir.join(OWNERS).join(name.replace('/', "~"))
}

pub fn is_our_lock(common_dir: &Path, lock: &Path) -> bool {
    let name =
        lock.strip_prefix(common_dir).ok().and_then(|name| name.to_str()?.strip_suffix(".lock"));
    let id = |path: &Path| fs::symlink_metadata(path).ok().map(|metadata| os::file_id(&metadata));
    name.is_some_and(|name| id(lock).is_some() && id(lock) == id(&owner_path(common_dir, name)))
}

/// Frees the locks of our own dead writers.
pub fn clear_abandoned(common_dir: &Path) {
    for owner in fs::read_dir(common_dir.join(OWNERS)).into_iter().flatten().flatten() {
        let lock = lock_path(common_dir, &owner.file_name().to_string_lossy().replace('~', "/"));
        if is_our_lock(common_dir, &lock) {
            let _ = fs::remove_file(lock);
        }
        let _ = fs::remove_file(owner.path()).or_else(|_| fs::remove_dir_all(owner.path()));
    }
}

impl Lock {
    pub fn acquire(common_dir: &Path, name: &str, content: &[u8], disk: Disk) -> Result<Self> {
        let owners = common_dir.join(OWNERS);
        let owner = owner_path(common_dir, name);
        let (target, path) = (common_dir.join(name), lock_path(common_dir, name));
        let mut can_link = disk.unsynced().within(&owners, || disk.create(&owner, content)).is_ok();
        let mut lock = Self { target, path, owner, disk, is_held: false };
        let started = Instant::now();
        loop {
            let taken = disk.within(lock.dir(), || match can_link {
                true => fs::hard_link(&lock.owner, &lock.path),
                false => disk.create(&lock.path, content).map(drop),
            });
            match taken {
                Ok(()) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    if started.elapsed() > PATIENCE {
                        return Err(Error::Locked(lock.path.clone()));
                    }
                    std::thread::sleep(Duration::from_millis(1));
                }
                // Without hard links the lock still works, but only `doctor` can see to a stale one.
                Err(_) if can_link => can_link = false,
                Err(error) => return Err(error).writing(&lock.path),
            }
        }
        lock.is_held = true;
        Ok(lock)
    }

    fn dir(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    /// Renames the lock over the file. It is durable once [`Committed::sync`] has returned.
    pub fn commit(mut self) -> Result<Committed> {
        fs::rename(&self.path, &self.target).writing(&self.target)?;
        self.is_held = false;
        Ok(Committed { dir: self.dir().into(), disk: self.disk })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.is_held {
            let _ = fs::remove_file(&self.path);
        }
        let _ = fs::remove_file(&self.owner);
    }
}

#[must_use]
pub struct Committed {
    dir: PathBuf,
    disk: Disk,
}

impl Committed {
    pub fn sync(self) -> Result<()> {
        match self.disk.sync_dir(&self.dir) {
            // Git has packed the ref already and removed its empty folder.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(|source| Error::Unsynced { path: self.dir, source }),
        }
    }
}
