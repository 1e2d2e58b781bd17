//! Bringing the index up to date with the refs.

use rusqlite::{Connection, params};

use super::folded::Folded;
use super::row::{self, IndexedTask, Standing, to_json};
use super::totals::{recount, recount_around};
use super::{Index, search};
use crate::git::View;
use crate::git::refs::{Mark, RefTarget};
use crate::model::{EventId, TaskId};
use crate::store::Store;
use crate::store::task_refs::MovedTasks;
use crate::{Result, os};

const SCHEMA: &str = include_str!("schema.sql");
/// Past this many changed tasks, recounting all is quicker than following each one's links.
const FEW: usize = 200;

/// What has to be done to an index.
pub struct Plan {
    version: i64,
    /// The new mark, if it is not the stored one.
    mark: Option<Mark>,
    stale: Vec<(TaskId, Option<RefTarget>)>,
    /// The new version of the remotes' tips, likewise.
    seen: Option<String>,
    needs_text: bool,
}

#[derive(PartialEq, Eq)]
pub enum Applied {
    Done,
    /// Text was erased. Only a new file is sure to hold no trace of it.
    NeedsRebuild,
}

/// Fills an empty database.
pub fn build(store: &Store, view: View, db: &Connection, with_text: bool) -> Result<()> {
    let (tables, indexes) =
        SCHEMA.split_once("-- after the first rows").expect("the schema has two parts");
    db.execute_batch(&format!("PRAGMA cache_size = -4000; BEGIN; {tables}"))?;
    let (mark, moved) = store.tasks().moved_since(None)?;
    let seen = store.remote_tips().version();
    db.execute(
        "INSERT INTO meta (identity, mark, seen) VALUES (?, ?, ?)",
        params![view.identity(), to_json(&mark), seen],
    )?;
    load_seen(store, db)?;
    add_new(view, db, &stale_tasks(db, moved)?)?;
    db.execute_batch(indexes)?;
    recount(db, view)?;
    if with_text {
        search::catch_up(view, db)?;
    }
    Ok(db.execute_batch("COMMIT")?)
}

impl Plan {
    /// `None` if the index is of another interpretation.
    pub fn new(
        store: &Store,
        view: View,
        db: &Connection,
        with_text: bool,
    ) -> Result<Option<Self>> {
        let (identity, stored, seen, version): (String, Mark, String, i64) = db
            .prepare_cached("SELECT identity, mark, seen, version FROM meta")?
            .query_row([], |row| Ok((row.get(0)?, row::json(row, 1)?, row.get(2)?, row.get(3)?)))?;
        if identity != view.identity() {
            return Ok(None);
        }
        let (mark, moved) = store.tasks().moved_since(Some(&stored))?;
        let mut stale = stale_tasks(db, moved)?;
        // A missing object can come back with no ref moving.
        for (task, tip) in (Index { db, view }).unreadable_tips()? {
            let target = tip.map(RefTarget::Object);
            if tip.is_some()
                && !stale.iter().any(|(id, _)| *id == task)
                && !Folded::read(view, task, target).is_unreadable()
            {
                stale.push((task, target));
            }
        }
        let needs_text = with_text && (!stale.is_empty() || search::is_behind(db)?);
        let seen = Some(store.remote_tips().version()).filter(|now| *now != seen);
        Ok(Some(Self {
            version,
            mark: Some(mark).filter(|mark| *mark != stored),
            stale,
            seen,
            needs_text,
        }))
    }

    pub fn changes_answers(&self) -> bool {
        !self.stale.is_empty() || self.seen.is_some() || self.needs_text
    }

    pub fn is_empty(&self) -> bool {
        self.mark.is_none() && !self.changes_answers()
    }

    pub fn still_fits(&self, db: &Connection) -> Result<bool> {
        Ok(db.query_row("SELECT version FROM meta", [], |row| row.get::<_, i64>(0))?
            == self.version)
    }

