//! Finding out the facts of some branches that land on one. Each git command serves all at once.

use std::collections::BTreeSet;

use super::branch::Inner;
use super::deltas::spec_changes;
use super::history::{History, Line};
use super::owners::{self, Owners};
use super::refusals::Refusals;
use super::trials::Trials;
use super::work::Work;
use super::{Branch, BranchReview, Delta, Merge, Roster, contents, files, landed, overlaps, run};
use crate::gate::{self, Commits, Facts, Holding, Kind, Offer, ReviewState};
use crate::git::{Oid, Trial, View, parse_oid, patch_digest};
use crate::model::approval::Patch;
use crate::model::obstacle::Obstacle;
use crate::model::stage::{Stage, Submitted};
use crate::model::work::BuildsOn;
use crate::model::{CommitId, Record, text};
use crate::store::Store;
use crate::store::cache::Memo;
use crate::{Error, Result};

/// One branch, with what is known of it so far.
pub struct Gathered {
    pub branch: Branch,
    /// `None` if it shares no history with main.
    pub line: Option<Line>,
    /// Its merge into what it would land on, with the side that stands for that, unless it has all of it.
    pub trial: Option<(Oid, Trial)>,
    pub row: BranchReview,
    pub facts: Facts,
}

pub fn gather(store: &Store, view: View, mut roster: Roster) -> Result<Vec<Gathered>> {
    let tips = store.index(|index| owners::tips(store, index, &roster.main))?;
    let (scratch, memo) = (store.repo().scratch()?, Memo::open(store, view));
    let mut recorded = Vec::from_iter(roster.branches.iter().flat_map(|it| it.recorded(view)));
    for branch in &roster.branches {
        recorded
            .extend(store.index(|index| super::undone::amended_landings(store, index, branch))?);
    }

    let mut others = store.index(|index| landed::heirs(index, &roster.branches))?;
    others.extend(tips.iter().map(|it| it.commit));
    let commits = recorded.into_iter().chain(others.clone()).chain(roster.main.local);
    let topology = roster.find_bases(store, view, &memo, commits)?;
    let history = History::new(view, &scratch, &memo, topology, &roster.main)?;
    let trials = Trials::new(&history);

    let mut works = store.index(|index| {
        let owners = Owners::new(store, index, &history, &roster.main, &tips);
        let begin = |branch| begin(&owners, &trials, branch, &roster);
        roster.branches.iter().map(begin).collect::<Result<Vec<_>>>()
    })?;
    // What a squash has brought to main is no longer part of what the branch shows.
    for (branch, (_, inner, facts)) in roster.branches.iter_mut().zip(&works) {
        if let [base] = inner.work.bases[..]
            && inner.work.is_stacked()
            && facts.links.iter().all(|link| link.has_landed)
        {
            branch.base = Ok(base);
        }
    }
    let deltas = spec_changes(store, view, &roster, &scratch)?.worktrees;
    let files = files::changed(&history, &roster.branches)?;
    let mut all = Vec::new();
    for (((branch, (line, inner, facts)), delta), files) in
        roster.branches.iter().zip(works.drain(..)).zip(deltas).zip(files)
    {
        let mut row = blank_row(delta, all.len(), inner, &roster.main.branch);
        row.set_files(files);
        if let Some(line) = &line {
            (row.ahead, row.behind) =
                Some(history.topology.ahead_behind(line.head, history.main)).unzip();
        }
        all.push(Gathered { branch: branch.clone(), line, trial: None, row, facts });
    }
    super::merges::try_merges(&history, &trials, &roster, &mut all)?;
    landed::mark(store, &history, &trials, &others, &mut all)?;
    contents::read(store, &history, &trials, &roster.main, &mut all)?;
    if roster.compares_rows {
        let heads = Vec::from_iter(all.iter().map(|it| Some(it.line.as_ref()?.head)));
        let mut rows = Vec::from_iter(all.iter().map(|it| it.row.clone()));
        overlaps::find(&history, &trials, &mut rows, &heads)?;
        all.iter_mut().zip(rows).for_each(|(it, row)| it.row = row);
        files::narrow(&history, &trials, &mut all)?;
    }
    let refusals = Refusals::read(store);
    for it in &mut all {
        conclude(&history, &trials, &roster, &refusals, it)?;
    }
    memo.save();
    Ok(all)
}

