//! The settings by which git judges one checkout's files.

use std::path::{Path, PathBuf};

use gix::attrs::StateRef;
use gix::glob::pattern::Case;
use gix::worktree::stack::{State, state};

use super::spelling::Spelling;
use crate::git::{BStr, IoContext, Repo, Result};

/// The attributes that can change any file on its way into git.
const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];
/// The attributes that change only files with CRLF in them.
const LINE_ENDINGS: [&str; 3] = ["text", "eol", "crlf"];

#[derive(Clone)]
pub struct Rules {
    pub ignores: gix::ignore::Search,
    pub case: Case,
    pub spelling: Spelling,
    pub trusts_modes: bool,
    pub is_sparse: bool,
    user_attributes: Option<PathBuf>,
    info_attributes: PathBuf,
}

impl Rules {
    pub fn of(repo: &Repo) -> Result<Self> {
        let config = &repo.config;
        let excludes = users_file(repo, "core.excludesFile", "ignore");
        let ignores = gix::ignore::Search::from_git_dir(
            &repo.common_dir,
            excludes,
            &mut Vec::new(),
            Default::default(),
        );
        let spelling = Spelling::of(config)?;
        Ok(Self {
            ignores: ignores.reading(&repo.common_dir.join("info/exclude"))?,
            spelling,
            case: if spelling.ignores_case { Case::Fold } else { Case::Sensitive },
            trusts_modes: config.boolean("core.fileMode")?.unwrap_or(true),
            is_sparse: config.boolean("core.sparseCheckout")? == Some(true),
            user_attributes: users_file(repo, "core.attributesFile", "attributes"),
            info_attributes: repo.common_dir.join("info/attributes"),
        })
    }

    /// Whether another checkout of `repo` could have other rules.
    pub fn may_vary(repo: &Repo) -> bool {
        let is_relative = |key| repo.config.path(key).is_some_and(|path| path.is_relative());
        repo.format.has_worktree_config
            || repo.config.has_includes_by_checkout()
            || ["core.excludesFile", "core.attributesFile"].into_iter().any(is_relative)
    }

    pub fn attributes(&self, top: &Path) -> Result<Attributes> {
        let (mut buffer, mut collection) = Default::default();
        let files = [Path::new("/etc/gitattributes")].into_iter();
        let files = files.chain(self.user_attributes.as_deref());
        let globals = gix::attrs::Search::new_globals(files, &mut buffer, &mut collection)
            .reading(self.user_attributes.as_deref().unwrap_or(top))?;
        let state = State::AttributesStack(state::Attributes::new(
            globals,
            Some(self.info_attributes.clone()),
            state::attributes::Source::WorktreeThenIdMapping,
            collection,
        ));
        let stack = gix::worktree::Stack::new(top, state, self.case, buffer, Vec::new());
        let found = stack.selected_attribute_matches(CONVERSIONS.into_iter().chain(LINE_ENDINGS));
        Ok(Attributes { stack, found })
    }
}

/// The file that `key` names, else the one called `usual` in the user's folder of git settings.
fn users_file(repo: &Repo, key: &str, usual: &str) -> Option<PathBuf> {
    if repo.config.string(key).is_none() {
        return gix::path::env::xdg_config(usual, &mut |name| std::env::var_os(name));
    }
    // Git opens it from the top of the checkout.
    Some(repo.work_dir.as_ref().unwrap_or(&repo.git_dir).join(repo.config.path(key)?))
}

pub struct Attributes {
    stack: gix::worktree::Stack,
    found: gix::attrs::search::Outcome,
}

impl Attributes {
    /// Whether git might store other bytes than the file has.
    pub fn may_convert(&mut self, path: &BStr, has_crlf: bool) -> std::io::Result<bool> {
        let entry = self.stack.at_entry(path, None, &gix::objs::find::Never)?;
        entry.matching_attributes(&mut self.found);
        Ok(self.found.iter_selected().any(|found| {
            let is_on = matches!(found.assignment.state, StateRef::Set | StateRef::Value(_));
            is_on && (has_crlf || CONVERSIONS.contains(&found.assignment.name.as_str()))
        }))
    }
}
