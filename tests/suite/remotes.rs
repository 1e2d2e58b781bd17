//! Which remote tasks go to, and that a sync comes to rest or says why not.

use git_workit::{Code, Environment, SyncOptions, Workit};
use serde_json::json;

use crate::harness::*;
use crate::sync::counts;

/// The team's repository, an empty one that the clone knows as `fork`, and that clone.
pub fn with_fork() -> (Dir, Dir, Dir) {
    let env = TestEnv::new();
    let (origin, a) = (env.remote(), env.clone("a"));
    a.sh("git init -q --bare ../fork.git; git remote add fork ../fork.git");
    (origin, env.root().at("fork.git"), a)
}

#[test]
fn tasks_do_not_follow_a_pull_request_to_its_fork() {
    let (origin, fork, a) = with_fork();
    a.sh("git switch -qc fix; git config branch.fix.remote ../fork.git; git config branch.fix.pushRemote ../fork.git");
    a.write(".gitworkit", "[workit]\nmain = fix\nremote = fork\n");
    a.json("add plan");
    a.json("sync");
    assert_eq!((origin.tips(), fork.tips()), (a.tips(), String::new()));
}

#[test]
fn a_first_publication_stops_if_code_goes_elsewhere() {
    for setting in [
        "remote.pushDefault fork",
        "branch.main.pushRemote fork",
        "branch.topic.remote fork",
        "remote.origin.pushurl ../fork.git",
        "--add remote.origin.url ../fork.git",
        "url.../fork.git.pushInsteadOf \"$(git remote get-url origin)\"",
    ] {
        let (origin, fork, a) = with_fork();
        a.sh(&format!("git config {setting}"));
        a.json("sync");
        a.json("add plan");
        for line in ["sync", "push", "sync --dry-run"] {
            assert!(a.refuses(line, 2, "invalid_input").contains("fork.git"), "{setting}");
        }
        a.json("fetch");
        assert_eq!(origin.tips() + &fork.tips(), "", "{setting}");

        a.json("sync origin");
        a.json("add more");
        let report = a.json("sync");
        assert_eq!(counts(&report), [0, 0, 1], "{setting}");
        let urls = a.git("remote get-url --push --all origin");
        assert_eq!(report["published_to"], json!(Vec::from_iter(urls.lines())), "{setting}");
        assert!(urls.lines().all(|url| a.at(url).tips() == a.tips()), "{setting}");
        assert_eq!(counts(&a.idles("sync")), [0, 0, 0], "{setting}");
    }
}

#[test]
fn a_remote_that_is_only_read_and_one_that_is_only_written_both_count() {
    let (origin, fork, a) = with_fork();
    a.sh("git config remote.origin.pushurl ../fork.git; git config workit.remote origin");
    let id = origin.id("add upstream");
    assert_eq!(counts(&a.json("sync")), [1, 0, 1]);
    fork.json(&format!("note there -t {id}"));
    a.json(&format!("note here -t {id}"));
    assert_eq!(counts(&a.json("sync")), [0, 1, 1]);
    assert_eq!((counts(&a.idles("sync")), fork.notes(&id).len()), ([0; 3], 2));
}

#[test]
fn a_push_url_is_shown_without_its_credentials() {
    let (_, _, a) = with_fork();
    a.git("config remote.origin.pushurl https://token:word@127.0.0.1:1/fork.git");
    a.json("add plan");
    assert!(a.refuses("sync", 2, "invalid_input").ends_with("https://127.0.0.1:1/fork.git"));
}

#[test]
fn another_way_to_the_same_repository_is_not_elsewhere() {
    let (origin, _, a) = with_fork();
    a.git(&format!("config remote.origin.pushurl file://{}/", origin.path.display()));
    a.git("config remote.pushDefault ../origin");
    a.json("add plan");
    assert_eq!(counts(&a.json("sync")), [0, 0, 1]);
}

#[test]
fn the_remote_that_was_published_to_stays_the_default() {
    let (origin, fork, a) = with_fork();
    a.json("add plan");
    a.json("sync");
    a.json("sync fork");
    let fork_had = fork.tips();
    for change in [
        "git config remote.pushDefault fork; git config branch.main.remote fork",
        "git remote rename origin upstream; git remote rename fork origin",
    ] {
        a.sh(change);
        a.json("add more");
        a.json("sync");
        assert_eq!((origin.tips(), &fork.tips()), (a.tips(), &fork_had), "{change}");
    }
    a.git("config remote.upstream.pushurl ../fork.git");
    a.json("add last");
    a.refuses("sync", 2, "invalid_input");
    assert_eq!(fork.tips(), fork_had);
}

#[test]
fn mains_remote_comes_before_origin() {
    let (_, fork, a) = with_fork();
    a.git("config branch.main.remote fork");
    a.git("switch -qc topic");
    a.json("add plan");
    for setting in ["push.autoSetupRemote=true", "push.default=current"] {
        let output = a.git_status(&format!("-c {setting} workit --json sync"));
        assert!(output.error(2, "invalid_input").contains("origin.git"));
    }
    assert_eq!((a.json("sync")["remote"].take(), fork.tips()), (json!("fork"), a.tips()));
}

