//! Committing what somebody else has left in a checkout, as they would with their own git.

use super::checkouts::paths_in;
use super::{BString, IoContext as _, Output, Repo, Result};
use crate::os;

impl Repo {
    /// The files that a merge or a rebase has left for somebody to resolve.
    pub fn unmerged_files(&self) -> Result<Vec<BString>> {
        let list = self.git.command(["diff", "--name-only", "--diff-filter=U", "-z"]).read()?;
        Ok(paths_in(&list))
    }

    /// The files that are neither tracked nor ignored.
    pub fn untracked_files(&self) -> Result<Vec<BString>> {
        Ok(paths_in(
            &self.git.command(["ls-files", "-z", "--others", "--exclude-standard"]).read()?,
        ))
    }

    /// The step of a merge or a rebase that is under way, or else a commit of all that has changed.
    /// `None` if nothing has. The user's hooks run.
    pub fn commit_all(&self, message: &str) -> Result<Option<Output>> {
        let git = self.users_git().variable("GIT_EDITOR", "true");
        let added = git.command(["add", "--all"]).output()?;
        let has = |name: &str| self.git_dir.join(name).exists();
        Ok(Some(if added.code != 0 {
            added
        } else if has("rebase-merge") || has("rebase-apply") {
            git.command(["rebase", "--continue"]).output()?
        } else if has("MERGE_HEAD") {
            git.command(["commit", "--quiet", "--no-edit"]).output()?
        } else if git.command(["diff", "--cached", "--quiet"]).output()?.code != 0 {
            git.command(["commit", "--quiet", "--file=-"]).input(message).output()?
        } else {
            return Ok(None);
        }))
    }

    /// Moves a branch forward to HEAD and goes back to it, if HEAD has only gone on from there.
    pub fn return_to(&self, branch: &str) -> Result<()> {
        let (head, tip) = (self.head()?, self.refs.find(format!("refs/heads/{branch}"))?);
        let is_ahead = tip.zip(head.commit).is_some_and(|(tip, head)| self.is_ancestor(tip, head));
        if is_ahead && head.branch.is_none_or(|it| it != branch) {
            self.git.command(["switch", "--quiet", "--force-create", branch]).read()?;
        }
        Ok(())
    }

    /// Removes the files that are neither tracked nor ignored.
    pub fn remove_untracked(&self) -> Result<()> {
        self.git.command(["clean", "--quiet", "--force", "-d"]).read().map(drop)
    }

    /// For a checkout in which git was killed, and in which nothing runs now.
    pub fn unlock_checkout(&self) -> Result<()> {
        for lock in ["index.lock", "HEAD.lock"].map(|name| self.git_dir.join(name)) {
            os::remove_if_present(&lock).removing(&lock)?;
        }
        self.head()?.branch.map_or(Ok(()), |name| self.unlock_branch(&name.to_string()))
    }
}
