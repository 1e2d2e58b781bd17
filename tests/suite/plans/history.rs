//! The inbox, and the log of all tasks.

use super::*;
use crate::gate;

#[test]
fn each_row_of_the_inbox_goes_once_its_command_is_run() {
    let lead = gate::project(&TestEnv::new());
    let agent = |title: &str| {
        let id = lead.id(&format!("add {title}"));
        lead.session(title).json(&format!("claim {id} --worktree --ttl 1d"));
        lead.at(format!("../lead.worktrees/{title}")).session(title)
    };
    agent("asks").json("ask 'Which port?'");
    agent("blocked").json("note --blocker 'No data'");
    let failed = agent("failed");
    failed.json("turn start");
    failed.json("turn finish --status failed --summary 'Out of tokens'");
    let silent = lead.worktree("silent").session("silent");
    silent.json("turn start --request Go");
    let finished = agent("finished");
    finished.commit("more", "");
    finished.json("check");
    finished.json("submit");
    lead.json(&format!("claim {} --ttl 1m", lead.id("add lapsed")));
    lead.json("add overdue --due 1h");
    lead.json("add quiet --due 9d");

    let lead = lead.later(120);
    let rows = items(&lead.json("inbox")["items"]);
    let reasons = ["question", "blocked", "failed", "dead", "to_land", "lapsed", "overdue"];
    assert_eq!(column(&json!(rows), "reason"), reasons);
    assert_eq!([&rows[0]["detail"], &rows[2]["detail"]], ["Which port?", "Out of tokens"]);
    for row in rows {
        lead.sh(&text(&row["command"]).replace("DATE", "3d"));
    }
    assert_eq!(lead.json("inbox"), json!({ "items": [], "total": 0, "unreadable": [] }));
}

#[test]
fn submitted_work_is_to_review_until_it_is_approved_or_returned() {
    let lead = gate::project(&TestEnv::new());
    lead.sh("git config -f .gitworkit workit.approvals 1 && git commit -qam Review && git push -q");
    let agent = gate::branch(&lead, "work", "echo more >> README");
    agent.json("check");
    agent.json("submit");
    let reason = || text(&lead.json("inbox")["items"][0]["reason"]);
    assert_eq!(reason(), "to_review");
    lead.json("approve work");
    assert_eq!(reason(), "to_land");
    lead.json("finding add Slow -t work");
    assert_eq!(reason(), "returned");
}

#[test]
fn the_log_of_all_tasks_is_in_order_of_time() {
    let repo = TestEnv::new().repo("repo");
    let ids = [repo.later(-3000).id("add A"), repo.later(-2000).id("add B")];
    for (n, minutes) in [-900, -600, -300, -10].into_iter().enumerate() {
        repo.later(minutes).json(&format!("note n{n} -t {}", ids[n % 2]));
    }
    repo.json(&format!("close {}", ids[0]));
    repo.json("archive --older-than 0s");
    let titles =
        |flags| column(&repo.json(&format!("log --all {flags}"))["events"], "title").concat();
    assert_eq!([titles(""), titles("--since 12h"), titles("-n 2")], ["ABABABA", "BABA", "BA"]);
    assert_eq!(items(&repo.json(&format!("log {} --since 1h", ids[1]))["events"]).len(), 1);
}

#[test]
fn the_log_shows_the_old_value_beside_the_new() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("start Old -p 3");
    repo.later(1).json("edit --title Secret");
    repo.later(2).json("edit --title New -p 1 --assignee kim");
    let page = repo.run("log").ok();
    assert!(
        page.contains("title: Secret → New, priority: P3 → P1")
            && page.contains("assignee: none → kim"),
        "{page}"
    );
    let events = repo.events(&id);
    let secret = events.iter().find(|event| event["data"]["title"] == "Secret").unwrap();
    assert_eq!(secret["was"], json!({ "title": "Old" }));
    repo.json(&format!("redact {} --yes", text(&secret["id"])));
    assert!(!repo.run("log").ok().contains("Secret"));
}
