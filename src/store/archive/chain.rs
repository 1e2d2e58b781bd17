//! An archive as commits. Each has the one before it and some tasks' tips as its parents.

use std::ops::RangeInclusive;

use super::{Archive, Table};
use crate::Result;
use crate::git::{self, ByteSlice, Commit, ObjectKind, Objects, Oid, parse_oid};
use crate::model::{Actor, TaskId};
use crate::store::commit::stage_attachments;
use crate::store::{Tips, task_of};

const SUBJECT: &str = "Archive tasks\n";
/// With the commit before, that is 64 parents, which is the most that some hosts take.
const ENTRIES_PER_COMMIT: usize = 63;
/// A commit's time is its generation, which keeps it in 1970. Git walks history from the newest
/// commit, so it never opens one of these.
const GENERATIONS: RangeInclusive<i64> = 1..=365 * 24 * 3600 - 1;

type Entries = Vec<(TaskId, Oid)>;

pub struct Reading {
    pub archive: Archive,
    /// The entries that a later one of the same task has replaced, each with that later tip.
    pub replaced: Vec<(TaskId, Oid, Oid)>,
}

impl Archive {
    /// Reads the chain at `tip`, back to this archive if it builds on that. The logs are not read.
    pub fn read_on(&self, objects: &Objects, tip: Oid) -> git::Result<Reading> {
        if self.tip == Some(tip) {
            return Ok(Reading { archive: self.clone(), replaced: Vec::new() });
        }
        let (mut commits, mut next) = (Vec::new(), Some(tip));
        while let Some(id) = next.filter(|_| next != self.tip) {
            let (previous, entries) =
                parse(objects.hash(), &objects.commit(id)?).ok_or_else(|| {
                    git::Error::BadObject { id, reason: "it is no list of archived tasks".into() }
                })?;
            commits.push(entries);
            next = previous;
        }
        let mut tips = if next.is_some() { self.to_tips() } else { Tips::new() };
        let mut replaced = Vec::new();
        for (task, new) in commits.into_iter().rev().flatten() {
            replaced.extend(tips.insert(task, new).map(|old| (task, old, new)));
        }
        let archive = Self { tip: Some(tip), table: Table::of(&tips).into() };
        Ok(Reading { archive, replaced })
    }

    /// Each restoring begins a new one, so that every clone can tell which archive is the later.
    pub fn generation(&self, objects: &Objects) -> i64 {
        let time = self.tip.and_then(|tip| objects.commit(tip).ok()).map(|commit| commit.time());
        time.filter(|time| GENERATIONS.contains(time)).unwrap_or(*GENERATIONS.start())
    }

    /// Stages a chain that holds exactly `tips`. It builds on this one, unless a task is to go or
    /// the generation is another.
    pub fn stage(
        &self,
        objects: &Objects,
        tips: &Tips,
        author: &Actor,
        generation: i64,
    ) -> Result<Self> {
        let only_adds = generation == self.generation(objects)
            && self.entries().all(|(task, _)| tips.contains_key(&task));
        let is_new = |&(task, tip): &(TaskId, Oid)| !only_adds || self.get(task) != Some(tip);
        let entries: Vec<_> = tips.iter().map(|(&task, &tip)| (task, tip)).filter(is_new).collect();
        let mut groups: Vec<_> = entries.chunks(ENTRIES_PER_COMMIT).collect();
        if groups.is_empty() && !only_adds {
            // A missing ref never means that tasks are gone, so an archive of none is a commit too.
            groups.push(&[]);
        }
        let author = Commit::signature(author.name.as_bytes(), author.email.as_bytes(), generation);
        let mut tip = self.tip.filter(|_| only_adds);
        for group in groups {
            let lines: String = group.iter().map(|(task, tip)| format!("{task} {tip}\n")).collect();
            let commit = Commit {
                tree: stage_attachments(objects, None)?,
                parents: tip.into_iter().chain(group.iter().map(|&(_, tip)| tip)).collect(),
                author: author.clone(),
                committer: author.clone(),
                message: format!("{SUBJECT}\n{lines}").into(),
            };
            tip = Some(objects.stage(ObjectKind::Commit, commit.to_bytes())?);
        }
        Ok(Self { tip, table: Table::of(tips).into() })
    }

    pub fn is_part(commit: &Commit) -> bool {
        commit.tree.is_empty_tree() && commit.message.starts_with(SUBJECT.as_bytes())
    }
}

/// The commit before, and the entries.
fn parse(hash: gix::hash::Kind, commit: &Commit) -> Option<(Option<Oid>, Entries)> {
    let lines = commit.message.to_str().ok().filter(|_| Archive::is_part(commit))?.lines().skip(2);
    let entry = |line: &str| {
        let (task, tip) = line.split_once(' ')?;
        Some((task_of(task)?, parse_oid(hash, tip)?))
    };
    let entries: Vec<_> = lines.map(entry).collect::<Option<_>>()?;
    let (before, tips) = commit.parents.split_at(commit.parents.len().checked_sub(entries.len())?);
    let is_sound = before.len() <= 1 && entries.iter().map(|(_, tip)| tip).eq(tips);
    is_sound.then(|| (before.first().copied(), entries))
}
