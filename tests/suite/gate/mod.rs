//! From finished work to main: the gate, stages, and what a review says of several branches.

mod approvals;
mod behind;
mod checks;
mod evasion;
mod landing;
mod simulator;
mod stages;
mod tasks;

use serde_json::Value;

use crate::harness::*;

pub const RULES: &str = "git config -f .gitworkit workit.require tests
    git config -f .gitworkit workit.check.tests 'sh test.sh'";
const BREAK: &str = "echo broken > code";
const EXTEND: &str = "echo more >> README";

/// A lead's clone, whose main is pushed and requires `sh test.sh` to pass.
pub fn project(env: &TestEnv) -> Dir {
    project_with(env, RULES)
}

pub fn project_with(env: &TestEnv, rules: &str) -> Dir {
    env.remote();
    let lead = env.clone("lead");
    commit(&lead, &format!("echo 'grep -qx ok code' > test.sh; echo ok > code\n{rules}"));
    lead.git("push -q");
    lead
}

pub fn commit(dir: &Dir, script: &str) {
    dir.sh(&format!("{script}\ngit add -A; git commit -qm change"));
}

/// A worktree that has claimed a task of its name, and committed what `script` does.
pub fn branch(lead: &Dir, name: &str, script: &str) -> Dir {
    let dir = lead.worktree(name);
    dir.json(&format!("claim {}", lead.id(&format!("add {name}"))));
    commit(&dir, script);
    dir
}

/// As [`branch`], with the checks run.
fn checked(lead: &Dir, name: &str, script: &str) -> Dir {
    let dir = branch(lead, name, script);
    dir.json("check");
    dir
}

fn find_row(rows: &Value, name: &str) -> Value {
    items(rows)
        .into_iter()
        .find(|row| row["branch"] == name)
        .unwrap_or_else(|| panic!("no row {name}"))
}

pub fn row(dir: &Dir, name: &str) -> Value {
    find_row(&dir.json("review")["worktrees"], name)
}

/// The state, then each obstacle's kind, or for a check its reason.
pub fn verdict(row: &Value) -> String {
    let kind = |it: Value| text(if it["kind"] == "check" { &it["reason"] } else { &it["kind"] });
    let words =
        [text(&row["state"])].into_iter().chain(items(&row["obstacles"]).into_iter().map(kind));
    words.collect::<Vec<_>>().join(" ")
}

fn notices(row: &Value) -> Vec<String> {
    column(&row["notices"], "kind")
}

/// Whether `review --check` passes the checkout's commit.
#[track_caller]
fn passes(dir: &Dir) -> bool {
    let output = dir.run("review HEAD --check");
    assert!([0, 3].contains(&output.code), "{output:#?}");
    output.code == 0
}

pub fn add_finding(dir: &Dir, arguments: &str) -> String {
    column(&dir.task(&format!("finding add {arguments}"))["findings"], "id").pop().unwrap()
}
