//! `submit`, leases, and the ready queue.

use super::*;

fn ready(dir: &Dir) -> String {
    let listing = dir.json("ready");
    assert_eq!(listing["total"], items(&listing["tasks"]).len());
    Vec::from_iter(set(column(&listing["tasks"], "title"))).join(" ")
}

#[test]
fn submit_is_refused_while_anything_of_the_agents_is_in_the_way() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", EXTEND);
    assert!(f.refuses("submit", 3, "requirements_unmet").contains("tests has no evidence"));
    f.sh("echo 1 > loose; git workit check");
    assert!(f.refuses("submit", 3, "requirements_unmet").contains("not committed: loose"));
    commit(&f, "");
    add_finding(&lead, "Unsafe -t f");
    assert_eq!(f.run("submit --json").json()["error"]["facts"]["obstacles"][0]["text"], "Unsafe");
    lead.json("start 'On main'");
    lead.refuses("submit", 3, "invalid_transition");
}

#[test]
fn a_submitted_task_waits_on_its_branch_until_it_lands() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    lead.json("add next --needs f");
    let task = f.task("submit");
    assert_eq!(
        [&task["stage"], &task["claim"], &task["branch"]],
        [&"submitted".into(), &Value::Null, &"f".into()] as [&Value; 3]
    );
    f.idles("submit");
    assert_eq!(
        (ready(&lead.later(600)), f.later(600).id("status")),
        (String::new(), text(&task["id"]))
    );

    let finding = add_finding(&lead, "Unsafe -t f");
    assert_eq!(f.task("status")["stage"], "returned");
    let context = f.feed("hook session-start", b"{}").ok();
    assert!(context.contains("returned") && context.contains("Unsafe"), "{context}");
    f.json(&format!("finding resolve {finding} --as fixed --why Done"));
    assert!(f.refuses("submit", 3, "requirements_unmet").contains("has no fix"));
    commit(&f, EXTEND);
    f.json("check");
    assert_eq!(f.task("submit")["stage"], "submitted");

    lead.sh("git merge -q --squash f; git commit -qm squash; git worktree remove ../f; git branch -qD f");
    let closed = lead.task(&format!("close {}", text(&task["id"])));
    assert_eq!([&closed["stage"], &closed["outcome"]], ["landed", "verified"]);
    assert_eq!(ready(&lead), "next");
}

#[test]
fn a_teammates_submitted_branch_has_a_row() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let f = checked(&mate, "f", EXTEND);
    f.sh("git workit submit; git workit sync");
    let row = || {
        lead.sh("git fetch -q; git workit sync");
        verdict(&find_row(&lead.json("review")["branches"], "f"))
    };
    assert_eq!(row(), "unknown not_pushed");
    f.git("push -q origin f");
    assert_eq!(row(), "ready");
    assert_eq!(lead.json("review")["order"], serde_json::json!(["f"]));
    commit(&f, EXTEND);
    f.sh("git workit check; git workit submit; git workit sync");
    assert_eq!(row(), "unknown not_pushed");
    assert_eq!((lead.run("review --check").code, lead.run("review --strict").code), (3, 3));
}

#[test]
fn a_write_after_a_lapse_takes_the_task_again() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", EXTEND);
    let task = f.id("status");
    assert_eq!(lead.later(120).json("ready")["tasks"][0]["lapsed_on"], "f");
    assert_eq!(f.session("new").later(120).id("check"), task);
    assert_eq!((ready(&lead.later(170)), lead.titles("list --all").len()), (String::new(), 1));

    let taken = lead.worktree("g").later(200).run("claim --next --json");
    assert_eq!(column(&taken.json()["earlier_work"], "branch"), ["f"]);
    assert!(taken.stderr.contains("branch f"));
    assert_eq!(
        f.later(201).task(&format!("close {task} --outcome stopped"))["closure"]["late"],
        true
    );
}

#[test]
fn any_write_from_the_claims_checkout_renews_it_for_its_holder() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", EXTEND);
    lead.later(40).json("note 'From elsewhere' -t f");
    assert_eq!(ready(&lead.later(65)), "f");
    f.session("agent").later(50).json("note 'From its checkout'");
    assert_eq!(ready(&lead.later(100)), "");
    f.later(100).json("release");
}

#[test]
fn a_finding_on_closed_work_keeps_writes_in_its_task_until_that_lands() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    let task = f.id("close");
    let finding = add_finding(&f, "'Leaks the key'");
    assert!(f.run("status").ok().contains("Leaks the key"));
    commit(&f, "echo 1 > mend");
    f.json(&format!("finding resolve {finding} --as fixed --why Mended"));
    assert_eq!(f.id("check"), task);
    lead.sh("git merge -q --squash f; git commit -qm squash");
    assert_ne!(f.id("note 'Something new'"), task);
}

#[test]
fn whoever_takes_a_task_is_told_of_a_need_that_has_not_landed() {
    let lead = project(&TestEnv::new());
    checked(&lead, "f", EXTEND).json("close");
    let next = lead.id("add next --needs f");
    let g = lead.worktree("g");
    assert_eq!(column(&g.json("claim --next")["earlier_work"], "branch"), ["f"]);
    lead.git("merge -q f");
    assert_eq!(g.json(&format!("claim {next}"))["earlier_work"], serde_json::json!([]));
}

