//! Offering finished work for landing.

use serde::Serialize;

use super::Tasks;
use super::write::{Fallback, Target};
use crate::Result;
use crate::error::Fault;
use crate::git::parse_oid;
use crate::model::binding::Bound;
use crate::model::claim::Released;
use crate::model::obstacle::{Obstacle, with_messages};
use crate::model::stage::{Stage, Submitted};
use crate::model::{Refusal, State, Task, Waiting};
use crate::os::OrLog as _;
use crate::review::marks;
use crate::store::Draft;

/// A task that was submitted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SubmitReport {
    /// The task, at its new stage.
    pub task: Task,
    /// What does not refuse a submission and still keeps the branch from landing, such as a
    /// conflict with main or a lack of approvals.
    #[serde(serialize_with = "with_messages")]
    pub obstacles: Vec<Obstacle>,
}

impl Tasks {
    pub fn submit(&self, target: &Target) -> Result<SubmitReport> {
        let target = &target.writing(&["submitted", "finding_resolved"]);
        if let Some(task) = self.show_earlier_attempt(target)? {
            return Ok(SubmitReport { task, obstacles: Vec::new() });
        }
        let (task, target) = self.pin(target, Fallback::LastClosed)?;
        task.state.brief.expect_unclosed("submit")?;
        let task = self.bring_claim_here(task, &target)?;
        let row = self.review_branch_of(&task, "submit")?;
        let head = row.head.clone().ok_or(Refusal::NoBranch { action: "submit" })?;
        let empty = !row.inner.has_own_commits && !row.landed;
        // A conflict that sent it back has to be mended first.
        let has_conflict = row.obstacles.iter().any(|it| matches!(it, Obstacle::Conflict { .. }));
        let mended: Vec<_> =
            task.state.record.outdated_returns(&head).filter(|_| !has_conflict).collect();
        let stands = |obstacle: &Obstacle| !matches!(obstacle, Obstacle::Finding { id, .. } if mended.iter().any(|it| it.finding == *id));
        let (refusals, obstacles): (Vec<_>, _) =
            row.obstacles.into_iter().filter(stands).partition(refuses_submission);
        if !refusals.is_empty() {
            return Err(Fault::CannotSubmit(refusals).into());
        }
        let tip = parse_oid(self.repo().hash(), head.as_str());
        let marks = row.inner.start.zip(tip).and_then(|(start, tip)| {
            marks::of_branch(&self.store, start, tip).or_log("marking the commits")
        });
        let marks = marks.unwrap_or_default();
        let task = self.write(&target, Fallback::Fail, |step| {
            let State { brief, record, .. } = step.state;
            brief.expect_unclosed("submit")?;
            let is_same = record.submission.as_ref().is_some_and(|last| last.head == head);
            let has_failed = brief.held_up_by() == Some(Waiting::TurnFailed);
            if is_same
                && brief.stage == Some(Stage::Submitted)
                && brief.claim.is_none()
                && !has_failed
            {
                return Ok(Vec::new());
            }
            let mut drafts: Vec<Draft> = mended.iter().cloned().map(Draft::from).collect();
            drafts.push(Submitted { head: head.clone(), empty, marks: marks.clone() }.into());
            // The lease ends, and the task keeps the branch that came with it.
            if let Some(claim) = &brief.claim {
                drafts.extend(claim.binding.as_ref().map(|binding| Bound::keeping(binding).into()));
                drafts.push(Released { claim: claim.id }.into());
            }
            Ok(drafts)
        })?;
        Ok(SubmitReport { task, obstacles })
    }
}

/// The rest is for a reviewer, or for whoever lands it, to see to.
fn refuses_submission(obstacle: &Obstacle) -> bool {
    use Obstacle::*;
    matches!(
        obstacle,
        Error { .. }
            | Unknown { .. }
            | Check { .. }
            | Finding { .. }
            | Unfixed { .. }
            | BadRules { .. }
            | Drift(_)
            | Dirty { .. }
    )
}
