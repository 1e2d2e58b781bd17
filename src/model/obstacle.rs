//! What keeps a branch from landing, and what to do about it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::check_failure::{CheckFailure, Hindrance};
use super::text::{headline, some_of};
use super::{CommitId, EventId, GitPath, TaskId, lossless};

/// How much of a stored text a message quotes.
const QUOTED_CHARS: usize = 300;

/// Why no evidence counts for a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shortfall {
    /// There is none.
    Missing,
    /// The newest result is a failure.
    Failed,
    /// It is for other content.
    Stale,
    /// It cannot be compared with this content.
    Unknown,
    /// It came from another command than the one that the rules give.
    OtherCommand,
    /// Somebody reported it, and no `check` observed it.
    Reported,
    /// It covers less than the rules ask.
    NarrowScope,
    /// Files that it should cover were left out of the checkout.
    Sparse,
}

/// It reads on from the check's name.
impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "has no evidence",
            Self::Failed => "failed",
            Self::Stale => "is stale",
            Self::Unknown => "cannot be judged here",
            Self::OtherCommand => "did not come from its configured command",
            Self::Reported => "was reported, and not run by `check`",
            Self::NarrowScope => "passed on only a part of the files",
            Self::Sparse => "ran in a checkout that leaves files out",
        })
    }
}

/// One thing that keeps a branch from landing. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Obstacle {
    /// The branch could not be read.
    #[non_exhaustive]
    Error { reason: String },
    /// One of its tasks was given up.
    #[non_exhaustive]
    Stopped { task: TaskId, summary: Option<String> },
    /// It does not merge into `main`, at these paths.
    #[non_exhaustive]
    Conflict {
        main: String,
        #[serde(flatten, serialize_with = "lossless::files")]
        files: Vec<GitPath>,
    },
    /// Something that the answer depends on could not be found out.
    #[non_exhaustive]
    Unknown { reason: String },
    /// No evidence counts for a check. `evidence` is the nearest there is, and `command` the one
    /// that would count. A task's `waived` close or its having `dropped` the check does not help.
    #[non_exhaustive]
    Check {
        name: String,
        reason: Shortfall,
        evidence: Option<EventId>,
        command: Option<Vec<String>>,
        waived: Option<String>,
        dropped: bool,
    },
    /// An open finding, even if a close has `waived` it. It may come `from` another branch, whose
    /// code this one holds.
    #[non_exhaustive]
    Finding {
        task: TaskId,
        id: EventId,
        text: String,
        file: Option<String>,
        line: Option<u32>,
        from: Option<String>,
        waived: Option<String>,
    },
    /// It holds the commit that a finding was made on, and not the commit that fixed it.
    #[non_exhaustive]
    Unfixed { task: TaskId, id: EventId, text: String, fix: CommitId },
    /// One of its tasks was deleted while it had an open finding.
    #[non_exhaustive]
    Deleted { task: TaskId },
    /// It, or the `base` that it builds on, has too few approvals. An edit has voided `outdated`.
    #[non_exhaustive]
    Approval { base: Option<String>, have: usize, need: usize, outdated: usize },
    /// It would leave a spec behind, and main sets `workit.drift`.
    Drift(SpecLeftBehind),
    /// A note names this blocker.
    #[non_exhaustive]
    Blocked { task: TaskId, text: String },
    /// A submitted task has been set aside.
    #[non_exhaustive]
    Paused { task: TaskId },
    /// An agent has asked this.
    #[non_exhaustive]
    NeedsInput { task: TaskId, text: String },
    /// An agent's last turn failed so.
    #[non_exhaustive]
    TurnFailed { task: TaskId, text: String },
    /// These files are not committed.
    #[non_exhaustive]
    Dirty {
        #[serde(flatten, serialize_with = "lossless::files")]
        files: Vec<GitPath>,
    },
    /// From `land`: it has no commit that main lacks.
    NoChanges,
    /// From `land`: the branch got other commits while it was being tested.
    Moved,
    /// From `land --all`: it is stacked on `base`, whose task is not submitted.
    #[non_exhaustive]
    UnfinishedBase { base: String },
    /// The `.gitworkit` that it would give main has a flaw.
    #[non_exhaustive]
    BadRules { reason: String },
    /// Main's `.gitworkit` has a flaw, and it does not mend that.
    #[non_exhaustive]
    BrokenRules { reason: String },
    /// From `land`: it names a commit of a submodule that a new clone could not get.
    #[non_exhaustive]
    Submodule { reason: String },
    /// From `land`: no check could be run, for a `cause` that is not the branch's.
    #[non_exhaustive]
    CannotTest {
        cause: Hindrance,
        #[serde(flatten)]
        failure: CheckFailure,
    },
    /// From `land`: it cannot be rebased, since a merge commit of its own makes a change, or its
    /// commits conflict when they are taken one by one.
    NotLinear,
    /// From `land`: a check failed on its merge with main, and passed on main alone.
    Failed(CheckFailure),
    /// From `land`: a check fails on main itself, and the branch does not mend that.
    MainRed(CheckFailure),
    /// From `land`: the checkout that has main cannot take it without losing work.
    #[non_exhaustive]
    MainInUse { reason: String },
    /// From `land`: the remote would not let main be pushed. `output` is all that it said.
    #[non_exhaustive]
    MainProtected { reason: String, output: String },
    /// From `land`: git ended the push with no answer from the remote, as when a hook refuses it.
    #[non_exhaustive]
    PushFailed { output: String },
}

