//! Folding a task, from its log or from its snapshot, and storing the result.

use std::collections::BTreeSet;

use rusqlite::{Connection, params};

use super::Row;
use super::row::{Attention, Failure, IndexedTask, Link, Standing, time_value, to_json};
use super::unsynced::IS_NOWHERE;
use crate::Result;
use crate::error::Fault;
use crate::git::refs::RefTarget;
use crate::git::{Oid, View};
use crate::model::details::Origin;
use crate::model::evidence::Evidence;
use crate::model::lifecycle::{Outcome, Status};
use crate::model::trail::place_hash;
use crate::model::{Brief, EventId, Record, State, TaskId, Timestamp, Waiting};
use crate::store::Log;
use crate::store::lost::Extent;

/// A task that has been read and is ready to be stored.
pub struct Folded {
    pub task: TaskId,
    tip: Option<Oid>,
    /// `None` if the ref is gone.
    state: Option<Result<State, Failure>>,
    /// The events that the index may not know yet.
    pub events: Vec<EventId>,
}

impl Folded {
    pub fn read(view: View, task: TaskId, target: Option<RefTarget>) -> Self {
        let tip = target.and_then(RefTarget::id);
        let mut events = Vec::new();
        let state = target.map(|target| {
            let log = Log::tip_of(task, target)
                .and_then(|tip| Log::outline(view, task, tip))
                .map_err(|error| match error.fault() {
                    Fault::Damaged { reason, .. } => Failure::Damaged(reason.clone()),
                    _ => Failure::Newer,
                })?;
            events.extend(log.graph.events().map(|(_, event)| event.id));
            Ok(log.graph.fold().for_snapshot())
        });
        Self { task, tip, state, events }
    }

    /// Adds to a snapshot, which is sound only through single parents and ids that are new.
    pub fn extend(
        view: View,
        db: &Connection,
        task: TaskId,
        known: &IndexedTask,
        state: &State,
        tip: Oid,
    ) -> Result<Option<Self>> {
        let Some(log) = known.tip.and_then(|base| Log::read_extension(view, task, base, tip))
        else {
            return Ok(None);
        };
        let mut is_known = db.prepare_cached("SELECT 1 FROM events WHERE id = ? AND n = ?")?;
        let (mut state, mut events) = (state.clone(), Vec::new());
        for (_, event) in log.graph.events() {
            if is_known.exists(params![event.id.as_bytes(), known.n])? {
                return Ok(None);
            }
            state.extend(event);
            events.push(event.id);
        }
        let is_sound =
            events.len() == log.commits.len() && !state.is_heavy() && !state.record.is_abridged;
        Ok(is_sound.then_some(Self { task, tip: Some(tip), state: Some(Ok(state)), events }))
    }

