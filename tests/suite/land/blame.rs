//! Which branches `land` sends back, and how many runs it takes to find them.

use super::*;

#[test]
fn sixteen_branches_take_one_run_and_a_bad_one_among_them_at_most_ten() {
    for bad in [None, Some(10)] {
        let lead = project(&TestEnv::new());
        let names = Vec::from_iter((0..16).map(|n| format!("b{n}")));
        for (n, name) in names.iter().enumerate() {
            let file = if Some(n) == bad { "bad" } else { name };
            lead.sh(&format!("git switch -qc {name}; echo 1 > {file}; git add -A; git commit -qm {name}; git switch -q main"));
        }
        let answer = land(&lead, &names.join(" "));
        let (counted, refused) = (runs(&lead), refusals(&answer));
        assert_eq!(
            (answer["runs"].as_u64(), items(&answer["landed"]).len()),
            (Some(counted as u64), 16 - bad.iter().len())
        );
        assert!(
            if bad.is_some() { counted <= 10 && refused == "b10: failed" } else { counted == 1 },
            "{counted} {refused}"
        );
    }
}

#[test]
fn what_conflicts_or_breaks_only_together_is_returned_and_lands_once_mended() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "left", "echo 1 > left; echo a > README");
    let clash = submitted(&lead, "clash", "echo b > README");
    let right = submitted(&lead, "right", "echo 1 > right");
    submitted(&right, "above", "echo 1 > above");
    submitted(&lead, "fine", "echo 1 > fine");
    let before = lead.stored();
    assert_eq!(outcome(&lead, "--all --dry-run"), ["left right above fine", "clash: conflict"]);
    assert_eq!(lead.stored(), before);

    assert_eq!(
        outcome(&lead, "--all"),
        ["left fine", "clash: conflict, right: failed, above: finding unfinished_base"]
    );
    assert_eq!(
        ["clash", "right", "above"].map(|it| standing(&lead, it)),
        ["returned", "returned", "submitted"]
    );
    assert!(right.run("status").ok().contains("The sum is wrong"));
    assert!(clash.run("status").ok().contains("conflicts with main in README"));
    assert_eq!(outcome(&lead, "right"), ["", "right: finding"]);
    right.refuses("submit", 3, "requirements_unmet");
    commit(&clash, "echo c > README");
    clash.json("check");
    clash.refuses("submit", 3, "requirements_unmet");

    clash.sh("git merge -q -X ours main -m merge; git workit check; git workit submit");
    right.sh("git mv right other; git commit -qm mend; git workit check; git workit submit");
    assert_eq!(outcome(&lead, "--all"), ["right above clash", ""]);
    assert_eq!(column(&right.task("show")["findings"], "resolution"), ["fixed"]);
}

#[test]
fn a_conflict_with_a_branch_that_fails_is_no_conflict() {
    let lead = project(&TestEnv::new());
    spoiled(&lead, "first", "echo a > README; echo 1 > bad");
    submitted(&lead, "second", "echo b > README");
    assert_eq!(outcome(&lead, "--all"), ["second", "first: failed"]);
}

#[test]
fn a_red_main_blames_nobody_and_lets_its_mend_land() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a");
    commit(&lead, "echo 1 > bad");
    assert_eq!(outcome(&lead, "--all"), ["", "f: main_red"]);
    assert_eq!(standing(&lead, "f"), "submitted");
    submitted(&lead, "mend", "git rm -q bad");
    spoiled(&lead.at("../f"), "worse", "echo 1 > left; echo 1 > right");
    assert_eq!(outcome(&lead, "--all"), ["mend f", "worse: failed"]);
}

#[test]
fn a_failure_is_tried_again_before_anyone_is_blamed() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo 1 > a");
    during_check(&lead, "rm ~/during; exit 1");
    let answer = land(&f, "");
    assert_eq!((landed(&answer), runs(&lead)), ("f".into(), 2));
    assert!(text(&answer["warnings"][0]).contains("flaky"));
}

#[test]
fn the_gate_is_asked_before_and_after_the_checks() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo 1 > bad");
    f.run("check");
    assert_eq!((outcome(&f, "")[1].as_str(), runs(&lead)), ("f: check", 1));
    commit(&f, "git mv bad good");
    f.write("loose", "");
    assert_eq!(outcome(&f, ""), ["", "f: dirty"]);
    f.sh("rm loose");

    let (old, path) = (lead.git("rev-parse main"), f.path.display());
    during_check(&lead, &format!("git -C {path} commit -q --allow-empty -m more"));
    assert_eq!(outcome(&f, ""), ["", "f: moved"]);
    commit(&f, "echo 2 > good");
    during_check(&lead, &format!("git workit -C {path} finding add Unsafe"));
    assert_eq!(outcome(&f, ""), ["", "f: finding"]);
    assert_eq!(lead.git("rev-parse main"), old);
    assert_eq!(outcome(&lead.worktree("idle"), ""), ["", "idle: no_changes"]);
    lead.refuses("land", 2, "invalid_input");
    lead.refuses("land nonesuch", 1, "not_found");
}

#[test]
fn a_waiver_takes_one_branch_past_its_obstacles_and_not_past_mains_checks() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a");
    let finding = add_finding(&lead, "Unsafe -t f");
    spoiled(&lead, "red", "echo 1 > bad");
    lead.refuses("land f red --waive Hurry", 2, "invalid_input");
    assert_eq!(outcome(&lead, "red --waive Hurry"), ["", "red: failed"]);
    assert_eq!(outcome(&lead, "f --waive Hurry"), ["f", ""]);
    let closure = lead.task("show f")["closure"].take();
    assert_eq!(
        [&closure["outcome"], &closure["summary"], &closure["waived"][0]["id"]],
        ["limited", "Hurry", &finding]
    );
}

