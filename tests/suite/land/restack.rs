//! Moving a task's own commits to what it builds on today.

use super::*;

const AGAIN: &str = "git workit check; git workit submit";

#[test]
fn a_stack_follows_its_base_from_the_bottom_up() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo 1 > a; echo 1 > oops");
    let middle = submitted(&base, "middle", "echo 1 > b");
    let top = submitted(&middle, "top", "echo 1 > c");
    base.sh(&format!("git rm -q oops; git commit -q --amend -m a; {AGAIN}"));
    assert_eq!(verdict(&row(&lead, "middle")), "not_ready base_changed");

    middle.write("b", "dirty");
    middle.refuses("restack", 3, "requirements_unmet");
    middle.sh(&format!("git restore b; git workit restack; {AGAIN}"));
    assert_eq!(column(&lead.json("restack --all")["restacked"], "branch"), ["top"]);
    top.sh(AGAIN);
    assert_eq!(outcome(&lead, "top --strategy squash"), ["base middle top", ""]);
    assert!(lead.has("c") && !lead.has("oops"));
}

#[test]
fn stopped_work_is_taken_out_by_a_restack_and_by_no_other_rewrite() {
    let lead = project(&TestEnv::new());
    let parent = lead.id("add Parent");
    let base = submitted(&lead, "base", "echo 1 > a");
    base.json(&format!("edit --parent {parent}"));
    let top = submitted(&base, "top", "echo 1 > b");
    lead.json(&format!("close {parent} --outcome stopped"));
    top.sh(&format!("git reset -q --soft main; git commit -qm all; {AGAIN}"));
    assert!(outcome(&lead, "top")[1].ends_with("top: stopped"));
    top.sh(&format!("git workit restack; {AGAIN}"));
    assert_eq!(outcome(&lead, "top"), ["top", ""]);
    assert!(lead.has("b") && !lead.has("a"));
}

#[test]
fn only_a_reviewer_cuts_a_link() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo 1 > a");
    let top = submitted(&base, "top", "echo 1 > b");
    base.sh(&format!("git merge -q top; {AGAIN}"));
    assert!(outcome(&lead, "--all")[1].contains("base: entangled"));
    let cut = "unlink top -t base --why Together";
    top.refuses(cut, 3, "invalid_transition");
    lead.git("config user.email reviewer@example.com");
    lead.json(cut);
    assert_eq!(outcome(&lead, "base"), ["base", ""]);
    assert!(lead.has("a") && lead.has("b"));
}

#[test]
fn a_conflict_is_left_to_git_and_what_a_merge_changed_is_kept() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo ours > README");
    commit(&lead, "echo 1 > news");
    commit(&f, "git merge -q --no-commit main; echo 1 > adapted");
    commit(&lead, "echo theirs > README");
    assert!(f.run("restack --json").error(3, "requirements_unmet").contains("README"));
    f.sh("echo both > README; git add README; GIT_EDITOR=true git rebase --continue");
    f.sh(AGAIN);
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
    assert_eq!(lead.sh("cat README adapted"), "both\n1");
}

#[test]
fn commits_that_an_earlier_task_left_on_the_branch_neither_land_nor_get_lost() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    let first = f.id("show");
    commit(&f, "echo 1 > later");
    f.json("start Second");
    commit(&f, "echo 1 > b");
    f.sh(AGAIN);
    land(&lead, &first);
    f.json("check");
    assert_eq!(outcome(&lead, "--all"), ["", "f: base_changed"]);
    let saved = text(&f.json("restack")["restacked"][0]["saved"][0]);
    f.sh(AGAIN);
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
    assert!(!lead.has("later") && lead.has("b"));
    assert_eq!(lead.git(&format!("show {saved}:later")), "1");
}

#[test]
fn a_cut_covers_only_the_work_that_was_held_then() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo 1 > a");
    let top = submitted(&base, "top", "echo 1 > b");
    lead.sh("git -c user.email=reviewer@example.com workit unlink base -t top --why Sound");
    commit(&base, "echo 1 > unsafe");
    base.sh(AGAIN);
    add_finding(&lead, "Unsafe -t base");
    assert_eq!(verdict(&row(&lead, "top")), "ready");
    top.sh(&format!("git rebase -q base; {AGAIN}"));
    assert!(outcome(&lead, "top")[1].starts_with("top: finding"));
}

#[test]
fn a_commit_that_only_this_branch_had_is_kept() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo 1 > a");
    commit(&base, "echo 1 > early");
    let (early, top) = (base.git("rev-parse HEAD"), submitted(&base, "top", "echo 1 > b"));
    base.git("reset -q --hard HEAD^");
    let saved = text(&top.json("restack")["restacked"][0]["saved"][0]);
    assert_eq!((top.git(&format!("rev-parse {saved}")), top.has("early")), (early, false));
}

