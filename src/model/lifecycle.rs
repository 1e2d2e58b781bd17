//! A task's status, and the rules for closing it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::obstacle::Shortfall;
use super::stage::Stage;
use super::{
    Actor, Brief, CommitId, Conflict, EventId, Field, Refusal, State, TaskId, Timestamp, limits,
};

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Nobody has taken it up.
    Open,
    /// It was bound to a checkout, or is claimed.
    Active,
    /// Set aside.
    Paused,
    /// Ended, with an [`Outcome`].
    Closed,
}

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every requirement had fresh passing evidence that was observed.
    Verified,
    /// Nothing was required, or some of the evidence was only reported.
    Done,
    /// Closed in spite of what was unmet.
    Limited,
    /// Given up. Tasks that need it stay blocked.
    Stopped,
}

display_as_json!(Status, Outcome);

/// The record of a task's end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Closure {
    /// How it ended.
    pub outcome: Outcome,
    /// The closer's words.
    pub summary: Option<String>,
    /// What a `limited` close left unmet.
    pub waived: Vec<Unmet>,
    /// Why a plain close gave `done`, although main has checks.
    #[serde(default)]
    pub unverified: Vec<String>,
    /// Whether the task was under a claim that the closer did not hold, or no longer held.
    pub late: bool,
    /// Who closed it.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
}

/// One thing that stands in the way of a plain close.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields name their subject")]
pub enum Unmet {
    /// A requirement without fresh passing evidence.
    #[non_exhaustive]
    Requirement { name: String, reason: Lack },
    /// An open finding.
    #[non_exhaustive]
    Finding { id: EventId },
    /// An unclosed child.
    #[non_exhaustive]
    Child { id: TaskId },
}

/// What is wrong with the newest evidence for a requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lack {
    /// There is none.
    Missing,
    /// It failed.
    Failed,
    /// The content has changed since.
    Stale,
    /// There is nothing here to compare it with.
    Unknown,
    /// It did not come from the command in `workit.check.<name>`.
    OtherCommand,
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requirement { name, reason } => match reason {
                Lack::Missing => write!(f, "{name} has no evidence"),
                Lack::Failed => write!(f, "{name} failed"),
                Lack::Stale => write!(f, "{name} is stale"),
                Lack::Unknown => write!(f, "{name} cannot be judged here"),
                Lack::OtherCommand => write!(f, "{name} did not come from its configured command"),
            },
            Self::Finding { id } => write!(f, "finding {} is open", id.short()),
            Self::Child { id } => write!(f, "child {} is not closed", id.short()),
        }
    }
}

impl Brief {
    /// The status without the effect of any claim.
    pub fn own_status(&self) -> Status {
        match self {
            Self { closure: Some(_), .. } => Status::Closed,
            Self { paused: true, .. } => Status::Paused,
            Self { started: true, .. } => Status::Active,
            _ => Status::Open,
        }
    }

    pub fn status_at(&self, now: Timestamp) -> Status {
        match self.claim_at(now) {
            Some(claim) if !claim.is_paused => Status::Active,
            _ => self.own_status(),
        }
    }

    /// Refuses `action` unless the status is one of `allowed`.
    pub fn expect_status(
        &self,
        action: &'static str,
        allowed: &[Status],
        now: Timestamp,
    ) -> Result<(), Refusal> {
        match self.status_at(now) {
            status if allowed.contains(&status) => Ok(()),
            status => Err(Refusal::Transition { action, status }),
        }
    }

    pub fn expect_unclosed(&self, action: &'static str) -> Result<(), Refusal> {
        match self.own_status() {
            status @ Status::Closed => Err(Refusal::Transition { action, status }),
            _ => Ok(()),
        }
    }
}

/// How somebody has held a task's work back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Paused,
    Stopped,
}

