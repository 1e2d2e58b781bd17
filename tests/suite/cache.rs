//! No state of our local files changes an answer.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

fn answers(repo: &Dir) -> Vec<Value> {
    ["status", "list --all", "list -n 0", "ready", "search walrus", "log"]
        .iter()
        .map(|line| repo.json(line))
        .collect()
}

fn uncached(repo: &Dir) -> Vec<Value> {
    repo.sh("rm -rf ../copy && cp -r . ../copy && rm -r ../copy/.git/workit/cache");
    answers(&repo.at("../copy"))
}

fn store(env: &TestEnv) -> (Dir, String) {
    let repo = env.repo("repo");
    let first = repo.id("add 'first walrus' --label a");
    repo.json(&format!("add second --needs {first}"));
    repo.json("note 'a walrus'");
    (repo, first)
}

#[test]
fn any_damage_to_any_local_file() {
    let (repo, _) = store(&TestEnv::new());
    let expected = answers(&repo);
    let damages: [fn(&str); 5] = [
        |path| fs::write(path, "").unwrap(),
        |path| fs::File::options().write(true).open(path).unwrap().set_len(10).unwrap(),
        |path| fs::remove_file(path).and_then(|()| fs::create_dir(path)).unwrap(),
        // A change that SQLite itself could never notice.
        |path| {
            fs::write(
                path,
                regex::bytes::Regex::new("first")
                    .unwrap()
                    .replace_all(&fs::read(path).unwrap(), b"wrong"),
            )
            .unwrap()
        },
        |path| fs::remove_file(path).unwrap(),
    ];
    for damage in damages {
        repo.sh("find $PWD/.git/workit -type f").lines().for_each(damage);
        assert_eq!(answers(&repo), expected);
    }
    repo.sh("rm -r .git/workit && echo 'in the way' > .git/workit");
    assert_eq!(answers(&repo), expected);
    assert_eq!(repo.task("note still")["progress"]["summary"], "still");
}

#[test]
fn refs_that_plain_git_moves() {
    for format in storages() {
        let (repo, first) = store(&TestEnv::of(format));
        let name = format!("refs/workit/tasks/{first}");
        let closed = text(&repo.task(&format!("close {first}"))["revision"]);
        let pack = "git pack-refs --all";
        for (step, ready) in [
            (format!("git update-ref {name} {closed}^"), json!(["first walrus"])),
            (format!("git update-ref {name} {closed}; {pack}"), json!(["second"])),
            (format!("git update-ref {name} {closed}^; {pack}"), json!(["first walrus"])),
            (format!("git update-ref -d {name}"), json!([])),
            (format!("git update-ref {name} {closed}"), json!(["second"])),
        ] {
            repo.sh(&step);
            assert_eq!(
                (json!(repo.titles("ready")), answers(&repo)),
                (ready, uncached(&repo)),
                "{step}"
            );
        }
    }
}

#[test]
fn a_stamp_that_has_come_to_be_trusted_still_notices() {
    let (repo, first) = store(&TestEnv::new());
    repo.git("pack-refs --all");
    repo.json("note loose");
    std::thread::sleep(std::time::Duration::from_millis(2100));
    answers(&repo);
    repo.git(&format!("update-ref -d refs/workit/tasks/{first}"));
    assert_eq!(repo.titles("list"), ["main", "second"]);
    let duplicate = repo.events("").last().unwrap()["id"].clone();
    repo.forge_event(
        &repo.id("show"),
        json!({ "id": duplicate, "kind": "note", "data": { "text": "met twice" } }),
    );
    assert_eq!(
        (repo.task("show")["progress"]["summary"].take(), answers(&repo)),
        (json!("loose"), uncached(&repo))
    );
}

