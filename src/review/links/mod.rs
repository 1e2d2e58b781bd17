//! When a link to another task's work begins, and when it ends.
//!
//! A squash or a rebase can hide that work among a branch's own, so a link that was recorded
//! stands until the content shows that the work is out.

mod hidden;

use std::path::{Path, PathBuf};

pub use hidden::swallowed;
use hidden::{folded_into_others, mistaken_for_own, passed_through};

use super::history::Line;
use super::owners::Owners;
use super::trials::Trials;
use super::{Branch, locate};
use crate::Result;
use crate::git::{Oid, Trial};
use crate::model::stage::Stage;
use crate::model::work::BuildsOn;
use crate::model::{CommitId, State, TaskId};
use crate::store::LoadedTask;

/// In a worktree's git folder: the links that a restack is taking out, and those that it has.
pub fn restack_files(git_dir: &Path) -> [PathBuf; 2] {
    ["workit-restacking", "workit-restacked"].map(|name| git_dir.join(name))
}

fn to_files_of(task: TaskId) -> BuildsOn {
    BuildsOn { task, commit: None, from: None, mixed: false }
}

/// What held a deleted task back still counts, though its commits go with the branch.
pub fn to_tombstone(owners: &Owners, task: TaskId) -> Option<BuildsOn> {
    let was_held = owners.task(task)?.state.record.deleted_findings.is_some();
    was_held.then(|| to_files_of(task))
}

/// One link for each version of a task's work in `held`, which has each commit with whether it lies
/// below the own ones. A merge can bring in two versions, and only one of them lands.
pub fn found(owners: &Owners, held: &[(TaskId, Oid, bool)]) -> Result<Vec<BuildsOn>> {
    let (history, mut links) = (owners.history, Vec::<BuildsOn>::new());
    for &(task, commit, is_below) in held {
        let parent = history.view.commit(commit).ok().and_then(|it| it.parents.first().copied());
        let (id, parent) = (CommitId::new(commit), parent.map(CommitId::new));
        let is_continued = |link: &mut BuildsOn| {
            let is_earlier = |it| link.commit == parent || owners.is_ancestor(it, &id);
            link.task == task
                && link.mixed != is_below
                && (link.mixed || link.commit.as_ref().is_some_and(is_earlier))
        };
        let earlier = Vec::from_iter(links.extract_if(.., is_continued));
        let mut from = earlier.into_iter().next().map_or(parent, |it| it.from);
        // What it has merged of main is not its work.
        if let Ok(node) = history.topology.node(commit)
            && history.topology.parents(node).len() > 1
            && let Some(start) = from.as_ref().and_then(|it| history.find(it))
        {
            from = history.fork(node, &[start])?.map(|it| CommitId::new(history.topology.id(it)));
        }
        links.push(BuildsOn { task, commit: Some(id), from, mixed: !is_below });
    }
    Ok(links)
}

/// The links that stand beside those that were `found`.
pub fn kept(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
    recorded: &[BuildsOn],
    found: &[BuildsOn],
) -> Result<Vec<BuildsOn>> {
    let history = owners.history;
    let is_in_line = |link: &BuildsOn| {
        let commit = link.commit.as_ref().and_then(|it| history.find(it));
        commit
            .is_some_and(|it| line.own.contains(&it) || history.topology.ancestors([line.head])[it])
    };
    // Main may have the commit and have lost its change, which the branch could bring back.
    let is_on_main = |link: &BuildsOn| link.commit.as_ref().is_some_and(|it| history.has(it));
    let open = recorded
        .iter()
        .filter(|link| !found.contains(link) && (!is_in_line(link) || is_on_main(link)));
    let mut mistaken = mistaken_for_own(owners, branch)?;
    mistaken.retain(|link| {
        recorded.iter().chain(found).all(|it| it.task != link.task) && !is_in_line(link)
    });
    let known = Vec::from_iter(recorded.iter().chain(found));
    let folded = [folded_into_others(owners, branch, line, &known)?, mistaken.clone()].concat();
    if branch.submission().is_some() {
        let kept = open.filter(|link| link.mixed || !is_in_line(link)).cloned().collect();
        return with_those_back(owners, trials, line, kept, found, folded);
    }
    let receipt =
        branch.checkout().and_then(|(git_dir, _)| std::fs::read(&restack_files(git_dir)[1]).ok());
    let restacked: Vec<BuildsOn> =
        receipt.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    let mut kept = left_with_findings(owners, branch)?;
    let mut passed = passed_through(owners, trials, branch, line)?;
    passed.retain(|link| {
        recorded.iter().chain(found).chain(&mistaken).all(|it| it.task != link.task)
            && !is_in_line(link)
    });
    for link in Vec::from_iter(open.cloned().chain(passed).chain(mistaken))
        .iter()
        .filter(|link| !restacked.contains(link))
    {
        match (&link.commit, owners.task(link.task)) {
            (Some(_), Some(base)) => kept.extend(follow(owners, trials, line, link, &base, found)?),
            (None, Some(base)) if !has_findings(&base.state) => {}
            _ => kept.push(link.clone()),
        }
    }
    // A reset or a pull can bring back what a restack took out.
    let ended = branch.record().into_iter().flat_map(|it| &it.work.left).chain(&restacked);
    with_those_back(owners, trials, line, kept, found, ended.cloned().chain(folded))
}

