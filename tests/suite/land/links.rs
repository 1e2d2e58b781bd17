//! A task's work lands only through that task, however another branch came by it.

use super::*;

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
fn to_delete_a_task_does_not_free_its_work() {
    let squash =
        "git reset -q --soft main; git commit -qm all; git workit check; git workit submit";
    for (hold, then) in [
        ("pause base", "true"),
        ("close base --outcome stopped", "true"),
        ("require perf -t base", "true"),
        ("pause base", squash),
    ] {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "echo 1 > a");
        submitted(&base, "top", "echo 2 > b").sh(then);
        lead.json(hold);
        lead.json(&format!("delete {} --yes", base.id("show")));
        assert_eq!(outcome(&lead, "top"), ["", "top: deleted"], "{hold}");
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
fn a_stacked_task_shows_that_it_takes_back_its_bases_work() {
    for merge in ["true", "git merge -q --no-edit main"] {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "echo 1 > kept; echo first > gone");
        let top = branch(&base, "top", "rm gone; echo second > new");
        commit(&lead, "echo 3 > news");
        lead.git("push -q");
        top.sh(&format!("{merge}; git workit check; git workit submit"));
        let files = &row(&lead, "top")["files"];
        assert_eq!(column(files, "path"), ["gone", "new"], "{merge}");
        assert_eq!(column(files, "status"), ["deleted", "added"], "{merge}");

        let workit = git_workit::Workit::open(&lead.path).unwrap();
        let review = workit.review(&Default::default()).unwrap();
        let top = review.rows().find(|it| it.name() == "top").unwrap();
        let shown = workit.changes(top, &Default::default()).unwrap().files;
        assert_eq!(Vec::from_iter(shown.iter().map(|it| it.path.to_string())), ["gone", "new"]);
    }
}

#[test]
fn what_a_task_takes_out_of_its_copy_of_another_is_not_lost() {
    let pick = "git cherry-pick main..base; git revert --no-edit HEAD";
    let squash = "git merge -q --no-edit base; git workit check; git rm -q debug; \
                  git reset -q --soft main; git commit -qm all";
    for (take, is_base_first) in [(pick, false), (pick, true), (squash, false), (squash, true)] {
        let lead = project(&TestEnv::new());
        let base = branch(&lead, "base", "echo first > a");
        commit(&base, "echo second > debug");
        base.sh("git workit check; git workit submit");
        let top = branch(&lead, "top", "echo third > b");
        top.sh(&format!("{take}; git workit check; git workit submit"));
        if is_base_first {
            land(&lead, "base --strategy squash");
        }
        assert_eq!(outcome(&lead, "--all")[1], "top: undoes_base", "{take}");
        top.json("restack");
        // A squash does not say whether it meant to remove the file, or only not to add it.
        assert_eq!(top.has("debug"), take == squash);
        top.sh("git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all"), ["top", ""]);
        assert_eq!([lead.has("a"), lead.has("b"), lead.has("debug")], [true, true, take == squash]);
    }
}

#[test]
fn work_inside_a_squash_stays_linked_when_the_squashs_task_is_out_of_the_way() {
    let rewrite = "git reset -q --hard main; echo second > b; git add b; git commit -qm b; \
                   git workit check; git workit submit; git workit land";
    for (way, obstacle) in
        [("unlink", "paused"), ("delete", "deleted"), ("land", "base_changed paused")]
    {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "echo first > a");
        let middle = submitted(&base, "middle", "echo second > b");
        middle.sh("git reset -q --soft main; git commit -qm all --date 2001-01-01; git tag all");
        middle.sh("git workit check; git workit submit");
        lead.json("pause base");
        if way == "land" {
            middle.sh(rewrite);
        }
        submitted(&lead, "top", "git cherry-pick all; echo third > c");
        lead.git("config user.email reviewer@example.com");
        match way {
            "unlink" => drop(lead.json(&format!("unlink {} -t top --why Fine", middle.id("show")))),
            "delete" => drop(lead.json(&format!("delete {} --yes", middle.id("show")))),
            _ => {}
        }
        assert!(outcome(&lead, "top")[1].contains(&format!("top: {obstacle}")), "{way}");
    }
}

#[test]
fn a_base_that_is_not_finished_is_not_taken_along() {
    let lead = project(&TestEnv::new());
    let base = branch(&lead, "base", "echo first > a");
    commit(&base, "echo second > b");
    base.json("check");
    lead.worktree("top")
        .sh("git workit start Top; git cherry-pick base; git workit check; git workit submit");
    assert_eq!(outcome(&lead, "--all"), ["", "top: base_changed"]);
}

