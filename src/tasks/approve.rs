//! A reviewer's yes, and taking it back.

use super::Tasks;
use super::write::{Fallback, Target};
use crate::git::parse_oid;
use crate::model::approval::{Approval, ApprovalRevoked, Approved, Reviewer};
use crate::model::{Refusal, State, Task};
use crate::review::BranchReview;
use crate::review::gate::approvals;
use crate::store::Draft;
use crate::{Error, Result, os};

impl Tasks {
    pub fn approve(&self, target: &Target) -> Result<Task> {
        let target = &target.writing(&["approved"]);
        if let Some(task) = self.show_earlier_attempt(target)? {
            return Ok(task);
        }
        let (task, target) = self.pin(target, Fallback::LastClosed)?;
        let me = self.store.identity().reader();
        let row = self.review_branch_of(&task, "approve")?;
        if task.state.record.trail.is_worker(&me) || self.has_committed_to(&row)? {
            return Err(Refusal::OwnWork.into());
        }
        let head = row.head.as_ref().and_then(|head| parse_oid(self.repo().hash(), head.as_str()));
        let Some((start, head)) = row.inner.start.zip(head) else {
            let message = format!("{} has no commit to approve", row.name());
            return Err(Error::invalid(message, "approve it once its work is committed"));
        };
        let patch =
            self.repo().interpreted(|view| approvals::patch(&self.store, view, start, head))?;
        self.write(&target, Fallback::Fail, |step| {
            let is_given = self.own_approvals(step.state).any(|given| given.change == patch);
            Ok(Vec::from_iter((!is_given).then(|| Approved(patch.clone()).into())))
        })
    }

    pub fn revoke_approval(&self, target: &Target) -> Result<Task> {
        let target = &target.writing(&["approval_revoked"]);
        self.write(target, Fallback::LastClosed, |step| {
            let revoke = |given: &Approval| Draft::from(ApprovalRevoked { approval: given.id });
            Ok(self.own_approvals(step.state).map(revoke).collect())
        })
    }

    fn own_approvals<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a Approval> {
        let me = Reviewer::of(&self.store.identity().reader());
        state.record.approvals.iter().filter(move |given| !given.revoked && given.reviewer() == me)
    }

    /// Whether the row is this checkout, on a branch whose commits were made in this clone. The
    /// task may not know: a worktree that is removed and added again has a new id.
    fn has_committed_to(&self, row: &BranchReview) -> Result<bool> {
        let is_here = row.path.as_ref().map(|path| path.as_bytes()) == self.top().map(os::bytes_of);
        let Some(branch) = row.branch.as_ref().filter(|_| is_here) else { return Ok(false) };
        let reflog = self.repo().refs.reflog(format!("refs/heads/{branch}").as_bytes())?;
        Ok(reflog.iter().any(|entry| entry.made_commit().is_some()))
    }
}
