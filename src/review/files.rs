//! The files that a branch's commits change, with their renames and counts of lines.

use serde::{Deserialize, Serialize};

use super::gather::Gathered;
use super::history::History;
use super::trials::Trials;
use super::{Branch, BranchReview, Op};
use crate::git::diff_tree::{Change, Pair};
use crate::git::line_counts::diff_with_lines;
use crate::model::{GitPath, lossless};
use crate::{Result, git};

/// One file that a branch changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// What happened to it.
    pub status: Op,
    /// Its path: the new one, if it moved.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: GitPath,
    /// Where it moved from.
    #[serde(flatten, serialize_with = "lossless::from")]
    pub from: Option<GitPath>,
    /// Lines added, unless it is binary.
    pub added: Option<u64>,
    /// Lines removed, likewise.
    pub removed: Option<u64>,
}

impl ChangedFile {
    pub(super) fn paths(&self) -> impl Iterator<Item = &GitPath> {
        self.from.iter().chain([&self.path])
    }
}

/// A [`ChangedFile`] as the cache keeps it.
#[derive(Serialize, Deserialize)]
struct Kept {
    status: u8,
    #[serde(with = "serde_bytes")]
    path: Vec<u8>,
    from: Option<Vec<u8>>,
    lines: Option<(u64, u64)>,
}

impl From<&Change> for Kept {
    fn from(change: &Change) -> Self {
        let (path, from) = (change.path.to_vec(), change.from.as_ref().map(|from| from.to_vec()));
        Self { status: change.status, path, from, lines: change.lines }
    }
}

impl From<Kept> for ChangedFile {
    fn from(Kept { status, path, from, lines }: Kept) -> Self {
        let (path, from) = (GitPath::new(&path), from.as_deref().map(GitPath::new));
        let (added, removed) = lines.unzip();
        Self { status: Op::of_letter(status), path, from, added, removed }
    }
}

pub fn changed(
    history: &History,
    branches: &[Branch],
) -> Result<Vec<Result<Vec<ChangedFile>, String>>> {
    between(history, branches.iter().map(|branch| trees(history, branch)).collect())
}

/// Narrows the files of each stacked row to its own change. Against main, it would not show that the
/// branch takes back what its base adds.
pub fn narrow(history: &History, trials: &Trials, all: &mut [Gathered]) -> Result<()> {
    let (mut rows, mut pairs) = (Vec::new(), Vec::new());
    for Gathered { branch, row, .. } in all {
        if let Some(head) = branch.head.filter(|_| row.inner.work.is_stacked()) {
            let start = trials.start(&row.inner.work.bases)?;
            pairs.push(Ok((trials.tree(start)?, trials.tree(head)?)));
            rows.push(row);
        }
    }
    history.scratch.objects.flush()?;
    for (row, files) in rows.into_iter().zip(between(history, pairs)?) {
        row.set_files(files);
    }
    Ok(())
}

impl BranchReview {
    pub(super) fn set_files(&mut self, files: Result<Vec<ChangedFile>, String>) {
        match files {
            Ok(files) => self.files = files,
            Err(reason) => drop(self.delta.error.get_or_insert(reason)),
        }
    }
}

fn between(
    history: &History,
    pairs: Vec<Result<Pair, String>>,
) -> Result<Vec<Result<Vec<ChangedFile>, String>>> {
    let sound: Vec<_> = pairs.iter().flatten().copied().collect();
    let answers = history.memo.recall("files", &sound, |open| {
        let pairs: Vec<_> = open.iter().map(|&&pair| pair).collect();
        let diffs = diff_with_lines(history.scratch, &pairs)?;
        let kept = |pair: &&Pair| {
            Ok(Vec::from_iter(diffs[*pair].as_ref().map_err(String::clone)?.iter().map(Kept::from)))
        };
        Ok(open.iter().map(kept).collect())
    })?;
    let mut answers = answers.into_iter();
    let files = |pair: Result<Pair, String>| {
        let kept = pair.and_then(|_| answers.next().expect("each pair has an answer"))?;
        Ok(kept.into_iter().map(ChangedFile::from).collect())
    };
    Ok(pairs.into_iter().map(files).collect())
}

fn trees(history: &History, branch: &Branch) -> Result<Pair, String> {
    let History { view, topology, .. } = history;
    let (mut base, head) = (branch.base.clone()?, branch.head.ok_or_else(String::new)?);
    let mut trees = || {
        // The base of a merge that is not committed yet is not the base of the head.
        if branch.is_merging(head.kind()) {
            let own = topology.merge_base(*view, history.main, &[topology.node(head)?])?;
            base = own.map_or(base, |own| topology.id(own));
        }
        Ok((view.commit(base)?.tree, view.commit(head)?.tree))
    };
    trees().map_err(|error: git::Error| error.to_string())
}
