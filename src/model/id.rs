//! The names of tasks, events, commits and checkouts.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// Text that is not a UUID.
#[derive(Debug, thiserror::Error)]
#[error("not a UUID")]
#[non_exhaustive]
pub struct InvalidId;

macro_rules! uuid_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Uuid);

        impl $name {
            /// The first eight digits, as shown to people.
            pub fn short(&self) -> String {
                format!("{:08x}", self.0.as_fields().0)
            }

            pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
                Self(Uuid::from_bytes(bytes))
            }

            pub(crate) fn as_bytes(&self) -> &[u8; 16] {
                self.0.as_bytes()
            }

            /// The id that every clone derives from the same `parts`.
            pub(crate) fn derive(parts: &[&[u8]]) -> Self {
                Self(hash_to_uuid(parts))
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                parse_uuid(text).map(Self).ok_or(InvalidId)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

uuid_id! {
    /// A task's name: the last part of `refs/workit/tasks/<id>`.
    TaskId
}

uuid_id! {
    /// An event's identity, which outlives any rewriting of its commit.
    EventId
}

/// Accepts the hyphenated form only, in either case.
pub(super) fn parse_uuid(text: &str) -> Option<Uuid> {
    Uuid::try_parse(text).ok().filter(|_| text.len() == 36)
}

fn hash_to_uuid(parts: &[&[u8]]) -> Uuid {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&hasher.finalize()[..16]);
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

/// The start of a task's, an event's or a commit's id, as someone typed it: at least four digits,
/// in either case, with or without hyphens.
#[derive(Clone, Debug)]
pub struct IdPrefix(String);

impl IdPrefix {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.replace('-', "").to_ascii_lowercase();
        let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hex && digits.len() >= 4).then_some(Self(digits))
    }

    pub fn matches(&self, id: &impl fmt::Display) -> bool {
        id.to_string().replace('-', "").starts_with(&self.0)
    }

    /// The UUIDs that it matches, unless it is too long for one.
    pub fn uuids(&self) -> Option<RangeInclusive<[u8; 16]>> {
        let digits = Some(&self.0).filter(|digits| digits.len() <= 32)?;
        let number = |hex: String| u128::from_str_radix(&hex, 16).ok().map(u128::to_be_bytes);
        Some(number(format!("{digits:0<32}"))?..=number(format!("{digits:f<32}"))?)
    }
}

/// A commit's full id in hexadecimal. A task's tip commit is its revision.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommitId(String);

impl CommitId {
    pub(crate) fn new(hex: impl ToString) -> Self {
        Self(hex.to_string())
    }

    /// All the digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first eight digits, as shown to people.
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The random name that a checkout takes at its first write.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckoutId(String);

impl CheckoutId {
    pub(crate) fn from_random(uuid: Uuid) -> Self {
        Self(format!("{:016x}", uuid.as_u64_pair().1))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        (text.len() == 16 && text.bytes().all(|b| b.is_ascii_hexdigit())).then(|| Self(text.into()))
    }
}

impl fmt::Display for CheckoutId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
