//! Taking back a command, or one event.

use std::collections::HashSet;

use serde::Serialize;

use super::Workit;
use crate::model::details::{Edited, NeedAdded};
use crate::model::turn::TurnStatus;
use crate::model::undo::{Undoing, Undone};
use crate::model::{
    Actor, Change, EventId, Refusal, State, StoredEvent, Summary, TaskId, Timestamp,
};
use crate::store::index::{Filter, Index};
use crate::store::{Draft, Log};
use crate::tasks::edit::refuse_cycle;
use crate::tasks::write::{Step, Subject, Target};
use crate::{Error, Result};

/// A command that lies behind more tasks' news than this is no longer the last.
const RECENT_TASKS: usize = 1000;

/// What `undo` took back.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UndoReport {
    /// The events.
    pub undone: Vec<UndoneEvent>,
    /// Their tasks, as they are now.
    pub tasks: Vec<Summary>,
}

/// An event that was taken back.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UndoneEvent {
    /// Its task.
    pub task: TaskId,
    /// Its identity.
    pub id: EventId,
    /// What sort of statement it was.
    pub kind: String,
    /// What it said, for people.
    #[serde(skip)]
    pub description: String,
}

/// The events of one command on one task.
struct Part {
    task: TaskId,
    events: Vec<(EventId, Change)>,
}

impl Part {
    fn has(&self, is_it: fn(&Change) -> bool) -> bool {
        self.events.iter().any(|(_, it)| is_it(it))
    }

    /// To take back an opening is to stop the task, which leaves it where it is.
    fn moves_task(&self) -> bool {
        self.has(Change::sets_parent) && !self.has(|it| matches!(it, Change::Opened(_)))
    }
}

impl Workit {
    /// Takes back the event whose id begins with `event`, or else the last command of this session
    /// or checkout, by writing the opposite. Each further call takes back the command before.
    ///
    /// ```
    /// use git_workit::{Edit, NewTask, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.start(&NewTask::new("Cache lookups"))?;
    /// let mut edit = Edit::default();
    /// edit.title = Some("A slip".into());
    /// workit.edit(&Target::current(), &edit)?;
    /// assert_eq!(workit.undo(None)?.tasks[0].title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn undo(&self, event: Option<&str>) -> Result<UndoReport> {
        let transaction = self.tasks.transaction()?;
        let me = &transaction.actor.clone();
        let parts = self.tasks.store.index(|index| match event {
            Some(typed) => Ok(vec![self.named_part(index, typed)?]),
            None => self.last_command(index, me),
        })?;
        // All of it is taken back, or none.
        let mut plans = Vec::new();
        for part in &parts {
            let above = match part.has(|it| matches!(it, Change::Found(_) | Change::Required(_))) {
                true => self.tasks.workers_above(&Target::task(part.task))?,
                false => Vec::new(),
            };
            let drafts = move |step: &Step| {
                self.tasks.ending_holds(step, &above, opposites(step, part, me)?)
            };
            self.tasks.store.index(|index| {
                let state = &index.load(part.task)?.state;
                drafts(&Step { index, task: part.task, state, now: self.tasks.now() })
            })?;
            if part.moves_task() {
                self.tasks.bar_to_moving(part.task)?.map_or(Ok(()), Err)?;
            }
            plans.push((part.task, drafts));
        }
        for (task, drafts) in plans {
            transaction.append(&Target::current(), |_| Ok(Subject::Existing(task)), drafts)?;
        }
        drop(transaction);
        self.tasks.settle()?;
        let undone = parts.iter().flat_map(|&Part { task, ref events }| {
            events.iter().map(move |(id, change)| UndoneEvent {
                task,
                id: *id,
                kind: change.kind().into(),
                description: change.describe(),
            })
        });
        let tasks = self.tasks.summaries(&Vec::from_iter(parts.iter().map(|part| part.task)))?;
        Ok(UndoReport { undone: undone.collect(), tasks })
    }

    fn named_part(&self, index: &Index, typed: &str) -> Result<Part> {
        let (task, id) = self.tasks.store.lookup(index).event(None, typed)?;
        let log = Log::read_whole(index.view, task, index.snapshot(task)?.tip)?;
        if undone_in(&log).contains(&id) {
            return Err(Refusal::Settled { what: "event", state: "undone" }.into());
        }
        let (_, named) = log.graph.find(id).ok_or_else(|| Error::unknown("event", typed))?;
        let (what, hint) =
            ("an event that is redacted, or of a newer version,", "change the task by hand");
        let change = named.change().ok_or(Refusal::NoOpposite { what, hint })?;
        let mut events = command_in(&log, named.at, &named.actor());
        // An opening goes with all of its command, and a close with the end of its claim.
        let is_opening = matches!(change, Change::Opened(_));
        events.retain(|(other, it)| {
            *other == id || is_opening || (change.moves_standing() && it.moves_standing())
        });
        Ok(Part { task, events })
    }

    fn last_command(&self, index: &Index, me: &Actor) -> Result<Vec<Part>> {
        let filter = Filter { with_closed: true, limit: Some(RECENT_TASKS), ..Filter::default() };
        let (mut last, mut parts) = (None, Vec::new());
        for row in index.list(&filter, self.tasks.now())?.rows {
            if last.is_some_and(|last| row.brief.updated_at < last) {
                break;
            }
            let log = Log::outline(index.view, row.id, row.tip)?;
            let Some((at, actor)) = latest_command(&log, me).filter(|(at, _)| Some(*at) >= last)
            else {
                continue;
            };
            if last.replace(at) != Some(at) {
                parts.clear();
            }
            let whole = Log::read_whole(index.view, row.id, row.tip)?;
            parts.push(Part { task: row.id, events: command_in(&whole, at, &actor) });
        }
        if parts.is_empty() {
            let hint =
                "`git workit log --all` shows events, and `git workit undo EVENT` takes one back";
            return Err(Error::invalid("this session or checkout has no command to undo", hint));
        }
        Ok(parts)
    }
}

