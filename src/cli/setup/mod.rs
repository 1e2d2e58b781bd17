//! Putting our pieces into the user's files, and taking just those out again.

mod claude;
mod man;
mod marked;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Context, Failure, Result, terminal};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Piece {
    /// The hooks, in .claude/settings.json
    Claude,
    /// A section of AGENTS.md
    AgentsMd,
    /// A pre-push hook that publishes tasks with your code
    GitHook,
    /// The page that `git workit --help` shows
    Man,
}

/// Returns the file, and whether it changed.
pub fn run(context: &Context, piece: Piece, remove: bool) -> Result<(PathBuf, bool)> {
    let in_checkout = |name: &str| {
        let top = context.open()?.top().map(|top| top.join(name));
        top.ok_or_else(|| {
            Failure::invalid("a bare repository has no files to set up", "run this in a checkout")
        })
    };
    match piece {
        Piece::Claude => {
            let changed =
                change(in_checkout(".claude/settings.json")?, |text| claude::merge(text, remove))?;
            // It fails, as it should, unless our file was all that the folder held.
            let _ = changed.0.parent().filter(|_| changed.1).map(fs::remove_dir);
            Ok(changed)
        }
        Piece::AgentsMd => {
            change(in_checkout("AGENTS.md")?, |text| Ok(marked::agents_md(text, remove)))
        }
        Piece::GitHook => git_hook(context.open()?.hooks_dir()?.join("pre-push"), remove),
        Piece::Man => {
            change(man::path()?, |_| Ok(if remove { String::new() } else { man::page() }))
        }
    }
}

/// Replaces a file's text in one step. Empty text is no file.
fn change(path: PathBuf, edit: impl FnOnce(&str) -> Result<String>) -> Result<(PathBuf, bool)> {
    let old = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        result => result.map_err(|error| Failure::file("read", &path, &error))?,
    };
    let new = edit(&old)?;
    if new != old {
        // AGENTS.md is often a link, and must stay one.
        write(&path.canonicalize().unwrap_or_else(|_| path.clone()), &new)
            .map_err(|error| Failure::file("write", &path, &error))?;
    }
    Ok((path, new != old))
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    if text.is_empty() {
        return fs::remove_file(path);
    }
    let Ok(old) = path.metadata() else {
        return fs::create_dir_all(dir).and_then(|()| fs::write(path, text));
    };
    let new = tempfile::NamedTempFile::new_in(dir)?;
    fs::write(&new, text).and_then(|()| fs::set_permissions(&new, old.permissions()))?;
    Ok(new.persist(path).map(drop)?)
}

/// A shell script takes our lines. Any other hook is set aside, and run by a script of ours.
fn git_hook(path: PathBuf, remove: bool) -> Result<(PathBuf, bool)> {
    let (aside, failed) =
        (path.with_file_name(marked::SET_ASIDE), |error| Failure::file("write", &path, &error));
    let existing = fs::read(&path).ok();
    let is_script = existing.as_deref().is_none_or(marked::is_shell_script);
    if remove && !is_script {
        return Ok((path, false));
    }
    if !remove && existing.is_some() && !terminal::is_runnable(&path) {
        return Err(Failure::invalid(
            format!("{} is switched off, and would start to run", path.display()),
            "make it executable, or move it away",
        ));
    }
    if !is_script && aside.exists() {
        let message = format!("{} is left from an earlier hook", aside.display());
        return Err(Failure::invalid(message, "delete it if the present hook has taken its place"));
    }
    if !is_script {
        fs::hard_link(&path, &aside).and_then(|()| fs::remove_file(&path)).map_err(failed)?;
    }
    let changed = change(path.clone(), |text| Ok(marked::pre_push(text, aside.exists(), remove)))?;
    match (remove, path.exists()) {
        (false, _) => terminal::make_runnable(&path).map_err(failed)?,
        (true, false) if aside.exists() => fs::rename(&aside, &path).map_err(failed)?,
        _ => {}
    }
    Ok(changed)
}