#[test]
fn work_that_is_folded_in_between_two_commands_is_linked() {
    for fold in [
        "git merge -q --no-edit base; git reset -q --soft HEAD^; git commit -q --amend --no-edit",
        "git rebase -q base; git reset -q --soft main; git commit -qm all",
    ] {
        let lead = project(&TestEnv::new());
        let top = branch(&lead, "top", "echo first > a");
        commit(&top, "echo second > b");
        top.sh("git workit check; git workit submit");
        submitted(&lead, "base", "echo third > unsafe");
        add_finding(&lead, "Unsafe -t base");
        top.sh(&format!("{fold}; git workit check; git workit submit"));
        assert_eq!(outcome(&lead, "top"), ["", "top: finding unfinished_base"], "{fold}");
    }
}

#[test]
fn a_delete_erases_no_hold_that_its_clone_has_not_heard_of() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let base = pushed(&author, "base", "echo first > unsafe");
    let (task, top) = (base.id("show"), pushed(&base, "top", "echo second > b").id("show"));
    lead.sh("git fetch -q; git workit sync");
    add_finding(&lead, &format!("Unsafe -t {task}"));
    lead.json("sync");
    author.sh(&format!("git workit delete {task} --yes; git workit sync"));
    assert_eq!(outcome(&lead, "--all --push"), ["", "top: deleted"]);
    lead.json(&format!("approve {top}"));
    assert_eq!(outcome(&lead, "--all --push"), ["top", ""]);
}

#[test]
fn two_tasks_that_start_from_a_branch_with_no_task_each_have_its_commits_as_their_own() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    commit(&lead, "git switch -q -c common; echo 1 > common");
    lead.sh("git push -q origin common; git switch -q main");
    for (clone, name) in [(&author, "a"), (&mate, "b")] {
        clone.sh(&format!(
            "git fetch -q; git workit sync; git switch -q --no-track -c {name} origin/common"
        ));
        commit(clone, &format!("git workit start {name}; echo 1 > {name}"));
        clone.sh("git workit check; git workit submit --push");
    }
    author.sh("git workit close --outcome stopped; git workit sync");
    assert_eq!(outcome(&lead, "--all --push"), ["b", ""]);
    assert_eq!(lead.git("ls-tree --name-only origin/main a b common").trim(), "b\ncommon");
}

#[test]
fn a_commit_is_its_tasks_however_it_came_there_unless_others_can_take_it_from_the_same_place() {
    let from_scratch =
        "git switch -qc scratch; echo bug > d; git add d; git commit -qm D --date=@1700000000";
    for (script, expected) in [
        (format!("{from_scratch}; git switch -q a; git merge -q scratch"), ["", "b: finding"]),
        (format!("{from_scratch}; git switch -q a; git cherry-pick scratch"), ["", "b: finding"]),
        (
            format!(
                "{from_scratch}; git push -q origin scratch; git switch -q a; git merge -q scratch"
            ),
            ["", "b: finding"],
        ),
        (
            format!(
                "(cd ../author; {from_scratch}; git push -q origin scratch); git cherry-pick scratch"
            ),
            ["b", ""],
        ),
    ] {
        let env = TestEnv::new();
        let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
        let a = branch(&author, "a", "echo 1 > a");
        a.sh(&format!("{script}; git workit check; git workit submit --push"));
        lead.sh("git fetch -q; git workit sync");
        add_finding(&lead, &format!("Bug -t {}", a.id("show")));
        sync_each([&lead, &mate]);
        pushed(&mate, "b", "git fetch -q; git cherry-pick origin/a; echo 1 > b");
        let [landed, refused] = outcome(&lead, "--all --push");
        assert_eq!([&landed, &refused.replace(" unfinished_base", "")], expected, "{script}");
    }
}

#[test]
fn an_amended_copy_of_a_commit_that_was_never_pushed_is_linked() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let a = branch(&author, "a", "seq 20 > a");
    a.sh("git workit check; git workit sync; git format-patch -1 --stdout > ~/patch");
    lead.json("sync");
    add_finding(&lead, &format!("Bug -t {}", a.id("show")));
    sync_each([&lead, &mate]);
    mate.sh("git switch -qc b; git workit start B; git am -q ~/patch; echo 21 >> a");
    mate.sh("git -c committer.name=Mate commit -qa --amend --no-edit; git workit check; git workit submit --push");
    assert_eq!(outcome(&lead, "--all --push"), ["", "b: finding unfinished_base"]);
}

