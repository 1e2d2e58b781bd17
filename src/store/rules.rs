//! What main asks of every branch. It is read from main's tip, so that no branch can change it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::settings::{
    after_last_reset, check_key, committed_settings, parse_duration, split_command, split_names,
};
use super::{Main, Settings, Store, TEAM_FILE};
use crate::git::{Config, Oid, Repo};
use crate::{Error, Result};

const REQUIRE_KEY: &str = "workit.require";
/// The settings that go straight under `[workit]`, as the gate's rules do.
const PLAIN_NAMES: [&str; 11] = [
    "approvals",
    "archive",
    "drift",
    "fsync",
    "jobs",
    "main",
    "remote",
    "require",
    "reuse",
    "specs",
    "strict",
];
const MOST_JOBS: usize = 256;

pub struct Rules<'a> {
    repo: &'a Repo,
    settings: Settings<'a>,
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
    /// The names of the variables that bear on its result, sorted.
    pub variables: Vec<String>,
    pub timeout: Option<Duration>,
}

impl<'a> Rules<'a> {
    /// With no main, there are only the names in git's config.
    pub fn of(store: &'a Store, main: Option<&Main>) -> Result<Self> {
        let mut files = Vec::new();
        if let Some(main) = main {
            files.extend(committed_settings(&store.repo, main.commit, &main.name)?);
            if let Some(local) = main.local
                && let Some(file) = committed_settings(&store.repo, local, &main.branch)?
            {
                let text = |file: &Config| file.text_of(&["workit"]);
                // One that is only behind may have a rule that the team has dropped.
                let is_news = files.first().map(text) != Some(text(&file))
                    && !store.repo.is_ancestor(local, main.commit);
                files.extend(is_news.then_some(file));
            }
        }
        Ok(Self { repo: &store.repo, settings: store.settings(), files })
    }

    /// By the usual main, or by git's config alone where there is none.
    pub fn current(store: &'a Store) -> Result<Self> {
        Self::of(store, store.main_branch().find_if_any(store.raw())?.as_ref())
    }

    /// As they would be if main's `.gitworkit` had this text.
    pub fn proposed(store: &'a Store, text: &[u8]) -> Result<Self> {
        let files = vec![Config::parse(TEAM_FILE, text)?];
        let rules = Self { repo: &store.repo, settings: store.settings(), files };
        rules.approvals().and(rules.is_strict()).and(rules.forbids_drift()).and(rules.jobs())?;
        Ok(rules)
    }

    /// The values of a key that is a matter of taste or of the machine: those in the repository's
    /// config, else main's, else the user's. A branch has no say.
    pub fn preference(&self, key: &str) -> Vec<String> {
        let config = &self.repo.config;
        let all = [config.local_strings(key), self.mains(key), config.strings(key)];
        after_last_reset(all.into_iter().find(|values| !values.is_empty()).unwrap_or_default())
    }

    /// How many checks may run at once in this clone.
    pub fn jobs(&self) -> Result<Option<usize>> {
        let Some(text) = self.preference("workit.jobs").pop() else { return Ok(None) };
        match text.parse() {
            Ok(0) => Ok(None),
            Ok(jobs @ ..=MOST_JOBS) => Ok(Some(jobs)),
            _ => Err(Error::invalid(
                format!("workit.jobs is {text:?}"),
                "make it a number up to 256, or 0 for no limit",
            )),
        }
    }

    /// The age at which a sync archives closed tasks, if it does.
    pub fn archive_age(&self) -> Result<Option<Duration>> {
        const KEY: &str = "workit.archive";
        self.preference(KEY).pop().map(|text| parse_duration(KEY, &text)).transpose()
    }

    /// The branch that carries the tasks, for a host that takes no other refs.
    pub fn sync_branch(&self) -> Option<String> {
        let name = self.preference("workit.sync.branch").pop()?;
        Some(name.strip_prefix("refs/heads/").unwrap_or(&name).into())
    }

