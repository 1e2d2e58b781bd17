//! A `.gitworkit`: the settings that make sense, and what is wrong with the rest.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::keys::Kind;
use super::{
    REQUIRE_KEY, after_last_reset, check_key, parse_approvals, parse_duration, parse_forge,
    parse_jobs, parse_scope, parse_strategy, split_command, split_names,
};
use crate::git::{self, Oid, Pathspec, Repo, Setting, View, refs, tree};
use crate::model::scope;
use crate::model::text::some_of;
use crate::{Error, Result};

pub const TEAM_FILE: &str = ".gitworkit";
const CHECKS: &str = "workit.check.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TeamFile {
    /// Each key with a value, in order. One with a flaw is left out, so that the commands that it
    /// takes to mend the file still work.
    settings: Vec<(String, String)>,
    flaws: Vec<Flaw>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flaw {
    /// The key whose value it loses, or `None` for all of them.
    key: Option<String>,
    message: String,
}

impl TeamFile {
    /// Empty if the commit has none.
    pub fn at(repo: &Repo, commit: Oid) -> Result<Self> {
        let view = View::raw(&repo.objects);
        Self::in_tree(view, view.commit(commit)?.tree)
    }

    /// With a flaw for each scope that the tree lacks: it would let the path that was meant change
    /// unseen.
    pub fn in_tree(view: View, top: Oid) -> Result<Self> {
        let mut file = Self::parse(&tree::read_file(view, top, TEAM_FILE)?.unwrap_or_default());
        let mut reader = tree::Reader::default();
        let keys = file.settings.iter().map(|(key, _)| key.clone());
        for key in
            BTreeSet::from_iter(keys.filter(|key| matches!(Kind::of(key), Some(Kind::Scope))))
        {
            let paths = parse_scope(&key, file.values(&key)).unwrap_or_else(|error| {
                file.flaws.push(Flaw { key: Some(key.clone()), message: error.to_string() });
                Vec::new()
            });
            for path in scope::taken_in(&paths) {
                if !reader.has(view, top, path)? {
                    let message = format!("{key} is {path:?}, and there is no such file or folder");
                    file.flaws.push(Flaw { key: Some(key.clone()), message });
                }
            }
        }
        Ok(file)
    }

    pub fn parse(text: &[u8]) -> Self {
        let mut file = Self::default();
        match git::settings_in(TEAM_FILE, text) {
            Ok(settings) => settings.into_iter().for_each(|setting| file.take(setting)),
            Err(error) => file.flaws.push(Flaw { key: None, message: error.to_string() }),
        }
        file
    }

    /// All that is wrong with it, as one sentence.
    pub fn flaw(&self) -> Option<String> {
        let mut all = Vec::from_iter(self.flaws.iter().map(|flaw| flaw.message.clone()));
        // A command that is left out for its flaw would be named twice.
        if all.is_empty() {
            all = self.names_without_command();
        }
        (!all.is_empty()).then(|| some_of(&all, 3))
    }

    pub fn has_lost_a_setting(&self) -> bool {
        !self.flaws.is_empty()
    }

    /// As [`Self::values`], unless a flaw has lost one of them.
    pub fn all_values(&self, key: &str) -> Result<Vec<String>> {
        match self.flaws.iter().find(|flaw| flaw.key.iter().all(|it| is_same_key(it, key))) {
            Some(flaw) => Err(Error::invalid(&flaw.message, "mend that in `.gitworkit`")),
            None => Ok(self.values(key)),
        }
    }

    /// The names that it means to give a command, whether it does or not.
    pub fn check_names(&self) -> Result<impl Iterator<Item = &str>> {
        self.all_values(REQUIRE_KEY)?;
        let flawed = self.flaws.iter().filter_map(|flaw| flaw.key.as_ref()?.strip_prefix(CHECKS));
        Ok(self.defined().chain(flawed))
    }

    /// An empty value drops those before it. A key with a flaw has none.
    pub fn values(&self, key: &str) -> Vec<String> {
        if self.flaws.iter().flat_map(|flaw| &flaw.key).any(|it| is_same_key(it, key)) {
            return Vec::new();
        }
        let its = self.settings.iter().filter(|(name, _)| is_same_key(name, key));
        after_last_reset(its.map(|(_, value)| value.clone()).collect())
    }

    pub fn keys(&self) -> BTreeSet<&str> {
        self.settings.iter().map(|(key, _)| key.as_str()).collect()
    }

    pub fn has_same_settings(&self, other: &Self) -> bool {
        self.settings == other.settings
    }

    /// Even to nothing.
    pub fn sets(&self, key: &str) -> bool {
        self.settings.iter().any(|(name, _)| is_same_key(name, key))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.values(key).pop().map(|value| value == "true")
    }

