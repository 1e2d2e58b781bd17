//! Trees as flat lists of files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gix::objs::tree::EntryMode;
use gix::objs::{TreeRefIter, WriteTo};

use super::{
    BStr, BString, ByteSlice, Error, ObjectKind, Objects, Oid, OidMap, Pathspec, Result, View,
};

pub const FILE: u32 = 0o100644;
pub const SUBMODULE: u32 = 0o160000;
pub const DIR: u32 = 0o40000;

/// Git refuses deeper trees too.
const DEEPEST: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    pub mode: u32,
    pub id: Oid,
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:o} {}", self.mode, self.id)
    }
}

/// Files by their path from the top.
pub type Files = BTreeMap<BString, Entry>;

/// One tree's own entries, with old modes such as 100664 read as git reads them.
pub fn entries(view: View, tree: Oid) -> Result<Vec<(BString, Entry)>> {
    entries_where(view, tree, |_| true)
}

/// Only the folders among them.
pub fn folders(view: View, tree: Oid) -> Result<impl Iterator<Item = (BString, Oid)>> {
    let folders = entries_where(view, tree, |mode| mode == DIR)?;
    Ok(folders.into_iter().map(|(name, entry)| (name, entry.id)))
}

fn entries_where(view: View, tree: Oid, wants: fn(u32) -> bool) -> Result<Vec<(BString, Entry)>> {
    let (data, mut entries) = (view.read(tree, ObjectKind::Tree)?, Vec::new());
    for entry in TreeRefIter::from_bytes(&data, tree.kind()) {
        let entry =
            entry.map_err(|error| Error::BadObject { id: tree, reason: error.to_string() })?;
        let (mode, id) = (entry.mode.kind() as u32, entry.oid.into());
        entries.extend(wants(mode).then(|| (entry.filename.into(), Entry { mode, id })));
    }
    Ok(entries)
}

/// The files under `tree` that `pathspec` selects.
pub fn files(view: View, tree: Oid, pathspec: &Pathspec) -> Result<Files> {
    files_under(tree, "".into(), pathspec, |tree| entries(view, tree).map(Arc::new))
}

/// As [`files`], for a tree that stands at `dir`, which is empty or ends in a slash.
pub(super) fn files_under(
    tree: Oid,
    dir: &BStr,
    pathspec: &Pathspec,
    mut read: impl FnMut(Oid) -> Result<Folder>,
) -> Result<Files> {
    let mut files = Vec::new();
    let mut pending = vec![(tree, BString::from(dir), 0)];
    while let Some((tree, dir, depth)) = pending.pop() {
        if depth > DEEPEST {
            return Err(Error::BadObject { id: tree, reason: "it is nested too deeply".into() });
        }
        for (name, entry) in read(tree)?.iter() {
            let mut path = BString::from([&dir[..], name].concat());
            if entry.mode == SUBMODULE {
                files.extend(pathspec.matches_submodule(path.as_ref()).then_some((path, *entry)));
            } else if entry.mode != DIR {
                files.extend(pathspec.matches(path.as_ref()).then_some((path, *entry)));
            } else if pathspec.may_match_under(path.as_ref()) {
                path.push(b'/');
                pending.push((entry.id, path, depth + 1));
            }
        }
    }
    Ok(files.into_iter().collect())
}

/// What is in the file at `path`, if there is one.
pub fn read_file(view: View, tree: Oid, path: &str) -> Result<Option<Vec<u8>>> {
    let entry = Reader::default().file(view, tree, path.into())?;
    entry.map(|entry| view.read(entry.id, ObjectKind::Blob)).transpose()
}

type Folder = Arc<Vec<(BString, Entry)>>;

/// Reads each folder once, for trees that have most of theirs in common. One reader serves one
/// interpretation.
#[derive(Default)]
pub struct Reader(OidMap<Folder>);

impl Reader {
    fn folder(&mut self, view: View, tree: Oid) -> Result<Folder> {
        if let Some(folder) = self.0.get(&tree) {
            return Ok(folder.clone());
        }
        let mut entries = entries(view, tree)?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(self.0.entry(tree).or_insert(Arc::new(entries)).clone())
    }

    /// As [`files`].
    pub fn files(&mut self, view: View, tree: Oid, pathspec: &Pathspec) -> Result<Files> {
        files_under(tree, "".into(), pathspec, |tree| self.folder(view, tree))
    }

