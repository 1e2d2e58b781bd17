//! The worktree in which `land` runs checks. It is kept, so that builds stay warm.

use std::path::PathBuf;

use crate::Result;
use crate::git::tree::{self, Files};
use crate::git::{self, IoContext, Oid, Pathspec, Repo};
use crate::model::GitPath;
use crate::os::OrLog as _;
use crate::store::Rules;
use crate::workit::Workit;
use crate::workit::worktrees::{is_free, numbered};

pub struct ScratchWorktree {
    pub repo: Repo,
    pub top: PathBuf,
    /// The files of the commit that it was last given.
    pub files: Files,
}

impl ScratchWorktree {
    /// With exactly the files of `commit`, and the ignored ones that earlier runs have left.
    pub fn at(workit: &Workit, rules: &Rules, known: Option<Self>, commit: Oid) -> Result<Self> {
        let mut scratch = known.map_or_else(|| Self::find(workit), |it| Ok(Some(it)))?;
        // A check can do to it what no reset undoes, and so can a kill.
        scratch.take_if(|it| it.reset(commit).or_log("resetting the scratch worktree").is_none());
        if let Some(scratch) = scratch {
            return Ok(scratch);
        }
        let mut scratch = Self::make(workit, rules, commit)?;
        scratch.reset(commit)?;
        Ok(scratch)
    }

    fn find(workit: &Workit) -> Result<Option<Self>> {
        let top = workit.repo().scratch_worktree()?.map(|worktree| worktree.top);
        let open = |top: PathBuf| Self::open(workit, top).or_log("opening the scratch worktree");
        Ok(top.and_then(open))
    }

    fn open(workit: &Workit, top: PathBuf) -> Result<Self> {
        Ok(Self { repo: workit.repo().checkout_at(&top)?, top, files: Files::new() })
    }

    /// Outside the user's checkout if it can be, since tools look for their settings in the folders
    /// above, and some pass over all that is in `.git`.
    fn make(workit: &Workit, rules: &Rules, commit: Oid) -> Result<Self> {
        let (repo, _lock) = (workit.repo(), workit.lock_worktrees()?);
        if let Some(old) = repo.scratch_worktree()? {
            // The folder may have become somebody else's. Git then refuses to remove it.
            if repo
                .remove_worktree(&old.top, true)
                .or_log("removing the scratch worktree")
                .is_none()
            {
                repo.forget_scratch_worktree()?;
            }
        }
        let dir = workit.make_worktrees_dir(rules).or_log("making the folder of worktrees");
        let dir = dir.unwrap_or_else(|| workit.store.local().path(""));
        let top = numbered("_land")
            .map(|name| dir.join(name))
            .find(|top| is_free(top))
            .unwrap_or_default();
        std::fs::create_dir_all(&dir).writing(&dir)?;
        repo.add_scratch_worktree(&top, commit)?;
        Self::open(workit, top)
    }

    fn reset(&mut self, commit: Oid) -> Result<()> {
        self.repo.reset_scratch(commit)?;
        let view = git::View::raw(&self.repo.objects);
        self.files = tree::files(view, view.commit(commit)?.tree, &Pathspec::literal(&[])?)?;
        // Submodules are checked out next.
        match self.differences(|entry| entry.mode != tree::SUBMODULE)?.0.first() {
            Some(path) => Err(git::Error::Command {
                command: "checkout".into(),
                stderr: format!("{path} differs from its commit"),
            }
            .into()),
            None => Ok(()),
        }
    }

    /// The commit's files that are no longer as it has them, and whether there are any new ones.
    pub fn changes(&self) -> Result<(Vec<GitPath>, bool)> {
        self.differences(|_| true)
    }

    fn differences(&self, counts: fn(&tree::Entry) -> bool) -> Result<(Vec<GitPath>, bool)> {
        let (repo, everything) = (&self.repo, Pathspec::literal(&[])?);
        let now = repo.scanner()?.scan(
            git::View::raw(&repo.objects),
            &repo.git_dir,
            &self.top,
            &everything,
        )?;
        let is_changed = |(path, entry): &(&git::BString, &tree::Entry)| {
            let is_missing = now.absent.contains(*path) && entry.mode != tree::SUBMODULE;
            counts(entry) && (now.files.get(*path) != Some(entry) || is_missing)
        };
        let changed = self.files.iter().filter(is_changed).map(|(path, _)| GitPath::new(path));
        Ok((changed.collect(), now.files.len() > self.files.len() || !now.dirty_repos.is_empty()))
    }
}
