//! Turns: one request to an agent and its result. Each session of a task has its own sequence.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::attempt::{Attempt, Role, Usage};
use super::change::{Context, Kind};
use super::id::parse_uuid;
use super::{Refusal, State, Timestamp, limits};

/// One request to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Turn {
    /// The native id if there is one, else a UUID.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The host's own id for the turn.
    pub native_id: Option<String>,
    /// The session that it belongs to.
    pub session: Option<String>,
    /// What was asked.
    pub request: Option<String>,
    /// When it began.
    pub started_at: Timestamp,
    /// `None` while it is open.
    pub result: Option<TurnResult>,
    /// If `run` gave it: how its agent ended, and what that took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnResult {
    /// In a word.
    pub status: TurnStatus,
    /// In a sentence.
    pub summary: String,
    /// When.
    pub at: Timestamp,
}

/// How a turn ended, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnStatus {
    /// The request was met.
    Completed,
    /// It was not.
    Failed,
    /// The agent is waiting for a person.
    NeedsInput,
    /// The next turn began first. Callers cannot report this.
    Interrupted,
}

display_as_json!(TurnStatus);

impl Turn {
    pub(crate) fn status(&self) -> Option<TurnStatus> {
        self.result.as_ref().map(|result| result.status)
    }
}

fn stale(reason: impl Into<String>) -> Refusal {
    Refusal::StaleTurn { reason: reason.into() }
}

/// A UUID folds to lower case.
pub fn normalise(reference: &str) -> String {
    parse_uuid(reference.trim()).map_or_else(|| reference.trim().into(), |uuid| uuid.to_string())
}

fn v7(native_id: &Option<String>) -> Option<Uuid> {
    parse_uuid(native_id.as_ref()?).filter(|uuid| uuid.get_version_num() == 7)
}

impl State {
    /// The turns of one session, newest first.
    pub fn turns_of(&self, session: &Option<String>) -> impl Iterator<Item = &Turn> + Clone {
        self.record.turns.iter().rev().filter(move |turn| turn.session == *session)
    }

    pub(super) fn turn_mut(
        &mut self,
        session: &Option<String>,
        reference: &str,
    ) -> Option<&mut Turn> {
        let key = (session.clone(), reference.to_owned());
        let key_of = |turn: &Turn| (turn.session.clone(), turn.reference.clone());
        self.positions.turns.find(&mut self.record.turns, &key, key_of)
    }

    fn latest_turn_mut(&mut self, session: &Option<String>) -> Option<&mut Turn> {
        self.positions
            .latest_turns
            .find(&mut self.record.turns, session, |turn| turn.session.clone())
    }

    fn show_latest_turn(&mut self) {
        // How a reviewer fares says nothing of the work.
        let is_review =
            |turn: &Turn| turn.attempt.as_ref().is_some_and(|it| it.role == Role::Reviewer);
        let latest = self.record.turns.iter().rfind(|turn| !is_review(turn)).cloned().map(Box::new);
        self.brief.is_answered &= latest == self.brief.turn;
        self.brief.turn = latest;
    }

    /// A submission shows that somebody has gone on from a turn that failed. One that `is_new` can
    /// answer its question too.
    pub(super) fn note_submission(&mut self, event: &Context, is_new: bool) {
        let status = self.brief.turn.as_deref().and_then(Turn::status);
        self.brief.is_answered |= status == Some(TurnStatus::Failed);
        if is_new {
            self.note_reply(event, false);
        }
    }

    /// A note or a decision from anyone but the asker answers the latest turn's question.
    pub(super) fn note_reply(&mut self, event: &Context, is_explicit: bool) {
        let Some(turn) = self.brief.turn.as_deref() else { return };
        let is_asker = match &turn.session {
            Some(_) => turn.session == event.actor.session,
            None => self.record.trail.is_worker(event.actor),
        };
        let has_seen_it = || self.record.waits_in.iter().all(|&id| (event.has_seen)(id));
        self.brief.is_answered |= match turn.status() {
            _ if self.brief.is_answered => true,
            Some(TurnStatus::NeedsInput) => (is_explicit || !is_asker) && has_seen_it(),
            Some(TurnStatus::Failed) => is_explicit,
            _ => false,
        };
    }

    /// A task that goes back to the queue waits no more for the session that failed or died.
    pub(super) fn note_release(&mut self) {
        let status = self.brief.turn.as_deref().map(Turn::status);
        self.brief.is_answered |= matches!(status, Some(None | Some(TurnStatus::Failed)));
    }
}