/// A spec whose code a branch changes, and which it neither updates nor confirms afterwards.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SpecLeftBehind {
    /// The spec's name.
    pub node: String,
    /// The file that has its claims.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: GitPath,
    /// How many of the branch's commits would count as its drift.
    pub commits: usize,
    /// The claimed files that those change.
    #[serde(flatten, serialize_with = "lossless::files")]
    pub files: Vec<GitPath>,
    #[serde(skip)]
    pub(crate) is_newer_on_main: bool,
}

impl fmt::Display for SpecLeftBehind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "leaves the spec {} behind by changing {}", self.node, some_of(&self.files, 3))
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("“{}”", headline(text, QUOTED_CHARS))
}

fn write_waiver(f: &mut fmt::Formatter<'_>, waived: &Option<String>) -> fmt::Result {
    waived.iter().try_for_each(|why| write!(f, ", though a close waived it: {}", quoted(why)))
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error { reason } | Self::Unknown { reason } => f.write_str(reason),
            Self::Stopped { task, summary } => {
                write!(f, "task {} was given up", task.short())?;
                summary.iter().try_for_each(|why| write!(f, ": {}", quoted(why)))
            }
            Self::Conflict { main, files } => {
                write!(f, "conflicts with {main} in {}", some_of(files, 3))
            }
            Self::Check { name, reason, command, waived, dropped, .. } => {
                write!(f, "{name} {reason}")?;
                if let (Shortfall::OtherCommand, Some(command)) = (reason, command) {
                    write!(f, ", `{}`", shell_words::join(command))?;
                }
                if *dropped {
                    f.write_str(", though its task dropped the requirement")?;
                }
                write_waiver(f, waived)
            }
            Self::Finding { id, text, file, line, from, waived, .. } => {
                write!(f, "finding {}", id.short())?;
                from.iter().try_for_each(|from| write!(f, " on code that it has from {from}"))?;
                f.write_str(" is open")?;
                file.iter().try_for_each(|file| write!(f, " at {file}"))?;
                line.iter().try_for_each(|line| write!(f, ":{line}"))?;
                write!(f, ": {}", quoted(text))?;
                write_waiver(f, waived)
            }
            Self::Unfixed { id, text, fix, .. } => {
                let (id, text, fix) = (id.short(), quoted(text), fix.short());
                write!(f, "holds the code of finding {id} without its fix, {fix}: {text}")
            }
            Self::Deleted { task } => {
                write!(f, "task {} was deleted with an open finding", task.short())
            }
            Self::Approval { base, have, need, outdated } => {
                base.iter().try_for_each(|base| write!(f, "its base {base} "))?;
                write!(f, "has {have} of {need} approvals")?;
                if *outdated > 0 {
                    write!(f, ", since it changed after {outdated}")?;
                }
                Ok(())
            }
            Self::Drift(spec) => spec.fmt(f),
            Self::Blocked { task, text } => {
                write!(f, "task {} is blocked: {}", task.short(), quoted(text))
            }
            Self::Paused { task } => write!(f, "task {} is paused", task.short()),
            Self::NeedsInput { task, text } => {
                write!(f, "task {} asks: {}", task.short(), quoted(text))
            }
            Self::TurnFailed { task, text } => {
                write!(f, "a turn of task {} failed: {}", task.short(), quoted(text))
            }
            Self::Dirty { files } => write!(f, "not committed: {}", some_of(files, 3)),
            Self::NoChanges => f.write_str("it has no commit that main lacks"),
            Self::Moved => f.write_str("it changed while it was being tested"),
            Self::UnfinishedBase { base } => {
                write!(f, "it holds work of {base}, which is not submitted")
            }
            Self::BadRules { reason } => write!(f, "it would break main's rules: {reason}"),
            Self::BrokenRules { reason } => write!(f, "main's rules are broken: {reason}"),
            Self::Submodule { reason } => {
                write!(f, "a new clone could not get its submodule: {reason}")
            }
            Self::CannotTest { cause, failure } => {
                write!(f, "it was not tested, since {}: {}", cause.what(), failure.summary)
            }
            Self::NotLinear => {
                f.write_str("its commits, taken one by one, do not give what its merge gives")
            }
            Self::Failed(CheckFailure { name, summary, .. }) => {
                write!(f, "{name} failed on its merge with main: {summary}")
            }
            Self::MainRed(CheckFailure { name, summary, .. }) => {
                write!(f, "main is red: {name} fails on main itself: {summary}")
            }
            Self::MainInUse { reason } => write!(f, "main cannot move: {reason}"),
            Self::MainProtected { reason, .. } => {
                write!(f, "the remote refused the push of main: {reason}")
            }
            Self::PushFailed { .. } => f.write_str("git did not push main"),
        }
    }
}

