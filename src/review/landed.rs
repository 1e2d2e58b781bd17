//! Whether work has reached main: by a merge, or by a rebase or a squash, which make new commits.

use std::collections::{BTreeSet, HashMap};

use super::gather::Gathered;
use super::history::{Edits, History, Line};
use super::trials::Trials;
use super::{Branch, ancestry, lossy, owners, reverted, undone};
use crate::Result;
use crate::gate::{Commits, Kind};
use crate::git::refs::ReflogEntry;
use crate::git::{Node, Oid, Trial, View, parse_oid};
use crate::model::State;
use crate::model::obstacle::Obstacle;
use crate::model::stage::Stage;
use crate::store::cache::Memo;
use crate::store::index::{Index, Link};
use crate::store::{LoadedTask, Main, Store};

/// How many commits of main a change is applied to on trial, beside main's tip.
const MOST_SUSPECTS: usize = 16;

/// A head, and the commits below it whose changes are not part of the question.
type Change = (Node, Vec<Oid>);

/// A commit of main, pushed or not, that holds all that `commit` changes.
pub fn landing_of(store: &Store, view: View, main: &Main, commit: Oid) -> Result<Option<Oid>> {
    if view.commit(commit).is_err() {
        return Ok(None);
    }
    let tips = [main.commit, commit].into_iter().chain(main.local);
    let (scratch, memo) = (store.repo().scratch()?, Memo::open(store, view));
    let topology = ancestry::of(store, &memo, tips)?;
    let history = History::new(view, &scratch, &memo, topology, main)?;
    let tip = history.topology.node(commit)?;
    let found = match history.is_in_either_main(tip) {
        true => Some(tip),
        false => landings(&history, &Trials::new(&history), &[(tip, Vec::new())])?[0],
    };
    let landing = found.map(|node| history.topology.id(node));
    memo.save();
    Ok(landing)
}

/// What the tasks that build on these branches' have submitted. Their own branches may be gone.
pub fn heirs(index: &Index, branches: &[Branch]) -> Result<Vec<Oid>> {
    let (view, mut heads) = (index.view, Vec::new());
    for base in branches.iter().filter_map(|it| it.task.as_ref()) {
        for task in index.linked_tasks(Link::Base, &base.id.to_string())? {
            let submission = index.snapshot(task)?.state.record.submission;
            let head = submission.and_then(|it| parse_oid(view.objects.hash(), it.head.as_str()));
            heads.extend(head.filter(|&it| view.commit(it).is_ok()));
        }
    }
    Ok(heads)
}

/// For each submission, where main gained one of `tips` that contains it, as by a host's squash. If
/// that takes some of it back, to land the submission again would undo what was meant.
fn landings_within(
    history: &History,
    trials: &Trials,
    all: &[Gathered],
    tips: &[Oid],
) -> Result<Vec<Option<Node>>> {
    let head = |it: &Gathered| Some(it.branch.submission().and(it.line.as_ref())?.head);
    let heads = BTreeSet::from_iter(all.iter().filter_map(head));
    let tips = tips.iter().filter(|_| !heads.is_empty());
    let tips = BTreeSet::from_iter(tips.filter_map(|&it| history.topology.node(it).ok()));
    let mut lines = Vec::from_iter(tips.into_iter().map(|it| history.line(it)));
    lines.retain(|line| line.own.iter().any(|it| *it != line.head && heads.contains(it)));
    let changes = Vec::from_iter(lines.iter().map(|it| (it.head, Vec::new())));
    let found = landings(history, trials, &changes)?;
    let within = |head: Node| {
        lines.iter().zip(&found).find_map(|(line, at)| at.filter(|_| line.own.contains(&head)))
    };
    Ok(all.iter().map(|it| within(head(it)?)).collect())
}

