//! Taking a task up, here or in a worktree of its own.

use std::io::Write as _;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use git_workit::{ClaimOptions, EarlierWork, HandOut, Preparation, Query, Task, Workit, Workplace};
use serde_json::json;

use crate::cli::input::{self, TaskWriteArgs};
use crate::cli::{Context, Result};
use crate::render::page::{BRANCH, plain, span};
use crate::render::task::{SHOWN, confirm};
use crate::render::{brief, some_tasks};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("next_or_under").args(["next", "under"]).multiple(true))]
pub struct ClaimArgs {
    #[command(flatten)]
    task: TaskWriteArgs,
    /// Take the top ready task
    #[arg(long, conflicts_with_all = ["named", "task"])]
    next: bool,
    /// With --next, only a task with this label (repeatable)
    #[arg(short, long, requires = "next")]
    label: Vec<String>,
    /// With --next, only a child of this task
    #[arg(long, value_name = "TASK", requires = "next")]
    parent: Option<String>,
    /// Take the top ready task below this one, at any depth
    #[arg(long, value_name = "TASK", conflicts_with_all = ["named", "task"])]
    under: Option<String>,
    /// With --next, only a task assigned to this name [default: to you, or to nobody]
    #[arg(long, value_name = "NAME", requires = "next")]
    assignee: Option<String>,
    /// With --next, only a task of this type
    #[arg(long = "type", value_name = "TYPE", requires = "next")]
    task_type: Option<String>,
    /// How long the lease lasts after your last write
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = input::duration)]
    ttl: Duration,
    /// Settle the claim on this remote, so that one machine wins
    #[arg(long)]
    remote: Option<String>,
    /// Give it a worktree of its own: on its branch if it has one, else on a new one from main
    #[arg(long)]
    worktree: bool,
    /// If no task is ready, wait for one: this long, or until all are closed
    #[arg(long, value_name = "DURATION", num_args = 0..=1, value_parser = input::duration, requires = "next_or_under")]
    wait: Option<Option<Duration>>,
}

impl ClaimArgs {
    pub fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut query = Query::default();
        let takes_next = self.next || self.under.is_some();
        (query.labels, query.parent, query.under) = (self.label, self.parent, self.under);
        (query.assignee, query.task_type) = (self.assignee, self.task_type);
        let mut options = ClaimOptions::default();
        (options.next, options.ttl, options.remote) =
            (takes_next.then_some(query), self.ttl, self.remote);
        options.wait = self.wait.map_or(Duration::ZERO, |it| it.unwrap_or(Duration::MAX));
        let target = self.task.target();
        let mut answer = match self.worktree {
            true => TakenAnswer::of(workit.claim_in_worktree(
                &target,
                &options,
                Preparation::Run(&to_stderr),
            )?),
            false => TakenAnswer {
                task: workit.claim(&target, &options)?,
                earlier_work: None,
                place: None,
            },
        };
        let task = &answer.task;
        if let Some(current) = workit.current_task()?.filter(|&it| it != task.id && !self.worktree)
        {
            context.ui.warn(format!(
                "this checkout keeps its task {}; use `--task {}` for the claimed one",
                current.short(),
                task.id.short()
            ));
        }
        if !task.waiting_on.is_empty() {
            context.ui.warn(format!("it still waits for {}", some_tasks(&task.waiting_on, 5)));
        }
        let mut earlier_work = workit.earlier_work(task)?;
        let is_resumed = answer.place.as_ref().is_some_and(|place| place.resumed);
        let is_here = |work: &EarlierWork| {
            (is_resumed && work.task == task.id)
                || (self.worktree && Some(&work.branch) == task.branch.as_ref())
        };
        earlier_work.retain(|work| !is_here(work) || work.only_with.is_some());
        for EarlierWork { task: whose, branch, only_with, .. } in &earlier_work {
            context.ui.warn(match *whose == task.id {
                true if let Some(who) = only_with => format!("earlier work on it is on the branch {branch} of {who}, and its last commit is not here; have that pushed, then `git fetch`"),
                true => format!("earlier work on it is on the branch {branch}"),
                false => format!("it needs {}, which is closed but has not landed; that work is on the branch {branch}", whose.short()),
            });
        }
        answer.earlier_work = Some(earlier_work);
        taken(context, "Claimed", answer)
    }
}

#[derive(serde::Serialize)]
pub struct TakenAnswer {
    task: Task,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_work: Option<Vec<EarlierWork>>,
    #[serde(flatten)]
    place: Option<Workplace>,
}

impl TakenAnswer {
    pub fn of(HandOut { task, place, .. }: HandOut) -> Self {
        Self { task, earlier_work: None, place: Some(place) }
    }
}

pub fn to_stderr(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

/// The worktree's path stands alone on the last line, for `cd "$(... | tail -1)"`.
pub fn taken(context: &Context, verb: &str, mut answer: TakenAnswer) -> Result<ExitCode> {
    if context.ui.is_brief() {
        let place = answer.place.map_or(json!({}), |place| json!(place));
        return context.ui.json(&brief::written(&answer.task, place));
    }
    answer.task = answer.task.abridge(SHOWN);
    context.ui.answer_briefly(&answer, |page| {
        confirm(page, verb, &answer.task);
        let Some(place) = &answer.place else { return };
        let branch = answer.task.branch.as_deref().unwrap_or_default();
        let how = if place.resumed { "Its earlier work is on" } else { "It has the new branch" };
        page.line([plain(format!("{how} ")), span(BRANCH, branch), plain(", in:")]);
        page.line([plain(&place.worktree)]);
    })
}
