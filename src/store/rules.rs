//! What main asks of every branch. It is read from main's tip, so that no branch can change it.

use std::collections::BTreeSet;

use super::settings::{
    after_last_reset, check_key, committed_settings, split_command, split_names,
};
use super::{Main, Store};
use crate::git::{Config, Oid, Repo};
use crate::{Error, Result};

const REQUIRE_KEY: &str = "workit.require";

pub struct Rules<'a> {
    repo: &'a Repo,
    /// Main's `.gitworkit`, then that of a local main with commits that are not pushed. The second
    /// can only add.
    files: Vec<Config>,
}

/// What evidence of one name has to be.
#[derive(Clone, Debug, Default)]
pub struct CheckRule {
    /// `None` if any command will do.
    pub command: Option<Vec<String>>,
    /// Empty for everything.
    pub scope: Vec<String>,
    /// Whether main requires it or gives it a command.
    pub is_mains: bool,
    /// Whether this repository's own config has `check` run another command than main's.
    pub is_overridden: bool,
}

impl<'a> Rules<'a> {
    /// With no main, there are only the names in git's config.
    pub fn of(store: &'a Store, main: Option<&Main>) -> Result<Self> {
        let mut files = Vec::new();
        if let Some(main) = main {
            files.extend(committed_settings(&store.repo, main.commit, &main.name)?);
            if let Some(local) = main.local {
                files.extend(committed_settings(&store.repo, local, &main.branch)?);
            }
        }
        Ok(Self { repo: &store.repo, files })
    }

    /// The values of a key in the first of main's files that sets it.
    fn mains(&self, key: &str) -> Vec<String> {
        let mut values = self.files.iter().map(|file| after_last_reset(file.strings(key)));
        values.find(|values| !values.is_empty()).unwrap_or_default()
    }

    fn required_by_main(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|file| split_names(&after_last_reset(file.strings(REQUIRE_KEY))))
    }

    /// The checks that every branch must pass.
    pub fn required(&self) -> BTreeSet<String> {
        let mut names: BTreeSet<_> = self.required_by_main().collect();
        // As in other settings, a team's file comes before a user's own defaults.
        let config = &self.repo.config;
        let configured = if names.is_empty() {
            config.strings(REQUIRE_KEY)
        } else {
            config.local_strings(REQUIRE_KEY)
        };
        names.extend(split_names(&after_last_reset(configured)));
        names
    }

    /// A name that main leaves open takes its command from the repository's config, then from
    /// the `.gitworkit` of the branch at `head`, then from the user's config.
    pub fn check(&self, name: &str, head: Option<Oid>) -> Result<CheckRule> {
        let (key, config) = (check_key(name), &self.repo.config);
        let (mains, local) = (self.mains(&key), config.local_strings(&key));
        let is_mains =
            !mains.is_empty() || self.required_by_main().any(|required| required == name);
        let is_overridden = !mains.is_empty() && !local.is_empty();
        let mut values = if mains.is_empty() { local } else { mains };
        if let Some(head) = head.filter(|_| values.is_empty()) {
            let file = committed_settings(self.repo, head, "the branch")?;
            values = file.map(|file| file.strings(&key)).unwrap_or_default();
        }
        if values.is_empty() {
            values = config.strings(&key);
        }
        let command = split_command(&key, after_last_reset(values))?;
        Ok(CheckRule { command, scope: self.scope(name)?, is_mains, is_overridden })
    }

    /// As evidence stores a scope: paths from the top, sorted, and none for everything.
    fn scope(&self, name: &str) -> Result<Vec<String>> {
        let key = format!("workit.checks.{name}.scope");
        let mut paths = BTreeSet::new();
        for value in self.mains(&key) {
            let parts: Vec<_> =
                value.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
            // A scope that matches nothing would never go stale.
            if value.contains(['*', '?']) || parts.contains(&"..") {
                return Err(Error::invalid(
                    format!("{key} on main is {value:?}, which is no file or folder"),
                    "give a path from the top of the checkout, and repeat the key for more",
                ));
            }
            paths.insert(parts.join("/"));
        }
        Ok(if paths.contains("") { Vec::new() } else { paths.into_iter().collect() })
    }

    /// How many approvals a branch needs.
    pub fn approvals(&self) -> Result<usize> {
        let number = |file: &Config| match file.string("workit.approvals") {
            Some(text) if !text.is_empty() => text.parse().map_err(|_| {
                Error::invalid(format!("workit.approvals on main is {text:?}"), "make it a number")
            }),
            _ => Ok(0),
        };
        self.files.iter().try_fold(0, |most, file| Ok(number(file)?.max(most)))
    }

    /// Whether `review --check` is to be as strict as `--strict`.
    pub fn is_strict(&self) -> Result<bool> {
        let mut configs = self.files.iter().chain([&self.repo.config]);
        configs
            .try_fold(false, |is, config| Ok(is || config.boolean("workit.strict")? == Some(true)))
    }
}

impl CheckRule {
    /// Whether evidence of this scope covers all that the rule asks for.
    pub fn is_covered_by(&self, scope: &[String]) -> bool {
        let is_within = |path: &String| {
            scope.iter().any(|outer| {
                path.strip_prefix(outer)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        };
        scope.is_empty() || (!self.scope.is_empty() && self.scope.iter().all(is_within))
    }
}
