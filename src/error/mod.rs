//! Every failure, with its code and its way out in one place.

mod facts;
mod git_advice;

use std::path::PathBuf;

use serde::Serialize;

pub use self::facts::{Candidate, Facts};
use self::git_advice::git_advice;
use crate::git;
use crate::model::advice::Advice;
use crate::model::lifecycle::{Lack, Status, Unmet};
use crate::model::outlook::{DelayReason, Outlook};
use crate::model::text::some_of;
use crate::model::{Refusal, TaskId, display_as_json, limits};

/// The result of anything that can fail here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It displays what happened; [`Error::code`] classes it and [`Error::hint`] helps.
///
/// Both texts may quote stored text, control characters and all.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Fault>);

/// The class of a failure, by what the caller should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// No such task, event or revision.
    NotFound,
    /// Stored data cannot be read.
    Damaged,
    /// A newer version wrote the data.
    UpgradeRequired,
    /// The disk or a local git command failed.
    Storage,
    /// Some of a batch went through and some did not.
    Partial,
    /// It may or may not have happened.
    OutcomeUnknown,
    /// An argument, a setting or a file is wrong.
    InvalidInput,
    /// A name fits several things.
    Ambiguous,
    /// Input is past a limit.
    TooLarge,
    /// The task's status does not allow it.
    InvalidTransition,
    /// The task is not ready to close.
    RequirementsUnmet,
    /// The turn is not the current one.
    StaleTurn,
    /// Someone else holds the task.
    Claimed,
    /// Tasks would wait for each other.
    Cycle,
    /// The task is not at the expected revision.
    RevisionConflict,
    /// Another process holds a lock.
    Busy,
    /// There is no usable repository here.
    NoRepository,
    /// The repository cannot be written.
    ReadOnly,
    /// The remote cannot be reached.
    Remote,
    /// The caller cancelled it.
    Cancelled,
}

display_as_json!(Code);

