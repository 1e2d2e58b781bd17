//! The command line.

mod commands;
mod completions;
mod input;
mod setup;
mod terminal;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use git_workit::{Code, Environment, Workit};

use crate::failure::{Failure, Result};
use commands::Command;

use ui::Ui;

/// Task logs in git, synced through your remote, and a review of every worktree.
#[derive(Parser)]
#[command(name = "git-workit", bin_name = "git workit", version, max_term_width = 100)]
#[command(
    after_help = "With no command, it shows the status. `git workit help COMMAND` says more."
)]
pub struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 900)]
    dirs: Vec<PathBuf>,

    /// Print one JSON object and nothing else
    #[arg(long, global = true, display_order = 900)]
    json: bool,

    #[command(subcommand)]
    command: Option<Command>,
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
    let code = run();
    // To an agent's host, any other exit code of a hook is a veto.
    if is_hook() { ExitCode::SUCCESS } else { code }
}

/// Read from the words themselves, since they may not have parsed.
fn is_hook() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    let is_command = |pair: &&[std::ffi::OsString]| {
        pair[0] != "-C" && !pair[1].as_encoded_bytes().starts_with(b"-")
    };
    words.windows(2).find(is_command).is_some_and(|pair| pair[1] == "hook")
}

fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    let mut environment = Environment::from_process();
    environment.interactive = terminal::is_attended();
    let context = Context { ui: Ui::new(cli.json), environment };
    match enter(&cli.dirs).and_then(|()| cli.command.unwrap_or_default().run(&context)) {
        Ok(code) => code,
        Err(failure) => context.ui.fail(&failure),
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

fn usage(error: &clap::Error) -> ExitCode {
    let wants_json =
        std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    if !wants_json || matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        let _ = error.print();
        return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
    }
    let text = error.render().to_string();
    let message = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Ui::new(true).fail(&Failure::invalid(
        message.trim_start_matches("error: "),
        "`git workit help COMMAND` shows the usage",
    ))
}
