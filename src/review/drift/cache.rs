//! The facts of history that earlier runs worked out, for one interpretation.

use std::collections::HashMap;

use rusqlite::{Connection, params};

use super::facts::Facts;
use crate::git::{self, LineRange, Oid, OidMap, Topology, View};
use crate::os::OrLog as _;
use crate::store::Store;
use crate::store::cache::{self, Cache, Wait};

const SCHEMA: &str = "CREATE TABLE meta (identity, stamp);
    CREATE TABLE parents (id UNIQUE, parents);
    CREATE TABLE facts (id UNIQUE, facts);
    CREATE TABLE ranges (blobs UNIQUE, ranges)";

/// Everything in the file, or everything to add to it.
#[derive(Default)]
pub struct CachedFacts {
    pub parents: OidMap<Vec<Oid>>,
    /// Still encoded, since a run may need few of them.
    facts: OidMap<Vec<u8>>,
    pub ranges: HashMap<(Oid, Oid), Vec<LineRange>>,
}

pub struct FactCache<'a> {
    store: &'a Store,
    identity: String,
    pub old: CachedFacts,
    pub new: CachedFacts,
    is_usable: bool,
}

impl<'a> FactCache<'a> {
    /// Reads the whole file and lets go of it. One that is damaged counts as empty.
    pub fn load(store: &'a Store, view: View) -> Self {
        let mut cache = Self {
            store,
            identity: cache::identity(view),
            old: CachedFacts::default(),
            new: CachedFacts::default(),
            is_usable: false,
        };
        if let Some(file) = Cache::of_commits(store).read(&cache.identity)
            && let Some(old) = read(&file.db, store.repo().hash().len_in_bytes())
                .or_log("reading the facts of commits")
        {
            (cache.old, cache.is_usable) = (old, true);
        }
        cache
    }

    /// The history of `head`, of which only the commits that are new are read.
    pub fn topology(&mut self, view: View, head: Oid) -> git::Result<Topology> {
        Topology::from_parents(head, |id| match self.old.parents.remove(&id) {
            Some(parents) => Ok(parents),
            None => view
                .commit(id)
                .map(|commit| self.new.parents.entry(id).or_insert(commit.parents).clone()),
        })
    }

    pub fn take_facts(&mut self, commit: Oid) -> Option<Facts> {
        postcard::from_bytes(&self.old.facts.remove(&commit)?).ok()
    }

    pub fn add_facts(&mut self, commit: Oid, facts: &Facts) {
        if !facts.lacks_renames {
            self.new.facts.insert(commit, encode(facts));
        }
    }

    /// Adds what this run worked out, unless another run has the file.
    pub fn save(self) {
        let CachedFacts { parents, facts, ranges } = &self.new;
        if parents.is_empty() && facts.is_empty() && ranges.is_empty() {
            return;
        }
        let cache = Cache::of_commits(self.store);
        let Some(lock) = cache.lock(Wait::No) else { return };
        let add = |db: &Connection| Ok(write(db, &self.new)?);
        let start = |db: &Connection| {
            db.execute_batch(SCHEMA)?;
            db.execute("INSERT INTO meta (identity) VALUES (?)", [&self.identity])?;
            add(db)
        };
        let saved = match cache.read(&self.identity).filter(|_| self.is_usable) {
            Some(mut file) => file.update(&lock, add),
            None => cache.build(&lock, start).map(drop),
        };
        saved.or_log("saving the facts of commits");
    }
}

fn read(db: &Connection, id_length: usize) -> rusqlite::Result<CachedFacts> {
    let ids = |bytes: &[u8]| {
        bytes.chunks_exact(id_length).map(Oid::from_bytes_or_panic).collect::<Vec<_>>()
    };
    let mut known = CachedFacts::default();
    for table in ["parents", "facts", "ranges"] {
        let mut select = db.prepare(&format!("SELECT * FROM {table}"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            match (table, &ids(row.get_ref(0)?.as_blob()?)[..], row.get_ref(1)?) {
                ("parents", &[id], value) => drop(known.parents.insert(id, ids(value.as_blob()?))),
                ("facts", &[id], value) => drop(known.facts.insert(id, value.as_blob()?.into())),
                (_, &[old, new], value) => known.ranges.extend(
                    postcard::from_bytes(value.as_blob()?).map(|ranges| ((old, new), ranges)),
                ),
                _ => {}
            }
        }
    }
    Ok(known)
}

fn write(db: &Connection, new: &CachedFacts) -> rusqlite::Result<()> {
    let bytes = |ids: &[Oid]| ids.iter().flat_map(|id| id.as_bytes()).copied().collect::<Vec<_>>();
    let insert =
        |table| db.prepare_cached(&format!("INSERT OR REPLACE INTO {table} VALUES (?, ?)"));

    for (id, parents) in &new.parents {
        insert("parents")?.execute(params![id.as_bytes(), bytes(parents)])?;
    }
    for (id, facts) in &new.facts {
        insert("facts")?.execute(params![id.as_bytes(), facts])?;
    }
    for (&(old, new), ranges) in &new.ranges {
        insert("ranges")?.execute(params![bytes(&[old, new]), encode(ranges)])?;
    }
    Ok(())
}

/// Not JSON: reading that took a third of a warm run.
fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every list has a length")
}
