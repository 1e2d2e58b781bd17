//! From a commit back to the task that made it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{ancestry, marks};
use crate::Result;
use crate::git::{Commit, Node, Oid, Topology, View, parse_oid, tree};
use crate::model::stage::{Mark, TASK_TRAILER};
use crate::model::{Record, TaskId, Timestamp, display_as_json};
use crate::store::cache::Memo;
use crate::store::index::{Filter, Index, Link};
use crate::store::{LoadedTask, Main, Store};

/// How far two machines' clocks are taken to differ, in milliseconds.
pub const CLOCK_SKEW: i64 = 24 * 3600 * 1000;
/// Of the tasks that were never submitted, only this many are compared with a commit.
const MOST_CANDIDATES: usize = 200;

/// How a commit is known to be a task's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tie {
    /// A trailer of the commit, or of the merge that brought it, names the task.
    Trailer,
    /// It is one of the task's commits, or a copy with the same author, time and subject.
    Commit,
    /// It makes the same change as the task's whole branch.
    Change,
    /// The task's holder wrote it while they had the task, and the task's work includes it. It
    /// may yet have been for something else.
    Likely,
    /// It reverts the task's work, and belongs to no task itself.
    Revert,
}

display_as_json!(Tie);

pub type Ties = Vec<(TaskId, Tie)>;

struct Search<'a> {
    store: &'a Store,
    index: &'a Index<'a>,
    id: Oid,
    commit: Commit,
    /// Of what the commit changes, against its first parent.
    change: Option<Mark>,
}

/// The tasks that `id` belongs to. The cheap and certain ways are tried first.
pub fn tasks_of(store: &Store, index: &Index, main: Option<&Main>, id: Oid) -> Result<Ties> {
    let commit = index.view.commit(id)?;
    let mut search = Search { store, index, id, commit, change: None };
    let mut ties = search.by_mark(&marks::of_commit(&search.commit), Tie::Commit)?;
    if ties.is_empty() {
        ties = by_trailer(&search.commit);
    }
    if let (true, Some(&parent)) = (ties.is_empty(), search.commit.parents.first())
        && index.view.objects.contains(parent)
    {
        search.change = marks::of_change(store, parent, id)?;
        ties = search.change.as_ref().map_or(Ok(ties), |it| search.by_mark(it, Tie::Change))?;
    }
    match main.filter(|_| ties.is_empty()) {
        Some(main) => search.in_history(main),
        None => Ok(ties),
    }
}

fn by_trailer(commit: &Commit) -> Ties {
    let ids = commit.trailers(TASK_TRAILER).into_iter().filter_map(|id| id.trim().parse().ok());
    ids.map(|id| (id, Tie::Trailer)).collect()
}

