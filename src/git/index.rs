//! Which files a checkout's index tracks.

use std::path::Path;

use super::{BStr, Error, Oid, Repo, Result};

/// The index of one checkout.
pub struct Tracked(gix::index::File);

impl Tracked {
    /// The blob that is staged at `path`, if git tracks that.
    pub fn blob(&self, path: &BStr) -> Option<Oid> {
        self.0.entry_range(path).map(|stages| self.0.entries()[stages.start].id)
    }
}

impl Repo {
    /// Of the checkout whose git folder this is.
    pub fn tracked_in(&self, git_dir: &Path) -> Result<Tracked> {
        read(&git_dir.join("index"), self.hash()).map(Tracked)
    }
}

/// A missing index is an empty one.
pub(super) fn read(path: &Path, hash: gix::hash::Kind) -> Result<gix::index::File> {
    let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
    let length = std::fs::metadata(path).map_or(u64::MAX, |index| index.len());
    if length < 12 + hash.len_in_bytes() as u64 {
        return Err(Error::unreadable(path.display(), "it is too short to be an index"));
    }
    gix::index::File::at_or_default(path, hash, true, options)
        .map_err(|error| Error::unreadable(path.display(), error))
}
