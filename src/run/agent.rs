//! An agent's program, and one start of it.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::RunOptions;
use super::transcript::{Conversation, Folder, Transcript};
use crate::checks::keep_apart;
use crate::git::IoContext as _;
use crate::host::{self, CommandLine, Heard, Host, Launch};
use crate::model::TaskId;
use crate::model::attempt::{Role, Usage};
use crate::model::text::some_of;
use crate::os::{self, Brand, Child, Ending, OrLog as _};
use crate::rules::Rules;
use crate::store::{Search, secrets_around};
use crate::tasks::{Tasks, cannot_run};
use crate::{Error, Result};

const KNOWN: &str = "claude, codex, gemini, copilot or opencode";

pub struct Agent {
    pub name: String,
    program: Program,
    arguments: Vec<String>,
    /// As [`Launch::allowed`].
    allowed: Option<Vec<Vec<String>>>,
}

enum Program {
    /// With the words that start it.
    Host(Host, Vec<String>),
    Script(String),
}

/// What one start is given.
pub struct Start<'a> {
    pub role: Role,
    pub task: TaskId,
    /// From 1, over the task's whole life.
    pub number: usize,
    pub brief: String,
    pub timeout: Duration,
    pub budget_usd: Option<f64>,
    /// The run's hold on the task.
    pub lock: &'a File,
    /// Told of each new step, and of the cost so far.
    pub on_news: &'a dyn Fn(Option<&str>, Option<f64>),
}

/// How it went, by the agent's own account. Its texts are masked.
pub struct Finish {
    pub ending: Ending,
    /// What it complained of, if it failed.
    pub error: Option<String>,
    pub answer: String,
    pub is_over_budget: bool,
    /// Whether a model has answered. `None` if the agent does not tell.
    pub has_reached_model: Option<bool>,
    pub usage: Usage,
}

impl Agent {
    pub fn named(name: &str, rules: &Rules, options: &RunOptions) -> Result<Self> {
        let key = |what: &str| format!("workit.agent.{name}.{what}");
        let split = |what: &str, text: &str| {
            let flaw = |error| format!("{} cannot be read: {error}", key(what));
            shell_words::split(text).map_err(|it| Error::invalid(flaw(it), "close its quotes"))
        };
        let command = rules.preference(&key("command")).pop().filter(|it| !it.trim().is_empty());
        let program = match (Host::named(name).filter(|&it| it != Host::Cursor), command) {
            (Some(host), command) => {
                Program::Host(host, split("command", command.as_deref().unwrap_or(name))?)
            }
            (None, Some(script)) => Program::Script(script),
            (None, None) => {
                let hint = format!("name {KNOWN}, or set {}", key("command"));
                return Err(Error::invalid(format!("there is no agent {name:?}"), hint));
            }
        };
        let checks = rules.for_landing().into_iter().map(|name| rules.check(&name, None));
        let checks = checks.map(|rule| Ok(rule?.command)).filter_map(Result::transpose);
        let agent = Self {
            name: name.into(),
            program,
            arguments: split("args", &rules.preference(&key("args")).join(" "))?,
            allowed: (!options.allow_all).then(|| checks.collect::<Result<_>>()).transpose()?,
        };
        if options.budget_usd.is_some() && !agent.host().is_some_and(Host::reports_cost) {
            return Err(Error::invalid(
                format!("{name} reports no cost, so a budget cannot be kept"),
                "limit the run with `--for`, `--timeout` and `--attempts` instead",
            ));
        }
        Ok(agent)
    }

    fn host(&self) -> Option<Host> {
        match self.program {
            Program::Host(host, _) => Some(host),
            Program::Script(_) => None,
        }
    }