fn undone_in(log: &Log) -> HashSet<EventId> {
    let marks = log.graph.events().filter(|(_, event)| event.kind() == "undone");
    let events = marks.filter_map(|(_, event)| match event.change()? {
        Change::Undone(undone) => Some(undone.events),
        _ => None,
    });
    events.flatten().collect()
}

/// The time and the actor of the last command of `me` that still stands. An `undo` is none, and
/// nor is a turn that a hook recorded.
fn latest_command(log: &Log, me: &Actor) -> Option<(Timestamp, Actor)> {
    let undone = undone_in(log);
    let undos = log.graph.events().filter(|(_, event)| event.kind() == "undone");
    let undos: HashSet<_> = undos.map(|(_, event)| event.at).collect();
    let is_hooks = |event: &StoredEvent| match event.change() {
        Some(Change::TurnFinished(turn)) => turn.status != TurnStatus::NeedsInput,
        Some(Change::TurnStarted(_)) => true,
        change => change.is_some_and(|it| it.is_incidental()),
    };
    let stands = |event: &&StoredEvent| !undone.contains(&event.id) && !undos.contains(&event.at);
    let events = log.graph.events().rev().map(|(_, event)| event).filter(stands);
    let is_mine = |actor: &Actor| actor.source.is_none() && me.is_same_session(actor);
    let mut own = events.filter(|event| is_mine(&event.actor()) && !is_hooks(event));
    own.next().map(|event| (event.at, event.actor()))
}

/// One command's events share their time and their actor.
fn command_in(log: &Log, at: Timestamp, actor: &Actor) -> Vec<(EventId, Change)> {
    let undone = undone_in(log);
    let events = log.graph.events().map(|(_, event)| event);
    let events =
        events.filter(|it| it.at == at && it.actor() == *actor && !undone.contains(&it.id));
    events.filter_map(|event| Some((event.id, event.change()?))).collect()
}

fn opposites(step: &Step, part: &Part, actor: &Actor) -> Result<Vec<Draft>> {
    let log = Log::read_whole(step.index.view, step.task, step.index.snapshot(step.task)?.tip)?;
    let (before, after) = around(&log, part);
    let (events, current, now) = (&part.events[..], step.state, step.now);
    let changes =
        Undoing { events, before: &before, after: &after, current, actor, now }.opposites()?;
    if changes.is_empty() {
        let (what, hint) =
            ("an event that changed nothing", "name another with `git workit undo EVENT`");
        return Err(Refusal::NoOpposite { what, hint }.into());
    }
    for change in &changes {
        match *change {
            Change::NeedAdded(NeedAdded { task }) => refuse_cycle(step, step.task, task)?,
            Change::Edited(Edited { parent: Some(Some(parent)), .. }) => {
                refuse_cycle(step, parent, step.task)?
            }
            _ => {}
        }
    }
    let undone = Undone { events: events.iter().map(|(id, _)| *id).collect() };
    Ok([undone.into()].into_iter().chain(changes.into_iter().map(Draft::from)).collect())
}

/// The task just before the part's first event, and just after its last.
fn around(log: &Log, part: &Part) -> (State, State) {
    let [first, last] = [part.events.first(), part.events.last()].map(|it| it.map(|(id, _)| *id));
    let (mut before, mut after, mut previous) = (None, None, None);
    let end = log.graph.fold_showing(|event, state| {
        if Some(event.id) == first {
            before = Some(state.clone());
        }
        if previous.replace(event.id) == last {
            after = Some(state.clone());
        }
    });
    (before.unwrap_or_default(), after.unwrap_or(end))
}
