//! Reviewing worktrees and revisions.

use super::Workit;
use super::show::Related;
use crate::Result;
use crate::git::View;
use crate::model::Refusal;
use crate::review::{
    self, BranchChanges, BranchReview, ChangeOptions, Deltas, Drift, DriftOptions, Member, Reach,
    Review, ReviewOptions, Roster, Withheld,
};
use crate::store::LoadedTask;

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
        self.drift_with(&DriftOptions::default())
    }

    /// As [`Self::drift`], for only some paths, or with the code that no spec claims.
    pub fn drift_with(&self, options: &DriftOptions) -> Result<Drift> {
        let options = DriftOptions { paths: self.paths_from_top(&options.paths)?, ..*options };
        self.read_history(|view| review::drift(&self.store, view, &options))
    }

    /// Which branches can land, in which order, and what is in the way of the others. Each row also
    /// has its [deltas](Self::deltas), task, files and overlaps.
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
        self.read_history(|view| {
            let mut roster = Roster::gather(&self.store, view, options)?;
            if options.revisions.is_empty() {
                roster.add_submitted(&self.store)?;
            }
            let (mut review, tasks) = review::review(&self.store, view, roster)?;
            for (row, task) in review.rows_mut().zip(tasks) {
                let Some((loaded, checkout)) = task else { continue };
                let related =
                    self.store.index(|index| Related::read(index, loaded.clone(), self.now()))?;
                row.task = Some(self.assemble(related, checkout.as_ref(), self.now())?);
            }
            Ok(review)
        })
    }

    /// The commits of a row of a review, the text of its changes, and its findings at their lines.
    pub fn changes(&self, row: &BranchReview, options: &ChangeOptions) -> Result<BranchChanges> {
        self.read_history(|view| review::changes(&self.store, view, row, *options))
    }

    /// Makes a review fit to leave the machine. It takes out the names of untracked files, and masks
    /// the secrets in checks' commands. Every verdict stays as it is.
    pub fn withhold(&self, review: &mut Review) -> Result<Withheld> {
        let (fit, withheld) = self.read_history(|view| {
            let mut fit = review.clone();
            review::withhold(&self.store, view, &mut fit).map(|withheld| (fit, withheld))
        })?;
        *review = fit;
        Ok(withheld)
    }

    /// Where a task's work is, if it is bound.
    pub(super) fn work_of(&self, task: &LoadedTask) -> Result<Option<Member>> {
        let store = &self.store;
        if store.is_standalone() || task.state.record.trail.stays.is_empty() {
            return Ok(None);
        }
        let worktrees = store.bindings().of_worktrees(self.repo().worktrees()?)?;
        Member::of_task(store, &worktrees, task.id, &task.state)
    }

    /// The gate's answer for a task's branch, which `action` needs it to have.
    pub(super) fn review_branch_of(
        &self,
        task: &LoadedTask,
        action: &'static str,
    ) -> Result<BranchReview> {
        let row = self.read_history(|view| {
            let member = self.work_of(task)?.filter(|it| it.name.is_some() && it.head.is_some());
            let Some(member) = member else { return Ok(None) };
            let main = self.store.main_branch().find(view, None)?;
            let roster = Roster::for_gate(main, vec![member]);
            Ok(review::review(&self.store, view, roster)?.0.worktrees.pop())
        })?;
        Ok(row.filter(|row| !row.inner.is_main).ok_or(Refusal::NoBranch { action })?)
    }

    /// A child git that is cancelled looks like one that failed, and must not pass for an answer.
    pub(super) fn read_history<T>(&self, read: impl FnMut(View) -> Result<T>) -> Result<T> {
        let answer = self.repo().interpreted(read);
        self.environment().check_cancelled()?;
        answer
    }
}
