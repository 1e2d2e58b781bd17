//! Commands for turns, decisions, findings, approvals and the checkout's lock.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use git_workit::{
    Action, EventId, Lock, NewDecision, NewFinding, NewTurn, Resolution, TurnEnd, TurnStatus,
    Workit,
};
use serde_json::json;

use super::made;
use crate::cli::input::{self, TaskArgs, TaskWriteArgs, Text, WriteArgs, one_of, optional};
use crate::cli::{Context, Result, terminal};
use crate::render::list;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Ask a person; the task waits until somebody answers with a note
    Ask {
        /// What you need to know
        #[arg(allow_hyphen_values = true)]
        question: Text,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Record a decision, or take one back
    Decide {
        /// What was decided
        #[arg(allow_hyphen_values = true, required_unless_present = "revoke")]
        text: Option<Text>,
        /// The reason
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        why: Option<Text>,
        /// The decision that this one replaces
        #[arg(long, value_name = "ID")]
        revoke: Option<String>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Record, list or resolve review findings
    #[command(subcommand)]
    Finding(Finding),
    /// Approve what a task's branch changes, as its reviewer
    Approve {
        #[command(flatten)]
        task: TaskWriteArgs,
        /// The commit that you have read [default: what this checkout last showed of it]
        #[arg(long, value_name = "COMMIT", conflicts_with = "revoke")]
        at: Option<String>,
        /// Take your approval back instead
        #[arg(long)]
        revoke: bool,
    },
    /// Record an agent's turns
    #[command(subcommand)]
    Turn(Turn),
    /// Hold this checkout for one outside action, such as a deploy
    Lock(LockArgs),
}

#[derive(Subcommand)]
pub enum Finding {
    /// Record a finding, which keeps the task from closing and its branch from landing
    Add {
        /// What was found
        #[arg(allow_hyphen_values = true)]
        text: Text,
        /// The file, and perhaps the line, that it is about
        #[arg(long, value_name = "FILE[:LINE]")]
        at: Option<String>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// List a task's findings; in a checkout with no task, all that are open
    List(TaskArgs),
    /// Say what became of a finding
    Resolve {
        /// The finding's id, or a prefix of it
        id: String,
        /// What became of it
        #[arg(long = "as", value_parser = one_of::<Resolution>(&["fixed", "dismissed", "deferred"]))]
        resolution: Resolution,
        /// The reason
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        why: Text,
        #[command(flatten)]
        write: WriteArgs,
    },
}

#[derive(Subcommand)]
pub enum Turn {
    /// Open a turn; an open one ends as interrupted
    Start {
        /// Your UUID for the turn, which makes a repeat write nothing
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
        /// The host's own id for the turn, which then is its ref
        #[arg(long, value_name = "ID")]
        native_id: Option<String>,
        /// What was asked
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        request: Option<Text>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// End the open turn
    Finish {
        /// How it ended
        #[arg(long, value_parser = one_of::<TurnStatus>(&["completed", "failed", "needs_input"]))]
        status: TurnStatus,
        /// The result, in a sentence
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        summary: Text,
        /// The turn that ends; required after an interrupted one
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
        #[command(flatten)]
        write: WriteArgs,
    },
}

#[derive(Args)]
pub struct LockArgs {
    /// Wait this long for another holder
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    wait: Option<Duration>,
    /// The program and its arguments
    #[arg(required = true, last = true)]
    command: Vec<String>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workit = &context.open()?;
        let short = |id: Option<EventId>| id.map(|id| id.short()).unwrap_or_default();
        let mut ids = json!({});
        let (verb, task) = match self {
            Self::Ask { question, write } => {
                ("Asked a question on".into(), workit.ask(&write.target(), &question.read()?)?)
            }
            Self::Decide { text, why, revoke, write } => {
                let mut decision = NewDecision::default();
                (decision.text, decision.why, decision.revokes) =
                    (optional(text)?, optional(why)?, revoke);
                let task = workit.decide(&write.target(), &decision)?;
                let newest = short(task.decisions.last().map(|decision| decision.id));
                if decision.text.is_some() {
                    ids["decision"] = newest.clone().into();
                }
                (
                    if decision.text.is_some() {
                        format!("Recorded decision {newest} on")
                    } else {
                        "Revoked a decision on".into()
                    },
                    task,
                )
            }
            Self::Approve { task, revoke: true, .. } => {
                ("Took back your approval of".into(), workit.revoke_approval(&task.target())?)
            }
            Self::Approve { task, at, .. } => {
                let task = match at {
                    Some(commit) => workit.approve_at(&task.target(), &commit)?,
                    None => workit.approve(&task.target())?,
                };
                let commit =
                    task.approvals.last().map_or("", |approval| approval.change.head.short());
                (format!("Approved commit {commit} of"), task)
            }
            Self::Finding(Finding::List(task)) => {
                let findings = workit.findings(task.name())?;
                return context.ui.answer(
                    workit,
                    &BTreeMap::from([("findings", &findings)]),
                    |page| {
                        list::findings(page, &findings);
                        Ok(())
                    },
                );
            }
            Self::Finding(Finding::Add { text, at, write }) => {
                let mut finding = NewFinding::new(text.read()?);
                finding.at = at;
                let target = write.target();
                let is_aimless = target.task.is_none() && workit.current_task()?.is_none();
                let task = workit.record_finding(&target, &finding)?;
                if is_aimless && task.closure.is_none() && task.claim.is_none() {
                    context.ui.warn("no task was named, so it is about this checkout; `-t BRANCH` puts a finding on another");
                }
                let newest = short(task.findings.last().map(|finding| finding.id));
                ids["finding"] = newest.clone().into();
                (format!("Recorded finding {newest} on"), task)
            }
            Self::Finding(Finding::Resolve { id, resolution, why, write }) => (
                format!("Resolved a finding as {resolution} on"),
                workit.resolve_finding(&write.target(), &id, resolution, &why.read()?)?,
            ),
            Self::Turn(Turn::Start { reference, native_id, request, write }) => {
                let mut turn = NewTurn::default();
                (turn.reference, turn.native_id, turn.request) =
                    (reference, native_id, optional(request)?);
                let task = workit.start_turn(&write.target(), &turn)?;
                let own =
                    task.turns.iter().rfind(|turn| turn.session == context.environment.session);
                let reference = own.map_or("", |turn| &turn.reference);
                ids["turn"] = reference.into();
                (format!("Started turn {reference} on"), task)
            }
            Self::Turn(Turn::Finish { status, summary, reference, write }) => {
                let mut end = TurnEnd::new(status, summary.read()?);
                end.reference = reference;
                ("Finished a turn on".into(), workit.finish_turn(&write.target(), &end)?)
            }
            Self::Lock(args) => return args.run(context, workit),
        };
        made(context, &verb, task, ids)
    }
}

impl LockArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let ui = &context.ui;
        let interrupted = terminal::catch_interrupts();
        let warn = |action: &Action| {
            ui.warn(format!(
                "`{}` by {} was cut short (outcome_unknown)",
                shell_words::join(&action.command),
                action.holder
            ));
        };
        let mut lock = Lock::default();
        (lock.command, lock.wait, lock.quiet_stdout) =
            (self.command, self.wait.unwrap_or_default(), ui.is_json);
        lock.cancel = Some(&interrupted);
        lock.on_abandoned = Some(&warn);
        let exit_code = workit.lock(&lock)?;
        ui.answer(workit, &json!({ "exit_code": exit_code }), |_| Ok(()))?;
        Ok(super::evidence::passed_on(exit_code))
    }
}
