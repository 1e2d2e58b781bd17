//! Closed tasks under one ref.

use super::*;

fn answers(repo: &Dir, task: &str) -> Vec<String> {
    let lines = [
        &format!("show --full {task} --json"),
        &format!("log {task} --json"),
        "list --all --json",
        "ready --json",
        "search secret --all --json",
        "export",
    ];
    lines.map(|line| repo.run(line).ok()).into()
}

/// Two clones and their remote, with one task that all three have archived.
fn archived_by_all(format: Format) -> (TestEnv, Dir, Dir, Dir, String) {
    let env = TestEnv::of(format);
    let (origin, a, b) = env.team();
    let id = closed(&a, "old");
    sync_each([&a, &b]);
    a.json(ARCHIVE);
    sync_each([&a, &b]);
    assert!([&origin, &a, &b].iter().all(|repo| task_refs(repo).is_empty()));
    (env, origin, a, b, id)
}

#[track_caller]
fn assert_at_rest(origin: &Dir, clones: &[&Dir]) {
    let hosted = origin.stored();
    for clone in clones {
        assert_eq!(counts(&clone.idles("sync")), [0, 0, 0]);
        assert_eq!(clone.json("status")["unsynced"], 0);
    }
    assert_eq!(origin.stored(), hosted);
}

#[test]
fn no_answer_changes_and_a_write_brings_the_ref_back() {
    for format in formats() {
        let repo = TestEnv::of(format).repo("repo");
        let (id, open) = (closed(&repo, "old"), repo.id("add open"));
        let before = answers(&repo, &id);
        assert_eq!(repo.idles("archive")["too_recent"], 1);
        assert_eq!(repo.idles(&format!("{ARCHIVE} --dry-run"))["archived"], 1);
        assert_eq!(repo.later(31 * 24 * 60).json("archive")["archived_tasks"], json!([id]));
        assert_eq!(task_refs(&repo), set([&open]));
        assert_eq!(answers(&repo, &id), before);
        repo.sh("git gc -q --prune=now && rm -r .git/workit/cache");
        assert_eq!(answers(&repo, &id), before);
        repo.sh("printf x | dd of=.git/workit/cache/archive bs=1 seek=50 conv=notrunc; rm .git/workit/cache/tasks*");
        assert_eq!(answers(&repo, &id), before);
        assert_eq!(repo.json("doctor")["problems"], json!([]));
        assert_eq!(repo.run("status").stderr, "");
        assert_eq!(repo.git("log -1 --format=%ct refs/workit/archive"), "1");

        repo.json(&format!("reopen {id}"));
        assert_eq!(task_refs(&repo), set([&open, &id]));
        assert_eq!(repo.idles(ARCHIVE)["archived"], 0);
        repo.fsck();
    }
}

#[test]
fn a_new_clone_gets_the_archive_and_restoring_reaches_everybody() {
    for format in storages() {
        let (env, origin, a, b, id) = archived_by_all(format);
        let c = env.clone("c");
        assert_eq!(counts(&c.idles("sync --dry-run")), [1, 0, 0]);
        assert_eq!(counts(&c.json("sync")), [1, 0, 0]);
        assert_eq!((c.notes(&id), c.tips()), (vec!["old-secret".to_owned()], origin.tips()));
        assert_at_rest(&origin, &[&a, &b, &c]);

        assert_eq!(b.json("archive --restore")["restored"], 1);
        sync_each([&b, &a, &c]);
        assert!([&origin, &a, &b, &c].iter().all(|repo| task_refs(repo) == set([&id])));
        assert_at_rest(&origin, &[&a, &b, &c]);
    }
}

#[test]
fn two_clones_archive_at_once_and_the_remote_only_moves_forward() {
    let (_env, origin, a, b, _) = archived_by_all(SHA1);
    origin.script(
        "hooks/update",
        "[ $1 != refs/workit/archive ] || git merge-base --is-ancestor $2 $3",
    );
    for (clone, title) in [(&a, "ours"), (&b, "theirs")] {
        closed(clone, title);
        clone.json(ARCHIVE);
        assert_eq!(clone.json("status")["unsynced"], 1);
    }
    race(2, |n| [&a, &b][n].json("sync"));
    sync_each([&a, &b]);
    assert_eq!((a.tips(), b.tips()), (origin.tips(), origin.tips()));
    assert_eq!(
        (set(a.titles("list --all")), task_refs(&origin)),
        (set(["old", "ours", "theirs"]), set([""; 0]))
    );
}

