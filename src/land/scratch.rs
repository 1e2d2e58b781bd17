//! The worktree in which `land` runs checks. Before each run it is made a clean checkout again.

use std::path::PathBuf;

use crate::checks::{Check, Run};
use crate::git::tree::{self, Files};
use crate::git::{self, BString, ByteSlice, IoContext, Oid, Pathspec, Repo, escape_glob};
use crate::model::check_failure::Hindrance;
use crate::model::text::some_of;
use crate::os::{self, OrLog as _};
use crate::rules::{Rules, SetUp};
use crate::tasks::Tasks;
use crate::worktrees::{is_free, lock_worktrees, make_worktrees_dir, numbered};
use crate::{Code, Error, Result, worktrees};

/// The caches that their tools keep correct, each with the file that it lies beside. Maven's
/// `target` is not one.
const CACHES: [(&str, &str); 2] = [("target", "Cargo.toml"), ("node_modules", "package.json")];

/// In its git folder: a hash of the set-up that filled the kept folders.
const FILLED_BY: &str = "workit-set-up";

pub struct ScratchWorktree {
    pub repo: Repo,
    pub top: PathBuf,
    commit: Oid,
    files: Files,
    /// Whether a kept folder was there.
    pub has_caches: bool,
}

/// Why there is no worktree to run a check in.
pub enum Unready {
    Hindered(Hindrance, Box<Run>),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Unready {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// Names a step by what it means if the disk or git fails in it.
fn step<T>(hindrance: Hindrance, result: Result<T, impl Into<Error>>) -> Result<T, Unready> {
    result.map_err(|error| match error.into() {
        error if matches!(error.code(), Code::Storage | Code::ReadOnly) => {
            Unready::Hindered(hindrance, Run::failed(&[], &error.to_string()).into())
        }
        error => Unready::Error(error),
    })
}

impl ScratchWorktree {
    pub fn set_up(main: &Rules, commit: Oid) -> Result<SetUp> {
        Ok(main.at(commit)?.set_up_after(main))
    }

    /// Whether making `commit` ready takes a step that the commit itself could break.
    pub fn has_set_up(tasks: &Tasks, main: &Rules, commit: Oid) -> Result<bool> {
        let view = tasks.store.raw();
        let has_submodules = tree::read_file(view, view.commit(commit)?.tree, ".gitmodules")?;
        Ok(has_submodules.is_some() || Self::set_up(main, commit)?.script.is_some())
    }

    /// With the files of `commit`, what its own `.gitworkit` sets up and keeps, and nothing else.
    pub fn at(tasks: &Tasks, main: &Rules, commit: Oid, limits: &Check) -> Result<Self, Unready> {
        let (view, rules) = (tasks.store.raw(), main.at(commit)?);
        let files = tree::files(view, view.commit(commit)?.tree, &Pathspec::literal(&[])?)?;
        let set_up = rules.set_up_after(main);
        let (repo, top) =
            Self::checked_out(tasks, main, commit, &files, &set_up, &kept(&rules, &files))?;
        let (stamp, remote) = (repo.git_dir.join(FILLED_BY), tasks.remote_of_main().ok());
        step(Hindrance::Checkout, std::fs::write(&stamp, set_up.digest("")).writing(&stamp))?;
        let scratch = Self { has_caches: repo.has_untracked()?, repo, top, commit, files };
        let (Self { repo, top, files, .. }, is_attended) =
            (&scratch, tasks.environment().interactive);
        step(
            Hindrance::Submodules,
            repo.reset_scratch_submodules(commit, remote.as_deref(), is_attended),
        )?;
        let failed =
            worktrees::set_up(tasks, top, &set_up, |path| files.contains_key(path), limits);
        let failed = match step(Hindrance::Setup, failed)? {
            None => scratch.alteration().map(|what| Run::failed(&[], &what)),
            failed => failed,
        };
        failed.map_or(Ok(scratch), |run| Err(Unready::Hindered(Hindrance::Setup, run.into())))
    }

    fn checked_out(
        tasks: &Tasks,
        main: &Rules,
        commit: Oid,
        files: &Files,
        set_up: &SetUp,
        kept: &[BString],
    ) -> Result<(Repo, PathBuf), Unready> {
        let old = tasks.repo().scratch_worktree()?.map(|worktree| worktree.top);
        let old = old.and_then(|top| Some((tasks.repo().checkout_at(&top).ok()?, top)));
        if let Some((repo, top)) = old {
            // What one set-up has made, another would not bring up to date.
            let filled_by = std::fs::read_to_string(repo.git_dir.join(FILLED_BY));
            let kept = if filled_by.is_ok_and(|it| it == set_up.digest("")) { kept } else { &[] };
            let reset =
                || reset(&repo, commit, kept, files).or_log("resetting the scratch worktree");
            let once_writable = || {
                os::make_removable(&top);
                reset()
            };
            if reset().or_else(once_writable).is_some() {
                return Ok((repo, top));
            }
        }
        // A check can do to it what no reset undoes, and so can a kill.
        step(Hindrance::Leftovers, Self::remove(tasks))?;
        let (repo, top) = step(Hindrance::Checkout, Self::make(tasks, main, commit))?;
        let place = |error| git::Error::Command {
            command: format!("checkout, with the git folder {},", repo.git_dir.display()),
            stderr: match error {
                git::Error::Command { stderr, .. } => stderr,
                error => error.to_string(),
            },
        };
        let outcome = reset(&repo, commit, kept, files);
        tasks.environment().check_cancelled()?;
        step(Hindrance::Checkout, outcome.map_err(place))?;
        Ok((repo, top))
    }

    /// Never in the user's checkout or its git folder, since tools take settings and packages from
    /// the folders above.
    fn make(tasks: &Tasks, main: &Rules, commit: Oid) -> Result<(Repo, PathBuf)> {
        let _lock = lock_worktrees(tasks)?;
        let dir = make_worktrees_dir(tasks, main).or_log("making the folder of worktrees");
        let dir = match dir.filter(|dir| !dir.starts_with(tasks.repo().home())) {
            Some(dir) => dir,
            None => {
                let dir = tempfile::TempDir::with_prefix("land-");
                dir.and_then(|dir| dir.keep().canonicalize()).writing(&std::env::temp_dir())?
            }
        };
        let top = numbered("_land").map(|name| dir.join(name)).find(|top| is_free(top));
        let top = top.unwrap_or_default();
        Ok((tasks.repo().add_scratch_worktree(&top, commit)?, top))
    }

    /// With its kept folders.
    pub fn remove(tasks: &Tasks) -> Result<()> {
        if let Some(scratch) = tasks.repo().scratch_worktree()?.filter(|it| it.git_dir.is_some()) {
            worktrees::tear_down(tasks, &scratch.top).or_log("tearing the scratch worktree down");
        }
        let _lock = lock_worktrees(tasks)?;
        Ok(tasks.repo().remove_scratch_worktree()?)
    }

    /// With one of the commit's files changed, it is not that commit which is tested.
    pub fn alteration(&self) -> Option<String> {
        match self.repo.altered_files(self.commit, &self.files) {
            Ok(paths) if paths.is_empty() => None,
            Ok(paths) => Some(format!("{} changed while it ran", some_of(&paths, 3))),
            Err(error) => Some(format!("it left its worktree unreadable: {error}")),
        }
    }
}

fn reset(repo: &Repo, commit: Oid, kept: &[BString], files: &Files) -> git::Result<()> {
    repo.reset_scratch(commit, kept)?;
    // Submodules are checked out next.
    let mut files = files.clone();
    files.retain(|_, entry| entry.mode != tree::SUBMODULE);
    match repo.altered_files(commit, &files)?.first() {
        Some(path) => Err(git::Error::Command {
            command: "checkout".into(),
            stderr: format!("{path} differs from its commit"),
        }),
        None => Ok(()),
    }
}

/// The patterns of the folders that outlast a run.
fn kept(rules: &Rules, files: &Files) -> Vec<BString> {
    if let Some(patterns) = rules.kept_folders() {
        return patterns.into_iter().map(BString::from).collect();
    }
    let beside = |path: &BString| {
        let (dir, name) = path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1));
        let (cache, _) = CACHES.iter().find(|(_, file)| file.as_bytes() == name)?;
        Some([b"/", &escape_glob(dir)[..], cache.as_bytes(), b"/"].concat().into())
    };
    files.keys().filter_map(beside).collect()
}
