//! Which tasks can do without a ref.

use std::time::Duration;

use crate::git::View;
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
            let mut due = Self::default();
            for &task in live.keys() {
                let Some(row) = index.row(task)?.filter(|row| row.brief.closure.is_some()) else {
                    continue;
                };
                if archive.get(task) == Some(row.tip) {
                    continue;
                }
                if age > 0 && row.brief.updated_at.plus_millis(age) > now {
                    due.too_recent += 1;
                } else if index.snapshot(task)?.state.record.needs_newer_reader {
                    due.kept += 1;
                } else {
                    due.tips.insert(task, row.tip);
                }
            }
            Ok(due)
        })?;
        // An erasure keeps its ref, where it outlasts a stale archive that is pushed by force.
        let tips: Vec<_> = std::mem::take(&mut due.tips).into_iter().collect();
        let is_plain =
            |objects: &mut _, &(task, tip): &_| Log::is_plain(View::raw(objects), task, tip);
        let plain = os::map_in_parallel(&tips, 64, || store.repo.objects.clone(), is_plain);
        due.tips = tips.iter().zip(plain).filter(|(_, is)| *is).map(|(entry, _)| *entry).collect();
        due.kept += tips.len() - due.tips.len();
        Ok(due)
    }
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
