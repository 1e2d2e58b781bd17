//! Taking in the remote's archive.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use crate::Result;
use crate::git::remote::Cause;
use crate::git::{Oid, View};
use crate::model::TaskId;
use crate::store::archive::{self, Archive, Reading};
use crate::store::{Effect, Log, Tips, merge_incoming, reconcile};
use crate::sync::RemoteSync;

/// What came of joining the remote's entries with our logs.
#[derive(Default)]
struct Joins {
    /// Where the logs that we had before are now.
    tips: Tips,
    /// The entries that hold text which has been erased.
    erased: BTreeSet<TaskId>,
    unsound: BTreeSet<TaskId>,
    has_moved_logs: bool,
}

pub enum Merged {
    Done,
    /// Logs have moved, so their refs on the remote need another look.
    WithNews,
    /// One of the archives was replaced meanwhile.
    Outdated,
}

impl RemoteSync<'_> {
    /// Joins the archive at `listed` with ours. A branch has none: it holds every task alike.
    pub(in crate::sync) fn merge_archive(&mut self, listed: Option<Oid>) -> Result<Merged> {
        let ours = self.store.tasks().archive()?;
        let mut merged = Merged::Done;
        if self.branch.is_some() {
            self.archives.ours = ours;
        } else if ours.tip == listed {
            (self.archives.theirs, self.archives.ours) = (ours.clone(), ours);
            self.seen.archive = listed;
        } else {
            merged = match self.read_archive(listed, &ours)? {
                Ok(theirs) => self.join_archives(theirs)?,
                Err(_) if self.list()?.archive != listed => Merged::Outdated,
                Err(reason) => {
                    self.archives.problem = Some(format!(
                        "the remote's archive cannot be read: {reason}; if it is damaged, delete its ref there, and sync from a clone that has the tasks"
                    ));
                    (self.archives.theirs, self.archives.ours) = (Archive::default(), ours);
                    Merged::Done
                }
            };
        }
        if self.archives.ours.count() > 0 && !self.dry_run {
            archive::tidy_refs(self.store)?;
        }
        Ok(merged)
    }

    fn read_archive(&self, tip: Option<Oid>, ours: &Archive) -> Result<Result<Reading, String>> {
        let Some(tip) = tip else {
            return Ok(Ok(Reading { archive: Archive::default(), replaced: Vec::new() }));
        };
        let read = || ours.read_on(self.objects, tip).map_err(|error| error.to_string());
        if self.seen.archive == Some(tip)
            && let Ok(reading) = read()
        {
            return Ok(Ok(reading));
        }
        (self.remote.progress)("Fetching the archive");
        match self.fetch_chain(tip, self.seen.archive.or(ours.tip))? {
            Ok(()) => Ok(read()),
            Err(failure) if failure.cause == Cause::BrokenLocalRef => Err(failure.error.into()),
            Err(failure) if failure.cause == Cause::Connection => {
                Err(self.failed(&failure.message))
            }
            Err(failure) => Ok(Err(failure.message)),
        }
    }

    fn join_archives(&mut self, Reading { archive: theirs, replaced }: Reading) -> Result<Merged> {
        let generations =
            [&self.store.tasks().archive()?, &theirs].map(|it| it.generation(self.objects));
        let ours_is = generations[0].cmp(&generations[1]);
        let joins = self.join_entries(&theirs, ours_is)?;
        // An erasure among them has rewritten ours.
        let ours = self.store.tasks().archive()?;
        let entries = self.choose_entries(&ours, &theirs, &joins, ours_is);
        let is_clean = joins.unsound.is_empty() && replaced.into_iter().all(|it| self.is_past(it));
        let base = if is_clean { theirs.clone() } else { Archive::default() };
        self.objects.discard();
        let author = self.store.identity().reader();
        let next =
            base.stage(self.objects, &entries, &author, generations[0].max(generations[1]))?;
        if !self.dry_run && next.tip.is_some() && next.tip != ours.tip {
            self.objects.flush()?;
            if !self.store.writer()?.replace_archive(&ours, &next)? {
                return Ok(Merged::Outdated);
            }
        }
        if joins.unsound.is_empty() {
            self.seen.archive = theirs.tip;
        } else {
            // It may be a newer version's, so it is neither built on nor replaced.
            self.archives.problem =
                Some("the remote's archive holds tasks that were set aside".into());
        }
        (self.archives.theirs, self.archives.ours) = (theirs, next);
        Ok(if joins.has_moved_logs { Merged::WithNews } else { Merged::Done })
    }

    /// Whether an entry that was replaced holds nothing but the past of the one that replaced it.
    fn is_past(&self, (task, old, new): (TaskId, Oid, Oid)) -> bool {
        let joined = reconcile(self.objects, task, Some(old), new);
        joined.is_ok_and(|joined| joined.tip == new && joined.erased.is_empty())
    }

    fn join_entries(&mut self, theirs: &Archive, ours_is: Ordering) -> Result<Joins> {
        let (ours, live) = (self.store.tasks().archive()?, self.store.tasks().live()?);
        let news: Vec<_> =
            theirs.entries().filter(|&(task, tip)| ours.get(task) != Some(tip)).collect();
        let is_new =
            |task| ours_is.is_le() && ours.get(task).is_none() && !live.contains_key(&task);
        // A sound task that is new here goes straight into our archive, with no ref in between.
        let (new, known): (Vec<_>, Vec<_>) =
            self.precheck(&news, is_new)?.into_iter().partition(|incoming| incoming.is_plain);
        self.tally.fetched.extend(new.iter().map(|incoming| incoming.task));
        let mut joins = Joins::default();
        for (task, result) in
            merge_incoming(self.store, self.objects, &known, |_, _| !self.dry_run)?
        {
            match result {
                Ok(outcome) => {
                    self.tally.note(task, &outcome);
                    joins.has_moved_logs |= outcome.effect != Effect::Unchanged;
                    joins.erased.extend(outcome.erased_theirs.then_some(task));
                    joins.tips.insert(task, outcome.tip);
                }
                Err(error) => {
                    self.tally.rejected.insert(task, error.to_string());
                    joins.unsound.insert(task);
                }
            }
        }
        Ok(joins)
    }

    /// The entries of the later generation, or of both if they are of one.
    fn choose_entries(
        &self,
        ours: &Archive,
        theirs: &Archive,
        joins: &Joins,
        ours_is: Ordering,
    ) -> Tips {
        let (mut entries, mut added) = (Tips::new(), Vec::new());
        for (task, tip) in theirs.entries() {
            let is_sound = !joins.unsound.contains(&task) && !joins.erased.contains(&task);
            let is_kept = is_sound && (ours_is.is_le() || ours.get(task) == Some(tip));
            entries.extend(is_kept.then_some((task, tip)));
        }
        for (task, tip) in ours.entries().filter(|_| ours_is.is_ge()) {
            let is_news = entries.get(&task).is_none_or(|_| joins.tips.get(&task) == Some(&tip));
            added.extend(
                (is_news && !self.tally.rejected.contains_key(&task)).then_some((task, tip)),
            );
        }
        // Plain git may have brought them, so they are checked before they can go out.
        let is_plain =
            |objects: &mut _, &(task, tip): &_| Log::is_plain(View::raw(objects), task, tip);
        let plain = crate::os::map_in_parallel(&added, 64, || self.objects.clone(), is_plain);
        entries.extend(added.into_iter().zip(plain).filter(|(_, is)| *is).map(|(entry, _)| entry));
        entries
    }
}
