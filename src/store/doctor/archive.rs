//! Problems in the archive. Its logs are checked with all the others.

use super::{Problem, ProblemKind, Repair};
use crate::Result;
use crate::git::refs::RefTarget;
use crate::os::{self, OrLog as _};
use crate::store::Store;
use crate::store::archive::{ARCHIVE, Archive};

pub fn problems(store: &Store) -> Result<Vec<Problem>> {
    if let Some(reason) = damage(store)? {
        let message = format!("the archive cannot be read: {reason}");
        return Ok(vec![Problem {
            fix: "`git workit doctor --fix` gives refs to the tasks that are still here, and `git workit sync` brings back the remote's".into(),
            ..Problem::mendable(ProblemKind::Damaged, None, message, Repair::RemoveDamagedArchive)
        }]);
    }
    let erased = store.tasks().unsettled()?.into_iter().filter(|it| it.is_entry_erased);
    let problem = |task| {
        let message = format!("the archive still holds text that was erased from task {task}");
        Problem::mendable(ProblemKind::UnappliedErasure, Some(task), message, Repair::SettleArchive)
    };
    Ok(erased.map(|it| problem(it.task)).collect())
}

/// Reads the whole chain, past the cache.
fn damage(store: &Store) -> Result<Option<String>> {
    Ok(match store.repo.refs.read(ARCHIVE.as_bytes())? {
        None => None,
        Some(RefTarget::Broken) => Some("its ref is empty or garbled".into()),
        Some(RefTarget::Object(tip)) => {
            let reading = Archive::default().read_on(&store.repo.objects, tip);
            reading.err().map(|error| error.to_string())
        }
    })
}

pub fn remove_if_damaged(store: &Store) -> Result<()> {
    if damage(store)?.is_none() {
        return Ok(());
    }
    // The cache may still know what it held.
    let held = store.tasks().archive()?;
    let is_here = |&(_, tip): &_| store.repo.objects.contains(tip);
    store.tasks().give_refs(held.entries().filter(is_here).map(|(task, _)| task))?;
    match store.repo.refs.find(ARCHIVE)? {
        Some(tip) => store.repo.refs.delete(ARCHIVE, tip)?,
        None => {
            os::remove_if_present(&store.repo.common_dir.join(ARCHIVE)).or_log("removing a ref");
        }
    }
    Ok(())
}
