//! Shortening and defusing stored text.

use std::borrow::Cow;
use std::fmt::Write as _;

use serde_json::Value;

/// Whether a terminal would act on `c`, or reorder a line for it, instead of showing it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file or a pipe: UTF-8, or UTF-16 after a byte order mark. The mark is dropped, and
/// bytes that are not valid become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// At most `limit` characters of `text`, ending in an ellipsis if any were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some((cut, _)), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

/// Cuts every string in `value` to `chars` characters, and every list to its first `items`.
pub fn shorten_json(value: &mut Value, chars: usize, items: usize) {
    match value {
        Value::String(text) => *text = clip(text, chars).into(),
        Value::Array(list) => {
            list.truncate(items);
            list.iter_mut().for_each(|item| shorten_json(item, chars, items));
        }
        Value::Object(members) => {
            members.values_mut().for_each(|member| shorten_json(member, chars, items))
        }
        _ => {}
    }
}

/// The first line of `text` that holds anything, clipped and free of control characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default();
    clip(line, limit).replace(is_control, " ").trim().to_owned()
}

/// As [`headline`], with an ellipsis too where more lines follow.
pub fn gist(text: &str, limit: usize) -> String {
    let line = headline(text, limit);
    if text.trim().contains('\n') && !line.ends_with('…') { line + " …" } else { line }
}

/// Output as a terminal would leave it: of a line that was written over, only the last version.
pub fn without_progress(output: &str) -> String {
    let last =
        |line: &'_ str| line.rsplit('\r').find(|it| !it.trim().is_empty()).map(str::to_owned);
    Vec::from_iter(output.lines().map(|line| last(line).unwrap_or_default())).join("\n")
}

/// Escapes the control characters that JSON allows raw, so that printing it is safe too.
pub fn defuse_json(json: &str) -> Cow<'_, str> {
    let is_raw_control = |c: char| c >= '\u{7f}' && is_control(c);
    let is_plain = json.bytes().fold(0, u8::max) < 0x7f;
    if is_plain || !json.contains(is_raw_control) {
        return json.into();
    }
    let mut defused = String::with_capacity(json.len() + 16);
    for c in json.chars() {
        if is_raw_control(c) {
            let _ = write!(defused, "\\u{:04x}", u32::from(c));
        } else {
            defused.push(c);
        }
    }
    defused.into()
}

/// Lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// `a, b and 3 more`.
pub fn some_of(items: &[impl ToString], most: usize) -> String {
    let shown = items.iter().take(most).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}
