//! The keys of each command's JSON, with their types. A released key must never go or change type.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::deltas::spec;
use crate::gate;
use crate::harness::*;
use crate::review::busy_project;
use crate::run::{crew, plan};

/// The types seen under each key of each kind of object.
#[derive(Default)]
struct Shapes(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

impl Shapes {
    /// Runs a command, whose answer or failure is filed under the words before the colon.
    fn run(&mut self, dir: &Dir, line: &str) -> Value {
        let name = line.split(':').next().unwrap();
        let answer = dir.run(&format!("--json {}", line.replacen(':', "", 1))).json();
        self.add(name, &answer);
        answer
    }

    fn add(&mut self, path: &str, value: &Value) -> String {
        match value {
            Value::Null => "null".into(),
            Value::Bool(_) => "bool".into(),
            Value::Number(_) => "number".into(),
            Value::String(_) => "text".into(),
            Value::Array(items) => {
                let kinds = set(items.iter().map(|item| self.add(path, item)));
                format!("[{}]", Vec::from_iter(kinds).join("|"))
            }
            Value::Object(keys) => {
                let name = shared_name(path).unwrap_or(path);
                // An event's data is the stored format's, which has a test of its own.
                for (key, value) in
                    keys.iter().filter(|_| !path.ends_with(".data") && !path.ends_with(".was"))
                {
                    let kind = self.add(&format!("{name}.{key}"), value);
                    self.0
                        .entry(name.into())
                        .or_default()
                        .entry(key.clone())
                        .or_default()
                        .insert(kind);
                }
                shared_name(path).unwrap_or("object").into()
            }
        }
    }

    fn render(&self) -> String {
        let mut text = String::new();
        for (name, keys) in &self.0 {
            text += &format!("{name}\n");
            for (key, kinds) in keys {
                let told = kinds.iter().filter(|kind| *kind != "[]" || kinds.len() == 1);
                text += &format!("    {key}: {}\n", Vec::from_iter(told.cloned()).join(" | "));
            }
        }
        text
    }
}

/// The objects that many commands share, by the key that holds them.
fn shared_name(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1 {
        "task" if path.starts_with("inbox") => "Summary",
        "tasks" if path.starts_with("why") => return None,
        "task" => "Task",
        "tasks" => "Summary",
        "actor" | "by" | "holder" => "Actor",
        "claim" => "Claim",
        "error" => "Error",
        "evidence" => "Evidence",
        "ops" => "Op",
        "origin" => "Origin",
        "progress" => "Progress",
        "turn" | "turns" => "Turn",
        _ => return None,
    })
}

fn tasks(shapes: &mut Shapes, repo: &Dir) {
    let repo = &repo.session("s1").with("WORKIT_HOST", "host").with("WORKIT_AGENT_ID", "agent");
    let id = |answer: Value| text(&answer["task"]["id"]);
    shapes.run(repo, "status");
    let need = id(shapes.run(repo, "add: need"));
    let task = id(shapes.run(repo, "start: work --label a --scope README"));
    let child = repo.id(&format!("add child --parent {task} --needs {need}"));
    let evidence =
        shapes.run(repo, "check: --name tests -- echo kept")["task"]["evidence"][0]["id"].take();
    let finding = shapes.run(repo, "finding add: slow")["task"]["findings"][0]["id"].take();
    repo.write("README", "changed");
    for line in [
        "note: half --next more --blocker review",
        "edit: --body why --assignee kim --type bug --due 1s --defer 1d",
        "edit: --defer '' --title slip",
        "undo",
        "edit: --defer ''",
        "inbox",
        &format!("dep add: {need}"),
        &format!("dep rm: {need}"),
        "require: tests",
        "turn start: --native-id n1 --request do",
        "turn finish: --status completed --summary done",
        "decide: LRU --why small",
        "ask: Why?",
        "evidence add: --name manual --result passed --summary seen",
        &format!("evidence show: {evidence}"),
        "pause",
        "resume",
        &format!("claim: {child}"),
        "status",
        "show",
        "log",
        "log --all",
        "list",
        "ready",
        "search: work",
        &format!("release: {child}"),
        "close --summary: early",
        "close: --outcome limited --summary waived",
        "reopen",
        &format!("finding resolve: {finding} --as fixed --why quicker"),
        &format!("adopt: {need} --force"),
        &format!("redact: {finding} --yes"),
        &format!("delete: {child} --yes"),
        "lock: -- true",
        "hook: session-start",
    ] {
        shapes.run(repo, line);
    }
    shapes.run(&repo.worktree("helper"), &format!("claim: {task}"));
    shapes.run(repo, &format!("pause: {task}"));
    shapes.add("edit TASK TASK", &repo.json(&format!("edit {task} {need} --label b")));
    shapes.add("list --tree.row", &repo.json("list --tree")["tasks"][0]);

    shapes.add("status", &repo.run("lock -- git workit status --json").json());
}

