//! Commands that move main, and clear away what has landed.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::{Land, LandStrategy, Revert, RevertReport, Workit};

use crate::cli::input::{Text, WriteArgs, one_of, optional};
use crate::cli::ui::Progress;
use crate::cli::{Context, Failure, Result};
use crate::render::task::SHOWN;
use crate::render::{brief, land, some_tasks};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Test the merge of branches with main, move main, and close their tasks
    Land(LandArgs),
    /// Submit the reverse of a task's landing; once that lands, the task is open again
    Revert {
        /// The task that has landed
        task: String,
        /// The reason, which becomes a finding on the task
        #[arg(long, value_name = "WHY", allow_hyphen_values = true)]
        why: Text,
        /// Fetch first, and push the submission, so that a teammate can land it
        #[arg(long)]
        push: bool,
    },
    /// Move a task's own commits onto its base's latest submission, or onto main
    Restack {
        /// The task [default: this checkout's branch]
        task: Option<String>,
        /// Move every worktree's branch whose base has changed, landed or been stopped
        #[arg(long, conflicts_with = "task")]
        all: bool,
    },
    /// As a reviewer, let a task land what it holds of another's work as its own
    Unlink {
        /// The task that it builds on
        base: String,
        /// The reason
        #[arg(long, value_name = "WHY", allow_hyphen_values = true)]
        why: Text,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Remove the worktrees and local branches that have landed
    Prune {
        /// Say what would be removed, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub struct LandArgs {
    /// What to land [default: this checkout's branch]
    #[arg(value_name = "BRANCH|TASK")]
    names: Vec<String>,
    /// Land every submitted task, the longest waiting first
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// How its commits become main's [default: workit.land.strategy, else merge]
    #[arg(long, value_parser = one_of::<LandStrategy>(&["merge", "squash", "rebase"]))]
    strategy: Option<LandStrategy>,
    /// Fetch first, and land on the remote's main
    #[arg(long)]
    push: bool,
    /// With pull requests: wait for the host's own checks
    #[arg(long, requires = "push", conflicts_with = "dry_run")]
    wait: bool,
    /// Ask the gate and try the merges, but run no check and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take one branch past its obstacles, and close it as limited; main's checks must still pass
    #[arg(long, value_name = "WHY", allow_hyphen_values = true, conflicts_with = "all")]
    waive: Option<Text>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workit = &context.open()?;
        match self {
            Self::Land(args) => args.run(context, workit),
            Self::Revert { task, why, push } => {
                let mut options = Revert::new(task, why.read()?);
                options.push = push;
                revert(context, workit.revert(&options)?)
            }
            Self::Restack { task, all } => {
                let mut report =
                    if all { workit.restack_all() } else { workit.restack(task.as_deref()) }?;
                let failure = report.failure.take().map(Failure::from);
                let is_whole = failure.is_none();
                context.ui.answer_or_fail(workit, &report, failure, |page| {
                    land::restacking(page, &report, is_whole);
                    Ok(())
                })
            }
            Self::Unlink { base, why, write } => super::wrote(
                context,
                "Unlinked",
                workit.unlink(&write.target(), &base, &why.read()?)?,
            ),
            Self::Prune { dry_run } => {
                let report = workit.prune(dry_run)?;
                context.ui.answer_briefly(&report, |page| land::pruning(page, &report, dry_run))
            }
        }
    }
}

fn revert(Context { ui, .. }: &Context, mut report: RevertReport) -> Result<ExitCode> {
    for it in &report.obstacles {
        ui.warn(format!("it cannot land yet: {}; {}", it.message, it.hint));
    }
    if !report.needed_by.is_empty() {
        ui.warn(format!("these need it, and stay on main: {}", some_tasks(&report.needed_by, 5)));
    }
    if ui.is_brief() {
        let task = report.task.as_ref().map(|it| brief::summary(it));
        return ui.json(&serde_json::json!({ "task": task, "reverted": report.reverted.id }));
    }
    report.task = report.task.map(|it| it.abridge(SHOWN));
    ui.answer_briefly(&report, |page| land::reverting(page, &report))
}

impl LandArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let ui = &context.ui;
        let progress = Progress::new();
        // A check may run for minutes, and a spinner that nobody turns would never appear.
        let say = |line: &str| if ui.is_json { progress.say(line) } else { ui.mention(line) };
        let mut options = Land::default();
        (options.names, options.all, options.strategy) = (self.names, self.all, self.strategy);
        (options.push, options.wait, options.dry_run) = (self.push, self.wait, self.dry_run);
        options.waive = optional(self.waive)?;
        options.progress = Some(&say);
        ui.warn_of_settings(workit);
        let mut report = workit.land(&options)?;
        drop(progress);
        report.warnings.iter().for_each(|warning| ui.warn(warning));
        let failure = report.verdict().err().map(Failure::from);
        if ui.is_brief() {
            return ui.answer_or_fail(workit, &brief::landing(&report), failure, |_| Ok(()));
        }
        ui.answer_or_fail(workit, &report, failure, |page| {
            land::landing(page, &report, self.dry_run);
            Ok(())
        })
    }
}
