//! What main asks of every branch. It is read from main's tip, so that no branch can change it.

mod ignored;

use std::collections::BTreeSet;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::gate::CheckRule;
use crate::git::Oid;
use crate::model::pull_request::ForgeKind;
use crate::model::stage::LandStrategy;
use crate::model::text;
use crate::settings::{
    FORGE_KEY, MAIN_KEY, PROTECT_KEY, REQUIRE_KEY, TeamFile, after_last_reset, check_key,
    committed_team_file, parse_approvals, parse_duration, parse_forge, parse_jobs, parse_scope,
    parse_strategy, split_command, split_names,
};
use crate::store::doctor::{Diagnosis, Problem, ProblemKind};
use crate::store::{Main, Store};
use crate::{Error, Result};

const SETUP_KEY: &str = "workit.worktree.setup";

#[derive(Clone)]
pub struct Rules<'a> {
    store: &'a Store,
    /// Main's `.gitworkit`, then any that is to take its place. Those can only add.
    files: Vec<TeamFile>,
    flaw: Option<String>,
    /// As [`Main::beside`].
    beside: Option<Oid>,
}

/// How a new worktree is made ready.
#[derive(serde::Serialize)]
pub struct SetUp {
    /// The ignored files that it gets from the main checkout.
    pub copied: Vec<String>,
    pub script: Option<String>,
}

impl<'a> Rules<'a> {
    /// With no main, there are only the names in git's config.
    pub fn of(store: &'a Store, main: Option<&Main>) -> Result<Self> {
        let Some(main) = main else { return Ok(Self::by(store, TeamFile::default())) };
        let rules = Self::by(store, file_at(store, main.commit, main.beside)?);
        let rules = Self { beside: main.beside, ..rules };
        let Some(local) = main.local else { return Ok(rules) };
        let file = file_at(store, local, main.beside)?;
        // One that is only behind may have a rule that the team has dropped.
        if file == rules.files[0] || store.repo().is_ancestor(local, main.commit) {
            return Ok(rules);
        }
        // What is set aside mends nothing, since branches do not land on it.
        let standing = rules.flaw.clone().filter(|_| main.is_local_set_aside);
        let rules = rules.and(file);
        Ok(Self { flaw: standing.or(rules.flaw), ..rules })
    }

    /// As they would be at `commit`, once that is on the branch that these are of.
    pub fn at(&self, commit: Oid) -> Result<Self> {
        Ok(Self::by(self.store, file_at(self.store, commit, self.beside)?))
    }

    /// As they would be if `file` were main's.
    pub fn by(store: &'a Store, file: TeamFile) -> Self {
        Self { store, flaw: file.flaw(), files: vec![file], beside: None }
    }

    /// For what would give main `file`: it answers to that, and to all that makes sense in these.
    pub fn and(mut self, file: TeamFile) -> Self {
        self.flaw = file.flaw().or_else(|| self.unknown_main(&file));
        self.files.push(file);
        self
    }

    fn unknown_main(&self, file: &TeamFile) -> Option<String> {
        let name = file.values(MAIN_KEY).pop()?;
        let is_known = self.store.main_branch().has_one_called(&name);
        (!is_known).then(|| format!("{MAIN_KEY} is {name:?}, and there is no such branch"))
    }

    /// What is wrong with the file. While anything is, only a branch that mends it can land.
    pub fn flaw(&self) -> Option<&str> {
        self.flaw.as_deref()
    }

    pub fn expect_no_flaw(&self) -> Result<()> {
        let broken = |flaw| format!("main's rules are broken: {flaw}");
        let hint = "land a branch that mends .gitworkit";
        self.flaw().map_or(Ok(()), |flaw| Err(Error::invalid(broken(flaw), hint)))
    }

    /// By the usual main, or by git's config alone where there is none.
    pub fn current(store: &'a Store) -> Result<Self> {
        Self::of(store, store.main_branch().find_if_any(store.raw())?.as_ref())
    }

