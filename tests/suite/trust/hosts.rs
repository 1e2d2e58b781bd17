//! Remotes that race, refuse, forget and hang, and the user's own hooks.

use super::*;

#[test]
fn racing_pushers_all_get_through() {
    // An ssh server that drops `GIT_PROTOCOL` speaks version 0.
    for (format, protocol) in storages().into_iter().zip([0, 2]) {
        let env = TestEnv::of(format);
        let (origin, a, b) = env.team();
        let id = shared(&a, &b);
        let clones = [a, b, env.clone("c"), env.clone("d")];
        race(4, |n| {
            clones[n].git(&format!("config protocol.version {protocol}"));
            clones[n].json("fetch");
            for round in 0..3 {
                clones[n].json(&format!("note {n}-{round} -t {id}"));
                clones[n].json("sync");
            }
        });
        assert_eq!(set(origin.notes(&id)).len(), 12);
        sync_each(clones.each_ref());
        assert!(clones.iter().all(|clone| clone.tips() == origin.tips()));
    }
}

#[test]
fn a_tip_that_moves_between_listing_and_fetching_is_followed() {
    for line in ["fetch", "sync", "claim --next --remote origin"] {
        let (_, a, b) = TestEnv::new().team();
        let id = a.id("add shared");
        a.json("sync");
        a.json(&format!("note late -t {id}"));
        // Version 0 serves only the tips of the moment.
        b.git("config protocol.version 0");
        b.script(
            "../upload",
            &format!(
                "echo >> ../calls\n\
                 [ $(wc -l < ../calls) = 2 ] && git --git-dir=../a/.git push -q ../origin.git '{NAMESPACE}' >&2\n\
                 exec git upload-pack \"$@\""
            ),
        );
        b.git("config remote.origin.uploadpack ../upload");
        b.json(line);
        assert_eq!(b.notes(&id), ["late"]);
    }
}

#[test]
fn a_refused_ref_is_named_and_the_rest_go_through() {
    for hook in ["update", "pre-receive"] {
        let (origin, a, _) = TestEnv::new().team();
        let bad = add_many(&a, 6).remove(3);
        let refs = if hook == "update" { "echo $1" } else { "cat" };
        origin.script(
            &format!("hooks/{hook}"),
            &format!("if {refs} | grep -q {bad}; then echo against policy; exit 1; fi"),
        );
        let (counts, rejected) = partly(&a, "sync");
        assert_eq!((counts, rejected.len()), ([0, 0, 5], 1));
        assert!(rejected[&bad].contains("against policy"), "{rejected:?}");
        assert_eq!(a.json("status")["unsynced"], 1);
        origin.sh("rm -r hooks");
        a.json("sync");
        assert_eq!(a.tips(), origin.tips());
    }
}

#[test]
fn a_host_that_caps_a_push_gets_smaller_ones() {
    let (origin, a, _) = TestEnv::new().team();
    origin.script("hooks/pre-receive", "[ $(wc -l) -le 20 ] || { echo too many refs; exit 1; }");
    add_many(&a, 110);
    assert_eq!(counts(&a.json("sync")), [0, 0, 110]);
    assert_eq!(a.tips(), origin.tips());
}

#[test]
fn a_host_that_refuses_the_namespace_is_not_asked_for_every_task() {
    let (origin, a, _) = TestEnv::new().team();
    add_many(&a, 90);
    origin.git("config receive.hideRefs refs/workit");
    a.git("config remote.origin.receivepack 'echo >> ../calls; git receive-pack'");
    let (counts, rejected) = partly(&a, "sync");
    assert_eq!((counts, rejected.len()), ([0, 0, 0], 90));
    assert!(rejected.values().all(|reason| reason.contains("hidden ref")), "{rejected:?}");
    assert!(a.read("../calls").lines().count() < 45);
    assert_eq!((origin.tips().as_str(), &a.json("status")["unsynced"]), ("", &json!(90)));
}

#[test]
fn tasks_that_are_always_refused_do_not_keep_the_others_back() {
    let (origin, a, _) = TestEnv::new().team();
    let mut tasks = add_many(&a, 33);
    tasks.sort();
    origin.write("refused", tasks[..30].join("\n"));
    origin.script("hooks/pre-receive", "! grep -qFf refused");
    // Until one is accepted this looks like a refused namespace, and each sync tries others.
    wait_until("one is accepted", || partly(&a, "sync").0[2] > 0);
    assert_eq!(origin.tips().lines().count(), 3);
    a.json("add more");
    let (counts, rejected) = partly(&a, "sync");
    assert_eq!((counts, set(rejected.keys())), ([0, 0, 1], set(&tasks[..30])));
}

