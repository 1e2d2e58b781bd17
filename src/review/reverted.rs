//! Whether main has lost a task's earlier landing.
//!
//! A later deletion looks the same, so this is asked only of a task that was opened again.

use super::gather::Gathered;
use super::history::History;
use super::trials::Trials;
use crate::Result;
use crate::git::{Node, Oid};
use crate::model::stage::{RESTORE_TRAILER, Stage, TASK_TRAILER};
use crate::store::LoadedTask;

/// How many commits of main are tried as the revert.
const MOST_SUSPECTS: usize = 16;

/// The bases and the head of that landing's change, if main has lost it and the branch does not
/// bring it back.
pub fn landing(
    history: &History,
    trials: &Trials,
    it: &Gathered,
) -> Result<Option<(Vec<Oid>, Oid)>> {
    let task = it.branch.task.as_ref().filter(|it| it.state.brief.stage != Some(Stage::Landed));
    let Some((task, head)) = task.zip(it.branch.head) else { return Ok(None) };
    let landed = task.state.record.landed.as_ref().filter(|it| history.has(&it.commit));
    let Some(at) = landed.and_then(|it| history.find(&it.commit)) else { return Ok(None) };
    let name = history.topology.id(at).to_string();
    let restores = |&(commit, _): &(Oid, bool)| {
        history.view.commit(commit).is_ok_and(|it| it.trailers(RESTORE_TRAILER).contains(&name))
    };
    if it.row.inner.work.own.iter().any(restores) {
        return Ok(None);
    }
    let (bases, to) = change_of(history, task, at)?;
    let (from, target) = (trials.start(&bases)?, history.topology.id(history.target));
    let has_all = |commit| trials.holds(commit, from, to);
    let has_none = |commit| Ok::<_, crate::Error>(trials.holds(commit, to, from)? == Some(true));
    let is_lost = match has_all(target)? {
        Some(has_it) => !has_it,
        // Those lines have changed since, perhaps after a revert.
        None => suspects(history, at)?
            .into_iter()
            .try_fold(false, |any, it| Ok::<_, crate::Error>(any || has_none(it)?))?,
    };
    if !is_lost {
        return Ok(None);
    }
    let ours = it.trial.as_ref().map_or(target, |(ours, _)| *ours);
    let is_back = match trials.merged_trees(&[(ours, head)])?[0] {
        // The mend may change some of what it brings back.
        Some(tree) => {
            let merged = trials.stage(tree, vec![target])?;
            has_all(merged)? == Some(true) || (has_none(target)? && !has_none(merged)?)
        }
        None => false,
    };
    Ok((!is_back).then_some((bases, to)))
}

/// What main gained at that landing. A rebase by another tool leaves no sign of where it began.
fn change_of(history: &History, task: &LoadedTask, at: Node) -> Result<(Vec<Oid>, Oid)> {
    let (record, id) = (&task.state.record, |node| history.topology.id(node));
    let is_its = |&node: &Node| {
        history
            .commit(node)
            .is_ok_and(|it| it.trailers(TASK_TRAILER).contains(&task.id.to_string()))
    };
    let bases =
        record.landed_by.iter().flat_map(|(_, bases)| bases).map_while(|it| history.find(it));
    let (bases, head) = (
        Vec::from_iter(bases.map(id)),
        record.landed.as_ref().and_then(|it| history.find(it.head.as_ref()?)),
    );
    let is_merge = history.topology.parents(at).len() > 1;
    Ok(match head.filter(|_| !bases.is_empty() && !is_merge && !is_its(&at)) {
        Some(head) => (bases, id(head)),
        None => {
            let before = history.first_parents(at).skip(1).find(|it| is_merge || !is_its(it));
            (vec![id(before.unwrap_or(at))], id(at))
        }
    })
}

/// The commits of main since `at` that change every file that it did.
fn suspects(history: &History, at: Node) -> Result<Vec<Oid>> {
    let step = |node| Some((history.topology.parents(node).next()?, node));
    let seen = history.topology.ancestors([at]);
    let later = history.first_parents(history.target).take_while(|&it| !seen[it]);
    let steps = Vec::from_iter(later.chain([at]).filter_map(step));
    let mut edits = history.edits(&steps)?;
    let Some(Ok(landed)) = edits.pop() else { return Ok(Vec::new()) };
    let fits = |theirs: &Result<_, String>| {
        theirs
            .as_ref()
            .is_ok_and(|it: &super::history::Edits| landed.keys().all(|path| it.contains_key(path)))
    };
    let found = steps.iter().zip(&edits).rev().filter(|(_, theirs)| fits(theirs));
    Ok(found.map(|((_, node), _)| history.topology.id(*node)).take(MOST_SUSPECTS).collect())
}
