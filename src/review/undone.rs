//! Whether a merge would lose what a branch takes back.
//!
//! Once main has some of a branch's work, to undo that is no difference from where the branch began,
//! and git's merge passes over it.

use std::collections::BTreeSet;

use super::gather::Gathered;
use super::history::{History, Line};
use super::trials::Trials;
use super::{Branch, owners, reverted};
use crate::Result;
use crate::git::{Node, Oid, Trial};
use crate::model::CommitId;
use crate::model::obstacle::Obstacle;
use crate::model::stage::{Stage, TASK_TRAILER};
use crate::store::Store;
use crate::store::index::{Index, Link};

pub fn obstacle(
    store: &Store,
    history: &History,
    trials: &Trials,
    it: &Gathered,
) -> Result<Option<Obstacle>> {
    let Some(line) = &it.line else { return Ok(None) };
    if let Some(commit) = dropped_commit(store, history, trials, it, line)? {
        return Ok(Some(Obstacle::AmendsMain { commit: CommitId::new(commit) }));
    }
    let lost = lost_commit(history, trials, it, line)?;
    Ok(lost.map(|commit| Obstacle::PartlyMerged { commit: CommitId::new(commit) }))
}

/// Whether what the branch would give main holds a change, if that can be told.
fn result_holds(
    history: &History,
    trials: &Trials,
    it: &Gathered,
    head: Node,
    (from, to): (Oid, Oid),
) -> Result<Option<bool>> {
    let id = |node| history.topology.id(node);
    let result = match &it.trial {
        Some((_, Trial::Clean(_))) => {
            let ours = trials.with(id(history.target), &it.row.inner.work.borrowed)?;
            let tree = trials.merged_trees(&[(ours, id(head))])?[0];
            tree.map(|tree| trials.stage(tree, vec![id(head)])).transpose()?
        }
        None if history.is_in_either_main(head) => Some(id(history.target)),
        _ => None,
    };
    result.map_or(Ok(None), |result| trials.holds(result, from, to))
}

