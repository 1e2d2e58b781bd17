//! A task says `landed` only if main has its change, whatever was merged or reverted by hand.

use super::*;

#[test]
fn work_that_main_has_lost_or_never_got_closes_no_task() {
    for merge in [
        "git merge -q --squash f; git commit -qm f; git revert --no-edit HEAD",
        "git merge -q --no-ff -m f f; git revert --no-edit -m 1 HEAD",
        "git merge -q -s ours -m f f",
        "git merge -q --no-ff --no-commit f; git rm -qf a; git commit -qm f",
    ] {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo 1 > a; echo 2 > b");
        lead.sh(&format!("{merge}; git push -q"));
        assert_eq!(lead.json("prune")["closed"], Value::Array(Vec::new()), "{merge}");
        assert_eq!(outcome(&lead, "--all"), ["", "f: reverted"], "{merge}");
        f.sh("git workit restack; git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["f", ""], "{merge}");
        assert!(lead.has("a"));
    }
}

#[test]
fn a_branch_that_was_reset_to_main_has_not_landed() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo 1 > a");
    commit(&f, "echo ours > README");
    f.sh("git workit check; git workit submit");
    commit(&lead, "git merge -q f^; echo theirs > README");
    assert_eq!(outcome(&lead, "--all"), ["", "f: conflict"]);
    f.git("reset -q --hard main");
    lead.json("prune");
    assert_eq!(standing(&lead, "f"), "returned");
}

#[test]
fn a_reverted_landing_is_missed_even_if_the_branch_holds_another_tasks_work() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    land(&lead, "f --strategy squash --push");
    lead.sh("git revert --no-edit HEAD; git push -q");
    submitted(&lead, "other", "echo 1 > b");
    f.json("reopen");
    commit(&f, "git cherry-pick other; echo 1 > fix");
    f.json("check");
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("reverted"));
}

#[test]
fn a_part_that_was_merged_by_hand_and_reverted_is_missed() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo first > a");
    commit(&f, "echo second > b");
    f.sh("git workit check; git workit submit");
    lead.sh("git merge -q --no-ff -m part f^; git revert --no-edit -m 1 HEAD; git push -q");
    assert_eq!(outcome(&lead, "--all"), ["", "f: reverted"]);
    f.sh("git workit restack; git workit check; git workit submit");
    land(&lead, "--all");
    assert!(lead.has("a") && lead.has("b"));
}

#[test]
fn reverted_commits_that_another_merge_gave_main_are_still_missed() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo first > a");
    commit(&f, "echo second > b");
    f.sh("git workit check; git workit submit");
    submitted(&f, "top", "echo third > c");
    lead.sh("git workit land f --strategy squash; git workit land top");
    lead.sh("git revert --no-edit HEAD^; git push -q");
    f.sh("git workit reopen; echo mended > b; git commit -qa --amend -m mended; git workit check");
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("reverted"));
}

#[test]
fn a_commit_that_undoes_what_main_has_copied_is_not_lost() {
    for more in ["true", "echo 3 > b"] {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo first > a; echo second > extra");
        lead.sh("git merge -q --squash f; git commit -qm f; git push -q");
        commit(&f, &format!("rm extra; {more}"));
        f.json("check");
        assert!(f.run("submit --json").error(3, "requirements_unmet").contains("would lose"));
        f.sh("git workit restack; git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["f", ""]);
        assert!(lead.has("a") && !lead.has("extra"));
    }
}

#[test]
fn a_submission_lands_with_a_squash_of_later_work_that_takes_some_of_it_back() {
    for later in ["f", "top"] {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo 1 > a; echo 1 > secret");
        match later {
            "f" => commit(&f, "rm secret"),
            _ => drop(submitted(&f, "top", "rm secret").sh("git switch -q --detach")),
        }
        lead.sh(&format!("git merge -q --squash {later}; git commit -qm squash; git push -q"));
        lead.sh("git update-ref -d refs/heads/top");
        assert_eq!(outcome(&lead, "f"), ["f", ""], "{later}");
        assert!(lead.has("a") && !lead.has("secret"), "{later}");
    }
}

#[test]
fn a_commit_that_was_forced_off_main_does_not_come_back() {
    for before in ["true", "git workit submit"] {
        let lead = project(&TestEnv::new());
        commit(&lead, "echo 1 > secret");
        lead.git("push -q");
        let f = branch(&lead, "f", "echo 1 > a");
        f.sh(&format!("git workit check; {before}"));
        lead.sh("git reset -q --hard HEAD^; git push -qf");
        assert!(f.run("submit --json").error(3, "requirements_unmet").contains("starts from"));
        f.sh("git rebase -q --onto main HEAD^; git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["f", ""]);
        assert!(!lead.has("secret"));
    }
}

#[test]
fn a_merge_by_hand_that_is_discarded_puts_its_task_back() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a");
    lead.sh("git merge -q --squash f; git commit -qm f; git workit prune");
    lead.git("reset -q --hard origin/main");
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    assert!(lead.has("a"));
}

#[test]
fn a_merge_that_keeps_mains_side_of_a_file_closes_no_task() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo ours > README; echo 1 > a");
    commit(&lead, "echo theirs > README");
    lead.sh("git merge -q -X ours -m f f; git push -q");
    assert_eq!(outcome(&lead, "--all"), ["", "f: reverted"]);
}

