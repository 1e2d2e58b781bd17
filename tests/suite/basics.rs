//! The everyday commands, and the rules that hold everywhere.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::harness::*;

#[test]
fn a_task_lives_from_start_to_reopen_in_every_format() {
    for format in formats() {
        let repo = TestEnv::of(format).repo("repo");
        repo.git("switch -qc feature");
        assert_eq!(repo.idles("status")["task"], json!(null));
        let id = repo.id("start 'Cache avatars' --body Why --label perf --priority 1");
        let task = repo.task("note 'Half done' --next Measure --blocker 'No data'");
        assert_eq!(
            task["progress"],
            json!({ "summary": "Half done", "next": "Measure", "blockers": ["No data"] })
        );
        assert_eq!(task["revision"], repo.git(&format!("rev-parse refs/workit/tasks/{id}")));
        assert_eq!(
            (&task["status"], &task["branch"], &task["priority"]),
            (&json!("active"), &json!("feature"), &json!(1))
        );
        assert_eq!(
            repo.task("note Moving --unblock")["progress"],
            json!({ "summary": "Moving", "next": "Measure", "blockers": [] })
        );

        let task = repo.task("edit --title Renamed --label ui --unlabel perf");
        assert_eq!(
            (&task["title"], &task["labels"], &task["body"]),
            (&json!("Renamed"), &json!(["ui"]), &json!("Why"))
        );
        repo.idles("edit --title Renamed --label ui");

        repo.refuses("resume", 3, "invalid_transition");
        assert_eq!(repo.task("pause")["status"], "paused");
        repo.refuses("pause", 3, "invalid_transition");
        assert_eq!(repo.task("resume")["status"], "active");
        repo.refuses("reopen", 3, "invalid_transition");
        assert_eq!(repo.task("close")["outcome"], "done");
        repo.refuses(&format!("close {id}"), 3, "invalid_transition");
        assert_eq!(repo.json("status")["task"], json!(null));
        assert_eq!(
            (repo.titles("list"), repo.titles("list --all")),
            (vec![], vec!["Renamed".to_owned()])
        );
        assert_eq!(repo.task("reopen")["status"], "active");
        assert_eq!(repo.id("show feature"), id);
        assert_eq!(repo.notes(&id[..4]), ["Half done", "Moving"]);
        assert_eq!(column(&repo.json("log --limit 2")["events"], "kind"), ["closed", "reopened"]);
        assert!(
            repo.git(&format!("log --format=%s refs/workit/tasks/{id}"))
                .contains("note: Half done")
        );
        repo.fsck();
    }
}

#[test]
fn lists_filter_and_count() {
    let repo = TestEnv::new().repo("repo");
    let parent = repo.id("add parent --label a");
    repo.json(&format!("add child --parent {parent} --label a --label b"));
    repo.session("s1").json("start mine");
    repo.json("note stuck --blocker review");
    repo.with("GIT_AUTHOR_EMAIL", "other@example.com").json("start theirs");
    assert_eq!(repo.titles("list"), ["theirs", "mine", "child", "parent"]);
    assert_eq!(repo.titles("list --label a --label b"), ["child"]);
    assert_eq!(repo.titles(&format!("list --parent {parent}")), ["child"]);
    assert_eq!(repo.titles("list --status open"), ["child", "parent"]);
    for filter in ["--session s1", "--mine", "--waiting"] {
        assert_eq!(repo.titles(&format!("list {filter}")), ["mine"], "{filter}");
    }
    for filter in ["", "--label a", "--waiting"] {
        assert_eq!(repo.json(&format!("list {filter} -n 0")), repo.json(&format!("list {filter}")));
    }
    for (line, total) in [("list --limit 1", 4), ("list --limit 1 --label a", 2)] {
        let listing = repo.json(line);
        assert_eq!((items(&listing["tasks"]).len(), &listing["total"]), (1, &json!(total)));
    }
}

