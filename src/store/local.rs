//! Our files under `<common git dir>/workit/`. Damage to one never stops a read or a write.
//!
//! The TypeScript workit keeps `store.json`, `tasks/`, `checkouts/`, `blobs/`, `keys/` and
//! `legacy/` in the same folder. None of our names may be one of those.

use std::path::PathBuf;

use crate::git::Repo;
use crate::os::{self, OrLog as _};

#[derive(Clone, Copy)]
pub struct LocalFiles<'a> {
    repo: &'a Repo,
}

impl<'a> LocalFiles<'a> {
    pub(super) fn new(repo: &'a Repo) -> Self {
        Self { repo }
    }

    pub fn path(self, name: &str) -> PathBuf {
        self.repo.common_dir.join("workit").join(name)
    }

    /// Where everything can be deleted at any moment with no change to any answer.
    pub fn cache_dir(self) -> PathBuf {
        self.path("cache")
    }

    /// Empty if the file is missing or unreadable.
    pub fn read(self, name: &str) -> String {
        let bytes = os::read_if_present(&self.path(name)).or_log(name).flatten();
        String::from_utf8(bytes.unwrap_or_default()).or_log(name).unwrap_or_default()
    }

    /// Replaces the file, or removes it if there is nothing to keep. A failure costs only the
    /// convenience that the file gives.
    pub fn write(self, name: &str, text: &str) {
        let path = self.path(name);
        let written = match text {
            "" => os::remove_if_present(&path),
            text => self.repo.disk.unsynced().replace(&path, text.as_bytes()),
        };
        written.or_log(name);
    }
}
