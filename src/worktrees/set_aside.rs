//! Saving a worktree's ignored files before it goes: one may be work that its author never added.

use std::collections::{BTreeMap, HashSet};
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
const KEPT_FOR: Duration = Duration::from_secs(SetAside::DAYS * 24 * 3600);
/// For one worktree. That is room for what anybody writes, and `prune` still frees a build's space.
const MOST_BYTES: u64 = 10 << 20;
/// What even an empty file may take of a disk.
const LEAST_BYTES: u64 = 4 << 10;

/// The ignored files of a pruned worktree, but for tools' caches and copies of the main checkout's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SetAside {
    /// Where `saved` stay for [`Self::DAYS`].
    pub folder: GitPath,
    /// Ignored files and folders, from the top of the worktree.
    pub saved: Vec<GitPath>,
    /// Those that are not saved whole, since only 10 MiB are, the smallest first.
    pub too_large: Vec<GitPath>,
}

impl SetAside {
    /// After this many days, a `prune` removes the folder.
    pub const DAYS: u64 = 30;
}

/// An ignored file, or a folder that has nothing tracked, with the size and path of each file in it.
type Ignored = (PathBuf, Vec<(u64, PathBuf)>);

/// For the worktree at `top`, in which all that is not tracked is ignored. `name` is for the copy.
pub fn set_aside(store: &Store, top: &Path, name: &str, dry_run: bool) -> Result<Option<SetAside>> {
    let (folder, named) =
        (store.local().path(FOLDER).join(name), |it: &Path| GitPath::new(os::bytes_of(it)));
    let mut ignored = ignored_in(store.repo(), top)?;
    if ignored.is_empty() {
        return Ok(None);
    }
    // A large build's many small files must not crowd out the rest.
    ignored.sort_by_cached_key(|(_, files)| files.iter().map(|(bytes, _)| bytes).sum::<u64>());
    let (mut saved, mut too_large, mut room) = (Vec::new(), Vec::new(), MOST_BYTES);
    for (path, mut files) in ignored {
        let count = files.len();
        files.sort();
        files.retain(|(bytes, _)| room.checked_sub(*bytes).inspect(|left| room = *left).is_some());
        saved.extend((!files.is_empty()).then(|| named(&path)));
        too_large.extend((files.len() < count).then(|| named(&path)));
        for (_, file) in files.iter().filter(|_| !dry_run) {
            let (original, copy) = (top.join(file), folder.join(file));
            os::create_private_dirs(copy.parent().unwrap_or(&folder)).writing(&copy)?;
            os::copy_file(&original, &copy).copying(&original)?;
        }
    }
    Ok(Some(SetAside { folder: named(&folder), saved, too_large }))
}

pub fn remove_expired(store: &Store) {
    let folders = os::entries_of(&store.local().path(FOLDER));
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
    let mut found = BTreeMap::<PathBuf, Vec<_>>::new();
    for entry in WalkDir::new(top).into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(std::io::Error::from).reading(top)?;
        let Ok(file) = entry.path().strip_prefix(top) else { continue };
        let length = entry.metadata().map_or(0, |it| it.len());
        if entry.file_type().is_dir() || is_copy(entry.path(), length, &main.join(file)) {
            continue;
        }
        let path = file.ancestors().take_while(|it| !known.contains(it)).last().unwrap_or(file);
        found.entry(path.into()).or_default().push((length.max(LEAST_BYTES), file.into()));
    }
    Ok(Vec::from_iter(found))
}

fn is_copy(file: &Path, length: u64, of: &Path) -> bool {
    length <= MOST_BYTES
        && of.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == length)
        && fs::read(file).is_ok_and(|content| fs::read(of).is_ok_and(|it| it == content))
}
