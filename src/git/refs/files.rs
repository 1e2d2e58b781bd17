//! Loose refs and `packed-refs`, by git's own protocol and with no process.
//!
//! `git pack-refs` writes a ref into `packed-refs` and only then removes its loose file. So every
//! read here looks at the loose file first, and then at the `packed-refs` of that later moment.

use std::cell::RefCell;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::lock::Locks;
use super::packed::{PACKED, Packed, with_updates};
use super::{
    Listing, Moved, Recent, RefTarget, ReflogEntry, Storage, Update, Value, is_shared, reflog,
};
use crate::git::{ByteSlice, Error, IoContext, Result, parse_oid};
use crate::os::{self, OrLog as _, Stamp};

/// More updates than this go straight into `packed-refs`: one file to sync, not one each.
const LOOSE_BATCH: usize = 32;

pub struct Files {
    common_dir: PathBuf,
    git_dir: PathBuf,
    hash: gix::hash::Kind,
    locks: Locks,
    packed: RefCell<Option<Arc<Packed>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    dir: Option<Stamp>,
    loose: Recent,
    packed: Option<Stamp>,
    /// Of the part of `packed-refs` under the prefix, for as long as its stamp cannot be trusted.
    packed_digest: u64,
}

impl Files {
    pub fn new(common_dir: &Path, git_dir: &Path, hash: gix::hash::Kind, locks: Locks) -> Self {
        Self {
            common_dir: common_dir.into(),
            git_dir: git_dir.into(),
            hash,
            locks,
            packed: RefCell::default(),
        }
    }

    fn packed(&self) -> Result<Option<Arc<Packed>>> {
        let path = self.common_dir.join(PACKED);
        let now = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            result => result.reading(&path)?,
        };
        let mut cached = self.packed.borrow_mut();
        if !cached.as_ref().is_some_and(|packed| packed.is(&now)) {
            *cached = Some(Arc::new(Packed::open(path, self.hash)?));
        }
        Ok(cached.clone())
    }

    fn dir_of(&self, name: &[u8]) -> &Path {
        if is_shared(name) { &self.common_dir } else { &self.git_dir }
    }

    fn read_loose(&self, name: &[u8]) -> Result<Option<Value>> {
        let path = self.dir_of(name).join(os::path_from_bytes(name));
        Ok(os::read_if_present(&path).reading(&path)?.map(|content| {
            match content.strip_prefix(b"ref:") {
                Some(target) if target.trim().starts_with(b"refs/") => {
                    Value::Symbolic(target.trim().into())
                }
                _ => {
                    let id = content.fields().next().and_then(|hex| parse_oid(self.hash, hex));
                    Value::Direct(RefTarget::of(id))
                }
            }
        }))
    }

    fn read_packed(&self, name: &[u8]) -> Result<Option<RefTarget>> {
        self.packed()?.map_or(Ok(None), |packed| packed.find(name))
    }

    /// The names of the files under `prefix`, locks included.
    fn loose_names(&self, prefix: &str) -> Result<Vec<String>> {
        let dir = self.common_dir.join(prefix);
        let entries = match fs::read_dir(&dir) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Vec::new());
            }
            result => result.reading(&dir)?,
        };
        let mut names = Vec::new();
        for entry in entries {
            let entry = match entry {
                Err(error) if error.kind() == ErrorKind::NotFound => break,
                result => result.reading(&dir)?,
            };
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let inner = self.loose_names(&format!("{prefix}{name}/"))?;
                names.extend(inner.iter().map(|inner| format!("{name}/{inner}")));
            } else {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Also says whether any of them is symbolic.
    fn list_loose(&self, prefix: &str) -> Result<(Listing, bool)> {
        let (mut listing, mut has_symbolic) = (Listing::new(), false);
        for name in self.loose_names(prefix)?.into_iter().filter(|name| !name.ends_with(".lock")) {
            let value = self.read_loose(format!("{prefix}{name}").as_bytes())?;
            has_symbolic |= value.as_ref().is_some_and(Value::is_symbolic);
            listing.extend(self.resolve(value)?.map(|target| (name, target)));
        }
        Ok((listing, has_symbolic))
    }

    /// The packed refs under `prefix`, overlaid with `loose`.
    fn overlay(&self, prefix: &str, packed: Option<&Packed>, loose: Listing) -> Result<Listing> {
        let mut refs = Vec::new();
        for line in packed.map(|packed| packed.section(prefix)).unwrap_or_default().lines() {
            // The other lines give what a tag peels to.
            let Some((hex, name)) = line.split_once_str(" ") else { continue };
            let target = RefTarget::of(parse_oid(self.hash, hex));
            refs.extend(
                name.strip_prefix(prefix.as_bytes())
                    .map(|name| (name.to_str_lossy().into_owned(), target)),
            );
        }
        refs.extend(loose);
        Ok(refs.into_iter().collect())
    }

    fn swap_loose(&self, update: &Update) -> Result<bool> {
        let content = format!("{}\n", update.new);
        let lock = self.locks.acquire(&update.name, content.as_bytes())?;
        if self.read(update.name.as_bytes())? != update.old {
            return Ok(false);
        }
        lock.commit()?.sync().map(|()| true)
    }

    /// Makes the updates whose refs have no loose file by replacing `packed-refs`, and says which
    /// it made. The lock, which blocks git too, is held only to check that the file is unchanged.
    fn swap_packed(&self, updates: &[Update]) -> Result<Vec<bool>> {
        let dirs: std::collections::BTreeSet<_> =
            updates.iter().filter_map(|u| u.name.rsplit_once('/')).map(|(dir, _)| dir).collect();
        let in_use = || -> Result<std::collections::HashSet<String>> {
            let mut names = std::collections::HashSet::new();
            for dir in &dirs {
                let files = self.loose_names(&format!("{dir}/"))?;
                names.extend(
                    files.iter().map(|name| format!("{dir}/{}", name.trim_end_matches(".lock"))),
                );
            }
            Ok(names)
        };
        let before = in_use()?;
        let packed = self.packed()?;
        let mut made = Vec::with_capacity(updates.len());
        for update in updates {
            made.push(
                !before.contains(&update.name)
                    && self.read_packed(update.name.as_bytes())? == update.old,
            );
        }
        let chosen = updates.iter().zip(&made).filter(|(_, made)| **made).map(|(update, _)| update);
        let content = with_updates(packed.as_deref(), chosen)?;
        let lock = self.locks.acquire(PACKED, &content)?;
        if self.packed()?.as_ref().map(Arc::as_ptr) != packed.as_ref().map(Arc::as_ptr) {
            return Ok(vec![false; updates.len()]);
        }
        lock.commit()?.sync()?;
        // A rival who locks a ref from now on will see our value. One who was ahead of us has left
        // a lock or a file, or has been packed over ours, and that update counts as not made.
        let after = in_use()?;
        for (update, made) in updates.iter().zip(&mut made) {
            *made &= !after.contains(&update.name)
                && self.read_packed(update.name.as_bytes())? == Some(RefTarget::Object(update.new));
        }
        Ok(made)
    }
}

