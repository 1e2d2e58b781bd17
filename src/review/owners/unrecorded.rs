//! Whose a commit is that no task has recorded, going by the reflog and by other branches.

use std::collections::{BTreeMap, BTreeSet};

use super::{Claim, Owners, Tip, has_notes};
use crate::Result;
use crate::git::refs::ReflogEntry;
use crate::git::{Commit, Node, Oid};
use crate::model::CommitId;
use crate::model::stage::{Mark, RESTORE_TRAILER};
use crate::model::trail::place_hash;
use crate::review::history::Line;
use crate::review::trials::Trials;
use crate::review::{Branch, marks, spare_name};
use crate::store::CheckoutBinding;
use crate::store::index::Link;

impl Owners<'_> {
    /// Those of `commits` that git wrote on the branch, or that a rebase has made of such.
    pub(super) fn written(
        &self,
        commits: &[Node],
        reflog: &[ReflogEntry],
    ) -> Result<BTreeSet<Node>> {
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

    /// The commits of `line` that git wrote on main, or on this checkout's HEAD since that last moved.
    pub fn written_without_branch(&self, branch: &Branch, line: &Line) -> Result<Vec<Oid>> {
        let repo = self.store.repo();
        let mut reflog = super::reflog(self.store, branch)?;
        if branch.branch_name().is_none()
            && branch.checkout().is_some_and(|it| it.0 == repo.git_dir)
        {
            let steps = repo.refs.reflog(b"HEAD")?.into_iter().rev();
            reflog = steps.take_while(|it| it.made_commit().is_some()).collect();
        }
        let written = self.written(&self.history.in_order(line), &reflog)?;
        Ok(written.into_iter().map(|it| self.history.topology.id(it)).collect())
    }

    /// Those of `commits` that a rebase has made of the task's own with another patch, as after a
    /// conflict, or that restore its landing.
    pub(super) fn rebased(
        &self,
        branch: &Branch,
        commits: &[Node],
        reflog: &[ReflogEntry],
    ) -> Vec<Node> {
        let Some(record) = branch.record().filter(|_| reflog.iter().any(ReflogEntry::ends_rebase))
        else {
            return Vec::new();
        };
        let stamps = &record.work.commits;
        let made = BTreeSet::from_iter(stamps.values().filter(|it| it.made).map(|it| &it.author));
        let is_its = |name: &String| {
            stamps
                .keys()
                .chain(record.landed.iter().map(|it| &it.commit))
                .any(|it| it.as_str() == name)
        };
        let is_ours = |commit: Commit| {
            made.contains(&marks::of_author(&commit))
                || commit.trailers(RESTORE_TRAILER).iter().any(is_its)
        };
        // Two agents of one person can commit in the same second.
        let others =
            || self.tips.iter().filter(|(tip, _)| Some(&*tip.name) != branch.branch_name());
        let only_here =
            commits.iter().copied().filter(|it| others().all(|(_, line)| !line.own.contains(it)));
        only_here.filter(|&it| self.history.commit(it).is_ok_and(is_ours)).collect()
    }

    /// The authors and dates of what the team's other branches have, as far back as `commits`, which
    /// were not made on this one. One that is not among those came from nowhere that others can see.
    pub fn public_authors(&self, branch: &Branch, commits: &[Oid]) -> Result<BTreeSet<Mark>> {
        let (repo, remotes, view) = (self.store.repo(), self.store.remotes(), self.history.view);
        let since =
            commits.iter().filter_map(|&it| view.commit(it).ok()).map(|it| it.author_time()).min();
        let Some(since) = since else { return Ok(BTreeSet::new()) };
        if !has_notes(self.store, branch)? {
            return Ok(BTreeSet::new());
        }
        let own = branch.branch_name().unwrap_or_default();
        let spare = branch.task.as_ref().map(|it| spare_name(own, it.id));
        let folder = if remotes.names().is_empty() { "refs/heads/" } else { "refs/remotes/" };
        let mut tips = vec![self.main.commit];
        for (name, target) in repo.refs.list(folder)? {
            let name = remotes.branch_of(&name).unwrap_or(&name);
            let is_other = name != own && Some(name) != spare.as_deref();
            tips.extend(target.id().filter(|&it| is_other && view.commit(it).is_ok()));
        }
        let author = |commit| Ok(marks::of_author(&view.commit(commit)?));
        let mut public: BTreeSet<_> =
            repo.commits_since(&tips, since)?.into_iter().map(author).collect::<Result<_>>()?;
        // What this checkout wrote itself is the task's, whichever branch it was on then.
        for written in repo.refs.reflog(b"HEAD")?.iter().filter_map(ReflogEntry::written_commit) {
            if commits.contains(&written) {
                public.remove(&author(written)?);
            }
        }
        Ok(public)
    }

    /// Whether a remote's main was at `commit`, before a forced push took it off.
    pub fn was_on_main(&self, commit: Oid) -> bool {
        let past = self.past_mains.get_or_init(|| {
            let remotes = self.store.remotes().names().into_iter();
            let names = remotes.map(|remote| format!("refs/remotes/{remote}/{}", self.main.branch));
            let logs = names.filter_map(|it| self.store.repo().refs.reflog(it.as_bytes()).ok());
            logs.flatten().filter_map(|it| it.new).collect()
        });
        past.contains(&commit)
    }

    pub(super) fn shared_with(&self, branch: &Branch, line: &Line, commit: Node) -> Option<String> {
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
    pub(super) fn unrecorded_original(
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
            let name = CommitId::new(id(original));
            let mut tasks = self.index.linked_tasks(Link::Commit, name.as_str())?.into_iter();
            if tasks.any(|it| {
                self.task(it).is_some_and(|it| {
                    self.has_landed(&it.state) && it.state.record.work.commits.contains_key(&name)
                })
            }) {
                continue;
            }
            let patches = marks::of_patches(history, [id(commit), id(original)].into_iter())?;
            let is_open =
                |it: &Claim| self.task(it.task).is_some_and(|it| !self.has_landed(&it.state));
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
    pub(super) fn unrecorded(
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
        for (tip, theirs) in holders {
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
            let has_taken_it_too = stamp.is_some_and(|it| it.taken)
                && (is_taken || self.is_common_ground(branch, (line, theirs), commit)?);
            if !has_taken_it_too && !borrowed.any(|tip| history.line(tip).own.contains(&commit)) {
                return Ok(Some(Claim::new(task.id, id)));
            }
        }
        Ok(None)
    }

    /// Whether two lines have `commit` from a remote's branch with no task, and part at its tip.
    fn is_common_ground(
        &self,
        branch: &Branch,
        (ours, theirs): (&Line, &Line),
        commit: Node,
    ) -> Result<bool> {
        let (history, fork) =
            (self.history, self.history.topology.newest_of(ours.shared_with(theirs)));
        let fork = fork.filter(|&it| it != theirs.head && history.line(it).own.contains(&commit));
        let Some(fork) = fork.map(|it| history.topology.id(it)) else { return Ok(false) };
        for (name, target) in self.store.repo().refs.list("refs/remotes/")? {
            if let Some(name) = self.store.remotes().branch_of(&name)
                && target.id() == Some(fork)
                && Some(name) != branch.branch_name()
                && self.index.linked_tasks(Link::Place, &place_hash(name))?.is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
