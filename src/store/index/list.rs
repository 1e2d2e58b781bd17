//! Lists of tasks, at a cost that follows the page and not the store.

use std::cmp::Reverse;

use roaring::RoaringBitmap;
use rusqlite::params_from_iter;
use rusqlite::types::Value;
use serde_json::value::RawValue;

use super::row::{self, LISTED, Link, QUEUED, Standing, UNCLOSED, time_value};
use super::{Index, Row, search};
use crate::model::lifecycle::Status;
use crate::model::text::hex;
use crate::model::{Summary, TaskId, Timestamp};
use crate::{Result, os};

/// Which tasks to list. All conditions must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub with_closed: bool,
    pub statuses: Vec<Status>,
    pub links: Vec<(Link, String)>,
    /// For each label that it must have, the ways to write that.
    pub spellings: Vec<Vec<String>>,
    /// Claimed by this email address, or else bound by it.
    pub owner: Option<String>,
    /// Assigned to one of these names, unless there are none.
    pub assignees: Vec<String>,
    /// Whether those that are assigned to nobody fit too.
    pub takes_unassigned: bool,
    pub under: Option<TaskId>,
    /// One of these tasks.
    pub among: Option<Vec<TaskId>>,
    pub due_by: Option<Timestamp>,
    pub deferred: bool,
    pub changed_since: Option<Timestamp>,
    pub waiting: bool,
    pub ready: bool,
    pub words: Option<String>,
    /// Whether those must be in its title.
    pub in_title: bool,
    pub limit: Option<usize>,
}

pub struct Listed {
    pub rows: Vec<Row>,
    pub total: u64,
}

/// Whether a claim makes the task active at the time `?1`.
const LEASED: &str = "(lease_until NOT NULL AND lease_until > ?1 AND lease_from <= ?1)";

const LATEST_FIRST: &str = "updated DESC, id DESC";

/// A filter in SQL, but for its words.
struct Selection {
    condition: String,
    order: &'static str,
    values: Vec<Value>,
    /// The number of tasks that meet the condition, where `meta` holds it.
    total: Option<String>,
}

impl Selection {
    /// `test` is `IN` or `NOT IN`.
    fn narrow(&mut self, test: &str, numbers: &[i64]) {
        self.values.push(row::to_json(&numbers).into());
        self.condition +=
            &format!(" AND n {test} (SELECT value FROM json_each(?{}))", self.values.len());
        self.total = None;
    }
}

impl Filter {
    fn takes_closed(&self) -> bool {
        self.with_closed || !self.statuses.is_empty()
    }

    fn selection(&self, now: Timestamp) -> Selection {
        let mut values = vec![Value::from(now.millis())];
        let mut compared = |link: Link, test: &str, value: &str| {
            values.push(value.to_owned().into());
            format!("n IN (SELECT n FROM links WHERE {link} AND value {test} ?{})", values.len())
        };
        let mut narrowing = Vec::new();
        narrowing.extend(self.due_by.map(|time| compared(Link::Due, "<=", &time_value(time))));
        narrowing.extend(self.deferred.then(|| compared(Link::Defer, ">", &time_value(now))));
        narrowing.extend(self.changed_since.map(|time| format!("updated >= {}", time.millis())));
        let literals = |ids: &Vec<TaskId>| {
            Vec::from_iter(ids.iter().map(|id| format!("x'{}'", hex(id.as_bytes()))))
        };
        narrowing
            .extend(self.among.as_ref().map(|ids| format!("id IN ({})", literals(ids).join(", "))));
        let mut linked = |link, value: &str| compared(link, "=", value);
        narrowing.extend(self.links.iter().map(|(link, value)| linked(*link, value)));
        for spellings in &self.spellings {
            let any = spellings.iter().map(|label| linked(Link::Label, label));
            narrowing.push(Vec::from_iter(any.chain(["FALSE".into()])).join(" OR "));
        }
        let mut assigned: Vec<_> =
            self.assignees.iter().map(|name| linked(Link::Assignee, name)).collect();
        let to_nobody = || format!("n NOT IN (SELECT n FROM links WHERE {})", Link::Assignee);
        assigned.extend(self.takes_unassigned.then(to_nobody));
        narrowing.extend((!assigned.is_empty()).then(|| assigned.join(" OR ")));
        if let Some(email) = &self.owner {
            let (claimed, bound) = (linked(Link::Claimant, email), linked(Link::Binder, email));
            let paused = Standing::Paused;
            narrowing
                .push(format!("{claimed} AND ({LEASED} OR {paused}) OR {bound} AND NOT {LEASED}"));
        }
        let statuses: Vec<_> = self.statuses.iter().map(|&status| has_status(status)).collect();
        narrowing.extend((!statuses.is_empty()).then(|| statuses.join(" OR ")));
        narrowing.extend(self.waiting.then(|| "waiting".to_owned()));

        let (among, order, total) = if self.ready {
            let leased =
                format!("SELECT count(*) FROM tasks INDEXED BY leases WHERE {LEASED} AND {QUEUED}");
            (
                format!("{QUEUED} AND NOT {LEASED}"),
                "priority, created, id",
                format!("queued - ({leased})"),
            )
        } else if self.takes_closed() {
            (LISTED.into(), LATEST_FIRST, "listed".into())
        } else {
            (UNCLOSED.into(), LATEST_FIRST, "unclosed".into())
        };
        let narrowed: String = narrowing.iter().map(|part| format!(" AND ({part})")).collect();
        // Every statement has to use the time, or binding it would be an error.
        let condition = format!("?1 NOT NULL AND {among}{narrowed}");
        Selection { condition, order, values, total: narrowing.is_empty().then_some(total) }
    }
}

