//! Assignees, types and dates; trees; and writes to several tasks.

use super::*;

/// At 2027-03-03 10:00 UTC, a Wednesday, two hours east of Greenwich.
fn on_a_wednesday() -> Dir {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let repo = TestEnv::new().repo("repo");
    repo.with("WORKIT_CLOCK_OFFSET_MS", 1_804_068_000_000 - now).with("TZ", "EET-2")
}

#[test]
fn dates_read_as_people_mean_them() {
    let repo = on_a_wednesday();
    for (typed, due, defer) in [
        ("2027-04-01", "2027-04-01T21:59", "2027-03-31T22:00"),
        ("tomorrow", "2027-03-04T21:59", "2027-03-03T22:00"),
        ("Friday", "2027-03-05T21:59", "2027-03-04T22:00"),
        ("mon 15:00", "2027-03-08T13:00", "2027-03-08T13:00"),
        ("next week", "2027-03-10T21:59", "2027-03-09T22:00"),
        ("1 Feb", "2028-02-01T21:59", "2028-01-31T22:00"),
        ("9am", "2027-03-04T07:00", "2027-03-04T07:00"),
        ("in 3 days", "2027-03-06T10:00", "2027-03-06T10:00"),
        ("+2w", "2027-03-17T10:00", "2027-03-17T10:00"),
        ("2027-04-01T08:00:00Z", "2027-04-01T08:00", "2027-04-01T08:00"),
    ] {
        let task = repo.task(&format!("add A --due '{typed}' --defer '{typed}'"));
        assert_eq!(
            [&text(&task["due_at"])[..16], &text(&task["defer_until"])[..16]],
            [due, defer],
            "{typed}"
        );
    }
    for typed in ["01/02/2027", "1.2.2027", "12", "soon", "2027-02-30"] {
        assert!(repo.refuses(&format!("add A --due {typed}"), 2, "invalid_input").contains(typed));
    }
}

#[test]
fn a_deferred_task_and_all_below_it_wait_for_the_date() {
    let repo = TestEnv::new().repo("repo");
    let parent = repo.id("add Parent --defer 2h");
    let child = repo.id(&format!("add Child --parent {parent}"));
    repo.json("add Alone --defer 1h");
    repo.refuses("claim --next", 1, "not_found");
    assert_eq!(set(repo.titles("list --deferred")), set(["Alone", "Parent"]));
    for line in ["list", "list --limit 0"] {
        assert_eq!(column(&repo.json(line)["tasks"], "held"), ["deferred", "parent", "deferred"]);
    }
    assert_eq!(repo.task(&format!("show {child}"))["held"], "parent");
    assert_eq!(repo.later(90).titles("ready"), ["Alone"]);
    repo.json(&format!("edit {parent} --defer ''"));
    assert_eq!(repo.titles("ready"), ["Child"]);
}

#[test]
fn claim_next_passes_over_the_work_of_others() {
    let (_, a, b) = TestEnv::new().team();
    a.json("add ForB -p 0 --assignee B --type Bug --due 1h");
    a.json("add Mine -p 1 --assignee me");
    a.json("add Anyone");
    sync_each([&a, &b]);
    assert_eq!(a.titles("list --assignee me"), ["Mine"]);
    assert_eq!(a.titles("ready --assignee ''"), ["Anyone"]);
    assert_eq!([a.titles("list --type bug"), a.titles("list --due 2h")], [["ForB"]; 2]);
    assert_eq!(a.json("list --due 30m")["total"], 0);
    assert_eq!([0, 1].map(|_| text(&a.task("claim --next")["title"])), ["Mine", "Anyone"]);
    a.refuses("claim --next", 1, "not_found");
    assert_eq!(b.task("claim --next")["title"], "ForB");
    assert!(a.run("list").ok().contains("for B"));
}

