//! A lead's work: reading changes, approving them, taking them back, and being told what to do.

mod advice;
mod diff;
mod projects;
mod protect;
mod revert;

use serde_json::Value;

use crate::gate::{RULES, add_finding, branch, commit, project_with, row};
use crate::harness::*;
use crate::land::{outcome, pushed, standing, submitted};

const APPROVALS: &str = "git config -f .gitworkit workit.approvals 1";

/// A lead and a teammate. Main has a file `lines`, and requires `code` to be `ok`.
fn pair(env: &TestEnv, script: &str) -> (Dir, Dir) {
    (project_with(env, &format!("{RULES}\nseq 30 > lines\n{script}")), env.clone("mate"))
}

fn catch_up(clone: &Dir) {
    clone.sh("git pull -qp --ff-only; git workit sync");
}

/// Hands in what `script` does, on top of what the branch has.
fn push_more(dir: &Dir, script: &str) {
    commit(dir, script);
    dir.sh("git workit check; git workit submit --push");
}

fn reasons(dir: &Dir) -> Vec<String> {
    let tell = |it: &Value| format!("{} {}", text(&it["reason"]), text(&it["task"]["title"]));
    items(&dir.json("inbox")["items"]).iter().map(tell).collect()
}
