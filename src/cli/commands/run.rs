//! Leaving agents on a plan, and reading what came of it.

use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use git_workit::{Code, DateUse, RecapOptions, RunEvent, RunOptions, RunStatus, Workit};

use super::review::Format;
use crate::cli::live::Live;
use crate::cli::{Context, Result, input, terminal};
use crate::render::{markdown, run};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start agents on the ready tasks, and check, submit and land what they do
    Run(RunArgs),
    /// Show what has landed lately, what is stuck and why, and what it cost
    Report {
        /// Since this time, such as 12h or yesterday [default: 24h]
        #[arg(long, value_name = "TIME")]
        since: Option<String>,
        /// Only the tasks below this one
        #[arg(long, value_name = "TASK")]
        under: Option<String>,
        /// Write it for a terminal, or for a comment or a chat
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

#[derive(Args)]
pub struct RunArgs {
    /// claude, codex, gemini, copilot, opencode, or one of your own [default: workit.run.agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How many agents run at once
    #[arg(short, long, value_name = "N", default_value_t = RunOptions::default().jobs)]
    jobs: usize,
    /// Only the tasks below this one
    #[arg(long, value_name = "TASK")]
    under: Option<String>,
    /// Only the tasks with this label (repeatable)
    #[arg(short, long)]
    label: Vec<String>,
    /// Work with the remote: sync, claim there, push branches, and land there
    #[arg(long)]
    push: bool,
    /// Stop at submitted
    #[arg(long)]
    no_land: bool,
    /// A second agent that reads each submission, and approves it or adds findings
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// How often an agent is started on a task before a person is needed
    #[arg(long, value_name = "N", default_value_t = RunOptions::default().attempts)]
    attempts: usize,
    /// The limit for each start [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = input::duration)]
    timeout: Option<Duration>,
    /// The limit for the whole run
    #[arg(long = "for", value_name = "TIME", value_parser = input::duration)]
    time_limit: Option<Duration>,
    /// The most that the whole run may cost, in US dollars
    #[arg(long, value_name = "USD")]
    budget: Option<f64>,
    /// Switch the host's own permission checks off
    #[arg(long)]
    allow_all: bool,
    /// Wait for new tasks and answers instead of ending
    #[arg(long)]
    watch: bool,
    /// Print the tasks in order, and the agent's command, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (since, under, format) = match self {
            Self::Run(args) => return args.run(context),
            Self::Report { since, under, format } => (since, under, format),
        };
        let (workit, ui, mut options) = (&context.open()?, &context.ui, RecapOptions::default());
        options.since = since.map(|text| workit.parse_date(&text, DateUse::Since)).transpose()?;
        options.under = under;
        let recap = workit.recap(&options)?;
        if format == Format::Markdown && !ui.is_json {
            return ui.print(markdown::recap(&recap).as_bytes());
        }
        ui.answer(workit, &recap, |page| {
            run::recap(page, &recap);
            Ok(())
        })
    }
}

impl RunArgs {
    fn run(self, context: &Context) -> Result<ExitCode> {
        let (ui, live) = (&context.ui, Live::new(&context.ui));
        let on_event = |event: &RunEvent| live.tell(event);
        let on_status = |status: &RunStatus| live.show(status);
        let mut options = RunOptions::default();
        (options.agent, options.reviewer, options.jobs) = (self.agent, self.reviewer, self.jobs);
        (options.under, options.labels) = (self.under, self.label);
        (options.push, options.no_land, options.watch) = (self.push, self.no_land, self.watch);
        (options.attempts, options.allow_all) = (self.attempts, self.allow_all);
        options.timeout = self.timeout.unwrap_or(options.timeout);
        (options.time_limit, options.budget_usd) = (self.time_limit, self.budget);
        if self.dry_run {
            let plan = context.open()?.plan_run(&options)?;
            return ui.answer_briefly(&plan, |page| run::plan(page, &plan));
        }
        options.on_event = Some(&on_event);
        options.on_status = live.is_drawn().then_some(&on_status);
        let mut environment = context.environment.clone();
        environment.cancellation = terminal::catch_first_interrupt().into();
        let workit = Workit::open_with(".", environment)?;
        ui.warn_of_settings(&workit);
        let outcome = workit.run(&options);
        live.clear();
        let outcome = outcome?;
        if let Some(stop) = outcome.stop.as_ref().filter(|_| ui.is_json) {
            ui.warn(format!("the run stopped early: {}", stop.message));
        }
        let printed = ui.answer_briefly(&outcome, |page| run::outcome(page, &outcome))?;
        Ok(if outcome.is_complete() { printed } else { Code::RequirementsUnmet.exit_code().into() })
    }
}
