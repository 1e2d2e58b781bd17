//! Who wrote an event.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CheckoutId;

/// Git's identity, plus what tells one agent of that person from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Actor {
    /// The author's name.
    pub name: String,
    /// The author's email address.
    pub email: String,
    /// The program that hosts the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The host's session, which owns a sequence of turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// One agent within the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The checkout in which the event was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<CheckoutId>,
    /// The tool that the event was imported from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The kind of host, such as `github`, if it was done on a pull request's page. `name` is then
    /// the user's name there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forge: Option<String>,
}

impl Actor {
    /// Whether nothing says that it is an agent.
    pub(crate) fn is_person(&self) -> bool {
        [&self.host, &self.session, &self.agent, &self.source].iter().all(|it| it.is_none())
    }

    /// Whether both are the same agent of one session, in any checkout.
    pub(crate) fn is_same_session(&self, other: &Actor) -> bool {
        match self.session {
            Some(_) => {
                Self { checkout: other.checkout.clone(), ..self.clone() }.is_same_worker(other)
            }
            None => self.is_same_worker(other),
        }
    }

    /// Whether both are the same agent in the same checkout, which is what holds a claim.
    pub(crate) fn is_same_worker(&self, other: &Actor) -> bool {
        self.email.eq_ignore_ascii_case(&other.email)
            && (&self.session, &self.agent, &self.checkout)
                == (&other.session, &other.agent, &other.checkout)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = [&self.name, &self.email].into_iter().find(|text| !text.is_empty());
        f.write_str(name.map_or("unknown", String::as_str))?;
        match self.agent.as_ref().or(self.session.as_ref()) {
            Some(agent) => write!(f, " ({agent})"),
            None => Ok(()),
        }
    }
}