#[test]
fn a_link_outlasts_a_squash_though_the_clone_had_not_heard_of_the_base() {
    for take in ["git merge -q origin/a", "git cherry-pick origin/a"] {
        let env = TestEnv::new();
        let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
        let a = pushed(&author, "a", "echo bug > a");
        let b = pushed(&mate, "b", &format!("git fetch -q; {take}; echo 1 > b"));
        a.sh("git workit close --outcome stopped; git workit sync");
        b.sh("git reset -q --soft main; git commit -qm Tidy; git workit check; git workit submit --push");
        assert_eq!(outcome(&lead, "--all --push"), ["", "b: stopped"], "{take}");
        b.sh("git workit restack; git workit check; git workit submit --push");
        assert_eq!(outcome(&lead, "--all --push"), ["b", ""]);
        assert_eq!(lead.git("ls-tree --name-only origin/main a b").trim(), "b");
    }
}

#[test]
fn what_holds_a_task_with_no_branch_follows_its_commits() {
    for (place, hold, obstacle, lift) in [
        ("main", "pause", "f: paused", "resume"),
        ("--detach", "close --outcome stopped", "f: stopped", "reopen"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        commit(&author, &format!("git switch -q {place}; git workit start Loose; echo 1 > a"));
        let task = author.id("check");
        author.sh(
            "git tag made; git reset -q --hard origin/main; git switch -qc f; git workit start Moved
            git commit -q --allow-empty -m First; git cherry-pick made
            git workit check; git workit submit --push",
        );
        lead.sh(&format!("git workit sync; git workit {hold} {task}"));
        assert_eq!(outcome(&lead, "--all --push"), ["", obstacle]);
        lead.json(&format!("{lift} {task}"));
        assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    }
}

#[test]
fn a_claim_on_main_takes_its_branch_before_it_hears_of_a_stop() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let task = author.id("add Work");
    commit(
        &author,
        &format!("git workit claim {task}; git workit sync; git switch -qc f; echo 1 > a"),
    );
    lead.sh(&format!(
        "git workit sync; git workit close {task} --outcome stopped; git workit sync"
    ));
    author.sh("git workit sync; git workit check; git workit submit --push");
    assert_eq!(outcome(&lead, "--all --push"), ["", "f: stopped"]);
}

#[test]
fn a_side_branch_does_not_carry_what_a_task_has_submitted() {
    for (hold, obstacle) in [
        ("finding add Bug -t", "side: finding"),
        ("close --outcome stopped", "side: stopped"),
        ("require audit -t", "side: check"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = author.worktree("f");
        let task = f.id("start Faulty");
        commit(&f, "git switch -qc side; echo bug > a");
        f.sh("git switch -q f; git merge -q side; git workit check; git workit submit --push");
        lead.sh(&format!("git fetch -q; git workit sync; git workit {hold} {task}"));
        sync_each([&lead, &author]);
        assert_eq!(outcome(&author, "side"), ["", obstacle]);
        f.sh(
            "git switch -q side; git workit start Other; git workit check; git push -q origin side",
        );
        assert_eq!(outcome(&author, "side"), ["", obstacle]);
        sync_each([&author, &lead]);
        lead.sh(&format!("git fetch -q; git workit unlink {task} -t origin/side --why Sound"));
        sync_each([&lead, &author]);
        assert_eq!(outcome(&author, "side"), ["side", ""]);
    }
}

#[test]
fn an_edited_copy_of_what_a_task_took_back_stays_linked() {
    for edit in
        ["echo 2 >> b; git commit -qam More", "echo 2 >> b; git commit -qa --amend --no-edit"]
    {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = branch(&author, "f", "echo 1 > a");
        commit(&f, "echo bug > b");
        f.sh("git workit check; git push -q origin f:refs/tags/bug; git reset -q --hard HEAD~");
        f.sh("git workit check; git workit submit --push");
        land(&lead, "--all --push");
        submitted(
            &lead,
            "again",
            &format!("git fetch -q --tags; git cherry-pick bug; {edit}; echo 1 > c"),
        );
        assert_eq!(outcome(&lead, "again"), ["", "again: base_changed"], "{edit}");
    }
}

#[test]
fn a_stack_that_has_its_bases_landing_is_free_of_what_that_took_back() {
    let lead = project(&TestEnv::new());
    let base = branch(&lead, "base", "echo 1 > a; echo bug > b");
    let top = submitted(&lead, "top", "git merge -q base; echo 1 > c");
    commit(&base, "rm b");
    land(&lead, "base");
    top.sh("git rebase -q main; git workit check; git workit submit");
    assert_eq!(outcome(&lead, "top"), ["top", ""]);
}

#[test]
fn a_stack_does_not_lose_what_it_adds_again_of_a_squashed_base() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "base", "sed -i s/^5$/x/ lines; echo 1 > a");
    let top = submitted(&lead, "top", "git merge -q base; echo 1 > c");
    land(&lead, "base --strategy squash");
    top.git("merge -q --no-edit main");
    commit(&lead, "sed -i s/^x$/5/ lines");
    commit(&top, "git merge -q --no-edit main; sed -i s/^5$/x/ lines");
    top.json("check");
    assert!(top.run("submit --json").error(3, "requirements_unmet").contains("would lose"));
    top.sh("git workit restack; git workit check; git workit submit");
    assert_eq!(outcome(&lead, "top"), ["top", ""]);
    assert_eq!(lead.sh("sed -n 5p lines").trim(), "x");
}

