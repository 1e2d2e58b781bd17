//! What `prune` removes, and what it never does.

use super::*;

#[test]
fn it_keeps_all_that_main_does_not_have() {
    let lead = project_and(&TestEnv::new(), "echo trees > .gitignore");
    let cases = [
        ("clean", "mkdir trees; touch trees/ignored", "gone"),
        ("deleted", "rm -r \"$PWD\"", "gone"),
        ("edited", "echo 2 > README", "dirty"),
        ("hidden", "git update-index --assume-unchanged README; echo 2 > README", "dirty"),
        ("untracked", "git config status.showUntrackedFiles no; touch new", "dirty"),
        ("staged", "echo 2 > README; git add README; git show HEAD:README > README", "dirty"),
        ("inner", "git init -q trees/n; git -C trees/n commit -q --allow-empty -m own", "dirty"),
        (
            "left",
            "git switch -q --detach; git commit -q --allow-empty -m own; git switch -q -",
            "dirty",
        ),
        (
            "reset",
            "git switch -q --detach; for n in 1 2; do git commit -q --allow-empty -m $n; done; git reset -q HEAD^; git switch -q -",
            "dirty",
        ),
        ("guest", "git -C ../seed worktree add -q --detach \"$PWD/trees/guest\"", "dirty"),
        ("visited", "git switch -q --detach HEAD^; git switch -q -", "gone"),
        ("turning", r#"echo '{"session_id": "s"}' | git workit hook prompt"#, "in_use"),
        (
            "turned",
            r#"for hook in prompt stop; do echo '{"session_id": "t"}' | git workit hook $hook; done"#,
            "gone",
        ),
        ("locked", "git worktree lock .", "locked"),
        ("nest", "git worktree add -q --detach trees/inner", "in_use"),
        ("bisecting", "git bisect start", "in_use"),
        ("tasked", "git workit start More", "task"),
        ("faulted", "git workit finding add Unsafe", "finding"),
        ("ahead", "echo 2 > README; git commit -qam more", "dirty"),
    ];
    let dirs = cases.map(|(name, ..)| branch(&lead, name, &format!("echo 1 > {name}")));
    land(&lead, &cases.map(|(name, ..)| name).join(" "));
    dirs.iter().zip(cases).for_each(|(dir, (_, script, _))| drop(dir.sh(script)));
    lead.worktree("fresh");

    let rehearsal = lead.idles("prune --dry-run");
    assert_eq!(lead.json("prune"), rehearsal);
    let kept = |name| items(&rehearsal["kept"]).into_iter().find(|it| it["branch"] == name);
    for (dir, (name, _, expected)) in dirs.iter().zip(cases) {
        let is_there = (dir.has(""), !lead.git(&format!("branch --list {name}")).is_empty());
        assert_eq!(is_there, (expected != "gone", expected != "gone"), "{name}");
        let reason = kept(name).map(|it| text(&it["reason"]));
        assert_eq!(reason.as_deref(), Some(expected).filter(|it| *it != "gone"), "{name}");
    }
    assert!(lead.has("../fresh"));
}

#[test]
fn ignored_files_that_may_be_somebodys_work_outlast_their_worktree_by_a_month() {
    let lead = project_and(
        &TestEnv::new(),
        r"printf '%s\n' lib build target '*.env' __pycache__ > .gitignore; mkdir src; touch src/app",
    );
    lead.sh("echo 1 | tee same.env > edited.env");
    let (f, _) = (branch(&lead, "f", "echo 1 > a"), branch(&lead, "plain", "echo 1 > b"));
    land(&lead, "f plain");
    f.sh("mkdir -p src/lib/__pycache__ build target; echo mine > src/lib/util; ln -s gone src/lib/link
          touch src/lib/__pycache__/util target/CACHEDIR.TAG; mkfifo src/lib/pipe
          echo 1 > same.env; echo 2 > edited.env; dd of=build/app bs=1024k seek=11 count=0; touch build/notes");

    let rehearsal = lead.idles("prune --dry-run");
    assert!(!lead.has(".git/workit/pruned"));
    assert_eq!(lead.json("prune"), rehearsal);
    let ignored = &rehearsal["removed"][0]["ignored"];
    assert_eq!(ignored["saved"], serde_json::json!(["edited.env", "src/lib", "build"]));
    assert_eq!(ignored["too_large"], serde_json::json!(["build"]));
    assert!(!f.has("") && rehearsal["removed"][1]["ignored"].is_null());

    lead.json("prune");
    let folder = text(&ignored["folder"]);
    let saved = lead.sh(&format!("cd {folder}; echo $(find . ! -type d | sort; cat src/lib/util)"));
    assert_eq!(saved, "./build/notes ./edited.env ./src/lib/link ./src/lib/util mine");
    assert!(lead.sh(&format!("ls -ld {folder}")).starts_with("drwx------"));
    lead.sh(&format!("touch -t 202001010000 {folder}; git workit prune; test ! -e {folder}"));
}

#[test]
fn it_closes_the_submitted_tasks_that_reached_main_by_any_road() {
    let lead = project(&TestEnv::new());
    let names = ["merged", "squashed", "deleted", "faulted", "waiting"];
    let ids = names.map(|name| submitted(&lead, name, &format!("echo 1 > {name}")).id("show"));
    add_finding(&lead, "Unsafe -t faulted");
    lead.sh(
        "git merge -q --no-ff merged -m merge
         for name in squashed deleted faulted; do git merge -q --squash $name; git commit -qm $name; done
         git push -q; git worktree remove ../deleted; git branch -qD deleted",
    );
    let here = lead.at("../merged").json("prune");
    assert_eq!(set(items(&here["closed"]).iter().map(text)), set(&ids[..3]));
    assert_eq!(column(&here["kept"], "reason"), ["finding", "in_use"]);
    assert_eq!(
        ids.map(|id| standing(&lead, &id)),
        ["landed verified", "landed verified", "landed verified", "returned", "submitted"]
    );
    assert_eq!(verdict(&row(&lead, "waiting")), "ready");
}

#[test]
fn it_removes_only_what_a_task_had_or_land_landed_and_no_branch_of_the_teams() {
    let lead = project(&TestEnv::new());
    let names =
        ["develop", "release/2", "release-2.1", "default", "release-notes", "plain", "by-hand"];
    for (n, name) in names.into_iter().enumerate() {
        let task = if n < 5 { "git workit start Work" } else { "" };
        lead.sh(&format!(
            "git switch -qc {name} main; touch f{n}; git add -A; git commit -qm {n}; {task}"
        ));
    }
    lead.sh(
        "git switch -q main; git merge -q --no-ff by-hand -m merge; git push -q origin main default
         git config workit.main main; git remote set-head origin default",
    );
    land(&lead, &names[..6].join(" "));
    let report = lead.json("prune");
    assert_eq!(column(&report["removed"], "branch"), ["plain", "release-notes"]);
    assert_eq!(
        column(&report["kept"], "reason"),
        ["unowned", "shared", "shared", "shared", "shared"]
    );
}

#[test]
fn it_keeps_a_submodules_commit_that_exists_nowhere_else() {
    let env = TestEnv::new();
    env.repo("library").sh(
        "git switch -q --detach; git commit -q --allow-empty -m v1; git tag v1; git switch -q main",
    );
    let lead = project_and(&env, "git submodule -q add ../library");
    let own = "git -C library commit -q --allow-empty -m own";
    let cases = [
        ("fetched", "git -C library rev-parse v1".to_owned()),
        (
            "pushed",
            format!(
                "{own}; git -C library push -q origin HEAD:refs/heads/x; git submodule -q update"
            ),
        ),
        ("tagged", format!("{own}2; git -C library tag v2; git submodule -q update")),
        ("left", format!("{own}3; git submodule -q update")),
        ("emptied", format!("{own}4; git submodule -q deinit -f library")),
        (
            "staged",
            "cd library; cp README old; echo 2 > README; git add README; mv old README".into(),
        ),
        ("away", "echo 2 > README; git add README; mv \"$PWD\" ../elsewhere".into()),
        ("vanished", format!("{own}5; rm -rf \"$PWD\"")),
    ];
    let dirs = cases.each_ref().map(|(name, _)| {
        lead.at(text(&lead.json(&format!("start {name} --worktree"))["worktree"]))
    });
    dirs.iter().zip(&cases).for_each(|(dir, (name, _))| commit(dir, &format!("touch {name}")));
    land(&lead, &cases.each_ref().map(|(name, _)| *name).join(" "));
    dirs.iter().zip(&cases).for_each(|(dir, (_, script))| drop(dir.sh(script)));
    let report = lead.json("prune");
    assert_eq!(column(&report["removed"], "branch"), ["fetched", "pushed"]);
    assert_eq!(column(&report["kept"], "reason"), ["dirty"; 6]);
}

#[test]
fn it_keeps_commits_that_came_after_the_landing_even_if_they_change_nothing() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    land(&lead, "f --strategy squash");
    commit(&f, "echo idea > b");
    f.git("revert --no-edit HEAD");
    assert_eq!(column(&lead.json("prune")["kept"], "reason"), ["dirty"]);
}

#[test]
fn it_clears_read_only_folders_and_never_forgets_one_that_is_still_there() {
    let lead = project_and(&TestEnv::new(), "echo cache > .gitignore");
    let f =
        submitted(&lead, "f", "echo 1 > a; mkdir -p cache/a; touch cache/a/b; chmod -R a-w cache");
    lead.sh("mkdir ../fixed; git worktree add -q -b g ../fixed/g; cd ../fixed/g; touch g; git add g; git commit -qm g; chmod a-w ..");
    land(&lead, "f g");
    let report = lead.run_unprivileged("prune --json").json();
    lead.sh("chmod u+w ../fixed");
    assert_eq!((column(&report["kept"], "reason"), f.has("")), (vec!["error".into()], false));
    assert!(lead.git("worktree list").contains("fixed/g"));
}
