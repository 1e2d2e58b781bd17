//! Questions to the index.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;

use rusqlite::types::Value;
use rusqlite::{Params, params, params_from_iter};
use serde::Serialize;

use super::row::{self, Failure, Known, Link};
use super::{Index, search};
use crate::error::Fault;
use crate::git::Oid;
use crate::model::lifecycle::Status;
use crate::model::{Brief, CommitId, Summary, TaskId, Timestamp};
use crate::store::Loaded;
use crate::{Code, Result};

/// A task as far as a list needs it.
#[derive(Clone, Debug)]
pub struct Row {
    pub id: TaskId,
    pub tip: Oid,
    pub brief: Brief,
}

impl Row {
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

/// Which tasks to list. All conditions must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub with_closed: bool,
    pub statuses: Vec<Status>,
    pub links: Vec<(Link, String)>,
    /// Claimed by this email address, or else bound by it.
    pub owner: Option<String>,
    pub waiting: bool,
    pub ready: bool,
    pub words: Option<String>,
    pub limit: Option<usize>,
}

pub struct Listed {
    pub rows: Vec<Row>,
    pub total: u64,
}

/// Whether a claim makes the task active at the time `?1`.
const LEASED: &str = "(lease_until NOT NULL AND lease_until > ?1 AND lease_from <= ?1)";

