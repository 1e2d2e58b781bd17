//! What follows from the threads' messages.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Main, Refusal, Setback, Supervisor};
use crate::error::Fault;
use crate::git::Oid;
use crate::model::attempt::{Exit, Exited, Role, Stuck};
use crate::model::obstacle::Obstacle;
use crate::model::text;
use crate::model::{CommitId, TaskId};
use crate::os::{Cancellation, OrLog as _};
use crate::review::Refusals;
use crate::run::health::{FailedStart, pause_after};
use crate::run::job::{Message, Trace};
use crate::run::lander::{Lacks, Landing};
use crate::run::news::{RunEventKind, StoppedBy, note_refusals};
use crate::store::Draft;
use crate::tasks::write::{Fallback, Target};
use crate::{Code, Error, Result};

/// How often the same thing may fail in a row, for a reason that is not an agent's.
const MOST_ERRORS: u32 = 3;
/// The same for a race, each of which has a winner.
const MOST_RACES: u32 = 50;
/// With the pauses between them, about seven hours. Some limits last five.
const MOST_RATE_LIMITS: u32 = 35;

impl Supervisor<'_, '_> {
    /// Says whether something else may be due now.
    pub(super) fn hear(&mut self, message: Message) -> bool {
        match message {
            Message::Event(kind, task, detail) => {
                if let (RunEventKind::Stuck, Some(task)) = (kind, task) {
                    self.health[Role::Worker as usize].note_stuck(task);
                }
                self.remote.is_behind |= kind == RunEventKind::Started;
                self.tell(kind, task, detail);
            }
            Message::Step(Some(task), step) => {
                self.running.get_mut(&task).into_iter().for_each(|it| it.status.step = step.clone())
            }
            Message::Step(None, step) => {
                self.landing.iter_mut().for_each(|it| it.step = step.clone())
            }
            Message::Cost(task, usd) => self
                .running
                .get_mut(&task)
                .into_iter()
                .for_each(|it| it.status.cost_usd = Some(usd)),
            Message::Exited(task, trace) => self.note_exit(task, trace),
            Message::Approved(task, head) => drop(self.approved.insert(task, head)),
            Message::Red(tip, obstacle) => self.note_red(tip, &obstacle),
            Message::Done(task, outcome) => {
                self.note_done(task, outcome);
                return true;
            }
            Message::Landed(landing) => {
                self.note_landing(landing);
                return true;
            }
        }
        false
    }

    fn note_exit(&mut self, task: TaskId, trace: Trace) {
        let Some(running) = self.running.get_mut(&task) else { return };
        let role = running.role;
        self.usage = self.usage.plus(trace.usage);
        (running.spent, running.status.cost_usd) = (running.spent.plus(trace.usage), None);
        if let Some((budget, share)) = self.budget.as_mut().zip(running.share.take()) {
            let spent = match trace.usage.cost_usd {
                cost if trace.is_over_budget => cost.filter(|&it| it > share),
                None if !trace.has_reached_model
                    && !trace.has_changed
                    && trace.exit != Exit::Normal =>
                {
                    Some(0.0)
                }
                cost => cost,
            };
            budget.settle(share, spent);
        }
        let health = &mut self.health[role as usize];
        let at_fault = match (trace.failed_start, trace.exit) {
            (Some(start), Exit::RateLimited) => {
                let at_fault = health.note_rate_limit(
                    start,
                    trace.has_changed || trace.usage.output_tokens > Some(0),
                );
                self.note_rate_limit();
                at_fault
            }
            (Some(start), _) => health.note_failure(start),
            (_, Exit::Stopped) => return,
            _ => {
                self.rate_limit.times = 0;
                health.note_work(trace.has_changed || role == Role::Reviewer)
            }
        };
        for FailedStart { task, exited, .. } in at_fault {
            self.write(role, task, Exited { exit: Exit::Crashed, ..exited }.into());
        }
    }

