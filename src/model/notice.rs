//! What a reviewer should know of a branch, though it is not in its way.

use std::fmt;

use serde::Serialize;

use super::obstacle::{Shortfall, SpecLeftBehind, quoted};
use super::text::some_of;
use super::{CommitId, EventId, GitPath, TaskId, lossless};

/// Something that does not keep a branch from landing, but must not go unseen.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Notice {
    /// The branch changes `.gitworkit`.
    RulesChanged,
    /// A check has both passed and failed on this content.
    #[non_exhaustive]
    Flaky { name: String },
    /// A task's own requirement was met by a report, since no command is configured for it.
    #[non_exhaustive]
    Reported { name: String },
    /// A task dropped a requirement.
    #[non_exhaustive]
    Dropped { task: TaskId, name: String },
    /// A task was closed as `limited`.
    #[non_exhaustive]
    Waived { task: TaskId, summary: String },
    /// A finding was dismissed or deferred by those who did the work.
    #[non_exhaustive]
    SetAside { task: TaskId, id: EventId, text: String, why: String },
    /// The branch has gone on since it was submitted, and only what was submitted lands.
    #[non_exhaustive]
    Moved { task: TaskId, submitted: CommitId },
    /// One of its tasks needs another, which is not finished.
    #[non_exhaustive]
    Needs { task: TaskId, need: TaskId },
    /// Git could not try its merge with this other branch.
    #[non_exhaustive]
    Untried { branch: String },
    /// It would leave a spec behind.
    Drift(SpecLeftBehind),
    /// Whether it would could not be found out.
    #[non_exhaustive]
    DriftUnknown { reason: String },
    /// This check fails on main itself, so the branch lands only if it mends that.
    #[non_exhaustive]
    MainRed { name: String },
    /// Main's checkout has uncommitted changes to files that the branch changes.
    #[non_exhaustive]
    MainInUse {
        #[serde(flatten, serialize_with = "lossless::files")]
        files: Vec<GitPath>,
    },
    /// `land` has failed for a cause that would hold for it, and may have passed since.
    #[non_exhaustive]
    Refused { reason: String },
}

impl Notice {
    /// Whether `land` may well refuse the branch, though nothing is known to be in its way.
    pub(crate) fn is_doubt(&self) -> bool {
        matches!(self, Self::MainRed { .. } | Self::MainInUse { .. } | Self::Refused { .. })
    }
}

/// What is the matter with main, as far as this clone knows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum MainNotice {
    /// This check fails on it.
    #[non_exhaustive]
    Red { name: String, summary: String },
    /// The remote has refused a push to it.
    #[non_exhaustive]
    Protected { reason: String },
    /// Its rules land work through pull requests.
    PullRequests,
    /// The local branch has this many commits that the remote's lacks.
    #[non_exhaustive]
    Unpushed { commits: usize },
}

impl MainNotice {
    /// What to do, in terms of the command line.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Red { .. } => "Nothing lands but a branch that mends it.",
            Self::Protected { .. } => {
                "`git workit setup team --pull-requests` has `land` merge through pull requests."
            }
            Self::PullRequests => "`git workit land --all --push` merges those that are ready.",
            Self::Unpushed { .. } => {
                "`git workit land --all --push` publishes what has landed here, and `git push` \
                 the commits that you made there."
            }
        }
    }
}

/// The end of a sentence that begins with main's name.
impl fmt::Display for MainNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Red { name, summary } => write!(f, "is red: {name} fails on it ({summary})"),
            Self::Protected { reason } => write!(f, "is protected: the remote said {reason}"),
            Self::PullRequests => f.write_str("is protected: work lands through pull requests"),
            Self::Unpushed { commits: 1 } => {
                f.write_str("is not pushed: the remote lacks 1 commit")
            }
            Self::Unpushed { commits } => {
                write!(f, "is not pushed: the remote lacks {commits} commits")
            }
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RulesChanged => {
                f.write_str("changes .gitworkit, which counts once it has landed")
            }
            Self::Flaky { name } => {
                write!(f, "{name} is flaky: it has passed and failed on this content")
            }
            Self::Reported { name } => write!(f, "{name} {}", Shortfall::Reported),
            Self::Dropped { task, name } => {
                write!(f, "task {} dropped the requirement {name}", task.short())
            }
            Self::Waived { task, summary } => {
                write!(f, "task {} was closed as limited: {}", task.short(), quoted(summary))
            }
            Self::SetAside { id, text, why, .. } => {
                let (id, text, why) = (id.short(), quoted(text), quoted(why));
                write!(f, "its author set finding {id} aside: {text}, because {why}")
            }
            Self::Moved { task, submitted } => {
                write!(
                    f,
                    "has changed since {} was submitted; only {} lands, until it is submitted again",
                    task.short(),
                    submitted.short()
                )
            }
            Self::Needs { task, need } => {
                write!(
                    f,
                    "task {} needs task {}, which is not finished",
                    task.short(),
                    need.short()
                )
            }
            Self::Untried { branch } => write!(f, "could not be merged with {branch} on trial"),
            Self::Drift(spec) => spec.fmt(f),
            Self::DriftUnknown { reason } => write!(f, "may leave a spec behind: {reason}"),
            Self::MainRed { name } => {
                write!(f, "{name} fails on main, so this lands only if it mends that")
            }
            Self::MainInUse { files } => write!(
                f,
                "lands only with --push, while main's checkout has uncommitted changes to {}",
                some_of(files, 3)
            ),
            Self::Refused { reason } => {
                write!(f, "may not land, since the last try failed: {reason}")
            }
        }
    }
}
