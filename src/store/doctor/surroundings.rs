//! Problems around the logs: locks, torn files and settings.

use std::path::PathBuf;
use std::time::Duration;

use super::{Problem, ProblemKind, Repair};
use crate::git::Config;
use crate::model::secrets;
use crate::os::OrLog as _;
use crate::store::{NAMESPACE, Store, TASKS, archive};
use crate::{Result, os};

/// Git reads the tip of every ref when it fetches. This many double the time of a quiet fetch.
const MANY_TASKS: usize = 1000;

/// A live git lets go of a ref's lock well within this.
const LOCK_WATCH: Duration = Duration::from_millis(500);

pub fn problems(store: &Store) -> Result<Vec<Problem>> {
    let mut problems = locks(store);
    let objects = &store.repo.objects;
    for path in
        (0..=u8::MAX).flat_map(|first| objects.loose(first)).map(|id| objects.loose_path(id))
    {
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            let message = format!(
                "{} is empty, as a crash can leave an object; it breaks `git gc`",
                path.display()
            );
            problems.push(Problem::mendable(
                ProblemKind::BrokenFile,
                None,
                message,
                Repair::RemoveEmptyFile(path),
            ));
        }
    }
    // Read again, since a repair may have changed it.
    let config = store.repo.reopen()?.config;
    problems.extend(
        store.remotes().names().iter().flat_map(|remote| remote_problems(store, &config, remote)),
    );
    if let Some(why) = store.remotes().push_hook().lapse()? {
        problems.push(Problem::manual(
            ProblemKind::Configuration,
            None,
            format!("the pre-push hook was set up, and no longer runs: {why}"),
            "run `git workit setup git-hook` again, or with `--remove` if you no longer want it",
        ));
    }
    if let Err(error) = store
        .settings()
        .spec_patterns()
        .and(store.settings().default_requirements())
        .and(store.settings().configured_checks())
        .and(store.settings().expect_no_flaw())
    {
        problems.push(Problem::manual(ProblemKind::Configuration, None, &error, error.hint()));
    }
    Ok(problems)
}

pub fn notes(store: &Store) -> Vec<String> {
    let config = &store.repo.config;
    let refs = store.tasks().live().map_or(0, |tips| tips.len());
    let advice = archive::advice(store, refs).or_log("counting closed tasks").flatten();
    let notes = [
        (
            !store.repo.disk.fsync,
            "workit.fsync is off, so a power cut can lose a write that was acknowledged",
        ),
        (
            config.string("gc.pruneExpire").is_some_and(|age| age == "now"),
            "gc.pruneExpire is `now`, so `git gc` can race a write, and leaves no time to recover a deleted ref",
        ),
        (
            config.string("core.logAllRefUpdates").is_some_and(|which| which == "always"),
            "core.logAllRefUpdates is `always`, so reflogs can keep erased text until they expire",
        ),
        (
            refs >= MANY_TASKS
                && !config
                    .strings("fetch.hideRefs")
                    .iter()
                    .any(|name| name.starts_with("refs/workit")),
            "this many tasks slow your own `git fetch`; `git config --add fetch.hideRefs refs/workit` spares it most of that",
        ),
    ];
    let hook = store.remotes().push_hook().blindness().or_log("reading the pre-push hook");
    let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into());
    advice.into_iter().chain(notes).chain(hook.flatten()).collect()
}

fn locks(store: &Store) -> Vec<Problem> {
    let look = || -> Vec<(PathBuf, _, bool)> {
        let dir = &store.repo.common_dir;
        let beside_refs = std::fs::read_dir(dir.join(TASKS))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let paths =
            beside_refs.filter(|path| path.extension().is_some_and(|end| end == "lock")).chain(
                ["packed-refs.lock", "refs/workit/archive.lock", "reftable/tables.list.lock"]
                    .map(|name| dir.join(name)),
            );
        let found = paths.filter_map(|path| Some((path.metadata().ok()?, path)));
        found
            .map(|(file, path)| {
                (
                    path.clone(),
                    (os::file_id(&file), os::change_times(&file)[0]),
                    store.repo.refs.is_our_lock(&path),
                )
            })
            .collect()
    };
    let mut stale = look();
    if !stale.is_empty() {
        std::thread::sleep(LOCK_WATCH);
        let later = look();
        stale.retain(|lock| later.contains(lock));
    }
    let problem = |(path, _, is_ours): (PathBuf, _, bool)| match is_ours {
        true => Problem::mendable(
            ProblemKind::StaleLock,
            None,
            format!("{} was left by a git workit that was killed", path.display()),
            Repair::ClearOwnLocks,
        ),
        false => Problem::manual(
            ProblemKind::StaleLock,
            None,
            format!("{} is held by another program, or was left by one", path.display()),
            "if no git is running, delete that file",
        ),
    };
    stale.into_iter().map(problem).collect()
}

fn remote_problems(store: &Store, config: &Config, remote: &str) -> Vec<Problem> {
    let (mut problems, shown) = (Vec::new(), secrets::mask(remote));
    let fetched = config.strings(&format!("remote.{remote}.fetch"));
    let is_excluded = fetched
        .iter()
        .any(|refspec| ["^refs/workit/*", "^refs/workit/tasks/*"].contains(&refspec.as_str()));
    for refspec in store
        .repo
        .refspecs_into(remote, NAMESPACE)
        .into_iter()
        .filter(|refspec| fetched.contains(refspec) && !is_excluded)
    {
        let message = format!(
            "the fetch refspec {refspec} of {shown} lets `git fetch` rewind task refs, and with --prune delete those that are not pushed"
        );
        problems.push(match refspec.contains(":refs/workit/") {
            true => Problem::mendable(ProblemKind::Configuration, None, message, Repair::UnsetRefspec { remote: remote.into(), refspec }),
            false => Problem::manual(ProblemKind::Configuration, None, message, format!("to write tasks here, run `git config --add remote.{shown}.fetch '^refs/workit/*'`")),
        });
    }
    let forces_tasks = |refspec: &String| {
        ["+refs/*", "+refs/workit/"].iter().any(|start| refspec.starts_with(start))
    };
    let is_mirror =
        config.boolean(&format!("remote.{remote}.mirror")).is_ok_and(|on| on == Some(true));
    if is_mirror || config.strings(&format!("remote.{remote}.push")).iter().any(forces_tasks) {
        let message = format!(
            "`git push {shown}` forces task refs, which overwrites the events of other clones there"
        );
        problems.push(Problem::manual(
            ProblemKind::Configuration,
            None,
            message,
            format!(
                "unset remote.{shown}.mirror or remote.{shown}.push, unless it is only a backup"
            ),
        ));
    }
    problems
}
