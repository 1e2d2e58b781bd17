//! Each version reads what the other wrote: in one clone, through a remote, and from an export.

use serde_json::{Value, json};

use crate::harness::*;

/// One lower-case word, so that a search index would hold it as it is.
const SECRET: &str = "zqxsecretword";

/// Fails unless `new` is `old`, or `old` with more keys.
#[track_caller]
fn assert_extends(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let Some(new) = new.get(key) else { panic!("{place}.{key} is gone") };
                assert_extends(new, old, &format!("{place}.{key}"));
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (new, old) in new.iter().zip(old) {
                assert_extends(new, old, &format!("{place}[]"));
            }
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[track_caller]
fn assert_same_answers(old: &Dir, new: &Dir, lines: &[&str]) {
    for line in lines {
        assert_extends(&new.json(line), &old.json(line), line);
    }
}

#[track_caller]
fn assert_same_tasks(old: &Dir, new: &Dir) {
    assert_same_answers(old, new, &["list --all", "ready", "search --all work"]);
    for task in column(&old.json("list --all")["tasks"], "id") {
        assert_same_answers(old, new, &[&format!("show --full {task}"), &format!("log {task}")]);
    }
    assert_eq!(new.run("export").ok(), old.run("export").ok());
}

#[track_caller]
fn assert_healthy(versions: [&Dir; 2]) {
    for version in versions {
        assert_eq!(version.json("doctor")["problems"], json!([]));
    }
    versions[0].fsck();
}

/// Writes every kind of event. `next` gives the version that makes each write.
fn work<'a>(mut next: impl FnMut() -> &'a Dir) -> String {
    let need = next().id("add need");
    let doomed = next().id("add doomed");
    let task = next().id("start 'work é' --body why --label a --scope README");
    let decision = next().task("decide LRU --why small")["decisions"][0]["id"].take();
    let finding = next().task("finding add slow")["findings"][0]["id"].take();
    let issue = crate::import::bead("bd-1", json!({ "extra": 1 }));
    next().pipe("import beads -", issue.to_string().as_bytes());
    next().git("branch -m main renamed");
    for line in [
        "note half --next more --blocker review",
        "edit --priority 1 --label b --unlabel a",
        &format!("dep add {need}"),
        &format!("dep rm {need}"),
        "require tests",
        "require manual",
        "require manual --drop",
        "check --name tests -- echo kept",
        "evidence add --name manual --result failed --summary seen --attach README",
        &format!("decide FIFO --revoke {decision}"),
        &format!("finding resolve {finding} --as fixed --why quicker"),
        &format!("redact {decision} --yes"),
        &format!("delete {doomed} --yes"),
        "turn start --native-id n1 --request do",
        "turn finish --status completed --summary done",
        "pause",
        "resume",
        "close",
        &format!("reopen {task}"),
        &format!("adopt {need} --force"),
        &format!("adopt {task} --force"),
        "claim",
        "release",
        "claim",
    ] {
        next().json(line);
    }
    task
}

fn caches_hold(repo: &Dir, word: &str) -> bool {
    repo.exec("grep", &format!("-rq {word} .git/workit"), b"").code == 0
}

#[test]
fn git_finds_the_version_that_a_test_asks_for() {
    let new = TestEnv::new().repo("repo");
    let Some(old) = new.released() else { return };
    let found = |dir: &Dir| std::fs::canonicalize(dir.sh("command -v git-workit")).unwrap();
    assert_ne!(found(&old), found(&new));
}

#[test]
fn each_reads_what_the_other_wrote() {
    for format in formats() {
        for writer in 0..2 {
            let new = TestEnv::of(format).repo("repo");
            let Some(old) = new.released() else { return };
            new.git("config workit.fsync false");
            work(|| [&old, &new][writer]);
            assert_same_tasks(&old, &new);
            let evidence = old.task("show")["evidence"][0].take();
            assert_eq!(evidence["freshness"], "fresh");
            let kept = format!("evidence show {}", evidence["id"]);
            assert_same_answers(&old, &new, &["status", &kept]);
            new.write("README", "changed");
            assert_eq!(new.task("show")["evidence"][0]["freshness"], "stale");
            assert_same_answers(&old, &new, &["show"]);
            assert_healthy([&old, &new]);
        }
    }
}

