//! What all the threads of a run share. It is settled at the start, where no agent can change it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::RunOptions;
use super::agent::Agent;
use crate::error::Fault;
use crate::git::remote::Url;
use crate::model::attempt::Role;
use crate::model::{TaskId, Timestamp};
use crate::os::{self, Cancellation, Nursery};
use crate::tasks::{Query, Tasks, cannot_run};
use crate::{Environment, Error, Result};

const MOST_JOBS: usize = 100;
/// How long a run's claim lasts after its last sign of life.
pub const LEASE: Duration = Duration::from_mins(10);

pub struct Crew {
    dir: PathBuf,
    environment: Environment,
    /// This machine and this process.
    pub name: String,
    pub began: Timestamp,
    pub worker: Agent,
    pub reviewer: Option<Agent>,
    pub query: Query,
    pub remote: Option<String>,
    pub attempts: usize,
    pub timeout: Duration,
    pub lands: bool,
    pub has_budget: bool,
    /// Our sections of git's config, as they were.
    settings: Vec<u8>,
    nursery: Arc<Nursery>,
}

fn machine() -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(os::process_space().as_bytes()) as u32)
}

/// Whether the run of this name was on this machine, and is no more.
pub fn has_ended(run: &str) -> bool {
    let process = run.split_once('-').filter(|(place, _)| *place == machine());
    process.and_then(|(_, id)| id.parse().ok()).is_some_and(|id| !os::is_running(id))
}

impl Crew {
    pub fn new(tasks: &Tasks, options: &RunOptions) -> Result<Self> {
        tasks.environment().expect_outside_run("start a run")?;
        expect_sound(options)?;
        tasks.trunk(None, None)?;
        tasks.store.identity().author_or_fail()?;
        let rules = tasks.rules()?;
        rules.expect_no_flaw()?;
        if !options.push && !options.no_land {
            crate::pulls::expect_none(tasks, "give `--push`, or `--no-land`")?;
        }
        let name = options.agent.clone().or_else(|| rules.preference("workit.run.agent").pop());
        let name = name.ok_or_else(|| {
            Error::invalid("no agent is named", "give `--agent claude`, or set workit.run.agent")
        })?;
        let agent = |name: &String| Agent::named(name, &rules, options);
        let mut query = options.query();
        // A branch's name may mean another task later.
        let under = tasks.store.index(|index| Ok(tasks.filter(index, &query)?.under))?;
        query.under = under.map(|task| task.to_string());
        // Nobody is there at night to answer a prompt.
        let mut environment = tasks.environment().clone();
        (environment.interactive, environment.brand) = (false, None);
        Ok(Self {
            dir: tasks.dir.clone(),
            environment,
            name: format!("{}-{}", machine(), std::process::id()),
            began: tasks.now(),
            worker: agent(&name)?,
            reviewer: options.reviewer.as_ref().map(agent).transpose()?,
            query,
            remote: options.push.then(|| remote_of(tasks)).transpose()?,
            attempts: options.attempts,
            timeout: options.timeout,
            nursery: Nursery::new().map_err(|error| cannot_run("sh", &error))?.into(),
            lands: !options.no_land,
            has_budget: options.budget_usd.is_some(),
            settings: tasks.repo().config.text_of(&["workit"]),
        })
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        [&self.worker].into_iter().chain(&self.reviewer)
    }

    pub fn is_interrupted(&self) -> bool {
        self.environment.cancellation.is_cancelled()
    }

    /// The repository, for the run itself, which is no person and so vouches for nothing.
    pub fn open(&self) -> Result<Tasks> {
        self.open_with(self.own_environment(self.environment.cancellation.clone()))
    }

    pub fn own_environment(&self, cancellation: Cancellation) -> Environment {
        let mut environment =
            self.environment.with_cancellation(cancellation.within(&self.nursery));
        (environment.host, environment.session) = (Some(self.worker.name.clone()), None);
        environment.agent = Some("run".into());
        environment
    }

    /// For acting in the name of a task's agent.
    pub fn environment_of(
        &self,
        role: Role,
        task: TaskId,
        cancellation: Cancellation,
    ) -> Environment {
        let agent = self.reviewer.as_ref().filter(|_| role == Role::Reviewer);
        let mut environment =
            self.environment.with_cancellation(cancellation.within(&self.nursery));
        environment.host = Some(agent.unwrap_or(&self.worker).name.clone());
        environment.session = Some(role.session(task));
        (environment.agent, environment.is_runner) = (Some(role.agent_id(&self.name)), true);
        environment
    }

    pub fn open_with(&self, environment: Environment) -> Result<Tasks> {
        Tasks::open(&self.dir, environment)
    }

    /// Any agent can run `git config`, and some rules are read from there.
    pub fn expect_same_settings(&self, tasks: &Tasks) -> Result<()> {
        let is_same = tasks.repo().config.text_of(&["workit"]) == self.settings;
        if is_same { Ok(()) } else { Err(Fault::SettingsChanged.into()) }
    }
}

fn remote_of(tasks: &Tasks) -> Result<String> {
    let remote = tasks.remote_of_main()?;
    let urls = tasks.repo().urls(&remote);
    if urls.push.iter().chain([&urls.fetch]).any(Url::is_relative) {
        return Err(Error::invalid(
            format!(
                "the address of {remote} is a relative path, which git does not find from a worktree"
            ),
            format!("make it absolute with `git remote set-url {remote} PATH`"),
        ));
    }
    Ok(remote)
}

fn expect_sound(options: &RunOptions) -> Result<()> {
    let refuse = |what: String, hint| Err(Error::invalid(what, hint));
    if !(1..=MOST_JOBS).contains(&options.jobs) {
        refuse(format!("a run has 1 to {MOST_JOBS} agents"), "give such a number to `-j`")
    } else if options.attempts == 0 {
        refuse("a task needs at least one attempt".into(), "give `--attempts 1` or more")
    } else if options.timeout.is_zero() || options.time_limit.is_some_and(|it| it.is_zero()) {
        refuse("an agent cannot work in no time".into(), "give a time such as 30m or 8h")
    } else if options.budget_usd.is_some_and(|usd| !(usd.is_finite() && usd > 0.0)) {
        refuse("the budget is no amount of money".into(), "give dollars, as in `--budget 20`")
    } else {
        Ok(())
    }
}
