//! Refs in a reftable: read here, and written by git. gix finds no refs in such a repository.

mod record;
mod stack;
mod table;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::stack::{Layer, Stack, TableId};
use super::{
    Listing, Moved, Recent, RefTarget, ReflogEntry, Storage, Update, Value, is_shared, lock,
};
use crate::git::{ByteSlice, Error, IoContext, Result, Runner};

/// The newest tables, up to this many bytes, are read again by every survey. Git merges them into
/// the older ones only every few dozen updates.
const RECENT_BYTES: usize = 4 << 10;

pub struct Reftable {
    shared: Stack,
    /// Where a linked worktree keeps its HEAD.
    own: Option<Stack>,
    hash: gix::hash::Kind,
    git: Runner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The older tables.
    base: Vec<TableId>,
    /// The refs that the tables above those set or delete.
    recent: Recent,
}

impl Reftable {
    pub fn new(common_dir: &Path, git_dir: &Path, hash: gix::hash::Kind, git: Runner) -> Self {
        let stack = |dir: &Path| Stack::new(dir.join("reftable"), hash);
        Self {
            shared: stack(common_dir),
            own: (git_dir != common_dir).then(|| stack(git_dir)),
            hash,
            git: git.without_hooks(),
        }
    }

    fn stack_of(&self, name: &[u8]) -> &Stack {
        self.own.as_ref().filter(|_| !is_shared(name)).unwrap_or(&self.shared)
    }

    /// Where the refs that `layers` name under `prefix` lead. `None` is a ref that they delete.
    fn targets(
        &self,
        layers: &[Layer],
        prefix: &str,
    ) -> Result<BTreeMap<String, Option<RefTarget>>> {
        let mut values = Vec::new();
        for layer in layers {
            layer.under(prefix, |name, value| {
                values.push((name.to_str_lossy().into_owned(), value))
            })?;
        }
        values.into_iter().map(|(name, value)| Ok((name, self.resolve(value)?))).collect()
    }

    fn listing(&self, layers: &[Layer], prefix: &str) -> Result<Listing> {
        let targets = self.targets(layers, prefix)?.into_iter();
        Ok(targets.filter_map(|(name, target)| Some((name, target?))).collect())
    }

    fn mark(&self, layers: &[Layer], base: usize, prefix: &str) -> Result<Bookmark> {
        let (base, above) = layers.split_at(base);
        let base = base.iter().map(|layer| layer.id.clone()).collect();
        Ok(Bookmark { base, recent: Recent::new(self.targets(above, prefix)?) })
    }

    /// Makes all of the updates or none, and says which.
    fn transaction(&self, updates: &[Update]) -> Result<bool> {
        let line = |update: &Update| {
            let old = update.old.and_then(RefTarget::id).unwrap_or(self.hash.null());
            format!("update {} {} {old}\n", update.name, update.new)
        };
        let input: String = updates.iter().map(line).collect();
        let started = Instant::now();
        loop {
            let output = self
                .git
                .command(["update-ref", "--no-deref", "--stdin"])
                .input(input.clone())
                .output()?;
            let says = |signs: &[&str]| signs.iter().any(|sign| output.stderr.contains(sign));
            if output.code == 0 {
                return Ok(true);
            }
            if says(&[
                "but expected",
                "already exists",
                "unable to resolve reference",
                "reference is missing",
            ]) {
                return Ok(false);
            }
            // Git reports a lock that it may not create like one that is held.
            let dir = &self.shared.dir;
            tempfile::tempfile_in(dir).writing(dir)?;
            if !says(&["lock", "outdated", "concurrently"]) {
                return Err(output.error());
            }
            if started.elapsed() > lock::PATIENCE {
                return Err(Error::Locked(dir.join("tables.list.lock")));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// How many of the oldest tables need not be read again. The first `known` are known to qualify.
fn base_size(layers: &[Layer], known: usize, prefix: &str) -> Result<usize> {
    let mut bytes = 0;
    let newest = layers.iter().rposition(|layer| {
        bytes += layer.table.size();
        bytes > RECENT_BYTES
    });
    let size = newest.map_or(0, |newest| newest + 1);
    for (n, layer) in layers[..size].iter().enumerate().skip(known) {
        if layer.has_symbolic(prefix)? {
            return Ok(n);
        }
    }
    Ok(size)
}

impl Storage for Reftable {
    fn value(&self, name: &[u8]) -> Result<Option<Value>> {
        stack::value(&self.stack_of(name).layers()?, name)
    }

    fn list(&self, prefix: &str) -> Result<Listing> {
        self.listing(&self.shared.layers()?, prefix)
    }

    fn survey(
        &self,
        prefix: &str,
        since: Option<&super::Bookmark>,
    ) -> Result<(super::Bookmark, Moved)> {
        let layers = self.shared.layers()?;
        let ids = || layers.iter().map(|layer| &layer.id);
        let since = match since {
            Some(super::Bookmark::Reftable(since))
                if ids().take(since.base.len()).eq(&since.base) =>
            {
                Some(since)
            }
            _ => None,
        };
        let base = base_size(&layers, since.map_or(0, |since| since.base.len()), prefix)?;
        let mark = self.mark(&layers, base, prefix)?;
        let moved = match since {
            Some(since) => {
                let now = match since.base == mark.base {
                    true => &mark,
                    false => &self.mark(&layers, since.base.len(), prefix)?,
                };
                let read = |name: &str| {
                    self.resolve(stack::value(&layers, format!("{prefix}{name}").as_bytes())?)
                };
                now.recent.moved_since(&since.recent, self.hash, read)?
            }
            None => Moved::Any(self.listing(&layers, prefix)?),
        };
        Ok((super::Bookmark::Reftable(mark), moved))
    }

    fn reflog(&self, name: &[u8]) -> Result<Vec<ReflogEntry>> {
        stack::reflog(&self.stack_of(name).layers()?, name)
    }

    fn swap(&self, updates: &[Update]) -> Result<Vec<bool>> {
        if updates.is_empty() || self.transaction(updates)? {
            return Ok(vec![true; updates.len()]);
        }
        if updates.len() == 1 {
            return Ok(vec![false]);
        }
        let (first, second) = updates.split_at(updates.len() / 2);
        Ok([self.swap(first)?, self.swap(second)?].concat())
    }

    fn loose_count(&self, _: &str) -> usize {
        0
    }
}
