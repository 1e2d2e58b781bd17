//! A review: the facts of each branch and of its bases, and the gate's verdict on them.

use std::collections::{BTreeMap, BTreeSet};

use super::branch::Landing;
use super::gather::{Gathered, gather};
use super::history::History;
use super::owners::{self, Owners};
use super::site::Sites;
use super::trials::Trials;
use super::work::Work;
use super::{Branch, BranchReview, Locator, Review, Roster, ancestry, onto_of, order};
use crate::Result;
use crate::gate::{self, Commits, Facts, Holding, Offer};
use crate::git::View;
use crate::model::notice::Notice;
use crate::model::stage::Stage;
use crate::model::work::{BuildsOn, Worked};
use crate::model::{CommitId, TaskId};
use crate::store::cache::Memo;
use crate::store::{Main, Store};

/// What is new of a branch's commits and links, for its task to record.
pub fn news_of(store: &Store, view: View, main: &Main, branch: &Branch) -> Result<Option<Worked>> {
    let Some(head) = branch.head else { return Ok(None) };
    let tips = store.index(|index| owners::tips(store, index, main))?;
    let (scratch, memo) = (store.repo().scratch()?, Memo::open(store, view));
    let commits = [main.commit, head].into_iter().chain(main.local).chain(branch.recorded(view));
    let topology = ancestry::of(store, &memo, commits.chain(tips.iter().map(|it| it.commit)))?;
    let history = History::new(view, &scratch, &memo, topology, main)?;
    let (trials, node) = (Trials::new(&history), history.topology.node(head)?);

    let news = store.index(|index| {
        let owners = Owners::new(store, index, &history, main, &tips);
        let work =
            match branch.place.as_ref().is_some_and(|it| it.is_main() || it.branch().is_none()) {
                true => Some(Work::without_branch(&owners, branch, &history.unpushed_line(node))?)
                    .filter(|it| !it.own.is_empty()),
                false => Some(Work::of(&owners, &trials, branch, &history.line(node))?),
            };
        work.map_or(Ok(None), |it| it.news(&owners, &trials, branch, head))
    });
    memo.save();
    news
}

pub fn review(store: &Store, view: View, mut roster: Roster) -> Result<Review> {
    let (mut pending, mut all) = (std::mem::take(&mut roster.branches), Vec::new());
    store.index(|index| pending.iter_mut().try_for_each(|it| it.identify(store, index)))?;
    let (asked, mut known) = (pending.len(), BTreeSet::new());
    // A row that is not at its task's submission cannot stand for that task as a base.
    let is_offer = |it: &&Branch| {
        it.offer != Offer::None || it.task.as_ref().is_some_and(|it| !it.state.brief.is_handed_in())
    };
    known.extend(pending.iter().filter(is_offer).filter_map(|it| Some(it.task.as_ref()?.id)));
    while !pending.is_empty() {
        let first = all.len();
        all.extend(gather_by_target(store, view, &roster, pending, first)?);
        let links = all[first..].iter().flat_map(|it: &Gathered| &it.facts.links);
        let bases = Vec::from_iter(
            links.filter(|it| !it.has_landed && known.insert(it.task)).map(|it| it.task),
        );
        pending = locate_bases(store, &bases)?;
        roster.compares_rows = false;
    }
    let mut sites = Sites::new(store, all.iter().map(|it| &it.branch));
    for it in &mut all[..asked] {
        it.row.inner.site = sites.of(&it.branch)?;
    }
    let (mut rows, mut facts): (Vec<_>, Vec<_>) =
        all.into_iter().map(|it| (it.row, it.facts)).unzip();
    compare_with_bases(store, &rows, &mut facts);
    rows.truncate(asked);
    for ((row, facts), verdict) in rows.iter_mut().zip(&facts).zip(gate::judge(&facts)) {
        row.take_verdict(facts, verdict);
    }
    note_main_in_use(&mut rows);
    let order = order::of(&rows);
    let branches = rows.split_off(asked - roster.submitted);
    let unreadable = store.index(|index| index.unreadable())?;
    Ok(Review {
        main: CommitId::new(roster.main.commit),
        main_name: roster.main.name,
        interpretation: view.identity(),
        worktrees: rows,
        landing: Some(Landing { branches, order, unreadable }),
    })
}

/// `land` does not move a branch under a checkout whose edits that would touch.
fn note_main_in_use(rows: &mut [BranchReview]) {
    let mains = rows.iter().filter(|it| it.is_main() && !it.uncommitted.is_empty());
    for (branch, edited) in
        Vec::from_iter(mains.map(|it| (it.onto.clone(), it.uncommitted.clone())))
    {
        for row in rows.iter_mut().filter(|it| it.onto == branch && !it.is_main() && !it.landed) {
            let files = row.changed_among(&edited);
            row.notices.extend((!files.is_empty()).then_some(Notice::MainInUse { files }));
        }
    }
}

