//! JSON files as people really have them. Every importer reads its input through here.

use std::borrow::Cow;
use std::fmt;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// A place in the source, as `file:line`.
#[derive(Clone, Copy)]
pub struct SourceLine<'a> {
    pub file: &'a str,
    pub line: usize,
}

impl fmt::Display for SourceLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Why a record cannot be imported.
#[derive(Clone)]
pub enum Flaw {
    Invalid(String),
    /// The name of a format that this version does not know. It is never skipped.
    Newer(String),
}

impl<T: fmt::Display> From<T> for Flaw {
    fn from(reason: T) -> Self {
        Self::Invalid(reason.to_string())
    }
}

/// The file as UTF-8. Bytes that are not valid stay as they are, for their line to be refused.
pub fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    // JSON begins with ASCII, so a zero beside that is UTF-16, even with no byte order mark.
    let unmarked = match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    };
    match unmarked.decode(bytes) {
        (Cow::Owned(text), encoding, _) if encoding != UTF_8 => text.into_bytes().into(),
        (Cow::Borrowed(text), ..) => text.as_bytes().into(),
        _ => bytes.into(),
    }
}

/// Each record's JSON with its line number: one a line, or the members of a whole-file array, or
/// values that a formatter has spread over several lines.
pub fn records(text: &[u8]) -> Vec<(usize, Result<&str, Flaw>)> {
    let end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = text
        .split(|&byte| byte == end)
        .map(<[u8]>::trim_ascii)
        .zip(1..)
        .filter(|(line, _)| !matches!(line, [] | [0x1a] | [b'#', ..] | [b'/', b'/', ..]));
    let is_spread =
        lines.clone().next().is_some_and(|(first, _)| first == b"{" || first.starts_with(b"["));
    match is_spread.then(|| spread(text)) {
        Some(Ok(records)) => return records,
        // A file with a list on each line can still be read line by line.
        Some(Err(error))
            if lines
                .clone()
                .take(1)
                .all(|(first, _)| serde_json::from_slice::<&RawValue>(first).is_err()) =>
        {
            return vec![(error.line(), Err(without_position(&error)))];
        }
        _ => {}
    }
    lines.map(|(line, number)| (number, check_line(line))).collect()
}

fn check_line(line: &[u8]) -> Result<&str, Flaw> {
    if [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"]
        .iter()
        .any(|marker| line.starts_with(*marker))
    {
        return Err("it is a git conflict marker".into());
    }
    // Each line is decoded by itself: files that were joined with `cat` have a mark at each seam.
    match UTF_8.decode_with_bom_removal(line) {
        (Cow::Borrowed(line), false) => Ok(line),
        _ => Err("it is not UTF-8".into()),
    }
}

type Records<'a> = Vec<(usize, Result<&'a str, Flaw>)>;

fn spread(text: &[u8]) -> serde_json::Result<Records<'_>> {
    let values: Vec<&RawValue> = serde_json::from_slice(text)
        .or_else(|_| serde_json::Deserializer::from_slice(text).into_iter().collect())?;
    let (mut line, mut counted) = (1, 0);
    let numbered = values.into_iter().map(|value| {
        let start = value.get().as_ptr() as usize - text.as_ptr() as usize;
        line += text[std::mem::replace(&mut counted, start)..start]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        (line, Ok(value.get()))
    });
    Ok(numbered.collect())
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Flaw> {
    serde_json::from_str(json).or_else(|error| {
        serde_json::from_str(&without_lone_surrogates(json)).map_err(|_| without_position(&error))
    })
}

/// The place in the file is given beside it.
fn without_position(error: &serde_json::Error) -> Flaw {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().replace(&position, "").into()
}

/// JavaScript leaves half a pair behind when it cuts text short in the middle of an emoji.
fn without_lone_surrogates(json: &str) -> String {
    let escapes =
        regex::bytes::RegexBuilder::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.")
            .unicode(false)
            .build();
    let mend = |found: &regex::bytes::Captures| {
        if found.get(1).is_some() { br"\ufffd".to_vec() } else { found[0].to_vec() }
    };
    String::from_utf8_lossy(
        &escapes.expect("the pattern is a constant").replace_all(json.as_bytes(), mend),
    )
    .into_owned()
}

/// For `deserialize_with`: `null` reads like an absent key.
pub fn or_default<'de, T: serde::Deserialize<'de> + Default, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<T, D::Error> {
    serde::Deserialize::deserialize(value).map(Option::unwrap_or_default)
}