/// `kept`, and each of the `candidates` whose work is in the branch and has no link yet.
fn with_those_back(
    owners: &Owners,
    trials: &Trials,
    line: &Line,
    mut kept: Vec<BuildsOn>,
    found: &[BuildsOn],
    candidates: impl IntoIterator<Item = BuildsOn>,
) -> Result<Vec<BuildsOn>> {
    for link in candidates {
        // To bring back what has landed, as after a revert, is to offer it anew.
        let is_free = owners.task(link.task).is_some_and(|it| {
            let is_whole = it.state.record.landed.as_ref().is_some_and(|it| it.head == link.commit);
            is_whole && owners.is_settled(&it.state)
        });
        if !is_free
            && kept.iter().chain(found).all(|it| it.task != link.task)
            && is_back(owners, trials, line, &link)?
        {
            kept.push(BuildsOn { mixed: true, ..link });
        }
    }
    Ok(kept)
}

/// Whether the branch's own commits make the whole change of a link.
fn is_back(owners: &Owners, trials: &Trials, line: &Line, link: &BuildsOn) -> Result<bool> {
    let (history, oid) =
        (owners.history, |it: &Option<CommitId>| owners.store.commit(it.as_ref()?));
    let (Some(from), Some(commit), Some(fork)) =
        (oid(&link.from), oid(&link.commit), history.fork(line.head, &[])?)
    else {
        return Ok(false);
    };
    let holds = |node| trials.holds(history.topology.id(node), from, commit);
    Ok(holds(line.head)? == Some(true) && holds(fork)? != Some(true))
}

/// The tasks that left this branch with a finding open, and have not gone on elsewhere.
fn left_with_findings(owners: &Owners, branch: &Branch) -> Result<Vec<BuildsOn>> {
    let (Some(place), mut links) = (&branch.place, Vec::new()) else { return Ok(Vec::new()) };
    for task in place.past_candidates(owners.index)?.into_iter().filter_map(|it| owners.task(it)) {
        let State { brief, record, .. } = &task.state;
        let stay = place.stay_of(&record.trail).filter(|&it| Some(it) == record.trail.last_stay());
        let is_other = branch.task.as_ref().is_none_or(|own| own.id != task.id);
        let was_deleted_here = record.deleted && place.born() <= Some(brief.updated_at);
        let has_left =
            stay.is_some() && record.work.commits.is_empty() && brief.stage != Some(Stage::Landed);
        if is_other
            && has_findings(&task.state)
            && (was_deleted_here || has_left && locate::is_ours(owners.store, &task.state)?)
        {
            links.push(to_files_of(task.id));
        }
    }
    Ok(links)
}

fn has_findings(State { record, .. }: &State) -> bool {
    record.is_faulted() || record.deleted_findings.is_some()
}

/// What becomes of a link whose commit is no longer among the branch's.
fn follow(
    owners: &Owners,
    trials: &Trials,
    line: &Line,
    link: &BuildsOn,
    base: &LoadedTask,
    found: &[BuildsOn],
) -> Result<Option<BuildsOn>> {
    let (history, State { brief, record, .. }) = (owners.history, &base.state);
    let (head, mixed) = (history.topology.id(line.head), BuildsOn { mixed: true, ..link.clone() });
    let ends = |link: &BuildsOn| {
        owners.store.commit(link.from.as_ref()?).zip(owners.store.commit(link.commit.as_ref()?))
    };
    let landed = record
        .landed
        .as_ref()
        .filter(|it| brief.stage == Some(Stage::Landed) && history.has(&it.commit));
    let has_landed = landed.is_some_and(|it| it.head == link.commit)
        || link.commit.as_ref().is_some_and(|it| history.has(it));
    let Some((from, commit)) = ends(link) else { return Ok((!has_landed).then_some(mixed)) };
    // Main may lose that work again, and a branch whose own commits hold it would bring it back.
    if has_landed {
        let fork = history.fork(line.head, &[])?.map_or(head, |it| history.topology.id(it));
        return Ok((trials.restores(head, fork, from, commit)? == Some(true)).then_some(mixed));
    }
    if trials.holds(head, commit, from)? == Some(true) {
        return Ok(None);
    }
    let held = found.iter().rfind(|it| it.task == link.task);
    let submitted = record.submission.as_ref().map(|it| {
        let from = it.bases.last().cloned().or(link.from.clone());
        BuildsOn { commit: Some(it.head.clone()), from, ..mixed.clone() }
    });
    let newer = held.cloned().or(submitted).filter(|it| it.commit != link.commit);
    let Some((start, newest)) = newer.as_ref().and_then(ends) else { return Ok(Some(mixed)) };
    // It may move on to the newer version if it has all that has changed since the old one.
    let old = match start == from {
        true => Some(commit),
        false => match trials.apply(start, from, commit)? {
            Trial::Clean(tree) => Some(trials.stage(tree, vec![start])?),
            _ => None,
        },
    };
    let landing = landed.and_then(|it| history.find(&it.commit));
    let descends =
        held.is_some() || landing.is_some_and(|it| history.topology.ancestors([line.head])[it]);
    let has_caught_up =
        old.map(|old| trials.holds(head, old, newest)).transpose()?.flatten().unwrap_or(descends);
    // If the old version had its own bases folded in, the link goes on covering those.
    let has_bases = record.submission.as_ref().is_some_and(|it| !it.builds_on.is_empty());
    let is_wider = has_bases && owners.store.repo().is_ancestor(from, start);
    let newer =
        newer.map(|it| if is_wider { BuildsOn { from: link.from.clone(), ..it } } else { it });
    Ok(if has_caught_up {
        newer.filter(|_| held.is_none() && landed.is_none())
    } else {
        Some(mixed)
    })
}