    /// The names that it requires, and gives a command.
    pub fn required(&self) -> Vec<String> {
        self.asked_for().into_iter().filter(|name| self.has_command(name)).collect()
    }

    /// The names that it requires, and gives no command.
    pub fn undefined(&self) -> Vec<String> {
        self.asked_for().into_iter().filter(|name| !self.has_command(name)).collect()
    }

    fn asked_for(&self) -> Vec<String> {
        split_names(&self.values(REQUIRE_KEY))
    }

    /// The names that have a command.
    pub fn defined(&self) -> impl Iterator<Item = &str> {
        let names = self.settings.iter().filter_map(|(key, _)| key.strip_prefix(CHECKS));
        names.filter(|name| self.has_command(name))
    }

    fn has_command(&self, name: &str) -> bool {
        !self.values(&check_key(name)).is_empty()
    }

    fn take(&mut self, setting: Setting) {
        match self.value_of(&setting) {
            Ok(value) => self.settings.push((setting.key, value)),
            Err(error) => {
                self.flaws.push(Flaw { key: Some(setting.key), message: error.to_string() })
            }
        }
    }

    fn value_of(&self, setting: &Setting) -> Result<String> {
        let key = setting.key.as_str();
        let flaw = |what: &str| Error::invalid(format!("{key} {what}"), "mend it");
        let kind = Kind::of(key).ok_or_else(|| flaw("is no known setting"))?;
        let value = match (&setting.value, kind) {
            (_, Kind::Flag) => return Ok(setting.as_flag()?.to_string()),
            (None, _) => return Err(flaw("has no value")),
            (Some(value), Kind::Check | Kind::Approvals) if value.is_empty() && !self.sets(key) => {
                return Err(flaw("has no value"));
            }
            (Some(value), _) if value.is_empty() => return Ok(String::new()),
            (Some(value), _) => value.as_str(),
        };
        match kind {
            Kind::Check | Kind::Script if setting.ends_at_semicolon => {
                return Err(flaw(
                    r#"has a `;`, where git ends the value; write "sh -ec 'a; b'" with both quotes"#,
                ));
            }
            Kind::List | Kind::Paths | Kind::Scope if setting.ends_at_semicolon => {
                return Err(flaw("has a `;`, where git ends the value; repeat the key instead"));
            }
            Kind::Check | Kind::Script if setting.has_lost_quotes => {
                return Err(flaw("has double quotes, which git takes away; use single ones"));
            }
            Kind::Check | Kind::Script if !self.values(key).is_empty() => {
                return Err(flaw("is set twice, and only one would run"));
            }
            Kind::Check => {
                drop(split_command(key, vec![value.into()])?.ok_or_else(|| flaw("is no command"))?)
            }
            Kind::Approvals => drop(parse_approvals(value)?),
            Kind::Forge => drop(parse_forge(value)?),
            Kind::Jobs => drop(parse_jobs(value)?),
            Kind::Strategy => drop(parse_strategy(value)?),
            Kind::Duration => drop(parse_duration(key, value)?),
            Kind::Scope => drop(parse_scope(key, vec![value.into()])?),
            Kind::Paths => drop(Pathspec::generous(&split_names(&[value.into()]))?),
            Kind::Globs => drop(Pathspec::globs(&[value.into()])?),
            Kind::Branch if !refs::is_valid_name(format!("refs/heads/{value}").as_bytes()) => {
                return Err(flaw("is no name for a branch"));
            }
            Kind::Reuse if value != "team" => return Err(flaw("can only be `team`")),
            Kind::Branch | Kind::Reuse | Kind::Script | Kind::Flag | Kind::List | Kind::Text => {}
        }
        Ok(value.into())
    }

    /// A misspelt name of a check shows as one that has no command.
    fn names_without_command(&self) -> Vec<String> {
        let required = self.asked_for();
        let lack =
            |name: &String| format!("{name} is required, and {} is not set", check_key(name));
        let mut flaws = Vec::from_iter(self.undefined().iter().map(lack));
        for (key, _) in &self.settings {
            let Some((name, _)) =
                key.strip_prefix("workit.checks.").and_then(|it| it.rsplit_once('.'))
            else {
                continue;
            };
            if !required.iter().any(|it| it == name) && !self.defined().any(|it| it == name) {
                flaws.push(format!("{key} is for a check that has no command"));
            }
        }
        flaws
    }
}

/// Git minds the case of a subsection, and not of the name after it.
pub(super) fn is_same_key(one: &str, other: &str) -> bool {
    let parts = one.rsplit_once('.').zip(other.rsplit_once('.'));
    parts.is_some_and(|(one, other)| one.0 == other.0 && one.1.eq_ignore_ascii_case(other.1))
}
