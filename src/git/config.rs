//! Git configuration, and the variables by which git hands its own options to a subcommand.

use std::ffi::OsString;
use std::path::PathBuf;

use gix::config::{File, KeyRef, Source, file::Metadata, path::interpolate, source::Kind};
use gix::fs::SharedPermissions;

use super::error::explain;
use super::format::RefStorage;
use super::{ByteSlice, Error, Result, Runner};
use crate::os::{Cancellation, OrLog as _};

/// What the program above this layer calls the things of its own.
#[derive(Clone, Copy, Debug)]
pub struct OwnNames {
    /// Its folder in the common git folder.
    pub folder: &'static str,
    /// The setting that, if false, spares writes the wait for the disk.
    pub fsync_key: &'static str,
    pub temporary_prefix: &'static str,
}

/// What `git -c`, `git --no-replace-objects` and their kin put in the environment.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `key=value` or a bare `key`.
    pub config: Vec<String>,
    pub no_replace_objects: bool,
    pub replace_ref_base: Option<String>,
    pub graft_file: Option<PathBuf>,
    pub reference_backend: Option<String>,
    /// Whether `GIT_DIR`, `GIT_WORK_TREE` and the ceilings take part in finding the repository.
    pub from_process: bool,
    /// Ends the child gits that only read or transfer.
    pub cancellation: Cancellation,
    /// A repository that is only read needs none.
    pub own_names: Option<OwnNames>,
}

impl Overrides {
    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        // Git writes `'key'='value'` in shell quoting, and `'key'=` for a key with no value.
        let parameters = text("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        let parameters = format!("{parameters} ").replace("'= ", "' ");
        Self {
            config: shell_words::split(&parameters).or_log("reading `git -c`").unwrap_or_default(),
            no_replace_objects: variable("GIT_NO_REPLACE_OBJECTS").is_some(),
            replace_ref_base: text("GIT_REPLACE_REF_BASE"),
            graft_file: variable("GIT_GRAFT_FILE").map(PathBuf::from),
            reference_backend: text("GIT_REFERENCE_BACKEND"),
            from_process: true,
            ..Self::default()
        }
    }
}

/// A set of configuration files.
pub struct Config(pub(super) File);

