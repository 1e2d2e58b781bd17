//! Events in words, with titles for ids and local times for UTC.

use std::collections::{BTreeMap, BTreeSet};

use git_workit::{LogEntry, TaskId, Workit};
use serde_json::Value;

use super::gist;
use crate::failure::Result;
use crate::render::{in_words, local_time};

/// Of the tasks that some events name.
pub struct Titles(BTreeMap<TaskId, String>);

/// Each string in an event's data, and in what that overwrote, with its key.
fn fields(event: &LogEntry) -> Vec<(&str, &str)> {
    let (mut found, mut next) = (Vec::new(), vec![("", &event.data)]);
    next.extend(event.was.iter().map(|it| ("", it)));
    while let Some((key, value)) = next.pop() {
        match value {
            Value::String(text) => found.push((key, text.as_str())),
            Value::Array(items) => next.extend(items.iter().map(|it| (key, it))),
            Value::Object(members) => {
                next.extend(members.iter().map(|(key, it)| (key.as_str(), it)))
            }
            _ => {}
        }
    }
    found
}

fn task_in((key, text): (&str, &str)) -> Option<TaskId> {
    text.parse().ok().filter(|_| ["task", "parent"].contains(&key))
}

impl Titles {
    pub fn read<'a>(
        workit: &Workit,
        events: impl IntoIterator<Item = &'a LogEntry>,
    ) -> Result<Self> {
        let named = BTreeSet::from_iter(events.into_iter().flat_map(fields).filter_map(task_in));
        let tasks = workit.summaries(&Vec::from_iter(named))?;
        Ok(Self(tasks.into_iter().map(|it| (it.id, it.title)).collect()))
    }

    pub fn words(&self, event: &LogEntry) -> String {
        fields(event).into_iter().fold(event.description.clone(), |words, (key, text)| match key {
            _ if let Some((id, title)) =
                task_in((key, text)).and_then(|it| self.0.get_key_value(&it)) =>
            {
                words.replace(&id.short(), &format!("“{}”", gist(title, 80)))
            }
            "status" | "exit" => words.replacen(text, &in_words(text), 1),
            "finding" | "approval" => words
                .strip_prefix(text.get(..8).unwrap_or(text))
                .unwrap_or(&words)
                .trim_start()
                .into(),
            "due_at" | "defer_until" if let Ok(time) = serde_json::from_value(text.into()) => {
                words.replace(text, &local_time(time))
            }
            _ => words,
        })
    }
}
