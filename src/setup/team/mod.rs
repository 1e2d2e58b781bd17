//! The `.gitworkit` that a team starts from.

mod go;
mod guess;
mod java;
mod node;
mod project;
mod python;
mod recipe;
mod ruby;
mod rust;
mod shell;

use std::path::Path;

use self::guess::Guess;
use self::project::Project;
use super::{SetupChange, SetupFile};
use crate::Result;
use crate::git::Config;
use crate::model::pull_request::{ForgeKind, GATE};
use crate::settings::{FORGE_KEY, TEAM_FILE};
use crate::store::Store;

const IGNORE_FILE: &str = ".gitignore";

/// Adds what the file lacks at its end, and changes nothing that it has.
pub fn set_up(store: &Store, top: &Path, forge: Option<ForgeKind>) -> Result<SetupChange> {
    let file = SetupFile::open(store, top.join(TEAM_FILE))?;
    let old = Config::parse(TEAM_FILE, file.text().as_bytes())?;
    let has = |key| !old.strings(key).is_empty();
    let mut draft = Draft { to_commit: TEAM_FILE.into(), ..Draft::default() };
    if old.names("workit", Some("check")).is_empty() && !has("workit.require") {
        draft.add_checks(store, top, has("workit.worktree.setup"))?;
    }
    let forge = forge.filter(|_| !has(FORGE_KEY));
    if let Some(forge) = forge {
        draft.lines.extend(["[workit]".into(), setting("forge", &forge.to_string())]);
        draft.notes.push(format!("Main is merged through pull requests on {forge}. There, have it require the status {GATE}."));
    }
    if draft.lines.is_empty() && file.text().is_empty() {
        draft
            .lines
            .push("# The rules for landing a branch. `git workit` reads main's copy.".into());
    }
    let mut change = file.write(&appended(file.text(), &draft.lines))?;
    if change.changed {
        let commit =
            format!("  git add {} && git commit -m 'Set the rules for landing'", draft.to_commit);
        draft.notes.extend(match forge {
            Some(_) => ["The rules count once they are on main. Commit them on a branch, and merge that by hand:".into(), commit],
            None => ["The rules count once they are on main:".into(), commit + " && git push"],
        });
    }
    change.notes.extend(draft.notes);
    Ok(change)
}

/// What is to be added to the file, and said about it.
#[derive(Default)]
struct Draft {
    lines: Vec<String>,
    notes: Vec<String>,
    to_commit: String,
}

impl Draft {
    fn add_checks(&mut self, store: &Store, top: &Path, keeps_setup: bool) -> Result<()> {
        let Self { lines, notes, to_commit } = self;
        let guess = Guess::of(&Project::read(store.repo(), top));
        let (checks, setup) = (guess.checks(), guess.setup());
        notes.extend(
            checks
                .iter()
                .map(|(name, command)| format!("Every branch must pass {name}: `{command}`.")),
        );
        notes.extend(setup.as_ref().map(|setup| match keeps_setup {
            true => {
                format!("Your workit.worktree.setup stays. See that it does as much as `{setup}`.")
            }
            false => format!("Each new worktree first runs `{setup}`."),
        }));
        if !checks.is_empty() {
            notes.push("Those are guesses from the project's files, so look them over.".into());
        }
        notes.extend(guess.gaps.iter().cloned());
        if !guess.has_tests() {
            notes.extend([
                "No test command could be guessed. Name yours:".into(),
                format!("  git config -f {TEAM_FILE} workit.check.tests 'COMMAND'"),
                format!("  git config -f {TEAM_FILE} --add workit.require tests"),
            ]);
        }

        // First, since a second run would find the checks and stop.
        if !guess.unignored.is_empty() {
            let ignore = SetupFile::open(store, top.join(IGNORE_FILE))?;
            ignore.write(&appended(ignore.text(), &guess.unignored))?;
            let patterns = guess.unignored.join(", ");
            notes.push(format!("Added to {IGNORE_FILE}, since the checks make them: {patterns}"));
            *to_commit += &format!(" {IGNORE_FILE}");
        }

        lines.extend(settings(&checks, setup.filter(|_| !keeps_setup)));
        Ok(())
    }
}

/// The lines of git config that require `checks`.
fn settings(checks: &[(String, String)], setup: Option<String>) -> Vec<String> {
    let mut lines = Vec::new();
    if !checks.is_empty() {
        lines.push("[workit]".into());
        lines.extend(checks.iter().map(|(name, _)| setting("require", name)));
        lines.push("[workit \"check\"]".into());
        lines.extend(checks.iter().map(|(name, command)| setting(name, command)));
    }
    if let Some(setup) = setup {
        lines.extend(["[workit \"worktree\"]".into(), setting("setup", &setup)]);
    }
    lines
}

fn setting(key: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', "\\\"");
    // Outside quotes, either starts a comment.
    let quote = if value.contains([';', '#']) { "\"" } else { "" };
    format!("\t{key} = {quote}{value}{quote}")
}

fn appended(text: &str, lines: &[String]) -> String {
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let is_open = !lines.is_empty() && !text.is_empty() && !text.ends_with('\n');
    let added = lines.iter().flat_map(|line| [line, end]);
    [text, if is_open { end } else { "" }].into_iter().chain(added).collect()
}
