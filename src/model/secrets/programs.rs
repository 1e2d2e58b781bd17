//! Programs that take a password after `-p`. Most others mean something else by it.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::is_visible;
use super::syntax::{LOOKAHEAD, blanks, first, is_quote, quoted, shifted};
use super::words::{is_placeholder, is_stock_word, looks_made_up};

/// How their names begin, which covers `mysqldump` and its kin.
const PROGRAMS: [&str; 3] = ["mysql", "mariadb", "sshpass"];
/// How many of a program's arguments are looked at, which keeps the search linear.
const MOST_WORDS: usize = 32;

/// The password that `words[0]` is given: which word it is in, and where it begins there.
/// `begins_command` is false where the program's name could be an argument of another.
pub fn password(words: &[&[u8]], begins_command: bool) -> Option<(usize, usize)> {
    let words = &words[..words.len().min(MOST_WORDS)];
    let name = words.first()?.rsplit_str("/").next()?;
    let is_known = PROGRAMS.iter().any(|program| name.starts_with_str(program))
        && name.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'-');
    let (word, start) = match name {
        b"sshpass" => of_sshpass(words)?,
        _ if is_known => (of_mysql(words, begins_command)?, 2),
        _ => return None,
    };
    let value = words.get(word)?[start..].trim_with(|c| c == '"' || c == '\'');
    (!is_placeholder(value) && !is_stock_word(value)).then_some((word, start))
}

/// Its options end where the command that it runs begins, whose `-p` may be a port.
fn of_sshpass(words: &[&[u8]]) -> Option<(usize, usize)> {
    let mut at = 1;
    loop {
        match *words.get(at)? {
            b"-p" => return Some((at + 1, 0)),
            [b'-', b'p', ..] => return Some((at, 2)),
            b"-P" => at += 2,
            [b'-', ..] => at += 1,
            _ => return None,
        }
    }
}

/// `find mysql -print` and `docker run --name mysql -p3306:3306` have no password.
fn of_mysql(words: &[&[u8]], begins_command: bool) -> Option<usize> {
    let has_user = words.iter().any(|word| word.starts_with(b"-u") || word.starts_with(b"--user"));
    let is_password = |value: &[u8]| {
        let is_ports = value.contains(&b':') && value.find_not_byteset("0123456789.:").is_none();
        !value.is_empty() && !is_ports && (begins_command || has_user || looks_made_up(value))
    };
    words.iter().position(|word| word.strip_prefix(b"-p").is_some_and(is_password))
}

/// The passwords in a script, or in a log of one.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let starts = PROGRAMS.iter().flat_map(|program| text.find_iter(program));
    let password_after = |at: usize| {
        let command = first(&text[at..], 4 * LOOKAHEAD);
        let places = places_of_words(command);
        let words = Vec::from_iter(places.iter().map(|place| &command[place.clone()]));
        let before = text[..at].iter().rfind(|&&byte| byte != b' ');
        let begins_command = before.is_none_or(|byte| b"\n;&|(+$'\"".contains(byte));
        let (word, start) = password(&words, begins_command)?;
        let value = &words[word][start..];
        let inside = quoted(value).filter(|inside| inside.end + 1 == value.len());
        Some(shifted(inside.unwrap_or(0..value.len()), at + places[word].start + start))
    };
    starts.filter_map(password_after).collect()
}

/// The words of the command that `text` begins with, each with its quotes.
fn places_of_words(text: &[u8]) -> Vec<Range<usize>> {
    let (mut places, mut at) = (Vec::new(), 0);
    while places.len() < MOST_WORDS {
        let start = at;
        while let Some(&byte) = text.get(at) {
            at += match quoted(&text[at..]) {
                Some(inside) => inside.end + 1,
                None if is_escaped_end(&text[at..]) => break,
                None if byte == b'\\' && at + 1 < text.len() => 2,
                None if is_visible(byte) && !is_quote(&byte) && !b";&|".contains(&byte) => 1,
                None => break,
            };
        }
        if at == start {
            break;
        }
        places.push(start..at);
        at += blanks(&text[at..]);
    }
    places
}

/// A line's end or a quote, as JSON has them. What follows is read once the escapes are off.
fn is_escaped_end(text: &[u8]) -> bool {
    matches!(text, [b'\\', b'n' | b'"', ..] | [b'\\', b'\\', b'n' | b'\\', ..])
}
