//! A branch's own change, and the other tasks' work that it builds on.

use std::collections::{BTreeMap, BTreeSet};

use super::history::Line;
use super::owners::{Claim, Owner, Owners};
use super::trials::Trials;
use super::{Branch, links, locate, marks};
use crate::Result;
use crate::git::{Commit, Node, Oid};
use crate::model::obstacle::Obstacle;
use crate::model::work::{BuildsOn, Stamp, Worked};
use crate::model::{CommitId, TaskId};

/// Of a longer branch, one event records only the newest commits.
const MOST_STAMPS: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct Work {
    /// Its own commits, parents first, each with whether it was made on the branch.
    pub own: Vec<(Oid, bool)>,
    /// The newest commits below the head that are not its own.
    pub bases: Vec<Oid>,
    /// Those of them that main lacks. Its change is applied as if main had them.
    pub borrowed: Vec<Oid>,
    /// The other tasks' commits that are not below those, parents first.
    pub copies: Vec<(TaskId, Oid)>,
    /// The lowest first.
    pub builds_on: Vec<BuildsOn>,
    /// The other tasks that have recorded one of its own commits too, each with its version.
    pub shared: Vec<(TaskId, CommitId)>,
    /// Whether it lands some of its `copies` itself, as a backport does.
    pub lands_copies: bool,
    /// Whether some of its own commits hold another task's work too, as after a squash.
    pub has_hidden_base: bool,
    /// Why it holds commits that are nobody's to land.
    pub stray: Option<Obstacle>,
}

impl Work {
    pub fn of(owners: &Owners, trials: &Trials, branch: &Branch, line: &Line) -> Result<Self> {
        let (history, record) = (owners.history, branch.record());
        let (topology, submission) = (&history.topology, branch.submission());
        let recorded = match submission {
            Some(submission) => submission.builds_on.clone(),
            None => record.iter().flat_map(|it| &it.work.builds_on).cloned().collect(),
        };
        let landed = record.and_then(|it| it.landed.as_ref()).filter(|it| history.has(&it.commit));
        let landed = landed.and_then(|it| history.find_in(line, it.head.as_ref()?));
        let mut below = landed.map(|head| history.line(head).own).unwrap_or_default();
        let mut accounted = below.clone();
        let is_linked =
            |task, commit: &CommitId| is_linked(owners, trials, branch, line, task, commit);
        let (mut work, mut held) = (Self::default(), Vec::<(TaskId, Oid, bool)>::new());
        for (commit, owner, others) in owners.of(trials, branch, line, &recorded)? {
            let id = topology.id(commit);
            if let (Owner::Other(claim), false) = (&owner, below.contains(&commit))
                && let Some(name) = other_branch_of(owners, claim.task, id)?
                && Some(&*name) != branch.branch_name()
            {
                work.stray = stray_from(owners, branch, name, id)?.or(work.stray);
            }
            match owner {
                _ if below.contains(&commit) => {}
                Owner::Other(claim)
                    if [claim.original, id]
                        .iter()
                        .all(|it| is_linked(claim.task, &CommitId::new(it))) =>
                {
                    let is_clear = |it: Node| below.contains(&it) || !line.own.contains(&it);
                    let is_elsewhere = !lands_with(owners, claim.task)?;
                    let is_below = topology.parents(commit).all(is_clear) && !is_elsewhere;
                    work.lands_copies |= is_elsewhere;
                    below.extend(is_below.then_some(commit));
                    work.copies.extend((!is_below).then_some((claim.task, id)));
                    // Its merge of this branch would pass for a change that makes our own.
                    if is_below || !work.is_only_merged_by(trials, &history.commit(commit)?)? {
                        held.push((
                            claim.task,
                            if is_below { id } else { claim.original },
                            is_below,
                        ));
                    }
                    accounted.insert(commit);
                }
                Owner::Other(claim) => {
                    work.builds_on.extend(links::to_tombstone(owners, claim.task));
                    accounted.insert(commit);
                    work.own.push((id, false));
                }
                Owner::Shared(name)
                    if let Some(stray) = stray_from(owners, branch, name.clone(), id)? =>
                {
                    work.stray = Some(stray)
                }
                Owner::Shared(_) => work.own.push((id, false)),
                Owner::Own { made } => {
                    // Its own landing, on which it went on, may have been taken back.
                    let last = record.and_then(|it| it.landed.as_ref()?.head.as_ref());
                    accounted.extend((last == Some(&CommitId::new(id))).then_some(commit));
                    let amended = owners.amended_into(trials, branch, commit)?.into_iter();
                    let amended =
                        amended.filter(|it| recorded.iter().all(|link| link.task != it.task));
                    for Claim { task, original, .. } in amended.chain(owners.squashed_into(commit)?)
                    {
                        if owners.is_branchless(task) {
                            work.shared.push((task, CommitId::new(original)));
                        } else if is_linked(task, &CommitId::new(original)) {
                            work.has_hidden_base = true;
                            held.push((task, original, false));
                        }
                    }
                    work.own.push((id, made));
                }
            }
            if work.own.last().is_some_and(|(it, _)| *it == id) {
                work.shared.extend(others.iter().map(|it| (it.task, CommitId::new(it.original))));
            }
        }
        let above = line.own.difference(&below).flat_map(|&it| topology.parents(it));
        let mut bases = BTreeSet::from_iter(above.chain([line.head]));
        bases.retain(|it| below.contains(it) || !line.own.contains(it));
        let mut bases = history.newest(bases);
        bases.sort_by_key(|&it| (below.contains(&it), topology.id(it)));
        work.bases = bases.iter().map(|&it| topology.id(it)).collect();
        work.borrowed =
            bases.iter().filter(|it| below.contains(it)).map(|&it| topology.id(it)).collect();

        // It may have been made from commits that only its author's main has, or that main has lost.
        let last = record.and_then(|it| it.submission.as_ref());
        let is_mains = |base: &&CommitId| {
            let mut links = last.iter().flat_map(|it| &it.builds_on);
            submission.is_some() || links.all(|it| it.commit.as_ref() != Some(base))
        };
        let start = last.iter().flat_map(|it| &it.bases).filter(is_mains);
        let mut start = Vec::from_iter(start.filter_map(|it| history.find_in(line, it)));
        if submission.is_none() {
            start.extend(history.set_aside_in(line));
            let found = work.own.iter().rev().filter(|(_, made)| !made);
            let rewound = found.filter(|(it, _)| owners.was_on_main(*it));
            start.extend(rewound.filter_map(|&(it, _)| topology.node(it).ok()));
        }
        if let Some(commit) = start.into_iter().find(|it| !accounted.contains(it)) {
            let (main, commit) = (owners.main.name.clone(), CommitId::new(topology.id(commit)));
            work.stray = Some(Obstacle::UnpushedBase { main, commit });
        }
        let found = links::found(owners, &held)?;
        let mut kept = links::kept(owners, trials, branch, line, &recorded, &found)?;
        work.builds_on.extend(kept.iter().filter_map(|it| links::to_tombstone(owners, it.task)));
        let loose = kept.extract_if(.., |it| it.commit.is_some() && owners.is_branchless(it.task));
        work.shared.extend(loose.filter_map(|it| Some((it.task, it.commit?))));
        work.shared.retain(|(task, commit)| is_linked(*task, commit));
        kept.retain(|link| link.commit.as_ref().is_none_or(|it| is_linked(link.task, it)));
        work.has_hidden_base |= kept.iter().any(|link| link.mixed);
        for link in std::mem::take(&mut work.builds_on).into_iter().chain(kept).chain(found) {
            if !work.builds_on.contains(&link) {
                work.builds_on.push(link);
            }
        }
        Ok(work)
    }

