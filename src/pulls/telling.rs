//! Putting the tasks on their pages.

use std::collections::{BTreeMap, BTreeSet};

use super::{Among, Job, Pages, Pulls, Turn, wording};
use crate::Result;
use crate::error::Fault;
use crate::forge::{Edit, NewPage, Page, Status};
use crate::model::lifecycle::Halt;
use crate::model::pull_request::{PullRequestState, Sighting};
use crate::model::stage::Stage;
use crate::model::{State, TaskId};
use crate::review::{BranchReview, spare_name, submitted_tasks};
use crate::store::LoadedTask;
use crate::sync::Direction;

/// What a page needs, to be up to date.
#[derive(Default, PartialEq)]
struct Changes {
    status: Option<Status>,
    base: Option<String>,
    body: Option<String>,
    closes: bool,
    has_comments: bool,
}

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
            if !of_others && !self.has_submitted(&task) {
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
        let due = self.changes(among, pages)?;
        if due.is_empty() {
            return Ok(BTreeSet::new());
        }
        // A page may only be newer than this clone. Whoever told it has pushed their tasks first, so
        // tasks that are fetched after it was read have all that it shows.
        let (pages, _) = self.hear(&|task| due.contains_key(&task))?;
        let left_out = self.tasks.sync_all(Direction::Fetch)?;
        let mut due = self.changes(&|_| true, &pages)?;
        for (&task, changes) in &mut due {
            if let Some(why) =
                left_out.clone().filter(|_| changes.status.as_ref() == Some(&Status::green()))
            {
                self.attempt::<()>(task, Err(Fault::TasksUnfetched(why).into()))?;
                changes.status = None;
            }
            self.attempt(task, self.apply(task, &pages[&task], changes))?;
        }
        let commented = Vec::from_iter(due.iter().filter(|it| it.1.has_comments).map(|it| *it.0));
        if !commented.is_empty() {
            let turn = Turn::take(self, Job::Commenting, &|| {})?;
            let outcome = commented.iter().try_for_each(|task| {
                self.attempt(*task, self.comment(&self.load(*task)?, pages[task].number, &turn))
                    .map(drop)
            });
            turn.release();
            outcome?;
        }
        Ok(due.into_keys().collect())
    }

    /// For each page that is not up to date.
    fn changes(&self, among: Among, pages: &Pages) -> Result<BTreeMap<TaskId, Changes>> {
        let tasks = pages.keys().filter(|&&it| among(it)).filter_map(|&it| self.load(it).ok());
        let (tasks, mut due) = (Vec::from_iter(tasks), BTreeMap::new());
        let submitted = tasks.iter().filter(|it| it.state.brief.is_handed_in());
        let rows = self.judge(
            submitted.filter_map(|it| Some((it, &it.state.record.submission.as_ref()?.head))),
        )?;
        for task in &tasks {
            let changes =
                self.attempt(task.id, self.changes_of(task, &pages[&task.id], rows.get(&task.id)))?;
            due.extend(changes.filter(|it| *it != Changes::default()).map(|it| (task.id, it)));
        }
        Ok(due)
    }

    fn changes_of(
        &self,
        task: &LoadedTask,
        page: &Page,
        row: Option<&BranchReview>,
    ) -> Result<Changes> {
        let status = wording::status(task, (page, self.is_submission(task, &page.head)?), row);
        let mut changes = Changes {
            status: status
                .filter(|it| page.gates.iter().any(|(_, shown)| shown.as_ref() != Some(it))),
            closes: self.is_over(task)?,
            has_comments: !wording::comments(&task.state, page).is_empty(),
            ..Changes::default()
        };
        if let Some(row) = row.filter(|it| !it.landed && it.error.is_none()) {
            let base = self.base_of(row)?;
            let name = base.as_ref().map_or(&row.onto, |it| &it.branch);
            let is_ours = page.state == PullRequestState::Open && !wording::is_retargeted(page);
            changes.base = (is_ours && page.base != *name).then(|| name.clone());
            changes.body = Some(wording::with_description(&page.body, task, row, base.as_ref()))
                .filter(|it| *it != page.body);
        }
        Ok(changes)
    }

    /// A status that is not green goes first, since it is what keeps a merge from going over a finding.
    fn apply(
        &self,
        task: TaskId,
        page: &Page,
        Changes { status, base, body, closes, .. }: &Changes,
    ) -> Result<()> {
        let (forge, is_green) = (self.forge()?, status.as_ref() == Some(&Status::green()));
        let set_status = || {
            let stale = page.gates.iter().filter(|(_, shown)| shown != status);
            stale
                .zip(status.iter().cycle())
                .try_for_each(|((commit, _), it)| forge.set_status(commit, it))
        };
        if !is_green {
            set_status()?;
        }
        let edits =
            base.iter().map(|it| Edit::Base(it)).chain(body.iter().map(|it| Edit::Body(it)));
        edits.chain(closes.then_some(Edit::Close)).try_for_each(|it| forge.edit(page, it))?;
        if is_green {
            set_status()?;
        }
        self.report.borrow_mut().told.insert(task);
        // What it lacks depends on its base.
        (*closes || base.is_some()).then(|| self.hear(&|it| it == task)).transpose().map(drop)
    }

    /// Whether it was given up, or has reached the remote's main some other way.
    fn is_over(&self, task: &LoadedTask) -> Result<bool> {
        let (State { brief, record, .. }, tip) = (&task.state, self.target_of(task)?.1);
        let landed = record.landed.as_ref().filter(|_| brief.stage == Some(Stage::Landed));
        let landed = landed.and_then(|it| self.tasks.store.commit(&it.commit));
        Ok(task.state.halt() == Some(Halt::Stopped)
            || landed.is_some_and(|it| self.tasks.repo().is_ancestor(it, tip)))
    }

    /// A comment cannot be posted on a condition, so the clones take turns, and read the page again.
    fn comment(&self, task: &LoadedTask, number: u64, turn: &Turn) -> Result<()> {
        let page = self.page(number)?;
        for text in wording::comments(&task.state, &page) {
            turn.keep()?;
            self.forge()?.comment(&page, &text)?;
        }
        Ok(())
    }
}

fn open_sighting(state: &State) -> Option<&Sighting> {
    state.sighting().filter(|it| it.request.state.is_open())
}
