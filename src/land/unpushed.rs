//! What has landed on a local branch, noted until the team's branch has it too.

use serde::{Deserialize, Serialize};

use super::record::{self, Arrival};
use crate::Result;
use crate::git::Oid;
use crate::model::{CommitId, TaskId};
use crate::review::{Branch, BranchReview, Locator};
use crate::store::Main;
use crate::tasks::Tasks;

const FILE: &str = "unpushed";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub branch: String,
    pub onto: String,
    pub task: Option<TaskId>,
    pub head: CommitId,
    /// Where `onto` was before. `None` if somebody made the landing by hand, or has rewritten it.
    pub from: Option<CommitId>,
    pub commit: CommitId,
    /// Whether a person named it, or merged it by hand.
    #[serde(default)]
    pub is_vouched_for: bool,
}

/// The oldest first.
pub fn all(tasks: &Tasks) -> Vec<Landing> {
    serde_json::from_str(&tasks.store.local().read(FILE)).unwrap_or_default()
}

/// The caller holds the lock of landing.
fn write(tasks: &Tasks, all: &[Landing]) {
    tasks.store.local().write(FILE, &serde_json::to_string(all).expect("all keys are strings"));
}

pub fn note(tasks: &Tasks, arrivals: &[Arrival]) {
    let landing = |it: &Arrival| {
        let Arrival { branch, onto, task, landed, local_from: from, was_found, .. } = it.clone();
        let head = landed.head.filter(|_| from.is_some() || was_found)?;
        let is_vouched_for = it.is_vouched_for || was_found;
        Some(Landing { branch, onto, task, head, from, commit: landed.commit, is_vouched_for })
    };
    let mut new = Vec::from_iter(arrivals.iter().filter_map(landing));
    if !new.is_empty() {
        let old = all(tasks);
        new.retain(|it| !old.contains(it));
        write(tasks, &[old, new].concat());
    }
}

pub fn forget(tasks: &Tasks, landings: &[Landing]) {
    write(tasks, &Vec::from_iter(all(tasks).into_iter().filter(|it| !landings.contains(it))));
}

pub fn is_below(tasks: &Tasks, commit: &CommitId, tip: Oid) -> bool {
    tasks.store.commit(commit).is_some_and(|commit| tasks.repo().is_ancestor(commit, tip))
}

/// Those that `tip` does not have. Whatever has a landing has those that it was built on.
pub fn lacking(tasks: &Tasks, landings: &[Landing], tip: Oid) -> Vec<Landing> {
    let chains = landings.chunk_by(|a, b| b.from.as_ref() == Some(&a.commit));
    let has = |it: &Landing| is_below(tasks, &it.commit, tip);
    chains.flat_map(|chain| &chain[chain.partition_point(has)..]).cloned().collect()
}

/// The gate's answer for what each landing has landed, unless its task is gone.
pub fn ask(tasks: &Tasks, main: &Main, landings: &[Landing]) -> Result<Vec<BranchReview>> {
    let (locator, mut ids) = (Locator::new(&tasks.store)?, Vec::new());
    for task in landings.iter().filter_map(|it| it.task) {
        ids.extend((!ids.contains(&task)).then_some(task));
    }
    let branches = tasks.store.index(|index| {
        let mut branches = Vec::new();
        for &task in ids.iter().filter(|&&it| !index.is_deleted(it).unwrap_or(false)) {
            branches.extend(locator.landing_of(index, &index.load_outline(task)?)?);
        }
        Ok(branches)
    })?;
    // This clone may have heard since of a task that such a branch has, or builds on.
    let bare = landings.iter().filter(|it| it.task.is_none());
    let bare = bare.map(|it| Branch::of_revision(&it.branch, tasks.store.commit(&it.head)));
    let as_named = |branch: Branch| {
        let head = branch.head.map(CommitId::new);
        let mut own = landings.iter().filter(|it| Some(&it.head) == head.as_ref());
        Branch { is_vouched_for: own.any(|it| it.is_vouched_for), ..branch }
    };
    tasks.ask_gate_to_record(main, branches.into_iter().chain(bare).map(as_named).collect())
}

impl Landing {
    /// Its own, of the rows that [`ask`] gave.
    pub fn row_in<'a>(&self, rows: &'a [BranchReview]) -> Option<&'a BranchReview> {
        match self.task {
            Some(task) => rows.iter().find(|row| row.task_id() == Some(task)),
            None => rows
                .iter()
                .rfind(|row| row.head.as_ref() == Some(&self.head) && row.name() == self.branch),
        }
    }

    /// Its task, or the one that has turned out to have its commit.
    pub fn task_in(&self, rows: &[BranchReview]) -> Option<TaskId> {
        let found = self.row_in(rows).and_then(|row| row.inner.task.as_ref());
        self.task
            .or(found.filter(|it| it.state.record.commits().contains(&self.head)).map(|it| it.id))
    }
}

/// Forgets what has been pushed, and puts back in the queue what a reset has discarded. Returns a
/// line about each of those.
pub fn reconcile(tasks: &Tasks) -> Result<Vec<String>> {
    let (old, mut kept, mut lines) = (all(tasks), Vec::new(), Vec::new());
    for landings in old.chunk_by(|a, b| a.onto == b.onto) {
        let onto = Some(landings[0].onto.as_str());
        let Ok(local) = tasks.trunk(None, onto) else { continue };
        let unpushed = lacking(tasks, landings, tasks.teams_tip(onto)?);
        let lost = lacking(tasks, &unpushed, local.base);
        for landing in &unpushed {
            if !lost.contains(landing) {
                kept.push(landing.clone());
                continue;
            }
            for row in ask(tasks, &local.main, std::slice::from_ref(landing))? {
                let recorded =
                    row.inner.task.as_ref().and_then(|it| it.state.record.landed.clone());
                if recorded.is_none_or(|it| it.commit != landing.commit) {
                    continue;
                }
                record::take_back(tasks, &row)?;
                match row.inner.landed_at.map(CommitId::new) {
                    Some(commit) => kept.push(Landing { from: None, commit, ..landing.clone() }),
                    None => lines.push(format!(
                        "{} no longer has the landing of {}, so its task is open again",
                        landing.onto, landing.branch
                    )),
                }
            }
        }
    }
    if kept != old {
        write(tasks, &kept);
    }
    Ok(lines)
}
