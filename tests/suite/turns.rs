//! Each rule of turns, accepted and refused.

use serde_json::json;

use crate::harness::*;

fn native(n: u8) -> String {
    format!("0199000{n}-0000-7000-8000-00000000000a")
}

#[test]
fn the_rules_of_one_session() {
    let repo = TestEnv::new().repo("repo").session("one");
    let stale = |line: &str| repo.refuses(line, 3, "stale_turn");
    let start = |n| format!("turn start --native-id {}", native(n));
    let finish = |n, summary| {
        format!("turn finish --status completed --summary {summary} --ref {}", native(n))
    };
    repo.json("start work");
    stale("turn finish --status completed --summary early");

    assert_eq!(
        repo.task(&format!("turn start --native-id {}", native(5).to_uppercase()))["turn"]["ref"],
        native(5)
    );
    repo.idles(&start(5));
    assert_eq!(repo.task(&format!("{} --request first", start(5)))["turn"]["request"], "first");
    repo.idles(&format!("{} --request first", start(5)));
    stale(&format!("{} --request other", start(5)));
    stale(&format!("turn start --ref {}", native(5)));
    stale(&start(4));
    repo.refuses(&format!("{} --ref {}", start(6), native(7)), 2, "invalid_input");

    let before = repo.events("").len();
    let turns = repo.task(&start(6))["turns"].take();
    assert_eq!(
        (&turns[0]["result"]["status"], &turns[1]["result"], repo.events("").len()),
        (&json!("interrupted"), &json!(null), before + 1)
    );
    stale(&finish(5, "late"));
    stale(&start(5));
    stale("turn finish --status completed --summary 'which one?'");
    repo.refuses("turn finish --status interrupted --summary no", 2, "invalid_input");
    let (too_long, longest) = ("x".repeat(2001), "😀".repeat(2000));
    repo.refuses(&finish(6, &too_long), 2, "too_large");
    repo.refuses(&format!("turn start --request {}", "x".repeat(1001)), 2, "too_large");

    repo.json(&finish(6, &longest));
    repo.idles(&finish(6, &longest));
    stale(&finish(6, "other"));
    stale(&start(6));
    repo.refuses("turn start --ref not-a-uuid", 2, "invalid_input");
    repo.json("turn start --ref ffffffff-0000-4000-8000-000000000000");
    stale(&finish(6, &longest));
    repo.json("turn start --ref 00000000-0000-4000-8000-000000000000");
    stale(&start(3));
    assert_eq!(repo.task("turn start --native-id host/17")["turn"]["native_id"], "host/17");
}

#[test]
fn sessions_are_apart_and_times_never_run_backwards() {
    let repo = TestEnv::new().repo("repo");
    repo.session("one").later(60).json("turn start");
    repo.session("two").json("turn start");
    assert_eq!(repo.titles("list --waiting"), [""; 0]);
    repo.session("two").json("turn finish --status needs_input --summary 'Which port?'");
    assert_eq!(repo.titles("list --waiting"), ["main"]);
    repo.session("one").json("turn finish --status failed --summary broke");
    let turns = repo.session("one").task("turn start")["turns"].take();
    assert_eq!(column(&turns, "session"), ["one", "two", "one"]);
    assert_eq!(
        (&turns[0]["result"]["at"], &turns[2]["started_at"]),
        (&turns[0]["started_at"], &turns[0]["started_at"])
    );
}

#[test]
fn a_turn_that_closed_its_task_can_still_finish() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("turn start --request 'push to https://user:hunter2@example.com/x'");
    repo.json("close");
    assert_eq!(
        repo.task("turn finish --status completed --summary done")["turn"]["result"]["status"],
        "completed"
    );
    repo.refuses(&format!("turn start -t {id}"), 3, "invalid_transition");
    assert!(!repo.holds("hunter2"));
}
