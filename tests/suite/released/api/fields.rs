//! Every released field with its type, and every released variant.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use git_workit::*;
use serde_json::Value;

type Sink = &'static dyn Fn(&[u8]);

/// Moves each field out, as a caller may.
macro_rules! fields {
    ($($owner:ty { $($field:ident: $type:ty),+ })+) => {$($(
        const _: fn($owner) -> $type = |value| value.$field;
    )+)+};
}

macro_rules! variants {
    ($($owner:ident { $($variant:ident),+ })+) => {$(
        const _: &[$owner] = &[$($owner::$variant),+];
    )+};
}

fields! {
    Action { state: ActionState, holder: Actor, command: Vec<String>, since: Timestamp }
    Actor {
        name: String, email: String, host: Option<String>, session: Option<String>,
        agent: Option<String>, checkout: Option<CheckoutId>, source: Option<String>
    }
    BranchReview {
        delta: Delta, task: Option<Task>, ahead: Option<u64>, behind: Option<u64>,
        files: Vec<ChangedFile>, uncommitted: Vec<GitPath>, merge: Merge, landed: bool,
        conflicts: Vec<GitPath>, overlaps: Vec<Overlap>
    }
    ChangedFile {
        status: Op, path: GitPath, from: Option<GitPath>, added: Option<u64>, removed: Option<u64>
    }
    Check<'static> {
        name: String, command: Vec<String>, scope: Vec<String>, timeout: Option<Duration>,
        cancel: Option<&'static AtomicBool>, on_stdout: Option<Sink>, on_stderr: Option<Sink>
    }
    Checked { task: Task, exit_code: i32 }
    CheckoutStatus {
        key: Option<Key>, task: Option<Task>, others: Vec<TaskId>, unsynced: u64,
        lock: Option<Action>, unreadable: Vec<Unreadable>, unimported: usize, has_remote: bool,
        lost: Vec<TaskId>
    }
    Claim { id: EventId, holder: Actor, at: Timestamp, expires_at: Timestamp, remote: bool }
    ClaimOptions { next: Option<Query>, ttl: Duration, remote: Option<String> }
    Close { outcome: Option<Outcome>, summary: Option<String>, at: Option<String> }
    Closure {
        outcome: Outcome, summary: Option<String>, waived: Vec<Unmet>, late: bool, actor: Actor,
        at: Timestamp
    }
    Collected { before: Sizes, after: Sizes, removed: usize }
    Conflict { field: Field, value: Value, event: EventId, actor: Actor, at: Timestamp }
    Counts { turns: usize, evidence: usize, decisions: usize, findings: usize }
    Decision {
        id: EventId, text: String, why: Option<String>, revoked: bool, actor: Actor, at: Timestamp
    }
    Delta {
        path: Option<GitPath>, branch: Option<String>, head: Option<CommitId>,
        base: Option<CommitId>, error: Option<String>, ops: Vec<SpecOp>
    }
    Deltas { main: CommitId, main_name: String, interpretation: String, worktrees: Vec<Delta> }
    Diagnosis { problems: Vec<Problem>, fixed: Vec<Problem>, notes: Vec<String> }
    Drift { specs: Vec<SpecDrift>, shallow: bool }
    DriftCommit { commit: CommitId, subject: String, files: Vec<DriftFile> }
    DriftFile { path: GitPath, ranges: Vec<LineRange> }
    Edit {
        title: Option<String>, body: Option<String>, add_labels: Vec<String>,
        remove_labels: Vec<String>, priority: Option<Priority>, scope: Option<Vec<String>>,
        parent: Option<String>
    }
    Environment {
        name: Option<String>, email: Option<String>, host: Option<String>, session: Option<String>,
        agent: Option<String>, interactive: bool, clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
        random: Arc<dyn Fn() -> [u8; 16] + Send + Sync>
    }
    Evidence {
        id: EventId, name: String, result: Verdict, observed: bool, summary: String,
        command: Vec<String>, exit_code: Option<i32>, head: Option<CommitId>, scope: Vec<String>,
        freshness: Freshness, stale: Option<Staleness>, actor: Actor, at: Timestamp
    }
    Finding {
        id: EventId, text: String, resolution: Option<Resolution>, why: Option<String>,
        actor: Actor, at: Timestamp
    }
    FormerTask { task: Summary, parting: Parting }
    Import<'static> {
        system: System, input: Input<'static>, project: Option<String>, skip_invalid: bool,
        dry_run: bool, progress: Option<&'static dyn Fn(u64, u64)>
    }
    ImportReport {
        imported: usize, updated: usize, unchanged: usize, tasks: usize, skipped: usize,
        warnings: Vec<String>
    }
    KeptEvidence { task: TaskId, evidence: Evidence, output: Option<Vec<u8>> }
    LineRange { start: u64, lines: u64, removed: u64 }
    Listing { tasks: Vec<Summary>, total: u64, unreadable: Vec<Unreadable> }
    Lock<'static> {
        command: Vec<String>, wait: Duration, cancel: Option<&'static AtomicBool>,
        quiet_stdout: bool, on_abandoned: Option<&'static dyn Fn(&Action)>
    }
    LogEntry {
        id: EventId, commit: CommitId, kind: String, at: Timestamp, actor: Actor, data: Value,
        replaced: bool, description: String
    }
    NewDecision { text: Option<String>, why: Option<String>, revokes: Option<String> }
    NewTask {
        title: String, body: String, labels: Vec<String>, priority: Option<Priority>,
        scope: Vec<String>, parent: Option<String>, needs: Vec<String>, event_id: Option<EventId>
    }
    NewTurn { reference: Option<String>, native_id: Option<String>, request: Option<String> }
    Note { text: String, next: Option<String>, blockers: Vec<String>, unblock: bool }
    Origin { system: String, id: String }
    Overlap {
        branch: Option<String>, path: Option<GitPath>, specs: Vec<String>, files: Vec<GitPath>,
        row: usize
    }
    Problem { kind: ProblemKind, task: Option<TaskId>, message: String, fix: String }
    Progress { summary: Option<String>, next: Option<String>, blockers: Vec<String> }
    Query {
        all: bool, statuses: Vec<Status>, labels: Vec<String>, session: Option<String>,
        parent: Option<String>, mine: bool, waiting: bool, limit: Option<usize>
    }
    Reach { ancestor: String, descendant: String, reachable: Option<bool>, reason: Option<String> }
    Rejection { task: TaskId, reason: String }
    Report { name: String, result: Verdict, summary: String, attachment: Option<Vec<u8>> }
    ReviewOptions { main: Option<String>, revisions: Vec<String> }
    Sizes {
        loose_refs: usize, loose_objects: usize, loose_bytes: u64, packed_bytes: u64,
        cache_bytes: u64
    }
    SpecDrift {
        node: String, path: GitPath, commits: usize, changes: Vec<DriftCommit>,
        unmatched: Vec<String>, whole_file: Vec<String>, error: Option<String>
    }
    SpecOp {
        node: String, op: Op, path: GitPath, from: Option<GitPath>, committed: bool, dirty: bool,
        diverged: bool
    }
    Staleness { files: Vec<GitPath>, commits: Option<u64>, changed_during_run: bool }
    Summary {
        id: TaskId, revision: CommitId, title: String, status: Status, outcome: Option<Outcome>,
        branch: Option<String>, labels: Vec<String>, priority: Priority, parent: Option<TaskId>,
        needs: Vec<TaskId>, claim: Option<Box<Claim>>, turn: Option<Box<Turn>>,
        origin: Option<Origin>, progress: Progress, created_at: Timestamp, updated_at: Timestamp
    }
    SyncOptions<'static> {
        remote: Option<String>, direction: Direction, dry_run: bool,
        progress: Option<&'static dyn Fn(&str)>
    }
    SyncReport {
        remote: String, fetched: usize, merged: usize, pushed: usize, rejected: Vec<Rejection>,
        erased: Vec<TaskId>, conflicts: Vec<TaskId>
    }
    Target { task: Option<String>, expect: Option<String>, event_id: Option<EventId> }
    Task {
        summary: Summary, body: String, scope: Vec<String>, turns: Vec<Turn>,
        requirements: Vec<String>, evidence: Vec<Evidence>, decisions: Vec<Decision>,
        findings: Vec<Finding>, conflicts: Vec<Conflict>, event_count: u64, counts: Counts,
        unmet: Vec<Unmet>, children: Vec<TaskId>, waiting_on: Vec<TaskId>, cycle: Vec<TaskId>,
        closure: Option<Box<Closure>>, upgrade_required: bool,
        opened_after: Option<Box<FormerTask>>, changed_nothing: bool
    }
    Turn {
        reference: String, native_id: Option<String>, session: Option<String>,
        request: Option<String>, started_at: Timestamp, result: Option<TurnResult>
    }
    TurnEnd { status: TurnStatus, summary: String, reference: Option<String> }
    TurnResult { status: TurnStatus, summary: String, at: Timestamp }
    Unreadable { task: TaskId, code: Code, message: String }
    Review { worktrees: Vec<BranchReview> }
    Deltas<u8> { worktrees: Vec<u8> }
    Listing<u8> { tasks: Vec<u8> }
}