#[test]
fn a_tree_shows_progress_waits_and_holders() {
    let repo = TestEnv::new().repo("repo");
    let plan = repo.id("add Plan");
    let [early, late] =
        ["Early", "Late"].map(|title| repo.id(&format!("add {title} --parent {plan}")));
    let done = repo.id(&format!("add Done --parent {early}"));
    let first = repo.id(&format!("add First --parent {late} --label ui"));
    let second = repo.id(&format!("add Second --parent {late} --needs {first}"));
    repo.json("add Other -p 0");
    repo.json(&format!("close {early} {done}"));
    assert_eq!(outline(&repo, ""), ["Plan", " Early ✓", " Late", "  First", "  Second", "Other"]);
    assert_eq!(outline(&repo, &format!("--all --under {early}")), ["Early ✓", " Done ✓"]);
    assert_eq!(outline(&repo, "--label ui"), ["Plan", " Late", "  First"]);
    assert_eq!(set(repo.titles(&format!("list --under {plan}"))), set(["Late", "First", "Second"]));
    assert_eq!(repo.id(&format!("claim --next --under {plan}")), first);

    let page = repo.run("list --tree").ok();
    let line = |id: &str| page.lines().find(|line| line.starts_with(&id[..8])).unwrap().to_owned();
    assert!(line(&plan).contains("1/3") && line(&first).contains("by Tester"), "{page}");
    assert!(line(&second).contains("waits") && line(&second).contains(&first[..8]), "{page}");
    let cut = repo.json(&format!("list --tree -n 2 --under {plan}"));
    assert!(items(&cut["tasks"]).len() == 2 && cut["total"].as_u64() > Some(2));
}

#[test]
fn parents_that_a_merge_made_into_a_ring_still_show() {
    let (_, a, b) = TestEnv::new().team();
    let (x, y) = (a.id("add X"), a.id("add Y"));
    sync_each([&a, &b]);
    a.json(&format!("edit {x} --parent {y}"));
    b.json(&format!("edit {y} --parent {x}"));
    sync_each([&b, &a]);
    assert_eq!(outline(&a, "").len(), 2);
    assert_eq!(a.json(&format!("list --under {x}"))["total"], 1);
}

#[test]
fn a_write_to_several_does_what_it_can_and_a_typo_does_nothing() {
    let repo = TestEnv::new().repo("repo");
    let [a, b] = ["add A", "add B"].map(|line| repo.id(line));
    assert_eq!(
        repo.task(&format!("require lint tests -t {a}"))["requirements"],
        json!(["lint", "tests"])
    );
    let before = repo.stored();
    repo.refuses(&format!("edit {a} nonesuch --label x"), 1, "not_found");
    assert_eq!(repo.stored(), before);
    assert_eq!(items(&repo.json(&format!("edit {a} {b} --label x"))["tasks"]).len(), 2);
    let output = repo.run(&format!("close {a} {b} --json"));
    assert!(output.error(3, "requirements_unmet").contains(&a[..8]));
    assert_eq!(column(&output.json()["tasks"], "id"), [b]);
    assert_eq!(repo.task(&format!("require --drop lint tests -t {a}"))["requirements"], json!([]));
}

#[test]
fn several_lines_are_a_title_and_a_body() {
    let task =
        TestEnv::new().repo("repo").pipe("add -", b"\nTitle\r\n\r\nOne\r\n  two\r\n")["task"]
            .take();
    assert_eq!([&task["title"], &task["body"]], ["Title", "One\n  two"]);
}

#[test]
fn an_empty_answer_does_not_mislead() {
    let repo = TestEnv::new().repo("repo");
    let (need, task) = (repo.id("add Schema"), repo.id("add Cache"));
    assert_eq!(repo.run("list --waiting").ok().trim(), "No task is waiting for a person.");
    assert!(!repo.run("search nonesuch --all").ok().contains("--all"));
    assert!(repo.run(&format!("dep add {need} -t {task}")).ok().contains("Schema"));
}
