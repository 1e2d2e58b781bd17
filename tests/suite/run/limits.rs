//! A bad night costs a bounded amount, and leaves nothing running.

use serde_json::json;

use super::*;
use crate::gate::{branch, commit};
use crate::os::is_in_use;

/// It leaves a server in a session of its own, with no variables, and never ends.
const HANG: &str = "test $n = 1 && ! test -e half || { mv half whole; exit; }
    echo > half; python3 -c 'import os; os.setsid(); os.execve(\"/bin/sleep\", [\"sleep\", \"600\"], dict(os.environ) if os.uname()[0] == \"Darwin\" else {})' &
    touch ~/hangs; sleep 600";

#[test]
fn attempts_are_counted_in_the_task_until_a_person_has_a_word() {
    let env = TestEnv::new();
    let (lead, mate) = (crew(&env), env.clone("mate"));
    let fails = plan(
        &lead,
        "fails",
        "echo $n > fails; if test $n = 4; then echo ok; else echo no; fi > code",
    );
    plan(&lead, "idle", "echo All done");
    assert_eq!(run(&lead, "--push --attempts 2 -j 1"), " | fails idle | ");
    assert_eq!([starts(&lead), worktrees(&lead)], ["fails fails idle idle", ""]);
    let items = inbox(&lead);
    has(&items[0], &["stuck fails: tests failed: exit 1"]);
    assert_eq!(items[1], "stuck idle: It changed nothing.\nThe agent said: All done");
    assert_eq!(lead.task(&format!("show {fails}"))["waiting"], "stuck");

    lead.session("bot").json(&format!("note 'Try again' -t {fails}"));
    assert_eq!(
        [run(&mate, "--push"), run(&lead, ""), starts(&lead)],
        [" | fails idle | ", " | fails idle | ", ""]
    );
    assert_eq!(lead.titles("ready"), [""; 0]);
    lead.json(&format!("note 'Look at code' -t {fails}"));
    assert_eq!([run(&lead, "--attempts 2"), starts(&lead)], ["fails | idle | ", "fails fails"]);
    has(&brief(&lead, "fails.3"), &["Look at code", "tests failed"]);
}

#[test]
fn a_broken_agent_stops_the_run_and_costs_no_attempt() {
    let lead = crew(&TestEnv::new());
    let script = "test -e ~/login || { echo Not logged in >&2; exit 1; }; echo > $name";
    ["a", "b", "c", "d"].iter().for_each(|name| drop(plan(&lead, name, script)));
    assert_eq!([run(&lead, "-j 1"), starts(&lead)], [" |  | a b c d (agent)", "a b c"]);
    assert_eq!((inbox(&lead), worktrees(&lead)), (vec![], String::new()));
    has(&lead.run("report").ok(), &["stopped early", "Not logged in"]);

    lead.sh("touch ~/login");
    plan(&lead, "crash", "exit 1");
    plan(
        &lead,
        "limited",
        "test -e ~/waited && echo > limited && exit; touch ~/waited; echo '429 Too Many Requests'; exit 1",
    );
    assert_eq!(run(&lead, "--attempts 1"), "a b c d limited | crash | ");
    assert_eq!(lead.json("report")["stop"], json!(null));
}

#[test]
fn no_work_starts_from_a_main_that_is_red() {
    let lead = crew(&TestEnv::new());
    let home = lead.path.display();
    let spoil = format!(
        "echo no > {home}/code; git -C {home} commit -qam Oops; git merge -q --ff-only main"
    );
    plan(&lead, "first", &format!("{spoil}; {WORK}"));
    plan(&lead, "second", WORK);
    let output = lead.run("run -j 1");
    assert_eq!((output.code, output.stderr.matches("main is red").count()), (3, 1), "{output:#?}");
    assert_eq!([run(&lead, ""), starts(&lead)], [" |  | first second (main_red)", "first"]);

    commit(&lead, "echo ok > code");
    assert_eq!(run(&lead, "--push"), " |  | first second (main_red)");
    lead.git("push -q");
    assert_eq!(
        [run(&lead, "--push --attempts 1"), starts(&lead)],
        ["first second |  | ", "second"]
    );
}

#[test]
fn nothing_outlives_its_attempt_and_no_work_is_lost() {
    for (how, flags, ended) in [
        ("", "--timeout 2s --attempts 1", "timed_out"),
        ("", "--for 3s", "stopped"),
        ("INT", "", "stopped"),
        ("KILL", "", ""),
        ("pause", "", "stopped"),
    ] {
        let lead = crew(&TestEnv::new());
        let id = plan(&lead, "hangs", HANG);
        let runner = lead.spawn(&format!("run {flags}"));
        if !how.is_empty() {
            wait_until("the agent hangs", || lead.has("../home/hangs"));
            if how == "pause" {
                drop(lead.json(&format!("pause {id}")))
            } else {
                signal(&runner, how)
            }
        }
        let code = Output::of(runner, "run").code;
        wait_until("no process is left", || {
            !is_in_use(&lead.path.with_file_name("lead.worktrees"))
        });
        let task = lead.task(&format!("show {id}"));
        assert_eq!(
            task["turn"]["attempt"]["exit"].as_str().unwrap_or_default(),
            ended,
            "{how}{flags}"
        );
        assert_eq!(
            (code, task["claim"].is_null()),
            if how == "KILL" { (-1, false) } else { (3, true) }
        );
        assert!(task["submission"].is_null() && lead.has("../lead.worktrees/hangs/half"));

        lead.sh(&format!("git workit resume {id} || git workit note 'Go on' -t {id}"));
        assert_eq!([run(&lead, ""), worktrees(&lead)], ["hangs |  | ", ""]);
        assert!(lead.has("whole"), "{how}{flags}");
    }
}

