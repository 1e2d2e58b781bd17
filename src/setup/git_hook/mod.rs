//! The `pre-push` hook that publishes tasks with the user's code.

mod script;

use std::fs;
use std::path::Path;

use self::script::{SET_ASIDE, SHEBANG, Section, USED_BY};
use super::file::file_error;
use super::links::is_in_checkout;
use super::{SetupChange, SetupFile, follow_links, is_ours, set_ours};
use crate::git::pre_push::{Layout, Manager, is_runnable, text_of};
use crate::git::{IoContext as _, Repo};
use crate::store::Store;
use crate::{Error, Result};

const FOR_LEFTHOOK: &str = "add `pre-push: {commands: {git-workit: {run: 'WORKIT_CODE_URL=\"{2}\" git workit push || true'}}}` \
    to lefthook-local.yml. If that file already has `pre-push:`, merge the two: put only `git-workit` \
    under its `commands`. Then run `git workit setup git-hook` again";
const ABOUT_LFS: &str = "Git LFS installs its hook only where there is none, so from now on run \
    `git lfs install --skip-repo`. Pushes still upload LFS files.";

pub fn install(store: &Store) -> Result<SetupChange> {
    let (layout, hook) = (layout(store.repo())?, store.remotes().push_hook());
    let mut change = if layout.manager != Some(Manager::Lefthook) {
        add_lines(store, &layout)?
    } else if hook.is_in_lefthook() {
        SetupChange { path: layout.entry.clone(), ..SetupChange::default() }
    } else {
        let message = format!("lefthook owns {}, and would undo a change", layout.entry.display());
        return Err(Error::invalid(message, FOR_LEFTHOOK));
    };
    // Lines in a manager's own script would run as well, until it is next installed.
    if layout.manager.is_some() {
        change.changed |= remove_lines(store, &layout.entry)?.changed;
    }
    let switch = hook.switch();
    if !switch.exists() {
        let text = b"`git workit setup git-hook` was run in this clone.\n";
        store.repo().disk.replace(&switch, text).writing(&switch)?;
        change.changed = true;
    }
    change.notes.extend(hook.obstacle(&layout).map(|why| format!("It does not run yet: {why}.")));
    Ok(change)
}

pub fn remove(store: &Store) -> Result<SetupChange> {
    let (layout, hook) = (layout(store.repo())?, store.remotes().push_hook());
    let mut change = SetupChange { path: layout.script.clone(), ..SetupChange::default() };
    for path in layout.candidates(store.repo()) {
        let removed = remove_lines(store, &path)?;
        if removed.changed && !change.changed {
            (change.path, change.changed) = (path, true);
        }
        change.notes.extend(removed.notes);
    }
    if layout.manager == Some(Manager::Lefthook) && hook.is_in_lefthook() {
        change.notes.push("Take `git workit push` out of lefthook's configuration too.".into());
    }
    let switch = hook.switch();
    change.changed |= switch.exists();
    crate::os::remove_if_present(&switch).writing(&switch)?;
    Ok(change)
}

fn layout(repo: &Repo) -> Result<Layout> {
    // Git answers with links followed, which would hide one that a commit has put in the way.
    if let Some((top, dir)) = repo.work_dir.as_ref().zip(repo.config.string("core.hooksPath")) {
        follow_links(repo, &top.join(dir))?;
    }
    Ok(Layout::of(repo)?)
}

/// A shell script takes our lines. Any other hook is set aside, and run by a script of ours.
fn add_lines(store: &Store, layout: &Layout) -> Result<SetupChange> {
    let (repo, path) = (store.repo(), &layout.script);
    let real = follow_links(repo, path)?;
    // Husky hands its scripts to `sh`, whatever their mode and first line.
    let is_husky = layout.manager == Some(Manager::Husky);
    if real.exists() && !is_husky && !is_runnable(&real) {
        return Err(Error::invalid(
            format!("{} is switched off, and would start to run", path.display()),
            "make it executable, or move it away",
        ));
    }
    let is_foreign = !is_husky && fs::read(&real).is_ok_and(|hook| !script::is_shell(&hook));
    if is_foreign {
        set_aside(path)?;
    }
    let file = SetupFile::open(store, path.clone())?;
    let (is_new, found) = (!file.real.exists(), script::find(file.text()));
    let is_private = file.real.starts_with(&repo.common_dir);
    let is_shared = !is_private && !is_in_checkout(repo, &file.real);
    if found.is_none() {
        set_ours(store, &file.real, false);
    }
    let text = match (is_foreign, is_new) {
        (true, _) => SHEBANG.to_owned() + &script::hand_over(),
        (false, true) => SHEBANG.into(),
        (false, false) => file.text().into(),
    };
    let mut users = found.as_ref().map(|found| script::users(found.section)).unwrap_or_default();
    if is_shared && !users.contains(&user_line(store)) {
        users.push(user_line(store));
    }
    let theirs = found.map_or(text.clone(), |found| [found.before, found.after].concat());
    let is_in_place_of_lfs = layout.manager.is_none() && theirs == SHEBANG;
    let section = Section { is_guarded: !is_private, runs_lfs: is_in_place_of_lfs, users };
    let mut change = file.write(&script::with_section(&text, &section.text()))?;
    if is_new {
        crate::os::make_executable(&file.real).map_err(|error| file_error("write", path, error))?;
    }
    if change.changed && !is_private {
        change.notes.push(
            "Other clones run this file too. It publishes tasks only in those that run `git workit setup git-hook`."
                .into(),
        );
    }
    if change.changed && (is_in_place_of_lfs || theirs.contains("lfs pre-push")) && has_lfs() {
        change.notes.push(ABOUT_LFS.into());
    }
    Ok(change)
}

fn set_aside(path: &Path) -> Result<()> {
    let aside = path.with_file_name(SET_ASIDE);
    if aside.symlink_metadata().is_ok() {
        let message = format!("{} is left from an earlier hook", aside.display());
        return Err(Error::invalid(message, "delete it if the present hook has taken its place"));
    }
    fs::rename(path, aside).map_err(|error| file_error("write", path, error))
}

fn remove_lines(store: &Store, path: &Path) -> Result<SetupChange> {
    if script::find(&text_of(path)).is_none() {
        return Ok(SetupChange::default());
    }
    let file = SetupFile::open(store, path.into())?;
    let Some(found) = script::find(file.text()) else { return Ok(SetupChange::default()) };
    if script::users(found.section).iter().any(|user| *user != user_line(store)) {
        let mut change = file.write(&file.text().replace(&user_line(store), ""))?;
        change.notes.push("The lines stay for the other clones that they name.".into());
        return Ok(change);
    }
    let (rest, aside) = ([found.before, found.after].concat(), path.with_file_name(SET_ASIDE));
    if rest == SHEBANG.to_owned() + &script::hand_over() && aside.symlink_metadata().is_ok() {
        fs::rename(aside, path).map_err(|error| file_error("write", path, error))?;
        set_ours(store, &file.real, false);
        return Ok(SetupChange { path: path.into(), changed: true, notes: Vec::new() });
    }
    // Managers move the file that we made to `pre-push.legacy` or `pre-push.old`.
    let first_place = file.real.with_extension("");
    if is_ours(store, &first_place) {
        set_ours(store, &first_place, false);
        set_ours(store, &file.real, true);
    }
    file.leave(&rest, rest == SHEBANG)
}

fn user_line(store: &Store) -> String {
    format!("{USED_BY}{:?}\n", store.repo().common_dir)
}

fn has_lfs() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| is_runnable(&dir.join("git-lfs")))
}
