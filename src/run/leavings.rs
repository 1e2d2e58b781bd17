//! What may lie in an agent's worktree, and is no part of its work.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::git::{IoContext as _, tree};
use crate::model::text::some_of;
use crate::model::{GitPath, secrets};
use crate::review::BranchReview;
use crate::tasks::Tasks;
use crate::{Result, os};

/// In the worktree's git folder, while the checks run.
const CHECKING: &str = "workit-checking";
/// A larger file is not searched for secrets.
const SEARCHED_BYTES: u64 = 1 << 20;

pub fn markers_in(there: &Tasks, path: &[u8]) -> usize {
    markers(&std::fs::read(there.dir.join(os::path_from_bytes(path))).unwrap_or_default())
}

/// A file may have had some all along, as a test of a merge does.
pub fn files_with_new_markers<'r>(
    there: &Tasks,
    row: &'r BranchReview,
) -> Result<Vec<&'r GitPath>> {
    let (view, mut found) = (there.store.raw(), Vec::new());
    for file in &row.files {
        let now = markers_in(there, file.path.as_bytes());
        let mut before = 0;
        for &base in row.inner.work.bases.iter().filter(|_| now > 0) {
            let old = file.from.as_ref().unwrap_or(&file.path).to_string();
            let text = tree::read_file(view, view.commit(base)?.tree, &old)?;
            before = before.max(markers(&text.unwrap_or_default()));
        }
        found.extend((now > before).then_some(&file.path));
    }
    Ok(found)
}

/// Whether a new file is one that nobody would commit unseen.
pub fn is_unfit(there: &Tasks, path: &[u8]) -> bool {
    let file = there.dir.join(os::path_from_bytes(path));
    let is_small =
        file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() < SEARCHED_BYTES);
    let content = is_small.then(|| std::fs::read_to_string(&file).ok()).flatten();
    path.ends_with(b"/")
        || file.ends_with(".env")
        || file.ends_with(".env.local")
        || content.is_some_and(|it| secrets::mask_tokens(&it) != it)
}

/// How many lines begin or end a conflict, with a label that git gives one.
fn markers(text: &[u8]) -> usize {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?m-u)^(<{7} (HEAD|Updated upstream)|>{7} ([0-9a-f]{7,} \(|Stashed changes))";
        Regex::new(pattern).expect("the pattern is a constant")
    });
    MARKER.find_iter(text).count()
}

pub fn left_conflict(files: &[impl ToString]) -> String {
    format!("It left a conflict in {}.", some_of(files, 5))
}

pub fn while_checking<T>(there: &Tasks, check: impl FnOnce() -> Result<T>) -> Result<T> {
    let note = there.repo().git_dir.join(CHECKING);
    std::fs::write(&note, "").writing(&note)?;
    let outcome = check()?;
    os::remove_if_present(&note).removing(&note)?;
    Ok(outcome)
}

/// After the checks were cut short, moves what is not tracked out of the way. It is most likely
/// theirs, and no part of the work.
pub fn set_litter_aside(there: &Tasks, folder: &Path) -> Result<()> {
    let note = there.repo().git_dir.join(CHECKING);
    if !note.exists() {
        return Ok(());
    }
    for name in there.repo().untracked_files()?.iter().filter(|it| !it.ends_with(b"/")) {
        let (from, to) =
            (there.dir.join(os::path_from_bytes(name)), folder.join(os::path_from_bytes(name)));
        std::fs::create_dir_all(to.parent().unwrap_or(folder)).writing(&to)?;
        os::copy_file(&from, &to).and_then(|()| std::fs::remove_file(&from)).writing(&to)?;
    }
    Ok(os::remove_if_present(&note).removing(&note)?)
}
