//! Exchanging tasks with a remote.

use super::Workit;
use crate::sync::{self, Direction, SyncOptions, SyncReport};
use crate::{Error, Result};

impl Workit {
    /// Exchanges tasks with a remote. A task that cannot go through is named in the report, and
    /// the rest still go. Nothing changes but task refs.
    ///
    /// ```
    /// use git_workit::{NewTask, SyncOptions};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.add(&NewTask::new("Cache lookups"))?;
    /// let report = workit.sync(&SyncOptions::default())?;
    /// assert_eq!((report.pushed, report.rejected.len()), (1, 0));
    /// assert_eq!(workit.status()?.unsynced, 0);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn sync(&self, options: &SyncOptions) -> Result<SyncReport> {
        if options.remote.as_deref() == Some("") {
            return Err(Error::invalid(
                "the remote's name is empty",
                "name one, or leave it out for the default",
            ));
        }
        let mut options = options.clone();
        // Git runs at the top of the checkout, but a path was typed here.
        if let Some(name) =
            options.remote.as_mut().filter(|name| !self.store.remotes().names().contains(name))
            && let Ok(path) = self.dir.join(&*name).canonicalize()
        {
            *name = path.to_string_lossy().into_owned();
        }
        sync::sync(&self.store, &options)
    }

    pub(super) fn fetch_tasks(&self, remote: &str) -> Result<()> {
        let (remote, direction) = (Some(remote.into()), Direction::Fetch);
        self.sync(&SyncOptions { remote, direction, ..SyncOptions::default() }).map(drop)
    }

    /// Whether tasks have come from a remote or gone to one, so that it is no surprise if more do.
    pub(super) fn shares_tasks(&self) -> bool {
        self.store.remotes().configured().is_some() || self.store.remote_tips().has_any()
    }
}
