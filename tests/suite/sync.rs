//! Two clones and a remote.

use serde_json::{Value, json};

use crate::harness::*;

pub fn counts(report: &Value) -> [u64; 3] {
    ["fetched", "merged", "pushed"].map(|key| report[key].as_u64().unwrap())
}

#[test]
fn clones_that_wrote_apart_converge_in_every_format() {
    for format in formats() {
        let (origin, a, b) = TestEnv::of(format).team();
        let id = a.id("add shared");
        assert_eq!(a.json("status")["unsynced"], 1);
        assert_eq!(counts(&a.json("sync")), [0, 0, 1]);
        assert_eq!(a.json("status")["unsynced"], 0);
        b.json("add 'made before the first sync'");
        assert_eq!(counts(&b.json("sync")), [1, 0, 1]);
        a.json(&format!("note a1 -t {id}"));
        for n in 1..=5 {
            b.json(&format!("note b{n} -t {id}"));
        }
        assert_eq!(counts(&a.json("sync")), [1, 0, 1]);
        assert_eq!(counts(&b.idles("sync --dry-run")), [0, 1, 1]);
        assert_eq!(counts(&b.json("sync")), [0, 1, 1]);
        assert_eq!(counts(&a.json("sync")), [1, 0, 0]);

        assert_eq!((a.tips(), b.tips()), (origin.tips(), origin.tips()));
        assert_eq!(a.notes(&id), ["a1", "b1", "b2", "b3", "b4", "b5"]);
        assert_eq!(a.json(&format!("log {id}")), b.json(&format!("log {id}")));
        for clone in [&a, &b] {
            assert_eq!(counts(&clone.idles("sync")), [0, 0, 0]);
        }
        for repo in [&a, &b, &origin] {
            repo.git("gc -q --prune=now");
            repo.fsck();
            assert_eq!(repo.notes(&id).len(), 6);
        }
    }
}

#[test]
fn two_clones_that_merge_the_same_tips_get_the_same_commit() {
    let (_, a, b) = TestEnv::new().team();
    let id = a.id("add shared");
    b.json("fetch ../a");
    a.json(&format!("note a -t {id}"));
    b.later(90).json(&format!("note b -t {id}"));
    a.git("bundle create -q ../a.bundle --glob=refs/workit/tasks/*");
    assert_eq!(counts(&a.json("fetch ../b")), [0, 1, 0]);
    assert_eq!(counts(&b.with("TZ", "Asia/Tokyo").json("fetch ../a.bundle")), [0, 1, 0]);
    assert_eq!(a.tips(), b.tips());
}

#[test]
fn three_clones_in_a_ring_come_to_rest() {
    let env = TestEnv::new();
    let (_, a, b) = env.team();
    let ring = [a, b, env.clone("c")];
    let id = ring[0].id("add shared");
    for clone in &ring {
        clone.json("fetch ../a");
    }
    for clone in &ring {
        clone.json(&format!("note here -t {id}"));
    }
    let round = || {
        // Each takes what its neighbour had before anyone moved.
        ring.iter().for_each(|clone| {
            drop(clone.git("bundle create -q all.bundle --glob=refs/workit/tasks/*"))
        });
        ring.iter()
            .zip(["b", "c", "a"])
            .map(|(clone, next)| counts(&clone.json(&format!("fetch ../{next}/all.bundle")))[1])
            .sum::<u64>()
    };
    assert_eq!([round(), round(), round(), round()], [3, 3, 0, 0]);
    assert!(ring.iter().all(|clone| clone.notes(&id).len() == 3));
}

#[test]
fn fetch_and_push_go_one_way() {
    let (origin, a, b) = TestEnv::new().team();
    let id = a.id("add from-a");
    a.json("push");
    b.json("add from-b");
    assert_eq!(counts(&b.json("push")), [0, 0, 1]);
    assert_eq!(b.titles("list"), ["from-b"]);
    b.json("add unpublished");
    assert_eq!(counts(&b.json("fetch")), [1, 0, 0]);
    assert_eq!(set(origin.titles("list")), set(["from-a", "from-b"]));

    a.json(&format!("note a -t {id}"));
    a.json("push");
    assert_eq!(counts(&b.json("push")), [0, 0, 1]);
    assert_eq!((b.notes(&id).len(), &b.json("status")["unsynced"]), (0, &json!(0)));
    b.json(&format!("note b -t {id}"));
    assert_eq!(counts(&b.json("push")), [0, 1, 1]);
    assert_eq!(origin.notes(&id), ["a", "b"]);
}

#[test]
fn concurrent_edits_show_as_a_conflict_until_set_again() {
    let (_, a, b) = TestEnv::new().team();
    let id = a.id("add original");
    a.json("sync");
    b.json("sync");
    a.json(&format!("edit {id} --title from-a --priority 0 --label a"));
    b.json(&format!("edit {id} --title from-b --priority 0 --label b"));
    assert_eq!(
        [&a, &b, &a].map(|clone| clone.json("sync")["conflicts"].take()),
        [json!([]), json!([id]), json!([])]
    );
    let task = a.task(&format!("note unrelated -t {id}"));
    assert_eq!((&task["title"], &task["labels"]), (&json!("from-b"), &json!(["a", "b"])));
    assert_eq!(
        (column(&task["conflicts"], "field"), column(&task["conflicts"], "value")),
        (vec!["title".into()], vec!["from-a".into()])
    );
    assert_eq!(a.task(&format!("edit {id} --title from-b"))["conflicts"], json!([]));
    a.json("sync");
    b.json("sync");
    assert_eq!(b.task(&format!("show {id}"))["conflicts"], json!([]));
}

#[test]
fn cause_comes_before_effect_whatever_the_clocks_say() {
    let (_, a, b) = TestEnv::new().team();
    let b = b.later(365 * 24 * 60);
    let id = b.id("add 'from the future'");
    b.json(&format!("claim {id}"));
    b.json("sync");
    a.json("sync");
    assert_eq!(
        a.titles("ready"),
        ["from the future"],
        "a lease dated a year ahead counts as lapsed"
    );
    a.json(&format!("edit {id} --title corrected"));
    a.json("sync");
    b.json("sync");
    assert_eq!(b.titles("list"), ["corrected"]);
}

#[test]
fn many_tasks_go_in_bulk() {
    for format in storages() {
        let (origin, a, b) = TestEnv::of(format).team();
        a.git("tag -a v1 -m release");
        b.sh("git tag -a v2 -m release && git pack-refs --all");
        let stream: String = (0..130)
            .map(|n| {
                let task = uuid::Uuid::new_v4();
                let event = json!({ "v": 1, "id": uuid::Uuid::new_v4(), "task": task, "at": n, "kind": "opened", "data": { "title": n.to_string() } });
                format!("commit refs/workit/tasks/{task}\ncommitter T <t@example.com> 0 +0000\ndata <<END\nopened\n\n{event}\nEND\n")
            })
            .collect();
        a.exec("git", "fast-import --quiet", stream.as_bytes()).ok();
        assert_eq!(counts(&a.json("sync")), [0, 0, 130]);
        let others = b.git("show-ref -d");
        assert_eq!(counts(&b.json("sync")), [130, 0, 0]);
        assert_eq!((b.tips(), b.sh("git show-ref -d | grep -v workit")), (origin.tips(), others));
        assert_eq!(b.json("list")["total"], 130);
        b.fsck();
    }
}
