//! The tasks that have recorded a commit as theirs.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Claim, Owners, SQUASH};
use crate::Result;
use crate::git::refs::ReflogEntry;
use crate::git::{ByteSlice, Node, Oid, parse_oid};
use crate::model::stage::{Mark, TASK_TRAILER};
use crate::model::work::{BuildsOn, Stamp};
use crate::model::{CommitId, TaskId};
use crate::review::history::Line;
use crate::review::trials::Trials;
use crate::review::{Branch, marks};
use crate::store::LoadedTask;
use crate::store::index::Link;

impl Owners<'_> {
    /// The tasks that have recorded each commit, or an original of it.
    pub(super) fn claims(
        &self,
        trials: &Trials,
        head: Node,
        commits: &[Node],
        links: &[BuildsOn],
    ) -> Result<HashMap<Node, Vec<Claim>>> {
        let (history, mut claims) = (self.history, HashMap::<_, Vec<_>>::new());
        let (mut copies, mut squashes) = (Vec::new(), Vec::new());
        // A link may be to commits that their task never recorded.
        let mut linked = Vec::new();
        for link in links {
            let line = |it: &Option<CommitId>| Some(history.line(history.find(it.as_ref()?)?).own);
            let below = line(&link.from).unwrap_or_default();
            for &node in line(&link.commit)
                .unwrap_or_default()
                .difference(&below)
                .filter(|it| !commits.contains(it))
            {
                linked.push((
                    link.task,
                    history.topology.id(node),
                    marks::of_author(&history.commit(node)?),
                ));
            }
        }
        let linked_patches = marks::of_patches(history, linked.iter().map(|it| it.1))?;
        for &node in commits {
            let (id, commit) = (history.topology.id(node), history.commit(node)?);
            let author = marks::of_author(&commit);
            for (task, original, _) in linked.iter().filter(|it| it.2 == author) {
                let (author, patch) = (author.clone(), linked_patches.get(original).cloned());
                let stamp = Stamp { author, patch, made: false, taken: false, reworked: false };
                copies.push((node, *task, CommitId::new(original), stamp));
            }
            // A commit that `land` made is its task's work, unless that has landed and is sound.
            let named = commit.trailers(TASK_TRAILER).pop().filter(|_| commit.parents.len() < 2);
            let named = named.and_then(|it| self.task(it.trim().parse().ok()?));
            if let Some(it) = named
                && (!self.is_settled(&it.state)
                    || links.iter().any(|link| link.task == it.id)
                    || self.adds_what_was_taken_back(trials, node, &it)?)
            {
                squashes.push((node, Claim { is_maker: true, ..Claim::new(it.id, id) }));
            }
            for task in self.index.linked_tasks(Link::Author, &author.0)? {
                let Some(loaded) = self.task(task) else { continue };
                let stamps = &loaded.state.record.work.commits;
                if let Some(stamp) = stamps.get(&CommitId::new(id)) {
                    claims.entry(node).or_default().push(Claim::stamped(task, id, stamp));
                }
                let alike = stamps
                    .iter()
                    .filter(|(it, stamp)| stamp.author == author && **it != CommitId::new(id));
                copies.extend(alike.map(|(it, stamp)| (node, task, it.clone(), stamp.clone())));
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
            let original = self.store.commit(&original).unwrap_or(id);
            // To pick a commit that has landed, as after a revert, is to offer it anew.
            let is_free = self.task(task).is_some_and(|it| {
                self.is_settled(&it.state) && links.iter().all(|link| link.task != task)
            });
            if stamp.patch.is_some()
                && stamp.patch.as_ref() == patches.get(&id)
                && (!is_free || self.brings_back(trials, head, task, original)?)
            {
                claims.entry(node).or_default().push(Claim::stamped(task, original, &stamp));
            }
        }
        squashes.into_iter().for_each(|(node, claim)| claims.entry(node).or_default().push(claim));
        Ok(claims)
    }

    /// So does the squash of an earlier submission, which landed only on somebody's own main.
    fn adds_what_was_taken_back(
        &self,
        trials: &Trials,
        node: Node,
        task: &LoadedTask,
    ) -> Result<bool> {
        let Some(parent) = self.history.topology.parents(node).next() else { return Ok(false) };
        for commit in task.state.record.work.commits.keys().filter_map(|it| self.store.commit(it)) {
            let is_in = |node| self.brings_back(trials, node, task.id, commit);
            if is_in(node)? && !is_in(parent)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `head` has some of the change of a `commit` that `task` took back before it landed.
    pub fn brings_back(
        &self,
        trials: &Trials,
        head: Node,
        task: TaskId,
        commit: Oid,
    ) -> Result<bool> {
        let landed = self.task(task).and_then(|it| it.state.record.landed.clone());
        let last = landed
            .and_then(|it| it.head.iter().chain([&it.commit]).find_map(|it| self.store.commit(it)));
        let (Some(last), &[from]) = (last, &self.history.view.commit(commit)?.parents[..]) else {
            return Ok(false);
        };
        let head = self.history.topology.id(head);
        match trials.restores(head, last, from, commit)? {
            Some(has_any) => Ok(has_any),
            None => Ok(trials.holds(head, from, commit)? == Some(true)),
        }
    }

    /// A link names only the newest commit of some work, and so do a tombstone and the events of
    /// version 0.2.0. Each such commit stands for those below it that no lower one does.
    pub(super) fn claims_by_ancestry(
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

    /// The commits of other tasks of which an amend, or a conflict, has made `commit`: it has
    /// their author and date, and brings their change.
    pub fn amended_into(
        &self,
        trials: &Trials,
        branch: &Branch,
        commit: Node,
    ) -> Result<Vec<Claim>> {
        let (id, read) = (self.history.topology.id(commit), self.history.commit(commit)?);
        let ([parent], true) = (&read.parents[..], read.committer != read.author) else {
            return Ok(Vec::new());
        };
        let (own, author) = (branch.task.as_ref().map(|it| it.id), marks::of_author(&read));
        let tasks = self.index.linked_tasks(Link::Author, &author.0)?.into_iter();
        let mut claims = Vec::new();
        for task in tasks.filter(|&it| Some(it) != own).filter_map(|it| self.task(it)) {
            let work = &task.state.record.work;
            let is_over = self.is_settled(&task.state);
            if work.builds_on.iter().any(|it| Some(it.task) == own) {
                continue;
            }
            let mut alike =
                Vec::from_iter(work.commits.iter().filter(|(_, it)| it.author == author));
            // A reviewer may have recorded it, who cannot tell where it was made.
            if alike.iter().any(|(_, it)| !it.made) {
                let is_ours = self.begun_on(branch, None)?.contains(&author);
                alike.retain(|(_, it)| it.made || !(it.taken || is_ours));
            }
            let alike = alike.into_iter().filter_map(|(it, _)| parse_oid(id.kind(), it.as_str()));
            for original in alike.filter(|&it| it != id) {
                // One that was never pushed cannot be shown to differ.
                let Ok(first) = self.history.view.commit(original) else {
                    claims.extend(
                        (!is_over && !read.is_committed_by_author())
                            .then(|| Claim::new(task.id, original)),
                    );
                    continue;
                };
                // What somebody else has committed is itself a copy.
                let (&[from], true) = (&first.parents[..], first.is_committed_by_author()) else {
                    continue;
                };
                // One person's agents can write two commits in the same second.
                let is_copy = !read.is_committed_by_author()
                    || read.message.contains_str(original.to_string())
                    || !self.begun_on(branch, Some(original))?.contains(&author);
                let has_it = match is_copy {
                    true => trials.holds(id, original, from)? != Some(true),
                    false => trials.holds(id, from, original)? == Some(true),
                };
                if has_it
                    && trials.holds(*parent, from, original)? != Some(true)
                    && (!is_over || self.brings_back(trials, commit, task.id, original)?)
                {
                    claims.push(Claim::new(task.id, original));
                }
            }
        }
        Ok(claims)
    }

    /// The authors and dates of the commits that were begun on the branch, but for `other`.
    pub fn begun_on(&self, branch: &Branch, other: Option<Oid>) -> Result<BTreeSet<Mark>> {
        let reflog = super::reflog(self.store, branch)?;
        let noted =
            reflog.iter().filter_map(ReflogEntry::first_commit).filter(|&it| Some(it) != other);
        let noted =
            noted.filter_map(|it| Some(marks::of_author(&self.history.view.commit(it).ok()?)));
        let stamps = branch.record().into_iter().flat_map(|it| it.work.commits.values());
        Ok(stamps
            .filter(|it| it.made && !it.reworked)
            .map(|it| it.author.clone())
            .chain(noted)
            .collect())
    }

    /// The commits of other tasks of which `commit` is a copy.
    pub fn originals_of(&self, commit: Oid) -> Result<Vec<Oid>> {
        let Ok(read) = self.history.view.commit(commit) else { return Ok(Vec::new()) };
        let mut alike = self.by_same_author(&marks::of_author(&read))?;
        let patches = marks::of_patches(self.history, alike.iter().map(|_| commit))?;
        alike.retain(|(_, patch)| patches.get(&commit) == Some(patch));
        Ok(alike.into_iter().map(|(original, _)| original).collect())
    }

    /// The recorded commits that have this author and date, each with the mark of its patch.
    pub fn by_same_author(&self, author: &Mark) -> Result<Vec<(Oid, Mark)>> {
        let (tasks, mut alike) = (self.index.linked_tasks(Link::Author, &author.0)?, Vec::new());
        for task in tasks.into_iter().filter_map(|it| self.task(it)) {
            let stamps =
                task.state.record.work.commits.iter().filter(|(_, it)| it.author == *author);
            alike.extend(stamps.filter_map(|(id, it)| self.store.commit(id).zip(it.patch.clone())));
        }
        Ok(alike)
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
                !self.has_landed(&it.state) && it.state.record.work.commits.contains_key(&id)
            })
            .collect())
    }
}
