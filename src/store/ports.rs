//! Ten ports for each checkout, so that the servers of two never meet.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Store, Waiter};
use crate::git::IoContext as _;
use crate::{Error, Result, os};

/// In the checkout's own git folder, so that its ports are free again when it goes.
const FILE: &str = "workit-port";
const PORTS: u16 = 10;
/// They end below the ports that Linux and macOS give to outgoing connections.
const FIRST: u16 = 12_000;
const BLOCKS: u16 = 2000;

fn read(git_dir: &Path) -> Option<u16> {
    std::fs::read_to_string(git_dir.join(FILE)).ok()?.trim().parse().ok()
}

impl Store {
    /// The first port of the checkout that has this git folder.
    pub fn port_of(&self, git_dir: &Path) -> Result<u16> {
        if let Some(port) = read(git_dir) {
            return Ok(port);
        }
        let (_lock, home) = (self.locks().take("ports", Waiter::default())?, &self.repo.common_dir);
        let linked = os::entries_of(&home.join("worktrees"));
        let dirs = linked.map(|entry| entry.path()).chain([home.clone()]);
        let taken = BTreeSet::from_iter(dirs.filter_map(|dir| read(&dir)));
        // Each clone begins elsewhere, so that two on one machine seldom meet either.
        let start = (xxhash_rust::xxh3::xxh3_64(os::bytes_of(home)) % u64::from(BLOCKS)) as u16;
        let mut ports = (0..BLOCKS).map(|n| FIRST + (start + n) % BLOCKS * PORTS);
        let port = read(git_dir).or_else(|| ports.find(|it| !taken.contains(it)));
        let port = port.ok_or_else(|| {
            Error::invalid("every port belongs to a worktree", "run `git workit prune`")
        })?;
        let path = git_dir.join(FILE);
        self.repo.disk.unsynced().replace(&path, format!("{port}\n").as_bytes()).writing(&path)?;
        Ok(port)
    }
}
