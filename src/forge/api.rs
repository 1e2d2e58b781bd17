//! What the hosts' APIs have in common: JSON, and the ways in which a request can fail.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Fault;
use crate::model::{Timestamp, secrets, text};
use crate::os::Cancellation;
use crate::{Error, Result, git};

/// A longer wait for a rate limit is left to the caller.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MOST_PAUSES: usize = 3;
const TRY_LATER: &str = "nothing is lost; run the command again later";

pub struct Reply {
    pub status: u16,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// How requests get to a host.
pub trait Transport {
    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply>;

    /// What to do if the host does not know the user.
    fn login_hint(&self) -> &'static str;
}

pub struct Api<T> {
    pub transport: T,
    pub host: String,
    pub cancellation: Cancellation,
}

pub fn unreachable(host: &str, why: impl ToString) -> Error {
    let reason = format!("cannot be reached: {}", fit_to_show(&why.to_string()));
    Fault::Forge { host: host.into(), reason, hint: TRY_LATER }.into()
}

fn fit_to_show(said: &str) -> String {
    text::headline(&secrets::mask(said), 300)
}

/// The status and the words with which the host has refused one request.
pub fn refusal(error: &Error) -> Option<(u16, &str)> {
    match error.fault() {
        Fault::ForgeRefused { status, reason, .. } => Some((*status, reason)),
        _ => None,
    }
}

/// `None` if the host says that there is no such thing, or none for this user to see.
pub fn if_shown<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if matches!(refusal(&error), Some((403..=405, _))) => Ok(None),
        answer => answer.map(Some),
    }
}

impl<T: Transport> Api<T> {
    /// A reply that says that it went well.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut pauses = 0;
        loop {
            if self.cancellation.is_cancelled() {
                return Err(git::Error::Cancelled.into());
            }
            let reply = self.transport.send(method, path, body)?;
            tracing::debug!(status = reply.status, "{method} {path}");
            let pause = reply.number("retry-after").map(Duration::from_secs);
            match (reply.status, pause) {
                (200..300, _) => return Ok(reply),
                (403 | 429, Some(pause)) if pause <= LONGEST_PAUSE && pauses < MOST_PAUSES => {
                    self.cancellation.sleep(pause);
                    pauses += 1;
                }
                _ => return Err(self.failure(&reply)),
            }
        }
    }

    pub fn get<R: DeserializeOwned>(&self, path: &str) -> Result<R> {
        self.read(&self.call("GET", path, None)?)
    }

    pub fn read<R: DeserializeOwned>(&self, reply: &Reply) -> Result<R> {
        serde_json::from_slice(&reply.body).map_err(|error| self.garbled(error))
    }

    pub fn garbled(&self, why: impl ToString) -> Error {
        self.fault(
            format!("gave an answer that cannot be read: {}", fit_to_show(&why.to_string())),
            "check that workit.forge names the right kind of host, and workit.forge.url if it is set",
        )
    }

    pub fn refused(&self, status: u16, said: &str) -> Error {
        Fault::ForgeRefused { host: self.host.clone(), status, reason: fit_to_show(said) }.into()
    }

    pub fn rate_limited(&self, reply: &Reply) -> Error {
        let reset = reply.number("x-ratelimit-reset").and_then(|it| i64::try_from(it).ok());
        let end = match (reply.number("retry-after"), reset) {
            (Some(seconds), _) => format!(" for {seconds} seconds"),
            (_, Some(at)) => format!(" until {}", Timestamp::from_millis(at.saturating_mul(1000))),
            _ => String::new(),
        };
        self.fault(format!("has put a rate limit on your account{end}"), TRY_LATER)
    }

    fn fault(&self, reason: String, hint: &'static str) -> Error {
        Fault::Forge { host: self.host.clone(), reason, hint }.into()
    }

    fn failure(&self, reply: &Reply) -> Error {
        let json = serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        let status = reply.status;
        let said = json["message"].as_str().filter(|it| !it.is_empty());
        let said = said.map_or_else(|| format!("HTTP {status}"), String::from);
        match status {
            // Its words may quote the token.
            401 => self.fault(
                "does not accept your login, which may have expired".into(),
                self.transport.login_hint(),
            ),
            429 => self.rate_limited(reply),
            403 if said.to_lowercase().contains("rate limit") => self.rate_limited(reply),
            400..500 => self.refused(status, &said),
            // A token must not follow it.
            300..400 => self.fault(
                "says that the repository is at another address".into(),
                "give that to `git remote set-url`, or set workit.forge.url",
            ),
            _ => self.fault(format!("has an API that is down: {}", fit_to_show(&said)), TRY_LATER),
        }
    }
}

impl Reply {
    pub fn number(&self, header: &str) -> Option<u64> {
        self.headers.get(header)?.trim().parse().ok()
    }
}
