//! Masking the tokens in an event and its attachment, whatever its kind.

use std::borrow::Cow;

use gix::bstr::ByteSlice;
use serde_json::Value;

use super::{Values, mask_tokens, prose, replace};
use crate::model::{Change, StoredEvent, TaskId, limits, text};

/// These keys of an event's data name a branch, a file, a turn or a source, which a mask would lose.
const NAMES_OF_THINGS: [&str; 10] =
    ["key", "from", "onto", "file", "scope", "content", "conditions", "ref", "native_id", "id"];

/// These hold what somebody typed. An id or a time must stay, whatever variable holds it too.
const TYPED: [&str; 9] =
    ["title", "body", "text", "next", "blockers", "why", "summary", "label", "assignee"];

/// Masks `values` in a string, or in a list of them. Says whether any changed.
fn mask_values(value: &mut Value, values: &Values) -> bool {
    match value {
        Value::String(text) => {
            let masked = replace(text.as_bytes(), values.find_values(text.as_bytes()));
            std::mem::replace(text, masked.to_str_lossy().into_owned()) != *text
        }
        Value::Array(items) => {
            items.iter_mut().fold(false, |any, it| mask_values(it, values) | any)
        }
        _ => false,
    }
}

/// Masks every string in `value` but those under `spared`. Says whether any changed.
fn mask_json(value: &mut Value, spared: &[&str]) -> bool {
    let either = |changed: bool, value: &mut Value| mask_json(value, spared) | changed;
    match value {
        Value::String(text) => {
            let Cow::Owned(masked) = mask_tokens(text) else { return false };
            std::mem::replace(text, masked) != *text
        }
        Value::Array(items) => items.iter_mut().fold(false, either),
        Value::Object(members) => {
            let texts = members.iter_mut().filter(|(key, _)| !spared.contains(&key.as_str()));
            texts.map(|(_, value)| value).fold(false, either)
        }
        _ => false,
    }
}

impl Change {
    /// This with its tokens and `values` masked, if it has any.
    pub fn masked(&self, values: &Values) -> Option<Self> {
        let mut data = serde_json::to_value(self).ok()?;
        let mut has_masked = false;
        for key in TYPED {
            has_masked |= data.get_mut(key).is_some_and(|typed| mask_values(typed, values));
        }
        has_masked |= mask_json(&mut data, &NAMES_OF_THINGS);
        has_masked.then(|| Self::parse(self.kind(), &data.to_string()))?
    }
}

impl StoredEvent {
    /// This with its tokens masked, if it has any. The envelope keeps its bytes, on which the
    /// commit of a redaction depends.
    pub fn masked(&self, task: TaskId) -> Option<Self> {
        let data = self.data()?;
        let mut masked = serde_json::from_str(data).ok()?;
        if !mask_json(&mut masked, &NAMES_OF_THINGS) {
            return None;
        }
        let with = |new: &Value| {
            let json = self.json().replacen(data, &text::defuse_json(&new.to_string()), 1);
            Self::parse_for(task, &json).ok().filter(|event| event.check_limits().is_ok())
        };
        // A mask can be longer than its secret, and other clones refuse an event past a limit.
        let mut cuts = [usize::MAX, limits::TITLE_CHARS, limits::NAME_CHARS].into_iter();
        cuts.find_map(|chars| {
            text::shorten_json(&mut masked, chars, usize::MAX);
            with(&masked)
        })
    }
}

/// An attachment with its tokens masked, if it has any. JSON stays JSON.
pub fn masked_file(name: &str, content: &[u8]) -> Option<Vec<u8>> {
    if name.ends_with(".json")
        && let Ok(mut json) = serde_json::from_slice(content)
    {
        return mask_json(&mut json, &[]).then(|| format!("{json}\n").into());
    }
    let found = Some(prose::find(content)).filter(|found| !found.is_empty())?;
    Some(replace(content, found)).filter(|masked| masked != content)
}
