//! The repository's remotes, and which of them tasks go to.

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

    /// `workit.remote`, else the branch's remote, else `origin`, else the only one there is.
    pub fn default(&self) -> Result<Option<String>> {
        let config = &self.store.repo.config;
        if let Some(remote) = config.string("workit.remote") {
            return Ok(Some(remote));
        }
        let branch = if self.names().is_empty() { None } else { self.store.repo.head()?.branch };
        let tracked = branch.and_then(|branch| config.string(&format!("branch.{branch}.remote")));
        Ok(tracked.filter(|remote| remote != ".").or_else(|| self.home()))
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
