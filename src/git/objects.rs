//! Reading objects, and writing them durably.

use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};

use gix::objs::{Find, FindHeader, TreeRefIter};
use gix::odb::store::init::{Options, Slots};

use super::error::explain;
use super::format::Format;
use super::{
    Commit, Error, IoContext, ObjectKind, Oid, OidMap, OidSet, Result, Runner, pack, parse_oid,
};
use crate::os::{self, Disk, OrLog as _};

/// No object that we have reason to load is larger, so none is allocated for.
const LARGEST_OBJECT: usize = 32 << 20;
/// More staged objects than this are written as one pack.
const LOOSE_BATCH: usize = 32;
const DELTA_CACHE_BYTES: usize = 4 << 20;

/// An object folder, as stored: replacements are [`super::View`]'s business.
///
/// New objects are staged in memory, where reads find them, until [`Objects::flush`]. So a write
/// that is refused half way, and a dry run, leave nothing behind.
#[derive(Clone)]
pub struct Objects {
    dir: PathBuf,
    hash: gix::hash::Kind,
    disk: Disk,
    git: Runner,
    format: Format,
    /// Opened on first use, since most commands are answered from the index.
    database: RefCell<Option<gix::odb::Handle>>,
    buffer: RefCell<Vec<u8>>,
    staged: RefCell<Staged>,
    /// The last small batch that was flushed, since the index reads it back at once.
    flushed: RefCell<Vec<pack::Object>>,
}

#[derive(Clone, Default)]
struct Staged {
    objects: Vec<pack::Object>,
    positions: OidMap<usize>,
}

impl Objects {
    pub(super) fn new(
        dir: PathBuf,
        hash: gix::hash::Kind,
        disk: Disk,
        git: Runner,
        format: Format,
    ) -> Self {
        Self {
            dir,
            hash,
            disk,
            git,
            format,
            database: RefCell::default(),
            buffer: RefCell::default(),
            staged: RefCell::default(),
            flushed: RefCell::default(),
        }
    }

    pub(super) fn elsewhere(&self, dir: PathBuf, disk: Disk, git: Runner) -> Self {
        Self::new(dir, self.hash, disk, git, self.format)
    }

    /// The same objects, with a staging area of its own.
    pub fn unstaged(&self) -> Self {
        let mut database = self.database.borrow_mut();
        if database.is_none() {
            *database = self.open().or_log("opening the objects");
        }
        let other = self.elsewhere(self.dir.clone(), self.disk, self.git.clone());
        Self { database: database.clone().into(), ..other }
    }

