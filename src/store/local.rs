//! Our files under `<common git dir>/workit/`. Damage to one never stops a read or a write.
//!
//! The TypeScript workit keeps `store.json`, `tasks/`, `checkouts/`, `blobs/`, `keys/` and
//! `legacy/` in the same folder. None of our names may be one of those.

use std::path::PathBuf;

use super::Store;

impl Store {
    pub fn local_path(&self, name: &str) -> PathBuf {
        self.repo.common_dir.join("workit").join(name)
    }

    /// Where everything can be deleted at any moment with no change to any answer.
    pub fn cache_dir(&self) -> PathBuf {
        self.local_path("cache")
    }

    /// Empty if the file is missing or unreadable.
    pub fn read_local(&self, name: &str) -> String {
        std::fs::read_to_string(self.local_path(name)).unwrap_or_default()
    }

    /// Replaces the file, or removes it if there is nothing to keep. A failure costs only the
    /// convenience that the file gives.
    pub fn write_local(&self, name: &str, text: &str) {
        let path = self.local_path(name);
        let _ = match text {
            "" => std::fs::remove_file(path),
            text => self.repo.disk.unsynced().replace(&path, text.as_bytes()),
        };
    }
}
