//! A write that is killed, or whose disk fails, at each system call that changes a file.

use crate::harness::*;

/// The calls by which a write changes anything. `?` lets a system lack one.
const CALLS: [&str; 14] = [
    "write",
    "pwrite64",
    "fsync",
    "fdatasync",
    "ftruncate",
    "?link",
    "linkat",
    "?rename",
    "?renameat",
    "?renameat2",
    "?unlink",
    "?mkdir",
    "utimensat",
    "flock",
];

fn has_strace(repo: &Dir) -> bool {
    let works = repo.exec("sh", "-c 'strace -o /dev/null true'", b"").code == 0;
    if !works {
        skipped("crash points: strace is missing or may not trace");
    }
    works
}

/// Runs a note with `fault` injected at each call in turn, and returns how many points there were.
fn at_each_step(repo: &Dir, fault: &str, check: impl Fn(&str, &Output)) -> usize {
    let mut points = 0;
    for call in CALLS {
        for nth in 1.. {
            let note = format!("{call}-{nth}");
            let line = format!(
                "-o ../trace -e trace={call} -e inject={call}:{fault}:when={nth} {BINARY} --json note {note}"
            );
            let output = repo.exec("strace", &line, b"");
            if output.code != -1 && !repo.read("../trace").contains("INJECTED") {
                output.ok();
                break;
            }
            check(&note, &output);
            points += 1;
        }
    }
    points
}

#[test]
fn a_kill_at_any_step_harms_neither_us_nor_git() {
    let repo = TestEnv::new().repo("repo");
    if !has_strace(&repo) {
        return;
    }
    repo.json("note first");
    let points = at_each_step(&repo, "signal=KILL", |note, _| {
        let before = repo.notes("");
        assert_eq!(&text(&repo.task("show")["progress"]["summary"]), before.last().unwrap());
        repo.sh("git pack-refs --all 2>&1 && git branch side && git branch -qD side && git fsck --no-dangling");
        repo.json(&format!("note after-{note}"));
        assert_eq!(repo.notes("")[..before.len()], before);
        assert_eq!(repo.sh("find .git -name '*.lock'"), "");
    });
    assert!(points >= 15, "{points}");
    repo.json("doctor --fix");
}

#[test]
fn a_kill_at_any_step_of_a_checkpoint_keeps_the_index() {
    let repo = TestEnv::new().repo("repo");
    if !has_strace(&repo) {
        return;
    }
    // Each write stores the body again, which fills the index's log.
    repo.pipe("start big --body -", "body ".repeat(60_000).as_bytes());
    let mut kills = 0;
    for (call, nth) in
        [("pwrite64", 2), ("pwrite64", 40), ("ftruncate", 1), ("fsync", 1), ("?unlink", 1)]
    {
        let cache = format!("{}/.git/workit/cache/tasks.sqlite", repo.path.display());
        let trace = format!(
            "-o ../trace -P {cache} -P {cache}-checkpoint -e inject={call}:signal=KILL:when={nth}"
        );
        let body = format!("{call}{nth} ").repeat(50_000);
        kills += usize::from(
            repo.exec("strace", &format!("{trace} {BINARY} edit --body -"), body.as_bytes()).code
                == -1,
        );
        let shown = repo.with("WORKIT_LOG", "info").run("--json show");
        assert_eq!(
            (text(&shown.json()["task"]["body"]) == body, &*shown.stderr),
            (true, ""),
            "{call}"
        );
    }
    assert_eq!(kills, 5);
}

#[test]
fn a_full_disk_gives_a_clear_error_and_leaves_the_old_state_whole() {
    let repo = TestEnv::new().repo("repo");
    if !has_strace(&repo) {
        return;
    }
    repo.json("note first");
    let refusals = std::cell::Cell::new(0);
    at_each_step(&repo, "error=ENOSPC", |note, output| {
        let is_stored = repo.notes("").last().is_some_and(|last| last == note);
        // It may be the answer itself that could not be written.
        if output.code == 0
            || output.stderr.contains("standard output")
            || output.json()["error"]["code"] == "outcome_unknown"
        {
            assert!(is_stored, "{note}: {output:#?}");
        } else {
            assert!(
                output.error(1, "storage").contains("No space left") && !is_stored,
                "{note}: {output:#?}"
            );
            refusals.set(refusals.get() + 1);
        }
        repo.json("doctor --fix");
    });
    assert!(refusals.get() >= 3);
    repo.fsck();
}

#[test]
fn the_object_is_on_disk_before_the_ref_names_it() {
    let repo = TestEnv::new().repo("repo");
    if !has_strace(&repo) {
        return;
    }
    repo.json("note first");
    let steps = |repo: &Dir| {
        repo.exec(
            "strace",
            &format!("-y -o ../trace -e trace=fsync,fdatasync,/^rename {BINARY} note traced"),
            b"",
        )
        .ok();
        let step = |line: &str| {
            let place = ["tmp_obj", "objects/", "ref-owners", "refs/workit/tasks"]
                .into_iter()
                .find(|place| line.contains(place))?;
            Some(format!("{} {place}", if line.starts_with("rename") { "rename" } else { "sync" }))
        };
        // The object's folder may be new, and is then synced into `objects` itself first.
        repo.read("../trace").lines().filter_map(step).collect::<Vec<_>>()
    };
    assert_eq!(
        steps(&repo),
        [
            "sync tmp_obj",
            "rename tmp_obj",
            "sync objects/",
            "sync ref-owners",
            "rename refs/workit/tasks",
            "sync refs/workit/tasks"
        ]
    );
    repo.git("config workit.fsync false");
    assert_eq!(steps(&repo), ["rename tmp_obj", "rename refs/workit/tasks"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux enforces the cap")]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let repo = TestEnv::new().repo("repo");
    let (huge, deep, sound) = (repo.id("add huge"), repo.id("add deep"), repo.id("add sound"));
    repo.sh(&format!("head -c 300000000 /dev/zero | tr '\\0' x | git -c core.compression=1 -c core.bigFileThreshold=1g hash-object -t commit -w --literally --stdin > .git/refs/workit/tasks/{huge}"));
    repo.forge(&deep, &format!("deep\n\n{{\"data\":{}\n", "[".repeat(500_000)));
    let capped = |script: &str| repo.exec("sh", &format!("-c 'ulimit -d 200000; {script}'"), b"");
    capped(&format!("git-workit --json show {huge}")).error(1, "damaged");
    assert!(capped(&format!("git-workit --json show {deep}")).error(1, "damaged").contains("64"));
    capped(&format!("yes | git-workit --json note - -t {sound}")).error(2, "too_large");
    capped(&format!("git-workit --json evidence add -t {sound} --name n --result passed --summary s --attach /dev/zero")).error(2, "too_large");
}
