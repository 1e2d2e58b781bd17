//! What GitHub's exports say, leave out and cut short.

use super::*;

fn issue(number: u32, changes: Value) -> Value {
    let mut issue = json!({
        "number": number, "url": format!("https://github.com/acme/pull/issues/{number}"),
        "title": format!("Issue {number}"), "state": "OPEN", "author": { "login": "octocat" },
        "createdAt": "2026-06-01T10:00:00Z", "updatedAt": "2026-06-01T10:00:00Z",
    });
    issue.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    issue
}

fn blocked_by(blockers: &[Value], total: usize) -> Value {
    json!({ "blockedBy": { "nodes": blockers, "totalCount": total } })
}

fn import(repo: &Dir, issues: &[Value]) -> String {
    repo.pipe("import github -", json!(issues).to_string().as_bytes())["warnings"].to_string()
}

#[test]
fn an_issue_is_ready_only_if_github_would_not_call_it_blocked() {
    let repo = TestEnv::new().repo("repo");
    let dropped = issue(2, json!({ "state": "CLOSED", "stateReason": "NOT_PLANNED" }));
    let (open, absent, done) =
        (issue(1, json!({})), issue(90, json!({})), issue(91, json!({ "state": "CLOSED" })));
    let warnings = import(
        &repo,
        &[
            issue(3, blocked_by(std::slice::from_ref(&open), 1)),
            issue(4, blocked_by(&[dropped.clone(), done], 2)),
            issue(5, json!({ "blockedBy": [absent] })),
            issue(6, blocked_by(&[], 1)),
            open,
            dropped,
        ],
    );
    assert_eq!(set(repo.titles("ready")), set(["Issue 1", "Issue 4"]), "{warnings}");
    assert!(warnings.contains("not all listed"), "{warnings}");
    repo.json("close acme/pull#1");
    assert_eq!(set(repo.titles("ready")), set(["Issue 3", "Issue 4"]));
}

#[test]
fn a_key_that_is_left_out_removes_nothing_and_an_empty_one_does() {
    let (first, repo) = (issue(1, json!({})), TestEnv::new().repo("repo"));
    let other = issue(3, json!({}));
    let full = json!({
        "parent": first, "issueType": { "name": "Bug" }, "labels": [{ "name": "ui" }], "body": "Text",
        "blockedBy": { "nodes": [other], "totalCount": 1 },
    });
    import(&repo, &[first, other, issue(2, full)]);
    let fields = || {
        let task = repo.task("show acme/pull#2");
        ["parent", "type", "labels", "body", "needs"]
            .map(|key| ![json!(null), json!([]), json!("")].contains(&task[key]))
    };
    import(&repo, &[issue(2, json!({ "updatedAt": "2026-07-01T00:00:00Z", "labels": [] }))]);
    assert_eq!(fields(), [true, true, false, true, true]);
    let mut emptied = blocked_by(&[], 0);
    (emptied["parent"], emptied["updatedAt"]) = (json!(null), json!("2026-08-01T00:00:00Z"));
    import(&repo, &[issue(2, emptied)]);
    assert_eq!(fields(), [false, true, false, true, false]);
}

#[test]
fn a_deleted_user_is_the_ghost_and_a_hundred_comments_may_be_more() {
    let repo = TestEnv::new().repo("repo");
    let comment = |n| json!({ "author": { "login": "" }, "body": format!("No. {n}"), "createdAt": "2026-06-01T10:00:00Z" });
    let with = |number, count| {
        issue(
            number,
            json!({ "author": { "login": "app/" }, "comments": Vec::from_iter((0..count).map(comment)) }),
        )
    };
    assert_eq!(import(&repo, &[with(1, 99)]), "[]");
    assert!(import(&repo, &[with(2, 100)]).contains("100 comments"));
    assert_eq!(
        set(repo.events("acme/pull#1").iter().map(|it| text(&it["actor"]["name"]))),
        set(["ghost"])
    );
}

#[test]
fn a_slip_in_json_is_named_by_its_line() {
    let repo = TestEnv::new().repo("repo");
    let json = serde_json::to_string_pretty(&[issue(1, json!({}))]).unwrap();
    let line = json.lines().position(|it| it.contains("Issue 1")).unwrap() + 1;
    repo.write("issues.json", json.replace("\"Issue 1\"", "Issue 1"));
    let message = repo.refuses("import github issues.json", 2, "invalid_input");
    assert!(message.contains(&format!("issues.json:{line}:")), "{message}");
}