/// Sets which branches have landed, and which lack an earlier landing that was reverted.
pub fn mark(
    store: &Store,
    history: &History,
    trials: &Trials,
    tips: &[Oid],
    all: &mut [Gathered],
) -> Result<()> {
    let within = landings_within(history, trials, all, tips)?;
    let questions = Vec::from_iter(all.iter().map(|it| questions(history, it)));
    let mut answers = landings(history, trials, &questions.concat())?.into_iter();
    for ((it, questions), within) in all.iter_mut().zip(questions).zip(within) {
        let found = Vec::from_iter(answers.by_ref().take(questions.len()));
        let Some(line) = &it.line else { continue };
        let landing = match recorded(history, it) {
            _ if it.facts.kind == Kind::Main => {
                found.first().copied().flatten().filter(|&at| history.is_in_main(at))
            }
            Some(at) => Some(at),
            None if line.own.is_empty() => {
                was_merged(store, history, it, line)?.then_some(line.head)
            }
            None => found
                .first()
                .copied()
                .flatten()
                .filter(|_| found.iter().all(Option::is_some))
                .or(within),
        };
        let is_meant = match &it.branch.task {
            Some(task) => task.state.brief.stage != Some(Stage::Landed),
            None => landing.is_some() || it.row.inner.submission.is_some(),
        };
        if is_meant
            && it.facts.kind != Kind::Main
            && recorded(history, it).is_none()
            && let Some(obstacle) = undone::obstacle(store, history, trials, it)?
        {
            it.facts.troubles.push(obstacle);
            continue;
        }
        it.row.inner.reverted = reverted::landing(history, trials, it, landing)?;
        if let (Some(_), Some(task)) = (&it.row.inner.reverted, &it.branch.task) {
            let place = it.branch.place.clone().unwrap_or_default();
            let holder = store.index(|index| store.bindings().latest_task(index, &place))?;
            let has_branch = holder.is_none_or(|it| it == task.id);
            it.facts.troubles.push(Obstacle::Reverted { task: task.id, has_branch });
        } else if let Some(at) = landing {
            it.facts.commits = Commits::Landed { is_pushed: history.is_in_main(at) };
            let at = if it.branch.submission().is_some() { history.arrival_of(at) } else { at };
            (it.row.landed, it.row.inner.landed_at) = (true, Some(history.topology.id(at)));
            it.row.inner.submission.iter_mut().for_each(|it| it.empty = false);
        } else if is_dropped_by_driver(trials, it)? {
            let reason =
                "a merge driver would drop its whole change; make that again on top of main";
            it.facts.troubles.push(Obstacle::Error { reason: reason.into() });
        } else {
            it.facts.troubles.extend(lossy::obstacle(history, trials, &it.row.inner.work, line)?);
        }
    }
    Ok(())
}

fn is_dropped_by_driver(trials: &Trials, it: &Gathered) -> Result<bool> {
    let (Some((ours, Trial::Clean(tree))), Some(head)) = (&it.trial, it.branch.head) else {
        return Ok(false);
    };
    Ok(it.facts.commits == Commits::Own
        && *tree == trials.tree(*ours)?
        && trials.plain()?.merge(&[(*ours, head)])? != [Trial::Clean(*tree)])
}

/// Main must hold the branch's own change. While a base may not have landed, it must hold the whole
/// branch too: the removal of what that base adds would otherwise pass for done.
fn questions(history: &History, it: &Gathered) -> Vec<Change> {
    let Some(line) = it.line.as_ref().filter(|it| !it.own.is_empty()) else { return Vec::new() };
    let (borrowed, whole) = (&it.row.inner.work.borrowed, (line.head, Vec::new()));
    match it.facts.commits {
        _ if recorded(history, it).is_some() => Vec::new(),
        Commits::Borrowed if it.branch.task.is_some() => Vec::new(),
        Commits::Own if !borrowed.is_empty() => {
            let is_open = it.facts.links.iter().any(|link| !link.has_landed);
            [(line.head, borrowed.clone())].into_iter().chain(is_open.then_some(whole)).collect()
        }
        _ => vec![whole],
    }
}