#[test]
fn a_host_that_forbids_rewrites_takes_all_but_an_erasure() {
    let (origin, a, b) = TestEnv::new().team();
    origin.script(
        "hooks/update",
        "! git cat-file -e $2 2>/dev/null || git merge-base --is-ancestor $2 $3",
    );
    let id = exchange(&a, &b);
    a.json(&format!("delete {id} --yes"));
    a.json("add other");
    let (counts, rejected) = partly(&a, "sync");
    assert_eq!((counts, set(rejected.keys())), ([0, 0, 1], set([&id])));
    assert_eq!(a.titles("list"), ["other"]);
}

#[test]
fn a_rewound_or_emptied_remote_is_filled_again() {
    for line in ["sync", "push"] {
        let (origin, a, b) = TestEnv::new().team();
        let (rewound, dropped) = (a.id("add rewound"), a.id("add dropped"));
        a.json(&format!("note kept -t {rewound}"));
        sync_each([&a, &b]);
        let tips = origin.tips();
        origin.git(&format!("update-ref refs/workit/tasks/{rewound} refs/workit/tasks/{rewound}^"));
        origin.git(&format!("update-ref -d refs/workit/tasks/{dropped}"));
        origin.git("gc -q --prune=now");
        b.idles("fetch");
        assert_eq!(b.json("status")["unsynced"], 2);
        assert_eq!(counts(&a.json(line)), [0, 0, 2]);
        assert_eq!(origin.tips(), tips);
    }
}

#[test]
fn two_remotes_carry_work_and_erasures_between_them() {
    let env = TestEnv::new();
    let (origin, a, b) = env.team();
    env.root().git("init -q --bare second.git");
    let second = env.root().at("second.git");
    for clone in [&a, &b] {
        clone.git("remote add second ../second.git");
    }
    b.git("config workit.remote second");
    let (id, doomed) = (a.id("add shared"), a.id("add doomed"));
    a.json("sync");
    a.json("sync second");
    b.json("sync");
    b.json(&format!("note b -t {id}"));
    b.json("sync");
    a.json(&format!("note a -t {id}"));
    a.json(&format!("delete {doomed} --yes"));
    for remote in ["origin", "second", "origin"] {
        a.json(&format!("sync {remote}"));
    }
    b.json("sync");
    assert_eq!(set([&a, &b, &origin, &second].map(Dir::tips)).len(), 1);
    assert_eq!((b.titles("list --all"), b.notes(&id).len()), (vec!["shared".into()], 2));
}

#[test]
fn bundles_carry_everything_or_only_what_is_new() {
    let env = TestEnv::new();
    let (_, a, b) = env.team();
    let (id, _) = (a.id("add changed"), a.id("add unchanged"));
    a.git("bundle create -q ../all.bundle --glob='refs/workit/tasks/*'");
    a.json(&format!("note later -t {id}"));
    a.json("add new");
    a.sh("git bundle list-heads ../all.bundle | sed 's/ .*//; s/^/^/' | git bundle create -q ../news --glob='refs/workit/tasks/*' --stdin");

    let early = b.run("--json fetch ../news");
    assert!(early.code != 0 && early.stdout.contains("prerequisite"), "{early:?}");
    assert_eq!(b.tips(), "");
    b.json("add 'cannot go into a bundle'");
    assert_eq!(counts(&b.json("sync ../all.bundle")), [2, 0, 0]);
    assert_eq!(counts(&b.json("sync ../news")), [2, 0, 0]);
    assert_eq!(b.notes(&id), ["later"]);
    b.git("remote add stick ../all.bundle");
    assert_eq!(counts(&b.idles("sync stick")), [0, 0, 0]);
    b.refuses("push stick", 2, "invalid_input");
    b.fsck();
}

