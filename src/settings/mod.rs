//! Settings: the repository's git config, then the team's `.gitworkit`, then the user's git config.

mod keys;
mod team_file;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

pub use keys::{Home, home_of};
pub use team_file::{TEAM_FILE, TeamFile};

use crate::git::{IoContext, Oid, Pathspec, Repo, View, tree};
use crate::model::pull_request::ForgeKind;
use crate::model::scope;
use crate::model::stage::LandStrategy;
use crate::{Error, Result, os};

pub const MAIN_KEY: &str = "workit.main";
pub const REQUIRE_KEY: &str = "workit.require";
pub const PROTECT_KEY: &str = "workit.protect";
pub const FORGE_KEY: &str = "workit.forge";
pub const PROJECT_KEY: &str = "workit.project";
const MOST_JOBS: usize = 256;
const DEFAULT_SILENCE_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    repo: &'a Repo,
    /// Read on first use.
    team_file: &'a OnceCell<TeamFile>,
}

impl<'a> Settings<'a> {
    pub fn new(repo: &'a Repo, team_file: &'a OnceCell<TeamFile>) -> Self {
        Self { repo, team_file }
    }

    fn team_file(&self) -> Result<&TeamFile> {
        if let Some(settings) = self.team_file.get() {
            return Ok(settings);
        }
        let repo = self.repo;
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
            text = committed_team_file(repo, head)?;
        }
        Ok(self.team_file.get_or_init(|| TeamFile::parse(&text.unwrap_or_default())))
    }

    /// The values of a key that a team may share. An empty value drops those before it.
    pub fn shared(&self, key: &str) -> Result<Vec<String>> {
        self.shared_by(key, TeamFile::all_values)
    }

    /// The same, past any flaw in the team's file, for what it takes to land the mend of that.
    pub fn sound(&self, key: &str) -> Result<Vec<String>> {
        self.shared_by(key, |file, key| Ok(file.values(key)))
    }

    fn shared_by(
        &self,
        key: &str,
        read: fn(&TeamFile, &str) -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        let local = self.repo.config.local_strings(key);
        if !local.is_empty() {
            return Ok(after_last_reset(local));
        }
        let file = self.team_file()?;
        let teams = read(file, key)?;
        Ok(if file.sets(key) { teams } else { after_last_reset(self.repo.config.strings(key)) })
    }

    /// Fails if the checkout's `.gitworkit` would stop all landings, were it main's.
    pub fn expect_no_flaw(&self) -> Result<()> {
        let flaw = self.team_file()?.flaw();
        flaw.map_or(Ok(()), |flaw| Err(Error::invalid(flaw, "mend that in `.gitworkit`")))
    }

    /// What every new task requires.
    pub fn default_requirements(&self) -> Result<Vec<String>> {
        Ok(split_names(&self.shared(REQUIRE_KEY)?))
    }

    /// Whether the team's file is what makes new tasks require `name`.
    pub fn is_teams_requirement(&self, name: &str) -> Result<bool> {
        let is_teams = self.repo.config.local_strings(REQUIRE_KEY).is_empty();
        Ok(is_teams
            && split_names(&self.team_file()?.values(REQUIRE_KEY)).iter().any(|it| it == name))
    }

    /// The command that `workit.check.<name>` sets, split into words as a shell would.
    pub fn check_command(&self, name: &str) -> Result<Option<Vec<String>>> {
        let key = check_key(name);
        split_command(&key, self.shared(&key)?)
    }

    /// As [`Self::check_command`], for judging a result. A flawed command has had none.
    pub fn sound_check_command(&self, name: &str) -> Result<Option<Vec<String>>> {
        let key = check_key(name);
        split_command(&key, self.sound(&key)?)
    }

    /// The names that have a command, in order.
    pub fn configured_checks(&self) -> Result<Vec<String>> {
        // Git ignores the case of a key, and a requirement does not. The team's spelling counts.
        let teams = self.team_file()?.check_names()?.map(String::from);
        let names = self.repo.config.names("workit", Some("check")).into_iter().chain(teams);
        let names: BTreeMap<_, _> = names.map(|name| (name.to_lowercase(), name)).collect();
        let with_command = |name: String| Ok(self.check_command(&name)?.map(|_| name));
        names.into_values().map(with_command).filter_map(Result::transpose).collect()
    }

    /// How long a transfer may say nothing, where nobody is there to answer a prompt.
    pub fn silence_limit(&self) -> Result<Duration> {
        const KEY: &str = "workit.sync.timeout";
        let limit = self.sound(KEY)?.pop().map(|text| parse_duration(KEY, &text));
        limit.unwrap_or(Ok(DEFAULT_SILENCE_LIMIT))
    }

    /// The globs of the specs, or none if they are in the usual places.
    pub fn spec_patterns(&self) -> Result<Vec<String>> {
        let patterns = self.shared("workit.specs")?;
        Pathspec::globs(&patterns)?;
        Ok(patterns)
    }

    /// The name that the shared branch is given, if any.
    pub fn main_name(&self) -> Result<Option<String>> {
        Ok(self.sound(MAIN_KEY)?.pop())
    }

    /// Whether that name comes from the checkout's `.gitworkit`, which any branch can edit.
    pub fn is_main_named_by_checkout(&self) -> Result<bool> {
        Ok(self.repo.config.local_strings(MAIN_KEY).is_empty()
            && !self.team_file()?.values(MAIN_KEY).is_empty())
    }
}

