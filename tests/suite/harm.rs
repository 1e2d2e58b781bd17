//! Nothing of the user's is removed, and no input blows up.

use std::fmt::Write as _;

use serde_json::{Value, json};

use crate::harness::*;

fn files(dir: &Dir) -> String {
    dir.sh("find . -name .git -prune -o ! -type d -print | sort")
}

#[test]
fn a_checkout_that_poses_as_a_standalone_store_loses_nothing() {
    let env = TestEnv::new();
    env.root().sh("mkdir real && cd real && git workit init --standalone && git workit add Theirs");
    let junk =
        "mkdir -p .workit/refs .workit/objects; echo a > .workit/config; echo a > .workit/HEAD";
    for (n, layout) in [
        format!("{junk}; touch .workit/standalone-moved; git add -A; git commit -qm a; echo a > .workit/refs/mine"),
        format!("{junk}; touch .workit/standalone-moved"),
        "cp -r ../real/.workit .; git add -f .workit; git commit -qm a".into(),
        "cp -r ../real/.workit .; git add -f .workit/config; git commit -qm a".into(),
        "ln -s ../real/.workit .workit; git add -A; git commit -qm a".into(),
        "cp -r ../real/.workit .; git init -q .workit".into(),
"cp -r ../real/.workit .; git add -f .workit; rm -r .workit; git checkout -q .; git reset -q".into(),
    ].iter().enumerate() {
        let repo = env.repo(&format!("repo{n}"));
        repo.sh(layout);
        let before = files(env.root());
        assert_eq!(repo.json("list")["total"], 0, "{layout}");
        assert_eq!(files(env.root()), before, "{layout}");
    }
}

#[test]
fn a_store_that_moves_into_git_takes_only_its_own_files_along() {
    for format in storages() {
        let env = TestEnv::of(format);
        let storage = if format.0.is_empty() { "files" } else { "reftable" };
        let folder = env.root().at("folder").with("GIT_DEFAULT_REF_FORMAT", storage);
        folder.write(".workit/.gitignore", "mine");
        folder.sh("git workit init --standalone && git workit start Kept && git workit gc && git workit note Loose && git workit search kept");
        folder.write(".workit/objects/notes.txt", "mine");
        folder.git("init -q");
        assert_eq!(folder.git("ls-files -o --exclude-standard"), ".workit/.gitignore");
        assert_eq!(folder.notes(""), ["Loose"]);
        assert_eq!(files(&folder), "./.workit/.gitignore\n./.workit/objects/notes.txt");
        assert!(folder.read(".workit/.gitignore").starts_with("mine\n"));
    }
}

#[test]
fn a_standalone_store_is_not_made_over_files_of_the_users() {
    let folder = TestEnv::new().root().at("folder");
    folder.write(".workit/config", "mine");
    assert!(folder.run("--json init --standalone").error(2, "invalid_input").contains("config"));
    assert_eq!(
        (files(&folder), folder.read(".workit/config")),
        ("./.workit/config".into(), "mine".into())
    );
}

#[test]
fn gc_removes_no_file_that_it_cannot_name() {
    let repo = TestEnv::new().repo("repo");
    repo.sh("mkdir -p .git/workit ../mine && ln -s ../../../mine .git/workit/cache && touch -t 200101010000 ../mine/notes ../mine/tmp_notes");
    repo.sh("git workit note hello && git workit gc && git workit delete main --yes");
    assert!(repo.has("../mine/notes") && repo.has("../mine/tmp_notes"));
}

#[test]
fn picking_worktrees_by_a_name_that_two_have_shows_both() {
    let repo = TestEnv::new().repo("repo");
    for folder in ["a/other", "b/wt", "c/wt"] {
        repo.sh(&format!(
            "git worktree add -q --detach ../{folder} && echo {folder} > ../{folder}/README"
        ));
    }
    for format in ["text", "markdown"] {
        let shown = repo.run(&format!("review -w wt --format {format}")).ok();
        assert!(shown.contains("other, wt, wt"), "{shown}");
    }
    assert_eq!(items(&repo.json("review -w wt")["worktrees"]).len(), 2);
    assert!(text(&repo.json("review -w c/wt")["worktrees"][0]["path"]).ends_with("/c/wt"));
    assert!(repo.run("review").ok().contains("/b/wt "));
}

