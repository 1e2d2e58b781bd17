//! We read a reftable's files as git does.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::harness::*;

const TASKS: &str = "refs/workit/tasks";
/// Leaves the tables that are still there untouched, as `rsync` would.
const RESTORE: &str = "rm .git/reftable/tables.list && for file in $(ls ../saved); do \
                       [ -e .git/reftable/$file ] || cp ../saved/$file .git/reftable; done";

fn reftables() -> impl Iterator<Item = Format> {
    formats().into_iter().filter(|format| format.0.contains("reftable"))
}

/// Its blocks are so small that these few tasks need an index of two levels.
fn store(env: &TestEnv) -> Dir {
    let repo = env.repo("repo");
    repo.git("config reftable.blockSize 300");
    let bead = |n| {
        let at = "2026-01-01T00:00:00Z";
        let comments = [json!({ "author": "Tester", "text": "a second event", "created_at": at })];
        let bead = json!({ "id": format!("b-{n}"), "title": "task", "created_at": at, "comments": comments });
        format!("{bead}\n")
    };
    repo.pipe("import beads -", String::from_iter((0..200).map(bead)).as_bytes());
    repo
}

fn by_us(repo: &Dir) -> BTreeSet<String> {
    let tasks = &repo.json("list --all -n 0")["tasks"];
    let rows = column(tasks, "id").into_iter().zip(column(tasks, "revision"));
    set(rows.map(|(id, revision)| format!("{TASKS}/{id} {revision}")))
}

fn by_git(repo: &Dir) -> BTreeSet<String> {
    set(repo.git(&format!("for-each-ref --format='%(refname) %(objectname)' {TASKS}")).lines())
}

#[test]
fn tasks_are_where_git_has_them_after_any_updates() {
    for (seed, format) in reftables().enumerate() {
        let repo = store(&TestEnv::of(format));
        let tips = Vec::from_iter(by_git(&repo));
        assert_eq!((tips.len(), by_us(&repo)), (200, by_git(&repo)));
        repo.sh("cp -r .git/reftable ../saved");
        let mut random = Random(seed as u64);
        for n in 0..70 {
            // The first and the last sit at the edges of the index, and a few tasks meet often.
            let few = [&tips[0], &tips[199], &tips[100], random.pick(&tips)];
            let (name, tip) = random.pick(&few).split_once(' ').unwrap();
            let step = match random.below(14) {
                0..=2 => format!("git update-ref {name} {tip}"),
                3..=5 => format!("git update-ref {name} {tip}^"),
                6 | 7 => format!("git update-ref -d {name}"),
                8 => format!(
                    "git update-ref {name} {tip} && git workit note -t {} {n}",
                    &name[TASKS.len() + 1..]
                ),
                9 => format!("git tag -am tag v{n} && git update-ref refs/workit/z{n} HEAD"),
                10 => format!(
                    "seq 60 | sed 's,.*,create refs/heads/b{n}-& HEAD,' | git update-ref --stdin"
                ),
                11 => "git pack-refs --all".into(),
                12 => "rm -r ../saved && cp -r .git/reftable ../saved".into(),
                _ => format!("{RESTORE} && git commit -qm on --allow-empty"),
            };
            repo.sh(&step);
            assert_eq!(by_us(&repo), by_git(&repo), "seed {seed}, step {n}: {step}");
        }
    }
}

#[test]
fn a_folder_restored_from_a_copy_takes_the_later_updates_back() {
    for format in reftables().take(1) {
        let repo = store(&TestEnv::of(format));
        let before = by_us(&repo);
        repo.sh(
            "cp -r .git/reftable ../saved && git workit add later && git workit note -t b-7 later",
        );
        assert_eq!(by_us(&repo).difference(&before).count(), 2);
        repo.sh(RESTORE);
        // The numbers of the lost transactions are used again.
        repo.sh("git branch one && git branch two && git branch three");
        assert_eq!(by_us(&repo), before);
    }
}

#[test]
fn renames_are_found_in_reflogs_of_many_blocks_and_tables() {
    for format in reftables() {
        let repo = store(&TestEnv::of(format));
        let tree = repo.worktree("first");
        let id = tree.id("start work");
        let commits = "for n in $(seq 25); do git commit -qm $n --allow-empty; done";
        for step in [
            format!("git branch -m second && {commits}"),
            "git pack-refs --all && git branch -c second-copy".into(),
            format!("git branch -m third && {commits}"),
            "git reflog delete third@{3}".into(),
        ] {
            tree.sh(&step);
            let branch = tree.git("branch --show-current");
            assert_eq!([tree.id("show"), repo.id(&format!("show {branch}"))], [&*id; 2], "{step}");
        }
        repo.git("switch -q second-copy");
        assert_eq!(repo.task("status"), json!(null));
        // The entries are still in an older table, and a newer one hides them.
        tree.sh("git pack-refs --all && git reflog expire --expire=all refs/heads/third");
        assert_eq!(tree.task("status"), json!(null));
    }
}

#[test]
fn reading_starts_no_git() {
    for format in reftables() {
        let tree = TestEnv::of(format).repo("repo").worktree("topic");
        tree.json("start work");
        for line in ["status", "show", "list", "log", "search work"] {
            assert_eq!(tree.with("PATH", "/nonexistent").json(line), tree.json(line), "{line}");
        }
    }
}

#[test]
fn a_damaged_table_is_named_and_never_causes_a_panic() {
    for format in reftables().take(1) {
        let repo = store(&TestEnv::of(format));
        repo.sh("git switch -qc topic && git workit start work && git pack-refs --all");
        let expected = by_git(&repo);
        let tip = git2::Oid::from_str(&text(&repo.task("show b-7")["revision"])).unwrap();
        let name = repo.read(".git/reftable/tables.list").trim().to_owned();
        let path = format!(".git/reftable/{name}");
        let whole = fs::read(repo.path.join(&path)).unwrap();
        let read = |bytes: &[u8]| {
            repo.write(&path, bytes);
            let _ = fs::remove_dir_all(repo.path.join(".git/workit/cache"));
            repo.run("--json status")
        };
        let with = |at: usize, byte: u8| [&whole[..at], &[byte], &whole[at + 1..]].concat();
        for bytes in [
            Vec::new(),
            whole[..whole.len() / 2].to_vec(),
            with(4, 9),
            with(whole.len() - 10, 0xff),
            // The kind of a block in the middle of the tasks.
            with(300 * 20, b'?'),
        ] {
            assert!(read(&bytes).error(1, "storage").contains(&name));
        }
        let mut random = Random(1);
        for _ in 0..40 {
            let mut bytes = whole.clone();
            // Only the ends have a checksum, so the rest may well read as something else.
            for _ in 0..8 {
                bytes[24 + random.below(whole.len() - 24 - 68)] = random.below(256) as u8;
            }
            let output = read(&bytes);
            assert!((0..=5).contains(&output.code) && output.json().is_object(), "{output:#?}");
        }
        // One wrong bit of a tip reads well enough to be cached.
        let at = whole.windows(20).position(|bytes| bytes == tip.as_bytes()).unwrap();
        read(&with(at, whole[at] ^ 1)).ok();
        assert_eq!(by_us(&repo).len(), expected.len() - 1);
        fs::remove_file(repo.path.join(&path)).unwrap();
        assert!(repo.run("--json list").error(1, "storage").contains(&name));
        repo.write(&path, &whole);
        repo.sh("mv .git/reftable/tables.list ..");
        assert!(repo.run("--json list").error(1, "storage").contains("tables.list"));
        repo.sh("mv ../tables.list .git/reftable");
        assert_eq!(by_us(&repo), expected);
    }
}
