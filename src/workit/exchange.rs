//! Bringing work in, and taking it out.

use std::collections::BTreeSet;

use super::Workit;
use crate::Result;
use crate::exchange::{self, Import, ImportReport};
use crate::pulls;
use crate::store::index::Unreadable;
use crate::sync::{Direction, SyncOptions, SyncReport};

impl Workit {
    /// Imports another tool's tasks, or an export. Ids derive from the source, so importing twice
    /// writes nothing, a newer source adds only what changed, and an older one undoes nothing.
    ///
    /// ```
    /// use git_workit::{Import, Input, System};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let issues = br#"{"id":"bd-7","title":"Cache lookups","created_at":"2026-01-01T00:00:00Z"}"#;
    /// let import = Import::new(System::Beads, Input::Bytes(issues));
    /// assert_eq!(workit.import(&import)?.imported, 1);
    /// assert_eq!(workit.import(&import)?.unchanged, 1);
    /// assert_eq!(workit.show(Some("bd-7"))?.title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn import(&self, import: &Import) -> Result<ImportReport> {
        self.tasks.environment().expect_outside_run("import tasks")?;
        let (mut report, boxes) = exchange::import(&self.tasks.store, import)?;
        if !import.dry_run && import.system == exchange::System::Markdown {
            self.tasks.settle()?;
        }
        report.ticked = boxes.map(|it| it.tick(&self.tasks.store, import.dry_run)).transpose()?;
        Ok(report)
    }

    /// Gives `write` each task's raw log as JSON Lines, until it returns false. Returns the tasks
    /// that were left out because they cannot be read. A log of over 16 MiB comes in pieces.
    pub fn export(&self, write: impl FnMut(&str) -> bool) -> Result<Vec<Unreadable>> {
        exchange::export(&self.tasks.store, write)
    }

    /// Exchanges tasks with a remote. A task that cannot go through is named in the report, and
    /// the rest still go. Nothing changes but task refs, unless main's rules name a forge: then
    /// it also fetches the branches, and brings tasks and their pull requests in step.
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
        if options.direction != Direction::Fetch && !options.dry_run {
            self.tasks.note_new_commits();
        }
        let mut report = self.tasks.sync(options)?;
        if options.direction != Direction::Both || options.dry_run {
            return Ok(report);
        }
        report.pull_requests = pulls::follow(&self.tasks, options.remote.as_deref(), &|_| true)?;
        let has_heard = report.pull_requests.as_ref().is_some_and(|it| !it.heard.is_empty());
        // Two clones may each have closed one of a heading's last tasks.
        if self.tasks.settle()? || has_heard {
            let later = self.tasks.sync(options)?;
            report.pushed_tasks = union(report.pushed_tasks, later.pushed_tasks);
            report.published_to = union(report.published_to, later.published_to);
            (report.pushed, report.rejected) = (report.pushed_tasks.len(), later.rejected);
        }
        Ok(report)
    }
}

fn union<T: Ord>(first: Vec<T>, second: Vec<T>) -> Vec<T> {
    BTreeSet::from_iter(first.into_iter().chain(second)).into_iter().collect()
}
