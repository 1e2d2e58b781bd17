//! What follows for one task from what has happened to others. It can be done any number of times,
//! in any clone, so a command that is killed before it leaves nothing undone for good.

use super::Tasks;
use super::write::{Step, Subject, Target};
use crate::model::finding::Found;
use crate::model::lifecycle::{Closed, Outcome, Reopened, Status};
use crate::model::revert::Reversal;
use crate::model::stage::Stage;
use crate::model::{EventId, State, Task, TaskId};
use crate::os::OrLog as _;
use crate::store::Draft;
use crate::store::index::{Index, Link};
use crate::{Error, Result};

impl Tasks {
    /// Reopens what was reverted, and has each heading follow its tasks. Says whether it wrote.
    pub fn settle(&self) -> Result<bool> {
        let mut has_written = false;
        for (reversal, why) in self.store.index(landed_reverts)? {
            self.reopen_reverted(&reversal, &why)?;
            has_written = true;
        }
        loop {
            let due = self.store.index(|index| {
                let mut due = Vec::new();
                for row in index.parents_out_of_step()?.iter().filter(|it| it.brief.is_heading) {
                    let state = &index.snapshot(row.id)?.state;
                    let step = Step { index, task: row.id, state, now: self.now() };
                    due.extend(following(&step)?.map(|_| row.id));
                }
                Ok(due)
            })?;
            if due.is_empty() {
                return Ok(has_written);
            }
            let follow = |step: &Step| Ok(Vec::from_iter(following(step)?));
            if self.transaction()?.append_to_each(&due, follow)?.len() == due.len() {
                return Ok(has_written);
            }
            has_written = true;
        }
    }

    /// For the answer of a write that is made, whatever becomes of this.
    pub fn settling(&self, task: Task) -> Task {
        self.settle().or_log("settling what follows from a write");
        task
    }

    /// Opens a task again whose landing main has lost, with the reason as a finding.
    pub fn reopen_reverted(&self, Reversal { of, actor }: &Reversal, why: &str) -> Result<()> {
        let mut transaction = self.transaction()?;
        // The finding is the word of whoever asked for the revert, and not of whoever landed it.
        transaction.actor = actor.clone();
        let mut target = Target::task(of.task).writing(&["finding"]);
        target.event_id = Some(finding_id(of.task, of.landing.as_str()));
        let events = |step: &Step| {
            let landed = step.state.record.landed.as_ref().filter(|it| it.commit == of.landing);
            let found = Found {
                text: format!("It was reverted: {why}"),
                commit: landed.and_then(|it| it.head.clone()),
                change: Some(of.change.clone()),
                ..Found::default()
            };
            let reopened =
                Reopened { queued: true, follows: false, reverted: Some(of.landing.clone()) };
            Ok([vec![found.into()], self.reopening(step, reopened)?].concat())
        };
        transaction.append(&target, |_| Ok(Subject::Existing(of.task)), events).map(drop)
    }
}

/// The event that brings a heading in step with the tasks below it, unless a person has a say.
fn following(step: &Step) -> Result<Option<Draft>> {
    let Step { index, task, state, now } = *step;
    let (brief, record) = (&state.brief, &state.record);
    if index.has_unclosed_child(task)? {
        let is_done = brief.closure.as_ref().is_some_and(|end| end.outcome == Outcome::Done);
        let reopened = Reopened { queued: true, follows: true, reverted: None };
        return Ok((is_done && brief.stage.is_none()).then(|| reopened.into()));
    }
    let is_plain = matches!(brief.status_at(now), Status::Open | Status::Active)
        && brief.bindings().all(|it| it.key.own_branch().is_none())
        && brief.claim_at(now).is_none()
        && brief.stage.is_none()
        && brief.held_up_by().is_none()
        && state.halt().is_none()
        && record.requirements.is_empty()
        && !record.has_open_findings();
    let closed = Closed { follows: true, ..Closed::new(Outcome::Done, None) };
    Ok((is_plain && index.stopped_children(task)? == 0).then(|| closed.into()))
}

/// Refuses to reopen a heading that would close again at once.
pub fn expect_to_stay_open(step: &Step) -> Result<()> {
    let brief = &step.state.brief;
    let is_done = brief.closure.as_ref().is_some_and(|end| end.outcome == Outcome::Done);
    if !(is_done && brief.is_heading && step.index.has_child(step.task)?) {
        return Ok(());
    }
    let mut state = step.state.clone();
    state.brief.closure = None;
    match following(&Step { state: &state, ..*step })? {
        Some(_) => Err(Error::invalid(
            "a heading is closed while all its tasks are",
            "reopen one of those, or add one below it",
        )),
        None => Ok(()),
    }
}

/// Every clone arrives at the same finding.
fn finding_id(task: TaskId, landing: &str) -> EventId {
    EventId::derive(&[b"reverted", task.as_bytes(), landing.as_bytes()])
}

/// Those whose task has yet to hear of it and can, each with its reason.
fn landed_reverts(index: &Index) -> Result<Vec<(Reversal, String)>> {
    let mut due = Vec::new();
    for row in index.linked(Link::Reverts, "")? {
        let State { brief, record, .. } = index.snapshot(row.id)?.state;
        let Some(reversal) = record.reverts.filter(|_| brief.stage == Some(Stage::Landed)) else {
            continue;
        };
        let is_due = index.snapshot(reversal.of.task).is_ok_and(|it| {
            !it.state.record.reverted.contains(&reversal.of.landing)
                && !it.state.record.needs_newer_reader
                && !it.state.is_full()
        });
        due.extend(is_due.then_some((reversal, record.body)));
    }
    Ok(due)
}
