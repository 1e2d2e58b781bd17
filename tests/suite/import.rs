//! The four importers, and export.

use serde_json::{Value, json};

use crate::harness::*;

fn counts(report: &Value) -> [u64; 3] {
    ["imported", "updated", "unchanged"].map(|key| report[key].as_u64().unwrap())
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn with(mut record: Value, changes: Value) -> Value {
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

pub fn bead(id: &str, changes: Value) -> Value {
    let times = json!({ "created_at": "2026-01-01T02:00:00.123456789+02:00", "updated_at": "2026-01-02T00:00:00Z" });
    with(
        with(
            times,
            json!({ "id": id, "title": format!("Title of {id}"), "status": "open", "priority": 2 }),
        ),
        changes,
    )
}

fn comment(text: &str, day: u8) -> Value {
    json!({ "id": day, "author": "reviewer", "text": text, "created_at": format!("2026-01-0{day}T00:00:00Z") })
}

fn import(repo: &Dir, system: &str, records: &[Value]) -> [u64; 3] {
    counts(&repo.pipe(&format!("import {system} -"), lines(records).as_bytes()))
}

fn beads() -> Vec<Value> {
    let link =
        |to: &str, kind: &str| json!({ "issue_id": "p-1.lock", "depends_on_id": to, "type": kind });
    let links = [
        link("p-2", "blocks"),
        link("p-3", "parent-child"),
        link("p-4", "related"),
        link("never", "blocks"),
    ];
    vec![
        bead(
            "p-1.lock",
            json!({ "description": "Café", "design": "Plan", "priority": 0, "labels": ["ui"], "created_by": "maker",
                                 "dependencies": links, "comments": [comment("Looks odd", 2)], "estimate": "unplaced" }),
        ),
        bead("p-2", json!({ "status": "in_progress", "labels": null })),
        bead("p-3", json!({ "status": "deferred" })),
        bead(
            "p-4",
            json!({ "status": "closed", "closed_at": "2026-01-01T12:00:00Z", "close_reason": "Shipped" }),
        ),
    ]
}

#[test]
fn beads_keep_their_text_times_authors_and_links() {
    let repo = TestEnv::new().repo("repo");
    repo.write(".beads/issues.jsonl", lines(&beads()));
    assert_eq!(counts(&repo.idles("import beads . --dry-run")), [4, 0, 0]);
    assert!(
        repo.json("import beads .")["warnings"][0].as_str().unwrap().contains("issues.jsonl:1")
    );
    assert_eq!(counts(&repo.idles("import beads .beads/issues.jsonl")), [0, 0, 4]);
    let task = repo.task("show p-1.lock");
    assert_eq!(
        (&task["body"], &task["priority"], &task["labels"]),
        (&json!("Café\n\n## Design\n\nPlan"), &json!(0), &json!(["ui"]))
    );
    assert_eq!(
        (&task["needs"], &task["parent"]),
        (&json!([repo.id("show p-2")]), &json!(repo.id("show p-3")))
    );
    assert_eq!(
        (&task["created_at"], &task["updated_at"]),
        (&json!("2026-01-01T00:00:00.123Z"), &json!("2026-01-02T00:00:00.000Z"))
    );
    assert_eq!(task["origin"], json!({ "system": "beads", "id": "p-1.lock" }));
    let events = repo.events("p-1.lock");
    assert_eq!(
        [&events[0], &events[1]].map(|event| text(&event["actor"]["name"])),
        ["maker", "reviewer"]
    );
    assert!(
        repo.git(&format!("show refs/workit/tasks/{}:source.json", text(&task["id"])))
            .contains("unplaced")
    );
    assert_eq!(
        ["p-2", "p-3", "p-4"].map(|id| text(&repo.task(&format!("show {id}"))["status"])),
        ["active", "paused", "closed"]
    );
    assert_eq!(repo.task("show p-4")["closure"]["at"], "2026-01-01T12:00:00.000Z");
    repo.fsck();
}

#[test]
fn a_newer_file_adds_what_changed_and_an_older_one_undoes_nothing() {
    let (_, a, b) = TestEnv::new().team();
    let old = [bead("p-1", json!({ "labels": ["stale"], "comments": [comment("first", 2)] }))];
    let changes = json!({ "updated_at": "2026-01-04T00:00:00Z", "title": "New", "priority": 1, "status": "closed", "comments": [comment("first", 2), comment("second", 3)] });
    let new = [bead("p-1", changes)];
    import(&a, "beads", &old);
    a.json("edit p-1 --title 'Edited today'");
    assert_eq!(
        [import(&a, "beads", &new), import(&a, "beads", &old), import(&a, "beads", &new)],
        [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    );
    import(&b, "beads", &new);
    assert_eq!(import(&b, "beads", &old), [0, 0, 1]);
    sync_each([&a, &b, &a]);
    let task = b.task("show p-1");
    assert_eq!(
        (&task["title"], &task["priority"], &task["labels"], &task["status"]),
        (&json!("Edited today"), &json!(1), &json!([]), &json!("closed"))
    );
    assert_eq!((b.notes("p-1"), a.tips()), (vec!["first".into(), "second".into()], b.tips()));
}

#[test]
fn two_machines_get_the_same_commits_and_a_cut_import_is_finished() {
    let (_, a, b) = TestEnv::new().team();
    let many: Vec<_> = (0..60).map(|n| bead(&format!("p-{n}"), json!({}))).collect();
    import(&a, "beads", &many);
    assert_eq!(
        a.sh(
            "ls .git/objects/pack/*.pack | wc -l; find .git/objects/?? -type f 2>/dev/null | wc -l"
        )
        .replace(' ', ""),
        "2\n0"
    );
    import(&b.later(500), "beads", &many);
    b.sh("git for-each-ref --count=25 --format='delete %(refname)' refs/workit | git update-ref --stdin");
    assert_eq!(import(&b, "beads", &many), [25, 0, 35]);
    assert_eq!(a.tips(), b.tips());
}

#[test]
fn an_import_brings_back_nothing_that_was_erased() {
    let repo = TestEnv::new().repo("repo");
    let version = |day: u8| {
        let changes = json!({ "updated_at": format!("2026-01-0{day}T00:00:00Z"), "description": "secret body", "owner": "secret owner", "comments": [comment("secret note", 2)] });
        [bead("kept", changes), bead("doomed", json!({ "title": "secret title" }))]
    };
    import(&repo, "beads", &version(2));
    let export = repo.run("export").ok();
    repo.json("delete doomed --yes");
    for event in repo
        .events("kept")
        .iter()
        .filter(|event| event["data"].to_string().contains("secret") || event["kind"] == "imported")
    {
        repo.json(&format!("redact {} --yes", text(&event["id"])));
    }
    repo.git("gc -q --prune=now");
    assert_eq!(
        [import(&repo, "beads", &version(2)), import(&repo, "beads", &version(5))],
        [[0, 0, 2], [0, 1, 1]]
    );
    assert_eq!(counts(&repo.pipe("import events -", export.as_bytes())), [0, 0, 2]);
    assert!(!repo.holds("secret"));
}

#[test]
fn files_as_people_have_them_read_like_clean_ones() {
    let repo = TestEnv::new().repo("repo");
    let clean = lines(&beads());
    import(&repo, "beads", &beads());
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", clean.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(unit)
            .collect::<Vec<_>>()
    };
    for variant in [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into(),
        format!("\u{feff}\n{}", clean.replace('\n', "\n \n")).into(),
        clean.trim_end().into(),
        clean.replace("2026-01-02T00:00:00Z", "2026-01-01T19:00:00-05:00").into(),
        format!("# exported\n{}", clean.replace("+02:00", "+0200")).into(),
        serde_json::to_vec_pretty(&beads()).unwrap(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(
            counts(&repo.pipe("import beads -", &variant)),
            [0, 0, 4],
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
    repo.pipe("import beads -", br#"{"id":"cut","title":"half \ud83d and \\ud83d \ud83d\ude00"}"#);
    assert_eq!(repo.task("show cut")["title"], "half \u{fffd} and \\ud83d 😀");
    import(
        &repo,
        "beads",
        &[bead("long", json!({ "title": "t".repeat(1500), "description": "d".repeat(2 << 20) }))],
    );
    assert!(
        repo.git(&format!("show refs/workit/tasks/{}:source.json", repo.id("show long"))).len()
            > 2 << 20
    );
}

#[test]
fn a_bad_record_is_named_before_anything_is_written() {
    let repo = TestEnv::new().repo("repo");
    let good = lines(&[bead("good", json!({}))]);
    for (bad, reason) in [
        ("<<<<<<< HEAD", "conflict marker"),
        ("{\"id\":\"x\"", "EOF"),
        ("{\"id\":\"x\"}", "title"),
        (r#"{"id":"x","title":"t","priority":9}"#, "priority"),
    ] {
        repo.write("in.jsonl", format!("{good}\n{bad}\n"));
        let message = repo.refuses("import beads in.jsonl", 2, "invalid_input");
        assert!(message.starts_with("in.jsonl:3: ") && message.contains(reason), "{message}");
    }
    let report = repo.json("import beads in.jsonl --skip-invalid");
    assert_eq!((counts(&report), &report["skipped"]), ([1, 0, 0], &json!(1)));
    repo.write("in.jsonl", "{\"schemaVersion\":11,\"v\":2}");
    assert!(
        repo.refuses("import taskchef in.jsonl --skip-invalid", 1, "upgrade_required")
            .contains("taskchef schema 11")
    );
    repo.refuses("import events in.jsonl", 1, "upgrade_required");
    repo.refuses("import beads nonesuch", 2, "invalid_input");
}

pub fn chef(id: &str, changes: Value) -> Value {
    let instruction = format!(
        "Do the thing.\n\nUse $taskchef-executor to execute and report this assignment.\n<!-- taskchef_id={id} -->"
    );
    let record = json!({ "schemaVersion": 10, "id": id, "project": { "name": "app", "path": "/app" }, "title": id, "instruction": instruction, "threadId": "thread",
                         "createdAt": "2026-01-01T00:00:00.000Z", "updatedAt": "2026-01-03T00:00:00.000Z", "status": "working", "summary": null, "turnId": null });
    with(record, changes)
}

#[test]
fn taskchef_turns_arrive_from_every_schema() {
    let repo = TestEnv::new().repo("repo");
    let result = |status: &str, id: &str| json!({ "status": status, "summary": status, "turnId": id, "updatedAt": "2026-01-02T00:00:00.000Z" });
    let fallback = "FA110000-0000-4000-8000-000000000000";
    let turns = json!([
        { "turnRef": "n1", "turnId": "n1", "requestSummary": "first", "startedAt": "2026-01-01T00:00:00.000Z", "result": result("interrupted", "n1") },
        { "turnRef": fallback, "turnId": null, "startedAt": "2026-01-02T00:00:00.000Z", "result": result("completed", "") },
    ]);
    let failure =
        json!({ "schemaVersion": 4, "threadId": null, "status": "failed", "summary": "no thread" });
    let records = [
        chef("v4", failure.clone()),
        chef(
            "v5",
            json!({ "schemaVersion": 5, "turnId": "n2", "lastResult": result("needs_input", "n1") }),
        ),
        chef(
            "v6",
            json!({ "schemaVersion": 6, "turnId": "n1", "results": [result("failed", "n1")] }),
        ),
        chef(
            "a..b",
            json!({ "status": "completed", "summary": "done", "turns": turns, "project": { "name": "other", "path": "/other" } }),
        ),
    ];
    repo.write("tasks.jsonl", lines(&records));
    repo.refuses("import taskchef . --project nonesuch", 2, "invalid_input");
    assert_eq!(
        [
            counts(&repo.json("import taskchef . --project /other")),
            counts(&repo.json("import taskchef ."))
        ],
        [[1, 0, 0], [3, 0, 1]]
    );
    let results = |id: &str| {
        items(&repo.task(&format!("show {id}"))["turns"])
            .iter()
            .map(|turn| turn["result"]["status"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        ["v4", "v5", "v6", "a..b"].map(results),
        [
            json!(["failed"]),
            json!(["needs_input", null]),
            json!(["failed", null]),
            json!(["interrupted", "completed"])
        ]
    );
    let task = repo.task("show a..b");
    assert_eq!(
        (column(&task["turns"], "ref"), &task["body"], &task["status"]),
        (vec!["n1".into(), fallback.to_lowercase()], &json!("Do the thing."), &json!("closed"))
    );

    let at = "2026-01-03T00:00:00.000Z";
    let upgraded = json!({ "schemaVersion": 10, "turns": [{ "turnRef": fallback, "startedAt": at, "result": { "status": "failed", "summary": "no thread", "updatedAt": at } }] });
    import(&repo, "taskchef", &[chef("v4", with(failure, upgraded))]);
    assert_eq!(results("v4"), json!(["failed"]));
}

const OLD: &str = "0ddba11a-0000-4000-8000-000000000001";

pub fn workit_record() -> Value {
    let entry = |n: u8, data: Value| json!({ "id": format!("e0000000-0000-4000-8000-00000000000{n}"), "recordedAt": "2090-01-01T00:00:01Z", "provenance": { "host": "cursor" }, "data": data });
    json!({
        "schemaVersion": 1, "id": OLD, "createdAt": "2090-01-01T00:00:00Z", "updatedAt": "2090-01-01T00:00:02Z", "status": "active", "closure": null,
        "intent": entry(0, json!({ "objective": "Fix login", "scope": { "paths": ["src/"] } })),
        "progress": { "summary": "Begun", "nextAction": "Test", "blockers": [{ "reason": "No server" }] },
        "candidates": [], "obsolete": 1,
        "evidence": [entry(1, json!({ "claim": "tests", "result": "passed", "summary": "ok", "exitCode": 0 }))],
        "decisions": [entry(2, json!({ "response": "approved", "binding": { "presented": "Cookie?" }, "revoked": { "at": "2090-01-01T00:00:02Z", "reason": "no" } }))],
        "findings": [entry(3, json!({ "claim": "Leak", "disposition": "open" }))],
        "workers": [entry(4, json!({ "assignment": { "role": "reviewer", "objective": "Look it over" }, "state": "running" }))],
    })
}

#[test]
fn a_workit_record_and_then_its_migrated_log() {
    let repo = TestEnv::new().repo("repo");
    repo.git("switch -qc login");
    repo.write(".workit/workspace.json", "{}");
    repo.write(&format!(".workit/tasks/{OLD}.json"), workit_record().to_string());
    assert!(repo.run("status").ok().contains("import workit"));
    assert_eq!(
        (counts(&repo.json("import workit .workit")), &repo.json("status")["unimported"]),
        ([1, 0, 0], &json!(0))
    );
    let task = repo.task(&format!("show {OLD}"));
    assert_eq!(
        (&task["title"], &task["scope"], &task["decisions"][0]["revoked"]),
        (&json!("Fix login"), &json!(["src"]), &json!(true))
    );
    assert_eq!(
        (&task["evidence"][0]["id"], &task["findings"][0]["text"]),
        (&json!("e0000000-0000-4000-8000-000000000001"), &json!("Leak"))
    );
    assert!(text(&task["body"]).contains("Look it over"));

    let line = |seq: u8, data: Value| json!({ "v": 1, "seq": seq, "at": format!("2090-01-02T00:00:0{seq}.000Z"), "type": "task.updated", "actor": null, "data": data });
    let note = |text: &str| json!({ "op": "set", "path": ["progress"], "value": { "summary": text, "nextAction": null, "blockers": [] } });
    let patches = json!([note("Last"), { "op": "push", "path": ["candidates"], "values": [{ "$blob": "ab" }, 2] }, { "op": "cut", "path": ["candidates"], "length": 1 }, { "op": "del", "path": ["obsolete"] }]);
    let log = lines(&[
        line(4, json!({ "record": workit_record() })),
        line(5, json!({ "ops": [note("Middle")], "key": { "kind": "branch", "key": "login" } })),
        line(6, json!({ "ops": patches })),
    ]);
    repo.write(
        &format!(".workit/tasks/{OLD}.json"),
        r#"{"store":{"format":"workit-store","path":"/elsewhere"}}"#,
    );
    repo.write(".git/workit/store.json", r#"{"format":"workit-store","version":3}"#);
    repo.write(
        &format!(".git/workit/tasks/{OLD}/events.jsonl"),
        format!("{log}{{\"v\":1,\"seq\":7,\"at"),
    );
    assert!(
        repo.refuses("import workit .", 2, "invalid_input").contains("events.jsonl:3: its blob")
    );
    repo.write(".git/workit/blobs/candidates/ab.json", "\"in a blob\"");
    assert_eq!(
        (counts(&repo.json("import workit .")), repo.titles("list --all").len()),
        ([0, 1, 0], 1)
    );
    assert_eq!(
        (repo.notes(""), &repo.task("show")["progress"]),
        (
            vec!["Begun".into(), "Middle".into(), "Last".into()],
            &json!({ "summary": "Last", "next": null, "blockers": [] })
        )
    );
    let kept: Value =
        serde_json::from_str(&repo.git(&format!("show refs/workit/tasks/{OLD}:source.json")))
            .unwrap();
    assert_eq!(
        (&kept["record"]["candidates"], kept["record"].get("obsolete")),
        (&json!(["in a blob"]), None)
    );
    repo.write(".git/workit/store.json", r#"{"format":"workit-store","version":4}"#);
    repo.refuses("import workit .", 1, "upgrade_required");
}

#[test]
fn an_export_comes_back_whole_under_either_hash() {
    let (_, a, b) = TestEnv::new().team();
    let id = a.id("check --name tests -- printf 'out\\377'");
    a.json("note secret");
    a.json(&format!("delete {} --yes", a.id("add doomed")));
    a.forge_event(
        &id,
        json!({ "kind": "from the future", "data": { "n": 1.50 }, "extra": [true] }),
    );
    sync_each([&a, &b]);
    a.json(&format!("redact {} --yes", text(&a.events(&id)[3]["id"])));
    b.json(&format!("edit {id} --title concurrent"));
    sync_each([&b, &a]);
    let export = a.run("export").ok();
    let logs = |repo: &Dir| {
        repo.events(&id)
            .into_iter()
            .map(|event| with(event, json!({ "commit": null })))
            .collect::<Vec<_>>()
    };
    let mut carried = export.clone();
    for format in [SHA256, SHA1] {
        let repo = TestEnv::of(format).repo("repo");
        assert_eq!(
            [(); 2].map(|()| counts(&repo.pipe("import events -", carried.as_bytes()))),
            [[2, 0, 0], [0, 0, 2]]
        );
        assert_eq!(logs(&repo), logs(&a));
        repo.json(&format!("evidence show {} --out ../kept", text(&logs(&a)[2]["id"])));
        assert_eq!(std::fs::read(repo.path.join("../kept")).unwrap(), b"out\xff");
        repo.fsck();
        carried = repo.run("export").ok();
    }
    let order = |export: &str| set(export.lines().filter(|line| !line.contains("\"event\":null")));
    assert_eq!(order(&carried), order(&export));
}

/// Stores that the other tools wrote, each beside that tool's own reading of it.
#[test]
fn samples_read_as_their_own_tools_read_them() {
    let Some(samples) = std::env::var_os("WORKIT_TEST_SAMPLES").map(std::path::PathBuf::from)
    else {
        // They are kept outside the repository, so no machine can be required to have them.
        return announce("skipped the samples: WORKIT_TEST_SAMPLES is not set");
    };
    let expected = |path: &str| {
        items(&serde_json::from_slice(&std::fs::read(samples.join(path)).unwrap()).unwrap())
    };
    for name in ["tasks-v10", "tasks-v4-v9"] {
        let repo = TestEnv::new().repo("repo");
        let theirs = expected(&format!("taskchef/{name}.expected.json"));
        assert_eq!(
            counts(
                &repo.json(&format!("import taskchef {}/taskchef/{name}.jsonl", samples.display()))
            )[0],
            theirs.len() as u64
        );
        for record in theirs {
            let task = repo.task(&format!("show {}", text(&record["id"])));
            assert_eq!(
                (&task["title"], task["status"] == "closed", items(&task["turns"]).len()),
                (&record["title"], record["status"] == "completed", items(&record["turns"]).len())
            );
            assert!(!text(&task["body"]).to_lowercase().contains("taskchef"), "{task}");
            for (ours, turn) in items(&task["turns"]).iter().zip(items(&record["turns"])) {
                assert!(turn["turnRef"].is_null() || turn["turnRef"] == ours["ref"], "{ours}");
                let said = [
                    &ours["native_id"],
                    &ours["request"],
                    &ours["started_at"],
                    &ours["result"]["status"],
                    &ours["result"]["summary"],
                    &ours["result"]["at"],
                ];
                assert_eq!(
                    said,
                    [
                        &turn["turnId"],
                        &turn["requestSummary"],
                        &turn["startedAt"],
                        &turn["result"]["status"],
                        &turn["result"]["summary"],
                        &turn["result"]["updatedAt"]
                    ]
                );
            }
        }
    }
    for (name, folder) in [("v2", "dot-workit"), ("v3-dir", "dot-workit"), ("v3-git", "store")] {
        let repo = TestEnv::new().repo("repo");
        let (theirs, line) = (
            expected(&format!("workit/{name}/expected.json")),
            format!("import workit {}/workit/{name}/{folder}", samples.display()),
        );
        assert_eq!(
            [counts(&repo.json(&line))[0], counts(&repo.idles(&line))[2]],
            [theirs.len() as u64; 2]
        );
        for entry in theirs {
            let record = entry.get("record").unwrap_or(&entry);
            let task = repo.task(&format!("show {} --full", text(&record["id"])));
            assert_eq!(
                (&task["status"], &task["branch"], &task["progress"]["next"]),
                (&record["status"], &entry["key"]["branch"], &record["progress"]["nextAction"])
            );
            assert_eq!(
                task["progress"]["summary"].as_str().unwrap_or_default(),
                record["progress"]["summary"]
            );
            assert_eq!(
                task["progress"]["blockers"],
                json!(column(&record["progress"]["blockers"], "reason"))
            );
            assert!(
                ["evidence", "decisions", "findings"]
                    .iter()
                    .all(|list| column(&task[list], "id") == column(&record[list], "id")),
                "{task}"
            );
            let kept =
                repo.git(&format!("show refs/workit/tasks/{}:source.json", text(&task["id"])));
            assert_eq!(&serde_json::from_str::<Value>(&kept).unwrap()["record"], record);
        }
    }
}
