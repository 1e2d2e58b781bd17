//! The review of a branch: how far it is from main, whether it merges, and whom it runs into.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::deltas::{Delta, Deltas, Op, row_name, spec_changes};
use super::roster::{Member, Roster};
use super::{ContentSource, FreshnessChecker};
use crate::git::diff_tree::{self, Change};
use crate::git::{self, Oid, Scanner, Scratch, Topology, Trial, View, parse_oid, trial_merges};
use crate::model::lifecycle::Unmet;
use crate::model::{GitPath, Record, Task, display_as_json, lossless};
use crate::store::Store;
use crate::{Result, os};

/// The review of every row.
pub type Review = Deltas<BranchReview>;

/// The review of one worktree or revision. It dereferences to its [`Delta`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BranchReview {
    /// Where it is, and what it changes in the specs.
    #[serde(flatten)]
    pub delta: Delta,
    /// Its current task, else the one that left it last, by a close or a lapsed claim. The evidence
    /// is judged against this row.
    pub task: Option<Task>,
    /// How many commits it has that main has not.
    pub ahead: Option<u64>,
    /// How many main has that it has not.
    pub behind: Option<u64>,
    /// What its commits change since the merge base.
    pub files: Vec<ChangedFile>,
    /// The files on its disk that differ from its head.
    #[serde(flatten, serialize_with = "lossless::uncommitted")]
    pub uncommitted: Vec<GitPath>,
    /// Whether its head merges into main.
    pub merge: Merge,
    /// Whether main lacks its commits but has all that they change, as after a squash or a rebase.
    pub landed: bool,
    /// The paths that would conflict.
    #[serde(flatten, serialize_with = "lossless::conflicts")]
    pub conflicts: Vec<GitPath>,
    /// The other rows that touch the same specs or files.
    pub overlaps: Vec<Overlap>,
    /// Its position in the whole review, as [`Overlap::row`] gives it.
    #[serde(skip)]
    pub row: usize,
}

/// One file that a branch changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// What happened to it.
    pub status: Op,
    /// Its path: the new one, if it moved.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: GitPath,
    /// Where it moved from.
    #[serde(flatten, serialize_with = "lossless::from")]
    pub from: Option<GitPath>,
    /// Lines added, unless it is binary.
    pub added: Option<u64>,
    /// Lines removed, likewise.
    pub removed: Option<u64>,
}

/// The result of a trial merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Merge {
    /// It merges.
    Clean,
    /// It does not.
    Conflict,
    /// Git could not tell.
    Unknown,
}

display_as_json!(Merge);

/// Another row that touches some of the same paths, committed or not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overlap {
    /// That row's branch.
    pub branch: Option<String>,
    /// That row's worktree.
    #[serde(flatten, serialize_with = "lossless::path")]
    pub path: Option<GitPath>,
    /// The nodes of the specs that both change.
    pub specs: Vec<String>,
    /// All the files that both change.
    #[serde(flatten, serialize_with = "lossless::files")]
    pub files: Vec<GitPath>,
    /// That row's position in the review.
    #[serde(skip)]
    pub row: usize,
}

impl Overlap {
    /// What to call that row: its branch, else its folder.
    pub fn name(&self) -> String {
        row_name(self.branch.as_ref(), self.path.as_ref())
    }
}

impl std::ops::Deref for BranchReview {
    type Target = Delta;

    fn deref(&self) -> &Delta {
        &self.delta
    }
}

impl BranchReview {
    /// The unmet requirements and open findings of its task.
    pub fn objections(&self) -> impl Iterator<Item = &Unmet> {
        self.task
            .iter()
            .flat_map(|task| &task.unmet)
            .filter(|unmet| !matches!(unmet, Unmet::Child { .. }))
    }

    /// Whether it has a conflict, an unmet requirement or an open finding.
    pub fn is_blocked(&self) -> bool {
        self.merge == Merge::Conflict || self.objections().next().is_some()
    }

    fn touched(&self) -> BTreeSet<&GitPath> {
        let files = self
            .files
            .iter()
            .filter(|_| !self.landed)
            .flat_map(|file| file.from.iter().chain([&file.path]));
        files.chain(&self.uncommitted).collect()
    }
}

