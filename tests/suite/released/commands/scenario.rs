//! What both versions are asked to do. It uses only what was released, so it has no need to grow.

use std::io::{BufRead as _, BufReader, Write as _};

use serde_json::{Value, json};

use super::help::join;
use super::transcript::Transcript;
use crate::deltas::spec;
use crate::harness::*;
use crate::import::{bead, chef, workit_record};

/// Gives a folder in which the version under test runs.
type Version<'a> = &'a dyn Fn(Dir) -> Dir;

pub fn play(run: &mut Transcript, version: Version) {
    let parts: [fn(&mut Transcript, &Dir); 10] =
        [usage, tasks, queue, evidence, records, reviews, imports, upkeep, agents, servers];
    for part in parts {
        let repo = version(TestEnv::new().repo("repo"));
        repo.git("config workit.fsync false");
        part(run, &repo.session("s1").with("WORKIT_HOST", "host").with("WORKIT_AGENT_ID", "agent"));
    }
    let (_, a, b) = TestEnv::new().team();
    remotes(run, &version(a), &version(b));
}

/// A task with two events, so that it has a revision that is out of date.
fn begun(repo: &Dir, how: &str) -> String {
    let task = repo.id(how);
    repo.json(&format!("note begun -t {task}"));
    task
}

fn usage(run: &mut Transcript, repo: &Dir) {
    for command in run.help.0.keys() {
        run.usage(repo, command, &join(command, "--help"));
        run.usage(repo, command, &join("help", command));
    }
    for flag in ["--version", "-V"] {
        assert!(repo.run(flag).ok().contains("workit"));
        run.uses.insert(flag.into());
    }
    run.exits(repo, 2, "list --nonesuch");
    run.exits(repo, 2, "add");
}

fn tasks(run: &mut Transcript, repo: &Dir) {
    run.ok(repo, &["", "status"]);
    run.exits(repo, 1, "show");
    let (epic, need) = (repo.id("add epic"), begun(repo, "add need"));
    let details =
        format!("--body why --label a --priority 1 --scope README --parent {epic} --needs {need}");
    for command in ["add later", "start work"] {
        run.exits(repo, 0, &format!("{command} {details} --event-id {}", uuid::Uuid::new_v4()));
    }
    let task = repo.id("show");
    run.feed(repo, 0, "note -", "from standard input");
    let early = text(&repo.task("show")["revision"]);
    for line in [
        "note half --next more --blocker review",
        "note --unblock",
        "edit --title Work --body how --label b --unlabel a --priority 0 --scope '' --parent ''",
        &format!("dep rm {need}"),
        &format!("dep add {need}"),
        "pause",
        "resume",
        "close --outcome stopped",
        "reopen",
    ] {
        run.write(repo, &task, line);
    }
    run.ok(
        &repo.with("GIT_EDITOR", "sed -i.old s/Work/Edited/"),
        &[
            &format!("edit {task}"),
            &format!("pause {task}"),
            &format!("resume {task}"),
            &format!("status --task {need}"),
            &format!("show {task} --full"),
            &format!("show --task {task} --at {early}"),
            &format!("log {task}"),
            &format!("log --task {task} --limit 2"),
            &format!("close {need}"),
            &format!("reopen {need}"),
        ],
    );
    run.exits(repo, 3, &format!("dep add {task} --task {need}"));
    run.exits(repo, 3, &format!("reopen {need}"));
    run.exits(repo, 2, "add ''");
    run.exits(repo, 2, &format!("add {}", "x".repeat(1001)));
    run.write(repo, &need, "adopt --force");
    run.exits(repo, 3, &format!("adopt {task}"));
    run.write(repo, &task, &format!("redact {} --yes", repo.events(&task)[1]["id"]));
    run.exits(repo, 2, &format!("delete {task}"));
    run.write(repo, &task, "delete --yes");
    run.exits(repo, 1, &format!("show {task}"));
}

fn queue(run: &mut Transcript, repo: &Dir) {
    let epic = repo.id("add 'job epic'");
    let child = begun(repo, &format!("add 'job child' --parent {epic} --label a"));
    let [paused, closed, held] =
        ["paused", "closed", "held"].map(|title| begun(repo, &format!("add 'job {title}'")));
    repo.json(&format!("note stuck --blocker review -t {epic}"));
    repo.json(&format!("pause {paused}"));
    repo.json(&format!("close {closed}"));
    repo.session("s2").json("add 'job of another session'");
    run.write(repo, &held, "claim --ttl 2h");
    for command in ["list", "ready", "search job"] {
        for filter in [
            "",
            "--all",
            "--status open --status active",
            "--status paused --status closed",
            "--label a",
            "--session s2",
            &format!("--parent {epic}"),
            "--mine",
            "--waiting",
            "--limit 0",
        ] {
            run.exits(repo, 0, &join(command, filter));
        }
    }
    run.ok(repo, &["list --limit 1", "status"]);
    let other = repo.worktree("other").session("s2");
    run.exits(&other, 3, &format!("claim {held}"));
    run.exits(&other, 3, &format!("release {held}"));
    run.write(&other, &held, "release --force");
    run.ok(
        &other,
        &[&format!("claim --next --label a --parent {epic}"), &format!("release {child}")],
    );
    run.exits(&other, 1, "claim --next --label nonesuch");
    run.exits(repo, 3, &format!("close {epic}"));
}

