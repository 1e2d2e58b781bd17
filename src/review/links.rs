//! When a link to another task's work begins, and when it ends.
//!
//! A squash or a rebase can hide that work among a branch's own, so a link that was recorded
//! stands until the content shows that the work is out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::history::{History, Line};
use super::owners::{self, Owners};
use super::trials::Trials;
use super::{Branch, locate, marks};
use crate::Result;
use crate::git::refs::ReflogEntry;
use crate::git::{Oid, Trial};
use crate::model::stage::Stage;
use crate::model::work::BuildsOn;
use crate::model::{CommitId, State, TaskId};
use crate::store::LoadedTask;
use crate::store::index::Link;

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

/// One link for each task in `held`, which has each commit with whether it lies below the own ones.
pub fn found(owners: &Owners, held: &[(TaskId, Oid, bool)]) -> Result<Vec<BuildsOn>> {
    let (history, mut links) = (owners.history, Vec::<BuildsOn>::new());
    for &(task, commit, is_below) in held {
        let n = links.iter().position(|it| it.task == task && it.mixed != is_below);
        let parent = history.view.commit(commit).ok().and_then(|it| it.parents.first().copied());
        let mut from = n.map_or(parent.map(CommitId::new), |n| links.remove(n).from);
        // What it has merged of main is not its work.
        if let Ok(node) = history.topology.node(commit)
            && history.topology.parents(node).len() > 1
            && let Some(start) = from.as_ref().and_then(|it| history.find(it))
        {
            from = history.fork(node, &[start])?.map(|it| CommitId::new(history.topology.id(it)));
        }
        links.push(BuildsOn { task, commit: Some(CommitId::new(commit)), from, mixed: !is_below });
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
    let folded = [folded_into_others(owners, branch, line, found)?, mistaken.clone()].concat();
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
            let record = &it.state.record;
            let is_whole = record.landed.as_ref().is_some_and(|it| it.head == link.commit);
            is_whole && owners.has_landed(&it.state) && !record.is_faulted()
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

/// What other tasks have squashed or merged into commits that the branch may have a copy of. An unlanded task
/// that it is linked to answers for those itself.
fn folded_into_others(
    owners: &Owners,
    branch: &Branch,
    line: &Line,
    found: &[BuildsOn],
) -> Result<Vec<BuildsOn>> {
    let mut tasks = BTreeSet::new();
    for &commit in &line.own {
        let author = marks::of_author(&owners.history.commit(commit)?);
        tasks.extend(owners.index.linked_tasks(Link::Author, &author.0)?);
    }
    let is_open = |it: &TaskId| owners.task(*it).is_none_or(|it| !owners.has_landed(&it.state));
    for task in
        found.iter().map(|it| it.task).filter(is_open).chain(branch.task.as_ref().map(|it| it.id))
    {
        tasks.remove(&task);
    }
    let mut links = Vec::new();
    for task in tasks.into_iter().filter_map(|it| owners.task(it)) {
        let work = &task.state.record.work;
        links.extend(work.builds_on.iter().chain(&work.left).cloned());
    }
    Ok(links)
}

/// The links that the task would have recorded, had its clone heard of the tasks whose commits it took.
fn mistaken_for_own(owners: &Owners, branch: &Branch) -> Result<Vec<BuildsOn>> {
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

/// Other tasks' work that the branch has had since it was last recorded, and has amended or squashed.
fn passed_through(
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