/// What the tasks and the graph of commits say.
fn begin(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    roster: &Roster,
) -> Result<(Option<Line>, Inner, Facts)> {
    let (history, index) = (owners.history, owners.index);
    let kind = match branch.branch_name() {
        Some(name) if name == roster.main.branch => Kind::Main,
        Some(_) => Kind::Branch,
        None => Kind::Detached,
    };
    let mut facts = Facts {
        kind,
        head: branch.head.map(CommitId::new),
        offer: branch.offer.clone(),
        is_checked_by_land: branch.is_left_behind
            || (branch.worktree.is_none()
                && branch.record().is_some_and(|it| it.reverts.is_some())),
        is_named: branch.is_named,
        is_vouched_for: branch.is_vouched_for,
        is_asked_by_agent: !owners.store.identity().reader().is_person(),
        name: branch.name.as_ref().map_or("HEAD".into(), ToString::to_string),
        ..Facts::default()
    };
    if let Some(task) = &branch.task {
        facts.parents = super::parents_of(index, &task.state)?;
        facts.onto = super::onto_of(index, &task.state)?;
        facts.needs = if task.state.brief.closure.is_none() {
            index.unmet_needs(task.id)?
        } else {
            Vec::new()
        };
        facts.reverted_needs = super::parents::reverted_needs(index, task, &facts.parents)?;
        facts.task = Some((task.id, task.state.clone()));
    }
    let checkout = branch.checkout().map(|(git_dir, top)| (git_dir.into(), top.into()));
    let (task, place, offer) = (branch.task.clone(), branch.place.clone(), branch.offer.clone());
    let (is_main, is_vouched_for) = (kind == Kind::Main, branch.is_vouched_for);
    let mut inner =
        Inner { checkout, is_main, is_vouched_for, task, place, offer, ..Inner::default() };
    let head = branch.head.filter(|_| branch.base.is_ok());
    let Some(node) = head.and_then(|head| history.topology.node(head).ok()) else {
        return Ok((None, inner, facts));
    };
    if kind == Kind::Main {
        let line = history.unpushed_line(node);
        facts.carried = owners.held_on_local_main(node, &[])?;
        facts.commits = if line.own.is_empty() { Commits::None } else { Commits::Own };
        return Ok((Some(line), inner, facts));
    }
    let (line, head) = (history.line(node), history.topology.id(node));
    let work = Work::of(owners, trials, branch, &line).unwrap_or_else(|error| {
        let reason = format!("whose work it holds cannot be told: {error}");
        let own = Vec::from_iter(
            history.in_order(&line).into_iter().map(|it| (history.topology.id(it), false)),
        );
        Work {
            own,
            bases: branch.base.iter().copied().collect(),
            stray: Some(Obstacle::Error { reason }),
            ..Work::default()
        }
    });
    facts.lost_fixes = super::fixes::lacking(owners, trials, branch, &line)?;
    facts.troubles.extend(super::fixes::doubt(owners, branch)?);
    let is_merge = |id| history.view.commit(id).is_ok_and(|it| it.parents.len() > 1);
    let only_merges = work.own.iter().all(|&(id, _)| is_merge(id)) && !work.borrowed.is_empty();
    facts.commits = match work.own[..] {
        _ if line.own.is_empty() => Commits::None,
        _ if work.lands_copies => Commits::Own,
        [] => Commits::Borrowed,
        _ if only_merges
            && history.commit(node)?.tree == trials.tree(trials.start(&work.bases)?)? =>
        {
            Commits::Borrowed
        }
        _ => Commits::Own,
    };
    facts.troubles.extend(work.stray.clone());
    if facts.commits == Commits::Own {
        facts.carried = owners.held_on_local_main(node, &work.builds_on)?;
        for task in BTreeSet::from_iter(work.shared.iter().map(|(task, _)| *task)) {
            let Some(state) = owners.task(task).map(|it| it.state.clone()) else { continue };
            let above = super::parents_of(index, &state)?.into_iter();
            facts
                .carried
                .extend(above.filter(|(_, it)| it.halt().is_some()).chain([(task, state)]));
        }
        facts.carried.retain(|(task, _)| branch.task.as_ref().is_none_or(|own| own.id != *task));
    }
    for link in &work.builds_on {
        facts.links.push(describe(owners, trials, link, &work.bases, head)?);
        if owners.task(link.task).is_none() {
            let reason = format!(
                "it builds on task {}, which is not here or cannot be read",
                link.task.short()
            );
            facts.troubles.push(Obstacle::Unknown { reason });
        }
    }
    if roster.wants_record {
        inner.news = work.news(owners, trials, branch, head)?;
        let is_ours = inner.news.as_ref().is_some_and(|it| it.clone.is_some())
            || branch
                .task
                .as_ref()
                .map_or(Ok(true), |it| super::is_ours(owners.store, &it.state))?;
        inner.submission = Some(Submitted {
            head: CommitId::new(head),
            bases: work.bases.iter().map(CommitId::new).collect(),
            builds_on: work.builds_on.clone(),
            onto: Some(roster.main.branch.clone()),
            clone: owners.store.identity().clone_id().filter(|_| is_ours),
            empty: facts.commits != Commits::Own,
            marks: Vec::new(),
        });
    }
    inner.work = work;
    Ok((Some(line), inner, facts))
}

