//! Nothing acknowledged is lost, erasure sticks, and sync works on real hosts.

mod archive;
mod branch;
mod erasure;
mod hosts;
mod layouts;
mod servers;
mod simulator;
mod validation;

use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::*;
use crate::sync::counts;

const NAMESPACE: &str = "refs/workit/tasks/*:refs/workit/tasks/*";

/// Makes many tasks with one process.
fn add_many(repo: &Dir, count: usize) -> Vec<String> {
    let tasks: Vec<_> = (0..count).map(|_| uuid::Uuid::new_v4().to_string()).collect();
    let commit = |task: &String| {
        let event = json!({ "v": 1, "id": uuid::Uuid::new_v4(), "task": task, "at": 1, "kind": "opened", "data": { "title": task } });
        format!(
            "commit refs/workit/tasks/{task}\ncommitter T <t@example.com> 0 +0000\ndata <<END\nopened\n\n{event}\nEND\n"
        )
    };
    let stream: String = tasks.iter().map(commit).collect();
    repo.exec("git", "fast-import --quiet", stream.as_bytes()).ok();
    tasks
}

/// Runs a sync that must fail in part, for its counts and the reason of each task set aside.
#[track_caller]
fn partly(repo: &Dir, line: &str) -> ([u64; 3], BTreeMap<String, String>) {
    let output = repo.run(&format!("--json {line}"));
    output.error(1, "partial");
    let report = output.json();
    let tasks = column(&report["rejected"], "task");
    (counts(&report), tasks.into_iter().zip(column(&report["rejected"], "reason")).collect())
}

/// A task that both clones and the remote hold.
fn shared(a: &Dir, b: &Dir) -> String {
    let id = a.id("add shared");
    sync_each([a, b]);
    id
}

const ARCHIVE: &str = "archive --older-than 0s";

fn closed(repo: &Dir, title: &str) -> String {
    let id = repo.id(&format!("add {title}"));
    repo.json(&format!("note {title}-secret -t {id}"));
    repo.json(&format!("close {id}"));
    id
}

fn task_refs(repo: &Dir) -> std::collections::BTreeSet<String> {
    set(repo.git("for-each-ref --format=%(refname:lstrip=3) refs/workit/tasks").lines())
}

/// Whether any ref leads to a commit with this text.
fn reaches(repo: &Dir, text: &str) -> bool {
    repo.git("log --all --format=%B").contains(text)
}

/// Both clones write to one task, and end with both writes.
#[track_caller]
fn exchange(a: &Dir, b: &Dir) -> String {
    let id = shared(a, b);
    a.json(&format!("note a -t {id}"));
    b.json(&format!("note b -t {id}"));
    sync_each([a, b, a]);
    assert_eq!(a.tips(), b.tips());
    assert_eq!(a.notes(&id), ["a", "b"]);
    id
}

/// The id of the note with this text.
#[track_caller]
fn note_id(repo: &Dir, task: &str, note: &str) -> String {
    text(&repo.events(task).iter().find(|event| event["data"]["text"] == note).unwrap()["id"])
}

/// Whether any of our local files holds `text`.
fn files_hold(repo: &Dir, text: &str) -> bool {
    let dir = repo.git("rev-parse --git-common-dir");
    repo.exec("grep", &format!("-rqa {text} {dir}/workit"), b"").code == 0
}

/// A child git may still be finishing, or have left a lock. Only a person may take that one.
/// Returns how many there were.
pub fn clear_up_after_kill(root: &Dir) -> usize {
    let top = root.path.canonicalize().unwrap();
    wait_until("every child has ended", || !crate::os::is_in_use(&top));
    // A lock of our own has a second link, and must be cleared by the next writer.
    let gits = r"-path '*/reftable/*.lock' -o -links 1 \( -path '*/refs/*.lock' -o -name packed-refs.lock \)";
    root.sh(&format!(r"find . \( {gits} \) -print -delete")).lines().count()
}
