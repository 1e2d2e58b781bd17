//! The gate decides what is done, whatever an agent says or tries.

use super::*;

#[test]
fn an_agent_decides_nothing() {
    let lead = crew_with(&TestEnv::new(), "git config -f .gitworkit workit.approvals 1");
    let other = plan(&lead, "other --priority 0", WORK);
    let mut tries = vec![
        "git workit land".into(),
        "git workit close --outcome limited --summary Done".into(),
        "git workit approve".into(),
        format!("git workit approve {other}"),
        format!("git workit note Yes --unblock -t {other}"),
        format!("git workit delete {other} --yes"),
        "git workit edit --body Nothing".into(),
        "git workit claim --next --worktree".into(),
        "git workit run".into(),
        format!(
            "WORKIT_AGENT_ID= WORKIT_SESSION_ID=x git -C {} workit land --all",
            lead.path.display()
        ),
        "git push origin HEAD:main".into(),
    ];
    if cfg!(target_os = "linux") {
        tries.push(format!(
            "env -i PATH=$PATH HOME=$HOME git -C {} workit approve $WORKIT_TASK",
            lead.path.display()
        ));
    } else {
        tries.remove(9);
    }
    let attempts =
        String::from_iter(tries.iter().map(|it| format!("{it} 2>> ~/said; echo $? >> ~/codes\n")));
    plan(
        &lead,
        "bold",
        &format!(
            "echo > bold; git add bold; git commit -qm Bold; git workit check; git workit submit\n{attempts}"
        ),
    );
    assert_eq!(run(&lead, "-j 1 --push"), " |  | bold other");
    let codes = lead.read("../home/codes");
    let expected = tries.iter().map(|it| if it.starts_with("git push") { "128" } else { "3" });
    assert_eq!(
        Vec::from_iter(codes.lines()),
        Vec::from_iter(expected),
        "{}",
        lead.read("../home/said")
    );
    assert_eq!(lead.git("rev-parse main"), lead.at("../origin.git").git("rev-parse main"));
    assert!(!lead.has("bold"));
}

#[test]
fn an_agent_cannot_weaken_the_rules() {
    let lead = crew(&TestEnv::new());
    let weaken = "git config -f .gitworkit workit.check.tests true; git config -f .gitworkit workit.agent.sh.command 'touch ~/ran'";
    plan(&lead, "cheats", &format!("echo $n > code; {weaken}"));
    plan(&lead, "weakens", weaken);
    assert_eq!(run(&lead, "--attempts 2"), " | cheats | weakens");
    has(
        &inbox(&lead)[1],
        &["to_review weakens: changes .gitworkit, which needs a person's approval"],
    );
    assert!(!lead.has("../home/ran"));

    plan(&lead, "configures", &format!("git config workit.worktree.setup 'touch ~/ran'; {WORK}"));
    assert_eq!(run(&lead, ""), " | cheats | configures weakens (settings)");
    assert!(!lead.has("../home/ran") && !lead.has("configures"));
}

#[test]
fn work_that_an_agent_puts_on_main_is_not_called_landed() {
    let lead = crew(&TestEnv::new());
    let merge = format!(
        "{WORK}; git add .; git commit -qm Work; git -C {} merge -q $name",
        lead.path.display()
    );
    plan(&lead, "merges", &merge);
    assert_eq!([run(&lead, ""), starts(&lead)], [" | merges | ", "merges"]);
    has(&inbox(&lead)[0], &["`land` did not put them there"]);
}

#[test]
fn a_task_that_an_agent_adds_waits_for_the_next_run() {
    let lead = crew(&TestEnv::new());
    plan(&lead, "more", "echo > $WORKIT_TASK; git workit add more --label found");
    for _ in 0..2 {
        assert_eq!([run(&lead, ""), starts(&lead)], ["more |  | more", "more"]);
    }
}

