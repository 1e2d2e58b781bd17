//! What was decided, and why.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{Actor, EventId, Refusal, State, Timestamp, limits};

/// A decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The event that recorded it.
    pub id: EventId,
    /// What was decided.
    pub text: String,
    /// The reason.
    pub why: Option<String>,
    /// Whether it was taken back.
    pub revoked: bool,
    /// Who decided.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decided {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Kind for Decided {
    fn apply(self, state: &mut State, event: &Context) {
        state.note_reply(event, false);
        let Self { text, why } = self;
        let (id, actor, at) = (event.id, event.actor.clone(), event.at);
        state.record.decisions.push(Decision { id, text, why, revoked: false, actor, at });
    }

    fn describe(&self) -> String {
        match &self.why {
            Some(why) => format!("{}\nwhy: {why}", self.text),
            None => self.text.clone(),
        }
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("decision", &self.text)
    }

    fn prose(&self) -> Vec<&str> {
        [&self.text].into_iter().chain(&self.why).map(String::as_str).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revoked {
    pub decision: EventId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Revoked {
    pub fn decide(decision: &Decision, why: Option<String>) -> Result<Self, Refusal> {
        if decision.revoked {
            return Err(Refusal::Settled { what: "decision", state: "revoked" });
        }
        Ok(Self { decision: decision.id, why })
    }
}

impl Kind for Revoked {
    fn apply(self, state: &mut State, _: &Context) {
        let decisions = &mut state.record.decisions;
        if let Some(decision) = state.positions.decisions.find(decisions, &self.decision, |d| d.id)
        {
            decision.revoked = true;
        }
    }

    fn describe(&self) -> String {
        format!("{} {}", self.decision.short(), self.why.as_deref().unwrap_or_default())
    }
}