    pub fn expect_installed(&self) -> Result<()> {
        let Program::Host(host, words) = &self.program else { return Ok(()) };
        let program = words.first().map_or("", String::as_str);
        let mut find = os::shell(r#"command -v -- "$1""#);
        if find.arg(program).output().is_ok_and(|it| it.status.success()) {
            return Ok(());
        }
        let hint = format!("install {host}, or set workit.agent.{}.command to its path", self.name);
        Err(Error::invalid(format!("there is no program {program:?}"), hint))
    }

    /// With its program first.
    fn command_line(
        &self,
        git_dirs: [&Path; 2],
        file: &Path,
        conversation: host::Conversation,
        budget_usd: Option<f64>,
    ) -> CommandLine {
        let (allowed, arguments) = (self.allowed.as_deref(), &self.arguments[..]);
        let launch = Launch { conversation, allowed, git_dirs, file, budget_usd, arguments };
        let (mut line, start) = match &self.program {
            Program::Host(host, words) => {
                (host.command_line(&launch).unwrap_or_default(), words.clone())
            }
            Program::Script(script) => {
                let more = arguments.iter().map(|word| format!(" {}", shell_words::quote(word)));
                let script = script.clone() + &String::from_iter(more);
                (CommandLine::default(), vec!["sh".into(), "-c".into(), script])
            }
        };
        line.arguments.splice(..0, start);
        line
    }

    pub fn describe(&self, tasks: &Tasks, budget_usd: Option<f64>) -> String {
        let dirs = [&tasks.repo().common_dir, Path::new("WORKTREE_GIT_DIR")];
        let line =
            self.command_line(dirs, Path::new("FILE"), host::Conversation::New("UUID"), budget_usd);
        let set = |(name, value): &(_, String)| format!("{name}={} ", shell_words::quote(value));
        String::from_iter(line.variables.iter().map(set)) + &shell_words::join(line.arguments)
    }

    /// Runs it in the checkout of `there`, under that one's identity.
    pub fn start(&self, there: &Tasks, start: Start) -> Result<Finish> {
        let (repo, environment) = (there.repo(), there.environment());
        let folder = Folder::of(there, start.task, start.role)?;
        let earlier = folder.conversation().filter(|it| it.agent == self.name);
        let (new_id, file) = (environment.new_uuid().to_string(), folder.hosts_file());
        let conversation = earlier
            .as_ref()
            .map_or(host::Conversation::New(&new_id), |it| host::Conversation::Resumed(&it.id));
        let line = self.command_line(
            [&repo.common_dir, &repo.git_dir],
            &file,
            conversation,
            start.budget_usd,
        );
        std::fs::write(&file, &line.file).writing(&file)?;

        let (brand, is_over_budget) = (Brand::random(), AtomicBool::new(false));
        let child = Child {
            input: start.brief.clone().into_bytes(),
            time_limit: Some(start.timeout),
            cancel: Some(&is_over_budget),
            cancellation: Some(environment.cancellation.clone()),
            detach: true,
            end_strays: Some(brand),
            lock: Some(start.lock),
            // Only then does it say what it has spent.
            interrupts: self.host() == Some(Host::Claude),
            ..Child::default()
        };
        let totals = earlier.as_ref().filter(|_| self.host().is_some_and(Host::reports_totals));
        let totals = totals.map(|it| it.usage).unwrap_or_default();
        let (mut transcript, began) =
            (Transcript::begin(&folder, self.host(), &start.brief)?, Instant::now());
        let command = command(there, &line, &start)?;
        there.store.runs().introduce(brand, environment);
        let ending = child.run(command, &mut |stream, chunk| {
            if transcript.push(stream, chunk) {
                let cost = usage_in(&transcript.heard).since(totals).cost_usd;
                let is_over = cost.zip(start.budget_usd).is_some_and(|(cost, most)| cost >= most);
                // Claude keeps to its share itself, and one that has answered is ending anyway.
                let goes_on =
                    self.host() != Some(Host::Claude) && transcript.heard.answer.is_empty();
                is_over_budget.fetch_or(is_over && goes_on, Ordering::Relaxed);
                (start.on_news)(transcript.heard.doing.as_deref(), cost);
            }
        });
        there.store.runs().forget(brand);
        let ending = ending.map_err(|error| cannot_run(&line.arguments[0], &error))?;

        let (heard, said) =
            transcript.end(&file, secrets_around(&there.dir, Search::Nearest(2000)));
        let (reported, time_ms) = (usage_in(&heard), began.elapsed().as_millis() as u64);
        let usage = Usage { time_ms, ..reported.since(totals) };
        let has_reached_model = heard.doing.is_some() || usage.output_tokens > Some(0);
        // One that has not may be gone, or never have been saved.
        let id =
            heard.conversation.clone().filter(|_| has_reached_model || heard.retrying.is_some());
        let usage_so_far = if reported.output_tokens.is_some() { reported } else { totals };
        folder.remember(id.map(|id| Conversation {
            agent: self.name.clone(),
            id,
            usage: usage_so_far,
        }));

        let has_failed = ending.exit_code() != 0 || heard.error.is_some();
        let complaint = heard.error.or(heard.retrying).filter(|it| !it.is_empty());
        let mut answer = if self.host().is_some() { heard.answer } else { said.clone() };
        if !heard.denied.is_empty() {
            answer += &format!("\nIt was not allowed to run: {}", some_of(&heard.denied, 3));
        }
        Ok(Finish {
            ending,
            error: has_failed.then(|| complaint.map_or(said, |it| there.mask_turn_text(&it))),
            answer: there.mask_turn_text(answer.trim()),
            // The user may have given the host a cap of their own.
            is_over_budget: start.budget_usd.is_some()
                && (heard.is_over_budget || is_over_budget.into_inner()),
            has_reached_model: self.host().map(|_| has_reached_model),
            usage,
        })
    }
}

impl Finish {
    /// For an agent that could not be started at all.
    pub fn unstarted(error: Error) -> Self {
        Self {
            ending: Ending::Exited(Default::default()),
            error: Some(error.to_string()),
            answer: String::new(),
            is_over_budget: false,
            has_reached_model: Some(false),
            usage: Usage::default(),
        }
    }
}

fn usage_in(heard: &Heard) -> Usage {
    let Heard { input_tokens, output_tokens, cost_usd, .. } = *heard;
    Usage { time_ms: 0, input_tokens, output_tokens, cost_usd: cost_usd.filter(|&usd| usd >= 0.0) }
}

fn command(there: &Tasks, line: &CommandLine, start: &Start) -> Result<Command> {
    let (repo, who) = (there.repo(), there.environment());
    let mut command = Command::new(&line.arguments[0]);
    command.args(&line.arguments[1..]).envs(line.variables.clone());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    keep_apart(&mut command, &there.dir, &repo.tops()?);
    repo.forbid_pushes(&mut command, "only-the-run-may-push");
    let port = there.store.port_of(&repo.git_dir).or_log("finding the worktree's ports");
    let variables = [
        ("WORKIT_TASK", Some(start.task.to_string())),
        ("WORKIT_ATTEMPT", Some(start.number.to_string())),
        ("WORKIT_PORT", port.map(|it| it.to_string())),
        ("WORKIT_HOST", who.host.clone()),
        ("WORKIT_SESSION_ID", who.session.clone()),
        ("WORKIT_AGENT_ID", who.agent.clone()),
        ("GIT_EDITOR", Some("true".into())),
        ("GIT_TERMINAL_PROMPT", Some("0".into())),
    ];
    command.envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
    Ok(command)
}