impl Index<'_> {
    fn rows(&self, rest: &str, parameters: impl Params) -> Result<Vec<Row>> {
        let mut select = self.db.prepare_cached(&format!("SELECT id, tip, brief FROM {rest}"))?;
        let read = |row: &rusqlite::Row| {
            let tip = row::oid(row, 1).ok_or(rusqlite::Error::InvalidColumnIndex(1))?;
            Ok(Row { id: TaskId::from_bytes(row.get(0)?), tip, brief: row::json(row, 2)? })
        };
        Ok(select.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    fn ids(&self, query: &str, parameters: impl Params) -> Result<Vec<TaskId>> {
        let mut select = self.db.prepare_cached(query)?;
        Ok(select
            .query_map(parameters, |row| row.get(0).map(TaskId::from_bytes))?
            .collect::<Result<_, _>>()?)
    }

    fn count(&self, query: &str, parameters: impl Params) -> Result<u64> {
        Ok(self.db.query_row(query, parameters, |row| row.get::<_, f64>(0))? as u64)
    }

    pub fn row(&self, task: TaskId) -> Result<Option<Row>> {
        Ok(self.rows("tasks WHERE id = ? AND standing < 5", [task.as_bytes()])?.pop())
    }

    /// A task that exists, can be read and is not deleted.
    pub fn load(&self, id: TaskId) -> Result<Loaded> {
        match Known::find(self.db, id)? {
            Some(known @ Known { tip: Some(tip), is_readable: true, .. }) => {
                match known.state(self.db)? {
                    state if state.record.deleted => Err(Fault::Deleted(id).into()),
                    state => Ok(Loaded { id, tip, state }),
                }
            }
            _ => Err(match self.failures()?.into_iter().find(|(task, ..)| *task == id) {
                Some((_, _, failure)) => failure.into_error(id),
                None => Fault::UnknownTask(id.to_string()).into(),
            }),
        }
    }

    /// Whether the task has a ref, whatever that holds.
    pub fn has(&self, task: TaskId) -> Result<bool> {
        Ok(!self
            .ids("SELECT id FROM tasks WHERE id = ? AND standing < 7", [task.as_bytes()])?
            .is_empty())
    }

    pub fn is_deleted(&self, task: TaskId) -> bool {
        self.ids("SELECT id FROM tasks WHERE id = ? AND standing = 5", [task.as_bytes()])
            .is_ok_and(|ids| !ids.is_empty())
    }

    fn failures(&self) -> Result<Vec<(TaskId, Option<Oid>, Failure)>> {
        let mut select = self
            .db
            .prepare_cached("SELECT id, tip, brief FROM tasks WHERE standing = 6 ORDER BY id")?;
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

    /// Damaged tasks count, so that they can be named.
    pub fn ids_in(&self, range: RangeInclusive<[u8; 16]>, limit: usize) -> Result<Vec<TaskId>> {
        let query =
            "SELECT id FROM tasks WHERE id BETWEEN ? AND ? AND standing NOT IN (5, 7) LIMIT ?";
        self.ids(query, params![range.start(), range.end(), limit as i64])
    }

    pub fn rows_with_events_in(&self, range: RangeInclusive<[u8; 16]>) -> Result<Vec<Row>> {
        self.rows(
            "tasks WHERE standing < 5 AND n IN (SELECT n FROM events WHERE id BETWEEN ? AND ?)",
            [range.start(), range.end()],
        )
    }

    pub fn linked(&self, link: Link, value: &str) -> Result<Vec<Row>> {
        self.rows(
            "links CROSS JOIN tasks USING (n) WHERE kind = ? AND value = ?",
            params![link as u8, value],
        )
    }

    /// The tasks that have `task` as a need or as their parent.
    pub fn linked_ids(&self, link: Link, task: TaskId, unclosed_only: bool) -> Result<Vec<TaskId>> {
        let query = "SELECT id FROM links CROSS JOIN tasks USING (n) WHERE kind = ? AND value = ? AND standing < ?";
        let mut ids = self
            .ids(query, params![link as u8, task.to_string(), if unclosed_only { 3 } else { 5 }])?;
        ids.sort();
        Ok(ids)
    }

    pub(super) fn has_unclosed_child(&self, task: TaskId) -> Result<bool> {
        let query = "SELECT id FROM links CROSS JOIN tasks USING (n) WHERE kind = 3 AND value = ? AND standing < 3 LIMIT 1";
        Ok(!self.ids(query, [task.to_string()])?.is_empty())
    }

    /// A need is met once it is closed, other than as stopped, or deleted. One that is not here
    /// may only not have been fetched yet.
    pub fn unmet_needs(&self, task: TaskId) -> Result<Vec<TaskId>> {
        self.needs(task, "coalesce(need.standing, 0) NOT IN (3, 5)")
    }

    fn needs(&self, task: TaskId, condition: &str) -> Result<Vec<TaskId>> {
        let query = format!(
            "SELECT unhex(value, '-') FROM tasks AS own CROSS JOIN links INDEXED BY links_of USING (n)
             LEFT JOIN tasks AS need ON need.id = unhex(value, '-')
             WHERE own.id = ? AND kind = 2 AND {condition}"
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
            let needs = self.needs(task, if unclosed_only { "need.standing < 3" } else { "1" })?;
            for next in
                needs.into_iter().chain(self.linked_ids(Link::Parent, task, unclosed_only)?)
            {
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

    /// The cycle that an unclosed task is on, if any.
    pub fn cycle(&self, task: TaskId, brief: &Brief) -> Result<Vec<TaskId>> {
        let is_waited_for =
            brief.parent.is_some() || !self.linked_ids(Link::Need, task, true)?.is_empty();
        if brief.closure.is_some() || !is_waited_for {
            return Ok(Vec::new());
        }
        Ok(self.wait_chain(task, task, true)?.unwrap_or_default())
    }

    /// How many tasks are at a revision that no remote is known to hold.
    pub fn unsynced(&self) -> Result<u64> {
        self.count("SELECT unsynced FROM meta", [])
    }

    pub fn list(&self, filter: &Filter, now: Timestamp) -> Result<Listed> {
        let mut values = vec![Value::from(now.millis())];
        let mut bind = |text: &str| {
            values.push(text.to_owned().into());
            format!("?{}", values.len())
        };
        let linked = |link: Link, value: String| {
            format!("n IN (SELECT n FROM links WHERE kind = {} AND value = {value})", link as u8)
        };
        let mut narrowing: Vec<_> =
            filter.links.iter().map(|(link, value)| linked(*link, bind(value))).collect();
        if let Some(email) = &filter.owner {
            let (claimed, bound) =
                (linked(Link::Claimant, bind(email)), linked(Link::Binder, bind(email)));
            narrowing.push(format!(
                "({claimed} AND ({LEASED} OR standing = 2) OR {bound} AND NOT {LEASED})"
            ));
        }
        if !filter.statuses.is_empty() {
            let has_status = |status: &Status| match status {
                Status::Open => format!("standing = 0 AND NOT {LEASED}"),
                Status::Active => format!("standing = 1 OR {LEASED}"),
                Status::Paused => format!("standing = 2 AND NOT {LEASED}"),
                Status::Closed => "standing IN (3, 4)".into(),
            };
            narrowing.push(format!(
                "({})",
                filter.statuses.iter().map(has_status).collect::<Vec<_>>().join(" OR ")
            ));
        }
        narrowing.extend(filter.waiting.then(|| "waiting".to_owned()));

        let (among, order, total) = if filter.ready {
            let leased = format!(
                "SELECT count(*) FROM tasks INDEXED BY leases WHERE {LEASED} AND standing = 0 AND blocked = 0"
            );
            (
                format!("standing = 0 AND blocked = 0 AND NOT {LEASED}"),
                "priority, created, id",
                format!("queued - ({leased})"),
            )
        } else if filter.with_closed || !filter.statuses.is_empty() {
            ("standing < 5".into(), "updated DESC, id DESC", "listed".into())
        } else {
            ("standing < 3".into(), "updated DESC, id DESC", "unclosed".into())
        };
        // Every statement has to use the time, or binding it would be an error.
        let condition = ["?1 NOT NULL", &among]
            .into_iter()
            .chain(narrowing.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join(" AND ");
        if let Some(words) = &filter.words {
            let matches =
                search::matches(self.db, words, filter.with_closed || !filter.statuses.is_empty())?;
            let total = narrowing.is_empty().then_some(matches.len() as u64);
            return self.list_among(
                &matches,
                &format!("{condition} ORDER BY {order}"),
                &values,
                filter.limit,
                total,
            );
        }
        if filter.limit.is_none() && !filter.ready && narrowing.is_empty() {
            return self.list_all(&among);
        }
        let limit = filter.limit.map_or(-1, |limit| i64::try_from(limit).unwrap_or(-1));
        let rows = self.rows(
            &format!("tasks WHERE {condition} ORDER BY {order} LIMIT {limit}"),
            params_from_iter(&values),
        )?;
        let total = if filter.limit.is_none_or(|limit| rows.len() < limit) {
            rows.len() as u64
        } else if narrowing.is_empty() {
            self.count(
                &format!("SELECT {total} FROM meta WHERE ?1 NOT NULL"),
                params_from_iter(&values),
            )?
        } else {
            self.count(
                &format!("SELECT count(*) FROM tasks WHERE {condition}"),
                params_from_iter(&values),
            )?
        };
        Ok(Listed { rows, total })
    }

    /// Reads the table in its own order, which is many times quicker than by way of an index.
    fn list_all(&self, condition: &str) -> Result<Listed> {
        let mut select = self
            .db
            .prepare(&format!("SELECT id, tip, brief FROM tasks NOT INDEXED WHERE {condition}"))?;
        let read = |row: &rusqlite::Row| {
            Ok((TaskId::from_bytes(row.get(0)?), row::oid(row, 1), row.get::<_, String>(2)?))
        };
        let stored = select.query_map([], read)?.collect::<Result<Vec<_>, _>>()?;
        let parse = |(): &mut (), (id, tip, brief): &(_, Option<_>, String)| {
            Some(Row { id: *id, tip: (*tip)?, brief: serde_json::from_str(brief).ok()? })
        };
        let rows = crate::os::map_in_parallel(&stored, 256, || (), parse)
            .into_iter()
            .collect::<Option<Vec<_>>>();
        let mut rows = rows.ok_or(rusqlite::Error::InvalidColumnIndex(2))?;
        rows.sort_by_cached_key(|row| std::cmp::Reverse((row.brief.updated_at, row.id)));
        Ok(Listed { total: rows.len() as u64, rows })
    }

    /// The first tasks among the sorted `numbers` that meet a condition, in its order. Few are
    /// looked up. Of many, the first page is soon met on a walk through all tasks.
    fn list_among(
        &self,
        numbers: &[i64],
        condition: &str,
        values: &[Value],
        limit: Option<usize>,
        total: Option<u64>,
    ) -> Result<Listed> {
        const FEW: usize = 400;
        let few = if numbers.len() <= FEW {
            format!("NOT INDEXED WHERE n IN (SELECT value FROM json_each('{numbers:?}')) AND")
        } else {
            "WHERE".into()
        };
        let mut select = self.db.prepare(&format!("SELECT n FROM tasks {few} {condition}"))?;
        let found = select.query_map(params_from_iter(values), |row| row.get::<_, i64>(0))?;
        let mut found =
            found.filter(|n| n.as_ref().map_or(true, |n| numbers.binary_search(n).is_ok()));
        let mut rows = Vec::new();
        for n in found.by_ref().take(limit.unwrap_or(usize::MAX)) {
            rows.extend(self.rows("tasks WHERE n = ?", [n?])?);
        }
        Ok(Listed { total: total.unwrap_or_else(|| (rows.len() + found.count()) as u64), rows })
    }
}
