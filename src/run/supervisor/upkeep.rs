//! Keeping up with the remote, and keeping the claims of those at work alive.

use std::time::{Duration, Instant};

use super::{Setback, Supervisor};
use crate::model::attempt::Role;
use crate::model::{State, TaskId};
use crate::os::OrLog as _;
use crate::pulls::Pulls;
use crate::run::choice;
use crate::run::crew::LEASE;
use crate::run::health::pause_after;
use crate::run::news::RunEventKind;
use crate::store::index::Link;
use crate::sync::{PullRequestProblem, SyncOptions};
use crate::tasks::Tasks;
use crate::tasks::write::{Subject, Target};
use crate::{Code, Result};

const SOONEST: Duration = Duration::from_secs(1);
/// While the run waits for another, and while it does not.
const PATIENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(30)];
/// Between looks at the pull requests. With a second more for each, a run takes about a quarter of
/// what GitHub allows a user.
const PAGES_PAUSE: Duration = Duration::from_secs(5);
/// With the pauses between them, about two hours.
const MOST_FAILURES: u32 = 16;

/// How things stand with the remote.
pub struct Contact {
    last: Instant,
    /// It grows while nothing is new.
    interval: Duration,
    /// Whether the run has written something since.
    pub is_behind: bool,
    failures: Setback,
    /// When to look at the pull requests next.
    pages_due: Instant,
}

impl Contact {
    pub fn new() -> Self {
        Self {
            last: Instant::now(),
            interval: SOONEST,
            is_behind: false,
            failures: Setback::default(),
            pages_due: Instant::now() + PAGES_PAUSE,
        }
    }

    pub fn is_lost(&self) -> bool {
        self.failures.times > 0
    }
}

/// Tasks first, since their code is pushed before them.
pub fn exchange(tasks: &Tasks, remote: &str) -> Result<()> {
    tasks.sync(&SyncOptions::default())?;
    tasks.fetch_code(remote)
}

/// For tasks that have just been synced. Returns what could not be done for single ones.
pub fn follow_pages(tasks: &Tasks) -> Result<Vec<PullRequestProblem>> {
    let Some(pulls) = Pulls::of(tasks)? else { return Ok(Vec::new()) };
    pulls.follow(&|_| true)?;
    let report = pulls.take_report();
    if !report.heard.is_empty() {
        tasks.sync(&SyncOptions::default())?;
    }
    Ok(report.problems)
}

impl Supervisor<'_, '_> {
    fn follow_pages_if_due(&mut self) -> Result<()> {
        if Instant::now() < self.remote.pages_due {
            return Ok(());
        }
        for problem in follow_pages(&self.tasks)?.iter().map(ToString::to_string) {
            if self.warnings.insert(problem.clone()) {
                self.tell(RunEventKind::Note, None, problem);
            }
        }
        let pages = self.tasks.store.index(|index| index.linked_tasks(Link::Followed, ""))?.len();
        self.remote.pages_due = Instant::now() + PAGES_PAUSE + Duration::from_secs(pages as u64);
        Ok(())
    }

    /// Syncs if it is time to, and says whether it did.
    pub(super) fn keep_in_touch(&mut self, is_waiting: bool) -> bool {
        let (Some(remote), contact) = (&self.crew.remote, &self.remote) else { return false };
        let is_idle = self.running.is_empty() && self.landing.is_none();
        let interval = match contact.is_behind {
            true if is_idle => Duration::ZERO,
            true => SOONEST,
            false => contact.interval.min(PATIENCE[usize::from(!is_waiting)]),
        };
        if contact.last.elapsed() < interval || !contact.failures.is_over() {
            return false;
        }
        let (before, was_lost) = (self.version().ok(), contact.is_lost());
        let outcome = exchange(&self.tasks, remote).and_then(|()| self.follow_pages_if_due());
        let interval =
            if self.version().ok() == before { (interval * 2).max(SOONEST) } else { SOONEST };
        let contact = &mut self.remote;
        (contact.last, contact.interval) = (Instant::now(), interval);
        match outcome {
            Ok(()) => (contact.is_behind, contact.failures) = (false, Setback::default()),
            Err(error)
                if error.code() == Code::Cancelled || contact.failures.times >= MOST_FAILURES =>
            {
                self.fail(&error);
            }
            Err(error) => {
                contact.failures.times += 1;
                contact.failures.pause(pause_after(contact.failures.times));
                if !was_lost {
                    self.tell(RunEventKind::Halted, None, format!("{error}; it will try again"));
                }
            }
        }
        true
    }

    /// Stops each agent whose task somebody has taken away, and renews the claims of the others.
    pub(super) fn look_after_agents(&self) {
        for (&task, running) in &self.running {
            let state = match self.tasks.store.index(|index| index.snapshot(task)) {
                Ok(task) => task.state,
                Err(error) => {
                    if error.code() == Code::NotFound {
                        running.cancellation.cancel();
                    }
                    continue;
                }
            };
            let claim =
                state.brief.claim_at(self.tasks.now()).filter(|_| running.role == Role::Worker);
            // The claim of a run that has ended is there until the thread has released it.
            let is_taken = claim.is_some_and(|it| {
                it.holder.run() != Some(&self.crew.name) && it.at > running.since
            });
            let is_halted = choice::is_halted(&self.tasks, &state).unwrap_or(false);
            if is_taken || is_halted || state.brief.closure.is_some() {
                running.cancellation.cancel();
            } else {
                self.renew(task, &state).or_log("renewing a claim");
            }
        }
    }

    fn renew(&self, task: TaskId, state: &State) -> Result<()> {
        let (now, half) = (self.tasks.now(), LEASE.as_millis() as i64 / 2);
        let claim =
            state.brief.claim.as_deref().filter(|it| it.holder.run() == Some(&self.crew.name));
        let Some(claim) = claim.filter(|it| it.at.plus_millis(half) <= now) else { return Ok(()) };
        let mut transaction = self.tasks.transaction()?;
        transaction.actor = claim.holder.clone();
        let renewal = |step: &crate::tasks::write::Step| {
            let claim = step.state.brief.claim.iter().filter(|it| it.id == claim.id);
            Ok(claim.map(|it| it.renewal(step.now).into()).collect())
        };
        transaction.append(&Target::current(), |_| Ok(Subject::Existing(task)), renewal).map(drop)
    }
}
