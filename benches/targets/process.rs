//! A command line that can be run many times, in a cleared environment.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

#[derive(Clone)]
pub struct Process {
    program: PathBuf,
    arguments: Vec<OsString>,
    dir: PathBuf,
    home: PathBuf,
    stdin: Option<PathBuf>,
}

impl Process {
    pub fn new(program: &Path, dir: &Path, home: &Path) -> Self {
        let (program, dir, home) = (program.into(), dir.into(), home.into());
        Self { program, arguments: Vec::new(), dir, home, stdin: None }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn args(self, arguments: &[&str]) -> Self {
        arguments.iter().fold(self, Self::arg)
    }

    pub fn stdin(self, file: &Path) -> Self {
        Self { stdin: Some(file.into()), ..self }
    }

    /// This command line as the last arguments of `wrapper`.
    pub fn under(&self, wrapper: &Path, options: &[&OsStr]) -> Self {
        let mut arguments: Vec<OsString> = options.iter().map(OsString::from).collect();
        arguments.push(self.program.clone().into());
        arguments.extend_from_slice(&self.arguments);
        Self { program: wrapper.into(), arguments, ..self.clone() }
    }

    /// Returns the standard output, or an error that quotes what the command said.
    pub fn run(&self) -> Result<Vec<u8>> {
        let stdin = match &self.stdin {
            Some(file) => File::open(file)?.into(),
            None => Stdio::null(),
        };
        let output = Command::new(&self.program)
            .args(&self.arguments)
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            // Into a pipe git flushes every record, which would slow the baselines.
            .env("GIT_FLUSH", "0")
            .stdin(stdin)
            .output()
            .map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = if output.stderr.is_empty() { output.stdout } else { output.stderr };
        Err(format!("{}: {}", output.status, String::from_utf8_lossy(&said)).into())
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8(self.run()?)?.trim_end().into())
    }
}

/// Searches the `PATH` once, so that no timed run pays for it.
pub fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|dir| dir.join(program)).find(|file| file.is_file())
}
