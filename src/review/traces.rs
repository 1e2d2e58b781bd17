//! The lines that a change adds and removes, by which it can be known again in another commit.

use std::collections::{HashMap, HashSet};

use super::history::{Edits, Version};
use crate::Result;
use crate::git::{ByteSlice, ObjectKind, Oid, View, tree};

type Lines = HashSet<Vec<u8>>;

/// What a change leaves in one file.
struct Trace {
    added: Lines,
    removed: Lines,
    is_new_file: bool,
    /// The versions that were looked at, and whether each shows it.
    seen: HashMap<Oid, bool>,
}

/// What a change leaves in each file, worked out when first asked for.
pub struct Traces<'a> {
    view: View<'a>,
    /// The tree that the change starts from.
    base: Oid,
    change: &'a Edits,
    trees: tree::Reader,
    files: HashMap<&'a [u8], Trace>,
}

impl<'a> Traces<'a> {
    pub fn new(view: View<'a>, base: Oid, change: &'a Edits) -> Self {
        Self { view, base, change, trees: tree::Reader::default(), files: HashMap::new() }
    }

    /// `None` for a file that the change deletes, and for a submodule.
    fn of(&mut self, path: &'a [u8]) -> Result<Option<&mut Trace>> {
        let Some(new) = self.change.get(path).and_then(blob) else { return Ok(None) };
        if !self.files.contains_key(path) {
            let old = self.trees.file(self.view, self.base, path.as_bstr())?;
            let old = old.filter(|old| old.mode != tree::SUBMODULE);
            let (is_new_file, new) = (old.is_none(), lines(self.view, new)?);
            let old = old.map_or(Ok(Lines::new()), |old| lines(self.view, old.id))?;
            let (added, removed) = (&new - &old, &old - &new);
            self.files.insert(path, Trace { added, removed, is_new_file, seen: HashMap::new() });
        }
        Ok(self.files.get_mut(path))
    }

    /// False if `version` of a file that the change touches cannot have the change in it.
    pub fn may_be_in(&mut self, path: &'a [u8], version: &Version) -> Result<bool> {
        let view = self.view;
        // A new file may be an old one that was moved, and whose lines main has since edited.
        let trace = self.of(path)?.filter(|trace| !trace.is_new_file);
        let (Some(trace), Some(theirs)) = (trace, blob(version)) else { return Ok(true) };
        if let Some(&shows) = trace.seen.get(&theirs) {
            return Ok(shows);
        }
        let text = view.read(theirs, ObjectKind::Blob)?;
        let text: HashSet<_> = text.lines().collect();
        let has_all = |lines: &Lines| lines.iter().all(|line| text.contains(&line[..]));
        let shows = has_all(&trace.added) && (trace.removed.is_empty() || !has_all(&trace.removed));
        trace.seen.insert(theirs, shows);
        Ok(shows)
    }

    /// Whether `other` adds at least half of the lines that this change does, in the same files.
    pub fn is_mostly_in(&mut self, other: &mut Self) -> Result<bool> {
        let (change, mut shared) = (self.change, 0);
        for path in change.keys().filter(|path| other.change.contains_key(*path)) {
            if let (Some(ours), Some(theirs)) = (self.of(path)?, other.of(path)?) {
                shared += ours.added.intersection(&theirs.added).count();
            }
        }
        // Most changes have little in common, and a file or two settle it.
        let (mut paths, mut all) = (change.keys(), 0);
        while let Some(path) = paths.next().filter(|_| all <= 2 * shared) {
            all += self.of(path)?.map_or(0, |trace| trace.added.len());
        }
        Ok(shared > 0 && all <= 2 * shared)
    }
}

fn blob((mode, id): &Version) -> Option<Oid> {
    Oid::try_from(&id[..]).ok().filter(|id| !id.is_null() && *mode != tree::SUBMODULE)
}

fn lines(view: View, blob: Oid) -> Result<Lines> {
    Ok(view.read(blob, ObjectKind::Blob)?.lines().map(Vec::from).collect())
}
