//! The MCP server as hosts use it: left behind on main, and interrupted.

use std::io::{BufRead as _, BufReader, Lines, Write as _};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{claude, hook, project};
use crate::harness::*;

struct Server {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Server {
    fn start(dir: &Dir) -> Self {
        let mut child = dir.command(BINARY, "mcp").stdin(Stdio::piped()).spawn().unwrap();
        let mut server =
            Self { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        let client = json!({ "name": "test", "version": "1" });
        server.send(
            Some(0),
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        server.reply();
        server
    }

    fn send(&mut self, id: Option<u32>, method: &str, params: Value) {
        let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        id.iter().for_each(|&id| message["id"] = id.into());
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn reply(&mut self) -> Value {
        self.replies.next().unwrap().unwrap().parse().unwrap()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.send(Some(1), "tools/call", json!({ "name": name, "arguments": arguments }));
        text(&self.reply()["result"]["content"][0]["text"]).parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

#[test]
fn a_write_never_guesses_between_worktrees() {
    let main = TestEnv::new().repo("repo");
    let work = main.worktree("work");
    let (mains, works) = (main.id("start Main"), work.id("start Work"));
    let note = json!({ "action": "note", "text": "x" });
    let mut server = Server::start(&claude(&main, "s"));
    assert_eq!(server.call("record", json!({ "action": "close" }))["error"]["code"], "ambiguous");
    assert_eq!(
        server.call("record", json!({ "action": "note", "text": "x", "task": mains }))["task"]["id"],
        mains
    );
    hook(&work, "s", "tool", json!({}));
    assert_eq!(server.call("record", note.clone())["task"]["id"], works);
    hook(&main, "s", "tool", json!({ "agent_id": "a" }));
    assert_eq!(server.call("record", note.clone())["error"]["code"], "ambiguous");
    assert_eq!(Server::start(&work).call("record", note)["task"]["id"], works);
}

#[test]
fn the_loop_from_add_to_approve_runs_no_command() {
    let main = project();
    main.git("config workit.worktree.setup 'touch ../ran'");
    main.script(".git/hooks/post-checkout", "touch ../ran");
    let mut server = Server::start(&claude(&main, "s"));
    let first = server.call("record", json!({ "action": "add", "text": "First", "priority": 3 }))["task"]["id"].take();
    let add = json!({ "action": "add", "text": "Second", "priority": 0, "labels": ["x"], "needs": [first] });
    let second = server.call("record", add)["task"].take();
    assert_eq!(
        [&second["priority"], &second["labels"], &second["needs"]],
        [&json!(0), &json!(["x"]), &json!([first])]
    );

    let claimed = server.call("claim", json!({ "worktree": true, "brief": true }));
    let work = main.at(text(&claimed["worktree"]));
    assert_eq!((&claimed["setup"], work.has("../ran")), (&json!(["touch ../ran"]), false));
    server.call("record", json!({ "action": "ask", "text": "Which?" }));
    assert_eq!(server.call("find", json!({ "waiting": true }))["tasks"][0]["id"], first);
    work.commit("done", "");
    work.json("check");
    assert_eq!(server.call("record", json!({ "action": "submit" }))["task"]["stage"], "submitted");
    let approve = json!({ "action": "approve", "task": first });
    assert_eq!(server.call("record", approve.clone())["error"]["code"], "invalid_transition");
    assert_eq!(items(&Server::start(&main).call("record", approve)["task"]["approvals"]).len(), 1);
}

#[test]
fn ping_is_answered_during_a_call_and_a_cancelled_write_is_not_made() {
    let repo = TestEnv::new().repo("repo");
    let task = repo.id("start A");
    let mut server = Server::start(&repo);
    let stuck_writer = std::fs::File::open(repo.path.join(".git")).unwrap();
    stuck_writer.lock().unwrap();
    server.send(
        Some(7),
        "tools/call",
        json!({ "name": "record", "arguments": { "action": "note", "text": "cancelled" } }),
    );
    let await_ping = |server: &mut Server| {
        server.send(Some(8), "ping", json!({}));
        assert_eq!(server.reply()["id"], 8);
    };
    await_ping(&mut server);
    server.send(None, "notifications/cancelled", json!({ "requestId": 7 }));
    await_ping(&mut server);
    drop(stuck_writer);
    server.call("record", json!({ "action": "note", "text": "kept" }));
    assert_eq!(repo.notes(&task), ["kept"]);
}
