//! Clones as each release left them, with their local files. `format` has every kind of event.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{folder, record, recording, version_under_test};
use crate::format::assert_holds;
use crate::harness::*;
use crate::import::bead;

const VERSIONS: [&str; 2] = ["0.1.0", "0.2.0"];
/// Its token is masked in the evidence, which must still count as a run of it.
const RULES: &str = r#"[workit]
require = tests
[workit "check"]
tests = sh -c 'API_TOKEN=abcdef123456 true'
"#;

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

/// A clone and its remote, under a URL that is the same on every machine.
fn new_clone(format: Format) -> (Dir, Dir) {
    let root = TestEnv::of(format).root().clone();
    root.git(&format!("init -q --bare --template= {} origin.git", format.0));
    root.git(&format!("init -q --template= {} clone", format.0));
    root.script("ssh", r#"cd "$(dirname "$0")" && eval "$2""#);
    let clone = root.at("clone").with("GIT_SSH", root.path.join("ssh").display());
    clone.sh("git config ssh.variant simple; git remote add origin host.invalid:origin.git");
    (root.at("origin.git"), clone)
}

fn issues() -> String {
    let mail = bead("bd-2", json!({ "issue_type": "message" }));
    format!("{}\n{mail}\n", bead("bd-1", json!({ "assignee": "kim" })))
}

/// Leaves the task `work` claimed and checked, and one task that is not synced.
fn work(clone: &Dir) {
    clone.json("setup claude");
    clone.write("README", "hello\n");
    // A submodule that is not checked out is absent from the disk.
    let commit = clone.commit(".gitworkit", RULES);
    clone.sh(&format!("mkdir sub; git update-index --add --cacheinfo 160000,{commit},sub"));
    clone.sh("git commit -qm sub; git push -q origin main");
    let [need, old, doomed] =
        ["need", "old", "doomed"].map(|title| clone.id(&format!("add {title}")));
    if version_under_test() != VERSIONS[0] {
        let topic = clone.worktree("topic");
        topic.commit("topic", "1\n");
        topic.sh("git workit start topic; git workit claim; git workit check; git workit submit");
        clone.git("worktree remove ../topic");
    }
    clone.pipe("import beads -", issues().as_bytes());
    clone.json(&format!("start 'work é' --body why --label a --needs {need}"));
    let decision = clone.task("decide mistake")["decisions"][0]["id"].take();
    for line in [
        "note half --next more",
        "decide LRU --why small",
        "check --name tests",
        &format!("redact {decision} --yes"),
        &format!("delete {doomed} --yes"),
        &format!("close {need} --outcome limited --summary enough"),
        &format!("close {old} --outcome stopped"),
        "claim",
        "sync",
        "setup git-hook",
        "add unsynced",
    ] {
        clone.json(line);
    }
    if version_under_test() != VERSIONS[0] {
        clone.json("archive --older-than 0s");
    }
}

/// Records the refs in `git_dir`, the files that `find` names, and the answers.
fn freeze(dir: &Dir, name: &str, git_dir: &str, find: &str) {
    let mut lines = vec![json!({ "time": now() })];
    for command in ["status", "list --all", "ready", "search --all half", "show --full"] {
        lines.push(json!({ "command": command, "answer": dir.json(command) }));
    }
    // Caches are not text, and the list of what set-up made holds this machine's paths.
    let files =
        dir.sh(&format!("find {find} -type f ! -path '*/cache/*' ! -name setup-made | sort"));
    lines.extend(files.lines().map(|file| json!({ "file": file, "text": dir.read(file) })));
    dir.git(&format!("--git-dir={git_dir} bundle create -q ../all.bundle --glob=refs/*"));
    record(&format!("{name}.bundle"), std::fs::read(dir.path.join("../all.bundle")).unwrap());
    record(&format!("{name}.jsonl"), String::from_iter(lines.iter().map(|it| format!("{it}\n"))));
}

#[test]
#[ignore = "it records a release"]
fn record_stores() {
    for (name, format) in [("sha1", SHA1), ("sha256", SHA256)] {
        let (_, clone) = new_clone(format);
        work(&clone);
        clone.git("fetch -q ../origin.git refs/*:refs/hosted/*");
        freeze(&clone, name, ".git", ".git/workit .git/workit-checkout .git/hooks");
    }
    let plain = TestEnv::new().root().at("plain");
    plain.write("README", "hello\n");
    for line in ["init --standalone", "start work", "note half", "check --name tests -- true"] {
        plain.json(line);
    }
    freeze(&plain, "standalone", ".workit", ".workit ! -path '*/objects/*' ! -path '*/refs/*'");
}

/// Puts the recorded files back, sets the clock back, and expects the recorded answers.
fn thaw(dir: &Dir, version: &str, name: &str) -> Dir {
    let lines = recording(version, &format!("{name}.jsonl"));
    let lines: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let dir = dir.with("WORKIT_CLOCK_OFFSET_MS", lines[0]["time"].as_i64().unwrap() - now());
    for line in lines.iter().filter(|line| line["file"].is_string()) {
        dir.write(&text(&line["file"]), text(&line["text"]));
    }
    for line in lines.iter().filter(|line| line["command"].is_string()) {
        let command = text(&line["command"]);
        assert_holds(&dir.json(&command), &line["answer"], &[], &format!("{version} {command}"));
    }
    dir
}

fn bundle(version: &str, name: &str) -> String {
    shell_words::quote(folder(version).join(format!("{name}.bundle")).to_str().unwrap()).into()
}

/// The remote and the clone, as `version` left them.
fn restore(version: &str, format: Format) -> (Dir, Dir) {
    let name = if format.0.contains("sha256") { "sha256" } else { "sha1" };
    let ((origin, clone), bundle) = (new_clone(format), bundle(version, name));
    origin.git(&format!("fetch -q {bundle} refs/hosted/*:refs/*"));
    clone.sh(&format!(
        "git fetch -qu {bundle} 'refs/*:refs/*' '^refs/hosted/*'; git reset -q --hard"
    ));
    let clone = thaw(&clone, version, name);
    clone.sh("chmod +x .git/hooks/pre-push");
    (origin, clone)
}

#[test]
fn a_clone_answers_as_it_did_and_its_work_goes_on() {
    for (version, format) in formats().into_iter().flat_map(|it| VERSIONS.map(|v| (v, it))) {
        let (origin, clone) = restore(version, format);
        assert_eq!(clone.json("doctor")["problems"], json!([]), "{version}");
        let task = clone.task("close");
        assert_eq!(
            (&task["outcome"], &task["closure"]["late"]),
            (&json!("verified"), &json!(false))
        );

        // It would ask where to publish, had it forgotten its remote.
        clone.sh("git remote add fork ../fork.git; git config remote.pushDefault fork");
        assert_eq!(clone.json("sync")["pushed"], 2, "{version}");
        assert_eq!(clone.tips(), origin.tips());
    }
}

#[test]
fn evidence_is_not_fresh_once_a_file_is_hidden() {
    for (version, freshness) in VERSIONS.into_iter().zip(["unknown", "stale"]) {
        let (_, clone) = restore(version, SHA1);
        clone.sh("git update-index --skip-worktree README; rm README");
        assert_eq!(clone.task("show")["evidence"][0]["freshness"], freshness);
    }
}

#[test]
fn a_submitted_branch_lands() {
    let (_, clone) = restore("0.2.0", SHA1);
    assert_eq!(column(&clone.json("land --all")["landed"], "branch"), ["topic"]);
}

#[test]
fn importing_again_brings_what_an_earlier_import_left_out() {
    for version in VERSIONS {
        let (_, clone) = restore(version, SHA1);
        clone.pipe("import beads -", issues().as_bytes());
        assert_eq!(clone.task("show bd-1")["assignee"], "kim");
        assert_eq!(clone.task("show bd-2")["status"], "paused");
        assert_eq!(clone.pipe("import beads -", issues().as_bytes())["unchanged"], 2);
    }
}

#[test]
fn what_was_set_up_can_be_removed() {
    for version in VERSIONS {
        let (_, clone) = restore(version, SHA1);
        let hooks = || clone.sh("cat .git/hooks/* .claude/settings.json || true");
        assert!(hooks().contains("workit push") && hooks().contains("workit hook"));
        clone.sh("git workit setup git-hook --remove; git workit setup claude --remove");
        assert!(!hooks().contains("workit"), "{version}");
    }
}

#[test]
fn a_standalone_store_opens_and_moves_into_git() {
    for version in VERSIONS {
        let plain = TestEnv::new().root().at("plain");
        plain.write("README", "hello\n");
        plain.git("init -q --bare --template= .workit");
        plain.git(&format!("-C .workit fetch -q {} refs/*:refs/*", bundle(version, "standalone")));
        let plain = thaw(&plain, version, "standalone");
        plain.git("init -q");
        assert_eq!(plain.notes(&plain.id("note after")), ["half", "after"]);
        assert!(!plain.has(".workit/HEAD"), "{version}");
    }
}

#[test]
fn an_erasure_removes_the_caches_of_the_first_release() {
    for verb in ["redact", "delete"] {
        let repo = TestEnv::new().repo("repo");
        let task = repo.id("note zqxsecret");
        let note = text(&repo.events(&task).pop().unwrap()["id"]);
        for name in ["index.sqlite", "index.sqlite-wal", "history.sqlite"] {
            repo.write(&format!(".git/workit/cache/{name}"), "zqxsecret");
        }
        repo.json(&format!("{verb} {} --yes", if verb == "redact" { note } else { task }));
        assert_eq!(repo.exec("grep", "-rl zqxsecret .git/workit", b"").stdout, "");
    }
}
