//! Where things are in a task's lists, so that a fold does not search a list for each event.

use std::collections::HashMap;
use std::hash::Hash;

use super::EventId;

/// They are no part of a snapshot: each catches up with its list when it is next asked.
#[derive(Clone, Debug, Default)]
pub struct Positions {
    /// By session and ref.
    pub turns: ByKey<(Option<String>, String)>,
    /// By session.
    pub latest_turns: ByKey<Option<String>>,
    pub findings: ByKey<EventId>,
    pub decisions: ByKey<EventId>,
    pub approvals: ByKey<EventId>,
    pub blockers: ByKey<String>,
}

/// For a list that only grows.
#[derive(Clone, Debug)]
pub struct ByKey<K> {
    positions: HashMap<K, usize>,
    seen: usize,
}

impl<K> Default for ByKey<K> {
    fn default() -> Self {
        Self { positions: HashMap::new(), seen: 0 }
    }
}

impl<K: Eq + Hash> ByKey<K> {
    /// The last of `items` that has `key`.
    pub fn find<'a, T>(
        &mut self,
        items: &'a mut [T],
        key: &K,
        key_of: impl Fn(&T) -> K,
    ) -> Option<&'a mut T> {
        self.positions.extend(items[self.seen..].iter().map(key_of).zip(self.seen..));
        self.seen = items.len();
        items.get_mut(*self.positions.get(key)?)
    }
}
