//! Many tasks under one ref, so that they cost the user's own git nothing.

mod chain;
mod choice;
mod moves;
mod table;

use std::sync::Arc;

pub use self::chain::Reading;
pub use self::choice::{Due, advice};
pub use self::moves::{Archived, archive, restore, settle, tidy_refs};
use self::table::Table;
use super::{LocalFiles, Tips};
use crate::git::{self, Oid, Repo};
use crate::model::TaskId;

pub const ARCHIVE: &str = "refs/workit/archive";

/// The name under which this clone's own archive is cached.
pub(super) const OWN_CACHE: &str = "archive";

/// The tasks that one chain of commits holds, each at its latest entry.
#[derive(Clone, Default)]
pub struct Archive {
    /// `None` where there is no chain.
    pub tip: Option<Oid>,
    table: Arc<Table>,
}

impl Archive {
    pub fn get(&self, task: TaskId) -> Option<Oid> {
        self.table.get(task)
    }

    /// In order of task.
    pub fn entries(&self) -> impl Iterator<Item = (TaskId, Oid)> {
        self.table.entries()
    }

    pub fn to_tips(&self) -> Tips {
        self.entries().collect()
    }

    pub fn count(&self) -> usize {
        self.table.count()
    }

    /// What [`Self::save`] last kept under this name, or else an empty one.
    pub fn saved(repo: &Repo, name: &str) -> Self {
        let path = LocalFiles::new(repo).cache_dir().join(name);
        let saved = Table::load(&path, repo.hash());
        saved
            .map_or_else(Self::default, |(tip, table)| Self { tip: Some(tip), table: table.into() })
    }

    pub fn save(&self, repo: &Repo, name: &str) {
        if let Some(tip) = self.tip {
            self.table.save(repo.disk, &LocalFiles::new(repo).cache_dir().join(name), tip);
        }
    }

    /// The chain at `tip`, of which only what the cache lacks is read.
    pub(super) fn cached(repo: &Repo, tip: Oid) -> git::Result<Self> {
        let saved = Self::saved(repo, OWN_CACHE);
        let archive = saved.read_on(&repo.objects, tip)?.archive;
        if archive.tip != saved.tip {
            archive.save(repo, OWN_CACHE);
        }
        Ok(archive)
    }
}
