//! Putting text of ours into the user's files, and taking only that out again.

mod file;
pub mod git_hook;
pub mod hosts;
mod links;
mod section;
pub mod team;

use std::path::Path;

pub use file::{SetupChange, SetupFile};
pub use links::follow_links;

use crate::store::Store;

/// A line for each file or folder that set-up made. It lies in the git folder, where no checkout
/// can write, and is the only proof that lets us delete one.
const MADE: &str = "setup-made";

fn line_for(store: &Store, path: &Path) -> String {
    format!("{:?}\n", path.strip_prefix(&store.repo().common_dir).unwrap_or(path))
}

fn is_ours(store: &Store, path: &Path) -> bool {
    let line = line_for(store, path);
    store.local().read(MADE).split_inclusive('\n').any(|made| made == line)
}

fn set_ours(store: &Store, path: &Path, is_ours: bool) {
    let (line, old) = (line_for(store, path), store.local().read(MADE));
    let others = old.split_inclusive('\n').filter(|made| *made != line);
    let new: String = others.chain(is_ours.then_some(line.as_str())).collect();
    if new != old {
        store.local().write(MADE, &new);
    }
}
