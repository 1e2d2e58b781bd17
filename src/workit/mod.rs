//! The face that every front end uses. Each file adds the methods of one subject.

mod approve;
mod archive;
mod check;
mod claim;
mod close;
mod dates;
mod detail;
mod erase;
mod exchange;
mod findings;
mod freshness;
mod handover;
mod inbox;
mod land;
mod lease;
mod list;
mod lock;
mod log;
mod paths;
mod record;
mod review;
mod session;
mod setup;
mod several;
mod show;
mod status;
mod submit;
mod sync;
mod tasks;
mod tree;
mod undo;
mod upkeep;
mod version;
mod why;
mod worktrees;
mod write;

use std::path::{Path, PathBuf};

pub use archive::ArchiveOptions;
pub use check::{Check, Checked, KeptEvidence, Report};
pub use claim::ClaimOptions;
pub use close::Close;
pub use dates::DateUse;
pub use detail::TaskDetail;
pub use findings::{NewFinding, TaskFinding};
pub use handover::EarlierWork;
pub use inbox::{Inbox, InboxItem, Reason};
pub use land::{Land, LandReport, LandedBranch, RefusedBranch};
pub use list::{Listing, Query};
pub use lock::{Action, ActionState, Lock};
pub use log::{Activity, LogEntry};
pub use record::{NewDecision, TurnEnd};
pub use session::{AgentSession, News, PlaceInLine, Prompt};
pub use several::Several;
pub use status::CheckoutStatus;
pub use submit::SubmitReport;
pub use tasks::{Edit, NewTask};
pub use tree::TreeRow;
pub use undo::{UndoReport, UndoneEvent};
pub use version::Version;
pub use why::{TiedTask, Why};
pub use worktrees::{
    HandOut, KeptBecause, KeptBranch, Preparation, PruneReport, PrunedBranch, SetAside, Workplace,
};
pub use write::Target;

use crate::error::Fault;
use crate::exchange::standalone;
use crate::git::{IoContext, Repo};
use crate::model::Timestamp;
use crate::store::{Main, Rules, Store};
use crate::{Environment, Error, Result};

/// The tasks of one repository, seen from one checkout.
///
/// Opening is cheap and settings are read then, so a long-lived program opens one for each request.
/// Any number of processes may use a repository at once.
pub struct Workit {
    store: Store,
    /// Where relative paths start, and where commands run.
    dir: PathBuf,
}

impl Workit {
    /// Opens the repository that `dir` is in, with the default [`Environment`].
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir, Environment::default())
    }

    /// Opens the repository that `dir` is in, or else a standalone store at or above it. A
    /// standalone store that has come to lie inside a repository moves into it.
    pub fn open_with(dir: impl AsRef<Path>, environment: Environment) -> Result<Self> {
        let dir =
            dir.as_ref().canonicalize().map_err(|_| Fault::NoRepository(dir.as_ref().into()))?;
        let Some(repo) = Repo::discover(&dir, &environment.git())? else {
            let top =
                standalone::find(&dir, None).ok_or_else(|| Fault::NoRepository(dir.clone()))?;
            return Ok(Self { store: standalone::open(&top, environment)?, dir });
        };
        let leftover = repo.work_dir.as_deref().and_then(|top| standalone::find(&dir, Some(top)));
        let workit = Self { store: Store::new(repo, environment, false), dir };
        if let Some(top) = leftover {
            standalone::move_into(&workit.store, &top, |key| workit.rebind(key))?;
        }
        Ok(workit)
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

    fn repo(&self) -> &Repo {
        self.store.repo()
    }

    fn environment(&self) -> &Environment {
        self.store.environment()
    }

    fn main(&self) -> Result<Option<Main>> {
        if self.store.is_standalone() {
            return Ok(None);
        }
        self.store.main_branch().find_if_any(self.store.raw())
    }

    fn rules(&self) -> Result<Rules<'_>> {
        Rules::of(&self.store, self.main()?.as_ref())
    }

    /// The top of the checkout, unless the repository is bare.
    pub fn top(&self) -> Option<&Path> {
        self.repo().work_dir.as_deref()
    }

    /// The main checkout, or the folder of a bare repository. Unlike a linked worktree, it stays.
    pub fn home(&self) -> PathBuf {
        if self.store.is_standalone() { self.dir.clone() } else { self.repo().home() }
    }

    /// The time by this handle's clock.
    pub fn now(&self) -> Timestamp {
        self.environment().now()
    }

    /// The shell command that git would use as the pager.
    pub fn pager(&self) -> Option<String> {
        self.repo().pager()
    }

    /// The shell command that git would use as the editor.
    pub fn editor(&self) -> Option<String> {
        self.repo().editor()
    }
}