    /// The values of a key that is a matter of taste or of the machine: those in the repository's
    /// config, else main's, else the user's. A branch has no say.
    pub fn preference(&self, key: &str) -> Vec<String> {
        let config = &self.store.repo().config;
        let all = [config.local_strings(key), self.mains(key), config.strings(key)];
        after_last_reset(all.into_iter().find(|values| !values.is_empty()).unwrap_or_default())
    }

    /// How many checks may run at once in this clone.
    pub fn jobs(&self) -> Result<Option<usize>> {
        self.preference("workit.jobs").pop().map_or(Ok(None), |text| parse_jobs(&text))
    }

    pub fn strategy(&self) -> Result<LandStrategy> {
        let word = self.preference("workit.land.strategy").pop();
        word.map_or(Ok(LandStrategy::default()), |word| parse_strategy(&word))
    }

    pub fn set_up(&self) -> SetUp {
        SetUp {
            copied: self.preference("workit.worktree.copy"),
            script: self.preference(SETUP_KEY).pop(),
        }
    }

    /// For a commit that may become `main`. A script that it brings is tried, whatever this clone
    /// prefers, since everybody else will get it.
    pub fn set_up_after(&self, main: &Self) -> SetUp {
        let (usual, mut own) = (self.set_up(), self.mains(SETUP_KEY));
        let is_new = main.files.last().is_none_or(|file| file.values(SETUP_KEY) != own);
        SetUp { script: own.pop().filter(|_| is_new).or(usual.script), ..usual }
    }

    /// The patterns of what stays in the scratch worktree, unless that is left to the default.
    pub fn kept_folders(&self) -> Option<Vec<String>> {
        const KEY: &str = "workit.worktree.keep";
        let config = &self.store.repo().config;
        let set = |values: Vec<String>| (!values.is_empty()).then(|| after_last_reset(values));
        let teams = || self.files.iter().find(|file| file.sets(KEY)).map(|file| file.values(KEY));
        let values =
            set(config.local_strings(KEY)).or_else(teams).or_else(|| set(config.strings(KEY)));
        values.map(|values| split_names(&values))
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

    /// The kind of host whose pull requests main is merged through, if it is.
    pub fn forge(&self) -> Result<Option<ForgeKind>> {
        self.mains(FORGE_KEY).pop().map(|text| parse_forge(&text)).transpose()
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
            names.extend(self.files.iter().flat_map(TeamFile::defined).map(String::from));
        }
        names
    }

    /// The values of a key in the first of main's files that sets it.
    fn mains(&self, key: &str) -> Vec<String> {
        let mut values = self.files.iter().map(|file| file.values(key));
        values.find(|values| !values.is_empty()).unwrap_or_default()
    }

    fn required_by_main(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(TeamFile::required)
    }

    /// Whether main's file requires `name` by mistake, as far as the file that mends it goes.
    pub fn is_mistaken(&self, name: &str) -> bool {
        self.files[0].undefined().iter().any(|it| it == name) && !self.required().contains(name)
    }

    fn undefined(&self) -> impl Iterator<Item = String> {
        self.files.last().into_iter().flat_map(TeamFile::undefined)
    }

    /// What a task must pass to close as verified. Unlike a landing, that needs no command of main's.
    pub fn for_closing(&self) -> Result<BTreeSet<String>> {
        if self.files.iter().any(TeamFile::has_lost_a_setting) {
            self.expect_no_flaw()?;
        }
        Ok(self.required().into_iter().chain(self.undefined()).collect())
    }

