//! Reviewing worktrees and revisions.

use super::Tasks;
use super::show::Related;
use crate::Result;
use crate::git::View;
use crate::model::Refusal;
use crate::review::{
    self, BranchChanges, BranchReview, ChangeOptions, Deltas, Drift, DriftOptions, Member, Reach,
    Review, ReviewOptions, Roster, Withheld,
};
use crate::store::LoadedTask;
use crate::store::Main;

impl Tasks {
    pub fn deltas(&self, options: &ReviewOptions) -> Result<Deltas> {
        self.read_history(|view| review::deltas(&self.store, view, options))
    }

    pub fn reach(&self, pairs: &[(&str, &str)]) -> Result<Vec<Reach>> {
        self.read_history(|view| review::reach(self.repo(), view, pairs))
    }

    pub fn drift(&self) -> Result<Drift> {
        self.drift_with(&DriftOptions::default())
    }

    pub fn drift_with(&self, options: &DriftOptions) -> Result<Drift> {
        let options = DriftOptions { paths: self.paths_from_top(&options.paths)?, ..*options };
        self.read_history(|view| review::drift(&self.store, view, &options))
    }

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

    pub fn changes(&self, row: &BranchReview, options: &ChangeOptions) -> Result<BranchChanges> {
        self.read_history(|view| review::changes(&self.store, view, row, *options))
    }

    pub fn withhold(&self, review: &mut Review) -> Result<Withheld> {
        let (fit, withheld) = self.read_history(|view| {
            let mut fit = review.clone();
            review::withhold(&self.store, view, &mut fit).map(|withheld| (fit, withheld))
        })?;
        *review = fit;
        Ok(withheld)
    }

    /// Where a task's work is, if it is bound.
    pub fn work_of(&self, task: &LoadedTask) -> Result<Option<Member>> {
        let store = &self.store;
        if store.is_standalone() || task.state.record.trail.stays.is_empty() {
            return Ok(None);
        }
        let worktrees = store.bindings().of_worktrees(self.repo().worktrees()?)?;
        Member::of_task(store, &worktrees, task.id, &task.state)
    }

    /// The gate's answer for a task's branch, which `action` needs it to have.
    pub fn review_branch_of(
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
    pub fn read_history<T>(&self, read: impl FnMut(View) -> Result<T>) -> Result<T> {
        let answer = self.repo().interpreted(read);
        self.environment().check_cancelled()?;
        answer
    }

    /// The gate's answer for each of `members`, with the task that is or was last on it.
    pub fn ask_gate(
        &self,
        main: &Main,
        members: Vec<Member>,
    ) -> Result<Vec<(BranchReview, Option<LoadedTask>)>> {
        if members.is_empty() {
            return Ok(Vec::new());
        }
        let (review, tasks) = self.read_history(|view| {
            review::review(&self.store, view, Roster::for_gate(main.clone(), members.clone()))
        })?;
        Ok(review.worktrees.into_iter().zip(tasks.into_iter().map(|task| Some(task?.0))).collect())
    }
}
