//! Saving a worktree's ignored files before it goes: one may be work that its author never added.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use crate::Result;
use crate::git::{IoContext, Repo};
use crate::model::GitPath;
use crate::os::{self, OrLog as _};
use crate::store::Store;

const FOLDER: &str = "pruned";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// For one worktree. That is room for what anybody writes, and `prune` still frees a build's space.
const MOST_BYTES: u64 = 10 << 20;
/// What even an empty file may take of a disk.
const LEAST_BYTES: u64 = 4 << 10;

/// The ignored files of a pruned worktree, but for tools' caches and copies of the main checkout's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SetAside {
    /// Where `saved` stay for 30 days.
    pub folder: GitPath,
    /// Files and folders, from the top of the worktree.
    pub saved: Vec<GitPath>,
    /// Those that went with the worktree, since only 10 MiB are saved, the smallest first.
    pub too_large: Vec<GitPath>,
}

/// An ignored file, or a folder that has nothing tracked.
struct Ignored {
    path: PathBuf,
    files: Vec<PathBuf>,
    bytes: u64,
}

/// For the worktree at `top`, in which all that is not tracked is ignored. `name` is for the copy.
pub fn set_aside(store: &Store, top: &Path, name: &str, dry_run: bool) -> Result<Option<SetAside>> {
    let (folder, mut ignored) =
        (store.local().path(FOLDER).join(name), ignored_in(store.repo(), top)?);
    ignored.sort_by_key(|it| it.bytes);
    let mut bytes = 0;
    let (saved, too_large): (Vec<_>, Vec<_>) = ignored.iter().partition(|it| {
        bytes += it.bytes;
        bytes <= MOST_BYTES
    });
    for file in saved.iter().flat_map(|it| &it.files).filter(|_| !dry_run) {
        let copy = folder.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(&folder)).writing(&copy)?;
        os::copy_file(&top.join(file), &copy).writing(&copy)?;
    }
    let named = |path: &Path| GitPath::new(os::bytes_of(path));
    let paths = |list: Vec<&Ignored>| list.iter().map(|it| named(&it.path)).collect();
    Ok((!ignored.is_empty()).then(|| SetAside {
        folder: named(&folder),
        saved: paths(saved),
        too_large: paths(too_large),
    }))
}

pub fn remove_expired(store: &Store) {
    let folders = fs::read_dir(store.local().path(FOLDER)).into_iter().flatten().flatten();
    for folder in folders.map(|it| it.path()).filter(|it| os::is_older(it, KEPT_FOR)) {
        os::remove_all(&folder).or_log("removing what was set aside");
    }
}

fn ignored_in(repo: &Repo, top: &Path) -> Result<Vec<Ignored>> {
    let (tracked, main) = (repo.checkout_at(top)?.tracked_files()?, repo.home());
    let known: HashSet<_> =
        tracked.iter().flat_map(|it| os::path_from_bytes(it).ancestors()).collect();
    let is_wanted = |it: &DirEntry| {
        let has_tracked = it.path().strip_prefix(top).is_ok_and(|path| known.contains(path));
        match it.file_type().is_dir() {
            _ if it.file_name() == ".git" => false,
            true => has_tracked || !os::is_made_by_tools(it.path()),
            false => !has_tracked && (it.file_type().is_file() || it.path_is_symlink()),
        }
    };
    let mut found = Vec::<Ignored>::new();
    for entry in WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(std::io::Error::from).reading(top)?;
        let Ok(file) = entry.path().strip_prefix(top) else { continue };
        let length = entry.metadata().map_or(0, |it| it.len());
        if entry.file_type().is_dir() || is_copy(entry.path(), length, &main.join(file)) {
            continue;
        }
        let path = file.ancestors().take_while(|it| !known.contains(it)).last().unwrap_or(file);
        if found.last().is_none_or(|last| last.path != path) {
            found.push(Ignored { path: path.into(), files: Vec::new(), bytes: 0 });
        }
        if let Some(last) = found.last_mut() {
            last.files.push(file.into());
            last.bytes += length.max(LEAST_BYTES);
        }
    }
    Ok(found)
}

fn is_copy(file: &Path, length: u64, of: &Path) -> bool {
    length <= MOST_BYTES
        && of.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == length)
        && fs::read(file).is_ok_and(|content| fs::read(of).is_ok_and(|it| it == content))
}
