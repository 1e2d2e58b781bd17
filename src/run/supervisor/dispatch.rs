//! Giving what is due to a thread.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::queue::{Survey, Work};
use super::{Batch, LOOK_AGAIN, Main, Running, Supervisor};
use crate::Result;
use crate::git::Oid;
use crate::land::LONGEST_WAIT;
use crate::model::TaskId;
use crate::model::attempt::Role;
use crate::model::stage::Stage;
use crate::model::text::headline;
use crate::os::Cancellation;
use crate::run::job::{Job, Message};
use crate::run::lander::{self, Lacks};
use crate::run::news::{AgentStatus, RunEventKind, StoppedBy};
use crate::run::{choice, reviewer, worker};
use crate::store::index::Row;

/// Beyond a few, agents start this far apart. Many that start together also end together, and
/// then all wait for the same cores.
pub const PACE: Duration = Duration::from_millis(400);
const UNPACED: usize = 4;
/// After this, what failed for a reason outside the repository is tried again.
const RETRY: Duration = Duration::from_mins(10);

impl Supervisor<'_, '_> {
    /// Begins all that it can. Says whether anything is left that will be due without a person.
    pub(super) fn dispatch(&mut self) -> Result<bool> {
        self.look_after_agents();
        // Two clones may each have landed one of a heading's last tasks.
        self.tasks.settle()?;
        let trunk = self.tasks.trunk(self.crew.remote.as_deref(), None)?;
        let mut survey =
            Survey { tasks: choice::tasks_of(&self.tasks, self.crew)?, trunk, is_pending: false };
        self.take_stock(&survey);
        if self.remote.is_lost() {
            return Ok(true);
        }
        let obstacle = self.fill_slots(&mut survey)?;
        let tests_main = obstacle == Some(Idle::MainUntested);
        self.start_lander(&mut survey, tests_main)?;
        let is_waiting = survey.is_pending || (self.crew.remote.is_some() && self.remote.is_behind);
        if self.running.is_empty() && self.landing.is_none() && !is_waiting {
            self.conclude(obstacle);
        }
        Ok(is_waiting)
    }

    fn take_stock(&mut self, survey: &Survey) {
        let unclosed = BTreeSet::from_iter(survey.tasks.iter().map(|(row, _)| row.id));
        // Another machine may have landed what has a worktree here.
        self.has_chores |= self.crew.lands && !self.unclosed.is_subset(&unclosed);
        self.seen.extend(&unclosed);
        self.unclosed = unclosed;
        let waits = |row: &Row| {
            matches!(self.refusal_of(row), Some(Lacks::Approval | Lacks::Main | Lacks::Person))
        };
        let idle = survey.tasks.iter().filter(|(row, _)| !self.running.contains_key(&row.id));
        self.waiting =
            idle.filter(|(row, summary)| summary.waiting().is_some() || waits(row)).count();
        if let Main::Failing { tip, at, .. } = self.main
            && (tip != survey.trunk.base || at.elapsed() > RETRY)
        {
            self.main = Main::Untested;
        }
    }

    pub(super) fn refusal_of(&self, row: &Row) -> Option<&Lacks> {
        self.refusals.get(&row.id).filter(|it| it.revision == row.tip).map(|it| &it.kind)
    }

    /// Nothing runs, and nothing will come due by itself.
    fn conclude(&mut self, obstacle: Option<Idle>) {
        match (obstacle, &self.main) {
            (Some(Idle::Doubt(message)), _) => self.halt(StoppedBy::Agent, message),
            (Some(Idle::Budget), _) => self.halt(StoppedBy::Budget, "its budget is spent"),
            (_, Main::Failing { why, .. }) if !self.options.watch => {
                self.halt(StoppedBy::MainRed, why.clone())
            }
            _ => {}
        }
    }