#[test]
fn a_symbolic_ref_moves_with_its_target() {
    let formats = storages();
    race(formats.len(), |n| {
        let (repo, first) = store(&TestEnv::of(formats[n]));
        let name = format!("refs/workit/tasks/{first}");
        repo.json(&format!("close {first}"));
        repo.sh(&format!("git update-ref refs/kept {name} && git symbolic-ref {name} refs/kept"));
        // So that it lies in a large table, or in a folder whose stamp is trusted.
        repo.sh("seq 200 | sed 's,.*,create refs/tags/& HEAD,' | git update-ref --stdin");
        repo.sh("git pack-refs --all && sleep 2.1");
        assert_eq!(repo.titles("ready"), ["second"]);
        repo.git("update-ref refs/kept refs/kept^");
        assert_eq!(repo.titles("ready"), ["first walrus"]);
    });
}

const INDEX: &str = ".git/workit/cache/tasks.sqlite";

/// Runs a command, and counts how often it indexed every task, in the file or in memory.
fn builds(repo: &Dir, line: &str) -> usize {
    let output = repo.with("WORKIT_LOG", "info").run(line);
    assert_eq!(output.code, 0, "{output:#?}");
    ["building the index", "indexing in memory"]
        .map(|sign| output.stderr.matches(sign).count())
        .iter()
        .sum()
}

