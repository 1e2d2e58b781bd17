//! A checkout's files as `git add -A` would see them, without touching its index.
//!
//! The folders are walked here, so a clean checkout costs no process. Only files that may have
//! changed go to git, which alone knows the filters, line endings and modes that apply to them.

mod rules;
mod sparse;
mod spelling;
mod walk;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use gix::index::entry::{Flags, Mode, Stat};

use super::tree::{self, Entry, Files};
use super::{BString, Error, IoContext, Overrides, Pathspec, Repo, Result, Runner, View};
use crate::os;
use rules::Rules;
use spelling::Spelling;
use walk::{Found, Walk};

#[derive(Clone, Debug, Default, Hash)]
pub struct Content {
    pub files: Files,
    /// The submodules and other nested repositories that hold more than their commits tell.
    pub dirty_repos: Vec<BString>,
    /// Those of `files` that are not on the disk: submodules that are not checked out, and what a
    /// sparse checkout leaves out.
    pub absent: BTreeSet<BString>,
    /// The files that have the very bytes of these entries, though `git add` may convert them.
    pub verbatim: Files,
    /// Whether `git sparse-checkout` is in use, and not only flags that were set by hand.
    pub is_sparse_checkout: bool,
}

/// What a scan needs of a repository, in a form that other threads can use.
#[derive(Clone)]
pub struct Scanner {
    git: Runner,
    keeps_blobs: bool,
    hash: gix::hash::Kind,
    overrides: Overrides,
    /// The checkout that the rules were read in.
    git_dir: PathBuf,
    common_dir: PathBuf,
    rules: Rules,
    rules_may_vary: bool,
    nested_workspace: Option<PathBuf>,
}

impl Repo {
    pub fn scanner(&self) -> Result<Scanner> {
        Ok(Scanner {
            git: self.git.clone(),
            keeps_blobs: false,
            hash: self.hash(),
            overrides: self.overrides.clone(),
            git_dir: self.git_dir.clone(),
            common_dir: self.common_dir.clone(),
            rules: Rules::of(self)?,
            rules_may_vary: Rules::may_vary(self),
            nested_workspace: self.nested_jj_workspace(),
        })
    }

    /// A path from the top as git spells it, where the disk takes other spellings too.
    pub fn respell(&self, typed: String) -> Result<String> {
        let spelling = Spelling::of(&self.config)?;
        let is_there = |top: &&PathBuf| spelling.may_differ() && top.join(&typed).exists();
        let Some(top) = self.work_dir.as_ref().filter(is_there) else { return Ok(typed) };
        let (view, all) = (View::raw(&self.objects), Pathspec::literal(&[])?);
        let files = self.scanner()?.scan(view, &self.git_dir, top, &all)?.files;
        Ok(spelling.find(&typed, files.keys().map(|path| path.as_ref())).unwrap_or(typed))
    }
}

impl Scanner {
    /// Has `git` store the changed files, which otherwise are only hashed.
    pub fn keeping_blobs(self, git: Runner) -> Self {
        Self { git, keeps_blobs: true, ..self }
    }

