//! The traits of each released type, those that the compiler infers included.

use std::error::Error as StdError;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use git_workit::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! implement {
    ($($bound:ident: $($type:ty),+;)+) => {$(
        const _: () = {
            const fn holds<T: $bound>() {}
            $(holds::<$type>();)+
        };
    )+};
}

/// The traits that a type can lose unnoticed: a new private field is enough.
trait Plain: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Plain for T {}

implement! {
    Plain:
        Action, ActionState, Actor, BranchReview, ChangedFile, Checked, CheckoutId, CheckoutStatus,
        Claim, ClaimOptions, Close, Closure, Code, Collected, CommitId, Conflict, Counts, Decision,
        Delta, Deltas, Diagnosis, Direction, Drift, DriftCommit, DriftFile, Edit, EventId, Evidence,
        Field, Finding, FormerTask, Freshness, GitPath, ImportReport, Input<'static>, InvalidId,
        InvalidPriority, KeptEvidence, Key, Lack, LineRange, Listing, LogEntry, Merge, NewDecision,
        NewTask, NewTurn, Note, Op, Origin, Outcome, Overlap, Parting, Priority, Problem,
        ProblemKind, Progress, Query, Reach, Rejection, Report, Resolution, ReviewOptions, Sizes,
        SpecDrift, SpecOp, Staleness, Status, Summary, SyncReport, System, Target, Task, TaskId,
        Timestamp, Turn, TurnEnd, TurnResult, TurnStatus, Unmet, Unreadable, Verdict, Review;
    Send:
        Environment, Error, Workit;
    Sync:
        Environment, Error;
    Unpin:
        Check<'static>, Environment, Error, Import<'static>, Lock<'static>, SyncOptions<'static>,
        Workit;
    Clone:
        Action, ActionState, Actor, BranchReview, ChangedFile, Check<'static>, Checked, CheckoutId,
        CheckoutStatus, Claim, ClaimOptions, Close, Closure, Code, Collected, CommitId, Conflict,
        Counts, Decision, Delta, Deltas, Diagnosis, Direction, Drift, DriftCommit, DriftFile, Edit,
        Environment, EventId, Evidence, Field, Finding, FormerTask, Freshness, GitPath,
        Import<'static>, ImportReport, Input<'static>, KeptEvidence, Key, Lack, LineRange, Listing,
        Lock<'static>, LogEntry, Merge, NewDecision, NewTask, NewTurn, Note, Op, Origin, Outcome,
        Overlap, Parting, Priority, Problem, ProblemKind, Progress, Query, Reach, Rejection, Report,
        Resolution, ReviewOptions, Sizes, SpecDrift, SpecOp, Staleness, Status, Summary,
        SyncOptions<'static>, SyncReport, System, Target, Task, TaskId, Timestamp, Turn, TurnEnd,
        TurnResult, TurnStatus, Unmet, Unreadable, Verdict, Review;
    Copy:
        ActionState, Code, Counts, Direction, EventId, Field, Freshness, Lack, LineRange, Merge, Op,
        Outcome, Parting, Priority, ProblemKind, Resolution, Sizes, Status, System, TaskId,
        Timestamp, TurnStatus, Verdict;
    Debug:
        Action, ActionState, Actor, BranchReview, ChangedFile, Checked, CheckoutId, CheckoutStatus,
        Claim, ClaimOptions, Close, Closure, Code, Collected, CommitId, Conflict, Counts, Decision,
        Delta, Deltas, Diagnosis, Direction, Drift, DriftCommit, DriftFile, Edit, Error, EventId,
        Evidence, Field, Finding, FormerTask, Freshness, GitPath, ImportReport, Input<'static>,
        InvalidId, InvalidPriority, KeptEvidence, Key, Lack, LineRange, Listing, LogEntry, Merge,
        NewDecision, NewTask, NewTurn, Note, Op, Origin, Outcome, Overlap, Parting, Priority,
        Problem, ProblemKind, Progress, Query, Reach, Rejection, Report, Resolution, ReviewOptions,
        Sizes, SpecDrift, SpecOp, Staleness, Status, Summary, SyncReport, System, Target, Task,
        TaskId, Timestamp, Turn, TurnEnd, TurnResult, TurnStatus, Unmet, Unreadable, Verdict,
        Review;
    Display:
        Actor, CheckoutId, Code, CommitId, Error, EventId, Field, Freshness, GitPath, InvalidId,
        InvalidPriority, Key, Merge, Op, Outcome, Priority, ProblemKind, Resolution, Status, System,
        TaskId, Timestamp, TurnStatus, Unmet, Verdict;
    Default:
        Actor, Check<'static>, ClaimOptions, Close, Diagnosis, Direction, Edit, Environment,
        Freshness, ImportReport, Lock<'static>, NewDecision, NewTask, NewTurn, Note, Priority,
        Progress, Query, ReviewOptions, Staleness, SyncOptions<'static>, SyncReport, Target,
        Timestamp;
    PartialEq:
        ActionState, Actor, CheckoutId, Claim, Closure, Code, CommitId, Conflict, Counts, Decision,
        Direction, Edit, EventId, Evidence, Field, Finding, FormerTask, Freshness, GitPath, Key,
        Lack, LineRange, Merge, Note, Op, Origin, Outcome, Parting, Priority, ProblemKind, Progress,
        Reach, Resolution, SpecOp, Staleness, Status, Summary, System, Task, TaskId, Timestamp,
        Turn, TurnResult, TurnStatus, Unmet, Unreadable, Verdict;
    Eq:
        ActionState, Actor, CheckoutId, Code, CommitId, Counts, Direction, EventId, Field,
        Freshness, GitPath, Key, Lack, LineRange, Merge, Op, Origin, Outcome, Parting, Priority,
        ProblemKind, Reach, Resolution, SpecOp, Status, System, TaskId, Timestamp, TurnStatus,
        Verdict;
    PartialOrd:
        CommitId, EventId, GitPath, Priority, Status, TaskId, Timestamp;
    Ord:
        CommitId, EventId, GitPath, Priority, Status, TaskId, Timestamp;
    Hash:
        CommitId, EventId, GitPath, Key, TaskId, Timestamp;
    Serialize:
        Action, ActionState, Actor, BranchReview, ChangedFile, CheckoutId, CheckoutStatus, Claim,
        Closure, Code, Collected, CommitId, Conflict, Counts, Decision, Delta, Deltas, Diagnosis,
        Drift, DriftCommit, DriftFile, EventId, Evidence, Field, Finding, Freshness, GitPath,
        ImportReport, KeptEvidence, Key, Lack, LineRange, Listing, LogEntry, Merge, Note, Op,
        Origin, Outcome, Overlap, Priority, Problem, ProblemKind, Progress, Reach, Rejection,
        Resolution, Sizes, SpecDrift, SpecOp, Staleness, Status, Summary, SyncReport, System, Task,
        TaskId, Timestamp, Turn, TurnResult, TurnStatus, Unmet, Unreadable, Verdict, Review;
    DeserializeOwned:
        Action, ActionState, Actor, CheckoutId, Claim, Closure, CommitId, Conflict, Decision,
        EventId, Evidence, Field, Finding, Freshness, Key, Lack, LineRange, Note, Origin, Outcome,
        Priority, Progress, Resolution, Status, System, TaskId, Timestamp, Turn, TurnResult,
        TurnStatus, Unmet, Verdict;
    FromStr:
        EventId, Priority, TaskId;
    StdError:
        Error, InvalidId, InvalidPriority;
}
