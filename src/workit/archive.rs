//! Moving closed tasks out of git's way, and back.

use std::time::Duration;

use super::Workit;
use crate::rules::Rules;
use crate::store::archive::{self, Archived};
use crate::{Error, Result};

/// How to archive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ArchiveOptions {
    /// How long a closed task must have been left alone. The default is 30 days; zero takes all.
    pub older_than: Duration,
    /// Count what would happen, and change nothing.
    pub dry_run: bool,
}

impl Default for ArchiveOptions {
    fn default() -> Self {
        Self { older_than: Duration::from_secs(30 * 24 * 3600), dry_run: false }
    }
}

impl Workit {
    /// Moves closed tasks under one ref. No answer changes, and a write gives a task its ref back.
    /// The next sync publishes the archive, and removes the refs that it covers from the remote.
    ///
    /// ```
    /// use git_workit::{ArchiveOptions, Close, NewTask, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let task = workit.add(&NewTask::new("Cache lookups"))?;
    /// workit.close(&Target::task(task.id), &Close::default())?;
    /// let mut options = ArchiveOptions::default();
    /// options.older_than = std::time::Duration::ZERO;
    /// assert_eq!(workit.archive(&options)?.archived_tasks, [task.id]);
    /// assert_eq!(workit.show(Some(&task.id.to_string()))?.title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn archive(&self, options: &ArchiveOptions) -> Result<Archived> {
        archive::archive(&self.tasks.store, options.older_than, options.dry_run)
    }

    /// Gives every archived task its ref back. Other clones do the same as they sync.
    pub fn restore_archive(&self, dry_run: bool) -> Result<Archived> {
        if Rules::current(&self.tasks.store)?.archive_age()?.is_some() {
            return Err(Error::invalid(
                "workit.archive is set, so the next sync would archive the tasks again",
                "first remove that setting, from main's `.gitworkit` or from git's config",
            ));
        }
        archive::restore(&self.tasks.store, dry_run)
    }
}
