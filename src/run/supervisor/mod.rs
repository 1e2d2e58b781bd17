//! The loop: hear what the threads say, keep up with the remote, and hand out what is due.

mod dispatch;
mod hearing;
mod queue;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::bulletin::Bulletin;
use super::crew::Crew;
use super::health::Health;
use super::job::Message;
use super::lander::{self, Lacks};
use super::news::{
    self, AgentStatus, Notifier, RunEvent, RunEventKind, RunStatus, Stop, StoppedBy,
};
use super::{Ended, RunOptions, choice, reviewer, transcript};
use crate::git::Oid;
use crate::model::attempt::{Role, Usage};
use crate::model::text::headline;
use crate::model::{CommitId, TaskId, Timestamp};
use crate::os::{Cancellation, OrLog as _};
use crate::sync::SyncOptions;
use crate::tasks::{Tasks, Version};
use crate::{Code, Error, Result};

const TICK: Duration = Duration::from_millis(200);
/// How often to look whether anybody else has changed a task, or main.
const GLANCE: Duration = Duration::from_secs(1);
/// Some things change no task: a deferral ends, a run dies, or somebody cleans main's checkout.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

struct Supervisor<'scope, 'env> {
    crew: &'env Crew,
    options: &'env RunOptions<'env>,
    scope: &'scope Scope<'scope, 'env>,
    tasks: Tasks,
    bulletin: Option<Bulletin>,
    sender: Sender<Message>,
    notifications: Sender<String>,
    running: BTreeMap<TaskId, Running>,
    last_start: Instant,
    /// Whether work waits only because that was so recent.
    is_pacing: bool,
    landing: Option<Batch>,
    /// Whether the lander has to run even with nothing to land.
    has_chores: bool,
    main: Main,
    /// Whether people have heard that it fails, since it last passed.
    told_of_main: bool,
    warnings: BTreeSet<String>,
    refusals: BTreeMap<TaskId, Refusal>,
    /// The submissions that the gate counts an approval of, which was given for another commit.
    approved: BTreeMap<TaskId, CommitId>,
    /// Of the worker, and of the reviewer.
    health: [Health; 2],
    budget: Option<Budget>,
    usage: Usage,
    rate_limit: Setback,
    lander_errors: Setback,
    errors: BTreeMap<TaskId, Setback>,
    /// How many tasks it has given up for its own errors, since one landed.
    lost_to_errors: u32,
    remote: upkeep::Contact,
    /// The tasks that were ever its own, and those of them that are not closed.
    seen: BTreeSet<TaskId>,
    unclosed: BTreeSet<TaskId>,
    waiting: usize,
    stop: Option<Stop>,
}

struct Running {
    role: Role,
    status: AgentStatus,
    /// By the task's agents that have ended.
    spent: Usage,
    began: Instant,
    since: Timestamp,
    /// Whether the task had any work before.
    is_begun: bool,
    cancellation: Cancellation,
    /// Its part of the budget, until its agent has ended.
    share: Option<f64>,
}

/// What the lander is at.
struct Batch {
    /// Each task's revision, and main's tip, when it began.
    offered: BTreeMap<TaskId, Oid>,
    main: Oid,
    step: String,
    cancellation: Cancellation,
}

/// The lander's answer, which stands until the task or main moves.
struct Refusal {
    revision: Oid,
    main: Oid,
    at: Instant,
    /// When it first gave an answer of this kind.
    since: Instant,
    kind: Lacks,
    said: String,
}

enum Main {
    Untested,
    Passing,
    Failing { tip: Oid, why: String, at: Instant },
}

/// Something that has failed some times in a row, and is left alone for a while.
#[derive(Clone, Copy, Default)]
struct Setback {
    times: u32,
    until: Option<Instant>,
}

impl Setback {
    fn is_over(&self) -> bool {
        self.until.is_none_or(|until| until <= Instant::now())
    }

    fn pause(&mut self, time: Duration) {
        self.until = Some(Instant::now() + time);
    }
}

