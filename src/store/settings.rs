//! Settings: the repository's git config, then the team's `.gitworkit`, then the user's git config.

use std::collections::BTreeMap;

use super::Store;
use crate::git::{Config, IoContext, ObjectKind, Oid, Pathspec, View, tree};
use crate::{Error, Result, os};

const TEAM_FILE: &str = ".gitworkit";
const DEFAULT_SPECS: [&str; 3] = [".spec/**/spec.md", "specs/**/spec.md", "openspec/**/spec.md"];

impl Store {
    fn team_settings(&self) -> Result<&Config> {
        if let Some(settings) = self.team_settings.get() {
            return Ok(settings);
        }
        let repo = &self.repo;
        let path = repo.work_dir.as_ref().map(|top| top.join(TEAM_FILE));
        let mut text = path
            .as_ref()
            .map(|path| os::read_if_present(path).reading(path))
            .transpose()?
            .flatten();
        let may_be_left_out =
            path.is_none() || repo.config.boolean("core.sparseCheckout")? == Some(true);
        if text.is_none()
            && may_be_left_out
            && let Some(head) = repo.refs.head()?.commit
        {
            let view = self.raw();
            let entry =
                tree::Reader::default().file(view, view.commit(head)?.tree, TEAM_FILE.into())?;
            text = entry.map(|entry| view.read(entry.id, ObjectKind::Blob)).transpose()?;
        }
        let settings = Config::parse(TEAM_FILE, &text.unwrap_or_default())?;
        Ok(self.team_settings.get_or_init(|| settings))
    }

    /// The values of a key that a team may share. An empty value drops those before it.
    fn shared(&self, key: &str) -> Result<Vec<String>> {
        let mut values = self.repo.config.local_strings(key);
        if values.is_empty() {
            values = self.team_settings()?.strings(key);
        }
        if values.is_empty() {
            values = self.repo.config.strings(key);
        }
        let start = values.iter().rposition(String::is_empty).map_or(0, |reset| reset + 1);
        Ok(values.split_off(start))
    }

    /// What every new task requires.
    pub fn default_requirements(&self) -> Result<Vec<String>> {
        let values = self.shared("workit.require")?;
        let names = values.iter().flat_map(|value| value.split(',')).map(str::trim);
        Ok(names.filter(|name| !name.is_empty()).map(String::from).collect())
    }

    /// The command that `workit.check.<name>` sets, split into words as a shell would.
    pub fn check_command(&self, name: &str) -> Result<Option<Vec<String>>> {
        let key = format!("workit.check.{name}");
        let split = |command: String| {
            let words = shell_words::split(&command).map_err(|error| {
                Error::invalid(format!("{key} is not a command: {error}"), "close its quotes")
            })?;
            // Run with no shell, `true && false` would pass.
            let is_bare = |word: &str| command.split_whitespace().any(|typed| typed == word);
            match words.iter().find(|word| is_shell_operator(word) && is_bare(word)) {
                Some(word) => Err(Error::invalid(
                    format!("{key} has {word:?}, and runs with no shell"),
                    "write it as `sh -c '...'`",
                )),
                None => Ok(words),
            }
        };
        Ok(self.shared(&key)?.pop().map(split).transpose()?.filter(|words| !words.is_empty()))
    }

    /// The names that have a command, in order.
    pub fn configured_checks(&self) -> Result<Vec<String>> {
        let configs = [&self.repo.config, self.team_settings()?];
        // Git ignores the case of a key, and a requirement does not. The team's spelling counts.
        let names = configs.iter().flat_map(|config| config.names("workit", "check"));
        let names: BTreeMap<_, _> = names.map(|name| (name.to_lowercase(), name)).collect();
        let with_command = |name: String| Ok(self.check_command(&name)?.map(|_| name));
        names.into_values().map(with_command).filter_map(Result::transpose).collect()
    }

    pub fn spec_paths(&self) -> Result<Pathspec> {
        let patterns = Some(self.shared("workit.specs")?).filter(|patterns| !patterns.is_empty());
        Ok(Pathspec::globs(&patterns.unwrap_or_else(|| DEFAULT_SPECS.map(String::from).into()))?)
    }

