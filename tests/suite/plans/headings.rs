//! A heading is not work, and an empty queue says what it waits for.

use super::*;
use crate::gate;

const PLAN: &[u8] =
    b"# Shed\n## Base\n- [ ] T1 Dig\n- [ ] T2 Pour\n## Walls\n- [ ] T3 Raise (depends on T2)\n";

fn outlook(dir: &Dir, flags: &str) -> (bool, Vec<String>) {
    let answer = dir.run(&format!("claim --next {flags} --json")).json();
    let facts = &answer["error"]["facts"];
    let tell = |it: &Value| format!("{}: {}", text(&it["title"]), text(&it["reason"]));
    (facts["finished"] == true, items(&facts["waiting"]).iter().map(tell).collect())
}

#[test]
fn a_heading_closes_with_its_last_task_and_opens_with_it() {
    let repo = TestEnv::new().repo("repo");
    repo.pipe("import markdown -", PLAN);
    let closed = || set(repo.titles("list --status closed"));
    repo.json("close T1 T2");
    assert_eq!(
        (closed(), repo.titles("ready")),
        (set(["Base", "T1 Dig", "T2 Pour"]), vec!["T3 Raise (depends on T2)".into()])
    );
    repo.json("close T3");
    assert_eq!((closed().len(), outlook(&repo, "")), (6, (true, vec![])));

    repo.json("undo");
    assert_eq!(closed(), set(["Base", "T1 Dig", "T2 Pour"]));
    repo.json("reopen T1");
    assert_eq!(closed(), set(["T2 Pour"]));
    repo.json("close T1");
    repo.json("add Cure --parent base");
    assert_eq!(closed(), set(["T1 Dig", "T2 Pour"]));
}

#[test]
fn two_clones_that_each_close_one_of_its_tasks_close_it() {
    let (_, a, b) = TestEnv::new().team();
    a.pipe("import markdown -", PLAN);
    sync_each([&a, &b]);
    a.json("close T1");
    b.json("close T2");
    sync_each([&a, &b, &a]);
    assert_eq!(a.task("show base")["status"], "closed");
    assert_eq!(a.tips(), b.tips());
}

#[test]
fn any_other_finished_parent_waits_for_a_person() {
    let repo = TestEnv::new().repo("repo");
    repo.pipe("import markdown -", b"# Shed\n- [ ] T1 Dig\n- [ ] T2 Pour\n");
    let epic = repo.id("add Epic");
    repo.json(&format!("close T1 {}", repo.id(&format!("add Part --parent {epic}"))));
    repo.json("close T2 --outcome stopped");
    assert_eq!(repo.titles("ready"), [""; 0]);
    assert_eq!(set(outlook(&repo, "").1), set(["Shed: to_close", "Epic: to_close"]));
    let inbox = repo.json("inbox");
    assert_eq!(column(&inbox["items"], "reason"), ["to_close"; 2]);
    assert!(inbox.to_string().contains("1 of them given up"), "{inbox}");
    // It can still be taken by name.
    repo.json(&format!("claim {epic}"));
}

#[test]
fn an_empty_queue_says_what_the_plan_waits_for() {
    let lead = gate::project(&TestEnv::new());
    lead.pipe("import markdown -", PLAN);
    lead.sh("git workit pause T1; git workit add Later --defer 3d");
    let pour = lead.at(text(&lead.json("claim --next --worktree")["worktree"]));
    let needs = "T3 Raise (depends on T2): needs";
    assert_eq!(
        outlook(&lead, "").1,
        ["T2 Pour: claimed", "T1 Dig: paused", "Later: deferred", needs]
    );
    gate::commit(&pour, "echo set > base");
    pour.sh("git workit check; git workit submit");
    assert_eq!(
        outlook(&lead, "--under shed"),
        (false, vec!["T2 Pour: submitted".into(), "T1 Dig: paused".into(), needs.into()])
    );
    assert_eq!(outlook(&lead, "--under walls --wait 1s"), (false, vec![needs.into()]));

    let waiter = lead.session("waiter").spawn("claim --next --wait --json");
    lead.json("land --all");
    assert_eq!(Output::of(waiter, "claim").json()["task"]["title"], "T3 Raise (depends on T2)");
    let waiter = lead.session("last").spawn("claim --next --under walls --wait --json");
    lead.session("waiter").json("close T3 --outcome stopped");
    lead.json("close walls");
    assert_eq!(Output::of(waiter, "claim").json()["error"]["facts"]["finished"], true);
}

#[test]
fn a_heading_closes_once_nothing_keeps_it_open() {
    for script in [
        "close T1; delete T2 --yes",
        "pause base; close T1 T2; resume base",
        "claim base; close T1 T2; release base",
    ] {
        let repo = TestEnv::new().repo("repo");
        repo.pipe("import markdown -", PLAN);
        script.split("; ").for_each(|line| drop(repo.json(line)));
        assert_eq!(repo.task("show base")["status"], "closed", "{script}");
        repo.refuses("reopen base", 2, "invalid_input");
    }
}

#[test]
fn a_query_that_no_task_fits_is_no_finished_plan() {
    let repo = TestEnv::new().repo("repo");
    repo.pipe("import markdown -", PLAN);
    for flags in ["--label typo --wait", "--under T1"] {
        assert_eq!(outlook(&repo, flags), (false, vec![]));
    }
}

#[test]
fn a_phase_is_not_begun_on_a_main_that_lacks_the_one_before() {
    let env = TestEnv::new();
    let (lead, mate) = (gate::project(&env), env.clone("mate"));
    lead.pipe(
        "import markdown -",
        b"## Phase 1\n- [ ] T1 Dig\n## Phase 2\nDepends on Phase 1\n- [ ] T2 Pour\n",
    );
    let dig = lead.at(text(&lead.json("claim --next --worktree")["worktree"]));
    gate::commit(&dig, "echo deep > hole");
    dig.json("land");
    sync_each([&lead, &mate]);
    assert_eq!(outlook(&mate, "--worktree").1, ["T2 Pour: unlanded"]);
    lead.git("push -q");
    mate.git("fetch -q");
    assert!(mate.at(text(&mate.json("claim --next --worktree")["worktree"])).has("hole"));
}
