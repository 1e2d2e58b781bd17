//! From a submitted branch to main: `land`, worktrees, `prune`, and running each check once.

mod blame;
mod by_hand;
mod earlier;
mod holds;
mod hooks;
mod like_git;
mod links;
mod main_branch;
mod onto;
mod prune;
mod restack;
mod reuse;
mod rules;
mod scratch;
mod simulator;
mod strategies;
mod submissions;
mod worktrees;

use serde_json::Value;

use crate::gate::{RULES, add_finding, branch, commit, project_with, row, verdict};
use crate::harness::*;

/// It fails with a file `bad`, or with both `left` and `right`. `~/during` is run first.
pub const TEST: &str = r#"cat > test.sh <<'END'
test -z "$LENIENT" || exit 0
echo run >> ~/runs
test ! -e ~/during || . ~/during
if test -e bad || { test -e left && test -e right; }; then echo 'The sum is wrong'; exit 1; fi
END"#;

fn project(env: &TestEnv) -> Dir {
    project_and(env, "")
}

fn project_and(env: &TestEnv, script: &str) -> Dir {
    project_with(env, &format!("{RULES}\n{TEST}\nseq 30 > lines\n{script}"))
}

/// A branch that has done what `script` does, run the checks if there are any, and been submitted.
pub fn submitted(lead: &Dir, name: &str, script: &str) -> Dir {
    let dir = branch(lead, name, script);
    dir.run("check");
    dir.json("submit");
    dir
}

/// As [`submitted`], and pushed with its task.
pub fn pushed(clone: &Dir, name: &str, script: &str) -> Dir {
    let dir = branch(clone, name, script);
    dir.sh("git workit check; git workit submit --push");
    dir
}

/// One that has done what `script` does, and was submitted on a pass that `land` will not get.
fn spoiled(lead: &Dir, name: &str, script: &str) -> Dir {
    submitted(&lead.with("LENIENT", 1), name, script).with("LENIENT", "")
}

/// How often the check has run since this was last asked.
pub fn runs(dir: &Dir) -> usize {
    dir.sh("touch ~/runs; wc -l < ~/runs; rm ~/runs").trim().parse().unwrap()
}

/// Has the check run `script` first.
pub fn during_check(dir: &Dir, script: &str) {
    dir.exec("sh", "-c 'cat > ~/during'", script.as_bytes()).ok();
}

/// The answer of a `land`, whose exit code must say whether it refused anything.
#[track_caller]
pub fn land(dir: &Dir, arguments: &str) -> Value {
    let output = dir.run(&format!("land --json {arguments}"));
    let answer = output.json();
    assert!(answer["refused"].is_array(), "{output:#?}");
    assert_eq!(output.code, if answer["refused"][0].is_null() { 0 } else { 3 }, "{output:#?}");
    answer
}

pub fn landed(answer: &Value) -> String {
    column(&answer["landed"], "branch").join(" ")
}

pub fn refusals(answer: &Value) -> String {
    let tell = |it: &Value| {
        format!("{}: {}", text(&it["branch"]), column(&it["obstacles"], "kind").join(" "))
    };
    items(&answer["refused"]).iter().map(tell).collect::<Vec<_>>().join(", ")
}

/// What landed, and what was refused.
#[track_caller]
pub fn outcome(dir: &Dir, arguments: &str) -> [String; 2] {
    let answer = land(dir, arguments);
    [landed(&answer), refusals(&answer)]
}

/// A task's stage, and its outcome if it has one.
pub fn standing(dir: &Dir, name: &str) -> String {
    let task = dir.task(&format!("show {name}"));
    ["stage", "outcome"].iter().filter_map(|&key| task[key].as_str()).collect::<Vec<_>>().join(" ")
}
