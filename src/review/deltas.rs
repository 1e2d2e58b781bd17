//! What each worktree or revision changes in the specs.
//!
//! Four trees take part: M is main's tip, B the merge base, H the head, and S the specs on disk.
//! The ops are the rows of the diff from B to S that have not landed in M.

use serde::Serialize;

use super::TextDiff;
use super::branch::Landing;
use super::roster::{Branch, ReviewOptions, Roster};
use super::specs::{Catalog, Finder, Layout, SpecFile};
use crate::git::diff_tree::{self, Change};
use crate::git::tree::{self, Entry, Files};
use crate::git::{self, BString, Oid, Scanner, Scratch, View};
use crate::model::{CommitId, GitPath, display_as_json, lossless};
use crate::store::Store;
use crate::store::cache::Memo;
use crate::{Result, os};

/// The spec changes of every row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Deltas<Row = Delta> {
    /// The commit that the rows are compared with.
    pub main: CommitId,
    /// The name that it was found by.
    pub main_name: String,
    /// The identity of the replace refs, grafts and shallow file under which history was read.
    pub interpretation: String,
    /// A row for each worktree or revision.
    pub worktrees: Vec<Row>,
    #[serde(flatten)]
    pub(crate) landing: Option<Landing<Row>>,
}

/// The spec changes of one worktree or revision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delta {
    /// The worktree's absolute path. A revision has none.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: Option<GitPath>,
    /// The branch's short name, or the revision as it was given.
    pub branch: Option<String>,
    /// Its commit.
    pub head: Option<CommitId>,
    /// Its merge base with main.
    pub base: Option<CommitId>,
    /// Why this row has no answer.
    pub error: Option<String>,
    /// Its changes, by path.
    pub ops: Vec<SpecOp>,
}

/// One changed spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SpecOp {
    /// The spec's name.
    pub node: String,
    /// What happened to it.
    pub op: Op,
    /// The spec file from the top: the new one, if it moved.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: GitPath,
    /// Where it moved from.
    #[serde(flatten, serialize_with = "lossless::from")]
    pub from: Option<GitPath>,
    /// Whether the head differs from the merge base here.
    pub committed: bool,
    /// Whether the files on disk differ from the head here.
    pub dirty: bool,
    /// Whether main changed it too.
    pub diverged: bool,
    /// Its text from the merge base to the disk, if [`ReviewOptions::patch`] asks for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<TextDiff>,
    #[serde(skip)]
    pub(crate) spec: SpecFile,
    /// The unit of the spec that it was moved out of, if that is another.
    #[serde(skip)]
    pub(crate) former_unit: Option<BString>,
    /// The file in the merge base, and on disk.
    #[serde(skip)]
    pub(crate) versions: [Entry; 2],
}

/// What happened to a spec or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the words say it")]
pub enum Op {
    Added,
    Edited,
    Deleted,
    Moved,
}

display_as_json!(Op);

impl Op {
    pub(super) fn of(change: &Change) -> Self {
        Self::of_letter(change.status)
    }

    pub(super) fn of_letter(status: u8) -> Self {
        match status {
            b'A' => Self::Added,
            b'D' => Self::Deleted,
            b'R' => Self::Moved,
            _ => Self::Edited,
        }
    }
}

impl SpecOp {
    pub(super) fn units(&self) -> impl Iterator<Item = &BString> {
        [&self.spec.unit].into_iter().chain(&self.former_unit)
    }
}

impl Delta {
    /// What to call the row: its branch, else its folder.
    pub fn name(&self) -> String {
        row_name(self.branch.as_ref(), self.path.as_ref())
    }
}

pub(super) fn row_name(branch: Option<&String>, path: Option<&GitPath>) -> String {
    let folder = || Some(path?.to_string().rsplit('/').next()?.to_owned());
    branch.cloned().or_else(folder).unwrap_or_default()
}

/// The specs of a row's head, and those on its disk where they differ.
struct Specs {
    layout: Layout,
    head_tree: Oid,
    head: Files,
    disk: Option<Files>,
}

pub fn deltas(store: &Store, view: View, options: &ReviewOptions) -> Result<Deltas> {
    let mut roster = Roster::gather(store, view, options)?;
    let memo = Memo::open(store, view);
    roster.find_bases(store, view, &memo, None)?;
    memo.save();
    spec_changes(store, view, &roster, &store.repo().scratch()?)
}

