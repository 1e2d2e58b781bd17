//! Claims: taking tasks from the ready queue without colliding.

mod remote;
mod wait;

use std::time::Duration;

use super::Tasks;
use super::list::Query;
use super::write::{Fallback, Subject, Target};
use crate::model::binding::Key;
use crate::model::claim::{Claimed, Released};
use crate::model::{Actor, Refusal, State, Task, TaskId};
use crate::store::index::{Filter, Index, Row};
use crate::store::{CheckoutBinding, Draft};
use crate::{Error, Result};

/// How to claim.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClaimOptions {
    /// Take the top ready task that fits this query, instead of the target's. Unless the query names
    /// an assignee, a task that is assigned to somebody else is passed over.
    pub next: Option<Query>,
    /// How long the lease lasts after the holder's last write. The default is an hour.
    pub ttl: Duration,
    /// Settle the claim on this remote, so that one machine wins.
    pub remote: Option<String>,
    /// How long to wait for a task to be ready, unless all that fit [`Self::next`] are closed.
    pub wait: Duration,
    /// Refuse it unless the task still has this many events. A fetch may bring more.
    pub(crate) after: Option<u64>,
}

impl Default for ClaimOptions {
    fn default() -> Self {
        Self {
            next: None,
            ttl: Duration::from_secs(3600),
            remote: None,
            wait: Duration::ZERO,
            after: None,
        }
    }
}

/// Who claims, and for which checkout.
struct Claimant {
    actor: Actor,
    checkout: CheckoutBinding,
    key: Key,
}

impl Tasks {
    pub fn claim(&self, target: &Target, options: &ClaimOptions) -> Result<Task> {
        let target = &target.writing(&["claimed"]);
        if options.ttl < Duration::from_millis(1) {
            return Err(Error::invalid(
                "a claim cannot last for no time",
                "give a time such as `--ttl 30m`",
            ));
        }
        if target.expect.is_none() {
            self.note_predecessor();
        }
        let transaction = self.transaction()?;
        let claimant = Claimant {
            actor: transaction.actor.clone(),
            checkout: transaction.checkout.clone(),
            key: transaction.key.clone(),
        };
        if options.remote.is_some() {
            // The network is not waited for under the writers' lock.
            drop(transaction);
            let task = self.claim_on_remote(target, options, &claimant)?;
            return Ok(self.noting_work(self.show(Some(&task.to_string()))?));
        }
        let choose = |index: &Index| {
            self.task_to_claim(index, target, options, &claimant).map(Subject::Existing)
        };
        let task = transaction.append(target, choose, |step| {
            Ok(vec![self.decide_claim(step.index, step.state, options, &claimant)?])
        })?;
        Ok(self.noting_work(transaction.finish(task)?))
    }

    /// Unless the query names an assignee, it leaves out what is somebody else's.
    pub fn filter_to_claim(&self, index: &Index, query: &Query) -> Result<Filter> {
        let mut filter = self.filter(index, query)?;
        if query.assignee.is_none() {
            (filter.assignees, filter.takes_unassigned) =
                (self.store.identity().reader().aliases(), true);
        }
        Ok(filter)
    }

    fn task_to_claim(
        &self,
        index: &Index,
        target: &Target,
        options: &ClaimOptions,
        claimant: &Claimant,
    ) -> Result<TaskId> {
        let Some(query) = &options.next else {
            self.expect_one_meant(index, &claimant.checkout, target)?;
            return Ok(self
                .load(index, &claimant.checkout, target.task.as_deref(), Fallback::LapsedClaim)?
                .id);
        };
        let mut filter = Filter { ready: true, ..self.filter_to_claim(index, query)? };
        // A task that is full, or of a newer version, must not hold up the queue.
        let is_writable = |row: &&Row| {
            index
                .snapshot(row.id)
                .is_ok_and(|task| !task.state.record.needs_newer_reader && !task.state.is_full())
        };
        for limit in [Some(1), None] {
            filter.limit = limit;
            if let Some(row) = index.list(&filter, self.now())?.rows.iter().find(is_writable) {
                return Ok(row.id);
            }
        }
        Err(self.nothing_ready(index, query, &Default::default())?)
    }

    fn decide_claim(
        &self,
        index: &Index,
        State { brief, record, .. }: &State,
        options: &ClaimOptions,
        claimant: &Claimant,
    ) -> Result<Draft> {
        if options.after.is_some_and(|seen| record.event_count != seen) {
            return Err(Refusal::NotDue.into());
        }
        let key = self
            .store
            .bindings()
            .tasks_at(index, &claimant.checkout)?
            .is_empty()
            .then(|| claimant.key.clone());
        Ok(Claimed::new(options.ttl, key, options.remote.is_some())
            .decide(brief, &self.acting_for(brief, &claimant.actor), self.now())?
            .into())
    }

    pub fn release(&self, target: &Target, force: bool) -> Result<Task> {
        let target = &target.writing(&["released"]);
        let task = self.write(target, Fallback::LapsedClaim, |step| {
            let released = Released::decide(
                &step.state.brief,
                &self.acting_for(&step.state.brief, &self.store.identity().reader()),
                force,
                step.now,
            )?;
            Ok(Vec::from_iter(released.map(Draft::from)))
        })?;
        Ok(if task.changed_nothing { task } else { self.noting_work(task) })
    }
}
