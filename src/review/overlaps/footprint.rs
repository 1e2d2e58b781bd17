//! The paths that one row touches.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::git::{BString, ByteSlice, Node, Oid, parse_oid};
use crate::model::GitPath;
use crate::review::history::{History, Line};
use crate::review::{BranchReview, ChangedFile, Op, SpecOp};

pub struct Footprint<'a> {
    pub row: &'a BranchReview,
    pub line: Line,
    /// The trees of its merge base with main, and of its head.
    pub base: Oid,
    pub tree: Oid,
    pub committed: BTreeSet<&'a [u8]>,
    pub uncommitted: BTreeSet<&'a [u8]>,
    /// Its changes of specs, by unit.
    pub specs: BTreeMap<&'a BString, Vec<&'a SpecOp>>,
    /// The folders in which it puts a new file, and those from which it moves one.
    filled: BTreeSet<&'a [u8]>,
    vacated: BTreeSet<&'a [u8]>,
}

fn folders(path: &GitPath) -> impl Iterator<Item = &[u8]> {
    path.as_bytes().find_iter("/").map(|end| &path.as_bytes()[..end])
}

impl<'a> Footprint<'a> {
    pub fn of(history: &History, row: &'a BranchReview, head: Node) -> Result<Option<Self>> {
        let hash = history.view.objects.hash();
        let Some(base) = row.base.as_ref().and_then(|base| parse_oid(hash, base.as_str())) else {
            return Ok(None);
        };
        let files = || row.files.iter().filter(|_| !row.landed);
        let new = files().filter(|file| matches!(file.status, Op::Added | Op::Moved));
        let left = |file: &'a ChangedFile| {
            let is_left = |folder: &&[u8]| folders(&file.path).all(|kept| kept != *folder);
            file.from.iter().flat_map(folders).filter(is_left)
        };
        let mut specs = BTreeMap::<_, Vec<_>>::new();
        for op in row.ops.iter().filter(|op| op.dirty || !row.landed) {
            op.units().for_each(|unit| specs.entry(unit).or_default().push(op));
        }
        Ok(Some(Self {
            row,
            specs,
            line: history.unpushed_line(head),
            base: history.view.commit(base)?.tree,
            tree: history.commit(head)?.tree,
            committed: files().flat_map(ChangedFile::paths).map(GitPath::as_bytes).collect(),
            uncommitted: row.uncommitted.iter().map(GitPath::as_bytes).collect(),
            filled: new.flat_map(|file| folders(&file.path)).collect(),
            vacated: files().flat_map(left).collect(),
        }))
    }

    pub fn touches(&self, path: &[u8]) -> bool {
        self.committed.contains(path) || self.uncommitted.contains(path)
    }

    /// Whether it needs a folder where the other has a file, or one that the other has renamed.
    pub fn builds_in_way_of(&self, other: &Self) -> bool {
        !self.filled.is_disjoint(&other.vacated) || !self.filled.is_disjoint(&other.committed)
    }

    pub fn merges_with_main(&self) -> bool {
        !self.row.inner.is_main && !self.row.inner.has_conflict
    }

    /// The other name of a file that it moves.
    pub fn other_names(&self, path: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let moves = self.row.files.iter().filter(|file| file.from.is_some());
        let its = moves.filter(move |file| file.paths().any(|name| name.as_bytes() == path));
        its.flat_map(ChangedFile::paths).map(GitPath::as_bytes)
    }
}