impl Code {
    /// The command line's exit code: 1 failed, 2 bad input, 3 refused, 4 try again, 5 unavailable.
    pub fn exit_code(self) -> u8 {
        use Code::*;
        match self {
            NotFound | Damaged | UpgradeRequired | Storage | Partial | OutcomeUnknown
            | Cancelled => 1,
            InvalidInput | Ambiguous | TooLarge => 2,
            InvalidTransition | RequirementsUnmet | StaleTurn | Claimed | Cycle => 3,
            RevisionConflict | Busy => 4,
            NoRepository | ReadOnly | Remote => 5,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{} is not in a git repository", .0.display())]
    NoRepository(PathBuf),
    #[error("a bare repository has no files to {0}")]
    NoWorktree(&'static str),
    #[error("git does not know who you are")]
    NoIdentity,
    #[error("no task matches {0:?}")]
    UnknownTask(String),
    #[error("this checkout has no task")]
    NoCurrentTask,
    #[error("other sessions have claims in this checkout, so this could be for any of: {}", some_of(&Vec::from_iter(.0.iter().map(TaskId::short)), 5))]
    WhichClaim(Vec<TaskId>),
    #[error("this could be for any of these worktrees: {}", some_of(&Vec::from_iter(.0.iter().map(|top| top.display())), 5))]
    WhichWorktree(Vec<PathBuf>),
    #[error("no task is ready: {0}")]
    NothingReady(Outlook),
    #[error("no {what} matches {name:?}")]
    Unknown { what: &'static str, name: String },
    #[error("{name:?} could be any of: {}", facts::list(candidates))]
    Ambiguous { name: String, candidates: Vec<Candidate> },
    #[error("task {0} was deleted")]
    Deleted(TaskId),
    #[error("task {task} is damaged: {reason}")]
    Damaged { task: TaskId, reason: String },
    #[error("task {0} is too large: its events are past the limit of {mib} MiB in all", mib = limits::LOG_BYTES >> 20)]
    Oversized(TaskId),
    #[error("{0} was written by a newer version of git workit")]
    Newer(String),
    #[error("{0} is newer than this version can import")]
    NewerSource(String),
    #[error("only {stored} of the source's {tasks} tasks are stored: {reason}")]
    PartialImport { stored: usize, tasks: usize, reason: String },
    #[error("{message}")]
    Invalid { message: String, hint: String },
    #[error("the task is at revision {actual}, not {expected}")]
    RevisionConflict { expected: String, actual: String },
    #[error("{0}")]
    Busy(String),
    #[error("not ready to land: {}", some_of(.0, 5))]
    CannotLand(Vec<String>),
    #[error("not ready to submit: {}", Vec::from_iter(.0.iter().map(|it| &*it.message)).join("; "))]
    CannotSubmit(Vec<Advice>),
    #[error("{branch} cannot be restacked, since this is not committed: {files}")]
    CannotRestack { branch: String, files: String },
    #[error("the rebase has stopped in {}: {reason}", .top.display())]
    RestackStopped { top: std::path::PathBuf, reason: String },
    #[error("some tasks could not be fetched, and one may hold a finding: {0}")]
    TasksUnfetched(String),
    #[error("did not land: {}", some_of(.0, 5))]
    NotLanded(Vec<String>),
    #[error("workit.worktree.setup failed: {0}")]
    SetupFailed(String),
    #[error("the workit settings in git's config have changed since the run began")]
    SettingsChanged,
    #[error("git did not move main: {0}")]
    MainUnmoved(String),
    #[error("the disk is full, so {0} could not run")]
    DiskFull(String),
    #[error("cannot exchange code with {remote}: {reason}")]
    CodeRemote { remote: String, reason: String },
    #[error("{0} was interrupted, so no result was recorded")]
    Interrupted(String),
    #[error("there is no remote to sync with")]
    NoRemote,
    #[error("cannot sync with {remote}: {reason}")]
    Remote { remote: String, reason: String },
    #[error("cannot sync with {remote}: {reason}")]
    PushRefused { remote: String, reason: String, hint: &'static str },
    #[error("{host} {reason}")]
    Forge { host: String, reason: String, hint: &'static str },
    /// The API works, and will not do this one thing.
    #[error("{host} refused: {reason}")]
    ForgeRefused { host: String, status: u16, reason: String },
    #[error("it is submitted and pushed, and its pull request is not up to date: {reason}")]
    PageUntold { reason: String, hint: String },
    #[error("the push of the claim got no answer: {0}")]
    ClaimUnsettled(String),
    #[error("the index failed: {0}")]
    Index(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Git(#[from] git::Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Box::new(fault))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Fault::from(refusal).into()
    }
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        Fault::from(error).into()
    }
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Fault::Invalid { message: message.into(), hint: hint.into() }.into()
    }

    pub(crate) fn unknown(what: &'static str, name: &str) -> Self {
        Fault::Unknown { what, name: name.into() }.into()
    }

    pub(crate) fn fault(&self) -> &Fault {
        &self.0
    }

    /// The class of the failure.
    pub fn code(&self) -> Code {
        self.advice().0
    }

    /// What to do about it, in terms of the command line.
    pub fn hint(&self) -> String {
        match self.fault() {
            Fault::Refused(Refusal::Unmet(unmet)) => {
                let waiver = "close with `--outcome limited --summary WHY`";
                unmet
                    .first()
                    .map_or(waiver.into(), |first| format!("{}, or {waiver}", remedy(first)))
            }
            Fault::Refused(Refusal::Unseen { task, .. } | Refusal::OtherCommit { task, .. }) => {
                format!(
                    "read `git workit diff {0} --since-review`, then run `git workit approve {0}`",
                    task.short()
                )
            }
            Fault::CannotSubmit(obstacles) if let Some(first) = obstacles.first() => {
                first.hint.clone()
            }
            _ => self.advice().1.into(),
        }
    }

    fn advice(&self) -> (Code, &str) {
        use Code::*;
        match &*self.0 {
            Fault::NoRepository(_) => (
                NoRepository,
                "run `git init`, or `git workit init --standalone` to keep tasks without git",
            ),
            Fault::NoWorktree(_) => {
                (NoRepository, "run this in a checkout; `git worktree add` makes one")
            }
            Fault::NoIdentity => {
                (InvalidInput, "set it with `git config user.name` and `git config user.email`")
            }
            Fault::UnknownTask(_) => (
                NotFound,
                "`git workit list --all` shows the tasks here, and `git workit sync` fetches others",
            ),
            Fault::WhichClaim(_) => {
                (Ambiguous, "name it with `--task`, or make it yours with `git workit claim TASK`")
            }
            Fault::WhichWorktree(_) => (Ambiguous, "give the one that you work in as `cwd`"),
            Fault::NoCurrentTask => {
                (NotFound, "`git workit start TITLE` begins one, and `--task` names another")
            }
            Fault::NothingReady(outlook) => (
                NotFound,
                match outlook.waiting.first().map(|it| it.reason) {
                    None => {
                        "`git workit add TITLE` opens a task, and `git workit fetch` brings the team's"
                    }
                    Some(DelayReason::Unlanded) => {
                        "land that task, or bring main up to date with `git pull`"
                    }
                    Some(_) => {
                        "`--wait` waits for one, and `git workit inbox` shows what needs a person"
                    }
                },
            ),
            Fault::Unknown { what: "revision" | "branch or task", .. } => {
                (NotFound, "check the name, or bring it here with `git fetch`")
            }
            Fault::Unknown { what: "main branch", .. } => (
                NotFound,
                "fetch or commit it; if it has another name, give `--main` or set `workit.main`",
            ),
            Fault::Unknown { what: "worktree", .. } => {
                (NotFound, "`git workit review BRANCH` reviews a branch that has none")
            }
            Fault::Unknown { .. } => {
                (NotFound, "`git workit log` shows a task's events with their ids")
            }
            Fault::Ambiguous { .. } => (Ambiguous, "give more of the id"),
            Fault::Deleted(_) => {
                (NotFound, "a deletion is final; `git workit add TITLE` makes a new task")
            }
            Fault::Damaged { .. } => (Damaged, "`git workit doctor` says how to mend it"),
            Fault::Oversized(_) => (
                TooLarge,
                "`git workit export` saves it; then `git workit delete` it, or `git workit redact` its largest events",
            ),
            Fault::Newer(_) => {
                (UpgradeRequired, "upgrade git workit; the data is kept as it is meanwhile")
            }
            Fault::NewerSource(_) => (UpgradeRequired, "upgrade git workit; nothing was written"),
            Fault::PartialImport { .. } => {
                (Partial, "see `git workit doctor`, then run the import again")
            }
            Fault::Invalid { hint, .. } => (InvalidInput, hint),
            Fault::RevisionConflict { .. } => {
                (RevisionConflict, "read it again with `git workit show`, then retry")
            }
            Fault::Busy(_) => (Busy, "try again in a moment"),
            Fault::CannotLand(_) | Fault::CannotSubmit(_) => {
                (RequirementsUnmet, "mend what the review lists as in the way, then run it again")
            }
            Fault::TasksUnfetched(_) => (
                Remote,
                "`git workit sync` says what is wrong with each; mend that, then land again",
            ),
            Fault::CannotRestack { .. } => {
                (RequirementsUnmet, "commit the changes, or remove them")
            }
            Fault::RestackStopped { .. } => (
                RequirementsUnmet,
                "there, resolve the conflict and run `git add` and `git rebase --continue`; or `git rebase --abort`",
            ),
            Fault::NotLanded(_) => (RequirementsUnmet, "mend what is in the way, then land again"),
            Fault::SetupFailed(_) => {
                (InvalidInput, "mend that command and try again; nothing was made")
            }
            Fault::SettingsChanged => (
                InvalidInput,
                "an agent may have done that: read `git config --get-regexp ^workit`, then run again",
            ),
            Fault::MainUnmoved(_) => (Storage, "mend what git or your hook names, then land again"),
            Fault::DiskFull(_) => (Storage, "free some space and land again; no branch was blamed"),
            Fault::CodeRemote { .. } => {
                (Remote, "check that `git fetch` and `git push` work, then land again")
            }
            Fault::Interrupted(_) => (Cancelled, "run it again"),
            Fault::NoRemote => (
                Remote,
                "add one with `git remote add origin URL`, or name one: `git workit sync REMOTE`",
            ),
            Fault::Remote { .. } => (
                Remote,
                "your tasks are safe here; check that `git ls-remote` reaches it, then sync again",
            ),
            Fault::PushRefused { hint, .. } | Fault::Forge { hint, .. } => (Remote, hint),
            Fault::PageUntold { hint, .. } => (Partial, hint),
            Fault::ForgeRefused { .. } => (
                Remote,
                "check that your account and its token can write to the repository, and read its checks",
            ),
            Fault::ClaimUnsettled(_) => {
                (OutcomeUnknown, "`git workit sync` brings the claim back if it went through")
            }
            Fault::Index(_) => (Storage, "`git workit doctor --fix` rebuilds it"),
            Fault::Refused(refusal) => refusal_advice(refusal),
            Fault::Git(error) => git_advice(error),
        }
    }
}

fn refusal_advice(refusal: &Refusal) -> (Code, &'static str) {
    use Code::*;
    match refusal {
        Refusal::Blank { .. } => {
            (InvalidInput, "give some text, or `-` to read it from standard input")
        }
        Refusal::TooLarge { .. } => (
            TooLarge,
            "shorten it; `git workit evidence add --attach FILE` keeps a file of up to 16 MiB",
        ),
        Refusal::LogFull => {
            (TooLarge, "close it and start another, or `git workit redact` its largest events")
        }
        Refusal::Transition { status: Status::Closed, .. } => {
            (InvalidTransition, "`git workit reopen` opens it again")
        }
        Refusal::InRun { .. } => (
            InvalidTransition,
            "do the work and stop, and the run sees to the rest; `git workit ask QUESTION` gets a person",
        ),
        Refusal::Transition { .. } | Refusal::Settled { .. } | Refusal::NotDue => {
            (InvalidTransition, "`git workit show` says where it stands")
        }
        Refusal::KeyHeld { .. } => {
            (InvalidTransition, "close that task, or unbind it with `git workit adopt --force`")
        }
        Refusal::Unmet(_) => (RequirementsUnmet, "`git workit show` says what is missing"),
        Refusal::InQueue => (
            InvalidTransition,
            "`git workit land` closes it, and so does `git workit prune` once a merge elsewhere is fetched; \
             to give it up, add `--outcome stopped`",
        ),
        Refusal::StaleTurn { .. } => (
            StaleTurn,
            "`git workit show` lists the turns, and `git workit turn start` begins a new one",
        ),
        Refusal::TurnRef { .. } => {
            (InvalidInput, "give `--native-id` alone for a host's own id, or a UUID as `--ref`")
        }
        Refusal::Claimed { .. } => (
            Claimed,
            "take another with `git workit claim --next`, or end that claim with `git workit release TASK --force`",
        ),
        Refusal::Cycle(_) => {
            (Cycle, "first drop a link with `git workit dep rm` or `git workit edit --parent ''`")
        }
        Refusal::NoOpposite { hint, .. } => (InvalidTransition, hint),
        Refusal::ChangedSince(_) => {
            (InvalidTransition, "`git workit log` shows the old value, to set by hand")
        }
        Refusal::OwnWork { .. } => {
            (InvalidTransition, "have a reviewer do that, from another checkout and session")
        }
        Refusal::Unseen { .. } | Refusal::OtherCommit { .. } => {
            (InvalidTransition, "read it again")
        }
        Refusal::Outdated => (InvalidTransition, "read that one, and add the finding there"),
        Refusal::NotLanded => (
            InvalidTransition,
            "if it was merged by hand or by pull request, `git fetch` and `git workit prune` record that",
        ),
        Refusal::HeldAbove { .. } => (
            InvalidTransition,
            "resume or reopen that first, or have somebody who did none of the work move it",
        ),
        Refusal::OnBase { .. } => {
            (InvalidTransition, "see to it on that task's own branch, or ask a reviewer to end it")
        }
        Refusal::NoBranch { .. } => (
            InvalidTransition,
            "switch to the branch with its work, and run `git workit adopt TASK`; `git fetch` brings a teammate's",
        ),
        Refusal::RedactFact => (
            InvalidInput,
            "first end what it says, as with `resume`, `require --drop` or `edit --onto`; or delete the task",
        ),
        Refusal::RedactErasure => {
            (InvalidInput, "an erasure holds no text, and it is what keeps the erased text away")
        }
    }
}

fn remedy(unmet: &Unmet) -> String {
    match unmet {
        Unmet::Requirement { reason: Lack::Unknown, .. } => {
            "name the commit to judge with `git workit close --at REV`".into()
        }
        Unmet::Requirement { name, .. } => {
            format!("run `git workit check --name {}`", shell_words::quote(name))
        }
        Unmet::Finding { id } => {
            format!("run `git workit finding resolve {} --as fixed --why WHY`", id.short())
        }
        Unmet::Child { id } => format!("run `git workit close {}`", id.short()),
    }
}
