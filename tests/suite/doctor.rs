//! `doctor` and `gc`.

use serde_json::json;

use crate::harness::*;

fn problems(repo: &Dir, line: &str) -> Vec<String> {
    let output = repo.run(&format!("{line} --json"));
    let kinds = column(&output.json()["problems"], "kind");
    assert_eq!(output.code, i32::from(!kinds.is_empty()), "{output:#?}");
    kinds
}

#[test]
fn a_pruning_refspec_is_named_and_its_victims_come_back() {
    for format in storages() {
        let (_, a, _) = TestEnv::of(format).team();
        let rewound = a.id("add rewound");
        a.json("sync");
        a.git("config --add remote.origin.fetch +refs/workit/*:refs/workit/*");
        a.json(&format!("note unpushed -t {rewound}"));
        let pruned = a.id("note unpushed");
        a.git("fetch -q --prune");
        assert!(a.run("status").stderr.contains("doctor --fix"));
        assert_eq!(problems(&a, "doctor"), ["configuration", "lost_events", "lost_events"]);
        a.json(&format!("note meanwhile -t {rewound}"));
        a.sh("git gc -q && rm -r .git/workit/cache");
        assert_eq!(items(&a.json("doctor --fix")["fixed"]).len(), 3);
        assert_eq!(
            (a.notes(&rewound), a.notes(&pruned)),
            (vec!["unpushed".into(), "meanwhile".into()], vec!["unpushed".into()])
        );
        assert_eq!((a.run("status").stderr, problems(&a, "doctor")), (String::new(), vec![]));
    }
}

#[test]
fn torn_files_are_mended_so_that_git_works_again() {
    let repo = TestEnv::new().repo("repo");
    let (empty_ref, torn_tip) = (repo.id("note kept"), repo.id("add other"));
    let tip = text(&repo.task(&format!("note torn -t {torn_tip}"))["revision"]);
    repo.sh(&format!(
        ": > .git/refs/workit/tasks/{empty_ref}; : > .git/objects/{}/{}; rm -r .git/workit",
        &tip[..2],
        &tip[2..]
    ));
    repo.write("./.git/refs/workit/tasks/00000000-0000-4000-8000-000000000000", "");
    repo.run(&format!("show {empty_ref} --json")).error(1, "damaged");
    assert_eq!(problems(&repo, "doctor"), ["broken_file"; 4]);
    assert_eq!(problems(&repo, "doctor --fix"), [""; 0]);
    assert_eq!((repo.notes(&empty_ref), repo.titles("list").len()), (vec!["kept".into()], 2));
    repo.git("gc -q");
    repo.fsck();
}

#[test]
fn what_a_killed_fetch_leaves_hides_no_lost_log() {
    for missing in ["~1^{tree}", "~1"] {
        let repo = TestEnv::new().repo("repo");
        let task = repo.id("note kept");
        repo.json("check --name c -- echo output");
        repo.json("note unfinished");
        let name = format!("refs/workit/tasks/{task}");
        let object = repo.git(&format!("rev-parse {name}{missing}"));
        repo.git(&format!("update-ref -d {name}"));
        repo.sh(&format!("rm -f .git/objects/{}/{}", &object[..2], &object[2..]));
        repo.run("doctor --fix");
        assert_eq!(repo.notes(&task), ["kept"], "{missing}");
    }
}

#[test]
fn recovery_never_undoes_an_erasure() {
    let repo = TestEnv::new().repo("repo");
    let (deleted, redacted) = (repo.id("add doomed"), repo.id("note secret"));
    let event = text(&repo.events("").last().unwrap()["id"]);
    let before = text(&repo.task("note after")["revision"]);
    repo.json(&format!("delete {deleted} --yes"));
    repo.json(&format!("redact {event} --yes"));
    assert_eq!(problems(&repo, "doctor"), [""; 0]);
    repo.sh(&format!("git update-ref -d refs/workit/tasks/{deleted}; git update-ref refs/workit/tasks/{redacted} {before}"));
    assert_eq!(problems(&repo, "doctor --fix"), [""; 0]);
    assert_eq!(
        (repo.titles("list --all"), repo.notes(&redacted)),
        (vec!["main".into()], vec!["after".into()])
    );

    let other = repo.id("start 'second secret'");
    repo.forge_event(
        &other,
        json!({ "kind": "redacted", "data": { "event": repo.events("")[0]["id"] } }),
    );
    assert_eq!(problems(&repo, "doctor"), ["unapplied_erasure"]);
    repo.json("doctor --fix");
    repo.git("gc -q --prune=now");
    assert!(!repo.holds("secret"));
}