fn describe(
    owners: &Owners,
    trials: &Trials,
    link: &BuildsOn,
    bases: &[Oid],
    head: Oid,
) -> Result<gate::Link> {
    let base = owners.task(link.task);
    let record = base.as_ref().map(|it| &it.state.record);
    let landed =
        record.and_then(|it| it.landed.as_ref()).filter(|it| owners.history.has(&it.commit));
    let is_current = landed.is_none_or(|it| {
        it.head.as_ref().is_none_or(|head| run::is_part_of(owners.store, link, head))
    });
    // A task that was opened again still has to land what it has done since.
    let is_over = base.as_ref().is_some_and(|it| it.state.brief.stage == Some(Stage::Landed));
    let has_landed = landed.is_some() && (is_over || (is_current && link.commit.is_some()));
    let oid = |it: &Option<CommitId>| owners.store.commit(it.as_ref()?);
    let target = owners.history.topology.id(owners.history.target);
    let copy = oid(&link.from).zip(oid(&link.commit)).filter(|_| link.mixed);
    let lacks = |at| {
        copy.map_or(Ok(false), |(from, commit)| {
            Ok::<_, Error>(trials.holds(at, from, commit)? == Some(false))
        })
    };
    let is_elsewhere = !super::work::lands_with(owners, link.task).unwrap_or(false);
    Ok(gate::Link {
        task: link.task,
        name: record.unwrap_or(&Record::default()).branch_or_id(link.task),
        holding: match link.commit {
            None => Holding::Files,
            Some(_) if has_landed && (!is_current || lacks(target)?) => Holding::Outdated,
            Some(_) if !is_elsewhere && lacks(head)? && lacks(trials.start(bases)?)? => {
                Holding::Partial
            }
            Some(_) => Holding::Current,
        },
        has_landed,
        is_elsewhere,
    })
}