pub(super) fn spec_changes(
    store: &Store,
    view: View,
    roster: &Roster,
    scratch: &Scratch,
) -> Result<Deltas> {
    // The gate has no use for this checkout's settings, which may be the ones to mend.
    let mut finder =
        if roster.compares_rows { Finder::new(store)? } else { Finder::with(Vec::new()) };
    let main_tree = view.commit(roster.main.commit)?.tree;
    let mut layout = finder.layout(view, &[main_tree], None)?;
    let scanner = store.repo().scanner()?.keeping_blobs(scratch.git.clone());
    let interpretation = view.interpretation;
    let specs = os::map_in_parallel(
        &roster.branches,
        1,
        || (view.objects.clone(), finder.clone(), tree::Reader::default()),
        |(objects, finder, trees), branch| {
            let (view, base) = (View::new(objects, interpretation), branch.base.clone()?);
            read_specs(view, &scanner, trees, finder, branch, base).map_err(|it| it.to_string())
        },
    );
    specs.iter().flatten().for_each(|specs| layout.add(&specs.layout));
    let pathspec = layout.pathspec()?;

    let scratch_view = View::new(&scratch.objects, interpretation);
    let pair = |(branch, specs): (&Branch, &Result<Specs, String>)| {
        let (base, specs) = (branch.base.clone()?, specs.as_ref().map_err(String::clone)?);
        let trees = || Ok((view.commit(base)?.tree, specs.disk_tree(scratch_view)?));
        trees().map_err(|error: git::Error| error.to_string())
    };
    let pairs: Vec<_> = roster.branches.iter().zip(&specs).map(pair).collect();
    scratch.objects.flush()?;
    let arguments: Vec<_> = ["-M", "-l0", "--"]
        .into_iter()
        .chain(pathspec.arguments().iter().map(String::as_str))
        .collect();
    let diffs = diff_tree::diff(&scratch.reader, pairs.iter().flatten().copied(), &arguments)?;

    let mut trees = tree::Reader::default();
    let main = trees.files(view, main_tree, &pathspec)?;
    let row = |((branch, specs), pair): ((&Branch, Result<Specs, String>), Result<_, String>)| {
        let ops = pair.and_then(|pair| {
            let changes = diffs[&pair].as_ref().map_err(String::clone)?;
            // Only a deleted spec needs all of the base's, to be named among them.
            let base = match changes.iter().any(|change| Op::of(change) == Op::Deleted) {
                true => trees.files(view, pair.0, &pathspec).map_err(|error| error.to_string())?,
                false => changes
                    .iter()
                    .filter(|change| !change.old.id.is_null())
                    .map(|change| {
                        (change.from.as_ref().unwrap_or(&change.path).clone(), change.old)
                    })
                    .collect(),
            };
            let mut ops = ops(changes, &main, &base, &specs?);
            for op in ops.iter_mut().filter(|_| roster.wants_patches) {
                let [old, new] = op.versions;
                op.patch = Some(TextDiff::between(scratch_view, op.path.as_bytes(), old, new));
            }
            Ok(ops)
        });
        let path =
            branch.worktree.as_ref().map(|worktree| GitPath::new(os::bytes_of(&worktree.top)));
        Delta {
            path,
            branch: branch.name.as_ref().map(ToString::to_string),
            head: branch.head.map(CommitId::new),
            base: branch.base.as_ref().ok().map(CommitId::new),
            error: ops.as_ref().err().cloned(),
            ops: ops.unwrap_or_default(),
        }
    };
    Ok(Deltas {
        main: CommitId::new(roster.main.commit),
        main_name: roster.main.name.clone(),
        landing: None,
        interpretation: view.identity(),
        worktrees: roster.branches.iter().zip(specs).zip(pairs).map(row).collect(),
    })
}

fn read_specs(
    view: View,
    scanner: &Scanner,
    trees: &mut tree::Reader,
    finder: &mut Finder,
    branch: &Branch,
    base: Oid,
) -> git::Result<Specs> {
    let head_tree = branch
        .head
        .map_or(Ok(view.objects.empty_tree()), |head| view.commit(head).map(|head| head.tree))?;
    let top = branch.checkout().map(|(_, top)| top);
    let layout = finder.layout(view, &[view.commit(base)?.tree, head_tree], top)?;
    let pathspec = &layout.pathspec()?;
    let head = trees.files(view, head_tree, pathspec)?;
    let disk = branch
        .checkout()
        .map(|(git_dir, top)| scanner.scan(view, git_dir, top, pathspec))
        .transpose()?;
    Ok(Specs {
        layout,
        head_tree,
        disk: disk.map(|content| content.files).filter(|files| *files != head),
        head,
    })
}

impl Specs {
    /// The head's tree with the specs as they are on disk.
    fn disk_tree(&self, scratch: View) -> git::Result<Oid> {
        let Some(disk) = &self.disk else { return Ok(self.head_tree) };
        let edited =
            tree::edit(scratch, Some(self.head_tree), tree::differences(&self.head, disk))?;
        Ok(edited.unwrap_or(scratch.objects.empty_tree()))
    }
}

fn ops(changes: &[Change], main: &Files, base: &Files, specs: &Specs) -> Vec<SpecOp> {
    let (head, disk) = (&specs.head, specs.disk.as_ref().unwrap_or(&specs.head));
    let differ = |change: &Change, a: &Files, b: &Files| {
        change.from.iter().chain([&change.path]).any(|path| a.get(path) != b.get(path))
    };
    let changes: Vec<_> = changes.iter().filter(|change| differ(change, disk, main)).collect();
    let catalog_if = |is_needed: bool, files| match is_needed {
        true => specs.layout.catalog(files),
        false => Catalog::new(),
    };
    let catalog = catalog_if(!changes.is_empty(), disk);
    let former = catalog_if(
        changes.iter().any(|change| change.from.is_some() || !catalog.contains_key(&change.path)),
        base,
    );
    let op = |change: &Change| {
        let path = &change.path;
        let spec = catalog.get(path).or(former.get(change.from.as_ref().unwrap_or(path)))?;
        Some(SpecOp {
            node: spec.node.clone(),
            op: match Op::of(change) {
                Op::Added if main.contains_key(path) => Op::Edited,
                op => op,
            },
            path: GitPath::new(path),
            from: change.from.as_ref().map(|from| GitPath::new(from)),
            committed: differ(change, base, head),
            dirty: differ(change, head, disk),
            diverged: differ(change, base, main),
            patch: None,
            spec: spec.clone(),
            former_unit: change
                .from
                .as_ref()
                .and_then(|from| former.get(from))
                .map(|it| it.unit.clone())
                .filter(|unit| *unit != spec.unit),
            versions: [change.old, change.new],
        })
    };
    changes.into_iter().filter_map(op).collect()
}
