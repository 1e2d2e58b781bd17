//! From a line on main to its task.

use super::*;
use crate::gate;

/// The titles of the tasks behind a place, each with how that is known.
fn why(repo: &Dir, place: &str) -> Vec<String> {
    let answer = repo.json(&format!("why {place}"));
    assert_eq!(answer["unknown"].is_null(), answer["tasks"] != json!([]));
    items(&answer["tasks"])
        .iter()
        .map(|it| format!("{} by {}", text(&it["title"]), text(&it["by"])))
        .collect()
}

/// A checked branch of two commits, beside a main that has moved on.
fn worked(lead: &Dir, name: &str) -> Dir {
    let agent = lead.worktree(name);
    agent.json(&format!("start {name}"));
    agent.json("decide 'Use commas'");
    for file in ["first", "second"] {
        agent.sh(&format!(
            "echo {name} > {name}-{file} && git add . && git commit -qm '{name} {file}'"
        ));
    }
    agent.json("check");
    lead.commit("direct", name);
    lead.git("push -q");
    agent
}

#[test]
fn a_line_is_traced_however_it_reached_main() {
    let env = TestEnv::new();
    let lead = gate::project(&env);
    let ways = [
        ("merge", "git merge -q --no-edit merge", "commit"),
        ("rebase", "git cherry-pick main..rebase", "commit"),
        ("squash", "git merge -q --squash squash && git commit -qm 'Pull request 7'", "change"),
        ("land-merge", "git workit land land-merge", "commit"),
        ("land-squash", "git -c workit.land.strategy=squash workit land land-squash", "trailer"),
    ];
    for (name, script, _) in ways {
        worked(&lead, name).json("submit");
        lead.sh(&format!("{script} && git push -q"));
    }
    lead.json("sync");
    // It has none of the branches.
    let fresh = env.clone("fresh");
    assert_eq!(why(&fresh, "squash-first:1"), [""; 0]);
    assert!(text(&fresh.json("why land-squash-first:1")["unknown"]).contains("git workit fetch"));
    fresh.json("fetch");
    for (name, _, by) in ways {
        for file in ["first", "second"] {
            assert_eq!(why(&fresh, &format!("{name}-{file}:1")), [format!("{name} by {by}")]);
        }
    }
    assert_eq!([why(&fresh, "direct:1"), why(&fresh, "README:1")], [[""; 0]; 2]);
    let page = fresh.run("why main").ok();
    assert!(page.contains("Use commas") && page.contains("tests"), "{page}");
}

#[test]
fn a_task_that_was_never_submitted_is_found_by_the_commit_that_it_checked() {
    let lead = gate::project(&TestEnv::new());
    for (name, script, by) in [
        ("merge", "git merge -q --no-edit merge", "commit"),
        ("rebase", "git cherry-pick main..rebase", "commit"),
        ("squash", "git merge -q --squash squash && git commit -qm Squashed", "change"),
    ] {
        worked(&lead, name);
        lead.sh(script);
        assert_eq!(why(&lead, &format!("{name}-first:1")), [format!("{name} by {by}")]);
    }
}

#[test]
fn a_commit_that_a_task_only_built_on_is_not_its_own() {
    let lead = gate::project(&TestEnv::new());
    let base = worked(&lead, "base");
    base.json("submit");
    let top = base.worktree("top");
    top.json("start top");
    top.commit("top", "top\n");
    top.json("check");
    top.json("submit");
    lead.git("merge -q --no-edit top");
    assert_eq!(
        [why(&lead, "base-first:1"), why(&lead, "top:1")],
        [["base by commit"], ["top by commit"]]
    );

    lead.sh("echo x > theirs && git add . && git commit -qm Theirs --author 'Other <other@example.com>'");
    let idle = lead.worktree("idle");
    idle.json("check");
    assert_eq!(why(&lead, "theirs:1"), [""; 0]);
}

#[test]
fn a_place_that_is_none_is_refused() {
    let repo = TestEnv::new().repo("repo");
    for place in ["README:9", "README:0", "README", "nonesuch:1", "../outside:1"] {
        repo.refuses(&format!("why {place}"), 2, "invalid_input");
    }
    repo.refuses("why nonesuch", 1, "not_found");
    repo.write("README", "changed\n");
    assert_eq!(repo.json("why README:1")["unknown"], "that line is not committed");
}

#[test]
fn two_commits_of_one_name_second_and_subject_are_told_apart() {
    let lead = gate::project(&TestEnv::new()).with("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z");
    for name in ["one", "two"] {
        crate::land::submitted(&lead, name, &format!("echo 1 > {name}"));
    }
    lead.json("land --all");
    gate::commit(&lead, "echo 1 > direct");
    assert_eq!(why(&lead, "one:1"), ["one by commit"]);
    assert_eq!(why(&lead, "two:1"), ["two by commit"]);
    assert_eq!(why(&lead, "direct:1"), [""; 0]);
}