/// It stands in for Claude Code, whose real output `hosts::real` reads.
const SPENDER: &str = r#"cat > /dev/null; echo "$@" >> ~/words; echo > $WORKIT_TASK
    echo '{"type":"result","session_id":"s","total_cost_usd":0.4,"modelUsage":{"m":{"inputTokens":7,"outputTokens":3}}}'"#;

#[test]
fn a_budget_is_shared_out_and_ends_the_run() {
    let lead = crew(&TestEnv::new());
    lead.script("../home/claude", SPENDER);
    lead.sh("git config workit.agent.claude.command ~/claude; git config workit.agent.claude.args '--model small'");
    ["a", "b", "c", "d"].iter().for_each(|name| drop(plan(&lead, name, "")));
    has(&lead.refuses("run --budget 1", 2, "invalid_input"), &["sh reports no cost"]);
    assert_eq!(run(&lead, "--agent claude --budget 1 -j 1"), "a b c |  | d (budget)");
    assert_eq!(
        lead.sh("sed 's/.*budget-usd=//' ~/words | xargs"),
        "1.0000 --model small 0.6000 --model small 0.2000 --model small"
    );
    let report = lead.json("report");
    assert_eq!(
        [&report["cost_usd"], &report["input_tokens"], &report["landed"][0]["cost_usd"]],
        [&json!(1.2), &json!(21), &json!(0.4)]
    );
    has(&lead.run("report --format markdown").ok(), &["### Landed", r"a · 1 attempt, 0s, \$0.40"]);

    // A cap of the user's own is no share of a budget.
    lead.script(
        "../home/claude",
        r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Read"}]}}'
        echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true}'"#,
    );
    assert_eq!(run(&lead, "--agent claude"), " | d | ");
}

#[test]
fn bad_options_are_refused_before_anything_is_written() {
    let lead = crew(&TestEnv::new());
    plan(&lead, "a", WORK);
    lead.git("config workit.agent.codex.command nonesuch");
    let table = [
        ("-j 0", "1 to 100 agents"),
        ("--attempts 0", "at least one attempt"),
        ("--timeout 0", "no time"),
        ("--budget NaN", "no amount"),
        ("--agent cursor", "no agent \"cursor\""),
        ("--reviewer nobody", "no agent \"nobody\""),
        ("--agent codex", "no program \"nonesuch\""),
    ];
    for (flags, words) in table {
        has(&lead.refuses(&format!("run {flags}"), 2, "invalid_input"), &[words]);
    }
    lead.git("remote set-url origin ../origin.git");
    has(&lead.refuses("run --push", 2, "invalid_input"), &["relative path"]);
    lead.git("config workit.worktree.setup 'test $(basename $PWD) = _land'");
    assert_eq!([run(&lead, ""), starts(&lead)], [" |  | a (error)", ""]);
}

#[test]
fn a_check_that_keeps_failing_is_in_the_inbox_without_a_run() {
    let lead = crew(&TestEnv::new());
    let work = branch(&lead, "loops", "echo no > code");
    for listed in [0, 0, 1] {
        work.run("check");
        assert_eq!(inbox(&lead), ["failing loops: tests has failed 3 times in a row"][..listed]);
    }
    work.sh("echo ok > code; git workit check");
    assert_eq!(inbox(&lead), [""; 0]);
}

#[test]
fn a_kill_during_the_checks_costs_no_attempt_and_lands_no_litter() {
    let check = "echo 'test -e work && ! test -e ~/checking || exit 0; touch litter ~/checking; sleep 600' > test.sh";
    let lead = crew_with(&TestEnv::new(), check);
    plan(&lead, "work", WORK);
    assert_eq!(run(&lead, "--for 1ms"), " |  | work (time)");
    let mut runner = lead.spawn("run");
    wait_until("the check hangs", || lead.has("../home/checking"));
    runner.kill().unwrap();
    runner.wait().unwrap();
    assert_eq!([run(&lead, ""), starts(&lead)], ["work |  | ", "work"]);
    assert!(!lead.has("litter"));
}

#[test]
fn a_hook_does_not_outlive_the_run() {
    for how in ["INT", "KILL"] {
        let lead = crew(&TestEnv::new());
        lead.script(".git/hooks/pre-commit", "touch ~/hangs; sleep 600");
        plan(&lead, "work", WORK);
        let runner = lead.spawn("run");
        wait_until("the hook hangs", || lead.has("../home/hangs"));
        signal(&runner, how);
        Output::of(runner, "run");
        wait_until("no process is left", || !is_in_use(&lead.path.with_extension("worktrees")));
    }
}
