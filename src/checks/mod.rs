//! A check: a snapshot of the content, a run of the command, and a record of both in a task.

mod apart;
mod imports;
mod kept;
mod record;
mod report;
mod reuse;
mod run;
mod snapshot;
mod tail;

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use apart::keep_apart;
pub use imports::Imports;
pub use kept::KeptEvidence;
pub use kept::evidence;
use record::Destination;
pub use record::NewEvidence;
pub use report::Report;
pub use report::report;
use reuse::Miss;
pub use reuse::earlier_pass;
pub use reuse::run_log;
pub use reuse::{RunKey, point_runs_at};
pub use run::{Job, Place, Run, run};
use snapshot::Scopes;
pub use snapshot::Snapshot;
pub use tail::Tail;

use crate::checks::record::destination;
use crate::checks::record::record_evidence;
use crate::error::Fault;
use crate::gate::CheckRule;
use crate::model::evidence::Verdict;
use crate::model::text::some_of;
use crate::model::{Task, limits, scope};
use crate::os::OrLog;
use crate::store::{RunLog, Waiter};
use crate::tasks::Tasks;
use crate::tasks::write::Target;
use crate::{Error, Result};

type Sink<'a> = &'a dyn Fn(&[u8]);

/// A check to run.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Check<'a> {
    /// The requirement that it speaks to.
    pub name: String,
    /// The program and its arguments. The default is `workit.check.<name>`.
    pub command: Vec<String>,
    /// The files and folders that it covers. The default is the task's scope, else the one that
    /// main gives the check.
    pub scope: Vec<String>,
    /// After this long it is ended, and fails. The default is `workit.checks.<name>.timeout`.
    pub timeout: Option<Duration>,
    /// Run nothing if this content has already passed, in any task or worktree.
    pub reuse: bool,
    /// Told why it waits, or why nothing could be reused.
    pub progress: Option<&'a dyn Fn(&str)>,
    /// Once this is set it is ended with [`crate::Code::Cancelled`], and nothing is recorded.
    pub cancel: Option<&'a AtomicBool>,
    /// Given its standard output as it comes.
    pub on_stdout: Option<Sink<'a>>,
    /// Given its standard error as it comes.
    pub on_stderr: Option<Sink<'a>>,
    /// All is committed, so any file that is not tracked afterwards is the command's, and can go.
    pub(crate) removes_litter: bool,
}

/// A check that was run and recorded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The task, with the new evidence.
    pub task: Task,
    /// The command's exit code: 124 if it ran out of time.
    pub exit_code: i32,
    /// Whether an earlier pass stood in for the run.
    pub reused: bool,
}

