//! What lands is what was submitted.

use super::*;

#[test]
fn commits_after_a_submission_stay_on_the_branch() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > done");
    commit(&f, "echo 1 > wip");
    let finding = add_finding(&lead, "Nit -t f");
    lead.json(&format!("finding resolve {finding} -t f --as dismissed --why Fine"));
    assert_eq!(outcome(&lead, "f"), ["f", ""]);
    assert!(lead.has("done") && !lead.has("wip"));
    assert_eq!(column(&lead.json("prune")["kept"], "reason"), ["dirty"]);
}

#[test]
fn a_push_takes_no_branch_that_is_not_the_tasks_own() {
    let env = TestEnv::new();
    let (lead, origin) = (project(&env), env.root().at("origin.git"));
    lead.git("push -q origin main:release main:theirs");
    let mate = env.clone("mate");
    pushed(&lead, "fix", "echo 1 > first");
    let refs = || origin.git("rev-parse main release theirs fix");
    let before = refs();
    mate.sh("git fetch -q; git workit sync; git switch -q fix");
    for (name, onto) in
        [("fix", "main"), ("theirs", "main"), ("release", "main"), ("main", "release")]
    {
        mate.git(&format!("switch -qC {name} origin/main"));
        let task = mate.id(&format!("start {name} --onto {onto}"));
        commit(&mate, &format!("echo {name} > second"));
        mate.json("check");
        assert_eq!(mate.json("submit --push")["pushed"], format!("origin/{name}-{}", &task[..8]));
    }
    assert_eq!(refs(), before);
}

#[test]
fn a_push_replaces_what_the_task_itself_pushed() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let f = pushed(&mate, "f", "echo 1 > a");
    f.sh("echo 2 > a; git commit -qa --amend -m second; git workit check; git workit submit");
    sync_each([&f]);
    assert_eq!(outcome(&lead, "--all --push"), ["", "f: not_pushed"]);
    assert_eq!(f.json("submit --push")["pushed"], "origin/f");
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    assert_eq!(lead.read("a"), "2\n");
}

#[test]
fn a_forks_copy_of_a_branch_does_not_keep_a_submission_standing() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let f = pushed(&mate, "f", "echo 1 > a");
    lead.sh("git fetch -q; git update-ref refs/remotes/fork/f origin/f");
    lead.git("remote add fork ../fork.git");
    f.sh("echo 2 > a; git commit -qa --amend -m second; git push -qf origin f");
    assert_eq!(outcome(&lead, "--all --push"), ["", "f: not_pushed"]);
}

#[test]
fn a_task_that_is_taken_over_in_another_clone_gets_its_commits() {
    for (flag, submit) in [("--remote origin", "--push"), ("", "--push"), ("", "")] {
        let env = TestEnv::new();
        let (lead, mate) = (project(&env), env.clone("mate"));
        let f = branch(&mate, "f", "echo 1 > a");
        f.sh(&format!("git workit check; git workit submit {submit}"));
        sync_each([&f, &lead]);
        let task = f.id("show");
        add_finding(&lead, &format!("Unsafe -t {task}"));
        let claimed = lead.json(&format!("claim {task} --worktree {flag}"));
        let is_pushed = !submit.is_empty();
        assert_eq!(lead.at(text(&claimed["worktree"])).has("a"), is_pushed, "{flag} {submit}");
        assert_eq!(claimed["earlier_work"][0]["only_with"].is_null(), is_pushed, "{claimed}");
    }
}

#[test]
fn a_check_opens_no_second_task_for_what_a_landed_one_has_left() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    let task = f.id("show");
    commit(&f, "echo 1 > late");
    f.json("check");
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
    assert!(f.run("check --json").error(2, "invalid_input").contains("has landed"));
    f.sh("git workit reopen; git workit check; git workit submit");
    assert_eq!(column(&land(&lead, "--all")["landed"], "task"), [task]);
    assert!(lead.has("late"));
}

#[test]
fn a_submitted_task_that_is_paused_is_listed_as_paused() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a").json("pause");
    assert!(lead.sh("git workit list").contains("paused"));
}

#[test]
fn nothing_lands_while_the_tasks_cannot_be_fetched() {
    let env = TestEnv::new();
    let lead = project(&env);
    pushed(&lead, "f", "echo 1 > a");
    lead.git("remote add tasks ../gone.git");
    lead.git("config workit.remote tasks");
    assert_ne!(lead.run("land --all --push").code, 0);
    assert_eq!((lead.has("a"), standing(&lead, "f")), (false, "submitted".into()));
}

#[test]
fn undo_brings_back_the_submission_before() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    commit(&f, "echo 1 > wip");
    f.sh("git workit check; git workit submit; git workit undo");
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
    assert!(!lead.has("wip"));
}

