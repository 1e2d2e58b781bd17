//! Other tasks' work that a squash or an amend has hidden among a branch's own commits.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::Result;
use crate::git::Oid;
use crate::git::refs::ReflogEntry;
use crate::model::work::BuildsOn;
use crate::model::{CommitId, Record, State};
use crate::review::history::{History, Line};
use crate::review::owners::{self, Owners};
use crate::review::trials::Trials;
use crate::review::{Branch, marks};
use crate::store::LoadedTask;
use crate::store::index::Link;

/// What other tasks have squashed or merged into work that the branch may hold. A task that it still
/// waits for answers for that itself.
pub(super) fn folded_into_others(
    owners: &Owners,
    branch: &Branch,
    line: &Line,
    links: &[&BuildsOn],
) -> Result<Vec<BuildsOn>> {
    let cut = branch.record().into_iter().flat_map(|it| &it.work.unlinked);
    let cut = BTreeSet::from_iter(cut.map(|(task, _)| *task));
    let mut tasks = BTreeSet::from_iter(links.iter().map(|it| it.task).chain(cut.clone()));
    for &commit in &line.own {
        let author = marks::of_author(&owners.history.commit(commit)?);
        tasks.extend(owners.index.linked_tasks(Link::Author, &author.0)?);
    }
    let mut folded = Vec::new();
    for task in tasks.into_iter().filter_map(|it| owners.task(it)) {
        let Record { work, deleted, deleted_findings, .. } = &task.state.record;
        let is_awaited = links.iter().any(|it| it.task == task.id)
            && !(*deleted || cut.contains(&task.id) || owners.has_landed(&task.state));
        if !is_awaited && branch.task.as_ref().is_none_or(|own| own.id != task.id) {
            let remains = deleted_findings.iter().flat_map(|it| &it.builds_on);
            folded.extend(work.builds_on.iter().chain(&work.left).chain(remains).cloned());
        }
    }
    Ok(folded)
}

/// The links that the task would have recorded, had its clone heard of the tasks whose commits it took.
pub(super) fn mistaken_for_own(owners: &Owners, branch: &Branch) -> Result<Vec<BuildsOn>> {
    let Some(LoadedTask { id, state: State { record, .. }, .. }) = &branch.task else {
        return Ok(Vec::new());
    };
    let mut theirs = BTreeMap::<_, BTreeSet<_>>::new();
    let taken = record.work.commits.iter().filter(|(_, it)| it.taken && !it.made);
    for (_, stamp) in taken {
        let alike = owners.by_same_author(&stamp.author)?.into_iter();
        for (original, _) in alike.filter(|(_, patch)| Some(patch) == stamp.patch.as_ref()) {
            for task in owners.recorders_of(original)? {
                let stamp = &task.state.record.work.commits[&CommitId::new(original)];
                let has_left = record.work.left.iter().any(|it| it.task == task.id);
                if task.id != *id && (stamp.made || !stamp.taken) && !has_left {
                    theirs.entry(task.id).or_default().insert(original);
                }
            }
        }
    }
    let parent = |&commit: &Oid| owners.history.view.commit(commit).ok()?.parents.first().copied();
    let mut links = Vec::new();
    for (task, commits) in theirs {
        let below = BTreeSet::from_iter(commits.iter().filter_map(parent));
        for &tip in commits.difference(&below) {
            let from = std::iter::successors(Some(tip), parent).find(|it| !commits.contains(it));
            let [commit, from] = [Some(tip), from].map(|it| it.map(CommitId::new));
            links.push(BuildsOn { task, commit, from, mixed: true });
        }
    }
    Ok(links)
}

