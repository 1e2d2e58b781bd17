//! The variables that a command in a checkout could print: the process's, and those in `.env` files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read as _;
use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::git::{ByteSlice, ObjectKind, Repo};
use crate::model::secrets::{Values, is_env_file, variables_in};
use crate::os::{self, OrLog as _};

const MOST_FILE_BYTES: u64 = 1 << 20;

/// How far to look for `.env` files.
#[derive(Clone, Copy)]
pub enum Search {
    /// From the top down, until this many entries have been seen.
    Nearest(usize),
    Whole,
}

/// Names and values, as they were when they were read.
pub struct Variables(Vec<(String, String)>);

impl Variables {
    pub fn of_process() -> Self {
        let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        Self(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect())
    }

    /// With those of the checkout that `dir` is in.
    pub fn and_around(mut self, dir: &Path, search: Search) -> Self {
        // `GIT_DIR` may name another checkout than the one that a command runs in.
        let repo = Repo::discover(dir, &Environment::default().git()).or_log("finding a checkout");
        let repo = repo.flatten();
        let top = repo.as_ref().and_then(|repo| repo.work_dir.as_deref()).unwrap_or(dir);
        let entries = match search {
            Search::Nearest(entries) => entries,
            Search::Whole => usize::MAX,
        };
        let mut files = read_env_files(top, entries);
        if let Some(repo) = &repo {
            // A worktree's scripts often borrow the main checkout's file.
            files.extend(
                Some(repo.home())
                    .filter(|it| it != top)
                    .iter()
                    .flat_map(|it| read_env_files(it, 0)),
            );
            drop_tracked(repo, &mut files);
        }
        self.0.extend(files.iter().flat_map(|(_, content)| variables_in(content)));
        self
    }

    pub fn secrets(&self) -> Values {
        Values::of(&self.0)
    }

    /// Those to mask in what somebody types.
    pub fn made_up_secrets(&self) -> Values {
        Values::made_up_of(&self.0)
    }
}

/// The secrets of this process, and of the checkout that `dir` is in.
pub fn secrets_around(dir: &Path, search: Search) -> Values {
    Variables::of_process().and_around(dir, search).secrets()
}

/// What git has, such as `.env.example`, is no secret.
fn drop_tracked(repo: &Repo, files: &mut Vec<(PathBuf, Vec<u8>)>) {
    if files.is_empty() {
        return;
    }
    let Some(tracked) = repo.tracked_in(&repo.git_dir).or_log("reading the index") else { return };
    files.retain(|(path, content)| {
        let blob = tracked.blob(os::bytes_of(path.as_os_str()).as_bstr());
        let staged = blob.and_then(|blob| repo.objects.read(blob, ObjectKind::Blob).ok());
        staged.is_none_or(|staged| staged[..] != content[..])
    });
}

/// Each path from `top`, and its content. It opens no more folders once it has seen `most` entries.
fn read_env_files(top: &Path, most: usize) -> Vec<(PathBuf, Vec<u8>)> {
    let (mut files, mut folders, mut seen) = (Vec::new(), VecDeque::from([PathBuf::new()]), 0);
    while let Some(folder) = folders.pop_front().filter(|_| seen <= most) {
        let listing = fs::read_dir(top.join(&folder)).into_iter().flatten().flatten();
        let entries = Vec::from_iter(listing.map(|entry| (entry.file_name(), entry)));
        let is_foreign = entries.iter().any(|(name, entry)| {
            os::TOOLS_MARKS.iter().any(|mark| name == mark)
                || (name == ".git" && is_worktree_link(&entry.path()))
        });
        if is_foreign && seen > 0 {
            continue;
        }
        seen += entries.len();
        for (name, entry) in entries {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_skipped =
                    [".git", ".jj"].iter().chain(&os::TOOLS_FOLDERS).any(|it| name == *it);
                folders.extend((!is_skipped).then(|| folder.join(name)));
            } else if is_env_file(&name.to_string_lossy()) {
                files.extend(read(&entry.path()).map(|content| (folder.join(name), content)));
            }
        }
    }
    files
}

/// Unlike a submodule, a worktree inside a checkout is no part of it.
fn is_worktree_link(path: &Path) -> bool {
    read(path).is_some_and(|link| link.rsplit_str("/").nth(1) == Some(b"worktrees"))
}

/// It follows a link, but opens no pipe, which could block for ever.
fn read(path: &Path) -> Option<Vec<u8>> {
    let file = path.is_file().then(|| File::open(path))?.or_log("opening a file")?;
    let mut content = Vec::new();
    file.take(MOST_FILE_BYTES).read_to_end(&mut content).or_log("reading a file")?;
    Some(content)
}
