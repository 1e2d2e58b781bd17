//! Which tasks are blocked, and the totals that spare a list from counting.

use std::collections::BTreeSet;

use rusqlite::{Connection, params};

use super::Index;
use super::row::{Blocked, LISTED, Link, QUEUED, Standing, UNCLOSED};
use crate::Result;
use crate::git::View;
use crate::model::TaskId;

fn select_totals() -> String {
    format!(
        "SELECT total({LISTED}), total({UNCLOSED}), total({QUEUED}), total(unsynced) FROM tasks"
    )
}

pub fn recount(db: &Connection, view: View) -> Result<()> {
    let index = Index { db, view };
    let mut select = db.prepare(&format!(
        "SELECT id FROM tasks WHERE blocked OR n IN (SELECT n FROM links WHERE {})
         UNION SELECT unhex(value, '-') FROM links WHERE {}",
        Link::Need,
        Link::Parent
    ))?;
    for task in select
        .query_map([], |row| row.get(0).map(TaskId::from_bytes))?
        .collect::<Result<Vec<_>, _>>()?
    {
        set_blocked(&index, task)?;
    }
    db.execute(
        &format!("UPDATE meta SET (listed, unclosed, queued, unsynced) = ({})", select_totals()),
        [],
    )?;
    Ok(())
}

/// As [`recount`], for a `write` to one task: only it, its parents and those that need it change.
pub fn recount_around(
    db: &Connection,
    view: View,
    task: TaskId,
    parents: [Option<TaskId>; 2],
    write: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let index = Index { db, view };
    let mut touched: BTreeSet<_> = parents.into_iter().flatten().chain([task]).collect();
    touched.extend(index.linked_ids(Link::Need, task, false)?);
    let mut change = [0.0; 4];
    let mut tally = |sign: f64| -> Result<()> {
        let mut select = db.prepare_cached(&format!("{} WHERE id = ?", select_totals()))?;
        for task in &touched {
            let totals: [f64; 4] = select.query_row([task.as_bytes()], |row| {
                <(_, _, _, _)>::try_from(row).map(Into::into)
            })?;
            change.iter_mut().zip(totals).for_each(|(sum, total)| *sum += sign * total);
        }
        Ok(())
    };
    tally(-1.0)?;
    write()?;
    touched.iter().try_for_each(|&task| set_blocked(&index, task))?;
    tally(1.0)?;
    if change != [0.0; 4] {
        db.execute(
            "UPDATE meta SET listed = listed + ?, unclosed = unclosed + ?, queued = queued + ?,
             unsynced = unsynced + ?",
            change,
        )?;
    }
    Ok(())
}

fn set_blocked(index: &Index, task: TaskId) -> Result<()> {
    let waits = !index.unmet_needs(task)?.is_empty();
    let is_halted = || {
        let (paused, stopped) = (Standing::Paused, Standing::Stopped);
        index.is(task, format_args!("({paused} OR {stopped} OR {UNCLOSED} AND {waits})"))
    };
    let blocked = match index.has_unclosed_child(task)? {
        true if is_halted()? => Blocked::WithChildren,
        true if index.is(task, Standing::Closed)? => Blocked::OutOfStep,
        false if !waits && index.has_child(task)? && index.is(task, UNCLOSED)? => {
            Blocked::OutOfStep
        }
        false if !waits => Blocked::No,
        _ => Blocked::Yes,
    };
    let mut update =
        index.db.prepare_cached("UPDATE tasks SET blocked = ?1 WHERE id = ?2 AND blocked != ?1")?;
    update.execute(params![blocked as u8, task.as_bytes()])?;
    Ok(())
}
