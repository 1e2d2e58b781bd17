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

#[test]
fn readers_do_not_wait_for_a_writer_that_is_stuck() {
    let (repo, first) = store(&TestEnv::new());
    repo.forge_event(&first, json!({ "kind": "edited", "data": { "title": "changed" } }));
    let expected = uncached(&repo);
    let [writers, index] = [".git", ".git/workit/cache/index.sqlite"]
        .map(|path| fs::File::open(repo.path.join(path)).unwrap());
    writers.lock().unwrap();
    index.lock_shared().unwrap();
    assert_eq!(answers(&repo), expected);
    index.lock().unwrap();
    assert_eq!(answers(&repo), expected);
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
        // Root may write anywhere, unless it gives that up.
        let (program, prefix) = match repo.sh("id -u").as_str() {
            "0" => ("setpriv", format!("--bounding-set=-dac_override --inh-caps=-all {BINARY}")),
            _ => (BINARY, String::new()),
        };
        let run = |line: &str| {
            repo.with("HOME", "/nonexistent").exec(program, &format!("{prefix} --json {line}"), b"")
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
        let expected = answers(&repo);
        let path = repo.path.join(".git/workit/cache/index.sqlite");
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