#[test]
fn they_take_turns_in_one_clone_and_share_its_caches() {
    for (first, format) in storages().into_iter().enumerate() {
        let new = TestEnv::of(format).repo("repo");
        let Some(old) = new.released() else { return };
        new.write("specs/a/spec.md", "---\ncode: README\n---\n");
        new.commit("README", "specified\n");
        new.commit("README", "drifted\n");
        let mut versions = [&old, &new].into_iter().cycle().skip(first);
        work(|| {
            assert_same_answers(&old, &new, &["list --all", "search work"]);
            versions.next().unwrap()
        });
        for (version, line) in
            [(&old, "gc"), (&new, "doctor --fix"), (&new, "gc"), (&old, "doctor --fix")]
        {
            let tips = new.tips();
            version.json(line);
            assert_eq!(new.tips(), tips, "{line}");
            version.json("note more");
            assert_same_answers(&old, &new, &["status", "drift"]);
            assert_same_tasks(&old, &new);
            assert_healthy([&old, &new]);
        }
    }
}

#[test]
fn writers_of_both_versions_lose_nothing_to_each_other() {
    let new = TestEnv::new().repo("repo");
    let Some(old) = new.released() else { return };
    let task = old.id("start work");
    let written = race(4, |racer| {
        let notes: Vec<_> = (0..5).map(|n| format!("{racer}.{n}")).collect();
        for note in &notes {
            [&old, &new][racer % 2].json(&format!("note {note}"));
        }
        notes
    });
    assert_eq!(set(new.notes(&task)), set(written.concat()));
    assert_same_tasks(&old, &new);
}

#[test]
fn what_one_erases_the_other_forgets() {
    let mut left_behind = Vec::new();
    for (eraser, name) in ["released", "new"].into_iter().enumerate() {
        for deletes in [false, true] {
            let new = TestEnv::new().repo("repo");
            let Some(old) = new.released() else { return };
            let (eraser, other) = ([&old, &new][eraser], [&new, &old][eraser]);
            let task = other.id("start work");
            other.json(&format!("note {SECRET}"));
            let note = other.events(&task).pop().unwrap()["id"].take();
            let search = format!("search {SECRET}");
            for version in [eraser, other] {
                assert_eq!(version.json(&search)["total"], 1);
            }
            assert!(caches_hold(&new, SECRET));
            eraser.json(&if deletes {
                format!("delete {task} --yes")
            } else {
                format!("redact {note} --yes")
            });
            if caches_hold(&new, SECRET) {
                left_behind.push((name, deletes));
            }
            for version in [other, eraser] {
                assert_eq!(version.json(&search)["total"], 0);
            }
            assert_healthy([&old, &new]);
            new.git("gc -q --prune=now");
            assert!(!new.holds(SECRET) && !caches_hold(&new, SECRET));
        }
    }
    // The released version cannot know of our cache, which keeps the text until our next read.
    assert_eq!(left_behind, [("released", false), ("released", true)]);
}