/// The commit of main at which the branch's task says that this very head has landed.
fn recorded(history: &History, it: &Gathered) -> Option<Node> {
    let landed =
        it.branch.record()?.landed.as_ref().filter(|landed| landed.head == it.facts.head)?;
    history.find(&landed.commit).filter(|&at| history.is_in_either_main(at))
}

/// For a branch whose head main has: whether main got that from the branch, and not the other way.
fn was_merged(store: &Store, history: &History, it: &Gathered, line: &Line) -> Result<bool> {
    if let Some(LoadedTask { state: State { brief, record, .. }, .. }) = &it.branch.task {
        let (commits, head) = (&record.work.commits, it.facts.head.as_ref());
        match &record.submission {
            Some(submission) if Some(&submission.head) == head => return Ok(!submission.empty),
            // Its author may have reset the branch, to begin again.
            Some(submission) if brief.is_handed_in() => {
                return Ok(history.has(&submission.head)
                    || head.is_some_and(|it| commits.contains_key(it)));
            }
            _ if commits.keys().any(|commit| history.has(commit)) => return Ok(true),
            _ => {}
        }
    }
    // Nothing was recorded, so no task closes on this answer.
    let (reflog, head) = (owners::reflog(store, &it.branch)?, history.topology.id(line.head));
    let authorship = |commit| history.view.commit(commit).ok().map(|commit| commit.authorship());
    // Where main has a copy of a commit, a rebase drops the commit.
    let is_rebased = reflog.iter().any(|entry| entry.new == Some(head) && entry.ends_rebase());
    let has_landed = |commit: Oid| {
        history.topology.node(commit).is_ok_and(|node| history.is_in_either_main(node))
            || (is_rebased && authorship(commit) == authorship(head))
    };
    let is_where_it_began = reflog.first().is_some_and(|first| first.new == Some(head));
    Ok(reflog.iter().filter_map(ReflogEntry::made_commit).any(has_landed)
        || (!is_where_it_began && history.arrival_of(line.head) != line.head))
}

/// For each change, a commit of main that it would leave as it is.
fn landings(history: &History, trials: &Trials, changes: &[Change]) -> Result<Vec<Option<Node>>> {
    let id = |node| history.topology.id(node);
    let mains: Vec<_> = history.mains().map(id).collect();
    let questions =
        Vec::from_iter(changes.iter().map(|(tip, borrowed)| (id(*tip), borrowed, &mains)));
    let answers = history.memo.recall("landing", &questions, |open| {
        let change = |(tip, borrowed, _): &&(Oid, &Vec<Oid>, _)| {
            Ok((history.topology.node(*tip)?, borrowed.to_vec()))
        };
        let found = search(history, trials, &open.iter().map(change).collect::<Result<Vec<_>>>()?)?;
        let as_bytes = |node: Option<Node>| node.map(|node| id(node).as_bytes().to_vec());
        Ok(found.into_iter().map(|found| found.map(as_bytes)).collect())
    })?;
    let as_node = |bytes: Vec<u8>| history.topology.node(Oid::try_from(&bytes[..]).ok()?).ok();
    Ok(answers.into_iter().map(|at| as_node(at.ok()??)).collect())
}

