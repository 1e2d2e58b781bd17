//! A finding follows the code that it is about: into a copy of its branch, a squash or a cherry-pick.

use std::collections::{BTreeSet, HashMap};

use crate::Result;
use crate::git::refs::ReflogEntry;
use crate::git::{BString, Node};
use crate::model::finding::Finding;
use crate::model::{CommitId, Record};
use crate::review::history::{Edits, History, Line, Version};
use crate::review::place::Place;
use crate::review::traces::Traces;
use crate::store::LoadedTask;
use crate::store::index::{Index, Link};

/// The tasks that have an open finding on some commit, or had one when they were deleted.
pub fn tasks_with_findings(index: &Index) -> Result<Vec<LoadedTask>> {
    index
        .linked_tasks(Link::OpenFinding, "")?
        .into_iter()
        .map(|task| index.load_remains(task))
        .collect()
}

/// The commits that a task's open findings are about. The first release recorded none, so the last
/// one that was tested stands in.
pub fn faulted_commits(record: &Record) -> BTreeSet<&CommitId> {
    let deleted = record.deleted_findings.iter().flat_map(|work| &work.commits);
    let found = record
        .open_findings()
        .filter_map(|finding| finding.commit.as_ref().or(record.last_commit()));
    let redacted = record.commits().into_iter().filter(|_| !record.redacted_findings.is_empty());
    deleted.chain(found).chain(redacted).collect()
}

/// The files that the open findings are about, if each names one of `edits`. Else none.
fn named_files<'a>(record: &'a Record, edits: &Edits) -> BTreeSet<&'a [u8]> {
    let file = |finding: &'a Finding| {
        finding.file.as_deref().map(str::as_bytes).filter(|&file| edits.contains_key(file))
    };
    let files: Option<_> = record.open_findings().map(file).collect();
    files.filter(|_| record.redacted_findings.is_empty()).unwrap_or_default()
}

/// Unlanded commits that have an open finding.
pub struct Faulted<'a> {
    history: &'a History<'a>,
    changes: Vec<(&'a LoadedTask, Node, Edits)>,
}

impl<'a> Faulted<'a> {
    pub fn new(history: &'a History<'a>, tasks: &'a [LoadedTask]) -> Result<Self> {
        let (mut owners, mut pairs) = (Vec::new(), Vec::new());
        for task in tasks {
            let commits =
                faulted_commits(&task.state.record).into_iter().filter_map(|it| history.find(it));
            for commit in commits.filter(|&commit| !history.is_in_either_main(commit)) {
                if let Some(fork) = history.fork(commit, &[])? {
                    owners.push((task, commit));
                    pairs.push((fork, commit));
                }
            }
        }
        let changes = owners.into_iter().zip(history.edits(&pairs)?);
        let changes =
            changes.map(|((task, commit), edits)| (task, commit, edits.unwrap_or_default()));
        Ok(Self { history, changes: changes.collect() })
    }