    pub fn scan(
        &self,
        view: View,
        git_dir: &Path,
        top: &Path,
        pathspec: &Pathspec,
    ) -> Result<Content> {
        // Whoever asks from there means the files around them, and would be told of others.
        if let Some(workspace) = self.nested_workspace.as_ref().filter(|_| git_dir == self.git_dir)
        {
            return Err(Error::NestedWorkspace(workspace.clone()));
        }
        let rules = self.rules_in(git_dir, top)?;
        let index_path = git_dir.join("index");
        // Taken first: if git replaces the index meanwhile, more files are hashed, never fewer.
        let index_time =
            fs::metadata(&index_path).map_or((0, 0), |index| os::change_times(&index)[0]);
        let index = super::index::read(&index_path, self.hash)?;
        let (mut outside_sparse, mut tracked) = (Files::new(), Vec::new());
        for entry in index.entries() {
            let (path, stored) =
                (entry.path(&index), Entry { mode: entry.mode.bits(), id: entry.id });
            if entry.mode.is_sparse() {
                outside_sparse.extend(tree::files_under(entry.id, path, pathspec, |tree| {
                    tree::entries(view, tree).map(Into::into)
                })?);
            } else if !pathspec.matches(path) && entry.mode != Mode::COMMIT {
                continue;
            } else if entry.flags.contains(Flags::SKIP_WORKTREE) {
                outside_sparse.extend(pathspec.matches(path).then(|| (path.into(), stored)));
            } else if tracked.last().is_none_or(|(last, _)| *last != path) {
                tracked.push((path, entry));
            }
        }
        let interpretation = view.interpretation;
        let walk = Walk { scanner: self, rules: &rules, interpretation, top, index_time, tracked };
        let mut found = walk.run(pathspec)?;
        sparse::add(&mut found, top, outside_sparse);
        let Found { mut files, suspects, dirty_repos, absent, verbatim, .. } = found;
        if !suspects.is_empty() {
            files.extend(self.ask_git(git_dir, top, suspects)?);
        }
        Ok(Content {
            files: files.into_iter().collect(),
            dirty_repos,
            absent: absent.into_iter().collect(),
            verbatim,
            is_sparse_checkout: rules.is_sparse,
        })
    }

    /// Whether a git folder is that of one of this repository's own checkouts.
    fn is_own_checkout(&self, git_dir: &Path) -> bool {
        git_dir == self.common_dir || git_dir.parent() == Some(&self.common_dir.join("worktrees"))
    }

    fn rules_in(&self, git_dir: &Path, top: &Path) -> Result<Cow<'_, Rules>> {
        if git_dir == self.git_dir || !self.rules_may_vary {
            return Ok(Cow::Borrowed(&self.rules));
        }
        Rules::of(&Repo::open_trusted(git_dir, top, &self.overrides)?).map(Cow::Owned)
    }

    /// Adds the suspects to a scratch index that holds their old entries and nothing else.
    fn ask_git(
        &self,
        git_dir: &Path,
        top: &Path,
        suspects: Vec<(BString, Option<Entry>)>,
    ) -> Result<Vec<(BString, Entry)>> {
        let scratch = tempfile::tempdir().writing(&std::env::temp_dir())?;
        let index_path = scratch.path().join("index");
        let mut state = gix::index::State::new(self.hash);
        let mut input = Vec::new();
        for (path, old) in &suspects {
            if let Some(old) = old {
                state.dangerously_push_entry(
                    Stat::default(),
                    old.id,
                    Flags::empty(),
                    Mode::from_bits_retain(old.mode),
                    path.as_ref(),
                );
            }
            input.extend(path.iter().chain(b"\0"));
        }
        state.sort_entries();
        let mut bytes = Vec::new();
        let index = gix::index::File::from_state(state, &index_path);
        index
            .write_to(&mut bytes, Default::default())
            .map_err(|error| Error::unreadable("a scratch index", error))?;
        fs::write(&index_path, bytes).writing(&index_path)?;

        let switched_off = [
            "safecrlf",
            "fsmonitor",
            "splitIndex",
            "sparseCheckout",
            "untrackedCache",
            "ignoreStat",
        ];
        let git = self
            .git
            .clone()
            .in_worktree(git_dir, top)
            .without_hooks()
            // The filter of Git LFS keeps a copy of each file that it is shown.
            .config(format!("lfs.storage={}", scratch.path().join("lfs").display()))
            .variable("GIT_INDEX_FILE", &index_path);
        let git = switched_off.iter().fold(git, |git, key| git.config(format!("core.{key}=false")));
        let update = git.command(["update-index", "--add", "--remove", "--replace"]);
        update
            .args((!self.keeps_blobs).then_some("--info-only"))
            .args(["-z", "--stdin"])
            .input(input)
            .read()?;
        let index = super::index::read(&index_path, self.hash)?;
        let entries = index.entries().iter();
        Ok(entries
            .map(|entry| {
                (entry.path(&index).into(), Entry { mode: entry.mode.bits(), id: entry.id })
            })
            .collect())
    }
}
