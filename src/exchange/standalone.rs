//! Tasks for a folder that is not under git: a private bare repository in `.workit/`.
//!
//! That folder lies among the user's files, and a clone or an archive can put anything in it. So
//! nothing there is removed on the word of anything there.

use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::events::transplant;
use crate::git::{IoContext, Repo};
use crate::model::binding::Key;
use crate::os::{self, OrLog as _};
use crate::store::{Log, Store, checkout_id, merge_incoming};
use crate::{Environment, Error, Result};

const DIR: &str = ".workit";
/// Tells our repository from the TypeScript workit's files, which use the same folder.
const MARKER: &str = "standalone";
/// The marker's name once the tasks are safe in a real repository, and only clearing up is left.
const MOVED: &str = "standalone-moved";
/// What `git init --bare` and we put in the folder.
const OURS: [&str; 9] = [
    "workit-port",
    "objects",
    "refs",
    "reftable",
    "packed-refs",
    "workit",
    "workit-checkout",
    "config",
    "HEAD",
];
const IGNORE_ALL: &str = "*\n";
/// In the real repository's git folder, where no checkout can write: which folder was moved in.
const RECEIPT: &str = "moved-standalone";

pub fn init(top: &Path) -> Result<()> {
    let dir = top.join(DIR);
    if dir.join(MARKER).exists() {
        return Ok(());
    }
    let ignore_file = dir.join(".gitignore");
    let links = [dir.clone(), ignore_file.clone()].into_iter().filter(|path| path.is_symlink());
    let taken =
        OURS.iter().map(|name| dir.join(name)).filter(|path| path.symlink_metadata().is_ok());
    if let Some(path) = links.chain(taken).next() {
        let message = format!("{} is in the way of the store", path.display());
        return Err(Error::invalid(message, "move it away, then run this again"));
    }
    fs::create_dir_all(&dir).writing(&dir)?;
    // First, so that a later `git add -A` never sees any of it. Rules that are there stay.
    let rules = match ignore_file.exists() {
        true => {
            OURS.iter().chain(&[MARKER, MOVED]).map(|name| format!("\n/{name}")).collect::<String>()
                + "\n"
        }
        false => IGNORE_ALL.into(),
    };
    let file = fs::File::options().create(true).append(true).open(&ignore_file);
    file.and_then(|mut file| file.write_all(rules.as_bytes())).writing(&ignore_file)?;
    Repo::init_bare(&dir)?;
    Ok(fs::File::create_new(dir.join(MARKER)).map(drop).writing(&dir)?)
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
    let Some(folder) = dir.symlink_metadata().ok().filter(|folder| folder.is_dir()) else {
        return Ok(());
    };
    let receipt = format!("{:?} {}", os::file_id(&folder), dir.display());
    let marker = dir.join(MARKER);
    let is_pending = || marker.exists() || store.local().read(RECEIPT) == receipt;
    if !is_pending() {
        return Ok(());
    }
    if !is_private(store, top)? || (marker.exists() && !was_made_in_place(&dir)) {
        tracing::info!(?dir, "leaving alone a standalone store that came as content");
        return Ok(());
    }
    // The old store's own lock keeps out its writers, and a second mover.
    let old = open(top, store.environment().clone());
    let _writer = old.as_ref().ok().and_then(|old| old.writer().or_log("locking the old store"));
    if marker.exists() {
        let old = old.as_ref().map_err(|error| {
            let message = format!("{} cannot be read: {error}", dir.display());
            Error::invalid(message, "mend it, or move it away")
        })?;
        copy_tasks(old, store)?;
        if let Some(id) = checkout_id(&old.repo().git_dir) {
            rebind(&Key::for_checkout(&id))?;
        }
        // With refs of someone else's, its objects are not all ours.
        let archives = usize::from(old.tasks().archive()?.tip.is_some());
        if old.repo().refs.list("refs/")?.len() == old.tasks().live()?.len() + archives {
            store.local().write(RECEIPT, &receipt);
        }
        fs::rename(&marker, dir.join(MOVED)).writing(&marker)?;
    }
    if store.local().read(RECEIPT) == receipt {
        clear_away(&dir);
        store.local().write(RECEIPT, "");
    }
    Ok(())
}

/// False for one that came with a clone, or lies in a submodule: that is somebody's content.
fn is_private(store: &Store, top: &Path) -> Result<bool> {
    let dir = top.join(DIR);
    if dir.join(".git").symlink_metadata().is_ok() {
        return Ok(false);
    }
    for path in [MARKER, MOVED].iter().chain(&OURS).map(|name| dir.join(name)) {
        if path.is_symlink() || (path.exists() && store.repo().is_tracked(&path)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `git init` leaves empty folders, which no commit and no patch can carry.
fn was_made_in_place(dir: &Path) -> bool {
    let is_empty =
        |name| fs::read_dir(dir.join(name)).is_ok_and(|mut files| files.next().is_none());
    ["objects/info", "objects/pack", "refs/tags"].into_iter().any(is_empty)
}

fn copy_tasks(old: &Store, new: &Store) -> Result<()> {
    let objects = &new.repo().objects;
    let mut incoming = Vec::new();
    for (task, target) in old.tasks().tips()? {
        let log = Log::outline(old.raw(), task, Log::tip_of(task, target)?)?;
        incoming.push(transplant(old.raw(), &log, objects)?);
    }
    let results = merge_incoming(new, objects, &incoming, |_, _| true)?;
    results.into_values().try_for_each(|result| result.map(drop))
}

fn clear_away(dir: &Path) {
    for name in OURS.iter().chain([&MOVED]) {
        remove_ours(dir, Path::new(name));
    }
    let ignore_file = dir.join(".gitignore");
    if fs::read_dir(dir).is_ok_and(|entries| entries.count() == 1)
        && fs::read(&ignore_file).is_ok_and(|rules| rules == IGNORE_ALL.as_bytes())
    {
        fs::remove_file(ignore_file).and_then(|()| fs::remove_dir(dir)).or_log("removing .workit");
    }
}

/// Removes the files at or under `name` that are named as git and we name ours, and the folders
/// that this empties. It follows no link.
fn remove_ours(dir: &Path, name: &Path) {
    static OUR_FILES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)^(
            HEAD | config | packed-refs | standalone-moved | workit-(checkout|port)
            | objects/( [0-9a-f]{2}/([0-9a-f]{38,} | tmp_obj_\w+) | pack/pack-[0-9a-f]+\.(pack|idx|rev) )
            | refs/heads | refs/workit/( tasks/[0-9a-f-]{36} | archive )
            | reftable/( tables\.list | 0x[0-9a-fx-]+\.ref )
            | workit/( cache/\w+\.sqlite(-\w+)? | recent-tasks/[0-9a-f]{16} | remote-(tips|history)
                       | lost-events | own-packs | setup-made | git-hook
                       | runs/[0-9a-f]{64} | locks/( job-[0-9]+ | ports | sync )
                       | cache/( archive | branch-[0-9a-f]{8} ) | archive-sweep | crowded-remotes )
        )$";
        RegexBuilder::new(pattern).unicode(false).build().expect("the pattern is a constant")
    });
    let path = dir.join(name);
    let Ok(found) = path.symlink_metadata() else { return };
    if found.is_dir() {
        for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
            remove_ours(dir, &name.join(entry.file_name()));
        }
        fs::remove_dir(&path).or_log("removing a folder of the old store");
    } else if found.is_file() && OUR_FILES.is_match(os::bytes_of(name)) {
        fs::remove_file(&path).or_log("removing a file of the old store");
    }
}
