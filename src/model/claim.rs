//! Leases on tasks.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::binding::{Binding, Key};
use super::change::{Context, Kind};
use super::{Actor, Brief, Conflict, EventId, Field, Refusal, State, Timestamp};

/// A lease dated further ahead than this counts as lapsed, so a fast clock cannot hoard a task.
const CLOCK_TOLERANCE_MS: i64 = 5 * 60 * 1000;

/// A lease on a task, held by one actor in one checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Claim {
    /// The event that took it.
    pub id: EventId,
    /// Who holds it.
    pub holder: Actor,
    /// When it was taken or last renewed.
    pub at: Timestamp,
    /// When it lapses, unless the holder writes first.
    pub expires_at: Timestamp,
    /// Whether a push settled it across machines.
    pub remote: bool,
    // These two are for snapshots. In an answer, the task's branch and status say what they do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) binding: Option<Binding>,
    /// Whether the task was paused under the claim, which then no longer makes it active.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_paused: bool,
}

impl Claim {
    /// The earliest time on a reader's clock at which the lease counts.
    pub(crate) fn valid_from(&self) -> Timestamp {
        self.at.plus_millis(-CLOCK_TOLERANCE_MS)
    }

    pub(super) fn renew(&mut self, event: &Context) {
        if self.holder.is_same_worker(event.actor) && (self.at..self.expires_at).contains(&event.at)
        {
            self.expires_at = event.at.plus_millis(self.expires_at.millis() - self.at.millis());
            self.at = event.at;
        }
    }

    /// The same lease again. One that has lapsed was not settled on any remote since.
    pub(crate) fn renewal(&self, now: Timestamp) -> Claimed {
        Claimed {
            ttl_ms: self.expires_at.millis().abs_diff(self.at.millis()),
            key: self.binding.as_ref().map(|binding| binding.key.clone()),
            remote: self.remote && now < self.expires_at,
        }
    }

    pub(crate) fn refusal(&self) -> Refusal {
        Refusal::Claimed { holder: Box::new(self.holder.clone()), until: self.expires_at }
    }
}

impl Brief {
    /// The claim, unless it has lapsed.
    pub fn claim_at(&self, now: Timestamp) -> Option<&Claim> {
        self.claim.as_deref().filter(|claim| (claim.valid_from()..claim.expires_at).contains(&now))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claimed {
    pub ttl_ms: u64,
    /// The key that the task has for as long as the claim lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
}

impl Claimed {
    pub fn new(ttl: Duration, key: Option<Key>, remote: bool) -> Self {
        Self { ttl_ms: u64::try_from(ttl.as_millis()).unwrap_or(u64::MAX), key, remote }
    }

    /// The holder may claim again, which sets a new length and keeps the binding.
    pub fn decide(mut self, brief: &Brief, actor: &Actor, now: Timestamp) -> Result<Self, Refusal> {
        brief.expect_unclosed("claim")?;
        if let Some(claim) = brief.claim_at(now) {
            if !claim.holder.is_same_worker(actor) {
                return Err(claim.refusal());
            }
            self.key = self.key.or(claim.binding.as_ref().map(|binding| binding.key.clone()));
            self.remote |= claim.remote;
        }
        Ok(self)
    }
}

impl Kind for Claimed {
    fn apply(self, state: &mut State, event: &Context) {
        if state.brief.closure.is_some() {
            return;
        }
        let outranked = state.brief.claim.as_ref().is_some_and(|held| {
            held.remote && !self.remote && event.at < held.expires_at && !(event.has_seen)(held.id)
        });
        let holder = event.actor;
        if outranked {
            state.record.conflicts.push(Conflict::new(Field::Claim, holder, event));
            return;
        }
        state.set(Field::Claim, holder, event);
        state.note_help(event);
        state.record.last_run = holder.run().map(String::from);
        state.brief.claim = Some(Box::new(Claim {
            id: event.id,
            holder: holder.clone(),
            at: event.at,
            expires_at: event.at.plus_millis(i64::try_from(self.ttl_ms).unwrap_or(i64::MAX)),
            remote: self.remote,
            binding: self.key.map(|key| Binding::new(key, event)),
            is_paused: false,
        }));
    }

    fn describe(&self) -> String {
        format!("for {}", humantime::format_duration(Duration::from_millis(self.ttl_ms)))
    }
}

/// Ends one claim. Another that was taken meanwhile stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Released {
    pub claim: EventId,
}

impl Released {
    /// Nothing is to be written when there is no claim.
    pub fn decide(
        brief: &Brief,
        actor: &Actor,
        force: bool,
        now: Timestamp,
    ) -> Result<Option<Self>, Refusal> {
        match brief.claim_at(now) {
            Some(claim) if !force && !claim.holder.is_same_worker(actor) => Err(claim.refusal()),
            _ => Ok(brief.claim.as_ref().map(|claim| Self { claim: claim.id })),
        }
    }
}

impl Kind for Released {
    fn apply(self, state: &mut State, _: &Context) {
        if state.brief.claim.take_if(|claim| claim.id == self.claim).is_some() {
            state.settle(Field::Claim);
            state.note_release();
        }
        state.withdraw(Field::Claim, self.claim);
    }

    fn describe(&self) -> String {
        String::new()
    }
}