#[test]
fn a_fetch_chooses_nothing() {
    let (origin, fork, a) = with_fork();
    fork.json("add theirs");
    a.json("fetch fork");
    assert!(a.refuses("sync", 2, "invalid_input").contains("from fork"));
    origin.json("add ours");
    a.json("fetch origin");
    assert_eq!(a.json("sync")["remote"], "origin");
}

/// Leaves what version 0.1.0 would have: the same tips, and no history.
fn as_first_version(clone: &Dir, line: &str) {
    clone.json(line);
    clone.sh("rm .git/workit/remote-history");
}

#[test]
fn the_first_versions_tips_choose_only_the_usual_remote() {
    for line in ["fetch fork", "sync fork"] {
        let (origin, fork, a) = with_fork();
        fork.json("add theirs");
        as_first_version(&a, line);
        let secret = a.id("add secret");
        for _ in 0..2 {
            assert!(a.refuses("sync", 2, "invalid_input").contains("from fork"), "{line}");
        }
        assert!(origin.tips().is_empty() && !fork.tips().contains(&secret), "{line}");
    }
    let (origin, _, a) = with_fork();
    a.json("add plan");
    as_first_version(&a, "sync");
    a.git("config remote.pushDefault fork");
    a.json("sync fork");
    a.json("add more");
    a.json("sync");
    assert_eq!(origin.tips(), a.tips());
}

#[test]
fn the_first_versions_tips_choose_no_push_url() {
    let (_, fork, a) = with_fork();
    a.json("add plan");
    as_first_version(&a, "sync");
    a.git("config remote.origin.pushurl ../fork.git");
    a.json("sync");
    a.json("add more");
    assert!(a.refuses("sync", 2, "invalid_input").contains("fork.git"));
    assert_eq!(fork.tips(), "");
}

#[test]
fn an_idle_sync_remembers_the_repository() {
    for (line, was_published) in [("sync", false), ("fetch", false), ("sync", true)] {
        let (origin, fork, a) = with_fork();
        if was_published {
            a.json("add plan");
            as_first_version(&a, "sync");
        } else {
            origin.json("add plan");
        }
        a.json(line);
        a.sh("git remote rename origin upstream; git remote rename fork origin");
        a.git("push -qu origin main");
        assert_eq!(a.json("sync")["remote"], "upstream");
        a.json("add more");
        assert_eq!(a.run("sync").code, if was_published { 0 } else { 2 });
        assert_eq!(fork.tips(), "");
    }
}

#[test]
fn using_another_remote_once_leaves_the_default() {
    let claim = "claim --next --remote fork";
    for lines in [["sync", claim], ["sync", "sync fork"], ["fetch origin", claim]] {
        let (origin, fork, a) = with_fork();
        origin.json("add plan");
        lines.iter().for_each(|line| drop(a.json(line)));
        let secret = a.id("add secret");
        a.json("sync");
        assert!(origin.tips().contains(&secret) && !fork.tips().contains(&secret), "{lines:?}");
    }
}

#[test]
fn a_claim_chooses_nothing() {
    let (_, fork, a) = with_fork();
    a.json("add plan");
    a.json("claim --next --remote fork");
    let secret = a.id("add secret");
    assert!(a.refuses("sync", 2, "invalid_input").contains("published to origin"));
    assert!(!fork.tips().contains(&secret));
}

#[test]
fn the_answer_to_a_stop_becomes_the_default() {
    let (origin, fork, a) = with_fork();
    a.git("config remote.pushDefault fork");
    a.json("sync");
    a.json("add plan");
    a.refuses("sync", 2, "invalid_input");
    a.json("sync fork");
    a.json("add more");
    a.json("sync");
    assert_eq!((origin.tips(), fork.tips()), (String::new(), a.tips()));
}

#[test]
fn a_teammates_remote_or_a_new_url_raises_no_question() {
    let (origin, fork, a) = with_fork();
    origin.json("add ours");
    fork.json("add theirs");
    a.json("fetch fork");
    a.json("sync");
    assert_eq!(origin.tips(), a.tips());
    a.sh("git init -q --bare ../moved.git; git remote set-url origin ../moved.git");
    a.json("sync");
    assert_eq!(a.at("../moved.git").tips(), a.tips());
}

#[test]
fn the_log_tells_the_route_the_rounds_and_the_rejections() {
    let (origin, _, a) = with_fork();
    let (a, id) = (a.with("WORKIT_LOG", "git_workit::sync=debug"), a.id("add plan"));
    origin.script("hooks/pre-receive", "exit 1");
    let log = a.run("sync").stderr;
    for part in ["the remote is origin, since", "round 1", &format!("{id} is set aside")] {
        assert!(log.contains(part), "{log}");
    }
    a.git("config protocol.https.allow never");
    let log = a.run("sync https://me:sesame@127.0.0.1/tasks.git").stderr;
    assert!(log.contains("the sync stopped") && !log.contains("sesame"), "{log}");
}

