//! Whose each commit of a branch is.
//!
//! Tasks record their commits, and the record decides. For a commit that no task has recorded yet,
//! git's own note of the branch that it was made on does.

mod recorded;
mod unpushed;
mod unrecorded;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::Branch;
use super::history::{History, Line};
use super::trials::Trials;
use crate::Result;
use crate::git::refs::{self, ReflogAction, ReflogEntry};
use crate::git::{Node, Oid};
use crate::model::stage::{Landed, Mark, Stage};
use crate::model::trail::place_hash;
use crate::model::work::{BuildsOn, Stamp};
use crate::model::{CommitId, Record, State, TaskId};
use crate::store::index::{Index, Link};
use crate::store::{LoadedTask, Main, Store, has_shared_name};

/// How git begins the message of a `merge --squash`, which goes on to name each commit.
pub const SQUASH: &[u8] = b"Squashed commit of the following:";

/// The tip of a branch whose commits others may hold.
pub struct Tip {
    name: String,
    pub commit: Oid,
    is_local: bool,
    /// Whether it outlasts any task, as a release branch does.
    is_shared: bool,
}

/// Every local branch, and the remotes' branches that a team keeps or that have had a task.
pub fn tips(store: &Store, index: &Index, main: &Main) -> Result<Vec<Tip>> {
    let (refs, mut found) = (&store.repo().refs, Vec::new());
    let mut add = |name: &str, commit: Option<Oid>, is_local| {
        let is_shared = has_shared_name(name) || (main.beside.is_some() && commit == main.beside);
        if name != main.branch
            && (is_local
                || is_shared
                || !index.linked_tasks(Link::Place, &place_hash(name))?.is_empty())
        {
            found.extend(commit.map(|commit| Tip {
                name: name.into(),
                commit,
                is_local,
                is_shared,
            }));
        }
        Ok::<_, crate::Error>(())
    };
    for (name, target) in refs.list("refs/heads/")? {
        add(&name, target.id(), true)?;
    }
    for (name, target) in refs.list("refs/remotes/")? {
        store.remotes().branch_of(&name).map_or(Ok(()), |name| add(name, target.id(), false))?;
    }
    Ok(found)
}

/// A task's word that a commit is its own.
#[derive(Clone, Copy)]
pub struct Claim {
    pub task: TaskId,
    /// The task's commit: this one, or the one that it is a copy of.
    pub original: Oid,
    is_maker: bool,
    /// Whether the task took it from elsewhere.
    is_taker: bool,
}

impl Claim {
    fn new(task: TaskId, original: Oid) -> Self {
        Self { task, original, is_maker: false, is_taker: false }
    }

    fn stamped(task: TaskId, original: Oid, stamp: &Stamp) -> Self {
        Self { task, original, is_maker: stamp.made, is_taker: stamp.taken }
    }
}

#[derive(Clone)]
pub enum Owner {
    /// The branch's own task, which `made` it there or found it there.
    Own {
        made: bool,
    },
    Other(Claim),
    /// It belongs to the branch of this name, which a team keeps.
    Shared(String),
}

/// Answers for the branches of one review.
pub struct Owners<'a> {
    pub store: &'a Store,
    pub index: &'a Index<'a>,
    pub history: &'a History<'a>,
    pub main: &'a Main,
    tips: Vec<(&'a Tip, Line)>,
    /// The commits of those tips.
    by_author: OnceCell<BTreeSet<(Mark, Node)>>,
    /// Where a remote's main has been, as git has noted it.
    past_mains: OnceCell<BTreeSet<Oid>>,
    /// The commits of tasks that are held back, of those that only the local main has.
    held: OnceCell<BTreeMap<TaskId, Vec<Node>>>,
    tasks: RefCell<HashMap<TaskId, Rc<LoadedTask>>>,
}

impl<'a> Owners<'a> {
    pub fn new(
        store: &'a Store,
        index: &'a Index<'a>,
        history: &'a History<'a>,
        main: &'a Main,
        tips: &'a [Tip],
    ) -> Self {
        let line =
            |tip: &'a Tip| Some((tip, history.line(history.topology.node(tip.commit).ok()?)));
        Self {
            store,
            index,
            history,
            main,
            tips: tips.iter().filter_map(line).collect(),
            by_author: OnceCell::new(),
            past_mains: OnceCell::new(),
            held: OnceCell::new(),
            tasks: RefCell::default(),
        }
    }

    /// `None` for a task that this clone lacks, or cannot read.
    pub fn task(&self, id: TaskId) -> Option<Rc<LoadedTask>> {
        if !self.tasks.borrow().contains_key(&id) {
            self.tasks.borrow_mut().insert(id, self.index.load_remains(id).ok()?.into());
        }
        self.tasks.borrow().get(&id).cloned()
    }

    /// Whether a task has landed, and not only in a clone that has yet to push that.
    pub fn has_landed(&self, State { brief, record, .. }: &State) -> bool {
        let is_elsewhere =
            record.onto.as_ref().map_or(self.main.beside.is_some(), |it| *it != self.main.branch);
        let is_here = |landed: &Landed| {
            let mut mains = [self.main.commit].into_iter().chain(self.main.local);
            self.store.commit(&landed.commit).is_some_and(|commit| {
                is_elsewhere || mains.any(|main| self.store.repo().is_ancestor(commit, main))
            })
        };
        brief.stage == Some(Stage::Landed) && record.landed.as_ref().is_none_or(is_here)
    }

    /// Whether it has landed, and no finding stands against that.
    pub fn is_settled(&self, state: &State) -> bool {
        self.has_landed(state) && !state.record.is_faulted()
    }

