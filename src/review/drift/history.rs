//! HEAD's history, whose facts are worked out only as far back as they are asked for.

use std::collections::{BTreeSet, HashSet};

use super::cache::FactCache;
use super::facts::{self, Facts, Touch};
use crate::Result;
use crate::git::{LineRange, Node, Oid, Scratch, Topology, View, line_ranges};
use crate::store::Store;

/// The first batch of commits to diff. Each further one is twice the size, up to the second number.
const BATCHES: (usize, usize) = (256, 8192);

pub struct CodeHistory<'a> {
    store: &'a Store,
    view: View<'a>,
    pub topology: Topology,
    pub head: Node,
    facts: Vec<Option<Facts>>,
    /// For each commit, a bit for each path that it touches; all of them until that is known.
    filters: Vec<u64>,
    cache: FactCache<'a>,
    batch: usize,
    scratch: Option<Scratch>,
}

/// The commits that last changed a spec's content, and the names that it has had since.
#[derive(Default)]
pub struct Versions {
    pub commits: BTreeSet<Node>,
    pub paths: BTreeSet<Vec<u8>>,
}

impl<'a> CodeHistory<'a> {
    pub fn load(store: &'a Store, view: View<'a>, head: Oid) -> Result<Self> {
        let mut cache = FactCache::load(store, view);
        let topology = Topology::from_parents(head, |id| match cache.old.parents.remove(&id) {
            Some(parents) => Ok(parents),
            None => view
                .commit(id)
                .map(|commit| cache.new.parents.entry(id).or_insert(commit.parents).clone()),
        })?;
        let (head, facts) = (topology.node(head)?, vec![None; topology.len()]);
        Ok(Self {
            filters: vec![u64::MAX; topology.len()],
            store,
            view,
            topology,
            head,
            facts,
            cache,
            batch: BATCHES.0,
            scratch: None,
        })
    }

    pub fn save(self) {
        self.cache.save();
    }

    /// The facts of a commit that [`Self::ensure`] was given.
    pub fn facts(&self, node: Node) -> &Facts {
        self.facts[node].as_ref().expect("the caller ensured them")
    }

    fn is_known(&mut self, node: Node) -> bool {
        if self.facts[node].is_none()
            && let Some(facts) = self.cache.take_facts(self.topology.id(node))
        {
            self.learn(node, facts);
        }
        self.facts[node].is_some()
    }

    fn learn(&mut self, node: Node, facts: Facts) {
        self.filters[node] =
            facts.touches.iter().fold(0, |filter, touch| filter | bit(&touch.new.path));
        self.facts[node] = Some(facts);
    }

    pub fn ensure(&mut self, nodes: impl IntoIterator<Item = Node>) -> Result<()> {
        let missing: Vec<_> = nodes.into_iter().filter(|&node| !self.is_known(node)).collect();
        for nodes in missing.chunks(BATCHES.1) {
            let ids: Vec<_> = nodes.iter().map(|&node| self.topology.id(node)).collect();
            for ((&node, id), facts) in
                nodes.iter().zip(&ids).zip(facts::read(self.view, &self.store.repo().git, &ids)?)
            {
                self.cache.add_facts(*id, &facts);
                self.learn(node, facts);
            }
        }
        Ok(())
    }

