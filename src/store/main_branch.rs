//! The branch that everybody shares.

use super::Store;
use crate::git::{Oid, View};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct MainBranch<'a> {
    store: &'a Store,
}

impl<'a> MainBranch<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Whether `branch` is the one that everybody shares.
    pub fn is_called(&self, branch: &str) -> Result<bool> {
        let named = match self.store.settings().main_name()? {
            None => self.store.remotes().head()?,
            named => named,
        };
        Ok(match named {
            Some(name) => {
                self.store
                    .remotes()
                    .branch_of(&name)
                    .or(name.strip_prefix("refs/heads/"))
                    .unwrap_or(&name)
                    == branch
            }
            None => {
                branch == "main"
                    || (branch == "master"
                        && self.store.repo.refs.find("refs/heads/main")?.is_none())
            }
        })
    }

    /// What a review compares with: `asked`, `workit.main`, the remote's HEAD, `main` or `master`.
    pub fn commit(&self, view: View, asked: Option<&str>) -> Result<(String, Oid)> {
        let home = self.store.remotes().home();
        if let Some(name) = asked.map(String::from).or(self.store.settings().main_name()?) {
            // A checkout made for CI often has the team's main branch only as the remote's.
            let tracking =
                home.filter(|_| asked.is_none()).map(|remote| format!("{remote}/{name}"));
            let names: Vec<_> = [name.as_str()].into_iter().chain(tracking.as_deref()).collect();
            let found = names
                .iter()
                .zip(self.store.repo.resolve_commits(view, &names)?)
                .find_map(|(name, id)| Some((name.to_string(), id?)));
            return found.ok_or_else(|| Error::unknown("main branch", &name));
        }
        let usual = ["main", "master"];
        let candidates =
            (self.store.remotes().head()?.into_iter().map(|name| ("refs/remotes/", name)))
                .chain(usual.map(|name| ("refs/heads/", name.to_owned())))
                .chain(home.iter().flat_map(|remote| {
                    usual.map(|name| ("refs/remotes/", format!("{remote}/{name}")))
                }));
        for (prefix, name) in candidates {
            if let Some(commit) = self.store.repo.refs.find(format!("{prefix}{name}"))? {
                return Ok((name, commit));
            }
        }
        Err(Error::unknown("main branch", "main"))
    }
}
