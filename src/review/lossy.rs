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
    let changed = |old, new| {
        Ok::<_, crate::Error>(history.edits(&[(old, new)])?.remove(0).unwrap_or_default())
    };
    // Git cannot know of a base that the other side has by a squash, and undoes what was done to it.
    let by_hand = |squashed: &[Node]| {
        let theirs = trials.with(id(theirs), &Vec::from_iter(squashed.iter().map(|&it| id(it))))?;
        trials.changed_by_hand((id(ours), theirs), history.commit(merge)?.tree)
    };
    let (in_ours, mut squashed, mut undone) = (topology.ancestors([ours]), Vec::new(), Vec::new());
    for base in borrowed.iter().filter_map(|&it| topology.node(it).ok()).filter(|&it| in_ours[it]) {
        let from = topology.merge_base(history.view, base, &[theirs])?;
        if let Some(from) = from
            && trials.holds(id(theirs), id(from), id(base))? == Some(true)
        {
            squashed.push(base);
        } else {
            // It may have another version of that base, or a part.
            let (own, beyond_theirs) = (changed(base, ours)?, changed(theirs, merge)?);
            let paths = by_hand(&[base])?.into_iter().map(Vec::from);
            undone
                .extend(paths.filter(|it| own.contains_key(it) && !beyond_theirs.contains_key(it)));
        }
    }
    let sides = [changed(ours, merge)?, changed(theirs, merge)?];
    let is_one_sided = |path: &Vec<u8>| sides.iter().any(|it| !it.contains_key(path));
    let paths = by_hand(&squashed)?.into_iter().map(Vec::from).filter(is_one_sided);
    Ok(BTreeSet::from_iter(paths.chain(undone)).into_iter().collect())
}
