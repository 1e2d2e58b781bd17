//! The tasks that a branch answers for, and what they ask of it.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::model::evidence::Dropped;
use crate::model::finding::Resolution;
use crate::model::lifecycle::{Closure, Outcome, Unmet};
use crate::model::notice::Notice;
use crate::model::obstacle::Obstacle;
use crate::model::stage::Stage;
use crate::model::{EventId, State, TaskId, Timestamp, Waiting};
use crate::review::history::{History, Line};
use crate::review::place::{Place, Visit};
use crate::review::stacks::Stack;
use crate::store::LoadedTask;
use crate::store::index::{Index, Link};

/// A task that a branch answers for.
pub struct Duty {
    pub visit: Visit,
    /// False if the task had ended or left before any of the branch's commits was made. Only its
    /// open findings still count then, since the work may not have been committed yet.
    pub is_whole: bool,
}

/// How a branch comes to need a check.
#[derive(Clone, Default)]
pub struct Demand {
    pub waived: Option<String>,
    pub dropped: bool,
}

/// The tasks of a row and of its bases, and those whose events name one of its commits.
pub fn gather(
    index: &Index,
    history: &History,
    line: &Line,
    place: &Place,
    stack: &Stack,
) -> Result<Vec<Duty>> {
    let times = line.own.iter().map(|&commit| Ok(history.commit(commit)?.author_time()));
    let oldest_commit = times.collect::<Result<Vec<_>>>()?.into_iter().min();
    let mut duties = BTreeMap::<TaskId, Duty>::new();
    for place in [place].into_iter().chain(stack.bases.iter().map(|base| &base.branch.place)) {
        for visit in &place.visits {
            let is_whole =
                is_whole(history, visit, place.latest == Some(visit.task.id), oldest_commit);
            if duties.get(&visit.task.id).is_none_or(|known| is_whole && !known.is_whole) {
                duties.insert(visit.task.id, Duty { visit: visit.clone(), is_whole });
            }
        }
    }
    for &commit in &line.own {
        for task in index.linked_tasks(Link::Commit, &history.topology.id(commit).to_string())? {
            // What builds on the row may have run a check before it had a commit of its own.
            let is_anothers = stack.others.iter().any(|other| other.place.has(task));
            if !is_anothers && duties.get(&task).is_none_or(|known| !known.is_whole) {
                let task = index.load_outline(task)?;
                let is_whole = task.state.brief.stage != Some(Stage::Landed);
                duties.insert(task.id, Duty { visit: Visit { task, stay: None }, is_whole });
            }
        }
    }
    let mut duties: Vec<_> = duties.into_values().collect();
    duties.sort_by_key(|duty| duty.state().brief.created_at);
    Ok(duties)
}

fn is_whole(history: &History, visit: &Visit, is_latest: bool, oldest_commit: Option<i64>) -> bool {
    let State { brief, record, .. } = &visit.task.state;
    if record.deleted || brief.stage == Some(Stage::Landed) {
        return false;
    }
    let ends = brief
        .closure
        .iter()
        .map(|end| end.at)
        .chain(visit.stay.iter().filter_map(|stay| stay.ended));
    let Some(end) = ends.min().filter(|_| !is_latest) else { return true };
    // A squash gives a branch new dates, which must not rid it of a waiver.
    let is_merged = || {
        let last = record.last_commit().and_then(|commit| history.find(commit));
        last.is_some_and(|commit| history.is_in_either_main(commit))
    };
    let has_waiver = brief.closure.as_ref().is_some_and(|end| !end.waived.is_empty());
    oldest_commit.is_some_and(|oldest| oldest <= end.seconds() || (has_waiver && !is_merged()))
}

fn limited(state: &State) -> Option<&Closure> {
    state.brief.closure.as_deref().filter(|end| end.outcome == Outcome::Limited)
}

