//! Bringing the index up to date with the refs.

use rusqlite::{Connection, params};
use xxhash_rust::xxh3::xxh3_64;

use super::folded::Folded;
use super::row::{self, IndexedTask, Standing, to_json};
use super::totals::{recount, recount_around};
use super::unsynced::load_remote_tips;
use super::{Index, Prose, search};
use crate::git::refs::RefTarget;
use crate::git::{Oid, View};
use crate::model::{EventId, TaskId};
use crate::store::Store;
use crate::store::cache::{self, UpdateLock};
use crate::store::task_refs::{Bookmark, MovedTasks};
use crate::{Result, os};

const SCHEMA: &str = include_str!("schema.sql");
/// Past this many changed tasks, recounting all is quicker than following each one's links.
const FEW: usize = 200;

/// What an index is to be made to agree with. Its methods run inside the caller's transaction.
#[derive(Clone, Copy)]
pub struct Refresh<'a> {
    pub store: &'a Store,
    pub view: View<'a>,
    pub prose: Prose,
}

/// What has to be done to an index.
pub struct Plan {
    version: i64,
    /// The new mark, if it is not the stored one.
    mark: Option<Bookmark>,
    stale: Vec<(TaskId, Option<RefTarget>)>,
    /// The new version of the remotes' tips, likewise.
    remote_tips: Option<String>,
    needs_prose: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    Done,
    /// The answers are right, but only a new file is sure to hold no trace of the text.
    TextWasErased,
}

impl Plan {
    pub fn changes_answers(&self) -> bool {
        !self.stale.is_empty() || self.remote_tips.is_some() || self.needs_prose
    }

    /// Whether it is more than everyday writes make.
    pub fn is_large(&self) -> bool {
        self.stale.len() > 8 || self.remote_tips.is_some() || self.needs_prose
    }

    pub fn is_empty(&self) -> bool {
        self.mark.is_none() && !self.changes_answers()
    }

    /// Whether this is still the index that it was made for.
    pub fn still_fits(&self, db: &Connection) -> Result<bool> {
        let version: i64 = db.query_row("SELECT version FROM meta", [], |row| row.get(0))?;
        Ok(version == self.version)
    }
}

