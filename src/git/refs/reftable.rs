//! Refs in a reftable, through git. gix reads such a repository as one with no refs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Head, Listing, Mark, Moved, ReflogEntry, Storage, Target, Update, lock};
use crate::git::{BString, ByteSlice, Error, IoContext, Result, Runner, parse_oid};
use crate::os;

const BRANCHES: &[u8] = b"refs/heads/";

type Answers = HashMap<Vec<BString>, Vec<u8>>;

pub struct Reftable {
    reads_all_branches: Cell<bool>,
    /// The tables before and after our last transaction, if no other came between.
    last_swap: RefCell<Option<(String, String, Vec<Update>)>>,
    dir: PathBuf,
    hash: gix::hash::Kind,
    git: Runner,
    /// Git's answers by their command line, for as long as the list of tables is this one.
    answers: RefCell<(String, Answers)>,
}

impl Reftable {
    pub fn new(common_dir: &Path, hash: gix::hash::Kind, git: Runner) -> Self {
        Self {
            dir: common_dir.join("reftable"),
            hash,
            git: git.without_hooks(),
            answers: RefCell::default(),
            reads_all_branches: Cell::new(false),
            last_swap: RefCell::default(),
        }
    }

    /// Every update adds a table with a new, random name.
    fn tables(&self) -> Result<String> {
        let path = self.dir.join("tables.list");
        Ok(os::read_if_present(&path)
            .reading(&path)?
            .unwrap_or_default()
            .to_str_lossy()
            .into_owned())
    }

    fn ask(&self, arguments: &[&[u8]]) -> Result<Vec<u8>> {
        let tables = self.tables()?;
        let (known_tables, answers) = &mut *self.answers.borrow_mut();
        if *known_tables != tables {
            (*known_tables, *answers) = (tables, HashMap::new());
        }
        let key: Vec<BString> = arguments.iter().map(|&argument| argument.into()).collect();
        if let Some(answer) = answers.get(&key) {
            return Ok(answer.clone());
        }
        let answer = self
            .git
            .command(arguments.iter().map(|argument| os::path_from_bytes(argument)))
            .read()?;
        answers.insert(key, answer.clone());
        Ok(answer)
    }

    /// Calls `visit` with the name, target and symbolic target of each ref at or under `pattern`.
    fn each(&self, pattern: &[u8], mut visit: impl FnMut(&[u8], Target, &[u8])) -> Result<()> {
        let format = b"--format=%(objectname) %(refname) %(symref)";
        let pattern = if self.reads_all_branches.get() && pattern.starts_with(BRANCHES) {
            BRANCHES
        } else {
            pattern
        };
        for line in self.ask(&[b"for-each-ref", format, pattern])?.lines() {
            if let [hex, name, symbolic] = line.splitn_str(3, " ").collect::<Vec<_>>()[..] {
                visit(
                    name,
                    parse_oid(self.hash, hex).map_or(Target::Broken, Target::Object),
                    symbolic,
                );
            }
        }
        Ok(())
    }

