//! An agent's session, as its host's hooks report it.

mod news;
mod place;
mod turns;

use std::path::Path;

pub use news::News;
pub use place::session_checkout;
pub use turns::Prompt;

pub use crate::store::PlaceInLine;

use crate::Result;
use crate::gate::{CheckResult, Commits};
use crate::model::obstacle::Shortfall;
use crate::model::turn::TurnStatus;
use crate::model::{Task, TaskId};
use crate::os::OrLog as _;
use crate::review::{self, Branch};
use crate::store::{Process, SessionFile, Waiter};
use crate::tasks::Tasks;

/// Sessions share this many locks, so that their files do not pile up.
const LOCKS: u64 = 16;

/// The session of a handle's [`crate::Environment`], during one event. What it learns is kept in
/// the clone when it is dropped, and is never synced.
pub struct AgentSession<'a> {
    tasks: &'a Tasks,
    file: SessionFile,
    as_read: Option<SessionFile>,
    has_ended: bool,
    /// Hooks of parallel tools run at once.
    _lock: Option<std::fs::File>,
}

pub fn agent_session(tasks: &Tasks, host_process: Option<u32>) -> AgentSession<'_> {
    let (sessions, environment) = (tasks.store.sessions(), tasks.environment());
    let id = environment.session.as_deref();
    let name = format!("session-{}", sessions.hash(id) % LOCKS);
    let lock = tasks.store.locks().take(&name, Waiter::default()).or_log("locking a session");
    let as_read = sessions.read(id);
    let mut file = as_read.clone().unwrap_or_default();
    (file.id, file.host) = (environment.session.clone(), environment.host.clone());
    file.process = host_process.map(Process::here).or(file.process);
    AgentSession { tasks, file, as_read, has_ended: false, _lock: lock }
}

pub fn place_in_line(tasks: &Tasks, arrival: u64) -> PlaceInLine {
    tasks.store.sessions().place_in_line(tasks.environment().session.as_deref(), arrival)
}

pub fn wait_in_line(tasks: &Tasks, place: &PlaceInLine) -> Result<()> {
    tasks.store.sessions().wait_in_line(tasks.environment().session.as_deref(), place)?;
    tasks.store.index(|_| Ok(()))
}

/// Whether hooks may record a summary of prompts and answers: `workit.hook.prompts`, on unless
/// it is set to anything but true.
fn keeps_prompts(tasks: &Tasks) -> bool {
    let setting = tasks.repo().config.boolean("workit.hook.prompts");
    setting.or_log("keeping no prompts").is_some_and(|keeps| keeps != Some(false))
}

impl AgentSession<'_> {
    /// The session begins, or has lost its context. Returns its task, unless the checkout has none,
    /// or only one that another live session has claimed.
    pub fn begin(&mut self) -> Result<Option<Task>> {
        let tasks = self.tasks;
        tasks.store.sessions().remove_old();
        self.file.place = tasks.store.sessions().place();
        (self.file.heard, self.file.compared) = Default::default();
        let task = tasks.status()?.task;
        Ok(task.filter(|task| self.own_task().is_ok_and(|own| own == Some(task.id))))
    }

    /// The task that this session's turns and news belong to.
    fn own_task(&self) -> Result<Option<TaskId>> {
        let (tasks, store) = (self.tasks, &self.tasks.store);
        let checkout = store.bindings().here()?;
        store.index(|index| {
            let Some(task) = tasks.task_here(index, &checkout)? else { return Ok(None) };
            let claim = index.row(task)?.and_then(|row| row.brief.claim_at(tasks.now()).cloned());
            let is_anothers = claim.is_some_and(|claim| {
                claim.holder.session != self.file.id && store.sessions().is_live(&claim.holder)
            });
            let is_clear = store.bindings().current(index, &checkout)?.rivals.is_empty();
            Ok((is_clear && !is_anothers).then_some(task))
        })
    }

    /// The host waits for a person to allow something. Lists show that until the next event.
    pub fn await_permission(&mut self) -> Result<()> {
        self.file.asks_permission = true;
        self.record_turn()
    }

    /// A tool has run, for the agent or for one of its subagents.
    pub fn note_tool(&mut self, is_subagent: bool) -> Result<()> {
        let place = self.tasks.store.sessions().place();
        self.file.asks_permission = false;
        if is_subagent {
            self.file.other_places.extend(place);
            return Ok(());
        }
        self.file.place = place;
        self.record_turn()
    }

    /// With `workit.hook.gate`, the checks that the agent's changes lack. It tells of them once in
    /// a turn, and never to an agent that is waiting for a person.
    pub fn lacking_checks(&mut self) -> Result<Vec<CheckResult>> {
        let tasks = self.tasks;
        let was_sent_back = self.file.turn.as_ref().is_some_and(|turn| turn.was_sent_back);
        if was_sent_back || !tasks.rules()?.gates_stops()? {
            return Ok(Vec::new());
        }
        let task = self.own_task()?.map(|id| tasks.store.index(|index| index.snapshot(id)));
        let task = task.transpose()?;
        let is_asking = task.as_ref().is_some_and(|task| {
            let brief = &task.state.brief;
            let asks =
                brief.turn.as_ref().and_then(|turn| turn.status()) == Some(TurnStatus::NeedsInput);
            !brief.progress.blockers.is_empty() || (asks && !brief.is_answered)
        });
        let work = task.as_ref().map(|task| tasks.work_of(task)).transpose()?.flatten();
        let branch = match work.filter(|work| work.worktree.is_some()) {
            None => self.branch_at(tasks.top())?,
            found => found,
        };
        let Some(branch) = branch.filter(|_| !is_asking) else { return Ok(Vec::new()) };
        let row = tasks.ask_gate(&tasks.trunk(None, None)?.main, vec![branch])?.pop();
        let has_changes = |row: &review::BranchReview| {
            row.inner.commits == Commits::Own || !row.uncommitted.is_empty()
        };
        let mut lacking = row.filter(has_changes).map(|row| row.checks).unwrap_or_default();
        lacking.retain(|check| check.shortfall.is_some_and(|it| it != Shortfall::Unknown));
        if !lacking.is_empty() {
            self.file.turn.get_or_insert_default().was_sent_back = true;
            self.save();
        }
        // With no record of this time, it would be sent back every time.
        let kept = tasks.store.sessions().read(self.file.id.as_deref());
        Ok(if kept.as_ref() == Some(&self.file) { lacking } else { Vec::new() })
    }

    fn branch_at(&self, top: Option<&Path>) -> Result<Option<Branch>> {
        let worktrees = self.tasks.repo().worktrees()?.into_iter();
        Ok(worktrees.filter(|it| Some(&*it.top) == top).map(Branch::of_worktree).next())
    }

    fn save(&mut self) {
        if self.as_read.as_ref() != Some(&self.file) {
            self.tasks.store.sessions().write(&self.file);
            self.as_read = Some(self.file.clone());
        }
    }
}

impl Drop for AgentSession<'_> {
    fn drop(&mut self) {
        match self.has_ended {
            true => self.tasks.store.sessions().remove(self.file.id.as_deref()),
            false => self.save(),
        }
    }
}

/// A hook may have seen the turn begin before there was a task to record it on.
pub fn record_hosts_turn(tasks: &Tasks) -> Result<()> {
    let session = tasks.environment().session.as_deref();
    match session.and_then(|id| tasks.store.sessions().read(Some(id))) {
        Some(_) => agent_session(tasks, None).record_turn(),
        None => Ok(()),
    }
}
