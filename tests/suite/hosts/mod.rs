//! Working inside agents' hosts.

mod brief;
mod hooks;
mod real;
mod server;
mod sessions;
mod setup;

use serde_json::{Value, json};

use crate::harness::*;

/// A repository whose main requires a check that passes once there is a file `done`.
fn project() -> Dir {
    let repo = TestEnv::new().repo("repo");
    repo.commit(
        ".gitworkit",
        "[workit]\nrequire = tests\n[workit \"check\"]\ntests = test -f done\n",
    );
    repo
}

/// The shell of one of Claude Code's sessions.
fn claude(dir: &Dir, session: &str) -> Dir {
    dir.with("CLAUDE_CODE_SESSION_ID", session)
}

/// Runs a hook as Claude Code would.
#[track_caller]
fn hook(dir: &Dir, session: &str, event: &str, mut input: Value) -> String {
    (input["cwd"], input["session_id"]) = (json!(dir.path), json!(session));
    let output = claude(dir, session).feed(&format!("hook {event}"), input.to_string().as_bytes());
    assert_eq!(output.stderr, "");
    output.ok()
}

/// Why each waiting task waits.
fn waiting(dir: &Dir) -> Vec<String> {
    column(&dir.json("list --waiting")["tasks"], "waiting")
}
