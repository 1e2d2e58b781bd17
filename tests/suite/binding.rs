//! Which task a checkout has.

use serde_json::{Value, json};

use crate::harness::*;

fn current(dir: &Dir) -> Value {
    dir.json("status")["task"]["title"].take()
}

#[test]
fn racing_first_writes_make_one_task() {
    let repo = TestEnv::new().repo("repo");
    repo.git("worktree add -q --detach ../detached");
    for dir in [repo.worktree("feature"), repo.at("../detached")] {
        assert_eq!(set(race(8, |n| dir.id(&format!("note {n}")))).len(), 1);
        assert_eq!(dir.notes("").len(), 8);
    }
    assert_eq!(set(repo.titles("list")), set(["feature", "Work in detached"]));
}

#[test]
fn a_task_follows_its_branch_to_another_machine_but_main_is_personal() {
    let (_, a, b) = TestEnv::new().team();
    a.json("start 'on main'");
    a.sh("git switch -qc feature && git push -q origin feature");
    a.json("start 'on the branch'");
    a.json("sync");
    b.json("sync");
    assert_eq!(
        (current(&b), &b.json("status")["key"]),
        (json!(null), &json!("main:b@example.com"))
    );
    assert_eq!(current(&b.with("GIT_AUTHOR_EMAIL", "a@example.com")), "on main");
    b.sh("git fetch -q && git switch -q feature");
    assert_eq!(current(&b), "on the branch");
    b.sh("git switch -q main && git branch -qD feature && git fetch -q origin feature:feature && git switch -q feature");
    assert_eq!(current(&b), "on the branch");
}

#[test]
fn a_task_follows_a_rename_but_not_a_copy() {
    for format in storages() {
        let repo = TestEnv::of(format).repo("repo");
        repo.git("switch -qc first");
        let id = repo.id("start work");
        repo.sh("git branch -m second && git branch -m third && git branch -c copy");
        assert_eq!(repo.idles("status")["task"]["id"], id);
        assert_eq!(repo.id("show third"), id);
        assert_eq!(repo.task("show")["branch"], "third");
        repo.git("switch -q copy");
        assert_eq!(current(&repo), json!(null));
        repo.git("switch -q third");
        assert_eq!(repo.task("note recorded")["branch"], "third");
        repo.git("reflog expire --expire=all --all");
        assert_eq!(current(&repo), "work");
    }
}

#[test]
fn a_reused_branch_name_starts_fresh() {
    let repo = TestEnv::new().repo("repo");
    repo.git("switch -qc feature");
    repo.json("start old");
    repo.sh("sleep 0.02; git switch -q main && git branch -qD feature && git switch -qc feature");
    assert_eq!(current(&repo), json!(null));
    repo.json("start renamed");
    repo.sh("sleep 0.02; git branch -m elsewhere && git switch -qc feature");
    assert_eq!(current(&repo), json!(null));
    repo.refuses("show feature", 1, "not_found");
    repo.json("start newest");
    repo.git("switch -q elsewhere");
    assert_eq!((current(&repo), &repo.json("status")["others"]), (json!("renamed"), &json!([])));
}

#[test]
fn a_task_begun_before_the_first_commit_stays() {
    for format in storages() {
        let env = TestEnv::of(format);
        env.root().git(&format!("init -q {} repo", format.0));
        let repo = env.root().at("repo");
        repo.json("start early");
        repo.with("GIT_COMMITTER_DATE", "2090-01-01T00:00:00").commit("file", "");
        assert_eq!(current(&repo), "early");
    }
}

#[test]
fn in_a_rebase_or_a_bisect_the_task_is_still_the_branchs() {
    let repo = TestEnv::new().repo("repo");
    let work = repo.worktree("work");
    work.json("start rebasing");
    for content in ["1", "2", "3"] {
        work.commit("README", content);
    }
    repo.commit("README", "conflict");
    for (begin, end) in [
        ("rebase main", "rebase --abort"),
        ("rebase --apply main", "rebase --abort"),
        ("bisect start HEAD HEAD~3", "bisect reset"),
    ] {
        work.git_status(begin);
        assert_eq!(work.git("branch --show-current"), "");
        assert_eq!(work.task("note still")["title"], "rebasing");
        work.git(end);
    }
}

