//! Decisions, findings, children, search, and the checkout's lock.

use serde_json::json;

use crate::bed::*;

#[test]
fn decisions_can_be_revoked_once() {
    let repo = Bed::new().repo("repo");
    let first = text(&repo.task("decide 'Use LRU' --why simple")["decisions"][0]["id"]);
    let decisions =
        repo.task(&format!("decide 'Use LFU' --revoke {}", &first[..6]))["decisions"].take();
    assert_eq!(
        (column(&decisions, "text"), column(&decisions, "revoked")),
        (vec!["Use LRU".into(), "Use LFU".into()], vec!["true".into(), "false".into()])
    );
    repo.refuses(&format!("decide --revoke {first}"), 3, "invalid_transition");
    repo.refuses("decide x --revoke 00000000", 1, "not_found");
}

#[test]
fn open_findings_and_children_hold_a_close() {
    let repo = Bed::new().repo("repo");
    let parent = repo.id("start parent");
    let child = repo.id(&format!("add child --parent {parent}"));
    let finding = text(&repo.task("finding add 'Leaks a handle'")["findings"][0]["id"]);
    let message = repo.refuses("close", 3, "requirements_unmet");
    assert!(message.contains(&finding[..8]) && message.contains(&child[..8]), "{message}");
    let resolve = format!("finding resolve {finding} --as fixed --why closed");
    assert_eq!(repo.worktree("elsewhere").task(&resolve)["findings"][0]["resolution"], "fixed");
    repo.refuses(&resolve, 3, "invalid_transition");
    repo.refuses("close", 3, "requirements_unmet");
    repo.refuses("close --outcome limited", 2, "invalid_input");
    let closure =
        repo.task("close --outcome limited --summary 'The child can wait'")["closure"].take();
    assert_eq!(closure["waived"], json!([{ "kind": "child", "id": child }]));
    repo.json("reopen");
    repo.json(&format!("close {child} --outcome stopped"));
    assert_eq!(repo.task("close")["outcome"], "done");
}

#[test]
fn long_lists_give_their_newest_twenty() {
    let repo = Bed::new().repo("repo");
    (0..22).for_each(|n| drop(repo.json(&format!("decide {n}"))));
    let task = repo.task("show");
    assert_eq!(
        (
            items(&task["decisions"]).len(),
            &task["decisions"][0]["text"],
            &task["counts"]["decisions"]
        ),
        (20, &json!("2"), &json!(22))
    );
    assert_eq!(items(&repo.task("show --full")["decisions"]).len(), 22);
}

#[test]
fn search_reads_all_prose_and_takes_words_as_words() {
    let repo = Bed::new().repo("repo");
    repo.json("add 'Unrelated 数据库迁移'");
    repo.json("start 'Café cache' --body walrus");
    assert_eq!(repo.titles("search ocelot"), [""; 0]);
    for line in [
        "note ocelot",
        "note later",
        "decide heron --why badger",
        "finding add 'lynx in src/main.rs'",
    ] {
        repo.json(line);
    }
    for words in
        ["cafe", "WALRUS ocelot", "heron badger", "lyn", "src/main.rs", "'\"lynx' '(heron*'"]
    {
        assert_eq!(repo.titles(&format!("search {words}")), ["Café cache"], "{words}");
    }
    assert_eq!(repo.titles("search 据库"), ["Unrelated 数据库迁移"]);
    for words in ["walrus OR unrelated", "text:walrus", "'*'", "\"'; DROP TABLE tasks\""] {
        assert_eq!(repo.titles(&format!("search {words}")), [""; 0], "{words}");
    }
    repo.json("edit --body seal");
    repo.json("close --outcome stopped");
    assert_eq!(
        [
            repo.titles("search seal").len(),
            repo.titles("search seal --all").len(),
            repo.titles("search walrus --all").len()
        ],
        [0, 1, 0]
    );
}

#[test]
fn a_lock_keeps_rivals_out_and_lets_its_own_command_in() {
    let repo = Bed::new().repo("repo");
    assert_eq!(repo.run("lock -- git workit lock -- sh -c 'exit 7'").code, 7);
    let holder = repo
        .with("GIT_AUTHOR_NAME", "Holder")
        .spawn("lock -- sh -c 'touch ../held; until [ -e ../go ]; do sleep 0.02; done'");
    wait_until("the lock is held", || repo.has("../held"));
    assert!(repo.refuses("lock -- true", 4, "busy").contains("Holder"));
    assert_eq!(repo.json("status")["lock"]["state"], "running");
    repo.worktree("other").json("lock -- true");
    let waiter = repo.spawn("lock --wait 1m -- test -e ../go");
    repo.write("../go", "");
    for child in [holder, waiter] {
        Output::of(child, "lock").ok();
    }
    assert_eq!(repo.json("status")["lock"], json!(null));
}

#[test]
fn a_killed_holder_frees_the_lock_and_leaves_the_outcome_unknown() {
    let repo = Bed::new().repo("repo");
    let mut holder =
        repo.spawn("lock -- sh -c 'sleep 100 & echo $! > ../tmp; mv ../tmp ../pid; wait'");
    wait_until("the lock is held", || repo.has("../pid"));
    holder.kill().unwrap();
    holder.wait().unwrap();
    wait_until("its command is gone", || !is_running(&repo.read("../pid")));
    assert_eq!(repo.json("status")["lock"]["state"], "outcome_unknown");
    let next = repo.run("lock -- true");
    assert!(next.code == 0 && next.stderr.contains("outcome_unknown"), "{next:?}");
}
