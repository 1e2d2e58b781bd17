//! Questions to the index.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;

use rusqlite::{Params, params};
use serde::Serialize;

use super::Index;
use super::row::{self, Blocked, Failure, IndexedTask, LISTED, Link, Standing, UNCLOSED};
use crate::error::Fault;
use crate::git::{Oid, View};
use crate::model::{Brief, CommitId, Summary, TaskId, Timestamp};
use crate::store::{LoadedTask, Log};
use crate::{Code, Result};

const LINKED: &str = "links CROSS JOIN tasks USING (n) WHERE kind = ? AND value = ?";

/// A task as far as a list needs it.
#[derive(Clone, Debug)]
pub struct Row {
    pub id: TaskId,
    pub tip: Oid,
    pub brief: Brief,
    /// By a need, or by a child.
    pub(super) is_blocked: bool,
}

impl Row {
    /// From the columns `id, tip, brief, blocked`.
    pub(super) fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let (id, tip) = Self::identify(row)?;
        Ok(Self { id, tip, brief: row::json(row, 2)?, is_blocked: row.get(3)? })
    }

    pub(super) fn identify(row: &rusqlite::Row) -> rusqlite::Result<(TaskId, Oid)> {
        let tip = row::oid(row, 1).ok_or(rusqlite::Error::InvalidColumnIndex(1))?;
        Ok((TaskId::from_bytes(row.get(0)?), tip))
    }

    pub fn summary(self, now: Timestamp) -> Summary {
        Summary::new(self.id, CommitId::new(self.tip), self.brief, now)
    }
}

/// A task that is left out of every list because it cannot be read.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// Which.
    pub task: TaskId,
    /// `damaged` or `upgrade_required`.
    pub code: Code,
    /// Why.
    pub message: String,
}

impl Unreadable {
    pub(crate) fn new(task: TaskId, error: &crate::Error) -> Self {
        Self { task, code: error.code(), message: error.to_string() }
    }
}