/// Writes a task with git alone, and returns its id.
fn generate(repo: &Dir, events: impl Iterator<Item = (&'static str, String)>) -> String {
    let (task, mut stream) = (uuid::Uuid::new_v4(), String::new());
    for (n, (kind, data)) in
        [("opened", r#"{"title":"Large"}"#.into())].into_iter().chain(events).enumerate()
    {
        let id = uuid::Uuid::new_v4();
        let event = format!(
            r#"{{"v":1,"id":"{id}","task":"{task}","at":{n},"actor":{{"name":"Other"}},"kind":"{kind}","data":{data}}}"#
        );
        let header = format!("commit refs/workit/tasks/{task}\ncommitter Other <> 0 +0000");
        write!(stream, "{header}\ndata {}\n{kind}\n\n{event}\n", kind.len() + 2 + event.len())
            .unwrap();
    }
    repo.exec("git", "-c core.compression=1 fast-import --quiet", stream.as_bytes()).ok();
    repo.git("hash-object -w -t tree /dev/null");
    task.to_string()
}

fn decisions(megabytes: usize) -> impl Iterator<Item = (&'static str, String)> {
    (0..megabytes).map(|n| ("decided", format!(r#"{{"text":"{n:03}{}"}}"#, "a".repeat(999_997))))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux enforces the cap")]
fn a_log_past_the_limit_is_set_aside_by_name_and_one_that_is_here_still_opens() {
    let (remote, clone, _) = TestEnv::new().team();
    let large = generate(
        &remote,
        decisions(68).chain([("redacted", json!({ "event": uuid::Uuid::new_v4() }).to_string())]),
    );
    let small = remote.id("add Small");
    // Less than it takes to fold the log whole.
    let capped = |dir: &Dir, line: &str| {
        dir.exec("sh", &format!("-c 'ulimit -d 130000; git-workit --json {line}'"), b"")
    };

    let fetched = capped(&clone, "fetch").json();
    assert_eq!(column(&fetched["rejected"], "task"), [&*large]);
    assert!(text(&fetched["rejected"][0]["reason"]).contains("64 MiB"));
    assert_eq!(column(&capped(&clone, "list").json()["tasks"], "id"), [&*small]);

    assert_eq!(
        set(column(&capped(&remote, "list").json()["tasks"], "title")),
        set(["Large", "Small"])
    );
    assert_eq!(column(&capped(&remote, "doctor").json()["problems"], "task"), [&*large]);
    let exported = capped(&remote, "export").ok();
    assert_eq!(exported.lines().filter(|line| line.len() > 1_000_000).count(), 68);
    let whole = git_workit::Workit::open(&remote.path).unwrap().show(Some(&large)).unwrap();
    assert_eq!(Vec::from_iter(whole.decisions.iter().map(|d| d.text.len())), [1_000_000; 68]);
    remote.run(&format!("--json note more -t {large}")).error(2, "too_large");

    assert_eq!(remote.id("claim --next"), small, "the full task is the older, and is passed over");
    assert_eq!(
        TestEnv::new().repo("copy").pipe("import events -", exported.as_bytes())["imported"],
        2
    );

    remote.forge_event(&large, json!({ "kind": "bound", "data": { "key": "topic" } }));
    remote.git("branch topic main");
    let review = capped(&remote, "review topic --check");
    review.error(3, "requirements_unmet");
    assert!(text(&review.json()["worktrees"][0]["error"]).contains("too large"));

    capped(&remote, &format!("delete {large} --yes")).ok();
    assert_eq!(
        set(items(&clone.json("fetch")["fetched_tasks"]).iter().map(text)),
        set([large, small])
    );
}

#[test]
fn a_heavy_task_within_the_limit_is_light_in_the_index_and_whole_when_shown() {
    let repo = TestEnv::new().repo("repo");
    let blocker = |n| {
        (
            "note",
            json!({ "text": "", "blockers": [format!("{n}{}", "a".repeat(999_999))] }).to_string(),
        )
    };
    let task =
        generate(&repo, (0..9).map(blocker).chain([("finding", r#"{"text":"Kept"}"#.into())]));
    assert_eq!(repo.json("list --waiting")["total"], 1);
    assert!(repo.path.join(".git/workit/cache/tasks.sqlite").metadata().unwrap().len() < 3 << 20);
    assert_eq!(items(&repo.task(&format!("note more -t {task}"))["progress"]["blockers"]).len(), 9);
    repo.run(&format!("--json close {task}")).error(3, "requirements_unmet");
    repo.json("doctor");
}

#[test]
fn parents_count_towards_the_size_of_a_log() {
    let (remote, clone, _) = TestEnv::new().team();
    let task = remote.id("add Wide");
    let (root, tree) =
        (remote.git(&format!("rev-parse refs/workit/tasks/{task}")), remote.git("mktree"));
    let (mut tip, parents) = (root.clone(), format!("parent {root}\n").repeat(550_000));
    for _ in 0..2 {
        let merge = format!(
            "tree {tree}\nparent {tip}\n{parents}author A <> 0 +0000\ncommitter A <> 0 +0000\n\nMerge\n"
        );
        tip = remote.exec("git", "hash-object -w -t commit --stdin", merge.as_bytes()).ok();
    }
    remote.git(&format!("update-ref refs/workit/tasks/{task} {tip}"));
    assert!(text(&clone.run("--json fetch").json()["rejected"][0]["reason"]).contains("64 MiB"));
    assert_eq!(remote.titles("list"), ["Wide"]);
}

#[test]
fn turns_and_blockers_are_found_among_thousands() {
    let repo = TestEnv::new().repo("repo");
    let turn = |n: usize| {
        [
            ("turn_started", json!({ "ref": format!("t{n}") })),
            (
                "turn_finished",
                json!({ "ref": format!("t{}", n / 2), "status": "failed", "summary": format!("{n}") }),
            ),
            (
                "note",
                json!({ "text": "", "blockers": [format!("b{}", n % 7)], "unblock": n == 1996 }),
            ),
        ]
    };
    let task = generate(
        &repo,
        (0..2000).flat_map(turn).map(|(kind, data): (_, Value)| (kind, data.to_string())),
    );
    let task = repo.task(&format!("show {task} --full"));
    assert_eq!(task["turns"][600]["result"]["summary"], "1201");
    assert_eq!(task["turns"][1500]["result"]["status"], "interrupted");
    assert_eq!(task["progress"]["blockers"], json!(["b1", "b2", "b3", "b4"]));
}
