//! Agents work a plan, and the gate says when each task is done.
//!
//! The [`supervisor`] is a loop on the caller's thread. It asks [`choice`] what is due, and gives
//! each piece of work a thread: one attempt ([`worker`], [`hand_in`]), one review ([`reviewer`]), or
//! one landing ([`lander`]). All that outlasts a thread is in the tasks, so a kill loses nothing.

mod agent;
mod brief;
mod budget;
mod bulletin;
mod choice;
mod crew;
mod hand_in;
mod health;
mod job;
mod lander;
mod leavings;
mod news;
mod order;
mod reviewer;
mod stacking;
mod supervisor;
mod transcript;
mod worker;

use std::collections::BTreeSet;
use std::time::Duration;

pub use bulletin::runs;
pub use news::{
    AgentStatus, Notifier, RunEvent, RunEventKind, RunStatus, Stop, StoppedBy, last_refusals,
    last_stop,
};
use serde::Serialize;

use crate::Result;
use crate::model::attempt::Usage;
use crate::model::{Summary, TaskId};
use crate::tasks::{Query, Tasks};
use crew::Crew;

/// What to run, and within which limits.
#[derive(Clone)]
#[non_exhaustive]
pub struct RunOptions<'a> {
    /// A known host, or one that `workit.agent.<name>.command` defines. The default is
    /// `workit.run.agent`.
    pub agent: Option<String>,
    /// How many agents may run at once. The default is 2.
    pub jobs: usize,
    /// Only the tasks below this one.
    pub under: Option<String>,
    /// Only those with all of these labels.
    pub labels: Vec<String>,
    /// Work with the remote: sync, claim there, push branches, and land there.
    pub push: bool,
    /// Stop at `submitted`.
    pub no_land: bool,
    /// A second agent, without whose approval, or a person's, nothing lands.
    pub reviewer: Option<String>,
    /// How often an agent is started on a task before a person is needed. The default is 3.
    pub attempts: usize,
    /// For each start. The default is 30 minutes.
    pub timeout: Duration,
    /// For the whole run.
    pub time_limit: Option<Duration>,
    /// For the whole run, in US dollars.
    pub budget_usd: Option<f64>,
    /// Switch the host's own permission checks off.
    pub allow_all: bool,
    /// Wait for new tasks and answers instead of ending.
    pub watch: bool,
    /// Told of each thing that happens.
    pub on_event: Option<&'a dyn Fn(&RunEvent)>,
    /// Told how things stand, a few times a second.
    pub on_status: Option<&'a dyn Fn(&RunStatus)>,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        Self {
            agent: None,
            jobs: 2,
            under: None,
            labels: Vec::new(),
            push: false,
            no_land: false,
            reviewer: None,
            attempts: 3,
            timeout: Duration::from_mins(30),
            time_limit: None,
            budget_usd: None,
            allow_all: false,
            watch: false,
            on_event: None,
            on_status: None,
        }
    }
}

impl RunOptions<'_> {
    pub(crate) fn query(&self) -> Query {
        Query { under: self.under.clone(), labels: self.labels.clone(), ..Query::default() }
    }
}

/// What a run would do, if all went well.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunPlan {
    /// Its tasks, in the order in which one agent would take them.
    pub tasks: Vec<Summary>,
    /// The agent's command, as a shell would take it. A word in capitals differs for each start.
    pub command: String,
    /// The reviewer's.
    pub reviewer_command: Option<String>,
}

/// What a run leaves behind.
pub struct Ended {
    /// The tasks that were its own at some time.
    pub tasks: BTreeSet<TaskId>,
    pub usage: Usage,
    pub stop: Option<Stop>,
}

pub fn run(tasks: &Tasks, options: &RunOptions) -> Result<Ended> {
    let crew = Crew::new(tasks, options)?;
    crew.agents().try_for_each(agent::Agent::expect_installed)?;
    supervisor::supervise(&crew, options)
}

pub fn plan(tasks: &Tasks, options: &RunOptions) -> Result<RunPlan> {
    let crew = Crew::new(tasks, options)?;
    let share = options.budget_usd.map(|usd| usd / options.jobs as f64);
    let describe = |agent: &agent::Agent| agent.describe(tasks, share);
    Ok(RunPlan {
        tasks: order::in_order(&crew.open()?, &crew)?,
        command: describe(&crew.worker),
        reviewer_command: crew.reviewer.as_ref().map(describe),
    })
}
