//! A check: a snapshot of the content, a run of the command, and a record of both in a task.

mod kept;
mod record;
mod report;
mod run;
mod snapshot;
mod tail;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use kept::KeptEvidence;
use record::{Destination, NewEvidence};
pub use report::Report;
pub(super) use run::cannot_run;
use snapshot::{Scopes, Snapshot};

use super::Workit;
use super::write::Target;
use crate::error::Fault;
use crate::model::evidence::Verdict;
use crate::model::{Task, limits};
use crate::os::OrLog;
use crate::store::CheckRule;
use crate::{Error, Result};

type Sink<'a> = &'a dyn Fn(&[u8]);

/// A check to run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Check<'a> {
    /// The requirement that it speaks to.
    pub name: String,
    /// The program and its arguments. The default is `workit.check.<name>`.
    pub command: Vec<String>,
    /// The files and folders that it covers. The default is the task's scope, else the one that
    /// main gives the check.
    pub scope: Vec<String>,
    /// After this long it is ended, and fails.
    pub timeout: Option<Duration>,
    /// Once this is set it is ended, and fails.
    pub cancel: Option<&'a AtomicBool>,
    /// Given its standard output as it comes.
    pub on_stdout: Option<Sink<'a>>,
    /// Given its standard error as it comes.
    pub on_stderr: Option<Sink<'a>>,
}

/// A check that was run and recorded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The task, with the new evidence.
    pub task: Task,
    /// The command's exit code: 124 if it ran out of time, 130 if it was cancelled.
    pub exit_code: i32,
}

impl Workit {
    /// Runs a command, with no shell and in a process group of its own, and records the result
    /// with a fingerprint of the content that it ran on. If the environment's cancellation ends
    /// it, nothing is recorded.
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
        let target = &target.writing(&["evidence"]);
        let top = self.top().ok_or(Fault::NoWorktree("check"))?;
        limits::check_name("name", &check.name)?;
        let rule = self.rule_for(&check.name);
        let mains = rule.command.as_ref().filter(|_| rule.is_mains);
        let configured = self.store.settings().check_command(&check.name)?.or(mains.cloned());
        let given = Some(&check.command).filter(|words| !words.is_empty());
        let Some(words) = given.or(configured.as_ref()) else {
            return Err(self.no_command(&check.name)?);
        };
        if let Some(earlier) = self.earlier_check(target)? {
            return Ok(earlier);
        }
        let Destination { target, scope } = self.destination(target, &check.scope)?;
        // The team's command means the same from any folder.
        let dir = if [configured.as_ref(), mains].contains(&Some(words)) { top } else { &self.dir };
        let scopes = if check.scope.is_empty() {
            Scopes::by_default(scope, &rule)
        } else {
            Scopes::exactly(scope)
        };

        let before = Snapshot::take(self.repo(), self.source_here()?, scopes)?;
        before.check_covers_files()?;
        let run = run::run(words, dir, check, self.environment())?;
        // The result is worth keeping even if the command left the checkout unreadable.
        let content = before.compare_with_now(self.repo()).or_log("fingerprint after a check");
        let expected = mains.or(configured.as_ref()).map(Vec::as_slice);
        let evidence = NewEvidence::observed(&check.name, &before, &run, expected, content);
        Ok(Checked { task: self.record_evidence(&target, &evidence)?, exit_code: run.exit_code })
    }

    /// The names that `workit.check.<name>` gives a command, sorted. A check that main requires is
    /// among them even if this checkout is older than that.
    pub fn configured_checks(&self) -> Result<Vec<String>> {
        let mut names = self.store.settings().configured_checks()?;
        for name in self.rules().or_log("main's rules").iter().flat_map(|rules| rules.required()) {
            let rule = self.rule_for(&name);
            let is_listed = names.iter().any(|listed| listed.eq_ignore_ascii_case(&name));
            names.extend((rule.is_mains && rule.command.is_some() && !is_listed).then_some(name));
        }
        names.sort_by_key(|name| name.to_lowercase());
        Ok(names)
    }

    /// Rules that cannot be read must not stop a check. The gate reports them.
    fn rule_for(&self, name: &str) -> CheckRule {
        self.rules()
            .and_then(|rules| rules.check(name, None))
            .or_log("main's rules")
            .unwrap_or_default()
    }

    fn no_command(&self, name: &str) -> Result<Error> {
        let known = self.configured_checks()?.join(", ");
        let known = if known.is_empty() { known } else { format!(", only for {known}") };
        Ok(Error::invalid(
            format!("there is no command for {name:?}{known}"),
            "give one after `--`, or set `workit.check.<name>`",
        ))
    }

    /// The result that is already recorded under the target's event id.
    fn earlier_check(&self, target: &Target) -> Result<Option<Checked>> {
        let Some(task) = self.show_earlier_attempt(target)? else { return Ok(None) };
        let earlier = task.evidence.iter().find(|evidence| Some(evidence.id) == target.event_id);
        let exit_code = earlier.map_or(1, |evidence| {
            evidence.exit_code.unwrap_or(i32::from(evidence.result != Verdict::Passed))
        });
        Ok(Some(Checked { task, exit_code }))
    }
}