    /// Whether a pass on another machine stands in for a run here.
    pub fn trusts_team(&self) -> bool {
        self.mains("workit.reuse").last().is_some_and(|whose| whose == "team")
    }

    /// What a commit must pass to become main: the checks that are required, or if none is, all
    /// that main gives a command.
    pub fn for_landing(&self) -> BTreeSet<String> {
        let mut names = self.required();
        if self.required_by_main().next().is_none() {
            let defined = self.files.iter().flat_map(|file| file.names("workit", Some("check")));
            names.extend(defined.filter(|name| !self.mains(&check_key(name)).is_empty()));
        }
        names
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
        let describe = |what: &str, only_by_main: bool| -> Result<(String, Vec<String>)> {
            let key = format!("workit.checks.{name}.{what}");
            let values = match self.mains(&key) {
                values if values.is_empty() && !only_by_main => self.settings.shared(&key)?,
                values => values,
            };
            Ok((key, values))
        };
        let (key, paths) = describe("scope", is_mains)?;
        let scope = Self::scope(&key, paths)?;
        let variables = BTreeSet::from_iter(split_names(&describe("env", false)?.1));
        let (key, times) = describe("timeout", false)?;
        let timeout = times.last().map(|text| parse_duration(&key, text)).transpose()?;
        let (variables, timeout) = (Vec::from_iter(variables), timeout.filter(|it| !it.is_zero()));
        Ok(CheckRule { command, scope, is_mains, is_overridden, variables, timeout })
    }

    /// As evidence stores a scope: paths from the top, sorted, and none for everything.
    fn scope(key: &str, values: Vec<String>) -> Result<Vec<String>> {
        let mut paths = BTreeSet::new();
        for value in values {
            let parts: Vec<_> =
                value.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
            // A scope that matches nothing would never go stale.
            if value.contains(['*', '?']) || parts.contains(&"..") {
                return Err(Error::invalid(
                    format!("{key} is {value:?}, which is no file or folder"),
                    "give a path from the top of the checkout, and repeat the key for more",
                ));
            }
            paths.insert(parts.join("/"));
        }
        Ok(if paths.contains("") { Vec::new() } else { paths.into_iter().collect() })
    }

    /// The keys in main's file that may have been meant as a rule, and have no effect.
    pub fn unknown(&self) -> BTreeSet<String> {
        let names = self.files.iter().flat_map(|file| file.names("workit", None));
        let unknown = names.filter(|name| !PLAIN_NAMES.contains(&name.to_lowercase().as_str()));
        unknown.map(|name| format!("workit.{name}")).collect()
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

    /// Whether the stop hook sends an agent back for the checks that it lacks.
    pub fn gates_stops(&self) -> Result<bool> {
        let configs = [&self.repo.config].into_iter().chain(&self.files);
        let mut settings = configs.filter_map(|it| it.boolean("workit.hook.gate").transpose());
        Ok(settings.next().transpose()? == Some(true))
    }

    /// Whether `review --check` is to be as strict as `--strict`.
    pub fn is_strict(&self) -> Result<bool> {
        self.is_set_anywhere("workit.strict")
    }

    /// Whether a spec that a branch would leave behind is in its way.
    pub fn forbids_drift(&self) -> Result<bool> {
        self.is_set_anywhere("workit.drift")
    }

    /// Where the specs are, as far as the gate goes: no checkout's `.gitworkit` has a say.
    pub fn spec_patterns(&self) -> Vec<String> {
        const KEY: &str = "workit.specs";
        let mains = Some(self.mains(KEY)).filter(|patterns| !patterns.is_empty());
        mains.unwrap_or_else(|| self.preference(KEY))
    }

    fn is_set_anywhere(&self, key: &str) -> Result<bool> {
        let mut configs = self.files.iter().chain([&self.repo.config]);
        configs.try_fold(false, |is, config| Ok(is || config.boolean(key)? == Some(true)))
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
