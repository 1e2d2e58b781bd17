//! A program that uses every command and flag of 0.2.0. Its answers are recorded, so it never changes.

use std::io::{BufRead as _, BufReader, Write as _};

use serde_json::{Value, json};

use super::help::join;
use super::transcript::Transcript;
use crate::deltas::spec;
use crate::harness::*;
use crate::import::{bead, chef, workit_record};

pub fn play(run: &mut Transcript) {
    let parts: [fn(&mut Transcript, &Dir); 12] = [
        usage, tasks, queue, plans, evidence, records, reviews, imports, upkeep, archive, agents,
        servers,
    ];
    for part in parts {
        let repo = TestEnv::new().repo("repo");
        repo.git("config workit.fsync false");
        part(run, &repo.session("s1").with("WORKIT_HOST", "host").with("WORKIT_AGENT_ID", "agent"));
    }
    let (_, a, b) = TestEnv::new().team();
    remotes(run, &a, &b);
    landing(run, &TestEnv::new().team().1);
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
    for flag in ["--version", "-V", "-h"] {
        assert!(repo.run(flag).ok().contains("workit"));
        run.uses.insert(flag.into());
    }
    run.exits(repo, 2, "list --nonesuch");
    run.exits(repo, 2, "add");
}

fn tasks(run: &mut Transcript, repo: &Dir) {
    run.ok(repo, &["", "--brief", "status"]);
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

fn plans(run: &mut Transcript, repo: &Dir) {
    repo.write(
        "../tasks.md",
        "# Plan\n- [x] T1 First\n- [ ] T2 Second\n- [ ] T3 Third\n- [ ] T4 Last\n",
    );
    run.exits(repo, 0, "import markdown ../tasks.md");
    for line in ["add later", "start work", "edit T4"] {
        run.exits(
            repo,
            0,
            &format!("{line} --assignee kim --type bug --due 2099-01-01 --defer 3d"),
        );
    }
    run.exits(repo, 0, "edit T2 T3 --assignee me --type docs");
    for command in ["list", "ready", "search t"] {
        for filter in
            ["--under plan", "--assignee me", "--type bug", "--due 2100-01-01", "--deferred"]
        {
            run.exits(repo, 0, &join(command, filter));
        }
    }
    run.ok(repo, &["list --tree", "claim --next --under plan --assignee me --type docs"]);
    let task = begun(repo, "start asking");
    run.write(repo, &task, "ask Why?");
    run.ok(
        repo,
        &[
            "inbox",
            "inbox --limit 1",
            "log --all --since 12h --limit 1",
            "note Because --unblock --brief",
            "list --type docs --brief",
            "show T4 --brief",
            "edit --title slip",
            "undo",
            "close T3 T4 --outcome stopped",
        ],
    );
}

fn landing(run: &mut Transcript, lead: &Dir) {
    lead.commit(
        ".gitworkit",
        "[workit]\nrequire = tests\n[workit \"check\"]\ntests = test ! -e bad\n",
    );
    lead.git("push -q");
    lead.json("add next");
    run.exits(lead, 0, "claim --next --worktree");
    assert!(lead.has("../a.worktrees/next/README"));
    let date = lead.sh("date +@%s");
    let work = |run: &mut Transcript, name: &str, file: &str| {
        run.exits(lead, 0, &format!("start {name} --worktree"));
        let dir = lead.at(format!("../a.worktrees/{name}"));
        // `why` was recorded with two commits that have one author, date and subject.
        dir.with("GIT_AUTHOR_DATE", &date).commit(file, name);
        dir
    };
    let first = work(run, "first", "shared");
    let (rival, task) = (work(run, "rival", "shared"), begun(&first, "show"));
    run.exits(&first, 3, "submit");
    run.exits(&first, 3, "review first --strict");
    run.ok(&first, &["check", "check --reuse", "review first --strict"]);
    run.write(&first, &task, "submit");
    run.ok(&rival, &["check", "submit"]);
    let reviewer = lead.with("GIT_AUTHOR_EMAIL", "reviewer@example.com");
    run.write(&reviewer, &task, "approve");
    run.ok(&reviewer, &["approve first --revoke", "inbox", "land first --dry-run"]);
    run.exits(lead, 3, "land --all --push");
    run.ok(lead, &["show first", "show rival", "why shared:1"]);
    for strategy in ["merge", "squash", "rebase"] {
        let dir = work(run, strategy, strategy);
        run.ok(&dir, &["check", "submit"]);
        run.exits(lead, 0, &format!("land {strategy} --strategy {strategy}"));
    }
    let doubted = work(run, "doubted", "doubted");
    run.ok(&doubted, &["finding add Slow --at doubted:1", "finding list"]);
    run.exits(lead, 0, "finding list --task doubted");
    run.exits(lead, 3, "land doubted");
    run.ok(lead, &["land doubted --waive Hurry", "show doubted", "prune --dry-run", "prune"]);
    assert!(!first.has("") && rival.has(""));
}

fn archive(run: &mut Transcript, repo: &Dir) {
    let task = repo.id("add old");
    repo.json(&format!("close {task}"));
    run.ok(
        repo,
        &[
            "archive",
            "archive --older-than 0s --dry-run",
            "archive --older-than 0s",
            &format!("show {task}"),
            "archive --restore",
        ],
    );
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
    repo.worktree("moves").sh("mv specs/api specs/cafe");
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
            "reach main nonesuch",
            "review ready --strict --patch",
            "deltas --patch",
            "drift README --coverage",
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
    let issue = json!({ "number": 12, "url": "https://github.com/o/r/issues/12", "title": "hosted", "state": "OPEN", "createdAt": "2026-01-01T00:00:00Z" });
    repo.write("../github.json", json!([issue]).to_string());
    let ops = r#"{"author":{"id":"1"},"ops":[{"type":1,"timestamp":1700000000,"title":"bug"}]}"#;
    repo.sh(&format!(
        "git init -q ../bugs; cd ../bugs; touch version-4 edit-clock-1; echo '{ops}' > ops
        git add .; git commit -qm bug; git update-ref refs/bugs/{} HEAD",
        "b".repeat(64)
    ));
    run.exits(repo, 2, "import beads ../issues.jsonl");
    run.ok(
        repo,
        &[
            "status",
            "import beads ../issues.jsonl --skip-invalid --dry-run",
            "import beads ../issues.jsonl --skip-invalid",
            "import taskchef ../tasks.jsonl --project app",
            "import workit .workit",
            "import github ../github.json",
            "import git-bug ../bugs",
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
    for piece in "claude codex gemini copilot opencode cursor agents-md git-hook man".split(' ') {
        run.ok(&installed, &[&format!("setup {piece}"), &format!("setup {piece} --remove")]);
    }
    run.ok(repo, &["setup team", "completions bash", "completions zsh", "completions fish"]);
    repo.json("start work");
    let event = json!({ "session_id": "s1", "prompt": "do", "last_assistant_message": "done" });
    for name in
        "session-start prompt tool permission answer stop failure session-end other".split(' ')
    {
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