#[test]
fn a_leads_close_is_not_late_and_keeps_the_branch() {
    let lead = project(&TestEnv::new());
    checked(&lead, "f", EXTEND);
    lead.json("close f");
    let task = lead.task("show f");
    assert_eq!((&task["closure"]["late"], items(&task["conflicts"]).len()), (&false.into(), 0));
}

#[test]
fn a_released_claim_conflicts_with_nothing() {
    let (_, a, b) = TestEnv::new().team();
    let task = a.id("add Docs");
    sync_each([&a, &b]);
    a.json(&format!("claim {task}"));
    a.json(&format!("release {task}"));
    b.json(&format!("claim {task} --remote origin"));
    a.json("sync");
    assert_eq!(a.task(&format!("show {task}"))["conflicts"], serde_json::json!([]));
}

#[test]
fn ready_leaves_out_work_that_waits_for_a_person() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", EXTEND);
    f.json("note --blocker 'No data'");
    let g = branch(&lead, "g", EXTEND).session("agent");
    g.sh("git workit turn start; git workit turn finish --status needs_input --summary Which");
    let morning = lead.later(600);
    assert_eq!(ready(&morning), "");
    morning.refuses("claim --next", 1, "not_found");
    morning.json("note --unblock -t f");
    morning.json("decide 'That one' -t g");
    assert_eq!(ready(&morning), "f g");
}

#[test]
fn ready_leaves_out_what_is_below_a_task_that_cannot_go_on() {
    let repo = TestEnv::new().repo("repo");
    let ground = repo.id("add ground");
    let roof = repo.id(&format!("add roof --needs {ground}"));
    let slope = repo.id(&format!("add slope --parent {roof}"));
    let tiles = repo.id(&format!("add tiles --parent {slope}"));
    assert_eq!(ready(&repo), "ground");
    repo.json(&format!("close {ground}"));
    assert_eq!(ready(&repo), "tiles");
    for (halt, undo) in [("pause", "resume"), ("close --outcome stopped", "reopen")] {
        repo.json(&format!("{halt} {roof}"));
        assert_eq!(ready(&repo), "", "{halt}");
        repo.json(&format!("{undo} {roof}"));
    }
    // Neither of these needs could ever be met if it held the children back.
    repo.json(&format!("dep add {tiles} -t {roof}"));
    repo.json(&format!("dep add {} -t {roof}", repo.id(&format!("add survey --needs {tiles}"))));
    assert_eq!(ready(&repo), "tiles");
    repo.sh("rm -r .git/workit/cache");
    assert_eq!(ready(&repo), "tiles");
}

#[test]
fn a_parent_with_no_branch_closes_without_the_default_checks() {
    let lead = project(&TestEnv::new());
    let parent = lead.id("add parent");
    lead.json(&format!("require demo -t {parent}"));
    let f = checked(&lead, "f", EXTEND);
    f.json(&format!("edit --parent {parent}"));
    f.json("close");
    let refusal = lead.refuses(&format!("close {parent}"), 3, "requirements_unmet");
    assert!(refusal.contains("demo") && !refusal.contains("tests"), "{refusal}");
    lead.json(&format!("require demo --drop -t {parent}"));
    assert_eq!(lead.task(&format!("close {parent}"))["outcome"], "done");
}

#[test]
fn a_submission_of_nothing_has_not_landed() {
    let lead = project(&TestEnv::new());
    let f = lead.worktree("f");
    f.sh("git workit start Idle; git workit check");
    assert!(f.run("submit").stderr.contains("no commit to land"));
    lead.json("note 'Waiting for f'");
    assert_eq!(["f", "main"].map(|name| verdict(&row(&lead, name))), ["no_changes"; 2]);
    assert_eq!(f.task("close")["stage"], Value::Null);
}

#[test]
fn a_teammates_branch_is_judged_as_it_was_submitted() {
    let env = TestEnv::new();
    let (lead, mate) = (project(&env), env.clone("mate"));
    let state = || verdict(&find_row(&lead.json("review")["branches"], "f"));
    let f = checked(&mate, "f", EXTEND);
    f.sh("git workit submit; git push -q origin f; git workit sync");
    lead.sh("git fetch -q; git workit sync; git branch -q f origin/f");
    assert_eq!(state(), "ready");
    commit(&f, BREAK);
    f.git("push -q origin f");
    lead.git("fetch -q");
    assert_eq!(state(), "ready");
    assert_eq!(notices(&lead.json("review")["branches"][0]), ["moved"]);
    lead.sh(
        "git merge -q --squash f; git commit -qm f; git push -q origin main :f; git branch -qD f",
    );
    assert_eq!(state(), "landed");
}

#[test]
fn a_pause_holds_a_submitted_task_back() {
    let lead = project(&TestEnv::new());
    checked(&lead, "f", EXTEND).json("submit");
    lead.json("pause f");
    assert_eq!(
        (verdict(&row(&lead, "f")), lead.run("land --all").code),
        ("blocked paused".into(), 3)
    );
    lead.json("resume f");
    assert_eq!(column(&lead.json("land --all")["landed"], "branch"), ["f"]);
}
