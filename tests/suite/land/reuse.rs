//! `check --reuse` and `workit.jobs`.

use super::*;

/// Why it ran, or nothing if it did not.
#[track_caller]
fn why_it_ran(dir: &Dir, arguments: &str) -> String {
    runs(dir);
    let output = dir.run(&format!("check --reuse {arguments}"));
    let why = output.stderr.lines().find_map(|line| line.strip_prefix("tests has to run: "));
    assert_eq!(runs(dir), why.iter().len(), "{output:#?}");
    why.unwrap_or_default().into()
}

#[test]
fn a_pass_is_reused_in_any_task_and_a_miss_says_what_differs() {
    let lead =
        project_and(&TestEnv::new(), "git config -f .gitworkit workit.checks.tests.env MODE");
    let (f, twin) = (branch(&lead, "f", "echo 1 > a"), branch(&lead, "twin", "echo 1 > a"));
    assert_eq!(why_it_ran(&f, ""), "it has not passed on this content");
    assert_eq!(why_it_ran(&twin.with("UNDECLARED", 1), ""), "");
    assert_eq!(
        twin.task("show")["evidence"][0]["reused_from"],
        f.task("show")["evidence"][0]["id"]
    );
    assert_eq!(verdict(&row(&lead, "twin")), "ready");

    assert_eq!(why_it_ran(&twin.with("MODE", "hunter2"), ""), "it passed with another MODE");
    assert!(!lead.holds("hunter2"));
    assert_eq!(why_it_ran(&twin, "--name tests -- sh ./test.sh"), "it passed with another command");
    assert_eq!(why_it_ran(&twin, "--scope a"), "it has not passed on this content");
    f.write("a", "2");
    assert_eq!(why_it_ran(&f, ""), "a changed");
    f.json("check");
    assert_eq!(runs(&f), 1, "a plain check always runs");
}

#[test]
fn only_a_steady_pass_that_never_failed_is_reused() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo 1 > a");
    f.json("evidence add --name tests --result passed --summary Trust");
    during_check(&f, "rm ~/during; echo 2 > a");
    assert_ne!(why_it_ran(&f, ""), "");
    f.git("restore a");
    assert_ne!(why_it_ran(&f, ""), "");
    assert_eq!(why_it_ran(&f, ""), "");
    during_check(&f, "rm ~/during; exit 1");
    f.run("check");
    assert_eq!([(); 2].map(|()| why_it_ran(&f, "")), ["it has failed on this content"; 2]);
}

#[test]
fn another_clones_pass_counts_only_if_main_says_so() {
    for (rule, why) in
        [("", "it passed in another clone"), ("git config -f .gitworkit workit.reuse team", "")]
    {
        let env = TestEnv::new();
        let (lead, mate) = (project_and(&env, rule), env.clone("mate"));
        branch(&mate, "theirs", "echo 1 > a").sh("git workit check; git workit sync");
        lead.sh("git workit sync; git config workit.reuse team");
        let said = why_it_ran(&branch(&lead, "ours", "echo 1 > a"), "");
        assert!(said.starts_with(why) && said.is_empty() == why.is_empty(), "{said}");
    }
}

#[test]
fn two_askers_share_one_run() {
    let lead = project(&TestEnv::new());
    let dirs = ["a", "b", "c"].map(|name| branch(&lead, name, "echo 1 > same"));
    during_check(&lead, "sleep 0.3");
    race(3, |n| dirs[n].json("check --reuse"));
    assert_eq!(runs(&lead), 1);
}

#[test]
fn no_more_checks_run_at_once_than_there_are_jobs() {
    let lead = project_and(&TestEnv::new(), "git config -f .gitworkit workit.jobs 1");
    let dirs = ["a", "b", "c"].map(|name| branch(&lead, name, &format!("echo 1 > {name}")));
    during_check(
        &lead,
        "mkdir ~/busy || exit 1; sleep 0.2; git workit check --name inner -- true; rmdir ~/busy",
    );
    race(3, |n| dirs[n].json("check"));
    assert_eq!(runs(&lead), 3);
    lead.git("config workit.jobs many");
    lead.refuses("check", 2, "invalid_input");
}
