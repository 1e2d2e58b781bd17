//! Settling a claim on a remote, so that one machine wins.

use std::time::Duration;

use super::{ClaimOptions, Claimant};
use crate::error::Fault;
use crate::git::remote::Pushed;
use crate::git::{ObjectKind, Objects};
use crate::model::claim::Claimed;
use crate::model::{Brief, TaskId};
use crate::store::index::Index;
use crate::store::{Incoming, LoadedTask, Log, LogBuilder, Tips, merge_incoming};
use crate::sync::{
    self, Direction, NOT_KEPT, Outgoing, RemoteSync, Route, STILL_ROUNDS, SyncOptions,
};
use crate::tasks::Tasks;
use crate::tasks::write::{Target, check_writable};
use crate::{Code, Result};

/// Every round has a winner, so this many can race.
const ROUNDS: usize = 100;

impl Tasks {
    /// The claim is built on the remote's tip in a scratch folder, and enters this repository only
    /// once the push has won. So a loser keeps no claim, even if it is killed.
    pub(super) fn claim_on_remote(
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
                let draft = self.decide_claim(index, &log.state, options, claimant)?;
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