impl State {
    /// One that was overwritten by somebody who did not know of it counts too, and a close lifts
    /// no pause.
    pub fn halt(&self) -> Option<Halt> {
        let Self { brief, record, .. } = self;
        let has_lost = |status: String| {
            record.conflicts.iter().any(|it| it.field == Field::Status && it.value == status)
        };
        let outcome = brief.closure.as_ref().map(|end| end.outcome);
        if outcome == Some(Outcome::Stopped) || has_lost(closed_as(Outcome::Stopped)) {
            return Some(Halt::Stopped);
        }
        let is_over = brief.stage == Some(Stage::Landed) && outcome.is_some();
        let is_paused = has_lost(Status::Paused.to_string()) || (brief.paused && !is_over);
        is_paused.then_some(Halt::Paused)
    }

    /// As [`Brief::expect_status`], but a pause or a stop that was overwritten still counts.
    pub fn expect_status(
        &self,
        action: &'static str,
        allowed: &[Status],
        now: Timestamp,
    ) -> Result<(), Refusal> {
        match self.halt() {
            Some(Halt::Stopped) if allowed.contains(&Status::Closed) => Ok(()),
            Some(Halt::Stopped) => Err(Refusal::Transition { action, status: Status::Closed }),
            Some(Halt::Paused) if allowed.contains(&Status::Paused) => {
                self.brief.expect_unclosed(action)
            }
            _ => self.brief.expect_status(action, allowed, now),
        }
    }
}

fn closed_as(outcome: Outcome) -> String {
    format!("closed as {outcome}")
}