    /// The tasks whose faulted code is in `line`. `reflog` is that of its branch.
    pub fn carried_by(
        &self,
        line: &Line,
        place: &Place,
        reflog: &[ReflogEntry],
    ) -> Result<Vec<&'a LoadedTask>> {
        let foreign: Vec<_> =
            self.changes.iter().filter(|(task, ..)| !place.has(task.id)).collect();
        if foreign.is_empty() || line.own.is_empty() {
            return Ok(Vec::new());
        }
        let Some(fork) = self.history.fork(line.head, &[])? else { return Ok(Vec::new()) };
        let versions = self.versions_in(line, fork)?;
        let mut carried = Vec::new();
        for &(task, commit, ref edits) in foreign {
            let shares_a_file = edits.keys().any(|path| versions.contains_key(path));
            if line.own.contains(&commit)
                || shares_a_file
                    && self.is_copied(
                        task,
                        commit,
                        &Holder { line, fork, place, reflog, versions: &versions },
                    )?
            {
                carried.push(task);
            }
        }
        Ok(carried)
    }

    /// Every version that the line's commits gave each file, of the files that it still changes.
    fn versions_in(&self, line: &Line, fork: Node) -> Result<Versions> {
        let history = self.history;
        let step = |&commit: &Node| {
            let mut parents = history.topology.parents(commit);
            (parents.len() == 1).then(|| Some((parents.next()?, commit)))?
        };
        let pairs: Vec<_> =
            [(fork, line.head)].into_iter().chain(line.own.iter().filter_map(step)).collect();
        let mut all = history.edits(&pairs)?.into_iter().map(Result::unwrap_or_default);
        let whole = all.next().unwrap_or_default();
        let mut versions: Versions =
            whole.into_iter().map(|(path, entry)| (path, vec![entry])).collect();
        for (path, entry) in all.flatten() {
            versions.entry(path).and_modify(|known| known.push(entry));
        }
        Ok(versions)
    }

    fn is_copied(&self, task: &LoadedTask, commit: Node, holder: &Holder) -> Result<bool> {
        let history = self.history;
        // If the faulted work builds on the holder, only what it adds is its own.
        let mut beneath = vec![holder.line.head];
        let began = task.state.record.trail.stays.values().map(|stay| stay.began).min();
        for visit in &holder.place.visits {
            if visit.stay.as_ref().is_some_and(|stay| Some(stay.began) < began) {
                let commits = visit.task.state.record.commits();
                beneath.extend(commits.into_iter().filter_map(|it| history.find(it)));
            }
        }
        let Some(fork) = history.fork(commit, &beneath)? else { return Ok(false) };
        let edits = history.edits(&[(fork, commit)])?.remove(0).unwrap_or_default();
        let named = named_files(&task.state.record, &edits);
        let mut shared = edits
            .iter()
            .filter(|(path, _)| named.is_empty() || named.contains(&path[..]))
            .filter_map(|(path, entry)| Some((holder.versions.get(path)?, entry)))
            .peekable();
        if shared.peek().is_none() {
            return Ok(false);
        }
        if shared.any(|(versions, entry)| versions.contains(entry))
            || self.is_mostly_in((fork, commit), (holder.fork, holder.line.head))?
        {
            return Ok(true);
        }
        let authorships = |line: &Line, not: &Line| -> Result<BTreeSet<(BString, String)>> {
            line.own
                .difference(&not.own)
                .map(|&node| Ok(history.commit(node)?.authorship()))
                .collect()
        };
        let (faulted, below) = (history.line(commit), history.line(fork));
        let mut copies = authorships(holder.line, &below)?;
        // Two agents of one person can commit in the same second, with the same subject.
        for made_here in holder.reflog.iter().filter_map(ReflogEntry::first_commit) {
            if let Ok(commit) = history.view.commit(made_here) {
                copies.remove(&commit.authorship());
            }
        }
        Ok(!copies.is_disjoint(&authorships(&faulted, &below)?))
    }

    /// Whether one change has most of the lines of another, as after an edit and a squash.
    fn is_mostly_in(&self, faulted: (Node, Node), holder: (Node, Node)) -> Result<bool> {
        let history = self.history;
        let ids = [faulted.0, faulted.1, holder.0, holder.1].map(|it| history.topology.id(it));
        let mut answers = history.memo.recall("copied lines", &[ids], |_| {
            let edits = history.edits(&[faulted, holder])?;
            let edits: Vec<_> = edits.into_iter().map(Result::unwrap_or_default).collect();
            let mut ours = Traces::new(history.view, history.commit(faulted.0)?.tree, &edits[0]);
            let mut theirs = Traces::new(history.view, history.commit(holder.0)?.tree, &edits[1]);
            Ok(vec![ours.is_mostly_in(&mut theirs).map_err(|error| error.to_string())])
        })?;
        // Only a file that is too large to be code cannot be read.
        Ok(answers.remove(0).unwrap_or(false))
    }
}

type Versions = HashMap<Vec<u8>, Vec<Version>>;

/// A branch that may hold a copy of faulted code.
struct Holder<'a> {
    line: &'a Line,
    /// Where it left main.
    fork: Node,
    place: &'a Place,
    reflog: &'a [ReflogEntry],
    versions: &'a Versions,
}
