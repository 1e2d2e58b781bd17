//! Whether the `pre-push` hook that publishes tasks was set up, and whether it runs.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::git::pre_push::{Layout, Manager, is_runnable, lefthook_configuration, text_of};
use crate::store::Store;

#[derive(Clone, Copy)]
pub struct PushHook<'a> {
    store: &'a Store,
}

impl<'a> PushHook<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// A file that exists in a clone that has set the hook up. A script that other clones run too
    /// looks for it.
    pub fn switch(self) -> PathBuf {
        self.store.local().path("git-hook")
    }

    pub fn is_in_lefthook(self) -> bool {
        publishes(&lefthook_configuration(&self.store.repo))
    }

    /// Why a hook that was set up in this clone no longer runs.
    pub fn lapse(self) -> Result<Option<String>> {
        let repo = &self.store.repo;
        let layout = Layout::of(repo)?;
        // Version 0.1.0 left no trace but its lines.
        let has_lines = |path: &PathBuf| {
            path.starts_with(&repo.common_dir) && text_of(path).contains("# git workit: begin")
        };
        let was_set_up = self.switch().exists() || layout.candidates(repo).iter().any(has_lines);
        Ok(if was_set_up { self.obstacle(&layout) } else { None })
    }

    /// What keeps a push from publishing tasks.
    pub fn obstacle(self, layout: &Layout) -> Option<String> {
        let (entry, script) = (layout.entry.display(), layout.script.display());
        if !is_runnable(&layout.entry) {
            return Some(format!("git looks for {entry}, which is missing or not executable"));
        }
        let runs = |path: &Path| {
            let text = text_of(path);
            publishes(&text) && (!text.contains("/workit/git-hook") || self.switch().exists())
        };
        match layout.manager {
            _ if runs(&layout.entry) => None,
            Some(Manager::Lefthook) => {
                (!self.is_in_lefthook()).then(|| format!("lefthook has replaced {entry}"))
            }
            Some(Manager::PreCommit) if runs(&layout.script) && !is_runnable(&layout.script) => {
                Some(format!("{script} is not executable"))
            }
            _ => (!runs(&layout.script)).then(|| format!("{script} does not publish tasks")),
        }
    }
}

/// Whether a line that is no comment publishes tasks.
fn publishes(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| line.contains("workit push") || line.contains("workit sync"))
}
