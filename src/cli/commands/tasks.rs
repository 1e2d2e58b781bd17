//! Commands that open, change, claim and end tasks.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::text::{decode, headline};
use git_workit::{
    Close, Code, Edit, EventId, NewTask, Note, Outcome, Preparation, Priority, Target, Task, Workit,
};
use serde_json::json;

use super::claims::{ClaimArgs, TakenAnswer, taken, to_stderr};
use super::{wrote, wrote_to_each};
use crate::cli::input::{
    PlanningArgs, Targets, TaskWriteArgs, TasksWriteArgs, Text, WriteArgs, one_of, optional,
};
use crate::cli::{Context, Failure, Result, terminal};
use crate::render::brief;
use crate::render::page::plain;
use crate::render::task::{SHOWN, confirm};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Begin a task on this checkout
    Start {
        #[command(flatten)]
        new: NewArgs,
        /// Begin it on a new branch from main, in a new worktree
        #[arg(long)]
        worktree: bool,
    },
    /// Open a task for later, bound to no checkout
    Add(NewArgs),
    /// Record progress; this creates the checkout's task if it has none
    Note(NoteArgs),
    /// Change tasks; with no flag, in git's editor
    Edit(EditArgs),
    /// Say which tasks must close first
    #[command(subcommand)]
    Dep(Dep),
    /// Take a lease on a task, so that nobody else starts it
    Claim(ClaimArgs),
    /// Give a claim up
    Release {
        #[command(flatten)]
        task: TaskWriteArgs,
        /// End it even if someone else holds it
        #[arg(long)]
        force: bool,
    },
    /// Bind a task to this checkout
    Adopt {
        #[command(flatten)]
        task: TaskWriteArgs,
        /// Unbind the task that is bound here now
        #[arg(long)]
        force: bool,
    },
    /// Set a task aside
    Pause(TaskWriteArgs),
    /// Take a paused task up again
    Resume(TaskWriteArgs),
    /// Say that a task is finished, and that its branch should land
    Submit {
        #[command(flatten)]
        task: TaskWriteArgs,
        /// Also push its branch and sync the tasks, so that a teammate can land it
        #[arg(long)]
        push: bool,
    },
    /// End tasks, once their requirements, findings and children allow
    Close(CloseArgs),
    /// Open a closed task again
    Reopen(TaskWriteArgs),
}

#[derive(Args)]
pub struct NewArgs {
    /// What the task is for; - reads a title and a body from standard input
    #[arg(allow_hyphen_values = true)]
    title: Text,
    /// The long description
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<Text>,
    /// A label (repeatable)
    #[arg(short, long)]
    label: Vec<String>,
    /// From 0, the most urgent, to 4 [default: 2]
    #[arg(short, long, value_name = "0..4")]
    priority: Option<Priority>,
    /// A file or folder that its checks cover, or :!PATH to leave one out (repeatable)
    #[arg(long, value_name = "PATH")]
    scope: Vec<String>,
    /// The task that it is a part of
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// A task that must close first (repeatable)
    #[arg(long, value_name = "TASK")]
    needs: Vec<String>,
    /// The branch that it lands on [default: its parent's, else main]
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    #[command(flatten)]
    planning: PlanningArgs,
    /// The opening event's id, which makes a retry write nothing
    #[arg(long, value_name = "UUID")]
    event_id: Option<EventId>,
}

#[derive(Args)]
pub struct NoteArgs {
    /// Where the work stands; - reads standard input
    #[arg(allow_hyphen_values = true, required_unless_present_any = ["next", "blocker", "unblock"])]
    text: Option<Text>,
    /// The next step; '' clears it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    next: Option<Text>,
    /// Something that is in the way (repeatable)
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    blocker: Vec<Text>,
    /// Clear the blockers
    #[arg(long)]
    unblock: bool,
    #[command(flatten)]
    write: WriteArgs,
}

#[derive(Args)]
pub struct EditArgs {
    #[command(flatten)]
    tasks: TasksWriteArgs,
    /// The new title
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<Text>,
    /// The new body
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<Text>,
    /// Add a label (repeatable)
    #[arg(short, long)]
    label: Vec<String>,
    /// Remove a label (repeatable)
    #[arg(long, value_name = "LABEL")]
    unlabel: Vec<String>,
    /// From 0, the most urgent, to 4
    #[arg(short, long, value_name = "0..4")]
    priority: Option<Priority>,
    /// The new scope (repeatable); '' is the whole worktree
    #[arg(long, value_name = "PATH")]
    scope: Option<Vec<String>>,
    /// The new parent; '' is none
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// The branch that it and the tasks below it land on
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    #[command(flatten)]
    planning: PlanningArgs,
}

#[derive(Subcommand)]
pub enum Dep {
    /// Make this task need OTHER
    Add(DepArgs),
    /// Make this task no longer need OTHER
    Rm(DepArgs),
}

