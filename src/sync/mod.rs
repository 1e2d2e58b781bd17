//! Exchanging task logs with a remote: list, fetch what differs, validate, merge, push, retry.

mod pull;
mod push;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use crate::error::Fault;
use crate::git::remote::Remote;
use crate::git::{self, Objects, Runner};
use crate::model::{TaskId, secrets};
use crate::store::index::Index;
use crate::store::{Store, TASKS, Tips, task_of};
use crate::{Error, Result};

/// Some pusher wins every round, so this many can race on one task.
const ROUNDS: usize = 40;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Which way tasks go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// In and out.
    #[default]
    Both,
    /// In only.
    Fetch,
    /// Out only. A task that changed on both sides is still merged, since it could not go otherwise.
    Push,
}

/// How to sync.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SyncOptions<'a> {
    /// A remote's name, a URL or a bundle. The default is `workit.remote`, the branch's, or `origin`.
    pub remote: Option<String>,
    /// Which way tasks go.
    pub direction: Direction,
    /// Count what would happen, and change nothing.
    pub dry_run: bool,
    /// Told what is going on, a line at a time.
    pub progress: Option<&'a dyn Fn(&str)>,
}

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

/// One conversation with a remote.
pub struct RemoteSync<'a> {
    store: &'a Store,
    /// Where fetched and merged commits go: a scratch folder in a dry run.
    objects: &'a Objects,
    pub remote: Remote<'a>,
    name: String,
    direction: Direction,
    dry_run: bool,
    /// The remote's tips as last seen.
    seen: Tips,
    fetched: BTreeSet<TaskId>,
    merged: BTreeSet<TaskId>,
    pushed: BTreeSet<TaskId>,
    erased: BTreeSet<TaskId>,
    rejected: BTreeMap<TaskId, String>,
}

pub fn sync(store: &Store, options: &SyncOptions) -> Result<SyncReport> {
    let scratch = options.dry_run.then(|| store.repo().scratch()).transpose()?;
    let (objects, git) =
        scratch.as_ref().map_or((&store.repo().objects, &store.repo().git), |scratch| {
            (&scratch.objects, &scratch.git)
        });
    let mut sync = RemoteSync::new(store, objects, git, options)?;
    let before = sync.seen.clone();
    let outcome = sync.run();
    store.repo().objects.discard();
    let RemoteSync { name, seen, fetched, merged, pushed, erased, rejected, .. } = sync;
    if !options.dry_run && seen != before {
        store.remote_tips().record(&name, &seen);
    }
    outcome?;
    let mut conflicts = Vec::new();
    if !merged.is_empty() && !options.dry_run {
        let has_conflicts = |index: &Index, task| {
            index.load(task).is_ok_and(|task| !task.state.record.conflicts.is_empty())
        };
        // The sync has happened, so a failure to read is not its failure.
        let read = store.index(|index| {
            Ok(merged.iter().copied().filter(|&task| has_conflicts(index, task)).collect())
        });
        conflicts = read.unwrap_or_default();
    }
    Ok(SyncReport {
        remote: secrets::mask(&name),
        fetched: fetched.difference(&merged).count(),
        merged: merged.len(),
        pushed: pushed.len(),
        rejected: rejected
            .into_iter()
            .map(|(task, reason)| Rejection { task, reason: secrets::mask(&reason) })
            .collect(),
        erased: erased.into_iter().collect(),
        conflicts,
    })
}

impl<'a> RemoteSync<'a> {
    pub fn new(
        store: &'a Store,
        objects: &'a Objects,
        git: &Runner,
        options: &SyncOptions<'a>,
    ) -> Result<Self> {
        let config = &store.repo().config;
        let name = options
            .remote
            .clone()
            .map_or_else(|| store.remotes().default(), |name| Ok(Some(name)))?
            .ok_or(Fault::NoRemote)?;
        let mut remote = store.repo().remote(git, &name, TASKS);
        if remote.is_bundle && options.direction == Direction::Push {
            return Err(Error::invalid(
                "a bundle can only be fetched from",
                "make a new one with `git bundle create FILE --glob='refs/workit/tasks/*'`",
            ));
        }
        remote.runs_pre_push = config.boolean("workit.sync.verify")?.unwrap_or(false);
        remote.progress = options.progress.unwrap_or(&|_| {});
        let timeout = config.string("workit.sync.timeout").map(|text| {
            let seconds =
                text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(&text));
            seconds.map_err(|_| {
                Error::invalid(
                    "workit.sync.timeout is not a duration",
                    "give seconds, or a time such as 2m",
                )
            })
        });
        remote.silence_limit = (!store.environment().interactive)
            .then_some(timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT));
        Ok(Self {
            seen: store.remote_tips().on(&name),
            // A bundle can only be read.
            direction: if remote.is_bundle && options.direction == Direction::Both {
                Direction::Fetch
            } else {
                options.direction
            },
            dry_run: options.dry_run,
            store,
            objects,
            remote,
            name,
            fetched: BTreeSet::new(),
            merged: BTreeSet::new(),
            pushed: BTreeSet::new(),
            erased: BTreeSet::new(),
            rejected: BTreeMap::new(),
        })
    }

    fn run(&mut self) -> Result<()> {
        let mut raced = BTreeMap::new();
        let (mut last, mut still_rounds) = (None, 0);
        for round in 0..ROUNDS {
            let (theirs, outgoing) = self.pull()?;
            // A ref that cannot be written looks like a lost race, except that nobody wins it.
            still_rounds = if last.as_ref() == Some(&theirs) { still_rounds + 1 } else { 0 };
            if still_rounds == 3 {
                break;
            }
            if self.direction == Direction::Fetch {
                return Ok(());
            }
            raced = self.push(outgoing, &theirs)?;
            if raced.is_empty() {
                return Ok(());
            }
            last = Some(theirs);
            self.back_off(round);
        }
        self.rejected.extend(raced);
        Ok(())
    }

    /// Keeps racers from meeting again in step.
    pub fn back_off(&self, round: usize) {
        let jitter = u64::from((self.store.environment().random)()[0]);
        std::thread::sleep(Duration::from_micros(jitter * 100 * (round as u64 + 1).min(10)));
    }

    pub fn list(&self) -> Result<Tips> {
        (self.remote.progress)("Listing the remote's tasks");
        let refs = self.remote.list().map_err(|error| self.unreachable(error))?;
        Ok(refs.into_iter().filter_map(|(name, tip)| Some((task_of(&name)?, tip))).collect())
    }

    /// Why a task was set aside, if it was.
    pub fn rejection(&self, task: TaskId) -> Option<&String> {
        self.rejected.get(&task)
    }

    /// Notes a push that was made outside [`sync`].
    pub fn record_push(mut self, task: TaskId, tip: git::Oid) {
        self.seen.insert(task, tip);
        self.store.remote_tips().record(&self.name, &self.seen);
    }

    pub fn failed(&self, reason: &str) -> Error {
        Fault::Remote { remote: secrets::mask(&self.name), reason: secrets::mask(reason) }.into()
    }

    fn unreachable(&self, error: git::Error) -> Error {
        match error {
            git::Error::Io { .. } => error.into(),
            git::Error::Command { stderr, .. } => self.failed(&stderr),
            error => self.failed(&error.to_string()),
        }
    }
}

fn is_connection_fault(stderr: &str) -> bool {
    [
        "hung up",
        "early EOF",
        "disconnect",
        "unable to access",
        "Could not read from remote",
        "RPC failed",
        "onnection",
        "No space left",
    ]
    .iter()
    .any(|sign| stderr.contains(sign))
}
