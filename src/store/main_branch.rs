//! The branch that everybody shares.

use super::Store;
use crate::git::{Oid, View, refs};
use crate::os::OrLog as _;
use crate::settings::{MAIN_KEY, TeamFile, committed_team_file};
use crate::{Code, Error, Result};

/// The commit that branches are compared with.
#[derive(Clone, Debug)]
pub struct Main {
    /// The name that it was found by, such as `origin/main`.
    pub name: String,
    pub commit: Oid,
    /// That name without its remote's.
    pub branch: String,
    /// The local branch's tip, if main is a remote's and the two differ.
    pub local: Option<Oid>,
    /// Whether that tip counts only for its rules, and not as a place where work has landed.
    pub is_local_set_aside: bool,
    /// For another branch that tasks land on: the real main, whose rules stand in for missing ones.
    pub beside: Option<Oid>,
}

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
            Some(name) => self.short(&name) == branch,
            None => {
                branch == "main"
                    || (branch == "master"
                        && self.store.repo.refs.find("refs/heads/main")?.is_none())
            }
        })
    }

    /// Whether `workit.main` could name this.
    pub fn has_one_called(&self, name: &str) -> bool {
        self.resolve(self.store.raw(), name, self.store.remotes().home()).is_ok()
    }

    fn short<'n>(&self, name: &'n str) -> &'n str {
        self.store.remotes().branch_of(name).or(name.strip_prefix("refs/heads/")).unwrap_or(name)
    }

    /// What a review compares with: `asked`, `workit.main`, the remote's HEAD, `main` or `master`.
    pub fn find(&self, view: View, asked: Option<&str>) -> Result<Main> {
        let (name, commit) = match asked {
            Some(name) => self.resolve(view, name, None)?,
            None => self.as_fetched(self.configured(view)?)?,
        };
        let branch = self.short(&name).to_owned();
        let local_name = format!("refs/heads/{branch}");
        let local = match asked.is_none() && refs::is_valid_name(local_name.as_bytes()) {
            true => self.store.repo.refs.find(local_name)?.filter(|&local| local != commit),
            false => None,
        };
        Ok(Main { name, commit, branch, local, is_local_set_aside: false, beside: None })
    }

    /// The branch that a task lands on, as the remote has it if it does. `None` is main.
    pub fn onto(&self, view: View, branch: Option<&str>) -> Result<Main> {
        let main = self.find(view, None)?;
        let Some(branch) = branch.map(|it| self.short(it)).filter(|&it| it != main.branch) else {
            return Ok(main);
        };
        let unknown = || Error::unknown("branch to land on", branch);
        if !refs::is_valid_name(format!("refs/heads/{branch}").as_bytes()) {
            return Err(unknown());
        }
        let (refs, remotes) = (&self.store.repo.refs, self.store.remotes());
        let local = refs.find(format!("refs/heads/{branch}"))?;
        let name = remotes.home().map(|remote| format!("{remote}/{branch}"));
        let pushed = name
            .as_ref()
            .map(|name| refs.find(format!("refs/remotes/{name}")))
            .transpose()?
            .flatten();
        let (name, commit) =
            name.zip(pushed).or(local.map(|tip| (branch.into(), tip))).ok_or_else(unknown)?;
        let (local, beside) = (local.filter(|&local| local != commit), Some(main.commit));
        Ok(Main { name, commit, branch: branch.into(), local, is_local_set_aside: false, beside })
    }

    /// The remote that it is shared through.
    pub fn remote(&self) -> Result<Option<String>> {
        let (main, remotes) = (self.find(self.store.raw(), None)?, self.store.remotes());
        let named =
            remotes.names().into_iter().find(|it| main.name == format!("{it}/{}", main.branch));
        Ok(named.or_else(|| remotes.of_branch(&main.branch)))
    }

    /// As [`Self::find`], where a repository may have no main, or no commit yet.
    pub fn find_if_any(&self, view: View) -> Result<Option<Main>> {
        match self.find(view, None) {
            Err(error) if error.code() == Code::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// A local main that has yet to be pulled or pushed does not speak for the team.
    fn as_fetched(&self, (name, commit): (String, Oid)) -> Result<(String, Oid)> {
        let (repo, home) = (&self.store.repo, self.store.remotes().home());
        let tracking = home.map(|remote| format!("refs/remotes/{remote}/{name}"));
        if let Some(tracking) = tracking.filter(|it| refs::is_valid_name(it.as_bytes()))
            && let Some(tip) = repo.refs.find(&tracking)?
            && tip != commit
        {
            return Ok((tracking["refs/remotes/".len()..].into(), tip));
        }
        Ok((name, commit))
    }

    fn configured(&self, view: View) -> Result<(String, Oid)> {
        let settings = self.store.settings();
        let (mut name, usual) = (settings.main_name()?, self.usual()?);
        let is_set_here = !self.store.repo.config.local_strings(MAIN_KEY).is_empty();
        // A branch that could name main in its own `.gitworkit` could choose its own rules.
        if let Some((_, commit)) = usual.as_ref().filter(|_| !is_set_here)
            && let Some(Some(text)) =
                committed_team_file(&self.store.repo, *commit).or_log("main's settings")
        {
            let team = TeamFile::parse(&text).values(MAIN_KEY).pop();
            if team.is_some() || settings.is_main_named_by_checkout()? {
                name = team;
            }
        }
        match name {
            // A checkout made for CI often has the team's main branch only as the remote's.
            Some(name) => self.resolve(view, &name, self.store.remotes().home()),
            None => usual.ok_or_else(|| Error::unknown("main branch", "main")),
        }
    }

    fn resolve(&self, view: View, name: &str, remote: Option<String>) -> Result<(String, Oid)> {
        let tracking = remote.map(|remote| format!("{remote}/{name}"));
        let names: Vec<_> = [name].into_iter().chain(tracking.as_deref()).collect();
        let found = names
            .iter()
            .zip(self.store.repo.resolve_commits(view, &names)?)
            .find_map(|(name, id)| Some((name.to_string(), id?)));
        found.ok_or_else(|| Error::unknown("main branch", name))
    }

    fn usual(&self) -> Result<Option<(String, Oid)>> {
        let (usual, home) = (["main", "master"], self.store.remotes().home());
        let candidates =
            (self.store.remotes().head()?.into_iter().map(|name| ("refs/remotes/", name)))
                .chain(usual.map(|name| ("refs/heads/", name.to_owned())))
                .chain(home.iter().flat_map(|remote| {
                    usual.map(|name| ("refs/remotes/", format!("{remote}/{name}")))
                }));
        for (prefix, name) in candidates {
            if let Some(commit) = self.store.repo.refs.find(format!("{prefix}{name}"))? {
                return Ok(Some((name, commit)));
            }
        }
        Ok(None)
    }
}

/// What teams call the branches that outlive any task.
const SHARED_NAMES: &str = "main master trunk develop development dev next integration qa staging \
    production stable release gh-pages";

/// One of [`SHARED_NAMES`], or like `release/x`, `stable-2` or `v1.x`.
pub fn has_shared_name(name: &str) -> bool {
    let is_version = |text: &str| {
        text.trim_start_matches(['-', '_', 'v']).starts_with(|c: char| c.is_ascii_digit())
    };
    let rest = ["releases", "release", "stable"].iter().find_map(|start| name.strip_prefix(start));
    SHARED_NAMES.split(' ').any(|it| it == name)
        || rest.is_some_and(|rest| rest.starts_with('/') || is_version(rest))
        || (is_version(name) && name.contains('.'))
}
