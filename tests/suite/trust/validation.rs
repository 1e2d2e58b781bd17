//! What is not a task's log neither comes in nor goes out, and what is merely newer is kept.

use serde_json::Value;

use super::*;

fn tip(repo: &Dir, task: &str) -> String {
    repo.git(&format!("rev-parse refs/workit/tasks/{task}"))
}

/// Gives a task's last commit another tree or more parents.
fn recommit(repo: &Dir, task: &str, tree: &str, parents: &str) {
    repo.sh(&format!(
        "ref=refs/workit/tasks/{task}
         git update-ref $ref $(git log -1 --format=%B $ref | git commit-tree -p $ref^ {parents} {tree})"
    ));
}

/// Spoils one task in each way, and returns each with a word that its reason must hold.
fn spoil(repo: &Dir, tasks: &[String]) -> Vec<(String, &'static str)> {
    let note = |task: &str, data: Value| {
        repo.forge_event(task, json!({ "kind": "note", "data": data }));
    };
    let plain = || json!({ "text": "x" });
    type Way<'a> = &'a dyn Fn(&str);
    let ways: [(&str, Way); 9] = [
        ("no event", &|task| drop(repo.forge(task, "just words\n"))),
        ("no event", &|task| drop(repo.git(&format!("update-ref refs/workit/tasks/{task} main")))),
        ("no event", &|task| {
            note(task, plain());
            recommit(repo, task, &repo.git("mktree"), "-p main");
        }),
        ("belongs to", &|task| {
            let other = uuid::Uuid::new_v4();
            repo.forge_event(task, json!({ "task": other, "kind": "note", "data": plain() }));
        }),
        ("limit", &|task| note(task, json!({ "text": "x".repeat(1 << 20) }))),
        ("title", &|task| {
            let data = json!({ "title": "x".repeat(1001) });
            repo.forge_event(task, json!({ "kind": "opened", "data": data }));
        }),
        ("nests", &|task| note(task, (0..64).fold(json!(0), |inner, _| json!([inner])))),
        ("attachment", &|task| {
            note(task, plain());
            let tree = repo.sh("printf '100644 blob %s\\tbig\\n' $(head -c 16777217 /dev/zero | git hash-object -w --stdin) | git mktree");
            recommit(repo, task, &tree, "");
        }),
        ("", &|task| {
            repo.sh(&format!(
                "git update-ref refs/workit/tasks/{task} $(echo blob | git hash-object -w --stdin)"
            ));
        }),
    ];
    let spoiled = ways.iter().zip(tasks).map(|((word, way), task)| {
        way(task);
        (task.clone(), *word)
    });
    spoiled.collect()
}

#[track_caller]
fn assert_set_aside(rejected: &BTreeMap<String, String>, bad: &[(String, &str)]) {
    assert_eq!(set(rejected.keys()), set(bad.iter().map(|(task, _)| task)), "{rejected:#?}");
    for (task, word) in bad {
        assert!(rejected[task].contains(word), "no {word:?} in {:?}", rejected[task]);
    }
}

#[test]
fn a_bad_task_is_set_aside_by_name_while_the_rest_arrive() {
    let env = TestEnv::new();
    let (origin, a, b) = env.team();
    let tasks = add_many(&a, 10);
    sync_each([&a, &b]);
    let bad = spoil(&origin, &tasks);
    origin.forge_event(&tasks[9], json!({ "kind": "note", "data": { "text": "good" } }));
    origin.git("update-ref refs/workit/tasks/not-a-task main");

    let fresh = env.clone("fresh");
    for clone in [&b, &fresh] {
        let (counts, rejected) = partly(clone, "sync");
        assert_eq!(counts, [1, 0, 0]);
        assert_set_aside(&rejected, &bad);
        assert_eq!(clone.notes(&tasks[9]), ["good"]);
    }
    assert!(bad.iter().all(|(task, _)| tip(&a, task) == tip(&b, task)));
    assert_eq!(fresh.tips().lines().count(), 1);

    // Deleting is the way out.
    for (task, _) in &bad {
        b.json(&format!("delete {task} --yes"));
    }
    sync_each([&b, &fresh, &a]);
    assert_eq!((a.tips(), &a.json("list")["total"]), (fresh.tips(), &json!(1)));
}

#[test]
fn a_bad_task_is_not_pushed_and_publishes_no_code() {
    // Over a hundred go by a pattern, which must not sweep the bad ones along.
    for (count, is_published) in [(10, true), (120, false)] {
        let (origin, a, _) = TestEnv::new().team();
        let tasks = add_many(&a, count);
        if is_published {
            a.json("sync");
        }
        a.commit("private", "unpublished code");
        let bad = spoil(&a, &tasks);
        a.json(&format!("note good -t {}", tasks[9]));
        let (counts, rejected) = partly(&a, "sync");
        assert_eq!(counts[2], count as u64 - 9);
        assert_set_aside(&rejected, &bad);
        assert!(!origin.holds("unpublished code"));
        assert_eq!(origin.notes(&tasks[9]), ["good"]);
    }
}

#[test]
fn a_remote_claim_publishes_no_code() {
    let (origin, a, _) = TestEnv::new().team();
    let id = a.id("add spoiled");
    a.json(&format!("note last -t {id}"));
    a.commit("src/private", "unpublished code");
    recommit(&a, &id, "main^{tree}", "");
    a.refuses(&format!("claim {id} --remote origin"), 1, "damaged");
    assert!(!origin.holds("unpublished code"));
}

#[test]
fn unknown_kinds_and_fields_survive_edits_merges_and_redactions() {
    let (_, a, b) = TestEnv::new().team();
    let id = shared(&a, &b);
    a.json(&format!("note secret -t {id}"));
    let commits = [
        json!({ "kind": "estimated", "data": { "points": 3 } }),
        json!({ "kind": "note", "data": { "text": "t", "mood": "calm" }, "signature": "s" }),
    ];
    let messages =
        commits.map(|keys| a.git(&format!("log -1 --format=%B {}", a.forge_event(&id, keys))));
    b.json(&format!("edit {id} --title edited"));
    sync_each([&a, &b]);
    b.json(&format!("redact {} --yes", note_id(&b, &id, "secret")));
    sync_each([&b, &a]);
    let log = a.git(&format!("log --format=%B refs/workit/tasks/{id}"));
    assert!(messages.iter().all(|message| log.contains(message)), "{log}");
    assert_eq!(a.titles("list"), ["edited"]);
}

#[test]
fn a_critical_kind_or_a_newer_format_makes_only_that_task_read_only() {
    for keys in [json!({ "kind": "sealed", "critical": true }), json!({ "kind": "note", "v": 2 })] {
        let (origin, a, b) = TestEnv::new().team();
        let (newer, forked, other) = (a.id("add newer"), a.id("add forked"), a.id("add other"));
        sync_each([&a, &b]);
        origin.forge_event(&newer, keys.clone());
        origin.forge_event(&forked, keys);
        b.json(&format!("note offline -t {forked}"));
        let (counts, rejected) = partly(&b, "sync");
        assert_eq!((counts, set(rejected.keys())), ([1, 0, 0], set([&forked])));
        assert_eq!(b.notes(&forked), ["offline"]);

        assert_eq!(b.task(&format!("show {newer}"))["title"], "newer");
        let opening = text(&b.events(&newer)[0]["id"]);
        for line in ["note x".into(), "delete --yes".into(), format!("redact {opening} --yes")] {
            b.refuses(&format!("{line} -t {newer}"), 1, "upgrade_required");
        }
        b.json(&format!("note fine -t {other}"));
    }
}
