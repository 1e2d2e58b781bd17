//! Hosts that take only branches.

use super::*;

fn team(env: &TestEnv) -> (Dir, Dir, Dir) {
    let (origin, a, b) = env.team();
    origin.git("config receive.hideRefs refs/workit");
    a.commit(".gitworkit", "[workit \"sync\"]\nbranch = tasks\n");
    a.git("push -q");
    b.git("pull -q");
    (origin, a, b)
}

#[test]
fn tasks_claims_and_erasures_travel_on_one_branch() {
    for format in formats() {
        let (origin, a, b) = team(&TestEnv::of(format));
        let id = exchange(&a, &b);
        let old = closed(&a, "old");
        a.json(ARCHIVE);
        sync_each([&a, &b]);
        assert_eq!(b.notes(&old), ["old-secret"]);
        assert_eq!(
            origin.git("for-each-ref --format=%(refname)"),
            "refs/heads/main\nrefs/heads/tasks"
        );

        let codes = race(2, |n| [&a, &b][n].run(&format!("claim {id} --remote origin")).code);
        assert_eq!(set(codes), set([0, 3]));
        b.json(&format!("redact {} --yes", note_id(&b, &old, "old-secret")));
        sync_each([&b, &a]);
        assert!([&origin, &a, &b].iter().all(|repo| !reaches(repo, "old-secret")));
        assert_eq!(counts(&a.idles("sync")), [0, 0, 0]);
        assert_eq!(a.json("status")["unsynced"], 0);

        a.git("gc -q --prune=now");
        b.json(&format!("note after-gc -t {id}"));
        sync_each([&b, &a]);
        assert_eq!(a.notes(&id), ["a", "b", "after-gc"]);
    }
}

#[test]
fn racers_on_other_tasks_all_get_through() {
    let env = TestEnv::new();
    let (_, a, b) = team(&env);
    let clones = [a, b, env.clone("c")];
    race(6, |n| {
        clones[n % 3].json(&format!("add task-{n}"));
        clones[n % 3].json("sync")
    });
    clones[0].json("fetch");
    assert_eq!(clones[0].json("list")["total"], 6);
}

#[test]
fn a_branch_of_code_is_never_written_over() {
    let (origin, a, _) = TestEnv::new().team();
    origin.git("branch feature main");
    a.json("add waiting");
    let before = origin.stored();
    for name in ["main", "feature", "a..b"] {
        a.git(&format!("config workit.sync.branch {name}"));
        assert!(a.refuses("sync", 2, "invalid_input").contains(name));
    }
    assert_eq!(origin.stored(), before);
}

#[test]
fn the_branch_is_not_reviewed_or_landed() {
    let (_, a, _) = team(&TestEnv::new());
    a.json("add shared");
    a.json("sync");
    a.sh("git fetch -q && git worktree add -q ../tasks tasks");
    assert!(!a.json("review").to_string().contains("\"tasks\","));
    let main = a.git("rev-parse main");
    assert_ne!(a.run("land tasks").code, 0);
    assert_eq!(a.git("rev-parse main"), main);
}

#[test]
fn a_refusal_offers_the_next_way() {
    let (origin, a, _) = TestEnv::new().team();
    origin.script("hooks/update", "echo only your own branch; exit 1");
    a.json("add waiting");
    let advice = || text(&a.run("sync --json").json()["advice"][0]);
    assert!(advice().contains("git config workit.sync.branch"));
    let claim = a.run("claim --next --remote origin --json").json();
    assert!(text(&claim["error"]["hint"]).contains("workit.sync.branch"));
    a.git("config workit.sync.branch tasks");
    assert!(advice().contains("cannot be published") && advice().contains("git workit export"));
    origin.script("hooks/update", "echo invalid committer; exit 1");
    assert!(advice().contains("Forge Committer"));
}

#[test]
fn a_shallow_clone_reads_the_whole_branch() {
    let env = TestEnv::new();
    let (origin, a, b) = team(&env);
    let id = exchange(&a, &b);
    env.root().git(&format!(
        "clone -q --depth 1 --no-single-branch file://{} shallow",
        origin.path.display()
    ));
    let shallow = env.root().at("shallow");
    let boundary = shallow.read(".git/shallow");
    shallow.json("sync");
    shallow.json(&format!("note c -t {id}"));
    sync_each([&shallow, &a]);
    assert_eq!((a.notes(&id).concat(), shallow.read(".git/shallow")), ("abc".into(), boundary));
}

#[test]
fn an_erasure_says_that_older_refs_still_hold_the_text() {
    let (origin, a, _) = TestEnv::new().team();
    let id = closed(&a, "old");
    a.json("sync");
    a.git("config workit.sync.branch tasks");
    a.json("sync");
    a.json(&format!("delete {id} --yes"));
    a.sh(text(&a.json("sync")["advice"][0]).split('`').nth(1).unwrap());
    assert!(!reaches(&origin, "old-secret"));
}
