//! Whether the `pre-push` hook that publishes tasks was set up, and whether it runs.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::git::pre_push::{
    Layout, Manager, is_first_version, is_runnable, lefthook_configuration, text_of,
};
use crate::store::Store;

const BEGIN: &str = "# git workit: begin";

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
        lefthook_configuration(&self.store.repo).iter().any(|(_, text)| publishes(text))
    }

    /// Lefthook fails every push if a file has a key twice, as when our lines were appended to it.
    fn lefthook_duplicate(self) -> Option<String> {
        let keys = |text: &str| text.lines().filter(|line| line.starts_with("pre-push:")).count();
        let files = lefthook_configuration(&self.store.repo);
        let (path, _) = files.iter().find(|(_, text)| keys(text) > 1)?;
        Some(format!("{} has `pre-push:` twice, and needs the two merged", path.display()))
    }

    /// What to do about a hook that runs as version 0.1.0 wrote it.
    pub fn renewal(self) -> Result<Option<String>> {
        let repo = &self.store.repo;
        let layout = Layout::of(repo)?;
        let is_old = |path: &&PathBuf| {
            text_of(path).split_once(BEGIN).is_some_and(|(_, lines)| is_first_version(lines))
        };
        let Some(path) = [&layout.script, &layout.entry].into_iter().find(is_old) else {
            return Ok(None);
        };
        // Set-up leaves such lines alone where other clones may rely on them.
        let how = if *path == layout.script && !path.starts_with(&repo.common_dir) {
            "run `git workit setup git-hook --remove`, then `git workit setup git-hook` again in each clone that uses it"
        } else {
            "run `git workit setup git-hook` again"
        };
        Ok(Some(format!(
            "{} is from version 0.1.0, so it does not notice a push to a fork, and may keep Git LFS from uploading; {how}",
            path.display()
        )))
    }

    /// Why a hook that was set up in this clone no longer runs.
    pub fn lapse(self) -> Result<Option<String>> {
        let repo = &self.store.repo;
        let layout = Layout::of(repo)?;
        // Version 0.1.0 left no trace but its lines.
        let has_lines =
            |path: &PathBuf| path.starts_with(&repo.common_dir) && text_of(path).contains(BEGIN);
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
            Some(Manager::Lefthook) if self.is_in_lefthook() => self.lefthook_duplicate(),
            Some(Manager::Lefthook) => Some(format!("lefthook has replaced {entry}")),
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