    fn write(&self, role: Role, task: TaskId, draft: Draft) {
        let tasks =
            self.crew.open_with(self.crew.environment_of(role, task, Cancellation::default()));
        let write = |tasks: crate::tasks::Tasks| {
            tasks.write(&Target::task(task), Fallback::Fail, |_| Ok(vec![draft.clone()]))
        };
        tasks.and_then(write).or_log("writing to a task");
    }

    fn note_rate_limit(&mut self) {
        if !self.rate_limit.is_over() {
            return;
        } else if self.rate_limit.times >= MOST_RATE_LIMITS {
            return self.halt(StoppedBy::Agent, "a rate limit has lasted for hours");
        }
        self.rate_limit.times += 1;
        let pause = pause_after(self.rate_limit.times);
        self.rate_limit.pause(pause);
        self.tell(
            RunEventKind::Note,
            None,
            format!(
                "no agent starts for {}, to let a rate limit pass",
                humantime::format_duration(pause)
            ),
        );
    }

    fn note_red(&mut self, tip: Oid, obstacle: &Obstacle) {
        if let (Obstacle::MainRed(_), Ok(Some(main))) = (obstacle, self.tasks.main()) {
            Refusals::note(&self.tasks.store, &main, tip, None, obstacle);
        }
        let why = format!("{obstacle}; {}\n{}", obstacle.hint(), obstacle.output());
        self.note_failing(tip, why.trim_end().into());
    }

    fn note_done(&mut self, task: TaskId, outcome: Result<()>) {
        let Some(running) = self.running.remove(&task) else { return };
        self.budget
            .iter_mut()
            .zip(running.share)
            .for_each(|(it, share)| it.settle(share, Some(0.0)));
        self.remote.is_behind = true;
        let error = match outcome {
            Ok(()) => {
                self.errors.remove(&task);
                return;
            }
            Err(_) if running.cancellation.is_cancelled() || self.crew.is_interrupted() => return,
            Err(error) => error,
        };
        let is_race = matches!(
            error.code(),
            Code::Busy
                | Code::RevisionConflict
                | Code::Claimed
                | Code::InvalidTransition
                | Code::NotFound
        );
        let setback = self.errors.entry(task).or_default();
        setback.times += 1;
        let (pause, most) = match error.code() {
            _ if is_race => (Duration::from_millis(200), MOST_RACES),
            Code::Remote => (pause_after(setback.times), MOST_ERRORS + 1),
            _ => (Duration::from_secs(1) * setback.times, MOST_ERRORS),
        };
        setback.pause(pause);
        let is_last = setback.times >= most;
        let is_everyones = match error.fault() {
            Fault::SettingsChanged => true,
            Fault::SetupFailed(_) => !running.is_begun,
            // A hook may refuse one branch, and take the others.
            Fault::CodeRemote { .. } => false,
            _ => error.code() == Code::ReadOnly || (error.code() == Code::Remote && is_last),
        };
        if is_everyones {
            self.fail(&error);
        } else if is_last {
            self.give_up(running.role, task, &error);
        } else if !is_race {
            self.tell(RunEventKind::Note, Some(task), format!("{error}; it will try again"));
        }
    }

    fn give_up(&mut self, role: Role, task: TaskId, error: &Error) {
        self.errors.remove(&task);
        self.lost_to_errors += 1;
        // Whatever it is, it is no one task's fault.
        if self.lost_to_errors > MOST_ERRORS {
            self.fail(error);
            return;
        }
        let why = format!("The run could not go on with it: {error}; {}", error.hint());
        self.write(role, task, Stuck { why: text::clip(&why, 1000).into() }.into());
        self.tell(RunEventKind::Stuck, Some(task), why);
    }