#[test]
fn a_removed_worktrees_task_can_be_adopted() {
    let repo = TestEnv::new().repo("repo");
    repo.git("worktree add -q --detach ../detached");
    let detached = repo.at("../detached");
    let id = detached.id("start orphaned");
    detached.commit("file", "");
    assert_eq!(current(&detached), "orphaned");
    repo.sh("git worktree remove ../detached && git worktree add -q --detach ../detached");
    assert_eq!(current(&detached), json!(null));

    let holder = repo.id("start holder");
    repo.refuses(&format!("adopt {id}"), 3, "invalid_transition");
    assert_eq!(repo.task(&format!("adopt {id} --force"))["branch"], "main");
    repo.idles(&format!("adopt {id}"));
    let displaced = repo.task(&format!("show {holder}"));
    assert_eq!((&displaced["branch"], &displaced["status"]), (&json!(null), &json!("active")));
    repo.json(&format!("close {holder}"));
    detached.refuses(&format!("adopt {holder}"), 3, "invalid_transition");
}

#[test]
fn start_displaces_the_holder_and_reopen_does_not() {
    let repo = TestEnv::new().repo("repo");
    let first = repo.id("start first");
    repo.refuses(&format!("start {}", &first[..8]), 2, "invalid_input");
    let second = repo.id("start second");
    assert_eq!(repo.task(&format!("show {first}"))["branch"], json!(null));
    repo.json("close");
    repo.json("start third");
    assert_eq!(repo.task(&format!("reopen {second}"))["status"], "open");
    assert_eq!((current(&repo), &repo.json("status")["others"]), (json!("third"), &json!([])));
}

#[test]
fn of_duplicates_each_clone_keeps_the_one_it_wrote_to() {
    let env = TestEnv::new();
    let (_, a, b) = env.team();
    let c = env.clone("c");
    for clone in [&a, &b, &c] {
        clone.git("switch -qc feature");
    }
    let (older, newer) = (a.id("start older"), b.id("start newer"));
    sync_each([&a, &b, &a, &c]);
    assert_eq!([current(&a), current(&b), current(&c)], ["older", "newer", "older"]);
    assert_eq!(b.json("status")["others"], json!([older]));
    a.json(&format!("note switching -t {newer}"));
    assert_eq!(current(&a), "newer");
}

#[test]
fn a_standalone_store_moves_into_the_repository() {
    for (format, is_interrupted) in [(SHA1, false), (SHA256, true)] {
        let env = TestEnv::new();
        let dir = env.root().at("notes");
        dir.write("sub/file", "content");
        dir.json("init --standalone");
        let id = dir.at("sub").id("start plan");
        assert_eq!(
            dir.task("check --name tests -- echo kept")["evidence"][0]["freshness"],
            "fresh"
        );
        let before = column(&json!(dir.events(&id)), "id");
        dir.sh(&format!("cp -r .workit ../saved && git init -q {} && git add -A", format.0));
        assert_eq!(dir.git("ls-files"), "sub/file");
        if is_interrupted {
            dir.json("status");
            dir.sh("cp -r ../saved .workit");
        }
        assert_eq!(dir.json("status")["task"]["branch"], "main");
        assert_eq!(column(&json!(dir.events(&id)), "id")[..3], before);
        assert_eq!((dir.events(&id).len(), dir.has(".workit")), (4, false));
        assert_eq!(dir.json(&format!("evidence show {}", before[2]))["output"], "kept\n");
        dir.refuses("init --standalone", 2, "invalid_input");
        dir.fsck();
    }
}

#[test]
fn a_rename_counts_from_any_checkout() {
    for format in storages() {
        let repo = TestEnv::of(format).repo("repo");
        repo.git("switch -qc first");
        let id = repo.id("check --name tests -- true");
        repo.sh("git branch -m second && git switch -q main");
        assert_eq!(repo.task("show second")["evidence"][0]["freshness"], "fresh");
        repo.json(&format!("note elsewhere -t {id}"));
        assert_eq!(repo.json("list")["tasks"][0]["branch"], "second");
    }
}

#[test]
fn a_branch_that_takes_anothers_name_keeps_its_own_task() {
    let repo = TestEnv::new().repo("repo");
    let earlier = repo.with("GIT_COMMITTER_DATE", "2020-01-01T00:00:00").later(-5);
    for branch in ["kept", "dead"] {
        earlier.git(&format!("switch -qc {branch}"));
        earlier.json(&format!("start {branch}"));
    }
    repo.sh("git switch -q kept && git branch -M dead");
    assert_eq!([repo.task("note mine")["title"].take(), current(&repo)], ["kept", "kept"]);
}

