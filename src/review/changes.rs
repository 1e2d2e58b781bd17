//! The commits of one row of a review, and the text of all that it changes.

use std::collections::BTreeSet;

use super::history::History;
use super::text_diff::{DiffLine, TextDiff, follow_line, masked, read_text, text_in};
use super::trials::Trials;
use super::{BranchReview, Op, ancestry};
use crate::Result;
use crate::git::tree;
use crate::git::{self, ByteSlice, Oid, Pathspec, Scratch, View, diff_tree, parse_oid};
use crate::model::finding::{Finding, line_digest};
use crate::model::obstacle::Obstacle;
use crate::model::secrets::Values;
use crate::model::{CommitId, GitPath, TaskId, Timestamp};
use crate::store::cache::Memo;
use crate::store::{Search, Store, secrets_around};

const MOST_COMMITS: usize = 100;
/// How many lines of a finding's excerpt stand on either side of its own.
const AROUND: usize = 2;

/// How to give a branch's changes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ChangeOptions {
    /// Once about this many lines are given, the other files come with no text.
    pub most_lines: Option<usize>,
    /// For text that will leave the machine: masks secrets, and leaves untracked files out.
    pub masks: bool,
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

/// What a branch changes, from its merge base to its disk.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BranchChanges {
    /// Its newest 100 commits, the newest first.
    pub commits: Vec<BranchCommit>,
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
    /// That line's number today. `None` if it names none, or that line has changed or gone since.
    pub line: Option<usize>,
    /// That line, and two on either side.
    pub excerpt: Vec<DiffLine>,
}

pub fn changes(
    store: &Store,
    view: View,
    row: &BranchReview,
    options: ChangeOptions,
) -> Result<BranchChanges> {
    let oid = |id: &Option<CommitId>| parse_oid(view.objects.hash(), id.as_ref()?.as_str());
    let Some((base, head)) = oid(&row.base).zip(oid(&row.head)) else {
        return Ok(BranchChanges::default());
    };
    let top = row.inner.checkout.as_ref().map(|(_, top)| top.clone());
    let top = top.unwrap_or_else(|| store.repo().top_or_home());
    let screen = Screen(options.masks.then(|| secrets_around(&top, Search::Whole)));
    let scratch = store.repo().scratch()?;
    let view = View::new(&scratch.objects, view.interpretation);
    let on_disk = tree_on_disk(store, view, &scratch, row, head, options)?;
    let bases = if row.inner.work.is_stacked() { &row.inner.work.bases[..] } else { &[base] };
    let pair = (tree_of_bases(store, view, &scratch, row, bases)?, on_disk);
    scratch.objects.flush()?;
    let changes = diff_tree::diff(&scratch.reader, [pair], &["-M"])?.remove(&pair);
    let changes = changes
        .transpose()
        .map_err(|why| git::Error::Unreadable { what: row.name(), reason: why })?;

    // Specs say what the code is for, so they are the last to be cut.
    let mut changes = changes.unwrap_or_default();
    changes.sort_by_cached_key(|it| !row.ops.iter().any(|op| op.path.as_bytes() == it.path));
    let mut lines = 0;
    let file = |change: &diff_tree::Change| {
        let diff = options.most_lines.is_none_or(|most| lines < most).then(|| {
            TextDiff::of_files(&change.path, [change.old, change.new], |it| {
                screen.file(read_text(view, it)?)
            })
        });
        lines += 1 + diff.iter().flat_map(|it| &it.hunks).map(|it| it.lines.len()).sum::<usize>();
        let from = change.from.as_ref().map(|from| GitPath::new(from));
        FileChange { status: Op::of(change), path: GitPath::new(&change.path), from, diff }
    };
    let mut files: Vec<_> = changes.iter().map(file).collect();
    let listed: BTreeSet<_> =
        files.iter().flat_map(|it| it.from.iter().chain([&it.path])).cloned().collect();
    files.extend(row.files.iter().filter(|it| !listed.contains(&it.path)).map(|it| {
        let notice = Some("Its commits change this file, and its disk has taken that back.".into());
        let diff = Some(TextDiff { hunks: Vec::new(), notice });
        FileChange { status: it.status, path: it.path.clone(), from: it.from.clone(), diff }
    }));
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let place = |(task, finding)| place(view, pair.1, task, finding, &screen);
    Ok(BranchChanges {
        commits: commits(store, view, bases, head, &screen)?,
        files,
        findings: findings(store, row)?.into_iter().map(place).collect(),
    })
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

fn tree_on_disk(
    store: &Store,
    view: View,
    scratch: &Scratch,
    row: &BranchReview,
    head: Oid,
    options: ChangeOptions,
) -> Result<Oid> {
    let committed = view.commit(head)?.tree;
    let Some((git_dir, top)) = row.inner.checkout.as_ref().filter(|_| !row.uncommitted.is_empty())
    else {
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

fn commits(
    store: &Store,
    view: View,
    bases: &[Oid],
    head: Oid,
    screen: &Screen,
) -> Result<Vec<BranchCommit>> {
    let ids = store.repo().commits_between(bases, head, &format!("--max-count={MOST_COMMITS}"))?;
    let describe = |id: Oid| {
        let commit = view.commit(id)?;
        Ok(BranchCommit {
            commit: CommitId::new(id),
            subject: screen.line(commit.subject()),
            author: screen.line(commit.author_identity().0.trim().to_str_lossy().into_owned()),
            at: Timestamp::default().plus_millis(commit.author_time().saturating_mul(1000)),
        })
    };
    ids.into_iter().rev().map(describe).collect()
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

/// A finding whose file or commit cannot be read has no place, and is shown all the same.
fn place(view: View, tree: Oid, task: TaskId, finding: Finding, screen: &Screen) -> PlacedFinding {
    let locate = || {
        let now = text_in(view, tree, finding.file.as_deref()?)?;
        let line = line_today(view, &finding, &now)?;
        let shown = screen.file(now).unwrap_or_default();
        let near = shown.lines().zip(1..).filter(|(_, number)| line.abs_diff(*number) <= AROUND);
        Some((line, Vec::from_iter(near.map(|(text, number)| DiffLine::unchanged(number, text)))))
    };
    let (line, excerpt) = locate().unzip();
    PlacedFinding { task, finding, line, excerpt: excerpt.unwrap_or_default() }
}

/// The number that a finding's line has in a tree, unless it has changed.
pub fn line_in(view: View, tree: Oid, finding: &Finding) -> Option<usize> {
    line_today(view, finding, &text_in(view, tree, finding.file.as_deref()?)?)
}

fn line_today(view: View, finding: &Finding, now: &str) -> Option<usize> {
    let line = finding.line? as usize;
    if let Some(digest) = &finding.line_digest {
        let same = now.lines().zip(1..).filter(|(text, _)| line_digest(text) == *digest);
        return same.map(|(_, number)| number).min_by_key(|number| line.abs_diff(*number));
    }
    let commit =
        view.commit(parse_oid(view.objects.hash(), finding.commit.as_ref()?.as_str())?).ok()?;
    follow_line(&text_in(view, commit.tree, finding.file.as_deref()?)?, now, line)
}
