//! Reviewing worktrees and revisions.

use super::Workit;
use super::show::Related;
use crate::Result;
use crate::error::Fault;
use crate::git::View;
use crate::model::TaskId;
use crate::review::{self, Deltas, Drift, Member, Merge, Reach, Review, ReviewOptions, Roster};
use crate::store::CheckoutBinding;
use crate::store::index::{Index, Link};

impl Workit {
    /// What each worktree or revision changes in the specs. A row's own error does not fail the rest.
    ///
    /// ```
    /// use git_workit::{Op, ReviewOptions};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("mkdir -p specs/auth && echo 'Tokens expire.' > specs/auth/spec.md");
    /// let deltas = workit.deltas(&ReviewOptions::default())?;
    /// let change = &deltas.worktrees[0].ops[0];
    /// assert_eq!((change.node.as_str(), change.op, change.dirty), ("auth", Op::Added, true));
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn deltas(&self, options: &ReviewOptions) -> Result<Deltas> {
        self.read_history(|view| review::deltas(&self.store, view, options))
    }

    /// For each `(ancestor, descendant)`, whether the second reaches the first, in one walk.
    ///
    /// ```
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git commit -q --allow-empty -m Next");
    /// let answers = workit.reach(&[("main^", "main"), ("main", "main^"), ("gone", "main")])?;
    /// let answers: Vec<_> = answers.iter().map(|answer| answer.reachable).collect();
    /// assert_eq!(answers, [Some(true), Some(false), None]);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn reach(&self, pairs: &[(&str, &str)]) -> Result<Vec<Reach>> {
        self.read_history(|view| review::reach(self.repo(), view, pairs))
    }

    /// For each spec at HEAD that claims code, the commits that changed that code since.
    ///
    /// ```
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh(r"mkdir -p specs/docs && printf -- '---\ncode: README\n---\n' > specs/docs/spec.md");
    /// sh("git add specs && git commit -qm Specify && echo more >> README && git commit -qam Extend");
    /// assert_eq!(workit.drift()?.specs[0].changes[0].subject, "Extend");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn drift(&self) -> Result<Drift> {
        self.read_history(|view| review::drift(&self.store, view))
    }

    /// As [`Self::deltas`], with each row's task, distance from main, files, trial merge and overlaps.
    ///
    /// ```
    /// use git_workit::{Merge, ReviewOptions};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// sh("git switch -qc topic && echo theirs > README && git commit -qam Theirs");
    /// sh("git switch -q main && echo ours > README && git commit -qam Ours");
    /// let mut options = ReviewOptions::default();
    /// options.revisions = vec!["topic".into()];
    /// let row = &workit.review(&options)?.worktrees[0];
    /// assert_eq!((row.merge, row.conflicts[0].to_string()), (Merge::Conflict, "README".into()));
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn review(&self, options: &ReviewOptions) -> Result<Review> {
        let store = &self.store;
        self.read_history(|view| {
            let roster = Roster::gather(store, view, options)?;
            let checkouts = roster
                .members
                .iter()
                .map(|member| self.bindings_of(member))
                .collect::<Result<Vec<_>>>()?;
            let mut tasks = store.index(|index| {
                let related = |(member, checkouts): (&Member, &Vec<CheckoutBinding>)| {
                    self.task_of(index, view, member, checkouts)?
                        .map(|task| Related::read(index, index.load_outline(task)?))
                        .transpose()
                };
                roster.members.iter().zip(&checkouts).map(related).collect::<Result<Vec<_>>>()
            })?;
            let mut records: Vec<_> = tasks
                .iter_mut()
                .map(|task| task.as_mut().map(|task| &mut task.loaded.state.record))
                .collect();
            let mut review = review::review(store, view, roster, &mut records)?;
            for ((row, task), checkouts) in review.worktrees.iter_mut().zip(tasks).zip(&checkouts) {
                // What was cut from an outline may be what is in the way.
                if let Some(task) =
                    task.as_ref().filter(|task| task.loaded.state.record.is_abridged)
                {
                    row.delta.error = Some(Fault::Oversized(task.loaded.id).to_string());
                    row.merge = Merge::Unknown;
                }
                row.task = task
                    .map(|task| self.assemble(task, checkouts.first(), self.now()))
                    .transpose()?;
            }
            Ok(review)
        })
    }

    /// A child git that is cancelled looks like one that failed, and must not pass for an answer.
    fn read_history<T>(&self, read: impl FnMut(View) -> Result<T>) -> Result<T> {
        let answer = self.repo().interpreted(read);
        self.environment().check_cancelled()?;
        answer
    }

    /// Where a row's task may be bound, the likeliest first. A revision that is no branch, such as
    /// a pull request's ref, goes by the branches that are at its commit.
    fn bindings_of(&self, member: &Member) -> Result<Vec<CheckoutBinding>> {
        let (store, refs) = (&self.store, &self.repo().refs);
        if let Some(worktree) = &member.worktree {
            return Ok(vec![store.bindings().of_worktree(worktree)?]);
        }
        let (Some(name), Some(head)) = (member.name.as_ref().map(ToString::to_string), member.head)
        else {
            return Ok(Vec::new());
        };
        if refs.find(format!("refs/heads/{name}"))?.is_some() {
            return Ok(vec![store.bindings().of_branch(name.as_bytes())?]);
        }
        if name == "HEAD" && self.repo().head()?.branch.is_some() {
            return Ok(vec![store.bindings().here()?]);
        }
        let mut checkouts =
            Vec::from_iter(store.remotes().branch_of(&name).map(CheckoutBinding::remote_branch));
        if checkouts.is_empty() {
            let at_head = |prefix| {
                Ok::<_, crate::Error>(
                    refs.list(prefix)?
                        .into_iter()
                        .filter(|(_, target)| target.id() == Some(head))
                        .map(|(name, _)| name),
                )
            };
            checkouts.extend(at_head("refs/remotes/")?.filter_map(|name| {
                store.remotes().branch_of(&name).map(CheckoutBinding::remote_branch)
            }));
            checkouts
                .extend(at_head("refs/heads/")?.map(|name| CheckoutBinding::remote_branch(&name)));
        }
        Ok(checkouts)
    }

    fn task_of(
        &self,
        index: &Index,
        view: View,
        member: &Member,
        checkouts: &[CheckoutBinding],
    ) -> Result<Option<TaskId>> {
        for checkout in checkouts {
            if let Some(task) = self.store.bindings().latest_task(index, checkout)? {
                return Ok(Some(task));
            }
        }
        // CI may have fetched the commit alone. Its task is then the one that was tested on it, or
        // on the side that a pull request's merge commit brings in.
        let head = member.head.filter(|_| member.worktree.is_none() && checkouts.is_empty());
        let merged = head.and_then(|head| view.commit(head).ok()?.parents.get(1).copied());
        for commit in head.into_iter().chain(merged) {
            if let Some(row) = index
                .linked(Link::Tested, &commit.to_string())?
                .iter()
                .max_by_key(|row| row.brief.updated_at)
            {
                return Ok(Some(row.id));
            }
        }
        Ok(None)
    }
}