#[test]
fn they_share_a_remote() {
    for (n, format) in formats().into_iter().enumerate() {
        let (origin, old, new) = TestEnv::of(format).team();
        let Some(old) = old.released() else { return };
        let (a, b) = if n % 3 == 0 { (&old, &new) } else { (&new, &old) };
        let (task, doomed) = (a.id("add work"), a.id(&format!("add {SECRET}")));
        a.json(&format!("note {SECRET} -t {task}"));
        let leak = a.events(&task).pop().unwrap()["id"].take();
        sync_each([a, b]);
        for (clone, name) in [(a, "a"), (b, "b")] {
            clone.json(&format!("edit {task} --title 'work of {name}'"));
            clone.json(&format!("note {name} -t {task}"));
        }
        a.json(&format!("redact {leak} --yes"));
        b.json(&format!("delete {doomed} --yes"));
        sync_each([a, b, a]);
        a.json(&format!("claim {task} --remote origin"));
        b.run(&format!("--json claim {task} --remote origin")).error(3, "claimed");
        sync_each([b]);

        assert_eq!(set(b.notes(&task)), set(["a", "b"]));
        assert_eq!(b.task(&format!("show {task}"))["conflicts"][0]["field"], "title");
        assert_same_tasks(&old, &new);
        for clone in [a, b] {
            assert_eq!(clone.idles("sync")["pushed"], 0);
            assert_eq!(clone.json("status")["unsynced"], 0);
            assert_eq!(clone.tips(), origin.tips());
        }
        origin.git("gc -q --prune=now");
        assert!(!origin.holds(SECRET));
        assert_healthy([&old, &new]);
    }
}

#[test]
fn each_knows_what_the_other_has_synced_from_the_same_clone() {
    let (_, new, _) = TestEnv::new().team();
    let Some(old) = new.released() else { return };
    for (one, other) in [(&old, &new), (&new, &old)] {
        one.json("add work");
        assert_eq!(other.json("status")["unsynced"], 1);
        one.json("sync");
        assert_eq!(other.json("status")["unsynced"], 0);
        assert_eq!(other.idles("sync")["pushed"], 0);
    }
}

#[test]
fn each_imports_the_others_export() {
    let env = TestEnv::new();
    let (new, old) = (env.repo("new"), env.repo("old"));
    let Some(old) = old.released() else { return };
    for (from, to) in [(&old, &new), (&new, &old)] {
        let task = from.id("add work");
        from.json(&format!("check --name tests -t {task} -- echo kept"));
        to.pipe("import events -", from.run("export").ok().as_bytes());
    }
    assert_eq!((new.tips(), &new.json("list")["total"]), (old.tips(), &json!(2)));
}

#[test]
fn a_standalone_store_passes_between_them() {
    for maker in 0..2 {
        let new = TestEnv::new().root().at("plain");
        let Some(old) = new.released() else { return };
        let (maker, other) = ([&old, &new][maker], [&new, &old][maker]);
        new.write("file", "");
        maker.json("init --standalone");
        let task = maker.id("start work");
        other.json("note before");
        new.git("init -q");
        other.json("note after");
        assert_eq!(maker.notes(&task), ["before", "after"]);
        assert!(new.tips().contains(&task) && new.has("file"));
    }
}

#[test]
fn a_lock_that_one_holds_keeps_the_other_out() {
    let new = TestEnv::new().repo("repo");
    let Some(old) = new.released() else { return };
    for (holder, other) in [(&old, &new), (&new, &old)] {
        let other = other.sh("command -v git-workit");
        assert_eq!(holder.run(&format!("lock -- env -u WORKIT_LOCK {other} lock -- true")).code, 4);
        holder.run(&format!("lock -- {other} lock -- true")).ok();
    }
}

#[test]
fn what_the_released_version_set_up_works_and_can_be_removed() {
    let (origin, new, _) = TestEnv::new().team();
    let Some(old) = new.released() else { return };
    let pieces = ["git-hook", "claude", "agents-md"];
    let paths = pieces.map(|piece| text(&old.json(&format!("setup {piece}"))["path"]));
    let task = new.id("start work");
    new.git("commit -q --allow-empty -m more");
    new.git("push -q origin main");
    assert!(origin.tips().contains(&task));
    for (piece, path) in pieces.iter().zip(paths) {
        new.json(&format!("setup {piece} --remove"));
        // The file itself may stay: nothing proves that set-up made it.
        assert!(!new.has(&path) || !new.read(&path).contains("workit"), "{path}");
    }
}
