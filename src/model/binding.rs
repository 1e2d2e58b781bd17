//! Which checkout a task belongs to.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::{Brief, CheckoutId, Field, State, Timestamp};

/// What binds a task to a checkout. No branch name holds a colon, so the forms cannot collide.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    pub(crate) fn for_branch(name: &str) -> Self {
        Self(name.into())
    }

    /// The main branch is shared, so each person has a key of their own on it.
    pub(crate) fn for_main(name: &str, email: &str) -> Self {
        Self(format!("{name}:{}", email.to_lowercase()))
    }

    pub(crate) fn for_checkout(id: &CheckoutId) -> Self {
        Self(format!(":{id}"))
    }

    /// The TypeScript workit's key for a folder with no branch: `detached-` or `dir-`, and a hash.
    pub(crate) fn for_imported_folder(key: &str) -> Self {
        Self(format!(":{key}"))
    }

    /// The branch, unless the key is that of a detached or standalone checkout.
    pub fn branch(&self) -> Option<&str> {
        self.0.split(':').next().filter(|name| !name.is_empty())
    }

    /// The branch, unless that is main.
    pub(crate) fn own_branch(&self) -> Option<&str> {
        self.branch().filter(|branch| *branch == self.0)
    }

    pub(crate) fn is_mains(&self) -> bool {
        self.branch().is_some() && self.own_branch().is_none()
    }

    /// The branch, or else the whole key: what tasks are looked up by.
    pub(crate) fn lookup_name(&self) -> &str {
        self.branch().unwrap_or(&self.0)
    }

    /// The key as it is stored.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub key: Key,
    pub since: Timestamp,
    /// The email address of whoever bound it.
    pub by: String,
}

impl Binding {
    pub(super) fn new(key: Key, event: &Context) -> Self {
        Self { key, since: event.at, by: event.actor.email.to_lowercase() }
    }
}

impl Brief {
    /// The binding in force: a live claim's, else the task's own.
    pub fn binding_at(&self, now: Timestamp) -> Option<&Binding> {
        let claimed = self.claim_at(now).and_then(|claim| claim.binding.as_ref());
        claimed.or(self.binding.as_ref())
    }

    /// Its own binding, and its claim's, even if that has lapsed.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.binding.iter().chain(self.claim.iter().flat_map(|claim| &claim.binding))
    }

    fn drop_claim_binding(&mut self) {
        if let Some(claim) = &mut self.claim {
            claim.binding = None;
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bound {
    pub key: Key,
    /// It only keeps the binding of a claim that ends, so its writer is not thereby a worker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
}

impl Bound {
    pub fn to(key: &Key) -> Self {
        Self { key: key.clone(), kept: false }
    }

    pub fn keeping(binding: &Binding) -> Self {
        Self { key: binding.key.clone(), kept: true }
    }
}

impl Kind for Bound {
    fn apply(self, state: &mut State, event: &Context) {
        state.set(Field::Binding, &self.key, event);
        state.brief.drop_claim_binding();
        state.brief.binding = Some(Binding::new(self.key, event));
        state.brief.started = true;
    }

    fn describe(&self) -> String {
        self.key.branch().unwrap_or("a checkout with no branch").into()
    }
}

/// The branch was renamed. A binding that came with a claim still ends with that claim.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Renamed {
    pub from: Key,
    pub key: Key,
}

impl Kind for Renamed {
    fn apply(self, state: &mut State, event: &Context) {
        let Brief { binding, claim, .. } = &mut state.brief;
        let claimed = claim.as_mut().and_then(|claim| claim.binding.as_mut());
        for binding in binding.iter_mut().chain(claimed).filter(|b| b.key == self.from) {
            *binding = Binding::new(self.key.clone(), event);
        }
    }

    fn describe(&self) -> String {
        let name = |key: &Key| key.branch().unwrap_or("no branch").to_owned();
        format!("{} to {}", name(&self.from), name(&self.key))
    }
}

/// The task gave `key` up. A concurrent binding to another key stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unbound {
    pub key: Key,
}

impl Kind for Unbound {
    fn apply(self, state: &mut State, _: &Context) {
        let Brief { binding, claim, .. } = &mut state.brief;
        binding.take_if(|binding| binding.key == self.key);
        if let Some(claim) = claim {
            claim.binding.take_if(|binding| binding.key == self.key);
        }
    }

    fn describe(&self) -> String {
        self.key.branch().unwrap_or_default().into()
    }
}
