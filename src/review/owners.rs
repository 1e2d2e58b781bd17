//! Whose each commit of a branch is.
//!
//! Tasks record their commits, and the record decides. For a commit that no task has recorded yet,
//! git's own note of the branch that it was made on does.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::history::{History, Line};
use super::trials::Trials;
use super::{Branch, marks};
use crate::Result;
use crate::git::refs::{self, ReflogAction, ReflogEntry};
use crate::git::{ByteSlice, Commit, Node, Oid, parse_oid};
use crate::model::stage::{Mark, Stage, TASK_TRAILER};
use crate::model::trail::place_hash;
use crate::model::work::{BuildsOn, Stamp};
use crate::model::{CommitId, TaskId};
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Main, Store, has_shared_name};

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

    pub fn oid(&self, commit: &CommitId) -> Option<Oid> {
        let objects = self.history.view.objects;
        parse_oid(objects.hash(), commit.as_str()).filter(|&it| objects.contains(it))
    }

    pub fn is_ancestor(&self, old: &CommitId, new: &CommitId) -> bool {
        let pair = self.oid(old).zip(self.oid(new));
        old == new || pair.is_some_and(|(old, new)| self.store.repo().is_ancestor(old, new))
    }

    /// The owner of each commit of `line`, parents first. `links` are those that it has recorded.
    pub fn of(
        &self,
        trials: &Trials,
        branch: &Branch,
        line: &Line,
        links: &[BuildsOn],
    ) -> Result<Vec<(Node, Owner)>> {
        let commits = self.history.in_order(line);
        let own = branch.task.as_ref().map(|task| task.id);
        let reflog = reflog(self.store, branch)?;
        let mut written = self.written(&commits, &reflog)?;
        // A conflict or a restack changes the patch of what a rebase rewrites.
        if reflog.iter().any(ReflogEntry::ends_rebase) {
            let stamps = branch.record().into_iter().flat_map(|it| it.work.commits.values());
            let made = BTreeSet::from_iter(stamps.filter(|it| it.made).map(|it| &it.author));
            let is_ours = |it: Commit| made.contains(&marks::of_author(&it));
            written
                .extend(commits.iter().filter(|&&it| self.history.commit(it).is_ok_and(is_ours)));
        }
        let by_ancestry = self.claims_by_ancestry(&commits, line, links)?;
        let mut claims = self.claims(&commits, links)?;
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
            Ok((commit, owner))
        };
        commits.iter().map(owner).collect()
    }

    /// The tasks that have recorded each commit, or an original of it.
    fn claims(&self, commits: &[Node], links: &[BuildsOn]) -> Result<HashMap<Node, Vec<Claim>>> {
        let (history, mut claims) = (self.history, HashMap::<_, Vec<_>>::new());
        let (mut copies, mut squashes) = (Vec::new(), Vec::new());
        for &node in commits {
            let (id, commit) = (history.topology.id(node), history.commit(node)?);
            let author = marks::of_author(&commit);
            // A squash that `land` made is its task's work, unless that has landed.
            let named = commit.trailers(TASK_TRAILER).pop().filter(|_| commit.parents.len() < 2);
            let named = named.and_then(|it| self.task(it.trim().parse().ok()?));
            let squashed = named.filter(|it| {
                it.state.brief.stage != Some(Stage::Landed)
                    || links.iter().any(|link| link.task == it.id)
            });
            squashes.extend(
                squashed.map(|it| (node, Claim { is_maker: true, ..Claim::new(it.id, id) })),
            );
            for task in self.index.linked_tasks(Link::Author, &author.0)? {
                let Some(loaded) = self.task(task) else { continue };
                let (stamps, has_landed) = (
                    &loaded.state.record.work.commits,
                    loaded.state.brief.stage == Some(Stage::Landed),
                );
                if let Some(stamp) = stamps.get(&CommitId::new(id)) {
                    claims.entry(node).or_default().push(Claim::stamped(task, id, stamp));
                }
                // To pick a commit that has landed, as after a revert, is to offer it anew.
                if !has_landed
                    || loaded.state.record.has_open_findings()
                    || links.iter().any(|link| link.task == task)
                {
                    let alike = stamps
                        .iter()
                        .filter(|(it, stamp)| stamp.author == author && **it != CommitId::new(id));
                    copies
                        .extend(alike.map(|(original, stamp)| {
                            (node, task, original.clone(), stamp.clone())
                        }));
                }
            }
        }
        let patches =
            marks::of_patches(history, copies.iter().map(|(node, ..)| history.topology.id(*node)))?;
        // The version that its task stands by comes first.
        copies.sort_by_key(|(_, task, original, _)| {
            self.task(*task).is_none_or(|it| it.state.record.work.head.as_ref() != Some(original))
        });
        for (node, task, original, stamp) in copies {
            let id = history.topology.id(node);
            if stamp.patch.is_some() && stamp.patch.as_ref() == patches.get(&id) {
                let original = self.oid(&original).unwrap_or(id);
                claims.entry(node).or_default().push(Claim::stamped(task, original, &stamp));
            }
        }
        squashes.into_iter().for_each(|(node, claim)| claims.entry(node).or_default().push(claim));
        Ok(claims)
    }

    /// A link names only the newest commit of some work, and so do a tombstone and the events of
    /// version 0.2.0. Each such commit stands for those below it that no lower one does.
    fn claims_by_ancestry(
        &self,
        commits: &[Node],
        line: &Line,
        links: &[BuildsOn],
    ) -> Result<HashMap<Node, Claim>> {
        let (history, mut claims) = (self.history, HashMap::new());
        for &node in commits {
            let id = CommitId::new(history.topology.id(node));
            let linked = links.iter().find(|it| !it.mixed && it.commit.as_ref() == Some(&id));
            let mut owner = linked.map(|link| link.task);
            for task in self.index.linked_tasks(Link::Commit, id.as_str())? {
                let record = self
                    .task(task)
                    .map(|it| it.state.record.commits_without_stamps().contains(&id));
                owner = owner.or(record.and_then(|names_it| names_it.then_some(task)));
            }
            let Some(task) = owner else { continue };
            for below in history.line(node).own.intersection(&line.own) {
                let original = history.topology.id(*below);
                claims.entry(*below).or_insert(Claim::new(task, original));
            }
        }
        Ok(claims)
    }

    /// Those of `commits` that git wrote on the branch, or that a rebase has made of such.
    fn written(&self, commits: &[Node], reflog: &[ReflogEntry]) -> Result<BTreeSet<Node>> {
        let history = self.history;
        let mut by_author = BTreeMap::<_, Vec<_>>::new();
        for id in reflog.iter().filter_map(ReflogEntry::written_commit) {
            if let Ok(commit) = history.view.commit(id) {
                by_author.entry(marks::of_author(&commit)).or_default().push(id);
            }
        }
        let (mut written, mut pairs) = (BTreeSet::new(), Vec::new());
        for &node in commits {
            let (id, alike) = (
                history.topology.id(node),
                by_author.get(&marks::of_author(&history.commit(node)?)),
            );
            match alike {
                Some(alike) if alike.contains(&id) => drop(written.insert(node)),
                _ => pairs
                    .extend(alike.into_iter().flatten().map(|&original| (node, [id, original]))),
            }
        }
        let patches = marks::of_patches(history, pairs.iter().flat_map(|(_, ids)| *ids))?;
        pairs.retain(|(_, [a, b])| patches.contains_key(a) && patches.get(a) == patches.get(b));
        Ok(written.into_iter().chain(pairs.into_iter().map(|(node, _)| node)).collect())
    }

    fn shared_with(&self, branch: &Branch, line: &Line, commit: Node) -> Option<String> {
        // A branch that such a one has merged whole does not come from it, unless it has no commit yet.
        let is_source = |(tip, theirs): &&(&Tip, Line)| {
            let has_merged_it = theirs.has(line)
                && self.history.first_parents(theirs.head).all(|it| it != line.head);
            tip.is_shared
                && branch.branch_name() != Some(&tip.name)
                && theirs.own.contains(&commit)
                && !has_merged_it
        };
        self.tips.iter().find(is_source).map(|(tip, _)| tip.name.clone())
    }

    /// As [`Self::unrecorded`], for the commit or else for one of which it is a copy.
    fn unrecorded_original(
        &self,
        trials: &Trials,
        branch: &Branch,
        line: &Line,
        commit: Node,
        is_taken: bool,
    ) -> Result<Option<Claim>> {
        let claim = self.unrecorded(branch, line, commit, is_taken)?;
        if claim.is_some() || !(is_taken || has_notes(self.store, branch)?) {
            return Ok(claim);
        }
        let history = self.history;
        let by_author = self.by_author.get_or_init(|| {
            let commits = BTreeSet::from_iter(self.tips.iter().flat_map(|(_, it)| &it.own));
            let marked = |&it| Some((marks::of_author(&history.commit(it).ok()?), it));
            commits.into_iter().filter_map(marked).collect()
        });
        let (author, id) =
            (marks::of_author(&history.commit(commit)?), |it| history.topology.id(it));
        let alike = by_author.range((author.clone(), 0)..=(author, Node::MAX));
        for &(_, original) in alike.filter(|(_, it)| !line.own.contains(it)) {
            let patches = marks::of_patches(history, [id(commit), id(original)].into_iter())?;
            let is_open = |it: &Claim| {
                self.task(it.task).is_some_and(|it| it.state.brief.stage != Some(Stage::Landed))
            };
            let is_same =
                patches.get(&id(commit)).is_some_and(|it| Some(it) == patches.get(&id(original)));
            // A pick leaves out what the branch has already.
            let is_part = || {
                let parent = history.topology.parents(commit).next().map(id);
                Ok::<_, crate::Error>(
                    parent
                        .map(|it| trials.holds(id(original), it, id(commit)))
                        .transpose()?
                        .flatten()
                        == Some(true),
                )
            };
            if patches.contains_key(&id(commit))
                && (is_same || is_part()?)
                && let Some(claim) = self.unrecorded(branch, line, original, true)?.filter(is_open)
            {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    /// The task of another branch that has `commit`. Without git's notes on ours, only a branch
    /// that lies wholly below it can be told to be its base.
    fn unrecorded(
        &self,
        branch: &Branch,
        line: &Line,
        commit: Node,
        is_taken: bool,
    ) -> Result<Option<Claim>> {
        let (own, id) = (branch.task.as_ref().map(|it| it.id), self.history.topology.id(commit));
        let has_notes = is_taken || has_notes(self.store, branch)?;
        let stamps = branch.record().into_iter().flat_map(|it| &it.work.commits);
        let made = stamps.filter(|(_, it)| it.made).filter_map(|(it, _)| self.history.find(it));
        let made = BTreeSet::from_iter(made);
        let (history, bindings) = (self.history, self.store.bindings());
        let is_below = |theirs: &Line| theirs.head != line.head && line.has(theirs);
        let mut holders = Vec::from_iter(
            self.tips
                .iter()
                .filter(|(_, it)| it.own.contains(&commit) && (has_notes || is_below(it))),
        );
        // One that has commits of ours builds on us.
        holders.retain(|(_, theirs)| theirs.own.is_disjoint(&made));
        // Our own branch's other copies may go by a namesake's task.
        let name = branch.branch_name().filter(|_| is_taken);
        holders.retain(|(tip, _)| Some(&*tip.name) != name);
        holders.sort_by_key(|(_, theirs)| theirs.own.len());
        for (tip, _) in holders {
            let place = match tip.is_local {
                true => bindings.of_branch(tip.name.as_bytes())?,
                false => CheckoutBinding::remote_branch(&tip.name),
            };
            let task = bindings.latest_task(self.index, &place)?.filter(|&it| Some(it) != own);
            let Some(task) = task.and_then(|it| self.task(it)) else { continue };
            let mut borrowed = task
                .state
                .record
                .work
                .builds_on
                .iter()
                .filter_map(|it| history.find(it.commit.as_ref()?));
            let stamp = task.state.record.work.commits.get(&CommitId::new(id));
            let has_taken_it_too = is_taken && stamp.is_some_and(|it| it.taken);
            if !has_taken_it_too && !borrowed.any(|tip| history.line(tip).own.contains(&commit)) {
                return Ok(Some(Claim::new(task.id, id)));
            }
        }
        Ok(None)
    }

    /// The commits of unlanded tasks that `git merge --squash` has folded into `commit`, oldest first.
    pub fn squashed_into(&self, commit: Node) -> Result<Vec<Claim>> {
        let (message, mut claims) = (self.history.commit(commit)?.message, Vec::new());
        let lines = message.lines().skip_while(|line| *line != SQUASH);
        let hash = self.history.view.objects.hash();
        for original in lines.filter_map(|line| parse_oid(hash, line.strip_prefix(b"commit ")?)) {
            let tasks = self.recorders_of(original)?.into_iter();
            claims.extend(tasks.map(|it| Claim::new(it.id, original)));
        }
        claims.reverse();
        Ok(claims)
    }

    /// The commits of other tasks of which `commit` is a copy.
    pub fn originals_of(&self, commit: Oid) -> Result<Vec<Oid>> {
        let Ok(read) = self.history.view.commit(commit) else { return Ok(Vec::new()) };
        let (author, mut alike) = (marks::of_author(&read), Vec::new());
        for task in self
            .index
            .linked_tasks(Link::Author, &author.0)?
            .into_iter()
            .filter_map(|it| self.task(it))
        {
            let stamps =
                task.state.record.work.commits.iter().filter(|(_, it)| it.author == author);
            alike.extend(stamps.filter_map(|(id, it)| self.oid(id).zip(it.patch.clone())));
        }
        let patches = marks::of_patches(self.history, alike.iter().map(|_| commit))?;
        alike.retain(|(_, patch)| patches.get(&commit) == Some(patch));
        Ok(alike.into_iter().map(|(original, _)| original).collect())
    }

    /// The unlanded tasks that have recorded `commit` as theirs.
    pub fn recorders_of(&self, commit: Oid) -> Result<Vec<Rc<LoadedTask>>> {
        let id = CommitId::new(commit);
        let tasks = self
            .index
            .linked_tasks(Link::Commit, id.as_str())?
            .into_iter()
            .filter_map(|it| self.task(it));
        Ok(tasks
            .filter(|it| {
                it.state.brief.stage != Some(Stage::Landed)
                    && it.state.record.work.commits.contains_key(&id)
            })
            .collect())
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
