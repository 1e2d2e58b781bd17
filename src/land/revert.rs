//! Submitting the reverse of a landing.

use serde::Serialize;

use crate::git::{Composer, Trial};
use crate::model::advice::Advice;
use crate::model::binding::Bound;
use crate::model::details::Opened;
use crate::model::revert::{Reversal, Reverts};
use crate::model::stage::Stage;
use crate::model::work::Aimed;
use crate::model::{CommitId, Refusal, Summary, Task, TaskId, limits, secrets, text};
use crate::review::{self, Span};
use crate::store::index::Link;
use crate::store::{Draft, LoadedTask};
use crate::tasks::write::{Fallback, Subject, Target};
use crate::tasks::{Tasks, Trunk};
use crate::worktrees::free_branch_name;
use crate::{Error, Result};

/// What to take back out of main.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Revert {
    /// The task that has landed.
    pub task: String,
    /// The reason, which becomes a finding on it.
    pub why: String,
    /// Fetch first, and push the submission, so that a teammate can land it.
    pub push: bool,
}

impl Revert {
    /// For the task that `task` finds.
    pub fn new(task: impl ToString, why: impl Into<String>) -> Self {
        Self { task: task.to_string(), why: why.into(), push: false }
    }
}

/// What [`crate::Workit::revert`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RevertReport {
    /// The task whose landing is taken back.
    pub reverted: Summary,
    /// The task that submits the reverse. `None` if main has lost that work already, so that the
    /// other is open again at once.
    pub task: Option<Task>,
    /// What keeps the reverse from landing.
    pub obstacles: Vec<Advice>,
    /// The remote's branch that has it, if it was pushed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pushed: Option<String>,
    /// The tasks that need the reverted one, and have landed.
    pub needed_by: Vec<TaskId>,
}

pub fn revert(tasks: &Tasks, Revert { task, why, push }: &Revert) -> Result<RevertReport> {
    tasks.environment().expect_outside_run("revert")?;
    limits::check_present("reason", why)?;
    limits::check_chars("reason", why, limits::SUMMARY_CHARS)?;
    let remote = push.then(|| tasks.remote_of_main()).transpose()?;
    if let Some(remote) = &remote {
        tasks.fetch_tasks(remote)?;
        tasks.fetch_code(remote)?;
    }
    let (task, _) = tasks.pin(&Target::task(task), Fallback::Fail)?;
    let record = &task.state.record;
    let landing = record.landed.as_ref().ok_or(Refusal::NotLanded)?.commit.clone();
    if let Some(first) = record.reverts.as_ref().map(|it| it.of.task.short()) {
        let hint =
            format!("`git workit claim {first} --worktree` brings that work back, to submit again");
        return Err(Error::invalid(format!("it is itself the revert of task {first}"), hint));
    } else if record.is_reverted() {
        return Err(Refusal::Settled { what: "landing", state: "reverted" }.into());
    }
    let reverse = match under_way(tasks, &landing, task.id)? {
        Some(reverse) => Some(reverse),
        None => begin(tasks, &task, &tasks.trunk(remote.as_deref(), record.onto.as_deref())?, why)?,
    };
    let submit = |id| match push {
        true => crate::pulls::submit(tasks, &Target::task(id)),
        false => tasks.submit(&Target::task(id)),
    };
    let submitted = reverse.map(submit).transpose()?;
    if *push && reverse.is_none() {
        tasks.sync(&Default::default())?;
    }
    let needers = tasks.store.index(|index| index.linked(Link::Need, &task.id.to_string()))?;
    let landed = needers.iter().filter(|it| it.brief.stage == Some(Stage::Landed));
    let (reverse, obstacles, pushed) =
        submitted.map(|it| (Some(it.task), it.advice, it.pushed)).unwrap_or_default();
    Ok(RevertReport {
        reverted: tasks.show(Some(&task.id.to_string()))?.summary,
        task: reverse,
        obstacles,
        pushed,
        needed_by: landed.map(|it| it.id).collect(),
    })
}

/// An unclosed task that reverts this landing already.
fn under_way(tasks: &Tasks, landing: &CommitId, task: TaskId) -> Result<Option<TaskId>> {
    tasks.store.index(|index| {
        for row in index.linked(Link::Reverts, "")?.iter().filter(|it| it.brief.closure.is_none()) {
            let reverts = index.snapshot(row.id)?.state.record.reverts;
            if reverts.is_some_and(|it| (it.of.task, &it.of.landing) == (task, landing)) {
                return Ok(Some(row.id));
            }
        }
        Ok(None)
    })
}

