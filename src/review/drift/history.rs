//! The code's history, whose facts are worked out only as far back as they are asked for.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::cache::FactCache;
use super::facts::{self, Facts, Touch};
use super::spots::Spot;
use crate::Result;
use crate::git::{ByteSlice, LineRange, Node, Oid, Scratch, Topology, View, line_ranges};
use crate::store::Store;

/// The first batch of commits to diff. Each further one is twice the size, up to the second number.
const BATCHES: (usize, usize) = (256, 8192);

pub struct CodeHistory<'a> {
    store: &'a Store,
    pub view: View<'a>,
    pub topology: &'a Topology,
    facts: Vec<Option<Facts>>,
    /// For each commit, a bit for each path that it touches; all of them until that is known.
    filters: Vec<u64>,
    cache: FactCache<'a>,
    batch: usize,
    scratch: Option<Scratch>,
    /// The pairs of blobs that could not be compared, and why.
    unreadable: HashMap<(Oid, Oid), String>,
}

/// The commits that count: all of the topology, or `only` some that lead to `head`.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub head: Node,
    pub only: Option<&'a BTreeSet<Node>>,
    /// Commits that do not count, but may have renamed a file.
    pub beside: &'a BTreeSet<Node>,
}

impl Stretch<'_> {
    pub fn has(self, node: Node) -> bool {
        self.only.is_none_or(|only| only.contains(&node))
    }
}

/// The commits that last changed a spec's content, and the names that it has had since.
#[derive(Default)]
pub struct Versions {
    pub commits: BTreeSet<Node>,
    pub paths: BTreeSet<Vec<u8>>,
    /// The commits that moved it, the latest first, each with the path that it had before.
    pub moves: Vec<(Node, Vec<u8>)>,
    /// Why there may be a later one.
    pub error: Option<String>,
}

impl<'a> CodeHistory<'a> {
    pub fn new(
        store: &'a Store,
        view: View<'a>,
        topology: &'a Topology,
        cache: FactCache<'a>,
    ) -> Self {
        Self {
            filters: vec![u64::MAX; topology.len()],
            facts: vec![None; topology.len()],
            store,
            view,
            topology,
            cache,
            batch: BATCHES.0,
            scratch: None,
            unreadable: HashMap::new(),
        }
    }

    pub fn save(self) {
        self.cache.save();
    }

    /// The facts of a commit that [`Self::ensure`] was given.
    pub fn facts(&self, node: Node) -> &Facts {
        self.facts[node].as_ref().expect("the caller ensured them")
    }

    pub fn touch(&self, (node, position): Spot) -> &Touch {
        &self.facts(node).touches[position]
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
    fn ensure_from(&mut self, start: Node, stretch: Stretch) -> Result<()> {
        if self.is_known(start) {
            return Ok(());
        }
        let (mut batch, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(node) = pending.pop().filter(|_| batch.len() < self.batch) {
            if stretch.has(node) && !self.is_known(node) && batch.insert(node) {
                pending.extend(self.topology.parents(node).rev());
            }
        }
        self.batch = BATCHES.1.min(self.batch * 2);
        self.ensure(batch)
    }

    /// Follows the file's content back from the head, across renames and down the side of each merge
    /// that it came from. Where both sides edited it, each side has a version.
    pub fn versions(&mut self, stretch: Stretch, path: &[u8]) -> Result<Versions> {
        let mut versions = Versions::default();
        let mut pending = vec![(stretch.head, path.to_vec())];
        let mut forks = HashSet::new();
        while let Some((mut node, path)) = pending.pop() {
            if !forks.insert((node, path.clone())) {
                continue;
            }
            // The bound is for a cycle, which replacements can make.
            let (mut found, bit) = (None, bit(&path));
            for _ in 0..self.topology.len() {
                if !stretch.has(node) {
                    break;
                } else if self.filters[node] & bit != 0 {
                    self.ensure_from(node, stretch)?;
                    found = self.facts(node).touches.iter().position(|it| it.new.path == path);
                }
                match self.topology.parents(node).next() {
                    Some(parent) if found.is_none() => node = parent,
                    _ => break,
                }
            }
            versions.paths.insert(path);
            let Some(spot) = found.map(|position| (node, position)) else { continue };
            let touch = self.touch(spot).clone();
            let parents: Vec<_> = self
                .topology
                .parents(node)
                .zip(&touch.old)
                .map(|(parent, old)| (parent, old.path.clone()))
                .collect();
            let before = &touch.old[touch.inherited_from().unwrap_or(0)].path;
            versions.moves.extend((*before != touch.new.path).then(|| (node, before.clone())));
            if let Some(side) = touch.inherited_from() {
                pending.extend(parents.get(side).cloned());
            } else if parents.len() < 2 || self.is_written_by_merge(spot, &mut versions.error)? {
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

    fn is_written_by_merge(&mut self, spot: Spot, error: &mut Option<String>) -> Result<bool> {
        self.find_lines(&[spot])?;
        let written = self.written_by(self.touch(spot)).map_err(|reason| *error = Some(reason));
        Ok(written.is_ok_and(|lines| lines.is_some()))
    }

    /// Works out what [`Self::written_by`] needs to know of these touches.
    pub fn find_lines(&mut self, spots: &[Spot]) -> Result<()> {
        let mut pairs = Vec::from_iter(spots.iter().flat_map(|&spot| blob_pairs(self.touch(spot))));
        // They stay in order, since neighbours in history share most of what git must unpack.
        let mut seen = HashSet::new();
        pairs.retain(|&pair| !self.cache.old.ranges.contains_key(&pair) && seen.insert(pair));
        if pairs.is_empty() {
            return Ok(());
        }
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(self.store.repo().scratch()?),
        };
        for (&pair, ranges) in pairs.iter().zip(line_ranges(scratch, &pairs)?) {
            match ranges {
                Ok(ranges) => {
                    self.cache.new.ranges.insert(pair, ranges.clone());
                    self.cache.old.ranges.insert(pair, ranges);
                }
                Err(reason) => drop(self.unreadable.insert(pair, reason)),
            }
        }
        Ok(())
    }

    /// The lines that a touch's commit wrote, or `None` for a merge that wrote none.
    pub fn written_by(&self, touch: &Touch) -> Result<Option<Vec<LineRange>>, String> {
        let side = |pair| {
            self.cache.old.ranges.get(&pair).ok_or_else(|| {
                let (path, reason) = (touch.new.path.as_bstr(), &self.unreadable[&pair]);
                format!("a version of {path} cannot be read: {reason}")
            })
        };
        let sides = blob_pairs(touch).map(side).collect::<Result<Vec<_>, _>>()?;
        let own = sides.iter().copied().cloned().reduce(|own, side| in_both(&own, &side));
        let own = own.unwrap_or_default();
        // A binary file that is like no parent's has no lines to show for it.
        let is_own = !own.is_empty()
            || (touch.inherited_from().is_none() && sides.iter().all(|side| side.is_empty()));
        Ok((touch.old.len() == 1 || is_own).then_some(own))
    }
}

/// The blobs to compare, to learn which lines a touch wrote.
fn blob_pairs(touch: &Touch) -> impl Iterator<Item = (Oid, Oid)> {
    let is_diffed = touch.inherited_from().is_none() && touch.versions().all(|it| !it.is_submodule);
    touch.old.iter().filter(move |_| is_diffed).map(|old| (old.blob, touch.new.blob))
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
