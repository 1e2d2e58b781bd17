//! Exchanging tasks with a remote.

use super::Tasks;
use crate::model::text::some_of;
use crate::sync::{self, Direction, SyncOptions, SyncReport};
use crate::{Error, Result};

impl Tasks {
    pub fn sync(&self, options: &SyncOptions) -> Result<SyncReport> {
        if options.remote.as_deref() == Some("") {
            return Err(Error::invalid(
                "the remote's name is empty",
                "name one, or leave it out for the default",
            ));
        }
        let mut options = options.clone();
        if self.environment().mark().is_some() {
            options.direction = Direction::Fetch;
        }
        // Git runs at the top of the checkout, but a path was typed here.
        if let Some(name) =
            options.remote.as_mut().filter(|name| !self.store.remotes().names().contains(name))
            && let Ok(path) = self.dir.join(&*name).canonicalize()
        {
            *name = path.to_string_lossy().into_owned();
        }
        sync::sync(&self.store, &options)
    }

    pub fn fetch_tasks(&self, remote: &str) -> Result<()> {
        let (remote, direction) = (Some(remote.into()), Direction::Fetch);
        self.sync(&SyncOptions { remote, direction, ..SyncOptions::default() }).map(drop)
    }

    /// Says which tasks it left out, and why.
    pub fn sync_all(&self, direction: Direction) -> Result<Option<String>> {
        let rejected = self.sync(&SyncOptions { direction, ..SyncOptions::default() })?.rejected;
        let tasks = Vec::from_iter(rejected.iter().map(|it| it.task.short()));
        Ok(rejected.first().map(|first| format!("{}: {}", some_of(&tasks, 3), first.reason)))
    }

    /// Whether tasks have come from a remote or gone to one, so that it is no surprise if more do.
    pub fn shares_tasks(&self) -> bool {
        self.store.remotes().configured().is_some() || self.store.remote_tips().has_any()
    }
}