/// Each branch is compared with the one that it lands on. The rows are numbered from `first`.
fn gather_by_target(
    store: &Store,
    view: View,
    roster: &Roster,
    branches: Vec<Branch>,
    first: usize,
) -> Result<Vec<Gathered>> {
    let mut groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (n, branch) in branches.into_iter().enumerate() {
        let state = branch.task.as_ref().map(|it| &it.state).filter(|_| roster.follows_onto);
        let onto = state.map(|it| store.index(|index| onto_of(index, it))).transpose()?.flatten();
        let is_usual = match &onto {
            Some(onto) => *onto == roster.main.branch,
            None => roster.main.beside.is_none(),
        };
        let (numbers, branches) = groups.entry((!is_usual).then_some(onto)).or_default();
        numbers.push(first + n);
        branches.push(branch);
    }
    let mut all = Vec::new();
    for (onto, (numbers, mut branches)) in groups {
        let main = match onto.map(|onto| store.main_branch().onto(view, onto.as_deref())) {
            None => roster.main.clone(),
            Some(Ok(main)) => main,
            Some(Err(error)) => {
                branches.iter_mut().for_each(|it| it.base = Err(error.to_string()));
                roster.main.clone()
            }
        };
        for mut gathered in gather(store, view, Roster { main, branches, ..*roster })? {
            let BranchReview { row, overlaps, .. } = &mut gathered.row;
            *row = numbers[*row];
            overlaps.iter_mut().for_each(|overlap| overlap.row = numbers[overlap.row]);
            all.push(gathered);
        }
    }
    all.sort_by_key(|it| it.row.row);
    Ok(all)
}

fn locate_bases(store: &Store, tasks: &[TaskId]) -> Result<Vec<Branch>> {
    if tasks.is_empty() {
        return Ok(Vec::new());
    }
    let locator = Locator::new(store)?;
    store.index(|index| {
        let tasks = tasks.iter().filter_map(|&task| index.load_remains(task).ok());
        tasks
            .map(|task| Ok(locator.offer_of(index, &task)?.unwrap_or_else(|| Branch::lost(task))))
            .collect()
    })
}

/// Sets whether each link is to the version of its base that lands.
fn compare_with_bases(store: &Store, rows: &[BranchReview], all: &mut [Facts]) {
    let heads = all.iter().filter_map(|it| Some((it.task.as_ref()?.0, it.head.clone()?)));
    let heads: BTreeMap<_, _> = heads.collect();
    for (row, facts) in rows.iter().zip(all) {
        for (link, held) in facts.links.iter_mut().zip(&row.inner.work.builds_on) {
            if !link.has_landed
                && heads.get(&link.task).is_some_and(|head| !is_part_of(store, held, head))
            {
                link.holding = Holding::Outdated;
            }
        }
    }
}

/// Whether to land `head` is to land all that a link holds.
pub(super) fn is_part_of(store: &Store, link: &BuildsOn, head: &CommitId) -> bool {
    link.commit.as_ref().is_none_or(|commit| {
        let pair = store.commit(commit).zip(store.commit(head)).filter(|_| !link.mixed);
        commit == head || pair.is_some_and(|(commit, head)| store.repo().is_ancestor(commit, head))
    })
}

impl BranchReview {
    fn take_verdict(&mut self, facts: &Facts, verdict: gate::Verdict) {
        let task = facts.task.as_ref().map(|(task, _)| *task);
        let queued = facts.task.as_ref().filter(|(_, it)| it.brief.stage == Some(Stage::Submitted));
        let submission = queued.and_then(|(_, it)| it.record.submission.as_ref());
        self.submitted = submission
            .is_some_and(|it| Some(&it.head) == facts.head.as_ref() || facts.head.is_none());
        self.inner.submitted_at = submission.map(|it| it.at);
        self.state = verdict.state(facts);
        let base = verdict.bases.last();
        let is_released = task.is_none() && facts.commits == Commits::Borrowed;
        self.inner.released = base.filter(|it| is_released && it.1 == facts.name).map(|it| it.0);
        self.stacked_on = base.filter(|_| self.inner.released.is_none()).map(|it| it.1.clone());
        self.tasks = verdict.bases.iter().map(|(task, _)| *task).chain(task).collect();
        self.obstacles = verdict.obstacles.clone();
        self.advice = self.inner.site.advise(&self.obstacles);
        self.notices.splice(..0, verdict.notices.clone());
        (self.checks, self.merge_checked) = (verdict.checks.clone(), verdict.merge_checked);
        self.inner.verdict = verdict;
    }
}
