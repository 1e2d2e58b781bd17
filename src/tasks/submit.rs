//! Offering finished work for landing.

use serde::Serialize;

use super::write::{Fallback, Target};
use super::{Tasks, trunk};
use crate::error::Fault;
use crate::gate::Step;
use crate::git::Oid;
use crate::git::remote::Pushed;
use crate::model::advice::Advice;
use crate::model::binding::Bound;
use crate::model::claim::Released;
use crate::model::obstacle::Obstacle;
use crate::model::pull_request::Sighting;
use crate::model::stage::{Stage, Submitted};
use crate::model::{CommitId, Refusal, State, Task, Waiting};
use crate::os::OrLog as _;
use crate::review::{BranchReview, marks, spare_name};
use crate::store::index::Link;
use crate::store::{Draft, LoadedTask, has_shared_name};
use crate::sync::SyncOptions;
use crate::{Error, Result};

/// A task that was submitted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SubmitReport {
    /// The task, at its new stage.
    pub task: Task,
    /// What does not refuse a submission and still keeps the branch from landing, such as a
    /// conflict with main or a lack of approvals.
    #[serde(skip)]
    pub obstacles: Vec<Obstacle>,
    /// The same, each with what to do.
    #[serde(rename = "obstacles")]
    pub advice: Vec<Advice>,
    /// The remote's branch that has it, if it was pushed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pushed: Option<String>,
    /// Whether nothing was written, since a run submits for its agent once that has ended well.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub left_to_run: bool,
}

impl Tasks {
    pub fn submit(&self, target: &Target) -> Result<SubmitReport> {
        let target = &target.writing(&["submitted"]);
        if let Some(task) = self.show_earlier_attempt(target)? {
            return Ok(SubmitReport {
                task,
                obstacles: Vec::new(),
                advice: Vec::new(),
                pushed: None,
                left_to_run: false,
            });
        }
        let is_named = target.task.is_some();
        let (task, target) = self.pin(target, Fallback::LastClosed)?;
        task.state.brief.expect_unclosed("submit")?;
        let task = self.bring_claim_here(task, &target)?;
        let mut row = self.review_tip_of(&task, "submit")?;
        // That is about the submission before.
        row.obstacles.retain(|it| !matches!(it, Obstacle::PullRequest { .. }));
        row.advice.retain(|it| row.obstacles.contains(&it.obstacle));
        if !is_named && self.is_here(&row) && self.repo().head()?.commit != row.commit() {
            return Err(Error::invalid(
                "a teammate has pushed other commits for this task than this checkout has",
                pull_first(&self.remote_of_main()?, &row.name()),
            ));
        }
        let refusals = row.against(Step::Submit);
        let submitted = self.submission_of(&row).filter(|_| refusals.is_empty());
        let submitted =
            submitted.ok_or_else(|| Fault::CannotSubmit(row.inner.site.advise(&refusals)))?;
        if self.work_of(&task)?.and_then(|it| it.worktree).is_some_and(|it| it.is_busy()) {
            return Err(Error::invalid(
                format!("a rebase, a merge or the like is under way on {}", row.name()),
                "finish that or abort it, as `git status` says there; then check and submit again",
            ));
        }
        if self.environment().mark().is_some_and(|it| it.task == Some(task.id)) {
            let (task, BranchReview { obstacles, advice, .. }) =
                (self.show(target.task.as_deref())?, row);
            return Ok(SubmitReport { task, obstacles, advice, pushed: None, left_to_run: true });
        }
        let onto = self.store.index(|index| crate::review::onto_of(index, &task.state))?;
        let news = super::work::inherited(&task, onto)
            .into_iter()
            .chain(row.inner.news.clone().map(Draft::from));
        let news = Vec::from_iter(news);
        let task = self.write(&target, Fallback::Fail, |step| {
            let State { brief, record, .. } = step.state;
            brief.expect_unclosed("submit")?;
            let is_same =
                record.resubmission() == Some(Submitted { marks: Vec::new(), ..submitted.clone() });
            let has_failed = brief.held_up_by() == Some(Waiting::TurnFailed);
            if is_same
                && brief.stage == Some(Stage::Submitted)
                && brief.claim.is_none()
                && !has_failed
            {
                return Ok(Vec::new());
            }
            let mut drafts = [vec![submitted.clone().into()], news.clone()].concat();
            // The lease ends, and the task keeps the branch that came with it.
            if let Some(claim) = &brief.claim {
                drafts.extend(claim.binding.as_ref().map(|binding| Bound::keeping(binding).into()));
                drafts.push(Released { claim: claim.id }.into());
            }
            Ok(drafts)
        })?;
        Ok(SubmitReport {
            task,
            obstacles: row.obstacles,
            advice: row.advice,
            pushed: None,
            left_to_run: false,
        })
    }

    /// The submission that a row would make, if it could be read.
    pub fn submission_of(&self, row: &BranchReview) -> Option<Submitted> {
        let (start, head) = row.inner.work.bases.last().copied().zip(row.commit())?;
        let marks = marks::of_branch(&self.store, start, head).or_log("marking the commits");
        Some(Submitted { marks: marks.unwrap_or_default(), ..row.inner.submission.clone()? })
    }

