//! From a plan to main.

use serde_json::json;

use super::*;
use crate::gate::commit;

#[test]
fn a_plan_lands_in_order_and_each_agent_hears_what_it_needs() {
    let lead = crew(&TestEnv::new());
    let table =
        plan(&lead, "table", "echo > table; git workit decide 'Ids are text' --why Imports");
    let own = "test -e table; echo > api; git add api; git commit -qm API; git workit check; git workit submit --push";
    let api =
        plan(&lead, &format!("api --needs {table} --body 'Done when: it pages' --priority 0"), own);
    plan(&lead, "docs", WORK);
    plan(&lead, "theirs --assignee mate", WORK);
    let dry = lead.idles("run --dry-run");
    assert_eq!(column(&dry["tasks"], "title"), ["table", "api", "docs"]);
    assert!(text(&dry["command"]).ends_with("home/agent"));

    assert_eq!(run(&lead, "--push"), "api docs table |  | ");
    has(&brief(&lead, "api.1"), &["Done when: it pages", "Ids are text (because: Imports)"]);
    assert_eq!(
        lead.sh("git -C ../origin.git ls-tree --name-only main api docs table | xargs"),
        "api docs table"
    );
    assert_eq!([worktrees(&lead), lead.git("branch --format=%(refname:short)")], ["", "main"]);
    let task = lead.task(&format!("show {api}"));
    assert_eq!(
        (&task["outcome"], &task["turn"]["attempt"]["exit"]),
        (&json!("verified"), &json!("normal"))
    );
    assert_eq!(lead.tips(), lead.at("../origin.git").tips());
    assert_eq!(lead.json("why api:1")["tasks"][0]["usage"], task["usage"]);
    let report = lead.json("report");
    assert_eq!((titles(&report["landed"]), &report["left"]), ("api docs table".into(), &json!(1)));
    assert_eq!(titles(&lead.later(25 * 60).json("report")["landed"]), "");
}

#[test]
fn a_failure_goes_back_to_the_agent_with_its_reason() {
    let lead = crew_with(
        &TestEnv::new(),
        "echo 'touch litter; grep -qx ok code || { echo code is broken; exit 1; }' > test.sh",
    );
    lead.script(".git/hooks/pre-commit", "! test -e untidy || { echo Tidy up; exit 1; }");
    plan(&lead, "check", "echo > check; case $n in 1) echo no;; *) echo ok;; esac > code");
    plan(
        &lead,
        "crash",
        "test $n = 2 && mv half crash && exit; echo > half; echo Out of memory; exit 9",
    );
    plan(&lead, "hook", "echo > hook; case $n in 1) touch untidy;; *) rm untidy;; esac");
    plan(
        &lead,
        "astray",
        "case $n in 1) git commit -q --allow-empty -m Begin; git switch -qd HEAD~;; *) git switch -q astray;; esac; echo > astray",
    );
    plan(&lead, "forks", "git switch -qc feature; echo > forks; git add .; git commit -qm Fork");
    plan(
        &lead,
        "leaks",
        "echo > leaks; case $n in 1) echo KEY=1 > .env; git init -q nested;; *) rm -r .env nested;; esac",
    );
    assert_eq!(run(&lead, ""), "astray check crash forks hook leaks |  | ");
    has(&brief(&lead, "leaks.2"), &[".env, nested/"]);
    has(&brief(&lead, "check.2"), &["tests failed: exit 1", "code is broken"]);
    has(&brief(&lead, "crash.2"), &["exit code 9: Out of memory"]);
    has(&brief(&lead, "hook.2"), &["Tidy up"]);
    has(&brief(&lead, "astray.2"), &["It left the branch astray"]);
    assert_eq!(lead.git("log --format=%s main -- half litter untidy .env"), "");
}

