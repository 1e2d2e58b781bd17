//! A token is masked in all that is typed or imported, and prose is not.

use git_workit::text::mask_tokens;

use super::*;

const TOKENS: &[&str] = &[
    "gh|p_~",
    "gl|pat-~",
    "s|k-proj-~",
    "ey|J~.~.~",
    "https://user:~@example.com/repo",
    "curl -H 'Authorization: Bearer ~'",
    "AWS_SECRET_ACCESS_KEY=~",
    "-----BEGIN RSA PRIVATE| KEY-----\n~\n~\n-----END RSA PRIVATE| KEY-----",
];

const PROSE: &[&str] = &[
    "password: required",
    "password: rotated yesterday",
    "the token = next_token()",
    "The secret: patience, and --password prompts",
    "Authorization: handled by the gateway",
    "token: 550e8400-e29b-41d4-a716-446655440000",
    "api_key: ApplicationSettingsProvider",
    "Merge sk-1234-fix-the-login-page",
    "Set it to xo|xb-your-token-here",
    "postgres://user:password@localhost/app",
    "EURASIAPACIFICHEADQUARTERS",
    "git@example.com:team/repo.git and ssh://git@example.com:22/repo",
];

/// A token, and the part of it that must not be stored.
fn token(seed: u64) -> (String, String) {
    let secret = made_up(&mut Random(seed));
    (filled("gh|p_~", &secret), secret)
}

#[track_caller]
fn assert_lacks(repo: &Dir, secret: &str) {
    let all = repo.git("cat-file --batch-all-objects --batch").to_lowercase();
    assert!(all.contains("[masked]") && !leaks(all.as_bytes(), &secret.to_lowercase()));
}

#[test]
fn only_tokens_are_taken_out_of_prose() {
    let (_, secret) = token(1);
    for shape in TOKENS {
        let text = format!("It failed with {} again", filled(shape, &secret));
        let masked = mask_tokens(&text);
        assert!(!leaks(masked.as_bytes(), &secret) && masked.ends_with(" again"), "{masked}");
        assert_eq!(mask_tokens(&masked), masked);
    }
    assert_eq!(mask_tokens("db://me:tiger@db"), "db://me:[masked]@db");
    for text in PROSE.iter().chain(ORDINARY).map(|text| text.replace('|', "")) {
        assert_eq!(mask_tokens(&text), text);
    }
}

#[test]
fn a_password_in_a_url_is_masked_to_its_end() {
    for (url, password) in [
        ("postgres://app:~@db/x", "p@ss/w0rd99"),
        ("postgres://app:~@db.example:5432/x", "half/way#up"),
        ("postgres://app:~@db/x?by=me@example.com", "tiger"),
        ("https://ci:~@example.com/team/repo@v1", "tiger"),
        ("https://ci:~@registry/@scope/package", "tiger"),
    ] {
        let masked = filled(url, "[masked]");
        assert_eq!(mask_tokens(&filled(url, password)), masked);
        assert_eq!(mask_tokens(&masked), masked);
    }
}

#[test]
fn a_made_up_value_of_the_process_is_masked_in_what_is_typed() {
    let repo = TestEnv::new().repo("repo").with("DB_PASSWORD", "correcthorse99");
    let repo = repo.with("PGPASSWORD", "sunshine").with("SMTP_PASS", "Summer2024!");
    let retried = format!("note DB_PASSWORD=correcthorse99 --event-id {}", uuid::Uuid::new_v4());
    for line in [
        "start 'Replace correcthorse99' --label correcthorse99",
        "add Other --body 'It is Summer2024!'",
        &retried,
        "note Stuck --next correcthorse99 --blocker correcthorse99",
        "decide Rotate --why correcthorse99",
        "finding add 'The log has \"correcthorse99\" in it'",
    ] {
        let output = repo.run(&format!("--json {line}"));
        assert_eq!((output.code, output.stderr.matches("[masked]").count()), (0, 1), "{output:?}");
    }
    repo.idles(&retried);
    assert!(repo.holds("DB_PASSWORD=[masked]") && !repo.holds("horse") && !repo.holds("Summer"));
    assert!(repo.run("note 'A ray of sunshine'").stderr.is_empty() && repo.holds("of sunshine"));
}

#[test]
fn a_variable_changes_neither_an_id_nor_an_import() {
    let repo = TestEnv::new().repo("repo");
    let head = repo.git("rev-parse HEAD");
    let knowing = repo.with("CACHE_KEY", head.trim()).with("DB_PASSWORD", "correcthorse99");
    let task = knowing.task("evidence add --name manual --result passed --summary Seen");
    assert_eq!(task["evidence"][0]["head"], head.trim());

    let at = "2026-01-01T00:00:00Z";
    let record = json!({ "id": "bd-1", "title": "correcthorse99", "created_at": at });
    repo.write("../source", record.to_string());
    knowing.json("import beads ../source");
    assert_eq!(repo.task("show bd-1")["title"], "correcthorse99");
    repo.idles("import beads ../source");
}

