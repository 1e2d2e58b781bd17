//! What a sync did, as it is gathered and as it is told.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::{TaskId, secrets};
use crate::os::OrLog as _;
use crate::store::index::Index;
use crate::store::{Effect, MergeOutcome, Store};

/// What a sync did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SyncReport {
    /// The remote, with any password masked.
    pub remote: String,
    /// How many tasks took the remote's revision.
    pub fetched: usize,
    /// How many had changed on both sides.
    pub merged: usize,
    /// How many were published.
    pub pushed: usize,
    /// The tasks that did not go through. The others did.
    pub rejected: Vec<Rejection>,
    /// The tasks of which another clone's `delete` or `redact` took something away here.
    pub erased: Vec<TaskId>,
    /// The merged tasks in which one value lost to another.
    pub conflicts: Vec<TaskId>,
    /// The tasks that `fetched` counts.
    pub fetched_tasks: Vec<TaskId>,
    /// The tasks that `merged` counts.
    pub merged_tasks: Vec<TaskId>,
    /// The tasks that `pushed` counts.
    pub pushed_tasks: Vec<TaskId>,
    /// The URLs that they were pushed to, without credentials.
    pub published_to: Vec<String>,
    /// What became of the archive.
    pub archive: ArchiveReport,
    /// What would make later syncs, or git itself, go better.
    pub advice: Vec<String>,
    /// What was done with the pull requests, if main's rules name a forge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequestReport>,
}

/// The pull requests' part in a sync.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PullRequestReport {
    /// The tasks that got one.
    pub opened: BTreeSet<TaskId>,
    /// Those that got news from their page.
    pub heard: BTreeSet<TaskId>,
    /// Those whose page was brought up to date.
    pub told: BTreeSet<TaskId>,
    /// What could not be done. The next sync tries again.
    pub problems: Vec<PullRequestProblem>,
}

/// Something that could not be done on the host. It displays as a sentence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PullRequestProblem {
    /// The task, unless it bears on all.
    pub task: Option<TaskId>,
    /// What happened.
    pub reason: String,
    /// What to do.
    pub hint: String,
}

impl PullRequestProblem {
    pub(crate) fn new(task: Option<TaskId>, error: &crate::Error) -> Self {
        Self { task, reason: error.to_string(), hint: error.hint() }
    }
}

impl std::fmt::Display for PullRequestProblem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.task {
            Some(task) => write!(f, "the pull request of {} is not up to date", task.short())?,
            None => f.write_str("the pull requests are not up to date")?,
        }
        write!(f, ": {}", self.reason)
    }
}

/// The archive's part in a sync.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ArchiveReport {
    /// How many tasks the sync archived, as `workit.archive` asks.
    pub archived: usize,
    /// Whether the remote took a new archive.
    pub published: bool,
    /// How many refs of archived tasks were removed from the remote.
    pub refs_removed: usize,
    /// Why an archive could not be read or published. Its tasks then go out as refs.
    pub problem: Option<String>,
}

/// A task that was set aside.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rejection {
    /// Which.
    pub task: TaskId,
    /// Why.
    pub reason: String,
}

#[derive(Default)]
pub struct Tally {
    pub fetched: BTreeSet<TaskId>,
    pub merged: BTreeSet<TaskId>,
    pub pushed: BTreeSet<TaskId>,
    pub erased: BTreeSet<TaskId>,
    pub rejected: BTreeMap<TaskId, String>,
    pub published_to: Vec<String>,
    pub archive: ArchiveReport,
    pub advice: BTreeSet<String>,
}

impl Tally {
    pub fn note(&mut self, task: TaskId, outcome: &MergeOutcome) {
        match outcome.effect {
            Effect::Unchanged => return,
            Effect::Merged => self.merged.insert(task),
            Effect::New | Effect::Advanced => self.fetched.insert(task),
        };
        self.erased.extend(outcome.erased_ours.then_some(task));
    }

    pub fn has_published(&self) -> bool {
        !self.pushed.is_empty() || self.archive.published
    }

    pub fn add(&mut self, other: Self) {
        self.fetched.extend(other.fetched);
        self.merged.extend(other.merged);
        self.pushed.extend(other.pushed);
        self.erased.extend(other.erased);
        self.rejected.extend(other.rejected);
        self.published_to.extend(other.published_to);
        self.advice.extend(other.advice);
        self.archive.archived += other.archive.archived;
        self.archive.published |= other.archive.published;
        self.archive.refs_removed += other.archive.refs_removed;
        self.archive.problem = self.archive.problem.take().or(other.archive.problem);
    }

    pub fn report(self, store: &Store, remote: &str, dry_run: bool) -> SyncReport {
        let conflicts = if dry_run { Vec::new() } else { self.conflicts(store) };
        let fetched: Vec<_> = self.fetched.difference(&self.merged).copied().collect();
        let rejection =
            |(task, reason): (_, String)| Rejection { task, reason: secrets::mask(&reason) };
        SyncReport {
            remote: secrets::mask(remote),
            fetched: fetched.len(),
            merged: self.merged.len(),
            pushed: self.pushed.len(),
            rejected: self.rejected.into_iter().map(rejection).collect(),
            erased: self.erased.into_iter().collect(),
            conflicts,
            fetched_tasks: fetched,
            merged_tasks: self.merged.into_iter().collect(),
            pushed_tasks: self.pushed.into_iter().collect(),
            published_to: self.published_to.iter().map(|url| secrets::mask(url)).collect(),
            archive: ArchiveReport {
                problem: self.archive.problem.as_deref().map(secrets::mask),
                ..self.archive
            },
            advice: self.advice.iter().map(|line| secrets::mask(line)).collect(),
            pull_requests: None,
        }
    }

    fn conflicts(&self, store: &Store) -> Vec<TaskId> {
        if self.merged.is_empty() {
            return Vec::new();
        }
        let has_conflicts = |index: &Index, task| {
            let task = index.load(task).or_log("reading a merged task");
            task.is_some_and(|task| !task.state.record.conflicts.is_empty())
        };
        let read = store.index(|index| {
            Ok(self.merged.iter().copied().filter(|&task| has_conflicts(index, task)).collect())
        });
        // The sync has happened, so a failure to read is not its failure.
        read.or_log("looking for conflicts").unwrap_or_default()
    }
}
