//! A cheap way to learn whether anything has changed.

use std::fmt;
use std::hash::Hash as _;

use serde::Serialize;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Tasks;
use crate::git::Pathspec;
use crate::review::Refusals;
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

impl Tasks {
    pub fn tasks_version(&self) -> Result<Version> {
        Ok(Version(xxh3_128(&self.store.index(|index| index.digest(self.now()))?)))
    }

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

    pub fn worktrees_version(&self) -> Result<Version> {
        let (repo, mut hasher) = (self.repo(), Xxh3::new());
        hasher.update(&repo.config.text_of(&["workit"]));
        hasher.update(&repo.diff_settings());
        hasher.update(format!("{:?}", Refusals::read(&self.store)).as_bytes());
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