#[test]
fn what_it_must_not_touch_is_named_and_left() {
    let repo = TestEnv::new().repo("repo");
    let (damaged, locked, x, y) =
        (repo.id("add damaged"), repo.id("add locked"), repo.id("add x"), repo.id("add y"));
    repo.forge(&damaged, "no event here");
    repo.json(&format!("dep add {x} -t {y}"));
    repo.forge_event(&x, json!({ "kind": "need_added", "data": { "task": y } }));
    let lock = format!(".git/refs/workit/tasks/{locked}.lock");
    repo.write(&lock, "");
    assert!(repo.refuses(&format!("note blocked -t {locked}"), 4, "busy").contains(&lock));
    assert_eq!(problems(&repo, "doctor --fix"), ["stale_lock", "damaged", "cycle"]);
    assert!(repo.has(&lock));
    let listed = repo.run("list");
    assert!(listed.stderr.contains(&damaged) && listed.ok().lines().count() == 3);
    repo.json(&format!("delete {damaged} --yes"));
    repo.sh(&format!("rm {lock}; git workit dep rm {x} -t {y}"));
    assert_eq!(problems(&repo, "doctor"), [""; 0]);
}

#[test]
fn gc_packs_ours_beside_writers_and_leaves_the_users_objects() {
    for format in formats() {
        let repo = TestEnv::of(format).repo("repo");
        let id = repo.id("check --name tests -- echo kept");
        let unreachable = repo.exec("git", "hash-object -w --stdin", b"the user's own").ok();
        let path = format!(".git/objects/{}/{}", &unreachable[..2], &unreachable[2..]);
        repo.sh(&format!("touch -t 200101010000 {path} .git/workit/cache/tmp_obj_left"));
        assert_eq!(repo.idles("gc --dry-run")["after"]["loose_objects"], 6);
        race(3, |racer| {
            (0..4).for_each(|n| {
                drop(repo.json(&if racer == 0 { "gc".into() } else { format!("note {racer}-{n}") }))
            })
        });
        let after = repo.json("gc")["after"].take();
        assert_eq!(
            (&after["loose_objects"], &after["loose_refs"], repo.notes(&id).len()),
            (&json!(0), &json!(0), 8)
        );
        assert_eq!((repo.has(&path), repo.has(".git/workit/cache/tmp_obj_left")), (true, false));
        assert_eq!(repo.sh("ls .git/objects/pack/*.pack | grep -c ^ || true").trim(), "1");
        repo.fsck();
    }
}

#[test]
fn a_store_that_is_never_collected_keeps_itself_packed() {
    let repo = TestEnv::new().repo("repo");
    repo.git("config workit.fsync false");
    let mut environment = git_workit::Environment::default();
    (environment.name, environment.email) = (Some("T".into()), Some("t@example.com".into()));
    let workit = git_workit::Workit::open_with(&repo.path, environment).unwrap();
    let mut task = git_workit::NewTask::new("labelled");
    task.labels = (0..29).map(|n| n.to_string()).collect();
    (0..200).for_each(|_| drop(workit.add(&task).unwrap()));
    let sizes = workit.gc(true).unwrap().before;
    assert!(
        sizes.loose_refs <= 48 && sizes.loose_objects < 5000 && sizes.packed_bytes > 0,
        "{sizes:?}"
    );
    assert_eq!(repo.json("list")["total"], 200);
}

#[test]
fn a_crowded_store_gets_advice_that_does_not_hinder_a_sync() {
    let (_, a, b) = TestEnv::new().team();
    let issue =
        |n| format!(r#"{{"id":"bd-{n}","title":"t","created_at":"2026-01-01T00:00:00Z"}}"#) + "\n";
    a.pipe("import beads -", String::from_iter((0..1000).map(issue)).as_bytes());
    let advice = text(&a.json("doctor")["notes"][0]);
    a.sh(advice.split('`').nth(3).unwrap());
    assert_eq!(a.json("doctor")["notes"], json!([]));
    b.json("add theirs");
    b.json("push");
    assert_eq!(a.json("fetch")["fetched"], 1);
}
