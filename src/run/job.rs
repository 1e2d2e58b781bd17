//! What a worker and a reviewer have in common: a thread, a hold on a task, and a recorded attempt.

use std::fs::File;
use std::hash::Hash as _;
use std::path::Path;
use std::sync::mpsc::Sender;

use xxhash_rust::xxh3::Xxh3;

use super::agent::{Agent, Finish, Start};
use super::crew::Crew;
use super::health::{FailedStart, exit_of};
use super::lander::Landing;
use super::news::RunEventKind;
use crate::Result;
use crate::git::{Oid, Pathspec};
use crate::model::attempt::{Exit, Exited, Role, Stuck, Usage};
use crate::model::obstacle::Obstacle;
use crate::model::turn::{TurnFinished, TurnStarted, TurnStatus};
use crate::model::{CommitId, Refusal, TaskId, limits, text};
use crate::os::{Cancellation, OrLog as _};
use crate::store::{Draft, LoadedTask};
use crate::tasks::Tasks;
use crate::tasks::write::{Fallback, Target};

/// From a thread to the supervisor.
pub enum Message {
    Event(RunEventKind, Option<TaskId>, String),
    /// With no task, the lander's.
    Step(Option<TaskId>, String),
    Cost(TaskId, f64),
    /// An agent's process has ended.
    Exited(TaskId, Trace),
    /// This submission needs no review.
    Approved(TaskId, CommitId),
    /// Main fails at this commit.
    Red(Oid, Obstacle),
    Done(TaskId, Result<()>),
    Landed(Result<Box<Landing>>),
}

/// What a start says about the agent itself.
pub struct Trace {
    pub exit: Exit,
    pub usage: Usage,
    pub has_changed: bool,
    pub is_over_budget: bool,
    pub has_reached_model: bool,
    pub failed_start: Option<FailedStart>,
}

pub struct Job<'a> {
    pub crew: &'a Crew,
    pub role: Role,
    pub task: TaskId,
    pub lock: File,
    pub cancellation: Cancellation,
    pub budget_usd: Option<f64>,
    pub messages: Sender<Message>,
}

/// An attempt whose agent has ended, and whose turn may still be open.
pub struct Attempted {
    pub reference: String,
    pub exit: Exit,
    pub has_changed: bool,
    /// The agent's last words, or how it failed.
    pub said: String,
}

