//! Taking tasks up, in this checkout or in a worktree of their own.

use super::Workit;
use crate::model::Task;
use crate::tasks::{ClaimOptions, EarlierWork, NewTask, Target};
use crate::worktrees::{HandOut, Preparation, PruneReport};
use crate::{Result, worktrees};

impl Workit {
    /// Takes a lease on a task. It makes the task active, and binds it here if this checkout has
    /// no task; release or lapse undoes both.
    ///
    /// ```
    /// use git_workit::{ClaimOptions, Close, NewTask, Query, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let schema = workit.add(&NewTask::new("Add the table"))?;
    /// let mut cache = NewTask::new("Cache lookups");
    /// cache.needs = vec![schema.id.to_string()];
    /// workit.add(&cache)?;
    ///
    /// let mut options = ClaimOptions::default();
    /// options.next = Some(Query::default());
    /// assert_eq!(workit.claim(&Target::current(), &options)?.id, schema.id);
    /// workit.close(&Target::current(), &Close::default())?;
    /// assert_eq!(workit.ready(&Query::default())?.tasks[0].title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn claim(&self, target: &Target, options: &ClaimOptions) -> Result<Task> {
        self.tasks.when_ready(options, || self.tasks.claim(target, options))
    }

    /// Ends this actor's claim, or with `force` anyone's.
    pub fn release(&self, target: &Target, force: bool) -> Result<Task> {
        self.tasks.release(target, force)
    }

    /// The other branches that the task was worked on, the latest first, and those of its needs
    /// that are closed and have not landed.
    pub fn earlier_work(&self, task: &Task) -> Result<Vec<EarlierWork>> {
        self.tasks.earlier_work(task)
    }

    /// As [`Self::start`], on a new branch from main, in a new worktree. A failure leaves neither.
    pub fn start_in_worktree(&self, new: &NewTask, how: Preparation) -> Result<HandOut> {
        self.tasks.environment().expect_outside_run("take another task")?;
        worktrees::start_in_worktree(&self.tasks, new, how)
    }

    /// As [`Self::claim`], in a worktree of the task's own. A task that has a branch is resumed on
    /// it, and any other gets a new one from main. A failure leaves nothing half made.
    ///
    /// With [`ClaimOptions::next`] it takes returned and lapsed work first, passes over a task whose
    /// needs are not on main, and prefers one whose scope no live claim touches.
    pub fn claim_in_worktree(
        &self,
        target: &Target,
        options: &ClaimOptions,
        how: Preparation,
    ) -> Result<HandOut> {
        self.tasks.environment().expect_outside_run("take another task")?;
        self.tasks
            .when_ready(options, || worktrees::claim_in_worktree(&self.tasks, target, options, how))
    }

    /// Closes the submitted tasks whose work has reached main by any road, then removes the local
    /// branches that a task had or `land` landed, with their worktrees. Ignored files are [set aside](SetAside).
    pub fn prune(&self, dry_run: bool) -> Result<PruneReport> {
        self.tasks.environment().expect_outside_run("prune")?;
        let closed = crate::land::close_landed_tasks(&self.tasks, dry_run)?;
        worktrees::prune(&self.tasks, closed, None, dry_run)
    }
}