impl Obstacle {
    /// What a check, a hook or the remote printed, with secrets masked. Empty for other kinds.
    pub fn output(&self) -> &str {
        match self {
            Self::Failed(failure) | Self::MainRed(failure) | Self::CannotTest { failure, .. } => {
                &failure.output
            }
            Self::MainProtected { output, .. } | Self::PushFailed { output } => output,
            _ => "",
        }
    }

    /// What to do about it, in terms of the command line.
    pub fn hint(&self) -> String {
        match self {
            Self::Error { .. } | Self::Unknown { .. } => {
                "mend what is named: if commits are missing, have their author push, and fetch; or see `git workit doctor`"
                    .into()
            }
            Self::Stopped { task, .. } => {
                format!("run `git workit reopen {}` if the work is wanted after all", task.short())
            }
            Self::Conflict { main, .. } => format!("rebase it on {main}, or merge {main} into it"),
            Self::Check { name, reason, command, .. } => check_hint(name, *reason, command),
            Self::Finding { from: Some(from), .. } => {
                format!("have it resolved on {from} first, or take that code out")
            }
            Self::Finding { id, .. } => {
                format!("run `git workit finding resolve {} --as fixed --why WHY`", id.short())
            }
            Self::Unfixed { task, .. } => {
                format!(
                    "merge or rebase to get the fix from the branch of task {}, once that is pushed",
                    task.short()
                )
            }
            Self::Deleted { .. } | Self::Approval { .. } => {
                "have a reviewer run `git workit approve BRANCH` in a checkout of their own".into()
            }
            Self::Drift(SpecLeftBehind { node, path, is_newer_on_main, .. }) => {
                let first = if *is_newer_on_main {
                    "merge main, which has a newer spec; then "
                } else {
                    ""
                };
                format!(
                    "{first}update {path}, or if it still holds run `{}`",
                    confirming_command(node)
                )
            }
            Self::Blocked { task, .. } => {
                format!("run `git workit note --unblock -t {}` once it is cleared", task.short())
            }
            Self::Paused { task } => format!("run `git workit resume {}`", task.short()),
            Self::NeedsInput { task, .. } => {
                format!("answer with `git workit note ANSWER --unblock -t {}`", task.short())
            }
            Self::TurnFailed { .. } => {
                "let the agent finish another turn, or finish the work and submit it".into()
            }
            Self::Dirty { .. } => "commit the changes, or remove them".into(),
            Self::NoChanges => "commit its work, or close its task".into(),
            Self::Moved => "land it again".into(),
            Self::UnfinishedBase { base } => {
                format!("wait for {base}, or land this branch by name")
            }
            Self::BadRules { .. } => "mend .gitworkit, and submit it again".into(),
            Self::BrokenRules { .. } => "land a branch that mends .gitworkit first".into(),
            Self::Submodule { .. } => {
                "push that commit to the address in .gitmodules, or take it out of the branch; then land again".into()
            }
            Self::CannotTest { cause, .. } => cause.hint().into(),
            Self::NotLinear => "rebase it by hand, or land it with another `--strategy`".into(),
            Self::Failed(_) => "merge main into it, mend the failure, and submit it again".into(),
            Self::MainRed(_) => "land a branch that mends main first; if the check only lacks an ignored file, name that in workit.worktree.copy".into(),
            Self::MainInUse { .. } => "commit or stash the work there, then land again".into(),
            Self::MainProtected { .. } => {
                "mend what the remote names; if main is protected, merge by pull request, then run `git fetch` and `git workit prune`".into()
            }
            Self::PushFailed { .. } => "mend what git or your pre-push hook names, then land again".into(),
        }
    }
}

/// The command that says that a spec still holds.
pub fn confirming_command(node: &str) -> String {
    let trailer = format!("Spec-OK: {node}");
    format!(
        "git commit --allow-empty -m 'Confirm the spec' --trailer {}",
        shell_words::quote(&trailer)
    )
}

fn check_hint(name: &str, reason: Shortfall, command: &Option<Vec<String>>) -> String {
    let check = format!("git workit check --name {}", shell_words::quote(name));
    match (reason, command) {
        (Shortfall::Sparse, _) => format!("run `git sparse-checkout disable`, then `{check}`"),
        (Shortfall::OtherCommand, Some(command)) => {
            format!("run `{check} -- {}`", shell_words::join(command))
        }
        (_, None) => format!("run `{check} -- COMMAND`"),
        _ => format!("run `{check}`"),
    }
}

/// For `#[serde(serialize_with)]`: each item's facts, with the sentence that people read.
pub fn with_messages<S: Serializer, T: Serialize + fmt::Display>(
    items: &[T],
    out: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Said<'a, T> {
        #[serde(flatten)]
        facts: &'a T,
        message: String,
    }
    out.collect_seq(items.iter().map(|facts| Said { facts, message: facts.to_string() }))
}
