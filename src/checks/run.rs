//! Running a check's command. It knows nothing of tasks.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::apart::keep_apart;
use super::tail::Tail;
use super::{Check, Imports};
use crate::Result;

use crate::git::git_dir_of;
use crate::model::EventId;
use crate::model::evidence::INTERRUPTED;
use crate::os::{Brand, Child, Ending, OrLog as _, Stream};
use crate::rules::Rules;
use crate::store::{Search, Store, Variables, Waiter};
use crate::tasks::cannot_run;

/// How far to look for `.env` files before a run. The whole checkout is searched after it.
const ENTRIES_BEFORE: usize = 2000;

/// A command that has ended.
pub struct Run {
    pub command: Vec<String>,
    pub exit_code: i32,
    pub summary: String,
    pub tail: Tail,
}

/// Where a command runs.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// A folder of the user's checkout.
    Here(&'a Path),
    /// The top of another checkout, and those of the user's. It gets no input.
    Elsewhere { top: &'a Path, checkouts: &'a [PathBuf], imports: Option<&'a Imports<'a>> },
}

/// One of the places that `workit.jobs` allows, if it sets a limit.
#[derive(Default)]
pub struct Job(Option<File>);

impl Job {
    pub fn wait_for_one(store: &Store, rules: &Rules, waiter: Waiter) -> Result<Self> {
        // A check that runs another would otherwise wait for itself.
        let Some(jobs) = rules.jobs()?.filter(|_| !store.environment().is_in_job) else {
            return Ok(Self(None));
        };
        let names: Vec<_> = (0..jobs).map(|n| format!("job-{n}")).collect();
        Ok(Self(Some(store.locks().take_any(&names, waiter)?)))
    }
}

impl Run {
    /// A pass for which nothing was run. `first` is the evidence of the run that it rests on.
    pub fn reused(command: &[String], first: Option<EventId>) -> Self {
        let first = first.map_or("an earlier run".into(), |id| id.short());
        Self { exit_code: 0, ..Self::failed(command, &format!("reused from {first}")) }
    }

    /// For a command that could not be run.
    pub fn failed(command: &[String], summary: &str) -> Self {
        Self {
            command: command.into(),
            exit_code: 127,
            summary: summary.into(),
            tail: Tail::default(),
        }
    }

    /// Makes a pass a failure.
    pub fn overrule(&mut self, why: &str) {
        (self.exit_code, self.summary) = (1, why.into());
    }

    pub fn has_passed(&self) -> bool {
        self.exit_code == 0
    }

    pub fn was_interrupted(&self) -> bool {
        self.exit_code == INTERRUPTED
    }
}

/// Runs `words`, which must not be empty, with the limits and listeners of `check`.
pub fn run(words: &[String], place: Place, job: &Job, check: &Check, store: &Store) -> Result<Run> {
    let environment = store.environment();
    environment.check_cancelled()?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.envs(job.0.as_ref().map(|_| ("WORKIT_JOB", "1")));
    let git_dir = match place {
        Place::Here(_) => Some(store.repo().git_dir.clone()),
        Place::Elsewhere { top, .. } => git_dir_of(top),
    };
    let port = git_dir.and_then(|it| store.port_of(&it).or_log("finding the checkout's ports"));
    command.envs(port.map(|port| ("WORKIT_PORT", port.to_string())));
    // A run checks many worktrees at once, and some suites have fixed names for temporary files.
    let temporary =
        environment.is_runner.then(|| tempfile::TempDir::with_prefix("check-").ok()).flatten();
    command.envs(temporary.iter().map(|dir| ("TMPDIR", dir.path())));
    match place {
        Place::Here(dir) if environment.is_runner => {
            keep_apart(&mut command, dir, &store.repo().tops()?)
        }
        // Outside the terminal's process group, it could not read the terminal anyway.
        Place::Here(dir) if environment.interactive => drop(command.current_dir(dir)),
        Place::Here(dir) => drop(command.current_dir(dir).stdin(Stdio::inherit())),
        Place::Elsewhere { top, checkouts, imports } => {
            keep_apart(&mut command, top, checkouts);
            imports.iter().for_each(|it| it.watch(&mut command));
        }
    }
    let child = Child {
        time_limit: check.timeout,
        cancel: check.cancel,
        cancellation: Some(environment.cancellation.clone()),
        detach: true,
        end_strays: Some(Brand::random()),
        ..Child::default()
    };
    let (Place::Here(dir) | Place::Elsewhere { top: dir, .. }) = place;
    // The command may remove a `.env` file, or make one, so they are read before and after it.
    let variables = Variables::of_process().and_around(dir, Search::Nearest(ENTRIES_BEFORE));
    let (started, mut tail) = (Instant::now(), Tail::default());
    let ending = child.run(command, &mut |stream, chunk| {
        if let Some(show) = if stream == Stream::Out { check.on_stdout } else { check.on_stderr } {
            show(chunk);
        }
        tail.push(stream, chunk);
    });
    let seconds = started.elapsed().as_secs_f64();
    let secrets =
        tail.secrets.insert(variables.and_around(dir, Search::Whole).secrets().with_command(words));
    let ending = ending.map_err(|error| cannot_run(&secrets.mask(&words[0]), &error))?;
    if matches!(ending, Ending::Cancelled) {
        // `Check::cancel` ends only this run, and this ends all that the caller is doing.
        environment.check_cancelled()?;
    }
    let exit_code = ending.exit_code();
    let summary = match ending {
        Ending::Exited(_) => format!("exit {exit_code} after {seconds:.1}s"),
        Ending::TimedOut => format!("timed out after {seconds:.1}s"),
        Ending::Cancelled => format!("interrupted after {seconds:.1}s"),
    };
    Ok(Run { command: words.into(), exit_code, summary, tail })
}
