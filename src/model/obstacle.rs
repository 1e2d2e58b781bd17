//! What keeps a branch from landing.

use std::fmt;

use serde::{Serialize, Serializer};

use super::check_failure::{CheckFailure, Hindrance};
use super::pull_request::Want;
use super::text::{gist, some_of};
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
    /// Its task, a task above that, or the task of its `base` was given up.
    #[non_exhaustive]
    Stopped { task: TaskId, summary: Option<String>, base: Option<String> },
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
    /// A finding was called fixed at the commit `fix`, and the change lacks that or is the faulted one.
    #[non_exhaustive]
    Unfixed { task: TaskId, id: EventId, text: String, fix: Option<CommitId> },
    /// Its author has dismissed or deferred another's finding, and no reviewer has agreed.
    #[non_exhaustive]
    Disputed { task: TaskId, id: EventId, text: String, why: String },
    /// One of its tasks was deleted while something held it back, or may have.
    #[non_exhaustive]
    Deleted { task: TaskId },
    /// It, or the `base` that it builds on, has too few approvals. An edit has voided `outdated`.
    #[non_exhaustive]
    Approval {
        task: Option<TaskId>,
        base: Option<String>,
        have: usize,
        need: usize,
        outdated: usize,
    },
    /// It changes `files` that only a person may let change, or the `base` that it builds on does.
    #[non_exhaustive]
    Protected {
        base: Option<String>,
        #[serde(flatten, serialize_with = "lossless::files")]
        files: Vec<GitPath>,
        /// What commands know that work by.
        #[serde(skip)]
        name: String,
        /// Whether that work has a task, unless it is an agent that asks.
        #[serde(skip)]
        may_be_approved: Option<bool>,
    },
    /// Its `task`, or one above that, has a `need` whose work was taken back out of main.
    #[non_exhaustive]
    NeedReverted {
        task: TaskId,
        need: TaskId,
        #[serde(skip)]
        is_base: bool,
    },
    /// It would leave a spec behind, and main sets `workit.drift`.
    Drift(SpecLeftBehind),
    /// A note names this blocker.
    #[non_exhaustive]
    Blocked { task: TaskId, text: String },
    /// Its task, or one above that, has been set aside.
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
    /// The task's work is at `commit`, which its branch on the remote does not have.
    #[non_exhaustive]
    NotPushed { task: TaskId, commit: CommitId },
    /// The author's branch no longer has the `commit` that was submitted.
    #[non_exhaustive]
    Withdrawn { task: TaskId, commit: CommitId },
    /// Its task lands on `onto`, and was submitted for another branch.
    #[non_exhaustive]
    Retargeted { task: TaskId, onto: String },
    /// Its task has landed as `commit`, and nobody has submitted what the branch has besides.
    #[non_exhaustive]
    AfterLanding { task: TaskId, commit: CommitId },
    /// It builds on `base`, whose `task` is not submitted.
    #[non_exhaustive]
    UnfinishedBase { task: TaskId, base: String },
    /// It builds on `base`, whose `task` cannot land yet.
    #[non_exhaustive]
    HeldBase { task: TaskId, base: String },
    /// It holds another version of the work of `base` than the one that its `task` lands.
    #[non_exhaustive]
    BaseChanged { task: TaskId, base: String },
    /// It has copied the work of `base`, whose `task` lands it, and has taken some of that out.
    #[non_exhaustive]
    UndoesBase { task: TaskId, base: String },
    /// Its `task` and the `other`, whose branch is `base`, each hold work of the other.
    #[non_exhaustive]
    Entangled { task: TaskId, other: TaskId, base: String },
    /// It starts from a `commit` that `main` lacks, and that nobody has submitted.
    #[non_exhaustive]
    UnpushedBase { main: String, commit: CommitId },
    /// It holds commits of a `branch` that the team keeps, and its task does not say where it lands.
    #[non_exhaustive]
    OtherBranch { branch: String },
    /// The task's earlier landing was taken out of main, and it does not bring that work back.
    #[non_exhaustive]
    Reverted {
        task: TaskId,
        #[serde(skip)]
        has_branch: bool,
    },
    /// Main has an earlier part of it, so that a merge would lose what its `commit` takes back.
    #[non_exhaustive]
    PartlyMerged { commit: CommitId },
    /// It has amended or dropped `commit`, whose change main has, to take out what a merge would put back.
    #[non_exhaustive]
    AmendsMain { commit: CommitId },
    /// Its merge `commit` has dropped what one side did to `files`, though that had no conflict.
    #[non_exhaustive]
    LossyMerge {
        commit: CommitId,
        #[serde(flatten, serialize_with = "lossless::files")]
        files: Vec<GitPath>,
    },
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
    /// Its pull request, at `url`, cannot be merged as it is.
    #[non_exhaustive]
    PullRequest {
        url: String,
        #[serde(flatten)]
        want: Want,
    },
    /// From `land`: main is merged through pull requests, and none could be opened for it.
    #[non_exhaustive]
    NoPullRequest { reason: String },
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
    format!("“{}”", gist(text, QUOTED_CHARS))
}