fn machines(shapes: &mut Shapes, env: &TestEnv, a: &Dir, b: &Dir) {
    let id = a.id("add shared");
    shapes.run(a, "push");
    shapes.run(b, "fetch");
    a.json(&format!("edit {id} --title ours"));
    b.json(&format!("edit {id} --title theirs"));
    for clone in [a, b] {
        shapes.run(clone, "sync");
    }
    shapes.run(b, &format!("show: {id}"));

    let issue = json!({ "id": "bd-1", "title": "old", "status": "closed", "created_at": "2026-01-01T00:00:00Z" });
    b.write("../issues.jsonl", issue.to_string());
    for line in [
        "import: beads ../issues.jsonl",
        "list: --all",
        "gc",
        "archive",
        "setup: agents-md",
        "completions: fish",
    ] {
        shapes.run(b, line);
    }
    shapes.run(b, "board: --out ../board.html");
    b.run("export")
        .ok()
        .lines()
        .for_each(|line| drop(shapes.add("export", &line.parse().unwrap())));
    env.root().write("plain/file", "");
    shapes.run(&env.root().at("plain"), "init: --standalone");

    b.forge(&id, "no event");
    for line in ["doctor", "list", "status", "sync --dry-run"] {
        shapes.run(b, line);
    }
}

fn reviews(shapes: &mut Shapes, repo: &Dir) {
    repo.commit(
        "specs/api/spec.md",
        &format!("---\ncode: [README, gone, README#part]\n---\n{}", spec("api")),
    );
    repo.commit("README", "drifted\n");
    repo.worktree("moves").sh(r"mv specs/api specs/$(printf 'caf\351')");
    for line in [
        "review",
        "review --check: clash",
        "deltas",
        "deltas: nonesuch",
        "deltas: --patch",
        "drift: --coverage",
        "drift",
        "reach: main main",
        "reach: main nonesuch",
    ] {
        shapes.run(repo, line);
    }
}

fn specs(shapes: &mut Shapes, repo: &Dir) {
    let spec =
        |rule| format!("---\ncode: [a.py#run, a.py#gone]\n---\n### Requirement: Speed\n{rule}\n");
    let code = |n| format!("class A:\n  def run(): {n}\nclass B:\n  def run(): 0\n");
    repo.write("a.py", code(1));
    repo.commit("openspec/specs/runs/spec.md", &spec("Quick"));
    repo.commit("a.py", &code(2));
    repo.worktree("one").write("openspec/specs/runs/spec.md", spec("Quicker"));
    repo.worktree("two").write("openspec/specs/runs/spec.md", spec("Slow"));
    repo.worktree("three").commit("a.py", &code(3));
    for line in ["drift", "review: --patch", "setup: team"] {
        shapes.run(repo, line);
    }
}

fn landing(shapes: &mut Shapes) {
    let lead = gate::project(&TestEnv::new());
    let agent = gate::branch(&lead, "work", "echo more >> README");
    shapes.run(&agent, "submit work");
    agent.json("check");
    shapes.run(&agent, "submit");
    for line in
        ["approve: work", "finding add: Slow --at README:1 -t work", "finding list", "review"]
    {
        shapes.run(&lead, line);
    }
    lead.git("worktree remove ../work");
    shapes.run(&lead, "review");
    for line in ["land: work", "land: work --waive Hurry", "start: Other --worktree", "add: Next"] {
        shapes.run(&lead, line);
    }
    shapes.run(&lead, "claim: --next --worktree");
    let other = lead.at("../lead.worktrees/other");
    other.commit("other", "1");
    other.json("check");
    shapes.run(&other, "check: --reuse");
    shapes.run(&other, "land");
    shapes.run(&other, "why: other:1");
    shapes.run(&other, "why: README:2");
    shapes.run(&other, "prune");

    let base = gate::branch(&lead, "base", "echo 1 > base");
    let top = gate::branch(&base, "top", "echo 1 > top");
    base.sh("git commit -q --amend -m again");
    shapes.run(&top, "restack");
    top.json("check");
    shapes.run(&top, "submit: --push");
    shapes.run(&lead, "unlink: base -t top --why Together");
    shapes.run(&lead, "diff: top");
    lead.json("finding add Slow --at top:1 -t top");
    shapes.run(&lead, "diff: top --since-review");
    lead.git("push -q");
    shapes.run(&lead, "revert: work --why Wrong");
    lead.sh(
        "git config --global workit.project $PWD; git config --global --add workit.project /gone",
    );
    for line in ["inbox --all-projects", "list --all-projects", "ready --all-projects"] {
        shapes.run(&lead, line);
    }
}

fn running(shapes: &mut Shapes) {
    let lead = crew(&TestEnv::new());
    let tasks = [("lands", "echo > lands"), ("idles", ""), ("asks", "git workit ask Why")];
    let ids = tasks.map(|(name, script)| plan(&lead, name, script));
    for line in ["run: --dry-run", "run: --attempts 1", "report", &format!("show: {}", ids[1])] {
        shapes.run(&lead, line);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it has a name that a Mac does not take")]
fn every_command_keeps_its_keys() {
    let (mut shapes, env) = (Shapes::default(), TestEnv::new());
    let (_, a, b) = env.team();
    tasks(&mut shapes, &a);
    machines(&mut shapes, &env, &a, &b);
    reviews(&mut shapes, &busy_project(&env));
    landing(&mut shapes);
    running(&mut shapes);
    specs(&mut shapes, &TestEnv::new().repo("repo"));

    let reference = include_str!("../../docs/commands.md");
    for command in reference.lines().filter_map(|line| line.strip_prefix("## git workit ")) {
        let is_covered = shapes.0.keys().any(|name| name.starts_with(command));
        assert!(is_covered || command == "mcp", "{command} was not run");
    }
    insta::assert_snapshot!(shapes.render());
}
