//! Whether main has lost a task's earlier landing.
//!
//! A later deletion looks the same, so this is not asked of a task whose landing main has.

use std::collections::BTreeSet;

use super::gather::Gathered;
use super::history::History;
use super::trials::Trials;
use crate::Result;
use crate::gate::Kind;
use crate::git::{BString, Commit, Node, Oid, Trial};
use crate::model::Record;
use crate::model::stage::{RESTORE_TRAILER, Stage, TASK_TRAILER};
use crate::store::LoadedTask;

/// How many commits of main are tried as the revert.
const MOST_SUSPECTS: usize = 16;

/// A landing that main has lost.
#[derive(Clone, Debug)]
pub struct Lost {
    /// The commit by which a restoring one names it.
    pub landing: Oid,
    pub bases: Vec<Oid>,
    pub head: Oid,
}

/// `None` too if the branch brings it back. `found` is where main gained the branch as it is now.
pub fn landing(
    history: &History,
    trials: &Trials,
    it: &Gathered,
    found: Option<Node>,
) -> Result<Option<Lost>> {
    let Some((task, head)) =
        it.branch.task.as_ref().filter(|_| it.facts.kind != Kind::Main).zip(it.branch.head)
    else {
        return Ok(None);
    };
    let (record, work) = (&task.state.record, &it.row.inner.work);
    let landed = record.landed.as_ref().filter(|it| history.has(&it.commit));
    let recorded = landed.and_then(|it| history.find(&it.commit));
    let says_landed = task.state.brief.stage == Some(Stage::Landed);
    // Its word stands unless that landing is gone, as after an amend.
    if says_landed && (landed.is_some() || record.landed.is_none()) {
        return Ok(None);
    }

    let is_open = task.state.brief.closure.is_none();
    let restores = |at| {
        let name = history.topology.id(at).to_string();
        let names_it = |it: Commit| it.trailers(RESTORE_TRAILER).contains(&name);
        work.own.iter().any(|&(commit, _)| history.view.commit(commit).is_ok_and(names_it))
    };
    let (recorded, merged) = match found.filter(|_| !work.own.is_empty()) {
        Some(at) if task.state.brief.is_handed_in() || (is_open && recorded.is_none()) => {
            (None, Some((at, (work.bases.clone(), head))))
        }
        _ => (recorded, merged_commits(history, record, head).filter(|_| says_landed || is_open)),
    };
    if recorded.into_iter().chain(merged.as_ref().map(|(at, _)| *at)).any(restores) {
        return Ok(None);
    }
    if let Some(at) = recorded
        && let Some(lost) = lost(history, trials, it, (at, change_of(history, task, at)?), true)?
    {
        return Ok(Some(lost));
    }
    merged.map_or(Ok(None), |merged| lost(history, trials, it, merged, false))
}

/// Where main gained a change, and that change's bases and head.
type Gain = (Node, (Vec<Oid>, Oid));

fn lost(
    history: &History,
    trials: &Trials,
    it: &Gathered,
    (at, (bases, to)): Gain,
    is_recorded: bool,
) -> Result<Option<Lost>> {
    let (work, Some(head)) = (&it.row.inner.work, it.branch.head) else { return Ok(None) };
    let (from, target) = (trials.start(&bases)?, history.topology.id(history.target));
    let has_all = |commit| trials.holds(commit, from, to);
    let has_none = |commit| Ok::<_, crate::Error>(trials.holds(commit, to, from)? == Some(true));
    let was_cut = || was_cut(history, trials, history.arrival_of(at), (from, to));
    let is_lost = match has_all(target)? {
        Some(true) => false,
        // Of a landing that nobody has recorded, other work may have removed a part since.
        Some(false) => is_recorded || has_none(target)? || was_cut()?,
        None if was_cut()? => true,
        // Those lines have changed since, perhaps after a revert.
        None => suspects(history, at)?
            .into_iter()
            .try_fold(false, |any, it| Ok::<_, crate::Error>(any || has_none(it)?))?,
    };
    if !is_lost {
        return Ok(None);
    }
    let lost = Lost { landing: history.topology.id(at), bases, head: to };
    // Nobody has offered it again since it was taken out.
    if to == head {
        return Ok(Some(lost));
    }
    let ours = trials.with(target, &work.borrowed)?;
    let is_back = match trials.merged_trees(&[(ours, head)])?[0] {
        // The mend may change some of what it brings back.
        Some(tree) => {
            let merged = trials.stage(tree, vec![target])?;
            let has_some = || match trials.apply(merged, to, from)? {
                Trial::Clean(without) => Ok(without != tree),
                // Git takes a new file that looks like one of the landing's for that one, renamed.
                Trial::Conflict(paths) => changes_any(history, &lost, &paths),
                Trial::Failed => Ok(false),
            };
            has_all(merged)? == Some(true) || (has_none(target)? && has_some()?)
        }
        None => false,
    };
    Ok((!is_back).then_some(lost))
}

/// Whether the `merge` of a change has left a part out, or kept main's side of a whole file.
fn was_cut(
    history: &History,
    trials: &Trials,
    merge: Node,
    (from, to): (Oid, Oid),
) -> Result<bool> {
    let id = |node| history.topology.id(node);
    let before = match Vec::from_iter(history.topology.parents(merge))[..] {
        [before, side] if id(side) == to => before,
        _ => return Ok(false),
    };
    Ok(match trials.apply(id(merge), from, to)? {
        Trial::Clean(tree) => tree != trials.tree(id(merge))?,
        Trial::Conflict(paths) => {
            let edits = history.edits(&[(before, merge)])?.remove(0).unwrap_or_default();
            paths.iter().any(|path| !edits.contains_key(&path[..]))
        }
        Trial::Failed => true,
    })
}

fn changes_any(history: &History, lost: &Lost, paths: &[BString]) -> Result<bool> {
    let pair = |&base| Ok((history.topology.node(base)?, history.topology.node(lost.head)?));
    let edits = history.edits(&lost.bases.iter().map(pair).collect::<Result<Vec<_>>>()?)?;
    Ok(edits.iter().flatten().any(|it| paths.iter().any(|path| it.contains_key(&path[..]))))
}

/// The newest of a task's own commits that main has, and the change that those make.
fn merged_commits(history: &History, record: &Record, tip: Oid) -> Option<Gain> {
    let topology = &history.topology;
    let own = record.work.commits.iter().filter(|(id, stamp)| !stamp.taken && history.has(id));
    let mut own = BTreeSet::from_iter(own.filter_map(|(id, _)| history.find(id)));
    // A merge passes over just those that the branch has too.
    let in_branch = (!own.is_empty()).then(|| topology.ancestors(topology.node(tip).ok()))?;
    own.retain(|&it| in_branch[it]);
    let head = history.newest(own.clone()).pop()?;
    let (mut seen, mut bases, mut next) = (BTreeSet::new(), BTreeSet::new(), vec![head]);
    while let Some(node) = next.pop() {
        if !own.contains(&node) {
            bases.insert(node);
        } else if seen.insert(node) {
            next.extend(topology.parents(node));
        }
    }
    let bases = Vec::from_iter(history.newest(bases).into_iter().map(|it| topology.id(it)));
    (!bases.is_empty()).then(|| (head, (bases, topology.id(head))))
}

/// What main gained at that landing. A rebase by another tool leaves no sign of where it began.
pub(super) fn change_of(history: &History, task: &LoadedTask, at: Node) -> Result<(Vec<Oid>, Oid)> {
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
