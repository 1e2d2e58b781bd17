//! Which branches build on which.
//!
//! Git records only that two branches share commits. Those are taken to be the older branch's.

use std::collections::{BTreeSet, HashMap};

use super::history::{History, Line};
use super::place::Place;
use crate::Result;
use crate::git::{Node, Oid};
use crate::model::trail::place_hash;
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, Main, Store};

/// A branch that a row might build on.
pub struct Candidate {
    name: String,
    pub tip: Oid,
    is_local: bool,
}

/// A branch that shares commits with some row.
pub struct Neighbour {
    pub name: String,
    pub line: Line,
    pub place: Place,
    /// Whether anyone works on it, unlike a branch that only marks a commit.
    is_in_use: bool,
}

/// A branch that a row builds on.
pub struct Base<'a> {
    pub branch: &'a Neighbour,
    /// The newest commit that they share.
    pub fork: Node,
}

/// Every local branch but main, and the remotes' branches that have had a task.
pub fn candidates(store: &Store, index: &Index, main: &Main) -> Result<Vec<Candidate>> {
    let (refs, mut found) = (&store.repo().refs, Vec::new());
    for (name, target) in refs.list("refs/heads/")? {
        found.extend(target.id().map(|tip| Candidate { name, tip, is_local: true }));
    }
    for (name, target) in refs.list("refs/remotes/")? {
        if let (Some(name), Some(tip)) = (store.remotes().branch_of(&name), target.id())
            && !index.linked_tasks(Link::Place, &place_hash(name))?.is_empty()
        {
            found.push(Candidate { name: name.into(), tip, is_local: false });
        }
    }
    found.retain(|branch| branch.name != main.branch);
    Ok(found)
}

/// The candidates that share a commit with one of `rows`, other than that row's own branch.
pub fn neighbours(
    store: &Store,
    index: &Index,
    history: &History,
    candidates: &[Candidate],
    rows: &[(&Line, &Place)],
) -> Result<Vec<Neighbour>> {
    let mut found = Vec::new();
    for Candidate { name, tip, is_local } in candidates {
        let Ok(head) = history.topology.node(*tip) else { continue };
        let line = history.line(head);
        let is_it = |place: &Place| place.branches().any(|own| own == name);
        if !rows
            .iter()
            .any(|(other, place)| !is_it(place) && line.shared_with(other).next().is_some())
        {
            continue;
        }
        let checkout = match is_local {
            true => store.bindings().of_branch(name.as_bytes())?,
            false => CheckoutBinding::remote_branch(name),
        };
        let place = Place::at(store, index, vec![checkout])?;
        let is_in_use = !place.visits.is_empty() || rows.iter().any(|(_, place)| is_it(place));
        found.push(Neighbour { name: name.clone(), line, place, is_in_use });
    }
    Ok(found)
}

/// One row among the branches that it shares commits with.
pub struct Stack<'a> {
    /// From the one next to main upwards.
    pub bases: Vec<Base<'a>>,
    /// The rest: what builds on it, and what builds on the same bases.
    pub others: Vec<&'a Neighbour>,
}

impl<'a> Stack<'a> {
    pub fn of(history: &History, line: &Line, place: &Place, all: &'a [Neighbour]) -> Result<Self> {
        let is_other = |branch: &&Neighbour| place.branches().all(|own| own != branch.name);
        let with_shared =
            |branch: &'a Neighbour| (BTreeSet::from_iter(line.shared_with(&branch.line)), branch);
        let mut sharing: Vec<_> = all.iter().filter(is_other).map(with_shared).collect();
        sharing.retain(|(shared, _)| !shared.is_empty());
        sharing.sort_by_key(|(shared, branch)| {
            let age = branch.place.age();
            (shared.len(), !branch.is_in_use, age.is_none(), age, branch.line.own.len())
        });
        let (mut stack, mut taken) =
            (Self { bases: Vec::new(), others: Vec::new() }, BTreeSet::new());
        for (shared, branch) in sharing {
            let fork = history.topology.newest_of(shared.iter().copied());
            // A branch that shares only what a base accounts for is a sibling.
            match fork {
                Some(fork)
                    if !shared.is_subset(&taken) && is_base(history, branch, line, place)? =>
                {
                    taken.extend(shared);
                    stack.bases.push(Base { branch, fork });
                }
                _ => stack.others.push(branch),
            }
        }
        Ok(stack)
    }

    /// The commits whose landing would bear on the row.
    pub fn commits_to_look_for(&self, line: &Line) -> impl Iterator<Item = Node> {
        self.bases.iter().map(|base| base.fork).chain(self.carriers(line))
    }

    /// The heads of the branches that hold all of the row's commits.
    pub fn carriers(&self, line: &Line) -> impl Iterator<Item = Node> {
        let all = self.others.iter().copied().chain(self.bases.iter().map(|base| base.branch));
        all.filter(|branch| branch.line.has(line)).map(|branch| branch.line.head)
    }

    /// Returns the newest commit that it shares with the bases that have landed.
    pub fn drop_landed(&mut self, landings: &HashMap<Node, Node>) -> Option<Node> {
        let landed = self.bases.iter().rposition(|base| landings.contains_key(&base.fork));
        let fork = landed.map(|last| self.bases[last].fork);
        let gone = self.bases.drain(..landed.map_or(0, |last| last + 1));
        self.others.extend(gone.map(|base| base.branch));
        fork
    }
}

fn is_base(history: &History, branch: &Neighbour, line: &Line, place: &Place) -> Result<bool> {
    let (theirs, ours) = ((&branch.line, &branch.place), (line, place));
    Ok(match (line.has(&branch.line), branch.line.has(line)) {
        (true, false) if !branch.is_in_use => !is_older(place, &branch.place),
        (true, false) => is_below(history, theirs, ours)?,
        (false, true) => !is_below(history, ours, theirs)?,
        _ => is_older(&branch.place, place) || (branch.is_in_use && place.age().is_none()),
    })
}

fn is_older(place: &Place, other: &Place) -> bool {
    match (place.age(), other.age()) {
        (Some((born, Some(task))), Some((other, Some(later)))) => (born, task) < (other, later),
        (Some((born, _)), Some((other, _))) => born < other,
        _ => false,
    }
}

/// Whether a branch is the base of one that holds all of its commits, and more. It is not if it
/// was made from that one's tip, which then moved on. It is if it was split off afterwards.
fn is_below(history: &History, lower: (&Line, &Place), upper: (&Line, &Place)) -> Result<bool> {
    let Some((born, _)) = lower.1.age().filter(|_| is_older(upper.1, lower.1)) else {
        return Ok(true);
    };
    for &commit in upper.0.own.difference(&lower.0.own) {
        if history.commit(commit)?.author_time() < born.seconds() {
            return Ok(true);
        }
    }
    Ok(false)
}
