//! Task logs in git, synced through the remote that a team already has, and a review of what each
//! worktree changes. [`Workit`] is the way in.
//!
//! ```
//! use git_workit::{Environment, NewTask, Note, Target, Workit};
//!
//! # let dir = tempfile::tempdir()?;
//! # std::process::Command::new("git").arg("init").arg(dir.path()).output()?;
//! let mut environment = Environment::default();
//! environment.name = Some("Release bot".into());
//! environment.email = Some("bot@example.com".into());
//! let workit = Workit::open_with(dir.path(), environment)?;
//!
//! workit.start(&NewTask::new("Cache avatar lookups"))?;
//! let mut note = Note::new("The cache is in");
//! note.next = Some("Measure the hit rate".into());
//! workit.note(&Target::current(), &note)?;
//!
//! let task = workit.status()?.task.expect("the checkout has a task");
//! assert_eq!(task.progress.next.as_deref(), Some("Measure the hit rate"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Begin at |
//! |---|---|
//! | Record work | [`Workit::note`], [`Workit::start_turn`], [`Workit::add_finding`] |
//! | Leave agents on a plan | [`Workit::run`], [`Workit::recap`] |
//! | Work a queue | [`Workit::claim`], [`Workit::search`] |
//! | Gate on evidence | [`Workit::check`] |
//! | Review branches | [`Workit::review`], [`Workit::deltas`], [`Workit::reach`], [`Workit::drift`] |
//! | Move tasks | [`Workit::sync`], [`Workit::import`] |
//!
//! Their examples run in a clone with one commit, where `sh` runs a shell command. Options are
//! `#[non_exhaustive]`: start from `default` or `new`, and set fields. Every [`Error`] has a
//! [`Code`] and a hint. An answer that is `Serialize` gives the JSON of the command line; where one
//! is `Deserialize` too, that serves the caches, and what it accepts may change.

mod checks;
mod environment;
mod error;
mod exchange;
mod forge;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
mod git;
mod host;
mod land;
mod model;
mod os;
mod pulls;
mod review;
mod rules;
mod run;
mod sessions;
mod settings;
mod setup;
mod store;
mod sync;
mod tasks;
mod workit;
mod worktrees;

/// What a front end needs in order to show stored text safely.
pub mod text {
    pub use crate::model::advice::confirming_command;
    pub use crate::model::secrets::{mask, mask_tokens};
    pub use crate::model::text::{
        clip, decode, defuse_json, gist, headline, is_control, shorten_json, some_of,
        without_progress,
    };
}

pub use checks::{Check, Checked, KeptEvidence, Report};
pub use environment::Environment;
pub use error::{Candidate, Code, Error, Facts, Result};
pub use exchange::{Import, ImportReport, Input, System, WhichPlan};
pub use gate::{CheckResult, ReviewState};
pub use git::LineRange;
pub use host::{HookEvent, Host};
pub use land::{Land, LandReport, LandedBranch, QueuedBranch, RefusedBranch, Revert, RevertReport};
pub use model::advice::Advice;
pub use model::approval::{Approval, Patch};
pub use model::attempt::{Attempt, Exit, Role, Usage};
pub use model::binding::Key;
pub use model::check_failure::{CheckFailure, Hindrance};
pub use model::claim::Claim;
pub use model::decision::Decision;
pub use model::details::{InvalidPriority, Origin, Priority};
pub use model::evidence::{Evidence, Freshness, Staleness, Verdict};
pub use model::finding::{Finding, Resolution};
pub use model::lifecycle::{Closure, Lack, Outcome, Status, Unmet};
pub use model::notice::{MainNotice, Notice};
pub use model::obstacle::{Obstacle, Shortfall, SpecLeftBehind};
pub use model::outlook::{Delay, DelayReason, Outlook};
pub use model::planning::{Planned, Planning};
pub use model::progress::{Note, Progress};
pub use model::pull_request::{ForgeKind, PageAct, PullRequest, PullRequestState, Want};
pub use model::stage::{LandStrategy, Landed, Stage, Submission};
pub use model::turn::{NewTurn, Turn, TurnResult, TurnStatus};
pub use model::work::BuildsOn;
pub use model::{
    Actor, CheckoutId, CommitId, Conflict, Counts, EventId, Field, FormerTask, GitPath, Held,
    InvalidId, Parting, Summary, Task, TaskId, Timestamp, Waiting,
};
pub use os::Cancellation;
pub use review::provenance::Tie;
pub use review::{
    AmbiguousClaim, BranchChanges, BranchCommit, BranchReview, ChangeOptions, ChangeScope,
    ChangedFile, Coverage, Delta, Deltas, DiffLine, Drift, DriftCommit, DriftFile, DriftOptions,
    FileChange, Hunk, Merge, Op, Overlap, PlacedFinding, Reach, Review, ReviewOptions,
    SharedRequirement, Since, SpecDrift, SpecOp, TextDiff, Withheld,
};
pub use run::{
    AgentStatus, RunEvent, RunEventKind, RunOptions, RunPlan, RunStatus, Stop, StoppedBy,
};
pub use sessions::{AgentSession, News, PlaceInLine, Prompt};
pub use setup::SetupChange;
pub use setup::hosts::HostSetup;
pub use store::archive::Archived;
pub use store::doctor::{Diagnosis, Problem, ProblemKind};
pub use store::gc::{Collected, Sizes};
pub use store::index::Unreadable;
pub use sync::{
    ArchiveReport, Direction, PullRequestProblem, PullRequestReport, Rejection, SyncOptions,
    SyncReport,
};
pub use tasks::{
    Action, ActionState, Activity, CheckoutStatus, ClaimOptions, Close, DiffFinding, DiffOptions,
    EarlierWork, Edit, Listing, Lock, LogEntry, Names, NewDecision, NewFinding, NewTask, Query,
    Sight, SubmitReport, Target, TaskDiff, TaskFinding, TurnEnd, Version,
};
pub use workit::*;
pub use worktrees::{
    HandOut, KeptBecause, KeptBranch, Preparation, PruneReport, PrunedBranch, RestackReport,
    Restacked, SetAside, Workplace,
};