    fn readable(&self) -> Option<&State> {
        self.state.as_ref()?.as_ref().ok()
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.state, Some(Err(_)))
    }

    /// Whether text that the index held has been erased since.
    pub fn erases(&self, old: Option<&Record>) -> bool {
        let empty = Record::default();
        let old = old.unwrap_or(&empty);
        self.readable().is_some_and(|State { record, .. }| {
            (record.deleted && !old.deleted) || !record.redacted.is_subset(&old.redacted)
        })
    }

    /// How far the log had got, if a fold of all of it has not got that far.
    pub fn falls_short_of(&self, old: &Record) -> Option<Extent> {
        let extent = Extent::of(old)?;
        let is_whole = self
            .readable()
            .is_some_and(|state| extent.is_within(&state.record, self.events.iter().copied()));
        (!is_whole && !self.is_unreadable()).then_some(extent)
    }

    /// The short way, for a change such as a note that moves no link and no total. Says
    /// whether it applied.
    pub fn store_in_place(&self, db: &Connection, n: i64, old: &State) -> Result<bool> {
        let place = |state: &State| {
            let State { brief, .. } = state;
            let is_held_up = attention(brief) == Attention::Needed;
            (standing(state), is_held_up, brief.priority, brief.created_at, links(state))
        };
        let (Some(state @ State { brief, record, .. }), Some(tip)) = (self.readable(), self.tip)
        else {
            return Ok(false);
        };
        if place(state) != place(old) {
            return Ok(false);
        }
        let (lease_from, lease_until) = lease(brief).unzip();
        let mut update = db.prepare_cached(&format!(
            "UPDATE tasks SET tip = ?1, searched = 0, waiting = ?, updated = ?, lease_from = ?,
             lease_until = ?, brief = ?, summary = ? WHERE n = ? AND unsynced AND ?1 {IS_NOWHERE}",
        ))?;
        let values = params![
            tip.as_bytes(),
            attention(brief) as u8,
            brief.updated_at.millis(),
            lease_from,
            lease_until,
            to_json(brief),
            self.summary(),
            n
        ];
        let is_stored = update.execute(values)? == 1;
        if is_stored {
            db.prepare_cached("UPDATE records SET record = ? WHERE n = ?")?
                .execute(params![to_json(record), n])?;
        }
        Ok(is_stored)
    }

    /// Writes the row and its links, and returns its number. `blocked` is left to the caller.
    pub fn store(&self, db: &Connection, old: Option<i64>) -> Result<i64> {
        let empty = State::default();
        let State { brief, record, .. } = self.readable().unwrap_or(&empty);
        let text = match &self.state {
            Some(Err(failure)) => to_json(failure),
            _ => to_json(brief),
        };
        let standing = match &self.state {
            None => Standing::Gone,
            Some(Err(_)) => Standing::Unreadable,
            Some(Ok(state)) => standing(state),
        };
        let (lease_from, lease_until) = lease(brief).unzip();
        let mut insert = db.prepare_cached(&format!(
            "INSERT OR REPLACE INTO tasks
               (n, id, tip, standing, waiting, priority, created, updated,
             lease_from, lease_until, brief, summary, unsynced)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?3 NOT NULL AND ?3 {IS_NOWHERE})",
        ))?;
        let n = insert.insert(params![
            old,
            self.task.as_bytes(),
            self.tip.as_ref().map(|tip| tip.as_bytes()),
            standing as u8,
            attention(brief) as u8,
            u8::from(brief.priority),
            brief.created_at.millis(),
            brief.updated_at.millis(),
            lease_from,
            lease_until,
            text,
            self.summary(),
        ])?;
        db.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?)")?
            .execute(params![n, to_json(record)])?;
        if old.is_some() {
            db.prepare_cached("DELETE FROM links WHERE n = ?")?.execute([n])?;
        }
        for (kind, value) in self.readable().map(links).unwrap_or_default() {
            db.prepare_cached("INSERT OR IGNORE INTO links VALUES (?, ?, ?)")?
                .execute(params![kind as u8, value, n])?;
        }
        Ok(n)
    }

    /// The JSON that a list gives for it, unless a claim, a turn or a date makes that depend on the time.
    fn summary(&self) -> Option<String> {
        let brief = self.readable()?.brief.clone();
        let row = Row { id: self.task, tip: self.tip?, brief, is_blocked: false };
        let may_be_deferred = row.brief.planning.defer_until.is_some();
        (row.brief.claim.is_none() && !row.brief.has_open_turn() && !may_be_deferred)
            .then(|| to_json(&row.summary(Timestamp::default())))
    }

    pub fn parent(&self) -> Option<TaskId> {
        self.readable()?.brief.parent
    }
}

fn standing(state: &State) -> Standing {
    match state.brief.own_status() {
        _ if state.record.deleted => Standing::Deleted,
        Status::Open => Standing::Open,
        Status::Active => Standing::Active,
        Status::Paused => Standing::Paused,
        Status::Closed
            if state.brief.closure.as_ref().is_some_and(|end| end.outcome == Outcome::Stopped) =>
        {
            Standing::Stopped
        }
        Status::Closed => Standing::Closed,
    }
}

