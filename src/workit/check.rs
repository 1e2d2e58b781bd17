//! Evidence: running a check, reporting one, and reading back what was kept.

use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::Workit;
use super::write::{Fallback, Subject, Target, check_writable};
use crate::error::Fault;
use crate::git::View;
use crate::model::evidence::{Evidence, Recorded, Verdict};
use crate::model::{CommitId, Task, TaskId, limits, secrets};
use crate::os::{Child, Ending, Stream};
use crate::review::FreshnessChecker;
use crate::store::{Attachment, Draft, LogBuilder};
use crate::{Error, Result};

/// How much of the end of a check's output is kept.
const TAIL_BYTES: usize = 64 << 10;
const OUTPUT: &str = "output";

type Sink<'a> = &'a dyn Fn(&[u8]);

/// A check to run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Check<'a> {
    /// The requirement that it speaks to.
    pub name: String,
    /// The program and its arguments. The default is `workit.check.<name>`.
    pub command: Vec<String>,
    /// The files and folders that it covers. The default is the task's scope.
    pub scope: Vec<String>,
    /// After this long it is ended, and fails.
    pub timeout: Option<Duration>,
    /// Once this is set it is ended, and fails.
    pub cancel: Option<&'a AtomicBool>,
    /// Given its standard output as it comes.
    pub on_stdout: Option<Sink<'a>>,
    /// Given its standard error as it comes.
    pub on_stderr: Option<Sink<'a>>,
}

/// A check that was run and recorded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The task, with the new evidence.
    pub task: Task,
    /// The command's exit code: 124 if it ran out of time, 130 if it was cancelled.
    pub exit_code: i32,
}

/// Evidence that was not observed here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The requirement that it speaks to.
    pub name: String,
    /// Whether it passed.
    pub result: Verdict,
    /// What was done and seen.
    pub summary: String,
    /// A file to keep with it. If it is text, its secrets are masked.
    pub attachment: Option<Vec<u8>>,
}

impl Report {
    /// A report with no attachment.
    pub fn new(name: impl Into<String>, result: Verdict, summary: impl Into<String>) -> Self {
        Self { name: name.into(), result, summary: summary.into(), attachment: None }
    }
}

/// Evidence with what was kept of its output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeptEvidence {
    /// The task that holds it.
    pub task: TaskId,
    /// The evidence, judged.
    pub evidence: Evidence,
    /// The end of a check's output, or a report's attachment.
    #[serde(skip)]
    pub output: Option<Vec<u8>>,
}

/// Where new evidence will go, settled before a command gets the chance to switch branches.
struct Destination {
    target: Target,
    scope: Vec<String>,
}

