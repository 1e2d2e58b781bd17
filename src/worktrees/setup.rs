//! Where new worktrees go, and making one ready for work.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::checks::{Check, Job, Place, Run, run};
use crate::git::{BStr, IoContext, expand_home};
use crate::os::{self, OrLog as _};
use crate::rules::{Rules, SetUp};
use crate::tasks::Tasks;

/// `workit.worktree.dir`, from the main checkout, else `<that checkout>.worktrees` beside it.
pub fn worktrees_dir(tasks: &Tasks, rules: &Rules) -> PathBuf {
    let home = tasks.repo().home();
    let configured = rules.preference("workit.worktree.dir").pop();
    match configured.and_then(|dir| expand_home(dir.as_bytes())) {
        Some(dir) => home.join(dir),
        None => home.with_added_extension("worktrees"),
    }
}

/// Makes that folder, and gives its real path. Inside a checkout, git is told to ignore it.
pub fn make_worktrees_dir(tasks: &Tasks, rules: &Rules) -> Result<PathBuf> {
    let dir = worktrees_dir(tasks, rules);
    let is_new = !dir.exists();
    std::fs::create_dir_all(&dir).writing(&dir)?;
    let dir = dir.canonicalize().reading(&dir)?;
    if is_new && dir.starts_with(tasks.repo().home()) {
        std::fs::write(dir.join(".gitignore"), "*\n").or_log("ignoring the worktrees");
    }
    Ok(dir)
}

/// Copies ignored files in, and runs `workit.worktree.setup`. Returns that run if it failed.
pub fn set_up(
    tasks: &Tasks,
    top: &Path,
    SetUp { copied, script }: &SetUp,
    is_tracked: impl Fn(&BStr) -> bool,
    limits: &Check,
) -> Result<Option<Run>> {
    copy_ignored_files(tasks, top, copied, is_tracked)?;
    let Some(script) = script else { return Ok(None) };
    let (words, checkouts) = (["sh", "-c", script].map(String::from), tasks.repo().tops()?);
    let place = Place::Elsewhere { top, checkouts: &checkouts, imports: None };
    let run = run(&words, place, &Job::default(), limits, tasks.environment())?;
    tasks.repo().move_hooks_out_of(top)?;
    Ok(Some(run).filter(|run| !run.has_passed()))
}

/// Only copies, and returns the commands that would get the submodules and do the rest.
pub fn leave_set_up(
    tasks: &Tasks,
    top: &Path,
    SetUp { copied, script }: SetUp,
    is_tracked: impl Fn(&BStr) -> bool,
) -> Result<Vec<String>> {
    let submodules =
        is_tracked(".gitmodules".into()).then(|| "git submodule update --init --recursive".into());
    copy_ignored_files(tasks, top, &copied, is_tracked)?;
    Ok(submodules.into_iter().chain(script).collect())
}

/// From the main checkout, where such files as `.env` are kept up, or else from this one.
fn copy_ignored_files(
    tasks: &Tasks,
    to: &Path,
    names: &[String],
    is_tracked: impl Fn(&BStr) -> bool,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let main = tasks.repo().checkout_at(&tasks.repo().home()).ok();
    let source = main.as_ref().unwrap_or(tasks.repo());
    let Some(from) = &source.work_dir else { return Ok(()) };
    let names: Vec<_> =
        names.iter().flat_map(|it| it.split(',')).map(|it| it.trim().into()).collect();
    for name in source.ignored_files(&names)? {
        // A nested repository is listed as a folder.
        if is_tracked(name.as_ref()) || name.ends_with(b"/") {
            continue;
        }
        let (name, copy) = (os::path_from_bytes(&name), to.join(os::path_from_bytes(&name)));
        std::fs::create_dir_all(copy.parent().unwrap_or(to)).writing(&copy)?;
        os::copy_file(&from.join(name), &copy).writing(&copy)?;
    }
    Ok(())
}
