//! Which commits each spec has not caught up with.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::claims::{Claimant, CodeClaim};
use super::confirm::Confirmations;
use super::facts::Touch;
use super::history::{CodeHistory, Stretch};
use super::spots::{self, Spot};
use super::symbols::{Outlines, Sighting, Symbol};
use super::{DriftCommit, DriftFile};
use crate::Result;
use crate::git::{ByteSlice, LineRange};
use crate::model::{CommitId, GitPath};
use crate::review::specs::Finder;
use crate::store::cache::Memo;

pub struct Counter<'a> {
    pub history: CodeHistory<'a>,
    pub outlines: Outlines<'a>,
    pub finder: Finder,
    pub memo: &'a Memo<'a>,
    /// How many of each spec's newest commits get their lines worked out.
    pub with_ranges: usize,
}

#[derive(Default)]
pub struct Count {
    /// Children before parents.
    pub changes: Vec<DriftCommit>,
    /// Why there may be more.
    pub error: Option<String>,
    /// Whether a trailer has spared it a commit.
    pub has_confirmation: bool,
}

/// A touch of a file that a spec claims, in whole or in part.
#[derive(Default)]
struct Hit<'a> {
    is_whole: bool,
    symbols: BTreeSet<&'a Symbol>,
    /// Where those stand after the touch.
    lines: Vec<RangeInclusive<u64>>,
    /// Whether one of them is gone, and so has no lines.
    has_removal: bool,
}

/// One spec's hits, under the rank of their commits.
#[derive(Default)]
struct Hits<'a> {
    all: BTreeMap<(usize, Spot), Hit<'a>>,
    error: Option<String>,
    has_confirmation: bool,
}

