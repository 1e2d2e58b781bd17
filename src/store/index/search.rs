//! The words of each task: its title, body, notes, decisions and findings.
//!
//! Deviation: this is not SQLite's FTS5, which visits every match in order to count them. Each word
//! has a bitmap of its tasks, so a word that most tasks hold costs no more than a rare one.

use std::collections::{HashMap, HashSet};

use roaring::RoaringBitmap;
use rusqlite::{Connection, OptionalExtension, params};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::refresh::Refresh;
use super::row::{self, LISTED, UNCLOSED};
use crate::git::{Objects, View};
use crate::model::TaskId;
use crate::os::OrLog as _;
use crate::store::Log;
use crate::{Result, os};

/// Made by the first search, since every command parses the schema.
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS words (word UNIQUE, tasks);
    CREATE TABLE IF NOT EXISTS prose (n INTEGER PRIMARY KEY, words)";
/// A word that every closed task has, and that no text or search can.
const CLOSED: &str = "-closed";
/// The words of a title are there once more, after this.
const TITLE: &str = "^";
/// How many words of a passage stand before and after the one that was looked for.
const PASSAGE: (usize, usize) = (8, 16);

/// A first search reads every log, and would otherwise end with every pack in memory.
const EVENTS_PER_MAPPING: usize = 4000;

pub fn is_behind(db: &Connection) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT 1 FROM tasks WHERE searched = 0)
        OR NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'prose')";
    Ok(db.query_row(query, [], |row| row.get(0))?)
}

/// Reads the logs that changed since the last search.
pub fn catch_up(Refresh { store, view, .. }: Refresh, db: &Connection) -> Result<()> {
    let environment = &store.environment;
    db.execute_batch(SCHEMA)?;
    let mut select = db.prepare(&format!(
        "SELECT n, id, iif({LISTED}, tip, NULL), {UNCLOSED} FROM tasks WHERE searched = 0"
    ))?;
    let read = |row: &rusqlite::Row| {
        Ok((row.get(0)?, TaskId::from_bytes(row.get(1)?), row::oid(row, 2), row.get(3)?))
    };
    let behind = select.query_map([], read)?.collect::<Result<Vec<(u32, _, _, bool)>, _>>()?;

    let interpretation = view.interpretation;
    view.objects.release();
    let read = |(objects, events): &mut (Objects, usize),
                &(n, task, tip, is_unclosed): &(_, _, Option<_>, bool)| {
        if *events > EVENTS_PER_MAPPING {
            objects.release();
            *events = 0;
        }
        let log = tip.map(|tip| Log::outline(View::new(objects, interpretation), task, tip));
        let log = log.transpose().or_log("reading a log to search")?;
        *events += log.as_ref().map_or(0, |log| log.commits.len());
        let (title, rest) = log.map(|log| prose(&log)).unwrap_or_default();
        let (title, rest) = (words_of(&title), words_of(&rest));
        let words = format!("{title}{rest}{}", title.replace(' ', &format!(" {TITLE}")));
        Some((n, if is_unclosed { words } else { format!("{words} {CLOSED}") }))
    };
    // For each word, the tasks that have gained or lost it.
    let mut changes: HashMap<String, RoaringBitmap> = HashMap::new();
    let mut replace = db.prepare("REPLACE INTO prose VALUES (?, ?)")?;
    let mut mark = db.prepare("UPDATE tasks SET searched = 1 WHERE n = ?")?;
    let store = |read: Option<(u32, String)>| -> Result<()> {
        environment.check_cancelled()?;
        // A log that cannot be read just now stays behind, for the next search.
        let Some((n, new)) = read else { return Ok(()) };
        mark.execute([n])?;
        let old = stored_words(db, n)?;
        let [had, has] = [&old, &new].map(|words| words.split(' ').collect::<HashSet<_>>());
        for &word in had.symmetric_difference(&has) {
            match changes.get_mut(word) {
                Some(tasks) => drop(tasks.insert(n)),
                None => drop(changes.insert(word.into(), [n].into())),
            }
        }
        Ok(replace.execute(params![n, new]).map(drop)?)
    };
    os::in_parallel(&behind, 64, || (view.objects.clone(), 0), read, store)?;

    let mut replace = db.prepare("REPLACE INTO words VALUES (?, ?)")?;
    for (word, changed) in changes {
        let (tasks, mut bytes) = (tasks_with(db, &word, &word)? ^ changed, Vec::new());
        tasks.serialize_into(&mut bytes).expect("a vector takes any bytes");
        replace.execute(params![word, bytes])?;
    }
    Ok(())
}

