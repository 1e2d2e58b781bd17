//! Finding a task by whatever a person remembers of it.

use std::collections::HashSet;

use super::{Listing, Query, Tasks};
use crate::Result;
use crate::model::lifecycle::Status;
use crate::model::{Summary, limits};
use crate::store::Log;
use crate::store::index::{Filter, Link, mention, words_of};

/// The names that tasks have been given, sorted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Names {
    /// Their labels.
    pub labels: Vec<String>,
    /// Their assignees, in lower case.
    pub assignees: Vec<String>,
}

impl Tasks {
    pub fn find(&self, text: &str, query: &Query) -> Result<Listing> {
        let text = text.trim();
        limits::check_chars("search", text, limits::TITLE_CHARS)?;
        let all = self.store.index(|index| {
            let known =
                if query.labels.is_empty() { vec![] } else { index.values_of(Link::Label)? };
            let spellings = |label: &String| {
                known
                    .iter()
                    .filter(|it| it.to_lowercase() == label.to_lowercase())
                    .cloned()
                    .collect()
            };
            let others = Query { labels: Vec::new(), ..query.clone() };
            let spellings = query.labels.iter().map(spellings).collect();
            Ok(Filter { spellings, ..self.filter(index, &others)? })
        })?;
        if text.is_empty() {
            return self.store.index(|index| self.listing(index, &all));
        }
        self.store.index_with_prose(|index| {
            let mut named = self.store.lookup(index).tasks(text)?;
            named.extend(index.linked_in_any_case(Link::Origin, text)?);
            let named = Filter { among: Some(Vec::from_iter(named)), ..all.clone() };
            let worded = |it: &Filter| Filter { words: Some(text.into()), ..it.clone() };
            let (mut found, rest) =
                (self.listing(index, &named)?, self.listing(index, &worded(&all))?);
            found.total += rest.total.saturating_sub(self.listing(index, &worded(&named))?.total);

            let titled = |it: &Filter| Filter { in_title: true, ..worded(it) };
            let (unclosed, asked) = (unclosed(&all), words(text));
            let ranks =
                unclosed.iter().chain([&all]).map(titled).chain(unclosed.iter().map(worded));
            for rank in ranks {
                let mut tasks = self.listing(index, &rank)?.tasks;
                tasks.sort_by_cached_key(|it| !words(&it.title).is_superset(&asked));
                found.tasks.extend(tasks);
            }
            found.tasks.extend(rest.tasks);
            let mut seen = HashSet::new();
            found.tasks.retain(|task| seen.insert(task.id));
            found.tasks.truncate(query.limit.unwrap_or(usize::MAX));
            Ok(found)
        })
    }

    pub fn mention(&self, words: &str, task: &Summary) -> Result<Option<String>> {
        self.store.index(|index| {
            let Some(row) = index.row(task.id)? else { return Ok(None) };
            mention(words, &task.title, || Log::outline(index.view, row.id, row.tip))
        })
    }

    pub fn names(&self) -> Result<Names> {
        self.store.index(|index| {
            let (labels, assignees) =
                (index.values_of(Link::Label)?, index.values_of(Link::Assignee)?);
            Ok(Names { labels, assignees })
        })
    }
}

/// To tell a whole word from the start of a longer one, which matches too.
fn words(text: &str) -> HashSet<String> {
    words_of(text).split_whitespace().map(String::from).collect()
}

/// `None` if only closed tasks fit.
fn unclosed(filter: &Filter) -> Option<Filter> {
    let statuses =
        Vec::from_iter(filter.statuses.iter().copied().filter(|it| *it != Status::Closed));
    (filter.statuses.is_empty() || !statuses.is_empty()).then(|| Filter {
        with_closed: false,
        statuses,
        ..filter.clone()
    })
}
