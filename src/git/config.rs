//! Git configuration, and the variables by which git hands its own options to a subcommand.

use std::ffi::OsString;
use std::path::PathBuf;

use gix::config::{File, Source, file::Metadata, source::Kind};

use super::error::explain;
use super::{ByteSlice, Error, Result};
use crate::os::Cancellation;

/// What `git -c`, `git --no-replace-objects` and their kin put in the environment.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `key=value` or a bare `key`.
    pub config: Vec<String>,
    pub no_replace_objects: bool,
    pub replace_ref_base: Option<String>,
    pub graft_file: Option<PathBuf>,
    /// Whether `GIT_DIR`, `GIT_WORK_TREE` and the ceilings take part in finding the repository.
    pub from_process: bool,
    /// Ends the child gits that only read or transfer.
    pub cancellation: Cancellation,
}

impl Overrides {
    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        // Git writes `'key'='value'` in shell quoting, and `'key'=` for a key with no value.
        let parameters = text("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        let parameters = format!("{parameters} ").replace("'= ", "' ");
        Self {
            config: shell_words::split(&parameters).unwrap_or_default(),
            no_replace_objects: variable("GIT_NO_REPLACE_OBJECTS").is_some(),
            replace_ref_base: text("GIT_REPLACE_REF_BASE"),
            graft_file: variable("GIT_GRAFT_FILE").map(PathBuf::from),
            from_process: true,
            cancellation: Cancellation::default(),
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

    /// The names of a section's subsections, such as the remotes.
    pub fn subsections(&self, section: &str) -> Vec<String> {
        let sections = self.0.sections_by_name(section).into_iter().flatten();
        let mut names: Vec<_> =
            sections.filter_map(|s| Some(s.header().subsection_name()?.to_string())).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The keys that one subsection sets, each as it was first spelled.
    pub fn names(&self, section: &str, subsection: &str) -> Vec<String> {
        let sections = self.0.sections_by_name(section).into_iter().flatten();
        let sections =
            sections.filter(|s| s.header().subsection_name().is_some_and(|n| n == subsection));
        let mut names: Vec<_> = sections
            .flat_map(|s| s.value_names().map(|n| n.to_string()).collect::<Vec<_>>())
            .collect();
        names.sort_by_key(|name| name.to_lowercase());
        names.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
        names
    }
}
