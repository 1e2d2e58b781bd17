//! Commands that only read tasks.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::{
    ActionState, CheckoutStatus, DateUse, Listing, Projects, Query, Status, Task, Workit,
};
use serde_json::json;

use super::TaskAnswer;
use crate::cli::input::{TaskArgs, Text, one_of};
use crate::cli::{Context, Result};
use crate::render::page::{DIM, PLAIN, Page, WARN, plain};
use crate::render::task::{Depth, SHOWN, TaskView, former, related};
use crate::render::{brief, count, list, relative, some_tasks};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show where this checkout stands, and what is next
    Status {
        /// Show this task in place of the checkout's
        #[arg(short, long)]
        task: Option<String>,
    },
    /// Show a task
    Show {
        #[command(flatten)]
        task: TaskArgs,
        /// Give long lists whole, not only their newest 20
        #[arg(long)]
        full: bool,
        /// Show it as it was at this revision or event
        #[arg(long, value_name = "REVISION")]
        at: Option<String>,
    },
    /// List unclosed tasks, the latest first
    List {
        #[command(flatten)]
        query: QueryArgs,
        /// Show whole plans, each task under its parent, with their progress
        #[arg(long, conflicts_with = "all_projects")]
        tree: bool,
        #[command(flatten)]
        projects: ProjectArgs,
    },
    /// List the tasks that can be taken up, the most urgent first
    Ready {
        #[command(flatten)]
        query: QueryArgs,
        #[command(flatten)]
        projects: ProjectArgs,
    },
    /// Find tasks by words in their titles, bodies, notes, decisions and findings
    Search {
        /// Each must begin a word somewhere in the task
        #[arg(required = true)]
        words: Vec<Text>,
        #[command(flatten)]
        query: QueryArgs,
    },
}

#[derive(Args)]
pub struct ProjectArgs {
    /// Over all the repositories that workit.project lists in your global config
    #[arg(long, conflicts_with_all = ["parent", "under"])]
    all_projects: bool,
}

#[derive(Args)]
pub struct QueryArgs {
    /// Closed tasks too
    #[arg(short, long)]
    all: bool,
    /// Only those with this status (repeatable)
    #[arg(long, value_delimiter = ',', value_parser = one_of::<Status>(&["open", "active", "paused", "closed"]))]
    status: Vec<Status>,
    /// Only those with this label (repeatable)
    #[arg(short, long)]
    label: Vec<String>,
    /// Only those that this session wrote to
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only the children of this task
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// Only the tasks below this one, at any depth
    #[arg(long, value_name = "TASK")]
    under: Option<String>,
    /// Only those assigned to this name; me is you, and '' is nobody
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    /// Only those of this type
    #[arg(long = "type", value_name = "TYPE")]
    task_type: Option<String>,
    /// Only those that are due by this date
    #[arg(long, value_name = "DATE")]
    due: Option<String>,
    /// Only those that are put off until later
    #[arg(long, alias = "defer")]
    deferred: bool,
    /// Only those that you have claimed, or else started or adopted
    #[arg(long)]
    mine: bool,
    /// Only those that wait for a person: blocked, asking, failed, or left by their agent
    #[arg(long)]
    waiting: bool,
    /// At most N rows; 0 is all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl QueryArgs {
    fn read(self, workit: &Workit) -> Result<Query> {
        let mut query = Query::default();
        query.all = self.all;
        query.statuses = self.status;
        query.labels = self.label;
        query.session = self.session;
        query.parent = self.parent;
        query.under = self.under;
        query.assignee = self.assignee;
        query.task_type = self.task_type;
        query.due_by = self.due.map(|text| workit.parse_date(&text, DateUse::Due)).transpose()?;
        query.deferred = self.deferred;
        query.mine = self.mine;
        query.waiting = self.waiting;
        query.limit = Some(self.limit).filter(|&limit| limit > 0);
        Ok(query)
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (query, ask): (_, fn(&Projects, &Query) -> _) = match self {
            Self::List { query, projects: ProjectArgs { all_projects: true }, .. } => {
                (query, Projects::list)
            }
            Self::Ready { query, projects: ProjectArgs { all_projects: true } } => {
                (query, Projects::ready)
            }
            _ => return self.run_here(context),
        };
        let projects = &Projects::open(&context.environment)?;
        let query = projects.first().map(|it| query.read(it)).transpose()?.unwrap_or_default();
        super::projects::tasks(context, projects, &ask(projects, &query))
    }

