//! From finished work to main.

use super::Workit;
use crate::land::{Land, LandReport};
use crate::tasks::{SubmitReport, Target};
use crate::{Result, land};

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
}