fn blank_row(delta: Delta, row: usize, inner: Inner, onto: &str) -> BranchReview {
    BranchReview {
        delta,
        state: ReviewState::Unknown,
        submitted: false,
        onto: onto.into(),
        obstacles: Vec::new(),
        advice: Vec::new(),
        notices: Vec::new(),
        checks: Vec::new(),
        merge_checked: false,
        conflicts_with: Vec::new(),
        stacked_on: None,
        tasks: Vec::new(),
        task: None,
        ahead: None,
        behind: None,
        files: Vec::new(),
        uncommitted: Vec::new(),
        merge: Merge::Unknown,
        landed: false,
        conflicts: Vec::new(),
        overlaps: Vec::new(),
        row,
        inner,
    }
}

fn conclude(
    history: &History,
    trials: &Trials,
    roster: &Roster,
    refusals: &Refusals,
    it: &mut Gathered,
) -> Result<()> {
    let Gathered { branch, row, facts, .. } = it;
    let is_explained =
        branch.head.is_none() && matches!(facts.offer, Offer::NotPushed(_) | Offer::Withdrawn(_));
    facts.troubles.extend(
        row.error.clone().filter(|_| !is_explained).map(|reason| Obstacle::Error { reason }),
    );
    facts.changes_rules = row.changes_rules();
    row.inner.commits = facts.commits;
    let Some(head) =
        branch.head.filter(|_| facts.commits == Commits::Own && facts.kind != Kind::Main)
    else {
        return Ok(());
    };
    let target = history.topology.id(history.target);
    match refusals.obstacle(&roster.main, target, &CommitId::new(head)) {
        Some(obstacle) => facts.troubles.push(obstacle),
        None => row.notices.extend(refusals.doubt(&roster.main, target, &CommitId::new(head))),
    }
    let matters = branch.record().is_some_and(|it| {
        !it.approvals.is_empty() || it.findings.iter().any(|it| it.awaits_reviewer)
    });
    if matters || roster.wants_record {
        let start = trials.start(&row.inner.work.bases)?;
        let digest = history.memo.recall("change", &[(start, head)], |_| {
            history.scratch.objects.flush()?;
            Ok(vec![Ok(text::hex(&patch_digest(&history.scratch.reader, start, head, 1)?))])
        })?;
        let (base, tree) = (CommitId::new(start), history.view.commit(head)?.tree.to_string());
        facts.change = digest.into_iter().flatten().next().map(|digest| Patch {
            base,
            head: CommitId::new(head),
            tree,
            digest,
        });
        row.inner.change = facts.change.clone();
        for approval in branch.record().iter().flat_map(|it| &it.approvals) {
            if facts.change.as_ref().is_some_and(|now| now.is_same_as(&approval.change))
                && is_misplaced(history, trials, &approval.change, (start, head))?
            {
                facts.void_approvals.push(approval.id);
            }
        }
        let spent = branch
            .task
            .iter()
            .flat_map(|it| it.state.spent_approvals(|commit| history.has(commit)));
        facts.void_approvals.extend(spent.map(|it| it.id));
        row.inner.void_approvals = facts.void_approvals.clone();
    }
    Ok(())
}

/// Whether a clean rebase of `old` onto `start` gives other files than `head` has.
fn is_misplaced(
    history: &History,
    trials: &Trials,
    old: &Patch,
    (start, head): (Oid, Oid),
) -> Result<bool> {
    let oid = |it: &CommitId| {
        parse_oid(head.kind(), it.as_str()).filter(|&it| history.view.commit(it).is_ok())
    };
    let Some((from, to)) = oid(&old.base).zip(oid(&old.head)).filter(|it| it.0 != start) else {
        return Ok(false);
    };
    let answer = history.memo.recall("misplaced", &[(from, to, start, head)], |_| {
        let (rebased, tree) = (trials.apply(start, from, to)?, trials.tree(head)?);
        Ok(vec![Ok(matches!(rebased, Trial::Clean(it) if it != tree))])
    })?;
    Ok(answer.contains(&Ok(true)))
}