/// Reviews the roster's members. `records` holds each one's task, whose evidence is judged in
/// place; the rows come back with no task.
pub fn review(
    store: &Store,
    view: View,
    mut roster: Roster,
    records: &mut [Option<&mut Record>],
) -> Result<Review> {
    let tested = records
        .iter()
        .flatten()
        .flat_map(|record| &record.evidence)
        .filter_map(|evidence| evidence.head.as_ref());
    let tested: BTreeSet<_> =
        tested.filter_map(|head| parse_oid(store.repo().hash(), head.as_str())).collect();
    let topology = roster.find_bases(store, view, tested)?;
    let scratch = store.repo().scratch()?;
    let Deltas { main, main_name, interpretation, worktrees } =
        spec_changes(store, view, &roster, &scratch)?;

    let distance = |member: &Member| {
        let head = member.head.filter(|_| member.base.is_ok())?;
        Some(topology.ahead_behind(topology.node(head).ok()?, topology.node(roster.main).ok()?))
    };
    let distances: Vec<_> = roster.members.iter().map(distance).collect();
    let trials = trials(&scratch, &roster, &distances)?;
    let main_tree = view.commit(roster.main)?.tree;
    let files = changed_files(view, &scratch, &roster, &topology)?;
    let uncommitted = inspect(view, &store.repo().scanner()?, &topology, &roster, records);

    let mut rows = Vec::new();
    for ((((mut delta, distance), trial), files), uncommitted) in
        worktrees.into_iter().zip(distances).zip(trials).zip(files).zip(uncommitted)
    {
        delta.error =
            delta.error.or(files.as_ref().err().cloned()).or(uncommitted.as_ref().err().cloned());
        let (ahead, behind) = distance.unzip();
        let (files, uncommitted) = (files.unwrap_or_default(), uncommitted.unwrap_or_default());
        let landed =
            !files.is_empty() && matches!(trial, Some(Trial::Clean(tree)) if tree == main_tree);
        let (merge, conflicts) = match (trial, distance) {
            (Some(Trial::Conflict(paths)), _) => {
                (Merge::Conflict, paths.iter().map(|path| GitPath::new(path)).collect())
            }
            (Some(Trial::Failed), _) | (_, None) => (Merge::Unknown, Vec::new()),
            _ => (Merge::Clean, Vec::new()),
        };
        rows.push(BranchReview {
            delta,
            task: None,
            ahead,
            behind,
            files,
            uncommitted,
            merge,
            landed,
            conflicts,
            overlaps: Vec::new(),
            row: rows.len(),
        });
    }
    let overlaps = overlaps(&rows);
    rows.iter_mut().zip(overlaps).for_each(|(row, overlaps)| row.overlaps = overlaps);
    Ok(Deltas { main, main_name, interpretation, worktrees: rows })
}

/// A trial merge for each member that has forked from main.
fn trials(
    scratch: &Scratch,
    roster: &Roster,
    distances: &[Option<(u64, u64)>],
) -> Result<Vec<Option<Trial>>> {
    let fork = |(member, distance): (&Member, &Option<(u64, u64)>)| {
        distance
            .filter(|&(ahead, behind)| ahead > 0 && behind > 0)
            .and(Some((roster.main, member.head?)))
    };
    let forks: Vec<_> = roster.members.iter().zip(distances).map(fork).collect();
    let pairs: Vec<_> = forks.iter().flatten().copied().collect();
    let mut trials = trial_merges(&scratch.git, &pairs)?.into_iter();
    Ok(forks.iter().map(|fork| fork.and_then(|_| trials.next())).collect())
}