fn links(state @ State { brief, record, .. }: &State) -> Vec<(Link, String)> {
    if record.deleted {
        let Some(work) = &record.deleted_findings else { return Vec::new() };
        let places = work.places.iter().map(|place| (Link::Place, place.clone()));
        let commits = work.commits.iter().map(|it| (Link::Commit, it.to_string()));
        return places.chain(commits).chain([(Link::OpenFinding, String::new())]).collect();
    }
    let key = if brief.closure.is_some() { Link::ClosedKey } else { Link::Key };
    let contents = record.evidence.iter().flat_map(Evidence::fingerprints);
    let contents: BTreeSet<_> = contents.map(|(_, content)| &content.digest).collect();
    let commits = record.commits();
    let bases = record.submission.iter().flat_map(|it| &it.builds_on).chain(&record.work.builds_on);
    let bases = BTreeSet::from_iter(bases.map(|link| link.task));
    let claimed_in = brief.claim.as_ref().and_then(|claim| claim.holder.checkout.as_ref());
    let flags = [
        (Link::OpenFinding, record.has_open_findings()),
        (Link::Submitted, brief.is_handed_in()),
        (Link::Followed, state.is_followed()),
        (Link::Reverts, record.reverts.is_some()),
        (Link::Reverted, record.is_reverted()),
    ];
    let flaky = record.flaky_failures().into_iter().map(|it| it.at).max();
    let planning = &brief.planning;
    let names = [(Link::Assignee, &planning.assignee), (Link::Type, &planning.task_type)];
    let times = [(Link::Due, planning.due_at), (Link::Defer, planning.defer_until)];
    let times = times.into_iter().filter(|_| brief.closure.is_none());
    (brief.labels.iter().map(|label| (Link::Label, label.clone())))
        .chain(record.sessions.iter().map(|session| (Link::Session, session.clone())))
        .chain(brief.needs.iter().map(|need| (Link::Need, need.to_string())))
        .chain(brief.parent.map(|parent| (Link::Parent, parent.to_string())))
        .chain(brief.origin.iter().flat_map(Origin::names).map(|name| (Link::Origin, name.into())))
        .chain(
            names
                .into_iter()
                .filter_map(|(link, name)| Some((link, name.as_ref()?.to_lowercase()))),
        )
        .chain(times.filter_map(|(link, time)| Some((link, time_value(time?)))))
        .chain(flaky.map(|at| (Link::Flaky, time_value(at))))
        .chain(record.marks.iter().map(|mark| (Link::Mark, mark.0.clone())))
        .chain(record.work.commits.values().map(|it| (Link::Author, it.author.0.clone())))
        .chain(bases.into_iter().map(|task| (Link::Base, task.to_string())))
        .chain(brief.bindings().map(|binding| (key, binding.key.lookup_name().to_owned())))
        .chain(brief.claim.iter().map(|claim| (Link::Claimant, claim.holder.email.to_lowercase())))
        .chain(claimed_in.map(|checkout| (Link::ClaimCheckout, checkout.to_string())))
        .chain(brief.binding.iter().map(|binding| (Link::Binder, binding.by.clone())))
        .chain(commits.into_iter().map(|commit| (Link::Commit, commit.to_string())))
        .chain(contents.into_iter().map(|digest| (Link::Content, digest.clone())))
        .chain(record.trail.stays.keys().map(|key| (Link::Place, place_hash(key.lookup_name()))))
        .chain(
            flags.into_iter().filter_map(|(link, is_set)| is_set.then_some((link, String::new()))),
        )
        .collect()
}

fn attention(brief: &Brief) -> Attention {
    match brief.held_up_by() {
        Some(Waiting::Blocked | Waiting::NeedsInput) => Attention::Needed,
        _ if brief.stuck.is_some() || brief.is_declined => Attention::Needed,
        _ if brief.failing_check().is_some() => Attention::Wanted,
        _ if Waiting::of(&brief.progress, brief.turn.as_deref()).is_some() => Attention::Wanted,
        _ if brief.has_open_turn() => Attention::Wanted,
        _ => Attention::None,
    }
}

/// When a claim makes the task active, in milliseconds.
fn lease(brief: &Brief) -> Option<(i64, i64)> {
    let claim = brief.claim.as_ref().filter(|claim| !claim.is_paused)?;
    Some((claim.valid_from().millis(), claim.expires_at.millis()))
}