    pub fn is_ancestor(&self, old: &CommitId, new: &CommitId) -> bool {
        let pair = self.store.commit(old).zip(self.store.commit(new));
        old == new || pair.is_some_and(|(old, new)| self.store.repo().is_ancestor(old, new))
    }

    pub fn is_branchless(&self, task: TaskId) -> bool {
        self.task(task).is_some_and(|it| it.state.record.is_branchless())
    }

    /// Whether a task that does not own a commit still has a say in it. Many may take one from
    /// elsewhere, so that counts only for a task that has submitted nothing else.
    fn has_say(&self, claim: &Claim, own: Option<TaskId>) -> bool {
        let Some(task) = self.task(claim.task) else { return false };
        let Record { work, submission, .. } = &task.state.record;
        let is_ours = |link: &BuildsOn| Some(link.task) == own;
        let has_ceded = match submission {
            Some(submission) => submission.builds_on.iter().any(is_ours),
            None => work.builds_on.iter().any(is_ours),
        };
        let is_all = submission.is_some() && work.commits.values().all(|it| !it.made);
        (is_all || !claim.is_taker)
            && Some(claim.task) != own
            && !has_ceded
            && !self.has_landed(&task.state)
            && super::work::lands_with(self, claim.task).unwrap_or(true)
    }

    /// Each commit of `line`, parents first, with its owner and the other tasks that have a say in it.
    /// `links` are those that it has recorded.
    pub fn of(
        &self,
        trials: &Trials,
        branch: &Branch,
        line: &Line,
        links: &[BuildsOn],
    ) -> Result<Vec<(Node, Owner, Vec<Claim>)>> {
        let commits = self.history.in_order(line);
        let own = branch.task.as_ref().map(|task| task.id);
        let reflog = reflog(self.store, branch)?;
        let mut written = self.written(&commits, &reflog)?;
        written.extend(self.rebased(branch, &commits, &reflog));
        let mut claims = self.claims(trials, line.head, &commits, links)?;

        // A base's own links tell whose the commits below it are.
        let bases = BTreeSet::from_iter(claims.values().flatten().map(|it| it.task));
        let bases = bases.into_iter().filter(|&it| Some(it) != own).filter_map(|it| self.task(it));
        let mut all_links = links.to_vec();
        bases.for_each(|it| all_links.extend(it.state.record.work.builds_on.iter().cloned()));
        let by_ancestry = self.claims_by_ancestry(&commits, line, &all_links)?;
        let has_stayed = |task| {
            let trail = self.task(task).map(|it| it.state.record.trail.clone()).unwrap_or_default();
            branch.place.as_ref().is_some_and(|place| place.stay_of(&trail).is_some())
        };
        let builds_on_us = |task| {
            let links = self.task(task).map(|it| it.state.record.work.builds_on.clone());
            links.into_iter().flatten().any(|link| Some(link.task) == own)
        };
        let owner = |&commit: &Node| {
            let mut claims = claims.remove(&commit).unwrap_or_default();
            let others = claims.iter().filter(|it| self.has_say(it, own)).copied().collect();
            claims.retain(|it| Some(it.task) == own || !self.is_branchless(it.task));
            claims.extend(by_ancestry.get(&commit));

            // What a task found on our branch when it began there is not thereby its own.
            claims.retain(|it| it.is_maker || !builds_on_us(it.task));
            let (ours, theirs): (Vec<_>, Vec<_>) =
                claims.into_iter().partition(|it| Some(it.task) == own);
            // Two agents of one person can write the same commit in the same second.
            let id = self.history.topology.id(commit);
            let is_new_here = reflog.iter().any(|it| it.first_commit() == Some(id));
            let maker =
                theirs.iter().find(|it| (it.is_maker && !is_new_here) || has_stayed(it.task));
            let finder = theirs.iter().find(|it| !it.is_taker);
            let owner = match (maker, finder) {
                _ if ours.iter().any(|it| it.is_maker) => Owner::Own { made: true },
                (Some(&maker), _) => Owner::Other(maker),
                _ if written.contains(&commit) => Owner::Own { made: true },
                _ if let Some(name) = self.shared_with(branch, line, commit) => Owner::Shared(name),
                _ if ours.iter().any(|it| !it.is_taker) => Owner::Own { made: false },
                (_, Some(&finder)) => Owner::Other(finder),
                _ => self
                    .unrecorded_original(trials, branch, line, commit, !ours.is_empty())?
                    .map_or(Owner::Own { made: false }, Owner::Other),
            };
            Ok((commit, owner, others))
        };
        commits.iter().map(owner).collect()
    }
}

/// What git has noted of the local branch since it became this one. A copy brings its original's.
pub fn reflog(store: &Store, branch: &Branch) -> Result<Vec<ReflogEntry>> {
    let name = branch.branch_name().map(|name| format!("refs/heads/{name}"));
    let Some(name) = name.filter(|name| refs::is_valid_name(name.as_bytes())) else {
        return Ok(Vec::new());
    };
    let mut entries = store.repo().refs.reflog(name.as_bytes())?;
    let copied = entries.iter().rposition(|it| it.action() == ReflogAction::Copied);
    entries.drain(..copied.unwrap_or(0));
    // A namesake's notes say nothing of a commit that came from a remote.
    Ok(if entries.iter().any(|it| it.new == branch.head) { entries } else { Vec::new() })
}

/// Whether git has noted what was committed on the branch, which a reviewer's copy cannot tell.
pub fn has_notes(store: &Store, branch: &Branch) -> Result<bool> {
    let is_ours = || branch.task.as_ref().map_or(Ok(true), |it| super::is_ours(store, &it.state));
    Ok(!reflog(store, branch)?.is_empty() && is_ours()?)
}
