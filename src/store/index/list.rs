//! Lists of tasks, at a cost that follows the page and not the store.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use roaring::RoaringBitmap;
use rusqlite::params_from_iter;
use rusqlite::types::Value;
use serde_json::value::RawValue;

use super::row::{self, LISTED, Link, QUEUED, Standing, UNCLOSED};
use super::{Index, Row, search};
use crate::model::lifecycle::Status;
use crate::model::{Summary, Timestamp};
use crate::{Result, os};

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
    fn leave_out(&mut self, numbers: &BTreeSet<i64>) {
        if !numbers.is_empty() {
            self.values.push(row::to_json(numbers).into());
            self.condition +=
                &format!(" AND n NOT IN (SELECT value FROM json_each(?{}))", self.values.len());
            self.total = None;
        }
    }
}

impl Filter {
    fn takes_closed(&self) -> bool {
        self.with_closed || !self.statuses.is_empty()
    }

    fn selection(&self, now: Timestamp) -> Selection {
        let mut values = vec![Value::from(now.millis())];
        let mut linked = |link: Link, value: &str| {
            values.push(value.to_owned().into());
            format!("n IN (SELECT n FROM links WHERE {link} AND value = ?{})", values.len())
        };
        let mut narrowing: Vec<_> =
            self.links.iter().map(|(link, value)| linked(*link, value)).collect();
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
    pub fn list(&self, filter: &Filter, now: Timestamp) -> Result<Listed> {
        let mut selection = filter.selection(now);
        if filter.ready {
            selection.leave_out(&self.held_back()?);
        }
        if let Some(words) = &filter.words {
            let matches = search::matches(self.db, words, filter.takes_closed())?;
            return self.list_among(&matches, &selection, filter.limit);
        }
        if filter.limit.is_none() && !filter.ready {
            let text =
                |stored: &rusqlite::Row| Ok((Row::identify(stored)?, stored.get::<_, String>(2)?));
            let rows = self.list_all(&selection, text, |((id, tip), brief)| {
                Ok(Row { id, tip, brief: serde_json::from_str(&brief)? })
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
            "SELECT id, tip, brief, summary, updated FROM tasks NOT INDEXED WHERE {condition}"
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
        let text = |stored: &rusqlite::Row| match stored.get(3)? {
            Some(json) => Ok(json),
            None => Ok(row::to_json(&annotate(Row::read(stored)?.summary(now)))),
        };
        self.list_all(&filter.selection(now), text, RawValue::from_string)
    }

    /// The tasks that a claim makes active.
    pub fn leased(&self, now: Timestamp) -> Result<Vec<Row>> {
        self.rows(&format!("tasks INDEXED BY leases WHERE {LEASED}"), [now.millis()])
    }

    /// Whether the ready JSON says what the snapshots do.
    pub fn summaries_agree(&self) -> Result<bool> {
        let (all, now) = (Filter { with_closed: true, ..Filter::default() }, Timestamp::default());
        let made =
            self.list(&all, now)?.rows.into_iter().map(|row| row::to_json(&row.summary(now)));
        Ok(made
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
