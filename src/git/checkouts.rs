//! Making, advancing and removing checkouts and their branches.

use std::fs::File;
use std::path::Path;

use super::worktree::git_dir_of;
use super::{BString, ByteSlice, Error, IoContext, Oid, Output, Overrides, Repo, Result, Worktree};
use crate::os::{self, OrLog as _};

const GIT_CRYPT: &str = "git-crypt";

/// What a new worktree has checked out.
pub enum Start<'a> {
    NewBranch(&'a str, Oid),
    Branch(&'a str),
    Detached(Oid),
    /// A new branch that follows this remote-tracking ref.
    Tracking(&'a str, &'a str),
}

impl Repo {
    pub fn add_worktree(&self, top: &Path, start: &Start, runs_hooks: bool) -> Result<()> {
        let git = |repo: &Self| {
            if runs_hooks { repo.git.clone() } else { repo.git.clone().without_hooks() }
        };
        let needs_key = self.common_dir.join(GIT_CRYPT).is_dir();
        let add = git(self)
            .command(["worktree", "add", "--quiet"])
            .args(needs_key.then_some("--no-checkout"));
        let add = match *start {
            Start::NewBranch(name, at) => {
                add.args(["--no-track", "-b", name, "--"]).args([top]).args([at.to_string()])
            }
            Start::Branch(name) => add.args(["--"]).args([top]).args([name]),
            Start::Detached(at) => add.args(["--detach", "--"]).args([top]).args([at.to_string()]),
            Start::Tracking(name, from) => add.args(["-b", name, "--"]).args([top]).args([from]),
        };
        add.read()?;
        if needs_key {
            git(&self.link_key_into(top)?).command(["checkout", "--quiet", "--force"]).read()?;
        }
        Ok(())
    }

    /// Opens a new worktree. Git-crypt looks for its key only in a worktree's own git folder.
    pub(super) fn link_key_into(&self, top: &Path) -> Result<Self> {
        let there = self.checkout_at(top)?;
        let (key, link) = (self.common_dir.join(GIT_CRYPT), there.git_dir.join(GIT_CRYPT));
        if key.is_dir() {
            os::link(&key, &link).writing(&link)?;
        }
        Ok(there)
    }

    /// For a branch that a killed git was making.
    pub fn unlock_branch(&self, name: &str) -> Result<()> {
        let lock = self.common_dir.join(format!("refs/heads/{name}.lock"));
        os::remove_if_present(&lock).removing(&lock)
    }

    /// Removes a worktree, whatever is in it. Unlike git, it does not forget one that is still there.
    pub fn remove_worktree(&self, worktree: &Worktree) -> Result<()> {
        let top = &worktree.top;
        self.move_hooks_out_of(top)?;
        if worktree.git_dir.is_some() {
            // These are the files that may be another user's, and the worktree is whole without them.
            let ignored =
                ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
            let listing = self.checkout_at(top)?.git.command(ignored).read()?;
            for name in paths_in(&listing) {
                let path = top.join(os::path_from_bytes(name.strip_suffix(b"/").unwrap_or(&name)));
                os::remove_all(&path).removing(&path)?;
            }
            remove_folder(top)?;
        }
        let forget = self.git.command(["worktree", "remove", "--force", "--force", "--"]);
        forget.args([top]).read().map(drop)
    }

    /// An install in the worktree `top` may point the whole clone's hooks there, and git runs none
    /// once it is gone. This makes that path relative, so that each checkout runs its own.
    pub fn move_hooks_out_of(&self, top: &Path) -> Result<()> {
        let config = || self.git.command(["config", "--local", "core.hooksPath"]);
        let hooks = config().output()?.stdout;
        match os::path_from_bytes(hooks.trim_end()).strip_prefix(top) {
            Ok(rest) => config().args([Path::new(".").join(rest)]).read().map(drop),
            Err(_) => Ok(()),
        }
    }

    /// The same checkout, for clearing up after work that was cancelled.
    pub fn beyond_cancellation(&self) -> Option<Self> {
        let overrides = Overrides { cancellation: Default::default(), ..self.overrides.clone() };
        let top = self.work_dir.as_deref().unwrap_or(&self.git_dir);
        Self::open_trusted(&self.git_dir, top, &overrides).or_log("opening the repository again")
    }

    pub fn create_branch(&self, name: &str, at: Oid) -> Result<()> {
        self.git.command(["branch", "--no-track", "--", name, &at.to_string()]).read().map(drop)
    }

    /// As if `commit` had been made on a new branch at its `parent`: the reflog tells whose it is.
    pub fn create_branch_with(&self, name: &str, parent: Oid, commit: Oid) -> Result<()> {
        self.create_branch(name, parent)?;
        let [name, new, old] =
            [format!("refs/heads/{name}"), commit.to_string(), parent.to_string()];
        self.git
            .command(["update-ref", "-m", "commit: by git workit", &name, &new, &old])
            .read()
            .map(drop)
    }

    /// Deletes a branch and its settings, if it is still at `tip`.
    pub fn delete_branch(&self, name: &str, tip: Oid) -> Result<()> {
        self.refs.delete(&format!("refs/heads/{name}"), tip)?;
        if !self.config.names("branch", Some(name)).is_empty() {
            let section = format!("branch.{name}");
            self.git.command(["config", "--local", "--remove-section", &section]).output()?;
        }
        Ok(())
    }

    /// This repository, as seen from another of its checkouts.
    pub fn checkout_at(&self, top: &Path) -> Result<Self> {
        let git_dir = git_dir_of(top).filter(|dir| dir.starts_with(&self.common_dir));
        let git_dir =
            git_dir.ok_or_else(|| Error::unreadable(top.display(), "it is no worktree of ours"))?;
        Self::open_trusted(&git_dir, top, &self.overrides)
    }

    fn has_submodules(&self) -> bool {
        self.work_dir.as_ref().is_some_and(|top| top.join(".gitmodules").is_file())
    }

    /// Checks out each submodule at its commit, over any change in it.
    pub fn update_submodules(&self, is_attended: bool) -> Result<()> {
        if !self.has_submodules() {
            return Ok(());
        }
        let options = ["submodule", "update", "--init", "--recursive", "--force", "--progress"];
        let limit = (!is_attended).then_some(super::submodules::SILENCE);
        self.git.command(options).transfer(limit, &|_| {}).read().map(drop)
    }

    /// The ignored files of this checkout that `pathspecs` select.
    pub fn ignored_files(&self, pathspecs: &[String]) -> Result<Vec<BString>> {
        let options = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        Ok(paths_in(&self.git.command(options).args(pathspecs).read()?))
    }

    /// The tracked files of this checkout and of its submodules.
    pub fn tracked_files(&self) -> Result<Vec<BString>> {
        Ok(paths_in(&self.git.command(["ls-files", "-z", "--recurse-submodules"]).read()?))
    }

    /// Moves this checkout and its branch forward, and never over a file that is not committed.
    /// Git goes on holding `lock` if we are killed, and finishes.
    pub fn fast_forward(&self, to: Oid, reason: &str, lock: &File) -> Result<Output> {
        let options = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
        ];
        // A refusal is told apart by its English wording.
        let git = self.users_git().variable("LANGUAGE", "en").variable("GIT_REFLOG_ACTION", reason);
        git.command(options).args([to.to_string()]).outliving_us(lock)?.output()
    }

    /// As [`Self::fast_forward`], for a branch that is not checked out. It must still be at `old`.
    pub fn move_branch(
        &self,
        name: &str,
        (old, new): (Option<Oid>, Oid),
        reason: &str,
        lock: &File,
    ) -> Result<Output> {
        let ids = [new, old.unwrap_or(self.hash().null())].map(|id| id.to_string());
        let update =
            self.users_git().command(["update-ref", "-m", reason, &format!("refs/heads/{name}")]);
        update.args(ids).outliving_us(lock)?.output()
    }

    /// Flushes a branch to the disk, which by default git does not.
    pub fn flush_branch(&self, name: &str) -> Result<()> {
        let (file, tables) =
            (self.common_dir.join("refs/heads").join(name), self.common_dir.join("reftable"));
        let files = os::entries_of(&tables).map(|entry| entry.path()).chain([file]);
        for file in files.filter(|file| self.disk.fsync && file.is_file()) {
            File::open(&file).and_then(|file| file.sync_all()).writing(&file)?;
            os::sync_dir(file.parent().unwrap_or(&file)).writing(&file)?;
        }
        Ok(())
    }
}

/// `.git` goes last, so that what cannot be removed is still a worktree.
pub(super) fn remove_folder(top: &Path) -> Result<()> {
    os::make_removable(top);
    for path in os::entries_of(top).map(|entry| entry.path()).filter(|it| !it.ends_with(".git")) {
        os::remove_all(&path).removing(&path)?;
    }
    os::remove_all(top).removing(top)
}

pub(super) fn paths_in(listing: &[u8]) -> Vec<BString> {
    listing.split_str("\0").filter(|path| !path.is_empty()).map(BString::from).collect()
}
