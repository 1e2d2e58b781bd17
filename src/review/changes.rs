//! The commits of one row of a review, and the text of all that it changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::history::History;
use super::placing::{Place, place_in};
use super::text_diff::{DiffLine, MOST_LINES, TextDiff, masked, read_text, text_in};
use super::trials::Trials;
use super::{BranchReview, ChangedFile, Op, ancestry};
use crate::Result;
use crate::git::tree;
use crate::git::{self, ByteSlice, Oid, Pathspec, Scratch, View, diff_tree, parse_oid};
use crate::model::finding::Finding;
use crate::model::obstacle::Obstacle;
use crate::model::secrets::Values;
use crate::model::{CommitId, GitPath, TaskId, Timestamp, lossless};
use crate::store::cache::Memo;
use crate::store::{Search, Store, secrets_around};

const MOST_COMMITS: usize = 100;
/// A file that is given at all gets this many lines.
const LEAST_LINES: usize = 50;
/// How many lines of a finding's excerpt stand on either side of its own.
const AROUND: usize = 2;

/// How to give a branch's changes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChangeOptions {
    /// Which two versions to compare.
    pub scope: ChangeScope,
    /// Once about this many lines are given, the other files come with no text. The specs and the
    /// small changes are given first.
    pub most_lines: Option<usize>,
    /// The files that are given with nothing cut, whatever that takes.
    pub whole: Vec<String>,
    /// The default is 100.
    pub most_commits: Option<usize>,
    /// For text that will leave the machine: masks secrets, and leaves untracked files out.
    pub masks: bool,
}

/// Which change of a branch is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChangeScope {
    /// All of it, with what is not committed.
    #[default]
    Disk,
    /// What its commit would land.
    Commit,
    /// What that commit changes since the caller's last review up to this time, less any rebase.
    SinceReview(Timestamp),
}

/// An earlier version of a change.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Since {
    /// Its commit.
    pub head: CommitId,
    /// When the caller saw it.
    pub at: Timestamp,
    /// The files in which it conflicts with what the task starts from now. Their old side has git's markers.
    #[serde(flatten, serialize_with = "lossless::conflicts")]
    pub conflicts: Vec<GitPath>,
}

/// The secrets to mask, if any are to be.
struct Screen(Option<Values>);

impl Screen {
    fn file(&self, text: String) -> Result<String, String> {
        self.0.as_ref().map(|secrets| masked(&text, secrets)).unwrap_or(Ok(text))
    }

    fn line(&self, text: String) -> String {
        self.0.as_ref().map(|secrets| secrets.mask(&text)).unwrap_or(text)
    }
}

/// What a branch changes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BranchChanges {
    /// The newest of its own commits, the newest first.
    pub commits: Vec<BranchCommit>,
    /// How many it has in all.
    pub commit_count: usize,
    /// When the caller last read it with `diff`, approved it or objected to it.
    pub last_review: Option<Timestamp>,
    /// The version that it is compared with, if that was asked for and can be done.
    pub since: Option<Since>,
    /// By path.
    pub files: Vec<FileChange>,
    /// The open findings that are in its way and name a file.
    pub findings: Vec<PlacedFinding>,
}

/// One commit of a branch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BranchCommit {
    /// Which.
    pub commit: CommitId,
    /// The first line of its message.
    pub subject: String,
    /// Its author's name.
    pub author: String,
    /// When it was first written.
    pub at: Timestamp,
}

/// One file of a branch, committed or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileChange {
    /// What happened to it.
    pub status: Op,
    /// Its path: the new one, if it moved.
    pub path: GitPath,
    /// Where it moved from.
    pub from: Option<GitPath>,
    /// `None` if the files before it have used up the lines that were asked for.
    pub diff: Option<TextDiff>,
}

/// A finding, where its line is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlacedFinding {
    /// The task that holds it.
    pub task: TaskId,
    /// The finding, with the line that it was made at.
    pub finding: Finding,
    /// What its file is called today.
    pub file: String,
    /// That line's number today. `None` if it names none, or that line has changed or gone since.
    pub line: Option<usize>,
    /// That line, and two on either side.
    pub excerpt: Vec<DiffLine>,
}