fn evidence(run: &mut Transcript, repo: &Dir) {
    let task = begun(repo, "start work");
    repo.write("../report.txt", "attached");
    for line in [
        "require tests",
        "require manual",
        "evidence add --name manual --result failed --summary broken",
        "evidence add --name manual --result passed --summary seen --attach ../report.txt",
        "require manual --drop",
        "check --name tests --scope README --timeout 1m -- echo kept",
    ] {
        run.write(repo, &task, line);
    }
    let kept = repo.task("show")["evidence"][2]["id"].take();
    run.ok(
        repo,
        &[
            &format!("evidence show {kept}"),
            &format!("evidence show {kept} --task {task} --out ../kept"),
        ],
    );
    assert_eq!(repo.read("../kept"), "kept\n");
    let checked = repo.git("rev-parse HEAD");
    repo.commit("README", "changed\n");
    run.exits(repo, 0, "show");
    run.exits(repo, 3, "close");
    run.ok(repo, &[&format!("close --at {checked}"), &format!("reopen {task}")]);
    run.exits(repo, 7, "check --name fails -- sh -c 'exit 7'");
    run.exits(repo, 124, "check --name slow --timeout 50ms -- sleep 60");
    repo.git("config workit.check.lint true");
    repo.json("finding add open");
    run.ok(repo, &["check", "close --outcome limited --summary waived"]);

    run.exits(repo, 0, "lock --wait 1s -- true");
    run.exits(repo, 7, "lock -- sh -c 'exit 7'");
    run.exits(repo, 4, "lock -- env -u WORKIT_LOCK git workit lock -- true");
    run.record("status under a lock", &[repo.run("lock -- git workit status --json").json()]);
}

fn records(run: &mut Transcript, repo: &Dir) {
    let task = begun(repo, "start work");
    let newest = |list: &str| items(&repo.task("show")[list]).pop().unwrap()["id"].take();
    run.write(repo, &task, "decide LRU --why small");
    run.exits(repo, 0, &format!("decide FIFO --revoke {}", newest("decisions")));
    for resolution in ["fixed", "dismissed", "deferred"] {
        run.write(repo, &task, "finding add slow");
        let finding = newest("findings");
        run.write(repo, &task, &format!("finding resolve {finding} --as {resolution} --why so"));
    }
    for status in ["completed", "failed", "needs_input"] {
        let turn = uuid::Uuid::new_v4();
        run.write(repo, &task, &format!("turn start --ref {turn} --request do"));
        run.write(repo, &task, &format!("turn finish --ref {turn} --status {status} --summary so"));
    }
    run.ok(repo, &["turn start --native-id n1", "turn start --native-id n2", "list"]);
    run.exits(repo, 3, "turn finish --ref n1 --status completed --summary late");
}

fn reviews(run: &mut Transcript, repo: &Dir) {
    repo.write(
        "specs/api/spec.md",
        format!("---\ncode: [README, gone, README#part]\n---\n{}", spec("api")),
    );
    repo.write("specs/auth/spec.md", spec("auth"));
    repo.commit("src/old.rs", &spec("old"));
    let ready = repo.worktree("ready");
    ready.git("mv src/old.rs src/new.rs");
    ready.commit("logo.png", "\0binary");
    for line in ["start rename", "require tests", "check --name tests -- true"] {
        ready.json(line);
    }
    repo.worktree("clash").commit("README", "theirs\n");
    repo.worktree("tokens").commit("specs/auth/spec.md", "tokens\n");
    repo.worktree("cookies").write("specs/auth/spec.md", "cookies\n");
    repo.worktree("moves").sh(r"mv specs/api specs/$(printf 'caf\351') || mv specs/api specs/cafe");
    repo.commit("README", "drifted\n");
    run.ok(
        repo,
        &[
            "review",
            "review --worktree tokens",
            "review ready --main main --check",
            "review --format text",
            "review --format markdown",
            "deltas",
            "deltas tokens nonesuch --main main",
            "drift",
            "reach main~ main",
            // The help hides these two.
            "drift --main main",
            "reach main nonesuch --main main",
        ],
    );
    run.feed(repo, 0, "reach --stdin", "main main\nmain clash\n");
    run.exits(repo, 3, "review --check clash");
    run.exits(repo, 3, "drift --check");
    run.exits(repo, 1, "review --main nonesuch");
}

