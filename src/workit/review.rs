//! Reviewing: what branches change, findings and approvals.

use super::Workit;
use crate::Result;
use crate::model::Task;
use crate::model::finding::Resolution;
use crate::model::notice::MainNotice;
use crate::review::{
    BranchChanges, BranchReview, ChangeOptions, Deltas, Drift, DriftOptions, Reach, Review,
    ReviewOptions, Withheld,
};
use crate::tasks::{DiffOptions, NewFinding, Target, TaskDiff, TaskFinding};

impl Workit {
    /// Approves what the commits of a task's branch change. A clean rebase keeps the approval, and
    /// a new edit voids it. The checkout or session that did the work is refused, and so is a change
    /// that differs from the one that this checkout last [showed](Self::diff).
    pub fn approve(&self, target: &Target) -> Result<Task> {
        self.tasks.approve(target, None)
    }

    /// As [`Self::approve`], if `commit` is what would land, whatever this checkout has shown.
    pub fn approve_at(&self, target: &Target, commit: &str) -> Result<Task> {
        self.tasks.approve(target, Some(commit))
    }

    /// The change that would land of the task or branch that `name` finds, or of this checkout's.
    /// It notes in the checkout that this was shown, and fetches if the task's commits are missing.
    pub fn diff(&self, name: Option<&str>, options: &DiffOptions) -> Result<TaskDiff> {
        self.tasks.diff(name, options)
    }

    /// Notes in the checkout that a row was shown in detail, for [`Self::approve`] to go by.
    pub fn note_shown(&self, row: &BranchReview) {
        self.tasks.note_shown(row)
    }

    /// A sentence for each setting that has no effect where it stands.
    pub fn ignored_settings(&self) -> Result<Vec<String>> {
        self.tasks.rules()?.ignored()
    }

    /// Takes back the approvals that this person or agent has given the task.
    pub fn revoke_approval(&self, target: &Target) -> Result<Task> {
        self.tasks.revoke_approval(target)
    }

    /// Records a review finding.
    ///
    /// ```
    /// use git_workit::{Resolution, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let here = Target::current();
    /// let finding = workit.add_finding(&here, "Entries never expire")?.findings[0].id;
    /// let task = workit.resolve_finding(&here, &finding.to_string(), Resolution::Fixed, "Hourly")?;
    /// assert_eq!(task.open_findings().count(), 0);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn add_finding(&self, target: &Target, text: &str) -> Result<Task> {
        self.tasks.add_finding(target, text)
    }

    /// As [`Self::add_finding`], perhaps on a file or a line. It returns a submitted task.
    pub fn record_finding(&self, target: &Target, finding: &NewFinding) -> Result<Task> {
        self.tasks.record_finding(target, finding)
    }

    /// Resolves the finding whose id begins with `id`, in whichever task it is.
    pub fn resolve_finding(
        &self,
        target: &Target,
        id: &str,
        resolution: Resolution,
        why: &str,
    ) -> Result<Task> {
        self.tasks.resolve_finding(target, id, resolution, why)
    }

    /// The findings of the task that `name` finds, or of the checkout's, oldest first. Where the
    /// checkout has no task, the open findings of all tasks.
    pub fn findings(&self, name: Option<&str>) -> Result<Vec<TaskFinding>> {
        self.tasks.findings(name)
    }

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
        self.tasks.deltas(options)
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
        self.tasks.reach(pairs)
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
        self.tasks.drift()
    }

    /// As [`Self::drift`], for only some paths, or with the code that no spec claims.
    pub fn drift_with(&self, options: &DriftOptions) -> Result<Drift> {
        self.tasks.drift_with(options)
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
        self.tasks.review(options)
    }

    /// Whether main is red, protected or not pushed, as far as this clone knows.
    pub fn main_notices(&self) -> Result<Vec<MainNotice>> {
        self.tasks.main_notices()
    }

    /// The commits of a row of a review, the text of its changes, and its findings at their lines.
    pub fn changes(&self, row: &BranchReview, options: &ChangeOptions) -> Result<BranchChanges> {
        self.tasks.changes(row, options)
    }

    /// Makes a review fit to leave the machine. It takes out the names of untracked files, and masks
    /// the secrets in checks' commands. Every verdict stays as it is.
    pub fn withhold(&self, review: &mut Review) -> Result<Withheld> {
        self.tasks.withhold(review)
    }
}
