//! Refs behind one small interface, on either of git's two storages.

mod files;
mod lock;
mod packed;
mod recent;
mod reflog;
mod reftable;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{BString, Oid, Result, Runner, isolate_failures};
use crate::os::Disk;

use recent::Recent;
pub use reflog::{ReflogAction, ReflogEntry};

const DELETIONS_AT_ONCE: usize = 50_000;

/// What a ref holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefTarget {
    Object(Oid),
    /// An empty or garbled file, as a crash can leave.
    Broken,
}

impl RefTarget {
    pub fn of(id: Option<Oid>) -> Self {
        id.filter(|id| !id.is_null()).map_or(Self::Broken, Self::Object)
    }

    pub fn id(self) -> Option<Oid> {
        match self {
            Self::Object(id) => Some(id),
            Self::Broken => None,
        }
    }
}

/// A ref as it is stored.
pub enum Value {
    Direct(RefTarget),
    Symbolic(BString),
}

impl Value {
    /// Then it moves with its target, though nothing of its own is written.
    fn is_symbolic(&self) -> bool {
        matches!(self, Self::Symbolic(_))
    }
}

/// Where HEAD points.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The short name, unless detached.
    pub branch: Option<BString>,
    /// `None` on a branch with no commit yet.
    pub commit: Option<Oid>,
}

/// A compare-and-swap.
#[derive(Clone, Debug)]
pub struct Update {
    pub name: String,
    pub old: Option<RefTarget>,
    pub new: Oid,
}

/// Enough about the refs under one prefix to tell later, cheaply, which of them moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bookmark {
    Files(files::Bookmark),
    Reftable(reftable::Bookmark),
}

/// The refs that may have moved since a [`Bookmark`], by their names after the prefix.
pub enum Moved {
    /// No others have. `None` is a ref that is gone.
    Only(Vec<(String, Option<RefTarget>)>),
    /// Any may have, and these are all there are.
    Any(Listing),
}

/// Refs by their names after a prefix.
pub type Listing = BTreeMap<String, RefTarget>;

/// What differs between the storages.
pub trait Storage {
    fn value(&self, name: &[u8]) -> Result<Option<Value>>;
    /// `prefix` ends in a slash.
    fn list(&self, prefix: &str) -> Result<Listing>;
    fn survey(&self, prefix: &str, since: Option<&Bookmark>) -> Result<(Bookmark, Moved)>;
    /// Oldest first. For HEAD, it is the main checkout's.
    fn reflog(&self, name: &[u8]) -> Result<Vec<ReflogEntry>>;
    /// Says for each update whether it was made. One that was is on disk. The caller must keep
    /// our other writers out, so that a lock of ours that is found can only be a dead writer's.
    fn swap(&self, updates: &[Update]) -> Result<Vec<bool>>;
    /// How many refs under `prefix` have a file each.
    fn loose_count(&self, prefix: &str) -> usize;

    /// Whether a lock file is known to be of our making.
    fn is_our_lock(&self, _: &Path) -> bool {
        false
    }

    /// Follows symbolic refs.
    fn read(&self, name: &[u8]) -> Result<Option<RefTarget>> {
        self.resolve(self.value(name)?)
    }

    fn resolve(&self, value: Option<Value>) -> Result<Option<RefTarget>> {
        Ok(self.follow(value)?.1)
    }

    /// The last name in a chain of symbolic refs, and what that holds. As git does, it gives up at
    /// the fifth.
    fn follow(&self, mut value: Option<Value>) -> Result<(Option<BString>, Option<RefTarget>)> {
        let mut last = None;
        for _ in 0..5 {
            match value {
                Some(Value::Symbolic(name)) => value = self.value(last.insert(name))?,
                Some(Value::Direct(target)) => return Ok((last, Some(target))),
                None => return Ok((last, None)),
            }
        }
        Ok((last, Some(RefTarget::Broken)))
    }

