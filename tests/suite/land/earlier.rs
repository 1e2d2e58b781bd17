//! Landings that only the local main has: pushing them, and taking them back.

use super::*;

/// A lead who has landed a teammate's `f`, which adds the file `a`, and not pushed.
fn landed_locally(env: &TestEnv) -> (Dir, Dir, String) {
    let lead = project(env);
    let f = pushed(&env.clone("mate"), "f", "echo 1 > a");
    lead.sh("git fetch -q; git workit sync");
    assert_eq!(outcome(&lead, "--all --strategy squash"), ["f", ""]);
    let task = f.id("show");
    (lead, f, task)
}

fn published(env: &TestEnv) -> String {
    env.root().sh("git -C origin.git grep -h '' main -- a private || true")
}

#[test]
fn a_finding_takes_it_back_whatever_was_done_to_main_since() {
    let outside = "git -C ../mate commit -q --allow-empty -m outside; git -C ../mate push -q";
    for then in [
        "true",
        "echo 1 > private; git add private; git commit -qm private",
        "echo 1 > private; git add private; git commit -q --amend --no-edit",
        &format!("{outside}; git pull -q --rebase"),
    ] {
        let env = TestEnv::new();
        let (lead, f, task) = landed_locally(&env);
        lead.sh(then);
        f.sh("git workit finding add Unsafe; git workit sync");
        assert_eq!(outcome(&lead, "--all --push"), ["", "f: finding"], "{then}");
        assert_eq!([standing(&lead, &task), published(&env)], ["returned", ""], "{then}");
        assert_eq!(lead.has("private"), then.contains("private"));
    }
}

#[test]
fn what_was_added_to_it_by_hand_is_not_pushed() {
    for (how, expected) in [("-m private", "1"), ("--amend --no-edit", "")] {
        let env = TestEnv::new();
        let (lead, ..) = landed_locally(&env);
        lead.sh(&format!("echo 2 > private; git add private; git commit -q {how}"));
        assert!(land(&lead, "--all --push")["warnings"].to_string().contains("were not pushed"));
        assert_eq!(published(&env), expected);
    }
}

#[test]
fn one_that_was_amended_lands_alone_once_it_is_named() {
    let env = TestEnv::new();
    let (lead, _, task) = landed_locally(&env);
    lead.sh("echo 2 > private; git add private; git commit -q --amend --no-edit");
    let is_left = |names| land(&lead, names)["warnings"].to_string().contains("landing of f");
    assert!(is_left("--all --push"));
    assert!(!is_left(&format!("{task} --push")));
    assert_eq!(published(&env), "1");
}

#[test]
fn one_that_is_submitted_for_another_branch_lands_only_there() {
    let env = TestEnv::new();
    let (lead, f, _) = landed_locally(&env);
    lead.git("push -q origin origin/main:refs/heads/release");
    f.sh(
        "git fetch -q; git workit edit --onto release; git workit check; git workit submit --push",
    );
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    assert_eq!([published(&env), lead.git("show origin/release:a")], ["", "1"]);
}

#[test]
fn a_newer_submission_lands_in_its_place() {
    let env = TestEnv::new();
    let (lead, f, task) = landed_locally(&env);
    f.sh("echo 2 > a; git commit -qa --amend -m a; git workit check; git workit submit --push");
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    assert_eq!([standing(&lead, &task), published(&env)], ["landed verified", "2"]);
}

#[test]
fn a_reset_of_main_puts_the_task_back_in_the_queue() {
    let env = TestEnv::new();
    let (lead, _, task) = landed_locally(&env);
    lead.sh("git reset -q --hard origin/main; git workit prune");
    assert_eq!(standing(&lead, &task), "submitted");
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
}

#[test]
fn a_branch_that_was_pruned_comes_back_with_it() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    commit(&lead, "git switch -qc f; echo ours > README");
    lead.sh("git switch -q main; git workit land f --strategy squash; git workit prune");
    commit(&mate, "echo theirs > README");
    mate.git("push -q");
    assert_eq!(outcome(&lead, "--all --push"), ["", "f: conflict"]);
    assert_eq!(lead.git("show f:README"), "ours");
}

#[test]
fn a_task_that_went_on_from_its_landing_keeps_that_work() {
    let env = TestEnv::new();
    let lead = project(&env);
    let f = submitted(&lead, "f", "echo 1 > a");
    land(&lead, "f");
    f.json("reopen");
    commit(&f, "echo 2 > private");
    f.sh("git workit check; git workit submit");
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    assert_eq!(published(&env), "1\n2");
}

#[test]
fn what_its_author_took_back_does_not_land_with_a_task_that_began_on_it() {
    for (back, on) in [
        ("git reset -q --hard HEAD^", "git workit restack"),
        ("git rm -q private; git commit -qm fix", "git workit restack"),
        ("git rm -q private; git commit -qm fix", "git rebase -q origin/main"),
    ] {
        let env = TestEnv::new();
        let lead = project(&env);
        let f = pushed(&env.clone("mate"), "f", "echo 1 > a");
        commit(&f, "echo 2 > private");
        let again = "git workit check; git workit submit --push";
        f.sh(again);
        lead.sh("git fetch -q; git workit sync; git workit land --all --strategy squash");
        let top = pushed(&lead, "top", "echo 1 > b");
        f.sh(&format!("{back}; {again}"));
        assert_eq!(outcome(&lead, "--all --push --strategy squash")[0], "f");
        top.sh(&format!("{on}; {again}"));
        land(&lead, "--all --push");
        assert_eq!(published(&env), "1", "{back}; {on}");
        top.sh(&format!("git cat-file -e origin/main:b || {{ git workit restack; {again}; }}"));
        land(&lead, "--all --push");
        assert_eq!([published(&env), lead.git("show origin/main:b")], ["1"; 2], "{back}; {on}");
    }
}
