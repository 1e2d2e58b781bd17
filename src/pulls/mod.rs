//! Keeping tasks and their pull requests in step.
//!
//! [`hearing`] brings what happened on a page into its task, by the [`rules`], and [`telling`] puts
//! the task on the page, in the words of [`wording`]. Both compare and keep no cursor, so any clone
//! can do either at any time, and whatever a failure has left undone is done by the next.

mod hearing;
mod rules;
mod telling;
mod turn;
mod wording;

use std::cell::RefCell;
use std::collections::BTreeMap;

pub use self::hearing::Merge;
pub use self::turn::{Job, Turn};
pub use self::wording::{without_references, wrong_base};
use crate::error::Fault;
use crate::forge::{self, Forge, Page, Terms};
use crate::gate::Offer;
use crate::git::Oid;
use crate::model::pull_request::{ForgeKind, Want};
use crate::model::{CommitId, TaskId};
use crate::review::{Branch, BranchReview, Locator};
use crate::store::LoadedTask;
use crate::sync::{Direction, PullRequestProblem, PullRequestReport, SyncOptions};
use crate::tasks::{SubmitReport, Target, Tasks};
use crate::{Code, Error, Result};

/// The page of each task whose pull request is open.
pub type Pages = BTreeMap<TaskId, Page>;

/// Which tasks to see to.
pub type Among<'a> = &'a dyn Fn(TaskId) -> bool;

/// One command's dealings with the host.
pub struct Pulls<'a> {
    tasks: &'a Tasks,
    remote: String,
    kind: ForgeKind,
    forge: std::cell::OnceCell<Box<dyn Forge>>,
    terms: RefCell<BTreeMap<String, Terms>>,
    report: RefCell<PullRequestReport>,
}

impl<'a> Pulls<'a> {
    /// `None` unless main's rules name a forge. An agent of a run leaves the host to that run.
    pub fn of(tasks: &'a Tasks) -> Result<Option<Self>> {
        // What cannot be read names no forge, and the gate says what is wrong with it.
        let kind = tasks.rules().ok().map(|it| it.forge()).transpose()?.flatten();
        let Some(kind) = kind.filter(|_| tasks.environment().mark().is_none()) else {
            return Ok(None);
        };
        let (forge, terms, report) = Default::default();
        Ok(tasks.store.main_branch().remote()?.map(|remote| Self {
            tasks,
            remote,
            kind,
            forge,
            terms,
            report,
        }))
    }

    pub fn remote(&self) -> &str {
        &self.remote
    }

    /// Somebody with nothing to say to the host needs no login.
    pub fn forge(&self) -> Result<&dyn Forge> {
        if let Some(known) = self.forge.get() {
            return Ok(&**known);
        }
        let forge = forge::connect(&self.tasks.store, self.kind, &self.remote)?;
        Ok(&**self.forge.get_or_init(|| forge))
    }

    pub fn terms(&self, branch: &str) -> Result<Terms> {
        if let Some(known) = self.terms.borrow().get(branch) {
            return Ok(known.clone());
        }
        let terms = self.forge()?.terms(branch)?;
        self.terms.borrow_mut().insert(branch.into(), terms.clone());
        Ok(terms)
    }

    /// The host has offered to merge a request that is behind `branch`.
    pub fn note_lenient(&self, branch: &str) {
        self.terms
            .borrow_mut()
            .get_mut(branch)
            .into_iter()
            .for_each(|it| it.wants_update = Some(false));
    }

    /// As it is now.
    pub fn page(&self, number: u64) -> Result<Page> {
        let found = self.forge()?.pages(&[number])?.pop();
        found.ok_or_else(|| Error::unknown("pull request", &number.to_string()))
    }

    /// What has been done since it was last asked.
    pub fn take_report(&self) -> PullRequestReport {
        self.report.take()
    }

    pub fn problem_of(&self, task: TaskId) -> Option<String> {
        self.report
            .borrow()
            .problems
            .iter()
            .rfind(|it| it.task == Some(task))
            .map(|it| it.reason.clone())
    }

    /// Hears the pages, opens those that are due, and tells them. The caller has just fetched the
    /// tasks, and pushes them afterwards.
    pub fn follow(&self, among: Among) -> Result<()> {
        if self.followed(among)?.is_empty() && self.without_page(among, false)?.is_empty() {
            return Ok(());
        }
        self.tasks.fetch_code(&self.remote)?;
        let (mut pages, merges) = self.hear(among)?;
        if !merges.is_empty() && !Turn::is_taken(self, Job::Landing)? {
            // Its lander may have finished just now.
            self.tasks.sync_all(Direction::Fetch)?;
            merges.iter().try_for_each(|it| self.record(it))?;
            self.hear_again(&merges)?;
        }
        self.open_missing(among, false, &mut pages)?;
        self.tell(among, &pages).map(drop)
    }