    /// The ref that a symbolic ref leads to, if that exists.
    fn symbolic_target(&self, name: &str) -> Result<Option<BString>> {
        let (last, target) = self.follow(self.value(name.as_bytes())?)?;
        Ok(target.and(last))
    }

    fn head(&self) -> Result<Head> {
        let (last, target) = self.follow(self.value(b"HEAD")?)?;
        let branch = last.and_then(|name| name.strip_prefix(b"refs/heads/").map(BString::from));
        Ok(Head { branch, commit: target.and_then(RefTarget::id) })
    }
}

/// Whether all worktrees have the same ref of this name, unlike HEAD.
fn is_shared(name: &[u8]) -> bool {
    name.starts_with(b"refs/")
}

/// A name that is typed or stored text must pass this, or it could lead out of the folder of refs.
pub fn is_valid_name(name: &[u8]) -> bool {
    gix::validate::reference::name(name.into()).is_ok()
        && name.split(|&byte| byte == b'/').all(|part| part.len() < 250)
}

pub struct Refs {
    storage: Box<dyn Storage + Send>,
    git: Runner,
}

impl Refs {
    pub(super) fn files(
        common_dir: &Path,
        git_dir: &Path,
        own_folder: Option<&str>,
        hash: gix::hash::Kind,
        disk: Disk,
        git: Runner,
    ) -> Self {
        let locks = lock::Locks::new(common_dir, own_folder, disk);
        Self { storage: Box::new(files::Files::new(common_dir, git_dir, hash, locks)), git }
    }

    pub(super) fn reftable(
        common_dir: &Path,
        git_dir: &Path,
        hash: gix::hash::Kind,
        git: Runner,
    ) -> Self {
        Self {
            storage: Box::new(reftable::Reftable::new(common_dir, git_dir, hash, git.clone())),
            git,
        }
    }

    /// The object that a ref names, unless it is absent or broken.
    pub fn find(&self, name: impl AsRef<[u8]>) -> Result<Option<Oid>> {
        let name = name.as_ref();
        if !is_valid_name(name) {
            return Ok(None);
        }
        Ok(self.read(name)?.and_then(RefTarget::id))
    }

    /// Deleting has to rewrite `packed-refs` and the loose file in step, which is left to git.
    pub fn delete(&self, name: &str, old: Oid) -> Result<()> {
        let git = self.git.clone().without_hooks();
        git.command(["update-ref", "--no-deref", "-d", name, &old.to_string()]).read().map(drop)
    }

    /// Deletes the refs that still hold these objects, and leaves any that has moved.
    pub fn delete_all(&self, refs: &[(String, Oid)]) -> Result<()> {
        let git = self.git.clone().without_hooks();
        // Git rewrites `packed-refs` once for each batch, and takes a lock file for each ref in it.
        for batch in refs.chunks(DELETIONS_AT_ONCE) {
            isolate_failures(batch, &mut |refs| {
                let lines: String =
                    refs.iter().map(|(name, old)| format!("delete {name} {old}\n")).collect();
                let command = git.command(["update-ref", "--no-deref", "--stdin"]);
                let output = command.input(lines).output()?;
                let has_moved =
                    |(name, old): &(String, Oid)| self.find(name).ok() != Some(Some(*old));
                match output.code {
                    0 => Ok(Ok(())),
                    _ if refs.iter().any(has_moved) => Ok(Err(())),
                    _ => Err(output.error()),
                }
            })?;
        }
        Ok(())
    }

    pub fn pack(&self, prefix: &str) -> Result<()> {
        let git = self.git.clone().without_hooks();
        // Before 2.42 git packs all refs or none of ours.
        let only_ours = git.command(["pack-refs", "--include", &format!("{prefix}*")]).output()?;
        match only_ours.code {
            0 => Ok(()),
            129 => git.command(["pack-refs", "--all"]).read().map(drop),
            _ => Err(only_ours.error()),
        }
    }
}

impl std::ops::Deref for Refs {
    type Target = dyn Storage + Send;

    fn deref(&self) -> &Self::Target {
        &*self.storage
    }
}