#[test]
fn a_fix_has_landed_only_if_main_has_it() {
    for (fix, is_merged) in
        [("git rm -q unsafe", false), ("echo third > guard; git add guard", true)]
    {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo first > a; echo second > unsafe");
        let merge = "git merge -q --squash f; git commit -qm f; git push -q";
        lead.sh(if is_merged { "true" } else { merge });
        let finding = add_finding(&lead, "Unsafe -t f");
        f.sh(&format!("{fix}; git commit -q --amend --no-edit; git workit check"));
        f.json(&format!("finding resolve {finding} --as fixed --why Done"));
        assert_eq!(f.run("submit").code, if is_merged { 0 } else { 3 }, "{fix}");
        lead.sh(if is_merged { merge } else { "true" });
        lead.json("prune");
        assert_eq!(standing(&lead, "f") == "landed verified", is_merged, "{fix}");
    }
}

#[test]
fn a_sync_records_commits_that_were_never_checked() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo first > a");
    f.json("sync");
    lead.sh("git merge -q --no-ff -m f f; git revert --no-edit -m 1 HEAD; git push -q");
    commit(&f, "echo second > b");
    f.json("check");
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("reverted"));
}

#[test]
fn a_merge_by_hand_lifts_no_pause_and_frees_no_copy_until_it_is_pushed() {
    for (hold, obstacles) in [
        ("pause", "a: paused, origin/b: base_changed paused"),
        ("require audit -t", "origin/b: unfinished_base"),
    ] {
        let env = TestEnv::new();
        let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
        let task = pushed(&author, "a", "echo 1 > a").id("show");
        lead.sh(&format!("git workit sync; git workit {hold} {task}; git workit sync"));
        author.sh("git workit sync; git merge -q a; git workit prune; git workit sync");
        mate.sh("git fetch -q; git workit sync");
        pushed(&mate, "b", "git cherry-pick origin/a; echo 1 > b");
        lead.sh("git fetch -q; git workit sync");
        assert_eq!(outcome(&lead, "origin/b --push"), ["", obstacles]);
    }
}

#[test]
fn a_change_that_a_merge_driver_would_drop_has_not_landed() {
    let lead = project_and(&TestEnv::new(), "echo 'lines merge=ours' > .gitattributes");
    lead.git("config merge.ours.driver true");
    submitted(&lead, "f", "sed -i s/^3$/three/ lines");
    commit(&lead, "sed -i s/^20$/twenty/ lines");
    assert_eq!(lead.json("prune")["closed"], serde_json::json!([]));
    assert_eq!(outcome(&lead, "f"), ["", "f: error"]);
}

