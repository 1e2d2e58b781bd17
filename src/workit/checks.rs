//! Running checks, and their evidence.

use super::Workit;
use crate::checks::{Check, Checked, KeptEvidence, Report};
use crate::model::Task;
use crate::tasks::{Lock, Target};
use crate::{Result, checks};

impl Workit {
    /// Runs a command while holding this checkout, and returns its exit code. A `lock` inside the
    /// holder's command runs at once.
    ///
    /// ```
    /// use git_workit::Lock;
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let mut lock = Lock::default();
    /// lock.command = ["git", "rebase", "--quiet", "main"].map(String::from).into();
    /// assert_eq!(workit.lock(&lock)?, 0);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn lock(&self, lock: &Lock) -> Result<i32> {
        self.tasks.lock(lock)
    }

    /// The evidence whose id begins with `id`, in `task` or in any.
    pub fn evidence(&self, task: Option<&str>, id: &str) -> Result<KeptEvidence> {
        checks::evidence(&self.tasks, task, id)
    }

    /// Runs a command, with no shell and in a process group of its own, and records the result
    /// with a fingerprint of the content that it ran on. An interrupted run is no result.
    ///
    /// ```
    /// use git_workit::{Check, Close, Code, Freshness, Target};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let here = Target::current();
    /// workit.require(&here, "greets")?;
    /// let mut check = Check::default();
    /// check.name = "greets".into();
    /// check.command = ["grep", "hello", "README"].map(String::from).into();
    /// assert_eq!(workit.check(&here, &check)?.exit_code, 0);
    ///
    /// sh("echo goodbye > README");
    /// assert_eq!(workit.show(None)?.evidence[0].freshness, Freshness::Stale);
    /// let refused = workit.close(&here, &Close::default()).unwrap_err();
    /// assert_eq!(refused.code(), Code::RequirementsUnmet);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn check(&self, target: &Target, check: &Check) -> Result<Checked> {
        checks::check(&self.tasks, target, check)
    }

    /// The names that `workit.check.<name>` gives a command, sorted. A check that main requires is
    /// among them even if this checkout is older than that.
    pub fn configured_checks(&self) -> Result<Vec<String>> {
        checks::configured_checks(&self.tasks)
    }

    /// Records evidence that was reported, not observed. It goes stale like any other.
    pub fn report(&self, target: &Target, report: &Report) -> Result<Task> {
        checks::report(&self.tasks, target, report)
    }
}