#[test]
fn pre_push_runs_only_on_request_and_may_itself_sync() {
    let (origin, a, _) = TestEnv::new().team();
    a.script(".git/hooks/pre-push", "echo lint failed >&2; exit 1");
    a.json("add one");
    a.json("sync");
    a.git("config workit.sync.verify true");
    a.json("add two");
    assert!(a.refuses("sync", 5, "remote").contains("lint failed"));

    a.script(".git/hooks/pre-push", "echo >> ../calls; git workit sync");
    assert_eq!(counts(&a.json("sync")), [0, 0, 1]);
    assert_eq!(a.read("../calls"), "\n");
    a.json("add three");
    a.commit("code", "");
    a.git("push -q");
    assert_eq!((a.read("../calls").as_str(), a.tips()), ("\n\n\n", origin.tips()));
}

/// A clone whose ssh waits for ever, as at a prompt, and notes the ids of its processes.
fn with_blocked_ssh() -> Dir {
    let repo = TestEnv::new().repo("a");
    repo.script("../ssh", "sleep 300 & echo $$ $! > ../pids.new; mv ../pids.new ../pids; wait");
    repo.sh("git config core.sshCommand ../ssh; git config ssh.variant ssh; git remote add origin 127.0.0.1:repo");
    repo.json("add kept");
    repo
}

fn wait_for_no_ssh(repo: &Dir) {
    wait_until("ssh has ended", || !repo.read("../pids").split(' ').any(is_running));
}

#[test]
fn ssh_that_blocks_is_given_up_and_leaves_no_child() {
    let repo = with_blocked_ssh();
    repo.git("config workit.sync.timeout 1");
    repo.refuses("sync", 5, "remote");
    wait_for_no_ssh(&repo);
    assert_eq!(repo.titles("list"), ["kept"]);
    repo.git("config workit.sync.timeout soon");
    repo.refuses("sync", 2, "invalid_input");
}

#[test]
fn a_sync_that_is_killed_leaves_no_child_and_held_up_no_writer() {
    for name in ["TERM", "KILL"] {
        let repo = with_blocked_ssh();
        let mut sync = repo.spawn("sync");
        wait_until("ssh runs", || repo.has("../pids"));
        repo.json("add meanwhile");
        signal(&sync, name);
        sync.wait().unwrap();
        wait_for_no_ssh(&repo);
    }
}

#[test]
fn a_long_transfer_shows_progress_and_is_not_timed_out_while_it_talks() {
    let (origin, a, _) = TestEnv::new().team();
    origin.script("hooks/pre-receive", "until [ -e ../shown ]; do echo busy; sleep 0.1; done");
    a.json("add slow");
    a.git("config workit.sync.timeout 2");
    let sync = a.command("sh", "-c 'git workit --json sync 2> ../progress'").spawn().unwrap();
    wait_until("progress shows", || a.has("../progress") && a.read("../progress").contains("busy"));
    a.write("../shown", "");
    assert_eq!(counts(&Output::of(sync, "sync").json()), [0, 0, 1]);
}

#[test]
fn a_lost_race_is_told_by_the_ref_and_not_by_the_wording() {
    for line in ["sync", "claim --next --remote origin"] {
        let (origin, a, b) = TestEnv::new().team();
        let id = shared(&a, &b);
        a.json(&format!("note ours -t {id}"));
        b.json(&format!("note theirs -t {id}"));
        b.git(&format!("push -q origin refs/workit/tasks/{id}:refs/rival/tip"));
        // As Azure DevOps words it.
        origin.script(
            "hooks/update",
            "[ -e raced ] && exit; touch raced; git update-ref $1 refs/rival/tip\n\
             echo 'TF401028: The reference has already been updated by another client'; exit 1",
        );
        a.json(line);
        assert_eq!(origin.notes(&id), ["ours", "theirs"]);
    }
}

#[test]
fn a_host_with_many_other_refs_sends_them_only_once() {
    let (origin, a, b) = TestEnv::new().team();
    if a.git_status("fetch --porcelain").code != 0 {
        return git_lacks("fetch --porcelain");
    }
    let main = origin.git("rev-parse main");
    let pulls: String = (0..2001).map(|n| format!("{main} refs/pull/{n}/head\n")).collect();
    origin.write("packed-refs", pulls);
    let id = shared(&a, &b);
    closed(&a, "old");
    a.json(ARCHIVE);
    a.json(&format!("note news -t {id}"));
    a.json("sync");
    let trace = b.path.join("../trace");
    assert_eq!(counts(&b.with("GIT_TRACE_PACKET", trace.display()).json("fetch")), [2, 0, 0]);
    assert!(b.read("../trace").contains(&id) && !b.read("../trace").contains("refs/pull"));
    assert_eq!(b.git("for-each-ref refs/only-listed"), "");
}
