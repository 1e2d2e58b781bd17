//! The inward half of a sync. No ref moves until what it would name has been validated.

use std::collections::BTreeMap;

use super::archive::Merged;
use super::{Direction, Outgoing, ROUNDS, RemoteSync};
use crate::error::Fault;
use crate::git::refs::RefTarget;
use crate::git::remote::Cause;
use crate::git::{Oid, View, isolate_failures};
use crate::model::TaskId;
use crate::store::{
    Effect, Incoming, Listing, Log, MergeOutcome, Tips, apply_erasures, archive, merge_incoming,
};
use crate::{Code, Result, os};

/// After this many tasks have failed to arrive, one by one and with none arriving, the fault is
/// taken to be the connection's.
const HOPELESS_FETCHES: usize = 4;

type Batch = BTreeMap<TaskId, Outgoing>;

enum Pulled {
    /// With the tasks of which the remote has an older log.
    Done(Batch),
    /// The remote no longer serves a tip that it listed. This is what it holds now.
    Moved(Listing),
}

impl RemoteSync<'_> {
    /// Takes in the remote's tasks. Returns what it holds, and what it then lacks.
    pub fn pull(&mut self) -> Result<(Listing, Batch)> {
        let mut theirs = self.list()?;
        if !self.dry_run {
            archive::settle(self.store)?;
        }
        // News that was left for later could be an erasure, which an archive must not undo.
        let has_archive = theirs.archive.is_some() || self.store.tasks().archive()?.tip.is_some();
        if has_archive && self.direction == Direction::Push {
            self.direction = Direction::Both;
        }
        for round in 1..=ROUNDS * 2 {
            let mut ours = self.our_tips()?;
            // The refs come first, since an erasure among them decides what an archive may hold.
            let mut outgoing = match self.pull_from(&theirs.tasks, &ours, round < ROUNDS)? {
                Pulled::Done(outgoing) => outgoing,
                Pulled::Moved(now) => {
                    theirs = now;
                    continue;
                }
            };
            match self.merge_archive(theirs.archive)? {
                Merged::Outdated => {
                    theirs = self.list()?;
                    continue;
                }
                Merged::WithNews if !self.dry_run => continue,
                _ => {}
            }
            if self.direction != Direction::Fetch {
                if self.archives.ours.tip.is_some() || self.archives.theirs.tip.is_some() {
                    ours = self.our_tips()?;
                }
                outgoing.extend(self.unpublished(ours, &theirs.tasks)?);
            }
            return Ok((theirs, outgoing));
        }
        Err(Fault::Busy("the archive kept changing during the sync".into()).into())
    }

    /// Our tasks, less those that travel in the archive.
    pub(super) fn our_tips(&self) -> Result<BTreeMap<TaskId, RefTarget>> {
        if self.branch.is_some() { self.store.tasks().tips() } else { self.store.tasks().live() }
    }

    fn pull_from(
        &mut self,
        theirs: &Tips,
        ours: &BTreeMap<TaskId, RefTarget>,
        may_start_over: bool,
    ) -> Result<Pulled> {
        let archive = self.store.tasks().archive()?;
        let our_tip = |task: &TaskId| ours.get(task).map_or(archive.get(*task), |ours| ours.id());
        let mut differing: Vec<_> = theirs
            .iter()
            .filter(|(task, tip)| our_tip(task) != Some(**tip))
            .map(|(&task, &tip)| (task, tip))
            .collect();
        let mut seen = theirs.clone();
        differing.retain(|(task, tip)| {
            // With no news of our own, a push leaves the remote's news for a later fetch.
            let has_no_news = || {
                our_tip(task).is_none_or(|ours| {
                    self.seen.tasks.get(task) == Some(&ours)
                        && !self.objects.contains(*tip)
                        // An erasure is news to a remote that a stale clone has overwritten.
                        && Log::is_plain(View::raw(self.objects), *task, ours)
                })
            };
            let is_left = self.direction == Direction::Push && has_no_news();
            if is_left {
                seen.remove(task);
                seen.extend(self.seen.tasks.get(task).map(|&known| (*task, known)));
            }
            !is_left && !self.tally.rejected.contains_key(task)
        });
        let known: Vec<_> = differing
            .iter()
            .flat_map(|(task, _)| [self.seen.tasks.get(task).copied(), our_tip(task)])
            .flatten()
            .collect();
        if let Some(now) = self.download(&differing, &known, may_start_over)? {
            return Ok(Pulled::Moved(now));
        }
        differing.retain(|(task, _)| !self.tally.rejected.contains_key(task));

        (self.remote.progress)("Merging");
        let incoming = self.precheck(&differing, |task| our_tip(&task).is_none())?;
        let is_wanted = |theirs: &Incoming, outcome: &MergeOutcome| {
            self.direction != Direction::Push || outcome.tip != theirs.tip || outcome.erased_ours
        };
        let results = merge_incoming(self.store, self.objects, &incoming, |theirs, outcome| {
            !self.dry_run && is_wanted(theirs, outcome)
        })?;
        let mut outgoing = BTreeMap::new();
        let (mut taken, mut rejected) = (Vec::new(), Vec::new());
        for (theirs, (task, result)) in incoming.iter().zip(results) {
            let outcome = match result {
                Ok(outcome) => outcome,
                Err(error) if error.code() == Code::Cancelled => return Err(error),
                Err(error) => {
                    rejected.push((task, error.to_string()));
                    continue;
                }
            };
            match outcome.effect {
                Effect::Unchanged => {}
                _ if !is_wanted(theirs, &outcome) => {
                    seen.extend(our_tip(&task).map(|ours| (task, ours)))
                }
                _ => taken.push((task, outcome)),
            }
            if outcome.tip != theirs.tip {
                let (old, erases) = (Some(theirs.tip), outcome.erased_theirs);
                outgoing.insert(task, Outgoing { task, old, new: outcome.tip, erases });
            }
        }
        taken.iter().for_each(|(task, outcome)| self.tally.note(*task, outcome));
        self.tally.rejected.extend(rejected);
        // A tip that did not arrive whole must be asked for again.
        seen.retain(|task, tip| {
            !self.tally.rejected.contains_key(task) || self.seen.tasks.get(task) == Some(tip)
        });
        self.seen.tasks = seen;

        Ok(Pulled::Done(outgoing))
    }

    /// Fetches the objects of the tips that are not wholly here, or else returns a newer listing.
    fn download(
        &mut self,
        differing: &[(TaskId, Oid)],
        known: &[Oid],
        may_start_over: bool,
    ) -> Result<Option<Listing>> {
        // A cut connection can leave a tip without its history. Git sees that, and if all is here
        // it does not connect; but a tip that we have taken in before needs no process at all.
        let is_here = |(task, tip): &&(TaskId, Oid)| {
            (self.branch.is_some() || self.seen.tasks.get(task) == Some(tip))
                && self.objects.contains(*tip)
        };
        let wanted: Vec<_> = differing.iter().filter(|entry| !is_here(entry)).collect();
        if wanted.is_empty() {
            return Ok(None);
        }
        if !self.dry_run {
            self.store.repo().check_writable()?;
        }
        let mut known: Vec<_> =
            known.iter().copied().filter(|&tip| self.objects.commit(tip).is_ok()).collect();
        known.dedup();
        let (mut arrived, mut lone_failures) = (false, 0);
        let mut moved = None;
        let failures = isolate_failures(&wanted, &mut |batch| {
            if moved.is_some() {
                return Ok(Ok(()));
            }
            let tips: Vec<_> = batch.iter().map(|(_, tip)| *tip).collect();
            let answer =
                self.remote.fetch(&tips, &known).map_err(|error| self.unreachable(error))?;
            let Err(failure) = answer else {
                arrived = true;
                return Ok(Ok(()));
            };
            if failure.cause == Cause::Withheld && may_start_over {
                let now = self.list()?;
                if batch.iter().any(|(task, tip)| now.tasks.get(task) != Some(tip)) {
                    moved = Some(now);
                    return Ok(Ok(()));
                }
            }
            lone_failures += usize::from(batch.len() == 1);
            let is_hopeless = !arrived && lone_failures >= HOPELESS_FETCHES.min(wanted.len());
            match failure.cause {
                Cause::BrokenLocalRef => Err(crate::Error::from(failure.error)),
                Cause::Connection if is_hopeless => Err(self.failed(&failure.message)),
                _ => Ok(Err(format!("it could not be fetched: {}", failure.message))),
            }
        })?;
        let failures: Vec<_> =
            failures.into_iter().map(|((task, _), reason)| (*task, reason)).collect();
        self.tally.rejected.extend(failures);
        Ok(moved)
    }

    /// Validates on every core the tasks that are new here, as all are in a first fetch.
    pub(super) fn precheck(
        &self,
        differing: &[(TaskId, Oid)],
        is_new: impl Fn(TaskId) -> bool + Sync,
    ) -> Result<Vec<Incoming>> {
        let environment = self.store.environment();
        let cancellation = &environment.cancellation;
        let check = |objects: &mut _, &(task, tip): &_| Incoming {
            task,
            tip,
            is_plain: !cancellation.is_cancelled()
                && is_new(task)
                && Log::is_plain(View::raw(objects), task, tip),
        };
        let incoming = os::map_in_parallel(differing, 64, || self.objects.clone(), check);
        environment.check_cancelled()?;
        Ok(incoming)
    }

    /// A missing ref never means "deleted", so whatever the remote lacks is published.
    fn unpublished(
        &mut self,
        mut ours: BTreeMap<TaskId, RefTarget>,
        theirs: &Tips,
    ) -> Result<Batch> {
        if self.archives.problem.is_some() {
            ours = self.store.tasks().tips()?;
        }
        let is_covered = |task, target: RefTarget| {
            self.branch.is_none() && target.id().is_some_and(|tip| self.archives.covers(task, tip))
        };
        ours.retain(|&task, &mut target| {
            !theirs.contains_key(&task)
                && !self.tally.rejected.contains_key(&task)
                && !is_covered(task, target)
        });
        self.check_unpublished(ours)
    }

    /// A ref that was pointed at anything but a task's log, at code say, must not be published.
    fn check_unpublished(&mut self, tasks: BTreeMap<TaskId, RefTarget>) -> Result<Batch> {
        let (broken, tips): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|(_, target)| target.id().is_none());
        self.tally.rejected.extend(
            broken.into_iter().map(|(task, _)| (task, "its ref here is empty or garbled".into())),
        );
        let tips: Vec<_> =
            tips.into_iter().filter_map(|(task, target)| Some((task, target.id()?))).collect();
        let mut outgoing = Batch::new();
        for Incoming { task, tip, is_plain } in self.precheck(&tips, |_| true)? {
            let new = if is_plain {
                Ok(tip)
            } else {
                apply_erasures(self.store, self.objects, task, tip, self.dry_run)
            };
            match new {
                Ok(new) => {
                    outgoing.extend([(task, Outgoing { task, old: None, new, erases: false })])
                }
                Err(error) if error.code() == Code::Cancelled => return Err(error),
                Err(error) => drop(self.tally.rejected.insert(task, error.to_string())),
            }
        }
        Ok(outgoing)
    }
}
