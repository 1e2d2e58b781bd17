//! Coming from beads, git-bug and GitHub.

use sha2::{Digest, Sha256};

use super::*;

fn beads(issues: &[(&str, Value)]) -> Vec<u8> {
    let line = |(id, extra): &(&str, Value)| {
        let mut issue = json!({ "id": id, "title": id, "created_at": "2026-01-01T00:00:00Z" });
        issue.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        format!("{issue}\n")
    };
    issues.iter().map(line).collect::<String>().into()
}

fn linked(kind: &str, other: &str) -> Value {
    json!({ "dependencies": [{ "depends_on_id": other, "type": kind }] })
}

#[test]
fn what_beads_holds_back_is_held_back() {
    let file = beads(&[
        (
            "work",
            json!({ "assignee": "kim", "issue_type": "chore", "due_at": "2031-03-04T00:00:00Z" }),
        ),
        ("later", json!({ "defer_until": "2099-01-01T00:00:00Z" })),
        ("below-later", linked("parent-child", "later")),
        ("wisp", json!({ "ephemeral": true })),
        ("mail", json!({ "issue_type": "message" })),
        ("molecule", json!({ "issue_type": "molecule" })),
        ("step", linked("parent-child", "molecule")),
        ("fallback", linked("conditional-blocks", "work")),
        ("gather", linked("waits-for", "molecule")),
        ("pin", json!({ "status": "pinned" })),
        ("after-pin", linked("blocks", "pin")),
    ]);
    let repo = TestEnv::new().repo("repo");
    repo.pipe("import beads -", &file);
    assert_eq!(set(repo.titles("ready")), set(["work", "step", "after-pin"]));
    let work = repo.task("show work");
    assert_eq!(
        [&work["assignee"], &work["type"], &work["due_at"]],
        ["kim", "chore", "2031-03-04T00:00:00.000Z"]
    );
    assert_eq!(repo.pipe("import beads -", &file)["unchanged"], 11);
}

#[test]
fn a_deadlock_and_a_reused_id_are_warned_of() {
    let repo = TestEnv::new().repo("repo");
    let both = json!({ "dependencies": [{ "depends_on_id": "epic", "type": "parent-child" }, { "depends_on_id": "epic", "type": "blocks" }] });
    let report = repo.pipe("import beads -", &beads(&[("epic", json!({})), ("part", both)]));
    assert!(text(&report["warnings"][0]).contains("wait for each other"), "{report}");
    let other = beads(&[
        ("epic", json!({ "title": "Another", "created_at": "2026-06-01T00:00:00Z" })),
        ("next", linked("blocks", "epic")),
    ]);
    assert!(text(&repo.pipe("import beads -", &other)["warnings"][0]).contains("another project"));
    assert_eq!(repo.task("show epic")["title"], "epic");
    assert_eq!(repo.task("show next")["needs"], json!([]));
    assert!(repo.run("import beads .").stderr.contains("bd export"));
}