#[test]
fn a_squash_does_not_bring_back_its_bases_reverted_work() {
    let squash =
        format!("git reset -q --soft $(git merge-base HEAD main); git commit -qm all; {AGAIN}");
    for when in 0..3 {
        let lead = project(&TestEnv::new());
        let top = submitted(&submitted(&lead, "base", "echo first > a"), "top", "echo 2 > b");
        let mut steps = vec![
            (&lead, "git workit land base --strategy squash --push"),
            (&lead, "git revert --no-edit HEAD; git push -q"),
        ];
        steps.insert(when, (&top, &squash));
        steps.iter().for_each(|(dir, script)| drop(dir.sh(script)));
        assert_eq!(outcome(&lead, "--all"), ["", "top: base_changed"], "{when}");
        top.sh(&format!("git workit restack; {AGAIN}"));
        assert_eq!(outcome(&lead, "--all"), ["top", ""], "{when}");
        assert!(lead.has("b") && !lead.has("a"), "{when}");
    }
}

#[test]
fn what_a_base_has_dropped_comes_out_of_a_squash_of_a_squash() {
    let squash = "git reset -q --soft main; git commit -qm all";
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo first > a; echo dropped > oops");
    let middle = submitted(&base, "middle", "echo second > b");
    middle.sh(&format!("{squash}; git workit check"));
    let top = submitted(&middle, "top", "echo third > c");
    top.sh(&format!("{squash}; {AGAIN}"));
    base.sh(&format!("git rm -q oops; git commit -q --amend -m a; {AGAIN}"));
    for dir in [&middle, &top] {
        dir.sh(&format!("git workit restack; {AGAIN}"));
    }
    assert_eq!(outcome(&lead, "--all"), ["base middle top", ""]);
    assert!(lead.has("c") && !lead.has("oops"));
}

#[test]
fn a_squash_that_is_rebased_over_its_bases_revert_is_refused() {
    let lead = project(&TestEnv::new());
    let top = submitted(&submitted(&lead, "base", "echo first > a"), "top", "echo 2 > b");
    lead.sh("git workit land base; git revert --no-edit -m 1 HEAD; git push -q");
    top.sh(&format!("git reset -q --soft HEAD~2; git commit -qm all; git rebase -q main; {AGAIN}"));
    assert_eq!(outcome(&lead, "--all"), ["", "top: base_changed"]);
    top.sh(&format!("git workit restack; {AGAIN}"));
    assert_eq!(outcome(&lead, "--all"), ["top", ""]);
    assert!(lead.has("b") && !lead.has("a"));
}

#[test]
fn an_earlier_task_on_a_branch_is_pushed_after_each_restack() {
    let lead = project(&TestEnv::new());
    let f = pushed(&lead, "f", "echo 1 > a");
    let first = f.id("show");
    f.json("start Second");
    commit(&f, "echo 2 > b");
    for file in ["c", "d"] {
        commit(&lead, &format!("echo 3 > {file}"));
        f.sh(&format!("git workit restack; git workit check -t {first}"));
        assert_eq!(f.json(&format!("submit {first} --push"))["pushed"], "origin/f");
    }
}

#[test]
fn a_link_comes_back_when_a_restack_is_undone() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo 1 > unsafe");
    let top = submitted(&base, "top", "echo 2 > b");
    top.sh(&format!("git reset -q --soft main; git commit -qm all; {AGAIN}"));
    lead.json("close base --outcome stopped");
    let was = top.git("rev-parse HEAD");
    top.sh(&format!("git workit restack; git reset -q --keep {was}; {AGAIN}"));
    assert_eq!(outcome(&lead, "--all"), ["", "top: stopped"]);
    top.sh(&format!("git workit restack; {AGAIN}"));
    assert_eq!(outcome(&lead, "--all"), ["top", ""]);
    assert!(!lead.has("unsafe"));
}

#[test]
fn a_restack_keeps_a_commit_that_its_base_has_dropped() {
    let lead = project(&TestEnv::new());
    let base = branch(&lead, "base", "echo 1 > a");
    base.sh("echo 2 > b; git add b; git commit -qm b --date 2001-01-01; git workit check; git workit submit");
    let top = submitted(&base, "top", "echo 3 > c");
    base.sh("git reset -q --hard HEAD^; git workit check; git workit submit");
    let saved = top.json("restack")["restacked"][0]["saved"][0].as_str().unwrap().to_owned();
    assert_eq!(top.git(&format!("show {saved}:b")), "2");
}

#[test]
fn a_stopped_tasks_file_is_not_kept_under_another_name() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "seq 100 130 > a");
    let top = submitted(&base, "top", "git mv a z; echo 1 > b");
    base.json("close --outcome stopped");
    top.sh("git reset -q --soft main; git commit -qm All");
    assert!(top.run("restack").stderr.contains("CONFLICT (rename/delete)"));
}