variants! {
    ActionState { Running, OutcomeUnknown }
    Code {
        NotFound, Damaged, UpgradeRequired, Storage, Partial, OutcomeUnknown, InvalidInput,
        Ambiguous, TooLarge, InvalidTransition, RequirementsUnmet, StaleTurn, Claimed, Cycle,
        RevisionConflict, Busy, NoRepository, ReadOnly, Remote
    }
    Direction { Both, Fetch, Push }
    Field { Title, Body, Priority, Scope, Parent, Next, Status, Binding, Claim }
    Freshness { Fresh, Stale, Unknown }
    Lack { Missing, Failed, Stale, Unknown, OtherCommand }
    Merge { Clean, Conflict, Unknown }
    Op { Added, Edited, Deleted, Moved }
    Outcome { Verified, Done, Limited, Stopped }
    Parting { Closed, Lapsed, Unbound }
    ProblemKind {
        Damaged, BrokenFile, UpgradeRequired, LostEvents, UnappliedErasure, Cycle, StaleLock, Cache,
        Configuration
    }
    Resolution { Fixed, Dismissed, Deferred }
    Status { Open, Active, Paused, Closed }
    System { Workit, Taskchef, Beads, Events }
    TurnStatus { Completed, Failed, NeedsInput, Interrupted }
    Verdict { Passed, Failed }
}

const _: fn(&std::path::Path) -> Input<'_> = |path| Input::Path(path);
const _: fn(&[u8]) -> Input<'_> = |bytes| Input::Bytes(bytes);
const _: fn(Unmet) = |unmet| match unmet {
    Unmet::Requirement { name, reason, .. } => drop::<(String, Lack)>((name, reason)),
    Unmet::Finding { id, .. } => drop::<(EventId, String)>((id, id.short())),
    Unmet::Child { id, .. } => drop::<(TaskId, String)>((id, id.short())),
    _ => {}
};
