//! The environment of a command that must see one checkout, and no other of the clone.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::git::forget_checkout;

/// These name places of the user's, wherever they lie.
const OWN_PLACES: [&str; 2] = ["HOME", "TMPDIR"];
/// In a folder that worktrees share, Cargo can take another's build for this one's.
const BUILD_FOLDERS: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// Has `command` run in `top`. A path into one of the `checkouts`, as an activated virtual
/// environment or `PYTHONPATH` has, becomes the same path in `top`.
pub fn keep_apart(command: &mut Command, top: &Path, checkouts: &[PathBuf]) {
    // A home folder that is a checkout holds the user's tools too.
    let is_home = |it: &Path| env::home_dir().is_some_and(|home| home.starts_with(it));
    let tops = Vec::from_iter(
        checkouts.iter().map(PathBuf::as_path).chain([top]).filter(|it| !is_home(it)),
    );
    let inside = |path: &Path| {
        let rests = tops.iter().filter_map(|it| path.strip_prefix(it).ok());
        Some(PathBuf::from_iter(top.iter().chain(rests.min_by_key(|rest| rest.as_os_str().len())?)))
    };
    let moved = |path: &PathBuf| {
        inside(path).or_else(|| inside(&path.is_absolute().then(|| path.canonicalize().ok())??))
    };
    for (name, value) in env::vars_os().filter(|(name, _)| !OWN_PLACES.iter().any(|it| name == it))
    {
        let paths = Vec::from_iter(env::split_paths(&value));
        let is_shared = |dir: &Path| dir.is_absolute() || dir.starts_with("..");
        if BUILD_FOLDERS.iter().any(|it| name == *it) && is_shared(Path::new(&value)) {
            command.env(name, top.join("target"));
        } else if paths.iter().any(|path| moved(path).is_some()) {
            let paths = paths.into_iter().map(|path| moved(&path).unwrap_or(path));
            command.envs(env::join_paths(paths).map(|value| (name, value)));
        }
    }
    forget_checkout(command.current_dir(top).env("PWD", top));
}
