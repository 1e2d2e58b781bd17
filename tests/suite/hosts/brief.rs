//! Short answers.

use serde_json::Value;

use super::project;
use crate::harness::*;

#[track_caller]
fn write(dir: &Dir, line: &str) -> Value {
    let answer = dir.run(&format!("--brief {line}")).stdout;
    assert!(answer.len() < 400, "{line}: {answer}");
    answer.parse().unwrap()
}

#[test]
fn every_write_answers_in_four_hundred_bytes() {
    let (_, lead, _) = TestEnv::of(formats().pop().unwrap()).team();
    let long = "😀\u{9b}\"".repeat(60);
    let work = lead.worktree(&"b".repeat(200));
    work.commit("done", "");
    let task = text(&write(&work, &format!("start '{long}'"))["task"]["id"]);
    let finding = text(&write(&work, &format!("finding add '{long}'"))["finding"]);
    assert_eq!(write(&work, "submit")["error"]["code"], "requirements_unmet");
    assert_eq!(write(&work, "check --name t -- false")["exit_code"], 1);
    for line in [
        format!("note '{long}' --next '{long}'"),
        format!("finding resolve {finding} --as fixed --why x"),
        format!("decide '{long}'"),
        "turn start".into(),
        "check --name t -- true".into(),
        "claim".into(),
        "submit".into(),
    ] {
        assert_eq!(write(&work, &line)["task"]["id"], task, "{line}");
    }
    (0..20).for_each(|n| drop(write(&lead, &format!("add {n}"))));
    assert_eq!(write(&lead, "sync")["pushed"], 21);
    assert!(lead.has(&text(&write(&lead, "claim --next --worktree")["worktree"])));
    for line in ["land --all", "prune", "gc", "setup claude", "doctor --fix"] {
        assert_eq!(write(&lead, line).get("error"), None, "{line}");
    }
}

#[test]
fn a_brief_review_gives_the_same_verdicts() {
    let lead = project();
    for n in 0..8 {
        let work = lead.worktree(&format!("w{n}"));
        work.commit(if n == 0 { "done" } else { "other" }, "");
        work.run("check");
    }
    let (full, brief) = (lead.json("review"), lead.json("review --brief"));
    assert_eq!(
        (column(&brief["worktrees"], "state"), &brief["order"]),
        (column(&full["worktrees"], "state"), &full["order"])
    );
    assert!(
        brief.to_string().len() < 1500 && brief["worktrees"][2]["obstacles"][0] == "tests failed",
        "{brief}"
    );
    lead.refuses("review --check --brief", 3, "requirements_unmet");
    assert_eq!(lead.json("status -t w1 --brief")["task"]["unmet"][0], "tests failed");
}
