//! Checks every log, ref, lock and cache, and mends what can be mended without losing an event.

mod archive;
mod logs;
mod recovery;
mod surroundings;

use recovery::Recovery;
use serde::Serialize;

use super::{Store, index, ref_name};
use crate::Result;
use crate::git::refs::RefTarget;
use crate::model::{TaskId, display_as_json};
use crate::os::{self, OrLog as _};

/// What `doctor` found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What is wrong now.
    pub problems: Vec<Problem>,
    /// What was wrong, and has been mended.
    pub fixed: Vec<Problem>,
    /// Choices that weaken a guarantee, and are not faults.
    pub notes: Vec<String>,
}

/// One thing that is wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What sort of thing.
    pub kind: ProblemKind,
    /// The task that it concerns, if one.
    pub task: Option<TaskId>,
    /// What is wrong.
    pub message: String,
    /// What mends it.
    pub fix: String,
    #[serde(skip)]
    repair: Option<Repair>,
}

/// The sorts of problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A log cannot be read, or is past a limit.
    Damaged,
    /// A ref or an object file is empty or garbled.
    BrokenFile,
    /// A newer version wrote to a task.
    UpgradeRequired,
    /// Events are here that no task's ref reaches.
    LostEvents,
    /// Erased text is still in a log.
    UnappliedErasure,
    /// Tasks wait for each other.
    Cycle,
    /// A lock file has been left behind.
    StaleLock,
    /// The index disagrees with the logs.
    Cache,
    /// A setting is invalid, or lets git destroy tasks.
    Configuration,
}

display_as_json!(ProblemKind);

#[derive(Clone, Debug)]
enum Repair {
    RemoveEmptyFile(std::path::PathBuf),
    RemoveBrokenRef(TaskId),
    RemoveDamagedArchive,
    SettleArchive,
    ClearOwnLocks,
    Recover(Recovery),
    ForgetLost,
    DropIndex,
    UnsetRefspec { remote: String, refspec: String },
}

impl Problem {
    pub(crate) fn of_configuration(message: String, fix: String) -> Self {
        Self::manual(ProblemKind::Configuration, None, message, fix)
    }

    pub(crate) fn manual(
        kind: ProblemKind,
        task: Option<TaskId>,
        message: impl ToString,
        fix: impl ToString,
    ) -> Self {
        Self { kind, task, message: message.to_string(), fix: fix.to_string(), repair: None }
    }

    fn mendable(
        kind: ProblemKind,
        task: Option<TaskId>,
        message: impl ToString,
        repair: Repair,
    ) -> Self {
        Self {
            repair: Some(repair),
            ..Self::manual(kind, task, message, "run `git workit doctor --fix`")
        }
    }
}

pub fn diagnose(store: &Store, fix: bool) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis {
        problems: problems(store)?,
        fixed: Vec::new(),
        notes: surroundings::notes(store),
    };
    // One repair can make another possible: a ref is recovered only once its lock is gone.
    for _ in 0..3 {
        let mendable: Vec<_> = diagnosis
            .problems
            .iter()
            .filter(|problem| fix && problem.repair.is_some())
            .cloned()
            .collect();
        if mendable.is_empty() {
            break;
        }
        repair(store, mendable.iter().flat_map(|problem| &problem.repair))?;
        diagnosis.problems = problems(store)?;
        let is_gone =
            |old: &Problem| diagnosis.problems.iter().all(|problem| problem.message != old.message);
        let fixed: Vec<_> = mendable.into_iter().filter(is_gone).collect();
        diagnosis.fixed.extend(fixed);
    }
    Ok(diagnosis)
}

fn problems(store: &Store) -> Result<Vec<Problem>> {
    let mut problems = surroundings::problems(store)?;
    problems.extend(archive::problems(store)?);
    problems.extend(logs::problems(store)?);
    Ok(problems)
}

fn repair<'a>(store: &Store, repairs: impl Iterator<Item = &'a Repair>) -> Result<()> {
    let writer = store.writer()?;
    let mut recoveries = Vec::new();
    let mut forgets = false;
    for repair in repairs {
        match repair {
            // Each is looked at again, since a sync may have mended it since it was found.
            Repair::RemoveEmptyFile(path) => {
                if path.metadata().is_ok_and(|file| file.len() == 0) {
                    os::remove_if_present(path).or_log("removing an empty file");
                }
            }
            Repair::RemoveBrokenRef(task) => {
                if store.tasks().tip(*task)? == Some(RefTarget::Broken) {
                    let path = store.repo.common_dir.join(ref_name(*task));
                    os::remove_if_present(&path).or_log("removing a broken ref");
                }
            }
            Repair::RemoveDamagedArchive => archive::remove_if_damaged(store)?,
            Repair::SettleArchive => writer.settle_archive()?,
            Repair::ClearOwnLocks => store.tasks().clear_abandoned_locks()?,
            Repair::Recover(recovery) => recoveries.push(recovery),
            Repair::ForgetLost => forgets = true,
            Repair::DropIndex => index::discard(store),
            // One that is set in another file stays, and is reported again.
            Repair::UnsetRefspec { remote, refspec } => {
                store.repo.unset(&format!("remote.{remote}.fetch"), refspec)?;
            }
        }
    }
    let moves =
        recoveries.into_iter().map(|recovery| recovery.stage(store)).collect::<Result<Vec<_>>>()?;
    writer.advance(&moves)?;
    if forgets {
        store.lost_events().forget();
    }
    Ok(())
}