impl Config {
    /// Reads one file's text. Includes are not followed: the text may come from a stranger.
    pub fn parse(name: &str, text: &[u8]) -> Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(text);
        let file = File::from_bytes_no_includes(
            text.as_bytes(),
            Metadata::from(Source::Api),
            Default::default(),
        );
        file.map(Self).map_err(|error| Error::setting(name, explain(&error)))
    }

    /// Every setting as git itself has it, includes and all.
    pub(super) fn from_git(git: &Runner) -> Result<Self> {
        let listing = git.command(["config", "--list", "--show-scope", "-z"]).read()?;
        let failed = |error: gix::Error| Error::unreadable("git's settings", explain(&error));
        let mut file = File::default();
        let mut fields = listing.split_str("\0");
        while let (Some(scope), Some(setting)) = (fields.next(), fields.next()) {
            let (key, value) = setting.split_once_str("\n").unwrap_or((setting, b"true"));
            let Some(key) = KeyRef::parse_unvalidated(key.as_bstr()) else { continue };
            let source = match scope {
                b"global" => Source::User,
                b"local" => Source::Local,
                b"worktree" => Source::Worktree,
                b"command" => Source::Cli,
                _ => Source::System,
            };
            let subsection = key.subsection_name.map(ToOwned::to_owned);
            let mut section = file
                .new_section_with_meta(key.section_name, subsection, Metadata::from(source))
                .map_err(failed)?;
            section.push(key.value_name, Some(value.as_bstr())).map_err(failed)?;
        }
        Ok(Self(file))
    }

    /// Whether gix may have included other files than git would.
    ///
    /// Deviation: gix knows no `worktree:`, finds no branch in a reftable, matches `gitdir:` against
    /// the common folder even in a linked worktree, and follows no include given by `git -c`.
    pub(super) fn may_differ_from_git(&self, storage: RefStorage, is_linked: bool) -> bool {
        let is_beyond_gix = |condition: &String| match condition.split_once(':') {
            Some(("gitdir" | "gitdir/i", pattern)) => is_linked && parts_worktrees(pattern),
            Some(("onbranch", _)) => storage == RefStorage::Reftable,
            Some(("hasconfig", rest)) => !rest.starts_with("remote.*.url:"),
            _ => true,
        };
        let includes = ["include", "includeIf"].map(|name| self.0.sections_by_name(name));
        self.subsections("includeIf").iter().any(is_beyond_gix)
            || includes.into_iter().flatten().flatten().any(|it| it.meta().source == Source::Cli)
    }

    /// Whether a file could be included in one checkout of the repository and not in another.
    pub(super) fn has_includes_by_checkout(&self) -> bool {
        self.subsections("includeIf").iter().any(|condition| match condition.split_once(':') {
            Some(("gitdir" | "gitdir/i", pattern)) => parts_worktrees(pattern),
            Some(("hasconfig", _)) => false,
            _ => true,
        })
    }

    /// The `core` and `extensions` sections of some of the files.
    pub(super) fn only(&self, is_wanted: fn(&Metadata) -> bool) -> Result<Self> {
        let mut file = File::default();
        for name in ["core", "extensions"] {
            for section in self.0.sections_by_name_and_filter(name, is_wanted).into_iter().flatten()
            {
                file.push_section(section.to_owned())
                    .map_err(|error| Error::setting(name, explain(&error)))?;
            }
        }
        Ok(Self(file))
    }

    /// `core.sharedRepository`, which with no value means `group`.
    pub(super) fn sharing(&self) -> Result<SharedPermissions> {
        let sections = self.0.sections_by_name("core").into_iter().flatten();
        let sections = sections.filter(|section| section.header().subsection_name().is_none());
        let values = sections.filter_map(|section| section.value_implicit("sharedRepository"));
        let Some(value) = values.last() else { return Ok(SharedPermissions::Umask) };
        let reason = "it must be `umask`, `group`, `all`, or a mode that lets the owner write";
        gix::config::tree::Core::SHARED_REPOSITORY
            .try_into_shared_repository(value)
            .map_err(|_| Error::setting("core.sharedRepository", reason))
    }

    /// A setting that names a file, with `~` spelled out.
    pub(super) fn path(&self, key: &str) -> Option<PathBuf> {
        expand_home(self.0.string(key).filter(|path| !path.is_empty())?.as_ref())
    }

    pub fn string(&self, key: &str) -> Option<String> {
        self.strings(key).pop()
    }

    /// Every value of a key. Keys come from stored text too, so an odd one has none.
    pub fn strings(&self, key: &str) -> Vec<String> {
        self.strings_from(key, |_| true)
    }

    /// The values that are set for this repository or this command, and not for all of a user's.
    pub fn local_strings(&self, key: &str) -> Vec<String> {
        self.strings_from(key, |file| {
            matches!(file.source.kind(), Kind::Repository | Kind::Override)
        })
    }

    fn strings_from(&self, key: &str, is_wanted: fn(&Metadata) -> bool) -> Vec<String> {
        let Some((section, rest)) = key.split_once('.') else { return Vec::new() };
        let (subsection, name) = match rest.rsplit_once('.') {
            Some((subsection, name)) => (Some(subsection.as_bytes().as_bstr()), name),
            None => (None, rest),
        };
        let values =
            self.0.strings_filter_by(section, subsection, name, is_wanted).unwrap_or_default();
        values.iter().map(ToString::to_string).collect()
    }

    pub fn boolean(&self, key: &str) -> Result<Option<bool>> {
        self.0.boolean(key).map_err(|_| Error::setting(key, "it must be true or false"))
    }

    /// All that these sections set, as text that changes whenever one of their settings does.
    pub fn text_of(&self, sections: &[&str]) -> Vec<u8> {
        let named = sections.iter().filter_map(|name| self.0.sections_by_name(name)).flatten();
        named.flat_map(|section| Vec::from(section.to_bstring())).collect()
    }

    /// The names of a section's subsections, such as the remotes.
    pub fn subsections(&self, section: &str) -> Vec<String> {
        let sections = self.0.sections_by_name(section).into_iter().flatten();
        let mut names: Vec<_> =
            sections.filter_map(|s| Some(s.header().subsection_name()?.to_string())).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The whole name of each key in a section and its subsections.
    pub fn keys_in(&self, section: &str) -> Vec<String> {
        let subsections = self.subsections(section).into_iter().map(Some);
        let keys = |subsection: Option<String>| {
            let start = subsection.iter().fold(section.to_owned(), |all, it| format!("{all}.{it}"));
            let names = self.names(section, subsection.as_deref()).into_iter();
            names.map(move |name| format!("{start}.{name}"))
        };
        [None].into_iter().chain(subsections).flat_map(keys).collect()
    }

    /// The keys that a section or one subsection sets, each as it was first spelled.
    pub fn names(&self, section: &str, subsection: Option<&str>) -> Vec<String> {
        let sections = self.0.sections_by_name(section).into_iter().flatten();
        let sections =
            sections.filter(|s| s.header().subsection_name() == subsection.map(Into::into));
        let mut names: Vec<_> = sections
            .flat_map(|s| s.value_names().map(|n| n.to_string()).collect::<Vec<_>>())
            .collect();
        names.sort_by_key(|name| name.to_lowercase());
        names.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
        names
    }
}

/// Whether a `gitdir:` pattern could match only one of `.git` and `.git/worktrees/<name>`. The usual
/// kind, a folder above both, cannot.
fn parts_worktrees(pattern: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let is_folder = pattern.ends_with('/') || pattern.ends_with("/**");
    !is_folder || pattern.contains(".git/") || pattern.contains("worktrees")
}

/// A path from a setting, with `~` read as git reads it.
pub fn expand_home(path: &[u8]) -> Option<PathBuf> {
    let home = gix::path::env::home_dir();
    let context = interpolate::Context { home_dir: home.as_deref(), ..Default::default() };
    gix::config::Path::from(path.as_bstr().to_owned())
        .interpolate(context)
        .or_log("a path in a setting")
}
