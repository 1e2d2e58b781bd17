//! Bringing what has happened on the pages into their tasks.

use std::collections::BTreeSet;

use super::rules::{Hearing, Word};
use super::{Among, Pages, Pulls, wording};
use crate::Result;
use crate::forge::Page;
use crate::gate;
use crate::model::approval::Patch;
use crate::model::lifecycle::Closed;
use crate::model::pull_request::{PullRequest, PullRequestState, Sighting, Want};
use crate::model::stage::{Landed, Stage};
use crate::model::{Actor, CommitId, EventId, TaskId};
use crate::os::OrLog as _;
use crate::review::BranchReview;
use crate::store::LoadedTask;
use crate::store::index::Link;
use crate::sync::PullRequestProblem;
use crate::tasks::write::{Step, Subject, Target};

const KINDS: &[&str] = &[
    "finding",
    "finding_resolved",
    "approved",
    "approval_revoked",
    "pull_request",
    "closed",
    "landed",
];

/// A merge on the host that its task does not know of.
pub struct Merge {
    pub task: TaskId,
    number: u64,
    pub landed: Landed,
    /// The gate's answer for the commit that the host has made.
    pub row: BranchReview,
    /// What was against it, beside its checks.
    pub doubts: Vec<String>,
}

impl Merge {
    /// It is verified only if the content that the host has made is known to pass. The checks
    /// `just_passed` have done so, on that or on a later commit of main.
    pub fn closed(&self, just_passed: &[&str]) -> Closed {
        let others = self.row.checks.iter().filter(|it| !just_passed.contains(&it.name.as_str()));
        let lacking = others.filter(|it| it.shortfall.is_some() || !it.observed);
        let lacking = lacking.map(|it| format!("{} has not passed on its merge", it.name));
        let is_tested = !self.row.checks.is_empty() || !just_passed.is_empty();
        Closed::earned(is_tested, lacking.chain(self.doubts.clone()).collect())
    }
}