/// The text of a commit's `.gitworkit`. Replace refs, which are local, have no say in it.
pub fn committed_team_file(repo: &Repo, commit: Oid) -> Result<Option<Vec<u8>>> {
    let view = View::raw(&repo.objects);
    Ok(tree::read_file(view, view.commit(commit)?.tree, TEAM_FILE)?)
}

pub fn after_last_reset(mut values: Vec<String>) -> Vec<String> {
    let start = values.iter().rposition(String::is_empty).map_or(0, |reset| reset + 1);
    values.split_off(start)
}

pub fn split_names(values: &[String]) -> Vec<String> {
    let names = values.iter().flat_map(|value| value.split(',')).map(str::trim);
    names.filter(|name| !name.is_empty()).map(String::from).collect()
}

pub fn parse_duration(key: &str, text: &str) -> Result<Duration> {
    let time = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    time.map_err(|_| {
        Error::invalid(format!("{key} is not a duration"), "give seconds, or a time such as 2m")
    })
}

pub fn parse_approvals(text: &str) -> Result<usize> {
    text.parse().map_err(|_| {
        Error::invalid(format!("workit.approvals is {text:?}, and no number"), "make it a number")
    })
}

/// `None` for no limit.
pub fn parse_jobs(text: &str) -> Result<Option<usize>> {
    match text.parse() {
        Ok(0) => Ok(None),
        Ok(jobs @ ..=MOST_JOBS) => Ok(Some(jobs)),
        _ => Err(Error::invalid(
            format!("workit.jobs is {text:?}, and no number up to {MOST_JOBS}"),
            "give a number, or 0 for no limit",
        )),
    }
}

pub fn parse_strategy(text: &str) -> Result<LandStrategy> {
    serde_json::from_value(text.into()).map_err(|_| {
        Error::invalid(
            format!("workit.land.strategy is {text:?}, and not merge, squash or rebase"),
            "make it one of those",
        )
    })
}

pub fn parse_forge(text: &str) -> Result<ForgeKind> {
    serde_json::from_value(text.into()).map_err(|_| {
        Error::invalid(
            format!("{FORGE_KEY} is {text:?}, and not github or gitea"),
            "make it one of those; gitea covers Forgejo",
        )
    })
}

/// As evidence stores a scope.
pub fn parse_scope(key: &str, values: Vec<String>) -> Result<Vec<String>> {
    const HINT: &str = "give a path from the top of the checkout, or `:!PATH` to leave one out, \
                        and repeat the key for more";
    let mut entries = Vec::new();
    for value in values {
        let (is_left_out, path) = scope::read_entry(&value);
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if (scope::is_pattern(path) && !is_left_out) || parts.contains(&"..") {
            let message = format!("{key} is {value:?}, which is no file or folder");
            return Err(Error::invalid(message, HINT));
        }
        entries.push((is_left_out, parts.join("/")));
    }
    scope::of(entries).map_err(|why| Error::invalid(format!("in {key}, {why}"), HINT))
}

pub fn check_key(name: &str) -> String {
    format!("workit.check.{name}")
}

/// The words of the last of a key's values.
pub fn split_command(key: &str, mut values: Vec<String>) -> Result<Option<Vec<String>>> {
    let Some(command) = values.pop() else { return Ok(None) };
    let words = shell_words::split(&command).map_err(|error| {
        Error::invalid(format!("{key} is not a command: {error}"), "close its quotes")
    })?;
    // Run with no shell, `true && false` would pass, and so would those two on a line each.
    let is_bare = |word: &str| command.split_whitespace().any(|typed| typed == word);
    let operator = words.iter().find(|word| is_shell_operator(word) && is_bare(word));
    let assignment =
        words.first().filter(|word| word.contains('=') && !word.starts_with(['.', '/']));
    match operator.or(assignment).map(|word| format!("{word:?}")).or_else(|| separator_in(&command))
    {
        Some(what) => Err(Error::invalid(
            format!("{key} has {what}, and gets no shell unless it is written as `sh -ec '...'`"),
            "write it so",
        )),
        None => Ok(Some(words).filter(|words| !words.is_empty())),
    }
}

/// What would begin another command. Outside quotes, a mark in its place becomes a word of its own.
fn separator_in(command: &str) -> Option<String> {
    let command = command.trim().replace("\\\n", "");
    let is_bare = |separator: char| {
        let marked = command.replace(separator, if separator == '\n' { "\n\0\n" } else { " \0 " });
        shell_words::split(&marked).is_ok_and(|words| words.iter().any(|word| word == "\0"))
    };
    let found = [('\n', "a second line"), (';', "\";\""), ('|', "\"|\"")]
        .into_iter()
        .find(|it| is_bare(it.0));
    found.map(|(_, name)| name.into())
}

fn is_shell_operator(word: &str) -> bool {
    word.ends_with(';')
        || word.contains("&&")
        || word.trim_start_matches(['1', '2']).starts_with(['|', '&', '<', '>'])
}
