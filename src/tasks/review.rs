//! Reviewing worktrees and revisions.

use super::Tasks;
use super::show::Related;
use crate::Result;
use crate::git::View;
use crate::model::Refusal;
use crate::model::stage::Stage;
use crate::review::{
    self, Branch, BranchReview, Deltas, Drift, DriftOptions, Locator, Reach, Review, ReviewOptions,
    Roster, Withheld,
};
use crate::store::index::Index;
use crate::store::{LoadedTask, Main};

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
            let mut review = review::review(&self.store, view, roster)?;
            for row in review.rows_mut() {
                let Some(task) = &row.inner.task else {
                    row.task =
                        row.inner.released.and_then(|it| self.show(Some(&it.to_string())).ok());
                    continue;
                };
                let related =
                    self.store.index(|index| Related::read(index, task.clone(), self.now()))?;
                row.task = Some(self.assemble(related, row.inner.place.as_ref(), self.now())?);
            }
            Ok(review)
        })
    }

    pub fn withhold(&self, review: &mut Review) -> Result<Withheld> {
        let (fit, withheld) = self.read_history(|view| {
            let mut fit = review.clone();
            review::withhold(&self.store, view, &mut fit).map(|withheld| (fit, withheld))
        })?;
        *review = fit;
        Ok(withheld)
    }

    /// The newest of a task's work, if it has a branch or has left commits on one.
    pub fn work_of(&self, task: &LoadedTask) -> Result<Option<Branch>> {
        self.store.index(|index| self.work_in(index, task))
    }

    pub(super) fn work_in(&self, index: &Index, task: &LoadedTask) -> Result<Option<Branch>> {
        let record = &task.state.record;
        let has_commits = record.submission.is_some() || record.work.head.is_some();
        let stay = record.trail.last_stay().filter(|stay| stay.ended.is_none() || has_commits);
        if self.store.is_standalone() || stay.is_none() {
            return Ok(None);
        }
        Locator::new(&self.store)?.tip_of(index, task)
    }

    /// The gate's answer for the newest of a task's work, which `action` needs it to have.
    pub fn review_tip_of(&self, task: &LoadedTask, action: &'static str) -> Result<BranchReview> {
        self.review_one(self.work_of(task)?, action)
    }

    /// The same for what would land.
    pub fn review_offer_of(&self, task: &LoadedTask, action: &'static str) -> Result<BranchReview> {
        let offer = |_| self.store.index(|index| Locator::new(&self.store)?.offer_of(index, task));
        self.review_one(self.work_of(task)?.map(offer).transpose()?.flatten(), action)
    }

    pub(super) fn review_one(
        &self,
        branch: Option<Branch>,
        action: &'static str,
    ) -> Result<BranchReview> {
        let branch = branch.filter(|it| it.name.is_some()).ok_or(Refusal::NoBranch { action })?;
        let main = self.read_history(|view| self.store.main_branch().find(view, None))?;
        let row = self.ask_gate_to_record(&main, vec![branch])?.pop();
        Ok(row.filter(|row| !row.inner.is_main).ok_or(Refusal::NoBranch { action })?)
    }

    /// A child git that is cancelled looks like one that failed, and must not pass for an answer.
    pub fn read_history<T>(&self, read: impl FnMut(View) -> Result<T>) -> Result<T> {
        let answer = self.repo().interpreted(read);
        self.environment().check_cancelled()?;
        answer
    }

    /// The gate's answer for each of `branches`.
    pub fn ask_gate(&self, main: &Main, branches: Vec<Branch>) -> Result<Vec<BranchReview>> {
        self.judge_all(main, branches, false)
    }

    /// The same, with what a write would record of each.
    pub fn ask_gate_to_record(
        &self,
        main: &Main,
        branches: Vec<Branch>,
    ) -> Result<Vec<BranchReview>> {
        self.judge_all(main, branches, true)
    }

    /// The same for what would land of each task at one of these stages.
    pub fn ask_gate_of(&self, stages: &[Stage]) -> Result<Vec<BranchReview>> {
        let tasks = self.store.index(|index| review::submitted_tasks(index, stages))?;
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        let (locator, main) = (Locator::new(&self.store)?, self.trunk(None, None)?.main);
        let offers = |index: &Index| {
            tasks.iter().filter_map(|it| locator.offer_of(index, it).transpose()).collect()
        };
        self.ask_gate(&main, self.store.index(offers)?)
    }

    fn judge_all(
        &self,
        main: &Main,
        branches: Vec<Branch>,
        wants_record: bool,
    ) -> Result<Vec<BranchReview>> {
        if branches.is_empty() {
            return Ok(Vec::new());
        }
        self.read_history(|view| {
            let roster =
                Roster { wants_record, ..Roster::for_gate(main.clone(), branches.clone()) };
            Ok(review::review(&self.store, view, roster)?.worktrees)
        })
    }
}
