//! The TypeScript workit: 2.x records, and 3.x and 4.x event logs.

mod record;
mod replay;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::lines::{self, Flaw, parse};
use super::source::SourceTask;
use crate::git::{self, Repo};
use crate::model::TaskId;
use crate::store::task_of;
use crate::{Error, Result};

const STORE_VERSION: u64 = 3;

/// The folders that may hold tasks: `path` itself, or the stores of the checkout at `path`.
fn folders(path: &Path) -> Vec<PathBuf> {
    let is_checkout = path.join(".git").exists();
    let repo = is_checkout
        .then(|| Repo::discover(path, &git::Overrides::default()).ok().flatten())
        .flatten();
    let git_store = repo.map_or_else(|| path.join(".git"), |repo| repo.common_dir).join("workit");
    let is_store = |dir: &PathBuf| {
        dir.join("tasks").is_dir()
            && ["store.json", "workspace.json"].iter().any(|name| dir.join(name).is_file())
    };
    [path.into(), path.join(".workit"), git_store].into_iter().filter(is_store).collect()
}

/// Each task's file: `<id>.json`, or `<id>/events.jsonl`.
fn task_files(folder: &Path) -> Vec<(TaskId, PathBuf)> {
    let entries = fs::read_dir(folder.join("tasks")).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            match name.strip_suffix(".json") {
                Some(id) => Some((task_of(id)?, entry.path())),
                None => task_of(&name)
                    .zip(Some(entry.path().join("events.jsonl")).filter(|log| log.is_file())),
            }
        })
        .collect();
    files.sort();
    files
}

/// The tasks that this checkout's own old stores name. With no store, it costs two failed opens.
pub fn tasks_in(repo: &Repo) -> Vec<TaskId> {
    let folders =
        repo.work_dir.iter().map(|top| top.join(".workit")).chain([repo.common_dir.join("workit")]);
    folders.flat_map(|folder| task_files(&folder)).map(|(task, _)| task).collect()
}

/// Gives each task, or its flaw, to `take`, with the place that it came from.
pub fn read(
    path: &Path,
    mut take: impl FnMut(String, Result<SourceTask, Flaw>) -> Result<()>,
) -> Result<()> {
    let folders = folders(path);
    if folders.is_empty() {
        return Err(Error::invalid(
            format!("there is no workit store at {}", path.display()),
            "give the checkout, its `.workit` folder or its `.git/workit` folder",
        ));
    }
    let (mut stubs, mut tasks) = (None, 0);
    for folder in folders {
        let marker = folder.join("store.json");
        if let Some(version) = read_json(&marker)
            .ok()
            .and_then(|store| store["version"].as_u64())
            .filter(|&version| version > STORE_VERSION)
        {
            return take(
                marker.display().to_string(),
                Err(Flaw::Newer(format!("workit store version {version}"))),
            );
        }
        for (_, file) in task_files(&folder) {
            let (line, task) = if file.ends_with("events.jsonl") {
                replay::read(&folder, &file).map_or_else(
                    |(line, flaw)| (line, Err(flaw)),
                    |history| (1, record::convert(history)),
                )
            } else {
                match read_json(&file) {
                    // What a migration leaves in place of a task holds none.
                    Ok(stub) if stub["store"]["format"] == "workit-store" => {
                        stubs = Some(stub["store"]["path"].to_string());
                        continue;
                    }
                    record => {
                        (1, record.and_then(|record| record::convert(replay::Replayed::of(record))))
                    }
                }
            };
            tasks += 1;
            take(format!("{}:{line}", file.display()), task)?;
        }
    }
    match stubs.filter(|_| tasks == 0) {
        Some(moved_to) => Err(Error::invalid(
            format!("the tasks at {} were moved to {moved_to}", path.display()),
            "import that folder, or the checkout itself",
        )),
        None => Ok(()),
    }
}

fn read_json(path: &Path) -> Result<Value, Flaw> {
    parse(std::str::from_utf8(&lines::decode(&fs::read(path)?))?)
}
