//! Values inside something else: `Some("…")`, `["…"]`, `SecretStr('…')`, `<password>…</password>`.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::syntax::{JUDGED_BYTES, LOOKAHEAD, blanks, first, fold, is_quote, quoted, shifted};
use super::words::{is_placeholder, is_readable, is_stock_word, is_words};
use super::{count_while, is_visible};

/// The strings after these name a value, and are not the value.
const LOOKUPS: &str = "env var get expect getpass input";

/// From the first to the last string that may be a secret, in the expression that `text` begins with.
pub fn strings(text: &[u8]) -> Option<Range<usize>> {
    let (mut at, mut depth, mut found) = (0, 0, None::<Range<usize>>);
    for _ in 0..LOOKAHEAD {
        let Some(&byte) = text.get(at) else { break };
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth > 0 => depth -= 1,
            b'"' | b'\'' if depth > 0 || is_string_prefix(&text[..at]) => {
                let rest = &text[at..];
                // A string that is never closed may have been cut off, or be a lifetime.
                let cut_off = || (byte == b'"').then(|| 1..count_while(rest, is_visible));
                let Some(inside) = quoted(rest).or_else(cut_off) else { break };
                let inside = shifted(inside, at);
                if inside.len() >= 4 && may_be_secret(text, inside.clone()) {
                    found = Some(found.map_or(inside.start, |found| found.start)..inside.end);
                }
                at = inside.end;
            }
            b' ' | b',' if depth > 0 => {}
            // As in `Secret { value: "…" }`.
            b' ' if text[0].is_ascii_uppercase() && text[at..].starts_with(b" { ") => {}
            b'\r' | b'\n' if depth > 0 && is_before_item(&text[at..]) => {}
            b')' | b']' | b'}' | b',' | b';' | b'\\' | b'"' | b'\'' | ..=b' ' => break,
            _ => {}
        }
        at += 1;
    }
    found
}

fn is_string_prefix(text: &[u8]) -> bool {
    matches!(text, b"b" | b"r" | b"u" | b"f" | b"br" | b"r#" | b"L" | b"@" | b"&" | b"$")
}

/// Whether the next line holds only a string, as in a list that is printed one item a line.
fn is_before_item(text: &[u8]) -> bool {
    let line = first(text, LOOKAHEAD).trim_ascii_start();
    let is_key = |inside: Range<usize>| line[inside.end + 1..].starts_with(b":");
    line.first().is_some_and(is_quote) && !quoted(line).is_some_and(is_key)
}

fn may_be_secret(text: &[u8], inside: Range<usize>) -> bool {
    let (before, value) = (&text[..inside.start - 1], first(&text[inside.clone()], LOOKAHEAD));
    let is_key = text.get(inside.end + 1) == Some(&b':');
    let callee = fold(first(before, JUDGED_BYTES));
    let is_index =
        matches!(before, [.., last, b'['] if last.is_ascii_lowercase() || b"])".contains(last));
    let is_lookup = matches!(before.last(), Some(b'(' | b'['))
        && (is_index || LOOKUPS.split(' ').any(|lookup| callee.contains_str(lookup)));
    let is_variable = value.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_name = is_readable(value) || (is_variable && is_words(value));
    let names_a_value = (is_key || is_lookup) && is_name;
    !(names_a_value || is_placeholder(value) || is_stock_word(value))
}

/// The length of the brackets and constructors that `text` begins with, such as `Some(Secret(`.
pub fn constructors(text: &[u8]) -> usize {
    let (text, mut at) = (first(text, JUDGED_BYTES), 0);
    loop {
        let name = count_while(&text[at..], |byte| byte.is_ascii_alphabetic());
        let is_constructor = name == 0 || text[at].is_ascii_uppercase();
        if !(is_constructor && matches!(text.get(at + name), Some(b'(' | b'['))) {
            return at;
        }
        at += name + 1;
    }
}

/// The text of the XML element called `name`, where `rest` follows the name in its opening tag.
pub fn element_text(name: &[u8], rest: &[u8]) -> Option<Range<usize>> {
    let is_text = |byte| byte != b'<' && byte != b'>';
    let attributes =
        if blanks(rest) > 0 { count_while(first(rest, LOOKAHEAD), is_text) } else { 0 };
    let content = rest[attributes..].strip_prefix(b">")?;
    let length = count_while(content, is_text);
    let closing = first(content[length..].strip_prefix(b"</")?, JUDGED_BYTES);
    let (closed, _) = closing.split_once_str(">")?;
    // The name may have been read together with the text before it.
    let is_same = !closed.is_empty() && (closed.ends_with(name) || name.ends_with(closed));
    is_same.then(|| shifted(0..length, attributes + 1))
}
