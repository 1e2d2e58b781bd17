//! What each worktree or revision changes in the specs.
//!
//! Four trees take part: M is main's tip, B the merge base, H the head, and S the specs on disk.
//! The ops are the rows of the diff from B to S that have not landed in M.

use std::collections::BTreeMap;

use serde::Serialize;

use super::branch::Landing;
use super::node;
use super::roster::{Member, ReviewOptions, Roster};
use crate::git::diff_tree::{self, Change};
use crate::git::tree::{self, Files};
use crate::git::{self, BStr, Oid, Pathspec, Scanner, Scratch, View};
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
    let pathspec = store.settings().spec_paths()?;
    let scanner = store.repo().scanner()?.keeping_blobs(scratch.git.clone());
    let interpretation = view.interpretation;
    let specs = os::map_in_parallel(
        &roster.members,
        1,
        || (view.objects.clone(), pathspec.clone(), tree::Reader::default()),
        |(objects, pathspec, trees), member| {
            member.base.clone()?;
            read_specs(View::new(objects, interpretation), &scanner, trees, pathspec, member)
                .map_err(|error| error.to_string())
        },
    );

    let scratch_view = View::new(&scratch.objects, interpretation);
    let pair = |(member, specs): (&Member, &Result<Specs, String>)| {
        let (base, specs) = (member.base.clone()?, specs.as_ref().map_err(String::clone)?);
        let trees = || Ok((view.commit(base)?.tree, specs.disk_tree(scratch_view)?));
        trees().map_err(|error: git::Error| error.to_string())
    };
    let pairs: Vec<_> = roster.members.iter().zip(&specs).map(pair).collect();
    scratch.objects.flush()?;
    let arguments: Vec<_> = ["-M", "-l0", "--"]
        .into_iter()
        .chain(pathspec.arguments().iter().map(String::as_str))
        .collect();
    let diffs = diff_tree::diff(&scratch.reader, pairs.iter().flatten().copied(), &arguments)?;

    let mut trees = tree::Reader::default();
    let main = trees.files(view, view.commit(roster.main.commit)?.tree, &pathspec)?;
    let row = |((member, specs), pair): ((&Member, Result<Specs, String>), Result<_, String>)| {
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
            Ok(ops(changes, &main, &base, &specs?))
        });
        let path =
            member.worktree.as_ref().map(|worktree| GitPath::new(os::bytes_of(&worktree.top)));
        Delta {
            path,
            branch: member.name.as_ref().map(ToString::to_string),
            head: member.head.map(CommitId::new),
            base: member.base.as_ref().ok().map(CommitId::new),
            error: ops.as_ref().err().cloned(),
            ops: ops.unwrap_or_default(),
        }
    };
    Ok(Deltas {
        main: CommitId::new(roster.main.commit),
        main_name: roster.main.name.clone(),
        landing: None,
        interpretation: view.identity(),
        worktrees: roster.members.iter().zip(specs).zip(pairs).map(row).collect(),
    })
}

fn read_specs(
    view: View,
    scanner: &Scanner,
    trees: &mut tree::Reader,
    pathspec: &Pathspec,
    member: &Member,
) -> git::Result<Specs> {
    let head_tree = member
        .head
        .map_or(Ok(view.objects.empty_tree()), |head| view.commit(head).map(|head| head.tree))?;
    let head = trees.files(view, head_tree, pathspec)?;
    let disk = member
        .checkout()
        .map(|(git_dir, top)| scanner.scan(view, git_dir, top, pathspec))
        .transpose()?;
    Ok(Specs {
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
    let names_if =
        |is_needed: bool, files| if is_needed { node::names(files) } else { BTreeMap::new() };
    let names = names_if(!changes.is_empty(), disk);
    let former_names = names_if(changes.iter().any(|change| Op::of(change) == Op::Deleted), base);
    let op = |change: &Change| {
        let path: &BStr = change.path.as_ref();
        SpecOp {
            node: names
                .get(path)
                .or(former_names.get(path))
                .cloned()
                .unwrap_or_else(|| path.to_string()),
            op: match Op::of(change) {
                Op::Added if main.contains_key(path) => Op::Edited,
                op => op,
            },
            path: GitPath::new(path),
            from: change.from.as_ref().map(|from| GitPath::new(from)),
            committed: differ(change, base, head),
            dirty: differ(change, head, disk),
            diverged: differ(change, base, main),
        }
    };
    changes.into_iter().map(op).collect()
}