impl Refresh<'_> {
    /// Fills an empty database.
    pub fn build(self, db: &Connection) -> Result<()> {
        let (tables, indexes) =
            SCHEMA.split_once("-- after the first rows").expect("the schema has two parts");
        db.execute_batch(&format!("PRAGMA cache_size = -4000; {tables}"))?;
        let (mark, moved) = self.store.tasks().moved_since(None)?;
        let tasks = stale_tasks(db, moved)?;
        let digest = tasks.iter().fold(0, |digest, &(task, target)| {
            digest ^ tip_digest(task, target.and_then(RefTarget::id))
        });
        // The version starts at random, so that a plan for an earlier file never fits this one.
        db.execute(
            "INSERT INTO meta (identity, mark, remote_tips, digest, version) VALUES (?, ?, ?, ?, random() >> 1)",
            params![cache::identity(self.view), to_json(&mark), self.store.remote_tips().version(), digest],
        )?;
        load_remote_tips(self.store, db)?;
        self.add_new(db, &tasks)?;
        db.execute_batch(indexes)?;
        recount(db, self.view)?;
        if self.prose == Prose::Current {
            search::catch_up(self, db)?;
        }
        Ok(())
    }

    pub fn plan(self, db: &Connection) -> Result<Plan> {
        let Self { store, view, prose } = self;
        let (stored, remote_tips, version): (Bookmark, String, i64) = db
            .prepare_cached("SELECT mark, remote_tips, version FROM meta")?
            .query_row([], |row| Ok((row::json(row, 0)?, row.get(1)?, row.get(2)?)))?;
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
        Ok(Plan {
            version,
            mark: Some(mark).filter(|mark| *mark != stored),
            needs_prose: prose == Prose::Current && (!stale.is_empty() || search::is_behind(db)?),
            stale,
            remote_tips: Some(store.remote_tips().version()).filter(|now| *now != remote_tips),
        })
    }

    /// `lock` is given signs of life while a whole log is read, which can be long in any plan.
    pub fn apply(self, plan: Plan, db: &Connection, lock: Option<&UpdateLock>) -> Result<Applied> {
        let follows_links = plan.stale.len() <= FEW;
        if plan.remote_tips.is_some() {
            load_remote_tips(self.store, db)?;
        }
        let mut digest: i64 = db.query_row("SELECT digest FROM meta", [], |row| row.get(0))?;
        let (mut new, mut lost, mut applied) = (Vec::new(), Vec::new(), Applied::Done);
        for &(task, target) in &plan.stale {
            let (known, tip) = (IndexedTask::find(db, task)?, target.and_then(RefTarget::id));
            digest ^= tip_digest(task, known.as_ref().and_then(|known| known.tip));
            digest ^= tip_digest(task, tip);
            if known.is_none() && !follows_links {
                new.push((task, target));
                continue;
            }
            let readable = known.as_ref().filter(|known| known.is_readable);
            let old = readable.map(|known| known.state(db)).transpose()?;
            let extended = match (&known, &old, tip) {
                (Some(known), Some(old), Some(tip)) => {
                    Folded::extend(self.view, db, task, known, old, tip)?
                }
                _ => None,
            };
            let is_extended = extended.is_some();
            let read = || Folded::read(self.view, task, target);
            let folded =
                extended.unwrap_or_else(|| lock.map_or_else(read, |lock| lock.while_working(read)));
            if let Some(old) = old.as_ref().filter(|_| !is_extended) {
                lost.extend(folded.falls_short_of(&old.record).map(|extent| (task, extent)));
            }
            if known.is_some() && folded.erases(old.as_ref().map(|old| &old.record)) {
                applied = Applied::TextWasErased;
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
            if follows_links {
                recount_around(db, self.view, task, parents, write)?
            } else {
                write()?
            }
        }
        self.store.lost_events().note(&lost);
        if !follows_links {
            self.add_new(db, &new)?;
            recount(db, self.view)?;
        }
        if plan.needs_prose {
            search::catch_up(self, db)?;
        }
        db.execute(
            "UPDATE meta SET mark = coalesce(?, mark), remote_tips = coalesce(?, remote_tips), digest = ?, version = version + 1",
            params![plan.mark.as_ref().map(to_json), plan.remote_tips, digest],
        )?;
        Ok(applied)
    }

    /// Folds tasks that have no row yet, on every core.
    fn add_new(self, db: &Connection, tasks: &[(TaskId, Option<RefTarget>)]) -> Result<()> {
        let mut events = Vec::new();
        let interpretation = self.view.interpretation;
        let fold = |objects: &mut _, &(task, target): &_| {
            Folded::read(View::new(objects, interpretation), task, target)
        };
        let store = |folded: Folded| -> Result<()> {
            self.store.environment.check_cancelled()?;
            let n = folded.store(db, None)?;
            events.extend(folded.events.iter().map(|&id| (id, n)));
            Ok(())
        };
        os::in_parallel(tasks, 64, || self.view.objects.clone(), fold, store)?;
        events.sort_unstable();
        add_events(db, events.into_iter())
    }
}

/// Combined by exclusive or, these name the tips of all tasks, and follow a move in one step.
fn tip_digest(task: TaskId, tip: Option<Oid>) -> i64 {
    tip.map_or(0, |tip| xxh3_64(&[task.as_bytes(), tip.as_bytes()].concat()).cast_signed())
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

fn add_events(db: &Connection, events: impl Iterator<Item = (EventId, i64)>) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?)")?;
    for (id, n) in events {
        insert.execute(params![id.as_bytes(), n])?;
    }
    Ok(())
}