impl Pulls<'_> {
    pub(super) fn followed(&self, among: Among) -> Result<Vec<LoadedTask>> {
        let all = self.tasks.store.index(|index| index.linked_tasks(Link::Followed, ""))?;
        all.into_iter().filter(|&it| among(it)).map(|it| self.load(it)).collect()
    }

    /// Writes all but the merges, which are the caller's to record.
    pub fn hear(&self, among: Among) -> Result<(Pages, Vec<Merge>)> {
        let numbered = |task: LoadedTask| Some((task.state.sighting()?.request.number, task));
        self.hear_pages(self.followed(among)?.into_iter().filter_map(numbered).collect())
    }

    /// Notes the pages of merges that are recorded.
    pub fn hear_again(&self, merges: &[Merge]) -> Result<()> {
        let asked = merges.iter().map(|it| Ok((it.number, self.load(it.task)?)));
        self.hear_pages(asked.collect::<Result<_>>()?).map(drop)
    }

    /// The tasks are read before their pages, so that nothing in them is newer than those.
    pub(super) fn hear_pages(&self, asked: Vec<(u64, LoadedTask)>) -> Result<(Pages, Vec<Merge>)> {
        let (mut open, mut merges) = (Pages::new(), Vec::new());
        if asked.is_empty() {
            return Ok((open, merges));
        }
        let pages = self.forge()?.pages(&Vec::from_iter(asked.iter().map(|it| it.0)))?;
        let is_news = |it: &Page| {
            it.state == PullRequestState::Merged
                || (it.state.is_open() && self.tasks.store.commit(&it.head).is_none())
        };
        if pages.iter().any(is_news) {
            self.tasks.fetch_code(&self.remote)?;
        }
        for (number, task) in &asked {
            // After a move to another host, that number is another request's.
            let is_its = |page: &&Page| {
                let last = task.state.sighting().filter(|it| it.request.number == *number);
                page.number == *number
                    && (last.is_none_or(|it| it.branch == page.branch)
                        || wording::describes(&page.body, task.id))
            };
            let Some(page) = pages.iter().find(is_its) else {
                self.attempt(task.id, self.forget(task))?;
                continue;
            };
            if let Some(merge) = self.attempt(task.id, self.hear_page(task, page))? {
                merges.extend(merge);
                open.extend(page.state.is_open().then(|| (task.id, page.clone())));
            }
        }
        Ok((open, merges))
    }

    /// For a request that the host lacks. Another clone may only be looking in the wrong place.
    fn forget(&self, task: &LoadedTask) -> Result<()> {
        let Some(mut last) = task.state.sighting().cloned() else { return Ok(()) };
        if !self.has_submitted(task) {
            return Err(crate::Error::invalid(
                format!("the host of {} does not have {}", self.remote, last.request.url),
                "check that remote, and workit.forge.url; if the team has moved, its author's next sync opens a new one",
            ));
        }
        last.wants.retain(|it| *it == Want::Reopening);
        last.request.state = PullRequestState::Closed;
        self.note(task, last)
    }

    fn hear_page(&self, task: &LoadedTask, page: &Page) -> Result<Option<Merge>> {
        let (state, (onto, _)) = (&task.state, self.target_of(task)?);
        let Some(submitted) = state.record.submission.as_ref().map(|it| &it.head) else {
            return Ok(None);
        };
        let (is_submission, is_open) =
            (self.is_submission(task, &page.head)?, page.state.is_open());
        let is_judged = is_open && is_submission && state.brief.closure.is_none();
        let terms = if is_judged { self.terms(&onto)? } else { Default::default() };
        let hearing = Hearing {
            task: task.id,
            state,
            page,
            authors: &self.authors(task.id, page)?,
            head: if is_submission { submitted } else { &page.head },
            checks: &if is_judged { terms.counting(page) } else { Vec::new() },
            change_at: &|commit| {
                self.change_at(task, commit).or_log("reading a reviewed commit")?
            },
        };
        for word in hearing.words() {
            let is_bot =
                page.reviews.iter().any(|it| it.is_bot && Some(&it.by) == word.by.as_ref());
            self.write(task.id, word, is_bot, |_| Ok(true))?;
        }
        // The next submission has yet to be pushed.
        let is_outdated = !is_submission && state.record.replaced.contains(&page.head);
        let wants = match page.state {
            PullRequestState::Open if is_judged && page.base == onto => terms.wants(page),
            PullRequestState::Open if is_judged && wording::is_retargeted(page) => {
                vec![Want::Other { reason: wording::wrong_base(page, &onto) }]
            }
            PullRequestState::Open if !is_submission && !is_outdated => {
                vec![Want::Submission { commit: page.head.clone() }]
            }
            PullRequestState::Open | PullRequestState::Queued => Vec::new(),
            PullRequestState::Closed => vec![Want::Reopening],
            PullRequestState::Merged if state.brief.stage == Some(Stage::Landed) || is_outdated => {
                Vec::new()
            }
            PullRequestState::Merged => match self.merge_of(task, page, is_submission)? {
                Some(merge) => return Ok(Some(merge)),
                None => vec![Want::Reopening],
            },
        };
        let request = PullRequest { number: page.number, url: page.url.clone(), state: page.state };
        let (branch, commit) = (page.branch.clone(), page.head.clone());
        self.take_gate_back(task, page)?;
        self.note(task, Sighting { request, branch, commit, head: submitted.clone(), wants })?;
        Ok(None)
    }

    /// A page may also list the commits of the task that it builds on.
    fn authors<'p>(&self, task: TaskId, page: &'p Page) -> Result<BTreeSet<&'p str>> {
        let mut authors = BTreeSet::from([page.author.as_str()]);
        for (commit, maker) in &page.makers {
            if !authors.contains(maker.as_str()) {
                let store = &self.tasks.store;
                let of = store.index(|index| index.linked_tasks(Link::Commit, commit.as_str()))?;
                authors.extend((of.is_empty() || of.contains(&task)).then_some(maker.as_str()));
            }
        }
        Ok(authors)
    }

    /// A status outlives its page's interest in the commit. A green one would let it be merged over
    /// a later finding, if the page were opened again or put back there.
    fn take_gate_back(&self, task: &LoadedTask, page: &Page) -> Result<()> {
        let Some(last) = task.state.sighting() else { return Ok(()) };
        let is_left = match page.state {
            PullRequestState::Closed => true,
            PullRequestState::Merged => false,
            PullRequestState::Open | PullRequestState::Queued => last.commit != page.head,
        };
        if is_left && last.request.state.is_open() && last.request.number == page.number {
            // It is tried once, since the host may have dropped that commit.
            if let Err(error) = self.forge()?.set_status(&last.commit, &wording::left(page)) {
                let problem = PullRequestProblem::new(Some(task.id), &error);
                self.report.borrow_mut().problems.push(problem);
            }
        }
        Ok(())
    }

    fn note(&self, task: &LoadedTask, sighting: Sighting) -> Result<()> {
        if task.state.sighting() == Some(&sighting) {
            return Ok(());
        }
        let id = task.state.sighting_id(task.id, &sighting);
        // Another process may have looked later, and been quicker to write.
        let is_next = |step: &Step| Ok(step.state.record.sighting == task.state.record.sighting);
        self.write(task.id, Word { id, by: None, change: sighting.into() }, false, is_next)
    }

    fn change_at(&self, task: &LoadedTask, commit: &CommitId) -> Result<Option<Patch>> {
        let record = &task.state.record;
        let submitted = match self.is_submission(task, commit)? {
            true => record.submission.as_ref().map(|it| &it.head),
            false => record.replaced.get(commit),
        };
        let row = submitted.map(|it| self.judge_one(task, it)).transpose()?.flatten();
        Ok(row.and_then(|it| it.inner.change))
    }

    /// `None` if the task's work has not reached the branch that it lands on.
    fn merge_of(
        &self,
        task: &LoadedTask,
        page: &Page,
        is_submission: bool,
    ) -> Result<Option<Merge>> {
        let (tasks, (onto, tip)) = (self.tasks, self.target_of(task)?);
        let Some(head) = task.state.record.submission.as_ref().map(|it| &it.head) else {
            return Ok(None);
        };
        let merged = page.merge_commit.as_ref().and_then(|it| tasks.store.commit(it));
        let merged = merged.filter(|&it| tasks.repo().is_ancestor(it, tip));
        if merged.is_none() && page.base == onto {
            let reason = format!("{} is merged, and {onto} does not have that yet", page.url);
            return Err(crate::tasks::trunk::failed_at(&self.remote, &reason));
        }
        let own = self.judge_one(task, head)?;
        let is_below = tasks.store.commit(head).zip(tasks.store.commit(&page.head));
        let has_work = is_submission
            || is_below.is_some_and(|(head, top)| tasks.repo().is_ancestor(head, top));
        let found = own.and_then(|it| it.inner.landed_at);
        let commit = if has_work { merged.or(found) } else { found.map(|it| merged.unwrap_or(it)) };
        let Some(commit) = commit.map(CommitId::new) else { return Ok(None) };
        let task = &self.load(task.id)?;
        let Some(row) = self.judge_one(task, &commit)? else { return Ok(None) };
        let mut doubts = Vec::from_iter(gate::holds(task.id, &task.state).map(|it| it.to_string()));
        doubts.extend(
            (!is_submission)
                .then(|| format!("{} was merged, and never submitted", page.head.short())),
        );
        let landed = Landed { commit, head: Some(head.clone()), tested: None };
        Ok(Some(Merge { task: task.id, number: page.number, landed, row, doubts }))
    }

    pub fn record(&self, merge @ Merge { task, landed, .. }: &Merge) -> Result<()> {
        let closed = merge.closed(&[]);
        let word = |what: &str, change| {
            let id = EventId::derive(&[
                what.as_bytes(),
                task.as_bytes(),
                landed.commit.as_str().as_bytes(),
            ]);
            Word { id, by: None, change }
        };
        let is_due = |step: &Step| step.state.brief.stage != Some(Stage::Landed);
        // A parent stays open for its children.
        self.write(*task, word("closed by", closed.into()), false, |step| {
            let has_children = !step.index.linked_ids(Link::Parent, *task, true)?.is_empty();
            Ok(is_due(step) && step.state.brief.closure.is_none() && !has_children)
        })?;
        self.write(*task, word("landed by", landed.clone().into()), false, |step| {
            Ok(is_due(step))
        })?;
        self.tasks.settle().map(drop)
    }

    fn write(
        &self,
        task: TaskId,
        Word { id, by, change }: Word,
        is_bot: bool,
        is_due: impl Fn(&Step) -> Result<bool>,
    ) -> Result<()> {
        let (mut transaction, forge) = (self.tasks.transaction()?, self.kind.to_string());
        let agent = (is_bot || by.is_none()).then(|| "bot".into());
        let name = by.unwrap_or_else(|| forge.clone());
        transaction.actor = Actor { name, agent, forge: Some(forge), ..Actor::default() };
        let target = Target { event_id: Some(id), ..Target::task(task).writing(KINDS) };
        let decide = |step: &Step| {
            let drafts = Vec::from_iter(is_due(step)?.then(|| change.clone().into()));
            self.report.borrow_mut().heard.extend(drafts.first().map(|_| task));
            Ok(drafts)
        };
        transaction.append(&target, |_| Ok(Subject::Existing(task)), decide).map(drop)
    }
}