    /// Returns what keeps a slot empty while there is work for it.
    fn fill_slots(&mut self, survey: &mut Survey) -> Result<Option<Idle>> {
        while self.running.len() < self.options.jobs {
            let Some(work) = self.next_work(survey)? else { break };
            if self.running.len() >= UNPACED && self.last_start.elapsed() < PACE {
                (self.is_pacing, survey.is_pending) = (true, true);
                break;
            }
            let (role, task) = match &work {
                Work::Attempt(it) => (Role::Worker, &it.task),
                Work::Review(task) => (Role::Reviewer, task),
            };
            let needs_agent = role == Role::Reviewer || worker::needs_agent(&task.state, self.crew);
            if let Some(idle) =
                self.why_idle(survey).filter(|it| needs_agent || !matches!(it, Idle::Doubt(_)))
            {
                survey.is_pending |= idle == Idle::RateLimit;
                return Ok(Some(idle));
            }
            let Some(lock) = self.tasks.store.runs().try_take(task.id)? else {
                survey.is_pending = true;
                break;
            };
            let free_slots = self.options.jobs - self.running.len();
            let share =
                match self.budget.as_mut().filter(|_| needs_agent).map(|it| it.promise(free_slots))
                {
                    Some(None) => return Ok(Some(Idle::Budget)),
                    share => share.flatten(),
                };
            self.last_start = Instant::now();
            let (id, title) = (task.id, headline(&task.state.brief.title, 100));
            let status = AgentStatus {
                task: id,
                title,
                step: String::new(),
                time: Duration::ZERO,
                cost_usd: None,
            };
            let (cancellation, crew, messages) =
                (Cancellation::default(), self.crew, self.sender.clone());
            let (began, since, is_begun) =
                (Instant::now(), self.tasks.now(), !task.state.record.work.is_empty());
            self.running.insert(
                id,
                Running {
                    role,
                    status,
                    spent: task.state.record.usage().unwrap_or_default(),
                    began,
                    since,
                    is_begun,
                    cancellation: cancellation.clone(),
                    share,
                },
            );
            self.scope.spawn(move || {
                let job =
                    Job { crew, role, task: id, lock, cancellation, budget_usd: share, messages };
                let outcome = match (work, &crew.reviewer) {
                    (Work::Attempt(assignment), _) => worker::work(&job, assignment),
                    (Work::Review(_), agent) => {
                        reviewer::review(&job, agent.as_ref().unwrap_or(&crew.worker))
                    }
                };
                let Job { lock, messages, .. } = job;
                // A child that another thread has just forked holds a copy for a moment.
                lock.unlock().ok();
                messages.send(Message::Done(id, outcome)).ok();
            });
        }
        Ok(None)
    }

    fn why_idle(&mut self, survey: &Survey) -> Option<Idle> {
        let main = &survey.trunk.main;
        // Its commits would get into each branch that is restacked, and none could be submitted.
        if main.is_local_set_aside && matches!(self.main, Main::Passing) {
            let why = format!(
                "the local {} has commits that {} lacks; push them, or take them off it",
                main.branch, main.name
            );
            self.note_failing(survey.trunk.base, why);
        }
        let doubt = self
            .crew
            .agents()
            .zip(&self.health)
            .find_map(|(agent, health)| Some(format!("{} {}", agent.name, health.doubt()?)));
        match self.main {
            _ if doubt.is_some() => doubt.map(Idle::Doubt),
            Main::Untested => Some(Idle::MainUntested),
            Main::Failing { .. } => Some(Idle::MainFailing),
            Main::Passing => (!self.rate_limit.is_over()).then_some(Idle::RateLimit),
        }
    }

    pub(super) fn note_failing(&mut self, tip: Oid, why: String) {
        if !std::mem::replace(&mut self.told_of_main, true) {
            self.tell(RunEventKind::Halted, None, why.clone());
        }
        self.main = Main::Failing { tip, why, at: Instant::now() };
    }

    fn start_lander(&mut self, survey: &mut Survey, tests_main: bool) -> Result<()> {
        if self.landing.is_some() {
            return Ok(());
        }
        let (main, mut offered) = (survey.trunk.base, BTreeMap::<TaskId, Oid>::new());
        for (row, _) in
            survey.tasks.iter().filter(|(row, _)| row.brief.stage == Some(Stage::Submitted))
        {
            let is_answered = self.refusals.get(&row.id).is_some_and(|it| {
                let retry = if it.kind == Lacks::Main { LOOK_AGAIN } else { RETRY };
                (it.revision, it.main) == (row.tip, main) && it.at.elapsed() < retry
            });
            // A sync hears when that is over, and so ends this answer.
            survey.is_pending |= self
                .refusals
                .get(&row.id)
                .is_some_and(|it| it.kind == Lacks::Host && it.since.elapsed() < LONGEST_WAIT);
            let is_busy =
                self.running.contains_key(&row.id) || self.tasks.store.runs().is_at(row.id);
            if is_answered || is_busy || row.brief.stuck.is_some() {
                continue;
            }
            let task = self.tasks.store.index(|index| index.snapshot(row.id))?;
            if !self.needs_review(&task)
                && !choice::needs_work(&self.tasks, self.crew, &task, false)?
            {
                offered.insert(row.id, row.tip);
            }
        }
        if offered.is_empty() && !tests_main && !self.has_chores {
            return Ok(());
        } else if !self.lander_errors.is_over() {
            survey.is_pending = true;
            return Ok(());
        }
        let (among, cancellation) =
            (Vec::from_iter(offered.keys().copied()), Cancellation::default());
        self.landing =
            Some(Batch { offered, main, step: String::new(), cancellation: cancellation.clone() });
        self.has_chores = false;
        let (crew, messages) = (self.crew, self.sender.clone());
        self.scope.spawn(move || {
            let landing = lander::land(crew, among, tests_main, cancellation, &messages);
            messages.send(Message::Landed(landing.map(Box::new))).ok();
        });
        Ok(())
    }
}

/// Why a slot stays empty.
#[derive(PartialEq)]
enum Idle {
    /// With what is wrong with the agent.
    Doubt(String),
    MainUntested,
    MainFailing,
    RateLimit,
    Budget,
}
