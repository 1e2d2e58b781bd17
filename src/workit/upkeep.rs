//! Looking after the store.

use super::Workit;
use crate::Result;
use crate::store::doctor::{self, Diagnosis};
use crate::store::gc::{self, Collected};

impl Workit {
    /// Checks every log, ref, lock and cache, and the settings that can destroy tasks. With `fix`
    /// it mends what it can, and never discards an event.
    ///
    /// ```
    /// use git_workit::NewTask;
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let task = workit.add(&NewTask::new("Cache lookups"))?;
    /// sh(&format!("git update-ref -d refs/workit/tasks/{}", task.id));
    /// assert_eq!(workit.doctor(true)?.fixed[0].task, Some(task.id));
    /// assert_eq!(workit.summaries(&[task.id])?.len(), 1);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn doctor(&self, fix: bool) -> Result<Diagnosis> {
        let mut diagnosis = doctor::diagnose(&self.tasks.store, fix)?;
        crate::rules::diagnose(&self.tasks.store, &mut diagnosis);
        if let Some(top) = self.tasks.top() {
            crate::setup::hosts::diagnose(&self.tasks.store, top, &mut diagnosis);
        }
        Ok(diagnosis)
    }

    /// Packs task refs and objects, and drops stale caches. It is safe beside writers, removes no
    /// object, and is never needed: writes do the same as they go.
    pub fn gc(&self, dry_run: bool) -> Result<Collected> {
        gc::collect(&self.tasks.store, dry_run)
    }
}