/// The start of a turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewTurn {
    /// The caller's UUID for the turn, which makes a repeat harmless.
    pub reference: Option<String>,
    /// The host's own id for the turn, which then is its ref.
    pub native_id: Option<String>,
    /// What was asked.
    pub request: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnStarted {
    #[serde(rename = "ref")]
    pub reference: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// It is an attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

impl TurnStarted {
    /// Settles the turn's ref: the native id, else the caller's UUID, else `fresh`.
    pub fn new(turn: &NewTurn, fresh: Uuid) -> Result<Self, Refusal> {
        let native_id = turn.native_id.as_deref().map(normalise);
        let reference = match (turn.reference.as_deref().map(normalise), &native_id) {
            (Some(given), Some(native)) if given != *native => {
                return Err(Refusal::TurnRef { reason: "must equal its native id" });
            }
            (_, Some(native)) => native.clone(),
            (Some(given), None) if parse_uuid(&given).is_some() => given,
            (Some(_), None) => {
                return Err(Refusal::TurnRef { reason: "must be a UUID unless it is a native id" });
            }
            (None, None) => fresh.to_string(),
        };
        let request = turn.request.clone().filter(|request| !request.trim().is_empty());
        let started = Self { reference, native_id, request, role: None };
        started.check()?;
        Ok(started)
    }

    /// `None` for a repeat of the open turn's start that adds nothing.
    pub fn decide(self, state: &State, session: &Option<String>) -> Result<Option<Self>, Refusal> {
        state.brief.expect_unclosed("start a turn on")?;
        let turns = state.turns_of(session);
        let name = &self.reference;
        match turns.clone().find(|turn| turn.reference == *name) {
            Some(turn) if turn.result.is_some() => {
                Err(stale(format!("turn {name} has already ended")))
            }
            Some(turn) if turn.native_id != self.native_id => {
                Err(stale(format!("turn {name} began with another native id")))
            }
            Some(turn) => match (&turn.request, &self.request) {
                (None, Some(_)) => Ok(Some(self)),
                (Some(old), Some(new)) if old != new => {
                    Err(stale(format!("turn {name} began with another request")))
                }
                _ => Ok(None),
            },
            None => match (v7(&self.native_id), turns.filter_map(|turn| v7(&turn.native_id)).max())
            {
                (Some(new), Some(newest)) if new < newest => {
                    Err(stale(format!("turn {name} is older than turn {newest}")))
                }
                _ => Ok(Some(self)),
            },
        }
    }
}

impl Kind for TurnStarted {
    fn apply(self, state: &mut State, event: &Context) {
        let Self { reference, native_id, request, role } = self;
        let session = event.actor.session.clone();
        if let Some(turn) = state.turn_mut(&session, &reference) {
            turn.request = turn.request.take().or(request);
        } else {
            let mut started_at = event.at;
            if let Some(last) = state.latest_turn_mut(&session) {
                let ended = last.result.get_or_insert_with(|| TurnResult {
                    status: TurnStatus::Interrupted,
                    summary: "A new turn began before this one ended.".into(),
                    at: event.at.max(last.started_at),
                });
                started_at = started_at.max(ended.at);
            }
            let attempt = role.map(|role| Attempt { role, exit: None, usage: Usage::default() });
            let turn =
                Turn { reference, native_id, session, request, started_at, result: None, attempt };
            state.record.turns.push(turn);
        }
        state.show_latest_turn();
    }

    fn describe(&self) -> String {
        self.request.clone().unwrap_or_default()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_name("turn's ref", &self.reference)?;
        limits::check_chars(
            "request",
            self.request.as_deref().unwrap_or_default(),
            limits::REQUEST_CHARS,
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnFinished {
    #[serde(rename = "ref")]
    pub reference: String,
    pub status: TurnStatus,
    pub summary: String,
}

impl TurnFinished {
    /// `None` for a repeat of the latest turn's result.
    pub fn decide(
        state: &State,
        session: &Option<String>,
        reference: Option<&str>,
        status: TurnStatus,
        summary: &str,
    ) -> Result<Option<Self>, Refusal> {
        let mut turns = state.turns_of(session);
        let latest =
            turns.next().ok_or_else(|| stale("no turn has been started in this session"))?;
        let follows_interruption =
            turns.next().and_then(Turn::status) == Some(TurnStatus::Interrupted);
        let name = &latest.reference;
        if let Some(given) = reference.map(normalise).filter(|given| given != name) {
            return Err(stale(format!("turn {given} is not the latest turn, which is {name}")));
        }
        match &latest.result {
            Some(result) if result.status == status && result.summary == summary => Ok(None),
            Some(_) => Err(stale(format!("turn {name} already has another result"))),
            // The result may be the late one of the turn that was interrupted.
            None if follows_interruption && reference.is_none() => Err(stale(format!(
                "the turn before was interrupted, so name the one that ends: --ref {name}"
            ))),
            None => Ok(Some(Self { reference: name.clone(), status, summary: summary.into() })),
        }
    }
}

impl Kind for TurnFinished {
    fn apply(self, state: &mut State, event: &Context) {
        let Some(turn) = state.turn_mut(&event.actor.session, &self.reference) else { return };
        // After a merge a turn may already count as interrupted. Its end then keeps that time.
        let at = turn.result.as_ref().map_or(event.at.max(turn.started_at), |ended| ended.at);
        turn.result = Some(TurnResult { status: self.status, summary: self.summary, at });
        if self.status == TurnStatus::NeedsInput {
            state.record.begin_wait(event);
        }
        state.show_latest_turn();
    }

    fn describe(&self) -> String {
        format!("{}: {}", self.status, self.summary)
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("summary", &self.summary)?;
        limits::check_chars("summary", &self.summary, limits::SUMMARY_CHARS)
    }
}