/// Other tasks' work that the branch has had since it was last recorded, and has amended or squashed.
pub(super) fn passed_through(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
) -> Result<Vec<BuildsOn>> {
    let (history, reflog) = (owners.history, owners::reflog(owners.store, branch)?);
    let since = unrecorded_from(owners, branch, &reflog);

    let (head, mut links) = (history.topology.id(line.head), Vec::<BuildsOn>::new());
    let parent = |&commit: &Oid| history.view.commit(commit).ok()?.parents.first().copied();
    let mut walked = BTreeSet::new();
    for n in (since..reflog.len()).rev() {
        let Some(tip) = reflog[n]
            .new
            .filter(|&it| history.topology.node(it).ok().is_none_or(|it| !line.own.contains(&it)))
        else {
            continue;
        };
        let passed = left_behind(history, line, tip, &mut walked);
        let is_picked = reflog[n].made_commit().is_some() && reflog[n].written_commit().is_none();
        let originals = if is_picked { owners.originals_of(tip)? } else { Vec::new() };
        for &commit in passed.iter().chain(&originals) {
            for base in owners.recorders_of(commit)? {
                if branch.task.as_ref().is_some_and(|own| own.id == base.id)
                    || links.iter().any(|it| it.task == base.id)
                {
                    continue;
                }
                let is_its =
                    |it: &Oid| base.state.record.work.commits.contains_key(&CommitId::new(it));
                let Some(from) = std::iter::successors(Some(commit), parent)
                    .skip(1)
                    .find(|it| originals.contains(&commit) || !is_its(it))
                else {
                    continue;
                };
                let is_amended = reflog.get(n + 1).is_some_and(ReflogEntry::is_amend);
                if is_amended || trials.holds(head, from, commit)? == Some(true) {
                    let [from, commit] = [from, commit].map(|it| Some(CommitId::new(it)));
                    links.push(BuildsOn { task: base.id, commit, from, mixed: true });
                }
            }
        }
    }
    Ok(links)
}

/// The commits of no known task that the branch has had from elsewhere since it was last recorded,
/// and has squashed into its own. A clone that knows their task can make the link.
pub fn swallowed(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
) -> Result<Vec<Oid>> {
    let (history, reflog) = (owners.history, owners::reflog(owners.store, branch)?);
    let (mut walked, mut passed) = (BTreeSet::new(), Vec::new());
    for tip in reflog[unrecorded_from(owners, branch, &reflog)..].iter().filter_map(|it| it.new) {
        passed.extend(left_behind(history, line, tip, &mut walked));
    }
    if passed.is_empty() {
        return Ok(passed);
    }
    let author = |commit| history.view.commit(commit).ok().map(|it| marks::of_author(&it));
    let kept = line.own.iter().map(|&it| history.topology.id(it));
    let written = reflog.iter().filter_map(ReflogEntry::written_commit);
    let known = BTreeSet::from_iter(kept.chain(written).filter_map(author));
    let mut found = Vec::new();
    for commit in passed.into_iter().filter(|&it| author(it).is_some_and(|it| !known.contains(&it)))
    {
        if let [parent] = history.view.commit(commit)?.parents[..]
            && owners.originals_of(commit)?.is_empty()
            && trials.holds(history.topology.id(line.head), parent, commit)? == Some(true)
        {
            found.push(commit);
        }
    }
    Ok(found)
}

/// The first entry of a branch's reflog after the head that its task last recorded.
fn unrecorded_from(owners: &Owners, branch: &Branch, reflog: &[ReflogEntry]) -> usize {
    let seen = branch.record().and_then(|it| owners.store.commit(it.work.head.as_ref()?));
    reflog.iter().position(|it| seen.is_some() && it.new == seen).map_or(0, |n| n + 1)
}

/// `tip` and the commits below it that neither main nor `line` has, children first, and each once.
fn left_behind(history: &History, line: &Line, tip: Oid, walked: &mut BTreeSet<Oid>) -> Vec<Oid> {
    let (mut found, mut next) = (Vec::new(), VecDeque::from([tip]));
    while let Some(commit) = next.pop_front() {
        let node = history.topology.node(commit);
        let is_kept = node.is_ok_and(|it| line.own.contains(&it) || history.is_in_either_main(it));
        if !is_kept && walked.insert(commit) {
            next.extend(history.view.commit(commit).map(|it| it.parents).unwrap_or_default());
            found.push(commit);
        }
    }
    found
}
