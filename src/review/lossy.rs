//! Whether one of a branch's merges has dropped a change of either side, as `merge -s ours` does.
//!
//! `git log -p` shows nothing of that, and to land it would undo work that nobody meant to undo.

use std::collections::BTreeSet;

use super::history::{History, Line};
use super::trials::Trials;
use super::work::Work;
use crate::Result;
use crate::git::{Node, Oid};
use crate::model::obstacle::Obstacle;
use crate::model::{CommitId, GitPath};

pub fn obstacle(
    history: &History,
    trials: &Trials,
    work: &Work,
    line: &Line,
) -> Result<Option<Obstacle>> {
    let topology = &history.topology;
    let own = BTreeSet::from_iter(work.own.iter().filter_map(|&(it, _)| topology.node(it).ok()));
    for &merge in &own {
        let [ours, theirs] = Vec::from_iter(topology.parents(merge))[..] else { continue };
        // Between two versions of its own work, the author chooses.
        if own.contains(&ours) && own.contains(&theirs) {
            continue;
        }
        let question = [(topology.id(merge), &work.borrowed)];
        let found = history.memo.recall("dropped by merge", &question, |_| {
            Ok(vec![Ok(dropped(history, trials, merge, [ours, theirs], &work.borrowed)?)])
        })?;
        let mut paths = Vec::from_iter(found.into_iter().flatten().flatten());
        if paths.is_empty() {
            continue;
        }
        // A later commit may have put that right, or have said that it is meant.
        let (is_later, first) = (topology.descendants(merge), |it| topology.parents(it).next());
        let later = line.own.iter().filter(|&&it| it != merge && is_later[it]);
        let steps = Vec::from_iter(later.filter_map(|&it| Some((first(it)?, it))));
        for edits in history.edits(&steps)?.into_iter().flatten() {
            paths.retain(|path| !edits.contains_key(path));
        }
        if !paths.is_empty() {
            let files = paths.iter().map(|it| GitPath::new(it)).collect();
            return Ok(Some(Obstacle::LossyMerge {
                commit: CommitId::new(topology.id(merge)),
                files,
            }));
        }
    }
    Ok(None)
}

/// The paths that `merge` has as one side does, where the other's change had no conflict.
fn dropped(
    history: &History,
    trials: &Trials,
    merge: Node,
    [ours, theirs]: [Node; 2],
    borrowed: &[Oid],
) -> Result<Vec<Vec<u8>>> {
    let (topology, id) = (&history.topology, |node| history.topology.id(node));
    // Git cannot know of a base that the other side has by a squash, and undoes what was done to it.
    let (in_ours, mut squashed) = (topology.ancestors([ours]), Vec::new());
    for base in borrowed.iter().filter_map(|&it| topology.node(it).ok()).filter(|&it| in_ours[it]) {
        if let Some(from) = topology.merge_base(history.view, base, &[theirs])?
            && trials.holds(id(theirs), id(from), id(base))? == Some(true)
        {
            squashed.push(id(base));
        }
    }
    let pair = (id(ours), trials.with(id(theirs), &squashed)?);
    let paths = trials.changed_by_hand(pair, history.commit(merge)?.tree)?;
    let sides =
        if paths.is_empty() { vec![] } else { history.edits(&[(ours, merge), (theirs, merge)])? };
    let is_one_sided = |path: &Vec<u8>| sides.iter().flatten().any(|it| !it.contains_key(path));
    Ok(paths.into_iter().map(Vec::from).filter(is_one_sided).collect())
}
