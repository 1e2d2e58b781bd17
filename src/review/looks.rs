//! What a checkout has last shown of each task's change. It stays in that checkout.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, EventId, TaskId, Timestamp};
use crate::os::{self, OrLog as _};
use crate::store::Store;

const FOLDER: &str = "workit-seen";
/// Of the people and sessions that share a checkout.
const MOST_READERS: usize = 20;

/// A version of a task's change that somebody has seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    /// Empty if they are still to be worked out.
    pub bases: Vec<CommitId>,
    pub head: CommitId,
    pub at: Timestamp,
    pub extent: Extent,
    /// The findings that were open.
    pub open: Vec<EventId>,
}

/// How much of it they were shown.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Extent {
    FileNames,
    SomeFiles,
    Whole,
}

/// A session and an agent. A person has neither.
type Reader = [Option<String>; 2];

pub struct Looks<'a> {
    store: &'a Store,
    path: PathBuf,
    me: Reader,
    /// The latest of each reader, the oldest first.
    all: Vec<(Reader, Look)>,
}

impl<'a> Looks<'a> {
    pub fn of(store: &'a Store, task: TaskId) -> Self {
        let path = store.repo().git_dir.join(FOLDER).join(task.to_string());
        let bytes = os::read_if_present(&path).or_log("reading what was shown").flatten();
        let all = bytes.and_then(|it| serde_json::from_slice(&it).or_log("reading what was shown"));
        let me = [store.environment().session.clone(), store.environment().agent.clone()];
        Self { store, path, me, all: all.unwrap_or_default() }
    }

    /// For a branch with no task, whichever remote's copy of it `name` is.
    pub fn of_branch(store: &'a Store, name: &str) -> Self {
        let remotes = store.remotes().names();
        let short = remotes.iter().find_map(|it| name.strip_prefix(it.as_str())?.strip_prefix('/'));
        Self::of(store, TaskId::derive(&[b"branch", short.unwrap_or(name).as_bytes()]))
    }

    pub fn own(&self) -> Option<&Look> {
        self.all.iter().find(|(reader, _)| *reader == self.me).map(|(_, look)| look)
    }

    /// One's own, or else that of whoever one may be acting for.
    pub fn latest(&self) -> Option<Look> {
        self.own().or(self.all.last().map(|(_, look)| look)).cloned()
    }

    /// A list of files does not make up for text that has changed since it was read.
    pub fn note(mut self, look: Look) {
        if self.own().is_some_and(|it| it.extent > look.extent) {
            return;
        }
        self.all.retain(|(reader, _)| *reader != self.me);
        self.all.push((self.me, look));
        let kept = &self.all[self.all.len().saturating_sub(MOST_READERS)..];
        let json = serde_json::to_vec(kept).expect("all keys are strings");
        self.store
            .repo()
            .disk
            .unsynced()
            .replace(&self.path, &json)
            .or_log("noting what was shown");
    }
}