fn imports(run: &mut Transcript, repo: &Dir) {
    let issue = bead("bd-1", json!({ "status": "closed", "created_by": "maker", "extra": 1 }));
    repo.write("../issues.jsonl", format!("{issue}\nnot JSON\n"));
    repo.write("../tasks.jsonl", chef("job", json!({})).to_string());
    let record = workit_record();
    repo.write(".workit/workspace.json", "{}");
    repo.write(&format!(".workit/tasks/{}.json", text(&record["id"])), record.to_string());
    run.exits(repo, 2, "import beads ../issues.jsonl");
    run.ok(
        repo,
        &[
            "status",
            "import beads ../issues.jsonl --skip-invalid --dry-run",
            "import beads ../issues.jsonl --skip-invalid",
            "import taskchef ../tasks.jsonl --project app",
            "import workit .workit",
            "list --all",
            "show bd-1",
        ],
    );
    repo.json("check --name tests -t job -- echo kept");
    run.exits(repo, 0, "export");
    let (plain, export) = (repo.at("../plain"), repo.run("export").ok());
    plain.write("file", "");
    run.exits(&plain, 5, "list");
    run.exits(&plain, 0, "init --standalone");
    run.feed(&plain, 0, "import events -", &export);
    run.exits(&plain, 0, "list --all");
}

fn upkeep(run: &mut Transcript, repo: &Dir) {
    let damaged = repo.id("add damaged");
    run.ok(repo, &["doctor", "doctor --fix", "gc --dry-run", "gc"]);
    let [twin, newer] = [1, 2].map(|n| format!("abcdef00-0000-4000-8000-00000000000{n}"));
    for task in [&twin, &newer] {
        repo.forge_event(task, json!({ "kind": "opened", "data": { "title": "twin" } }));
    }
    run.exits(repo, 2, "show abcdef00");
    repo.forge_event(&newer, json!({ "v": 2, "kind": "note" }));
    run.exits(repo, 1, &format!("note more --task {newer}"));
    repo.forge(&damaged, "no event");
    run.exits(repo, 1, &format!("show {damaged}"));
    run.exits(repo, 1, "doctor");
    run.ok(repo, &["list", "status"]);
}

fn agents(run: &mut Transcript, repo: &Dir) {
    // `setup man` writes beside the program's own folder, so it runs from a copy.
    repo.sh("mkdir ../bin && cp \"$(command -v git-workit)\" ../bin");
    let installed = repo.with_binary(&repo.path.with_file_name("bin/git-workit"));
    for piece in ["claude", "agents-md", "git-hook", "man"] {
        run.ok(&installed, &[&format!("setup {piece}"), &format!("setup {piece} --remove")]);
    }
    run.ok(repo, &["completions bash", "completions zsh", "completions fish"]);
    repo.json("start work");
    let event = json!({ "session_id": "s1", "prompt": "do", "last_assistant_message": "done" });
    for name in ["session-start", "prompt", "stop", "nonesuch"] {
        run.feed(repo, 0, &format!("hook {name}"), &event.to_string());
    }
    run.exits(repo, 0, "show");
}

fn servers(run: &mut Transcript, repo: &Dir) {
    repo.json("start work");
    run.exits(repo, 0, "board --out ../board.html");
    assert!(repo.has("../board.html"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut board = run.spawn(repo, &format!("board --port {port}"));
    let greeting = BufReader::new(board.stdout.take().unwrap()).lines().next();
    board.kill().and_then(|()| board.wait()).unwrap();
    let greeting: Value = greeting.unwrap().unwrap().parse().unwrap();
    assert!(text(&greeting["url"]).contains(&format!("127.0.0.1:{port}")));

    let mut server = run.spawn(repo, "mcp");
    let mut requests = server.stdin.take().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        writeln!(requests, "{request}").unwrap();
        replies.next().unwrap().unwrap().parse::<Value>().unwrap()["result"].take()
    };
    let client = json!({ "name": "test", "version": "1" });
    ask(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    run.record("mcp tools/list", &[ask("tools/list", json!({}))]);
    for (name, arguments) in [
        ("record", json!({ "action": "add", "text": "later" })),
        ("record", json!({ "action": "note", "text": "half", "next": "more" })),
        ("status", json!({})),
        ("find", json!({ "words": "later" })),
        ("claim", json!({ "task": "main" })),
        ("review", json!({})),
    ] {
        let result = ask("tools/call", json!({ "name": name, "arguments": arguments }));
        assert_ne!(result["isError"], true, "{result}");
        run.record(&format!("mcp {name}"), &[text(&result["content"][0]["text"]).parse().unwrap()]);
    }
    drop(requests);
    Output::of(server, "mcp").ok();
}

fn remotes(run: &mut Transcript, a: &Dir, b: &Dir) {
    let (task, doomed) = (begun(a, "add shared"), a.id("add doomed"));
    run.ok(a, &["status", "push --dry-run", "push origin"]);
    run.ok(b, &["fetch --dry-run", "fetch origin"]);
    a.json(&format!("edit {task} --title ours"));
    a.json(&format!("delete {doomed} --yes"));
    b.later(1).json(&format!("edit {task} --title theirs"));
    run.exits(a, 0, "sync");
    run.ok(b, &["sync --dry-run", "sync origin", &format!("show {task}")]);
    run.exits(b, 0, &format!("claim {task} --remote origin"));
    run.exits(a, 3, &format!("claim {task} --remote origin"));
    run.exits(a, 5, "sync ../nonesuch.git");
    b.forge(&task, "no event");
    run.exits(b, 1, "sync");
}
