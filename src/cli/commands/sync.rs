//! Commands about the store as a whole: making it, syncing it and erasing from it.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::{Code, Direction, SyncOptions, SyncReport, Workit};

use super::wrote;
use crate::cli::input::{TaskWriteArgs, WriteArgs};
use crate::cli::ui::Progress;
use crate::cli::{Context, Failure, Result};
use crate::render::page::{BAD, ID, Overflow, Page, WARN, plain, span};
use crate::render::{count, some_tasks};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Fetch, merge and push tasks
    Sync(SyncArgs),
    /// Fetch and merge tasks
    Fetch(SyncArgs),
    /// Push tasks
    Push(SyncArgs),
    /// Erase a task on every clone
    Delete {
        #[command(flatten)]
        task: TaskWriteArgs,
        /// Confirm; it cannot be undone
        #[arg(long)]
        yes: bool,
    },
    /// Erase one event's text and attachments on every clone
    Redact {
        /// The event's id, or a prefix of it, as `log` shows
        event: String,
        /// Confirm; it cannot be undone
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Keep tasks in a folder that is not under git
    Init {
        /// Make a private repository in .workit/, which moves into the real one after `git init`
        #[arg(long)]
        standalone: bool,
    },
}

#[derive(Args)]
pub struct SyncArgs {
    /// A remote's name, a URL or a bundle [default: workit.remote, the one synced with, main's]
    remote: Option<String>,
    /// Count what would happen, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workit = &match self {
            Self::Init { standalone: true } => {
                Workit::init_standalone(".", context.environment.clone())?
            }
            _ => context.open()?,
        };
        let say = |answer: serde_json::Value, line: String| {
            context.ui.answer_briefly(&answer, |page| page.line([plain(line)]))
        };
        match self {
            Self::Sync(args) => args.run(context, workit, Direction::Both),
            Self::Fetch(args) => args.run(context, workit, Direction::Fetch),
            Self::Push(args) => args.run(context, workit, Direction::Push),
            Self::Delete { yes: false, .. } | Self::Redact { yes: false, .. } => {
                Err(Failure::invalid(
                    "an erasure reaches every clone, and cannot be undone",
                    "add `--yes` to confirm it",
                ))
            }
            Self::Delete { task, .. } => {
                let task = workit.delete(&task.target())?;
                say(
                    serde_json::json!({ "deleted": task }),
                    format!("Deleted {}. `git workit sync` erases it elsewhere.", task.short()),
                )
            }
            Self::Redact { event, write, .. } => {
                wrote(context, "Redacted an event of", workit.redact(&write.target(), &event)?)
            }
            Self::Init { standalone } => {
                let line = if standalone {
                    "Tasks here are kept in .workit/."
                } else {
                    "There is nothing to set up."
                };
                say(
                    serde_json::json!({ "standalone": standalone }),
                    format!("{line} `git workit start TITLE` begins a task."),
                )
            }
        }
    }
}

impl SyncArgs {
    fn run(self, context: &Context, workit: &Workit, direction: Direction) -> Result<ExitCode> {
        // Our `pre-push` hook sets it.
        let code_url = std::env::var("WORKIT_CODE_URL").ok();
        let report = {
            let progress = Progress::new();
            let say = |line: &str| progress.say(line);
            let mut options = SyncOptions::default();
            (options.remote, options.direction, options.dry_run) =
                (self.remote, direction, self.dry_run);
            options.progress = Some(&say);
            options.code_url = code_url.clone();
            workit.sync(&options)?
        };
        for task in &report.erased {
            context.ui.warn(format!(
                "another clone deleted or redacted task {}; what it erased is gone here too",
                task.short()
            ));
        }
        let message = match (&report.archive.problem, report.rejected.len()) {
            (problem, 0) => problem.clone(),
            (_, rejected) => Some(format!("{} did not go through", count(rejected, "task"))),
        };
        let failure = message.map(|message| {
            Failure::new(
                Code::Partial,
                message,
                "the other tasks were synced; fix the problem above and sync again, or see `git workit doctor`",
            )
        });
        let problem = report.pull_requests.iter().flat_map(|it| &it.problems).next();
        let failure = failure.or(problem.map(|it| {
            Failure::new(Code::Partial, format!("the tasks are synced, and {it}"), it.hint.clone())
        }));
        context.ui.answer_or_fail(workit, &report, failure, |page| {
            let is_idle = report.fetched + report.merged + report.pushed == 0;
            if code_url.is_none() || !is_idle || !report.rejected.is_empty() {
                render(page, &report, self.dry_run);
            }
            Ok(())
        })
    }
}

fn render(page: &mut Page, report: &SyncReport, dry_run: bool) {
    let counts =
        [(report.fetched, "fetched"), (report.merged, "merged"), (report.pushed, "pushed")];
    let mut counts: Vec<_> = counts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, verb)| format!("{} {verb}", count(*n, "task")))
        .collect();
    let archive = &report.archive;
    counts.extend(
        (archive.archived > 0).then(|| format!("{} archived", count(archive.archived, "task"))),
    );
    counts.extend(archive.published.then(|| "archive published".into()));
    counts.extend(
        (archive.refs_removed > 0)
            .then(|| format!("{} removed", count(archive.refs_removed, "ref"))),
    );
    let pulls = report.pull_requests.clone().unwrap_or_default();
    let pages = [("opened", &pulls.opened), ("heard from", &pulls.heard), ("updated", &pulls.told)];
    let pages = Vec::from_iter(pages.into_iter().filter(|(_, tasks)| !tasks.is_empty()));
    counts.extend(
        pages.iter().map(|(verb, tasks)| format!("{} {verb}", count(tasks.len(), "pull request"))),
    );
    let dry = if dry_run { " (dry run)" } else { "" };
    if !counts.is_empty() {
        page.line([plain(format!("{}: {}{dry}", report.remote, counts.join(", ")))]);
    } else if report.rejected.is_empty() && archive.problem.is_none() && pulls.problems.is_empty() {
        page.line([plain(format!("{}: nothing to do{dry}", report.remote))]);
    }
    let destination = format!(" to {}", report.published_to.join(" and "));
    for (verb, tasks, end) in [
        ("fetched", &report.fetched_tasks, ""),
        ("merged", &report.merged_tasks, ""),
        ("pushed", &report.pushed_tasks, &destination),
    ] {
        if !tasks.is_empty() {
            page.line([plain(format!("  {verb} ")), span(ID, some_tasks(tasks, 10)), plain(end)]);
        }
    }
    for (verb, tasks) in pages {
        let tasks = some_tasks(&Vec::from_iter(tasks.iter().copied()), 10);
        page.line([plain(format!("  {verb} ")), span(ID, tasks)]);
    }
    let others = pulls.problems.iter().skip(usize::from(report.rejected.is_empty()));
    page.table("", others.map(|it| vec![span(BAD, "failed"), plain(it)]).collect(), Overflow::Wrap);
    let rows = report.rejected.iter().map(|rejection| {
        vec![span(BAD, "rejected"), span(ID, rejection.task), plain(&rejection.reason)]
    });
    page.table("", rows.collect(), Overflow::Wrap);
    let problem = archive.problem.iter().filter(|_| !report.rejected.is_empty());
    let notes = problem.chain(&report.advice).map(|line| vec![span(WARN, "note"), plain(line)]);
    page.table("", notes.collect(), Overflow::Wrap);
    if !report.conflicts.is_empty() {
        let tasks = some_tasks(&report.conflicts, 10);
        page.paragraph(
            WARN,
            format!("Edited on both sides: {tasks}. `git workit show TASK` has what lost."),
        );
    }
}
