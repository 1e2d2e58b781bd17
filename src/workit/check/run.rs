//! Running a check's command. It knows nothing of tasks.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use super::Check;
use super::tail::Tail;
use crate::environment::Environment;
use crate::os::{Child, Ending, Stream};
use crate::{Error, Result};

/// A command that has ended.
pub struct Run {
    pub command: Vec<String>,
    pub exit_code: i32,
    pub summary: String,
    pub tail: Tail,
}

/// Runs `words`, which must not be empty, in `dir`, with the limits and listeners of `check`.
pub fn run(words: &[String], dir: &Path, check: &Check, environment: &Environment) -> Result<Run> {
    environment.check_cancelled()?;
    let mut command = Command::new(&words[0]);
    // Outside the terminal's process group, it could not read the terminal anyway.
    let stdin = if environment.interactive { Stdio::null() } else { Stdio::inherit() };
    command
        .args(&words[1..])
        .current_dir(dir)
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = Child {
        time_limit: check.timeout,
        cancel: check.cancel,
        cancellation: Some(environment.cancellation.clone()),
        detach: true,
        end_strays: true,
        ..Child::default()
    };
    let (started, mut tail) = (Instant::now(), Tail::default());
    let ending = child.run(command, &mut |stream, chunk| {
        if let Some(show) = if stream == Stream::Out { check.on_stdout } else { check.on_stderr } {
            show(chunk);
        }
        tail.push(stream, chunk);
    });
    let seconds = started.elapsed().as_secs_f64();
    let ending = ending.map_err(|error| cannot_run(&words[0], &error))?;
    if matches!(ending, Ending::Cancelled) {
        // `Check::cancel` fails the check, but this cancellation leaves no result at all.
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

pub fn cannot_run(program: &str, error: &std::io::Error) -> Error {
    Error::invalid(
        format!("cannot run {program}: {error}"),
        "the command runs with no shell; for pipes or variables use `sh -c '...'`",
    )
}
