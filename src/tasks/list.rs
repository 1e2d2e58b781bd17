//! Lists of tasks: the latest, the ready queue, and searches.

use serde::Serialize;
use serde_json::value::RawValue;

use super::Tasks;
use crate::Result;
use crate::model::lifecycle::Status;
use crate::model::{Summary, TaskId, Timestamp, Waiting, limits};
use crate::store::index::{Filter, Index, Link, Listed, Row, Unreadable};

/// The assignee that stands for whoever is asking.
pub const ME: &str = "me";

/// Which tasks to list. All conditions must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// Closed tasks too.
    pub all: bool,
    /// Only those with one of these statuses.
    pub statuses: Vec<Status>,
    /// Only those with all of these labels.
    pub labels: Vec<String>,
    /// Only those that this session wrote to.
    pub session: Option<String>,
    /// Only the children of this task.
    pub parent: Option<String>,
    /// Only the tasks below this one, at any depth.
    pub under: Option<String>,
    /// Only those assigned to this person or agent. `me` is the caller, and empty text is nobody.
    pub assignee: Option<String>,
    /// Only those of this type.
    pub task_type: Option<String>,
    /// Only the unclosed ones that are due by this time.
    pub due_by: Option<Timestamp>,
    /// Only those that are put off until later.
    pub deferred: bool,
    /// Only those that this person has claimed, or else has bound to a checkout. A paused task
    /// stays its last claimant's.
    pub mine: bool,
    /// Only those that are [waiting](Summary::waiting) for a person.
    pub waiting: bool,
    /// At most this many.
    pub limit: Option<usize>,
}

impl Query {
    /// Whether it asks for less than all the unclosed tasks, or than all below one.
    pub fn is_narrow(&self) -> bool {
        let texts = [&self.session, &self.parent, &self.assignee, &self.task_type];
        texts.iter().any(|text| text.is_some())
            || !(self.statuses.is_empty() && self.labels.is_empty() && self.due_by.is_none())
            || (self.mine || self.waiting || self.deferred)
    }
}

/// Some tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing<Row = Summary> {
    /// The first that fit.
    pub tasks: Vec<Row>,
    /// How many fit in all.
    pub total: u64,
    /// The tasks that are in no list because they cannot be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
}

impl Tasks {
    pub fn list(&self, query: &Query) -> Result<Listing> {
        self.store.index(|index| self.listing(index, &self.filter(index, query)?))
    }

    pub fn list_as_json(&self, query: &Query) -> Result<Listing<Box<RawValue>>> {
        if query.limit.is_some() || query.waiting {
            let Listing { tasks, total, unreadable } = self.list(query)?;
            let to_json =
                |task| serde_json::value::to_raw_value(task).expect("all keys are strings");
            return Ok(Listing { tasks: tasks.iter().map(to_json).collect(), total, unreadable });
        }
        self.store.index(|index| {
            let annotate = |task| self.store.sessions().annotate(task);
            let tasks =
                index.list_all_as_json(&self.filter(index, query)?, self.now(), annotate)?;
            Ok(Listing { total: tasks.len() as u64, tasks, unreadable: index.unreadable()? })
        })
    }

    pub fn ready(&self, query: &Query) -> Result<Listing> {
        self.store.index(|index| {
            self.listing(index, &Filter { ready: true, ..self.filter(index, query)? })
        })
    }

    pub fn search(&self, words: &str, query: &Query) -> Result<Listing> {
        limits::check_present("search", words)?;
        limits::check_chars("search", words, limits::TITLE_CHARS)?;
        self.store.index_with_prose(|index| {
            self.listing(index, &Filter { words: Some(words.into()), ..self.filter(index, query)? })
        })
    }

    pub fn summaries(&self, tasks: &[TaskId]) -> Result<Vec<Summary>> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        self.store.index(|index| {
            let rows = tasks.iter().map(|&task| index.row(task)).collect::<Result<Vec<_>>>()?;
            self.summarise(index, rows.into_iter().flatten())
        })
    }

    pub fn summarise(
        &self,
        index: &Index,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<Vec<Summary>> {
        let now = self.now();
        let held_back = index.held_back(now)?;
        let summary =
            |row| Ok(self.store.sessions().annotate(index.summary(row, &held_back, now)?));
        rows.into_iter().map(summary).collect()
    }

    pub fn filter(&self, index: &Index, query: &Query) -> Result<Filter> {
        let find = |name: &Option<String>| {
            name.as_deref().map(|name| self.store.lookup(index).task(name)).transpose()
        };
        let (parent, under) = (find(&query.parent)?, find(&query.under)?);
        let assignees = match query.assignee.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("") => Vec::new(),
            Some(ME) => self.store.identity().reader().aliases(),
            Some(name) => vec![name.into()],
        };
        let links = (query.labels.iter().map(|label| (Link::Label, label.clone())))
            .chain(query.session.clone().map(|session| (Link::Session, session)))
            .chain(query.task_type.iter().map(|name| (Link::Type, name.to_lowercase())))
            .chain(parent.map(|parent| (Link::Parent, parent.to_string())));
        Ok(Filter {
            with_closed: query.all,
            statuses: query.statuses.clone(),
            links: links.collect(),
            owner: query.mine.then(|| self.store.identity().reader().email.to_lowercase()),
            waiting: query.waiting,
            under,
            assignees,
            takes_unassigned: query.assignee.as_deref() == Some(""),
            due_by: query.due_by,
            deferred: query.deferred,
            limit: query.limit,
            ..Filter::default()
        })
    }

    pub fn listing(&self, index: &Index, filter: &Filter) -> Result<Listing> {
        let now = self.now();
        // The index gives every task that may be waiting.
        let limit = filter.limit.filter(|_| !filter.waiting);
        let Listed { rows, mut total } = index.list(&Filter { limit, ..filter.clone() }, now)?;
        let mut tasks = self.summarise(index, rows)?;
        if filter.waiting {
            // With closed tasks, it also gives those that were closed while they waited.
            tasks.retain(|task| match task.status {
                Status::Closed => Waiting::of(&task.progress, task.turn.as_deref()).is_some(),
                _ => task.waiting.is_some(),
            });
            total = tasks.len() as u64;
            tasks.truncate(filter.limit.unwrap_or(usize::MAX));
        }
        Ok(Listing { tasks, total, unreadable: index.unreadable()? })
    }
}
