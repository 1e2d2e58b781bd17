//! Claims: taking tasks from the ready queue without colliding.

use std::time::Duration;

use super::Workit;
use super::list::Query;
use super::write::{Fallback, Subject, Target, check_writable};
use crate::error::Fault;
use crate::git::remote::Pushed;
use crate::git::{ObjectKind, Objects};
use crate::model::binding::Key;
use crate::model::claim::{Claimed, Released};
use crate::model::{Actor, Brief, Task, TaskId};
use crate::store::index::{Index, Row};
use crate::store::{
    CheckoutBinding, Draft, Incoming, LoadedTask, Log, LogBuilder, Tips, merge_incoming,
};
use crate::sync::{
    self, Direction, NOT_KEPT, Outgoing, RemoteSync, Route, STILL_ROUNDS, SyncOptions,
};
use crate::{Code, Error, Result};

/// Every round has a winner, so this many can race.
const ROUNDS: usize = 100;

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
}

impl Default for ClaimOptions {
    fn default() -> Self {
        Self { next: None, ttl: Duration::from_secs(3600), remote: None }
    }
}

/// Who claims, and for which checkout.
struct Claimant {
    actor: Actor,
    checkout: CheckoutBinding,
    key: Key,
}

impl Workit {
    /// Takes a lease on a task. It makes the task active, and binds it here if this checkout has
    /// no task; release or lapse undoes both.
    ///
    /// ```
    /// use git_workit::{ClaimOptions, Close, NewTask, Query, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let schema = workit.add(&NewTask::new("Add the table"))?;
    /// let mut cache = NewTask::new("Cache lookups");
    /// cache.needs = vec![schema.id.to_string()];
    /// workit.add(&cache)?;
    ///
    /// let mut options = ClaimOptions::default();
    /// options.next = Some(Query::default());
    /// assert_eq!(workit.claim(&Target::current(), &options)?.id, schema.id);
    /// workit.close(&Target::current(), &Close::default())?;
    /// assert_eq!(workit.ready(&Query::default())?.tasks[0].title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn claim(&self, target: &Target, options: &ClaimOptions) -> Result<Task> {
        let target = &target.writing(&["claimed"]);
        if options.ttl < Duration::from_millis(1) {
            return Err(Error::invalid(
                "a claim cannot last for no time",
                "give a time such as `--ttl 30m`",
            ));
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
            return self.show(Some(&task.to_string()));
        }
        let choose = |index: &Index| {
            self.task_to_claim(index, target, options, &claimant).map(Subject::Existing)
        };
        let task = transaction.append(target, choose, |step| {
            Ok(vec![self.decide_claim(step.index, &step.state.brief, options, &claimant)?])
        })?;
        transaction.finish(task)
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
        let mut filter = self.filter(index, query)?;
        filter.ready = true;
        if query.assignee.is_none() {
            (filter.assignees, filter.takes_unassigned) = (claimant.actor.aliases(), true);
        }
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
        Err(Fault::NothingReady.into())
    }

    fn decide_claim(
        &self,
        index: &Index,
        brief: &Brief,
        options: &ClaimOptions,
        claimant: &Claimant,
    ) -> Result<Draft> {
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

    /// The claim is built on the remote's tip in a scratch folder, and enters this repository only
    /// once the push has won. So a loser keeps no claim, even if it is killed.
    fn claim_on_remote(
        &self,
        target: &Target,
        options: &ClaimOptions,
        claimant: &Claimant,
    ) -> Result<TaskId> {
        let store = &self.store;
        let scratch = self.repo().scratch()?;
        let fetch = SyncOptions {
            remote: options.remote.clone(),
            direction: Direction::Fetch,
            ..SyncOptions::default()
        };
        let route = Route::for_claim(store, &fetch)?;
        let _turn = sync::take_turn(store);
        let open = |only| {
            RemoteSync::new(store, &self.repo().objects, &scratch.reader, &route, only, &fetch)
        };
        // One repository must name the winner, so of several push URLs only the first is asked.
        let settled_at = &route.urls.push[0];
        if !settled_at.is_same_repository(&route.urls.fetch) {
            open(None)?.pull()?;
        }
        let mut sync = open(route.is_split().then_some(settled_at))?;
        let (mut last_race, mut last_tips, mut still_rounds) = (String::new(), None, 0);
        for round in 0..ROUNDS {
            let (theirs, outgoing) = sync.pull()?;
            still_rounds = if last_tips.as_ref() == Some(&theirs) { still_rounds + 1 } else { 0 };
            if still_rounds == STILL_ROUNDS {
                break;
            }
            let staged = store.index(|index| {
                if let Some(task) = self.earlier_attempt(index, target)? {
                    return Ok((task, None));
                }
                let loaded = index.load(self.task_to_claim(index, target, options, claimant)?)?;
                // Pulling has validated only the logs that the remote holds too.
                if !theirs.tasks.contains_key(&loaded.id) {
                    Log::read(store.raw(), loaded.id, loaded.tip)?.validate(store.raw())?;
                }
                self.check_remote_claim(index, &loaded, &theirs.tasks, claimant)?;
                let mut log = LogBuilder::on(&scratch.objects, loaded);
                check_writable(&log, target)?;
                let draft = self.decide_claim(index, &log.state.brief, options, claimant)?;
                let id = self.event_id(target);
                Ok((log.task, Some(log.push(id, self.now(), &claimant.actor, draft)?)))
            })?;
            let (task, Some(new)) = staged else { return Ok(staged.0) };
            if let Some(reason) = sync.rejection(task) {
                return Err(sync.failed(reason));
            }
            scratch.objects.flush()?;
            let erases = outgoing.get(&task).is_some_and(|it| it.erases);
            let claim = Outgoing { task, old: theirs.tasks.get(&task).copied(), new, erases };
            if let Some(reason) = push_claim(&sync, &scratch.objects, claim)? {
                (last_race, last_tips) = (reason, Some(theirs));
                sync.back_off(round);
                continue;
            }
            self.keep_pushed(task, scratch.objects.read(new, ObjectKind::Commit)?)?;
            sync.record_push(task, new);
            return Ok(task);
        }
        Err(Fault::Busy(format!("the claim kept losing races on the remote: {last_race}")).into())
    }

    /// Merging may have let a later claim of ours hide the one that the remote holds.
    fn check_remote_claim(
        &self,
        index: &Index,
        ours: &LoadedTask,
        theirs: &Tips,
        claimant: &Claimant,
    ) -> Result<()> {
        let is_mine = |brief: &Brief| {
            brief
                .claim_at(self.now())
                .is_some_and(|claim| claim.holder.is_same_worker(&claimant.actor))
        };
        if let Some(&tip) =
            theirs.get(&ours.id).filter(|&&tip| tip != ours.tip && is_mine(&ours.state.brief))
        {
            let published = Log::read(index.view, ours.id, tip)?.graph.fold().brief;
            if published.claim_at(self.now()).is_some() {
                Claimed::new(Duration::ZERO, None, true).decide(
                    &published,
                    &claimant.actor,
                    self.now(),
                )?;
            }
        }
        Ok(())
    }

    fn keep_pushed(&self, task: TaskId, commit: Vec<u8>) -> Result<()> {
        let objects = &self.repo().objects;
        let tip = objects.stage(ObjectKind::Commit, commit)?;
        let results = merge_incoming(
            &self.store,
            objects,
            &[Incoming { task, tip, is_plain: false }],
            |_, _| true,
        )?;
        results.into_values().try_for_each(|result| result.map(drop))
    }

    /// Ends this actor's claim, or with `force` anyone's.
    pub fn release(&self, target: &Target, force: bool) -> Result<Task> {
        let target = &target.writing(&["released"]);
        self.write(target, Fallback::LapsedClaim, |step| {
            let released = Released::decide(
                &step.state.brief,
                &self.acting_for(&step.state.brief, &self.store.identity().reader()),
                force,
                step.now,
            )?;
            Ok(Vec::from_iter(released.map(Draft::from)))
        })
    }
}