pub fn check(tasks: &Tasks, target: &Target, check: &Check) -> Result<Checked> {
    let target = &target.writing(&["evidence"]);
    let top = tasks.top().ok_or(Fault::NoWorktree("check"))?;
    limits::check_name("name", &check.name)?;
    // Rules that cannot be read must not stop a check. The gate reports them.
    let rules = tasks.rules().or_log("main's rules");
    let rule = rules.as_ref().and_then(|it| it.check(&check.name, None).or_log("main's rules"));
    let mut rule = rule.unwrap_or_default();
    // A branch may have moved all that main's scope names.
    let is_gone = |path| top.join(path).symlink_metadata().is_err();
    if rule.is_mains && scope::taken_in(&rule.scope).map(is_gone).min() == Some(true) {
        rule.scope.clear();
    }
    let mains = rule.command.as_ref().filter(|_| rule.is_mains);
    let configured = tasks.store.settings().check_command(&check.name)?.or(mains.cloned());
    let given = Some(&check.command).filter(|words| !words.is_empty());
    let Some(words) = given.or(configured.as_ref()) else {
        return Err(no_command(tasks, &check.name)?);
    };
    if let Some(earlier) = earlier_check(tasks, target)? {
        return Ok(earlier);
    }
    let Destination { target, scope } = destination(tasks, target, &check.scope)?;
    // The team's command means the same from any folder.
    let dir = if [configured.as_ref(), mains].contains(&Some(words)) { top } else { &tasks.dir };
    let scopes = if check.scope.is_empty() {
        Scopes::by_default(scope, &rule)
    } else {
        Scopes::exactly(scope)
    };

    let (name, expected) = (&check.name, mains.or(configured.as_ref()).map(Vec::as_slice));
    let folder = dir.strip_prefix(top).unwrap_or(dir).to_string_lossy();
    let look = || {
        let snapshot = Snapshot::take(tasks.repo(), tasks.source_here()?, scopes.clone())?;
        snapshot.check_covers_files()?;
        let key = RunKey::new(words, &folder, &rule, snapshot.seeing());
        let log = snapshot.is_whole().then(|| run_log(tasks, &key)).flatten();
        Ok::<_, Error>((snapshot, key, log))
    };
    let (say, has_waited) = (check.progress.unwrap_or(&|_| {}), Cell::new(false));
    let on_wait = || {
        has_waited.set(true);
        say(&format!("{name} waits for another check to end"));
    };
    let waiter = Waiter { on_wait: Some(&on_wait), cancel: check.cancel };

    let (mut before, mut key, mut log) = look()?;
    if let Some(log) = log.as_ref().filter(|_| check.reuse) {
        log.wait_for_turn(waiter)?;
        let trusts_team = rules.as_ref().is_some_and(|rules| rules.trusts_team());
        match earlier_pass(tasks, name, &key, Some(log), trusts_team)? {
            Ok(first) => {
                let (run, content) = (Run::reused(words, first), before.fingerprint(tasks.repo())?);
                let evidence = NewEvidence::observed(name, &before, &run, expected, Some(content));
                let task = record_evidence(tasks, &target, &evidence.under(&key, first))?;
                return Ok(Checked { task, exit_code: 0, reused: true });
            }
            Err(miss) => say(&explain_miss(tasks, &target, name, &miss)),
        }
    }
    let job = rules.as_ref().map(|rules| Job::wait_for_one(&tasks.store, rules, waiter));
    let job = job.transpose()?.unwrap_or_default();
    // The files may have changed meanwhile. The old log keeps its lock, in case they have not.
    let _turn = has_waited.get().then(|| log.take());
    if has_waited.get() {
        (before, key, log) = look()?;
    }
    log.iter().for_each(RunLog::take_turn_if_free);

    let limits = Check { timeout: check.timeout.or(rule.timeout), ..check.clone() };
    let run = run(words, Place::Here(dir), &job, &limits, &tasks.store)?;
    drop(job);
    if check.removes_litter {
        tasks.repo().remove_untracked()?;
    }
    if run.was_interrupted() {
        return Err(Fault::Interrupted(name.clone()).into());
    }
    // The result is worth keeping even if the command left the checkout unreadable.
    let content = before.compare_with_now(tasks.repo()).or_log("fingerprint after a check");
    let is_steady = content.as_ref().is_some_and(|it| {
        it.is_steady() && it.wider.as_ref().is_none_or(|it| it.content.is_steady())
    });
    if !run.has_passed() {
        log.iter().for_each(RunLog::note_failure);
    }
    let evidence = NewEvidence::observed(name, &before, &run, expected, content);
    let task = record_evidence(tasks, &target, &evidence.under(&key, None))?;
    if let Some(log) = log.filter(|_| run.has_passed() && is_steady) {
        log.note_pass(None, task.evidence.last().map(|evidence| evidence.id));
    }
    Ok(Checked { task, exit_code: run.exit_code, reused: false })
}

fn explain_miss(tasks: &Tasks, target: &Target, name: &str, miss: &Miss) -> String {
    let changed = || {
        let task = tasks.show(target.task.as_deref()).ok()?;
        let last = task.evidence.into_iter().rfind(|evidence| evidence.name == name)?;
        Some(last.stale?.files).filter(|files| !files.is_empty())
    };
    match matches!(miss, Miss::Content).then(changed).flatten() {
        Some(files) => format!("{name} has to run: {} changed", some_of(&files, 3)),
        None => format!("{name} has to run: {miss}"),
    }
}

pub fn configured_checks(tasks: &Tasks) -> Result<Vec<String>> {
    let mut names = tasks.store.settings().configured_checks()?;
    for name in tasks.rules().or_log("main's rules").iter().flat_map(|rules| rules.required()) {
        let rule = rule_for(tasks, &name);
        let is_listed = names.iter().any(|listed| listed.eq_ignore_ascii_case(&name));
        names.extend((rule.is_mains && rule.command.is_some() && !is_listed).then_some(name));
    }
    names.sort_by_key(|name| name.to_lowercase());
    Ok(names)
}

fn rule_for(tasks: &Tasks, name: &str) -> CheckRule {
    tasks
        .rules()
        .and_then(|rules| rules.check(name, None))
        .or_log("main's rules")
        .unwrap_or_default()
}

fn no_command(tasks: &Tasks, name: &str) -> Result<Error> {
    let known = configured_checks(tasks)?.join(", ");
    let known = if known.is_empty() { known } else { format!(", only for {known}") };
    Ok(Error::invalid(
        format!("there is no command for {name:?}{known}"),
        "give one after `--`, or set `workit.check.<name>`",
    ))
}

/// The result that is already recorded under the target's event id.
fn earlier_check(tasks: &Tasks, target: &Target) -> Result<Option<Checked>> {
    let Some(task) = tasks.show_earlier_attempt(target)? else { return Ok(None) };
    let earlier = task.evidence.iter().find(|evidence| Some(evidence.id) == target.event_id);
    let exit_code = earlier.map_or(1, |evidence| {
        evidence.exit_code.unwrap_or(i32::from(evidence.result != Verdict::Passed))
    });
    let reused = earlier.is_some_and(|evidence| evidence.reused_from.is_some());
    Ok(Some(Checked { task, exit_code, reused }))
}
