//! Tasks in a repository: events as commits, appends, merges, bindings, the index and upkeep.

mod absorb;
pub mod cache_file;
pub mod commit;
mod doctor;
mod gc;
mod identity;
pub mod index;
mod join;
mod local;
mod log;
mod lookup;
mod lost;
mod seat;
mod seen;
mod settings;
mod upkeep;
mod writer;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

pub use absorb::{ATTEMPTS, Absorbed, Effect, Incoming, keeps_moving};
pub use commit::{Attachment, Chain, Draft};
pub use doctor::{Diagnosis, Problem, ProblemKind};
pub use gc::{Collected, Sizes};
pub use identity::checkout_id;
pub use join::{Joined, join};
pub use log::Log;
pub use lookup::{FoundEvent, pick_by_prefix};
pub use seat::Seat;
pub use seen::Tips;
pub use writer::{Move, Writer};

use crate::git::refs::{Listing, Target};
use crate::git::{Config, Oid, Repo, View};
use crate::model::{State, TaskId};
use crate::{Environment, Result};

pub const TASKS: &str = "refs/workit/tasks/";

pub struct Store {
    pub repo: Repo,
    pub environment: Environment,
    /// Whether this is the private repository of a folder that is not under git.
    pub is_standalone: bool,
    identity: OnceCell<Option<(String, String)>>,
    team_settings: OnceCell<Config>,
    last_index: Cell<Option<cache_file::SetAside>>,
}

/// A task's state at one revision.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub id: TaskId,
    pub tip: Oid,
    pub state: State,
}

impl Store {
    pub fn new(repo: Repo, environment: Environment, is_standalone: bool) -> Self {
        Self {
            repo,
            environment,
            is_standalone,
            identity: OnceCell::new(),
            team_settings: OnceCell::new(),
            last_index: Cell::new(None),
        }
    }

    pub fn raw(&self) -> View<'_> {
        View::raw(&self.repo.objects)
    }

    pub fn tip(&self, task: TaskId) -> Result<Option<Target>> {
        Ok(self.repo.refs.read(ref_name(task).as_bytes())?)
    }

    pub fn tips(&self) -> Result<BTreeMap<TaskId, Target>> {
        Ok(by_task(self.repo.refs.list(TASKS)?))
    }
}

pub fn ref_name(task: TaskId) -> String {
    format!("{TASKS}{task}")
}

/// The task that a name under [`TASKS`] stands for. Any other name is left alone.
pub fn task_of(name: &str) -> Option<TaskId> {
    name.parse().ok().filter(|_| !name.bytes().any(|byte| byte.is_ascii_uppercase()))
}

fn by_task(listing: Listing) -> BTreeMap<TaskId, Target> {
    listing.into_iter().filter_map(|(name, target)| Some((task_of(&name)?, target))).collect()
}
