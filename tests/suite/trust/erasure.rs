//! `delete` and `redact`: no stale clone undoes them, and the text really goes.

use super::*;

/// One lower-case word, so that a search index would hold it as it is.
const SECRET: &str = "zqxsecretword";

/// No answer, file or, once git has pruned, object holds the secret.
#[track_caller]
fn assert_gone(repos: &[&Dir]) {
    for repo in repos {
        assert!(!files_hold(repo, SECRET), "in the files of {:?}", repo.path);
        assert_eq!(repo.json(&format!("search {SECRET}"))["total"], 0);
        assert!(!files_hold(repo, SECRET), "in the files of {:?}", repo.path);
        repo.git("gc -q --prune=now");
        assert!(!repo.holds(SECRET), "in the objects of {:?}", repo.path);
        repo.fsck();
        assert_eq!(repo.tips(), repos[0].tips());
    }
}

/// A task with the secret in a note, which both clones have indexed, and the two ways to erase it.
fn leak(a: &Dir, b: &Dir) -> (String, [String; 2]) {
    let id = a.id("add shared");
    a.json(&format!("note {SECRET} -t {id}"));
    a.json(&format!("note after -t {id}"));
    sync_each([a, b]);
    for clone in [a, b] {
        assert_eq!(clone.json(&format!("search {SECRET}"))["total"], 1);
        assert!(files_hold(clone, SECRET));
    }
    let ways = [format!("redact {} --yes", note_id(a, &id, SECRET)), format!("delete {id} --yes")];
    (id, ways)
}

#[test]
fn an_offline_clone_cannot_bring_it_back_and_is_told() {
    for (n, format) in formats().into_iter().enumerate() {
        let (origin, a, b) = TestEnv::of(format).team();
        let (id, ways) = leak(&a, &b);
        // Each way meets each hash and each ref storage.
        let is_redaction = n % 3 == 0;
        a.json(&ways[usize::from(!is_redaction)]);
        a.json("sync");
        b.json(&format!("note offline -t {id}"));
        let sync = b.run("--json sync");
        assert_eq!((sync.code, &sync.json()["erased"]), (0, &json!([id])));
        assert!(sync.stderr.contains("deleted or redacted"), "{sync:?}");
        assert_eq!(a.json("sync")["erased"], json!([]));
        assert_gone(&[&a, &b, &origin]);
        if is_redaction {
            assert_eq!(a.notes(&id), ["after", "offline"]);
        } else {
            assert_eq!(b.json("list --all")["total"], 0);
        }
    }
}

#[test]
fn a_stale_forced_push_is_undone_by_the_next_sync_or_push() {
    for (way, line) in [(0, "sync"), (1, "sync"), (0, "push"), (1, "push")] {
        let (origin, a, b) = TestEnv::new().team();
        let (id, ways) = leak(&a, &b);
        a.json(&ways[way]);
        a.json("sync");
        b.json(&format!("note offline -t {id}"));
        b.git(&format!("push -q --force origin {NAMESPACE}"));
        assert_eq!(counts(&a.json(line))[2], 1, "{line}");
        assert_gone(&[&a, &origin]);
    }
}

#[test]
fn an_erasure_does_not_overwrite_what_was_pushed_meanwhile() {
    let (origin, a, b) = TestEnv::new().team();
    let (id, [redact, _]) = leak(&a, &b);
    a.json(&redact);
    b.json(&format!("note meanwhile -t {id}"));
    a.script(
        "../receive",
        &format!(
            "mkdir ../once 2>/dev/null && git --git-dir=../b/.git push -q ../origin.git '{NAMESPACE}' >&2\n\
             exec git receive-pack \"$@\""
        ),
    );
    a.git("config remote.origin.receivepack ../receive");
    a.json("sync");
    assert_eq!(origin.notes(&id), ["after", "meanwhile"]);
    assert_gone(&[&a, &origin]);
}

#[test]
fn concurrent_erasures_agree() {
    for (by_a, by_b) in [(0, 0), (0, 2), (0, 1), (1, 0), (1, 1)] {
        let (origin, a, b) = TestEnv::new().team();
        let (id, [redact, delete]) = leak(&a, &b);
        let ways = [redact, delete, format!("redact {} --yes", note_id(&a, &id, "after"))];
        a.json(&ways[by_a]);
        b.json(&ways[by_b]);
        sync_each([&a, &b, &a]);
        assert_gone(&[&a, &b, &origin]);
        assert_eq!(counts(&b.idles("sync")), [0, 0, 0]);
        match (by_a, by_b) {
            (0, 0) => assert_eq!(a.notes(&id), ["after"]),
            (0, 2) => assert!(a.notes(&id).is_empty()),
            _ => assert_eq!(a.git("rev-list --count --glob=refs/workit"), "1"),
        }
    }
}

#[test]
fn an_opening_event_and_an_attachment_are_redacted_across_merges() {
    let (origin, a, b) = TestEnv::new().team();
    let id = a.id(&format!("add {SECRET} --body {SECRET}"));
    sync_each([&a, &b]);
    a.write("../output", SECRET);
    a.json(&format!(
        "evidence add -t {id} --name n --result passed --summary s --attach ../output"
    ));
    let leaks = column(&a.events(&id).into(), "id");
    for round in 0..2 {
        a.json(&format!("note a{round} -t {id}"));
        b.json(&format!("note b{round} -t {id}"));
        sync_each([&a, &b, &a]);
    }
    for (clone, event) in [&a, &b].into_iter().cycle().zip(&leaks) {
        clone.json(&format!("redact {event} --yes"));
        clone.idles(&format!("redact {event} --yes"));
    }
    sync_each([&a, &b, &a]);
    assert_gone(&[&a, &b, &origin]);
    assert_eq!(b.notes(&id), ["a0", "b0", "a1", "b1"]);
    assert_eq!(b.task(&format!("edit {id} --title again"))["status"], "open");
    let redaction = b.events(&id).into_iter().find(|event| event["kind"] == "redacted").unwrap();
    assert_ne!(b.run(&format!("redact {} --yes", text(&redaction["id"]))).code, 0);
}

#[test]
fn replace_refs_are_mended() {
    for way in [0, 1] {
        let (origin, a, b) = TestEnv::new().team();
        let (id, ways) = leak(&a, &b);
        for clone in [&a, &b] {
            for (commit, edit) in [("^", "s/word/word2/"), ("", "s/after/corrected/")] {
                clone
                    .with("GIT_EDITOR", format!("{}; rewrite {edit}", crate::os::REWRITE))
                    .git(&format!("replace --edit refs/workit/tasks/{id}{commit}"));
            }
        }
        a.json(&ways[way]);
        sync_each([&a, &b]);
        assert_gone(&[&a, &b, &origin]);
        for clone in [&a, &b] {
            assert_eq!(clone.git("replace -l").lines().count(), 1 - way);
            assert!(way == 1 || clone.notes(&id) == ["corrected"]);
        }
    }
}

#[test]
fn an_erasure_that_plain_git_brings_leaves_the_caches_at_the_next_read() {
    for way in [0, 1] {
        let (_, a, b) = TestEnv::new().team();
        let (_, ways) = leak(&a, &b);
        a.json(&ways[way]);
        a.json("sync");
        b.git(&format!("fetch -q origin +{NAMESPACE}"));
        b.json("list");
        assert_gone(&[&a, &b]);
    }
}