impl Job<'_> {
    pub fn open(&self) -> Result<Tasks> {
        let environment = self.crew.environment_of(self.role, self.task, self.cancellation.clone());
        let tasks = self.crew.open_with(environment)?;
        self.crew.expect_same_settings(&tasks)?;
        Ok(tasks)
    }

    /// The same from another checkout, where nothing cancels what is done.
    pub fn open_for_good(&self, top: &Path) -> Result<Tasks> {
        let environment = self.crew.environment_of(self.role, self.task, Cancellation::default());
        let home = self.crew.open_with(environment)?;
        if top == home.repo().home() { Ok(home) } else { home.at(top) }
    }

    pub fn target(&self) -> Target {
        Target::task(self.task)
    }

    pub fn load(&self, tasks: &Tasks) -> Result<LoadedTask> {
        tasks.store.index(|index| index.load(self.task))
    }

    pub fn send(&self, message: Message) {
        self.messages.send(message).ok();
    }

    pub fn tell(&self, kind: RunEventKind, detail: impl ToString) {
        self.send(Message::Event(kind, Some(self.task), detail.to_string()));
    }

    pub fn step(&self, step: impl ToString) {
        self.send(Message::Step(Some(self.task), step.to_string()));
    }

    pub fn write(&self, tasks: &Tasks, draft: impl Into<Draft>) -> Result<()> {
        let draft = draft.into();
        tasks.write(&self.target(), Fallback::Fail, |_| Ok(vec![draft.clone()])).map(drop)
    }

    pub fn give_up(&self, tasks: &Tasks, why: &str) -> Result<()> {
        self.write(tasks, Stuck { why: summary(why) })?;
        self.tell(RunEventKind::Stuck, why);
        Ok(())
    }

    /// Starts the agent in the checkout of `there`. The turn is written first, so that a start
    /// counts even if the run is killed.
    pub fn attempt(
        &self,
        agent: &Agent,
        there: &Tasks,
        task: &LoadedTask,
        brief: String,
    ) -> Result<Attempted> {
        // A person may have given the task new attempts since the supervisor looked.
        if self.crew.has_budget && self.budget_usd.is_none() {
            return Err(Refusal::NotDue.into());
        }
        let counted = task.state.record.attempts(self.role).filter(|(_, it)| it.counts());
        let (number, before) = (counted.count() + 1, fingerprint(there));
        let what = if self.role == Role::Worker { "attempt" } else { "review" };
        let request = format!("{what} {number} by {}", agent.name);
        let reference = there.environment().new_uuid().to_string();
        let (role, native_id) = (Some(self.role), None);
        self.write(
            there,
            TurnStarted {
                reference: reference.clone(),
                native_id,
                request: Some(request.clone()),
                role,
            },
        )?;
        self.tell(RunEventKind::Started, &request);
        self.step(format!("{what} {number}"));
        let on_news = |doing: Option<&str>, cost: Option<f64>| {
            let doing = doing.map(|it| crate::model::secrets::mask(&text::headline(it, 1000)));
            doing.iter().for_each(|doing| self.step(format!("{what} {number}: {doing}")));
            cost.iter().for_each(|&cost| self.send(Message::Cost(self.task, cost)));
        };
        let Self { role, task, budget_usd, ref lock, .. } = *self;
        let timeout = self.crew.timeout;
        let finish = agent.start(
            there,
            Start { role, task, number, brief, timeout, budget_usd, lock, on_news: &on_news },
        );

        let top = there.dir.clone();
        // The agent may have removed its checkout, and what it spent still counts.
        let there =
            self.open_for_good(&there.dir).or_else(|_| self.open_for_good(&there.repo().home()))?;
        let finish = finish.unwrap_or_else(Finish::unstarted);
        let has_changed = there.dir != top || fingerprint(&there) != before;
        let (exit, usage) = (exit_of(&finish, has_changed), finish.usage);
        let said = account(&finish, exit, timeout);
        let exited = Exited { reference: reference.clone(), exit, usage };
        let failed_start = matches!(exit, Exit::Unstarted | Exit::RateLimited)
            .then(|| FailedStart { task, exited: exited.clone(), said: said.clone() });
        let written = self.write(&there, exited);
        let (is_over_budget, has_reached_model) =
            (finish.is_over_budget, finish.has_reached_model != Some(false));
        self.send(Message::Exited(
            task,
            Trace { exit, usage, has_changed, is_over_budget, has_reached_model, failed_start },
        ));
        written?;
        Ok(Attempted { reference, exit, has_changed, said })
    }

    /// Unless its agent has ended the turn itself, as a question does.
    pub fn end_turn(
        &self,
        tasks: &Tasks,
        reference: &str,
        status: TurnStatus,
        words: &str,
    ) -> Result<()> {
        let end = TurnFinished { reference: reference.into(), status, summary: summary(words) };
        let write = tasks.write(&self.target(), Fallback::Fail, |step| {
            let turn = step.state.record.turns.iter().rfind(|it| it.reference == reference);
            let is_open =
                turn.is_some_and(|it| matches!(it.status(), None | Some(TurnStatus::Interrupted)));
            Ok(Vec::from_iter(is_open.then(|| end.clone().into())))
        });
        write.map(drop)
    }
}

fn summary(words: &str) -> String {
    // A mask can be longer than its secret.
    text::clip(words, limits::SUMMARY_CHARS - 100).into()
}

/// Stands for the commit and the files of a checkout.
fn fingerprint(there: &Tasks) -> Option<u64> {
    let take = || -> Result<u64> {
        let (repo, mut hasher) = (there.repo(), Xxh3::new());
        repo.head()?.commit.hash(&mut hasher);
        let all = Pathspec::literal(&[])?;
        repo.scanner()?.scan(there.store.raw(), &repo.git_dir, &there.dir, &all)?.hash(&mut hasher);
        Ok(hasher.digest())
    };
    take().or_log("reading an agent's checkout")
}

fn account(finish: &Finish, exit: Exit, timeout: std::time::Duration) -> String {
    let what = match exit {
        Exit::Normal => return finish.answer.clone(),
        Exit::Stopped if finish.is_over_budget => {
            return "It spent its share of the budget.".into();
        }
        Exit::Stopped => return "The run stopped it.".into(),
        _ if matches!(finish.ending, crate::os::Ending::TimedOut) => {
            format!("It ran out of time after {}", humantime::format_duration(timeout))
        }
        Exit::RateLimited => "It met a rate limit".into(),
        _ if finish.ending.exit_code() == 0 => "It failed".into(),
        _ => format!("It failed with exit code {}", finish.ending.exit_code()),
    };
    match finish.error.as_deref().unwrap_or_default() {
        "" => format!("{what}."),
        error => format!("{what}: {error}"),
    }
}