pub fn supervise(crew: &Crew, options: &RunOptions) -> Result<Ended> {
    let tasks = crew.open()?;
    tasks.repo().check_writable()?;
    if let Some(remote) = &crew.remote {
        upkeep::exchange(&tasks, remote)?;
        upkeep::follow_pages(&tasks)?;
    }
    let seen = BTreeSet::from_iter(choice::tasks_of(&tasks, crew)?.iter().map(|(row, _)| row.id));
    news::note_stop(&tasks, None);
    transcript::remove_old(&tasks);
    reviewer::remove_checkouts(&tasks, |task| !tasks.store.runs().is_at(task))?;
    let ((sender, messages), (notifications, texts)) = (mpsc::channel(), mpsc::channel::<String>());
    std::thread::scope(|scope| {
        let (notifier, failures) = (Notifier::of(&tasks), sender.clone());
        scope.spawn(move || {
            for error in texts.iter().filter_map(|text| notifier.as_ref()?.tell(&text).err()) {
                failures.send(Message::Event(RunEventKind::Note, None, error)).ok();
            }
        });
        let mut it = Supervisor {
            crew,
            options,
            scope,
            bulletin: Bulletin::begin(&tasks),
            tasks,
            sender,
            notifications,
            running: BTreeMap::new(),
            last_start: Instant::now(),
            is_pacing: false,
            landing: None,
            has_chores: crew.lands,
            main: Main::Untested,
            told_of_main: false,
            warnings: BTreeSet::new(),
            lost_to_errors: 0,
            refusals: BTreeMap::new(),
            approved: BTreeMap::new(),
            health: Default::default(),
            budget: options.budget_usd.map(Budget::new),
            usage: Usage::default(),
            rate_limit: Setback::default(),
            lander_errors: Setback::default(),
            errors: BTreeMap::new(),
            remote: upkeep::Contact::new(),
            unclosed: seen.clone(),
            seen,
            waiting: 0,
            stop: None,
        };
        it.run(&messages);
        it.finish()
    })
}

impl Supervisor<'_, '_> {
    fn run(&mut self, messages: &mpsc::Receiver<Message>) {
        let began = Instant::now();
        if self.tasks.rules().is_ok_and(|rules| rules.for_landing().is_empty()) {
            let words = "main has no checks, so whatever an agent leaves can land; see `git workit setup team`";
            self.tell(RunEventKind::Note, None, words);
        }
        let (mut has_news, mut is_waiting) = (true, false);
        let (mut glanced, mut looked, mut version) = (began, began, None);
        loop {
            if self.crew.is_interrupted() {
                self.halt(StoppedBy::Interrupt, "it was interrupted");
            } else if self.options.time_limit.is_some_and(|limit| began.elapsed() >= limit) {
                self.halt(StoppedBy::Time, "its time is up");
            }
            if self.stop.is_none() {
                has_news |= self.keep_in_touch(is_waiting);
                has_news |= self.last_start.elapsed() >= dispatch::PACE
                    && std::mem::take(&mut self.is_pacing);
                if glanced.elapsed() >= GLANCE {
                    let now = self.version().or_log("looking for news");
                    has_news |= is_waiting || now != version || looked.elapsed() >= LOOK_AGAIN;
                    (glanced, version) = (Instant::now(), now);
                }
            }
            if std::mem::take(&mut has_news) && self.stop.is_none() {
                looked = Instant::now();
                is_waiting = self.dispatch().unwrap_or_else(|error| self.fail(&error));
            }
            self.show();
            let is_idle = self.running.is_empty() && self.landing.is_none();
            if is_idle && (self.stop.is_some() || !(is_waiting || self.options.watch)) {
                return;
            }
            for message in messages.recv_timeout(TICK).into_iter().chain(messages.try_iter()) {
                has_news |= self.hear(message);
            }
        }
    }

    fn version(&self) -> Result<(Version, Oid)> {
        Ok((self.tasks.tasks_version()?, self.main_tip()?))
    }

    fn main_tip(&self) -> Result<Oid> {
        Ok(self.tasks.trunk(self.crew.remote.as_deref(), None)?.base)
    }