#[test]
fn failures_are_clear_and_write_nothing() {
    let env = TestEnv::new();
    let repo = env.repo("repo");
    env.root().refuses("status", 5, "no_repository");
    env.root().refuses("note hello", 5, "no_repository");
    repo.refuses("show", 1, "not_found");
    repo.refuses("note hello --task nonesuch", 1, "not_found");
    repo.refuses("show ../../HEAD", 1, "not_found");
    repo.refuses("sync", 5, "remote");
    repo.refuses("sync ''", 2, "invalid_input");
    repo.refuses("add ''", 2, "invalid_input");
    repo.refuses("add title --priority 7", 2, "invalid_input");
    repo.refuses("note --nxt", 2, "invalid_input");
    repo.refuses("frobnicate", 2, "invalid_input");
    repo.refuses("edit", 2, "invalid_input");
    assert!(repo.refuses(&format!("add {}", "x".repeat(1001)), 2, "too_large").contains("1000"));
    repo.json(&format!("start {}", "é".repeat(1000)));
    repo.git("remote add origin /nowhere/at/all");
    repo.refuses("sync", 5, "remote");

    let before = repo.stored();
    for oversized in ["x".repeat(2 << 20), "\"".repeat(600_000)] {
        assert!(
            repo.exec(BINARY, "note - --json", oversized.as_bytes())
                .error(2, "too_large")
                .contains("1048576")
        );
    }
    let nobody = repo
        .with("HOME", "/nonexistent")
        .with("GIT_CONFIG_PARAMETERS", "'user.useConfigOnly'='true'");
    nobody.json("list");
    nobody.refuses("add title", 2, "invalid_input");
    assert_eq!(repo.stored(), before);
}

#[test]
fn an_ambiguous_name_lists_its_candidates() {
    let repo = TestEnv::new().repo("repo");
    let ids = ["abcd0000-0000-4000-8000-000000000000", "abcd1111-0000-4000-8000-000000000000"];
    for id in ids {
        repo.forge_event(id, json!({ "kind": "opened", "data": { "title": "twin" } }));
    }
    let message = repo.refuses("show abcd", 2, "ambiguous");
    assert!(ids.iter().all(|id| message.contains(id)), "{message}");
    assert_eq!(repo.id("show ABCD1"), ids[1]);
    repo.refuses("show abc", 1, "not_found");
}

#[test]
fn expect_and_event_id_make_retries_safe() {
    let repo = TestEnv::new().repo("repo");
    let start = "start once --label a --event-id 11111111-1111-4111-8111-111111111111";
    let task = repo.task(start);
    assert_eq!(repo.idles(start)["task"], task);
    let first = text(&task["revision"]);
    let note =
        format!("note once --expect {first} --event-id 22222222-2222-4222-8222-222222222222");
    repo.json(&note);
    repo.idles(&note);
    assert_eq!(repo.events("").last().unwrap()["id"], "22222222-2222-4222-8222-222222222222");
    repo.refuses(&format!("note late --expect {first}"), 4, "revision_conflict");
    assert_eq!(
        repo.task(&format!("show --at {}", &first[..8]))["progress"]["summary"],
        json!(null)
    );
    let used = "--event-id 22222222-2222-4222-8222-222222222222";
    for other in ["close", "add other", "check --name tests", "redact 22222222 --yes"] {
        let command = if other.starts_with("check") { "-- true" } else { "" };
        repo.refuses(&format!("{other} {used} {command}"), 2, "invalid_input");
    }
    let adopt = format!(
        "adopt {} --force --event-id 33333333-3333-4333-8333-333333333333",
        repo.id("add adopted")
    );
    repo.json(&adopt);
    repo.json(&format!("adopt {} --force", text(&task["id"])));
    repo.idles(&adopt);
    repo.refuses("show --at HEAD", 1, "not_found");

    let revision = text(&repo.task("show")["revision"]);
    let codes = race(6, |n| repo.run(&format!("note {n} --expect {revision}")).code);
    assert_eq!(codes.iter().filter(|&&code| code == 0).count(), 1, "{codes:?}");
}

#[test]
fn text_is_stored_whole_and_shown_harmlessly() {
    let repo = TestEnv::new().repo("repo");
    let nasty = "- red\u{1b}[31m \u{9b}2J \u{202e}x\0\nsecond line";
    repo.pipe("start -", format!("{nasty}\n").as_bytes());
    assert_eq!(repo.pipe("note -", nasty.as_bytes())["task"]["progress"]["summary"], nasty);
    assert_eq!(repo.task("note '- a list item'")["title"], nasty);
    for line in ["status", "show", "list", "log", "show --json", "list --json", "list -n 0 --json"]
    {
        let shown = repo.run(line).ok();
        assert!(
            shown.contains("red") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\0']),
            "{line}: {shown:?}"
        );
    }
    let usage = repo.run("list --limit \u{1b}[31m");
    assert!(usage.code == 2 && !usage.stderr.contains('\u{1b}'), "{usage:?}");
    assert!(!repo.git("log --all").contains(['\u{1b}', '\u{9b}']));
    repo.fsck();
}

