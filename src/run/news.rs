//! What a run tells people.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, TaskId, Timestamp, display_as_json};
use crate::os::{self, Child, OrLog as _};
use crate::tasks::Tasks;

const LAST_STOP: &str = "run/stopped";
const LAST_REFUSALS: &str = "run/refused";
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(20);

/// Something that has happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunEvent {
    /// In a word.
    pub kind: RunEventKind,
    /// The task that it is about, and its title.
    pub task: Option<(TaskId, String)>,
    /// More about it, or nothing. It is stored text, or an agent's.
    pub detail: String,
}

/// What has happened, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEventKind {
    /// An agent has begun.
    Started,
    /// An attempt has not led to a submission.
    Failed,
    /// One has.
    Submitted,
    /// The reviewer is content.
    Approved,
    /// The reviewer or the lander has sent it back.
    Returned,
    /// It is on main.
    Landed,
    /// It has had all its attempts.
    Stuck,
    /// Its agent needs an answer, or its submission needs a person.
    Waits,
    /// The run begins no more work, for now or for good.
    Halted,
    /// Anything else.
    Note,
}

impl RunEvent {
    /// Whether only a person can deal with it.
    pub fn needs_person(&self) -> bool {
        matches!(self.kind, RunEventKind::Stuck | RunEventKind::Waits | RunEventKind::Halted)
    }
}

impl std::fmt::Display for RunEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let task = self.task.iter().map(|(id, title)| format!("{} {title}", id.short()));
        let parts = task.chain([self.detail.clone()]).filter(|it| !it.is_empty());
        write!(f, "{}: {}", self.kind, Vec::from_iter(parts).join(": "))
    }
}

/// How a run stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunStatus {
    /// Whose it is, if it is in another clone. Only its agents' tasks and times are known then.
    pub elsewhere: Option<String>,
    /// Those at work, the earliest first.
    pub agents: Vec<AgentStatus>,
    /// What the lander is doing, or what the run waits for.
    pub step: Option<String>,
    /// How many of its tasks are closed.
    pub closed: usize,
    /// How many wait for a person.
    pub waiting: usize,
    /// How many it has in all.
    pub total: usize,
    /// What it has cost so far, as far as the hosts have said.
    pub cost_usd: Option<f64>,
}

/// An agent at work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentStatus {
    /// Its task.
    pub task: TaskId,
    /// That one's title.
    pub title: String,
    /// What is being done.
    pub step: String,
    /// For how long.
    pub time: Duration,
    /// What its task has cost so far, as far as the hosts have said.
    pub cost_usd: Option<f64>,
}

/// Why a run ended while it still had work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoppedBy {
    /// It was cancelled, as by Ctrl-C.
    Interrupt,
    /// Its time was up.
    Time,
    /// Its money was spent.
    Budget,
    /// The agent fails, or does nothing, whatever its task.
    Agent,
    /// Main does not pass its own checks, or no work can start from it.
    MainRed,
    /// The remote stayed out of reach.
    Remote,
    /// The `workit` settings in git's config were changed.
    Settings,
    /// Something else kept failing.
    Error,
}

display_as_json!(RunEventKind, StoppedBy);

/// The early end of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stop {
    /// What stopped it.
    pub by: StoppedBy,
    /// The same for people, with the facts.
    pub message: String,
    /// When.
    pub at: Timestamp,
}

/// That of the clone's latest run, if that ended early.
pub fn last_stop(tasks: &Tasks) -> Option<Stop> {
    serde_json::from_str(&tasks.store.local().read(LAST_STOP)).ok()
}

pub fn note_stop(tasks: &Tasks, stop: Option<&Stop>) {
    let text = stop.map(|it| serde_json::to_string(it).expect("all keys are strings"));
    tasks.store.local().write(LAST_STOP, &text.unwrap_or_default());
}

/// What the latest run's lander has said of each submission, by the revision of its task. The gate
/// alone cannot foresee all of that.
pub fn last_refusals(tasks: &Tasks) -> BTreeMap<CommitId, String> {
    serde_json::from_str(&tasks.store.local().read(LAST_REFUSALS)).unwrap_or_default()
}

pub fn note_refusals(tasks: &Tasks, refusals: BTreeMap<CommitId, String>) {
    tasks
        .store
        .local()
        .write(LAST_REFUSALS, &serde_json::to_string(&refusals).expect("all keys are strings"));
}

/// The command of `workit.run.notify`.
#[derive(Clone)]
pub struct Notifier {
    script: String,
    dir: std::path::PathBuf,
}

impl Notifier {
    pub fn of(tasks: &Tasks) -> Option<Self> {
        let script = tasks.rules().or_log("main's rules")?.preference("workit.run.notify").pop()?;
        Some(Self { script, dir: tasks.dir.clone() })
    }

    /// The error is a sentence for people.
    pub fn tell(&self, text: &str) -> Result<(), String> {
        let mut command = os::shell(&self.script);
        command.current_dir(&self.dir).stdin(Stdio::piped());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let input = format!("{text}\n").into_bytes();
        let child =
            Child { input, time_limit: Some(NOTIFY_TIMEOUT), detach: true, ..Child::default() };
        match child.run(command, &mut |_, _| {}).map(|ending| ending.exit_code()) {
            Ok(0) => Ok(()),
            Ok(code) => Err(format!("workit.run.notify failed with exit code {code}")),
            Err(error) => Err(format!("workit.run.notify could not be run: {error}")),
        }
    }
}
