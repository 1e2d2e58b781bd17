//! What a review found, and what became of it.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{Actor, EventId, Refusal, State, Timestamp, limits};

/// A review finding. While it is open, the task cannot close plainly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The event that recorded it.
    pub id: EventId,
    /// What was found.
    pub text: String,
    /// `None` while it is open.
    pub resolution: Option<Resolution>,
    /// The reason for the resolution.
    pub why: Option<String>,
    /// Who found it.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
}

/// What became of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resolution {
    /// It was put right.
    Fixed,
    /// It needs no change.
    Dismissed,
    /// It is left for later.
    Deferred,
}

display_as_json!(Resolution);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub text: String,
}

impl Kind for Found {
    fn apply(self, state: &mut State, event: &Context) {
        let (id, actor, at) = (event.id, event.actor.clone(), event.at);
        let finding = Finding { id, text: self.text, resolution: None, why: None, actor, at };
        state.record.findings.push(finding);
    }

    fn describe(&self) -> String {
        self.text.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("finding", &self.text)
    }

    fn prose(&self) -> Vec<&str> {
        vec![&self.text]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    pub finding: EventId,
    pub resolution: Resolution,
    pub why: String,
}

impl Resolved {
    /// A deferred finding can still be fixed or dismissed.
    pub fn decide(finding: &Finding, resolution: Resolution, why: &str) -> Result<Self, Refusal> {
        match finding.resolution {
            Some(old) if old != Resolution::Deferred || old == resolution => {
                Err(Refusal::Settled { what: "finding", state: "resolved" })
            }
            _ => Ok(Self { finding: finding.id, resolution, why: why.into() }),
        }
    }
}

impl Kind for Resolved {
    fn apply(self, state: &mut State, _: &Context) {
        let findings = &mut state.record.findings;
        if let Some(finding) = state.positions.findings.find(findings, &self.finding, |f| f.id) {
            finding.resolution = Some(self.resolution);
            finding.why = Some(self.why);
        }
    }

    fn describe(&self) -> String {
        format!("{} {}: {}", self.finding.short(), self.resolution, self.why)
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("reason", &self.why)
    }

    fn prose(&self) -> Vec<&str> {
        vec![&self.why]
    }
}
