//! Taking commands back.

use super::*;
use crate::gate;

fn picture(repo: &Dir, id: &str) -> Value {
    let task = repo.task(&format!("show {id}"));
    let keys = [
        "title",
        "body",
        "priority",
        "labels",
        "needs",
        "parent",
        "status",
        "outcome",
        "stage",
        "branch",
        "assignee",
        "due_at",
        "requirements",
        "progress",
        "unmet",
    ];
    json!([keys.map(|key| &task[key]), task["claim"]["holder"]])
}

#[test]
fn each_command_is_taken_back_in_turn() {
    let repo = TestEnv::new().repo("repo");
    repo.git("switch -qc work");
    let (other, id) = (repo.id("add Other"), repo.id("add A --label old"));
    let lines = [
        "edit --title B --body text -p 0 --label new --unlabel old --assignee kim --due 3d",
        &format!("dep add {other}"),
        &format!("dep rm {other}"),
        &format!("edit --parent {other}"),
        "require lint tests",
        "require --drop lint",
        "note --next More --blocker Data",
        "note --unblock",
        "finding add Slow",
        "pause",
        "resume",
        "close --outcome stopped",
        "reopen",
        "claim",
        "pause",
        "resume",
        "release",
        "adopt",
    ];
    let mut pictures = Vec::new();
    for line in lines {
        pictures.push(picture(&repo, &id));
        repo.json(&format!("{line} -t {id}"));
        assert_ne!(pictures.last(), Some(&picture(&repo, &id)), "{line}");
    }
    for (line, before) in lines.iter().zip(pictures).rev() {
        repo.json("undo");
        assert_eq!(picture(&repo, &id), before, "{line}");
    }
    assert_eq!(repo.json("undo")["tasks"][0]["outcome"], "stopped");
}

#[test]
fn a_command_on_several_tasks_is_one() {
    let repo = TestEnv::new().repo("repo");
    let (a, b) = (repo.id("start A"), repo.id("add B"));
    repo.json(&format!("close {a} {b}"));
    assert_eq!(items(&repo.json("undo")["tasks"]).len(), 2);
    repo.json("start Slip");
    repo.json("undo");
    assert_eq!((repo.id("status"), set(repo.titles("list"))), (a, set(["A", "B"])));
}

#[test]
fn it_leaves_the_work_of_others_alone() {
    let repo = TestEnv::new().repo("repo");
    let [one, two] = ["1", "2"].map(|id| repo.session(id));
    let id = repo.id("add A");
    one.refuses("undo", 2, "invalid_input");
    one.json(&format!("edit {id} --title One"));
    two.json(&format!("edit {id} --title Two"));
    assert!(one.refuses("undo", 3, "invalid_transition").contains("changed again"));
    let event = text(&repo.events(&id)[2]["id"]);
    assert_eq!(one.json(&format!("undo {}", &event[..8]))["tasks"][0]["title"], "One");
    assert!(
        one.refuses(&format!("undo {event}"), 3, "invalid_transition").contains("already undone")
    );
    two.json(&format!("claim {id}"));
    repo.refuses("undo", 3, "invalid_transition");
}

#[test]
fn what_has_no_opposite_is_refused_and_not_passed_over() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start A");
    for line in ["note text", "check --name t -- true", "ask Why?"] {
        repo.json(line);
        let before = repo.stored();
        assert!(repo.refuses("undo", 3, "invalid_transition").contains("no opposite"), "{line}");
        assert_eq!(repo.stored(), before);
    }
}

#[test]
fn a_submission_and_an_approval_can_be_taken_back() {
    let lead = gate::project(&TestEnv::new());
    let agent = gate::branch(&lead, "work", "echo more >> README");
    agent.json("claim");
    agent.json("check");
    agent.json("submit");
    lead.json("approve work");
    lead.json("undo");
    agent.json("undo");
    let task = agent.task("show");
    assert!(
        task["stage"].is_null()
            && task["claim"].is_object()
            && task["approvals"][0]["revoked"] == true,
        "{task}"
    );
}