#[derive(Args)]
pub struct DepArgs {
    /// The task that is needed
    other: String,
    #[command(flatten)]
    write: WriteArgs,
}

#[derive(Args)]
pub struct CloseArgs {
    #[command(flatten)]
    tasks: TasksWriteArgs,
    /// Close in spite of what is unmet, or give the task up
    #[arg(long, value_parser = one_of::<Outcome>(&["limited", "stopped"]))]
    outcome: Option<Outcome>,
    /// Closing words, which a limited close needs
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<Text>,
    /// Judge the evidence against this commit, for a branch that is gone
    #[arg(long, value_name = "REV")]
    at: Option<String>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workit = &context.open()?;
        let (verb, task) = match self {
            Self::Start { new, worktree: false } => ("Started", workit.start(&new.read(workit)?)?),
            Self::Start { new, .. } => {
                let hand_out =
                    workit.start_in_worktree(&new.read(workit)?, Preparation::Run(&to_stderr))?;
                return taken(context, "Started", TakenAnswer::of(hand_out));
            }
            Self::Add(args) => ("Added", workit.add(&args.read_with(workit, NewTask::from_text)?)?),
            Self::Note(args) => {
                let mut note = Note::new(optional(args.text)?.unwrap_or_default());
                note.next = optional(args.next)?;
                note.blockers = args.blocker.into_iter().map(Text::read).collect::<Result<_>>()?;
                note.unblock = args.unblock;
                ("Noted on", workit.note(&args.write.target(), &note)?)
            }
            Self::Edit(args) => return args.run(context, workit),
            Self::Dep(Dep::Add(args)) => {
                let task = workit.add_need(&args.write.target(), &args.other)?;
                return wrote(
                    context,
                    &format!("Added a need for {} to", named(workit, &args.other)),
                    task,
                );
            }
            Self::Dep(Dep::Rm(args)) => {
                let task = workit.remove_need(&args.write.target(), &args.other)?;
                return wrote(
                    context,
                    &format!("Removed the need for {} from", named(workit, &args.other)),
                    task,
                );
            }
            Self::Claim(args) => return args.run(context, workit),
            Self::Release { task, force } => ("Released", workit.release(&task.target(), force)?),
            Self::Adopt { task, force } => match task.target() {
                Target { task: None, .. } => {
                    return Err(Failure::invalid(
                        "no task is named",
                        "run `git workit adopt TASK`",
                    ));
                }
                target => ("Adopted", workit.adopt(&target, force)?),
            },
            Self::Pause(task) => ("Paused", workit.pause(&task.target())?),
            Self::Resume(task) => ("Resumed", workit.resume(&task.target())?),
            Self::Submit { task, push } => return submit(context, workit, &task.target(), push),
            Self::Close(args) => return args.run(context, workit),
            Self::Reopen(task) => ("Reopened", workit.reopen(&task.target())?),
        };
        wrote(context, verb, task)
    }
}

fn named(workit: &Workit, name: &str) -> String {
    let with_title = |task: Task| format!("{} \"{}\"", task.id.short(), headline(&task.title, 50));
    workit.show(Some(name)).map_or_else(|_| name.into(), with_title)
}

impl NewArgs {
    fn read(self, workit: &Workit) -> Result<NewTask> {
        self.read_with(workit, |text| NewTask::new(text))
    }

    /// `piped` makes a task of what a title of `-` reads.
    fn read_with(self, workit: &Workit, piped: fn(&str) -> NewTask) -> Result<NewTask> {
        let mut new = match self.title.is_piped() {
            true => piped(&self.title.read()?),
            false => NewTask::new(self.title.read()?),
        };
        let bodies = [Some(new.body), optional(self.body)?].into_iter().flatten();
        new.body = Vec::from_iter(bodies.filter(|body| !body.is_empty())).join("\n\n");
        new.planning = self.planning.read(workit)?;
        new.labels = self.label;
        new.priority = self.priority;
        new.scope = self.scope;
        new.parent = self.parent;
        new.needs = self.needs;
        new.onto = self.onto;
        new.event_id = self.event_id;
        Ok(new)
    }
}

impl EditArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut edit = Edit::default();
        edit.title = optional(self.title)?;
        edit.body = optional(self.body)?;
        edit.add_labels = self.label;
        edit.remove_labels = self.unlabel;
        edit.priority = self.priority;
        edit.scope = self.scope;
        edit.parent = self.parent;
        edit.onto = self.onto;
        edit.planning = self.planning.read(workit)?;
        let task = match (self.tasks.targets()?, edit == Edit::default()) {
            (Targets::One(target), true) => in_editor(context, workit, target)?,
            (Targets::One(target), false) => workit.edit(&target, &edit)?,
            (Targets::Several(_), true) => {
                let hint = "give the change as flags, such as `--label`";
                return Err(Failure::invalid("an editor takes one task at a time", hint));
            }
            (Targets::Several(names), false) => {
                let several = workit.write_to_each(&names, |target| workit.edit(target, &edit))?;
                return wrote_to_each(context, workit, several, |_| "Edited".into());
            }
        };
        if edit.onto.is_some() && task.stage.is_none() && task.submission.is_some() {
            context.ui.warn("it was submitted for another branch; `restack` it, and submit again");
        }
        wrote(context, "Edited", task)
    }
}

