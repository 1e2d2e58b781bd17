//! `claim --worktree` and `start --worktree`.

use super::*;

fn next(lead: &Dir) -> (String, Dir) {
    let answer = lead.json("claim --next --worktree");
    (text(&answer["task"]["title"]), lead.at(text(&answer["worktree"])))
}

#[test]
fn a_task_gets_a_branch_from_main_and_is_the_current_one_there() {
    let lead = project(&TestEnv::new());
    let elsewhere = branch(&lead, "elsewhere", "echo 1 > a");
    for (title, name) in [
        ("Write the CSV header!", "write-the-csv-header"),
        ("write: the CSV header", "write-the-csv-header-2"),
        ("Main", "main-2"),
        ("-rf ../..", "rf"),
        ("Café résumé", "café-résumé"),
        ("?", "task"),
        ("Decade", "task-decade"),
    ] {
        let answer = elsewhere.json(&format!("start --worktree -- '{title}'"));
        let there = lead.at(text(&answer["worktree"]));
        assert_eq!(there.path, lead.path.with_file_name("lead.worktrees").join(name));
        assert_eq!(
            [there.git("branch --show-current"), there.git("rev-parse HEAD")],
            [name.into(), lead.git("rev-parse main")]
        );
        assert_eq!(there.task("status")["title"], title);
    }
    assert_eq!(elsewhere.task("status")["title"], "elsewhere");
    assert_eq!(lead.json("status")["task"], Value::Null);
}

#[test]
fn the_claim_belongs_to_the_new_worktree() {
    let lead = project(&TestEnv::new());
    lead.sh("git config workit.worktree.dir trees; git workit add One");
    let (_, there) = next(&lead);
    assert_eq!(
        (there.path.clone(), lead.git("status --porcelain")),
        (lead.path.join("trees/one"), String::new())
    );
    there.later(50).json("note Halfway");
    assert!(lead.later(100).titles("ready").is_empty());
    lead.later(55).refuses("claim one --worktree", 3, "claimed");
    there.later(50).json("release");
}

#[test]
fn a_failure_leaves_nothing_half_made() {
    let lead = project(&TestEnv::new());
    lead.json("add One");
    let state = || lead.sh("git for-each-ref; git worktree list; ls ..; git config --list");
    let fails = |line: &str, code| {
        let before = state();
        assert_eq!(lead.run(line).code, code, "{line}");
        assert_eq!(state(), before, "{line}");
    };
    fails("start Two --worktree --needs nonesuch", 1);
    fails("claim --next --worktree --ttl 0", 2);
    lead.git("config workit.worktree.setup 'touch half; false'");
    fails("claim --next --worktree", 2);
    fails("start Two --worktree", 2);
    lead.git("config --unset workit.worktree.setup");
    lead.script(".git/hooks/post-checkout", "exit 1");
    fails("claim --next --worktree", 1);
}

#[test]
fn returned_and_lapsed_work_comes_first_on_its_own_branch() {
    let lead = project(&TestEnv::new());
    lead.sh("git workit add Lapsing; git workit add Returning");
    let ((_, lapsing), (_, returning)) = (next(&lead), next(&lead));
    commit(&lapsing, "echo 1 > a");
    lapsing.sh("rm -r \"$PWD\"");
    commit(&returning, "echo 1 > b");
    returning.sh("git workit check; git workit submit; echo 1 > loose");
    add_finding(&lead, "Unsafe -t returning");
    lead.json("add Urgent -p 0");

    let lead = lead.later(120);
    let (first, there) = next(&lead);
    assert_eq!(
        (first.as_str(), &there.path, there.has("loose")),
        ("Returning", &returning.path, true)
    );
    let (second, there) = next(&lead);
    assert_eq!((second.as_str(), there.has("a")), ("Lapsing", true));
    assert_eq!(next(&lead).0, "Urgent");
    lead.refuses("claim --next --worktree", 1, "not_found");
}

#[test]
fn a_task_waits_for_its_needs_to_reach_main_and_for_its_scope_to_be_free() {
    let lead = project(&TestEnv::new());
    branch(&lead, "need", "echo 1 > a").sh("git workit check; git workit close");
    lead.sh("git workit add Needy --needs need -p 0; git workit add Wide --scope src -p 1
         git workit add Near --scope src/a -p 2; git workit add Far --scope srcs -p 3");
    assert_eq!([(); 3].map(|()| next(&lead).0), ["Wide", "Far", "Near"]);
    assert!(lead.refuses("claim --next --worktree", 1, "not_found").contains("not on main"));
    land(&lead, "need --strategy squash");
    assert!(next(&lead).1.has("a"));
}

#[test]
fn racers_each_get_their_own() {
    let lead = project(&TestEnv::new());
    (0..6).for_each(|_| drop(lead.json("add Same")));
    let places = race(6, |_| next(&lead).1);
    assert_eq!(set(places.iter().map(|there| there.id("status"))).len(), 6);
    assert_eq!(lead.git("worktree list").lines().count(), 7);
}

#[test]
fn the_next_command_finishes_or_undoes_one_that_was_killed() {
    for (leftover, then, branches) in [
        ("", "start Two", "main two"),
        ("", "claim --next", "main one"),
        ("touch $(git rev-parse --git-path refs/heads/one.lock);", "start Two", "main two"),
        ("git worktree lock .;", "start Two", "main one two"),
        ("touch mine;", "claim --next", "main one"),
        ("touch mine;", "start Two", "main one two"),
    ] {
        let lead = project(&TestEnv::new());
        lead.json("add One");
        let set_up = format!(
            "test -e ~/killed || {{ touch ~/killed; {leftover} kill -9 $PPID; exit; }}; touch done"
        );
        lead.git(&format!("config workit.worktree.setup '{set_up}'"));
        assert_eq!(lead.run("claim --next --worktree").code, -1);
        let there = lead.at(text(&lead.json(&format!("{then} --worktree"))["worktree"]));
        assert!(there.has("done") && there.task("status").is_object());
        assert_eq!(lead.sh("echo $(git branch --format='%(refname:short)')"), branches);
        assert_eq!(lead.has("../lead.worktrees/one/mine"), leftover.contains("mine"));
    }
}

#[test]
fn a_worktree_whose_folder_is_away_keeps_its_place() {
    let lead = project(&TestEnv::new());
    lead.sh("git worktree add -q --detach --lock ../lead.worktrees/one; mv ../lead.worktrees/one ../away");
    assert!(text(&lead.json("start One --worktree")["worktree"]).ends_with("one-2"));
    assert_eq!(lead.git("worktree list").lines().count(), 3);
}
