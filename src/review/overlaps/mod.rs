//! Which rows touch the same files, and which of those would conflict.

mod footprint;
mod meeting;
mod specs;

use std::collections::{BTreeMap, BTreeSet};

use footprint::Footprint;
use meeting::{Comparer, Meeting, Question};
use serde::Serialize;
pub use specs::SharedRequirement;

use super::BranchReview;
use super::deltas::row_name;
use super::history::History;
use super::trials::Trials;
use crate::Result;
use crate::git::{Node, Trial};
use crate::model::notice::Notice;
use crate::model::{GitPath, lossless};

/// Another row that touches some of the same paths or specs, committed or not.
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
    /// The requirements of those specs that both change.
    pub requirements: Vec<SharedRequirement>,
    /// All the files that both change, other than in commits that they share.
    #[serde(flatten, serialize_with = "lossless::files")]
    pub files: Vec<GitPath>,
    /// The paths at which their commits would conflict.
    #[serde(flatten, serialize_with = "lossless::conflicts")]
    pub conflicts: Vec<GitPath>,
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

/// Sets each row's `overlaps` and `conflicts_with`. A row with no head could not be read.
pub fn find(
    history: &History,
    trials: &Trials,
    rows: &mut [BranchReview],
    heads: &[Option<Node>],
) -> Result<()> {
    let footprint =
        |(row, head): (_, &Option<Node>)| Footprint::of(history, row, (*head)?).transpose();
    let footprints = rows.iter().zip(heads).filter_map(footprint).collect::<Result<Vec<_>>>()?;
    let (mut meetings, mut comparer) = (Vec::new(), Comparer::new(history)?);
    for (n, one) in footprints.iter().enumerate() {
        for other in &footprints[n + 1..] {
            meetings.extend(comparer.meet(one, other)?);
        }
    }
    for (meeting, results) in meetings.iter().zip(try_all(trials, &meetings)?) {
        let [one, other] = meeting.rows;
        // The other row tells of a conflict with the local main: by an obstacle, or a notice.
        let results =
            if rows[one].is_main() || rows[other].is_main() { Vec::new() } else { results };
        tell(rows, [one, other], meeting, &results);
        tell(rows, [other, one], meeting, &results);
    }
    Ok(())
}

/// For each meeting, the trials that answer its question.
fn try_all(trials: &Trials, meetings: &[Meeting]) -> Result<Vec<Vec<Trial>>> {
    let (mut heads, mut files) = (Vec::new(), BTreeSet::new());
    for meeting in meetings {
        match &meeting.question {
            Question::OnTarget(pair) => heads.push(*pair),
            Question::InFiles(versions) => files.extend(versions),
        }
    }
    let files = Vec::from_iter(files);
    let mut of_heads = trials.merge_on_target(&heads)?.into_iter();
    let of_files: BTreeMap<_, _> = files.iter().copied().zip(trials.merge_files(&files)?).collect();
    let results = |meeting: &Meeting| match &meeting.question {
        Question::OnTarget(_) => Vec::from_iter(of_heads.next()),
        Question::InFiles(versions) => versions.iter().map(|it| of_files[it].clone()).collect(),
    };
    Ok(meetings.iter().map(results).collect())
}

fn tell(
    rows: &mut [BranchReview],
    [ours, theirs]: [usize; 2],
    Meeting { files, specs: shared, .. }: &Meeting,
    results: &[Trial],
) {
    let (name, branch, path) =
        (rows[theirs].name(), rows[theirs].branch.clone(), rows[theirs].path.clone());
    let (row, mut conflicts) = (&mut rows[ours], BTreeSet::new());
    for result in results {
        if let Trial::Conflict(paths) = result {
            conflicts.extend(paths.iter().map(|path| GitPath::new(path)));
        }
    }
    let has_conflict = results.iter().any(|result| matches!(result, Trial::Conflict(_)));
    if has_conflict {
        row.conflicts_with.push(name);
    } else if results.contains(&Trial::Failed) {
        row.notices.push(Notice::Untried { branch: name });
    }
    if files.is_empty() && shared.is_empty() && !has_conflict {
        return;
    }
    let nodes =
        row.ops.iter().flat_map(|op| op.from.iter().chain([&op.path]).map(|path| (path, &op.node)));
    let nodes: BTreeMap<_, _> = nodes.collect();
    let mut specs: BTreeSet<_> = files.iter().filter_map(|path| nodes.get(path).copied()).collect();
    let mut requirements = BTreeSet::new();
    for op in &row.ops {
        let Some(names) = op.units().find_map(|unit| shared.get(unit)) else { continue };
        specs.insert(&op.node);
        let requirement =
            |name: &String| SharedRequirement { spec: op.node.clone(), name: name.clone() };
        requirements.extend(names.iter().map(requirement));
    }
    let (specs, files) = (specs.into_iter().cloned().collect(), files.clone());
    let requirements = requirements.into_iter().collect();
    let conflicts = conflicts.into_iter().collect();
    row.overlaps.push(Overlap { branch, path, specs, requirements, files, conflicts, row: theirs });
}