#[test]
fn a_branch_is_not_taken_for_a_teammates_task_of_the_same_name() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    commit(&lead, "git switch -qc fix; echo 1 > unrelated");
    let theirs = pushed(&mate, "fix", "echo 2 > a").id("show");
    lead.sh("git fetch -q; git workit sync");
    assert_ne!(lead.id("check"), theirs);
    assert_eq!(outcome(&lead, "--all --push"), ["fix", ""]);
    assert_eq!(lead.git("ls-tree --name-only origin/main a unrelated"), "a");
}

#[test]
fn a_push_does_not_replace_what_a_teammate_added_to_the_task() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let f = pushed(&mate, "f", "echo bug > a");
    let task = f.id("show");
    lead.sh("git fetch -q; git workit sync");
    add_finding(&lead, &format!("Bug -t {task}"));
    let theirs = lead.at(text(&lead.json(&format!("claim {task} --worktree"))["worktree"]));
    commit(&theirs, "echo fixed > a");
    let finding = text(&theirs.task("show")["findings"][0]["id"]);
    theirs.json(&format!("finding resolve {finding} --as fixed --why Mended"));
    theirs.sh("git workit check; git workit submit --push");

    commit(&f, "git workit sync; echo 1 > b");
    f.json("check");
    assert_ne!(f.run("submit --push").code, 0);
    assert_eq!(env.root().at("origin.git").git("show f:a"), "fixed");
}

#[test]
fn the_inbox_does_not_offer_to_land_an_empty_submission() {
    let lead = project(&TestEnv::new());
    lead.worktree("empty").sh("git workit start Empty; git workit check; git workit submit");
    assert_eq!(column(&lead.json("inbox")["items"], "reason"), ["held"]);
}

#[test]
fn a_landing_that_was_not_pushed_is_said_to_be_so() {
    let env = TestEnv::new();
    let lead = project(&env);
    lead.git("update-ref --no-deref -d refs/remotes/origin/HEAD");
    let base = pushed(&lead, "base", "echo 1 > a");
    let top = pushed(&base, "top", "echo 2 > b");
    assert_eq!(lead.json("land base")["unpushed"], true);
    lead.json("sync");
    let mate = env.clone("mate");
    mate.json("sync");
    let is_unpushed = || mate.task(&format!("show {}", base.id("show")))["unpushed"] == true;
    assert!(is_unpushed());
    assert_eq!(outcome(&mate, "--all --push"), ["", "top: unfinished_base"]);
    assert_eq!(
        outcome(&mate, &format!("{} {} --push", base.id("show"), top.id("show"))),
        ["base top", ""]
    );
    assert!(!is_unpushed());
}

#[test]
fn the_inbox_offers_nothing_that_the_gate_could_not_judge() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a");
    lead.git("config workit.main gone");
    let item = &lead.json("inbox")["items"][0];
    assert_eq!(item["reason"], "held");
    assert!(item["detail"].as_str().unwrap().contains("gone"), "{item}");
}

#[test]
fn a_plain_close_takes_nothing_out_of_the_queue() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    f.run("close --json").error(3, "invalid_transition");
    lead.git("merge -q f");
    assert_eq!(f.task("close")["stage"], "landed");
}

#[test]
fn a_second_landing_of_a_branch_takes_nothing_that_was_not_submitted() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    let task = f.id("show");
    commit(&f, "echo 1 > wip");
    assert_eq!(outcome(&f, ""), ["f", ""]);
    assert_eq!(outcome(&f, "--push"), ["", "f: after_landing"]);
    assert_eq!(lead.git("ls-tree --name-only origin/main a wip").trim(), "a");
    f.sh(&format!("git workit reopen {task}; git workit check; git workit submit"));
    assert_eq!(outcome(&f, "--push"), ["f", ""]);
    assert_eq!(lead.git("show origin/main:wip").trim(), "1");
}

#[test]
fn a_checkout_that_is_behind_a_teammates_fix_does_not_submit_that_unseen() {
    let env = TestEnv::new();
    let (_lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let f = pushed(&author, "f", "echo 1 > a");
    commit(&mate, "git fetch -q; git workit sync; git switch -q f; echo 2 > a");
    mate.sh("git workit check; git workit submit --push");
    f.sh("git fetch -q; git workit sync; git workit check");
    assert!(f.run("submit --json").error(2, "invalid_input").contains("teammate"));
}

#[test]
fn a_name_that_two_tasks_have_means_neither() {
    let env = TestEnv::new();
    let (lead, ann, bob) = (project(&env), env.clone("ann"), env.clone("bob"));
    commit(&bob, "git switch -qc fix; git workit start Older; echo 1 > b");
    let first = pushed(&ann, "fix", "echo 1 > a");
    bob.sh("git workit check; git workit submit --push");
    lead.sh("git fetch -q; git workit sync");
    for command in
        ["pause fix", "approve fix", "finding add Wrong -t origin/fix", "land origin/fix"]
    {
        lead.refuses(command, 2, "ambiguous");
    }
    assert_eq!(bob.id("show fix"), bob.id("show"));
    lead.git("switch -q fix");
    assert_eq!(lead.id("pause"), first.id("show"));
}
