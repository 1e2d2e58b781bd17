//! Git's `<file>.lock` protocol, with locks that can be told to be ours.
//!
//! A lock of ours is a hard link to an owner file. After a kill, the next writer finds the owner
//! file, and a lock with the same inode is certainly the dead writer's. No other lock is touched.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::is_valid_name;
use super::packed::PACKED;
use crate::git::{Error, IoContext, Result};
use crate::os::{self, Disk, OrLog as _};

/// Git holds a ref's lock for microseconds, but may be kept off the processor meanwhile.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// The folder of owner files, inside the program's own folder.
const OWNERS: &str = "ref-owners";

/// Takes locks in one repository.
pub struct Locks {
    common_dir: PathBuf,
    owners: Option<PathBuf>,
    disk: Disk,
}

/// A held lock whose content, already synced, is the file's next content.
pub struct Lock {
    target: PathBuf,
    path: PathBuf,
    /// The owner file, if we could make one.
    owner: Option<PathBuf>,
    disk: Disk,
    is_held: bool,
}

fn lock_path(common_dir: &Path, name: &str) -> PathBuf {
    common_dir.join(format!("{name}.lock"))
}

/// No ref name holds a tilde.
fn owner_path(owners: &Path, name: &str) -> PathBuf {
    owners.join(name.replace('/', "~"))
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let id = |path: &Path| fs::symlink_metadata(path).ok().map(|metadata| os::file_id(&metadata));
    id(a).is_some_and(|a| Some(a) == id(b))
}

impl Locks {
    pub fn new(common_dir: &Path, own_folder: Option<&str>, disk: Disk) -> Self {
        let owners = own_folder.map(|folder| common_dir.join(folder).join(OWNERS));
        Self { common_dir: common_dir.into(), owners, disk }
    }

    /// The folder of owner files, unless it is a link to one whose files we did not make.
    fn owners(&self) -> Option<&Path> {
        self.owners.as_deref().filter(|owners| !owners.is_symlink())
    }

    /// Whether a lock has an owner file.
    pub fn is_ours(&self, lock: &Path) -> bool {
        let name = lock
            .strip_prefix(&self.common_dir)
            .ok()
            .and_then(|name| name.to_str()?.strip_suffix(".lock"));
        self.owners()
            .zip(name)
            .is_some_and(|(owners, name)| is_same_file(lock, &owner_path(owners, name)))
    }

    /// Frees the locks of our own dead writers. Whatever else is among the owner files stays.
    pub fn clear_abandoned(&self) {
        for owner in self.owners().into_iter().flat_map(os::entries_of) {
            let name = owner.file_name().to_string_lossy().replace('~', "/");
            let is_ref = name.contains('/') && is_valid_name(name.as_bytes());
            if !(is_ref || name == PACKED) || !owner.file_type().is_ok_and(|kind| kind.is_file()) {
                continue;
            }
            let lock = lock_path(&self.common_dir, &name);
            // The owner file is the only proof, so it stays for as long as the lock does.
            if is_same_file(&lock, &owner.path())
                && fs::remove_file(lock).or_log("removing an abandoned lock").is_none()
            {
                continue;
            }
            fs::remove_file(owner.path()).or_log("removing an abandoned lock's owner");
        }
    }

    fn create_owner(&self, name: &str, content: &[u8]) -> Option<PathBuf> {
        let (disk, owners) = (self.disk, self.owners()?);
        let owner = owner_path(owners, name);
        let created = disk.unsynced().within(owners, || disk.create(&owner, content));
        created.or_log("making a lock's owner").map(|_| owner)
    }

    pub fn acquire(&self, name: &str, content: &[u8]) -> Result<Lock> {
        let disk = self.disk;
        let mut link_to = self.create_owner(name, content);
        let (target, path) = (self.common_dir.join(name), lock_path(&self.common_dir, name));
        let mut lock = Lock { target, path, owner: link_to.clone(), disk, is_held: false };
        let started = Instant::now();
        loop {
            let taken = disk.within(lock.dir(), || match &link_to {
                Some(owner) => fs::hard_link(owner, &lock.path),
                None => disk.create(&lock.path, content).map(drop),
            });
            match taken {
                Ok(()) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    if started.elapsed() > PATIENCE {
                        return Err(Error::Locked(lock.path.clone()));
                    }
                    std::thread::sleep(Duration::from_millis(1));
                }
                // Without hard links the lock still works, but a stale one must be removed by hand.
                Err(error) if link_to.is_some() => {
                    tracing::debug!(%error, "locking without a hard link");
                    link_to = None;
                }
                Err(error) => return Err(error).writing(&lock.path),
            }
        }
        lock.is_held = true;
        Ok(lock)
    }
}

impl Lock {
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
            fs::remove_file(&self.path).or_log("releasing a lock");
        }
        if let Some(owner) = &self.owner {
            fs::remove_file(owner).or_log("removing a lock's owner");
        }
    }
}

#[must_use]
pub struct Committed {
    dir: PathBuf,
    disk: Disk,
}

impl Committed {
    pub fn sync(self) -> Result<()> {
        self.disk.sync_dir(&self.dir).map_err(|source| Error::Unsynced { path: self.dir, source })
    }
}
