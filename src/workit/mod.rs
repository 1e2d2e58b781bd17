//! The face that every front end uses. Each method takes options, and calls a part below.

mod archive;
mod checks;
mod claims;
mod dates;
mod detail;
mod erase;
mod exchange;
mod holds;
mod inbox;
mod land;
mod projects;
mod read;
mod recap;
mod record;
mod review;
mod sessions;
mod setup;
mod several;
mod tasks;
mod tree;
mod undo;
mod upkeep;
mod why;

use std::path::{Path, PathBuf};

pub use archive::ArchiveOptions;
pub use dates::DateUse;
pub use detail::TaskDetail;
pub use holds::{Hold, Holds};
pub use inbox::{Inbox, InboxItem, Reason};
pub use projects::{Across, InProject, MissingProject, Project, Projects};
pub use recap::{Recap, RecapOptions, RunOutcome, TaskRecap};
pub use several::Several;
pub use tree::TreeRow;
pub use undo::{UndoReport, UndoneEvent};
pub use why::{TiedTask, Why};

use crate::exchange::standalone;
use crate::git::{IoContext, Repo};
use crate::model::{Actor, Timestamp};
use crate::tasks::Tasks;
use crate::{Environment, Error, Result};

/// The tasks of one repository, seen from one checkout.
///
/// Opening is cheap and settings are read then, so a long-lived program opens one for each request.
/// Any number of processes may use a repository at once.
pub struct Workit {
    tasks: Tasks,
}

impl Workit {
    /// Opens the repository that `dir` is in, with the default [`Environment`].
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir, Environment::default())
    }

    /// Opens the repository that `dir` is in, or else a standalone store at or above it. A
    /// standalone store that has come to lie inside a repository moves into it.
    pub fn open_with(dir: impl AsRef<Path>, environment: Environment) -> Result<Self> {
        Ok(Self { tasks: Tasks::open(dir, environment)? })
    }

    /// Makes `dir`, which must be outside git, able to hold tasks.
    pub fn init_standalone(dir: impl AsRef<Path>, environment: Environment) -> Result<Self> {
        let dir = dir.as_ref().canonicalize().reading(dir.as_ref())?;
        if Repo::discover(&dir, &environment.git())?.is_some() {
            return Err(Error::invalid(
                "this is a git repository already",
                "it needs no set-up: begin with `git workit start TITLE`",
            ));
        }
        standalone::init(&dir)?;
        Self::open_with(dir, environment)
    }

    /// The top of the checkout, unless the repository is bare.
    pub fn top(&self) -> Option<&Path> {
        self.tasks.top()
    }

    /// The main checkout, or the folder of a bare repository. Unlike a linked worktree, it stays.
    pub fn home(&self) -> PathBuf {
        let Tasks { store, dir } = &self.tasks;
        if store.is_standalone() { dir.clone() } else { store.repo().home() }
    }

    /// In whose name this handle writes.
    pub fn actor(&self) -> Actor {
        self.tasks.store.identity().reader()
    }

    /// The time by this handle's clock.
    pub fn now(&self) -> Timestamp {
        self.tasks.now()
    }

    /// The shell command that git would use as the pager.
    pub fn pager(&self) -> Option<String> {
        self.tasks.repo().pager()
    }

    /// The same for `git diff`.
    pub fn diff_pager(&self) -> Option<String> {
        self.tasks.repo().diff_pager()
    }

    /// The shell command that git would use as the editor.
    pub fn editor(&self) -> Option<String> {
        self.tasks.repo().editor()
    }
}