    /// The checks that every branch must pass.
    pub fn required(&self) -> BTreeSet<String> {
        let mut names: BTreeSet<_> = self.required_by_main().collect();
        // As in other settings, a team's file comes before a user's own defaults.
        let config = &self.store.repo().config;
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
        let (key, config) = (check_key(name), &self.store.repo().config);
        let (mains, local) = (self.mains(&key), config.local_strings(&key));
        let is_mains = !mains.is_empty() || self.undefined().any(|it| it == name);
        let mut values = if mains.is_empty() { local } else { mains };
        if let Some(head) = head.filter(|_| values.is_empty()) {
            values = TeamFile::at(self.store.repo(), head)?.values(&key);
        }
        if values.is_empty() {
            values = config.strings(&key);
        }
        let command = split_command(&key, after_last_reset(values))?;
        let describe = |what: &str, only_by_main: bool| -> Result<(String, Vec<String>)> {
            let key = format!("workit.checks.{name}.{what}");
            let values = match self.mains(&key) {
                values if values.is_empty() && !only_by_main => {
                    self.store.settings().sound(&key)?
                }
                values => values,
            };
            Ok((key, values))
        };
        let (key, paths) = describe("scope", is_mains)?;
        let scope = parse_scope(&key, paths)?;
        let variables = BTreeSet::from_iter(split_names(&describe("env", false)?.1));
        let (key, times) = describe("timeout", false)?;
        let timeout = times.last().map(|text| parse_duration(&key, text)).transpose()?;
        let (variables, timeout) = (Vec::from_iter(variables), timeout.filter(|it| !it.is_zero()));
        Ok(CheckRule { command, scope, is_mains, variables, timeout })
    }

    /// How many approvals a branch needs. Git's config can only ask for more.
    pub fn approvals(&self) -> Result<usize> {
        const KEY: &str = "workit.approvals";
        let teams = self.files.iter().filter_map(|file| file.values(KEY).pop());
        let own = after_last_reset(self.store.repo().config.strings(KEY)).pop();
        teams.chain(own).try_fold(0, |most, text| Ok(parse_approvals(&text)?.max(most)))
    }

    /// The patterns of the paths, beside `.gitworkit`, that only a person may let change. Each list
    /// stands alone, so that none can leave out what another names.
    pub fn protected(&self) -> Vec<Vec<String>> {
        let own = after_last_reset(self.store.repo().config.strings(PROTECT_KEY));
        let lists = self.files.iter().map(|file| file.values(PROTECT_KEY)).chain([own]);
        lists.map(|values| split_names(&values)).filter(|list| !list.is_empty()).collect()
    }

    /// Whether the stop hook sends an agent back for the checks that it lacks.
    pub fn gates_stops(&self) -> Result<bool> {
        const KEY: &str = "workit.hook.gate";
        let teams = || self.files.iter().find_map(|file| file.flag(KEY));
        Ok(self.store.repo().config.boolean(KEY)?.or_else(teams) == Some(true))
    }

    /// Whether a spec that a branch would leave behind is in its way.
    pub fn forbids_drift(&self) -> Result<bool> {
        const KEY: &str = "workit.drift";
        let is_teams = self.files.iter().any(|file| file.flag(KEY) == Some(true));
        Ok(is_teams || self.store.repo().config.boolean(KEY)? == Some(true))
    }

    /// Where the specs are, as far as the gate goes: no checkout's `.gitworkit` has a say.
    pub fn spec_patterns(&self) -> Vec<String> {
        const KEY: &str = "workit.specs";
        let mains = Some(self.mains(KEY)).filter(|patterns| !patterns.is_empty());
        mains.unwrap_or_else(|| self.preference(KEY))
    }
}

impl SetUp {
    /// A script may hold a secret. With `salt`, no table of hashes fits it.
    pub fn digest(&self, salt: &str) -> String {
        let json = serde_json::to_vec(&(salt, self)).expect("all keys are strings");
        text::hex(&Sha256::digest(json)[..16])
    }
}

/// The commit's own file, or if it has none, that of the real main `beside` it.
fn file_at(store: &Store, commit: Oid, beside: Option<Oid>) -> Result<TeamFile> {
    let lacks_one = beside.is_some() && committed_team_file(store.repo(), commit)?.is_none();
    TeamFile::at(store.repo(), beside.filter(|_| lacks_one).unwrap_or(commit))
}

/// Adds a flaw in main's rules, unless the checkout's own settings are to be mended first.
pub fn diagnose(store: &Store, diagnosis: &mut Diagnosis) {
    if store.settings().expect_no_flaw().is_ok()
        && let Err(error) = Rules::current(store).and_then(|rules| rules.expect_no_flaw())
    {
        let kind = ProblemKind::Configuration;
        diagnosis.problems.push(Problem::manual(kind, None, &error, error.hint()));
    }
}