#[test]
fn a_branch_is_tested_by_mains_rules_and_the_next_by_those_that_it_brought() {
    let lead = project(&TestEnv::new());
    let redefine =
        |command: &str| format!("git config -f .gitworkit workit.check.tests '{command}'");
    branch(&lead, "cheat", &format!("echo 1 > bad; {}", redefine("true")));
    branch(&lead, "rules", &redefine("test ! -e late"));
    submitted(&lead, "late", "echo 1 > late");
    lead.git("config workit.check.tests true");
    assert_eq!(outcome(&lead, "cheat rules late --push"), ["rules", "cheat: failed, late: failed"]);
}

#[test]
fn with_no_checks_a_task_closes_as_done() {
    let lead = project_with(&TestEnv::new(), "");
    submitted(&lead, "f", "echo 1 > a");
    assert_eq!(
        (land(&lead, "--all")["runs"].as_u64(), standing(&lead, "f")),
        (Some(0), "landed done".into())
    );
}

#[test]
fn work_that_was_begun_after_a_submission_does_not_land_with_it() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    let first = f.id("show");
    f.json("start Second");
    commit(&f, "echo 1 > b");
    assert_eq!(land(&lead, "--all")["landed"][0]["task"], first);
    assert_eq!((lead.has("a"), lead.has("b"), standing(&lead, "f")), (true, false, String::new()));
}

#[test]
fn a_check_that_hangs_is_ended() {
    let lead =
        project_and(&TestEnv::new(), "git config -f .gitworkit workit.checks.tests.timeout 2s");
    spoiled(&lead, "slow", "echo 1 > slow");
    during_check(&lead, "test ! -e slow || { sleep 600 & echo $! > ~/pid; wait; }");
    let answer = land(&lead, "--all");
    assert!(text(&answer["refused"][0]["obstacles"][0]["summary"]).starts_with("timed out"));
    assert!(!is_running(&lead.sh("cat ~/pid")));
}

#[test]
fn what_a_check_leaves_behind_does_not_reach_the_next() {
    let lead = project(&TestEnv::new());
    for (n, mess) in [
        "echo 1 > left; git init -q nested",
        "echo 1 > bad; git add bad; git commit -qm mess; touch $(git rev-parse --git-path index.lock)",
        "git update-index --skip-worktree README lines",
        "rm .git",
    ]
    .into_iter()
    .enumerate()
    {
        during_check(&lead, &format!("rm ~/during; {mess}; exit 1"));
        let f = branch(&lead, &format!("f{n}"), &format!("echo {n} | tee right README"));
        assert_eq!(outcome(&f, ""), [&format!("f{n}"), ""], "{mess}");
    }
    during_check(&lead, "echo 1 > report");
    assert_eq!(outcome(&branch(&lead, "litter", "echo 1 > a"), ""), ["litter", ""]);
    during_check(&lead, "test ! -e sly || echo mended > sly");
    assert_eq!(outcome(&branch(&lead, "sly", "echo 1 > sly"), ""), ["", "sly: failed"]);
    assert_eq!(items(&lead.json("review")["worktrees"]).len(), 7);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs /dev/full")]
fn a_full_disk_blames_nobody() {
    let lead = project(&TestEnv::new());
    spoiled(&lead, "f", "echo 1 > a");
    during_check(&lead, "touch junk; test ! -e a || cp lines /dev/full || exit 1");
    assert_eq!(outcome(&lead, "--all"), ["", "f: cannot_test"]);
    during_check(&lead, "touch junk; cp lines /dev/full || exit 1");
    assert!(lead.run("land --all --json").error(1, "storage").contains("disk is full"));
    assert_eq!(
        (standing(&lead, "f"), lead.has("../lead.worktrees/_land")),
        ("submitted".into(), false)
    );
    during_check(&lead, "");
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
}

#[test]
fn a_branch_cannot_give_main_rules_that_it_fails_or_that_make_no_sense() {
    let lead = project(&TestEnv::new());
    let set = "git config -f .gitworkit workit";
    branch(&lead, "garbled", "echo '[workit' >> .gitworkit");
    branch(&lead, "odd", &format!("{set}.land.strategy ff"));
    branch(&lead, "stern", &format!("{set}.require tests,lint; {set}.check.lint false"));
    submitted(&lead, "good", "echo 1 > a");
    assert_eq!(
        outcome(&lead, "garbled odd stern good"),
        ["good", "garbled: bad_rules, odd: bad_rules, stern: failed"]
    );
}

#[test]
fn work_that_nobody_submitted_lands_only_by_name() {
    let lead = project(&TestEnv::new());
    submitted(&branch(&lead, "base", "echo 1 > a"), "top", "echo 1 > b");
    commit(&submitted(&lead, "moved", "echo 1 > c"), "echo 1 > later");
    let answer = land(&lead, "--all");
    assert_eq!([landed(&answer), refusals(&answer)], ["moved", "top: unfinished_base"]);
    assert!(text(&answer["warnings"][0]).contains("has changed since") && !lead.has("later"));
    assert_eq!(outcome(&lead, "top"), ["", "top: unfinished_base"]);
    assert_eq!(outcome(&lead, "top base"), ["base top", ""]);

    land(&branch(&lead, "red", "echo 1 > bad"), "");
    assert_eq!(standing(&lead, "red"), "returned");
}
