//! The one place where git is started. Only this layer can make a command of a [`Runner`].

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;

use super::{ByteSlice, Error, IoContext, Overrides, Result};
use crate::os::{self, Cancellation, Child, Ending, OrLog as _, Stream};

/// No local command may take longer.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Hooks export these, and each would aim a command at something other than what we name.
const CLEARED: &[&str] = &[
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_REFERENCE_BACKEND",
    "GIT_CONFIG",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_DIFF_OPTS",
];

/// Has a git that `command` starts find the repository by its folder alone.
pub fn forget_checkout(command: &mut Command) {
    for name in CLEARED {
        command.env_remove(name);
    }
}

/// The hooks that our commands could set off.
const HOOK_EVENTS: [&str; 4] =
    ["post-index-change", "pre-auto-gc", "pre-push", "reference-transaction"];

/// Starts the user's git on one checkout.
#[derive(Clone, Debug)]
pub struct Runner {
    dir: PathBuf,
    options: Vec<String>,
    variables: Vec<(OsString, OsString)>,
    cancellation: Option<Cancellation>,
    /// The names of the hooks that are defined in the settings.
    hooks: Vec<String>,
}

impl Runner {
    /// For commands that need no repository.
    pub(super) fn outside(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            options: Vec::new(),
            // Some failures are told apart by their English wording.
            variables: vec![
                ("LANGUAGE".into(), "en".into()),
                ("GIT_OPTIONAL_LOCKS".into(), "0".into()),
            ],
            cancellation: None,
            hooks: Vec::new(),
        }
    }

    /// With no variable of ours either.
    pub(super) fn of_user(dir: &Path) -> Self {
        Self { variables: Vec::new(), ..Self::outside(dir) }
    }

    /// Adds no setting of ours to the user's.
    pub(super) fn at(git_dir: &Path, work_dir: Option<&Path>) -> Self {
        Self::outside(work_dir.unwrap_or(git_dir)).variable("GIT_DIR", git_dir)
    }

    pub(super) fn new(
        git_dir: &Path,
        work_dir: Option<&Path>,
        overrides: &Overrides,
        fsync: bool,
    ) -> Self {
        let mut runner = Self::at(git_dir, work_dir)
            .config("advice.graftFileDeprecated=false")
            // By default git syncs neither loose objects nor refs.
            .config(if fsync { "core.fsync=objects,reference" } else { "core.fsync=none" });
        if let Some(base) = &overrides.replace_ref_base {
            runner = runner.variable("GIT_REPLACE_REF_BASE", base);
        }
        if let Some(file) = overrides
            .graft_file
            .as_ref()
            .and_then(|file| std::path::absolute(file).or_log("finding the graft file"))
        {
            runner = runner.variable("GIT_GRAFT_FILE", file);
        }
        if overrides.no_replace_objects { runner.without_replacements() } else { runner }
    }

    pub(super) fn cancelled_by(self, cancellation: &Cancellation) -> Self {
        Self { cancellation: Some(cancellation.clone()), ..self }
    }

    fn without_replacements(self) -> Self {
        // On 2.39 the setting beats the variable.
        self.variable("GIT_NO_REPLACE_OBJECTS", "1").config("core.useReplaceRefs=false")
    }

    /// Sees history as it is stored and transferred.
    pub(super) fn raw(self) -> Self {
        self.without_replacements()
            .variable("GIT_GRAFT_FILE", Path::new(os::NOWHERE).join("grafts"))
    }

    pub(super) fn knowing_hooks(self, hooks: Vec<String>) -> Self {
        Self { hooks, ..self }
    }

    /// Switches off the hooks in the hooks folder, and those in the settings. The latter go both by
    /// event and by name, since the first gits that have them know only the names.
    pub(super) fn without_hooks(mut self) -> Self {
        let names = std::mem::take(&mut self.hooks);
        for name in HOOK_EVENTS.into_iter().chain(names.iter().map(String::as_str)) {
            // Unlike `-c`, this takes a name with `=` in it.
            self.options.push(format!("--config-env=hook.{name}.enabled=HOOK_IS_ENABLED"));
        }
        self.variable("HOOK_IS_ENABLED", "false").config(format!("core.hooksPath={}", os::NOWHERE))
    }

    /// Addresses another worktree, by name: left to discovery, one that lost its `.git` file
    /// would answer as the checkout around it.
    pub(super) fn in_worktree(mut self, git_dir: &Path, top: &Path) -> Self {
        self.dir = top.into();
        self.variable("GIT_DIR", git_dir).variable("GIT_WORK_TREE", top)
    }

    pub(super) fn storing_in(self, objects: &Path) -> Self {
        // Deflating a merged file takes longer than merging it.
        let runner = self.config("core.fsync=none").config("core.looseCompression=0");
        runner.variable("GIT_OBJECT_DIRECTORY", objects)
    }

    pub(super) fn also_reading(self, objects: &Path) -> Self {
        self.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects)
    }

    pub(super) fn config(mut self, setting: impl Into<String>) -> Self {
        self.options.extend(["-c".into(), setting.into()]);
        self
    }

    pub(super) fn config_from_variable(mut self, key: &str, variable: &str, value: &str) -> Self {
        self.options.push(format!("--config-env={key}={variable}"));
        self.variable(variable, value)
    }

    pub(super) fn variable(
        mut self,
        name: impl Into<OsString>,
        value: impl Into<OsString>,
    ) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub(super) fn command<'a>(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Invocation<'a> {
        let mut command = Command::new("git");
        command.current_dir(&self.dir);
        forget_checkout(&mut command);
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        command.args(&self.options);
        let mut arguments = arguments.into_iter().peekable();
        let name = arguments.peek().map(|name| name.as_ref().to_string_lossy().into_owned());
        command.args(arguments);
        let child = Child {
            time_limit: Some(TIME_LIMIT),
            cancellation: self.cancellation.clone(),
            ..Child::default()
        };
        Invocation { name: name.unwrap_or_default(), command, child, on_stderr: None, held: None }
    }
}