#[test]
fn every_typed_text_is_masked_with_one_notice() {
    let (repo, (token, secret)) = (TestEnv::new().repo("repo"), token(2));
    let says = |line: &str| {
        let output = repo.run(&format!("--json {}", line.replace('~', &token)));
        assert_eq!((output.code, output.stderr.matches("[masked]").count()), (0, 1), "{output:?}");
        output.json()["task"].take()
    };
    for line in [
        "start 'Replace ~' --label ~",
        "add Other --body ~",
        "edit --title 'Revoke ~'",
        "edit --assignee ~",
        "note ~",
        "note Stuck --next ~",
        "note --blocker ~",
        "decide Rotate --why ~",
    ] {
        says(line);
    }
    let finding = text(&says("finding add ~")["findings"][0]["id"]);
    says(&format!("finding resolve {finding} --as dismissed --why ~"));
    assert_eq!(says("close --summary ~")["title"], "Revoke [masked]");
    assert_lacks(&repo, &secret);
    let output = repo.run("add 'password: required'");
    assert!(output.stderr.is_empty() && repo.holds("password: required"));
}

#[test]
fn a_retry_writes_nothing_and_a_branch_keeps_its_name() {
    let (repo, (token, _)) = (TestEnv::new().repo("repo"), token(3));
    repo.git("switch -qc sk-ABC-1234-x7Kq9Zw2-login-page");
    let line = format!("note {token} --event-id {}", uuid::Uuid::new_v4());
    assert_eq!(repo.task(&line)["branch"], "sk-ABC-1234-x7Kq9Zw2-login-page");
    repo.idles(&line);
}

#[test]
fn an_import_is_masked_alike_everywhere_and_only_once() {
    let (token, secret) = token(4);
    let (at, long) = ("2026-01-01T00:00:00Z", format!("{} {token}", "x".repeat(980)));
    let beads = json!({
        "id": "bd-1", "title": long, "description": token, "labels": [token], "assignee": token,
        "created_at": at, "unknown": { "deep": [format!("\"{token}\"")] },
        "comments": [{ "author": "ann", "text": token, "created_at": at }],
    });
    let github = json!([{
        "number": 1, "title": token, "body": token, "state": "OPEN", "createdAt": at,
        "url": "https://example.com/team/repo/issues/1",
    }]);
    let markdown = format!("# Plan\n\n- [ ] Revoke {token}\n  as {token} leaked\n- [ ] Tell\n");
    for (system, source) in
        [("beads", beads.to_string()), ("github", github.to_string()), ("markdown", markdown)]
    {
        let [repo, other] = [(); 2].map(|()| TestEnv::new().repo("repo"));
        let line = format!("import {system} source");
        for repo in [&repo, &other] {
            repo.write("source", &source);
            assert!(repo.run(&line).stderr.contains("stored as [masked]"), "{system}");
        }
        assert_lacks(&repo, &secret);
        repo.idles(&line);
        // A checklist has no times of its own, so only its ids are the same.
        let format = if system == "markdown" { "%(refname)" } else { "%(objectname)" };
        let refs = format!("for-each-ref --format={format} refs/workit");
        assert_eq!(repo.git(&refs), other.git(&refs));
    }
}

#[test]
fn what_an_older_version_imported_is_not_imported_again() {
    let (repo, (token, _)) = (TestEnv::new().repo("repo"), token(5));
    let record = json!({ "id": "bd-1", "title": token, "created_at": "2026-01-01T00:00:00Z" });
    repo.write("../source", record.to_string());
    repo.json("import beads ../source");
    let (id, old) = (repo.id("show bd-1"), TestEnv::new().repo("repo"));
    for event in repo.git(&format!("log --reverse --format=%b refs/workit/tasks/{id}")).lines() {
        if !event.is_empty() {
            old.forge(&id, &format!("old\n\n{}\n", event.replace("[masked]", &token)));
        }
    }
    old.write("../source", record.to_string());
    assert_eq!(old.idles("import beads ../source")["unchanged"], 1);
}

#[test]
fn stored_events_are_never_rewritten_but_an_export_is_masked_as_it_comes_in() {
    let (env, (token, secret)) = (TestEnv::new(), token(6));
    let (_, ann, bob) = env.team();
    let id = ann.id("add Old");
    let event = json!({
        "v": 1, "id": uuid::Uuid::new_v4(), "task": id, "at": "2026-01-01T00:00:00.000Z",
        "actor": { "name": "Ann" }, "kind": "note", "data": { "text": token },
    });
    ann.forge(&id, &format!("note: {}…\n\n{event}\n", &token[..20]));
    ann.forge_event(&id, json!({ "kind": "of_a_later_version", "data": { "said": [token] } }));
    let full = format!("{} db://me:pw@db", "x".repeat(986));
    ann.forge_event(&id, json!({ "kind": "edited", "data": { "title": full } }));
    ann.json(&format!("note Later -t {id}"));
    sync_each([&ann, &bob]);
    assert_eq!(bob.tips(), ann.tips());

    ann.write("../export", ann.run("export").ok());
    assert_eq!(bob.idles("import events ../export")["unchanged"], 1);
    let fresh = env.repo("fresh");
    assert_eq!(items(&fresh.json("import events ../export")["warnings"]).len(), 3);
    assert_lacks(&fresh, &secret);
    assert_eq!(fresh.notes(&id), ["[masked]", "Later"]);
    assert_eq!(text(&fresh.task(&format!("show {id}"))["title"]).chars().count(), 1000);
    fresh.idles("import events ../export");

    // Where the two copies meet, each event still counts once.
    ann.write("../export", fresh.run("export").ok());
    bob.json("import events ../export");
    assert_eq!(bob.notes(&id).len(), 2);
}