/// One of its own commits, whose change it has and main would not get.
fn lost_commit(
    history: &History,
    trials: &Trials,
    it: &Gathered,
    line: &Line,
) -> Result<Option<Oid>> {
    let (topology, work) = (&history.topology, &it.row.inner.work);
    // The merge of a squashed base with main may have what main has since lost.
    let has_merged_base = work.bases.len() > 1 && !work.borrowed.is_empty();
    let (Some((_, Trial::Clean(_))), true, Some(&base)) =
        (&it.trial, work.own.len() > 1 || has_merged_base, work.bases.first())
    else {
        return Ok(None);
    };
    let step = |&(commit, _): &(Oid, bool)| {
        let node = topology.node(commit).ok().filter(|&it| topology.parents(it).len() == 1)?;
        Some((topology.parents(node).next()?, node))
    };
    let steps = Vec::from_iter(work.own.iter().filter_map(step));
    let mut edits =
        history.edits(&[&steps[..], &[(topology.node(base)?, history.target)]].concat())?;
    let mains = edits.pop().and_then(Result::ok).unwrap_or_default();
    let mut touched = BTreeSet::new();
    for (&(parent, commit), edits) in steps.iter().zip(&edits) {
        let paths = edits.iter().flat_map(|it| it.keys()).filter(|it| mains.contains_key(*it));
        let again = Vec::from_iter(paths.filter(|&path| !touched.insert(path)));
        let change @ (parent, commit) = (topology.id(parent), topology.id(commit));
        if (has_merged_base || !again.is_empty())
            && trials.holds(topology.id(line.head), parent, commit)? == Some(true)
            && result_holds(history, trials, it, line.head, change)? == Some(false)
            && (has_merged_base || !are_others(history, it, line, &again)?)
        {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

/// Whether only other tasks' landings have changed `paths` on main, so that it has no copy of ours.
fn are_others(history: &History, it: &Gathered, line: &Line, paths: &[&Vec<u8>]) -> Result<bool> {
    let (seen, own) = (history.topology.ancestors([line.head]), it.branch.task.as_ref());
    let later = history.first_parents(history.target).take_while(|&it| !seen[it]);
    let steps =
        Vec::from_iter(later.filter_map(|it| Some((history.topology.parents(it).next()?, it))));
    for (&(_, commit), edits) in steps.iter().zip(history.edits(&steps)?) {
        let named = history.commit(commit)?.trailers(TASK_TRAILER).pop();
        let is_others = named.zip(own).is_some_and(|(named, own)| named != own.id.to_string());
        if !is_others && !edits.is_ok_and(|it| paths.iter().all(|&path| !it.contains_key(path))) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// An earlier head of the branch that it has dropped or amended, and whose change main would keep.
fn dropped_commit(
    store: &Store,
    history: &History,
    trials: &Trials,
    it: &Gathered,
    line: &Line,
) -> Result<Option<Oid>> {
    let (topology, record) = (&history.topology, it.branch.record());
    let head = topology.id(line.head);
    let is_work = record.is_some_and(|it| it.work.commits.contains_key(&CommitId::new(head)));
    if it.trial.is_none() && !(is_work && line.own.is_empty()) {
        return Ok(None);
    }
    let amended = amended(store, &it.branch)?.into_iter();
    let mut earlier = BTreeSet::from_iter(amended.filter_map(|it| topology.node(it).ok()));
    let landed = record.and_then(|it| it.landed.as_ref());
    let offered = record.iter().flat_map(|it| &it.replaced);
    let offered = offered.chain(record.and_then(|it| Some(&it.submission.as_ref()?.head)));
    earlier.extend(
        offered.chain(landed.and_then(|it| it.head.as_ref())).filter_map(|it| history.find(it)),
    );
    earlier.remove(&line.head);
    // Each with where its change starts, and where that ends.
    let mut changes = Vec::new();
    for old in earlier {
        let start = topology.merge_base(history.view, line.head, &[old])?.filter(|&it| it != old);
        let Some(start) = start else { continue };
        // To leave out others' work that lay below it is not to take that back.
        let dropped = topology.only_in(old, &topology.ancestors([start]));
        let is_own = |&it: &Node| {
            record.is_some_and(|own| own.work.commits.contains_key(&CommitId::new(topology.id(it))))
        };
        if dropped.len() > 1 && !dropped.iter().all(is_own) {
            continue;
        }
        let edits = history.edits(&[(start, old), (start, line.head), (start, history.target)])?;
        let [Ok(olds), Ok(ours), Ok(mains)] = &edits[..] else { continue };
        if olds.iter().any(|(path, it)| ours.get(path) != Some(it) && mains.contains_key(path)) {
            changes.push((topology.id(start), topology.id(old)));
        }
    }
    // This clone may never have had the commit that landed.
    let unseen = landed.filter(|it| it.head.as_ref().is_none_or(|it| history.find(it).is_none()));
    if let Some((task, at)) =
        it.branch.task.as_ref().zip(unseen.and_then(|it| history.find(&it.commit)))
    {
        let (bases, to) = reverted::change_of(history, task, at)?;
        changes.push((trials.start(&bases)?, to));
    }
    for change @ (from, to) in changes {
        if trials.holds(head, from, to)? == Some(false)
            && result_holds(history, trials, it, line.head, change)? == Some(true)
        {
            return Ok(Some(to));
        }
    }
    Ok(None)
}

/// The commits that have been amended on a local branch.
fn amended(store: &Store, branch: &Branch) -> Result<Vec<Oid>> {
    let reflog = owners::reflog(store, branch)?;
    Ok(reflog.windows(2).filter(|step| step[1].is_amend()).filter_map(|step| step[0].new).collect())
}

/// Those of them that an earlier task on the branch has landed, which a review must then load too.
pub fn amended_landings(store: &Store, index: &Index, branch: &Branch) -> Result<Vec<Oid>> {
    let mut found = Vec::new();
    for commit in amended(store, branch)?.into_iter().filter(|&it| index.view.commit(it).is_ok()) {
        let rows = index.linked(Link::Commit, &commit.to_string())?;
        found.extend(rows.iter().any(|it| it.brief.stage == Some(Stage::Landed)).then_some(commit));
    }
    Ok(found)
}
