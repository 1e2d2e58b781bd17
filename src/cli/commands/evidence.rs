//! Commands for requirements and evidence.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use git_workit::{Check, Code, KeptEvidence, Lack, Report, Task, Verdict, Workit};

use super::{TaskAnswer, mention_opening, wrote};
use crate::cli::input::{self, Text, WriteArgs, one_of};
use crate::cli::{Context, Failure, Result, terminal};
use crate::render::page::{BOLD, DIM, ID, Overflow, Page, plain, span};
use crate::render::task::SHOWN;
use crate::render::{own_verdict, relative};

const ATTACHMENT_BYTES: u64 = 16 << 20;
/// What a shell reports of Ctrl-C.
const INTERRUPTED: u8 = 130;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make closing need fresh passing evidence of a name
    Require {
        /// The names, such as tests
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
        /// Drop the requirement instead
        #[arg(long)]
        drop: bool,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Run a command and record its result as evidence
    Check(CheckArgs),
    /// Report evidence, or show what was kept of any
    #[command(subcommand)]
    Evidence(Evidence),
}

#[derive(Args)]
pub struct CheckArgs {
    /// The requirement that it speaks to [default: each workit.check.<name>, in turn]
    #[arg(long)]
    name: Option<String>,
    /// A file or folder that it covers, or :!PATH to leave one out (repeatable) [default: the task's scope, else main's for it, else everything]
    #[arg(long, value_name = "PATH")]
    scope: Vec<String>,
    /// End it and record a failure after this long [default: workit.checks.<name>.timeout]
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    timeout: Option<Duration>,
    /// Run nothing if this content has already passed, in any task or worktree
    #[arg(long)]
    reuse: bool,
    #[command(flatten)]
    write: WriteArgs,
    /// The program and its arguments, run with no shell [default: workit.check.<name>]
    #[arg(last = true, requires = "name")]
    command: Vec<String>,
}

#[derive(Subcommand)]
pub enum Evidence {
    /// Record a result that was not observed here; it is marked as reported
    Add {
        /// The requirement that it speaks to
        #[arg(long)]
        name: String,
        /// Whether it passed
        #[arg(long, value_parser = one_of::<Verdict>(&["passed", "failed"]))]
        result: Verdict,
        /// What was done and seen
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        summary: Text,
        /// Keep this file with it
        #[arg(long, value_name = "FILE")]
        attach: Option<PathBuf>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Show evidence with its kept output
    Show {
        /// The evidence's id, or a prefix of it
        id: String,
        /// Look only in this task
        #[arg(short, long)]
        task: Option<String>,
        /// Write the kept output, byte for byte, to this file
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

impl Command {
    pub fn is_write(&self) -> bool {
        !matches!(self, Self::Evidence(Evidence::Show { .. }))
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workit = &context.open()?;
        match self {
            Self::Require { names, drop, write } => {
                let (listed, names) =
                    (names.join(", "), Vec::from_iter(names.iter().map(String::as_str)));
                let (verb, task) = match drop {
                    false => (
                        format!("Required {listed} on"),
                        workit.require_all(&write.target(), &names)?,
                    ),
                    true => (
                        format!("Dropped {listed} from"),
                        workit.drop_requirements(&write.target(), &names)?,
                    ),
                };
                wrote(context, &verb, task)
            }
            Self::Check(args) => args.run(context, workit),
            Self::Evidence(Evidence::Add { name, result, summary, attach, write }) => {
                let mut report = Report::new(name, result, summary.read()?);
                report.attachment = attach
                    .map(|path| input::read_up_to(&path, "attachment", ATTACHMENT_BYTES))
                    .transpose()?;
                wrote(
                    context,
                    &format!("Reported {} as {result} on", report.name),
                    workit.report(&write.target(), &report)?,
                )
            }
            Self::Evidence(Evidence::Show { id, task, out }) => {
                let kept = workit.evidence(task.as_deref(), &id)?;
                if let Some(path) = &out {
                    let written = std::fs::write(path, kept.output.as_deref().unwrap_or_default());
                    written.map_err(|error| Failure::file("write", path, &error))?;
                }
                let output =
                    kept.output.as_deref().filter(|_| out.is_none()).map(String::from_utf8_lossy);
                let answer = serde_json::json!({ "task": kept.task, "evidence": kept.evidence, "output": output });
                context.ui.answer(workit, &answer, |page| {
                    show(page, workit, &kept, output.as_deref());
                    Ok(())
                })
            }
        }
    }
}

fn show(page: &mut Page, workit: &Workit, kept: &KeptEvidence, output: Option<&str>) {
    let evidence = &kept.evidence;
    let (mark, words) = own_verdict(evidence);
    page.line([
        mark,
        span(ID, format!(" {} ", evidence.id.short())),
        span(BOLD, &evidence.name),
        plain(format!(" {words}")),
    ]);
    let fields = [
        ("Task", kept.task.short()),
        ("Command", shell_words::join(&evidence.command)),
        ("Summary", evidence.summary.clone()),
        ("Scope", evidence.scope.join(", ")),
        ("Commit", evidence.head.as_ref().map(|head| head.short().to_owned()).unwrap_or_default()),
        ("Recorded", format!("{} by {}", relative(evidence.at, workit.now()), evidence.actor)),
    ];
    let rows = fields
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| vec![span(DIM, name), plain(text)]);
    page.table("", rows.collect(), Overflow::Wrap);
    match output {
        Some(output) if output.contains('\0') => {
            page.line([span(DIM, "The attachment is not text; `--out FILE` saves it.")])
        }
        Some(output) => {
            page.gap();
            // A test runner's colours would only be noise once they are spelled out.
            output.lines().for_each(|line| page.line([plain(anstream::adapter::strip_str(line))]));
        }
        None => {}
    }
}

impl CheckArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let (ui, mut target) = (&context.ui, self.write.target());
        let names = self.name.map_or_else(|| workit.configured_checks(), |name| Ok(vec![name]))?;
        if names.len() > 1 && (target.expect.is_some() || target.event_id.is_some()) {
            return Err(Failure::invalid(
                "`--expect` and `--event-id` are for one check",
                "give `--name`",
            ));
        }
        let interrupted = terminal::catch_interrupts();
        let to_stderr = |bytes: &[u8]| drop(io::stderr().write_all(bytes));
        let to_stdout =
            |bytes: &[u8]| drop(io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()));
        let mention = |line: &str| ui.mention(line);
        let mut check = Check::default();
        check.reuse = self.reuse;
        check.progress = Some(&mention);
        (check.command, check.scope, check.timeout) = (self.command, self.scope, self.timeout);
        check.cancel = Some(&interrupted);
        check.on_stdout = Some(if ui.is_json { &to_stderr } else { &to_stdout });
        check.on_stderr = Some(&to_stderr);