    /// For a task on main or on a detached HEAD: the commits that git wrote there, and no task has.
    pub fn without_branch(owners: &Owners, branch: &Branch, line: &Line) -> Result<Self> {
        let mut own = Vec::new();
        for commit in owners.written_without_branch(branch, line)? {
            own.extend(owners.recorders_of(commit)?.is_empty().then_some((commit, true)));
        }
        let builds_on = branch.record().into_iter().flat_map(|it| it.work.builds_on.clone());
        Ok(Self { own, builds_on: builds_on.collect(), ..Self::default() })
    }

    /// Whether `commit` merges one of its own commits, and changes nothing itself.
    fn is_only_merged_by(&self, trials: &Trials, commit: &Commit) -> Result<bool> {
        let [ours, theirs] = commit.parents[..] else { return Ok(false) };
        Ok(self.own.iter().any(|(it, _)| commit.parents.contains(it))
            && trials.merged_trees(&[(ours, theirs)])?[0] == Some(commit.tree))
    }

    /// Whether its own commits lie on others that main lacks.
    pub fn is_stacked(&self) -> bool {
        !self.own.is_empty() && !self.borrowed.is_empty()
    }

    /// The event that records what the task does not know of this yet, if there is any.
    pub fn news(
        &self,
        owners: &Owners,
        trials: &Trials,
        branch: &Branch,
        head: Oid,
    ) -> Result<Option<Worked>> {
        let (store, history) = (owners.store, owners.history);
        let known = branch.record().map(|it| it.work.clone()).unwrap_or_default();
        let is_new = |&&(id, made): &&(Oid, bool)| {
            known.commits.get(&CommitId::new(id)).is_none_or(|stamp| made && !stamp.made)
        };
        // Whoever tests a commit on a detached HEAD does not make it theirs.
        let own = self.own.iter().filter(|(_, made)| *made || branch.branch_name().is_some());
        let line = history.line(history.topology.node(head)?);
        let swallowed = links::swallowed(owners, trials, branch, &line)?.into_iter();
        let swallowed = Vec::from_iter(swallowed.map(|it| (it, false)));
        let new =
            Vec::from_iter(own.rev().chain(&swallowed).filter(is_new).take(MOST_STAMPS).copied());
        let (mut patches, mut commits) =
            (marks::of_patches(history, new.iter().map(|it| it.0))?, BTreeMap::new());
        let found = Vec::from_iter(new.iter().filter(|(_, made)| !made).map(|(id, _)| *id));
        let (public, begun) =
            (owners.public_authors(branch, &found)?, owners.begun_on(branch, None)?);
        for &(id, made) in &new {
            let author = marks::of_author(&history.view.commit(id)?);
            let taken = !made && (public.contains(&author) || swallowed.contains(&(id, made)));
            let (patch, reworked) = (patches.remove(&id), made && !begun.contains(&author));
            commits.insert(CommitId::new(id), Stamp { author, patch, made, taken, reworked });
        }
        let has_made = new.iter().any(|&(_, made)| made);
        let is_ours = has_made
            || branch.task.as_ref().map_or(Ok(true), |it| locate::is_ours(store, &it.state))?;
        // A reviewer's copy of the branch may be an old one, which must end no link.
        let left = known.builds_on.iter().filter(|it| is_ours && !self.builds_on.contains(it));
        let left = Vec::from_iter(left.cloned());
        let builds_on = Vec::from_iter(
            self.builds_on.iter().filter(|it| !known.builds_on.contains(it)).cloned(),
        );
        let head = CommitId::new(head);
        // To take a task up without its last commit is not yet to replace that.
        let is_newest =
            has_made || (is_ours && known.head.iter().all(|it| store.commit(it).is_some()));
        let has_moved = is_newest && known.head.as_ref().is_some_and(|last| *last != head);
        let head = known.head.filter(|_| !is_newest).unwrap_or(head);
        let is_news = has_moved || !(commits.is_empty() && builds_on.is_empty() && left.is_empty());
        let clone = store.identity().clone_id().filter(|_| has_made);
        let by_writer = has_made
            && branch.checkout().is_some_and(|(git_dir, _)| git_dir == store.repo().git_dir);
        Ok(is_news.then_some(Worked { head, clone, commits, builds_on, left, by_writer }))
    }
}

