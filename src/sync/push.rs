//! The outward half of a sync. Only an erasure is ever forced, and only under a lease.

use std::collections::BTreeMap;

use super::transport::by_task;
use super::{NOT_KEPT, Outgoing, RemoteSync};
use crate::Result;
use crate::git::remote::{Cause, Pushed, is_about_committer};
use crate::model::{TaskId, secrets};
use crate::os::OrLog as _;
use crate::store::{Listing, TASKS, Tips};

/// Git compares each ref that a push names with every ref on both sides.
const BATCH: usize = 100;
/// A remote that holds no task and refuses this many, one by one, is taken to refuse the namespace.
const HOPELESS_REFUSALS: usize = 24;
/// Likewise for pushes that got no answer about any ref.
const HOPELESS_FAILURES: usize = 2;

/// The pushes of one round that are still to be made, and how it has gone so far.
struct Round {
    outgoing: BTreeMap<TaskId, Outgoing>,
    accepted: Vec<TaskId>,
    raced: BTreeMap<TaskId, String>,
    refusals: usize,
    last_refusal: String,
    failures: usize,
}

impl RemoteSync<'_> {
    /// Pushes `outgoing`, and returns the tasks that lost a race. One refused ref can fail a whole
    /// push and hosts cap their size, so a batch that fails is halved, down to single refs.
    pub(super) fn push(
        &mut self,
        outgoing: BTreeMap<TaskId, Outgoing>,
        listing: &Listing,
    ) -> Result<BTreeMap<TaskId, String>> {
        let theirs = &listing.tasks;
        if self.dry_run {
            self.tally.pushed.extend(outgoing.keys());
            return Ok(BTreeMap::new());
        }
        let may_leave_text = outgoing.values().any(|it| it.erases || theirs.is_empty());
        if self.branch.is_some() && may_leave_text {
            self.mention_old_refs();
        }
        let mut round = Round {
            outgoing,
            accepted: Vec::new(),
            raced: BTreeMap::new(),
            refusals: 0,
            last_refusal: String::new(),
            failures: 0,
        };
        let most = if self.branch.is_some() { usize::MAX } else { BATCH };
        if round.outgoing.len() > most && self.is_all_that_differs(&round.outgoing, theirs)? {
            let results = self.remote.push_all(TASKS).map_err(|error| self.unreachable(error))?;
            let accepted = results
                .map(by_task)
                .map_err(|failure| failure.error)
                .or_log("pushing every task at once")
                .unwrap_or_default()
                .into_iter()
                .filter(|(_, pushed)| *pushed == Pushed::Accepted);
            self.settle(&mut round, accepted.collect(), false);
        }
        // Where a sync gives up, the next must not try the same tasks first.
        let start = self.store.environment().new_task_id();
        let mut size = most.min(round.outgoing.len());
        while !round.outgoing.is_empty() {
            (self.remote.progress)(&format!("Pushing, {} tasks to go", round.outgoing.len()));
            let rotated = round.outgoing.range(start..).chain(round.outgoing.range(..start));
            let batch: Vec<_> = rotated.take(size).map(|(_, push)| *push).collect();
            let (before, is_alone) = (round.outgoing.len(), batch.len() == 1);
            let results = match self.send(self.objects, &batch)? {
                Ok(results) => results,
                Err(failure) => {
                    let reason = secrets::mask(&failure.message);
                    tracing::debug!(tasks = batch.len(), "a push failed: {reason}");
                    round.failures += usize::from(is_alone);
                    let is_hopeless = is_alone
                        && round.failures >= HOPELESS_FAILURES.min(before)
                        && self.tally.pushed.is_empty();
                    if is_hopeless || failure.cause == Cause::Denied {
                        return Err(match failure.cause {
                            Cause::Connection => self.failed(&failure.message),
                            _ => self.refused(&failure.message),
                        });
                    }
                    batch
                        .iter()
                        .map(|push| (push.task, Pushed::Refused(failure.message.clone())))
                        .collect()
                }
            };
            let unanswered = batch.iter().map(|push| (push.task, Pushed::silent()));
            self.settle(&mut round, unanswered.chain(results).collect(), is_alone);
            // Growing again keeps one bad ref from making all the rest go singly.
            size = if before - round.outgoing.len() == batch.len() && round.refusals == 0 {
                most.min(size + size.div_ceil(4))
            } else {
                (batch.len() / 2).max(1)
            };
            if round.refusals >= HOPELESS_REFUSALS
                && (theirs.is_empty() || self.branch.is_some())
                && self.tally.pushed.is_empty()
            {
                let reason = format!(
                    "it was not tried alone, since the remote refused each one before it: {}",
                    round.last_refusal
                );
                self.tally.rejected.extend(
                    std::mem::take(&mut round.outgoing)
                        .into_keys()
                        .map(|task| (task, reason.clone())),
                );
            }
        }
        self.confirm(&round.accepted, theirs)?;
        let takes_none = self.tally.pushed.is_empty()
            && (*listing == Listing::default() || self.branch.is_some());
        if !round.last_refusal.is_empty() && (takes_none || is_about_committer(&round.last_refusal))
        {
            self.tally.advice.insert(self.way_out(&round.last_refusal).into());
        }
        Ok(round.raced)
    }

    /// Sets aside the tasks that the remote accepted and still lists as it did `before`. No other
    /// clone can get them, and every later sync would push them again.
    fn confirm(&mut self, accepted: &[TaskId], before: &Tips) -> Result<()> {
        if accepted.is_empty() {
            return Ok(());
        }
        let Some(now) = self.list_again()? else { return Ok(()) };
        for task in accepted.iter().filter(|task| now.tasks.get(task) == before.get(task)) {
            self.tally.pushed.remove(task);
            self.tally.rejected.insert(*task, NOT_KEPT.into());
            self.seen.tasks.remove(task);
            self.seen.tasks.extend(before.get(task).map(|tip| (*task, *tip)));
        }
        Ok(())
    }

    /// A refusal is final only for a ref that was pushed alone.
    fn settle(&mut self, round: &mut Round, results: BTreeMap<TaskId, Pushed>, is_alone: bool) {
        for (task, pushed) in results {
            let is_final = is_alone || matches!(pushed, Pushed::Accepted | Pushed::Raced(_));
            let Some(push) = is_final.then(|| round.outgoing.remove(&task)).flatten() else {
                continue;
            };
            match pushed {
                Pushed::Accepted => {
                    round.refusals = 0;
                    round.accepted.push(task);
                    self.tally.pushed.insert(task);
                    self.seen.tasks.insert(task, push.new);
                }
                Pushed::Raced(reason) => drop(
                    round
                        .raced
                        .insert(task, format!("the remote's ref could not be moved: {reason}")),
                ),
                Pushed::Refused(reason) | Pushed::Unanswered(reason) => {
                    round.refusals += 1;
                    self.tally.rejected.insert(task, format!("the remote refused it: {reason}"));
                    round.last_refusal = reason;
                }
            }
        }
    }

    /// Whether pushing the whole namespace would send `outgoing` and nothing else.
    fn is_all_that_differs(
        &self,
        outgoing: &BTreeMap<TaskId, Outgoing>,
        theirs: &Tips,
    ) -> Result<bool> {
        let Some(ours) = self.store.tasks().refs_unless_strays()? else { return Ok(false) };
        Ok(ours.into_iter().all(|(task, target)| {
            let Some(tip) = target.id() else { return false };
            outgoing.get(&task).map_or(theirs.get(&task) == Some(&tip), |push| push.new == tip)
        }))
    }
}