    /// The paths of the files that differ between two trees.
    pub fn changed_paths(&mut self, view: View, old: Oid, new: Oid) -> Result<BTreeSet<BString>> {
        let (mut paths, mut pending) = (BTreeSet::new(), vec![(BString::default(), [old, new])]);
        while let Some((dir, [old, new])) = pending.pop() {
            if dir.len() > 2 * DEEPEST {
                return Err(Error::BadObject { id: new, reason: "it is nested too deeply".into() });
            }
            let (old, new) = (self.folder(view, old)?, self.folder(view, new)?);
            let only_old = old.iter().filter(|(name, _)| find(&new, name).is_none());
            for (name, _) in new.iter().chain(only_old) {
                let sides = [find(&old, name), find(&new, name)];
                if sides[0] == sides[1] {
                    continue;
                }
                let path = BString::from([&dir[..], name].concat());
                let trees = sides.map(|side| side.filter(|it| it.mode == DIR).map(|it| it.id));
                if trees != [None; 2] {
                    let trees = trees.map(|tree| tree.unwrap_or(view.objects.empty_tree()));
                    pending.push(([&path[..], b"/"].concat().into(), trees));
                }
                paths.extend(sides.iter().flatten().any(|it| it.mode != DIR).then_some(path));
            }
        }
        Ok(paths)
    }

    /// Whether a file or a folder is at `path`, or may be, inside a submodule.
    pub fn has(&mut self, view: View, mut tree: Oid, path: &str) -> Result<bool> {
        let mut names = path.split('/').peekable();
        while let Some(name) = names.next() {
            match find(&self.folder(view, tree)?, name.as_bytes()) {
                Some(Entry { mode: DIR, id }) => tree = id,
                found => {
                    return Ok(
                        found.is_some_and(|it| it.mode == SUBMODULE || names.peek().is_none())
                    );
                }
            }
        }
        Ok(true)
    }

    pub fn file(&mut self, view: View, tree: Oid, path: &BStr) -> Result<Option<Entry>> {
        let mut found = Some(Entry { mode: DIR, id: tree });
        for name in path.split_str("/") {
            let Some(dir) = found.filter(|entry| entry.mode == DIR) else { return Ok(None) };
            found = find(&self.folder(view, dir.id)?, name);
        }
        Ok(found.filter(|entry| entry.mode != DIR))
    }
}

fn find(sorted: &Folder, name: &[u8]) -> Option<Entry> {
    sorted.binary_search_by(|(entry, _)| entry[..].cmp(name)).ok().map(|n| sorted[n].1)
}

/// The paths at which two lists differ, each with what `new` has there.
pub fn differences<'a>(old: &'a Files, new: &'a Files) -> BTreeMap<&'a BStr, Option<Entry>> {
    let changed = new.iter().filter(|(path, entry)| old.get(*path) != Some(entry));
    let removed = old.keys().filter(|path| !new.contains_key(*path));
    let changed = changed.map(|(path, entry)| (path.as_ref(), Some(*entry)));
    changed.chain(removed.map(|path| (path.as_ref(), None))).collect()
}

/// Stages a tree of these entries.
pub fn stage(
    objects: &Objects,
    entries: impl IntoIterator<Item = (BString, Entry)>,
) -> Result<Oid> {
    let convert = |(filename, entry): (BString, Entry)| {
        let mode = EntryMode::try_from(entry.mode).expect("only git's five modes are ever made");
        gix::objs::tree::Entry { mode, filename, oid: entry.id }
    };
    let mut tree = gix::objs::Tree { entries: entries.into_iter().map(convert).collect() };
    tree.entries.sort();
    let mut data = Vec::new();
    tree.write_to(&mut data).map_err(|error| Error::unreadable("a new tree", error))?;
    objects.stage(ObjectKind::Tree, data)
}

/// Stages `tree` with some files put in or taken out, and returns it unless it is empty.
pub fn edit(
    view: View,
    tree: Option<Oid>,
    changes: BTreeMap<&BStr, Option<Entry>>,
) -> Result<Option<Oid>> {
    let existing = tree.map(|tree| entries(view, tree)).transpose()?;
    let mut entries: Files = existing.into_iter().flatten().collect();
    let mut below: BTreeMap<&[u8], BTreeMap<&BStr, Option<Entry>>> = BTreeMap::new();
    for (path, change) in changes {
        match (path.split_once_str("/"), change) {
            (Some((dir, rest)), _) => {
                below.entry(dir).or_default().extend([(rest.into(), change)]);
            }
            (None, Some(entry)) => drop(entries.insert(path.into(), entry)),
            (None, None) => drop(entries.remove(path)),
        }
    }
    for (name, changes) in below {
        let old =
            entries.get(name.as_bstr()).filter(|entry| entry.mode == DIR).map(|entry| entry.id);
        match edit(view, old, changes)? {
            Some(id) => drop(entries.insert(name.into(), Entry { mode: DIR, id })),
            // A file may have taken the folder's place.
            None if old.is_some() => drop(entries.remove(name.as_bstr())),
            None => {}
        }
    }
    (!entries.is_empty()).then(|| stage(view.objects, entries)).transpose()
}