    /// Makes all of the updates or none, and says which.
    fn transaction(&self, updates: &[Update]) -> Result<bool> {
        let line = |update: &Update| {
            let old = update.old.and_then(Target::id).unwrap_or(self.hash.null());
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
            tempfile::tempfile_in(&self.dir).writing(&self.dir)?;
            if !says(&["lock", "outdated", "concurrently"]) {
                return Err(output.error());
            }
            if started.elapsed() > lock::PATIENCE {
                return Err(Error::Locked(self.dir.join("tables.list.lock")));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Storage for Reftable {
    fn read(&self, name: &[u8]) -> Result<Option<Target>> {
        let mut found = None;
        self.each(name, |listed, target, _| found = found.or((listed == name).then_some(target)))?;
        Ok(found)
    }

    fn symbolic_target(&self, name: &str) -> Result<Option<BString>> {
        let mut found = None;
        self.each(name.as_bytes(), |listed, _, symbolic| {
            if listed == name.as_bytes() && !symbolic.is_empty() {
                found = Some(symbolic.into());
            }
        })?;
        Ok(found)
    }

    /// A linked worktree keeps HEAD in tables of its own, so these answers are not remembered.
    fn head(&self) -> Result<Head> {
        let born = self
            .git
            .command(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"])
            .output()?;
        let (commit, name) = match born.stdout.lines().collect::<Vec<_>>()[..] {
            [hex, name, ..] if born.code == 0 => (parse_oid(self.hash, hex), name.to_vec()),
            _ => (None, self.git.command(["symbolic-ref", "HEAD"]).read()?),
        };
        Ok(Head { branch: name.trim().strip_prefix(b"refs/heads/").map(BString::from), commit })
    }

    fn list(&self, prefix: &str) -> Result<Listing> {
        let mut listing = Listing::new();
        self.each(prefix.as_bytes(), |name, target, _| {
            listing.extend(
                name.strip_prefix(prefix.as_bytes())
                    .map(|name| (name.to_str_lossy().into_owned(), target)),
            );
        })?;
        Ok(listing)
    }

    fn survey(&self, prefix: &str, since: Option<&Mark>) -> Result<(Mark, Moved)> {
        let tables = self.tables()?;
        let moved = match (since, &*self.last_swap.borrow()) {
            (Some(Mark::Reftable(known)), _) if *known == tables => Moved::Only(Vec::new()),
            (Some(Mark::Reftable(known)), Some((before, after, updates)))
                if (before, after) == (known, &tables) =>
            {
                let moved = |update: &Update| {
                    Some((
                        update.name.strip_prefix(prefix)?.into(),
                        Some(Target::Object(update.new)),
                    ))
                };
                Moved::Only(updates.iter().filter_map(moved).collect())
            }
            _ => Moved::Any(self.list(prefix)?),
        };
        Ok((Mark::Reftable(tables), moved))
    }

    fn reflog(&self, name: &[u8]) -> Result<Vec<ReflogEntry>> {
        if self.read(name)?.is_none() {
            return Ok(Vec::new());
        }
        let refs = if self.reads_all_branches.get() { b"--glob=refs/heads/*" } else { name };
        let log = self.ask(&[
            b"log",
            b"-g",
            b"--no-show-signature",
            b"--date=unix",
            b"--format=%gD %gs",
            refs,
            b"--",
        ])?;
        let entries = log.lines().rev().filter_map(|line| {
            let (selector, message) = line.split_once_str(" ")?;
            let seconds = selector
                .strip_prefix(name)?
                .strip_prefix(b"@{")?
                .strip_suffix(b"}")?
                .to_str()
                .ok()?
                .parse()
                .ok()?;
            Some(ReflogEntry {
                seconds,
                millis: None,
                message: message.to_str_lossy().into_owned(),
            })
        });
        Ok(entries.collect())
    }

    fn swap(&self, updates: &[Update]) -> Result<Vec<bool>> {
        let before = self.tables()?;
        if updates.is_empty() || self.transaction(updates)? {
            let after = self.tables()?;
            let is_ours_alone = last_transaction(&before)
                .is_some_and(|last| Some(last + 1) == last_transaction(&after));
            // An update that changes nothing makes no transaction, so the new one would be another's.
            let is_a_change =
                updates.iter().any(|update| update.old != Some(Target::Object(update.new)));
            self.last_swap
                .replace((is_ours_alone && is_a_change).then(|| (before, after, updates.to_vec())));
            return Ok(vec![true; updates.len()]);
        }
        if updates.len() == 1 {
            return Ok(vec![false]);
        }
        let (first, second) = updates.split_at(updates.len() / 2);
        Ok([self.swap(first)?, self.swap(second)?].concat())
    }

    fn expect_many_branches(&self) {
        self.reads_all_branches.set(true);
    }

    fn loose_count(&self, _: &str) -> usize {
        0
    }
}

/// A table is named `0x<first>-0x<last>-<random>.ref`, by the numbers of its transactions.
fn last_transaction(tables: &str) -> Option<u64> {
    u64::from_str_radix(tables.lines().last()?.split('-').nth(1)?.strip_prefix("0x")?, 16).ok()
}