impl Workit {
    /// Runs a command, with no shell and in a process group of its own, and records the result
    /// with a fingerprint of the content that it ran on.
    ///
    /// ```
    /// use git_workit::{Check, Close, Code, Freshness, Target};
    ///
    /// # let (workit, sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let here = Target::current();
    /// workit.require(&here, "greets")?;
    /// let mut check = Check::default();
    /// check.name = "greets".into();
    /// check.command = ["grep", "hello", "README"].map(String::from).into();
    /// assert_eq!(workit.check(&here, &check)?.exit_code, 0);
    ///
    /// sh("echo goodbye > README");
    /// assert_eq!(workit.show(None)?.evidence[0].freshness, Freshness::Stale);
    /// let refused = workit.close(&here, &Close::default()).unwrap_err();
    /// assert_eq!(refused.code(), Code::RequirementsUnmet);
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn check(&self, target: &Target, check: &Check) -> Result<Checked> {
        let target = &target.writing(&["evidence"]);
        let top = self.top().ok_or(Fault::NoWorktree("check"))?;
        limits::check_name("name", &check.name)?;
        let configured = self.store.settings().check_command(&check.name)?;
        let words = Some(&check.command).filter(|words| !words.is_empty()).or(configured.as_ref());
        let Some(words) = words else {
            let known = self.configured_checks()?.join(", ");
            let known = if known.is_empty() { known } else { format!(", only for {known}") };
            return Err(Error::invalid(
                format!("there is no command for {:?}{known}", check.name),
                "give one after `--`, or set `workit.check.<name>`",
            ));
        };
        if let Some(task) = self.store.index(|index| self.earlier_attempt(index, target))? {
            let task = self.show(Some(&task.to_string()))?;
            let earlier =
                task.evidence.iter().find(|evidence| Some(evidence.id) == target.event_id);
            let exit_code = earlier.map_or(1, |evidence| {
                evidence.exit_code.unwrap_or(i32::from(evidence.result != Verdict::Passed))
            });
            return Ok(Checked { task, exit_code });
        }
        let Destination { target, scope } = self.destination(target, &check.scope)?;
        let (interpretation, scanner, source) =
            (self.repo().interpretation()?, self.repo().scanner()?, self.source_here()?);
        let checker = FreshnessChecker::new(
            View::new(&self.repo().objects, &interpretation),
            &scanner,
            source.clone(),
        );
        // Evidence about nothing would stay fresh for ever.
        if checker.read(&scope)?.content.files.is_empty() && !scope.is_empty() {
            return Err(Error::invalid(
                format!("git sees no file in the scope {}", scope.join(", ")),
                "give `--scope` a path that exists and is not ignored",
            ));
        }

        // The team's command means the same from any folder.
        let run = run(
            words,
            if Some(words) == configured.as_ref() { top } else { &self.dir },
            check,
            self.environment().interactive,
        )?;
        let recorded = Recorded {
            observed: true,
            command: secrets::mask_arguments(words),
            exit_code: Some(run.exit_code),
            head: source.head.map(CommitId::new),
            // The result is worth keeping even if the command left the checkout unreadable.
            content: checker.fingerprint_after_run(&scope).ok().map(Box::new),
            scope,
            ..Recorded::reported(
                &check.name,
                if run.exit_code == 0 { Verdict::Passed } else { Verdict::Failed },
                &run.summary,
            )
        };
        let output = Some(secrets::mask_bytes(&run.tail)).filter(|tail| !tail.is_empty());
        Ok(Checked { task: self.record(&target, recorded, output)?, exit_code: run.exit_code })
    }

    /// The names that `workit.check.<name>` gives a command, sorted.
    pub fn configured_checks(&self) -> Result<Vec<String>> {
        self.store.settings().configured_checks()
    }

    /// Records evidence that was reported, not observed. It goes stale like any other.
    pub fn report(&self, target: &Target, report: &Report) -> Result<Task> {
        let target = &target.writing(&["evidence"]);
        limits::check_present("summary", &report.summary)?;
        limits::check_bytes(
            "attachment",
            report.attachment.as_ref().map_or(0, Vec::len),
            limits::ATTACHMENT_BYTES,
        )?;
        if let Some(task) = self.store.index(|index| self.earlier_attempt(index, target))? {
            return self.show(Some(&task.to_string()));
        }
        let Destination { target, scope } = self.destination(target, &[])?;
        let (scanner, source) = (self.repo().scanner()?, self.source_here()?);
        let content = self.repo().interpreted(|view| {
            FreshnessChecker::new(view, &scanner, source.clone()).fingerprint(&scope)
        })?;
        let recorded = Recorded {
            head: source.head.map(CommitId::new),
            content: Some(Box::new(content)),
            scope,
            ..Recorded::reported(&report.name, report.result, &secrets::mask(&report.summary))
        };
        let mask_text = |file: &Vec<u8>| {
            if file.contains(&0) { file.clone() } else { secrets::mask_bytes(file) }
        };
        self.record(&target, recorded, report.attachment.as_ref().map(mask_text))
    }