    fn note_landing(&mut self, landing: Result<Box<Landing>>) {
        let Some(batch) = self.landing.take() else { return };
        let Landing { mut report, main } = match landing {
            Ok(landing) => *landing,
            Err(error) => return self.note_lander_error(&error),
        };
        match main {
            Some((tip, Some(obstacle))) => self.note_red(tip, &obstacle),
            Some((_, None)) => {
                if let (Main::Failing { .. }, Ok(Some(main))) = (&self.main, self.tasks.main()) {
                    Refusals::note_green(&self.tasks.store, &main);
                }
                (self.main, self.told_of_main) =
                    (Main::Passing, self.told_of_main && self.is_set_aside())
            }
            None => {}
        }
        for warning in &report.warnings {
            if self.warnings.insert(warning.clone()) {
                self.tell(RunEventKind::Note, None, warning);
            }
        }
        let refusal = |task: &TaskId, kind, said: &str| {
            let (revision, at) = (*batch.offered.get(task)?, Instant::now());
            Some((
                *task,
                Refusal { revision, main: batch.main, at, since: at, kind, said: said.into() },
            ))
        };
        let mut refusals = Vec::new();
        if report.failure.is_none() {
            // It says nothing of a task whose branch it cannot find.
            refusals.extend(batch.offered.keys().filter_map(|task| refusal(task, Lacks::Time, "")));
        }
        for task in report.landed.iter().filter_map(|it| it.task) {
            if self.crew.lands {
                self.unclosed.remove(&task);
                self.lost_to_errors = 0;
                self.tell(RunEventKind::Landed, Some(task), "");
            } else {
                refusals.extend(refusal(&task, Lacks::Approval, ""));
            }
        }
        let queued = report.queued.iter().filter_map(|it| it.task);
        refusals.extend(
            queued.filter_map(|task| refusal(&task, Lacks::Host, "the host's merge queue has it")),
        );
        for refused in &report.refused {
            let (Some(task), Some(first)) = (refused.task, refused.advice.first()) else {
                continue;
            };
            let (kind, said) = (Lacks::by(refused), &first.message);
            let is_new = self.refusals.get(&task).is_none_or(|it| it.said != *said);
            match (&first.obstacle, &kind) {
                (Obstacle::MainRed(_) | Obstacle::CannotTest { .. }, _) => {
                    self.note_red(batch.main, &first.obstacle)
                }
                (
                    Obstacle::Conflict { .. } | Obstacle::Failed(_) | Obstacle::BadRules { .. },
                    _,
                ) if self.crew.lands => self.tell(RunEventKind::Returned, Some(task), said),
                (_, Lacks::Approval | Lacks::Main | Lacks::Person) if is_new => {
                    self.tell(RunEventKind::Waits, Some(task), said)
                }
                _ => {}
            }
            refusals.extend(refusal(&task, kind, said));
        }
        for (task, mut new) in BTreeMap::from_iter(refusals) {
            let old = self.refusals.get(&task).filter(|it| it.kind == new.kind);
            new.since = old.map_or(new.at, |it| it.since);
            self.refusals.insert(task, new);
        }
        self.refusals.retain(|task, _| self.unclosed.contains(task));
        let told = self.refusals.values().filter(|it| !it.said.is_empty());
        note_refusals(
            &self.tasks,
            told.map(|it| (CommitId::new(it.revision), it.said.clone())).collect(),
        );
        match report.failure.take() {
            Some(error) => self.note_lander_error(&error),
            None => self.lander_errors = Setback::default(),
        }
    }

    fn is_set_aside(&self) -> bool {
        self.tasks
            .trunk(self.crew.remote.as_deref(), None)
            .is_ok_and(|it| it.main.is_local_set_aside)
    }

    fn note_lander_error(&mut self, error: &Error) {
        // If the remote is out of reach, the sync finds that out, and the lander waits for it.
        self.remote.is_behind = true;
        self.lander_errors.times += 1;
        self.lander_errors.pause(Duration::from_secs(2) * self.lander_errors.times);
        if self.lander_errors.times >= MOST_ERRORS
            || matches!(error.fault(), Fault::SettingsChanged)
        {
            self.fail(error);
        } else if self.stop.is_none() && !self.crew.is_interrupted() {
            self.tell(RunEventKind::Note, None, format!("{error}; it will try again"));
        }
    }
}
