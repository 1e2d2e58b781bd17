//! A finding that is fixed still stands against a branch that has the fault and lacks the fix.

use crate::git::Node;
use crate::model::finding::{Finding, Resolution};
use crate::model::obstacle::Obstacle;
use crate::model::{CommitId, Record};
use crate::review::history::{History, Line};
use crate::store::LoadedTask;

/// Whether a task was worked on the branch that is being judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Whose {
    Own,
    Anothers,
}

/// The findings of `task` that are fixed, but not in `line`. `is_unlanded` says whether main has
/// yet to get one of the line's commits.
pub fn unfixed(
    history: &History,
    line: &Line,
    task: &LoadedTask,
    whose: Whose,
    is_unlanded: impl Fn(Node) -> bool,
) -> Vec<Obstacle> {
    let record = &task.state.record;
    let obstacle = |finding: &Finding| {
        let faulted = finding.commit.as_ref()?;
        let fault = history.find_in(line, faulted).filter(|&it| is_unlanded(it))?;
        // Some resolve a finding first, and commit afterwards.
        let last = record.last_sighting().filter(|&(at, _)| at >= finding.at);
        let mut later = finding.resolved_commit.iter().chain(last.map(|(_, commit)| commit));
        let fix = later.find(|&commit| commit != faulted)?;
        let may_be_rewritten = whose == Whose::Own && fault != line.head;
        let has_fix = history.find_in(line, fix).is_some()
            || may_be_rewritten && is_rewritten(history, line, record, finding, fix);
        let (id, text) = (finding.id, finding.text.clone());
        (!has_fix).then(|| Obstacle::Unfixed { task: task.id, id, text, fix: fix.clone() })
    };
    let is_fixed = |it: &&Finding| it.resolution == Some(Resolution::Fixed) && !it.from_landing;
    record.findings.iter().filter(is_fixed).filter_map(obstacle).collect()
}

/// A task's own branch may have amended its fix. A copy of it that is only behind has not.
fn is_rewritten(
    history: &History,
    line: &Line,
    record: &Record,
    finding: &Finding,
    fix: &CommitId,
) -> bool {
    match history.find(fix) {
        Some(fix) => !history.topology.ancestors([fix])[line.head],
        // It was never pushed, so only what the task has recorded since can tell.
        None => record.last_sighting().is_some_and(|(at, commit)| {
            Some(at) >= finding.resolved_at && history.find_in(line, commit).is_some()
        }),
    }
}
