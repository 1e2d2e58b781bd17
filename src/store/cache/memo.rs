//! Answers that follow from object ids alone, kept from one run to the next.

use std::cell::RefCell;
use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Cache, Database, Wait, identity};
use crate::Result;
use crate::git::View;
use crate::os::OrLog as _;
use crate::store::Store;

const SCHEMA: &str =
    "CREATE TABLE meta (identity, stamp); CREATE TABLE answers (question UNIQUE, answer)";
/// Most answers are soon of no use, since branches move. Past this size the file starts anew.
const MOST_BYTES: u64 = 32 << 20;

type Question = [u8; 16];

pub struct Memo<'a> {
    cache: Cache<'a>,
    identity: String,
    /// Part of every question, so that checkouts with different settings can share the file.
    settings: u64,
    file: Option<Database>,
    new: RefCell<HashMap<Question, Vec<u8>>>,
}

impl<'a> Memo<'a> {
    pub fn open(store: &'a Store, view: View) -> Self {
        let (cache, identity) = (Cache::of_reviews(store), identity(view));
        let (file, settings) = (cache.read(&identity), xxh3_64(&store.repo.diff_settings()));
        Self { cache, identity, settings, file, new: RefCell::default() }
    }

    /// An answer for each of `questions`. Those that are not known go to `work` together, and what
    /// it fails to answer is not kept.
    pub fn recall<Q: std::fmt::Debug, A: Serialize + DeserializeOwned>(
        &self,
        subject: &str,
        questions: &[Q],
        work: impl FnOnce(&[&Q]) -> Result<Vec<Result<A, String>>>,
    ) -> Result<Vec<Result<A, String>>> {
        let key = |question: &Q| self.key(subject, question);
        let known: Vec<_> = questions.iter().map(|question| self.get(key(question))).collect();
        let open = questions.iter().zip(&known).filter(|(_, answer)| answer.is_none());
        let open: Vec<_> = open.map(|(question, _)| question).collect();
        let worked = if open.is_empty() { Vec::new() } else { work(&open)? };
        for (question, answer) in open.iter().zip(&worked) {
            answer.iter().for_each(|answer| self.put(key(question), answer));
        }
        let mut worked = worked.into_iter();
        Ok(known.into_iter().filter_map(|known| known.map(Ok).or_else(|| worked.next())).collect())
    }

    /// What was last given to [`Self::keep`].
    pub fn kept<A: DeserializeOwned>(&self, subject: &str) -> Option<A> {
        self.get(self.key(subject, ()))
    }

    /// For a subject that has one answer, which grows.
    pub fn keep(&self, subject: &str, answer: &impl Serialize) {
        self.put(self.key(subject, ()), answer);
    }

    fn key(&self, subject: &str, question: impl std::fmt::Debug) -> Question {
        xxh3_128(format!("{subject} {} {question:?}", self.settings).as_bytes()).to_be_bytes()
    }

    fn get<A: DeserializeOwned>(&self, question: Question) -> Option<A> {
        let stored = || {
            let db = &self.file.as_ref()?.db;
            let select = db.prepare_cached("SELECT answer FROM answers WHERE question = ?");
            let row = select.and_then(|mut select| select.query_row([question], |row| row.get(0)));
            row.optional().or_log("reading the cache of reviews")?
        };
        let bytes: Vec<u8> = self.new.borrow().get(&question).cloned().or_else(stored)?;
        let (answer, sum) = bytes.split_last_chunk()?;
        (checksum(question, answer) == *sum).then(|| postcard::from_bytes(answer).ok())?
    }

    fn put(&self, question: Question, answer: &impl Serialize) {
        let mut bytes = postcard::to_allocvec(answer).expect("every list has a length");
        bytes.extend(checksum(question, &bytes));
        self.new.borrow_mut().insert(question, bytes);
    }

    /// Adds what this run worked out, unless another run has the file.
    pub fn save(self) {
        let Self { cache, identity, file, new, .. } = self;
        let new = new.into_inner();
        drop(file);
        let Some(lock) = (!new.is_empty()).then(|| cache.lock(Wait::No)).flatten() else { return };
        let add = |db: &Connection| {
            let mut insert = db.prepare("INSERT OR REPLACE INTO answers VALUES (?, ?)")?;
            Ok(new.iter().try_for_each(|row| insert.execute(row).map(drop))?)
        };
        let start = |db: &Connection| {
            db.execute_batch(SCHEMA)?;
            db.execute("INSERT INTO meta (identity) VALUES (?)", [&identity])?;
            add(db)
        };
        let has_room = cache.path.metadata().is_ok_and(|file| file.len() < MOST_BYTES);
        let file = cache.read(&identity).filter(|_| has_room);
        let added = file.and_then(|mut file| file.update(&lock, add).or_log("adding to a cache"));
        if added.is_none() {
            cache.build(&lock, start).or_log("saving the cache of reviews");
        }
    }
}

fn checksum(question: Question, answer: &[u8]) -> [u8; 8] {
    xxh3_64(&[&question, answer].concat()).to_be_bytes()
}