fn write_waiver(f: &mut fmt::Formatter<'_>, waived: &Option<String>) -> fmt::Result {
    waived.iter().try_for_each(|why| write!(f, ", though a close waived it: {}", quoted(why)))
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error { reason } | Self::Unknown { reason } => f.write_str(reason),
            Self::Stopped { task, summary, base } => {
                base.iter().try_for_each(|base| write!(f, "it holds work of {base}, whose "))?;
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
            Self::Unfixed { id, text, .. } => {
                write!(
                    f,
                    "finding {} is called fixed, and the change has no fix: {}",
                    id.short(),
                    quoted(text)
                )
            }
            Self::Disputed { id, text, why, .. } => {
                let (id, text, why) = (id.short(), quoted(text), quoted(why));
                write!(f, "finding {id} waits for a reviewer: {text}; its author says {why}")
            }
            Self::Deleted { task } => {
                write!(
                    f,
                    "task {} was deleted, with anything that held its work back",
                    task.short()
                )
            }
            Self::Approval { base, have, need, outdated, .. } => {
                base.iter().try_for_each(|base| write!(f, "its base {base} "))?;
                write!(f, "has {have} of {need} approvals")?;
                if *outdated > 0 {
                    write!(f, ", since it changed after {outdated}")?;
                }
                Ok(())
            }
            Self::Protected { base, files, .. } => {
                base.iter().try_for_each(|base| write!(f, "its base {base} "))?;
                write!(f, "changes {}, which needs a person's approval", some_of(files, 3))
            }
            Self::NeedReverted { need, .. } => {
                write!(f, "it needs task {}, whose work was reverted", need.short())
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
            Self::NoChanges => f.write_str("it has no commit of its own that main lacks"),
            Self::Moved => f.write_str("it changed while it was being tested"),
            Self::NotPushed { commit, .. } => write!(
                f,
                "its work is at {}, which its branch on the remote lacks, as last fetched",
                commit.short()
            ),
            Self::Withdrawn { commit, .. } => {
                write!(f, "its branch no longer has {}, which was submitted", commit.short())
            }
            Self::Retargeted { onto, .. } => {
                write!(f, "it lands on {onto}, and was submitted for another branch")
            }
            Self::AfterLanding { commit, .. } => {
                write!(
                    f,
                    "its task landed at {}, and what it has besides was never submitted",
                    commit.short()
                )
            }
            Self::HeldBase { base, .. } => {
                write!(f, "it holds work of {base}, which has to land first")
            }
            Self::BaseChanged { base, .. } => {
                write!(f, "it holds a copy or another version of {base}, not the commits that land")
            }
            Self::UndoesBase { base, .. } => {
                write!(f, "it leaves out some of its copy of {base}, which a merge would put back")
            }
            Self::UnpushedBase { main, commit } => write!(
                f,
                "it starts from {}, which {main} lacks and nobody has submitted",
                commit.short()
            ),
            Self::OtherBranch { branch } => write!(f, "it holds commits of the branch {branch}"),
            Self::AmendsMain { commit } => write!(
                f,
                "it amends or drops {}, whose change main has, so a merge would put back what it takes out",
                commit.short()
            ),
            Self::LossyMerge { commit, files } => {
                write!(
                    f,
                    "its merge {} drops what one side did to {}",
                    commit.short(),
                    some_of(files, 3)
                )
            }
            Self::PartlyMerged { commit } => write!(
                f,
                "main has an earlier part of it, so a merge would lose {}",
                commit.short()
            ),
            Self::Entangled { base, .. } => {
                write!(f, "it holds work of {base}, which builds on it")
            }
            Self::Reverted { .. } => f.write_str(
                "some of its work reached main and was reverted, and it does not bring that back",
            ),
            Self::UnfinishedBase { base, .. } => {
                write!(f, "it holds work of {base}, which is neither on main nor in the queue")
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
            Self::PullRequest { want, .. } => write!(f, "its pull request {want}"),
            Self::NoPullRequest { reason } => write!(f, "it has no pull request: {reason}"),
        }
    }
}

impl Obstacle {
    /// The finding that it is about, answered or not.
    pub(crate) fn finding(&self) -> Option<EventId> {
        match self {
            Self::Finding { id, .. } | Self::Unfixed { id, .. } | Self::Disputed { id, .. } => {
                Some(*id)
            }
            _ => None,
        }
    }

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
}

#[derive(Serialize)]
struct Said<'a, T> {
    #[serde(flatten)]
    facts: &'a T,
    message: String,
}

/// For `#[serde(serialize_with)]`: each item's facts, with the sentence that people read.
pub fn with_messages<S: Serializer, T: Serialize + fmt::Display>(
    items: &[T],
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_seq(items.iter().map(|it| Said { facts: it, message: it.to_string() }))
}