    /// Ensures `start`, and with it the commits that a walk from there is likely to ask for next.
    fn ensure_from(&mut self, start: Node) -> Result<()> {
        if self.is_known(start) {
            return Ok(());
        }
        let (mut batch, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(node) = pending.pop().filter(|_| batch.len() < self.batch) {
            if !self.is_known(node) && batch.insert(node) {
                pending.extend(self.topology.parents(node).rev());
            }
        }
        self.batch = BATCHES.1.min(self.batch * 2);
        self.ensure(batch)
    }

    /// Follows the file's content back from HEAD, across renames and down the side of each merge
    /// that it came from. Where both sides edited it, each side has a version.
    pub fn versions(&mut self, path: &[u8]) -> Result<Versions> {
        let mut versions = Versions::default();
        let mut pending = vec![(self.head, path.to_vec())];
        let mut forks = HashSet::new();
        while let Some((mut node, path)) = pending.pop() {
            if !forks.insert((node, path.clone())) {
                continue;
            }
            // The bound is for a cycle, which replacements can make.
            let (mut found, bit) = (None, bit(&path));
            for _ in 0..self.topology.len() {
                if self.filters[node] & bit != 0 {
                    self.ensure_from(node)?;
                    found = self
                        .facts(node)
                        .touches
                        .iter()
                        .find(|touch| touch.new.path == path)
                        .cloned();
                }
                match self.topology.parents(node).next() {
                    Some(parent) if found.is_none() => node = parent,
                    _ => break,
                }
            }
            versions.paths.insert(path);
            let Some(touch) = found else { continue };
            let parents: Vec<_> = self
                .topology
                .parents(node)
                .zip(&touch.old)
                .map(|(parent, old)| (parent, old.path.clone()))
                .collect();
            if let Some(side) = touch.inherited_from() {
                pending.extend(parents.get(side).cloned());
            } else if parents.len() < 2 || self.written_by(&[&touch])?[0].is_some() {
                versions.commits.insert(node);
            } else {
                pending.extend(
                    parents
                        .into_iter()
                        .zip(&touch.old)
                        .filter(|(_, old)| !old.blob.is_null())
                        .map(|(parent, _)| parent),
                );
            }
        }
        Ok(versions)
    }

    /// For each touch, the lines that its commit wrote, or `None` for a merge that wrote none.
    pub fn written_by(&mut self, touches: &[&Touch]) -> Result<Vec<Option<Vec<LineRange>>>> {
        let is_text = |touch: &Touch| {
            !touch.new.is_submodule && touch.old.iter().all(|old| !old.is_submodule)
        };
        let pairs = |touch: &Touch| -> Vec<(Oid, Oid)> {
            let is_diffed = is_text(touch) && touch.inherited_from().is_none();
            touch.old.iter().filter(|_| is_diffed).map(|old| (old.blob, touch.new.blob)).collect()
        };
        let missing: BTreeSet<_> = touches
            .iter()
            .flat_map(|touch| pairs(touch))
            .filter(|pair| !self.cache.old.ranges.contains_key(pair))
            .collect();
        if !missing.is_empty() {
            let scratch = match &mut self.scratch {
                Some(scratch) => scratch,
                none => none.insert(self.store.repo().scratch()?),
            };
            let missing: Vec<_> = missing.into_iter().collect();
            for (pair, ranges) in missing.iter().zip(line_ranges(scratch, &missing)?) {
                self.cache.new.ranges.insert(*pair, ranges.clone());
                self.cache.old.ranges.insert(*pair, ranges);
            }
        }
        let written = |touch: &&Touch| {
            let sides: Vec<_> =
                pairs(touch).iter().map(|pair| &self.cache.old.ranges[pair][..]).collect();
            let own = sides
                .iter()
                .map(|side| side.to_vec())
                .reduce(|own, side| in_both(&own, &side))
                .unwrap_or_default();
            // A binary file that is like no parent's has no lines to show for it.
            let is_own = !own.is_empty()
                || (touch.inherited_from().is_none() && sides.iter().all(|side| side.is_empty()));
            (touch.old.len() == 1 || is_own).then_some(own)
        };
        Ok(touches.iter().map(written).collect())
    }
}

/// The changes that a merge made against both of two parents: lines that neither had, and places
/// where it dropped lines of both.
fn in_both(ours: &[LineRange], theirs: &[LineRange]) -> Vec<LineRange> {
    let common = |a: &LineRange, b: &LineRange| {
        let (start, end) = (a.start.max(b.start), (a.start + a.lines).min(b.start + b.lines));
        let is_same_gap = a.lines == 0 && b.lines == 0 && a.start == b.start;
        (start < end || is_same_gap).then(|| LineRange {
            start,
            lines: end - start,
            removed: a.removed.min(b.removed),
        })
    };
    ours.iter().flat_map(|a| theirs.iter().filter_map(|b| common(a, b))).collect()
}

fn bit(path: &[u8]) -> u64 {
    1 << (xxhash_rust::xxh3::xxh3_64(path) % 64)
}
