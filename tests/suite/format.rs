//! What the first release stored opens whole. The frozen samples in `tests` are never rewritten.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::harness::*;

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");
/// 2026-01-01T00:30Z, while the store's claim is live.
const THEN: i64 = 1_767_227_400_000;

fn frozen(name: &str) -> String {
    std::fs::read_to_string(format!("{FROZEN}/{name}")).unwrap()
}

fn back_then(format: Format) -> Dir {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    TestEnv::of(format).repo("repo").with("WORKIT_CLOCK_OFFSET_MS", THEN - now)
}

/// Takes the bundle's refs under `from` as the tasks, with plain git.
fn unbundle(repo: &Dir, from: &str) {
    repo.git(&format!("fetch -q '{FROZEN}/tasks.bundle' '{from}/*:refs/workit/tasks/*'"));
}

/// Later versions may add keys, but must keep every value.
#[track_caller]
pub fn assert_holds(actual: &Value, expected: &Value, ignored: &[&str], path: &str) {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            for (key, value) in expected.iter().filter(|(key, _)| !ignored.contains(&key.as_str()))
            {
                let found = actual.get(key).unwrap_or_else(|| panic!("{path} has no {key}"));
                assert_holds(found, value, ignored, &format!("{path}.{key}"));
            }
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (n, (found, value)) in actual.iter().zip(expected).enumerate() {
                assert_holds(found, value, ignored, &format!("{path}[{n}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

fn assert_answers(repo: &Dir, ignored: &[&str]) {
    assert_gives(repo, &frozen("answers.jsonl"), ignored);
}

fn assert_gives(repo: &Dir, answers: &str, ignored: &[&str]) {
    for line in answers.lines() {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let command = text(&recorded["command"]);
        let answer = repo.run(&format!("{command} --json")).json();
        assert_holds(&answer, &recorded["answer"], ignored, &command);
    }
}

#[test]
fn the_frozen_store_has_every_kind_and_a_merge() {
    let lines: Vec<Value> =
        frozen("export.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let events: Vec<_> =
        lines.iter().map(|line| &line["event"]).filter(|event| event.is_object()).collect();
    assert_eq!(set(events.iter().map(|event| text(&event["kind"]))).len(), 28);
    assert!(events.len() < lines.len() && events.iter().any(|event| event.get("data").is_none()));
}

#[test]
fn the_frozen_store_reads_as_it_did() {
    for format in storages() {
        let repo = back_then(format);
        unbundle(&repo, "refs/workit/tasks");
        assert_answers(&repo, &[]);
        assert_eq!(repo.json("doctor")["problems"], json!([]));
        let lines =
            |text: &str| Value::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
        assert_holds(
            &lines(&repo.run("export").ok()),
            &lines(&frozen("export.jsonl")),
            &[],
            "export",
        );
        assert_eq!(repo.task("note 'Written later'")["progress"]["summary"], "Written later");
    }
}

#[test]
fn the_frozen_store_arrives_whole_by_fetch_and_by_import() {
    let fetched = back_then(SHA1);
    fetched.json(&format!("fetch '{FROZEN}/tasks.bundle'"));
    assert_answers(&fetched, &[]);

    for (format, ignored) in
        [(SHA1, &[][..]), (SHA256, &["revision", "commit", "freshness", "stale", "unmet"])]
    {
        let imported = back_then(format);
        imported.json(&format!("import events '{FROZEN}/export.jsonl'"));
        assert_answers(&imported, ignored);
    }
}

/// Clones on different versions converge only if they merge and erase to the same bytes.
#[test]
fn its_diverged_sides_join_to_the_frozen_commits() {
    let [joined, ours, theirs] =
        ["refs/workit/tasks", "refs/sides/ours", "refs/sides/theirs"].map(|from| {
            let repo = back_then(SHA1);
            unbundle(&repo, from);
            repo
        });
    assert!(ours.tips() != joined.tips() && theirs.tips() != joined.tips());
    ours.json(&format!("fetch {}", theirs.path.display()));
    assert_eq!(ours.tips(), joined.tips());
}

/// `tests/archive-1` has 70 tasks, archived in two runs. One has two entries, and one a ref beside its entry.
#[test]
fn the_frozen_archive_reads_as_it_did() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/archive-1");
    let expected = std::fs::read_to_string(format!("{sample}/tasks.txt")).unwrap();
    for (format, line) in storages().into_iter().cycle().zip([
        format!("fetch -q '{sample}/tasks.bundle' 'refs/workit/*:refs/workit/*'"),
        format!("workit fetch '{sample}/tasks.bundle'"),
    ]) {
        let repo = back_then(format);
        repo.git(&line);
        let tasks = items(&repo.json("list --all --limit 0")["tasks"]);
        let line =
            |task: &Value| ["id", "revision", "status"].map(|key| text(&task[key])).join(" ");
        assert_eq!(set(tasks.iter().map(line)), set(expected.lines()));
        assert_eq!(repo.json("doctor")["problems"], json!([]));
    }
}

/// `tests/landing-1` has the kinds that version 0.2.0 added, and its new keys in the older ones.
#[test]
fn the_frozen_landing_reads_as_it_did() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/landing-1");
    let read = |name| std::fs::read_to_string(format!("{sample}/{name}")).unwrap();
    let export = read("export.jsonl");
    for kind in ["planned", "approved", "approval_revoked", "submitted", "landed", "undone"] {
        assert!(export.contains(&format!(r#""kind":"{kind}""#)), "{kind}");
    }
    for line in [
        format!("fetch -q '{sample}/tasks.bundle' 'refs/workit/*:refs/workit/*'"),
        format!("workit fetch '{sample}/tasks.bundle'"),
        format!("workit import events '{sample}/export.jsonl'"),
    ] {
        let repo = back_then(SHA1);
        repo.git(&line);
        assert_gives(&repo, &read("answers.jsonl"), &[]);
        assert_eq!(repo.run("export").ok(), export.trim_end());
        assert_eq!(repo.json("doctor")["problems"], json!([]));
    }
}