/// Whether the branch has to wait for `task`, if it holds that one's `commit`.
fn is_linked(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
    task: TaskId,
    commit: &CommitId,
) -> bool {
    let is_cut = branch.task.as_ref().is_some_and(|own| {
        let mut cuts = own.state.record.work.unlinked.iter();
        own.id == task || cuts.any(|(base, tip)| *base == task && owners.is_ancestor(commit, tip))
    });
    let is_over = owners.task(task).is_some_and(|it| {
        let brings_back =
            |commit| owners.brings_back(trials, line.head, task, commit).unwrap_or(true);
        let is_backport =
            owners.is_settled(&it.state) && lands_with(owners, task).is_ok_and(|same| !same);
        it.state.record.deleted
            || (is_backport && !owners.store.commit(commit).is_some_and(brings_back))
    });
    !is_cut && !is_over && !owners.index.is_deleted(task).unwrap_or(false)
}

/// Whether `task` lands on the same branch. If not, a copy of its work lands with the copier.
pub fn lands_with(owners: &Owners, task: TaskId) -> Result<bool> {
    let Some(task) = owners.task(task) else { return Ok(true) };
    let onto = super::onto_of(owners.index, &task.state)?;
    Ok(onto.map_or(owners.main.beside.is_none(), |it| it == owners.main.branch))
}

/// The branch other than main for which `task` made this very commit. A copy is a port, but to start
/// from that commit is to start from that branch.
fn other_branch_of(owners: &Owners, task: TaskId, commit: Oid) -> Result<Option<String>> {
    let task = owners.task(task).filter(|it| {
        owners.main.beside.is_none()
            && it.state.record.work.commits.contains_key(&CommitId::new(commit))
    });
    let onto = task.map(|it| super::onto_of(owners.index, &it.state)).transpose()?;
    Ok(onto.flatten().filter(|it| *it != owners.main.branch))
}

/// What it means to hold `commit` of the shared branch `name`. A task that names main may merge that.
fn stray_from(
    owners: &Owners,
    branch: &Branch,
    name: String,
    commit: Oid,
) -> Result<Option<Obstacle>> {
    let onto =
        branch.task.as_ref().map(|it| super::onto_of(owners.index, &it.state)).transpose()?;
    let (main, commit) = (owners.main.name.clone(), CommitId::new(commit));
    Ok(match onto.flatten() {
        None => Some(Obstacle::OtherBranch { branch: name }),
        Some(_) => owners.main.beside.map(|_| Obstacle::UnpushedBase { main, commit }),
    })
}
