//! Reading and writing tasks, and the rules of each write.

mod approve;
mod claim;
mod close;
mod diff;
pub mod edit;
mod find;
mod findings;
mod freshness;
mod halt;
mod handover;
mod lease;
pub mod list;
mod lock;
pub mod log;
mod paths;
mod record;
mod review;
mod settle;
pub mod show;
mod status;
mod submit;
mod sync;
pub mod trunk;
mod updates;
mod version;
mod work;
mod workers;
pub mod write;

use std::path::{Path, PathBuf};

pub use claim::ClaimOptions;
pub use close::Close;
pub use diff::{DiffFinding, DiffOptions, TaskDiff};
pub use edit::{Edit, NewTask};
pub use find::Names;
pub use findings::{NewFinding, Sight, TaskFinding};
pub use handover::EarlierWork;
pub use handover::needed_work;
pub use list::{Listing, Query};
pub use lock::{Action, ActionState, Lock, cannot_run};
pub use log::{Activity, LogEntry};
pub use record::{NewDecision, TurnEnd};
pub use status::CheckoutStatus;
pub use submit::SubmitReport;
pub use trunk::Trunk;
pub use version::Version;
pub use write::Target;

use crate::error::Fault;
use crate::exchange::standalone;
use crate::git::Repo;
use crate::model::Timestamp;
use crate::rules::Rules;
use crate::store::{Main, Store};
use crate::{Environment, Result};

/// The tasks of one repository, seen from one checkout.
pub struct Tasks {
    pub store: Store,
    /// Where relative paths start, and where commands run.
    pub dir: PathBuf,
}

impl Tasks {
    pub fn open(dir: impl AsRef<Path>, environment: Environment) -> Result<Self> {
        let dir =
            dir.as_ref().canonicalize().map_err(|_| Fault::NoRepository(dir.as_ref().into()))?;
        let Some(repo) = Repo::discover(&dir, &environment.git())? else {
            let top =
                standalone::find(&dir, None).ok_or_else(|| Fault::NoRepository(dir.clone()))?;
            return Ok(Self { store: standalone::open(&top, environment)?, dir });
        };
        let leftover = repo.work_dir.as_deref().and_then(|top| standalone::find(&dir, Some(top)));
        let tasks = Self { store: Store::new(repo, environment, false), dir };
        if let Some(top) = leftover {
            standalone::move_into(&tasks.store, &top, |key| tasks.rebind(key))?;
        }
        Ok(tasks)
    }

    /// The same tasks, seen from the worktree at `top`.
    pub fn at(&self, top: &Path) -> Result<Self> {
        Ok(self.in_checkout(self.repo().checkout_at(top)?, top))
    }

    /// The same, for one that is open already.
    pub fn in_checkout(&self, checkout: Repo, top: &Path) -> Self {
        Self { store: Store::new(checkout, self.environment().clone(), false), dir: top.into() }
    }

    pub fn repo(&self) -> &Repo {
        self.store.repo()
    }

    pub fn environment(&self) -> &Environment {
        self.store.environment()
    }

    pub fn main(&self) -> Result<Option<Main>> {
        if self.store.is_standalone() {
            return Ok(None);
        }
        self.store.main_branch().find_if_any(self.store.raw())
    }

    pub fn rules(&self) -> Result<Rules<'_>> {
        Rules::of(&self.store, self.main()?.as_ref())
    }

    pub fn top(&self) -> Option<&Path> {
        self.repo().work_dir.as_deref()
    }

    pub fn now(&self) -> Timestamp {
        self.environment().now()
    }
}
