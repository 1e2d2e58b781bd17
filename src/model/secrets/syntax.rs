//! Quotes, blanks and escapes around a value.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::count_while;
use super::words::{is_readable, is_stock_word};

/// How much of a label or a value is looked at to judge it, which keeps the search linear.
pub const JUDGED_BYTES: usize = 64;
/// How far a search looks for the end of something, for the same reason.
pub const LOOKAHEAD: usize = 256;

/// How a shell and Python's `shlex` write a single quote between single quotes.
pub const SHELL_APOSTROPHES: [&str; 2] = [r"'\''", r#"'"'"'"#];

/// What is inside the string that `text` begins with, if it is closed on this line.
pub fn quoted(text: &[u8]) -> Option<Range<usize>> {
    let quote = *text.first().filter(|byte| is_quote(byte))?;
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' | b'\r' | 0 => return None,
            b'\\' => at += 2,
            byte if byte == quote => {
                match SHELL_APOSTROPHES.iter().find(|it| text[at..].starts_with_str(it)) {
                    Some(apostrophe) => at += apostrophe.len(),
                    None => return Some(1..at),
                }
            }
            _ => at += 1,
        }
    }
}

/// The part of a value that can be judged as it is. The rest is judged once its escapes are off.
pub fn before_escape(value: &[u8]) -> &[u8] {
    let is_escape = |at: &usize| {
        let escapes = ["n", "r\\", "\"", "'", "u00", "x1b", "033"];
        let escaped = value[*at..].trim_start_with(|c| c == '\\');
        escapes.iter().any(|escape| escaped.starts_with_str(escape))
    };
    let value = first(value, JUDGED_BYTES);
    let (head, tail) = value.split_at(value.find_iter("\\").find(is_escape).unwrap_or(value.len()));
    // In `ab\nZq8xK2` the backslash may as well be a character of the password.
    let Some(next) = tail.trim_start_with(|c| c == '\\').strip_prefix(b"n") else { return head };
    let next = &next[..count_while(next, |byte| byte != b'\\')];
    let is_fragment = head.last().is_some_and(u8::is_ascii_alphabetic) && next.len() >= 4;
    let goes_on = head.len() < 6 && !is_stock_word(head) && (is_fragment || !is_readable(next));
    if goes_on { value } else { head }
}

/// No more than `limit` bytes of `text`.
pub fn first(text: &[u8], limit: usize) -> &[u8] {
    &text[..text.len().min(limit)]
}

pub fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// In lower case, and with `_` for `-`.
pub fn fold(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() }).collect()
}

pub fn blanks(text: &[u8]) -> usize {
    count_while(text, |byte| byte == b' ' || byte == b'\t')
}

pub fn is_quote(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\'')
}