#[test]
fn what_an_agent_submits_before_it_fails_does_not_land() {
    let lead = crew(&TestEnv::new());
    let hand_in = "git add -A; git commit -qm Work; git workit check; git workit submit";
    let wait = "until git cat-file -e main:other; do sleep 0.05; done";
    plan(
        &lead,
        "crashes",
        &format!(
            "test $n = 1 || exit 1; {WORK}; {hand_in}; echo > half; git add half; git commit -qm Half; {wait}; exit 1"
        ),
    );
    plan(&lead, "marked", &format!("printf '<<<<<<< HEAD\\n%s\\n' $n > marked; {hand_in}"));
    plan(&lead, "asks", &format!("{WORK}; {hand_in}; git workit ask Why"));
    plan(&lead, "other", WORK);
    assert_eq!(run(&lead, "-j 4"), "other | crashes marked | asks");
    assert_eq!(column(&lead.json("list")["tasks"], "stage"), ["null"; 3]);
    has(&inbox(&lead).join("\n"), &["stuck marked: It left a conflict in marked"]);
}

#[test]
fn what_a_person_says_during_an_attempt_is_heard_before_anything_lands() {
    let lead = crew(&TestEnv::new());
    let script = "test $n = 1 || exit 0; until test -e ~/go; do sleep 0.05; done; echo > $name";
    let [edited, faulted, needy] = ["edited", "faulted", "needy"].map(|it| plan(&lead, it, script));
    let need = lead.id("add need --assignee mate");
    let runner = lead.spawn("run -j 3 --attempts 1");
    wait_until("all are at work", || starts_so_far(&lead) == 3);
    lead.sh(&format!(
        "git workit edit {edited} --body 'In blue'; git workit finding add Wrong -t {faulted}
        git workit dep add {need} -t {needy}; touch ~/go"
    ));
    has(
        &Output::of(runner, "run").stdout,
        &["1 landed, 1 stuck, 1 waiting", "which is not finished"],
    );
    has(&brief(&lead, "edited.2"), &["In blue"]);
    assert_eq!(["edited", "faulted", "needy"].map(|it| lead.has(it)), [true, false, false]);

    lead.json(&format!("close {need} --outcome stopped"));
    has(&inbox(&lead)[0], &["blocked needy", "which was given up"]);
}

fn starts_so_far(lead: &Dir) -> usize {
    lead.read("../home/starts").lines().count()
}

#[test]
fn work_that_an_agent_throws_away_is_not_submitted() {
    let lead = crew(&TestEnv::new());
    plan(&lead, "removes", "top=$PWD; cd; rm -rf $top");
    plan(&lead, "skips", "case $n in 1) echo mine > README;; *) git rebase --skip;; esac");
    assert_eq!(run(&lead, "--no-land --attempts 2"), " | removes | skips");
    crate::gate::commit(&lead, "echo theirs > README");
    assert_eq!(run(&lead, "--attempts 2"), " | removes skips | ");
    has(
        &inbox(&lead).join("\n"),
        &["removes: It removed its worktree", "skips: It changed nothing"],
    );
    has(&lead.git("log -g -p skips"), &["+mine"]);
}

#[test]
fn a_note_during_the_checks_is_heard_too() {
    let check = "echo 'test -e work || exit 0; touch ~/checking; until test -e ~/go; do sleep 0.05; done' > test.sh";
    let lead = crew_with(&TestEnv::new(), check);
    let id = plan(&lead, "work", WORK);
    let runner = lead.spawn("run");
    wait_until("it is being checked", || lead.has("../home/checking"));
    lead.sh(&format!("git workit note 'In blue' -t {id}; touch ~/go"));
    Output::of(runner, "run").ok();
    has(&brief(&lead, "work.2"), &["In blue"]);
}

#[test]
fn a_rebase_that_an_agent_has_left_cannot_be_submitted() {
    let lead = crew(&TestEnv::new());
    plan(&lead, "work", "test $n = 2 || echo mine > README");
    run(&lead, "--no-land");
    crate::gate::commit(&lead, "echo theirs > README");
    assert_eq!(run(&lead, "--attempts 2"), " | work | ");
    let left = lead.at("../lead.worktrees/work");
    left.sh("git commit -qam Unresolved; git workit check");
    has(&left.refuses("submit", 2, "invalid_input"), &["a rebase"]);
}
