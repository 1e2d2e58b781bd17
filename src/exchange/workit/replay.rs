//! Replaying an event log of patches. What a line does depends on its keys, never on its type.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::exchange::lines::{self, Flaw, parse};
use crate::model::Timestamp;

const KNOWN_FAMILIES: [&str; 7] =
    ["task.", "check.", "evidence.", "finding.", "decision.", "worker.", "migrated."];

/// A task at the end of its log.
#[derive(Default)]
pub struct Replayed {
    pub record: Value,
    pub key: Value,
    pub notes: Vec<PastProgress>,
    /// The log's lines, which hold the values that the record has since lost.
    pub log: Vec<Value>,
}

/// Each note overwrites the record's progress, so the older ones survive only in the log.
pub struct PastProgress {
    pub progress: Value,
    /// `None` for the progress that a whole record arrived with.
    pub line: Option<(Timestamp, Value)>,
    pub record_time: Value,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Patch {
    Set { path: Vec<Value>, value: Value },
    Del { path: Vec<Value> },
    Push { path: Vec<Value>, values: Vec<Value> },
    Cut { path: Vec<Value>, length: usize },
}

impl Replayed {
    pub fn of(record: Value) -> Self {
        let mut replayed = Self { record, ..Self::default() };
        replayed.note_progress(None);
        replayed
    }

    fn note_progress(&mut self, line: Option<(Timestamp, Value)>) {
        let progress = &self.record["progress"];
        if self.notes.last().is_none_or(|last| last.progress != *progress) {
            self.notes.push(PastProgress {
                progress: progress.clone(),
                line,
                record_time: self.record["updatedAt"].clone(),
            });
        }
    }

    fn apply(&mut self, store: &Path, line: Value) -> Result<(), Flaw> {
        if line["v"].as_u64().is_some_and(|version| version > 1) {
            return Err(Flaw::Newer(format!("workit event version {}", line["v"])));
        }
        let seq = line["seq"].as_u64().ok_or("it has no seq")?;
        if let Some(last) = self
            .log
            .last()
            .and_then(|last| last["seq"].as_u64())
            .filter(|&last| last.checked_add(1) != Some(seq))
        {
            return Err(format!("its seq is {seq}, after {last}").into());
        }
        let data = &line["data"];
        let is_known = KNOWN_FAMILIES
            .iter()
            .any(|family| line["type"].as_str().is_some_and(|kind| kind.starts_with(family)));
        if line["critical"] == true
            && !is_known
            && ["record", "ops", "key"].iter().all(|key| data.get(key).is_none())
        {
            return Err(Flaw::Newer(format!("the critical workit event {}", line["type"])));
        }
        if let Some(record) = data.get("record") {
            (self.record, self.key) = (with_blobs(store, record.clone())?, Value::Null);
            self.note_progress(None);
        }
        if !self.record.is_object() {
            return Err("the log does not begin with a record".into());
        }
        if let Some(patches) = data.get("ops") {
            for patch in serde_json::from_value::<Vec<Patch>>(with_blobs(store, patches.clone())?)?
            {
                patch
                    .apply(&mut self.record)
                    .ok_or("one of its patches does not fit the record")?;
            }
            self.note_progress(Some((Timestamp::deserialize(&line["at"])?, line["actor"].clone())));
        }
        if let Some(key) = data.get("key") {
            self.key = key.clone();
        }
        self.log.push(line);
        Ok(())
    }
}

/// Fails with the number of the line that is at fault.
pub fn read(store: &Path, file: &Path) -> Result<Replayed, (usize, Flaw)> {
    let bytes = fs::read(file).map_err(|error| (1, error.into()))?;
    let text = lines::decode(&bytes);
    let records = lines::records(&text);
    let torn_line = (!matches!(text.last(), Some(b'\n' | b'\r')))
        .then(|| records.last().map(|(number, _)| *number))
        .flatten();
    let mut replayed = Replayed::default();
    for (number, json) in records {
        match json.and_then(parse) {
            // A last line that is whole has only lost its newline, to an editor perhaps.
            Err(_) if torn_line == Some(number) => {}
            line => {
                line.and_then(|line| replayed.apply(store, line)).map_err(|flaw| (number, flaw))?
            }
        }
    }
    Ok(replayed)
}

/// An object whose only key is `$blob` stands for that file.
fn with_blobs(store: &Path, mut value: Value) -> Result<Value, Flaw> {
    if let Some(digest) =
        value.as_object().filter(|object| object.len() == 1).and_then(|object| object.get("$blob"))
    {
        let digest = digest
            .as_str()
            .filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .ok_or("it names a blob by no digest")?;
        return super::read_json(&store.join(format!("blobs/candidates/{digest}.json")))
            .map_err(|_| format!("its blob {digest} is missing or damaged").into());
    }
    let members: Vec<_> = match &mut value {
        Value::Array(members) => members.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    for member in members {
        *member = with_blobs(store, member.take())?;
    }
    Ok(value)
}

impl Patch {
    fn apply(self, root: &mut Value) -> Option<()> {
        match self {
            Self::Set { path, value } => {
                let Some((last, parents)) = path.split_last() else {
                    *root = value;
                    return Some(());
                };
                match (descend(root, parents)?, last) {
                    (Value::Object(members), Value::String(key)) => {
                        drop(members.insert(key.clone(), value))
                    }
                    (Value::Array(members), index) if *index == members.len() => {
                        members.push(value)
                    }
                    (parent, _) => *descend(parent, std::slice::from_ref(last))? = value,
                }
            }
            Self::Del { path } => {
                let (last, parents) = path.split_last()?;
                descend(root, parents)?.as_object_mut()?.remove(last.as_str()?);
            }
            Self::Push { path, values } => descend(root, &path)?.as_array_mut()?.extend(values),
            Self::Cut { path, length } => descend(root, &path)?.as_array_mut()?.truncate(length),
        }
        Some(())
    }
}

fn descend<'a>(root: &'a mut Value, path: &[Value]) -> Option<&'a mut Value> {
    // Patches could otherwise nest a record deeper than any parser would.
    if path.len() > crate::model::limits::NESTING {
        return None;
    }
    path.iter().try_fold(root, |value, step| match step {
        Value::String(key) => value.get_mut(key),
        index => value.get_mut(usize::try_from(index.as_u64()?).ok()?),
    })
}
