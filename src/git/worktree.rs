//! The checkouts of a repository.

use std::path::{Path, PathBuf};

use super::refs::Head;
use super::{BString, ByteSlice, Oid, Repo, Result, parse_oid, parse_oids};
use crate::os::{self, OrLog as _};

/// The reason that a scratch worktree is locked with, by which it is known.
pub(super) const SCRATCH_REASON: &str = "git workit land runs checks here";

#[derive(Clone, Debug)]
pub struct Worktree {
    pub top: PathBuf,
    /// `None` if the folder is gone, or no longer points back at this repository.
    pub git_dir: Option<PathBuf>,
    /// In the middle of a rebase or a bisect, the branch is the one that it began on.
    pub head: Head,
    pub is_locked: bool,
    is_scratch: bool,
}

impl Repo {
    /// Where HEAD points here, as [`Worktree::head`] has it.
    pub fn head(&self) -> Result<Head> {
        Ok(self.with_pending_branch(self.refs.head()?, Some(&self.git_dir)))
    }

    /// Every checkout of the user's, the main one first.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        Ok(self.all_worktrees()?.into_iter().filter(|it| !it.is_scratch).collect())
    }

    /// The top of each, whether it is there or not.
    pub fn tops(&self) -> Result<Vec<PathBuf>> {
        Ok(self.all_worktrees()?.into_iter().map(|it| it.top).collect())
    }

    /// Whether git has finished writing its files.
    pub fn is_checked_out(&self, worktree: &Worktree) -> bool {
        self.admin_dir(worktree).is_some_and(|dir| dir.join("index").exists())
    }

    pub fn scratch_worktree(&self) -> Result<Option<Worktree>> {
        Ok(self.all_worktrees()?.into_iter().find(|it| it.is_scratch))
    }

    /// The top of the main checkout, or the folder of a bare repository.
    pub fn home(&self) -> PathBuf {
        let is_inside = self.common_dir.ends_with(".git");
        self.main_top(self.common_dir.parent().filter(|_| is_inside).unwrap_or(&self.common_dir))
    }

    fn all_worktrees(&self) -> Result<Vec<Worktree>> {
        let listing = self.git.command(["worktree", "list", "--porcelain", "-z"]).read()?;
        let mut worktrees = Vec::new();
        for (n, record) in listing.split_str("\0\0").enumerate() {
            let field = |name: &str| {
                record.split_str("\0").find_map(|line| line.strip_prefix(name.as_bytes()))
            };
            let (Some(path), None) = (field("worktree "), field("bare")) else { continue };
            let path = os::path_from_bytes(path);
            let top = if n == 0 { self.main_top(path) } else { path.into() };
            let git_dir = match n {
                0 => {
                    Some(self.common_dir.clone()).filter(|_| top.is_dir() && top != self.common_dir)
                }
                _ => git_dir_of(&top)
                    .filter(|dir| dir.starts_with(self.common_dir.join("worktrees"))),
            };
            let head = Head {
                branch: field("branch refs/heads/").map(BString::from),
                commit: field("HEAD ")
                    .and_then(|hex| parse_oid(self.hash(), hex))
                    .filter(|id| !id.is_null()),
            };
            worktrees.push(Worktree {
                head: self.with_pending_branch(head, git_dir.as_deref()),
                top,
                git_dir,
                is_locked: field("locked").is_some(),
                is_scratch: field("locked ") == Some(SCRATCH_REASON.as_bytes()),
            });
        }
        Ok(worktrees)
    }

    /// The folder in which git keeps a linked worktree's own files, even once the worktree is gone.
    pub(super) fn admin_dir(&self, worktree: &Worktree) -> Option<PathBuf> {
        let is_its = |dir: &PathBuf| {
            let named =
                read_state(dir, "gitdir").map(|it| dir.join(os::path_from_bytes(it.trim_end())));
            let named =
                named.and_then(|path| Some(gix::path::normalize(path.into(), dir)?.into_owned()));
            named == Some(worktree.top.join(".git"))
        };
        let mut all = os::entries_of(&self.common_dir.join("worktrees")).map(|it| it.path());
        worktree.git_dir.clone().or_else(|| all.find(is_its))
    }

    pub fn is_tracked(&self, path: &Path) -> Result<bool> {
        Ok(!self.git.command(["ls-files", "--"]).args([path]).read()?.is_empty())
    }

    /// Git lists the git folder as the main checkout where the two are apart, as in a submodule.
    fn main_top(&self, listed: &Path) -> PathBuf {
        let configured = self
            .config
            .string("core.worktree")
            .and_then(|top| self.common_dir.join(top).canonicalize().or_log("core.worktree"));
        let here = self.work_dir.clone().filter(|_| self.git_dir == self.common_dir);
        here.or(configured).unwrap_or_else(|| listed.into())
    }

    fn with_pending_branch(&self, mut head: Head, git_dir: Option<&Path>) -> Head {
        if let (None, Some(git_dir)) = (&head.branch, git_dir) {
            let read = |name: &str| read_state(git_dir, name).map(|text| text.trim().to_vec());
            let rebased = read("rebase-merge/head-name").or_else(|| read("rebase-apply/head-name"));
            let rebased =
                rebased.and_then(|name| name.strip_prefix(b"refs/heads/").map(<[u8]>::to_vec));
            let bisected =
                || read("BISECT_START").filter(|name| parse_oid(self.hash(), name).is_none());
            head.branch = rebased.or_else(bisected).map(BString::from);
        }
        head
    }
}

impl Worktree {
    /// Whether a merge, a rebase, a bisect or the like is under way.
    pub fn is_busy(&self) -> bool {
        let signs = ["MERGE_HEAD", "rebase-merge", "rebase-apply", "sequencer", "BISECT_START"];
        self.git_dir.iter().any(|dir| signs.iter().any(|sign| dir.join(sign).exists()))
    }

    /// The other sides of a merge that is not committed yet.
    pub fn merge_heads(&self, hash: gix::hash::Kind) -> Vec<Oid> {
        let text = self.git_dir.as_ref().and_then(|dir| read_state(dir, "MERGE_HEAD"));
        parse_oids(hash, &text.unwrap_or_default())
    }
}

/// One of the files in which git notes an operation that is under way.
fn read_state(git_dir: &Path, name: &str) -> Option<Vec<u8>> {
    os::read_if_present(&git_dir.join(name)).or_log(name).flatten()
}

/// The git folder that `top/.git` is or points at.
pub fn git_dir_of(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let dir = if dot_git.is_dir() {
        dot_git
    } else {
        gix::discover::path::from_gitdir_file(&dot_git).ok()?
    };
    dir.canonicalize().ok().filter(|dir| dir.join("HEAD").exists())
}
