//! `gc`: all of the upkeep at once, with the sizes before and after.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::Store;
use super::cache::{self, Cache, Wait};
use super::packs::OwnObjects;
use crate::Result;
use crate::os::{self, OrLog as _};

/// A temporary file this old has no live writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// Nobody has content this old any more, and if they do its check only runs again.
const RUNS_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// What `gc` did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Collected {
    /// The sizes that it found.
    pub before: Sizes,
    /// The sizes that it left.
    pub after: Sizes,
    /// How many stale caches and leftover files it removed, or in a dry run would.
    pub removed: usize,
}

/// How the store lies on disk.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Sizes {
    /// Task refs that have a file each.
    pub loose_refs: usize,
    /// Events and attachments that have a file each.
    pub loose_objects: usize,
    /// The bytes of those files.
    pub loose_bytes: u64,
    /// The bytes of the packs that upkeep made. Git's own packs hold the other events.
    pub packed_bytes: u64,
    /// The bytes of the caches.
    pub cache_bytes: u64,
}

fn files(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    os::entries_of(dir).map(|entry| entry.path())
}

fn bytes(path: PathBuf) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

pub fn collect(store: &Store, dry_run: bool) -> Result<Collected> {
    let before = sizes(store);
    let (caches, temporaries) = (stale_caches(store)?, abandoned_files(store));
    if !dry_run {
        store.repo.check_writable()?;
        let writer = store.writer()?;
        // Clears any lock of ours that would stop git from packing.
        store.tasks().clear_abandoned_locks()?;
        writer.settle_archive()?;
        store.tasks().pack()?;
        writer.pack_objects(&OwnObjects::new(store).loose(), true)?;
        caches.iter().for_each(Cache::discard);
        for path in &temporaries {
            os::remove_if_present(path).or_log("removing a temporary file");
        }
        store.index(|_| Ok(()))?;
    }
    Ok(Collected {
        before,
        after: if dry_run { before } else { sizes(store) },
        removed: caches.len() + temporaries.len(),
    })
}

fn sizes(store: &Store) -> Sizes {
    let loose = OwnObjects::new(store).loose();
    Sizes {
        loose_refs: store.tasks().loose_count(),
        loose_objects: loose.len(),
        loose_bytes: loose.iter().map(|&id| bytes(store.repo.objects.loose_path(id))).sum(),
        packed_bytes: OwnObjects::new(store).packs().iter().map(|(_, size)| size).sum(),
        cache_bytes: files(&store.local().cache_dir()).map(bytes).sum(),
    }
}

/// Those that are damaged, of another interpretation, or of an older version.
fn stale_caches(store: &Store) -> Result<Vec<Cache<'_>>> {
    let identity = store.repo.interpreted(|view| Ok::<_, crate::Error>(cache::identity(view)))?;
    // Without the lock, one in the middle of a checkpoint would look damaged.
    let is_stale = |cache: &Cache| {
        cache.exists()
            && cache.read(&identity).is_none()
            && cache.lock(Wait::No).is_some_and(|_lock| cache.read(&identity).is_none())
    };
    let own = [Cache::of_tasks(store), Cache::of_commits(store), Cache::of_reviews(store)]
        .into_iter()
        .filter(is_stale);
    Ok(own.chain(Cache::older(store)).collect())
}

/// Files that have the name of a temporary file of ours, and the logs of old runs.
fn abandoned_files(store: &Store) -> Vec<PathBuf> {
    let is_temporary = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp_obj_"))
    };
    let runs = files(&store.local().path(super::run_log::FOLDER));
    let all = files(&store.local().cache_dir()).chain(files(&store.local().path("")));
    let temporaries = all.filter(|path| is_temporary(path) && os::is_older(path, ABANDONED_AFTER));
    temporaries.chain(runs.filter(|path| os::is_older(path, RUNS_KEPT_FOR))).collect()
}
