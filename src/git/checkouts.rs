//! Making, resetting, advancing and removing checkouts and their branches.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::runner::Invocation;
use super::worktree::{SCRATCH_REASON, git_dir_of};
use super::{BString, ByteSlice, Error, IoContext, Oid, Overrides, Repo, Result, Runner};
use crate::os::{self, OrLog as _};

/// How long fetching submodules may say nothing, where nobody is there to answer a prompt.
const SUBMODULE_SILENCE: Duration = Duration::from_secs(300);

/// What a new worktree has checked out.
pub enum Start<'a> {
    NewBranch(&'a str, Oid),
    Branch(&'a str),
    /// A new branch that follows this remote-tracking ref.
    Tracking(&'a str, &'a str),
}

impl Repo {
    pub fn add_worktree(&self, top: &Path, start: &Start, runs_hooks: bool) -> Result<()> {
        let git = if runs_hooks { self.git.clone() } else { self.git.clone().without_hooks() };
        let add = git.command(["worktree", "add", "--quiet"]);
        let add = match *start {
            Start::NewBranch(name, at) => {
                add.args(["--no-track", "-b", name, "--"]).args([top]).args([at.to_string()])
            }
            Start::Branch(name) => add.args(["--"]).args([top]).args([name]),
            Start::Tracking(name, from) => add.args(["-b", name, "--"]).args([top]).args([from]),
        };
        add.read().map(drop)
    }

    /// Adds an empty worktree that [`Self::worktrees`] leaves out.
    pub fn add_scratch_worktree(&self, top: &Path, at: Oid) -> Result<()> {
        let options = ["worktree", "add", "--quiet", "--detach", "--no-checkout", "--lock"];
        let add = self.for_scratch().command(options).args(["--reason", SCRATCH_REASON, "--"]);
        add.args([top]).args([at.to_string()]).read().map(drop)
    }

    /// A scratch worktree holds all of a commit as it is stored, and sets off nobody's hooks.
    fn for_scratch(&self) -> Runner {
        self.git.clone().raw().without_hooks().config("core.sparseCheckout=false")
    }

    /// Without `force`, git refuses one that is locked, has changes or has submodules.
    pub fn remove_worktree(&self, top: &Path, force: bool) -> Result<()> {
        let remove = self.git.command(["worktree", "remove"]);
        let remove = remove.args(force.then_some(["--force", "--force"]).into_iter().flatten());
        remove.args(["--"]).args([top]).read().map(drop)
    }

    /// Has git forget the scratch worktree, and leaves whatever is in its folder.
    pub fn forget_scratch_worktree(&self) -> Result<()> {
        for dir in super::entries_of(&self.common_dir.join("worktrees")).map(|entry| entry.path()) {
            if std::fs::read(dir.join("locked"))
                .is_ok_and(|why| why.trim() == SCRATCH_REASON.as_bytes())
            {
                std::fs::remove_dir_all(&dir).writing(&dir)?;
            }
        }
        Ok(())
    }

    /// The same checkout, for clearing up after work that was cancelled.
    pub fn beyond_cancellation(&self) -> Option<Self> {
        let overrides = Overrides { cancellation: Default::default(), ..self.overrides.clone() };
        let top = self.work_dir.as_deref().unwrap_or(&self.git_dir);
        Self::open_trusted(&self.git_dir, top, &overrides).or_log("opening the repository again")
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

    /// Gives a scratch worktree the files of `commit`, and removes all others that are not ignored.
    pub fn reset_scratch(&self, commit: Oid) -> Result<()> {
        // Only one process uses it at a time, so this lock is a killed one's.
        os::remove_if_present(&self.git_dir.join("index.lock")).or_log("clearing a lock");
        let git = self.for_scratch();
        let options = ["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules"];
        git.command(options).args([commit.to_string()]).read()?;
        git.command(["clean", "-ffdq"]).read()?;
        if self.has_submodules() {
            git.command(["submodule", "--quiet", "sync", "--recursive"]).read()?;
            in_submodules(&git, "git clean -ffdq").read()?;
        }
        Ok(())
    }

    pub fn has_submodules(&self) -> bool {
        self.work_dir.as_ref().is_some_and(|top| top.join(".gitmodules").is_file())
    }

    /// Checks out each submodule at its commit, over any change in it.
    pub fn update_submodules(&self, is_attended: bool) -> Result<()> {
        if !self.has_submodules() {
            return Ok(());
        }
        let options = ["submodule", "update", "--init", "--recursive", "--force", "--progress"];
        let limit = (!is_attended).then_some(SUBMODULE_SILENCE);
        self.git.command(options).transfer(limit, &|_| {}).read().map(drop)
    }

    /// Whether a submodule, or a repository in an ignored folder, has a commit or a stash that none
    /// of its remotes is known to have.
    pub fn has_unpushed_repository(&self) -> Result<bool> {
        const UNPUSHED: [&str; 8] =
            ["rev-list", "-1", "--all", "HEAD", "--not", "--remotes", "--tags", "--"];
        let script = format!("git {}", UNPUSHED.join(" "));
        if self.has_submodules() && !in_submodules(&self.git, &script).read()?.is_empty() {
            return Ok(true);
        }
        let (ignored, top) = (self.ignored_files(&[])?, self.work_dir.clone().unwrap_or_default());
        // Git lists a repository as a folder. One with no commit yet has nothing to lose.
        let has_own = |name: &BString| {
            let git = Runner::outside(&top.join(os::path_from_bytes(name)));
            git.command(UNPUSHED).read().is_ok_and(|commit| !commit.is_empty())
        };
        Ok(ignored.iter().filter(|name| name.ends_with(b"/")).any(has_own))
    }

    /// Whether the index differs from HEAD, which the files on disk do not show.
    pub fn has_staged_changes(&self) -> Result<bool> {
        let diff = self.git.command(["diff-index", "--cached", "--name-only", "HEAD", "--"]);
        Ok(!diff.read()?.is_empty())
    }

    /// Whether `git status` has nothing to say, whatever its settings.
    pub fn is_clean(&self) -> Result<bool> {
        let options =
            ["status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"];
        Ok(self.git.command(options).read()?.is_empty())
    }

    /// The ignored files of this checkout that `pathspecs` select.
    pub fn ignored_files(&self, pathspecs: &[String]) -> Result<Vec<BString>> {
        let options = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        let listing = self.git.command(options).args(pathspecs).read()?;
        Ok(listing.split_str("\0").filter(|path| !path.is_empty()).map(BString::from).collect())
    }

    /// Moves this checkout and its branch forward, and never over a file that is not committed.
    /// Git goes on holding `lock` if we are killed, and finishes.
    pub fn fast_forward(&self, to: Oid, reason: &str, lock: &File) -> Result<()> {
        let options = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
        ];
        let git = self.git.clone().raw().config("maintenance.auto=false");
        let merge = git.variable("GIT_REFLOG_ACTION", reason).command(options);
        merge.args([to.to_string()]).outliving_us(lock)?.read().map(drop)
    }

    /// As [`Self::fast_forward`], for a branch that is not checked out. It must still be at `old`.
    pub fn move_branch(
        &self,
        name: &str,
        (old, new): (Option<Oid>, Oid),
        reason: &str,
        lock: &File,
    ) -> Result<()> {
        let ids = [new, old.unwrap_or(self.hash().null())].map(|id| id.to_string());
        let update = self.git.command(["update-ref", "-m", reason, &format!("refs/heads/{name}")]);
        update.args(ids).outliving_us(lock)?.read().map(drop)
    }
}

fn in_submodules<'a>(git: &Runner, script: &str) -> Invocation<'a> {
    git.command(["submodule", "--quiet", "foreach", "--recursive", script])
}
