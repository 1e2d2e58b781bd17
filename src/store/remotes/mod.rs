//! The repository's remotes, and which of them tasks go to.

mod history;
mod hook;

use self::history::SyncHistory;
use self::hook::PushHook;
use super::Store;
use crate::Result;

#[derive(Clone, Copy)]
pub struct Remotes<'a> {
    store: &'a Store,
}

impl<'a> Remotes<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    pub fn names(&self) -> Vec<String> {
        self.store.repo.config.subsections("remote")
    }

    pub fn history(&self) -> SyncHistory<'a> {
        SyncHistory::new(self.store)
    }

    pub fn push_hook(&self) -> PushHook<'a> {
        PushHook::new(self.store)
    }

    /// `workit.remote`, else the remote that this clone syncs with, else [`Self::usual`]. It comes
    /// with the reason, for the log.
    pub fn default(&self) -> Result<Option<(String, &'static str)>> {
        if let Some(name) = self.configured() {
            return Ok(Some((name, "workit.remote names it")));
        }
        if let Some(name) = self.history().default_remote() {
            return Ok(Some((name, "this clone syncs with it")));
        }
        Ok(self.usual()?.map(|name| (name, "it is main's remote, origin or the only one")))
    }

    pub fn configured(&self) -> Option<String> {
        self.store.repo.config.string("workit.remote").filter(|name| !name.is_empty())
    }

    /// The main branch's remote, else `origin`, else the only one there is. The checkout has no
    /// say, by its branch or by its `.gitworkit`: it may be a stranger's pull request.
    fn usual(&self) -> Result<Option<String>> {
        let config = &self.store.repo.config;
        let mains = match config.string("workit.main") {
            None => self.head()?,
            named => named,
        };
        let mains = mains.map_or(vec!["main".into(), "master".into()], |name| vec![name]);
        let remote_of = |name: &String| {
            let branch = self.branch_of(name).or(name.strip_prefix("refs/heads/")).unwrap_or(name);
            config.string(&format!("branch.{branch}.remote")).filter(|remote| remote != ".")
        };
        Ok(mains.iter().find_map(remote_of).or_else(|| self.home()))
    }

    /// The remote that a branch of code is shared through.
    pub fn of_branch(&self, branch: &str) -> Option<String> {
        let tracked = self.store.repo.config.string(&format!("branch.{branch}.remote"));
        tracked.filter(|remote| self.names().contains(remote)).or_else(|| self.home())
    }

    /// The settings that choose a remote for pushes of code, each with the remote that it names.
    pub fn push_settings(&self) -> Vec<(String, String)> {
        let (config, names) = (&self.store.repo.config, self.names());
        let setting = |key: String| config.string(&key).map(|remote| (key, remote));
        let mut settings = Vec::from_iter(setting("remote.pushDefault".into()));
        for branch in config.subsections("branch") {
            let [tracked, pushed] =
                ["remote", "pushRemote"].map(|key| setting(format!("branch.{branch}.{key}")));
            // A branch that tracks a bare URL is someone else's pull request, not the user's code.
            let stranger = tracked.clone().map(|(_, url)| url).filter(|url| !names.contains(url));
            let both = tracked.into_iter().chain(pushed);
            settings.extend(both.filter(|(_, remote)| Some(remote) != stranger.as_ref()));
        }
        if config.string("remote.pushDefault").is_none()
            && names.iter().any(|name| name == "origin")
        {
            settings.extend(self.pushes_new_branches().map(|key| (key.into(), "origin".into())));
        }
        settings.retain(|(_, remote)| remote != ".");
        settings
    }

    /// The setting by which `git push` sends a branch that tracks nothing to `origin`.
    fn pushes_new_branches(&self) -> Option<&'static str> {
        let config = &self.store.repo.config;
        if config.boolean("push.autoSetupRemote").is_ok_and(|on| on == Some(true)) {
            return Some("push.autoSetupRemote");
        }
        let mode = config.string("push.default")?;
        ["current", "matching"].contains(&mode.as_str()).then_some("push.default")
    }

    pub(super) fn home(&self) -> Option<String> {
        let remotes = self.names();
        remotes.iter().find(|name| *name == "origin" || remotes.len() == 1).cloned()
    }

    /// The branch that the remote's HEAD names, as `<remote>/<branch>`.
    pub(super) fn head(&self) -> Result<Option<String>> {
        let Some(remote) = self
            .store
            .repo
            .config
            .string("workit.remote")
            .filter(|name| self.names().contains(name))
            .or_else(|| self.home())
        else {
            return Ok(None);
        };
        let target =
            self.store.repo.refs.symbolic_target(&format!("refs/remotes/{remote}/HEAD"))?;
        Ok(target
            .and_then(|target| target.to_string().strip_prefix("refs/remotes/").map(String::from)))
    }

    /// A branch's own name, without `refs/heads/` or a remote's name before it.
    pub fn branch_of<'n>(&self, name: &'n str) -> Option<&'n str> {
        let name = name.strip_prefix("refs/").unwrap_or(name);
        let name = name.strip_prefix("remotes/").unwrap_or(name);
        self.names().iter().find_map(|remote| name.strip_prefix(remote)?.strip_prefix('/'))
    }
}
