//! Which tasks a branch answers for.

use super::*;

#[test]
fn a_finding_stays_in_the_way_whatever_becomes_of_its_task() {
    for escape in [
        "git workit release",
        "git workit start Other",
        "git workit close --outcome limited --summary Later; git workit start Other",
        "git workit release; cd ../lead; git worktree add -q -b g ../g; cd ../g; git workit claim --next",
        "git workit start Other; git reset -q --soft main; echo 1 > README; git commit -qam anew",
        "git workit redact $(git workit finding list | cut -c1-8) --yes",
        "git workit delete f --yes",
        "git switch -qc copy; git branch -qD f",
        "git switch -qc copy; git branch -qD f; echo 1 >> README; git commit -qa --amend --no-edit",
        "git switch -qc squash main; git merge -q --squash f; git commit -q --no-edit; git branch -qD f",
        "git switch -qc copy; git reset -q --soft main; git commit -qm anew",
        "git switch -q --detach",
    ] {
        let lead = project(&TestEnv::new());
        let f = checked(&lead, "f", EXTEND);
        add_finding(&lead, "'Leaks the key' -t f");
        f.sh(escape);
        f.json("check");
        assert!(!passes(&f), "{escape}");
        let said = f.run("review HEAD").ok();
        assert!(said.contains("Leaks the key") || escape.contains("--yes"), "{escape}: {said}");
    }
}

#[test]
fn an_erased_finding_can_be_got_past() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    let finding = add_finding(&lead, "'The key is hunter2' -t f");
    lead.json(&format!("redact {finding} --yes"));
    f.json(&format!("finding resolve {finding} --as fixed --why Rotated"));
    assert!(!passes(&f));
    lead.json(&format!("finding resolve {finding} --as fixed --why Seen -t f"));
    assert!(passes(&f));

    add_finding(&lead, "'So is hunter3' -t f");
    lead.json("delete f --yes");
    f.json("check");
    assert_eq!(verdict(&row(&lead, "f")), "not_ready deleted");
    lead.json("approve f");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
}

#[test]
fn a_failure_is_not_hidden_when_another_takes_the_lapsed_task() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", BREAK);
    f.run("check");
    lead.worktree("g").later(120).json("claim --next");
    assert!(!passes(&f.later(120)));
}

#[test]
fn a_task_that_left_before_any_work_is_not_the_branchs() {
    let lead = project(&TestEnv::new());
    let (f, g) = (lead.worktree("f"), lead.worktree("g"));
    let mistake = lead.id("add Mistake");
    f.json(&format!("claim {mistake}"));
    f.json("release");
    g.json(&format!("claim {mistake}"));
    commit(&g, "echo 1 > g");
    g.json("note --blocker 'No data'");
    add_finding(&lead, "Wrong -t g");
    f.sh("git workit start Real; echo 1 > f; git add f; git commit -qm f --date=\"@$(($(date +%s) + 5))\"; git workit check");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
}

#[test]
fn a_finding_on_one_branch_leaves_its_base_and_its_rivals_alone() {
    let lead = project(&TestEnv::new());
    let base = checked(&lead, "base", EXTEND);
    checked(&lead, "rival", "echo rival >> README");
    checked(&base, "top", "echo top >> README");
    checked(&base, "sibling", "echo 1 > sibling");
    base.json("submit");
    add_finding(&lead, "Wrong -t top");
    let states = || ["base", "rival", "top", "sibling"].map(|name| verdict(&row(&lead, name)));
    assert_eq!(states(), ["ready", "ready", "not_ready finding", "ready"]);
    base.sh("echo 1 > extra; git add -A; git commit -q --amend -m reworked; git workit check; git workit submit");
    assert_eq!(states()[..2], ["ready", "ready"]);
}

#[test]
fn a_stacked_branch_answers_for_its_base() {
    let lead = project(&TestEnv::new());
    let base = checked(&lead, "base", EXTEND);
    let top = checked(&base, "top", "echo 1 > top");
    commit(&base, "echo 1 > later");
    let finding = add_finding(&lead, "'Do not ship this' -t base");
    assert_eq!(
        (verdict(&row(&lead, "top")), passes(&top)),
        ("not_ready finding unfinished_base".into(), false)
    );
    lead.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
    base.json("close --outcome stopped --summary 'Wrong approach'");
    assert_eq!(verdict(&row(&lead, "top")), "stopped stopped");

    top.sh("git rebase -q --onto main HEAD^; git workit check");
    assert_eq!(verdict(&row(&lead, "top")), "ready");
}

