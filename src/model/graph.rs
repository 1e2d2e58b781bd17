//! The order of a log's events, and the fold over it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::{Change, EventId, State, StoredEvent};

/// One commit of a log.
#[derive(Clone, Debug)]
pub struct EventNode {
    /// Positions of earlier nodes.
    pub parents: Vec<usize>,
    /// A merge holds none.
    pub event: Option<StoredEvent>,
}

/// A graph of events in which parents come before their children.
#[derive(Debug)]
pub struct EventGraph {
    nodes: Vec<EventNode>,
    /// For each node, the latest clock among it and its ancestors.
    clocks: Vec<i64>,
    /// The copy of each event that counts, in folding order.
    order: Vec<usize>,
}

impl EventGraph {
    /// An event's clock is `max(its at, the latest clock among its ancestors + 1 ms)`, so cause
    /// comes before effect whatever the wall clocks say. Events fold in `(clock, id)` order, and
    /// an id met twice counts once, as the copy with the lowest `(clock, JSON)`.
    pub fn new(nodes: Vec<EventNode>) -> Self {
        let mut clocks: Vec<i64> = Vec::with_capacity(nodes.len());
        for node in &nodes {
            let inherited = node.parents.iter().map(|&p| clocks[p]).max().unwrap_or(i64::MIN);
            let own = node.event.as_ref().map(|event| event.at.millis().max(inherited + 1));
            clocks.push(own.unwrap_or(inherited));
        }
        let events =
            nodes.iter().enumerate().filter_map(|(n, node)| Some((n, node.event.as_ref()?)));
        let mut events: Vec<_> = events.collect();
        events.sort_by_key(|&(n, event)| (clocks[n], event.id, event.json()));
        let mut seen = HashSet::with_capacity(events.len());
        let order =
            events.iter().filter(|(_, event)| seen.insert(event.id)).map(|&(n, _)| n).collect();
        Self { nodes, clocks, order }
    }

    pub fn nodes(&self) -> &[EventNode] {
        &self.nodes
    }

    /// Each event once, oldest first, with the position of its node.
    pub fn events(&self) -> impl DoubleEndedIterator<Item = (usize, &StoredEvent)> {
        self.order.iter().filter_map(|&n| Some((n, self.nodes[n].event.as_ref()?)))
    }

    pub fn find(&self, id: EventId) -> Option<(usize, &StoredEvent)> {
        self.events().find(|(_, event)| event.id == id)
    }

    /// The events that a redaction names.
    pub fn redacted(&self) -> impl Iterator<Item = EventId> {
        let redactions = self.events().filter(|(_, event)| event.kind() == "redacted");
        redactions.filter_map(|(_, event)| match event.change()? {
            Change::Redacted(redaction) => Some(redaction.event),
            _ => None,
        })
    }

    /// The law of convergence: the state depends only on the events and on which of them had seen
    /// which. Clones that hold the same events agree, however they merged their way there.
    pub fn fold(&self) -> State {
        self.fold_showing(|_, _| {})
    }

    /// As [`Self::fold`]. `show` sees each event, with the state that it is about to change.
    pub fn fold_showing(&self, mut show: impl FnMut(&StoredEvent, &State)) -> State {
        let mut state = State::default();
        state.record.redacted = self.redacted().collect();
        let is_linear = self.nodes.iter().all(|node| node.parents.len() < 2);
        let (mut clocks, dead_ends) = (HashMap::new(), RefCell::new(HashMap::new()));
        for (n, event) in self.events() {
            let has_seen = |earlier| {
                if is_linear {
                    return true;
                }
                let Some(&clock) = clocks.get(&earlier) else { return false };
                // What does not lead to an event never will, so a long side is walked once.
                let mut visited = dead_ends.borrow_mut().remove(&earlier).unwrap_or_default();
                let is_reached = self.reaches(n, earlier, clock, &mut visited);
                if !is_reached {
                    dead_ends.borrow_mut().insert(earlier, visited);
                }
                is_reached
            };
            show(event, &state);
            state.fold(event, self.clocks[n], &has_seen);
            if !is_linear {
                clocks.insert(event.id, self.clocks[n]);
            }
        }
        state
    }

    /// Whether a copy of `target` is an ancestor of `start`. None lies below the target's clock.
    fn reaches(
        &self,
        start: usize,
        target: EventId,
        clock: i64,
        visited: &mut HashSet<usize>,
    ) -> bool {
        let mut pending = vec![start];
        while let Some(n) = pending.pop() {
            let node = &self.nodes[n];
            if node.event.as_ref().is_some_and(|event| event.id == target) {
                return true;
            }
            let parents = node.parents.iter().copied();
            pending.extend(parents.filter(|&p| self.clocks[p] >= clock && visited.insert(p)));
        }
        false
    }
}