fn update_lock(repo: &Dir) -> fs::File {
    let lock =
        fs::File::options().append(true).open(repo.path.join(format!("{INDEX}-lock"))).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
fn readers_do_not_wait_for_a_writer_that_is_stuck() {
    let (repo, first) = store(&TestEnv::new());
    repo.forge_event(&first, json!({ "kind": "edited", "data": { "title": "changed" } }));
    // All that a writer holds half way through a checkpoint of the index.
    let writers = fs::File::open(repo.path.join(".git")).unwrap();
    writers.lock().unwrap();
    let lock = update_lock(&repo);
    let index = fs::File::open(repo.path.join(INDEX)).unwrap();
    index.lock().unwrap();

    let mut writer = repo.spawn("note queued");
    race(3, |n| {
        let mut reader = repo.spawn(["--json list", "--json ready", "--json search changed"][n]);
        wait_until("the reader ends", || reader.try_wait().unwrap().is_some());
        let titles = column(&Output::of(reader, "a reader").json()["tasks"], "title");
        assert!(titles.contains(&"changed".into()), "{titles:?}");
    });
    assert!(writer.try_wait().unwrap().is_none(), "the locks kept nobody out");
    drop((index, lock, writers));
    Output::of(writer, "the writer").ok();
}

#[test]
fn cold_readers_build_the_index_once() {
    let repo = TestEnv::new().repo("repo");
    let issues = (0..1500).map(|n| format!(r#"{{"id":"bd-{n}","title":"Task {n}"}}"#));
    repo.pipe("import beads -", issues.collect::<Vec<_>>().join("\n").as_bytes());
    repo.sh("rm -rf .git/workit/cache");
    assert_eq!(race(8, |_| builds(&repo, "list")).iter().sum::<usize>(), 1);
}

#[test]
fn the_index_outlasts_writes_checkpoints_and_a_copy() {
    let (repo, _) = store(&TestEnv::new());
    let size = || repo.path.join(INDEX).metadata().unwrap().len();
    let before = size();
    for n in 0..12 {
        assert_eq!(builds(&repo, &format!("decide {n}{}", "x".repeat(20_000))), 0);
    }
    assert!(size() > before, "there was no checkpoint");
    // It depends on nothing that a restart of the machine, or a restored CI cache, would change.
    repo.sh("cp -a . ../restored");
    assert_eq!(builds(&repo.at("../restored"), "status"), 0);
    assert_eq!(answers(&repo), uncached(&repo));
}

#[test]
fn a_log_that_is_lost_or_cut_short_changes_no_answer() {
    let (repo, first) = store(&TestEnv::new());
    for (n, damage) in [
        "rm $0-wal",
        "dd if=/dev/null of=$0-wal bs=1 seek=$(($(wc -c < $0-wal) - 5000)) 2>&1",
        "rewrite s/walrus/narwal/g $0-wal",
        "touch -t 200101010000 $0-checkpoint; rewrite s/second/SECOND/g $0",
    ]
    .iter()
    .enumerate()
    {
        repo.json(&format!("edit {first} --title 'walrus {n}'"));
        repo.sh(&damage.replace("$0", INDEX));
        assert_eq!(answers(&repo), uncached(&repo), "{damage}");
    }
}

#[test]
fn damage_during_a_check_loses_neither_its_evidence_nor_an_answer() {
    let (repo, _) = store(&TestEnv::new());
    for damage in [
        format!(
            "sed s/first/wrong/g {INDEX}-wal > ../log; cat ../log > {INDEX}-wal; git workit list > ../seen"
        ),
        "for file in .git/workit/cache/*; do : > $file; done; git workit list > ../seen".into(),
    ] {
        assert_eq!(
            repo.task(&format!("check --name c -- sh -c '{damage}'"))["evidence"][0]["result"],
            "passed"
        );
        assert!(repo.read("../seen").contains("first walrus"));
        assert_eq!(set(repo.titles("list")), set(["first walrus", "second", "main"]));
    }
}

#[test]
fn a_reader_that_is_stuck_holds_up_no_writer() {
    let (repo, _) = store(&TestEnv::new());
    let reader = fs::File::open(repo.path.join(INDEX)).unwrap();
    reader.lock_shared().unwrap();
    let before = fs::read(repo.path.join(INDEX)).unwrap();
    for n in 0..4 {
        assert_eq!(builds(&repo, &format!("decide {n}{}", "x".repeat(100_000))), 0);
    }
    assert!(fs::read(repo.path.join(INDEX)).unwrap() == before, "a checkpoint ran under a reader");
    assert_eq!(answers(&repo), uncached(&repo));
}

#[test]
fn a_build_that_outlasts_a_hook_is_finished() {
    use std::io::Write as _;

    let (repo, _) = store(&TestEnv::new());
    repo.sh(&format!("rm {INDEX}"));
    // The hook waits for a builder that is at work, and that dies once the hook has given up.
    let mut lock = update_lock(&repo);
    let mut hook = repo.spawn("hook session-start");
    wait_until("the hook gives up", || {
        lock.write_all(b".").unwrap();
        hook.try_wait().unwrap().is_some()
    });
    assert_eq!((Output::of(hook, "the hook").ok(), repo.has(INDEX)), (String::new(), false));
    drop(lock);
    wait_until("the index is built", || repo.has(INDEX));
    assert_eq!(builds(&repo, "status"), 0);
}

#[test]
fn events_that_wait_for_the_index_are_recorded_once_and_in_order() {
    use std::io::Write as _;

    let repo = TestEnv::new().repo("repo");
    let task = repo.id("start work");
    let hook = |event: &str, mut input: Value| {
        input["session_id"] = "s".into();
        repo.feed(&format!("hook {event}"), input.to_string().as_bytes()).ok()
    };
    hook("session-start", json!({}));
    repo.json("finding add 'It leaks'");
    repo.sh(&format!("rm {INDEX}"));
    let mut lock = update_lock(&repo);
    std::thread::scope(|scope| {
        let host = scope.spawn(|| {
            // More than a pipe holds.
            let long = format!("First\n{}", "words ".repeat(20_000));
            hook("prompt", json!({ "prompt": long }))
                + &hook("stop", json!({ "last_assistant_message": "One" }))
                + &hook("prompt", json!({ "prompt": "Second" }))
        });
        wait_until("the hooks give up", || {
            lock.write_all(b".").unwrap();
            host.is_finished()
        });
        assert_eq!((host.join().unwrap(), repo.has(INDEX)), (String::new(), false));
    });
    drop(lock);
    // This one comes in time, and must not overtake them.
    hook("stop", json!({ "last_assistant_message": "Two" }));
    let said = || -> Vec<_> {
        let data = repo.events(&task).into_iter().map(|mut event| event["data"].take());
        data.filter_map(|it| Some(it["request"].as_str().or(it["summary"].as_str())?.to_owned()))
            .collect()
    };
    wait_until("the line is empty", || repo.sh("ls .git/workit/sessions").lines().count() == 1);
    assert_eq!(said(), ["First", "One", "Second", "Two"]);
    assert!(hook("prompt", json!({ "prompt": "Third" })).contains("It leaks"));
}

#[test]
fn two_users_share_one_index() {
    let env = TestEnv::new();
    if env.root().sh("id -u") != "0" {
        return;
    }
    env.root().sh(&format!("chmod a+rx . && cp {BINARY} workit && git init -q --shared=0666 repo && git config --global safe.directory '*'"));
    let repo = env.root().at("repo").with("WORKIT_LOG", "info");
    let run = |user: u32, line: &str| {
        let line = format!("--reuid={user} --regid={user} --clear-groups ../workit {line}");
        let output = repo.exec("setpriv", &line, b"");
        assert_eq!(output.code, 0, "{output:#?}");
        output.stderr
    };
    assert!(run(1001, "add first").contains("building the index"));
    for (user, line) in [(1002, "add second"), (1001, "search second"), (1002, "list")] {
        assert_eq!(run(user, line), "", "{line}");
    }

    // Files that only root may write cost one build, and not one for each command.
    repo.sh("chown root .git/workit/cache/* && chmod 644 .git/workit/cache/*");
    assert!(run(1001, "add third").contains("building the index"));
    assert_eq!(run(1001, "add fourth"), "");
}

#[test]
fn in_a_sandbox_reads_work_and_writes_say_why_not() {
    for format in storages() {
        let (repo, first) = store(&TestEnv::of(format));
        repo.commit("specs/a/spec.md", "---\ncode: README\n---\n");
        repo.json(&format!("check --name tests -t {first} -- true"));
        repo.write("specs/a/spec.md", "dirty");
        repo.forge_event(&first, json!({ "kind": "edited", "data": { "title": "changed" } }));
        repo.sh("chmod -R a-w .git");
        let run = |line: &str| {
            repo.with("HOME", "/nonexistent").run_unprivileged(&format!("--json {line}"))
        };
        assert!(
            run("search changed").ok().contains(&first)
                && run(&format!("show {first}")).ok().contains("stale")
        );
        for line in ["status", "review", "drift", "doctor"] {
            run(line).ok();
        }
        for line in ["note hello", "add title", "check --name tests -- true", "gc"] {
            run(line).error(5, "read_only");
        }
        repo.sh("chmod -R u+w .git");
    }
}

#[test]
fn doctor_finds_damage_that_keeps_the_files_time() {
    // The first is in the task's snapshot, and the second only in its ready JSON.
    for (right, wrong) in
        [(r#""started":false"#, r#""started":true "#), (r#""status":"open""#, r#""status":"shut""#)]
    {
        let (repo, _) = store(&TestEnv::new());
        // Built anew, so that the rows are in the file itself and not in its log.
        repo.sh("rm -r .git/workit/cache && git workit search walrus");
        let expected = answers(&repo);
        let path = repo.path.join(INDEX);
        let (time, bytes) =
            (path.metadata().unwrap().modified().unwrap(), fs::read(&path).unwrap());
        let pattern = regex::bytes::Regex::new(right).unwrap();
        fs::write(&path, pattern.replace_all(&bytes, wrong.as_bytes())).unwrap();
        fs::File::open(&path).unwrap().set_modified(time).unwrap();
        assert_eq!(
            set(column(&repo.json("doctor --fix")["fixed"], "kind")),
            set(["cache"]),
            "{wrong}"
        );
        assert_eq!(answers(&repo), expected);
    }
}

#[test]
fn a_log_that_was_out_of_reach_during_one_search_is_in_the_next() {
    let (repo, first) = store(&TestEnv::new());
    let tip = repo.git(&format!("rev-parse refs/workit/tasks/{first}"));
    let object = format!(".git/objects/{}/{}", &tip[..2], &tip[2..]);
    repo.sh(&format!("mv {object} ../aside && git workit search walrus && mv ../aside {object}"));
    assert_eq!(repo.json("search walrus")["total"], 2);
}
