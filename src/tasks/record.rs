//! The record of the work: turns, requirements and decisions.

use super::Tasks;
use super::write::{Fallback, Target};
use crate::model::decision::{Decided, Revoked};
use crate::model::evidence::{Dropped, Required, Unrequired};
use crate::model::turn::{NewTurn, TurnFinished, TurnStarted, TurnStatus};
use crate::model::{Change, Task, limits};
use crate::store::{Draft, Search, pick_by_prefix, secrets_around};
use crate::{Error, Result};

/// How far to look for `.env` files. A host does not wait long for a hook.
const SEARCHED_ENTRIES: usize = 100_000;

/// A decision to record, one to take back, or both.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewDecision {
    /// What was decided. It may be left out if another is revoked.
    pub text: Option<String>,
    /// The reason.
    pub why: Option<String>,
    /// The id, or a prefix of it, of the decision that no longer stands.
    pub revokes: Option<String>,
}

impl NewDecision {
    /// A decision with no reason, which revokes none.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }
}

/// The end of a turn.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TurnEnd {
    /// How it ended: anything but [`TurnStatus::Interrupted`].
    pub status: TurnStatus,
    /// The result, in a sentence. Secrets in it are masked.
    pub summary: String,
    /// The turn that ends. After an interrupted turn it is required, so that a late result
    /// cannot end its successor.
    pub reference: Option<String>,
}

impl TurnEnd {
    /// The end of whichever turn is open.
    pub fn new(status: TurnStatus, summary: impl Into<String>) -> Self {
        Self { status, summary: summary.into(), reference: None }
    }
}

impl Tasks {
    pub fn start_turn(&self, target: &Target, turn: &NewTurn) -> Result<Task> {
        let target = &target.writing(&["turn_started"]);
        let environment = self.environment();
        let mut started = TurnStarted::new(turn, environment.new_uuid())?;
        started.request = started.request.map(|request| self.mask_within_limit(&request));
        self.write(target, Fallback::Create, |step| {
            Ok(Vec::from_iter(
                started.clone().decide(step.state, &environment.session)?.map(Draft::from),
            ))
        })
    }

    pub fn finish_turn(&self, target: &Target, end: &TurnEnd) -> Result<Task> {
        let (reference, status, summary) = (end.reference.as_deref(), end.status, &end.summary);
        let target = &target.writing(&["turn_finished"]);
        if status == TurnStatus::Interrupted {
            return Err(Error::invalid(
                "a turn cannot be reported as interrupted",
                "starting the next turn interrupts an open one",
            ));
        }
        Change::from(TurnFinished { reference: String::new(), status, summary: summary.into() })
            .check()?;
        let summary = self.mask_within_limit(summary);
        // A turn often outlasts the `close` that it ran.
        self.write(target, Fallback::LastClosed, |step| {
            let finished = TurnFinished::decide(
                step.state,
                &self.environment().session,
                reference,
                status,
                &summary,
            )?;
            Ok(Vec::from_iter(finished.map(Draft::from)))
        })
    }

    pub fn ask(&self, target: &Target, question: &str) -> Result<Task> {
        let target = &target.writing(&["turn_started", "turn_finished"]);
        limits::check_present("question", question)?;
        limits::check_chars("question", question, limits::SUMMARY_CHARS)?;
        let (session, summary) = (&self.environment().session, self.mask_within_limit(question));
        let start = TurnStarted::new(&NewTurn::default(), self.environment().new_uuid())?;
        self.write(target, Fallback::Create, |step| {
            step.state.brief.expect_unclosed("ask about")?;
            // Only the task's latest turn makes it wait.
            let latest = step.state.brief.turn.as_deref();
            let open = latest.filter(|turn| turn.session == *session && turn.result.is_none());
            let reference = open.map_or(&start.reference, |turn| &turn.reference).clone();
            let end = TurnFinished {
                reference,
                status: TurnStatus::NeedsInput,
                summary: summary.clone(),
            };
            Ok(open
                .is_none()
                .then(|| start.clone().into())
                .into_iter()
                .chain([end.into()])
                .collect())
        })
    }

    pub fn require(&self, target: &Target, name: &str) -> Result<Task> {
        self.require_all(target, &[name])
    }

    pub fn require_all(&self, target: &Target, names: &[&str]) -> Result<Task> {
        let target = &target.writing(&["required"]);
        self.write(target, Fallback::Create, |step| {
            let record = &step.state.record;
            let mut required = &record.requirements - &record.required_by_rules;
            let here = self.store.identity().reader().checkout;
            required.retain(|name| here.as_ref().is_none_or(|it| !record.takes_asker(name, it)));
            let new = names.iter().filter(|&&name| required.insert(name.into()));
            Ok(new.map(|&name| Required::of_task(name).into()).collect())
        })
    }

    pub fn drop_requirements(&self, target: &Target, names: &[&str]) -> Result<Task> {
        let target = &target.writing(&["unrequired"]);
        let above = self.workers_above(target)?;
        self.write(target, Fallback::Fail, |step| {
            let (record, me) = (&step.state.record, self.store.identity().reader());
            let is_there = |name: &&&str| {
                let lifts = record.dropped.get(**name) == Some(&Dropped::Dodged)
                    && record.dropping(name, &me) == Dropped::Lifted;
                record.requirements.contains(**name) || lifts
            };
            let names = std::collections::BTreeSet::from_iter(names.iter().filter(is_there));
            let drops = names.into_iter().map(|&name| Unrequired { name: name.into() }.into());
            self.ending_holds(step, &above, drops.collect())
        })
    }

    pub fn decide(&self, target: &Target, decision: &NewDecision) -> Result<Task> {
        let NewDecision { text, why, revokes } = decision;
        let target = &target.writing(&["decided", "decision_revoked"]);

        let fallback = if revokes.is_some() { Fallback::Fail } else { Fallback::Create };
        self.write(target, fallback, |step| {
            let mut drafts = Vec::new();
            if text.is_some() || revokes.is_none() {
                drafts.push(
                    Decided { text: text.clone().unwrap_or_default(), why: why.clone() }.into(),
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

    /// An agent reads what a check prints, so its words are masked as that is.
    pub fn mask_turn_text(&self, text: &str) -> String {
        secrets_around(&self.repo().top_or_home(), Search::Nearest(SEARCHED_ENTRIES)).mask(text)
    }

    /// A mask can be longer than its secret, and must not push the text over the limit that it met.
    fn mask_within_limit(&self, text: &str) -> String {
        let (masked, limit) =
            (self.mask_turn_text(text), text.chars().count().max(limits::REQUEST_CHARS));
        if masked != text {
            self.environment().tell_of_masking();
        }
        crate::model::text::clip(&masked, limit).into_owned()
    }
}
