//! Moving main: here, on the remote, against others, and when killed.

use super::*;

#[test]
fn mains_checkout_is_never_updated_over_uncommitted_work() {
    let lead = project_and(&TestEnv::new(), "echo secret > .gitignore");
    submitted(&lead, "edit", "echo theirs > README");
    submitted(&lead, "other", "echo 1 > other");
    lead.sh("git config merge.autoStash true; echo mine | tee README secret");
    assert_eq!(outcome(&lead, "--all"), ["other", "edit: main_in_use"]);
    branch(&lead, "ignored", "echo theirs > secret; git add -f secret");
    assert_eq!(outcome(&lead, "ignored"), ["", "ignored: main_in_use"]);

    let answer = land(&lead, "--all --push");
    assert!(
        landed(&answer) == "edit"
            && answer["unpushed"] == false
            && text(&answer["warnings"][0]).contains("README"),
        "{answer}"
    );
    assert_eq!(lead.sh("cat README secret; git show origin/main:other"), "mine\nmine\n1");
    lead.git("restore README");
    land(&lead, "--all --push");
    assert_eq!(lead.read("README"), "theirs\n");
}

#[test]
fn a_main_that_moves_during_the_checks_is_built_on_and_tested_again() {
    for (push, flag) in [("", ""), ("git push -q; git reset -q --hard HEAD^", "--push")] {
        let lead = project(&TestEnv::new());
        spoiled(&lead, "right", "echo 1 > right");
        submitted(&lead, "fine", "echo 1 > fine");
        let path = lead.path.display();
        during_check(
            &lead,
            &format!(
                "rm ~/during; (cd {path}; echo 1 > left; git add left; git commit -qm left; {push})"
            ),
        );
        assert_eq!(outcome(&lead, &format!("--all {flag}")), ["fine", "right: failed"]);
        assert!(lead.has("left") && lead.has("fine"));
    }
}

#[test]
fn a_push_publishes_earlier_landings_and_never_the_users_own_commits() {
    let env = TestEnv::new();
    let (lead, origin) = (project(&env), env.root().at("origin.git"));
    submitted(&lead, "a", "echo 1 > a");
    submitted(&lead, "b", "echo 1 > b");
    land(&lead, "a");
    assert!(!origin.git("ls-tree --name-only main").contains("\na\n"));
    land(&lead, "a --push");
    assert_eq!(origin.git("show main:a"), "1");

    submitted(&lead, "c", "echo 1 > c");
    land(&lead, "c");
    env.clone("mate").sh("git commit -q --allow-empty -m outside; git push -q");
    land(&lead, "c --push");
    assert_eq!(
        (origin.git("show main:c"), origin.git("rev-parse main")),
        ("1".into(), lead.git("rev-parse main"))
    );

    commit(&lead, "echo 1 > private");
    let (own, answer) = (lead.git("rev-parse main"), land(&lead, "--all --push"));
    assert!(text(&answer["warnings"][0]).contains("were not pushed"));
    assert_eq!((origin.git("show main:b"), lead.git("rev-parse main")), ("1".into(), own));
    assert!(!origin.git("ls-tree main").contains("private"));
    assert_eq!(origin.git("for-each-ref refs/workit"), "", "this clone has never shared its tasks");
}

#[test]
fn a_teammates_branch_is_fetched_tested_here_and_closed_for_them() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    submitted(&mate, "f", "echo 1 > a").sh("git push -q origin f; git workit sync");
    lead.git("remote set-branches origin main");
    runs(&lead);
    assert_eq!((outcome(&lead, "--all --push")[0].as_str(), runs(&lead)), ("f", 1));
    mate.sh("git fetch -q; git workit sync");
    assert_eq!(standing(&mate, "f"), "landed verified");
    assert_eq!(column(&mate.json("prune")["removed"], "branch"), ["f"]);
}

#[test]
fn a_host_that_refuses_main_is_named_and_nothing_moves() {
    let env = TestEnv::new();
    let lead = project(&env);
    submitted(&lead, "f", "echo 1 > a");
    env.root().script("origin.git/hooks/pre-receive", "echo 'main is protected' >&2; exit 1");
    let refused = lead.run("land --all --push");
    assert!(refused.code == 3 && refused.stdout.contains("pull request"), "{refused:#?}");
    assert_eq!((lead.has("a"), standing(&lead, "f")), (false, "submitted".into()));
    assert_eq!(verdict(&row(&lead, "f")), "blocked main_protected");
    lead.sh("rm ../origin.git/hooks/pre-receive; git commit -q --allow-empty -m news; git push -q");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
}

#[test]
fn a_kill_just_as_main_moves_is_finished_by_the_next_run() {
    let kill = "kill -9 $(cat ~/lander)";
    for (hook, flag, then) in [
        ("lead/.git/hooks/reference-transaction", "", "land --all"),
        ("lead/.git/hooks/post-merge", "", "prune"),
        ("origin.git/hooks/post-receive", "--push", "land --all --push"),
    ] {
        let env = TestEnv::new();
        let lead = project(&env);
        let f = spoiled(&lead, "f", "echo 1 > a").id("show");
        env.root().script(hook, &format!("test -s ~/lander && {kill}; rm -f ~/lander"));
        let line =
            format!("-c 'echo $$ > ~/lander; exec git-workit land --all --strategy squash {flag}'");
        assert_eq!(lead.exec("sh", &line, b"").code, -1, "{hook}");
        assert_eq!(standing(&lead, &f), "submitted");
        runs(&lead);
        lead.json(then);
        assert_eq!((standing(&lead, &f), runs(&lead)), ("landed verified".into(), 0), "{hook}");
        assert_eq!(
            lead.sh(&format!(
                "git status --porcelain; git log --oneline --grep {f} main | grep -c ^ || true"
            )),
            "1"
        );
    }
}

#[test]
fn a_local_main_that_was_not_pulled_is_not_the_teams() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    mate.sh("git commit -q --allow-empty -m outside; git push -q");
    lead.sh("git fetch -q; git remote set-head origin --delete");
    assert_eq!(lead.json("review")["main"], mate.git("rev-parse main"));
}
