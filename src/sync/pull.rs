//! The inward half of a sync. No ref moves until what it would name has been validated.

use std::collections::BTreeMap;

use super::{Direction, ROUNDS, RemoteSync};
use crate::git::refs::RefTarget;
use crate::git::remote::{Cause, Push};
use crate::git::{Oid, View, isolate_failures};
use crate::model::TaskId;
use crate::store::{Effect, Incoming, Log, MergeOutcome, Tips, apply_erasures, merge_incoming};
use crate::{Code, Result, os};

/// After this many tasks have failed to arrive, one by one and with none arriving, the fault is
/// taken to be the connection's.
const HOPELESS_FETCHES: usize = 4;

enum Pulled {
    /// With what the remote lacks.
    Done(BTreeMap<TaskId, Push>),
    /// The remote no longer serves a tip that it listed. These are its tips now.
    Moved(Tips),
}

impl RemoteSync<'_> {
    /// Takes in the remote's tasks. Returns its tips, and what it then lacks.
    pub fn pull(&mut self) -> Result<(Tips, BTreeMap<TaskId, Push>)> {
        let (mut theirs, mut round) = (self.list()?, 1);
        loop {
            match self.pull_from(&theirs, round < ROUNDS)? {
                Pulled::Done(outgoing) => return Ok((theirs, outgoing)),
                Pulled::Moved(now) => (theirs, round) = (now, round + 1),
            }
        }
    }

    fn pull_from(&mut self, theirs: &Tips, may_start_over: bool) -> Result<Pulled> {
        let ours = self.store.tasks().tips()?;
        let our_tip = |task: &TaskId| ours.get(task).copied().and_then(RefTarget::id);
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
                    self.seen.get(task) == Some(&ours)
                        && !self.objects.contains(*tip)
                        // An erasure is news to a remote that a stale clone has overwritten.
                        && is_plain(View::raw(self.objects), *task, ours)
                })
            };
            let is_left = self.direction == Direction::Push && has_no_news();
            if is_left {
                seen.remove(task);
                seen.extend(self.seen.get(task).map(|&known| (*task, known)));
            }
            !is_left && !self.tally.rejected.contains_key(task)
        });
        let known: Vec<_> = differing
            .iter()
            .flat_map(|(task, _)| [self.seen.get(task).copied(), our_tip(task)])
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
        let (mut fetched, mut merged, mut rejected) = (Vec::new(), Vec::new(), Vec::new());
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
                Effect::Merged => merged.push((task, outcome.erased_ours)),
                Effect::New | Effect::Advanced => fetched.push((task, outcome.erased_ours)),
            }
            if outcome.tip != theirs.tip {
                let lease = outcome.erased_theirs.then_some(theirs.tip);
                outgoing.insert(task, Push { name: task.to_string(), new: outcome.tip, lease });
            }
        }
        self.tally.erased.extend(
            fetched.iter().chain(&merged).filter(|(_, erased)| *erased).map(|(task, _)| task),
        );
        self.tally.fetched.extend(fetched.iter().map(|(task, _)| task));
        self.tally.merged.extend(merged.iter().map(|(task, _)| task));
        self.tally.rejected.extend(rejected);
        // A tip that did not arrive whole must be asked for again.
        seen.retain(|task, tip| {
            !self.tally.rejected.contains_key(task) || self.seen.get(task) == Some(tip)
        });
        self.seen = seen;

        if self.direction != Direction::Fetch {
            // A missing ref never means "deleted", so whatever the remote lacks is published.
            let unpublished = ours.iter().filter(|(task, _)| {
                !theirs.contains_key(task) && !self.tally.rejected.contains_key(task)
            });
            outgoing.extend(
                self.check_unpublished(
                    unpublished.map(|(&task, &target)| (task, target)).collect(),
                )?,
            );
        }
        Ok(Pulled::Done(outgoing))
    }

    /// Fetches the objects of the tips that are not wholly here, or else returns a newer listing.
    fn download(
        &mut self,
        differing: &[(TaskId, Oid)],
        known: &[Oid],
        may_start_over: bool,
    ) -> Result<Option<Tips>> {
        // A cut connection can leave a tip without its history. Git sees that, and if all is here
        // it does not connect; but a tip that we have taken in before needs no process at all.
        let is_here = |(task, tip): &&(TaskId, Oid)| {
            self.seen.get(task) == Some(tip) && self.objects.contains(*tip)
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
                if batch.iter().any(|(task, tip)| now.get(task) != Some(tip)) {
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
    fn precheck(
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
                && is_plain(View::raw(objects), task, tip),
        };
        let incoming = os::map_in_parallel(differing, 64, || self.objects.clone(), check);
        environment.check_cancelled()?;
        Ok(incoming)
    }

    /// A ref that was pointed at anything but a task's log, at code say, must not be published.
    fn check_unpublished(
        &mut self,
        tasks: Vec<(TaskId, RefTarget)>,
    ) -> Result<Vec<(TaskId, Push)>> {
        let (broken, tips): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|(_, target)| target.id().is_none());
        self.tally.rejected.extend(
            broken.into_iter().map(|(task, _)| (task, "its ref here is empty or garbled".into())),
        );
        let tips: Vec<_> =
            tips.into_iter().filter_map(|(task, target)| Some((task, target.id()?))).collect();
        let mut outgoing = Vec::new();
        for Incoming { task, tip, is_plain } in self.precheck(&tips, |_| true)? {
            let new = if is_plain {
                Ok(tip)
            } else {
                apply_erasures(self.store, self.objects, task, tip, self.dry_run)
            };
            match new {
                Ok(new) => outgoing.push((task, Push { name: task.to_string(), new, lease: None })),
                Err(error) if error.code() == Code::Cancelled => return Err(error),
                Err(error) => drop(self.tally.rejected.insert(task, error.to_string())),
            }
        }
        Ok(outgoing)
    }
}

fn is_plain(view: View, task: TaskId, tip: Oid) -> bool {
    Log::read(view, task, tip).is_ok_and(|log| {
        log.validate(view).is_ok() && !log.event_commits().any(|(_, event)| event.is_erasure())
    })
}