/// A git command that is about to run.
pub struct Invocation<'a> {
    name: String,
    command: Command,
    child: Child<'a>,
    on_stderr: Option<&'a dyn Fn(&str)>,
    held: Option<File>,
}

pub struct Output {
    name: String,
    pub code: i32,
    pub stdout: Vec<u8>,
    /// On one line, and cut short.
    pub stderr: String,
    whole_stderr: Vec<u8>,
}

impl<'a> Invocation<'a> {
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.child.input = input.into();
        self
    }

    /// For transfers, which take as long as they take. With a `silence_limit` nobody is there to
    /// answer a prompt, so the command gets no terminal and must keep talking.
    pub(super) fn transfer(
        mut self,
        silence_limit: Option<Duration>,
        progress: &'a dyn Fn(&str),
    ) -> Self {
        if silence_limit.is_some() {
            self.command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        }
        self.child = Child {
            silence_limit,
            detach: silence_limit.is_some(),
            input: self.child.input,
            cancellation: self.child.cancellation,
            ..Child::default()
        };
        self.on_stderr = Some(progress);
        self
    }

    /// For a command that must not be cut short. It has `lock` as its standard input, and so holds
    /// it until it ends.
    pub(super) fn outliving_us(mut self, lock: &File) -> Result<Self> {
        self.child = Child { outlives_us: true, ..Child::default() };
        self.held = Some(lock.try_clone().reading(Path::new("a lock"))?);
        Ok(self)
    }

    /// Runs the command, whatever its exit code.
    pub fn output(self) -> Result<Output> {
        let Self { name, mut command, child, on_stderr, held } = self;
        let stdin = if child.input.is_empty() { Stdio::null() } else { Stdio::piped() };
        command
            .stdin(held.map_or(stdin, Stdio::from))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let limit = child.silence_limit.or(child.time_limit).unwrap_or_default();
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        // The arguments stay out of the log: a URL may hold a password.
        let started = std::time::Instant::now();
        let ending = child.run(command, &mut |stream, chunk| match stream {
            Stream::Out => stdout.extend_from_slice(chunk),
            Stream::Err => {
                stderr.extend_from_slice(chunk);
                let last = chunk.trim_end().rsplit(|&byte| matches!(byte, b'\r' | b'\n')).next();
                if let (Some(show), Some(line)) = (on_stderr, last) {
                    show(&line.to_str_lossy());
                }
            }
        });
        tracing::debug!(took = ?started.elapsed(), code = ending.as_ref().ok().map(Ending::exit_code), "git {name}");
        match ending.map_err(|source| Error::Io { action: "run", path: "git".into(), source })? {
            Ending::Exited(status) => Ok(Output {
                name,
                code: os::exit_code(status),
                stdout,
                stderr: complaints(&stderr),
                whole_stderr: stderr,
            }),
            Ending::Cancelled => Err(Error::Cancelled),
            Ending::TimedOut => Err(Error::TimedOut {
                command: name,
                seconds: limit.as_secs(),
                said: said(&stdout, &stderr),
            }),
        }
    }

    /// Runs a command that must succeed, for its standard output.
    pub fn read(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.code == 0 { Ok(output.stdout) } else { Err(output.error()) }
    }

    /// As [`Self::read`], for one line of text.
    pub fn line(self) -> Result<String> {
        Ok(self.read()?.trim().to_str_lossy().into_owned())
    }
}

impl Output {
    pub fn said(&self) -> String {
        said(&self.stdout, &self.whole_stderr)
    }

    pub fn error(&self) -> Error {
        let stderr = match self.stderr.as_str() {
            "" => format!("exit code {}", self.code),
            stderr => stderr.into(),
        };
        Error::Command { command: self.name.clone(), stderr }
    }
}

/// All that hooks and the remote printed, and git too but for its progress and its porcelain.
fn said(stdout: &[u8], stderr: &[u8]) -> String {
    static GITS_OWN: LazyLock<Regex> = LazyLock::new(|| {
        let meters = r"(remote: )?[A-Z][a-z]+ (objects|deltas): +[0-9]+(% \(|, done).*\n";
        let totals = r"((remote: )?Total [0-9]+ \(delta |Delta compression using up to ).*\n";
        let porcelain = r"To .*\n.\t[0-9a-f]+:refs/heads/.*\n(Done\n)?";
        Regex::new(&format!("(?m-u)^({meters}|{totals}|{porcelain})"))
            .expect("the pattern is a constant")
    });
    let streams = [stdout, stderr].map(|bytes| GITS_OWN.replace_all(bytes, b"")).concat();
    Vec::from_iter(streams.to_str_lossy().lines().map(str::trim_end))
        .join("\n")
        .trim_matches('\n')
        .into()
}

/// Standard error on one line, without progress meters and hints.
fn complaints(stderr: &[u8]) -> String {
    let is_noise = |line: &str| {
        let line = line.strip_prefix("remote: ").unwrap_or(line);
        let starts =
            ["hint:", "Total ", "Delta compression", "Enumerating objects", "To ", "remote:"];
        line.is_empty()
            || line.contains("% (")
            || line.ends_with(", done.")
            || starts.iter().any(|s| line.starts_with(s))
    };
    let text = stderr.to_str_lossy();
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !is_noise(line));
    let lines = lines.map(|line| line.strip_prefix("fatal: ").unwrap_or(line));
    lines.take(8).collect::<Vec<_>>().join("; ")
}
