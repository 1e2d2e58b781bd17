//! libgit2 as a second implementation, written from `docs/format.md`.

use git2::{Repository, Signature, Time};
use serde_json::{Value, json};

use crate::harness::*;

/// Appends an event with a compare-and-swap, and says whether that won.
fn append(repo: &Repository, task: &str, kind: &str, data: Value) -> bool {
    let name = format!("refs/workit/tasks/{task}");
    let tip = repo.find_reference(&name).ok().map(|tip| tip.peel_to_commit().unwrap());
    let actor = json!({ "name": "Second", "email": "second@example.com" });
    let event = json!({ "v": 1, "id": uuid::Uuid::new_v4(), "task": task, "at": "2026-03-01T10:00:00.000Z", "actor": actor, "kind": kind, "data": data });
    let tree = repo.find_tree(repo.treebuilder(None).unwrap().write().unwrap()).unwrap();
    let author =
        Signature::new("Second", "second@example.com", &Time::new(1_772_359_200, 0)).unwrap();
    let commit = repo
        .commit(
            None,
            &author,
            &author,
            &format!("{kind}\n\n{event}\n"),
            &tree,
            &Vec::from_iter(&tip),
        )
        .unwrap();
    match tip {
        Some(tip) => repo.reference_matching(&name, commit, true, tip.id(), "").is_ok(),
        None => repo.reference(&name, commit, false, "").is_ok(),
    }
}

#[test]
fn libgit2_reads_what_we_wrote() {
    let dir = TestEnv::new().repo("repo");
    let id = dir.id("start title");
    dir.json("note hello");
    dir.json("check --name tests -- echo output");
    let repo = Repository::open(&dir.path).unwrap();
    let mut walk = repo.revwalk().unwrap();
    walk.push_ref(&format!("refs/workit/tasks/{id}")).unwrap();
    let commits: Vec<_> = walk.map(|id| repo.find_commit(id.unwrap()).unwrap()).collect();
    assert_eq!(commits.len(), 4);
    for (commit, ours) in commits.iter().rev().zip(dir.events(&id)) {
        let event: Value =
            serde_json::from_str(commit.message().unwrap().lines().nth(2).unwrap()).unwrap();
        assert_eq!(
            (&event["v"], &event["task"], &ours["commit"]),
            (&json!(1), &json!(id), &json!(commit.id().to_string()))
        );
        assert!(
            ["id", "at", "actor", "kind", "data"].iter().all(|key| event[key] == ours[key]),
            "{event} is not {ours}"
        );
        assert_eq!(commit.tree().unwrap().len(), usize::from(event["kind"] == "evidence"));
    }
    let attachment = commits[0].tree().unwrap().get_name("output").unwrap().id();
    assert_eq!(repo.find_blob(attachment).unwrap().content(), b"output\n");
}

#[test]
fn we_read_what_libgit2_wrote_even_as_it_races_us() {
    let dir = TestEnv::new().repo("repo");
    let task = uuid::Uuid::new_v4().to_string();
    assert!(append(
        &Repository::open(&dir.path).unwrap(),
        &task,
        "opened",
        json!({ "title": "Theirs" })
    ));
    assert_eq!(dir.titles("list"), ["Theirs"]);
    race(2, |rival| {
        let repo = Repository::open(&dir.path).unwrap();
        for n in 0..25 {
            if rival == 0 {
                dir.json(&format!("note ours-{n} -t {task}"));
            } else {
                wait_until("the append wins", || {
                    append(&repo, &task, "note", json!({ "text": format!("theirs-{n}") }))
                });
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        }
    });
    assert_eq!(set(dir.notes(&task)).len(), 50);
    assert_eq!(dir.task(&format!("show {task}"))["event_count"], 51);
}