impl Index<'_> {
    pub(super) fn rows(&self, rest: &str, parameters: impl Params) -> Result<Vec<Row>> {
        let mut select =
            self.db.prepare_cached(&format!("SELECT id, tip, brief, blocked FROM {rest}"))?;
        Ok(select.query_map(parameters, Row::read)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn ids(&self, query: &str, parameters: impl Params) -> Result<Vec<TaskId>> {
        let mut select = self.db.prepare_cached(query)?;
        Ok(select
            .query_map(parameters, |row| row.get(0).map(TaskId::from_bytes))?
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn count(&self, query: &str, parameters: impl Params) -> Result<u64> {
        Ok(self.db.query_row(query, parameters, |row| row.get::<_, f64>(0))? as u64)
    }

    pub fn row(&self, task: TaskId) -> Result<Option<Row>> {
        Ok(self.rows(&format!("tasks WHERE id = ? AND {LISTED}"), [task.as_bytes()])?.pop())
    }

    /// A task that exists, can be read and is not deleted.
    pub fn load(&self, id: TaskId) -> Result<LoadedTask> {
        self.load_by(id, Log::read_whole)
    }

    /// As [`Self::load`], but a log that is past the limit has its long texts cut short.
    pub fn load_outline(&self, id: TaskId) -> Result<LoadedTask> {
        self.load_by(id, Log::outline)
    }

    fn load_by(
        &self,
        id: TaskId,
        read: fn(View, TaskId, Oid) -> Result<Log>,
    ) -> Result<LoadedTask> {
        let mut task = self.snapshot(id)?;
        if task.state.record.is_abridged {
            task.state = read(self.view, id, task.tip)?.graph.fold();
        }
        Ok(task)
    }

    /// The task as the index holds it, which for a heavy one is only a part.
    pub fn snapshot(&self, id: TaskId) -> Result<LoadedTask> {
        match IndexedTask::find(self.db, id)? {
            Some(known @ IndexedTask { tip: Some(tip), is_readable: true, .. }) => {
                match known.state(self.db)? {
                    state if state.record.deleted => Err(Fault::Deleted(id).into()),
                    state => Ok(LoadedTask { id, tip, state }),
                }
            }
            _ => Err(match self.failures()?.into_iter().find(|(task, ..)| *task == id) {
                Some((_, _, failure)) => failure.into_error(id),
                None => Fault::UnknownTask(id.to_string()).into(),
            }),
        }
    }

    pub(super) fn is(&self, task: TaskId, condition: impl std::fmt::Display) -> Result<bool> {
        Ok(!self
            .ids(&format!("SELECT id FROM tasks WHERE id = ? AND {condition}"), [task.as_bytes()])?
            .is_empty())
    }

    /// Whether the task has a ref, whatever that holds.
    pub fn has(&self, task: TaskId) -> Result<bool> {
        self.is(task, format_args!("NOT {}", Standing::Gone))
    }

    pub fn is_deleted(&self, task: TaskId) -> Result<bool> {
        self.is(task, Standing::Deleted)
    }

    fn failures(&self) -> Result<Vec<(TaskId, Option<Oid>, Failure)>> {
        let mut select = self.db.prepare_cached(&format!(
            "SELECT id, tip, brief FROM tasks WHERE {} ORDER BY id",
            Standing::Unreadable
        ))?;
        let read = |row: &rusqlite::Row| {
            Ok((TaskId::from_bytes(row.get(0)?), row::oid(row, 1), row::json(row, 2)?))
        };
        Ok(select.query_map([], read)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn unreadable_tips(&self) -> Result<Vec<(TaskId, Option<Oid>)>> {
        Ok(self.failures()?.into_iter().map(|(task, tip, _)| (task, tip)).collect())
    }

    pub fn unreadable(&self) -> Result<Vec<Unreadable>> {
        let describe =
            |(task, _, failure): (_, _, Failure)| Unreadable::new(task, &failure.into_error(task));
        Ok(self.failures()?.into_iter().map(describe).collect())
    }

    /// Fails as the first task that cannot be read does.
    pub fn require_all_readable(&self) -> Result<()> {
        let first = self.failures()?.into_iter().next();
        first.map_or(Ok(()), |(task, _, failure)| Err(failure.into_error(task)))
    }

    /// Damaged tasks count, so that they can be named.
    pub fn ids_in(&self, range: RangeInclusive<[u8; 16]>, limit: usize) -> Result<Vec<TaskId>> {
        let is_there = format!("({LISTED} OR {})", Standing::Unreadable);
        let query = format!("SELECT id FROM tasks WHERE id BETWEEN ? AND ? AND {is_there} LIMIT ?");
        self.ids(&query, params![range.start(), range.end(), limit as i64])
    }

    pub fn rows_with_events_in(&self, range: RangeInclusive<[u8; 16]>) -> Result<Vec<Row>> {
        self.rows(
            &format!(
                "tasks WHERE {LISTED} AND n IN (SELECT n FROM events WHERE id BETWEEN ? AND ?)"
            ),
            [range.start(), range.end()],
        )
    }

    pub fn linked(&self, link: Link, value: &str) -> Result<Vec<Row>> {
        self.rows(LINKED, params![link as u8, value])
    }

    /// As far as ASCII goes. It reads all links of the kind.
    pub fn linked_in_any_case(&self, link: Link, value: &str) -> Result<Vec<TaskId>> {
        let query = "SELECT id FROM links CROSS JOIN tasks USING (n)
            WHERE kind = ? AND value = ? COLLATE NOCASE";
        self.ids(query, params![link as u8, value])
    }

    pub fn values_of(&self, link: Link) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT value FROM links WHERE kind = ? ORDER BY value";
        let mut select = self.db.prepare_cached(query)?;
        Ok(select.query_map([link as u8], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// The tasks with a link whose value is at least `from`, and less than `until`.
    pub fn linked_between(&self, link: Link, from: &str, until: &str) -> Result<Vec<Row>> {
        let among = "links CROSS JOIN tasks USING (n) WHERE kind = ? AND value >= ? AND value < ?";
        self.rows(among, params![link as u8, from, until])
    }

    /// The unclosed tasks that may need a person: those that wait, are submitted or overdue, or whose
    /// claim has lapsed.
    pub fn wanting_attention(&self, now: Timestamp) -> Result<Vec<Row>> {
        let among = format!(
            "tasks NOT INDEXED WHERE {UNCLOSED} AND n IN (
               SELECT n FROM tasks INDEXED BY wanted WHERE waiting AND {UNCLOSED}
               UNION ALL SELECT n FROM tasks INDEXED BY leases WHERE lease_until <= ?
               UNION ALL SELECT n FROM links WHERE {}
               UNION ALL SELECT n FROM links WHERE {} AND value < ?)",
            Link::Submitted,
            Link::Due
        );
        self.rows(&among, params![now.millis(), row::time_value(now)])
    }

    pub fn closed_with_findings(&self) -> Result<Vec<Row>> {
        let among = format!("{LINKED} AND {LISTED} AND NOT ({UNCLOSED})");
        self.rows(&among, params![Link::OpenFinding as u8, ""])
    }

    /// As [`Self::linked`], with only the ids.
    pub fn linked_tasks(&self, link: Link, value: &str) -> Result<Vec<TaskId>> {
        self.ids(&format!("SELECT id FROM {LINKED}"), params![link as u8, value])
    }

    /// As [`Self::load_outline`], but a deleted task is read too.
    pub fn load_remains(&self, id: TaskId) -> Result<LoadedTask> {
        match IndexedTask::find(self.db, id)? {
            Some(known @ IndexedTask { tip: Some(tip), .. }) if self.is_deleted(id)? => {
                Ok(LoadedTask { id, tip, state: known.state(self.db)? })
            }
            _ => self.load_outline(id),
        }
    }

    /// The tasks that have `task` as a need or as their parent.
    pub fn linked_ids(&self, link: Link, task: TaskId, unclosed_only: bool) -> Result<Vec<TaskId>> {
        let among = if unclosed_only { UNCLOSED } else { LISTED };
        let query = format!("SELECT id FROM {LINKED} AND {among}");
        let mut ids = self.ids(&query, params![link as u8, task.to_string()])?;
        ids.sort();
        Ok(ids)
    }

    pub fn has_child(&self, task: TaskId) -> Result<bool> {
        let query = format!("SELECT id FROM {LINKED} AND {LISTED} LIMIT 1");
        Ok(!self.ids(&query, params![Link::Parent as u8, task.to_string()])?.is_empty())
    }

    pub fn stopped_children(&self, task: TaskId) -> Result<u64> {
        let query = format!("SELECT count(*) FROM {LINKED} AND {}", Standing::Stopped);
        self.count(&query, params![Link::Parent as u8, task.to_string()])
    }

    pub fn parents_out_of_step(&self) -> Result<Vec<Row>> {
        self.rows(&format!("tasks WHERE blocked = {}", Blocked::OutOfStep as u8), [])
    }

    pub fn stopped(&self) -> Result<Vec<TaskId>> {
        self.ids(&format!("SELECT id FROM tasks WHERE {}", Standing::Stopped), [])
    }

    pub fn flaky_since(&self, since: Timestamp) -> Result<Vec<Row>> {
        self.linked_between(Link::Flaky, &row::time_value(since), "~")
    }

    pub fn has_unclosed_child(&self, task: TaskId) -> Result<bool> {
        let query = format!("SELECT id FROM {LINKED} AND {UNCLOSED} LIMIT 1");
        Ok(!self.ids(&query, params![Link::Parent as u8, task.to_string()])?.is_empty())
    }

    /// A need is met once it is closed, other than as stopped, or deleted. One that is not here
    /// may only not have been fetched yet.
    pub fn unmet_needs(&self, task: TaskId) -> Result<Vec<TaskId>> {
        self.needs(
            task,
            &format!("(need.{} OR need.{}) IS NOT TRUE", Standing::Closed, Standing::Deleted),
        )
    }

    fn needs(&self, task: TaskId, condition: &str) -> Result<Vec<TaskId>> {
        let query = format!(
            "SELECT unhex(value, '-') FROM tasks AS own CROSS JOIN links INDEXED BY links_of USING (n)
             LEFT JOIN tasks AS need ON need.id = unhex(value, '-')
             WHERE own.id = ? AND {} AND {condition}", Link::Need
        );
        self.ids(&query, [task.as_bytes()])
    }

    /// The shortest chain by which `from` waits for `to`: a task waits for its needs and for its
    /// children. It holds both ends.
    pub fn wait_chain(
        &self,
        from: TaskId,
        to: TaskId,
        unclosed_only: bool,
    ) -> Result<Option<Vec<TaskId>>> {
        let mut reached_by = HashMap::new();
        let mut pending = VecDeque::from([from]);
        while let Some(task) = pending.pop_front() {
            for next in self.awaited_by(task, unclosed_only)? {
                if next == to {
                    let back =
                        std::iter::successors(Some(task), |step| reached_by.get(step).copied());
                    let mut chain: Vec<_> = [to].into_iter().chain(back).collect();
                    chain.reverse();
                    return Ok(Some(chain));
                }
                if next != from && !reached_by.contains_key(&next) {
                    reached_by.insert(next, task);
                    pending.push_back(next);
                }
            }
        }
        Ok(None)
    }

    fn awaited_by(&self, task: TaskId, unclosed_only: bool) -> Result<Vec<TaskId>> {
        let among = if unclosed_only { format!("need.{UNCLOSED}") } else { "TRUE".into() };
        Ok([self.needs(task, &among)?, self.linked_ids(Link::Parent, task, unclosed_only)?]
            .concat())
    }

    /// Of `tasks` and all that they wait for, those that are on a cycle or wait for one.
    pub fn stuck(&self, tasks: impl Iterator<Item = TaskId>) -> Result<HashSet<TaskId>> {
        let (mut waits, mut waiters) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        let mut pending = Vec::from_iter(tasks);
        while let Some(task) = pending.pop() {
            if let Entry::Vacant(count) = waits.entry(task) {
                let awaited = self.awaited_by(task, true)?;
                count.insert(awaited.len());
                awaited.iter().for_each(|&other| waiters.entry(other).or_default().push(task));
                pending.extend(awaited);
            }
        }
        let mut free = Vec::from_iter(waits.iter().filter(|it| *it.1 == 0).map(|it| *it.0));
        while let Some(task) = free.pop() {
            waits.remove(&task);
            for waiter in waiters.remove(&task).unwrap_or_default() {
                let count = waits.entry(waiter).and_modify(|count| *count -= 1).or_default();
                free.extend((*count == 0).then_some(waiter));
            }
        }
        Ok(waits.into_keys().collect())
    }

    /// The tasks that some other names as its parent.
    pub fn parents(&self) -> Result<Vec<TaskId>> {
        let mut select =
            self.db.prepare(&format!("SELECT DISTINCT value FROM links WHERE {}", Link::Parent))?;
        let names = select.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// The cycle that an unclosed task is on, if any.
    pub fn cycle(&self, task: TaskId, brief: &Brief) -> Result<Vec<TaskId>> {
        let is_waited_for =
            brief.parent.is_some() || !self.linked_ids(Link::Need, task, true)?.is_empty();
        if brief.closure.is_some() || !is_waited_for {
            return Ok(Vec::new());
        }
        Ok(self.wait_chain(task, task, true)?.unwrap_or_default())
    }

    /// Changes when any task does, or when a lease lapses, and otherwise stays the same.
    pub fn digest(&self, now: Timestamp) -> Result<Vec<u8>> {
        let tips: i64 = self.db.query_row("SELECT digest FROM meta", [], |row| row.get(0))?;
        let query = "SELECT id FROM tasks INDEXED BY leases WHERE lease_until > ?1 AND lease_from <= ?1 ORDER BY id";
        let leased = self.ids(query, [now.millis()])?;
        let leased = leased.iter().flat_map(|task| *task.as_bytes());
        Ok(tips
            .to_be_bytes()
            .into_iter()
            .chain(self.view.identity().into_bytes())
            .chain(leased)
            .collect())
    }

    pub fn closed_count(&self) -> Result<u64> {
        self.count("SELECT listed - unclosed FROM meta", [])
    }

    /// How many tasks are at a revision that no remote is known to hold.
    pub fn unsynced(&self) -> Result<u64> {
        self.count("SELECT unsynced FROM meta", [])
    }
}
