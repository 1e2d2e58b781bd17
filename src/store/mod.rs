//! Tasks in a repository: events as commits, appends, merges, bindings, the index and upkeep.

pub mod archive;
mod bindings;
pub mod cache;
pub mod commit;
pub mod doctor;
pub mod gc;
mod identity;
mod incoming;
pub mod index;
mod join;
mod local;
mod locks;
mod log;
mod lookup;
mod lost;
mod main_branch;
mod packs;
mod ports;
mod remote_tips;
mod remotes;
mod run_log;
mod runs;
mod sessions;
mod task_refs;
mod variables;
mod writer;

use std::cell::{OnceCell, RefCell};

pub use bindings::{Bindings, CheckoutBinding};
pub use commit::{Attachment, Draft, LogBuilder};
pub use identity::{Identity, checkout_id};
pub use incoming::{
    ATTEMPTS, Effect, Incoming, MergeOutcome, apply_erasures, keeps_moving, merge_incoming,
    reconcile,
};
pub use join::{Joined, join};
pub use local::LocalFiles;
pub use locks::{Locks, Waiter};
pub use log::Log;
pub use lookup::{FoundEvent, Lookup, pick_by_prefix};
pub use lost::LostEvents;
pub use main_branch::{Main, MainBranch, has_shared_name};
pub use remote_tips::{Listing, RemoteTips, Tips, label};
pub use remotes::Remotes;
pub use run_log::{RunLog, Seen};
pub use sessions::{LocalTurn, PlaceInLine, Process, SessionFile, Sessions};
pub use task_refs::{NAMESPACE, TASKS, TaskRefs, ref_name, task_of, task_of_ref};
pub use variables::{Search, Variables, secrets_around};
pub use writer::{Move, Writer};

use crate::git::{Oid, Repo, View, parse_oid};
use crate::host::Host;
use crate::model::{CommitId, State, TaskId};
use crate::settings::{Settings, TeamFile};
use crate::{Environment, Result};
use index::{Index, Indexer, Prose};

/// Owns one repository's handles, and hands out the parts that do the work. It has no rules itself.
pub struct Store {
    repo: Repo,
    environment: Environment,
    is_standalone: bool,
    author: OnceCell<Option<identity::Author>>,
    team_file: OnceCell<TeamFile>,
    indexer: Indexer,
    archive: RefCell<archive::Archive>,
}

/// A task's state at one revision.
#[derive(Clone, Debug)]
pub struct LoadedTask {
    pub id: TaskId,
    pub tip: Oid,
    pub state: State,
}

impl Store {
    pub fn new(repo: Repo, environment: Environment, is_standalone: bool) -> Self {
        let mut store = Self {
            repo,
            environment,
            is_standalone,
            author: OnceCell::new(),
            team_file: OnceCell::new(),
            indexer: Indexer::default(),
            archive: RefCell::default(),
        };
        let Environment { host, session, .. } = &store.environment;
        if let (Some(host), None) = (host.as_deref().and_then(Host::named), session) {
            store.environment.session = store.sessions().only_one_of(host);
        }
        store.recognising_agent()
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// A commit that an event names, if this clone has it.
    pub fn commit(&self, id: &CommitId) -> Option<Oid> {
        parse_oid(self.repo.hash(), id.as_str()).filter(|&it| self.repo.objects.contains(it))
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Whether this is the private repository of a folder that is not under git.
    pub fn is_standalone(&self) -> bool {
        self.is_standalone
    }

    /// History as it is stored and transferred.
    pub fn raw(&self) -> View<'_> {
        View::raw(&self.repo.objects)
    }

    pub fn tasks(&self) -> TaskRefs<'_> {
        TaskRefs::new(&self.repo, &self.archive)
    }

    pub fn settings(&self) -> Settings<'_> {
        Settings::new(&self.repo, &self.team_file)
    }

    pub fn remotes(&self) -> Remotes<'_> {
        Remotes::new(self)
    }

    pub fn main_branch(&self) -> MainBranch<'_> {
        MainBranch::new(self)
    }

    pub fn local(&self) -> LocalFiles<'_> {
        LocalFiles::new(&self.repo)
    }

    pub fn locks(&self) -> Locks<'_> {
        Locks::new(self)
    }

    pub fn remote_tips(&self) -> RemoteTips<'_> {
        RemoteTips::new(&self.repo)
    }

    pub fn lost_events(&self) -> LostEvents<'_> {
        LostEvents::new(&self.repo, self.tasks())
    }

    pub fn identity(&self) -> Identity<'_> {
        Identity::new(&self.repo, &self.environment, &self.author)
    }

    pub fn bindings(&self) -> Bindings<'_> {
        Bindings::new(self)
    }

    pub fn sessions(&self) -> Sessions<'_> {
        Sessions::new(self)
    }

    pub fn lookup<'a>(&'a self, index: &'a Index) -> Lookup<'a> {
        Lookup::new(self, index)
    }

    /// Waits for the right to write.
    pub fn writer(&self) -> Result<Writer<'_>> {
        Writer::queue(self)
    }

    /// Answers `query` from the index. It may be called more than once.
    pub fn index<T>(&self, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.indexer.answer(self, Prose::Skipped, query)
    }

    /// As [`Self::index`], with the words of each task, which only searches pay to keep current.
    pub fn index_with_prose<T>(&self, query: impl FnMut(&Index) -> Result<T>) -> Result<T> {
        self.indexer.answer(self, Prose::Current, query)
    }
}
