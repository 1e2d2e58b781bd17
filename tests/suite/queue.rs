//! Needs, the ready queue and claims.

use serde_json::json;

use crate::harness::*;

#[test]
fn ready_is_what_nothing_holds_up_by_priority() {
    let repo = TestEnv::new().repo("repo");
    let base = repo.id("add base --priority 3");
    let epic = repo.id("add epic --priority 0");
    let part = repo.id(&format!("add part --parent {epic} --needs {base}"));
    repo.json("add urgent --priority 1");
    let ready = || {
        let (first, all) = (repo.json("ready --limit 1"), repo.titles("ready"));
        assert_eq!(first["total"], all.len());
        all
    };
    assert_eq!(ready(), ["urgent", "base"]);
    repo.json(&format!("close {base} --outcome stopped"));
    assert_eq!(ready(), ["urgent"]);
    repo.json(&format!("reopen {base}"));
    repo.json(&format!("close {base}"));
    assert_eq!(ready(), ["urgent", "part"]);
    repo.json(&format!("claim {part}"));
    assert_eq!(ready(), ["urgent"]);
    repo.json("close");
    assert_eq!(ready(), ["urgent"]);
}

#[test]
fn a_cycle_is_refused_and_one_made_by_a_merge_is_reported() {
    let (_, a, b) = TestEnv::new().team();
    let (x, y) = (a.id("add x"), a.id("add y"));
    a.json("sync");
    b.json("sync");
    a.json(&format!("dep add {y} -t {x}"));
    a.idles(&format!("dep add {y} -t {x}"));
    a.refuses(&format!("dep add {x} -t {y}"), 3, "cycle");
    a.refuses(&format!("dep add {x} -t {x}"), 3, "cycle");
    a.refuses(&format!("edit {x} --parent {y}"), 3, "cycle");
    a.refuses(&format!("add z --parent {y} --needs {x}"), 3, "cycle");
    b.json(&format!("dep add {x} -t {y}"));
    sync_each([&a, &b]);
    assert_eq!(b.task(&format!("show {x}"))["cycle"], json!([x, y, x]));
    assert_eq!(b.titles("ready"), [""; 0]);
    assert_eq!(b.task(&format!("dep rm {x} -t {y}"))["cycle"], json!([]));
    assert_eq!(b.titles("ready"), ["y"]);
}

#[test]
fn a_claim_binds_and_activates_until_release_or_lapse() {
    let repo = TestEnv::new().repo("repo");
    let (one, two) = (repo.worktree("one"), repo.worktree("two"));
    let id = repo.id("add work");
    let claimed = one.task("claim --next");
    assert_eq!((&claimed["status"], &claimed["branch"]), (&json!("active"), &json!("one")));
    two.refuses(&format!("claim {id}"), 3, "claimed");
    two.refuses(&format!("release {id}"), 3, "claimed");
    one.session("another").refuses(&format!("claim {id}"), 3, "claimed");
    two.refuses("claim --next", 1, "not_found");
    assert_eq!(repo.titles("list --status active"), ["work"]);

    one.later(50).json("note renewing");
    two.later(55).json(&format!("note 'not the holder' -t {id}"));
    assert_eq!(repo.later(105).titles("ready"), [""; 0]);
    let lapsed = repo.later(112).task(&format!("show {id}"));
    assert_eq!(
        (&lapsed["status"], &lapsed["branch"], &lapsed["claim"]),
        (&json!("open"), &json!(null), &json!(null))
    );
    assert_eq!(one.later(112).json("status")["task"], json!(null));
    for then in [repo.later(105), repo.later(112)] {
        assert_eq!(then.json("list --limit 0"), then.json("list"));
    }

    let released = two.later(60).task(&format!("release {id} --force"));
    assert_eq!((&released["status"], &released["branch"]), (&json!("open"), &json!(null)));
    two.json("start 'already here'");
    assert_eq!(two.task(&format!("claim {id} --ttl 5m"))["branch"], json!(null));
    assert_eq!(repo.later(6).titles("ready"), ["work"]);
}

#[test]
fn a_dead_claims_late_close_is_flagged() {
    let repo = TestEnv::new().repo("repo");
    let (slow, other) = (repo.worktree("slow"), repo.worktree("other"));
    let (first, second) = (repo.id("add first"), repo.id("add second"));
    slow.json(&format!("claim {first}"));
    let late = slow.later(61).run("close --json");
    assert_eq!(
        (&late.json()["task"]["closure"]["late"], late.stderr.contains("late")),
        (&json!(true), true)
    );
    slow.json(&format!("claim {second}"));
    assert_eq!(other.later(61).id("claim --next"), second);
    assert_eq!(
        column(&slow.later(62).task(&format!("close {second}"))["conflicts"], "field"),
        ["claim"]
    );
}