    /// Fails now for every reason that would make the write fail later.
    fn destination(&self, target: &Target, scope: &[String]) -> Result<Destination> {
        self.repo().check_writable()?;
        let checkout = self.transaction()?.checkout;
        let task = self.store.index(|index| {
            match self.subject(index, &checkout, target.task.as_deref(), Fallback::Create)? {
                Subject::Existing(task) => index.load(task).map(Some),
                _ => Ok(None),
            }
        })?;
        let Some(task) = task else {
            super::write::check_revision(None, target)?;
            return Ok(Destination { target: target.clone(), scope: self.scope_paths(scope)? });
        };
        let log = LogBuilder::on(&self.repo().objects, task);
        check_writable(&log, target)?;
        let scope =
            if scope.is_empty() { log.state.record.scope } else { self.scope_paths(scope)? };
        let mut target = target.clone();
        target.task = Some(log.task.to_string());
        Ok(Destination { target, scope })
    }

    fn record(&self, target: &Target, recorded: Recorded, output: Option<Vec<u8>>) -> Result<Task> {
        let attachment = output.map(|content| Attachment { name: OUTPUT.into(), content });
        let draft = Draft { change: recorded.into(), attachment };
        self.write(target, Fallback::Create, |_| Ok(vec![draft.clone()]))
    }

    /// The evidence whose id begins with `id`, in `task` or in any.
    pub fn evidence(&self, task: Option<&str>, id: &str) -> Result<KeptEvidence> {
        let (task, event) = self.store.index(|index| {
            let task = task.map(|name| self.store.lookup(index).task(name)).transpose()?;
            self.store.lookup(index).event(task, id)
        })?;
        let name = task.to_string();
        let evidence =
            self.show(Some(&name))?.evidence.into_iter().find(|evidence| evidence.id == event);
        let output = self.with_log(Some(&name), |view, log| {
            let attachments =
                log.graph.find(event).map(|(node, _)| log.attachments(view, node)).transpose()?;
            Ok(attachments.unwrap_or_default().pop().map(|file| file.content))
        })?;
        Ok(KeptEvidence {
            task,
            evidence: evidence.ok_or_else(|| Error::unknown("evidence", id))?,
            output,
        })
    }
}

struct Run {
    exit_code: i32,
    summary: String,
    tail: Vec<u8>,
}

fn run(
    words: &[String],
    dir: &std::path::Path,
    check: &Check,
    is_at_terminal: bool,
) -> Result<Run> {
    let mut command = Command::new(&words[0]);
    // Outside the terminal's process group, it could not read the terminal anyway.
    let stdin = if is_at_terminal { Stdio::null() } else { Stdio::inherit() };
    command
        .args(&words[1..])
        .current_dir(dir)
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = Child {
        time_limit: check.timeout,
        cancel: check.cancel,
        detach: true,
        end_strays: true,
        ..Child::default()
    };
    let (started, mut tail, mut is_cut) = (Instant::now(), Vec::new(), false);
    let ending = child.run(command, &mut |stream, chunk| {
        if let Some(show) = if stream == Stream::Out { check.on_stdout } else { check.on_stderr } {
            show(chunk);
        }
        tail.extend_from_slice(chunk);
        is_cut |= tail.len() > TAIL_BYTES;
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    });
    // Half of a secret has no shape to be masked by, so the part of a word at the cut goes too.
    if is_cut
        && let Some(end) = tail
            .iter()
            .position(|&byte| byte == b'\n')
            .filter(|&end| end < 4096)
            .or_else(|| tail.iter().position(u8::is_ascii_whitespace))
    {
        tail.drain(..=end);
    }
    let seconds = started.elapsed().as_secs_f64();
    let ending = ending.map_err(|error| cannot_run(&words[0], &error))?;
    let exit_code = ending.exit_code();
    let summary = match ending {
        Ending::Exited(_) => format!("exit {exit_code} after {seconds:.1}s"),
        Ending::TimedOut => format!("timed out after {seconds:.1}s"),
        Ending::Cancelled => format!("interrupted after {seconds:.1}s"),
    };
    Ok(Run { exit_code, summary, tail })
}

pub(super) fn cannot_run(program: &str, error: &std::io::Error) -> Error {
    Error::invalid(
        format!("cannot run {program}: {error}"),
        "the command runs with no shell; for pipes or variables use `sh -c '...'`",
    )
}
