//! The commits that would be lost with a worktree.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{ByteSlice, Oid, Repo, Result, Runner, Worktree, entries_of};
use crate::os::OrLog as _;

/// A commit that exists nowhere else.
pub struct OnlyCopy {
    pub commit: String,
    /// The repository that has it, unless that is ours.
    pub repository: Option<PathBuf>,
}

impl Repo {
    /// One that only the worktree's own HEAD remembers, or that a repository inside it has and none
    /// of that one's remotes. A linked worktree has its own clone of each submodule.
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
            return Ok(Some(OnlyCopy { commit, repository: None }));
        }
        let modules = folders_where(&admin.join("modules"), is_git_dir);
        let nested = folders_where(&worktree.top, |dir| dir.ends_with(".git") && is_git_dir(dir));
        for repository in modules.into_iter().chain(nested) {
            if let Some(commit) = unpushed(&git(&repository), patience)? {
                return Ok(Some(OnlyCopy { commit, repository: Some(repository) }));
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

    /// The values of the trailers called `name`, along the first parents from `tip` back to `base`.
    pub fn trailers_since(&self, name: &str, base: Oid, tip: Oid) -> Result<Vec<String>> {
        let format = format!("--format=%(trailers:key={name},valueonly)");
        let options = ["rev-list", "--first-parent", "--no-commit-header", &format];
        let list = self.git.clone().raw().command(options).args([format!("{base}..{tip}")]);
        Ok(list.line()?.lines().map(String::from).collect())
    }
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
    let entries = Vec::from_iter(log.lines().filter_map(|line| line.split_once(' ')));
    let left = entries.array_windows().filter_map(|[(_, then), (commit, how)]| {
        let was_made_here = !how.starts_with("checkout: ") && !how.starts_with("reset: ");
        let was_left = then.starts_with(&format!("checkout: moving from {commit} "));
        (was_made_here && was_left).then(|| format!("{commit}\n"))
    });
    Ok(left.collect())
}

fn first_commit(git: &Runner, revisions: &str, options: &[&str]) -> Result<Option<String>> {
    let list = git.command(["rev-list", "-1", "--abbrev-commit", "--ignore-missing", "--stdin"]);
    Ok(Some(list.args(options).input(revisions).line()?).filter(|commit| !commit.is_empty()))
}

fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir() && dir.join("refs").is_dir()
}

/// At any depth, and through no link.
fn folders_where(top: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(dir) = pending.pop() {
        let folders = entries_of(&dir).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        for folder in folders.map(|entry| entry.path()) {
            if is_wanted(&folder) {
                pending.push(folder.join("modules"));
                found.push(folder);
            } else {
                pending.push(folder);
            }
        }
    }
    found
}