#[test]
fn a_conflict_and_a_merge_that_fails_are_the_agents_to_mend() {
    let lead = crew_with(&TestEnv::new(), "echo '! { test -e salt && test -e pepper; }' > test.sh");
    // All begin from the same main.
    let meet = "until test $(wc -l < ~/starts) -ge 4; do sleep 0.05; done";
    let after =
        |name: &str| format!("{meet}; until git cat-file -e main:{name}; do sleep 0.05; done");
    plan(&lead, "left", &format!("{meet}; echo left | tee left > README"));
    let right =
        "case $n in 1) echo right > README;; 2) echo more >> README;; 3) echo both > README;; esac";
    plan(&lead, "right", &format!("{}; {right}", after("left")));
    plan(&lead, "salt", &format!("{meet}; {WORK}"));
    plan(&lead, "pepper", &format!("{}; {WORK}; test $n = 1 || mv pepper mild", after("salt")));
    assert_eq!(run(&lead, "-j 4"), "left pepper right salt |  | ");
    has(&brief(&lead, "right.2"), &["stopped with a conflict in README"]);
    has(&brief(&lead, "right.3"), &["It left a conflict in README"]);
    has(&brief(&lead, "pepper.2"), &["tests failed on its merge with main"]);
    assert_eq!(
        [lead.read("README"), lead.git("log --format=%s -G'^<<<' main"), worktrees(&lead)],
        ["both\n", "", ""]
    );
}

#[test]
fn a_question_frees_its_slot_and_its_work_waits_for_the_answer() {
    let lead = crew(&TestEnv::new());
    lead.git("config workit.run.notify 'cat >> ~/told'");
    let asks = "test $n = 2 && mv draft asks && exit; echo > draft; git workit ask 'Which colour?'";
    let asks = plan(&lead, "asks", asks);
    plan(&lead, &format!("later --needs {asks}"), WORK);
    plan(&lead, "other", WORK);
    assert_eq!(run(&lead, "-j 1"), "other |  | asks later");
    assert_eq!(inbox(&lead), ["question asks: Which colour?"]);
    has(
        &lead.read("../home/told"),
        &["asks: It asks: Which colour?", "1 landed, 0 stuck, 2 waiting"],
    );
    has(&lead.run("report").ok(), &["Questions", "Which colour?", "note ANSWER"]);

    let watcher = lead.spawn("run --watch");
    lead.json(&format!("note Green -t {asks}"));
    wait_until("both have landed", || lead.has("later"));
    plan(&lead, "new", WORK);
    wait_until("a new task has landed", || lead.titles("list").is_empty());
    signal(&watcher, "INT");
    Output::of(watcher, "run").ok();
    has(&brief(&lead, "asks.2"), &["Which colour?", "lead: Green"]);
    assert!(lead.has("asks"));
}

#[test]
fn work_that_waits_only_for_approval_is_built_on() {
    let lead = crew_with(&TestEnv::new(), "git config -f .gitworkit workit.approvals 1");
    lead.write("../plan.md", "## Phase 1\n- [ ] base\n\n## Phase 2\n- [ ] middle\n");
    lead.json("import markdown ../plan.md");
    lead.sh("cd ~/scripts; echo 'echo > base' > base; echo 'cp base middle' > middle");
    let id = |title: &str| text(&lead.json(&format!("search {title}"))["tasks"][0]["id"]);
    let (base, middle) = (id("base"), id("middle"));
    lead.json(&format!("dep add {base} -t {middle}"));
    let top = plan(&lead, &format!("top --needs {middle}"), "cp middle top");
    assert_eq!(run(&lead, ""), " |  | base middle top");
    assert_eq!([starts(&lead), worktrees(&lead)], ["base middle top", ""]);

    // A squash leaves the others with commits that main lacks.
    lead.sh(&format!("git config workit.land.strategy squash; git workit approve {base}"));
    assert_eq!(run(&lead, ""), "base |  | middle top");
    lead.sh(&format!("git workit approve {middle}; git workit approve {top}"));
    assert_eq!([run(&lead, ""), starts(&lead)], ["middle top |  | ", ""]);
}

