//! What lands is what was submitted, and a task says `landed` only if main has its change.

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
fn work_that_was_taken_before_anybody_recorded_it_still_waits_for_its_task() {
    for take in ["git merge -q origin/base", "git cherry-pick -x origin/base"] {
        let env = TestEnv::new();
        let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
        let base = branch(&author, "base", "echo 1 > unsafe");
        base.sh("git push -q origin base; git workit sync");
        pushed(&mate, "top", &format!("git fetch -q; {take}; echo 1 > top"));
        lead.sh("git fetch -q; git workit sync");
        add_finding(&lead, &format!("Unsafe -t {}", base.id("show")));
        assert_eq!(outcome(&lead, "--all --push"), ["", "top: finding unfinished_base"], "{take}");
    }
}

#[test]
fn a_task_that_is_taken_over_in_another_clone_gets_its_commits() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let task = pushed(&mate, "f", "echo 1 > a").id("show");
    lead.sh("git workit sync");
    add_finding(&lead, &format!("Unsafe -t {task}"));
    let claimed = lead.json(&format!("claim {task} --worktree --remote origin"));
    assert!(lead.at(text(&claimed["worktree"])).has("a"));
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
fn a_copy_that_is_amended_at_once_still_waits_for_its_task() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "base", "echo 1 > unsafe");
    let top = branch(&lead, "top", "echo 1 > b");
    top.sh("git cherry-pick base; echo 1 > c; git add c; git commit -q --amend --no-edit");
    top.sh("git workit check; git workit submit");
    add_finding(&lead, "Unsafe -t base");
    assert!(outcome(&lead, "top")[1].starts_with("top: finding"));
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
fn undo_brings_back_the_submission_before() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    commit(&f, "echo 1 > wip");
    f.sh("git workit check; git workit submit; git workit undo");
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
    assert!(!lead.has("wip"));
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
fn a_finding_follows_work_that_this_main_lacks_wherever_it_was_picked_from() {
    let land = "git workit check; git workit submit; git workit land base";
    for (prepare, commit) in [
        ("true".into(), "base"),
        (
            format!(
                "{land} --strategy squash; git tag squash main; git -C ../lead reset -q --hard origin/main; git workit prune"
            ),
            "squash",
        ),
        (format!("git workit edit --onto release; {land} --push"), "base"),
    ] {
        let lead = project(&TestEnv::new());
        lead.git("push -q origin main:release");
        let base = branch(&lead, "base", "echo 1 > unsafe");
        base.sh(&prepare);
        let top = branch(&lead, "top", "echo 2 > b");
        top.sh(&format!("git cherry-pick {commit}; git workit check; git workit submit"));
        add_finding(&lead, "Unsafe -t base");
        assert!(outcome(&lead, "top")[1].contains("top: finding"), "{prepare}");
    }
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
fn to_delete_a_task_does_not_free_its_work() {
    for hold in ["pause base", "close base --outcome stopped", "require perf -t base"] {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "echo 1 > a");
        submitted(&base, "top", "echo 2 > b");
        lead.json(hold);
        lead.json(&format!("delete {} --yes", base.id("show")));
        assert_eq!(outcome(&lead, "top"), ["", "top: deleted"], "{hold}");
    }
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
fn a_copy_with_another_patch_still_waits_for_its_task() {
    for copy in [
        "git merge -q origin/base; echo 1 > top; git add top; git commit -q --amend --no-edit",
        "echo 2 > unsafe; git add -A; git commit -qm own; git cherry-pick -x -Xtheirs origin/base",
    ] {
        let env = TestEnv::new();
        let (lead, mate) = (project(&env), env.clone("mate"));
        pushed(&lead, "base", "echo 1 > unsafe");
        add_finding(&lead, "Unsafe -t base");
        mate.sh(&format!("git fetch -q; git switch -qc top; git workit start Top; {copy}"));
        mate.sh("git workit check; git workit submit --push");
        assert_eq!(outcome(&lead, "--all --push"), ["", "top: finding unfinished_base"], "{copy}");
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
fn a_reviewer_speaks_of_the_commit_that_they_have_checked_out() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = pushed(&author, "f", "echo 1 > a");
    commit(&f, "echo 1 > later");
    f.git("push -q origin f");
    lead.sh("git fetch -q; git workit sync; git switch -q f");
    assert!(lead.run("approve --json").error(2, "invalid_input").contains("another commit"));
    let finding = add_finding(&lead, "Wrong --at later:1");
    lead.json("sync");
    f.sh(&format!("git workit sync; git workit finding resolve {finding} --as fixed --why Done"));
    f.json("check");
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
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
fn a_copy_of_what_a_task_took_back_does_not_land_after_it() {
    for onto in ["main", "release"] {
        let lead = project(&TestEnv::new());
        lead.git("push -q origin main:release");
        let base = submitted(&lead, "base", "echo 1 > a; echo 1 > unsafe");
        let top = lead.worktree("top");
        top.sh(&format!("git workit start Top --onto {onto}; git cherry-pick -x base"));
        commit(&base, "rm unsafe");
        base.sh("git workit check; git workit submit");
        assert_eq!(outcome(&lead, "base --strategy squash"), ["base", ""]);
        top.sh("git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["", "top: base_changed"], "{onto}");
        top.run("close --json").error(3, "invalid_transition");
        lead.git("config user.email reviewer@example.com");
        lead.json(&format!("unlink {} -t top --why Wanted", base.id("show")));
        assert_eq!(outcome(&lead, "--all"), ["top", ""], "{onto}");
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
fn a_rebase_is_no_fix_though_the_change_shrinks_or_was_never_fetched() {
    for look in ["git fetch -q", "true"] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = pushed(&author, "f", "echo 1 > sound");
        lead.git("fetch -q");
        commit(&f, "echo 1 > unsafe");
        f.sh("git workit check; git workit submit --push");
        lead.sh(&format!("{look}; git workit sync"));
        let finding = add_finding(&lead, &format!("Unsafe -t {}", f.id("show")));
        commit(&lead, "echo 1 > sound; echo 2 > other; git workit sync");
        lead.git("push -q");
        f.sh("git fetch -q; git rebase -q origin/main; git workit sync; git workit check");
        f.json(&format!("finding resolve {finding} --as fixed --why Rebased"));
        assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
    }
}

#[test]
fn an_author_who_has_not_synced_lifts_no_stop_or_pause() {
    for (hold, answer, obstacle) in [
        ("close --outcome stopped", "close", "f: stopped"),
        ("close --outcome stopped", "pause", "f: stopped"),
        ("pause", "close", "f: paused"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = branch(&author, "f", "echo 1 > a");
        f.sh("git workit check; git workit sync");
        let task = f.id("show");
        lead.sh(&format!("git workit sync; git workit {hold} {task}; git workit sync"));
        f.sh(&format!("git workit {answer}; git workit sync"));
        assert_eq!(outcome(&author, "f"), ["", obstacle], "{hold}, then {answer}");
        if obstacle == "f: stopped" {
            f.refuses(&format!("resume {task}"), 3, "invalid_transition");
            f.json(&format!("reopen {task}"));
            assert_eq!(outcome(&author, "f"), ["f", ""]);
        }
    }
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
fn a_parent_that_holds_children_back_is_not_deleted() {
    let lead = project(&TestEnv::new());
    let (parent, f) = (lead.id("add Parent"), submitted(&lead, "f", "echo 1 > a"));
    f.json(&format!("edit --parent {parent}"));
    lead.json(&format!("pause {parent}"));
    lead.refuses(&format!("delete {parent} --yes"), 2, "invalid_input");
    assert_eq!(outcome(&lead, "f"), ["", "f: paused"]);
}