#[test]
fn eight_racers_get_eight_tasks_and_work_them_with_no_id() {
    let repo = TestEnv::new().repo("repo");
    repo.commit(".gitworkit", "[workit]\nrequire = tests\n");
    (0..9).for_each(|n| {
        drop(repo.json(&format!("add task{n} --label {}", if n == 0 { "other" } else { "pool" })))
    });
    let worktrees: Vec<_> = (0..8).map(|n| repo.worktree(&format!("agent{n}"))).collect();
    let ids = race(8, |n| {
        let agent = &worktrees[n];
        let id = agent.id("claim --next --label pool");
        agent.commit("code", &n.to_string());
        agent.json("note working");
        agent.json("check --name tests -- true");
        let closed = agent.task("close");
        assert_eq!(
            (&closed["id"], &closed["outcome"], &closed["closure"]["late"]),
            (&json!(id), &json!("verified"), &json!(false))
        );
        id
    });
    assert_eq!(set(column(&repo.json("list --status closed")["tasks"], "id")), set(&ids));
    assert_eq!((set(ids).len(), repo.titles("list")), (8, vec!["task0".into()]));
}

#[test]
fn agents_that_share_a_checkout_each_work_their_own_claim() {
    let repo = TestEnv::new().repo("repo");
    (0..4).for_each(|n| drop(repo.json(&format!("add task{n}"))));
    race(4, |n| {
        let agent = repo.session(&n.to_string());
        let id = agent.id("claim --next");
        assert_eq!([agent.id("note mine"), agent.id("close")], [id.clone(), id]);
    });
}

#[test]
fn four_clones_racing_for_a_remote_claim_give_one_winner() {
    let env = TestEnv::new();
    let origin = env.remote();
    let clones = ["a", "b", "c", "d"].map(|name| env.clone(name));
    let id = clones[0].id("add contested");
    clones[0].json("sync");
    let outputs = race(4, |n| clones[n].run(&format!("claim {id} --remote origin --json")));
    let winners: Vec<_> = outputs.iter().filter(|output| output.code == 0).collect();
    assert_eq!(winners.len(), 1, "{outputs:#?}");
    for (clone, output) in clones.iter().zip(&outputs).filter(|(_, output)| output.code != 0) {
        output.error(3, "claimed");
        assert_eq!(clone.task(&format!("show {id}"))["claim"], winners[0].json()["task"]["claim"]);
        assert_eq!(
            (clone.tips(), clone.git("fsck --unreachable --no-reflogs")),
            (origin.tips(), String::new())
        );
    }

    (0..4).for_each(|n| drop(clones[0].json(&format!("add more{n}"))));
    clones[0].json("sync");
    assert_eq!(set(race(4, |n| clones[n].id("claim --next --remote origin"))).len(), 4);
}

#[test]
fn a_remote_claim_beats_a_later_local_one_and_needs_the_remote() {
    let (_, a, b) = TestEnv::new().team();
    let id = a.id("add contested");
    sync_each([&a, &b]);
    a.refuses(&format!("claim {id} --remote /nowhere"), 5, "remote");
    a.json(&format!("claim {id} --remote origin"));
    b.json(&format!("claim {id}"));
    b.json("sync");
    assert_eq!(b.task(&format!("show {id}"))["claim"]["holder"]["name"], "a");
    assert_eq!(b.json("status")["task"], json!(null));

    a.json("close");
    sync_each([&a, &b]);
    let news = format!("{} contested is no longer bound here, and is closed as done", &id[..8]);
    assert!(b.run("status").ok().contains(&news) && b.run("note unaware").stderr.contains(&news));
}

#[test]
fn a_lapsed_claim_still_speaks_for_its_branch() {
    let repo = TestEnv::new().repo("repo");
    let (id, work) = (repo.id("add work"), repo.worktree("topic"));
    work.json(&format!("claim {id}"));
    work.json("require tests");
    work.commit("code", "new");

    let (repo, work) = (repo.later(61), work.later(61));
    assert_eq!(repo.id("show topic"), id);
    repo.refuses("review topic --check", 3, "requirements_unmet");
    let way_back = format!("`git workit claim {}`", &id[..8]);
    assert!(work.run("status").ok().contains(&way_back));
    assert!(work.run("hook session-start").ok().contains("has lapsed"));

    let task = work.task("note late");
    assert_eq!((text(&task["id"]), text(&task["status"])), (id, "active".into()));
    assert_eq!(repo.titles("list"), ["work"]);
}

#[test]
fn claiming_a_task_that_waits_is_allowed_with_a_warning() {
    let repo = TestEnv::new().repo("repo");
    let need = repo.id("add first");
    let id = repo.id(&format!("add second --needs {need}"));
    let claim = repo.run(&format!("claim {id}"));
    assert_eq!(
        (claim.code, claim.stderr),
        (0, format!("warning: it still waits for {}", &need[..8]))
    );
}

#[test]
fn tasks_of_a_newer_version_do_not_hold_up_the_queue() {
    let repo = TestEnv::new().repo("repo");
    for _ in 0..9 {
        let id = repo.id("add newer --priority 0");
        repo.forge_event(&id, json!({ "kind": "future", "critical": true, "data": {} }));
    }
    assert_eq!(repo.id("add workable"), repo.id("claim --next"));
}
