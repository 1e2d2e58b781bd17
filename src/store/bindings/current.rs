//! Which of a checkout's tasks is meant when none is named.

use std::cmp::Reverse;

use super::{Bindings, CheckoutBinding};
use crate::Result;
use crate::model::claim::Claim;
use crate::model::{Actor, Brief, TaskId};
use crate::store::checkout_id;
use crate::store::index::{Index, Link, Row};

/// A task that has a live claim.
struct Held {
    task: TaskId,
    claim: Claim,
}

/// The task that is meant, and the others that it could as well be.
#[derive(Default)]
pub struct Current {
    pub task: Option<TaskId>,
    pub rivals: Vec<TaskId>,
}

impl From<TaskId> for Current {
    fn from(task: TaskId) -> Self {
        Self { task: Some(task), rivals: Vec::new() }
    }
}

impl Bindings<'_> {
    pub fn current_task(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
    ) -> Result<Option<TaskId>> {
        Ok(self.current(index, checkout)?.task)
    }

    /// The caller's own claim here, else the checkout's task, else its only claim.
    pub fn current(&self, index: &Index, checkout: &CheckoutBinding) -> Result<Current> {
        if let Some(branch) = &checkout.left_branch
            && let current @ Current { task: Some(_), .. } = self.current(index, branch)?
        {
            return Ok(current);
        }
        let bound = self.tasks_at(index, checkout)?.into_iter().next();
        let claims = self.claims_here(index, checkout, bound.as_ref())?;
        let is_bound = |held: &&Held| bound.as_ref().is_some_and(|row| row.id == held.task);
        if claims.iter().all(|held| is_bound(&held)) {
            return Ok(bound.map(|row| row.id.into()).unwrap_or_default());
        }
        let me = self.store.identity().reader();
        let mut own = claims.iter().filter(|held| held.claim.holder.is_same_worker(&me));
        if let Some(held) = own.clone().find(is_bound).or_else(|| own.next()) {
            return Ok(match &bound {
                Some(row) if self.comes_before(index, row, held, &me)? => row.id,
                _ => held.task,
            }
            .into());
        }
        let sessions = self.store.sessions();
        let left: Vec<_> =
            claims.iter().filter(|held| sessions.can_succeed(&me, &held.claim.holder)).collect();
        let is_one_workers =
            |held: &&Held| held.claim.holder.is_same_worker(&claims[0].claim.holder);
        Ok(match (&left[..], &bound) {
            ([held], _) if claims.len() > 1 => held.task.into(),
            (_, Some(row)) if !claims.iter().any(|held| is_bound(&held)) => row.id.into(),
            _ => {
                let task = bound.map_or(claims[0].task, |row| row.id);
                let is_open = !claims.iter().all(|held| is_one_workers(&held));
                let rivals =
                    claims.iter().map(|held| held.task).filter(|&id| is_open && id != task);
                Current { task: Some(task), rivals: rivals.collect() }
            }
        })
    }

    /// Whether the checkout's task is meant although the caller has claimed another: by a person,
    /// who was told that it stays, or by a session that has begun it since.
    fn comes_before(&self, index: &Index, bound: &Row, own: &Held, me: &Actor) -> Result<bool> {
        let now = self.store.environment.now();
        if bound.brief.claim_at(now).is_some() {
            return Ok(false);
        }
        let is_later = bound.brief.binding.as_ref().is_some_and(|it| it.since >= own.claim.at);
        Ok(match &me.session {
            Some(session) if is_later => {
                index.snapshot(bound.id)?.state.record.sessions.contains(session)
            }
            _ => is_later || (me.session.is_none() && me.agent.is_none()),
        })
    }

    /// The live claims of this checkout, the latest first, but for those on its other branches.
    fn claims_here(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
        bound: Option<&Row>,
    ) -> Result<Vec<Held>> {
        let now = self.store.environment.now();
        let Some(id) = checkout_id(&self.store.repo.git_dir) else { return Ok(Vec::new()) };
        let is_mine = |row: &Row| {
            let holder = row.brief.claim_at(now).map(|claim| &claim.holder);
            holder.map(|holder| holder.is_same_worker(&self.store.identity().reader()))
        };
        // A branch that another session has taken does not make that one's task the caller's.
        let may_follow = |row: &Row| {
            bound.is_none_or(|bound| is_mine(bound) == Some(false) && is_mine(row) == Some(true))
        };
        let is_here = |row: &Row| {
            row.brief.binding_at(now).is_none_or(|binding| checkout.holds(binding))
                || (self.has_branched_off(&row.brief, checkout) && may_follow(row))
        };
        let rows = index.linked(Link::ClaimCheckout, &id.to_string())?;
        let mut claims: Vec<_> =
            rows.into_iter().filter(is_here).filter_map(|row| self.held(&row)).collect();
        claims.sort_by_key(|held| Reverse((held.claim.at, held.task)));
        Ok(claims)
    }

    fn held(&self, row: &Row) -> Option<Held> {
        let claim = row.brief.claim_at(self.store.environment.now())?;
        Some(Held { task: row.id, claim: claim.clone() })
    }

    /// Whether a claimed task belongs on the checkout's branch, if that has none: it was claimed in
    /// this checkout while another task was bound there, or it has branched off.
    pub fn is_drawn_to(&self, brief: &Brief, checkout: &CheckoutBinding) -> bool {
        let now = self.store.environment.now();
        let is_here =
            |claim: &Claim| claim.holder.checkout == checkout_id(&self.store.repo.git_dir);
        let is_loose = brief.binding_at(now).is_none() && brief.claim_at(now).is_some_and(is_here);
        (is_loose && !checkout.is_main()) || self.has_branched_off(brief, checkout)
    }

    /// Whether the task was claimed on main, and the checkout's branch was made after that.
    fn has_branched_off(&self, brief: &Brief, checkout: &CheckoutBinding) -> bool {
        let claim = brief.claim_at(self.store.environment.now());
        claim.and_then(|claim| claim.binding.as_ref()).is_some_and(|binding| {
            let is_newer = checkout.born.is_some_and(|at| at.seconds() >= binding.since.seconds());
            binding.key.is_mains() && !checkout.is_main() && is_newer
        })
    }

    /// The session's only claim, for a checkout that has no task and that hosts leave an agent in:
    /// main, or a branch that was made for that claim.
    pub fn claim_elsewhere(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
    ) -> Result<Option<TaskId>> {
        Ok(match &self.claims_of_session(index)?[..] {
            [row] if checkout.is_main() || self.has_branched_off(&row.brief, checkout) => {
                Some(row.id)
            }
            _ => None,
        })
    }

    /// The tasks on which this session has a live claim, in any checkout.
    pub fn claims_of_session(&self, index: &Index) -> Result<Vec<Row>> {
        if self.store.environment.session.is_none() {
            return Ok(Vec::new());
        }
        let (me, now) = (self.store.identity().reader(), self.store.environment.now());
        let mut rows = index.leased(now)?;
        rows.retain(|row| row.brief.claim_at(now).is_some_and(|it| it.holder.is_same_session(&me)));
        Ok(rows)
    }
}
