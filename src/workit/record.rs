//! The record of the work: turns, requirements, decisions and findings.

use super::Workit;
use super::write::{Fallback, Target};
use crate::model::decision::{Decided, Revoked};
use crate::model::evidence::{Required, Unrequired};
use crate::model::finding::{Found, Resolution, Resolved};
use crate::model::turn::{NewTurn, TurnFinished, TurnStarted, TurnStatus};
use crate::model::{Change, Task, secrets};
use crate::store::{Draft, pick_by_prefix};
use crate::{Error, Result};

impl Workit {
    /// Opens a turn in this session, which ends an open one as interrupted. Repeating the open
    /// turn's start writes nothing. Secrets in the request are masked.
    pub fn start_turn(&self, target: &Target, turn: &NewTurn) -> Result<Task> {
        let target = &target.writing(&["turn_started"]);
        let environment = &self.store.environment;
        let mut started = TurnStarted::new(turn, environment.new_uuid())?;
        started.request = started.request.map(|request| mask_within_limit(&request));
        self.write(target, Fallback::Create, |step| {
            Ok(Vec::from_iter(
                started.clone().decide(step.state, &environment.session)?.map(Draft::from),
            ))
        })
    }

    /// Ends this session's open turn. After an interrupted turn `reference` is required, so that
    /// a late result cannot end its successor.
    pub fn finish_turn(
        &self,
        target: &Target,
        reference: Option<&str>,
        status: TurnStatus,
        summary: &str,
    ) -> Result<Task> {
        let target = &target.writing(&["turn_finished"]);
        if status == TurnStatus::Interrupted {
            return Err(Error::invalid(
                "a turn cannot be reported as interrupted",
                "starting the next turn interrupts an open one",
            ));
        }
        Change::from(TurnFinished { reference: String::new(), status, summary: summary.into() })
            .check()?;
        let summary = mask_within_limit(summary);
        // A turn often outlasts the `close` that it ran.
        self.write(target, Fallback::LastClosed, |step| {
            let finished = TurnFinished::decide(
                step.state,
                &self.store.environment.session,
                reference,
                status,
                &summary,
            )?;
            Ok(Vec::from_iter(finished.map(Draft::from)))
        })
    }

    /// Makes closing need fresh passing evidence of this name.
    pub fn require(&self, target: &Target, name: &str) -> Result<Task> {
        let target = &target.writing(&["required"]);
        self.write(target, Fallback::Create, |step| {
            let is_new = !step.state.record.requirements.contains(name);
            Ok(Vec::from_iter(is_new.then(|| Required { name: name.into() }.into())))
        })
    }

    /// Drops a requirement.
    pub fn drop_requirement(&self, target: &Target, name: &str) -> Result<Task> {
        let target = &target.writing(&["unrequired"]);
        self.write(target, Fallback::Fail, |step| {
            let is_there = step.state.record.requirements.contains(name);
            Ok(Vec::from_iter(is_there.then(|| Unrequired { name: name.into() }.into())))
        })
    }

    /// Records a decision, which may take the place of the one that `revokes` names.
    pub fn decide(
        &self,
        target: &Target,
        text: Option<&str>,
        why: Option<&str>,
        revokes: Option<&str>,
    ) -> Result<Task> {
        let target = &target.writing(&["decided", "decision_revoked"]);
        let why = why.map(String::from);
        let fallback = if revokes.is_some() { Fallback::Fail } else { Fallback::Create };
        self.write(target, fallback, |step| {
            let mut drafts = Vec::new();
            if text.is_some() || revokes.is_none() {
                drafts.push(
                    Decided { text: text.unwrap_or_default().into(), why: why.clone() }.into(),
                );
            }
            if let Some(prefix) = revokes {
                let decision = pick_by_prefix(
                    "decision",
                    prefix,
                    step.state.record.decisions.iter(),
                    |decision| decision.id,
                )?;
                drafts.push(
                    Revoked::decide(decision, why.clone().filter(|_| text.is_none()))?.into(),
                );
            }
            Ok(drafts)
        })
    }

    /// Records a review finding.
    pub fn add_finding(&self, target: &Target, text: &str) -> Result<Task> {
        let target = &target.writing(&["finding"]);
        self.write(target, Fallback::Create, |_| Ok(vec![Found { text: text.into() }.into()]))
    }

    /// Resolves the finding whose id begins with `id`, in whichever task it is.
    pub fn resolve_finding(
        &self,
        target: &Target,
        id: &str,
        resolution: Resolution,
        why: &str,
    ) -> Result<Task> {
        let target = &target.writing(&["finding_resolved"]);
        let mut target = target.clone();
        if target.task.is_none() {
            let owner = self.store.index(|index| self.store.find_event(index, None, id));
            target.task = owner.ok().map(|(task, _)| task.to_string());
        }
        self.write(&target, Fallback::Fail, |step| {
            let finding =
                pick_by_prefix("finding", id, step.state.record.findings.iter(), |finding| {
                    finding.id
                })?;
            Ok(vec![Resolved::decide(finding, resolution, why)?.into()])
        })
    }
}

/// A mask can be longer than its secret, and must not push the text over the limit that it met.
fn mask_within_limit(text: &str) -> String {
    let limit = text.chars().count().max(crate::model::limits::REQUEST_CHARS);
    crate::model::text::clip(&secrets::mask(text), limit).into_owned()
}
