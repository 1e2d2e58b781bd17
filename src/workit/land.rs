//! From finished work to main.

use super::Workit;
use crate::land::{Land, LandReport, Revert, RevertReport};
use crate::model::Task;
use crate::tasks::{SubmitReport, Target};
use crate::worktrees::{self, RestackReport};
use crate::{Result, land, pulls};

impl Workit {
    /// Says that a task's branch is finished and should land. It is refused while the checkout is
    /// dirty, or a check or a finding is in the way. The lease ends, and the task stays bound and
    /// unclosed, so that it is not handed out again and the tasks that need it go on waiting.
    ///
    /// ```
    /// use git_workit::{NewTask, ReviewOptions, Stage, Target};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git switch -qc greeting && echo hi >> README");
    /// workit.start(&NewTask::new("Greet"))?;
    /// assert!(workit.submit(&Target::current()).is_err());
    ///
    /// sh("git commit -qam Greet");
    /// assert_eq!(workit.submit(&Target::current())?.task.stage, Some(Stage::Submitted));
    /// assert_eq!(workit.review(&ReviewOptions::default())?.order(), ["greeting"]);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn submit(&self, target: &Target) -> Result<SubmitReport> {
        self.tasks.submit(target)
    }

    /// Tests the merge of branches with main, moves main to what has passed, and closes their tasks.
    /// A branch that conflicts or fails is returned with a finding, and the rest still land. It can
    /// be killed at any step, and running it again finishes the job.
    ///
    /// ```
    /// use git_workit::{Land, NewTask, Stage};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git switch -qc greeting && echo hi >> README && git commit -qam Greet");
    /// workit.start(&NewTask::new("Greet"))?;
    /// let report = workit.land(&Land::default())?;
    /// assert_eq!(report.landed[0].commit, Some(report.main));
    /// assert_eq!(workit.show(None)?.stage, Some(Stage::Landed));
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn land(&self, options: &Land) -> Result<LandReport> {
        land::land(&self.tasks, options)
    }

    /// Submits the reverse of a task's latest landing, as a task of its own. Once that has landed,
    /// the first is open again with the reason as a finding, and the tasks that need it wait.
    ///
    /// ```
    /// use git_workit::{Land, NewTask, Revert};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git switch -qc greeting && echo hi >> README && git commit -qam Greet");
    /// workit.start(&NewTask::new("Greet"))?;
    /// workit.land(&Land::default())?;
    /// workit.revert(&Revert::new("greeting", "Too informal"))?;
    /// let mut all = Land::default();
    /// all.all = true;
    /// workit.land(&all)?;
    /// assert_eq!(workit.show(None)?.findings[0].text, "It was reverted: Too informal");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn revert(&self, options: &Revert) -> Result<RevertReport> {
        land::revert(&self.tasks, options)
    }

    /// As [`Self::submit`], and then pushes its commit and syncs the tasks, so that a teammate can
    /// land it. It replaces only what the branch itself has had. If main's rules name a forge, it
    /// opens or updates the task's pull request.
    pub fn submit_and_push(&self, target: &Target) -> Result<SubmitReport> {
        pulls::submit(&self.tasks, target)
    }

    /// Moves a task's own commits onto its base's latest submission, or onto main once that base has
    /// landed or been stopped. With no name, this checkout's. A conflict is left for `git rebase`.
    pub fn restack(&self, task: Option<&str>) -> Result<RestackReport> {
        worktrees::restack(&self.tasks, task)
    }

    /// As [`Self::restack`], for each worktree whose base has changed, the lowest first.
    pub fn restack_all(&self) -> Result<RestackReport> {
        worktrees::restack_all(&self.tasks)
    }

    /// Lets a task land what it holds of the work of `base` as its own. Whoever did any of the work
    /// of either is refused.
    pub fn unlink(&self, target: &Target, base: &str, why: &str) -> Result<Task> {
        self.tasks.unlink(target, base, why)
    }
}
