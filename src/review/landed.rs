//! Whether work has reached main: by a merge, or by a rebase or a squash, which make new commits.

use std::collections::{BTreeSet, HashMap};

use super::ancestry;
use super::history::{Edits, History, Version};
use super::traces::Traces;
use super::trials::Trials;
use crate::Result;
use crate::git::refs::ReflogEntry;
use crate::git::{Node, Oid, Trial, View};
use crate::os::OrLog as _;
use crate::store::cache::Memo;
use crate::store::index::{Index, Link};
use crate::store::{Main, Store};

/// How far two machines' clocks are taken to differ, in seconds.
const CLOCK_SKEW: i64 = 24 * 3600;

/// How many commits of main a branch is merged into on trial, beside main's tip.
const MOST_SUSPECTS: usize = 16;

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
    let found = landings(&history, &Trials::new(&history), [tip])?;
    let landing = found.get(&tip).map(|&node| history.topology.id(node));
    memo.save();
    Ok(landing)
}

/// Those of `commits` that a task says have landed, each with its commit in main.
pub fn recorded(
    index: &Index,
    history: &History,
    commits: &BTreeSet<Node>,
) -> Result<HashMap<Node, Node>> {
    let mut found = HashMap::new();
    for &commit in commits {
        for task in index.linked_tasks(Link::Commit, &history.topology.id(commit).to_string())? {
            let Some(landed) = index.snapshot(task)?.state.record.landed else { continue };
            let is_it = landed.head.and_then(|head| history.find(&head)) == Some(commit);
            let at =
                history.find(&landed.commit).filter(|&at| is_it && history.is_in_either_main(at));
            found.extend(at.map(|at| (commit, at)));
        }
    }
    Ok(found)
}

/// For each of `tips` that has landed, a commit of main into which merging it would change nothing.
pub fn landings(
    history: &History,
    trials: &Trials,
    tips: impl IntoIterator<Item = Node>,
) -> Result<HashMap<Node, Node>> {
    let (merged, apart): (BTreeSet<_>, BTreeSet<_>) =
        tips.into_iter().partition(|&tip| history.is_in_either_main(tip));
    let id = |node| history.topology.id(node);
    let mains: Vec<_> = history.mains().map(id).collect();
    let questions: Vec<_> = apart.iter().map(|&tip| (id(tip), &mains)).collect();
    let answers = history.memo.recall("landing", &questions, |open| {
        let tips = open.iter().map(|(tip, _)| history.topology.node(*tip));
        let found = search(history, trials, &tips.collect::<Result<Vec<_>, _>>()?)?;
        let as_bytes = |node: Option<Node>| node.map(|node| id(node).as_bytes().to_vec());
        Ok(found.into_iter().map(|found| found.map(as_bytes)).collect())
    })?;
    let as_node = |bytes: Vec<u8>| history.topology.node(Oid::try_from(&bytes[..]).ok()?).ok();
    let rewritten =
        apart.into_iter().zip(answers).filter_map(|(tip, at)| Some((tip, as_node(at.ok()??)?)));
    Ok(merged.into_iter().map(|tip| (tip, tip)).chain(rewritten).collect())
}

/// One tip, and the stretches of main that it has not seen, each oldest first.
struct Search {
    tip: Node,
    fork: Option<Node>,
    stretches: Vec<Vec<Node>>,
}

enum Suspicion {
    Certain(Node),
    /// Only a trial merge can tell if one of these holds the change.
    Any(Vec<Node>),
}

fn search(
    history: &History,
    trials: &Trials,
    tips: &[Node],
) -> Result<Vec<Result<Option<Node>, String>>> {
    let plan = |&tip: &Node| {
        let seen = history.topology.ancestors([tip]);
        let stretch = |main| {
            let mut commits: Vec<_> =
                history.first_parents(main).take_while(|&node| !seen[node]).collect();
            commits.reverse();
            commits
        };
        let stretches: Vec<_> = history.mains().map(stretch).filter(|it| !it.is_empty()).collect();
        let fork = if stretches.is_empty() { None } else { history.fork(tip, &[])? };
        Ok(Search { tip, fork, stretches })
    };
    let searches = tips.iter().map(plan).collect::<Result<Vec<_>>>()?;
    let step = |&node: &Node| Some((history.topology.parents(node).next()?, node));
    let mut pairs = BTreeSet::new();
    for search in &searches {
        if let Some(fork) = search.fork {
            pairs.extend(
                search.stretches.iter().flatten().filter_map(step).chain([(fork, search.tip)]),
            );
        }
    }
    let pairs = Vec::from_iter(pairs);
    let edits: HashMap<_, _> =
        pairs.iter().map(|&(_, node)| node).zip(history.edits(&pairs)?).collect();
    let suspicions: Vec<_> =
        searches.iter().map(|search| search.suspect(history, &edits)).collect();

    let doubts = searches.iter().zip(&suspicions).flat_map(|(search, suspicion)| match suspicion {
        Ok(Suspicion::Any(commits)) => commits.iter().map(|&commit| (commit, search.tip)).collect(),
        _ => Vec::new(),
    });
    let doubts: Vec<_> = doubts.collect();
    let results: HashMap<_, _> = doubts.iter().copied().zip(trials.merge(&doubts)?).collect();
    let settle = |(search, suspicion): (&Search, Result<Suspicion, String>)| match suspicion? {
        Suspicion::Certain(commit) => Ok(Some(commit)),
        Suspicion::Any(commits) => {
            for commit in commits {
                let tree = history.commit(commit).map_err(|error| error.to_string())?.tree;
                match &results[&(commit, search.tip)] {
                    Trial::Clean(merged) if *merged == tree => return Ok(Some(commit)),
                    Trial::Failed => return Err("a trial merge failed".into()),
                    _ => {}
                }
            }
            Ok(None)
        }
    };
    Ok(searches.iter().zip(suspicions).map(settle).collect())
}