    pub fn remotes(&self) -> Vec<String> {
        self.repo.config.subsections("remote")
    }

    /// `workit.remote`, else the branch's remote, else `origin`, else the only one there is.
    pub fn default_remote(&self) -> Result<Option<String>> {
        let config = &self.repo.config;
        if let Some(remote) = config.string("workit.remote") {
            return Ok(Some(remote));
        }
        let branch = if self.remotes().is_empty() { None } else { self.repo.head()?.branch };
        let tracked = branch.and_then(|branch| config.string(&format!("branch.{branch}.remote")));
        Ok(tracked.filter(|remote| remote != ".").or_else(|| self.home_remote()))
    }

    fn home_remote(&self) -> Option<String> {
        let remotes = self.remotes();
        remotes.iter().find(|name| *name == "origin" || remotes.len() == 1).cloned()
    }

    /// The branch that the remote's HEAD names, as `<remote>/<branch>`.
    fn remote_head(&self) -> Result<Option<String>> {
        let Some(remote) = self
            .repo
            .config
            .string("workit.remote")
            .filter(|name| self.remotes().contains(name))
            .or_else(|| self.home_remote())
        else {
            return Ok(None);
        };
        let target = self.repo.refs.symbolic_target(&format!("refs/remotes/{remote}/HEAD"))?;
        Ok(target
            .and_then(|target| target.to_string().strip_prefix("refs/remotes/").map(String::from)))
    }

    /// A branch's own name, without `refs/heads/` or a remote's name before it.
    pub fn without_remote<'a>(&self, name: &'a str) -> Option<&'a str> {
        let name = name.strip_prefix("refs/").unwrap_or(name);
        let name = name.strip_prefix("remotes/").unwrap_or(name);
        self.remotes().iter().find_map(|remote| name.strip_prefix(remote)?.strip_prefix('/'))
    }

    /// Whether `branch` is the one that everybody shares.
    pub(super) fn is_main(&self, branch: &str) -> Result<bool> {
        let named = match self.shared("workit.main")?.pop() {
            None => self.remote_head()?,
            named => named,
        };
        Ok(match named {
            Some(name) => {
                self.without_remote(&name).or(name.strip_prefix("refs/heads/")).unwrap_or(&name)
                    == branch
            }
            None => {
                branch == "main"
                    || (branch == "master" && self.repo.refs.find("refs/heads/main")?.is_none())
            }
        })
    }

    /// What a review compares with: `asked`, `workit.main`, the remote's HEAD, `main` or `master`.
    pub fn main_commit(&self, view: View, asked: Option<&str>) -> Result<(String, Oid)> {
        let home = self.home_remote();
        if let Some(name) = asked.map(String::from).or(self.shared("workit.main")?.pop()) {
            // A checkout made for CI often has the team's main branch only as the remote's.
            let tracking =
                home.filter(|_| asked.is_none()).map(|remote| format!("{remote}/{name}"));
            let names: Vec<_> = [name.as_str()].into_iter().chain(tracking.as_deref()).collect();
            let found = names
                .iter()
                .zip(self.repo.resolve_commits(view, &names)?)
                .find_map(|(name, id)| Some((name.to_string(), id?)));
            return found.ok_or_else(|| Error::unknown("main branch", &name));
        }
        let usual = ["main", "master"];
        let candidates = (self.remote_head()?.into_iter().map(|name| ("refs/remotes/", name)))
            .chain(usual.map(|name| ("refs/heads/", name.to_owned())))
            .chain(home.iter().flat_map(|remote| {
                usual.map(|name| ("refs/remotes/", format!("{remote}/{name}")))
            }));
        for (prefix, name) in candidates {
            if let Some(commit) = self.repo.refs.find(format!("{prefix}{name}"))? {
                return Ok((name, commit));
            }
        }
        Err(Error::unknown("main branch", "main"))
    }
}

fn is_shell_operator(word: &str) -> bool {
    word.ends_with(';')
        || word.contains("&&")
        || word.trim_start_matches(['1', '2']).starts_with(['|', '&', '<', '>'])
}