    fn run_here(self, context: &Context) -> Result<ExitCode> {
        let (workit, ui) = (&context.open()?, &context.ui);
        let listed = |listing: Listing, if_none| {
            context.ui.warn_unreadable(&listing.unreadable);
            if ui.is_brief() {
                return ui.json(&brief::listing(&listing));
            }
            ui.answer(workit, &listing, |page| {
                list::tasks(page, &listing, workit.now(), if_none);
                Ok(())
            })
        };
        match self {
            Self::Status { task } => status(context, workit, task),
            Self::Show { task, full, at } => {
                let task = at.map_or_else(
                    || workit.show(task.name()),
                    |revision| workit.show_at(task.name(), &revision),
                )?;
                if ui.is_brief() {
                    let mut answer = brief::task(&task);
                    answer["body"] = task.body.into();
                    return ui.json(&json!({ "task": answer }));
                }
                let answer = TaskAnswer {
                    task: if ui.is_json && !full { task.abridge(SHOWN) } else { task },
                };
                ui.answer(workit, &answer, |page| {
                    render(page, workit, &answer.task, if full { Depth::Full } else { Depth::Show })
                })
            }
            Self::List { query, tree: true, .. } => {
                let query = query.read(workit)?;
                let listing = workit.tree(&query)?;
                context.ui.warn_unreadable(&listing.unreadable);
                if ui.is_brief() {
                    return ui.json(&brief::tree(&listing));
                }
                ui.answer(workit, &listing, |page| {
                    list::tree(page, &listing, workit.now(), if_none_listed(&query));
                    Ok(())
                })
            }
            Self::List { query, .. } if ui.is_json && !ui.is_brief() => {
                let listing = workit.list_as_json(&query.read(workit)?)?;
                context.ui.warn_unreadable(&listing.unreadable);
                ui.json(&listing)
            }
            Self::List { query, .. } => {
                let query = query.read(workit)?;
                listed(workit.list(&query)?, if_none_listed(&query))
            }
            Self::Ready { query, .. } => listed(
                workit.ready(&query.read(workit)?)?,
                "No task is ready. `git workit list` shows what is claimed or waiting.",
            ),
            Self::Search { words, query } => {
                let words = words.into_iter().map(Text::read).collect::<Result<Vec<_>>>()?;
                let query = query.read(workit)?;
                let if_none = match query.all {
                    true => "No task matches.",
                    false => "No task matches. `--all` searches closed ones too.",
                };
                listed(workit.search(&words.join(" "), &query)?, if_none)
            }
        }
    }
}

fn if_none_listed(query: &Query) -> &'static str {
    match (query.is_narrow() || query.under.is_some(), query.all) {
        _ if query.waiting => "No task is waiting for a person.",
        (true, false) if query.statuses.is_empty() => {
            "No task fits. `--all` takes in closed ones too."
        }
        (true, _) => "No task fits.",
        (false, true) => {
            "No tasks. `git workit add TITLE` opens one, and `git workit fetch` brings the team's."
        }
        (false, false) => {
            "No tasks. `git workit add TITLE` opens one, `git workit fetch` brings the team's, and `--all` shows closed ones."
        }
    }
}

fn render(page: &mut Page, workit: &Workit, task: &Task, depth: Depth) -> Result<()> {
    TaskView { task, related: &workit.summaries(&related(task, depth))?, now: workit.now(), depth }
        .render(page);
    Ok(())
}

fn status(context: &Context, workit: &Workit, task: Option<String>) -> Result<ExitCode> {
    let mut status = workit.status()?;
    if task.is_some() {
        status.task = Some(workit.show(task.as_deref())?);
    }
    context.ui.warn_unreadable(&status.unreadable);
    if !status.lost.is_empty() {
        let (lost, fix) =
            (some_tasks(&status.lost, 5), "`git workit doctor --fix` brings the events back");
        context.ui.warn(format!("git deleted or rewound the ref of {lost}; {fix}"));
    }
    if context.ui.is_brief() {
        return context.ui.json(
            &json!({ "task": status.task.as_ref().map(brief::task), "unsynced": status.unsynced }),
        );
    }
    if context.ui.is_json {
        status.task = status.task.map(|task| task.abridge(SHOWN));
    }
    context.ui.answer(workit, &status, |page| {
        match &status.task {
            Some(task) => render(page, workit, task, Depth::Status)?,
            None => {
                let place = status
                    .key
                    .as_ref()
                    .and_then(|key| key.branch())
                    .map_or("in this checkout".into(), |branch| format!("on {branch}"));
                page.line([plain(format!("No task {place}."))]);
                workit.former_task()?.iter().for_each(|task| page.paragraph(PLAIN, former(task)));
                page.paragraph(
                    DIM,
                    "`git workit start TITLE` begins one, and `git workit claim --next` takes one.",
                );
            }
        }
        for (n, line) in footnotes(&status, workit).into_iter().enumerate() {
            if n == 0 {
                page.gap();
            }
            page.paragraph(WARN, line);
        }
        Ok(())
    })
}

fn footnotes(status: &CheckoutStatus, workit: &Workit) -> Vec<String> {
    let mut lines = Vec::new();
    if !status.others.is_empty() {
        lines.push(format!(
            "Also bound here: {}. `git workit adopt TASK --force` keeps one.",
            some_tasks(&status.others, 5)
        ));
    }
    if let Some(action) = &status.lock {
        let what = format!(
            "`{}` by {}, begun {}",
            shell_words::join(&action.command),
            action.holder,
            relative(action.since, workit.now())
        );
        lines.push(match action.state {
            ActionState::Running => format!("Locked for {what}."),
            _ => format!("Cut short (outcome_unknown): {what}."),
        });
    }
    if status.unimported > 0 {
        let top = workit.top().map(|top| top.to_string_lossy()).unwrap_or(".".into());
        lines.push(format!(
            "An older workit store here has {} to bring in: `git workit import workit {}`.",
            count(status.unimported, "task"),
            shell_words::quote(&top)
        ));
    }
    if status.has_remote && status.unsynced > 0 {
        lines.push(format!(
            "{} not synced; `git workit sync` publishes.",
            count(status.unsynced, "task")
        ));
    }
    lines
}
