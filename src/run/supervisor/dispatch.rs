//! Giving what is due to a thread.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::{Batch, LOOK_AGAIN, Main, Running, Supervisor};
use crate::Result;
use crate::git::Oid;
use crate::model::attempt::Role;
use crate::model::stage::Stage;
use crate::model::text::headline;
use crate::model::{Summary, TaskId};
use crate::os::Cancellation;
use crate::run::job::{Job, Message};
use crate::run::lander::{self, Refused};
use crate::run::news::{AgentStatus, RunEventKind, StoppedBy};
use crate::run::stacking::Stacking;
use crate::run::worker::{self, Assignment};
use crate::run::{choice, reviewer};
use crate::store::LoadedTask;
use crate::store::index::Row;
use crate::tasks::Trunk;
use crate::worktrees::{best_to_hand_out, claimed_scopes};

/// After this, what failed for a reason outside the repository is tried again.
const RETRY: Duration = Duration::from_mins(10);

/// One look at the run's tasks.
struct Survey {
    tasks: Vec<(Row, Summary)>,
    trunk: Trunk,
    /// Whether something is due that cannot be begun yet, and needs no person.
    is_pending: bool,
}

enum Work {
    Attempt(Assignment),
    Review(LoadedTask),
}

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
            matches!(
                self.refusal_of(row),
                Some(Refused::ForApproval | Refused::ForMain | Refused::ForPerson)
            )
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

    fn refusal_of(&self, row: &Row) -> Option<&Refused> {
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

    /// Reviews first, then begun work, then new work, and last what can only be stacked. A task on
    /// which the agent has just failed at once waits until no other is left.
    fn next_work(&self, survey: &mut Survey) -> Result<Option<Work>> {
        for is_retry in [false, true] {
            let is_free = |(row, summary): &&(Row, Summary)| {
                let has_failed = self.health.iter().any(|it| it.suspects(row.id));
                let is_offered =
                    self.landing.as_ref().is_some_and(|it| it.offered.contains_key(&row.id));
                has_failed == is_retry
                    && !is_offered
                    && !self.running.contains_key(&row.id)
                    && !choice::is_held(row, summary)
            };
            let free = Vec::from_iter(survey.tasks.iter().filter(is_free));
            let mut is_pending = false;
            let work = self.choose(survey, &free, &mut is_pending)?;
            survey.is_pending |= is_pending;
            if work.is_some() {
                return Ok(work);
            }
        }
        Ok(None)
    }

    fn choose(
        &self,
        survey: &Survey,
        free: &[&(Row, Summary)],
        is_pending: &mut bool,
    ) -> Result<Option<Work>> {
        let (tasks, crew) = (&self.tasks, self.crew);
        let load = |row: &Row| tasks.store.index(|index| index.snapshot(row.id));
        let trouble = |task: &LoadedTask| match self
            .refusals
            .get(&task.id)
            .filter(|it| it.revision == task.tip)
        {
            Some(super::Refusal { kind: Refused::ForWork(trouble), .. }) => trouble.clone(),
            _ => Vec::new(),
        };
        let mut may_begin = |task: &LoadedTask| -> Result<bool> {
            if choice::is_halted(tasks, &task.state)? {
                return Ok(false);
            }
            let waits = !self.errors.get(&task.id).is_none_or(|it| it.is_over())
                || choice::is_anothers(tasks, crew, task)?;
            *is_pending |= waits;
            Ok(!waits)
        };
        for (row, _) in free.iter().filter(|(row, _)| row.brief.stage == Some(Stage::Submitted)) {
            let task = load(row)?;
            let trouble = trouble(&task);
            let needs_work = choice::needs_work(tasks, crew, &task, !trouble.is_empty())?;
            let needs_review = self.needs_review(&task);
            // Another run may have yet to push it.
            let is_due = needs_work || needs_review || worker::unfinished(&task.state).is_some();
            match is_due && may_begin(&task)? {
                true if needs_work => {
                    return Ok(Some(Work::Attempt(Assignment { task, base: None, trouble })));
                }
                true if needs_review => return Ok(Some(Work::Review(task))),
                _ => {}
            }
        }
        let mut suits = |task: &LoadedTask| {
            Ok(choice::needs_work(tasks, crew, task, false)?
                && may_begin(task)?
                && !choice::is_in_persons_worktree(tasks, task)?)
        };
        let unsubmitted = free.iter().filter(|(row, _)| row.brief.stage != Some(Stage::Submitted));
        let (ready, held): (Vec<_>, Vec<_>) =
            unsubmitted.partition(|(_, summary)| summary.held.is_none());
        let mut busy = tasks.store.index(|index| claimed_scopes(tasks, index))?;
        for &task in self.running.keys() {
            busy.extend(
                tasks.store.index(|index| index.snapshot(task)).map(|it| it.state.record.scope),
            );
        }
        let ready = ready.into_iter().map(|(row, _): &&(Row, Summary)| row);
        if let Some(task) =
            best_to_hand_out(tasks, ready, &survey.trunk, &busy, &mut suits, &mut BTreeMap::new())?
        {
            return Ok(Some(Work::Attempt(Assignment { task, base: None, trouble: Vec::new() })));
        }
        let is_base = |row: &&Row| self.refusal_of(row) == Some(&Refused::ForApproval);
        let bases = BTreeSet::from_iter(
            survey.tasks.iter().map(|(row, _)| row).filter(is_base).map(|it| it.id),
        );
        let held = if bases.is_empty() { &[] } else { &held[..] };
        let mut stacking = Stacking::on(tasks, bases);
        for (row, _) in held {
            let task = load(row)?;
            if let Some(base) = stacking.base_for(&task.state)?
                && suits(&task)?
            {
                return Ok(Some(Work::Attempt(Assignment {
                    task,
                    base: Some(base),
                    trouble: Vec::new(),
                })));
            }
        }
        Ok(None)
    }

    fn needs_review(&self, task: &LoadedTask) -> bool {
        let (record, known) = (&task.state.record, self.approved.get(&task.id));
        let is_known = record.submission.as_ref().is_some_and(|it| Some(&it.head) == known);
        self.crew.reviewer.is_some() && !is_known && !choice::is_approved(record)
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
                let retry = if it.kind == Refused::ForMain { LOOK_AGAIN } else { RETRY };
                (it.revision, it.main) == (row.tip, main) && it.at.elapsed() < retry
            });
            let is_busy = self.running.contains_key(&row.id)
                || self.tasks.store.runs().is_at(row.id) == Some(true);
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
