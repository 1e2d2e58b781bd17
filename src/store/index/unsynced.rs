//! Which tasks are at a tip that no remote is known to hold.

use std::collections::BTreeSet;

use rusqlite::{Connection, params};

use super::Row;
use crate::Result;
use crate::git::Oid;
use crate::model::TaskId;
use crate::store::Store;

/// To follow a tip in SQL.
pub const IS_NOWHERE: &str = "NOT IN (SELECT tip FROM remote_tips)";

/// Takes in what the remotes hold now. Unless an archive has changed, that costs no more for the
/// tasks that are in one.
pub fn load_remote_tips(store: &Store, db: &Connection) -> Result<()> {
    let (refs, archives) = store.remote_tips().anywhere();
    let old = stored_refs(db)?;
    let mut remove = db.prepare("DELETE FROM remote_tips WHERE tip = ? AND task = ?")?;
    for (task, tip) in old.difference(&refs) {
        remove.execute(params![tip.as_bytes(), task.as_bytes()])?;
    }
    let mut insert = db.prepare("INSERT OR IGNORE INTO remote_tips VALUES (?, ?)")?;
    for (task, tip) in refs.difference(&old) {
        insert.execute(params![tip.as_bytes(), task.as_bytes()])?;
    }
    let flip = format!(
        "UPDATE tasks SET unsynced = NOT unsynced WHERE tip NOT NULL AND unsynced != (tip {IS_NOWHERE})"
    );
    let names: String = archives.iter().map(Oid::to_string).collect();
    if db.execute("UPDATE meta SET remote_archives = ?1 WHERE remote_archives != ?1", [names])? > 0
    {
        db.execute("DELETE FROM remote_tips WHERE task = ''", [])?;
        let mut tips = Vec::new();
        for archive in archives {
            tips.extend(store.remote_tips().archive(archive).entries().map(|(_, tip)| tip));
        }
        tips.sort_unstable();
        for tip in tips {
            insert.execute(params![tip.as_bytes(), ""])?;
        }
        db.execute(&flip, [])?;
        db.execute("UPDATE meta SET unsynced = (SELECT total(unsynced) FROM tasks)", [])?;
        return Ok(());
    }
    let (mut flip, mut change) = (db.prepare(&format!("{flip} AND id = ? RETURNING unsynced"))?, 0);
    for (task, _) in refs.symmetric_difference(&old) {
        for is_unsynced in flip.query_map([task.as_bytes()], |row| row.get(0))? {
            change += if is_unsynced? { 1 } else { -1 };
        }
    }
    db.execute("UPDATE meta SET unsynced = unsynced + ?", [change])?;
    Ok(())
}

fn stored_refs(db: &Connection) -> Result<BTreeSet<(TaskId, Oid)>> {
    let mut select = db.prepare("SELECT task, tip FROM remote_tips WHERE task != ''")?;
    Ok(select.query_map([], Row::identify)?.collect::<Result<_, _>>()?)
}
