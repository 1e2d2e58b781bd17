//! `gc`: all of the upkeep at once, with the sizes before and after.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::Store;
use super::cache_file::{CacheFile, Opened};
use super::packs::OwnObjects;
use crate::Result;

/// A temporary file this old has no live writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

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
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn bytes(path: PathBuf) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

pub fn collect(store: &Store, dry_run: bool) -> Result<Collected> {
    let before = sizes(store);
    let leftovers = leftovers(store)?;
    if !dry_run {
        store.repo.check_writable()?;
        let writer = store.writer()?;
        // Clears any lock of ours that would stop git from packing.
        store.tasks().clear_abandoned_locks()?;
        store.tasks().pack()?;
        writer.pack_objects(&OwnObjects::new(store).loose(), true)?;
        leftovers.iter().for_each(|path| drop(std::fs::remove_file(path)));
        store.index(|_| Ok(()))?;
    }
    Ok(Collected {
        before,
        after: if dry_run { before } else { sizes(store) },
        removed: leftovers.len(),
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

fn leftovers(store: &Store) -> Result<Vec<PathBuf>> {
    let identity = store.repo.interpreted(|view| Ok::<_, crate::Error>(view.identity()))?;
    let is_temporary = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp_"))
    };
    let is_old = |path: &PathBuf| {
        path.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
    };
    let is_stale = |path: &PathBuf| match CacheFile::open(path) {
        Opened::Usable(file) => !file.is_of(&identity),
        Opened::Busy => false,
        Opened::Unusable => true,
    };
    let caches = files(&store.local().cache_dir())
        .filter(|path| if is_temporary(path) { is_old(path) } else { is_stale(path) });
    Ok(caches
        .chain(files(&store.local().path("")).filter(|path| is_temporary(path) && is_old(path)))
        .collect())
}