    /// What goes wrong with one task keeps no other back, unless it is the host that fails.
    fn attempt<T>(&self, task: TaskId, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error)
                if error.code() != Code::Cancelled
                    && !matches!(error.fault(), Fault::Forge { .. }) =>
            {
                self.report.borrow_mut().problems.push(PullRequestProblem::new(Some(task), &error));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn load(&self, task: TaskId) -> Result<LoadedTask> {
        self.tasks.store.index(|index| index.load_outline(task))
    }

    /// Whether the task's submission came from this clone.
    fn has_submitted(&self, task: &LoadedTask) -> bool {
        let clone = &task.state.record.submitted_in;
        clone.is_some() && *clone == self.tasks.store.identity().clone_id()
    }

    /// The branch that a task lands on, and that one's tip on the remote.
    fn target_of(&self, task: &LoadedTask) -> Result<(String, Oid)> {
        let main = self.tasks.trunk(Some(&self.remote), task.state.record.onto.as_deref())?.main;
        Ok((main.branch, main.commit))
    }

    /// Whether `commit` is the task's submission, with at most its target merged in.
    pub fn is_submission(&self, task: &LoadedTask, commit: &CommitId) -> Result<bool> {
        let Some(head) = task.state.record.submission.as_ref().map(|it| &it.head) else {
            return Ok(false);
        };
        match (self.tasks.store.commit(commit), self.tasks.store.commit(head)) {
            _ if commit == head => Ok(true),
            (Some(tip), Some(head)) => {
                Ok(self.tasks.below_updates(tip, self.target_of(task)?.1)?.contains(&head))
            }
            _ => Ok(false),
        }
    }

    /// The gate's answer for each task at one commit, as any clone would give it: no checkout and no
    /// local branch has a say. A commit that is not here gets none.
    fn judge<'t>(
        &self,
        asked: impl IntoIterator<Item = (&'t LoadedTask, &'t CommitId)>,
    ) -> Result<BTreeMap<TaskId, BranchReview>> {
        let (tasks, mut branches) = (self.tasks, Vec::new());
        let locator = Locator::new(&tasks.store)?;
        for (task, commit) in asked {
            let found = tasks.store.index(|index| locator.submission_of(index, task))?;
            let Some((branch, head)) = found.zip(tasks.store.commit(commit)) else { continue };
            let submission = task.state.record.submission.as_ref();
            let offer = match task.state.brief.is_handed_in()
                && submission.is_some_and(|it| it.head == *commit)
            {
                true => Offer::Submitted { has_gone_on: false },
                false => Offer::None,
            };
            branches.push(Branch {
                worktree: None,
                head: Some(head),
                base: Ok(head),
                offer,
                ..branch
            });
        }
        let rows =
            tasks.ask_gate_to_record(&tasks.trunk(Some(&self.remote), None)?.main, branches)?;
        Ok(rows.into_iter().filter_map(|row| Some((row.task_id()?, row))).collect())
    }

    fn judge_one(&self, task: &LoadedTask, commit: &CommitId) -> Result<Option<BranchReview>> {
        Ok(self.judge([(task, commit)])?.remove(&task.id))
    }
}

/// A landing on the local main could never be pushed, and its task would read as landed.
pub fn expect_none(tasks: &Tasks, hint: &str) -> Result<()> {
    match Pulls::of(tasks)? {
        Some(_) => Err(Error::invalid("main's rules land work through pull requests", hint)),
        None => Ok(()),
    }
}

/// Follows the pages after a sync. A failure is part of the answer, since the tasks have synced.
pub fn follow(
    tasks: &Tasks,
    remote: Option<&str>,
    among: Among,
) -> Result<Option<PullRequestReport>> {
    let pulls = Pulls::of(tasks)?.filter(|it| remote.is_none_or(|name| name == it.remote));
    let Some(pulls) = pulls else { return Ok(None) };
    let (outcome, mut report) = (pulls.follow(among), pulls.take_report());
    match outcome {
        Err(error) if error.code() == Code::Cancelled => return Err(error),
        Err(error) => report.problems.push(PullRequestProblem::new(None, &error)),
        Ok(()) => {}
    }
    Ok(Some(report))
}

/// Submits and pushes, and then opens or updates the pull request.
pub fn submit(tasks: &Tasks, target: &Target) -> Result<SubmitReport> {
    let report = tasks.submit_and_push(target)?;
    let id = report.task.id;
    let Some(followed) = follow(tasks, None, &|task| task == id)? else { return Ok(report) };
    tasks.sync(&SyncOptions::default())?;
    if let Some(PullRequestProblem { reason, hint, .. }) = followed.problems.into_iter().next() {
        return Err(Fault::PageUntold { reason, hint }.into());
    }
    let task = tasks.store.index(|index| index.snapshot(id))?;
    if let Some(request) =
        task.state.brief.pull_request.as_ref().filter(|_| task.state.brief.is_declined)
    {
        return Err(Error::invalid(
            format!("it is pushed and not submitted: {} {}", request.url, Want::Reopening),
            "read that page; submitting again opens a new pull request",
        ));
    }
    let BranchReview { obstacles, advice, .. } = tasks.review_offer_of(&task, "submit")?;
    Ok(SubmitReport { task: tasks.show(Some(&id.to_string()))?, obstacles, advice, ..report })
}