#[test]
fn it_is_found_as_git_finds_a_repository() {
    let env = TestEnv::new();
    let repo = env.repo("repo");
    repo.write("src/deep/file", "");
    let task = repo.at("src/deep").task("start scoped --scope ../lib --scope .");
    assert_eq!(task["scope"], json!(["src/deep", "src/lib"]));
    repo.refuses("edit --scope ../outside", 2, "invalid_input");
    for line in ["-C repo -C src list", "-C repo list -C src", "-C '' -Crepo list"] {
        assert_eq!(env.root().titles(line), ["scoped"], "{line}");
    }
    assert_eq!(env.root().with("GIT_DIR", "repo/.git").titles("list"), ["scoped"]);
    assert_eq!(repo.at(".git").titles("list"), ["scoped"]);
    repo.git("-c \"user.name=O'Other\" -c workit.fsync workit note hello");
    assert_eq!(repo.events("").last().unwrap()["actor"]["name"], "O'Other");
    assert_eq!(
        repo.sh("git workit log | head -c 0; git workit list | head -n 1 | grep -c ^ || true")
            .trim(),
        "1"
    );
}

#[test]
fn edit_opens_the_editor() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start old --body kept");
    repo.script("../editor", r##"printf 'new\r\n\r\n# Heading\r\ntext\r\n' > "$1""##);
    let task = repo.with("GIT_EDITOR", "../editor").task("edit");
    assert_eq!((&task["title"], &task["body"]), (&json!("new"), &json!("# Heading\ntext")));
    repo.with("GIT_EDITOR", "true").idles("edit");
    repo.with("GIT_EDITOR", "false").refuses("edit", 2, "invalid_input");
}

#[test]
fn sixteen_writers_lose_nothing_while_git_packs() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("start busy");
    let is_done = AtomicBool::new(false);
    let outputs = std::thread::scope(|scope| {
        for chore in ["pack-refs --all", "gc -q"] {
            let (repo, is_done) = (&repo, &is_done);
            scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    repo.git_status(chore);
                }
            });
        }
        let outputs = race(16, |writer| {
            (0..50).map(|n| repo.run(&format!("note {writer}-{n}"))).collect::<Vec<_>>()
        });
        is_done.store(true, Ordering::Relaxed);
        outputs
    });
    outputs.into_iter().flatten().for_each(|output| drop(output.ok()));
    let notes = repo.notes(&id);
    assert_eq!((notes.len(), set(&notes).len()), (800, 800));
    assert_eq!(repo.task("show")["event_count"], 802);
    repo.fsck();
}

#[test]
fn writers_on_reftable_lose_nothing_either() {
    for format in storages().into_iter().skip(1) {
        let repo = TestEnv::of(format).repo("repo");
        let id = repo.id("start busy");
        race(5, |writer| {
            for n in 0..8 {
                if writer == 0 {
                    drop(repo.git_status("pack-refs --all"))
                } else {
                    drop(repo.json(&format!("note {writer}-{n}")))
                }
            }
        });
        assert_eq!(set(repo.notes(&id)).len(), 32);
    }
}

#[test]
fn a_broken_file_of_settings_is_explained_in_words() {
    let repo = TestEnv::new().repo("repo");
    for (file, exit_code, code) in
        [(".gitworkit", 2, "invalid_input"), (".git/config", 5, "no_repository")]
    {
        repo.write(file, "[workit]\n[workit\n");
        let message = repo.run("add Work --json").error(exit_code, code);
        assert!(message.contains("line 2") && !message.contains('{'), "{message}");
    }
}

#[test]
fn a_write_that_changes_nothing_says_so() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start work");
    for line in ["release", "require tests --drop", "edit --title work"] {
        assert!(repo.run(line).ok().starts_with("Nothing to change on"), "{line}");
    }
}
