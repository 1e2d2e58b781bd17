//! A branch that is not where its task last saw it.

use super::*;

/// A teammate's submitted branch `f`, pushed at a commit that has a finding, and at one more.
fn faulted_and_pushed(env: &TestEnv) -> (Dir, Dir, String) {
    let (lead, mate) = (project(env), env.clone("mate"));
    let f = checked(&mate, "f", "echo bad > a");
    f.json("submit");
    let finding = add_finding(&f, "Bad --at a:1");
    commit(&f, "echo 1 > b");
    f.sh("git workit check; git push -q origin f");
    (lead, f, finding)
}

#[test]
fn a_fix_that_was_not_pushed_does_not_let_the_fault_land() {
    for then in ["true", "git commit -q --amend -m Amended"] {
        let env = TestEnv::new();
        let (lead, f, finding) = faulted_and_pushed(&env);
        commit(&f, "echo good > a");
        f.sh(&format!(
            "git workit finding resolve {finding} --as fixed --why Good; {then}; git workit sync"
        ));
        lead.sh("git fetch -q; git workit sync");
        for name in ["f", "origin/f"] {
            let refused = lead.run(&format!("land {name} --json")).json();
            assert_eq!(column(&refused["refused"][0]["obstacles"], "kind"), ["unfixed"], "{name}");
        }
        f.sh("git workit check; git workit submit; git workit sync; git push -q origin f");
        lead.json("land --all --push");
        assert_eq!(lead.read("a"), "good\n", "{then}");
    }
}

#[test]
fn a_fix_that_was_dropped_is_missed_and_one_that_was_amended_is_not() {
    for (then, is_missed) in
        [("commit -q --amend -m Amended", false), ("reset -q --hard HEAD^", true)]
    {
        let env = TestEnv::new();
        let (_, f, finding) = faulted_and_pushed(&env);
        commit(&f, "echo good > a");
        f.sh(&format!("git workit check; git workit finding resolve {finding} --as fixed --why Good; git {then}"));
        assert_eq!(verdict(&row(&f, "f")), if is_missed { "not_ready unfixed" } else { "ready" });
    }
}

#[test]
fn work_that_was_taken_out_of_a_submission_does_not_land_from_an_old_push() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let f = checked(&mate, "f", "echo 1 > good");
    commit(&f, "echo 1 > oops");
    f.sh("git workit check; git workit submit; git push -q origin f");
    f.sh("git reset -q --hard HEAD^; git workit submit; git workit sync");
    lead.json("land --all --push");
    assert_eq!((lead.has("good"), lead.has("oops")), (true, false));
}

#[test]
fn a_check_from_before_a_finding_is_not_taken_for_its_fix() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    f.git("commit -q --amend -m Amended");
    let finding = add_finding(&f, "'No ticket'");
    f.json(&format!("finding resolve {finding} --as fixed --why Filed"));
    assert_eq!(verdict(&row(&lead, "f")), "ready");
}