#[test]
fn a_task_keeps_its_own_work_that_its_base_had_merged() {
    let lead = project(&TestEnv::new());
    let (a, b) = (submitted(&lead, "a", "echo 1 > a"), submitted(&lead, "b", "echo 1 > b"));
    let again = "git workit check; git workit submit";
    a.sh(&format!("git merge -q --no-edit b; {again}"));
    commit(&b, "git merge -q a; echo 2 > c");
    b.sh(again);
    for (dir, name) in [(&a, "a"), (&b, "b")] {
        dir.sh(&format!("git workit restack; {again}"));
        assert_eq!(outcome(&lead, name), [name, ""]);
    }
    assert!(lead.has("a") && lead.has("b") && lead.has("c"));
}

#[test]
fn a_removal_of_one_landed_base_is_kept_on_the_other() {
    for strategy in ["merge", "squash"] {
        let lead = project(&TestEnv::new());
        submitted(&lead, "a", "echo 1 > a; echo 1 > x");
        submitted(&lead, "b", "echo 1 > b");
        let c = submitted(&lead, "c", "git merge -q a; git merge -q --no-edit b; rm x; echo 1 > c");
        land(&lead, &format!("a --strategy {strategy}"));
        c.sh("git workit restack; git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["b c", ""], "{strategy}");
        assert_eq!(["a", "b", "c", "x"].map(|it| lead.has(it)), [true, true, true, false]);
    }
}

#[test]
fn a_merge_that_drops_a_change_of_mains_is_refused_until_it_is_left_out() {
    for merge in [
        "git merge -q -s ours -m Merge main",
        "git merge -q --no-commit main; git checkout -q HEAD lines; git commit -qm Merge",
        "git merge -q main || git checkout -q HEAD lines both; git commit -qm Merge",
    ] {
        let lead = project(&TestEnv::new());
        let both = if merge.contains("both") { "echo ours > both" } else { "true" };
        let f = branch(&lead, "f", &format!("sed -i s/^5$/ours/ lines; {both}"));
        commit(&lead, "sed -i s/^25$/theirs/ lines; echo theirs > both");
        lead.git("push -q");
        f.sh(&format!("{merge}; git workit check"));
        assert_eq!(outcome(&lead, "f"), ["", "f: lossy_merge"], "{merge}");
        let was = f.git("rev-parse HEAD");
        f.sh("git workit restack || { git add both; GIT_EDITOR=true git rebase --continue; }");
        assert_eq!(f.git("branch --list saved-* --format=%(objectname)"), was);
        assert_eq!(outcome(&lead, "f"), ["f", ""], "{merge}");
        assert_eq!(lead.sh("grep -c s$ lines").trim(), "2");
    }
}

#[test]
fn a_merge_may_resolve_a_conflict_either_way_and_change_more() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo ours > both; sed -i s/^5$/ours/ lines");
    commit(&lead, "echo theirs > both; git mv lines moved");
    lead.git("push -q");
    f.sh(
        "git merge -q main || git checkout -q HEAD both; echo more >> moved; git commit -qam Merge",
    );
    assert_eq!(outcome(&lead, "f"), ["f", ""]);
}

#[test]
fn a_merge_of_main_does_not_bring_back_what_a_squashed_base_added() {
    for later in ["true", "git rm -q a; git commit -qm Drop; git push -q"] {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "echo 1 > a; echo 2 > b");
        let top = branch(&base, "top", "rm b; echo 3 > c");
        top.json("check");
        land(&lead, "base --strategy squash --push");
        lead.sh(later);
        top.git("merge -q -m Merge main");
        assert_eq!(outcome(&lead, "top"), ["", "top: lossy_merge"], "{later}");
        top.json("restack");
        assert_eq!((outcome(&lead, "top"), lead.has("b")), (["top".into(), "".into()], false));
    }
}

#[test]
fn a_merge_of_the_bases_new_version_does_not_hide_the_old_one() {
    for (drop, names) in [
        ("git reset -q --hard HEAD^; git commit -q --allow-empty -m new", "--all"),
        ("git rm -q oops; echo 1 > c; git add c; git commit -q --amend -m new", "--all"),
        ("git reset -q --hard HEAD^; echo 1 > c; git add c; git commit -qm new", "top"),
    ] {
        for has_merged_old in [false, true] {
            let lead = project(&TestEnv::new());
            let base = submitted(&lead, "base", "echo 1 > a");
            let early = has_merged_old.then(|| submitted(&base, "top", "echo 1 > b"));
            commit(&base, "echo 1 > oops");
            base.json("check");
            let old = base.git("rev-parse HEAD");
            let top = early.unwrap_or_else(|| submitted(&base, "top", "echo 1 > b"));
            base.sh(&format!("{drop}; {AGAIN}"));
            top.sh(&format!("git merge -q --no-edit base; git merge -q --no-edit {old}; {AGAIN}"));
            assert_eq!(outcome(&lead, names), ["base", "top: base_changed"], "{drop}");
            top.sh(&format!("git workit restack; {AGAIN}"));
            assert_eq!(outcome(&lead, "--all"), ["top", ""], "{drop}");
            assert!(lead.has("b") && !lead.git("rev-list main").contains(&old), "{drop}");
        }
    }
}
