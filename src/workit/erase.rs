//! Erasure: the only writes that take something away, on every clone.

use super::Workit;
use crate::error::Fault;
use crate::git::refs;
use crate::model::erasure::{Deleted, Redacted};
use crate::model::{Change, Refusal, Task, TaskId};
use crate::pulls::Pulls;
use crate::store::index::Link;
use crate::store::{ATTEMPTS, Joined, Log, LogBuilder, Move, join, keeps_moving};
use crate::tasks::write::{Target, check_revision, check_writable};
use crate::{Error, Result};

impl Workit {
    /// Replaces a task's whole log with a tombstone, which beats any history that another clone
    /// still has. It also is the way to be rid of a damaged task.
    pub fn delete(&self, target: &Target) -> Result<TaskId> {
        self.tasks.environment().expect_outside_run("delete a task")?;
        let task = self.bury(target)?;
        self.tasks.settle().map(|_| task)
    }

    fn bury(&self, target: &Target) -> Result<TaskId> {
        let store = &self.tasks.store;
        let writer = store.writer()?;
        let actor = writer.actor()?;
        let name = target.task.as_deref().ok_or_else(|| {
            Error::invalid("no task is named", "run `git workit delete TASK --yes`")
        })?;
        let task = store.index(|index| store.lookup(index).task(name))?;
        let holds_children = store.index(|index| {
            let is_halted = index.snapshot(task).is_ok_and(|it| it.state.halt().is_some());
            Ok(is_halted && !index.linked_ids(Link::Parent, task, true)?.is_empty())
        })?;
        if holds_children {
            return Err(Error::invalid(
                "the task is paused or stopped, and to delete it would free its children",
                "first close them, or resume or reopen it",
            ));
        }
        let request = store.index(|index| {
            Ok(index.row(task).ok().flatten().and_then(|it| it.brief.pull_request))
        })?;
        if request.is_some_and(|it| it.state.is_open()) && Pulls::of(&self.tasks)?.is_some() {
            return Err(Error::invalid(
                "its pull request is open, and would keep the gate's last answer for good",
                "first close the task with `--outcome stopped`, and run `git workit sync`",
            ));
        }
        for _ in 0..ATTEMPTS {
            let old = store.tasks().tip(task)?;
            let tip = old.and_then(refs::RefTarget::id);
            let log = tip.map(|tip| Log::outline(store.raw(), task, tip));
            match &log {
                Some(Ok(log)) if log.event_commits().any(|(_, event)| event.is_tombstone()) => {
                    return Ok(task);
                }
                Some(Ok(log))
                    if log.event_commits().any(|(_, event)| event.needs_newer_reader()) =>
                {
                    return Err(Fault::Newer(format!("task {task}")).into());
                }
                Some(Err(error)) if matches!(error.fault(), Fault::Newer(_)) => {
                    return Err(Fault::Newer(format!("task {task}")).into());
                }
                _ => check_revision(tip, target)?,
            }
            let state = log.iter().flatten().next().map(|log| log.graph.fold());
            let tombstone = LogBuilder::root(&self.tasks.repo().objects, task).push(
                self.tasks.event_id(target),
                self.tasks.now(),
                &actor,
                Deleted::of(&state.unwrap_or_default(), store.remote_tips().has(task)).into(),
            )?;
            let gone = log
                .and_then(Result::ok)
                .map(|log| log.commits)
                .unwrap_or_default()
                .into_iter()
                .chain(tip);
            let new = Joined {
                erased: gone.map(|commit| (commit, None)).collect(),
                ..Joined::at(tombstone)
            };
            if writer.advance(&[Move { task, old, new }])? == [true] {
                return Ok(task);
            }
        }
        Err(keeps_moving(task))
    }

    /// Strips the data and attachments of the event whose id begins with `event`. The log is
    /// rewritten the same way on every clone.
    ///
    /// ```
    /// use git_workit::{Note, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.note(&Target::current(), &Note::new("Pasted by mistake"))?;
    /// let event = workit.log(None, Some(1))?[0].id;
    /// assert_eq!(workit.redact(&Target::current(), &event.to_string())?.progress.summary, None);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn redact(&self, target: &Target, event: &str) -> Result<Task> {
        self.tasks.environment().expect_outside_run("redact an event")?;
        let store = &self.tasks.store;
        let objects = &self.tasks.repo().objects;
        let writer = store.writer()?;
        let actor = writer.actor()?;
        let (task, event) = store.index(|index| {
            let task =
                target.task.as_deref().map(|name| store.lookup(index).task(name)).transpose()?;
            store.lookup(index).event(task, event)
        })?;
        for _ in 0..ATTEMPTS {
            let loaded = store.index(|index| index.load(task))?;
            let old = loaded.tip;
            let whole = Log::read_whole(store.raw(), task, old)?;
            let erased = whole.graph.find(event).and_then(|(_, found)| found.change());
            drop(whole);
            if erased.as_ref().is_some_and(Change::is_erasure) {
                return Err(Refusal::RedactErasure.into());
            }
            let mut log = LogBuilder::on(objects, loaded);
            let mut tip = old;
            if !log.state.record.redacted.contains(&event) {
                check_writable(&log, target)?;
                // Under an id that any write has used, the redaction would fold away and erase nothing.
                store.index(|index| self.tasks.earlier_attempt(index, &target.writing(&[])))?;
                let stand_in = erased.map(|it| Redacted::stand_in_for(&it, &log.state));
                if let Some(change) = stand_in.transpose()?.flatten() {
                    let id = self.tasks.environment().new_event_id();
                    log.push(id, self.tasks.now(), &actor, change.into())?;
                }
                tip = log.push(
                    self.tasks.event_id(target),
                    self.tasks.now(),
                    &actor,
                    Redacted { event }.into(),
                )?;
            }
            let new = join(objects, &Log::read_whole(store.raw(), task, tip)?, None)?;
            if new.tip == old
                || writer.advance(&[Move { task, old: Some(refs::RefTarget::Object(old)), new }])?
                    == [true]
            {
                drop(writer);
                return self.tasks.show(Some(&task.to_string()));
            }
        }
        Err(keeps_moving(task))
    }
}