#[test]
fn a_ref_that_is_no_task_stays_out_of_a_large_push() {
    let (origin, _, a) = with_fork();
    a.sh("for n in $(seq 101); do git workit add task$n; done");
    let tasks = a.tips();
    a.git("update-ref refs/workit/tasks/code HEAD");
    a.json("sync");
    assert_eq!(origin.tips(), tasks);
}

#[test]
fn a_standalone_store_syncs_with_a_remote_that_is_named() {
    let env = TestEnv::new();
    let origin = env.remote();
    env.root().sh("mkdir plain");
    let plain = env.root().at("plain");
    plain.json("init --standalone");
    let id = plain.id("add plan");
    plain.refuses("sync", 5, "remote");
    plain.json("sync ../origin.git");
    assert!(origin.tips().contains(&id));
}

#[test]
fn a_claim_does_not_follow_an_unchosen_push_url() {
    let (origin, fork, a) = with_fork();
    let id = a.id("add plan");
    a.git("config remote.origin.pushurl ../fork.git");
    a.refuses(&format!("claim {id} --remote origin"), 2, "invalid_input");
    assert_eq!(origin.tips() + &fork.tips(), "");
    a.json("sync origin");
    a.json(&format!("claim {id} --remote origin"));
    assert_eq!(fork.tips(), a.tips());
}

#[test]
fn a_sync_names_its_tasks_and_where_they_went() {
    let (origin, a, b) = TestEnv::new().team();
    let (theirs, ours) = (b.id("add theirs"), a.id("add ours"));
    b.json("sync");
    let report = a.json("sync --dry-run");
    assert_eq!(
        [&report["fetched_tasks"], &report["pushed_tasks"]],
        [&json!([theirs]), &json!([ours])]
    );
    let said = a.run("sync").ok();
    assert!(said.contains(&format!("fetched {}", &theirs[..8])), "{said}");
    assert!(
        said.contains(&format!("pushed {} to {}", &ours[..8], origin.path.display())),
        "{said}"
    );
}

#[test]
fn a_push_that_nobody_can_fetch_is_no_success() {
    for host in [
        "git config uploadpack.hideRefs refs/workit",
        "mkdir hooks; printf '#!/bin/sh\\nwhile read a b ref; do git update-ref -d $ref; done' > hooks/post-receive; chmod +x hooks/*",
    ] {
        let (origin, a, _) = TestEnv::new().team();
        origin.sh(host);
        let id = a.id("add plan");
        for _ in 0..2 {
            let output = a.run("--json sync");
            output.error(1, "partial");
            assert_eq!(counts(&output.json()), [0, 0, 0]);
            assert!(column(&output.json()["rejected"], "reason")[0].contains("does not list"));
        }
        assert_eq!(a.json("status")["unsynced"], 1);
        let refusal = a.refuses(&format!("claim {id} --remote origin"), 5, "remote");
        assert!(refusal.contains("does not list"));
    }
}

#[test]
fn tasks_stay_in_the_namespace() {
    let (origin, a, b) = TestEnv::new().team();
    let [a, b] = [a, b].map(|clone| clone.with("GIT_NAMESPACE", "team"));
    let id = a.id("add plan");
    assert_eq!(
        [&a, &a, &b].map(|clone| counts(&clone.json("sync"))),
        [[0, 0, 1], [0; 3], [1, 0, 0]]
    );
    assert_eq!(origin.tips(), "");
    origin.git(&format!("rev-parse --verify refs/namespaces/team/refs/workit/tasks/{id}"));
}

#[test]
fn push_options_for_code_are_not_sent_with_tasks() {
    let (origin, a, _) = TestEnv::new().team();
    a.git("config push.pushOption merge_request.create");
    a.json("add one");
    assert_eq!(counts(&a.json("sync")), [0, 0, 1]);
    origin.git("config receive.advertisePushOptions true");
    origin.script("hooks/pre-receive", "echo $GIT_PUSH_OPTION_COUNT $GIT_PUSH_OPTION_0 > options");
    a.git("config workit.sync.pushOption ci.skip");
    a.json("add two");
    a.json("sync");
    assert_eq!(origin.read("options"), "1 ci.skip\n");
}

#[test]
fn a_cancelled_sync_says_so_at_every_step() {
    // Listing, fetching, pushing, and listing again.
    for step in 1..=4 {
        let (_, a, b) = TestEnv::new().team();
        b.json("add theirs");
        b.json("sync");
        a.json("add ours");
        let stall = format!(
            "echo >> ../calls; [ $(wc -l < ../calls) != {step} ] || {{ touch ../stalled; exec sleep 300; }}"
        );
        a.script("../serve", &format!("{stall}\nexec git \"$@\""));
        a.git("config remote.origin.uploadpack '../serve upload-pack'");
        a.git("config remote.origin.receivepack '../serve receive-pack'");
        let environment = Environment::default();
        let cancellation = environment.cancellation.clone();
        let workit = Workit::open_with(&a.path, environment).unwrap();
        let sync = std::thread::spawn(move || workit.sync(&SyncOptions::default()));
        wait_until("the remote stalls", || a.has("../stalled"));
        cancellation.cancel();
        assert_eq!(sync.join().unwrap().unwrap_err().code(), Code::Cancelled, "step {step}");
    }
}
