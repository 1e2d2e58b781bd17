//! Who can read a served board, and what a written one gives away.

use super::*;
use crate::gate::{branch, project};

#[test]
fn nothing_is_served_without_the_token() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("add 'private title'");
    let ((_server, url), (_other, other_url)) = (serve(&repo), serve(&repo));
    let ((address, token), (_, other)) = (parts_of(&url), parts_of(&other_url));
    assert!(token.len() >= 32 && token != other);
    let headers = format!("Host: {address}\r\nIf-None-Match: x\r\nReferer: {url}\r\n");
    for request in [
        "GET /".into(),
        "HEAD /".into(),
        "POST /".into(),
        "POST /act".into(),
        "GET /?q=private".into(),
        "GET /favicon.ico".into(),
        "GET /branch?name=main".into(),
        format!("GET /task/{id}"),
        format!("GET /{other}/"),
        format!("GET /{}/", &token[..31]),
        format!("GET /{token}0/"),
    ] {
        let (status, answer) = send(address, &request, &headers, "");
        assert_eq!(status, 403, "{request}");
        assert!(!["private", "etag", "<html", token].iter().any(|it| answer.contains(it)));
    }
    assert_eq!(send(address, &format!("GET /{token}"), &headers, "").0, 200);
}

#[test]
fn every_link_keeps_the_token_and_no_header_hands_it_on() {
    let repo = busy_project(&TestEnv::new());
    add_chores(&repo, 10);
    let id = repo.id("add Linked --label auth --body '[out](https://example.invalid)'");
    let (_server, url) = serve(&repo);
    let root = format!("{}/", parts_of(&url).1);
    for path in ["/?cards=2", "/?q=linked", &format!("/task/{id}"), "/branch?name=rival", "/no"] {
        let (_, page) = ask(&url, &format!("GET {path}"), "Host: localhost\r\n");
        assert!(page.contains("referrer-policy: no-referrer") && !page.contains("set-cookie"));
        let links = ["href=\"/", "action=\"/"].iter().flat_map(|start| page.split(start).skip(1));
        let links = Vec::from_iter(links.filter_map(|rest| rest.split('"').next()));
        assert!(links.len() > 5 && links.iter().all(|it| it.starts_with(&root)), "{links:?}");
    }
}

#[test]
fn a_written_board_leaves_out_untracked_files() {
    let lead = project(&TestEnv::new());
    let [one, other] = ["one", "other"].map(|name| branch(&lead, name, &format!("echo > {name}")));
    one.json("check --name tests");
    for dir in [&one, &other] {
        dir.write("salaries.csv", "a private figure\n");
        dir.write("specs/merger/spec.md", "### Requirement: Buy them\nQuietly.\n");
    }
    one.sh("echo an edit >> README; echo a staged line > staged; git add staged");
    let page = written(&lead);
    for hidden in ["salaries", "private figure", "merger", "Buy them", "Quietly"] {
        assert!(!page.contains(hidden), "{hidden}");
    }
    for shown in ["an edit", "a staged line", "not committed: untracked files"] {
        assert!(page.contains(shown), "{shown}");
    }
    let (_server, url) = serve(&lead);
    assert!(get(&url, "/branch?name=one").contains("a private figure"));
}

#[test]
fn a_written_board_masks_what_git_and_older_versions_did_not() {
    let repo = TestEnv::new().repo("repo");
    let token = ["gh", "p_", &"Zq7X".repeat(9)].concat();
    repo.git("config workit.check.tests 'true --password hunter2hunter2'");
    let topic = repo.worktree(&format!("try-{token}"));
    topic.write(".gitignore", ".env\n");
    topic.write(".env", "DB_PASSWORD=correcthorse99\n");
    topic.commit(&format!("file-{token}"), "connect('app', 'correcthorse99')\n");
    let message = format!("Use {token}, correcthorse99 and PASSWORD=hunter2hunter2");
    topic.git(&format!("commit --allow-empty -m '{message}' --author '{token} <a@example.com>'"));
    let id = repo.id("add Old");
    for (kind, data) in [
        ("edited", json!({ "title": format!("{} {token}", "x".repeat(120)), "body": token })),
        ("note", json!({ "text": token })),
        ("labeled", json!({ "label": token })),
    ] {
        repo.forge_event(&id, json!({ "kind": kind, "data": data }));
    }
    let other = repo.worktree("other");
    other.commit("new", "");
    other.json("require tests");
    other.json("check --name tests -- true");
    let page = written(&repo);
    for shown in ["Use [masked], [masked] and PASSWORD=[masked]", "connect(", "true --password"] {
        assert!(page.contains(shown), "{shown}");
    }
    for secret in ["Zq7X", "correcthorse", "hunter2"] {
        assert_eq!(page.find(secret).map(|at| &page[at - 200..at]), None);
    }
}
