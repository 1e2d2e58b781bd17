//! `git workit setup`: putting our pieces into the user's files, and taking just those out again.

mod man;

use std::process::ExitCode;

use git_workit::{ForgeKind, Host, SetupChange};
use serde_json::json;

use super::{Context, Failure, Result};
use crate::render::page::plain;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Piece {
    /// A .gitworkit with the project's likely checks
    Team,
    /// Hooks, the MCP server and instructions, for Claude Code
    Claude,
    /// The same for Codex
    Codex,
    /// The same for Gemini CLI
    Gemini,
    /// The same for Copilot CLI
    Copilot,
    /// The same for OpenCode
    Opencode,
    /// The same for Cursor
    Cursor,
    /// Only the instructions, as a section of AGENTS.md
    AgentsMd,
    /// A pre-push hook that publishes tasks with your code
    GitHook,
    /// The page that `git workit --help` shows
    Man,
}

pub fn run(
    context: &Context,
    piece: Piece,
    remove: bool,
    forge: Option<Option<ForgeKind>>,
) -> Result<ExitCode> {
    if forge.is_some() && !matches!(piece, Piece::Team) {
        return Err(Failure::invalid(
            "pull requests are one of the team's rules",
            "run `git workit setup team --pull-requests`",
        ));
    }
    let (files, notes) = change(context, piece, remove, forge)?;
    let changed: Vec<_> = files.iter().filter(|file| file.changed).map(|it| &it.path).collect();
    let path = &files[0].path;
    let answer = json!({
        "path": path.to_string_lossy(), "changed": !changed.is_empty(), "notes": notes,
        "files": Vec::from_iter(changed.iter().map(|path| path.to_string_lossy())),
    });
    context.ui.answer_briefly(&answer, |page| {
        let verb = if remove { "Removed from" } else { "Set up" };
        changed.iter().for_each(|path| page.line([plain(format!("{verb} {}.", path.display()))]));
        if changed.is_empty() {
            page.line([plain(format!("Nothing to change in {}.", path.display()))]);
        }
        notes.iter().for_each(|note| page.line([plain(note)]));
    })
}

/// The files, of which there is at least one, and the notes.
fn change(
    context: &Context,
    piece: Piece,
    remove: bool,
    forge: Option<Option<ForgeKind>>,
) -> Result<(Vec<SetupChange>, Vec<String>)> {
    let checkout = || {
        Some(context.open()?).filter(|workit| workit.top().is_some()).ok_or_else(|| {
            Failure::invalid("a bare repository has no files to set up", "run this in a checkout")
        })
    };
    let one = |file: SetupChange| Ok((vec![file.clone()], file.notes));
    let host = match (piece, remove) {
        (Piece::Claude, _) => Host::Claude,
        (Piece::Codex, _) => Host::Codex,
        (Piece::Gemini, _) => Host::Gemini,
        (Piece::Copilot, _) => Host::Copilot,
        (Piece::Opencode, _) => Host::OpenCode,
        (Piece::Cursor, _) => Host::Cursor,
        (Piece::Team, false) if let Some(forge) = forge => {
            return one(checkout()?.set_up_team_with_pull_requests(forge)?);
        }
        (Piece::Team, false) => return one(checkout()?.set_up_team()?),
        (Piece::Team, true) => {
            let hint = "edit .gitworkit or remove it, and commit that on main";
            return Err(Failure::invalid("the rules are the team's own by now", hint));
        }
        (Piece::AgentsMd, false) => return one(checkout()?.add_instructions()?),
        (Piece::AgentsMd, true) => return one(checkout()?.remove_instructions()?),
        (Piece::GitHook, false) => return one(context.open()?.install_git_hook()?),
        (Piece::GitHook, true) => return one(context.open()?.remove_git_hook()?),
        (Piece::Man, _) => return one(man::set_up(remove)?),
    };
    let setup =
        if remove { checkout()?.remove_host(host)? } else { checkout()?.set_up_host(host)? };
    Ok((setup.files, setup.notes))
}