/// `old` is a tree of `scratch` to compare with, in place of what the branch starts from.
pub fn changes(
    store: &Store,
    view: View,
    scratch: &Scratch,
    row: &BranchReview,
    old: Option<Oid>,
    options: &ChangeOptions,
) -> Result<BranchChanges> {
    let oid = |id: &Option<CommitId>| parse_oid(view.objects.hash(), id.as_ref()?.as_str());
    let Some((base, head)) = oid(&row.base).zip(oid(&row.head)) else {
        return Ok(BranchChanges::default());
    };
    let top = row.inner.checkout.as_ref().map(|(_, top)| top.clone());
    let top = top.unwrap_or_else(|| store.repo().top_or_home());
    let screen = Screen(options.masks.then(|| secrets_around(&top, Search::Whole)));
    let view = View::new(&scratch.objects, view.interpretation);
    let bases = if row.inner.work.is_stacked() { &row.inner.work.bases[..] } else { &[base] };
    let old = old.map_or_else(|| tree_of_bases(store, view, scratch, row, bases), Ok)?;
    let new = new_tree(store, view, scratch, row, head, options)?;
    scratch.objects.flush()?;
    let mut files =
        files(view, row, differences(view, scratch, row, (old, new))?, options, &screen);
    if options.scope == ChangeScope::Disk {
        files.extend(taken_back(row, &files));
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let place = |(task, finding)| {
        let place = place_in(view, &scratch.reader, new, &finding)?;
        Some(with_excerpt(view, new, task, finding, place, &screen))
    };
    let mut own = Vec::from_iter(row.inner.work.own.iter().map(|it| it.0));
    if row.ahead != Some(own.len() as u64) || row.landed {
        own = store.repo().commits_between(bases, head, "--topo-order")?;
    }
    let commit_count = own.len();
    own.drain(..commit_count.saturating_sub(options.most_commits.unwrap_or(MOST_COMMITS)));
    Ok(BranchChanges {
        commits: own
            .into_iter()
            .rev()
            .map(|id| describe(view, id, &screen))
            .collect::<Result<_>>()?,
        commit_count,
        files,
        findings: findings(store, row)?.into_iter().filter_map(place).collect(),
        ..BranchChanges::default()
    })
}

fn files(
    view: View,
    row: &BranchReview,
    mut changes: Vec<diff_tree::Change>,
    options: &ChangeOptions,
    screen: &Screen,
) -> Vec<FileChange> {
    let specs = BTreeSet::from_iter(row.ops.iter().map(|op| op.path.as_bytes()));
    let sizes = row.files.iter().map(|it| (it.path.as_bytes(), it.added.zip(it.removed)));
    let sizes = BTreeMap::from_iter(sizes.filter_map(|(path, it)| Some((path, it?.0 + it?.1))));
    // Specs say what the code is for, and a lock file must not crowd out a fix of one line.
    changes
        .sort_by_cached_key(|it| (!specs.contains(&it.path[..]), sizes.get(&it.path[..]).copied()));
    let (mut room, count) = (options.most_lines.unwrap_or(usize::MAX), changes.len());
    let file = |(change, n): (diff_tree::Change, usize)| {
        let path = GitPath::new(&change.path);
        let is_whole = options.whole.contains(&path.to_string());
        let share = if n == count { room } else { room / 2 };
        let most = (!is_whole).then(|| share.clamp(LEAST_LINES, MOST_LINES));
        let diff = (is_whole || room > 0).then(|| {
            let read = |it| screen.file(read_text(view, it)?);
            TextDiff::of_files(&change.path, [change.old, change.new], most, read)
        });
        let lines = diff.iter().filter(|_| !is_whole).flat_map(|it| &it.hunks);
        room = room.saturating_sub(1 + lines.map(|it| it.lines.len()).sum::<usize>());
        let from = change.from.as_ref().map(|from| GitPath::new(from));
        FileChange { status: Op::of(&change), path, from, diff }
    };
    changes.into_iter().zip(1..).map(file).collect()
}

/// The files that would land, though the disk no longer differs in them.
fn taken_back(row: &BranchReview, shown: &[FileChange]) -> Vec<FileChange> {
    let shown = BTreeSet::from_iter(shown.iter().flat_map(|it| it.from.iter().chain([&it.path])));
    let file = |it: &ChangedFile| {
        let notice = Some("Its commits change this file, and its disk has taken that back.".into());
        let diff = Some(TextDiff { notice, ..TextDiff::default() });
        FileChange { status: it.status, path: it.path.clone(), from: it.from.clone(), diff }
    };
    row.files.iter().filter(|it| !shown.contains(&it.path)).map(file).collect()
}

/// Git is asked only if a file may have moved, since a page of many rows would wait for each process.
fn differences(
    view: View,
    scratch: &Scratch,
    row: &BranchReview,
    trees: (Oid, Oid),
) -> Result<Vec<diff_tree::Change>> {
    let (mut reader, mut changes) = (tree::Reader::default(), Vec::new());
    let absent = tree::Entry { mode: 0, id: Oid::null(view.objects.hash()) };
    for path in reader.changed_paths(view, trees.0, trees.1)? {
        let mut side = |tree| reader.file(view, tree, path.as_ref());
        let (status, old, new) = match (side(trees.0)?, side(trees.1)?) {
            (Some(old), Some(new)) => (b'M', old, new),
            (Some(old), None) => (b'D', old, absent),
            (None, Some(new)) => (b'A', absent, new),
            (None, None) => continue,
        };
        changes.push(diff_tree::Change { status, path, from: None, old, new, lines: None });
    }
    if !b"AD".iter().all(|letter| changes.iter().any(|it| it.status == *letter)) {
        return Ok(changes);
    }
    let found = diff_tree::diff(&scratch.reader, [trees], &["-M"])?.remove(&trees).transpose();
    let found = found.map_err(|reason| git::Error::Unreadable { what: row.name(), reason })?;
    Ok(found.unwrap_or_default())
}

fn tree_of_bases(
    store: &Store,
    view: View,
    scratch: &Scratch,
    row: &BranchReview,
    bases: &[Oid],
) -> Result<Oid> {
    if let [base] = *bases {
        return Ok(view.commit(base)?.tree);
    }
    let (main, memo) = (store.main_branch().onto(view, Some(&row.onto))?, Memo::open(store, view));
    let topology = ancestry::of(store, &memo, [main.commit])?;
    let history = History::new(view, scratch, &memo, topology, &main)?;
    let trials = Trials::new(&history);
    trials.tree(trials.start(bases)?)
}

fn new_tree(
    store: &Store,
    view: View,
    scratch: &Scratch,
    row: &BranchReview,
    head: Oid,
    options: &ChangeOptions,
) -> Result<Oid> {
    let committed = view.commit(head)?.tree;
    let wants_disk = options.scope == ChangeScope::Disk && !row.uncommitted.is_empty();
    let Some((git_dir, top)) = row.inner.checkout.as_ref().filter(|_| wants_disk) else {
        return Ok(committed);
    };
    let (scanner, all) =
        (store.repo().scanner()?.keeping_blobs(scratch.git.clone()), Pathspec::literal(&[])?);
    let (old, mut new) =
        (tree::files(view, committed, &all)?, scanner.scan(view, git_dir, top, &all)?.files);
    if options.masks {
        let tracked = store.repo().tracked_in(git_dir)?;
        new.retain(|path, _| old.contains_key(path) || tracked.blob(path.as_ref()).is_some());
    }
    let edited = tree::edit(view, Some(committed), tree::differences(&old, &new))?;
    Ok(edited.unwrap_or(view.objects.empty_tree()))
}

fn describe(view: View, id: Oid, screen: &Screen) -> Result<BranchCommit> {
    let commit = view.commit(id)?;
    Ok(BranchCommit {
        commit: CommitId::new(id),
        subject: screen.line(commit.subject()),
        author: screen.line(commit.author_identity().0.trim().to_str_lossy().into_owned()),
        at: Timestamp::default().plus_millis(commit.author_time().saturating_mul(1000)),
    })
}

fn findings(store: &Store, row: &BranchReview) -> Result<Vec<(TaskId, Finding)>> {
    store.index(|index| {
        let mut found = Vec::new();
        for obstacle in &row.obstacles {
            if let Obstacle::Finding { task, id, file: Some(_), .. } = obstacle {
                let findings = index.snapshot(*task)?.state.record.findings;
                found.extend(findings.into_iter().find(|it| it.id == *id).map(|it| (*task, it)));
            }
        }
        Ok(found)
    })
}

fn with_excerpt(
    view: View,
    tree: Oid,
    task: TaskId,
    finding: Finding,
    Place { file, line }: Place,
    screen: &Screen,
) -> PlacedFinding {
    let text = line.and_then(|_| screen.file(text_in(view, tree, &file)?).ok()).unwrap_or_default();
    let is_near = |number: usize| line.is_some_and(|line| line.abs_diff(number) <= AROUND);
    let near = text.lines().zip(1..).filter(|(_, number)| is_near(*number));
    let excerpt = near.map(|(text, number)| DiffLine::unchanged(number, text)).collect();
    PlacedFinding { task, finding, file, line, excerpt }
}
