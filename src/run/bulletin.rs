//! How the runs stand, for other processes to read.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::crew::has_ended;
use super::news::{AgentStatus, RunStatus};
use crate::Result;
use crate::model::Timestamp;
use crate::os::{self, OrLog as _};
use crate::tasks::Tasks;

const FOLDER: &str = "run/status";

#[derive(Serialize, Deserialize)]
struct Posted {
    at: Timestamp,
    status: RunStatus,
}

/// One run's file. It counts while the lock of the same name is held, so a kill leaves no lie.
pub struct Bulletin {
    name: String,
    paths: [PathBuf; 2],
    _lock: File,
    /// Without its times, which a reader counts on by itself.
    last: Option<RunStatus>,
}

/// Its own file, and its lock.
fn paths_of(tasks: &Tasks, name: &str) -> [PathBuf; 2] {
    [FOLDER, "locks"].map(|folder| tasks.store.local().path(&format!("{folder}/{name}")))
}

/// The name of each file, and whether its run still goes on.
fn posted(tasks: &Tasks) -> impl Iterator<Item = (String, bool)> {
    let files = os::entries_of(&tasks.store.local().path(FOLDER));
    let names = files.filter_map(|it| it.file_name().into_string().ok());
    let names = names.filter(|name| name.starts_with("status-"));
    names.map(|name| (name.clone(), tasks.store.locks().is_held(&name)))
}

fn remove(paths: &[PathBuf; 2]) {
    for path in paths {
        os::remove_if_present(path).or_log("removing a run's status");
    }
}

impl Bulletin {
    pub fn begin(tasks: &Tasks) -> Option<Self> {
        posted(tasks)
            .filter(|(_, goes_on)| !goes_on)
            .for_each(|(it, _)| remove(&paths_of(tasks, &it)));
        let name = format!("status-{}", uuid::Uuid::new_v4());
        let _lock = tasks.store.locks().try_take(&name).or_log("posting the run's status")??;
        Some(Self { paths: paths_of(tasks, &name), name, _lock, last: None })
    }

    pub fn post(&mut self, tasks: &Tasks, status: &RunStatus) {
        let mut timeless = status.clone();
        timeless.agents.iter_mut().for_each(|it| it.time = Duration::ZERO);
        if self.last.replace(timeless) != self.last {
            let text = serde_json::to_string(&Posted { at: tasks.now(), status: status.clone() });
            let file = format!("{FOLDER}/{}", self.name);
            tasks.store.local().write(&file, &text.expect("all keys are strings"));
        }
    }
}

impl Drop for Bulletin {
    fn drop(&mut self) {
        remove(&self.paths);
    }
}

/// This clone's runs, and then those of others, as far as their claims tell.
pub fn runs(tasks: &Tasks) -> Result<Vec<RunStatus>> {
    let (now, store) = (tasks.now(), &tasks.store);
    let since = |then: Timestamp| {
        Duration::from_millis(u64::try_from(now.millis() - then.millis()).unwrap_or_default())
    };
    let read = |(name, _): (String, _)| {
        let Posted { at, mut status } =
            serde_json::from_str(&store.local().read(&format!("{FOLDER}/{name}"))).ok()?;
        status.agents.iter_mut().for_each(|it| it.time += since(at));
        Some(status)
    };
    let mut own = Vec::from_iter(posted(tasks).filter(|(_, goes_on)| *goes_on));
    own.sort();
    let mut others = BTreeMap::<String, RunStatus>::new();
    for row in store.index(|index| index.leased(now))? {
        let Some(holder) = row.brief.claim.as_ref().map(|it| &it.holder) else { continue };
        let is_elsewhere = |run: &&str| !has_ended(run) && !store.runs().is_at(row.id);
        let (Some(run), Some(turn)) = (holder.run().filter(is_elsewhere), &row.brief.turn) else {
            continue;
        };
        let status = others.entry(run.into()).or_default();
        status.elsewhere = Some(holder.name.clone());
        status.agents.push(AgentStatus {
            task: row.id,
            title: row.brief.title.clone(),
            step: String::new(),
            time: since(turn.started_at),
            cost_usd: None,
        });
    }
    Ok(own.into_iter().filter_map(read).chain(others.into_values()).collect())
}