fn search(
    history: &History,
    trials: &Trials,
    changes: &[Change],
) -> Result<Vec<Result<Option<Node>, String>>> {
    let id = |node| history.topology.id(node);
    // Each change with where it starts, and the stretches of main that it has not seen, oldest first.
    let (mut plans, mut pairs) = (Vec::new(), BTreeSet::new());
    for (tip, borrowed) in changes {
        let seen = history.topology.ancestors([*tip]);
        let unseen = |main| Vec::from_iter(history.first_parents(main).take_while(|&it| !seen[it]));
        let mut stretches = Vec::from_iter(history.mains().map(unseen).filter(|it| !it.is_empty()));
        stretches.iter_mut().for_each(|it| it.reverse());
        let below =
            Vec::from_iter(borrowed.iter().filter_map(|&it| history.topology.node(it).ok()));
        let start = if stretches.is_empty() { None } else { history.fork(*tip, &below)? };
        let step = |&node: &Node| Some((history.topology.parents(node).next()?, node));
        pairs.extend(
            start.iter().flat_map(|&start| {
                stretches.iter().flatten().filter_map(step).chain([(start, *tip)])
            }),
        );
        plans.push((start, stretches));
    }
    let pairs = Vec::from_iter(pairs);
    let edits: HashMap<_, _> = pairs.iter().copied().zip(history.edits(&pairs)?).collect();
    let (mut suspicions, mut doubts) = (Vec::new(), Vec::new());
    for ((tip, borrowed), (start, stretches)) in changes.iter().zip(plans) {
        let suspicion = start.map_or(Ok(Suspicion::Any(Vec::new())), |start| {
            suspect(history, (start, *tip), &stretches, &edits)
        });
        if let Ok(Suspicion::Any(commits)) = &suspicion {
            for &commit in commits {
                doubts.push((trials.with(id(commit), borrowed)?, id(*tip)));
            }
        }
        suspicions.push(suspicion);
    }
    let mut results = trials.plain()?.merge(&doubts)?.into_iter();
    let settle = |suspicion: Result<Suspicion, String>| match suspicion? {
        Suspicion::Certain(commit) => Ok(Some(commit)),
        Suspicion::Any(commits) => {
            let tried = Vec::from_iter(results.by_ref().take(commits.len()));
            for (commit, trial) in commits.into_iter().zip(tried) {
                match trial {
                    Trial::Clean(merged)
                        if history.commit(commit).is_ok_and(|it| it.tree == merged) =>
                    {
                        return Ok(Some(commit));
                    }
                    Trial::Failed => return Err("a trial merge failed".into()),
                    _ => {}
                }
            }
            Ok(None)
        }
    };
    Ok(suspicions.into_iter().map(settle).collect())
}

enum Suspicion {
    /// It has every file as the change leaves it.
    Certain(Node),
    /// Only a trial merge can tell if one of these holds the change.
    Any(Vec<Node>),
}

/// Follows the files of a change through main's commits.
fn suspect(
    history: &History,
    change: (Node, Node),
    stretches: &[Vec<Node>],
    edits: &HashMap<(Node, Node), Result<Edits, String>>,
) -> Result<Suspicion, String> {
    let edits_of = |pair| edits.get(&pair).map(Result::as_ref).transpose().map_err(String::clone);
    let authorship =
        |node| history.commit(node).map(|it| it.authorship()).map_err(|error| error.to_string());
    let Some(ours) = edits_of(change)?.filter(|ours| !ours.is_empty()) else {
        return Ok(Suspicion::Any(Vec::new()));
    };
    let (tip, mut suspects) = (authorship(change.1)?, Vec::new());
    for stretch in stretches {
        let (mut touched, mut equal) = (BTreeSet::new(), BTreeSet::new());
        for &node in stretch {
            let Some(parent) = history.topology.parents(node).next() else { continue };
            let Some(theirs) = edits_of((parent, node))? else { continue };
            let common = Vec::from_iter(theirs.iter().filter(|(path, _)| ours.contains_key(*path)));
            for &(path, version) in &common {
                touched.insert(path);
                if ours[path] == *version {
                    equal.insert(path)
                } else {
                    equal.remove(path)
                };
            }
            if equal.len() == ours.len() {
                return Ok(Suspicion::Certain(node));
            }
            // A squash changes the branch's files, and the end of a rebase changes some of them.
            let fits = touched.len() == ours.len() && common.len() == ours.len().min(theirs.len());
            if !common.is_empty()
                && ((fits && suspects.len() < MOST_SUSPECTS) || authorship(node)? == tip)
            {
                suspects.push(node);
            }
        }
        suspects.extend(stretch.last());
    }
    Ok(Suspicion::Any(suspects))
}
