//! Reviewing worktrees and revisions.

use super::Workit;
use crate::Result;
use crate::review::{self, Deltas, Reach, Scope};

impl Workit {
    /// What each worktree or revision changes in the specs. A row's own error does not fail the rest.
    pub fn deltas(&self, scope: &Scope) -> Result<Deltas> {
        self.store.repo.interpreted(|view| review::deltas(&self.store, view, scope))
    }

    /// For each `(ancestor, descendant)`, whether the second reaches the first, in one walk.
    pub fn reach(&self, pairs: &[(&str, &str)]) -> Result<Vec<Reach>> {
        self.store.repo.interpreted(|view| review::reach(&self.store.repo, view, pairs))
    }
}