/// Opens a task whose branch has the reverse, unless there is nothing left to take out.
fn begin(tasks: &Tasks, task: &LoadedTask, trunk: &Trunk, why: &str) -> Result<Option<TaskId>> {
    let (repo, span) = (tasks.repo(), review::gain(&tasks.store, task)?);
    let landing = task.state.record.landed.as_ref().and_then(|it| tasks.store.commit(&it.commit));
    let (id, name, tip) = (task.id.short(), &trunk.main.name, trunk.main.commit);
    let Some(landing) = landing.filter(|&at| repo.is_ancestor(at, tip)) else {
        let hint = match landing.is_some_and(|at| repo.is_ancestor(at, trunk.base)) {
            true => format!(
                "only your own main has it: run `git workit finding add WHY -t {id}`, and `git workit land --all --push` takes it back"
            ),
            false => format!(
                "`git fetch` brings it once it is pushed; if it was discarded, run `git workit reopen {id}`"
            ),
        };
        return Err(Error::invalid(format!("{name} does not have the landing of task {id}"), hint));
    };
    let author = tasks.store.identity().author_or_fail()?;
    let composer = repo.composer(&author.0, &author.1)?;
    let start = composer.start(&span.bases)?;
    let change = text::hex(&composer.patch_digest(start, span.head)?);
    let of = Reverts { task: task.id, landing: CommitId::new(landing), change };
    if is_gone(tasks, &composer, task, trunk, &span)? {
        let actor = tasks.transaction()?.actor;
        tasks.reopen_reverted(&Reversal { of, actor }, why)?;
        return tasks.settle().map(|_| None);
    }
    // Where main has gone on from those lines, the branch conflicts with it, as any other can.
    let (parent, tree) = match composer.apply(tip, span.head, start)? {
        Trial::Clean(tree) => (tip, tree),
        _ => match composer.apply(landing, span.head, start)? {
            Trial::Clean(tree) => (landing, tree),
            _ => (span.head, composer.read(start)?.tree),
        },
    };
    let title = format!("Revert “{}”", text::headline(&task.state.brief.title, 200));
    let message =
        format!("{title}\n\n{}\n\nThis reverts commit {}.\n", secrets::mask(why), span.head);
    let message = message.replace('\0', "").into();
    let commit = composer.commit(tree, vec![parent], composer.author.clone(), message)?;
    composer.keep(parent, commit)?;
    let branch = free_name(tasks, task)?;
    repo.create_branch_with(&branch, parent, commit)?;
    let key = tasks.store.bindings().of_branch(branch.as_bytes())?.key;
    let mut drafts = vec![Draft::from(Opened { title, body: why.into() }), of.into()];
    drafts.extend(key.map(|key| Bound::to(&key).into()));
    drafts.extend(task.state.record.onto.clone().map(|onto| Aimed { onto }.into()));

    tasks
        .transaction()?
        .append(&Target::current(), |_| Ok(Subject::New), |_| Ok(drafts.clone()))
        .map(Some)
}

/// After a plain `git revert`, later work may have changed those lines again.
fn is_gone(
    tasks: &Tasks,
    composer: &Composer,
    task: &LoadedTask,
    trunk: &Trunk,
    span: &Span,
) -> Result<bool> {
    let (store, since) =
        (&tasks.store, task.state.brief.created_at.plus_millis(-review::CLOCK_SKEW));
    let reverts = store.index(|index| review::reverts_on(store, index, &trunk.main, since))?;
    let revert = reverts.get(&task.id).filter(|&&it| tasks.repo().is_ancestor(it, trunk.base));
    let mut commits = [&trunk.base].into_iter().chain(revert);
    commits.try_fold(false, |any, &commit| Ok(any || span.is_out_of(composer, commit)?))
}

fn free_name(tasks: &Tasks, task: &LoadedTask) -> Result<String> {
    let stay = task.state.record.trail.last_stay().and_then(|it| it.binding.key.own_branch());
    let stay =
        stay.filter(|it| crate::git::refs::is_valid_name(format!("refs/heads/{it}").as_bytes()));
    let name = stay.map_or_else(|| task.id.short(), |it| it.replace('/', "-"));
    free_branch_name(tasks, &format!("revert-{name}"), |_| true)
}