#[test]
fn a_pick_that_is_squashed_before_its_clone_hears_of_the_task_is_linked() {
    let env = TestEnv::new();
    let (lead, ann, bob) = (project(&env), env.clone("ann"), env.clone("bob"));
    let faulty = pushed(&ann, "a", "echo bug > a").id("show");
    let b = branch(&bob, "b", "echo 1 > b");
    b.sh("git fetch -q; git cherry-pick origin/a; git reset -q --soft main; git commit -qm All");
    b.sh("git workit check; git workit submit --push");
    lead.sh("git fetch -q; git workit sync");
    add_finding(&lead, &format!("Bug -t {faulty}"));
    assert!(outcome(&lead, "origin/b")[1].contains("b: finding"));
}

#[test]
fn a_second_squash_does_not_hide_the_lowest_task() {
    for way in
        ["unlink {middle} -t top --why Fine", "delete {middle} --yes; git workit approve top"]
    {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "echo first > a");
        let squash = |dir: &Dir, year| {
            dir.sh(&format!("git reset -q --soft main; git commit -qm All --date {year}-01-01"));
            dir.sh("git workit check; git workit submit");
        };
        let middle = submitted(&base, "middle", "echo second > b");
        squash(&middle, 2001);
        squash(&submitted(&middle, "top", "echo third > c"), 2002);
        lead.sh("git workit pause base; git config user.email reviewer@example.com");
        lead.sh(&format!("git workit {}", way.replace("{middle}", &middle.id("show"))));
        assert!(outcome(&lead, "top")[1].contains("top: paused"), "{way}");
    }
}

#[test]
fn an_edited_copy_is_linked_though_its_own_author_made_it() {
    for copy in [
        "git reset -q --hard base; echo more >> a; git commit -qa --amend --no-edit",
        "echo other > a; git add a; git commit -qm Other; git cherry-pick base || :
         printf 'other\\nbug\\n' > a; git add a; GIT_EDITOR=true git cherry-pick --continue",
    ] {
        let lead = project(&TestEnv::new());
        submitted(&lead.with("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z"), "base", "echo bug > a");
        add_finding(&lead, "Bug -t base");
        let top = lead.worktree("top");
        top.sh(&format!("{copy}; git push -q origin top"));
        assert!(outcome(&lead, "origin/top")[1].contains("finding"), "{copy}");
        top.json("start Top");
        assert!(outcome(&lead, "top")[1].contains("finding"), "{copy}");
    }
}

#[test]
fn a_copy_is_linked_though_only_a_reviewer_has_recorded_its_original() {
    for copy in [
        "git cherry-pick base; echo more >> a; git commit -qa --amend -m Mine",
        "git merge -q base; git rebase -q --reset-author-date main",
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let base =
            branch(&author.with("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z"), "base", "echo bug > a");
        base.sh("git push -q origin base; git workit push");
        lead.sh("git fetch -q; git workit sync");
        add_finding(&lead, "Bug -t origin/base");
        let top = author.worktree("top");
        top.sh(&format!(
            "git workit start Top; {copy}; git workit check; git workit submit --push"
        ));
        assert!(outcome(&lead, "--all --push")[1].contains("finding"), "{copy}");
    }
}
