//! How a repository is laid out, as its own `config` file declares. gix reads few extensions, and
//! opens a repository whatever the others say.

use gix::config::Source;

use super::{Config, Error, Overrides, Result};

/// The extensions that git obeys in either version of the format.
const IN_ANY_VERSION: &[&str] = &["noop", "partialclone", "preciousobjects", "worktreeconfig"];

/// The extensions that need version 1, and that we follow or that do not touch what we do.
const IN_VERSION_1: &[&str] = &[
    "compatobjectformat",
    "noop-v1",
    "objectformat",
    "refstorage",
    "relativeworktrees",
    "submodulepathconfig",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefStorage {
    Files,
    Reftable,
}

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub ref_storage: RefStorage,
    pub is_partial: bool,
    /// Whether no object may ever be deleted.
    pub has_precious_objects: bool,
    pub has_worktree_config: bool,
}

impl Format {
    /// Fails for a layout that we would misread, or write to behind git's back.
    pub fn read(config: &Config, overrides: &Overrides) -> Result<Self> {
        // Git looks in no other file for these, not even an included one.
        let own = config.only(|file| file.source == Source::Local && file.level == 0)?;
        check_extensions(&own)?;
        let name = own.string("extensions.refStorage").unwrap_or_else(|| "files".into());
        let ref_storage = match name.as_str() {
            "files" => RefStorage::Files,
            "reftable" => RefStorage::Reftable,
            _ => return Err(Error::RefsElsewhere(format!("extensions.refStorage={name}"))),
        };
        if let Some(other) = overrides.reference_backend.as_ref().filter(|other| **other != name) {
            return Err(Error::RefsElsewhere(format!("GIT_REFERENCE_BACKEND={other}")));
        }
        Ok(Self {
            ref_storage,
            is_partial: own.string("extensions.partialClone").is_some(),
            has_precious_objects: own.boolean("extensions.preciousObjects")? == Some(true),
            has_worktree_config: own.boolean("extensions.worktreeConfig")? == Some(true),
        })
    }
}

fn check_extensions(own: &Config) -> Result<()> {
    let version = own.0.integer("core.repositoryFormatVersion");
    let is_version_1 = version.is_ok_and(|version| version.is_some_and(|version| version >= 1));
    for section in own.0.sections_by_name("extensions").into_iter().flatten() {
        for name in section.value_names() {
            let name = match section.header().subsection_name() {
                Some(subsection) => format!("{subsection}.{name}"),
                None => name,
            };
            let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(&name));
            if is_version_1 && !is_among(IN_ANY_VERSION) && !is_among(IN_VERSION_1) {
                return Err(Error::UnknownExtension(name));
            }
            if !is_version_1 && is_among(IN_VERSION_1) {
                let reason = format!("extensions.{name} needs core.repositoryFormatVersion=1");
                return Err(Error::NoRepository(reason));
            }
        }
    }
    Ok(())
}