fn changed_files(
    view: View,
    scratch: &Scratch,
    roster: &Roster,
    topology: &Topology,
) -> Result<Vec<Result<Vec<ChangedFile>, String>>> {
    let pair = |member: &Member| {
        let (mut base, head) = (member.base.clone()?, member.head.ok_or_else(String::new)?);
        let mut trees = || {
            // The base of a merge that is not committed yet is not the base of the head.
            if member.is_merging(head.kind()) {
                let own = topology.merge_base(
                    view,
                    topology.node(roster.main)?,
                    &[topology.node(head)?],
                )?;
                base = own.map_or(base, |own| topology.id(own));
            }
            Ok((view.commit(base)?.tree, view.commit(head)?.tree))
        };
        trees().map_err(|error: git::Error| error.to_string())
    };
    let pairs: Vec<_> = roster.members.iter().map(pair).collect();
    let diffs =
        diff_tree::diff(&scratch.reader, pairs.iter().flatten().copied(), &["--numstat", "-M"])?;
    let file = |change: &Change| {
        let (path, from) =
            (GitPath::new(&change.path), change.from.as_ref().map(|from| GitPath::new(from)));
        let (added, removed) = change.lines.unzip();
        ChangedFile { status: Op::of(change), path, from, added, removed }
    };
    let files = |pair: Result<_, String>| {
        Ok(diffs[&pair?].as_ref().map_err(String::clone)?.iter().map(file).collect())
    };
    Ok(pairs.into_iter().map(files).collect())
}

/// Judges each member's evidence and lists its uncommitted files, from one reading of its disk.
fn inspect(
    view: View,
    scanner: &Scanner,
    topology: &Topology,
    roster: &Roster,
    records: &mut [Option<&mut Record>],
) -> Vec<Result<Vec<GitPath>, String>> {
    let unseen = |tested: Oid, head: Oid| {
        Some(topology.ahead_behind(topology.node(head).ok()?, topology.node(tested).ok()?).0)
    };
    let jobs: Vec<_> =
        roster.members.iter().zip(records.iter().map(|record| record.as_deref())).collect();
    let interpretation = view.interpretation;
    let results = os::map_in_parallel(
        &jobs,
        1,
        || view.objects.clone(),
        |objects, &(member, record)| {
            let checkout = member.checkout().map(|(git_dir, top)| (git_dir.into(), top.into()));
            let has_disk = checkout.is_some();
            let checker = FreshnessChecker::new(
                View::new(objects, interpretation),
                scanner,
                ContentSource { head: member.head, checkout },
            );
            let mut judged = record.filter(|_| has_disk || member.head.is_some()).cloned();
            judged.iter_mut().for_each(|record| checker.set_freshness(record, &unseen));
            let uncommitted = if has_disk && member.base.is_ok() {
                checker.uncommitted(&[])
            } else {
                Ok(Vec::new())
            };
            (
                judged,
                uncommitted
                    .map(|paths| paths.iter().map(|(path, _)| GitPath::new(path)).collect())
                    .map_err(|error| error.to_string()),
            )
        },
    );
    let keep =
        |((judged, uncommitted), record): ((Option<Record>, _), &mut Option<&mut Record>)| {
            if let (Some(judged), Some(record)) = (judged, record) {
                **record = judged;
            }
            uncommitted
        };
    results.into_iter().zip(records).map(keep).collect()
}

fn overlaps(rows: &[BranchReview]) -> Vec<Vec<Overlap>> {
    let touched: Vec<_> = rows.iter().map(BranchReview::touched).collect();
    let of_row = |(n, row): (usize, &BranchReview)| {
        let nodes: BTreeMap<_, _> = row
            .ops
            .iter()
            .flat_map(|op| op.from.iter().chain([&op.path]).map(|path| (path, &op.node)))
            .collect();
        let others = rows.iter().enumerate().filter(|&(other, _)| other != n);
        let overlaps = others.filter_map(|(other, theirs)| {
            let files: Vec<GitPath> =
                touched[n].intersection(&touched[other]).map(|&path| path.clone()).collect();
            let specs: BTreeSet<_> =
                files.iter().filter_map(|path| nodes.get(path)).map(|&node| node.clone()).collect();
            let (branch, path) = (theirs.branch.clone(), theirs.path.clone());
            (!files.is_empty()).then(|| Overlap {
                branch,
                path,
                specs: specs.into_iter().collect(),
                files,
                row: other,
            })
        });
        overlaps.collect()
    };
    rows.iter().enumerate().map(of_row).collect()
}
