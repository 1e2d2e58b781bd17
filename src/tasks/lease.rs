//! The events that keep a lease right when somebody other than its holder writes, or it has lapsed.
//!
//! The fold cannot infer them: a new rule there would change what stored logs mean.

use super::Tasks;
use super::write::{Step, Subject, Target, Transaction};
use crate::Result;
use crate::model::binding::Bound;
use crate::model::claim::{Claim, Claimed, Released};
use crate::model::{Actor, Brief, Change};
use crate::store::{Draft, LoadedTask};

impl Tasks {
    /// Moves a claim from main as any write here would, for one that needs the branch beforehand.
    pub fn bring_claim_here(&self, task: LoadedTask, target: &Target) -> Result<LoadedTask> {
        let bindings = self.store.bindings();
        if target.expect.is_some() || !bindings.is_drawn_to(&task.state.brief, &bindings.here()?) {
            return Ok(task);
        }
        let transaction = self.transaction()?;
        transaction.append(
            &Target::current(),
            |_| Ok(Subject::Existing(task.id)),
            |step| Ok(Vec::from_iter(transaction.moved_claim(step)?)),
        )?;
        self.store.index(|index| index.load(task.id))
    }

    /// The holder of the task's claim if this actor may go on with it, else this actor.
    pub fn acting_for(&self, brief: &Brief, actor: &Actor) -> Actor {
        let holder = brief.claim.as_ref().map(|claim| &claim.holder);
        holder
            .filter(|holder| self.store.sessions().can_succeed(actor, holder))
            .unwrap_or(actor)
            .clone()
    }
}

impl Transaction<'_> {
    /// What has to go before `drafts`, and in whose name.
    pub fn lease_events(&self, step: &Step, drafts: &[Draft]) -> Result<Vec<(Actor, Draft)>> {
        let is_deed = drafts.iter().any(|it| !it.change.is_incidental());
        let Some(claim) = step.state.brief.claim.as_deref().filter(|_| is_deed) else {
            return Ok(Vec::new());
        };
        let has = |is_it: fn(&Change) -> bool| drafts.iter().any(|draft| is_it(&draft.change));
        if has(|change| matches!(change, Change::Closed(_))) {
            let ending = self.ending(step, claim).into_iter();
            return Ok(ending.map(|draft| (self.actor.clone(), draft)).collect());
        }
        if has(renews_claim) {
            return Ok(Vec::new());
        }
        if let Some(moved) = self.moved_claim(step)? {
            return Ok(vec![(self.actor.clone(), moved)]);
        }
        Ok(Vec::from_iter(
            self.renewer(step, claim)?.map(|it| (it, claim.renewal(step.now).into())),
        ))
    }

    /// The claim again, bound here, if this branch has no task and was made for it.
    fn moved_claim(&self, step: &Step) -> Result<Option<Draft>> {
        let (bindings, brief) = (self.store().bindings(), &step.state.brief);
        let is_ours = |claim: &&Claim| {
            claim.holder.checkout == self.actor.checkout
                || claim.holder.is_same_session(&self.actor)
        };
        let Some(claim) = brief.claim_at(step.now).filter(is_ours) else { return Ok(None) };
        let moves = bindings.is_drawn_to(brief, &self.checkout)
            && bindings.tasks_at(step.index, &self.checkout)?.is_empty();
        Ok(moves.then(|| Claimed { key: Some(self.key.clone()), ..claim.renewal(step.now) }.into()))
    }

    /// A close under another's claim is late only if the closer had the task before and lost it.
    fn ending(&self, step: &Step, claim: &Claim) -> Vec<Draft> {
        let is_outsider = !step.state.record.trail.is_worker(&self.actor);
        let is_colleague = claim.holder.checkout == self.actor.checkout;
        if claim.holder.is_same_worker(&self.actor) || !(is_outsider || is_colleague) {
            return Vec::new();
        }
        // The closed task keeps its branch.
        let kept = claim.binding.as_ref().map(|binding| Bound::keeping(binding).into());
        kept.into_iter().chain([Released { claim: claim.id }.into()]).collect()
    }

    /// In whose name the claim is to be made again, if the fold would not renew it.
    fn renewer(&self, step: &Step, claim: &Claim) -> Result<Option<Actor>> {
        let is_holder = claim.holder.is_same_worker(&self.actor);
        if claim.is_paused {
            return Ok(None);
        }
        if step.state.brief.claim_at(step.now).is_some() {
            let is_colleague = !is_holder && claim.holder.checkout == self.actor.checkout;
            return Ok(is_colleague.then(|| claim.holder.clone()));
        }
        let goes_on = match &claim.binding {
            Some(binding) => {
                self.checkout.holds(binding)
                    && self.store().bindings().tasks_at(step.index, &self.checkout)?.is_empty()
            }
            None => is_holder,
        };
        Ok((goes_on && self.actor.forge.is_none()).then(|| self.actor.clone()))
    }
}

fn renews_claim(change: &Change) -> bool {
    use Change::*;
    matches!(change, Claimed(_) | Released(_) | Submitted(_) | Paused(_) | Bound(_) | Unbound(_))
}