#[test]
fn it_keeps_to_its_tasks_and_out_of_a_persons_work() {
    let lead = crew(&TestEnv::new());
    let epic = lead.id("add epic");
    let one = plan(&lead, &format!("one --parent {epic} --label ui"), WORK);
    plan(&lead, &format!("two --parent {epic} --label ui --needs {one}"), "cp one two");
    plan(&lead, &format!("three --parent {epic}"), WORK);
    let mine = plan(&lead, "mine --label ui", WORK);
    assert_eq!(run(&lead, &format!("--under {epic} --label ui --no-land")), " |  | one two");
    assert_eq!([starts(&lead), worktrees(&lead)], ["one two", "one two"]);
    assert_eq!(titles(&lead.json(&format!("report --under {epic}"))["waiting"]), "one two");

    let desk = lead.at(text(&lead.json(&format!("claim {mine} --worktree"))["worktree"]));
    commit(&desk, "echo > begun");
    desk.sh("git workit note Begun; echo > unsaved");
    assert_eq!(run(&lead.later(120), "--label ui"), "one two |  | mine");
    assert_eq!([starts(&lead), desk.git("status -s")], ["", "?? unsaved"]);
}

#[test]
fn each_worktree_has_its_own_ports_and_is_torn_down() {
    let log = |what: &str| format!("echo {what} $(basename $PWD) $WORKIT_PORT >> ~/ports");
    let lead = crew_with(&TestEnv::new(), &format!("echo '{}' > test.sh", log("check")));
    lead.sh(&format!(
        "git config workit.worktree.setup '{}'; git config workit.worktree.teardown '{}'",
        log("setup"),
        log("teardown")
    ));
    for name in ["p", "q"] {
        plan(
            &lead,
            name,
            &format!(
                "until test $(wc -l < ~/starts) = 2; do sleep 0.05; done; {}; {WORK}",
                log("agent")
            ),
        );
    }
    assert_eq!(run(&lead, ""), "p q |  | ");
    assert_eq!(lead.sh("grep ' p ' ~/ports | cut -d' ' -f1 | xargs"), "setup agent check teardown");
    let ports = lead.sh("cut -d' ' -f2- ~/ports | sort -u | cut -d' ' -f2");
    let ports = Vec::from_iter(ports.lines().map(|it| it.parse::<u16>().unwrap()));
    assert!(ports.len() == 3 && set(ports.iter().map(|it| it / 10)).len() == 3, "{ports:?}");

    lead.git("config workit.worktree.teardown 'echo Still up; exit 1'");
    plan(&lead, "r", WORK);
    has(&lead.run("run").stderr, &["r was not pruned", "Still up"]);
    assert_eq!(worktrees(&lead), "r");
}

#[test]
fn the_tour_ends_with_all_on_main() {
    let env = TestEnv::new();
    let root = env.root().with("WORKIT", BINARY).with("TMPDIR", env.root().path.display());
    let output = root.sh(concat!(
        "rm ~/.gitconfig; '",
        env!("CARGO_MANIFEST_DIR"),
        "/examples/tour.sh' 2>&1"
    ));
    has(&output, &["returned", "conflicts with", "5 landed, 0 stuck, 0 waiting for you"]);
    assert_eq!(
        root.sh("cd workit-tour.*/shop; git rev-parse main origin/main | uniq | wc -l").trim(),
        "1"
    );
}

#[test]
fn a_terminal_gets_a_display_that_fits_it_and_no_escape_of_an_agent() {
    let lead = crew(&TestEnv::new());
    let title = "wide-task-with-a-name-that-is-longer-than-the-screen";
    plan(&lead, title, r"sleep 0.5; echo $n > $n; printf '\033]0;title\007'; test $n = 2");
    let screen = lead.with("NO_COLOR", 1).in_terminal("stty cols 40 rows 20; git workit run").ok();
    has(&screen, &["attempt 1", "0 of 1 done", "1 landed"]);
    let mut drawn = screen.lines().filter(|line| line.contains("wide-task-") && line.contains('…'));
    assert!(
        drawn.all(|line| line.trim_end().chars().count() < 40) && !screen.contains("\x1b]"),
        "{screen}"
    );
}