/// The numbers of the tasks that match every term. A term matches the start of a word. One such as
/// `src/auth` is several words, which must follow each other.
pub fn matches(
    db: &Connection,
    terms: &str,
    in_title: bool,
    with_closed: bool,
) -> Result<RoaringBitmap> {
    let mark = if in_title { TITLE } else { "" };
    let between = |first: &str, last: &str| {
        tasks_with(db, &format!("{mark}{first}"), &format!("{mark}{last}"))
    };
    let terms: Vec<_> = terms.split_whitespace().map(words_of).collect();
    let mut sets = Vec::new();
    for (whole, start) in terms.iter().filter_map(|term| term.rsplit_once(' ')) {
        sets.extend(whole.split(' ').skip(1).map(|word| between(word, word)));
        sets.push(between(start, &format!("{start}{}", char::MAX)));
    }
    let sets = sets.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut found = sets.into_iter().reduce(|found, set| found & set).unwrap_or_default();
    if !with_closed {
        found -= tasks_with(db, CLOSED, CLOSED)?;
    }
    let phrases: Vec<_> = terms.iter().filter(|term| term.rfind(' ') > Some(0)).collect();
    if !phrases.is_empty() {
        for n in found.clone() {
            let words = stored_words(db, n)?;
            if !phrases.iter().all(|phrase| words.contains(*phrase)) {
                found.remove(n);
            }
        }
    }
    Ok(found)
}

/// The passage of a log that has the first of `terms` that `title` lacks.
pub fn mention(terms: &str, title: &str, log: impl Fn() -> Result<Log>) -> Result<Option<String>> {
    let title = words_of(title);
    let Some(term) = terms.split_whitespace().map(words_of).find(|it| !title.contains(it)) else {
        return Ok(None);
    };
    let (_, text) = prose(&log()?);
    Ok(text.lines().find(|line| words_of(line).contains(&term)).map(|line| {
        let words = Vec::from_iter(line.split_whitespace());
        let at = words.iter().position(|it| words_of(it).contains(&term)).unwrap_or_default();
        let (from, to) = (at.saturating_sub(PASSAGE.0), words.len().min(at + PASSAGE.1));
        let cut = |is_cut: bool| is_cut.then_some("…");
        let passage = cut(from > 0).into_iter().chain(words[from..to].iter().copied());
        Vec::from_iter(passage.chain(cut(to < words.len()))).join(" ")
    }))
}

/// The tasks that hold any word from `first` to `last`.
fn tasks_with(db: &Connection, first: &str, last: &str) -> rusqlite::Result<RoaringBitmap> {
    let mut select = db.prepare_cached("SELECT tasks FROM words WHERE word BETWEEN ? AND ?")?;
    let read = |row: &rusqlite::Row| {
        RoaringBitmap::deserialize_from(row.get_ref(0)?.as_blob()?).map_err(row::garbled)
    };
    roaring::MultiOps::union(select.query_map([first, last], read)?)
}

fn stored_words(db: &Connection, n: u32) -> rusqlite::Result<String> {
    let mut select = db.prepare_cached("SELECT words FROM prose WHERE n = ?")?;
    Ok(select.query_row([n], |row| row.get(0)).optional()?.unwrap_or_default())
}

/// Its title, and all its other text.
fn prose(log: &Log) -> (String, String) {
    let state = log.graph.fold();
    let mut text = state.record.body;
    let events = log.graph.events().filter(|(_, event)| !state.record.redacted.contains(&event.id));
    for change in events.filter_map(|(_, event)| event.change()) {
        text.extend(change.prose().into_iter().flat_map(|part| ["\n", part]));
    }
    (state.brief.title, text)
}

/// Each word after a space, without case or accents.
pub fn words_of(text: &str) -> String {
    if text.is_ascii() {
        return split(text.chars().map(|c| c.to_ascii_lowercase()));
    }
    let plain = text.nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc();
    split(plain.flat_map(char::to_uppercase).flat_map(char::to_lowercase))
}

fn split(text: impl Iterator<Item = char>) -> String {
    let (mut words, mut is_in_word) = (String::new(), false);
    for c in text {
        // Chinese and Japanese have no spaces, so each of their characters is a word.
        let stands_alone = matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
        let is_letter =
            c.is_alphanumeric() || (is_in_word && !c.is_ascii() && is_combining_mark(c));
        if is_letter {
            words.extend((stands_alone || !is_in_word).then_some(' '));
            words.push(c);
        }
        is_in_word = is_letter && !stands_alone;
    }
    words
}