#[test]
fn what_a_task_waits_for_is_quoted() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    f.sh("git workit turn start; git workit turn finish --status needs_input --summary 'Which digest?'");
    assert_eq!(row(&lead, "f")["obstacles"][0]["text"], "Which digest?");
    f.json("note 'Still thinking'");
    assert_eq!(verdict(&row(&lead, "f")), "needs_input needs_input");
    lead.json("note SHA-256 -t f");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    f.json("note --blocker 'No data'");
    assert_eq!(verdict(&row(&lead, "f")), "blocked blocked");
}

#[test]
fn a_finding_has_a_place_and_the_commit_that_resolved_it() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", "mkdir src; seq 12 > src/a.rs");
    let finding = add_finding(&f.at("src"), "'Off by one' --at a.rs:12:5");
    for place in ["a.rs:0", "../../outside", ":3"] {
        f.refuses(&format!("finding add Wrong --at {place}"), 2, "invalid_input");
    }
    assert!(lead.run("review").ok().contains("at src/a.rs:12: “Off by one”"));
    assert_eq!(column(&lead.json("finding list")["findings"], "id"), [&*finding]);

    let mend = f.commit("src/a.rs", "2");
    f.json(&format!("finding resolve {finding} --as dismissed --why Intended"));
    assert_eq!(lead.json("finding list f")["findings"][0]["resolved_commit"], mend);
    assert_eq!(lead.json("finding list")["findings"], serde_json::json!([]));
    assert_eq!(notices(&row(&lead, "f")), ["set_aside"]);
}

#[test]
fn a_finding_on_one_file_does_not_follow_the_same_edit_of_another() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", &format!("{EXTEND}; echo 1 > f"));
    add_finding(&lead, "Unsafe --at f:1 -t f");
    checked(&lead, "g", &format!("{EXTEND}; echo 1 > g"));
    assert_eq!(verdict(&row(&lead, "g")), "ready");
    checked(&f, "top", "echo 1 > top");
    assert_eq!(row(&lead, "top")["obstacles"][0]["from"], "f");
}

#[test]
fn a_branch_on_faulted_code_lands_only_with_its_fix() {
    for (how, then) in [("", "ready"), ("--amend", "not_ready base_changed")] {
        let lead = project(&TestEnv::new());
        let base = checked(&lead, "base", "echo bad > shared");
        let top = checked(&base, "top", "echo 1 > top");
        let finding = add_finding(&lead, "Bad --at shared:1 -t base");
        base.sh(&format!("echo good > shared; git commit -qam Fix {how}; git workit check"));
        base.json(&format!("finding resolve {finding} --as fixed --why Good"));
        assert_eq!(lead.run("land top").code, 3);
        base.json("submit");
        assert_eq!(verdict(&row(&lead, "top")), then);

        top.sh("git workit restack; git workit check; git workit land");
        assert_eq!(lead.sh("cat shared top"), "good\n1", "{how}");
    }
}

#[test]
fn an_unfinished_need_is_pointed_out() {
    let lead = project(&TestEnv::new());
    let (need, work) = (lead.id("add First"), checked(&lead, "work", EXTEND));
    work.json(&format!("dep add {need}"));
    assert_eq!(notices(&row(&lead, "work")), ["needs"]);
    let landed = lead.run("land work");
    assert!(landed.stderr.contains("which is not finished") && landed.stdout.contains("Push main"));
}

#[test]
fn an_authors_dismissal_of_a_reviewers_finding_earns_no_close() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    let dismiss =
        format!("finding resolve {} --as dismissed --why No", add_finding(&lead, "Unsafe -t f"));
    f.json(&dismiss);
    f.refuses("close", 3, "requirements_unmet");
    lead.json(&dismiss);
    assert_eq!(f.task("close")["outcome"], "verified");
}