#[test]
fn a_finding_on_what_has_landed_needs_a_fix_whether_or_not_that_was_reverted() {
    for (strategy, revert) in
        [("merge", "git revert --no-edit -m1 HEAD"), ("merge", ":"), ("squash", ":")]
    {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo bug > a");
        let task = f.id("show");
        land(&lead, &format!("f --strategy {strategy}"));
        lead.sh(&format!("{revert}; git workit reopen {task}"));
        let finding = add_finding(&lead, &format!("Bug -t {task}"));
        f.sh(&format!("git workit claim {task}; git workit restack"));
        f.sh(&format!(
            "git workit finding resolve {finding} --as fixed --why Done; git workit check"
        ));
        assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
        commit(&f, "echo sound > a");
        f.sh("git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["f", ""], "{strategy}, {revert}");
    }
}

#[test]
fn a_pick_of_a_reverted_landing_is_held_while_its_task_has_a_finding() {
    for (strategy, parent) in [("merge", "-m1"), ("squash", "")] {
        let lead = project(&TestEnv::new());
        let task = submitted(&lead, "f", "echo bug > a").id("show");
        land(&lead, &format!("f --strategy {strategy}"));
        lead.git(&format!("revert --no-edit {parent} HEAD"));
        add_finding(&lead, &format!("Bug -t {task}"));
        submitted(&lead, "again", &format!("git cherry-pick {parent} main~; echo 1 > b"));
        assert_eq!(outcome(&lead, "--all"), ["", "again: base_changed finding"], "{strategy}");
    }
}

#[test]
fn a_landing_that_was_amended_to_leave_a_part_out_is_no_landing() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a; echo 2 > b");
    land(&lead, "f");
    lead.sh("git rm -q b; git commit -q --amend --no-edit; git push -q; git workit prune");
    assert_eq!(standing(&lead, "f"), "submitted");
    assert_eq!(outcome(&lead, "--all"), ["", "f: reverted"]);
}

#[test]
fn a_removal_by_an_amend_of_main_is_not_taken_for_landed() {
    let lead = project(&TestEnv::new());
    commit(&lead, "echo 1 > a; echo 2 > b");
    lead.git("push -q");
    let f = lead.worktree("f");
    f.sh("git workit start Remove; git rm -q b; git commit -q --amend --no-edit; git workit check");
    assert_eq!(outcome(&lead, "f"), ["", "f: amends_main"]);
    f.sh("git reset -q --soft main; git commit -qm Remove");
    assert_eq!((outcome(&lead, "f"), lead.has("b")), (["f".into(), "".into()], false));
}

#[test]
fn what_a_resubmission_drops_of_a_landing_is_not_put_back() {
    for (strategy, change) in [
        ("merge", "git reset -q --hard HEAD~"),
        ("merge", "git rm -q b; echo 1 > c; git add c; git commit -q --amend --no-edit"),
        ("squash", "git rm -q b; git commit -q --amend --no-edit --allow-empty"),
        ("rebase", "git reset -q --hard HEAD~; echo 1 > c; git add c; git commit -qm Other"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = branch(&author, "f", "echo 1 > a");
        commit(&f, "echo bug > b");
        f.sh("git workit check; git workit submit --push");
        land(&lead, &format!("--all --push --strategy {strategy}"));
        f.sh(&format!("{change}; git workit check; git workit submit --push"));
        assert!(outcome(&lead, "--all --push")[1].starts_with("f: amends_main"), "{change}");
    }
}

#[test]
fn an_edit_that_was_taken_back_does_not_undo_the_same_edit_of_another_task() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "sed -i s/^5$/x/ lines");
    commit(&f, "sed -i s/^x$/5/ lines; echo 1 > b");
    submitted(&lead, "other", "sed -i s/^5$/x/ lines; echo 1 > c");
    land(&lead, "other");
    f.sh("git workit check; git workit submit; git workit restack; git workit check; git workit submit");
    assert_eq!(outcome(&lead, "f"), ["f", ""]);
    assert_eq!(lead.sh("sed -n 5p lines").trim(), "x");
}

#[test]
fn a_later_commit_than_a_hosts_squash_has_not_landed() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a; echo bug > b");
    lead.sh("git merge -q --squash f; git commit -qm Squashed");
    commit(&f, "rm b");
    assert_eq!(lead.json("review f")["worktrees"][0]["obstacles"][0]["kind"], "partly_merged");
}

#[test]
fn an_amend_of_an_earlier_tasks_squashed_commit_has_not_landed() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a; echo bug > b");
    land(&lead, "f --strategy squash");
    f.sh("git rm -q b; git commit -q --amend --no-edit; git workit start Mend; git workit check");
    assert_eq!(outcome(&lead, "f"), ["", "f: amends_main"]);
    f.sh("git reset -q --soft @{1}; git commit -qm Remove");
    assert_eq!((outcome(&lead, "f"), lead.has("b")), (["f".into(), "".into()], false));
}
