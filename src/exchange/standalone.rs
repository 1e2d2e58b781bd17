//! Tasks for a folder that is not under git: a private bare repository in `.workit/`.

use std::fs;
use std::path::{Path, PathBuf};

use super::events::transplant;
use crate::git::{IoContext, Repo};
use crate::model::binding::Key;
use crate::store::{Log, Store, checkout_id, merge_incoming};
use crate::{Environment, Result};

const DIR: &str = ".workit";
/// Tells our repository from the TypeScript workit's files, which use the same folder.
const MARKER: &str = "standalone";
/// The marker's name once the tasks are safe in a real repository, and only clearing up is left.
const MOVED: &str = "standalone-moved";
/// What `git init --bare` and we put in the folder.
const OURS: [&str; 8] =
    ["objects", "refs", "reftable", "packed-refs", "workit", "workit-checkout", "config", "HEAD"];

pub fn init(top: &Path) -> Result<()> {
    let dir = top.join(DIR);
    fs::create_dir_all(&dir).writing(&dir)?;
    // First, so that a later `git add -A` never sees any of it.
    fs::write(dir.join(".gitignore"), "*\n").writing(&dir)?;
    Repo::init_bare(&dir)?;
    Ok(fs::write(dir.join(MARKER), "").writing(&dir)?)
}

/// The nearest folder at or above `dir`, and not above `ceiling`, that has a standalone store.
pub fn find(dir: &Path, ceiling: Option<&Path>) -> Option<PathBuf> {
    let folders = dir
        .ancestors()
        .take_while(|folder| ceiling.is_none_or(|ceiling| folder.starts_with(ceiling)));
    folders
        .filter(|folder| folder.join(DIR).exists())
        .find(|folder| [MARKER, MOVED].iter().any(|name| folder.join(DIR).join(name).exists()))
        .map(Into::into)
}

pub fn open(top: &Path, environment: Environment) -> Result<Store> {
    let repo = Repo::open(&top.join(DIR), top, &environment.git())?;
    Ok(Store::new(repo, environment, true))
}

/// Moves the standalone store at `top` into the repository that has been made around it. Every
/// step can be done twice, so a move that was interrupted is finished by the next command.
/// `rebind` gives the tasks of the old checkout's key to the new checkout.
pub fn move_into(store: &Store, top: &Path, rebind: impl FnOnce(&Key) -> Result<()>) -> Result<()> {
    let dir = top.join(DIR);
    // One that came with a clone is somebody's file, and not ours to take apart.
    let marker = dir.join(MARKER);
    if store.repo().is_tracked(&marker)? {
        return Ok(());
    }
    // The old store's own lock keeps out its writers, and a second mover.
    let old = open(top, store.environment().clone());
    let _writer = old.as_ref().ok().and_then(|old| old.writer().ok());
    if marker.exists() {
        let old = old.as_ref().map_err(|error| {
            crate::Error::invalid(
                format!("{} cannot be read: {error}", dir.display()),
                "mend it, or move it away",
            )
        })?;
        let objects = &store.repo().objects;
        let mut incoming = Vec::new();
        for (task, target) in old.tasks().tips()? {
            incoming.push(transplant(
                old.raw(),
                &Log::read_ref(old.raw(), task, target)?,
                objects,
            )?);
        }
        merge_incoming(store, objects, &incoming, |_, _| true)?
            .into_values()
            .try_for_each(|result| result.map(drop))?;
        if let Some(id) = checkout_id(&old.repo().git_dir) {
            rebind(&Key::for_checkout(&id))?;
        }
        fs::rename(&marker, dir.join(MOVED)).writing(&marker)?;
    }
    for path in OURS.iter().chain([&MOVED]).map(|name| dir.join(name)) {
        let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    }
    if fs::read_dir(&dir).is_ok_and(|entries| entries.count() == 1) {
        let _ = fs::remove_file(dir.join(".gitignore")).and_then(|()| fs::remove_dir(&dir));
    }
    Ok(())
}