        let (mut last, mut outcome) = (None, Ok(0));
        let mut failed = Vec::new();
        for name in names {
            check.name = name;
            let result = match workit.check(&target, &check) {
                Err(error) if error.code() == Code::Cancelled => {
                    ui.fail(&error.into());
                    return Ok(INTERRUPTED.into());
                }
                result => result,
            };
            if let Ok(checked) = &result {
                tell_result(context, &checked.task, &check.name)?;
                // A check may switch branches, and the rest still belong to this task.
                target.task = Some(checked.task.id.to_string());
                last = Some(checked.task.clone());
                failed.extend((checked.exit_code != 0).then(|| check.name.clone()));
            }
            match result {
                _ if matches!(outcome, Ok(0)) => outcome = result.map(|checked| checked.exit_code),
                Err(error) => ui.warn(error),
                Ok(_) => {}
            }
        }
        let exit_code = outcome?;
        let task = last.ok_or_else(|| {
            Failure::invalid(
                "no check is configured",
                "run `git workit check --name NAME -- COMMAND`, or set `workit.check.<name>`",
            )
        })?;
        if ui.is_brief() {
            ui.json(&crate::render::brief::written(
                &task,
                serde_json::json!({ "exit_code": exit_code, "failed": failed }),
            ))?;
        } else {
            ui.answer_briefly(&TaskAnswer { task: task.abridge(SHOWN) }, |_| {})?;
        }
        Ok(passed_on(exit_code))
    }
}

fn tell_result(context: &Context, task: &Task, name: &str) -> Result<()> {
    mention_opening(context, task);
    let evidence = task.evidence.iter().rfind(|evidence| evidence.name == name);
    if task.lack(name) == Some(Lack::OtherCommand) {
        context.ui.warn(format!("only the command in workit.check.{name} meets the requirement"));
    } else if let Some(shortfall) = evidence.and_then(|evidence| evidence.shortfall) {
        context.ui.warn(format!("this run will not count by main's rules: {name} {shortfall}; `git workit review HEAD` says what does"));
    }
    if let Some(evidence) = evidence.filter(|_| !context.ui.is_json) {
        let (mark, words) = own_verdict(evidence);
        let detail = format!(
            " ({}; evidence {} on {})",
            evidence.summary,
            evidence.id.short(),
            task.id.short()
        );
        let line = [mark, plain(format!(" {name} {words}")), span(DIM, detail)];
        context.ui.answer_briefly(&(), |page| page.line(line))?;
    }
    Ok(())
}

/// A child's exit code as our own.
pub fn passed_on(exit_code: i32) -> ExitCode {
    u8::try_from(exit_code).unwrap_or(1).into()
}
