//! Commands for agents' hosts, browsers and shells.

use std::process::ExitCode;

use clap::Subcommand;

use crate::cli::input::one_of;
use crate::cli::{Context, Result, completions, setup};
#[cfg(feature = "board")]
use crate::render::page::plain;
use git_workit::ForgeKind;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Watch agents, branches and plans in a browser, and answer and review there
    #[cfg(feature = "board")]
    Board {
        /// Write it as one self-contained file instead, or with `-` to standard output
        #[arg(long, value_name = "FILE")]
        out: Option<std::path::PathBuf>,
        /// The port on 127.0.0.1 [default: any free one]
        #[arg(long, conflicts_with = "out")]
        port: Option<u16>,
        /// Serve a page that cannot write
        #[arg(long)]
        read_only: bool,
    },
    /// Handle an agent host's event, given as JSON on standard input; it always exits 0
    Hook {
        /// session-start, prompt, tool, permission, answer, stop, failure or session-end; any other is ignored
        event: String,
    },
    /// Serve the Model Context Protocol on standard input and output
    #[cfg(feature = "mcp")]
    Mcp,
    /// Set up the team's rules, an agent host, the git hook or the manual page
    Setup {
        /// What to install
        what: setup::Piece,
        /// Take it out again
        #[arg(long)]
        remove: bool,
        /// With team: merge main through pull requests [default: the kind of the remote's host]
        #[arg(long, value_name = "FORGE", require_equals = true, value_parser = one_of::<ForgeKind>(&["github", "gitea"]))]
        pull_requests: Option<Option<ForgeKind>>,
    },
    /// Print a completion script, for `git workit` and `git-workit` alike
    Completions {
        /// The shell that it is for
        shell: completions::Shell,
    },
}

impl Command {
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Setup { .. })
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let ui = &context.ui;
        #[cfg(feature = "board")]
        let say = |answer: serde_json::Value, line: String| {
            ui.answer_briefly(&answer, |page| page.line([plain(line)]))
        };
        match self {
            #[cfg(feature = "board")]
            Self::Board { out: Some(path), .. } if path.as_os_str() == "-" => {
                if ui.is_json {
                    let hint = "leave out `--json`, or name a file";
                    return Err(crate::cli::Failure::invalid("the board is no JSON", hint));
                }
                ui.print(crate::board::file(&context.open()?)?.as_bytes())
            }
            #[cfg(feature = "board")]
            Self::Board { out: Some(path), .. } => {
                let workit = context.open()?;
                workit.check_output_path(&path)?;
                let html = crate::board::file(&workit)?;
                std::fs::write(&path, html)
                    .map_err(|error| crate::cli::Failure::file("write", &path, &error))?;
                say(
                    serde_json::json!({ "path": path.to_string_lossy() }),
                    format!("Wrote {}.", path.display()),
                )
            }
            #[cfg(feature = "board")]
            Self::Board { port, read_only, .. } => {
                use crate::board::Access;
                let access = if read_only { Access::ReadOnly } else { Access::ReadWrite };
                let workit = context.open()?;
                let announce = |url: &str| {
                    say(
                        serde_json::json!({ "url": url }),
                        format!("The board is at {url} until Ctrl-C"),
                    )
                    .map(drop)
                };
                crate::board::serve(
                    &workit,
                    &context.environment,
                    port.unwrap_or(0),
                    access,
                    announce,
                )
                .map(|()| ExitCode::SUCCESS)
            }
            Self::Hook { event } => {
                let reply =
                    crate::hook::run(&event, context.environment.clone()).unwrap_or_else(|error| {
                        // Hooks that are set up for every folder also run outside git.
                        if error.code() != git_workit::Code::NoRepository {
                            ui.warn(error);
                        }
                        Default::default()
                    });
                let printed = if ui.is_json {
                    ui.json(&serde_json::json!({ "context": reply.text }))
                } else {
                    ui.print(reply.output.as_bytes())
                };
                if let Err(failure) = printed {
                    tracing::debug!(reason = failure.message, "answering a hook");
                }
                Ok(ExitCode::SUCCESS)
            }
            #[cfg(feature = "mcp")]
            Self::Mcp => crate::mcp::serve(context.environment.clone()).map(|()| ExitCode::SUCCESS),
            Self::Setup { what, remove, pull_requests } => {
                setup::run(context, what, remove, pull_requests)
            }
            Self::Completions { shell } if ui.is_json => {
                ui.json(&serde_json::json!({ "script": completions::script(shell) }))
            }
            Self::Completions { shell } => ui.print(completions::script(shell).as_bytes()),
        }
    }
}