    pub fn apply(self, store: &Store, view: View, db: &Connection) -> Result<Applied> {
        db.execute_batch("BEGIN")?;
        let follows_links = self.stale.len() <= FEW && self.seen.is_none();
        if self.seen.is_some() {
            load_seen(store, db)?;
        }
        let (mut new, mut lost, mut applied) = (Vec::new(), Vec::new(), Applied::Done);
        for &(task, target) in &self.stale {
            let known = IndexedTask::find(db, task)?;
            if known.is_none() && !follows_links {
                new.push((task, target));
                continue;
            }
            let old = known
                .as_ref()
                .filter(|known| known.is_readable)
                .map(|known| known.state(db))
                .transpose()?;
            let extended = match (&known, &old, target.and_then(RefTarget::id)) {
                (Some(known), Some(old), Some(tip)) => {
                    Folded::extend(view, db, task, known, old, tip)?
                }
                _ => None,
            };
            let folded = extended.unwrap_or_else(|| {
                let folded = Folded::read(view, task, target);
                lost.extend(
                    old.as_ref()
                        .and_then(|old| folded.falls_short_of(&old.record))
                        .map(|extent| (task, extent)),
                );
                folded
            });
            if known.is_some()
                && folded.erases(&old.as_ref().map(|old| old.record.clone()).unwrap_or_default())
            {
                applied = Applied::NeedsRebuild;
            }
            if let (Some(known), Some(old)) = (&known, &old)
                && folded.store_in_place(db, known.n, old)?
            {
                add_events(db, folded.events.iter().map(|&id| (id, known.n)))?;
                continue;
            }
            let parents = [old.and_then(|old| old.brief.parent), folded.parent()];
            let write = || {
                let n = folded.store(db, known.map(|known| known.n))?;
                add_events(db, folded.events.iter().map(|&id| (id, n)))
            };
            if follows_links { recount_around(db, view, task, parents, write)? } else { write()? }
        }
        store.lost_events().note(&lost);
        if applied == Applied::NeedsRebuild {
            return Ok(applied);
        }
        if !follows_links {
            add_new(view, db, &new)?;
            recount(db, view)?;
        }
        if self.needs_text {
            search::catch_up(view, db)?;
        }
        db.execute(
            "UPDATE meta SET mark = coalesce(?, mark), seen = coalesce(?, seen), version = version + 1",
            params![self.mark.as_ref().map(to_json), self.seen],
        )?;
        db.execute_batch("COMMIT")?;
        Ok(applied)
    }
}

/// Of the refs that may have moved, those that are not where the index has them.
fn stale_tasks(db: &Connection, moved: MovedTasks) -> Result<Vec<(TaskId, Option<RefTarget>)>> {
    let mut stale = Vec::new();
    match moved {
        MovedTasks::Only(tasks) => stale = tasks,
        MovedTasks::Any(mut targets) => {
            let mut select =
                db.prepare(&format!("SELECT id, tip FROM tasks WHERE NOT {}", Standing::Gone))?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let task = TaskId::from_bytes(row.get(0)?);
                let target = targets.remove(&task);
                if target != Some(RefTarget::of(row::oid(row, 1))) {
                    stale.push((task, target));
                }
            }
            stale.extend(targets.into_iter().map(|(task, target)| (task, Some(target))));
            return Ok(stale);
        }
    }
    let mut moved = Vec::new();
    for (task, target) in stale {
        let tip = target.and_then(RefTarget::id);
        if tip.is_none() || IndexedTask::find(db, task)?.is_none_or(|known| known.tip != tip) {
            moved.push((task, target));
        }
    }
    Ok(moved)
}

/// Folds tasks that have no row yet, on every core.
fn add_new(view: View, db: &Connection, tasks: &[(TaskId, Option<RefTarget>)]) -> Result<()> {
    let mut events = Vec::new();
    let interpretation = view.interpretation;
    let fold = |objects: &mut _, &(task, target): &_| {
        Folded::read(View::new(objects, interpretation), task, target)
    };
    os::in_parallel(
        tasks,
        64,
        || view.objects.clone(),
        fold,
        |folded| {
            let n = folded.store(db, None)?;
            events.extend(folded.events.iter().map(|&id| (id, n)));
            Ok::<_, crate::Error>(())
        },
    )?;
    events.sort_unstable();
    add_events(db, events.into_iter())
}

fn add_events(db: &Connection, events: impl Iterator<Item = (EventId, i64)>) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?)")?;
    for (id, n) in events {
        insert.execute(params![id.as_bytes(), n])?;
    }
    Ok(())
}

fn load_seen(store: &Store, db: &Connection) -> Result<()> {
    let mut tips = store.remote_tips().anywhere();
    tips.sort_unstable();
    db.execute("DELETE FROM seen", [])?;
    let mut insert = db.prepare("INSERT OR IGNORE INTO seen VALUES (?)")?;
    for tip in tips {
        insert.execute([tip.as_bytes()])?;
    }
    db.execute(
        "UPDATE tasks SET unsynced = NOT unsynced WHERE tip NOT NULL AND unsynced = (tip IN seen)",
        [],
    )?;
    Ok(())
}
