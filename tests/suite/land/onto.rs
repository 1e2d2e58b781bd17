//! Tasks that land on another branch than main.

use super::*;

#[test]
fn a_task_lands_on_the_branch_that_it_names() {
    let env = TestEnv::new();
    let (lead, origin) = (project(&env), env.root().at("origin.git"));
    lead.sh("git switch -qc release; echo 1 > old; git add old; git commit -qm old");
    lead.sh("git push -q origin release; git switch -q main; git branch -qD release");
    commit(&lead, "echo 1 > new");
    lead.git("push -q");
    let fix = submitted(&lead, "fix", "echo 1 > fix");

    let parent = lead.id("add Backports --onto release");
    let child = lead.id(&format!("add Backport --parent {parent}"));
    let port = lead.at(text(&lead.json(&format!("claim {child} --worktree"))["worktree"]));
    commit(&port, &format!("git cherry-pick {}; echo 1 > note", fix.git("rev-parse HEAD")));
    port.sh("git workit restack; git workit check; git workit submit");
    let log = lead.git(&format!("log --format=%B refs/workit/tasks/{child}"));
    assert!(log.lines().any(|it| it.contains(r#""aimed""#) && it.contains(r#""critical":true"#)));

    assert_eq!(column(&land(&lead, "--all --push")["landed"], "onto"), ["main", "release"]);
    let files = |branch| origin.git(&format!("ls-tree --name-only {branch} fix new note old"));
    assert_eq!([files("main"), files("release")], ["fix\nnew", "fix\nnote\nold"]);

    lead.git("switch -qc stray origin/release");
    lead.sh("git workit start Stray; echo 1 > stray; git add stray; git commit -qm stray");
    assert!(outcome(&lead, "stray")[1].contains("other_branch"));
}

#[test]
fn a_local_landing_names_the_branch_to_push() {
    let lead = project(&TestEnv::new());
    lead.git("push -q origin main:release");
    let f = branch(&lead, "f", "echo 1 > a");
    f.sh("git workit check; git workit edit --onto release; git workit submit");
    assert!(lead.sh("git workit land --all").contains("Push release,"));
}

#[test]
fn a_port_to_main_follows_the_fix_that_it_copies() {
    for arguments in ["--all", "port"] {
        let lead = project(&TestEnv::new());
        lead.git("push -q origin main:release");
        let fix = branch(&lead, "fix", "echo 1 > a");
        fix.sh("git workit edit --onto release; git workit check; git workit submit");
        lead.sh("git commit -q --allow-empty -m news; git push -q");
        let port = lead.worktree("port");
        port.sh("git workit start Port; git cherry-pick fix; git workit check; git workit submit");
        assert_eq!(outcome(&lead, &format!("{arguments} --push")), ["fix port", ""]);
        assert!(lead.has("a"));
    }
}

#[test]
fn work_for_a_release_does_not_reach_main_below_another_task() {
    let lead = project(&TestEnv::new());
    lead.git("push -q origin main:release");
    let fix = branch(&lead, "fix", "echo 1 > a");
    fix.sh("git workit edit --onto release; git workit check; git workit submit");
    let top = branch(&fix, "top", "echo 2 > b");
    assert_eq!(outcome(&lead, "fix --push"), ["fix", ""]);
    assert_eq!(outcome(&lead, "top"), ["", "top: other_branch"]);
    top.json("edit --onto main");
    assert_eq!(outcome(&lead, "top"), ["top", ""]);
}

#[test]
fn a_task_lands_what_has_landed_on_its_own_branch() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let a = pushed(&author, "a", "echo 1 > a");
    mate.sh("git fetch -q; git workit sync; git switch -q --no-track -c b origin/a");
    commit(&mate, "git workit start B --onto a; echo 1 > b");
    mate.sh("git workit check; git workit submit --push");
    assert_eq!(outcome(&lead, &format!("{} --push", mate.id("show"))), ["b", ""]);
    a.sh("git pull -q --ff-only origin a; git workit sync; git workit check; git workit submit --push");
    assert_eq!(outcome(&lead, "--all --push"), ["a", ""]);
    assert_eq!(lead.read("b"), "1\n");
}

#[test]
fn a_finding_on_a_backport_follows_a_copy_of_it() {
    let env = TestEnv::new();
    let (lead, ann, bob) = (project(&env), env.clone("ann"), env.clone("bob"));
    lead.git("push -q origin main:release");
    let fix = pushed(&lead, "fix", "echo 1 > a").id("show");
    land(&lead, "--all --push");
    lead.refuses(&format!("edit {fix} --onto release"), 2, "invalid_input");
    for (clone, name, from) in [(&ann, "port", "fix"), (&bob, "again", "port")] {
        clone.sh(&format!(
            "git fetch -q; git workit sync; git switch -qc {name} origin/release
            git workit start Port --onto release; git cherry-pick origin/{from}
            git workit check; git workit submit --push"
        ));
    }
    lead.sh("git fetch -q; git workit sync");
    add_finding(&lead, "Wrong -t origin/port");
    assert_eq!(outcome(&lead, "--all --push"), ["", "again: finding"]);
}

#[test]
fn a_landing_does_not_finish_a_task_that_was_aimed_elsewhere_meanwhile() {
    for is_edit_first in [true, false] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        lead.git("push -q origin main:release");
        let f = pushed(&author, "f", "echo 1 > a");
        sync_each([&lead]);
        lead.git("fetch -q");
        let mut steps = [(&f, "edit --onto release"), (&lead, "land --all")];
        steps.rotate_left(usize::from(!is_edit_first));
        steps.iter().for_each(|(dir, command)| drop(dir.json(command)));
        sync_each([&f, &lead]);
        assert_eq!(outcome(&lead, "--all --push")[0], "");
        assert_eq!(lead.git("ls-tree --name-only origin/main a"), "");
        assert_eq!(standing(&lead, &f.id("show")), "");
    }
}

#[test]
fn a_submission_lands_on_no_other_branch_than_it_was_made_for() {
    for change in [
        "git workit edit f --parent Backports",
        "git workit finding add Bug -t f; git workit edit f --onto release",
    ] {
        let lead = project(&TestEnv::new());
        lead.git("push -q origin main:release");
        let parent = lead.id("add Backports --onto release");
        let f = submitted(&lead, "f", "echo 1 > a");
        lead.sh(&change.replace("Backports", &parent));
        for finding in items(&lead.task("show f")["findings"]) {
            lead.json(&format!("finding resolve {} --as dismissed --why No", text(&finding["id"])));
        }
        assert_eq!(outcome(&lead, "f --push"), ["", "f: retargeted"], "{change}");
        f.sh("git workit restack; git workit check; git workit submit");
        assert_eq!(column(&land(&lead, "--all --push")["landed"], "onto"), ["release"]);
    }
}
