//! Landing branches: main moves only to a commit that has passed main's own checks.
//!
//! [`lander`] goes in rounds. Each asks the gate ([`queue`]), builds a [`batch`] on main's tip,
//! has the [`tester`] try it in a [`scratch`] worktree, moves main ([`trunk`]), and writes what
//! happened into the tasks ([`record`]).

mod batch;
mod lander;
mod message;
mod queue;
mod record;
mod revert;
mod scratch;
mod tester;
mod trunk;
mod unpushed;

pub use record::close_landed_tasks;
pub use revert::{Revert, RevertReport, revert};
use std::collections::BTreeMap;
pub use tester::DEFAULT_TIMEOUT;

use serde::Serialize;

use crate::model::advice::{Advice, Site};
use crate::model::obstacle::Obstacle;
use crate::model::stage::LandStrategy;
use crate::model::{CommitId, TaskId, limits};
use crate::os::OrLog as _;
use crate::rules::Rules;
use crate::store::Waiter;
use crate::tasks::{Tasks, Trunk};
use crate::{Error, Result};
use tester::{Test, Tester};

/// How long to wait for a host's own checks.
pub const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_hours(1);

/// What to land, and how.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Land<'a> {
    /// Branches or tasks. With none, and without `all`, this checkout's branch.
    pub names: Vec<String>,
    /// Every submitted task, the longest waiting first.
    pub all: bool,
    /// The default is `workit.land.strategy`, else a merge.
    pub strategy: Option<LandStrategy>,
    /// Land on the remote's main. Tasks are synced too, if this clone has synced before.
    pub push: bool,
    /// With pull requests: wait for the host's own checks, up to an hour with nothing landing.
    pub wait: bool,
    /// Ask the gate and try the merges, but run no check and change nothing.
    pub dry_run: bool,
    /// Why one branch may pass its obstacles. Main's checks must still pass on its merge.
    pub waive: Option<String>,
    /// Told what is going on, a line at a time.
    pub progress: Option<&'a dyn Fn(&str)>,
    /// With `all`, only these.
    pub(crate) among: Option<Vec<TaskId>>,
    /// Each needs an approval, even where main asks for none.
    pub(crate) needs_approval: bool,
    /// A need that is not finished holds its task back, since nobody is there to be warned.
    pub(crate) waits_for_needs: bool,
}

/// What [`Workit::land`] did, or in a dry run would try.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct LandReport {
    /// Main's tip afterwards.
    pub main: CommitId,
    /// The branches that landed, in that order.
    pub landed: Vec<LandedBranch>,
    /// Those that did not.
    pub refused: Vec<RefusedBranch>,
    /// Those that a merge queue of the host's has. A later sync hears what becomes of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queued: Vec<QueuedBranch>,
    /// The names of those that were on main already, with their tasks closed.
    pub already_landed: Vec<String>,
    /// How many times a check was run.
    pub runs: usize,
    /// Whether what it landed has yet to be pushed to the remote's main.
    pub unpushed: bool,
    /// What went wrong beside the landing, or might.
    pub warnings: Vec<String>,
    /// What hooks and the remote printed as main moved, with secrets masked.
    pub output: String,
    /// What ended the work early, after some of it was done.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// A branch that has landed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LandedBranch {
    /// Its name.
    pub branch: String,
    /// Its task.
    pub task: Option<TaskId>,
    /// The branch that it landed on.
    pub onto: String,
    /// The commit of that branch that brought it in. A dry run makes none.
    pub commit: Option<CommitId>,
}

/// A branch that was handed over to the host's merge queue.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QueuedBranch {
    /// Its name.
    pub branch: String,
    /// Its task.
    pub task: Option<TaskId>,
    /// Its pull request's page.
    pub url: String,
}

/// A branch that has not landed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RefusedBranch {
    /// Its name.
    pub branch: String,
    /// Its task.
    pub task: Option<TaskId>,
    /// Why.
    #[serde(skip)]
    pub obstacles: Vec<Obstacle>,
    /// The same, each with what to do.
    #[serde(rename = "obstacles")]
    pub advice: Vec<Advice>,
}

impl RefusedBranch {
    fn new(branch: String, site: &Site, obstacles: Vec<Obstacle>) -> Self {
        Self { branch, task: site.task, advice: site.advise(&obstacles), obstacles }
    }
}

impl LandReport {
    /// Fails if the work ended early, or any branch was refused.
    pub fn verdict(&mut self) -> Result<()> {
        let names: Vec<_> = self.refused.iter().map(|it| it.branch.clone()).collect();
        let refusal = (!names.is_empty()).then(|| crate::error::Fault::NotLanded(names).into());
        self.failure.take().or(refusal).map_or(Ok(()), Err)
    }
}

pub fn land(tasks: &Tasks, options: &Land) -> Result<LandReport> {
    tasks.environment().expect_outside_run("land")?;
    if let Some(why) = &options.waive {
        limits::check_present("reason for the waiver", why)?;
        limits::check_chars("reason for the waiver", why, limits::SUMMARY_CHARS)?;
        if options.all || options.names.len() > 1 {
            return Err(Error::invalid("a waiver is for one branch", "name that branch alone"));
        }
    }
    let mut report = lander::land(tasks, options)?;
    let is_unpushed = |landed: &LandedBranch| {
        let tip = tasks.teams_tip(Some(&landed.onto)).or_log("finding main")?;
        Some(!unpushed::is_below(tasks, landed.commit.as_ref()?, tip))
    };
    let last_of_each: BTreeMap<_, _> = report.landed.iter().map(|it| (&it.onto, it)).collect();
    report.unpushed =
        !options.push && last_of_each.into_values().any(|it| is_unpushed(it) == Some(true));
    Ok(report)
}

/// What keeps main from passing its own checks, if anything does. A pass that is known is enough.
pub fn trouble_on_main(
    tasks: &Tasks,
    trunk: &Trunk,
    say: &dyn Fn(&str),
) -> Result<Option<Obstacle>> {
    let rules = Rules::of(&tasks.store, Some(&trunk.main))?;
    if let Some(flaw) = rules.flaw() {
        return Ok(Some(Obstacle::BrokenRules { reason: flaw.into() }));
    }
    let _lock = tasks.store.locks().take(record::LOCK, Waiter::default())?;
    let (mut tester, what) = (Tester::new(tasks, say), &trunk.main.branch);
    for test in Test::of_team(&rules)? {
        if tester.test(&rules, trunk.base, what, std::slice::from_ref(&test))?.is_err()
            && let Err(failure) = tester.test_again(&rules, trunk.base, what, Some(&test))?
        {
            return Ok(Some(failure.on_main()));
        }
    }
    Ok(None)
}
