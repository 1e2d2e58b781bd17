//! Sync in every kind of clone, changing nothing but task refs.

use super::*;

/// Everything that is the user's: other refs, and each file of the repository but objects and refs.
fn the_users(repo: &Dir) -> String {
    repo.sh("git for-each-ref | grep -v refs/workit/tasks/
         cd \"$(git rev-parse --git-common-dir)\"
         find . \\( -name objects -o -name workit\\* -o -name refs -o -name reftable \\) -prune -o -type f -print | sort | xargs cksum")
}

#[test]
fn every_kind_of_clone_syncs_and_keeps_what_is_the_users() {
    let layouts = [
        ("git clone -q --depth 1 $URL x", "x"),
        ("git clone -q --filter=blob:none $URL x", "x"),
        ("git clone -q --filter=tree:0 --no-checkout $URL x", "x"),
        ("git clone -q --mirror $URL x", "x"),
        ("git clone -q --bare $URL x", "x"),
        ("git clone -q --shared origin.git x", "x"),
        ("git clone -q -o upstream --separate-git-dir elsewhere $URL x", "x"),
        ("git clone -q $URL y; git -C y worktree add -q ../x; mkdir x/deep", "x/deep"),
        ("git init -q y; git -C y submodule -q add $URL x", "y/x"),
    ];
    race(2, |half| {
        for (script, path) in layouts.iter().skip(half).step_by(2) {
            let env = TestEnv::new();
            let (origin, a) = (env.remote(), env.clone("a"));
            origin.git("config uploadpack.allowFilter true");
            a.commit("second", "commit");
            a.git("push -q");
            let id = a.id("add early");
            a.json("sync");
            env.root().with("URL", format!("file://{}", origin.path.display())).sh(script);
            let x = env.root().at(path);
            a.write("output", "attached text");
            a.json(&format!(
                "evidence add -t {id} --name n --result passed --summary s --attach output"
            ));
            a.sh("git commit -q --allow-empty -m third; git tag v1; git push -q origin main v1");

            let before = the_users(&x);
            exchange(&a, &x);
            assert!(x.holds("attached text"), "{script}");
            x.json(&format!("delete {id} --yes"));
            x.json("sync");
            assert_eq!(the_users(&x), before, "{script}");
            assert_eq!(x.tips(), origin.tips(), "{script}");
            assert_eq!(origin.git("rev-parse main"), a.git("rev-parse v1"), "{script}");
            x.fsck();
            // A shared clone borrows the remote's objects.
            origin.git("gc -q --prune=now");
            x.git("gc -q --prune=now");
            assert!(!x.holds("attached text"), "{script}");
        }
    });
}

#[test]
fn no_setting_makes_sync_touch_anything_else() {
    let (origin, a, b) = TestEnv::new().team();
    a.sh("git tag -a theirs -m release; git push -q origin theirs main:gone");
    b.sh("git fetch -q --no-tags; git tag -a mine -m release; git commit -q --allow-empty -m unpushed");
    origin.git("branch -q -D gone");
    for setting in [
        "push.followTags true",
        "push.default matching",
        "push.autoSetupRemote true",
        "fetch.prune true",
        "fetch.pruneTags true",
        "fetch.writeCommitGraph true",
        "remote.origin.tagOpt --tags",
        "remote.origin.push +refs/*:refs/*",
        "--add remote.origin.fetch +refs/workit/*:refs/workit/*",
    ] {
        b.git(&format!("config {setting}"));
        b.json("add unpublished");
        let before = [&b, &origin].map(the_users);
        a.json("add news");
        sync_each([&a, &b]);
        assert_eq!([&b, &origin].map(the_users), before, "{setting}");
    }
    assert_eq!(origin.json("list")["total"], 18);
}

#[test]
fn a_write_during_a_push_survives_a_refspec_for_the_namespace() {
    let (origin, a, _) = TestEnv::new().team();
    a.git("config --add remote.origin.fetch +refs/workit/*:refs/workit/*");
    let id = a.id("add shared");
    origin.script(
        "hooks/post-receive",
        &format!("unset GIT_DIR; cd ../a && git workit note meanwhile -t {id}"),
    );
    a.json("sync");
    assert_eq!(a.notes(&id), ["meanwhile"]);
}

#[test]
fn plain_git_carries_the_namespace_too() {
    let (_, a, b) = TestEnv::new().team();
    let id = a.id("add shared");
    a.git(&format!("push -q origin {NAMESPACE}"));
    b.git(&format!("fetch -q origin {NAMESPACE}"));
    a.json(&format!("note a -t {id}"));
    b.json(&format!("note b -t {id}"));
    a.git(&format!("push -q origin {NAMESPACE}"));
    for verb in ["push", "fetch"] {
        assert_eq!(b.git_status(&format!("{verb} -q origin {NAMESPACE}")).code, 1);
    }
    assert_eq!(counts(&b.json("sync")), [0, 1, 1]);
    assert_eq!(b.notes(&id), ["a", "b"]);
}

#[test]
fn criss_cross_merges_give_one_state_and_sync_comes_to_rest() {
    let (origin, a, b) = TestEnv::new().team();
    let id = shared(&a, &b);
    for round in 0..3 {
        for (clone, name) in [(&a, "a"), (&b, "b")] {
            clone.json(&format!("edit {id} --title {name}{round} --label {name}{round}"));
            clone.git(&format!("bundle create -q ../{name}.bundle --glob=refs/workit/tasks/*"));
            clone.json(&format!("note {name}{round} -t {id}"));
        }
        a.json("fetch ../b.bundle");
        b.json("fetch ../a.bundle");
    }
    sync_each([&a, &b, &a]);
    assert_eq!(a.task(&format!("show {id}")), b.task(&format!("show {id}")));
    assert_eq!(a.notes(&id).len(), 6);
    let before = [&a, &b, &origin].map(Dir::stored);
    for _ in 0..5 {
        sync_each([&a, &b]);
    }
    assert_eq!([&a, &b, &origin].map(Dir::stored), before);
}