    pub fn submit_and_push(&self, target: &Target) -> Result<SubmitReport> {
        // Its run does the pushing.
        if self.environment().mark().is_some() {
            return self.submit(target);
        }
        let remote = self.remote_of_main()?;
        let report = self.submit(target)?;
        let task = self.store.index(|index| index.snapshot(report.task.id))?;
        let name = self.push_submission(&remote, &task)?;
        let synced = self.sync(&SyncOptions::default())?;
        if let Some(rejected) = synced.rejected.iter().find(|it| it.task == task.id) {
            return Err(trunk::failed_at(
                &remote,
                &format!("the task was not synced: {}", rejected.reason),
            ));
        }
        let task = self.show(Some(&task.id.to_string()))?;
        Ok(SubmitReport { task, pushed: Some(format!("{remote}/{name}")), ..report })
    }

    /// Returns the name that its branch has there.
    pub fn push_submission(&self, remote: &str, task: &LoadedTask) -> Result<String> {
        let (repo, record) = (self.repo(), &task.state.record);
        let head = record.submission.as_ref().and_then(|it| self.store.commit(&it.head));
        let branch = self.work_of(task)?.and_then(|it| it.branch_name().map(String::from));
        let (head, branch) = head.zip(branch).ok_or(Refusal::NoBranch { action: "push" })?;
        self.fetch_code(remote)?;
        let tip_of = |name: &str| repo.refs.find(format!("refs/remotes/{remote}/{name}"));
        let (spare, reflog) = (
            spare_name(&branch, task.id),
            repo.refs.reflog(format!("refs/heads/{branch}").as_bytes())?,
        );
        // As with `--force-if-includes`, only what this branch has had itself is overwritten.
        let was_had = |tip: Oid| {
            let had = reflog.iter().rev().filter_map(|it| it.new).chain([head]);
            had.clone().any(|it| it == tip) || had.into_iter().any(|it| repo.is_ancestor(tip, it))
        };
        // An update of its pull request holds nobody's work.
        let is_replaced = |tip: Oid| -> Result<bool> {
            if was_had(tip) || task.state.brief.pull_request.is_none() {
                return Ok(was_had(tip));
            }
            let main = self.trunk(Some(remote), record.onto.as_deref())?.main.commit;
            let below = self.below_updates(tip, main)?;
            Ok(!below.contains(&head) && below.into_iter().any(was_had))
        };
        let is_tasks = |commit: Oid| -> Result<bool> {
            let id = CommitId::new(commit);
            let recorders =
                self.store.index(|index| index.linked_tasks(Link::Commit, id.as_str()))?;
            let is_unrecorded = recorders.iter().all(|&it| it == task.id)
                && reflog.iter().any(|it| it.made_commit() == Some(commit));
            Ok(record.work.commits.contains_key(&id) || is_unrecorded)
        };
        // Any other branch there may be a teammate's, or one that only checked work may reach.
        let is_its_own = |tip| -> Result<bool> {
            let main = self.trunk(None, record.onto.as_deref())?.main.commit;
            let mut commits =
                repo.commits_between(&[main], tip, "--no-merges")?.into_iter().chain([tip]);
            commits.try_fold(false, |any, commit| Ok(any || is_tasks(commit)?))
        };
        let is_shared = has_shared_name(&branch) || self.store.main_branch().is_called(&branch)?;
        let has_page = |it: &Sighting| it.request.state.is_open() && it.branch == branch;
        let (name, old) = match (tip_of(&spare)?, tip_of(&branch)?) {
            (None, tip) if task.state.sighting().is_some_and(has_page) => (branch, tip),
            (None, tip) if !is_shared && tip.map_or(Ok(true), is_its_own)? => (branch, tip),
            (tip, _) => (spare, tip),
        };
        match old {
            Some(tip) if tip == head => return Ok(name),
            Some(tip) if is_replaced(tip)? && !self.is_still_on_branch(task, tip, head)? => {}
            Some(tip) if repo.is_ancestor(head, tip) => return Ok(name),
            Some(_) => {
                let message = format!(
                    "it is submitted and not pushed: {remote}/{name} has commits that this branch never had"
                );
                return Err(Error::invalid(message, pull_first(remote, &name)));
            }
            None => {}
        }
        match self.remote_branch(remote, &name)?.push(old.unwrap_or(repo.hash().null()), head)? {
            (Some(Pushed::Accepted), _) if tip_of(&name)? == Some(head) => Ok(name),
            (Some(Pushed::Accepted), _) => self.fetch_code(remote).map(|()| name),
            (_, said) => {
                Err(trunk::failed_at(remote, &format!("it is submitted and not pushed: {said}")))
            }
        }
    }

    /// Whether `tip` is later work on the same local branch, as that of a second task is.
    fn is_still_on_branch(&self, task: &LoadedTask, tip: Oid, head: Oid) -> Result<bool> {
        let name = self.work_of(task)?.and_then(|it| it.branch_name().map(String::from));
        let local = self.repo().refs.find(format!("refs/heads/{}", name.unwrap_or_default()))?;
        Ok(self.repo().is_ancestor(head, tip)
            && local.is_some_and(|it| self.repo().is_ancestor(tip, it)))
    }
}

fn pull_first(remote: &str, branch: &str) -> String {
    let pull = shell_words::join(["git", "pull", "--rebase", remote, branch]);
    format!("bring them in with `{pull}` on the branch, then check and submit again")
}
