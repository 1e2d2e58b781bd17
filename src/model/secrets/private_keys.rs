//! Private keys in PEM armour, whole or cut, whatever stands at the start of their lines.

use std::ops::Range;
use std::sync::LazyLock;

use gix::bstr::ByteSlice;
use regex::bytes::Regex;

use super::words::is_words;

/// How far apart two lines of a key may be: room for a log's prefix, or for the key's headers.
const WIDEST_GAP: usize = 400;

/// A form writes `+` for a space.
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?-u)-----(?:BEGIN|END)[ +][A-Z0-9 +]*PRIVATE[ +]KEY[A-Z +]*-----"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| compile(r"(?-u)[A-Za-z0-9+/=]+"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    if !text.contains_str("PRIVATE KEY") && !text.contains_str("PRIVATE+KEY") {
        return Vec::new();
    }
    let markers: Vec<_> = MARKER.find_iter(text).map(|marker| marker.range()).collect();
    let begins = |marker: &&Range<usize>| text[marker.start..].starts_with(b"-----BEGIN");
    let mut found = Vec::new();
    // Each stretch between two markers, or between a marker and an end of the text.
    for index in 0..=markers.len() {
        let (before, after) = (markers[..index].last(), markers.get(index));
        let start = before.map_or(0, |marker| marker.end);
        let body = &text[start..after.map_or(text.len(), |marker| marker.start)];
        found.extend(match (before.filter(begins), after.filter(|marker| !begins(marker))) {
            (Some(begin), Some(end)) => is_key(body).then_some(begin.start..end.end),
            (Some(begin), None) => end_of_key(body).map(|end| begin.start..start + end),
            (None, Some(end)) => start_of_key(body).map(|first| start + first..end.end),
            (None, None) => None,
        });
    }
    found
}

/// Source code that names both markers has no key between them.
fn is_key(body: &[u8]) -> bool {
    let is_base64 = |field: &[u8]| BASE64.find(field).is_some_and(|run| run.len() == field.len());
    let mut fields = body.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty());
    (!body.trim_ascii().is_empty() && fields.all(is_base64))
        || random_runs(body).iter().any(|run| run.len() >= 16)
}

/// The rows of base64 that are neither words nor hexadecimal.
fn random_runs(body: &[u8]) -> Vec<Range<usize>> {
    let is_random = |run: &[u8]| !is_words(run) && !run.iter().all(u8::is_ascii_hexdigit);
    BASE64.find_iter(body).filter(|run| is_random(run.as_bytes())).map(|run| run.range()).collect()
}

/// Whether `run` is the next line of a key, after `gap`. A line that was cut may be short.
fn continues(run: &Range<usize>, gap: &[u8]) -> bool {
    gap.len() <= WIDEST_GAP && (run.len() >= 16 || gap.trim_ascii().is_empty())
}

fn end_of_key(body: &[u8]) -> Option<usize> {
    let mut end = None;
    for run in random_runs(body) {
        if continues(&run, &body[end.unwrap_or(0)..run.start]) {
            end = Some(run.end);
        }
    }
    end
}

fn start_of_key(body: &[u8]) -> Option<usize> {
    let mut start = None;
    for run in random_runs(body).into_iter().rev() {
        if continues(&run, &body[run.end..start.unwrap_or(body.len())]) {
            start = Some(run.start);
        }
    }
    start
}