fn has_status(status: Status) -> String {
    match status {
        Status::Open => format!("{} AND NOT {LEASED}", Standing::Open),
        Status::Active => format!("{} OR {LEASED}", Standing::Active),
        Status::Paused => format!("{} AND NOT {LEASED}", Standing::Paused),
        Status::Closed => format!("{} OR {}", Standing::Closed, Standing::Stopped),
    }
}

impl Index<'_> {
    fn select(&self, filter: &Filter, now: Timestamp) -> Result<Selection> {
        let mut selection = filter.selection(now);
        if let Some(root) = filter.under {
            selection.narrow("IN", &self.numbers_below(root)?);
        }
        if filter.ready {
            let held = Vec::from_iter(self.held_back(now)?.0.into_values());
            if !held.is_empty() {
                selection.narrow("NOT IN", &held);
            }
        }
        Ok(selection)
    }

    pub fn list(&self, filter: &Filter, now: Timestamp) -> Result<Listed> {
        let selection = self.select(filter, now)?;
        if let Some(words) = &filter.words {
            let matches = search::matches(self.db, words, filter.in_title, filter.takes_closed())?;
            return self.list_among(&matches, &selection, filter.limit);
        }
        if filter.limit.is_none() && !filter.ready {
            let text = |stored: &rusqlite::Row| {
                Ok((Row::identify(stored)?, stored.get::<_, String>(2)?, stored.get(3)?))
            };
            let rows = self.list_all(&selection, text, |((id, tip), brief, is_blocked)| {
                Ok(Row { id, tip, brief: serde_json::from_str(&brief)?, is_blocked })
            })?;
            return Ok(Listed { total: rows.len() as u64, rows });
        }
        let Selection { condition, order, values, total } = &selection;
        let limit = filter.limit.map_or(-1, |limit| i64::try_from(limit).unwrap_or(-1));
        let page = format!("tasks WHERE {condition} ORDER BY {order} LIMIT {limit}");
        let rows = self.rows(&page, params_from_iter(values))?;
        if filter.limit.is_none_or(|limit| rows.len() < limit) {
            return Ok(Listed { total: rows.len() as u64, rows });
        }
        let count = match total {
            Some(total) => format!("SELECT {total} FROM meta WHERE ?1 NOT NULL"),
            None => format!("SELECT count(*) FROM tasks WHERE {condition}"),
        };
        Ok(Listed { rows, total: self.count(&count, params_from_iter(values))? })
    }

    /// Every task that fits, the latest first. It reads the table in its own order, which is many
    /// times quicker than by way of an index, and parses each task's `text` on the second core.
    fn list_all<T: Send, R: Send>(
        &self,
        Selection { condition, values, .. }: &Selection,
        text: impl Fn(&rusqlite::Row) -> rusqlite::Result<T>,
        parse: fn(T) -> serde_json::Result<R>,
    ) -> Result<Vec<R>> {
        let query = format!(
            "SELECT id, tip, brief, blocked, updated, summary, standing FROM tasks NOT INDEXED WHERE {condition}"
        );
        let rank =
            |row: &rusqlite::Row| Ok(Reverse((row.get::<_, i64>(4)?, row.get::<_, [u8; 16]>(0)?)));
        let mut select = self.db.prepare(&query)?;
        let stored = select.query_map(params_from_iter(values), |row| {
            rank(row).and_then(|rank| Ok((rank, text(row)?)))
        })?;
        let parsed = os::map_alongside(stored.fuse(), 256, move |stored| {
            stored.and_then(|(rank, text)| Ok((rank, parse(text).map_err(row::garbled)?)))
        });
        let mut rows = parsed.into_iter().collect::<Result<Vec<_>, _>>()?;
        rows.sort_by_cached_key(|(rank, _)| *rank);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }

    /// Every task that fits, as the JSON of its summary, which is mostly stored ready.
    pub fn list_all_as_json(
        &self,
        filter: &Filter,
        now: Timestamp,
        annotate: impl Fn(Summary) -> Summary,
    ) -> Result<Vec<Box<RawValue>>> {
        let held_back = self.held_back(now)?;
        let text = |stored: &rusqlite::Row| {
            let is_unclosed = stored.get::<_, u8>(6)? < Standing::Closed as u8;
            let id = TaskId::from_bytes(stored.get(0)?);
            let is_held = is_unclosed && (stored.get(3)? || held_back.has(id));
            match stored.get(5)? {
                Some(json) if !is_held => Ok(json),
                _ => {
                    let task = self.summary(Row::read(stored)?, &held_back, now);
                    Ok(row::to_json(&annotate(task.map_err(row::garbled)?)))
                }
            }
        };
        self.list_all(&self.select(filter, now)?, text, RawValue::from_string)
    }

    /// The tasks that a claim makes active.
    pub fn leased(&self, now: Timestamp) -> Result<Vec<Row>> {
        self.rows(&format!("tasks INDEXED BY leases WHERE {LEASED}"), [now.millis()])
    }

    /// Whether the ready JSON says what the snapshots do.
    pub fn summaries_agree(&self) -> Result<bool> {
        let (all, now) = (Filter { with_closed: true, ..Filter::default() }, Timestamp::default());
        let held_back = self.held_back(now)?;
        let made =
            self.list(&all, now)?.rows.into_iter().map(|row| self.summary(row, &held_back, now));
        let made: Vec<_> = made.map(|task| Ok(row::to_json(&task?))).collect::<Result<_>>()?;
        Ok(made
            .iter()
            .eq(self.list_all_as_json(&all, now, |summary| summary)?.iter().map(|json| json.get())))
    }

    /// The first of the tasks with these `numbers`. Few are looked up. Of many, the first page is
    /// soon met on a walk through all tasks.
    fn list_among(
        &self,
        numbers: &RoaringBitmap,
        selection: &Selection,
        limit: Option<usize>,
    ) -> Result<Listed> {
        const FEW: u64 = 400;
        let Selection { condition, order, values, total } = selection;
        let few = match numbers.len() {
            ..=FEW => format!(
                "NOT INDEXED WHERE n IN (SELECT value FROM json_each('{:?}')) AND",
                Vec::from_iter(numbers)
            ),
            _ => "WHERE".into(),
        };
        let mut select =
            self.db.prepare(&format!("SELECT n FROM tasks {few} {condition} ORDER BY {order}"))?;
        let found = select.query_map(params_from_iter(values), |row| row.get(0))?;
        let mut found = found.filter(|n| n.as_ref().map_or(true, |&n| numbers.contains(n)));
        let mut rows = Vec::new();
        for n in found.by_ref().take(limit.unwrap_or(usize::MAX)) {
            rows.extend(self.rows("tasks WHERE n = ?", [n?])?);
        }
        let total = match total {
            Some(_) => numbers.len(),
            None => found.try_fold(rows.len() as u64, |count, n| n.map(|_| count + 1))?,
        };
        Ok(Listed { total, rows })
    }
}
