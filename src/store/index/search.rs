//! The full text of each task: its title, body, notes, decisions and findings.

use rusqlite::{Connection, params};

use super::row;
use crate::git::View;
use crate::model::TaskId;
use crate::store::Log;
use crate::{Result, os};

pub fn is_behind(db: &Connection) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT 1 FROM tasks WHERE searched = 0) OR NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'prose')";
    Ok(db.query_row(query, [], |row| row.get(0))?)
}

/// Reads the logs that changed since the last search.
pub fn catch_up(view: View, db: &Connection) -> Result<()> {
    db.execute_batch(
        "CREATE VIRTUAL TABLE IF NOT EXISTS prose USING fts5
         (text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2')",
    )?;
    let mut select = db.prepare("SELECT n, id, tip, standing FROM tasks WHERE searched = 0")?;
    let read = |row: &rusqlite::Row| {
        Ok((
            row.get::<_, i64>(0)?,
            TaskId::from_bytes(row.get(1)?),
            row::oid(row, 2),
            row.get::<_, i64>(3)?,
        ))
    };
    let behind = select.query_map([], read)?.collect::<Result<Vec<_>, _>>()?;
    let mut insert = db.prepare("INSERT OR REPLACE INTO prose (rowid, text) VALUES (?, ?)")?;
    let mut delete = db.prepare("DELETE FROM prose WHERE rowid = ?")?;
    let interpretation = view.interpretation;
    let read = |objects: &mut _, &(n, task, tip, standing): &(i64, _, Option<_>, i64)| {
        let log = tip
            .filter(|_| standing < 5)
            .and_then(|tip| Log::read(View::new(objects, interpretation), task, tip).ok());
        (n * 2 + i64::from(standing >= 3), log.map(|log| prose(&log)).unwrap_or_default())
    };
    os::in_parallel(
        &behind,
        64,
        || view.objects.clone(),
        read,
        |(key, text)| {
            delete.execute([key ^ 1]).and_then(|_| insert.execute(params![key, text])).map(drop)
        },
    )?;
    db.execute("UPDATE tasks SET searched = 1 WHERE searched = 0", [])?;
    Ok(())
}

/// The numbers of the tasks that match, in order. A text's key is twice its task's number, plus one
/// if that is closed, so that no task's row has to be read to tell.
pub fn matches(db: &Connection, words: &str, with_closed: bool) -> Result<Vec<i64>> {
    let mut select = db.prepare("SELECT rowid FROM prose WHERE prose MATCH ? ORDER BY rowid")?;
    let keys = select
        .query_map([expression(words)], |row| row.get::<_, i64>(0))?
        .collect::<Result<Vec<_>, _>>()?;
    Ok(keys.into_iter().filter(|key| with_closed || key % 2 == 0).map(|key| key / 2).collect())
}

fn prose(log: &Log) -> String {
    let state = log.history.fold();
    let mut text = format!("{}\n{}", state.brief.title, state.record.body);
    let events =
        log.history.events().filter(|(_, event)| !state.record.redacted.contains(&event.id));
    for change in events.filter_map(|(_, event)| event.change()) {
        text.extend(change.prose().into_iter().flat_map(|part| ["\n", part]));
    }
    with_word_breaks(text)
}

/// Chinese and Japanese have no spaces, so each of their characters is made a word.
fn with_word_breaks(text: String) -> String {
    let is_unspaced = |c| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    if text.is_ascii() {
        return text;
    }
    text.chars()
        .flat_map(|c| {
            if is_unspaced(c) { [Some(' '), Some(c), Some(' ')] } else { [Some(c), None, None] }
        })
        .flatten()
        .collect()
}

/// A query that matches all of `words`, each as the start of a word and none as an operator.
fn expression(words: &str) -> String {
    let phrases = words.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    let phrases =
        phrases.map(|word| format!("\"{}\"*", with_word_breaks(word.replace(['"', '\0'], " "))));
    Some(phrases.collect::<Vec<_>>().join(" "))
        .filter(|query| !query.is_empty())
        .unwrap_or_else(|| "\"\"".into())
}
