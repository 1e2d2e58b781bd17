//! The commands, by subject.

mod agents;
mod claims;
mod drift;
mod evidence;
mod exchange;
mod history;
mod land;
mod projects;
mod read;
mod record;
mod review;
mod run;
mod sync;
mod tasks;
mod upkeep;

use std::process::ExitCode;

use clap::Subcommand;
use git_workit::{Error, Several, Task, TaskId, Workit};
use serde_json::{Value, json};

use super::{Context, Failure, Result};
use crate::render::task::{SHOWN, confirm, former};
use crate::render::{brief, some_of};

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Read(read::Command),
    #[command(flatten)]
    Tasks(tasks::Command),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Evidence(evidence::Command),
    #[command(flatten)]
    Record(record::Command),
    #[command(flatten)]
    Review(review::Command),
    #[command(flatten)]
    Land(land::Command),
    #[command(flatten)]
    Run(run::Command),
    #[command(flatten)]
    Sync(sync::Command),
    #[command(flatten)]
    Exchange(exchange::Command),
    #[command(flatten)]
    Upkeep(upkeep::Command),
    #[command(flatten)]
    Agents(agents::Command),
}

impl Default for Command {
    fn default() -> Self {
        Self::Read(read::Command::Status { task: None })
    }
}

impl Command {
    pub fn is_write(&self) -> bool {
        match self {
            Self::Read(_) | Self::Review(_) | Self::Run(_) => false,
            Self::History(command) => matches!(command, history::Command::Undo { .. }),
            Self::Evidence(command) => command.is_write(),
            Self::Record(command) => {
                !matches!(command, record::Command::Finding(record::Finding::List(_)))
            }
            Self::Upkeep(command) => !matches!(command, upkeep::Command::Doctor { fix: false }),
            Self::Agents(command) => command.is_write(),
            Self::Tasks(_) | Self::Land(_) | Self::Sync(_) | Self::Exchange(_) => true,
        }
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Read(command) => command.run(context),
            Self::Tasks(command) => command.run(context),
            Self::History(command) => command.run(context),
            Self::Evidence(command) => command.run(context),
            Self::Record(command) => command.run(context),
            Self::Review(command) => command.run(context),
            Self::Land(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Upkeep(command) => command.run(context),
            Self::Exchange(command) => command.run(context),
            Self::Agents(command) => command.run(context),
            Self::Sync(command) => command.run(context),
        }
    }
}

#[derive(serde::Serialize)]
struct TaskAnswer {
    task: Task,
}

/// The answer of every write: the task, or a line that says what was done to it.
fn wrote(context: &Context, verb: &str, task: Task) -> Result<ExitCode> {
    made(context, verb, task, json!({}))
}

/// As [`wrote`]. `ids` names what the write made, which a brief answer would otherwise leave out.
fn made(context: &Context, verb: &str, task: Task, ids: Value) -> Result<ExitCode> {
    mention_opening(context, &task);
    if context.ui.is_brief() {
        return context.ui.json(&brief::written(&task, ids));
    }
    let answer = TaskAnswer { task: task.abridge(SHOWN) };
    context.ui.answer_briefly(&answer, |page| confirm(page, verb, &answer.task))
}

/// A first write opens a task, which is a surprise where the checkout had another until lately.
fn mention_opening(context: &Context, task: &Task) {
    if let Some(last) = &task.opened_after {
        let new = task.id.short();
        context
            .ui
            .warn(format!("this checkout had no task, so {new} was opened. {}", former(last)));
    }
}

/// Answers a write that was made to several tasks. It fails as the first that refused did.
fn wrote_to_each(
    context: &Context,
    workit: &Workit,
    several: Several,
    verb: impl Fn(&Task) -> String,
) -> Result<ExitCode> {
    let Several { done, failed, .. } = several;
    let summary = |task: &Task| {
        if context.ui.is_brief() { brief::summary(task) } else { json!(task.summary) }
    };
    let refusal =
        |(task, error): &(TaskId, Error)| json!({ "task": task, "reason": error.to_string() });
    let answer = json!({
        "tasks": Vec::from_iter(done.iter().map(summary)),
        "refused": Vec::from_iter(failed.iter().map(refusal)),
    });
    let failure = failed.first().map(|(_, first)| {
        let reasons = failed.iter().map(|(task, error)| format!("{}: {error}", task.short()));
        Failure::new(first.code(), some_of(&Vec::from_iter(reasons), 5), first.hint())
    });
    context.ui.answer_or_fail(workit, &answer, failure, |page| {
        done.iter().for_each(|task| confirm(page, &verb(task), task));
        Ok(())
    })
}
