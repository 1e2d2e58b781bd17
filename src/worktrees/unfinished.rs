//! A note of each worktree in the making, so that the next command can clear up after a kill.

use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::git::{IoContext, Oid, Repo, Worktree, parse_oid};
use crate::model::TaskId;
use crate::os::{self, OrLog as _};
use crate::store::checkout_id;
use crate::tasks::Tasks;
use crate::worktrees::making::lock_worktrees;
use crate::worktrees::prune::reason_in_worktree;

const FOLDER: &str = "making";

#[derive(PartialEq, Serialize, Deserialize)]
pub enum Owner {
    Task(TaskId),
    /// Of a task that is still to be opened.
    Title(String),
}

/// What is made for a task.
#[derive(Serialize, Deserialize)]
pub struct Made {
    pub owner: Owner,
    top: Vec<u8>,
    branch: String,
    /// The commit that the branch starts at, if that is new too.
    pub start: Option<String>,
}

/// Whoever makes the worktree holds the note's lock.
pub struct Unfinished {
    pub made: Made,
    path: PathBuf,
    _lock: File,
}

impl Made {
    pub fn new(owner: Owner, top: &Path, branch: &str, start: Option<Oid>) -> Self {
        let start = start.map(|commit| commit.to_string());
        Self { owner, top: os::bytes_of(top).into(), branch: branch.into(), start }
    }

    pub fn top(&self) -> &Path {
        os::path_from_bytes(&self.top)
    }
}

impl Unfinished {
    /// The caller holds the lock of worktrees, and has made nothing yet.
    pub fn begin(tasks: &Tasks, made: Made) -> Result<Self> {
        let name = format!("{FOLDER}/{}", tasks.environment().new_uuid());
        let (path, mut file) = (tasks.store.local().path(&name), tasks.store.locks().open(&name)?);
        file.lock().writing(&path)?;
        file.write_all(&serde_json::to_vec(&made).expect("all keys are strings")).writing(&path)?;
        Ok(Self { made, path, _lock: file })
    }

    pub fn finish(self) {
        os::remove_if_present(&self.path).or_log("removing the note of a worktree");
    }

    /// Takes away what was made. The branch goes only if it has not moved.
    pub fn undo(self, repo: &Repo) -> Result<()> {
        let Made { branch, start, .. } = &self.made;
        if let Some(worktree) = self.worktree(repo)? {
            repo.remove_worktree(&worktree)?;
        }
        let start = start.as_ref().and_then(|start| parse_oid(repo.hash(), start));
        let is_its = |it: &Worktree| it.head.branch.as_ref().is_some_and(|it| it == branch);
        if let Some(start) = start
            && repo.refs.find(format!("refs/heads/{branch}"))? == Some(start)
            && !repo.worktrees()?.iter().any(is_its)
        {
            repo.delete_branch(branch, start)?;
        }
        // Only if it is empty.
        self.made.top().parent().and_then(|dir| std::fs::remove_dir(dir).ok());
        self.finish();
        Ok(())
    }

    fn worktree(&self, repo: &Repo) -> Result<Option<Worktree>> {
        Ok(repo.worktrees()?.into_iter().find(|it| it.top == self.made.top()))
    }

    /// Undoes those whose maker was killed. Returns the ones that a person may have taken up,
    /// and so can only be finished.
    pub fn clear_up(tasks: &Tasks) -> Result<Vec<Self>> {
        let Ok(notes) = tasks.store.local().path(FOLDER).read_dir() else { return Ok(Vec::new()) };
        let (_lock, mut left) = (lock_worktrees(tasks)?, Vec::new());
        for path in notes.flatten().map(|entry| entry.path()) {
            let Some(file) = File::open(&path).ok().filter(|it| it.try_lock().is_ok()) else {
                continue;
            };
            let Ok(made) = serde_json::from_reader(std::io::BufReader::new(&file)) else {
                os::remove_if_present(&path).or_log("removing the note of a worktree");
                continue;
            };
            let note = Self { made, path, _lock: file };
            left.extend(note.settle(tasks).or_log("clearing up a half-made worktree").flatten());
        }
        Ok(left)
    }

    fn settle(self, tasks: &Tasks) -> Result<Option<Self>> {
        let (repo, bindings) = (tasks.repo(), tasks.store.bindings());
        // Until git has finished, the files are its own, and only some of them.
        if let Some(worktree) = self.worktree(repo)?.filter(|it| repo.is_checked_out(it)) {
            let checkout = bindings.of_worktree(&worktree)?;
            let has_task = worktree.git_dir.as_deref().and_then(checkout_id).is_some()
                && !tasks.store.index(|index| bindings.tasks_at(index, &checkout))?.is_empty();
            let head = worktree.head.commit.map(|commit| commit.to_string());
            let has_moved = worktree.head.branch != Some(self.made.branch.as_str().into())
                || (self.made.start.is_some() && self.made.start != head);
            if has_task || has_moved {
                self.finish();
                return Ok(None);
            } else if reason_in_worktree(tasks, None, &worktree, &repo.worktrees()?)?.is_some() {
                return Ok(Some(self));
            }
        }
        if self.made.start.is_some() {
            repo.unlock_branch(&self.made.branch)?;
        }
        self.undo(repo).map(|()| None)
    }
}