    /// Stops the run for an error of its own. It returns false, as there is nothing to wait for.
    fn fail(&mut self, error: &Error) -> bool {
        let by = match error.code() {
            Code::Cancelled => StoppedBy::Interrupt,
            Code::Remote => StoppedBy::Remote,
            _ if matches!(error.fault(), crate::error::Fault::SettingsChanged) => {
                StoppedBy::Settings
            }
            _ => StoppedBy::Error,
        };
        match by {
            StoppedBy::Interrupt => self.halt(by, "it was interrupted"),
            _ => self.halt(by, format!("{error}; {}", error.hint())),
        }
        false
    }

    /// Ends all that is under way. The first reason stands.
    fn halt(&mut self, by: StoppedBy, message: impl Into<String>) {
        let threads = self.running.values().map(|it| &it.cancellation);
        threads
            .chain(self.landing.iter().map(|it| &it.cancellation))
            .for_each(Cancellation::cancel);
        self.stop.get_or_insert_with(|| Stop { by, message: message.into(), at: self.tasks.now() });
    }

    fn tell(&self, kind: RunEventKind, task: Option<TaskId>, detail: impl Into<String>) {
        let titled = |id| {
            let row = self.tasks.store.index(|index| index.row(id)).ok().flatten();
            let title = row
                .map(|it| it.brief.title)
                .or(self.running.get(&id).map(|it| it.status.title.clone()));
            (id, headline(&title.unwrap_or_default(), 60))
        };
        let event = RunEvent { kind, task: task.map(titled), detail: detail.into() };
        self.options.on_event.iter().for_each(|tell| tell(&event));
        if event.needs_person() {
            self.notifications.send(event.to_string()).ok();
        }
    }

    fn show(&mut self) {
        let timed = |it: &Running| {
            let costs = it.status.cost_usd.into_iter().chain(it.spent.cost_usd);
            let cost_usd = costs.reduce(|a, b| a + b);
            AgentStatus { time: it.began.elapsed(), cost_usd, ..it.status.clone() }
        };
        let mut agents = Vec::from_iter(self.running.values().map(timed));
        agents.sort_by_key(|it| std::cmp::Reverse(it.time));
        let costs =
            self.running.values().filter_map(|it| it.status.cost_usd).chain(self.usage.cost_usd);
        let step = match (&self.landing, &self.main) {
            _ if self.stop.is_some() => Some("Stopping".into()),
            (Some(batch), _) => Some(batch.step.clone()),
            _ if self.remote.is_lost() => Some("Waiting for the remote".into()),
            _ if !self.rate_limit.is_over() => Some("Waiting for a rate limit to pass".into()),
            (_, Main::Failing { .. }) => Some("Waiting for main to be mended".into()),
            _ => agents.is_empty().then(|| "Waiting for work".into()),
        };
        let (total, waiting) = (self.seen.len(), self.waiting);
        let (closed, cost_usd) = (total - self.unclosed.len(), costs.reduce(|a, b| a + b));
        let status = RunStatus { elsewhere: None, agents, step, closed, waiting, total, cost_usd };
        self.bulletin.iter_mut().for_each(|it| it.post(&self.tasks, &status));
        self.options.on_status.iter().for_each(|show| show(&status));
    }

    /// Nothing cancels this, since the team has to learn of the claims that were released.
    fn finish(self) -> Result<Ended> {
        let tasks = self.crew.open_with(self.crew.own_environment(Cancellation::default()))?;
        news::note_stop(&tasks, self.stop.as_ref());
        // An agent may have set the command that tears a worktree down.
        if self.crew.lands && self.crew.expect_same_settings(&tasks).is_ok() {
            lander::clear_away(&tasks).or_log("clearing worktrees away");
        }
        if let Some(Err(error)) =
            self.crew.remote.as_ref().map(|_| {
                tasks.sync(&SyncOptions::default()).and_then(|_| upkeep::follow_pages(&tasks))
            })
        {
            self.tell(RunEventKind::Note, None, format!("the last sync failed: {error}"));
        }
        Ok(Ended { tasks: self.seen, usage: self.usage, stop: self.stop })
    }
}
