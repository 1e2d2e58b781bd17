//! The keys that there are, and where each counts.

use super::MAIN_KEY;
use super::team_file::is_same_key;

/// Where a key has to be set.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Anywhere,
    /// Only in `.gitworkit`.
    Team,
    /// In git's config too, unless main's `.gitworkit` sets it.
    TeamFirst,
    /// Only in git's config. No file that is fetched may say where tasks go, or what is kept.
    Config,
    /// Only in the user's global config.
    User,
    Nowhere,
}

/// `None` if there is no such key.
pub fn home_of(key: &str) -> Option<Home> {
    let kind = Kind::of(key)?;
    let is = |names: &[&str]| names.iter().any(|it| is_same_key(key, &format!("workit.{it}")));
    Some(match kind {
        Kind::Forge | Kind::Reuse => Home::Team,
        Kind::Check => Home::TeamFirst,
        _ if key.starts_with("workit.checks.") => Home::TeamFirst,
        _ if is(&["fsync", "remote", "hook.prompts", "sync.verify", "sync.pushOption"]) => {
            Home::Config
        }
        _ if is(&["forge.url"]) => Home::Config,
        _ if is(&["project"]) => Home::User,
        _ if is(&["strict"]) => Home::Nowhere,
        _ => Home::Anywhere,
    })
}

/// What a key's value has to be.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Approvals,
    Branch,
    Check,
    Duration,
    Flag,
    Forge,
    Globs,
    Jobs,
    List,
    Paths,
    Reuse,
    Scope,
    Script,
    Strategy,
    Text,
}

impl Kind {
    pub(super) fn of(key: &str) -> Option<Self> {
        let (section, name) = key.rsplit_once('.')?;

        let section = match section {
            _ if section.starts_with("workit.checks.") => "workit.checks.*",
            _ if section.starts_with("workit.agent.") => "workit.agent.*",
            _ => section,
        };
        Some(match (section.strip_prefix("workit")?, name.to_lowercase().as_str()) {
            (".check", _) => Self::Check,
            (".checks.*", "scope") => Self::Scope,
            (".checks.*", "timeout") | ("", "archive") | (".sync", "timeout") => Self::Duration,
            ("", "approvals") => Self::Approvals,
            ("", "forge") => Self::Forge,
            ("", "jobs") => Self::Jobs,
            ("", "reuse") => Self::Reuse,
            ("", "specs") => Self::Globs,
            ("", "protect") => Self::Paths,
            _ if is_same_key(key, MAIN_KEY) => Self::Branch,
            (".sync", "branch") => Self::Branch,
            (".land", "strategy") => Self::Strategy,
            (".worktree", "setup" | "teardown") | (".agent.*", "command") | (".run", "notify") => {
                Self::Script
            }
            (".agent.*", "args") | (".run", "agent") => Self::Text,
            // `strict` has no effect, and is in the files that `setup team` once wrote.
            ("", "drift" | "fsync" | "strict")
            | (".hook", "gate" | "prompts")
            | (".sync", "verify") => Self::Flag,
            ("", "require") | (".checks.*", "env") => Self::List,
            ("", "remote" | "project")
            | (".forge", "url")
            | (".sync", "pushoption")
            | (".worktree", "copy" | "dir" | "keep") => Self::Text,
            _ => return None,
        })
    }
}
