//! The command line.

mod commands;
mod completions;
mod help;
mod input;
mod live;
mod logging;
mod setup;
mod terminal;
mod ui;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Once};

use clap::error::ErrorKind;
use clap::{CommandFactory as _, FromArgMatches as _, Parser, Subcommand};
use git_workit::text::is_control;
use git_workit::{Code, Environment, Host, Workit};

use crate::failure::{Failure, Result};
use commands::Command;

use ui::{Brevity, Ui};

/// Carry tasks from a plan to main, with a worktree for each and a merge queue with no server.
#[derive(Parser)]
#[command(name = "git-workit", bin_name = "git workit", version, max_term_width = 100)]
pub struct Cli<C: Subcommand = Command> {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 900)]
    dirs: Vec<PathBuf>,

    /// Print one JSON object and nothing else
    #[arg(long, global = true, display_order = 900)]
    json: bool,

    /// As --json, with only what the next step needs; a write answers in 400 bytes at most
    #[arg(long, global = true, display_order = 900)]
    brief: bool,

    #[command(subcommand)]
    command: Option<C>,
}

/// What every command is given.
pub struct Context {
    pub ui: Ui,
    pub environment: Environment,
}

impl Context {
    pub fn open(&self) -> Result<Workit> {
        Ok(Workit::open_with(".", self.environment.clone())?)
    }
}

pub fn main() -> ExitCode {
    let (dirs, words) = without_leading_dirs(std::env::args_os());
    // Read from the words themselves, since they may not parse.
    let command = words.iter().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let code = match parse(&words, command.and_then(|name| name.to_str()).unwrap_or("status")) {
        Ok(cli) => run(cli, dirs),
        Err(error) => usage(&error, &words),
    };
    // To an agent's host, any other exit code of a hook is a veto.
    if command.is_some_and(|command| command == "hook") { ExitCode::SUCCESS } else { code }
}

/// Setting up every command would take clap a sixth of a `status`, so an everyday command is tried
/// in its own group first. Help and errors come from the whole set.
fn parse(words: &[OsString], name: &str) -> Result<Cli, clap::Error> {
    fn within<C: Subcommand>(
        words: &[OsString],
        name: &str,
        group: fn(C) -> Command,
    ) -> Option<Cli> {
        let parsed = C::has_subcommand(name).then(|| Cli::<C>::try_parse_from(words))?;
        let Cli { dirs, json, brief, command } = parsed.ok()?;
        Some(Cli { dirs, json, brief, command: command.map(group) })
    }
    within(words, name, Command::Read)
        .or_else(|| within(words, name, Command::Tasks))
        .or_else(|| within(words, name, Command::History))
        .or_else(|| within(words, name, Command::Agents))
        .or_else(|| Cli::try_parse_from(words).ok())
        .map_or_else(|| Cli::from_arg_matches(&help::command().try_get_matches_from(words)?), Ok)
}

/// Takes out each `-C DIR` before the command. To clap, one after it would replace them all.
fn without_leading_dirs(
    mut words: impl Iterator<Item = OsString>,
) -> (Vec<PathBuf>, Vec<OsString>) {
    let (mut dirs, mut rest) = (Vec::new(), Vec::from_iter(words.next()));
    while let Some(word) = words.next() {
        if word == "-C"
            && let Some(dir) = words.next()
        {
            dirs.push(dir.into());
        } else if let Some(dir) =
            word.to_str().and_then(|word| word.strip_prefix("-C")).filter(|dir| !dir.is_empty())
        {
            dirs.push(dir.strip_prefix('=').unwrap_or(dir).into());
        } else {
            let is_command = !asks_for_json(&word);
            rest.push(word);
            if is_command {
                break;
            }
        }
    }
    rest.extend(words);
    (dirs, rest)
}

fn asks_for_json(word: &OsString) -> bool {
    word == "--json" || word == "--brief"
}

fn run(cli: Cli, mut dirs: Vec<PathBuf>) -> ExitCode {
    dirs.extend(cli.dirs);
    let mut environment = Environment::from_process();
    environment.interactive = terminal::is_attended();
    // One command may write many times.
    let told = Once::new();
    environment.on_masked = Arc::new(move |notice| told.call_once(|| Ui::new(false).warn(notice)));
    let command = cli.command.unwrap_or_default();
    let brevity = match cli.brief {
        true if command.is_write() => Brevity::Bounded,
        true => Brevity::Brief,
        false => Brevity::Full,
    };
    let context = Context { ui: Ui { is_json: cli.json || cli.brief, brevity }, environment };
    logging::start(&context.ui);
    match enter(&dirs).and_then(|()| command.run(&context)) {
        Ok(code) => code,
        Err(mut failure) => {
            let host = context.environment.host.as_deref().and_then(Host::named);
            if let (Code::ReadOnly, Some(advice)) =
                (failure.code, host.and_then(Host::sandbox_advice))
            {
                failure.hint = advice.into();
            }
            context.ui.fail(&failure)
        }
    }
}

fn enter(dirs: &[PathBuf]) -> Result<()> {
    dirs.iter().filter(|dir| !dir.as_os_str().is_empty()).try_for_each(|dir| {
        std::env::set_current_dir(dir).map_err(|error| {
            Failure::new(
                Code::NoRepository,
                format!("cannot enter {}: {error}", dir.display()),
                "check the folder given to -C",
            )
        })
    })
}

fn usage(error: &clap::Error, words: &[OsString]) -> ExitCode {
    let wants_json = words.iter().take_while(|word| *word != "--").any(asks_for_json);
    // Clap would quote them raw.
    let has_controls =
        words.iter().any(|word| word.to_string_lossy().contains(|c| is_control(c) && c != '\n'));
    if !error.use_stderr() || !(wants_json || has_controls) {
        let _ = error.print();
        return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
    }
    let text = match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "a subcommand is missing".into(),
        _ => error.render().to_string(),
    };
    let message =
        Vec::from_iter(text.split("\n\n").next().unwrap_or_default().split_whitespace()).join(" ");
    let command = <Cli>::command();
    let name = words.iter().find_map(|word| command.find_subcommand(word));
    let name = name.map(|command| format!(" {}", command.get_name())).unwrap_or_default();
    let hint = format!("`git workit help{name}` shows the usage");
    Ui::new(wants_json).fail(&Failure::invalid(message.trim_start_matches("error: "), hint))
}