#[test]
fn git_bug_keeps_comments_labels_authors_and_times() {
    let env = TestEnv::new();
    let (source, repo) = (env.repo("source"), env.repo("repo"));
    let (bug, person) = ("b".repeat(64), "1".repeat(64));
    let comment = r#"{"type":3,"timestamp":1700000100,"message":"Typo","files":null}"#;
    let target: String = Sha256::digest(comment).iter().map(|byte| format!("{byte:02x}")).collect();
    let commit = |name: &str, files: &[(&str, &str)]| {
        let file = |(name, text): &(&str, &str)| {
            format!("M 644 inline {name}\ndata {}\n{text}\n", text.len())
        };
        let files: String = files.iter().map(file).collect();
        format!("commit {name}\ncommitter T <t@example.com> 0 +0000\ndata 0\ndeleteall\n{files}\n")
    };
    let pack = |clock: u8, ops: &str| {
        let ops = format!(r#"{{"author":{{"id":"{person}"}},"ops":[{ops}]}}"#);
        commit(
            &format!("refs/bugs/{bug}"),
            &[("version-4", ""), (&format!("edit-clock-{clock}"), ""), ("ops", &ops)],
        )
    };
    let stream = [
        commit(
            &format!("refs/identities/{person}"),
            &[("version", r#"{"name":"Dev","email":"dev@example.com"}"#)],
        ),
        pack(9, r#"{"type":1,"timestamp":1700000000,"title":"Old","message":"Body"}"#),
        pack(
            10,
            &format!(
                r#"{comment},{{"type":5,"timestamp":1700000200,"added":["a","b"],"removed":null}}"#
            ),
        ),
        pack(
            11,
            &format!(
                r#"{{"type":6,"timestamp":1700000300,"target":"{target}","message":"Mended"}},{{"type":2,"timestamp":1700000300,"title":"New"}},{{"type":5,"timestamp":1700000300,"removed":["a"]}},{{"type":4,"timestamp":1700000400,"status":2}}"#
            ),
        ),
    ];
    source.exec("git", "fast-import --quiet", stream.concat().as_bytes()).ok();
    repo.json("import git-bug ../source");
    let task = repo.task("show bbbbbbb");
    assert_eq!(
        [&task["title"], &task["body"], &task["created_at"]],
        ["New", "Body", "2023-11-14T22:13:20.000Z"]
    );
    assert_eq!(
        (&task["labels"], repo.notes("bbbbbbb")),
        (&json!(["b"]), vec!["Mended".to_owned()])
    );
    assert_eq!(task["closure"]["actor"]["email"], "dev@example.com");
    assert_eq!(repo.idles("import git-bug ../source")["unchanged"], 1);
    assert!(repo.refuses("import git-bug .", 2, "invalid_input").contains("refs/bugs"));
}

#[test]
fn gh_and_the_rest_api_give_the_same_task() {
    let (url, at) = ("https://github.com/team/app/issues/7", "2026-02-03T04:05:06Z");
    let api = "https://api.github.com/repos/team/app/issues/7";
    let gh = json!([{
        "number": 7, "title": "Crash", "body": "Steps", "url": url, "state": "CLOSED", "stateReason": "NOT_PLANNED",
        "createdAt": at, "closedAt": at, "author": { "login": "dev" }, "labels": [{ "name": "bug" }],
        "assignees": [{ "login": "kim" }], "milestone": null,
        "comments": [{ "author": { "login": "kim" }, "body": "Seen", "createdAt": at }],
    }]);
    let issues = json!([{
        "number": 7, "title": "Crash", "body": "Steps", "url": api, "html_url": url, "state": "closed",
        "state_reason": "not_planned", "created_at": at, "closed_at": at, "user": { "login": "dev" },
        "labels": [{ "name": "bug" }], "assignee": { "login": "kim" }, "comments": 1,
    }, { "number": 8, "title": "A pull request", "pull_request": {} }]);
    let comments =
        json!([{ "issue_url": api, "user": { "login": "kim" }, "body": "Seen", "created_at": at }]);
    for file in
        [format!("{gh:#}"), format!("{issues}{comments}"), json!([issues, comments]).to_string()]
    {
        let repo = TestEnv::new().repo("repo");
        assert_eq!(repo.pipe("import github -", file.as_bytes())["tasks"], 1);
        repo.pipe("import github -", gh.to_string().as_bytes());
        let task = repo.task("show team/app#7");
        assert_eq!(
            [&task["title"], &task["body"], &task["outcome"], &task["assignee"]],
            ["Crash", "Steps", "stopped", "kim"]
        );
        assert_eq!((&task["labels"], repo.notes("7")), (&json!(["bug"]), vec!["Seen".to_owned()]));
        assert_eq!(repo.events("7")[0]["actor"]["name"], "dev");
    }
    let repo = TestEnv::new().repo("repo");
    let warnings =
        repo.pipe("import github -", issues.to_string().as_bytes())["warnings"].to_string();
    assert!(
        warnings.contains("comments are not in the file") && warnings.contains("pull requests")
    );
    let output = repo.feed("import github - --json", br#"{"message":"Bad credentials"}"#);
    assert!(output.error(2, "invalid_input").contains("Bad credentials"));
}

#[test]
fn an_export_of_fewer_fields_takes_nothing_away() {
    let repo = TestEnv::new().repo("repo");
    let mut issue = json!({ "number": 1, "title": "Crash", "createdAt": "2026-01-01T00:00:00Z" });
    let mut whole = issue.clone();
    (whole["body"], whole["labels"]) = (json!("Steps"), json!(["bug"]));
    whole["assignees"] = json!([{ "login": "kim" }]);
    (issue["title"], issue["updatedAt"]) = (json!("Crash at start"), json!("2026-01-05T00:00:00Z"));
    for version in [&whole, &issue, &issue] {
        repo.pipe("import github -", version.to_string().as_bytes());
    }
    let task = repo.task("show '#1'");
    assert_eq!(
        json!([task["title"], task["body"], task["labels"], task["assignee"]]),
        json!(["Crash at start", "Steps", ["bug"], "kim"])
    );
}

#[test]
fn a_beads_issue_with_no_priority_has_the_highest() {
    let repo = TestEnv::new().repo("repo");
    let mut issue = crate::import::bead("b-1", json!({}));
    issue.as_object_mut().unwrap().remove("priority");
    repo.pipe("import beads -", issue.to_string().as_bytes());
    assert_eq!(repo.task("show b-1")["priority"], 0);
}
