//! Moving task refs: objects on disk first, then a compare-and-swap.

use std::fs::File;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{Joined, Store, index};
use crate::Result;
use crate::error::Fault;
use crate::git::refs::{RefTarget, Update};
use crate::git::{self, IoContext, ObjectKind, Oid, OidMap};
use crate::model::TaskId;
use crate::os::Cancellation;

/// Long enough for a queue of writers behind an import.
const PATIENCE: Duration = Duration::from_secs(60);

/// The right to write. Our writers queue for it on a lock that dies with its process.
pub struct Writer<'a> {
    pub store: &'a Store,
    _lock: File,
}

/// A compare-and-swap of one task's ref.
#[derive(Debug)]
pub struct Move {
    pub task: TaskId,
    pub old: Option<RefTarget>,
    pub new: Joined,
}

impl<'a> Writer<'a> {
    pub(super) fn queue(store: &'a Store) -> Result<Self> {
        let queue_for = |file| queue_for(file, &store.environment.cancellation);
        // The folder itself is the lock: unlike a file of ours, nobody deletes it under us.
        let dir = &store.repo.common_dir;
        let lock = match File::open(dir).and_then(queue_for) {
            // NFS locks only what is open for writing.
            Err(_) => {
                let path = dir.join("workit-writer");
                store.repo.disk.open_in_place(&path).and_then(queue_for).writing(&path)?
            }
            Ok(lock) => lock,
        };
        let busy = || {
            Fault::Busy(format!(
                "another git workit has been writing for over {} seconds",
                PATIENCE.as_secs()
            ))
        };
        store.environment.check_cancelled()?;
        Ok(Self { store, _lock: lock.ok_or_else(busy)? })
    }
}

/// Waits in the kernel's queue, which unlike polling wakes the next writer at once.
pub(super) fn queue_for(file: File, cancellation: &Cancellation) -> std::io::Result<Option<File>> {
    if file.try_lock().is_ok() {
        return Ok(Some(file));
    }
    let (sender, locked) = mpsc::channel();
    std::thread::spawn(move || sender.send(file.lock().map(|()| file)));
    let started = Instant::now();
    while started.elapsed() < PATIENCE && !cancellation.is_cancelled() {
        if let Ok(file) = locked.recv_timeout(Duration::from_millis(50)) {
            return file.map(Some);
        }
    }
    Ok(None)
}

impl Writer<'_> {
    /// Writes the staged objects, then moves the refs. Says for each move whether it won; one
    /// that did is on disk.
    pub fn advance(&self, moves: &[Move]) -> Result<Vec<bool>> {
        let repo = &self.store.repo;
        // What else is staged may hold text that one of these logs has erased.
        repo.objects.retain_reachable(moves.iter().map(|step| step.new.tip));
        let written = repo.objects.flush()?;
        // Before the ref moves: once it has, nothing tells which commits were erased, and a kill
        // would leave their text in a replace ref or the index for good.
        for step in moves.iter().filter(|step| !step.new.erased.is_empty()) {
            self.mend_replacements(&step.new.erased)?;
            index::discard(self.store);
        }
        let tasks = self.store.tasks();
        let swaps = moves.iter().map(|step| (step.task, step.old, step.new.tip));
        let made = tasks.swap(swaps, &tasks.archive()?);
        // `doctor` would take an event that was never acknowledged for a lost one.
        if let [step] = moves
            && !matches!(made.as_deref(), Ok([true]) | Err(git::Error::Unsynced { .. }))
            && tasks.tip(step.task).is_ok_and(|tip| tip != Some(RefTarget::Object(step.new.tip)))
        {
            repo.objects.remove_loose(&written);
        }
        let made = made?;
        tracing::debug!(
            tasks = moves.len(),
            won = made.iter().filter(|&&won| won).count(),
            "moved refs"
        );
        if moves.iter().any(|step| !step.new.erased.is_empty()) {
            // A reader may have built it again meanwhile.
            index::discard(self.store);
            self.settle_archive()?;
        }
        self.keep_tidy(&written);
        Ok(made)
    }

    /// A replace ref of an erased commit would keep its text alive, and a replacement's parents
    /// lead back into the old log. Corrections of the other events move to their new commits.
    fn mend_replacements(&self, erased: &OidMap<Option<Oid>>) -> Result<()> {
        let repo = &self.store.repo;
        let replace_refs = repo.replace_refs()?;
        for (_, old, _) in &replace_refs {
            let Some(&successor) = erased.get(old) else { continue };
            let next =
                |link: &&(String, Oid, Oid)| replace_refs.iter().find(|(_, old, _)| *old == link.2);
            let first = replace_refs.iter().find(|(_, replaced, _)| replaced == old);
            let chain: Vec<_> =
                std::iter::successors(first, next).take(replace_refs.len()).collect();
            let replacement = chain.last().and_then(|(_, _, last)| repo.objects.commit(*last).ok());
            if let (Some(successor), Some(mut replacement)) = (successor, replacement) {
                replacement.parents = repo.objects.commit(successor)?.parents;
                let new = repo.objects.stage(ObjectKind::Commit, replacement.to_bytes())?;
                repo.objects.flush()?;
                let name = format!("{}{successor}", repo.replace_ref_base());
                repo.refs.swap(
                    Vec::from_iter((new != successor).then_some(Update { name, old: None, new }))
                        .as_slice(),
                )?;
            }
            for (name, _, new) in chain {
                if repo.refs.find(name)?.is_some() {
                    repo.refs.delete(name, *new)?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.store.repo.objects.discard();
    }
}