#[test]
fn a_write_that_races_the_removal_of_its_ref_is_kept() {
    let (origin, a, b) = TestEnv::new().team();
    let id = closed(&a, "old");
    sync_each([&a, &b]);
    b.json(&format!("note late -t {id}"));
    a.json(ARCHIVE);
    // The second push is the removal.
    let late = format!("git --git-dir=../b/.git push -q ../origin.git '{NAMESPACE}' >&2");
    a.script(
        "../receive",
        &format!(
            "echo >> ../calls\n[ $(wc -l < ../calls) = 2 ] && {late}\nexec git receive-pack \"$@\""
        ),
    );
    a.git("config remote.origin.receivepack ../receive");
    a.json("sync");
    assert_eq!(task_refs(&origin), set([&id]));
    assert_eq!(a.notes(&id), ["old-secret", "late"]);
}

#[test]
fn a_ref_that_another_program_made_is_joined_with_the_entry() {
    let (_, a, b) = TestEnv::new().team();
    let id = shared(&a, &b);
    b.json(&format!("note aside -t {id}"));
    a.json(&format!("close {id}"));
    a.json(ARCHIVE);
    a.git(&format!("fetch -q ../b '{NAMESPACE}'"));
    assert_eq!(
        (&a.task(&format!("show {id}"))["status"], a.notes(&id)),
        (&json!("closed"), vec!["aside".to_owned()])
    );
    a.json(&format!("note after -t {id}"));
    a.git("update-ref -d refs/workit/archive");
    assert_eq!(a.task(&format!("show {id}"))["status"], "closed");
}

#[test]
fn an_archived_task_still_counts_as_a_need_and_as_a_parent() {
    let (env, origin, a, b, old) = archived_by_all(SHA1);
    let parent = a.id("add parent");
    let child = a.id(&format!("add child --parent {parent} --needs {old}"));
    a.json(&format!("close {parent} --outcome stopped"));
    let before = answers(&a, &child);
    assert_eq!(a.json(ARCHIVE)["archived_tasks"], json!([parent]));
    let c = env.clone("c");
    sync_each([&a, &b, &c]);
    assert_eq!(task_refs(&origin), set([&child]));
    assert_eq!((answers(&a, &child), answers(&c, &child)), (before.clone(), before));
    assert_at_rest(&origin, &[&a, &b, &c]);

    c.json(&format!("reopen {old}"));
    assert_eq!(c.task(&format!("show {child}"))["waiting_on"], json!([old]));
}

#[test]
fn erased_text_leaves_every_archive_and_a_stale_one_cannot_bring_it_back() {
    for verb in ["redact", "delete"] {
        let (_env, origin, a, b, id) = archived_by_all(SHA1);
        let erased = if verb == "redact" { note_id(&a, &id, "old-secret") } else { id.clone() };
        a.json(&format!("{verb} {erased} --yes"));
        assert!(!reaches(&a, "old-secret"));
        a.json("sync");
        assert!(!reaches(&origin, "old-secret"));

        closed(&b, "other");
        b.json(ARCHIVE);
        b.git("push -qf origin refs/workit/archive");
        a.json("sync");
        assert!(!reaches(&origin, "old-secret") && !reaches(&a, "old-secret"));
        assert_eq!(b.json("push")["erased"], json!([id]));
        assert!(!reaches(&origin, "old-secret") && !reaches(&b, "old-secret"));
        assert!(reaches(&origin, "other-secret"));
        assert_eq!(b.idles(ARCHIVE)["archived"], 0);
        assert_at_rest(&origin, &[&a, &b]);
    }
}

#[test]
fn any_clone_removes_a_ref_that_came_back_and_keeps_one_with_news() {
    let env = TestEnv::new();
    let (origin, a, b) = env.team();
    let (stale, erased) = (closed(&a, "stale"), closed(&a, "erased"));
    sync_each([&a, &b]);
    a.json(&format!("note later -t {stale}"));
    a.json(ARCHIVE);
    a.json("sync");
    b.json(&format!("redact {} --yes", note_id(&b, &erased, "erased-secret")));
    b.git(&format!("push -q origin '{NAMESPACE}'"));

    let c = env.clone("c");
    assert_eq!(c.json("sync")["archive"]["refs_removed"], 1);
    assert_eq!(task_refs(&origin), set([erased]));
    sync_each([&a, &b]);
    assert!([&origin, &a, &b, &c].iter().all(|repo| !reaches(repo, "erased-secret")));
    assert_eq!(b.notes(&stale), ["stale-secret", "later"]);
    assert_at_rest(&origin, &[&a, &b, &c]);
}