#[test]
fn an_alias_of_a_branch_has_that_branchs_task() {
    for format in storages() {
        let repo = TestEnv::of(format).repo("repo");
        let id = repo.id("start work");
        repo.sh("git symbolic-ref refs/heads/master refs/heads/main && git switch -q master");
        assert_eq!(repo.json("status")["key"], "main:tester@example.com");
        assert_eq!(repo.id("note hello"), id);
    }
}

#[test]
fn main_stays_personal_when_the_remotes_head_names_a_branch_that_is_gone() {
    for format in storages() {
        let (_, a, _) = TestEnv::of(format).team();
        a.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/master");
        assert_eq!(a.json("status")["key"], "main:a@example.com");
    }
}

/// Shares `repo` with jj, and gives a way to run that.
fn with_jj(repo: &Dir) -> Option<impl Fn(&str) + use<>> {
    let program = program_named_by("WORKIT_TEST_JJ")?;
    let repo = repo.with("JJ_USER", "Tester").with("JJ_EMAIL", "tester@example.com");
    let jj = move |line: &str| drop(repo.exec(&program, line, b"").ok());
    jj("git init --colocate");
    Some(jj)
}

#[test]
fn a_task_goes_on_after_jj_detaches_head() {
    let beginnings = [
        "git commit -q --allow-empty -m first",
        "git commit -q --allow-empty -m first; git switch -qc feature",
        "git commit -q --allow-empty -m first; git switch -qc old; git branch -m new",
        "git init -q -b trunk ../seed; git -C ../seed commit -q --allow-empty -m first
         rm -rf .git; git clone -q ../seed .",
        "true",
    ];
    for beginning in beginnings {
        let env = TestEnv::new();
        env.root().git("init -q repo");
        let repo = env.root().at("repo");
        repo.sh(beginning);
        let (branch, id) = (repo.git("branch --show-current"), repo.id("start work"));
        let Some(jj) = with_jj(&repo) else { return };
        for n in 0..2 {
            repo.write("file", n.to_string());
            jj("commit -m change");
            assert_eq!(repo.git("branch --show-current"), "");
            assert_eq!(repo.id("note more"), id, "{beginning}");
        }
        assert_eq!(repo.task("show")["branch"], branch);
        assert_eq!(repo.id("close"), id);
        assert_eq!(repo.id("reopen"), id);
    }
}

#[test]
fn under_jj_evidence_is_about_the_working_copy() {
    let repo = TestEnv::new().repo("repo");
    repo.git("switch -qc feature");
    repo.json("require tests");
    repo.json("check --name tests -- true");
    let Some(jj) = with_jj(&repo) else { return };
    repo.write("README", "untested");
    jj("commit -m change");
    repo.refuses("close", 3, "requirements_unmet");
    repo.json("check --name tests -- true");
    repo.json("close");
}

#[test]
fn under_jj_a_new_task_leaves_the_branchs_task_on_the_branch() {
    let repo = TestEnv::new().repo("repo");
    repo.git("switch -qc feature");
    let first = repo.id("start first");
    let Some(jj) = with_jj(&repo) else { return };
    jj("commit -m change");
    let second = repo.id("start second");
    assert_eq!(repo.id("note more"), second);
    assert_eq!(repo.id("show feature"), first);

    repo.git("switch -q feature");
    assert_eq!(repo.id("note back"), first);
    jj("commit -m again");
    assert_eq!(repo.id("note still"), first);
}

#[test]
fn a_check_in_a_jj_workspace_does_not_vouch_for_the_checkout_around_it() {
    let repo = TestEnv::new().repo("repo");
    repo.commit(".gitignore", "inner\n");
    let Some(jj) = with_jj(&repo) else { return };
    jj("workspace add inner");
    repo.json("require tests");
    repo.write("inner/deep/file", "mended");
    let inside = repo.at("inner/deep");
    let message = inside.refuses("check --name tests -- grep -q mended file", 2, "invalid_input");
    assert!(message.contains("jj workspace"), "{message}");
    repo.refuses("close", 3, "requirements_unmet");
    inside.json("note 'the rest works'");

    repo.json("check --name tests -- true");
    assert_eq!(inside.task("show")["evidence"][0]["freshness"], "unknown");
}
