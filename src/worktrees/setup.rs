//! Where new worktrees go, and making one ready for work.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::checks::{Check, Job, Place, Run, run};
use crate::git::{BStr, IoContext, expand_home};
use crate::os::{self, OrLog as _};
use crate::rules::{Rules, SetUp};
use crate::tasks::Tasks;
use crate::{Error, Result};

const TEARDOWN_TIMEOUT: Duration = Duration::from_mins(10);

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
    script.as_ref().map_or(Ok(None), |script| run_script(tasks, top, script, limits))
}

/// Runs `workit.worktree.teardown` in a worktree that is about to be removed.
pub fn tear_down(tasks: &Tasks, top: &Path) -> Result<()> {
    let script = tasks.rules()?.preference("workit.worktree.teardown").pop();
    let Some(script) = script.filter(|_| top.is_dir()) else { return Ok(()) };
    let limits = Check { timeout: Some(TEARDOWN_TIMEOUT), ..Check::default() };
    run_script(tasks, top, &script, &limits)?.map_or(Ok(()), |run| {
        let said = run.tail.last_lines(1, 200);
        let message = format!("workit.worktree.teardown failed: {}: {said}", run.summary);
        Err(Error::invalid(message.trim_end_matches(": "), "mend that command, and prune again"))
    })
}

/// Returns the run if it failed.
fn run_script(tasks: &Tasks, top: &Path, script: &str, limits: &Check) -> Result<Option<Run>> {
    let (words, checkouts) = (["sh", "-c", script].map(String::from), tasks.repo().tops()?);
    let place = Place::Elsewhere { top, checkouts: &checkouts, imports: None };
    let run = run(&words, place, &Job::default(), limits, &tasks.store)?;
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
