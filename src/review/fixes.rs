//! Whether a branch has the fixes that its findings were resolved with.

use super::history::Line;
use super::owners::Owners;
use super::trials::Trials;
use super::{Branch, reverted};
use crate::Result;
use crate::git::{Oid, Trial};
use crate::model::EventId;
use crate::model::finding::{Finding, Resolution};
use crate::model::obstacle::Obstacle;
use crate::model::stage::Landed;
use crate::store::LoadedTask;

/// The findings that are called fixed, and whose fix the branch lacks.
pub fn lacking(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
) -> Result<Vec<EventId>> {
    let (Some(record), mut lacking) = (branch.record(), Vec::new()) else { return Ok(Vec::new()) };
    for finding in record.findings.iter().filter(|it| it.resolution == Some(Resolution::Fixed)) {
        let mut faults = record.faulted_by(finding).filter_map(|it| owners.store.commit(it));
        let is_alike = |any, fault| {
            Ok::<_, crate::Error>(any || lands_alike(owners, trials, line, finding, fault)?)
        };
        if is_lost(owners, trials, line, finding)?
            || faults.try_fold(false, is_alike)?
            || repeats_landing(owners, trials, branch, line, finding)?
        {
            lacking.push(finding.id);
        }
    }
    Ok(lacking)
}

/// A fix cannot be told from work that this clone lacks. In its author's, `submit` can tell.
pub fn doubt(owners: &Owners, branch: &Branch) -> Result<Option<Obstacle>> {
    let Some(LoadedTask { state, .. }) = &branch.task else { return Ok(None) };
    let is_unseen = |finding: &&Finding| {
        state.record.faulted_by(finding).any(|it| owners.store.commit(it).is_none())
    };
    let fixed = state
        .record
        .findings
        .iter()
        .filter(|it| it.awaits_reviewer && it.resolution == Some(Resolution::Fixed));
    let submitted = state.record.submission.as_ref().and_then(|it| owners.store.commit(&it.head));
    let Some(finding) = fixed.filter(|_| submitted != branch.head).find(is_unseen) else {
        return Ok(None);
    };
    let reason = format!(
        "the work that finding {} faulted is not here to compare with, so its author has to submit the fix",
        finding.id.short()
    );
    Ok((!super::is_ours(owners.store, state)?).then_some(Obstacle::Unknown { reason }))
}

/// Whether the faulted commit would give main the very same files.
fn lands_alike(
    owners: &Owners,
    trials: &Trials,
    line: &Line,
    finding: &Finding,
    fault: Oid,
) -> Result<bool> {
    if line.own.is_empty() || finding.from_landing {
        return Ok(false);
    }
    let [target, head] =
        [owners.history.target, line.head].map(|it| owners.history.topology.id(it));
    let trees = trials.merged_trees(&[(target, fault), (target, head)])?;
    if trees[0].is_none() || trees[0] != trees[1] {
        return Ok(false);
    }
    // What a reviewer took for fixed may be just that. Else the fix has been taken out since.
    if !finding.awaits_reviewer {
        let fix = finding.resolved_commit.as_ref().and_then(|it| owners.store.commit(it));
        let Some(fix) = fix.filter(|&it| it != fault) else { return Ok(false) };
        return Ok(trials.merged_trees(&[(target, fix)])?[0].is_some_and(|it| Some(it) != trees[0]));
    }
    // Neither adds anything to a main that has both the faulted work and its fix.
    Ok(trees[1] != Some(trials.tree(target)?) || trials.holds(target, fault, head)? == Some(false))
}

/// For a finding on what the task has landed: whether the branch would leave main with just that.
fn repeats_landing(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
    finding: &Finding,
) -> Result<bool> {
    let (history, fault) =
        (owners.history, finding.commit.as_ref().filter(|_| finding.awaits_reviewer));
    let Some((task, fault)) = branch.task.as_ref().zip(fault) else { return Ok(false) };
    let record = &task.state.record;
    let is_faulted = |it: &&Landed| {
        it.head.as_ref() == Some(fault)
            || (history.has(fault) && owners.is_ancestor(&it.commit, fault))
    };
    let landed = record.landed.as_ref().filter(|it| history.has(&it.commit)).filter(is_faulted);
    let Some(at) = landed.and_then(|it| history.find(&it.commit)) else { return Ok(false) };
    let [target, head] = [history.target, line.head].map(|it| history.topology.id(it));
    let fork = history.fork(line.head, &[])?.map_or(head, |it| history.topology.id(it));
    if trials.tree(fork)? == trials.tree(head)? {
        // The fix may have been merged by hand.
        let mut merged = record.work.commits.keys().filter(|it| history.has(it));
        return Ok(merged.all(|it| owners.is_ancestor(it, fault)));
    }
    let (bases, to) = reverted::change_of(history, task, at)?;
    let merged = trials.merged_trees(&[(target, head)])?[0]
        .filter(|&it| trials.tree(target).is_ok_and(|now| now != it));
    Ok(merged.map(Trial::Clean) == Some(trials.apply(target, trials.start(&bases)?, to)?))
}

/// Whether the branch has the faulted commit, without what followed up to the fix.
fn is_lost(owners: &Owners, trials: &Trials, line: &Line, finding: &Finding) -> Result<bool> {
    let (history, repo) = (owners.history, owners.store.repo());
    let fault = finding.commit.as_ref().and_then(|it| history.find_in(line, it));
    let fix = finding.resolved_commit.as_ref().filter(|it| history.find_in(line, it).is_none());
    let ends =
        fault.map(|it| history.topology.id(it)).zip(fix.and_then(|it| owners.store.commit(it)));
    let Some((fault, fix)) = ends.filter(|&(fault, fix)| repo.is_ancestor(fault, fix)) else {
        return Ok(false);
    };
    let (head, view) = (history.topology.id(line.head), history.view);
    if trials.holds(head, fault, fix)? != Some(false) {
        return Ok(false);
    }
    // Later work or an amend may change those lines again, so a whole commit must be missing.
    let author = |commit: Oid| Ok::<_, crate::Error>(view.commit(commit)?.author);
    let since = repo.commits_between(&[fix], head, "--no-merges")?;
    let since = since.into_iter().map(author).collect::<Result<Vec<_>>>()?;
    for commit in repo.commits_between(&[fault, head], fix, "--no-merges")? {
        let parent = view.commit(commit)?.parents.first().copied().unwrap_or(fault);
        let is_empty = view.commit(parent)?.tree == view.commit(commit)?.tree;
        if !is_empty
            && !since.contains(&author(commit)?)
            && trials.holds(head, commit, parent)? == Some(true)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