/// The open findings of a task that were made no later than `until`, as obstacles.
pub fn findings(task: &LoadedTask, until: Option<Timestamp>) -> Vec<Obstacle> {
    let State { brief, record, .. } = &task.state;
    if record.deleted {
        return Vec::from_iter(
            record.deleted_findings.as_ref().map(|_| Obstacle::Deleted { task: task.id }),
        );
    }
    let waiver = limited(&task.state);
    let waived_ids = waiver.iter().flat_map(|end| &end.waived).filter_map(|unmet| match unmet {
        Unmet::Finding { id } => Some(*id),
        _ => None,
    });
    let waived_ids: BTreeSet<_> = waived_ids.collect();
    let obstacle = |id: EventId, text: &str, file, line| {
        let waived =
            waiver.filter(|_| waived_ids.contains(&id)).and_then(|end| end.summary.clone());
        let is_over = waived.is_some() && brief.stage == Some(Stage::Landed);
        (!is_over).then(|| Obstacle::Finding {
            task: task.id,
            id,
            text: text.into(),
            file,
            line,
            from: None,
            waived,
        })
    };
    let open =
        record.open_findings().filter(|finding| until.is_none_or(|until| finding.at <= until));
    let open = open.filter_map(|it| obstacle(it.id, &it.text, it.file.clone(), it.line));
    let redacted =
        record.redacted_findings.iter().filter_map(|&id| obstacle(id, "(redacted)", None, None));
    open.chain(redacted).collect()
}

impl Duty {
    pub fn state(&self) -> &State {
        &self.visit.task.state
    }

    pub fn add_demands(&self, demands: &mut BTreeMap<String, Demand>) {
        let (record, waiver) = (&self.state().record, limited(self.state()));
        for name in &record.requirements {
            let demand = demands.entry(name.clone()).or_default();
            waiver.iter().for_each(|end| demand.waived = end.summary.clone());
        }
        for (name, how) in &record.dropped {
            if *how == Dropped::Dodged || demands.contains_key(name) {
                demands.entry(name.clone()).or_default().dropped = true;
            }
        }
    }

    /// What the task puts in the way, its checks apart.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let (task, State { brief, record, .. }) = (self.visit.task.id, self.state());
        // Once it has gone on elsewhere without a commit here, new findings are about that work.
        let has_moved = !self.is_whole && brief.bindings().next().is_some();
        let left_at = self.visit.stay.as_ref().and_then(|stay| stay.ended).filter(|_| has_moved);
        let mut obstacles = findings(&self.visit.task, left_at);
        if record.is_abridged || record.needs_newer_reader {
            let why = if record.is_abridged {
                "is too large to read whole"
            } else {
                "needs a newer git workit"
            };
            obstacles.push(Obstacle::Unknown { reason: format!("task {} {why}", task.short()) });
        }
        if !self.is_whole {
            return obstacles;
        }
        let result = brief.turn.as_ref().and_then(|turn| turn.result.as_ref());
        let text = result.map(|result| result.summary.clone()).unwrap_or_default();
        match (&brief.closure, brief.held_up_by()) {
            (Some(end), _) if end.outcome == Outcome::Stopped => {
                obstacles.push(Obstacle::Stopped { task, summary: end.summary.clone() });
            }
            (None, Some(Waiting::Blocked)) => {
                let blockers = brief.progress.blockers.iter().cloned();
                obstacles.extend(blockers.map(|text| Obstacle::Blocked { task, text }));
            }
            (None, Some(Waiting::NeedsInput)) => {
                obstacles.push(Obstacle::NeedsInput { task, text })
            }
            (None, Some(Waiting::TurnFailed)) => {
                obstacles.push(Obstacle::TurnFailed { task, text })
            }
            _ => {}
        }
        if brief.paused && brief.stage == Some(Stage::Submitted) {
            obstacles.push(Obstacle::Paused { task });
        }
        obstacles
    }

    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let (task, record) = (self.visit.task.id, &self.state().record);
        let waiver = limited(self.state()).map(|end| end.summary.clone().unwrap_or_default());
        let dropped =
            record.dropped.keys().map(move |name| Notice::Dropped { task, name: name.clone() });
        let set_aside = record.findings.iter().filter(|finding| {
            finding.resolved_by_author && finding.resolution != Some(Resolution::Fixed)
        });
        let set_aside = set_aside.map(move |finding| {
            let (text, why) = (finding.text.clone(), finding.why.clone().unwrap_or_default());
            Notice::SetAside { task, id: finding.id, text, why }
        });
        waiver
            .map(|summary| Notice::Waived { task, summary })
            .into_iter()
            .chain(dropped)
            .chain(set_aside)
    }
}