impl Storage for Files {
    fn value(&self, name: &[u8]) -> Result<Option<Value>> {
        match self.read_loose(name)? {
            None => Ok(self.read_packed(name)?.map(Value::Direct)),
            loose => Ok(loose),
        }
    }

    fn list(&self, prefix: &str) -> Result<Listing> {
        let (loose, _) = self.list_loose(prefix)?;
        self.overlay(prefix, self.packed()?.as_deref(), loose)
    }

    fn survey(
        &self,
        prefix: &str,
        since: Option<&super::Bookmark>,
    ) -> Result<(super::Bookmark, Moved)> {
        let since = match since {
            Some(super::Bookmark::Files(mark)) => Some(mark),
            _ => None,
        };
        // Git moves a loose ref by a rename, which changes the folder.
        let dir =
            fs::metadata(self.common_dir.join(prefix)).ok().and_then(|dir| Stamp::settled(&dir));
        let (dir, loose) = match since.filter(|since| dir.is_some() && since.dir == dir) {
            Some(since) => (dir, since.loose.clone()),
            None => {
                let (loose, has_symbolic) = self.list_loose(prefix)?;
                let loose = loose.into_iter().map(|(name, target)| (name, Some(target)));
                (dir.filter(|_| !has_symbolic), Recent::new(loose))
            }
        };
        let packed = self.packed()?;
        let stamp = packed.as_ref().and_then(|packed| Stamp::settled(&packed.metadata));
        let packed_digest = match since.filter(|since| stamp.is_some() && since.packed == stamp) {
            Some(since) => since.packed_digest,
            None => xxhash_rust::xxh3::xxh3_64(
                packed.as_ref().map(|p| p.section(prefix)).unwrap_or_default(),
            ),
        };
        let below = |name: &str| {
            packed
                .as_ref()
                .map_or(Ok(None), |packed| packed.find(format!("{prefix}{name}").as_bytes()))
        };
        let moved = match since.filter(|since| since.packed_digest == packed_digest) {
            Some(since) => loose.moved_since(&since.loose, self.hash, below)?,
            None => {
                Moved::Any(self.overlay(prefix, packed.as_deref(), loose.listing(self.hash))?)
            }
        };
        Ok((super::Bookmark::Files(Bookmark { dir, loose, packed: stamp, packed_digest }), moved))
    }

    fn reflog(&self, name: &[u8]) -> Result<Vec<ReflogEntry>> {
        let path = self.dir_of(name).join("logs").join(os::path_from_bytes(name));
        let mut entries =
            reflog::parse(&os::read_if_present(&path).reading(&path)?.unwrap_or_default());
        let created = fs::metadata(&path).and_then(|metadata| metadata.created()).ok();
        if let (Some(first), Some(Ok(created))) =
            (entries.first_mut(), created.map(|at| at.duration_since(UNIX_EPOCH)))
        {
            first.millis =
                (created.as_secs() as i64 == first.seconds).then(|| created.subsec_millis());
        }
        Ok(entries)
    }

    fn swap(&self, updates: &[Update]) -> Result<Vec<bool>> {
        self.locks.clear_abandoned();
        // Git writes through a `packed-refs` that is a link, where our rename would cut it.
        let is_linked = || self.common_dir.join(PACKED).is_symlink();
        let in_bulk = match updates.len() > LOOSE_BATCH && !is_linked() {
            true => self.swap_packed(updates),
            false => Ok(Vec::new()),
        };
        let in_bulk = match in_bulk {
            Err(Error::Locked(_)) => Vec::new(),
            result => result?,
        };
        let swap = |(n, update)| {
            if in_bulk.get(n) == Some(&true) { Ok(true) } else { self.swap_loose(update) }
        };
        updates.iter().enumerate().map(swap).collect()
    }

    fn is_our_lock(&self, lock: &Path) -> bool {
        self.locks.is_ours(lock)
    }

    fn loose_count(&self, prefix: &str) -> usize {
        self.loose_names(prefix).or_log("counting loose refs").map_or(0, |names| names.len())
    }
}
