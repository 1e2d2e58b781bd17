//! Setting an agent host up: its hooks, the MCP server and the instructions.

mod diagnosis;
mod json;
mod piece;
mod toml;

use std::path::{Path, PathBuf};

pub use diagnosis::{diagnose, has_hooks};
use piece::Piece;

use super::{SetupChange, SetupFile};
use crate::Result;
use crate::host::{Hooks, Host};
use crate::store::Store;

const INSTRUCTIONS: &str = include_str!("instructions.md");

/// What setting a host up, or removing that, did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostSetup {
    /// Each file, the one with the hooks first.
    pub files: Vec<SetupChange>,
    /// What the user should know or do next.
    pub notes: Vec<String>,
}

/// The instructions between marks. Each host has its own, so that removing one leaves the others.
pub fn instructions_section(host: Option<Host>) -> String {
    let owner = host.map(|host| format!(" for {}", host.name())).unwrap_or_default();
    format!("<!-- git workit{owner}: begin -->\n{INSTRUCTIONS}<!-- git workit{owner}: end -->\n")
}

pub fn set_up(store: &Store, top: &Path, host: Host, remove: bool) -> Result<HostSetup> {
    let pieces = Piece::all_of(host, top, remove);
    let open = |piece: &Piece| SetupFile::open(store, top.join(piece.path));
    // A file that cannot be merged must be found before any other is written.
    for piece in &pieces {
        piece.check(open(piece)?.text(), remove)?;
    }
    let mut files: Vec<SetupChange> = Vec::new();
    for piece in &pieces {
        let change = piece.apply(&open(piece)?, remove)?;
        match files.iter_mut().find(|file| file.path == change.path) {
            Some(file) => file.changed |= change.changed,
            None => files.push(change),
        }
    }
    let profile = host.profile();
    if let Hooks::Grouped { personal: Some(file), .. } = profile.hooks {
        ignore_personal_file(store, top, file.paths[0], remove)?;
    }
    let sandbox = profile.sandbox_advice.map(|advice| format!("{advice}."));
    let notes = [
        Some("Commit the files that git shows, so that every worktree has them.".into()),
        Some(profile.consent.into()),
        sandbox,
    ];
    Ok(HostSetup { files, notes: notes.into_iter().flatten().filter(|_| !remove).collect() })
}

/// Has git ignore the file for as long as it is there, or the checkout would read as dirty.
fn ignore_personal_file(store: &Store, top: &Path, path: &str, remove: bool) -> Result<()> {
    let exclude: PathBuf = store.repo().common_dir.join("info/exclude");
    let file = SetupFile::open(store, exclude)?;
    let section = format!("# git workit: begin\n/{path}\n# git workit: end\n");
    let worktrees = store.repo().worktrees()?;
    let mut tops = worktrees.iter().map(|worktree| &*worktree.top).chain([top]);
    match remove {
        false => file.add_section(&section).map(drop),
        true if tops.any(|top| top.join(path).exists()) => Ok(()),
        true => file.remove_section(&section).map(drop),
    }
}
