//! Commands that open, change, claim and end tasks.

use std::io::Write as _;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use git_workit::text::decode;
use git_workit::{
    ClaimOptions, Close, Code, EarlierWork, Edit, EventId, HandOut, NewTask, Note, Outcome,
    Preparation, Priority, Query, Target, Task, Workit, Workplace,
};

use serde_json::json;

use super::wrote;
use crate::cli::input::{self, TaskWriteArgs, Text, WriteArgs, one_of, optional};
use crate::cli::{Context, Failure, Result, terminal};
use crate::render::page::{BRANCH, plain, span};
use crate::render::task::{SHOWN, confirm};
use crate::render::{brief, some_tasks};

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
    /// Change a task; with no flag, in git's editor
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
    Submit(TaskWriteArgs),
    /// End a task, once its requirements, findings and children allow
    Close(CloseArgs),
    /// Open a closed task again
    Reopen(TaskWriteArgs),
}

#[derive(Args)]
pub struct NewArgs {
    /// What the task is for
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
    /// A file or folder that its checks cover (repeatable)
    #[arg(long, value_name = "PATH")]
    scope: Vec<String>,
    /// The task that it is a part of
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// A task that must close first (repeatable)
    #[arg(long, value_name = "TASK")]
    needs: Vec<String>,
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
    task: TaskWriteArgs,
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
    /// How long the lease lasts after your last write
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = input::duration)]
    ttl: Duration,
    /// Settle the claim on this remote, so that one machine wins
    #[arg(long)]
    remote: Option<String>,
    /// Give it a worktree of its own: on its branch if it has one, else on a new one from main
    #[arg(long)]
    worktree: bool,
}

#[derive(Args)]
pub struct CloseArgs {
    #[command(flatten)]
    task: TaskWriteArgs,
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
            Self::Start { new, worktree: false } => ("Started", workit.start(&new.read()?)?),
            Self::Start { new, .. } => {
                let hand_out =
                    workit.start_in_worktree(&new.read()?, Preparation::Run(&to_stderr))?;
                return taken(context, "Started", TakenAnswer::of(hand_out));
            }
            Self::Add(args) => ("Added", workit.add(&args.read()?)?),
            Self::Note(args) => {
                let mut note = Note::new(optional(args.text)?.unwrap_or_default());
                note.next = optional(args.next)?;
                note.blockers = args.blocker.into_iter().map(Text::read).collect::<Result<_>>()?;
                note.unblock = args.unblock;
                ("Noted on", workit.note(&args.write.target(), &note)?)
            }
            Self::Edit(args) => return args.run(context, workit),
            Self::Dep(Dep::Add(args)) => {
                ("Added a need to", workit.add_need(&args.write.target(), &args.other)?)
            }
            Self::Dep(Dep::Rm(args)) => {
                ("Removed a need from", workit.remove_need(&args.write.target(), &args.other)?)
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
            Self::Submit(task) => return submit(context, workit, &task.target()),
            Self::Close(args) => return args.run(context, workit),
            Self::Reopen(task) => ("Reopened", workit.reopen(&task.target())?),
        };
        wrote(context, verb, task)
    }
}

impl NewArgs {
    fn read(self) -> Result<NewTask> {
        let mut new = NewTask::new(self.title.read()?);
        new.body = optional(self.body)?.unwrap_or_default();
        new.labels = self.label;
        new.priority = self.priority;
        new.scope = self.scope;
        new.parent = self.parent;
        new.needs = self.needs;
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
        let target = self.task.target();
        let task = if edit == Edit::default() {
            in_editor(context, workit, target)?
        } else {
            workit.edit(&target, &edit)?
        };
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

impl ClaimArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut query = Query::default();
        (query.labels, query.parent) = (self.label, self.parent);
        let mut options = ClaimOptions::default();
        (options.next, options.ttl, options.remote) =
            (self.next.then_some(query), self.ttl, self.remote);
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
        earlier_work.retain(|work| !self.worktree || Some(&work.branch) != task.branch.as_ref());
        for EarlierWork { task: whose, branch, .. } in &earlier_work {
            context.ui.warn(match *whose == task.id {
                true => format!("earlier work on it is on the branch {branch}"),
                false => format!("it needs {}, which is closed but has not landed; that work is on the branch {branch}", whose.short()),
            });
        }
        answer.earlier_work = Some(earlier_work);
        taken(context, "Claimed", answer)
    }
}

#[derive(serde::Serialize)]
struct TakenAnswer {
    task: Task,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_work: Option<Vec<EarlierWork>>,
    #[serde(flatten)]
    place: Option<Workplace>,
}

impl TakenAnswer {
    fn of(HandOut { task, place, .. }: HandOut) -> Self {
        Self { task, earlier_work: None, place: Some(place) }
    }
}

fn to_stderr(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

/// The worktree's path stands alone on the last line, for `cd "$(... | tail -1)"`.
fn taken(context: &Context, verb: &str, mut answer: TakenAnswer) -> Result<ExitCode> {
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

fn submit(context: &Context, workit: &Workit, target: &Target) -> Result<ExitCode> {
    let mut report = workit.submit(target)?;
    for obstacle in &report.obstacles {
        context.ui.warn(format!("it cannot land yet: {obstacle}; {}", obstacle.hint()));
    }
    if report.task.submission.as_ref().is_some_and(|submission| submission.empty) {
        context.ui.warn(
            "its branch has no commit to land; commit the work and submit again, or close it",
        );
    }
    if context.ui.is_brief() {
        let obstacles = report.obstacles.iter().map(|it| json!({ "message": it.to_string() }));
        return context.ui.json(&brief::written(
            &report.task,
            json!({ "obstacles": Vec::from_iter(obstacles) }),
        ));
    }
    report.task = report.task.abridge(SHOWN);
    context.ui.answer_briefly(&report, |page| confirm(page, "Submitted", &report.task))
}

impl CloseArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut close = Close::default();
        (close.outcome, close.summary, close.at) = (self.outcome, optional(self.summary)?, self.at);
        let task = workit.close(&self.task.target(), &close)?;
        if task.closure.as_ref().is_some_and(|closure| closure.late) {
            context.ui.warn("this checkout's claim had lapsed, so the close is flagged as late");
        }
        for why in task.closure.iter().flat_map(|closure| &closure.unverified) {
            context.ui.warn(format!("it is not verified by main's rules: {why}"));
        }
        let verb = task.outcome.map_or("Closed".into(), |outcome| format!("Closed as {outcome}:"));
        wrote(context, &verb, task)
    }
}
