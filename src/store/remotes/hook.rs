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
        lefthook_configuration(&self.store.repo).iter().any(|(_, text)| publishes(text))
    }

    /// Lefthook fails every push if a file has a key twice, as when our lines were appended to it.
    fn lefthook_duplicate(self) -> Option<String> {
        let keys = |text: &str| text.lines().filter(|line| line.starts_with("pre-push:")).count();
        let files = lefthook_configuration(&self.store.repo);
        let (path, _) = files.iter().find(|(_, text)| keys(text) > 1)?;
        Some(format!("{} has `pre-push:` twice, and needs the two merged", path.display()))
    }

    /// A warning, if the hook publishes tasks without saying where the code is going.
    pub fn blindness(self) -> Result<Option<String>> {
        let Layout { script, entry, .. } = Layout::of(&self.store.repo)?;
        let is_blind = |path: &PathBuf| {
            let text = text_of(path);
            publishes(&text) && !text.contains("WORKIT_CODE_URL")
        };
        Ok([script, entry].into_iter().find(is_blind).map(|path| {
            format!(
                "{} publishes tasks without WORKIT_CODE_URL, so it does not notice a push to a fork; run `git workit setup git-hook`, and take out any such line of your own",
                path.display()
            )
        }))
    }

    /// Why a hook that was set up in this clone no longer runs.
    pub fn lapse(self) -> Result<Option<String>> {
        let layout = Layout::of(&self.store.repo)?;
        Ok(self.obstacle(&layout).filter(|_| self.switch().exists()))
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