impl Search {
    /// Follows the files that the tip changes through main's commits.
    fn suspect(
        &self,
        history: &History,
        edits: &HashMap<Node, Result<Edits, String>>,
    ) -> Result<Suspicion, String> {
        let edits_of =
            |node| edits.get(&node).map(Result::as_ref).transpose().map_err(String::clone);
        let read = |node| history.commit(node).map_err(|error| error.to_string());
        let ours = edits_of(self.tip)?.filter(|ours| !ours.is_empty());
        let (Some(ours), Some(fork)) = (ours, self.fork) else {
            return Ok(Suspicion::Any(Vec::new()));
        };
        let mut traces = Traces::new(history.view, read(fork)?.tree, ours);
        let (tip, mut suspects) = (read(self.tip)?, Vec::new());
        for stretch in &self.stretches {
            let mut touched = Touched::default();
            for &node in stretch {
                let Some(theirs) = edits_of(node)? else { continue };
                let common = touched.follow(ours, theirs);
                if touched.equal.len() == ours.len() {
                    return Ok(Suspicion::Certain(node));
                }
                if common == 0 || suspects.len() >= MOST_SUSPECTS {
                    continue;
                }
                // A squash changes the branch's files, and the end of a rebase changes some of them.
                let fits =
                    touched.files.len() == ours.len() && common == ours.len().min(theirs.len());
                let commit = read(node)?;
                let is_later = commit.time() >= tip.author_time().saturating_sub(CLOCK_SKEW);
                let is_likely = fits && is_later || commit.authorship() == tip.authorship();
                suspects.extend((is_likely && touched.shows(&mut traces)).then_some(node));
            }
            suspects.extend(stretch.last());
        }
        Ok(Suspicion::Any(suspects))
    }
}

/// What main has made of a branch's files so far.
#[derive(Default)]
struct Touched<'a> {
    /// How often it has changed each, and to what.
    files: HashMap<&'a [u8], (usize, &'a Version)>,
    /// Those that it has as the branch does.
    equal: BTreeSet<&'a [u8]>,
}

impl<'a> Touched<'a> {
    /// Takes in one commit of main, and says how many of the branch's files it changes.
    fn follow(&mut self, ours: &Edits, theirs: &'a Edits) -> usize {
        let mut common = 0;
        for (path, version) in theirs {
            let Some(our_version) = ours.get(path) else { continue };
            common += 1;
            let times = self.files.get(&path[..]).map_or(1, |(times, _)| times + 1);
            self.files.insert(path, (times, version));
            if our_version == version {
                self.equal.insert(path);
            } else {
                self.equal.remove(&path[..]);
            }
        }
        common
    }

    /// The quietest file is asked first, since its answer lasts longest.
    fn shows(&self, traces: &mut Traces<'a>) -> bool {
        let mut differing: Vec<_> =
            self.files.iter().filter(|(path, _)| !self.equal.contains(*path)).collect();
        differing.sort_by_key(|&(path, (times, _))| (times, path));
        differing.into_iter().all(|(path, (_, version))| {
            traces.may_be_in(path, version).or_log("reading a file of main").unwrap_or(true)
        })
    }
}

/// For a branch whose head main has: whether main got that from the branch, and not the other way.
pub fn was_merged(history: &History, head: Node, reflog: &[ReflogEntry]) -> bool {
    let authorship = |commit| history.view.commit(commit).ok().map(|commit| commit.authorship());
    let head_id = history.topology.id(head);
    // Where main has a copy of a commit, a rebase drops the commit.
    let is_rebased = reflog.iter().any(|entry| entry.new == Some(head_id) && entry.ends_rebase());
    let has_landed = |commit: Oid| {
        history.topology.node(commit).is_ok_and(|node| history.is_in_either_main(node))
            || (is_rebased && authorship(commit) == authorship(head_id))
    };
    let is_where_it_began = reflog.first().is_some_and(|first| first.new == Some(head_id));
    let is_side =
        || history.mains().all(|main| history.first_parents(main).all(|node| node != head));
    reflog.iter().filter_map(ReflogEntry::made_commit).any(has_landed)
        || (!is_where_it_began && is_side())
}
