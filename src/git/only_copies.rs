//! What would be lost with a worktree, beside the files on its disk.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::{DirEntry, WalkDir};

use super::worktree::git_dir_of;
use super::{ByteSlice, Oid, Repo, Result, Runner, Worktree};
use crate::os::OrLog as _;

/// Something that exists nowhere else.
pub enum OnlyCopy {
    /// Made on the worktree's detached HEAD.
    Commit(String),
    Staged,
    /// A commit of the repository that has this git folder.
    Unpushed(String, PathBuf),
    StagedIn(PathBuf),
    /// A worktree of another repository.
    Worktree(PathBuf),
}

impl fmt::Display for OnlyCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Commit(commit) => {
                write!(f, "commit {commit} was made there, and is on no branch")
            }
            Self::Staged => f.write_str("it has staged changes"),
            Self::Unpushed(commit, dir) => {
                write!(f, "commit {commit} in {} is not pushed", dir.display())
            }
            Self::StagedIn(dir) => write!(f, "{} has staged changes", dir.display()),
            Self::Worktree(top) => {
                write!(f, "{} is a worktree of another repository", top.display())
            }
        }
    }
}

impl Repo {
    /// A linked worktree has its own index and its own clone of each submodule, which git keeps
    /// even while the worktree's folder is away.
    pub fn only_copy_in(
        &self,
        worktree: &Worktree,
        patience: Duration,
    ) -> Result<Option<OnlyCopy>> {
        let Some(admin) = self.admin_dir(worktree) else { return Ok(None) };
        let git = |dir: &Path| Runner::outside(dir).in_worktree(dir, dir).raw();
        let ours = git(&admin);
        let shared = ["--glob=refs/worktree", "--not", "--branches", "--tags", "--remotes"];
        if let Some(commit) = first_commit(&ours, &left_behind(&ours)?, &shared)? {
            return Ok(Some(OnlyCopy::Commit(commit)));
        } else if has_staged(&ours, &admin)? {
            return Ok(Some(OnlyCopy::Staged));
        }
        let mut repositories = folders_under(&admin.join("modules"));
        repositories.retain(|dir| is_git_dir(dir));
        for folder in folders_under(&worktree.top) {
            match git_dir_of(&folder) {
                Some(dir) if dir.join("commondir").exists() => {
                    return Ok(Some(OnlyCopy::Worktree(folder)));
                }
                Some(dir) if is_git_dir(&dir) && !repositories.contains(&dir) => {
                    repositories.push(dir)
                }
                _ => {}
            }
        }
        for dir in repositories {
            if let Some(commit) = unpushed(&git(&dir), patience)? {
                return Ok(Some(OnlyCopy::Unpushed(commit, dir)));
            } else if has_staged(&git(&dir), &dir)? {
                return Ok(Some(OnlyCopy::StagedIn(dir)));
            }
        }
        Ok(None)
    }

    /// A commit other than a merge that `branch` has gained since `since`, and no other ref has.
    pub fn only_copy_on(&self, branch: &str, since: Oid) -> Result<Option<String>> {
        let (own, excluded) =
            (format!("refs/heads/{branch}\n^{since}\n"), format!("--exclude={branch}"));
        let others = ["--no-merges", "--not", &excluded, "--branches", "--remotes"];
        first_commit(&self.git.clone().raw(), &own, &others)
    }
}

fn has_staged(git: &Runner, git_dir: &Path) -> Result<bool> {
    let diff = git.command(["diff", "--cached", "--name-only", "--ignore-submodules=none"]);
    Ok(git_dir.join("index").exists() && !diff.read()?.is_empty())
}

fn unpushed(git: &Runner, patience: Duration) -> Result<Option<String>> {
    const UNPUSHED: [&str; 3] = ["--all", "--not", "--remotes"];
    let mut revisions = left_behind(git)?;
    if first_commit(git, &revisions, &UNPUSHED)?.is_none() {
        return Ok(None);
    }
    // Nothing here tells a fetched tag from one that was never pushed.
    for remote in git.command(["remote"]).line()?.lines() {
        let list = git.command(["ls-remote", "--", remote]).transfer(Some(patience), &|_| {});
        let tips = list.line().or_log("asking a nested repository's remote").unwrap_or_default();
        revisions
            .extend(tips.lines().filter_map(|it| Some(format!("^{}\n", it.split_once('\t')?.0))));
    }
    first_commit(git, &revisions, &UNPUSHED)
}

/// A line for each commit that was made on a detached HEAD, which then went elsewhere.
fn left_behind(git: &Runner) -> Result<String> {
    let options = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"];
    // It fails where there is no commit yet.
    let log = git.command(options).output()?.stdout;
    let log = log.to_str_lossy();
    let entries = log.lines().filter_map(|line| line.split_once(' '));
    let only_moves = |how: &str| how.starts_with("checkout: ") || how.starts_with("reset: ");
    let made =
        HashSet::<_>::from_iter(entries.clone().filter(|it| !only_moves(it.1)).map(|it| it.0));
    let left = entries
        .filter_map(|(_, how)| how.strip_prefix("checkout: moving from ")?.split(' ').next());
    Ok(left.filter(|commit| made.contains(commit)).map(|commit| format!("{commit}\n")).collect())
}

fn first_commit(git: &Runner, revisions: &str, options: &[&str]) -> Result<Option<String>> {
    let list = git.command(["rev-list", "-1", "--abbrev-commit", "--ignore-missing", "--stdin"]);
    Ok(Some(list.args(options).input(revisions).line()?).filter(|commit| !commit.is_empty()))
}

fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir() && dir.join("refs").is_dir()
}

/// At any depth, and through no link.
fn folders_under(top: &Path) -> Vec<PathBuf> {
    let folders = WalkDir::new(top).min_depth(1).into_iter().flatten();
    folders.filter(|it| it.file_type().is_dir()).map(DirEntry::into_path).collect()
}