#[test]
fn a_restoring_survives_a_sync_between_its_two_pushes() {
    let (_env, origin, a, b, id) = archived_by_all(SHA1);
    a.json("archive --restore");
    // The first push gives the ref back, and the second empties the archive.
    let rival = "env -u WORKIT_SYNCING git -C ../b workit sync --json > ../rival </dev/null";
    a.script(
        "../receive",
        &format!(
            "echo >> ../calls\n[ $(wc -l < ../calls) = 2 ] && {rival}\nexec git receive-pack \"$@\""
        ),
    );
    a.git("config remote.origin.receivepack ../receive");
    a.json("sync");
    assert!(a.read("../rival").contains(r#""refs_removed":1"#));
    assert_eq!(task_refs(&origin), set([&id]));
    b.json("sync");
    assert_at_rest(&origin, &[&a, &b]);
}

#[test]
fn an_archive_that_carries_code_is_set_aside() {
    for shape in ["entry", "replaced entry", "parent", "tree"] {
        let (env, origin, a, _, id) = archived_by_all(SHA1);
        let other = uuid::Uuid::new_v4();
        let code = origin.git("commit-tree main^{tree} -m smuggled");
        let (empty, sound) = (
            origin.git("hash-object -t tree /dev/null"),
            origin.git("rev-parse refs/workit/archive"),
        );
        let tip = origin.git("rev-parse refs/workit/archive^");
        let commit = |tree: &str, before: &str, parent: &str, line: &str| {
            origin.git(&format!(
                "commit-tree {tree} -p {before} -p {parent} -m 'Archive tasks' -m '{line}'"
            ))
        };
        let forged = match shape {
            "entry" => commit(&empty, &sound, &code, &format!("{other} {code}")),
            "parent" => commit(&empty, &sound, &code, &format!("{id} {tip}")),
            "tree" => commit("main^{tree}", &sound, &tip, &format!("{id} {tip}")),
            _ => commit(
                &empty,
                &commit(&empty, &sound, &code, &format!("{id} {code}")),
                &tip,
                &format!("{id} {tip}"),
            ),
        };
        origin.git(&format!("update-ref refs/workit/archive {forged}"));
        let live = a.id("add live");
        let output = a.run("sync --json");
        assert_eq!(output.code, i32::from(shape != "replaced entry"), "{shape}");
        assert!(task_refs(&origin).contains(&live), "{shape}");
        let c = env.clone("c");
        c.run("sync");
        for clone in [&a, &c] {
            assert!(!reaches(clone, "smuggled"), "{shape}");
            assert_eq!(clone.notes(&id), ["old-secret"]);
        }
    }
}

#[test]
fn a_host_that_refuses_or_hides_the_archive_gets_refs() {
    for setting in ["receive.hideRefs", "uploadpack.hideRefs"] {
        let (origin, a, _) = TestEnv::new().team();
        origin.git(&format!("config {setting} refs/workit/archive"));
        let synced = closed(&a, "synced");
        a.json("sync");
        let unsynced = closed(&a, "unsynced");
        a.json(ARCHIVE);
        assert!(a.refuses("sync", 1, "partial").contains("archive"));
        assert_eq!(task_refs(&origin), set([synced, unsynced]));
        origin.git(&format!("config --unset {setting}"));
        a.json("sync");
        assert_eq!(task_refs(&origin), set([""; 0]));
    }
}

#[test]
fn a_host_that_refuses_to_remove_refs_fails_no_sync() {
    let (origin, a, _) = TestEnv::new().team();
    origin.script("hooks/update", "echo $3 | grep -q [1-9a-f]");
    let id = closed(&a, "old");
    a.json("sync");
    a.json(ARCHIVE);
    assert!(text(&a.json("sync")["advice"][0]).contains("would not remove"));
    assert_eq!(task_refs(&origin), set([id]));
    origin.sh("rm hooks/update");
    assert_eq!(a.json("sync")["advice"], json!([]));
    assert_eq!(task_refs(&origin), set([""; 0]));
}

#[test]
fn a_lost_archive_comes_back_from_the_other_side() {
    let (_env, origin, a, b, id) = archived_by_all(SHA1);
    origin.git("update-ref -d refs/workit/archive");
    a.json("sync");
    assert_eq!(origin.tips(), b.tips());
    a.git("update-ref -d refs/workit/archive");
    assert!(a.run("status").stderr.contains(&id[..8]));
    a.json("sync");
    assert_eq!((a.tips(), origin.tips()), (b.tips(), b.tips()));

    a.git("update-ref refs/workit/archive main");
    assert_eq!(a.json("doctor --fix")["problems"], json!([]));
    assert_eq!(a.notes(&id), ["old-secret"]);
}

#[test]
fn a_bundle_carries_it() {
    let (env, _, a, _, id) = archived_by_all(SHA1);
    a.git("bundle create -q ../tasks.bundle --glob='refs/workit/*'");
    let elsewhere = env.repo("elsewhere");
    elsewhere.json("fetch ../tasks.bundle");
    assert_eq!((elsewhere.notes(&id), elsewhere.tips()), (a.notes(&id), a.tips()));
}

#[test]
fn main_can_ask_for_it_and_a_branch_cannot() {
    let (origin, a, _) = TestEnv::new().team();
    closed(&a, "old");
    a.git("switch -qc side");
    a.commit(".gitworkit", "[workit]\narchive = 1d\n");
    assert_eq!(a.later(25 * 60).json("sync")["archive"]["archived"], 0);
    a.git("push -q origin side:main");
    a.sh("git switch -q main && git merge -q side");
    assert_eq!(a.json("sync")["archive"]["archived"], 0);
    let report = a.later(25 * 60).json("sync");
    assert_eq!(
        report["archive"],
        json!({ "archived": 1, "published": true, "refs_removed": 1, "problem": null })
    );
    assert_eq!(task_refs(&origin), set([""; 0]));
    assert!(a.refuses("archive --restore", 2, "invalid_input").contains("workit.archive"));
}

#[test]
fn it_is_suggested_once_it_would_pay() {
    let (origin, a, _) = TestEnv::new().team();
    let issue = |n| json!({ "id": format!("bd-{n}"), "title": "old", "status": "closed", "created_at": "2020-01-01T00:00:00Z" });
    let issues: String = (0..1000).map(|n| format!("{}\n", issue(n))).collect();
    a.pipe("import beads -", issues.as_bytes());
    a.json("sync");
    for (line, key) in [("sync", "advice"), ("doctor", "notes")] {
        assert!(a.json(line)[key].to_string().contains("1000 closed tasks"), "{line}");
    }
    assert_eq!(a.json("archive")["archived"], 1000);
    assert_eq!(a.json("sync")["archive"]["refs_removed"], 1000);
    assert_eq!((task_refs(&origin).len(), &a.json("sync")["advice"]), (0, &json!([])));
    assert_eq!(a.task("show bd-7")["title"], "old");
}

#[test]
fn a_restoring_holds_across_two_remotes_and_an_old_bundle() {
    let (env, origin, a, b, id) = archived_by_all(SHA1);
    env.root().git("init -q --bare --template= second.git");
    let second = env.root().at("second.git");
    a.git("bundle create -q ../old.bundle --glob='refs/workit/*'");
    a.json("sync ../second.git");
    a.json("archive --restore");
    let round = [
        (&a, "origin"),
        (&b, "../second.git"),
        (&b, "origin"),
        (&a, "../second.git"),
        (&a, "../old.bundle"),
    ];
    round.iter().for_each(|(clone, remote)| drop(clone.json(&format!("sync {remote}"))));
    let hosted = [origin.stored(), second.stored()];
    round.iter().for_each(|(clone, remote)| drop(clone.idles(&format!("sync {remote}"))));
    assert_eq!([origin.stored(), second.stored()], hosted);
    assert!([&origin, &second, &a, &b].iter().all(|repo| task_refs(repo) == set([&id])));
}

#[test]
fn a_push_does_not_take_an_entry_and_leave_its_tombstone() {
    let (env, origin, a, _, id) = archived_by_all(SHA1);
    a.json(&format!("delete {id} --yes"));
    a.git(&format!("push -q origin '{NAMESPACE}'"));
    let fresh = env.clone("fresh");
    fresh.json("push");
    assert!(!reaches(&fresh, "old-secret") && !reaches(&origin, "old-secret"));
}
