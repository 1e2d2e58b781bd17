//! The few refs that lie over the settled many: loose files, or the newest tables of a reftable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Listing, Moved, RefTarget};
use crate::git::{Result, parse_oid};

/// Each name has its id in hex, an empty text if it is broken, or `None` if it is deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recent(BTreeMap<String, Option<String>>);

impl Recent {
    pub fn new(refs: impl IntoIterator<Item = (String, Option<RefTarget>)>) -> Self {
        let hex = |target: RefTarget| target.id().map(|id| id.to_string()).unwrap_or_default();
        Self(refs.into_iter().map(|(name, target)| (name, target.map(hex))).collect())
    }

    pub fn listing(&self, hash: gix::hash::Kind) -> Listing {
        self.0.iter().filter_map(|(name, hex)| Some((name.clone(), target(hash, hex)?))).collect()
    }

    /// What has moved, given that the refs below have not. `below` reads one of those.
    pub fn moved_since(
        &self,
        since: &Self,
        hash: gix::hash::Kind,
        below: impl Fn(&str) -> Result<Option<RefTarget>>,
    ) -> Result<Moved> {
        let changed = self.0.iter().filter(|(name, hex)| since.0.get(*name) != Some(hex));
        let mut moved: Vec<_> =
            changed.map(|(name, hex)| (name.clone(), target(hash, hex))).collect();
        for name in since.0.keys().filter(|name| !self.0.contains_key(*name)) {
            moved.push((name.clone(), below(name)?));
        }
        Ok(Moved::Only(moved))
    }
}

fn target(hash: gix::hash::Kind, hex: &Option<String>) -> Option<RefTarget> {
    hex.as_ref().map(|hex| RefTarget::of(parse_oid(hash, hex)))
}
