//! What Jujutsu (jj) does to a repository that it shares with git.

use std::path::{Path, PathBuf};

use super::refs::{self, ReflogAction, ReflogEntry};
use super::{BString, Repo, Result};

/// Whether `dir` is the top of a jj workspace.
pub fn is_jj_workspace(dir: &Path) -> bool {
    dir.join(".jj/repo").exists()
}

impl Repo {
    /// The jj workspace that we were started in, if it lies inside the checkout. It has no `.git`,
    /// so git takes it for a folder of the checkout, though its files are another working copy.
    pub(super) fn nested_jj_workspace(&self) -> Option<PathBuf> {
        let (top, start) = (self.work_dir.as_ref()?, self.started_in.as_ref()?);
        let mut inside = start.ancestors().take_while(|dir| dir != top && dir.starts_with(top));
        inside.find(|dir| is_jj_workspace(dir)).map(PathBuf::from)
    }

    /// The name that git last switched the main checkout to. Where jj has detached HEAD since, as
    /// it does with its first commit, that is the branch that the work began on.
    pub fn last_switched_to(&self) -> Result<Option<BString>> {
        let log = self.refs.reflog(b"HEAD")?;
        let switched = log.iter().rev().find_map(|entry| match entry.action() {
            ReflogAction::Switched { to } | ReflogAction::Renamed { to, .. } => Some(to.into()),
            _ => None,
        });
        match switched {
            Some(name) => Ok(Some(name)),
            None => self.first_branch(log.first()),
        }
    }

    /// The branch that a repository began on. Its reflog opens with the same entry as HEAD's, unless
    /// git never made a commit on it.
    fn first_branch(&self, opening: Option<&ReflogEntry>) -> Result<Option<BString>> {
        for name in self.refs.list("refs/heads/")?.into_keys() {
            let full_name = format!("refs/heads/{name}");
            if refs::is_valid_name(full_name.as_bytes())
                && let Some(first) = self.refs.reflog(full_name.as_bytes())?.first()
                && opening.is_some_and(|opening| opening.is_same_step(first))
            {
                return Ok(Some(name.into()));
            }
        }
        let default = self.config.string("init.defaultBranch");
        Ok(Some(default.unwrap_or_else(|| "master".into()).into()))
    }
}
