//! Lines of ours between two marks in a file of the user's.

use crate::model::text::decode;

/// A file's text, cut around a section and its marks.
pub struct Found<'a> {
    pub before: &'a str,
    pub section: &'a str,
    pub after: &'a str,
}

/// Finds the section whose marks are the first and last lines of `like`. A mark is a whole line,
/// and one that has lost its partner is the user's text, as is all that follows it.
pub fn find<'a>(text: &'a str, like: &str) -> Option<Found<'a>> {
    let (first, last) = (like.lines().next()?, like.lines().last()?);
    let (mut start, mut end) = (None, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        if decode(line.as_bytes()).trim() == first {
            start = Some(end - line.len() + line.find(first)?);
        } else if let Some(start) = start.filter(|_| line.trim() == last) {
            return Some(Found {
                before: &text[..start],
                section: &text[start..end],
                after: &text[end..],
            });
        }
    }
    None
}

/// The text with `section` at its end, or renewed where it is.
pub fn with(text: &str, section: &str) -> String {
    let section = section.replace('\n', newline(text));
    match find(text, &section) {
        Some(found) => format!("{}{section}{}", found.before, found.after),
        None if text.is_empty() => section,
        None => format!("{text}{}{section}", newline(text)),
    }
}

/// Undoes [`with`]. `None` if the section is not there.
pub fn without(text: &str, section: &str) -> Option<String> {
    let found = find(text, section)?;
    Some(match found.after {
        "" => found.before.strip_suffix(newline(text)).unwrap_or(found.before).into(),
        // One of the empty lines around it came with it.
        after if found.before.lines().last().is_none_or(str::is_empty) => {
            format!("{}{}", found.before, after.strip_prefix(newline(text)).unwrap_or(after))
        }
        after => format!("{}{after}", found.before),
    })
}

fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