impl From<Shortfall> for Lack {
    fn from(shortfall: Shortfall) -> Self {
        match shortfall {
            Shortfall::Missing => Self::Missing,
            Shortfall::Failed => Self::Failed,
            Shortfall::Stale => Self::Stale,
            Shortfall::OtherCommand | Shortfall::Reported => Self::OtherCommand,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Closed {
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Unmet>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    /// Whether it is a heading's, and only follows from the tasks below that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
}

/// What a close rests on.
pub enum Proof {
    /// Every requirement, of at least one, was met by a run that main's rules accept.
    Verified,
    /// With each of main's checks that falls short, in words.
    Unverified(Vec<String>),
}

impl Closed {
    pub fn new(outcome: Outcome, summary: Option<String>) -> Self {
        Self { outcome, summary, waived: Vec::new(), unverified: Vec::new(), follows: false }
    }

    /// For work that is not given up. Only `limited` can be asked for; the rest is earned.
    pub fn decide(
        brief: &Brief,
        asked: Option<Outcome>,
        summary: Option<String>,
        unmet: Vec<Unmet>,
        proof: Proof,
    ) -> Result<Self, Refusal> {
        brief.expect_unclosed("close")?;
        Ok(match (asked, proof) {
            (Some(Outcome::Limited), _) => {
                let why = summary.as_deref().unwrap_or_default();
                limits::check_present("summary that a limited close needs", why)?;
                Self { waived: unmet, ..Self::new(Outcome::Limited, summary) }
            }
            _ if !unmet.is_empty() => return Err(Refusal::Unmet(unmet)),
            (_, Proof::Verified) => Self::new(Outcome::Verified, summary),
            (_, Proof::Unverified(unverified)) => {
                Self { unverified, ..Self::new(Outcome::Done, summary) }
            }
        })
    }
}

impl Closed {
    /// The close of work that has landed, and was tested or not.
    pub fn earned(is_tested: bool, unverified: Vec<String>) -> Self {
        let outcome =
            if is_tested && unverified.is_empty() { Outcome::Verified } else { Outcome::Done };
        Self { unverified, ..Self::new(outcome, None) }
    }
}

impl Kind for Closed {
    fn apply(self, state: &mut State, event: &Context) {
        let is_second = state.brief.closure.is_some() && state.has_landed_unseen(event);
        if is_second && self.outcome != Outcome::Stopped {
            return;
        }
        // It may have been paused or stopped by somebody whom it has not heard.
        if self.follows && (state.halt().is_some() || state.brief.closure.is_some()) {
            return;
        }
        let Self { outcome, summary, waived, unverified, .. } = self;
        state.brief.stage.take_if(|stage| *stage != Stage::Landed);
        state.set(Field::Status, closed_as(outcome), event);
        state.settle(Field::Claim);
        state.record.settle_waits(event);
        (state.brief.stuck, state.brief.is_declined) = (None, false);
        state.brief.failures.clear();
        let mut late = false;
        if let Some(claim) = state.brief.claim.take() {
            let is_holder = claim.holder.is_same_worker(event.actor);
            // Another's lapsed claim is nobody's business; one's own means that the work ran late.
            late = is_holder != (event.at < claim.expires_at);
            if late {
                let lost = Conflict::new(Field::Claim, "closed without holding the claim", event);
                state.record.conflicts.push(lost);
            }
            // A closed task keeps its key, so that its branch can still find it.
            if let Some(binding) = claim.binding.filter(|_| is_holder || late) {
                state.brief.binding = Some(binding);
            }
        }
        let (actor, at) = (event.actor.clone(), event.at);
        state.brief.closure =
            Some(Box::new(Closure { outcome, summary, waived, unverified, late, actor, at }));
    }

    fn describe(&self) -> String {
        match &self.summary {
            Some(summary) => format!("{}: {summary}", self.outcome),
            None => self.outcome.to_string(),
        }
    }

    fn prose(&self) -> Vec<&str> {
        self.summary.as_deref().into_iter().collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paused {}

impl Kind for Paused {
    fn apply(self, state: &mut State, event: &Context) {
        state.set(Field::Status, Status::Paused, event);
        state.brief.closure = None;
        state.brief.paused = true;
        if let Some(claim) = &mut state.brief.claim {
            claim.is_paused = true;
        }
    }

    fn describe(&self) -> String {
        String::new()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resumed {}

impl Kind for Resumed {
    fn apply(self, state: &mut State, event: &Context) {
        state.set(Field::Status, Status::Active, event);
        let brief = &mut state.brief;
        brief.closure = None;
        brief.paused = false;
        match brief.claim.as_mut().filter(|claim| event.at < claim.expires_at) {
            Some(claim) => claim.is_paused = false,
            None => brief.started = true,
        }
    }

    fn describe(&self) -> String {
        String::new()
    }
}

/// Back to `active` if the task is bound, else to `open`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reopened {
    /// It goes back to `open` in any case, since nobody is at work on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub queued: bool,
    /// As in [`Closed`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    /// The landing that main has lost. It counts once, and opens only a task that says it has landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted: Option<CommitId>,
}

impl Kind for Reopened {
    fn apply(self, state: &mut State, event: &Context) {
        let is_automatic = self.follows || self.reverted.is_some();
        let is_moot = self.reverted.is_some_and(|landing| {
            !state.record.reverted.insert(landing) || state.brief.stage != Some(Stage::Landed)
        });
        if is_moot || (is_automatic && state.halt().is_some()) {
            return;
        }
        let brief = &mut state.brief;
        brief.closure = None;
        brief.paused = false;
        brief.started = brief.binding.is_some() && !self.queued;
        brief.stage = None;
        state.set(Field::Status, state.brief.own_status(), event);
        state.settle(Field::Claim);
    }

    fn describe(&self) -> String {
        String::new()
    }
}

/// A task above this one was paused or stopped while this one was under `parent`. A move that has
/// not seen this event does not take it out from under that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    pub parent: TaskId,
}

impl Kind for Held {
    fn apply(self, state: &mut State, event: &Context) {
        let held = &mut state.record.held_under;
        held.retain(|&id, &mut parent| parent != self.parent || !(event.has_seen)(id));
        held.insert(event.id, self.parent);
    }

    fn describe(&self) -> String {
        format!("under {}", self.parent.short())
    }
}

impl Closure {
    pub(crate) fn waives_finding(&self, id: EventId) -> bool {
        self.waived.contains(&Unmet::Finding { id })
    }
}
