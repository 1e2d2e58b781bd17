//! Moving tasks between their refs and the archive. A task is in its new place before it leaves
//! the old one, so a kill loses nothing.

use std::time::Duration;

use serde::Serialize;

use super::{Archive, Due};
use crate::Result;
use crate::error::Fault;
use crate::git::Oid;
use crate::model::TaskId;
use crate::store::{Store, Tips, Writer};

/// What `archive` did, or in a dry run would do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Archived {
    /// How many tasks went into the archive.
    pub archived: usize,
    /// How many left it.
    pub restored: usize,
    /// How many closed tasks keep their refs, since they changed too recently.
    pub too_recent: usize,
    /// How many keep them whatever their age: they hold a redaction, or need a newer version.
    pub kept: usize,
    /// How many the archive holds now.
    pub total: usize,
    /// The tasks that `archived` counts.
    pub archived_tasks: Vec<TaskId>,
}

/// Archives the closed tasks that have not changed for `age`.
pub fn archive(store: &Store, age: Duration, dry_run: bool) -> Result<Archived> {
    // Unlike other readers, it must not take a damaged archive for an empty one.
    let old = store.tasks().sound_archive()?;
    let due = Due::find(store, age)?;
    let mut total = old.count() + due.tips.keys().filter(|&&task| old.get(task).is_none()).count();
    if !dry_run && !due.tips.is_empty() {
        let writer = store.writer()?;
        writer.settle_archive()?;
        let old = store.tasks().sound_archive()?;
        // A task that moved while it was being read may have been reopened, or erased.
        let now = store.tasks().live()?;
        let is_unmoved = |(task, tip): &(&TaskId, &Oid)| {
            now.get(task).and_then(|target| target.id()) == Some(**tip)
        };
        let mut tips = old.to_tips();
        tips.extend(due.tips.iter().filter(is_unmoved));
        writer.rewrite_archive(&old, &tips, Rewrite::InPlace)?;
        total = tips.len();
    }
    if !dry_run && total > 0 {
        tidy_refs(store)?;
    }
    Ok(Archived {
        archived: due.tips.len(),
        too_recent: due.too_recent,
        kept: due.kept,
        total,
        archived_tasks: due.tips.into_keys().collect(),
        restored: 0,
    })
}

/// Gives every task its ref back, and empties the archive.
pub fn restore(store: &Store, dry_run: bool) -> Result<Archived> {
    let writer = (!dry_run).then(|| store.writer()).transpose()?;
    let old = store.tasks().sound_archive()?;
    if let Some(writer) = writer {
        let rewrite = if old.count() > 0 { Rewrite::NextGeneration } else { Rewrite::InPlace };
        writer.rewrite_archive(&old, &Tips::new(), rewrite)?;
    }
    Ok(Archived { restored: old.count(), ..Archived::default() })
}

/// Catches up with refs that another program, such as plain git, has moved.
pub fn settle(store: &Store) -> Result<()> {
    match store.tasks().unsettled()?.is_empty() {
        true => Ok(()),
        false => store.writer()?.settle_archive(),
    }
}

/// Drops the refs that only repeat the archive.
pub fn tidy_refs(store: &Store) -> Result<()> {
    let tasks = store.tasks();
    let spare = || -> Result<Vec<_>> {
        let (live, archive) = (tasks.live()?, tasks.archive()?);
        let tips = live.into_iter().filter_map(|(task, own)| Some((task, own.id()?)));
        Ok(tips.filter(|&(task, tip)| archive.get(task) == Some(tip)).collect())
    };
    if spare()?.is_empty() {
        return Ok(());
    }
    let _writer = store.writer()?;
    tasks.drop_refs(&spare()?)
}

#[derive(Clone, Copy, PartialEq)]
enum Rewrite {
    InPlace,
    NextGeneration,
}

impl Writer<'_> {
    /// Puts `new`, which is on disk, in the place of `old`, unless that has been replaced already.
    pub fn replace_archive(&self, old: &Archive, new: &Archive) -> Result<bool> {
        let tasks = self.store.tasks();
        if tasks.archive()?.tip != old.tip {
            return Ok(false);
        }
        let leaving = old.entries().filter(|&(task, tip)| new.get(task) != Some(tip));
        tasks.give_refs(leaving.map(|(task, _)| task))?;
        tasks.swap_archive(new)
    }

    fn rewrite_archive(&self, old: &Archive, tips: &Tips, rewrite: Rewrite) -> Result<()> {
        let objects = &self.store.repo.objects;
        let generation = old.generation(objects) + i64::from(rewrite == Rewrite::NextGeneration);
        let new = old.stage(objects, tips, &self.store.identity().reader(), generation)?;
        objects.flush()?;
        match new.tip == old.tip || self.replace_archive(old, &new)? {
            true => Ok(()),
            false => Err(Fault::Busy("another program is moving the archive".into()).into()),
        }
    }

    /// Brings each ref up to its entry, and takes out the entries that hold erased text.
    pub(in crate::store) fn settle_archive(&self) -> Result<()> {
        let tasks = self.store.tasks();
        let unsettled = tasks.unsettled()?;
        tasks.give_refs(unsettled.iter().map(|it| it.task))?;
        let mut erased = unsettled.iter().filter(|it| it.is_entry_erased).peekable();
        if erased.peek().is_none() {
            return Ok(());
        }
        let old = tasks.archive()?;
        let mut tips = old.to_tips();
        for it in erased {
            tips.remove(&it.task);
        }
        self.rewrite_archive(&old, &tips, Rewrite::InPlace)
    }
}
