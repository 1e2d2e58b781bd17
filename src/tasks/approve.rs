//! A reviewer's yes, and taking it back.

use super::Tasks;
use super::write::{Fallback, Target};
use crate::model::approval::{Approval, ApprovalRevoked, Approved, Reviewer};
use crate::model::finding::Resolution;
use crate::model::notice::Notice;
use crate::model::obstacle::Obstacle;
use crate::model::{CommitId, EventId, Refusal, State, Task};
use crate::review::BranchReview;
use crate::store::Draft;
use crate::{Error, Result};

impl Tasks {
    /// `at` names the commit that the reviewer has read.
    pub fn approve(&self, target: &Target, at: Option<&str>) -> Result<Task> {
        let target = &target.writing(&["approved"]);
        if let Some(task) = self.show_earlier_attempt(target)? {
            return Ok(task);
        }
        let is_named = target.task.is_some();
        let (task, target) = self.pin(target, Fallback::LastClosed)?;
        let row = self.review_offer_of(&task, "approve")?;
        if self.has_worked_on(&task.state, &row)? {
            return Err(Refusal::OwnWork { action: "approve" }.into());
        }
        let Some(patch) = row.inner.change.clone() else {
            let why = row.error.clone().unwrap_or_else(|| "it has no commit of its own".into());
            let message = format!("{} cannot be approved: {why}", row.name());
            return Err(Error::invalid(
                message,
                "approve it once its work is committed, pushed and fetched",
            ));
        };
        if let Some(name) = at {
            let found =
                self.read_history(|view| Ok(self.repo().resolve_commits(view, &[name])?))?[0];
            let named = CommitId::new(found.ok_or_else(|| Error::unknown("revision", name))?);
            if named != patch.head {
                return Err(Refusal::OtherCommit { task: task.id, named, now: patch.head }.into());
            }
        } else if !is_named && self.repo().head()?.commit != row.commit() {
            return Err(Error::invalid(
                format!(
                    "{} is what would land, and this checkout has another commit",
                    patch.head.short()
                ),
                format!(
                    "read `git workit diff {0}`, then run `git workit approve {0}`",
                    task.id.short()
                ),
            ));
        } else {
            self.expect_as_shown(task.id, &row)?;
        }
        if let Some(fix) = unsubmitted_fix(&row) {
            return Err(Error::invalid(
                format!(
                    "{} is what would land, and it lacks the fix in {}",
                    patch.head.short(),
                    fix.short()
                ),
                "have its author run `git workit submit` first",
            ));
        }
        let above = self.workers_above(&target)?;
        self.write(&target, Fallback::Fail, |step| {
            let record = &step.state.record;
            // An approval accepts what the authors have done with these.
            let waiting = Vec::from_iter(record.findings.iter().filter(|it| it.awaits_reviewer));
            let unmended = waiting
                .iter()
                .filter(|it| it.resolution != Some(Resolution::Fixed) || is_unfixed(&row, it.id));
            for finding in unmended.map(|it| it.id).chain(record.redacted_replies()) {
                self.expect_reviewer_of(step, finding, &above)?;
            }
            let is_given = waiting.is_empty()
                && record.redacted_replies().next().is_none()
                && self.own_approvals(step.state).any(|given| {
                    given.change == patch && !row.inner.void_approvals.contains(&given.id)
                });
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
}

/// The commit with which a finding was called fixed, if the branch has gone on without a new submission.
fn unsubmitted_fix(row: &BranchReview) -> Option<&CommitId> {
    let has_gone_on = row.notices.iter().any(|it| matches!(it, Notice::Moved { .. }));
    row.obstacles.iter().filter(|_| has_gone_on).find_map(|it| match it {
        Obstacle::Unfixed { task, fix, .. } if Some(*task) == row.task_id() => {
            fix.as_ref().filter(|&fix| Some(fix) != row.head.as_ref())
        }
        _ => None,
    })
}

fn is_unfixed(row: &BranchReview, finding: EventId) -> bool {
    row.obstacles.iter().any(|it| matches!(it, Obstacle::Unfixed { id, .. } if *id == finding))
}