impl Search<'_> {
    fn view(&self) -> View<'_> {
        self.index.view
    }

    fn is_after_opening(&self, task: &LoadedTask) -> bool {
        task.state.brief.created_at.millis()
            <= self.commit.time().saturating_mul(1000).saturating_add(CLOCK_SKEW)
    }

    fn by_mark(&self, mark: &Mark, tie: Tie) -> Result<Ties> {
        let tasks = self.index.linked_tasks(Link::Mark, &mark.0)?.into_iter();
        let mut tasks = tasks.map(|id| self.index.snapshot(id)).collect::<Result<Vec<_>>>()?;
        // An old commit can make the same small change as a task of today.
        tasks.retain(|task| match tie {
            Tie::Commit => !self.has_only_a_namesake(task),
            _ => self.is_after_opening(task),
        });
        // A branch that is stacked on another has all of that one's commits too.
        let sizes = tasks.iter().map(|task| (task.id, task.state.record.marks.len()));
        Ok(smallest(sizes.collect(), tie))
    }

    /// Whether the task has a commit of this one's author, time and subject, but in other files.
    /// Agents that share a name can each commit "wip" in one second.
    fn has_only_a_namesake(&self, task: &LoadedTask) -> bool {
        let submission = task.state.record.submission.as_ref();
        let head = submission.and_then(|it| parse_oid(self.id.kind(), it.head.as_str()));
        let read = |id: &Oid| self.view().commit(*id).ok();
        let line =
            std::iter::successors(head.as_ref().and_then(read), |it| read(it.parents.first()?));
        let own = line.take(task.state.record.marks.len());
        let mut alike = own.filter(|it| it.authorship() == self.commit.authorship()).peekable();
        alike.peek().is_some() && !alike.any(|it| self.may_share_a_file(&it))
    }

    fn may_share_a_file(&self, other: &Commit) -> bool {
        let (view, mut trees) = (self.view(), tree::Reader::default());
        let mut paths = |commit: &Commit| {
            let parent = view.commit(*commit.parents.first()?).ok()?;
            trees.changed_paths(view, parent.tree, commit.tree).ok().filter(|it| !it.is_empty())
        };
        paths(&self.commit)
            .zip(paths(other))
            .is_none_or(|(ours, theirs)| !ours.is_disjoint(&theirs))
    }

    /// For a task that was not submitted, or has gone on since: by the last commit that it names.
    fn in_history(&self, main: &Main) -> Result<Ties> {
        let candidates = self.candidates()?;
        let memo = Memo::open(self.store, self.view());
        let mains = [main.commit].into_iter().chain(main.local);
        let tips = mains.clone().chain([self.id]).chain(candidates.iter().map(|(_, head)| *head));
        let topology = ancestry::of(self.store, &memo, tips)?;
        memo.save();
        let mains = mains.map(|main| topology.node(main)).collect::<Result<Vec<_>, _>>()?;
        let trunk = Trunk::new(&topology, &mains);
        let node = topology.node(self.id)?;
        if let Some(merge) = trunk.merge_of(node) {
            let ties = by_trailer(&self.view().commit(topology.id(merge))?);
            if !ties.is_empty() {
                return Ok(ties);
            }
        }
        // A merge is the work of the branch that it brought.
        let subject = topology.parents(node).nth(1).filter(|_| trunk.has(node)).unwrap_or(node);
        let (mut exact, mut squashed, mut likely) = (Vec::new(), Vec::new(), Vec::new());
        for (task, head) in &candidates {
            let head = topology.node(*head)?;
            let own = trunk.own_commits(head);
            if own.contains(&subject) || own.iter().any(|&it| self.is_copy_of(topology.id(it))) {
                exact.push((task.id, own.len()));
            } else if !trunk.in_main[head] && self.is_squash_of(&topology, mains[0], head)? {
                squashed.push((task.id, own.len()));
            } else if trunk.has(head) && self.is_holders(&task.state.record) {
                let ancestors = topology.ancestors([head]);
                likely.extend(
                    ancestors[node].then(|| (task.id, ancestors.iter().filter(|it| **it).count())),
                );
            }
        }
        let found = [(exact, Tie::Commit), (squashed, Tie::Change), (likely, Tie::Likely)];
        let found = found.into_iter().find(|(tasks, _)| !tasks.is_empty());
        Ok(found.map(|(tasks, tie)| smallest(tasks, tie)).unwrap_or_default())
    }

    /// The tasks that were about at the commit's time, each with a commit of its own that is here.
    fn candidates(&self) -> Result<Vec<(LoadedTask, Oid)>> {
        let written = self.commit.author_time().saturating_mul(1000);
        // A squash is dated when it was merged, which can be weeks after a task's last event.
        let changed_since = Some(Timestamp::from_millis(written.saturating_sub(30 * CLOCK_SKEW)));
        let filter = Filter { with_closed: true, changed_since, ..Filter::default() };
        let mut rows = self.index.list(&filter, self.store.environment().now())?.rows;
        rows.sort_by_key(|row| row.brief.updated_at.millis().abs_diff(written));
        let mut candidates = Vec::new();
        for row in rows {
            let task = self.index.snapshot(row.id)?;
            let head = task
                .state
                .record
                .last_commit()
                .and_then(|it| parse_oid(self.id.kind(), it.as_str()));
            let head = head
                .filter(|&head| self.is_after_opening(&task) && self.view().commit(head).is_ok());
            candidates.extend(head.map(|head| (task, head)));
            if candidates.len() == MOST_CANDIDATES {
                break;
            }
        }
        Ok(candidates)
    }

    fn is_copy_of(&self, other: Oid) -> bool {
        let is_alike = |other: &Commit| other.authorship() == self.commit.authorship();
        self.view()
            .commit(other)
            .is_ok_and(|other| is_alike(&other) && self.may_share_a_file(&other))
    }

    fn is_squash_of(&self, topology: &Topology, main: Node, head: Node) -> Result<bool> {
        let base =
            topology.merge_base(self.view(), main, &[head])?.filter(|_| self.change.is_some());
        let Some(base) = base else { return Ok(false) };
        Ok(marks::of_change(self.store, topology.id(base), topology.id(head))? == self.change)
    }

    fn is_holders(&self, record: &Record) -> bool {
        let (_, email) = self.commit.author_identity();
        // One that was submitted or landed has said which commits are its own.
        record.submission.is_none()
            && record.landed.is_none()
            && record.trail.stays.values().any(|stay| {
                stay.binding.by.as_bytes().eq_ignore_ascii_case(email)
                    && stay.began.seconds() <= self.commit.author_time()
            })
    }
}

fn smallest(tasks: Vec<(TaskId, usize)>, tie: Tie) -> Ties {
    let least = tasks.iter().map(|(_, size)| *size).min();
    tasks.into_iter().filter(|(_, size)| Some(*size) == least).map(|(id, _)| (id, tie)).collect()
}

/// Main's line of first parents, and what each of its merges brought in.
struct Trunk<'a> {
    topology: &'a Topology,
    in_main: Vec<bool>,
    /// For each commit of main, the commit of that line with which it arrived.
    arrival: Vec<Option<Node>>,
}

impl<'a> Trunk<'a> {
    fn new(topology: &'a Topology, mains: &[Node]) -> Self {
        let mut arrival = vec![None; topology.len()];
        for &main in mains {
            let line = std::iter::successors(Some(main), |&node| topology.parents(node).next());
            for step in line.take(topology.len()).collect::<Vec<_>>().into_iter().rev() {
                let mut pending = vec![step];
                while let Some(node) = pending.pop() {
                    if arrival[node].is_none() {
                        arrival[node] = Some(step);
                        pending.extend(topology.parents(node));
                    }
                }
            }
        }
        Self { topology, in_main: arrival.iter().map(Option::is_some).collect(), arrival }
    }

    fn has(&self, node: Node) -> bool {
        self.arrival[node] == Some(node)
    }

    fn merge_of(&self, node: Node) -> Option<Node> {
        self.arrival[node].filter(|&merge| merge != node)
    }

    /// The commits up to `head` that main lacks, or that it got in the same merge as `head`.
    fn own_commits(&self, head: Node) -> BTreeSet<Node> {
        let is_own = |&node: &Node| self.arrival[node] == self.arrival[head] && !self.has(node);
        let (mut own, mut pending) = (BTreeSet::new(), Vec::from_iter(Some(head).filter(is_own)));
        while let Some(node) = pending.pop() {
            if own.insert(node) {
                pending.extend(self.topology.parents(node).filter(is_own));
            }
        }
        own
    }
}
