//! The places in history at which a claimed file was touched, under any of its names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::claims::CodeClaim;
use super::history::CodeHistory;
use crate::git::Node;

/// A touch, by its commit and its position there.
pub type Spot = (Node, usize);

/// The touches of `nodes`, under their paths and their former paths.
pub fn by_path(history: &CodeHistory, nodes: &[Node]) -> BTreeMap<Vec<u8>, Vec<Spot>> {
    let mut by_path: HashMap<&[u8], Vec<Spot>> = HashMap::new();
    for &node in nodes {
        for (n, touch) in history.facts(node).touches.iter().enumerate() {
            let former =
                touch.old.iter().map(|old| &old.path).filter(|path| **path != touch.new.path);
            for path in former.chain([&touch.new.path]) {
                by_path.entry(path).or_default().push((node, n));
            }
        }
    }
    by_path.into_iter().map(|(path, spots)| (path.into(), spots)).collect()
}

/// The touches of claimed files that the spec has not seen. A file that was renamed out of a claim
/// stays claimed after the rename, and one that was renamed into it was claimed before.
pub fn claimed(
    history: &CodeHistory,
    by_path: &BTreeMap<Vec<u8>, Vec<Spot>>,
    claims: &[&CodeClaim],
    is_known: impl Fn(Node) -> bool,
) -> BTreeSet<Spot> {
    let selected =
        claims.iter().flat_map(|claim| claim.select(by_path)).flat_map(|(_, spots)| spots);
    let mut spots: BTreeSet<_> = selected.copied().filter(|&(node, _)| !is_known(node)).collect();
    let mut pending: Vec<_> = spots.iter().copied().collect();
    while let Some((rename, n)) = pending.pop() {
        let touch = &history.facts(rename).touches[n];
        let (from, to) = (&touch.old[0].path, &touch.new.path);
        let unseen = |path: &Vec<u8>| {
            let is_claimed = claims.iter().any(|claim| claim.matches(path));
            by_path
                .get(path)
                .filter(|_| !is_claimed)
                .into_iter()
                .flatten()
                .filter(|&&(node, _)| !is_known(node))
        };
        // A side of a merge may have edited the file under a name that the spec has long left behind.
        for (parent, old) in history.topology.parents(rename).zip(&touch.old) {
            if touch.old.len() > 1 && old.path != *to && unseen(&old.path).next().is_some() {
                let side = history.topology.ancestors([parent]);
                pending
                    .extend(unseen(&old.path).filter(|&&spot| side[spot.0] && spots.insert(spot)));
            }
        }
        // A merge only repeats the rename that one of its sides made.
        if from == to
            || (touch.old.len() > 1
                && touch.old.iter().any(|old| old.path == *to && !old.blob.is_null()))
        {
            continue;
        }
        for (path, wants_later) in [(to, true), (from, false)] {
            if unseen(path).next().is_none() {
                continue;
            }
            let later = history.topology.descendants(rename);
            let others = unseen(path).filter(|&&(node, _)| later[node] == wants_later);
            pending.extend(others.filter(|&&spot| spots.insert(spot)));
        }
    }
    spots
}