/// The first line is the title and the rest is the body. No line is a comment, as bodies are Markdown.
fn in_editor(context: &Context, workit: &Workit, mut target: Target) -> Result<Task> {
    const HINT: &str = "give the change as flags, such as `--title` and `--body`";
    // A script that sets GIT_EDITOR means it; an editor from the user's profile would wait for ever.
    let may_edit = context.environment.interactive || std::env::var_os("GIT_EDITOR").is_some();
    let editor = workit
        .editor()
        .filter(|_| may_edit)
        .ok_or_else(|| Failure::invalid("there is no terminal to open an editor in", HINT))?;
    let task = workit.show(target.task.as_deref())?;
    let failed =
        |error| Failure::new(Code::Storage, format!("cannot use a temporary file: {error}"), HINT);
    let file = tempfile::Builder::new()
        .prefix("workit-")
        .suffix(".md")
        .tempfile()
        .map_err(failed)?
        .into_temp_path();
    let old_title = task.title.replace(['\r', '\n'], " ");
    std::fs::write(&file, format!("{old_title}\n\n{}\n", task.body)).map_err(failed)?;
    if !terminal::edit(&editor, &file) {
        return Err(Failure::invalid(
            format!("the editor `{editor}` failed, so nothing was changed"),
            HINT,
        ));
    }
    let lines =
        |text: &str| text.replace("\r\n", "\n").trim_start_matches('\n').trim_end().to_owned();
    let text = lines(&decode(&std::fs::read(&file).map_err(failed)?));
    let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
    // What was left alone is not written, so that it cannot undo an edit made meanwhile.
    let mut edit = Edit::default();
    edit.title = Some(title.trim().to_owned()).filter(|title| title != old_title.trim());
    edit.body = Some(lines(body)).filter(|body| *body != lines(&task.body));
    target.task = Some(task.id.to_string());
    workit.edit(&target, &edit).map_err(|error| {
        if let Some(kept) = (!text.is_empty()).then(|| file.keep().ok()).flatten() {
            context.ui.warn(format!("your text is kept in {}", kept.display()));
        }
        error.into()
    })
}

fn submit(context: &Context, workit: &Workit, target: &Target, push: bool) -> Result<ExitCode> {
    let mut report = if push { workit.submit_and_push(target) } else { workit.submit(target) }?;
    for it in &report.advice {
        context.ui.warn(format!("it cannot land yet: {}; {}", it.message, it.hint));
    }
    if report.task.submission.as_ref().is_some_and(|submission| submission.empty) {
        context.ui.warn(
            "its branch has no commit to land; commit the work and submit again, or close it",
        );
    }
    if context.ui.is_brief() {
        let obstacles =
            report.advice.iter().map(|it| json!({ "message": it.message, "hint": it.hint }));
        let mut more = json!({ "obstacles": Vec::from_iter(obstacles) });
        if report.left_to_run {
            more["left_to_run"] = true.into();
        }
        return context.ui.json(&brief::written(&report.task, more));
    }
    report.task = report.task.abridge(SHOWN);
    let verb = report
        .pushed
        .as_ref()
        .map_or("Submitted".into(), |it| format!("Pushed to {it}, and submitted"));
    let verb = if report.left_to_run { "Once you stop, the run will submit".into() } else { verb };
    context.ui.answer_briefly(&report, |page| {
        confirm(page, &verb, &report.task);
        let request = report.task.pull_request.iter().filter(|_| push);
        request.for_each(|it| page.line([plain(&it.url)]));
    })
}

impl CloseArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut close = Close::default();
        (close.outcome, close.summary, close.at) = (self.outcome, optional(self.summary)?, self.at);
        let close_one = |target: &Target| {
            workit.close(target, &close).inspect(|task| warn_of_doubts(context, task))
        };
        let verb =
            |task: &Task| task.outcome.map_or("Closed".into(), |it| format!("Closed as {it}:"));
        match self.tasks.targets()? {
            Targets::One(target) => {
                let task = close_one(&target)?;
                wrote(context, &verb(&task), task)
            }
            Targets::Several(names) => {
                wrote_to_each(context, workit, workit.write_to_each(&names, close_one)?, verb)
            }
        }
    }
}

fn warn_of_doubts(context: &Context, task: &Task) {
    let Some(closure) = &task.closure else { return };
    if closure.late {
        context.ui.warn("this checkout's claim had lapsed, so the close is flagged as late");
    }
    for why in &closure.unverified {
        context.ui.warn(format!("it is not verified by main's rules: {why}"));
    }
}
