//! A cheap way to learn whether anything has changed.

use std::fmt;
use std::hash::Hash as _;

use serde::Serialize;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Workit;
use crate::git::Pathspec;
use crate::{Result, os};

/// Stands for a state. Two are equal only if nothing changed between them, or all changed back.
/// They have no order, and mean nothing to another version of this library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(u128);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Workit {
    /// Changes when any task does, by a write, a sync, plain git or the lapse of a claim. It starts
    /// no process, and costs no more with many tasks. Take it before the reads that it stands for.
    ///
    /// ```
    /// use git_workit::NewTask;
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let seen = workit.tasks_version()?;
    /// assert_eq!(workit.tasks_version()?, seen);
    /// workit.add(&NewTask::new("Cache lookups"))?;
    /// assert_ne!(workit.tasks_version()?, seen);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn tasks_version(&self) -> Result<Version> {
        Ok(Version(xxh3_128(&self.store.index(|index| index.digest(self.now()))?)))
    }

    /// Changes when a local or remote branch moves, or a worktree comes, goes or switches branches.
    /// It does not see uncommitted edits; [`Self::worktrees_version`] does.
    pub fn branches_version(&self) -> Result<Version> {
        let mut hasher = Xxh3::new();
        for prefix in ["refs/heads/", "refs/remotes/"] {
            hasher.update(format!("{:?}", self.repo().refs.list(prefix)?).as_bytes());
        }
        for worktree in self.repo().worktrees()? {
            hasher.update(os::bytes_of(&worktree.top));
            hasher.update(format!("{:?}", (worktree.head, worktree.git_dir)).as_bytes());
        }
        Ok(Version(hasher.digest128()))
    }

    /// Changes when a file in any worktree does, or a setting. It costs about a `git status` for
    /// each worktree. While all three versions stay the same, so does a review.
    pub fn worktrees_version(&self) -> Result<Version> {
        let (repo, mut hasher) = (self.repo(), Xxh3::new());
        hasher.update(&repo.config.text_of(&["workit"]));
        hasher.update(&repo.diff_settings());
        // It may be a tag, or any other revision.
        self.main().ok().flatten().map(|main| main.commit).hash(&mut hasher);
        if self.store.is_standalone() {
            return Ok(Version(hasher.digest128()));
        }
        let (scanner, all) = (repo.scanner()?, Pathspec::literal(&[])?);
        for worktree in repo.worktrees()? {
            let Some(git_dir) = &worktree.git_dir else { continue };
            worktree.merge_heads(repo.hash()).hash(&mut hasher);
            let content = scanner.scan(self.store.raw(), git_dir, &worktree.top, &all);
            // One that cannot be read has a row that says so, until it can.
            content.ok().hash(&mut hasher);
        }
        Ok(Version(hasher.digest128()))
    }
}
