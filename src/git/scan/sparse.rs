//! Entries that the index marks as not checked out. The disk has the last word on that.

use std::collections::{HashMap, HashSet};
use std::fs::FileType;
use std::path::Path;

use super::walk::Found;
use crate::git::tree::{self, Files};
use crate::git::{BString, ByteSlice};
use crate::os;

/// Adds the entries that have the `skip-worktree` flag, or lie in a sparse index's folder, to what
/// a walk found without them.
pub fn add(found: &mut Found, top: &Path, skipped: Files) {
    if skipped.is_empty() {
        return;
    }
    // The walk took these for untracked files, and passed over those that are ignored.
    found.suspects.retain(|(path, _)| !skipped.contains_key(path));
    let is_repo = |(_, entry): &&(BString, tree::Entry)| entry.mode == tree::SUBMODULE;
    let repos: HashSet<_> =
        found.files.iter().filter(is_repo).map(|(path, _)| path.clone()).collect();
    let new_files: HashSet<_> = found.suspects.iter().map(|(path, _)| path.clone()).collect();
    let mut disk = Disk { top, folders: HashMap::new() };
    for (path, entry) in skipped.into_iter().filter(|(path, _)| !repos.contains(path)) {
        match disk.kind(&path) {
            Some(kind) if kind.is_file() || kind.is_symlink() => {
                found.suspects.push((path, Some(entry)))
            }
            // A folder has taken the file's place.
            Some(_) if entry.mode != tree::SUBMODULE => {}
            // Or a file has taken its folder's.
            None if path.find_iter("/").any(|end| new_files.contains(path[..end].as_bstr())) => {}
            _ => {
                found.absent.push(path.clone());
                found.files.push((path, entry));
            }
        }
    }
}

/// Asks about a folder once, since most that a sparse checkout leaves out are missing whole.
struct Disk<'a> {
    top: &'a Path,
    folders: HashMap<BString, bool>,
}

impl Disk<'_> {
    /// What is at `path`. As for git, nothing is behind a symbolic link.
    fn kind(&mut self, path: &[u8]) -> Option<FileType> {
        let is_reached = path.find_iter("/").all(|end| self.has_folder(&path[..end]));
        is_reached.then(|| self.look_at(path))?
    }

    fn has_folder(&mut self, path: &[u8]) -> bool {
        if let Some(&is_there) = self.folders.get(path.as_bstr()) {
            return is_there;
        }
        let is_there = self.look_at(path).is_some_and(|kind| kind.is_dir());
        self.folders.insert(path.into(), is_there);
        is_there
    }

    fn look_at(&self, path: &[u8]) -> Option<FileType> {
        let file = self.top.join(os::path_from_bytes(path)).symlink_metadata();
        file.ok().map(|file| file.file_type())
    }
}
