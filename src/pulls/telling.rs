//! Putting the tasks on their pages.

use std::collections::BTreeSet;

use super::{Among, Job, Pages, Pulls, Turn, wording};
use crate::Result;
use crate::forge::{Edit, NewPage, Page};
use crate::model::lifecycle::Halt;
use crate::model::pull_request::{PullRequestState, Sighting};
use crate::model::stage::Stage;
use crate::model::{State, TaskId};
use crate::review::{BranchReview, spare_name, submitted_tasks};
use crate::store::LoadedTask;

impl Pulls<'_> {
    /// The submissions that are pushed and have no open page, each with its branch on the remote.
    /// Nobody can approve their own request, so as a rule the clone that submitted opens it.
    pub(super) fn without_page(
        &self,
        among: Among,
        of_others: bool,
    ) -> Result<Vec<(LoadedTask, String)>> {
        let (store, mut due) = (&self.tasks.store, Vec::new());
        let all =
            store.index(|index| submitted_tasks(index, &[Stage::Submitted, Stage::Returned]))?;
        for task in all.into_iter().filter(|it| among(it.id)) {
            let record = &task.state.record;
            if !(of_others
                || record.submitted_in.is_some()
                    && record.submitted_in == store.identity().clone_id())
            {
                continue;
            }
            let (open, branches) = (open_sighting(&task.state), self.branches_of(&task)?);
            if open.is_none_or(|it| !branches.contains(&it.branch)) {
                due.extend(branches.into_iter().next().map(|branch| (task, branch)));
            }
        }
        Ok(due)
    }

    /// Those of the remote's branches that are the task's, and have its submission.
    fn branches_of(&self, task: &LoadedTask) -> Result<Vec<String>> {
        let (store, record, mut found) = (&self.tasks.store, &task.state.record, Vec::new());
        let head =
            record.submission.as_ref().filter(|it| !it.empty).and_then(|it| store.commit(&it.head));
        let name = record.trail.last_stay().and_then(|it| it.binding.key.own_branch());
        let Some((head, name)) = head.zip(name) else { return Ok(found) };
        for name in [spare_name(name, task.id), name.into()] {
            let tip = store.repo().refs.find(format!("refs/remotes/{}/{name}", self.remote))?;
            found.extend(tip.filter(|&tip| store.repo().is_ancestor(head, tip)).map(|_| name));
        }
        Ok(found)
    }

    pub fn open_missing(&self, among: Among, of_others: bool, pages: &mut Pages) -> Result<()> {
        for (task, branch) in self.without_page(among, of_others)? {
            let old = pages.remove(&task.id);
            let opened = self.attempt(task.id, self.open(&task, &branch, old))?.flatten();
            // One that a person has opened may have reviews already.
            pages.extend(self.hear_pages(Vec::from_iter(opened.map(|number| (number, task))))?.0);
        }
        Ok(())
    }

    /// `old` is of a branch that the task has left.
    fn open(&self, task: &LoadedTask, branch: &str, old: Option<Page>) -> Result<Option<u64>> {
        let Some(head) = task.state.record.submission.as_ref().map(|it| &it.head) else {
            return Ok(None);
        };
        let Some(row) = self.judge_one(task, head)?.filter(|it| !it.landed) else {
            return Ok(None);
        };
        let forge = self.forge()?;
        let number = match forge.find(branch)? {
            Some(number) => number,
            None => {
                let (base, title) = (self.base_of(&row)?, wording::title(&task.state));
                let body = wording::with_description("", task, &row, base.as_ref());
                let base = base.as_ref().map_or(&row.onto, |it| &it.branch);
                match forge.open(&NewPage { branch, base, title: &title, body: &body }) {
                    Ok(number) => number,
                    // Somebody may have been quicker, or only the answer was lost.
                    Err(error) => forge.find(branch).ok().flatten().ok_or(error)?,
                }
            }
        };
        self.expect_no_other_task(task.id, number)?;
        self.report.borrow_mut().opened.insert(task.id);
        old.iter().try_for_each(|old| forge.edit(old, Edit::Close))?;
        Ok(Some(number))
    }

    fn expect_no_other_task(&self, task: TaskId, number: u64) -> Result<()> {
        let has_it = |it: &LoadedTask| {
            open_sighting(&it.state).is_some_and(|it| it.request.number == number)
        };
        match self.followed(&|it| it != task)?.into_iter().find(has_it) {
            Some(other) => Err(crate::Error::invalid(
                format!("its branch's pull request is that of task {}", other.id.short()),
                "give each task a branch of its own",
            )),
            None => Ok(()),
        }
    }

    /// The open pull request of the task that it builds on.
    fn base_of(&self, row: &BranchReview) -> Result<Option<Sighting>> {
        let base = row.bases().last().map(|it| self.load(it)).transpose()?;
        Ok(base.and_then(|it| open_sighting(&it.state).cloned()))
    }

    /// Returns the tasks whose pages it has changed.
    pub fn tell(&self, among: Among, pages: &Pages) -> Result<BTreeSet<TaskId>> {
        let tasks = pages.keys().filter(|&&it| among(it)).map(|&it| self.load(it));
        let tasks = tasks.collect::<Result<Vec<_>>>()?;
        let submitted = tasks.iter().filter(|it| it.state.brief.is_handed_in());
        let rows = self.judge(
            submitted.filter_map(|it| Some((it, &it.state.record.submission.as_ref()?.head))),
        )?;
        let mut told = BTreeSet::new();
        for task in &tasks {
            let has_changed =
                self.attempt(task.id, self.present(task, &pages[&task.id], rows.get(&task.id)))?;
            told.extend(has_changed.filter(|&it| it).map(|_| task.id));
        }
        self.report.borrow_mut().told.extend(&told);
        let has_comments =
            |it: &&LoadedTask| !wording::comments(&it.state, &pages[&it.id]).is_empty();
        let due = Vec::from_iter(tasks.iter().filter(has_comments));
        if !due.is_empty() {
            let turn = Turn::take(self, Job::Commenting, &|| {})?;
            let outcome = due.iter().try_for_each(|task| {
                self.attempt(task.id, self.comment(task, pages[&task.id].number, &turn)).map(drop)
            });
            turn.release();
            outcome?;
        }
        Ok(told)
    }

    /// The status goes first, since it is what keeps a merge from going over a finding.
    fn present(&self, task: &LoadedTask, page: &Page, row: Option<&BranchReview>) -> Result<bool> {
        let (forge, mut edits) = (self.forge()?, 0);
        let status = wording::status(task, self.is_submission(task, &page.head)?, row);
        for (commit, shown) in &page.gates {
            if let Some(status) = status.as_ref().filter(|&it| Some(it) != shown.as_ref()) {
                forge.set_status(commit, status)?;
                edits += 1;
            }
        }
        if self.is_over(task)? {
            forge.edit(page, Edit::Close)?;
            return self.hear(&|it| it == task.id).map(|_| true);
        }
        let Some(row) = row.filter(|it| !it.landed && it.error.is_none()) else {
            return Ok(edits > 0);
        };
        let base = self.base_of(row)?;
        let name = base.as_ref().map_or(&row.onto, |it| &it.branch);
        if page.base != *name && page.state == PullRequestState::Open {
            forge.edit(page, Edit::Base(name))?;
            edits += 1;
        }
        let body = wording::with_description(&page.body, task, row, base.as_ref());
        if body != page.body {
            forge.edit(page, Edit::Body(&body))?;
            edits += 1;
        }
        Ok(edits > 0)
    }

    /// Whether it was given up, or has reached the remote's main some other way.
    fn is_over(&self, task: &LoadedTask) -> Result<bool> {
        let (State { brief, record, .. }, tip) = (&task.state, self.target_of(task)?.1);
        let landed = record.landed.as_ref().filter(|_| brief.stage == Some(Stage::Landed));
        let landed = landed.and_then(|it| self.tasks.store.commit(&it.commit));
        let is_over = task.state.halt() == Some(Halt::Stopped)
            || landed.is_some_and(|it| self.tasks.repo().is_ancestor(it, tip));
        // It may have been merged since its page was read.
        let number = task.state.sighting().filter(|_| is_over).map(|it| it.request.number);
        number.map_or(Ok(false), |it| Ok(self.page(it)?.state.is_open()))
    }

    /// A comment cannot be posted on a condition, so the clones take turns, and read the page again.
    fn comment(&self, task: &LoadedTask, number: u64, turn: &Turn) -> Result<()> {
        let page = self.page(number)?;
        for text in wording::comments(&task.state, &page) {
            turn.keep()?;
            self.forge()?.comment(&page, &text)?;
            self.report.borrow_mut().told.insert(task.id);
        }
        Ok(())
    }
}

fn open_sighting(state: &State) -> Option<&Sighting> {
    state.sighting().filter(|it| it.request.state.is_open())
}