/// Returns git's reason if another pusher was first.
fn push_claim(sync: &RemoteSync, objects: &Objects, claim: Outgoing) -> Result<Option<String>> {
    let Outgoing { task, old, new, .. } = claim;
    let answer = match sync.send(objects, &[claim]) {
        Ok(Ok(results)) => results.into_values().next(),
        Ok(Err(failure)) => Some(Pushed::Unanswered(failure.message)),
        Err(error) if error.code() == Code::Cancelled => return Err(error),
        Err(error) => Some(Pushed::Unanswered(error.to_string())),
    };
    let reason = match answer {
        Some(Pushed::Accepted) => {
            let is_dropped =
                sync.list_again()?.is_some_and(|now| now.tasks.get(&task).copied() == old);
            return if is_dropped { Err(sync.failed(NOT_KEPT)) } else { Ok(None) };
        }
        Some(Pushed::Raced(reason)) => return Ok(Some(reason)),
        Some(Pushed::Refused(reason)) => return Err(sync.refused(&reason)),
        Some(Pushed::Unanswered(reason)) => reason,
        None => "the remote gave no answer".into(),
    };
    // The answer may have been lost after the ref moved, which a second look settles.
    match sync.list_again()?.map(|now| now.tasks.get(&task).copied()) {
        Some(tip) if tip == Some(new) => Ok(None),
        Some(tip) if tip == old => Err(sync.failed(&reason)),
        _ => Err(Fault::ClaimUnsettled(crate::model::secrets::mask(&reason)).into()),
    }
}
