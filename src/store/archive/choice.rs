//! Which tasks can do without a ref.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::git::View;
use crate::model::TaskId;
use crate::store::index::{Filter, Index};
use crate::store::{Log, Store, Tips};
use crate::{Result, os};

/// Git reads the tip of every ref when it fetches. This many double the time of a quiet fetch.
const WORTH_ARCHIVING: usize = 1000;

/// The closed tasks that have refs, by what is to become of them.
#[derive(Default)]
pub struct Due {
    pub tips: Tips,
    pub too_recent: usize,
    pub kept: usize,
}

impl Due {
    pub fn find(store: &Store, age: Duration) -> Result<Self> {
        let (live, archive) = (store.tasks().live()?, store.tasks().archive()?);
        let age = i64::try_from(age.as_millis()).unwrap_or(i64::MAX);
        let now = store.environment.now();
        let mut due = store.index(|index| {
            let (needed, mut due) = (needed_in(store, index)?, Self::default());
            for &task in live.keys() {
                let Some(row) = index.row(task)?.filter(|row| row.brief.closure.is_some()) else {
                    continue;
                };
                if archive.get(task) == Some(row.tip) {
                    due.kept += usize::from(needed.contains(&task));
                } else if age > 0 && row.brief.updated_at.plus_millis(age) > now {
                    due.too_recent += 1;
                } else if needed.contains(&task) || must_be_seen(index, task)? {
                    due.kept += 1;
                } else {
                    due.tips.insert(task, row.tip);
                }
            }
            Ok(due)
        })?;
        let tips: Vec<_> = std::mem::take(&mut due.tips).into_iter().collect();
        let is_plain =
            |objects: &mut _, &(task, tip): &_| Log::is_plain(View::raw(objects), task, tip);
        let plain = os::map_in_parallel(&tips, 64, || store.repo.objects.clone(), is_plain);
        due.tips = tips.iter().zip(plain).filter(|(_, is)| *is).map(|(entry, _)| *entry).collect();
        due.kept += tips.len() - due.tips.len();
        Ok(due)
    }
}

/// Version 0.1.0 reads only refs. Without this one it would publish erased text again.
fn must_be_seen(index: &Index, task: TaskId) -> Result<bool> {
    let record = index.snapshot(task)?.state.record;
    Ok(!record.redacted.is_empty() || record.needs_newer_reader)
}

/// The tasks whose refs keep the queue right for a version that reads no archive.
pub fn needed_by_unclosed(store: &Store) -> Result<BTreeSet<TaskId>> {
    store.index(|index| needed_in(store, index))
}

fn needed_in(store: &Store, index: &Index) -> Result<BTreeSet<TaskId>> {
    // With no limit, a list reads the closed tasks too.
    let unclosed = Filter { limit: Some(usize::MAX), ..Filter::default() };
    let mut pending = index.list(&unclosed, store.environment.now())?.rows;
    let (mut needed, mut ancestors) = (BTreeSet::new(), BTreeSet::new());
    while let Some(row) = pending.pop() {
        needed.extend(row.brief.needs);
        if let Some(parent) = row.brief.parent.filter(|&parent| ancestors.insert(parent)) {
            pending.extend(index.row(parent)?);
        }
    }
    Ok(&needed | &ancestors)
}

/// A suggestion to archive, if `refs` are enough for that to pay.
pub fn advice(store: &Store, refs: usize) -> Result<Option<String>> {
    if refs < WORTH_ARCHIVING {
        return Ok(None);
    }
    let closed = store.index(|index| index.closed_count())? as usize;
    let closed = closed.saturating_sub(store.tasks().archive()?.count());
    Ok((closed >= WORTH_ARCHIVING).then(|| {
        format!(
            "{closed} closed tasks have a ref each, which slows `git fetch` and `git push` for everybody; `git workit archive` moves them under one"
        )
    }))
}