impl Counter<'_> {
    pub fn count(&mut self, stretch: Stretch, claimants: &[Claimant]) -> Result<Vec<Count>> {
        let mut hits = self.find_hits(stretch, claimants)?;
        let history = &self.history;
        let by_symbol =
            hits.iter().flat_map(|it| &it.all).filter(|(_, hit)| !hit.symbols.is_empty());
        let versions = by_symbol.flat_map(|(&(_, spot), _)| history.touch(spot).versions());
        self.outlines.prepare(versions.map(|version| (&version.path[..], version.blob)))?;
        hits.iter_mut().for_each(|hits| self.narrow_to_symbols(hits));

        // Whether a merge counts at all depends on its lines.
        let is_merge = |spot: &Spot| self.history.touch(*spot).old.len() > 1;
        let merges = Vec::from_iter(hits.iter().flat_map(Hits::spots).filter(is_merge));
        self.history.find_lines(&merges)?;
        hits.iter_mut().for_each(|hits| self.drop_idle_merges(hits));

        let shown =
            hits.iter().flat_map(|hits| hits.by_commit().into_iter().take(self.with_ranges));
        self.history.find_lines(&Vec::from_iter(shown.flatten().map(|(spot, _)| spot)))?;
        Ok(hits.iter().map(|hits| self.describe(hits)).collect())
    }

    /// The touches of claimed files that each spec has neither seen nor been confirmed for.
    fn find_hits<'c>(
        &mut self,
        stretch: Stretch,
        claimants: &'c [Claimant],
    ) -> Result<Vec<Hits<'c>>> {
        let (topology, history) = (self.history.topology, &mut self.history);
        let versions = claimants.iter().map(|it| history.versions(stretch, &it.path));
        let versions = versions.collect::<Result<Vec<_>>>()?;
        let tips = Vec::from_iter(versions.iter().map(|it| Vec::from_iter(it.commits.clone())));
        let known = topology.ancestors_of_each(&tips);
        let children_first = topology.parents_first().0.iter().copied().rev();
        let recent: Vec<_> = children_first
            .filter(|&node| {
                (stretch.has(node) && !known.all_have(node)) || stretch.beside.contains(&node)
            })
            .collect();
        history.ensure(recent.iter().copied())?;
        let mut ranks = vec![0; topology.len()];
        recent.iter().enumerate().for_each(|(rank, &node)| ranks[node] = rank);

        let by_path = spots::by_path(history, &recent);
        let confirmations = Confirmations::among(history, self.memo, &mut self.finder, &recent)?;
        let mut found = Vec::new();
        for (set, (claimant, versions)) in claimants.iter().zip(versions).enumerate() {
            let is_confirmed = confirmations.of(history, claimant, &versions)?;
            let mut groups = BTreeMap::<_, Vec<&CodeClaim>>::new();
            claimant
                .claims
                .iter()
                .for_each(|it| groups.entry(it.symbol.as_ref()).or_default().push(it));
            let mut hits = Hits { error: versions.error, ..Hits::default() };
            for (symbol, claims) in groups {
                for spot in spots::claimed(history, &by_path, &claims, |node| known.has(set, node))
                {
                    let touch = history.touch(spot);
                    if history.facts(spot.0).lacks_renames
                        && touch.versions().any(|it| it.blob.is_null())
                    {
                        let (path, commit) =
                            (touch.new.path.as_bstr(), CommitId::new(topology.id(spot.0)));
                        hits.fail(format!(
                            "{path} may have been renamed in {}, one of whose files cannot be read",
                            commit.short()
                        ));
                    }
                    // A spec that claims the folder that it is in does not drift by moving.
                    let is_itself = versions.paths.contains(&touch.new.path);
                    if is_itself || touch.is_inherited_by_merge() || !stretch.has(spot.0) {
                        continue;
                    } else if is_confirmed(spot.0) {
                        hits.has_confirmation = true;
                        continue;
                    }
                    let hit = hits.all.entry((ranks[spot.0], spot)).or_default();
                    hit.is_whole |= symbol.is_none();
                    hit.symbols.extend(symbol);
                }
            }
            found.push(hits);
        }
        Ok(found)
    }

    /// Keeps, of each hit's symbols, those whose text is not what it was in a parent.
    fn narrow_to_symbols(&self, hits: &mut Hits) {
        hits.retain(|spot, hit| {
            let touch = self.history.touch(spot);
            for symbol in std::mem::take(&mut hit.symbols) {
                let Some(sighting) = self.changed(touch, symbol)? else { continue };
                match sighting {
                    Sighting::Unsure => hit.is_whole = true,
                    Sighting::Sure { lines, .. } => {
                        hit.symbols.insert(symbol);
                        hit.has_removal |= lines.is_empty();
                        hit.lines.extend(lines);
                    }
                }
            }
            Ok(hit.is_whole || !hit.symbols.is_empty())
        });
    }

    /// The symbol as a touch leaves it, unless a parent has the very same.
    fn changed(&self, touch: &Touch, symbol: &Symbol) -> Result<Option<Sighting>, String> {
        let new = self.outlines.find(&touch.new.path, touch.new.blob, symbol)?;
        for old in &touch.old {
            if self.outlines.find(&old.path, old.blob, symbol)?.is_surely_same(&new) {
                return Ok(None);
            }
        }
        Ok(Some(new))
    }

    fn drop_idle_merges(&self, hits: &mut Hits) {
        hits.retain(|spot, hit| {
            let touch = self.history.touch(spot);
            if touch.old.len() < 2 {
                return Ok(true);
            }
            let written = self.history.written_by(touch)?;
            Ok(written.is_some_and(|it| it.is_empty() || it.iter().any(|range| hit.covers(range))))
        });
    }

    fn describe(&self, hits: &Hits) -> Count {
        let mut count = Count {
            changes: Vec::new(),
            error: hits.error.clone(),
            has_confirmation: hits.has_confirmation,
        };
        for (position, files) in hits.by_commit().into_iter().enumerate() {
            let node = files[0].0.0;
            let file = |(spot, hit): (Spot, &Hit)| {
                let touch = self.history.touch(spot);
                let written = (position < self.with_ranges).then(|| self.history.written_by(touch));
                let mut ranges = written
                    .transpose()
                    .unwrap_or_else(|reason| {
                        count.error.get_or_insert(reason);
                        None
                    })
                    .flatten()
                    .unwrap_or_default();
                // The diff may blame the lines around a symbol that has moved or changed its name.
                if ranges.iter().any(|range| hit.covers(range)) {
                    ranges.retain(|range| hit.covers(range));
                }
                let symbols = hit.symbols.iter().map(ToString::to_string).collect();
                DriftFile { path: GitPath::new(&touch.new.path), ranges, symbols }
            };
            let files = files.into_iter().map(file).collect();
            let commit = CommitId::new(self.history.topology.id(node));
            let subject = self.history.facts(node).subject.clone();
            count.changes.push(DriftCommit { commit, subject, files });
        }
        count
    }
}

impl Hit<'_> {
    fn covers(&self, range: &LineRange) -> bool {
        // Lines that were only removed lie between two others.
        let last = range.start + range.lines.checked_sub(1).unwrap_or(1);
        self.is_whole
            || self.has_removal
            || self.lines.iter().any(|lines| range.start <= *lines.end() && *lines.start() <= last)
    }
}

impl<'a> Hits<'a> {
    fn fail(&mut self, reason: String) {
        self.error.get_or_insert(reason);
    }

    /// A hit that cannot be judged goes too, and leaves its reason.
    fn retain(&mut self, mut keeps: impl FnMut(Spot, &mut Hit<'a>) -> Result<bool, String>) {
        self.all.retain(|&(_, spot), hit| {
            keeps(spot, hit).unwrap_or_else(|reason| {
                self.error.get_or_insert(reason);
                false
            })
        });
    }

    fn spots(&self) -> impl Iterator<Item = Spot> {
        self.all.keys().map(|&(_, spot)| spot)
    }

    fn by_commit(&self) -> Vec<Vec<(Spot, &Hit<'a>)>> {
        let all = Vec::from_iter(self.spots().zip(self.all.values()));
        all.chunk_by(|a, b| a.0.0 == b.0.0).map(Vec::from).collect()
    }
}