    /// Unmaps the packs. What has been read of them counts as our memory until then.
    pub fn release(&self) {
        self.database.take();
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn hash(&self) -> gix::hash::Kind {
        self.hash
    }

    pub fn empty_tree(&self) -> Oid {
        self.hash.empty_tree()
    }

    /// Asks the database, and on a miss asks a new one: a `git gc` beside us can move an object
    /// between any two looks, and a long sync can add more packs than there are slots.
    fn ask<T>(
        &self,
        id: Oid,
        mut question: impl FnMut(&gix::odb::Handle) -> gix::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut database = self.database.borrow_mut();
        if let Some(Ok(Some(answer))) = database.as_ref().map(&mut question) {
            return Ok(Some(answer));
        }
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.open().map(|opened| question(database.insert(opened))) {
                Ok(Ok(answer)) => return Ok(answer),
                _ if attempts < 3 => {}
                Ok(Err(error)) => {
                    return Err(Error::BadObject { id, reason: explain(&error) });
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn open(&self) -> Result<gix::odb::Handle> {
        let slots = Slots::AsNeededByDiskState { multiplier: 1.5, minimum: 32 };
        let options =
            Options { slots, alloc_limit_bytes: Some(LARGEST_OBJECT), ..Options::default() };
        let database = gix::odb::at_opts(&self.dir, self.hash, None, options).reading(&self.dir)?;
        let cache = || gix::odb::pack::cache::lru::MemoryCappedHashmap::new(DELTA_CACHE_BYTES);
        Ok(database.with_pack_cache(move || Box::new(cache())))
    }

    fn staged<T>(&self, id: Oid, read: impl FnOnce(&pack::Object) -> T) -> Option<T> {
        let staged = self.staged.borrow();
        staged.positions.get(&id).map(|&position| read(&staged.objects[position]))
    }

    /// An object's kind and size, without loading it.
    pub fn header(&self, id: Oid) -> Result<Option<(ObjectKind, u64)>> {
        if let Some(header) = self.staged(id, |object| (object.kind, object.data.len() as u64)) {
            return Ok(Some(header));
        }
        Ok(self
            .ask(id, |database| database.try_header(&id))?
            .map(|header| (header.kind, header.size)))
    }

    pub fn contains(&self, id: Oid) -> bool {
        matches!(self.header(id), Ok(Some(_)))
    }

    /// Reads an object that must be of kind `expected`.
    pub fn read(&self, id: Oid, expected: ObjectKind) -> Result<Vec<u8>> {
        if id == self.empty_tree() && expected == ObjectKind::Tree {
            return Ok(Vec::new());
        }
        let mut load = |database: &gix::odb::Handle| {
            let mut buffer = self.buffer.borrow_mut();
            Ok(database
                .try_find(&id, &mut buffer)?
                .map(|object| (object.kind, object.data.to_vec())))
        };
        let copy = |object: &pack::Object| (object.kind, object.data.clone());
        let flushed = || self.flushed.borrow().iter().find(|object| object.id == id).map(copy);
        let found = match self.staged(id, copy).or_else(flushed) {
            None => self.ask(id, &mut load)?,
            staged => staged,
        };
        match found {
            Some((kind, data)) if kind == expected => Ok(data),
            Some((kind, _)) => {
                Err(Error::BadObject { id, reason: format!("it is a {kind}, not a {expected}") })
            }
            // Only git can fetch what a partial clone left out, and it never leaves out commits.
            None if self.format.is_partial && expected != ObjectKind::Commit => self
                .git
                .clone()
                .raw()
                .command(["cat-file", &expected.to_string(), &id.to_string()])
                .read(),
            None => Err(Error::Missing(id)),
        }
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        Commit::parse(self.hash, &self.read(id, ObjectKind::Commit)?)
            .ok_or_else(|| Error::BadObject { id, reason: "its headers are malformed".into() })
    }

    /// Holds a new object in memory and returns its id.
    pub fn stage(&self, kind: ObjectKind, data: Vec<u8>) -> Result<Oid> {
        let id = gix::objs::compute_hash(self.hash, kind, &data)
            .map_err(|error| Error::unreadable("a new object", error))?;
        let Staged { objects, positions } = &mut *self.staged.borrow_mut();
        positions.entry(id).or_insert_with(|| {
            objects.push(pack::Object { id, kind, data });
            objects.len() - 1
        });
        Ok(id)
    }

    pub fn discard(&self) {
        self.staged.take();
    }

    /// Forgets the staged objects that the commits `tips` do not reach.
    pub fn retain_reachable(&self, tips: impl Iterator<Item = Oid>) {
        let (mut reached, mut pending) = (OidSet::default(), tips.collect::<Vec<_>>());
        while let Some(id) = pending.pop() {
            self.staged(id, |object| match object.kind {
                _ if !reached.insert(id) => {}
                ObjectKind::Commit => pending.extend(Commit::links(self.hash, &object.data)),
                ObjectKind::Tree => pending.extend(
                    TreeRefIter::from_bytes(&object.data, self.hash)
                        .flatten()
                        .map(|entry| Oid::from(entry.oid)),
                ),
                _ => {}
            });
        }
        if reached.len() < self.staged.borrow().objects.len() {
            self.retain_staged(|id| reached.contains(&id));
        }
    }

    /// Forgets the staged objects that `keep` does not want.
    fn retain_staged(&self, keep: impl Fn(Oid) -> bool) {
        let Staged { objects, positions } = &mut *self.staged.borrow_mut();
        objects.retain(|object| keep(object.id));
        *positions = objects.iter().enumerate().map(|(n, object)| (object.id, n)).collect();
    }

    /// Puts the staged objects on disk. Returns the commits among them that are loose and new.
    pub fn flush(&self) -> Result<Vec<Oid>> {
        let objects = self.staged.take().objects;
        if objects.len() > LOOSE_BATCH {
            return pack::store(&self.git, self.hash, &objects).map(|()| Vec::new());
        }
        let mut commits = Vec::new();
        for object in &objects {
            let path = self.loose_path(object.id);
            let is_new = !path.exists();
            // Git always has the empty tree in mind, so a copy that exists need not be freshened.
            if object.id == self.empty_tree() && self.contains(object.id) {
                continue;
            }
            // Writing over a loose copy heals a torn one, and freshens it against a prune.
            if let Err(error) = deflate(object).and_then(|bytes| self.disk.replace(&path, &bytes)) {
                self.remove_loose(&commits);
                return Err(error).writing(&path);
            }
            commits.extend((is_new && object.kind == ObjectKind::Commit).then_some(object.id));
        }
        self.flushed.replace(objects);
        Ok(commits)
    }

    /// Removes loose objects that we have just packed, or have just written and no ref came to name.
    pub fn remove_loose(&self, ids: &[Oid]) {
        self.flushed.take();
        if self.format.has_precious_objects {
            return;
        }
        for path in ids.iter().map(|&id| self.loose_path(id)) {
            // A link may lead into another repository, which does not have our pack.
            if !path.parent().is_some_and(Path::is_symlink) {
                os::remove_if_present(&path).or_log("removing a loose object");
            }
        }
    }

    pub fn loose_path(&self, id: Oid) -> PathBuf {
        let hex = id.to_string();
        self.dir.join(&hex[..2]).join(&hex[2..])
    }

    /// The loose objects whose id begins with the byte `first`: a 256th of them all.
    pub fn loose(&self, first: u8) -> Vec<Oid> {
        let prefix = format!("{first:02x}");
        os::entries_of(&self.dir.join(&prefix))
            .filter_map(|entry| {
                parse_oid(self.hash, format!("{prefix}{}", entry.file_name().display()))
            })
            .collect()
    }
}

fn deflate(object: &pack::Object) -> std::io::Result<Vec<u8>> {
    let mut encoder = flate2::write::ZlibEncoder::new_with_compress(
        Vec::new(),
        pack::deflater(object.data.len()),
    );
    write!(encoder, "{} {}\0", object.kind, object.data.len())?;
    encoder.write_all(&object.data)?;
    encoder.finish()
}
