//! Commands that say what happened, and what it calls for.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Subcommand;
use git_workit::text::headline;
use git_workit::{DateUse, Workit};
use serde_json::json;

use crate::cli::input::TaskArgs;
use crate::cli::{Context, Result};
use crate::render::page::{BOLD, ID, Overflow, plain, span};
use crate::render::task::SHOWN;
use crate::render::{brief, inbox, list, standing};

/// How many events `log --all` gives when it is told neither a number nor a time.
const RECENT_EVENTS: usize = 50;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what needs a person, and the command that deals with each thing
    Inbox {
        /// At most N rows; 0 is all
        #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
        limit: usize,
        /// Over all the repositories that workit.project lists in your global config
        #[arg(long)]
        all_projects: bool,
    },
    /// Show a task's events, or those of all tasks, oldest first
    Log {
        #[command(flatten)]
        task: TaskArgs,
        /// Those of all tasks: the newest 50, or all since a time
        #[arg(short, long, conflicts_with_all = ["named", "task"])]
        all: bool,
        /// Only those since this time, such as 12h, yesterday or 2027-03-04
        #[arg(long, value_name = "TIME")]
        since: Option<String>,
        /// Only the newest N
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show the task, decisions and evidence behind a line or a commit
    Why {
        /// FILE:LINE, or a revision
        place: String,
    },
    /// Take back your last command, or one event, by writing its opposite
    Undo {
        /// The event's id, or a prefix of it, as `log` shows
        event: Option<String>,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if let Self::Inbox { limit, all_projects: true } = self {
            return super::projects::inbox(context, Some(limit).filter(|&limit| limit > 0));
        }
        let (workit, ui) = (&context.open()?, &context.ui);
        match self {
            Self::Inbox { limit, .. } => {
                ui.warn_of_settings(workit);
                let found = workit.inbox(Some(limit).filter(|&limit| limit > 0))?;
                ui.warn_unreadable(&found.unreadable);
                if ui.is_brief() {
                    return ui.json(&brief::inbox(&found));
                }
                ui.answer(workit, &found, |page| {
                    inbox::inbox(page, &found, workit.now());
                    Ok(())
                })
            }
            Self::Log { task, all, since, limit } => {
                let since =
                    since.map(|text| workit.parse_date(&text, DateUse::Since)).transpose()?;
                let usual = Some(RECENT_EVENTS).filter(|_| all && since.is_none());
                let limit = limit.or(usual).filter(|&limit| limit > 0);
                if all {
                    return activity(context, workit, workit.activity(since, limit)?);
                }
                let events = workit.log_since(task.name(), since, limit)?;
                if ui.is_brief() {
                    return ui.json(&brief::log(&events));
                }
                ui.answer(workit, &BTreeMap::from([("events", &events)]), |page| {
                    list::log(page, &events, workit.now());
                    Ok(())
                })
            }
            Self::Why { place } => {
                let mut why = workit.why(&place)?;
                if ui.is_brief() {
                    return ui.json(&brief::why(&why));
                }
                why.tasks.iter_mut().for_each(|it| it.task = it.task.clone().abridge(SHOWN));
                ui.answer(workit, &why, |page| {
                    inbox::why(page, &why, workit.now());
                    Ok(())
                })
            }
            Self::Undo { event } => undo(context, workit, event.as_deref()),
        }
    }
}

fn activity(
    context: &Context,
    workit: &Workit,
    events: Vec<git_workit::Activity>,
) -> Result<ExitCode> {
    if context.ui.is_brief() {
        return context.ui.json(&brief::activity(&events));
    }
    context.ui.answer(workit, &BTreeMap::from([("events", &events)]), |page| {
        list::activity(page, &events, workit.now());
        Ok(())
    })
}

fn undo(context: &Context, workit: &Workit, event: Option<&str>) -> Result<ExitCode> {
    let report = workit.undo(event)?;
    if context.ui.is_brief() {
        let kinds = Vec::from_iter(report.undone.iter().map(|it| &it.kind));
        let tasks = Vec::from_iter(report.tasks.iter().map(brief::summary));
        return context.ui.json(&json!({ "undone": kinds, "tasks": tasks }));
    }
    context.ui.answer_briefly(&report, |page| {
        for task in &report.tasks {
            let title = format!(" {}, which is now ", headline(&task.title, 72));
            page.line([
                plain("Took back on "),
                span(ID, task.id.short()),
                plain(title),
                standing(task),
            ]);
            let events = report.undone.iter().filter(|it| it.task == task.id);
            let rows =
                events.map(|it| vec![span(BOLD, &it.kind), plain(headline(&it.description, 100))]);
            page.table("  ", rows.collect(), Overflow::Clip);
        }
    })
}
