//! Marks by which a task's commits are known again on main, after a rebase or a squash.

use sha2::{Digest, Sha256};

use super::history::History;
use crate::Result;
use crate::git::{Commit, Oid, OidMap, patch_digest, patch_digests};
use crate::model::stage::Mark;
use crate::model::text;
use crate::store::Store;

/// A longer branch is known by its newest commits.
const MOST_COMMITS: usize = 500;

fn mark(digest: &[u8]) -> Mark {
    Mark(text::hex(&digest[..8]))
}

/// Of the author, the time and the subject, which a rebase keeps.
pub fn of_commit(commit: &Commit) -> Mark {
    let (author, subject) = commit.authorship();
    mark(&Sha256::digest([&author[..], b"\n", subject.as_bytes()].concat()))
}

/// Of the author and the author date, which every copy keeps.
pub(super) fn of_author(commit: &Commit) -> Mark {
    mark(&Sha256::digest(&commit.author))
}

/// Of what each commit changes. A merge and an empty commit have none.
pub(super) fn of_patches(
    history: &History,
    commits: impl Iterator<Item = Oid>,
) -> Result<OidMap<Mark>> {
    let commits = Vec::from_iter(std::collections::BTreeSet::from_iter(commits));
    let marks = history.memo.recall("patch", &commits, |open| {
        let digests =
            patch_digests(&history.scratch.reader, &Vec::from_iter(open.iter().map(|&&it| it)))?;
        Ok(open.iter().map(|commit| Ok(digests.get(*commit).map(|it| mark(it)))).collect())
    })?;
    Ok(commits
        .into_iter()
        .zip(marks)
        .filter_map(|(commit, it)| Some((commit, it.ok()??)))
        .collect())
}

/// Of the lines that are added and removed, which a squash keeps. `None` if nothing changes.
pub fn of_change(store: &Store, base: Oid, head: Oid) -> Result<Option<Mark>> {
    let tree = |commit| store.raw().commit(commit).map(|commit| commit.tree);
    if tree(base)? == tree(head)? {
        return Ok(None);
    }
    Ok(Some(mark(&patch_digest(&store.repo().git, base, head, 0)?)))
}

/// Those of a branch that left main at `base`: its whole change, and each of its commits.
pub fn of_branch(store: &Store, base: Oid, head: Oid) -> Result<Vec<Mark>> {
    let commits = store.repo().commits_between(&[base], head, "--no-merges")?;
    let mut marks = Vec::from_iter(of_change(store, base, head)?);
    for &commit in commits.iter().rev().take(MOST_COMMITS) {
        marks.push(of_commit(&store.raw().commit(commit)?));
    }
    Ok(marks)
}
