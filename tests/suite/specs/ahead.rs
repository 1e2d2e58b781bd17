//! Drift before it happens, and what a count of it does not cover.

use super::*;
use crate::gate::{branch, project_with, verdict};
use crate::land::submitted;

const SPEC: &str = "openspec/specs/auth/spec.md";

fn project(rules: &str) -> Dir {
    let spec = format!("mkdir -p openspec/specs/auth; printf -- '{}' > {SPEC}", claiming("code"));
    project_with(&TestEnv::new(), &format!("{spec}\n{rules}"))
}

fn left_behind(dir: &Dir, name: &str) -> Vec<String> {
    let notices = items(&row(dir, name)["notices"]);
    let drift = notices.iter().filter(|it| it["kind"] == "drift");
    drift.map(|it| format!("{} {}", text(&it["node"]), it["commits"])).collect()
}

#[test]
fn review_foretells_what_drift_counts_after_the_merge() {
    let (code, spec) = ("echo 1 >> code", &format!("echo more >> {SPEC}")[..]);
    let cases: [(&[&str], &[&str]); 5] = [
        (&[code, code], &["auth 2"]),
        (&[code, spec], &[]),
        (&[code, spec, code], &["auth 1"]),
        (&["echo 1 > other"], &[]),
        (&["git mv code moved"], &["auth 1"]),
    ];
    for (steps, expected) in cases {
        let lead = project("");
        let topic = lead.worktree("topic");
        steps.iter().for_each(|step| commit(&topic, step));
        assert_eq!(left_behind(&lead, "topic"), expected, "{steps:?}");
        assert_eq!(verdict(&row(&lead, "topic")), "ready");
        lead.git("merge -q --no-ff --no-edit topic");
        assert_eq!(counts(&lead), [*expected.first().unwrap_or(&"auth 0")], "{steps:?}");
    }
}

#[test]
fn it_counts_mains_newer_specs_and_not_mains_own_drift() {
    let lead = project("");
    commit(&lead, "echo 1 >> code; git push -q");
    commit(&lead.worktree("topic"), "echo 1 >> README");
    assert_eq!(left_behind(&lead, "topic"), [""; 0]);
    lead.commit("specs/docs/spec.md", &claiming("README"));
    assert_eq!(left_behind(&lead, "topic"), ["docs 1"]);
}

#[test]
fn nothing_that_main_does_meanwhile_hides_it() {
    let edit_spec = &format!("echo more >> {SPEC}")[..];
    let cases: [(&[&str], &str); 3] = [
        (&["echo 1 >> code"], &format!("git mv code new; rewrite s/code$/new/ {SPEC}")),
        (&[edit_spec, "echo 1 >> README"], &format!("rewrite 's/code$/[code, README]/' {SPEC}")),
        (
            &["echo 1 >> README"],
            "git config -f .gitworkit workit.specs '*.md'; printf -- '---\ncode: README\n---' > auth.md",
        ),
    ];
    for (steps, meanwhile) in cases {
        let lead = project("");
        let topic = lead.worktree("topic");
        steps.iter().for_each(|step| commit(&topic, step));
        commit(&lead, meanwhile);
        lead.git("push -q");
        assert_eq!(left_behind(&topic, "topic"), ["auth 1"], "{meanwhile}");
    }
}

#[test]
fn a_landed_trailer_names_the_spec_that_was_confirmed() {
    for strategy in ["squash", "rebase"] {
        let lead = project("mkdir api; mv openspec api");
        let topic = lead.worktree("topic");
        topic.sh("echo 1 >> code; git commit -qam Edit -m 'Spec-OK: auth'");
        lead.commit("specs/auth/spec.md", &claiming("code"));
        lead.git("push -q");
        lead.json(&format!("land topic --strategy {strategy}"));
        assert_eq!(counts(&lead), ["api_auth 0", "auth 1"], "{strategy}");
    }
}

#[test]
fn main_can_make_it_an_obstacle_and_no_branch_can_unmake_it() {
    let lead = project("git config -f .gitworkit workit.drift true");
    let topic =
        branch(&lead, "topic", "echo 1 >> code; git config -f .gitworkit workit.drift false");
    assert_eq!(verdict(&row(&lead, "topic")), "not_ready protected drift");
    assert!(topic.run("submit").stderr.contains("leaves the spec auth behind by changing code"));
    assert_eq!(lead.run("land topic").code, 3);
    confirm(&topic, "auth");
    assert_eq!(verdict(&row(&lead, "topic")), "not_ready protected");

    let proposer = branch(&lead, "proposer", "echo 2 >> code");
    proposer.commit("openspec/changes/two/specs/auth/spec.md", "### Requirement: Two\n");
    assert_eq!(verdict(&row(&lead, "proposer")), "ready");
    proposer.commit("specs/broken/spec.md", &claiming("[code"));
    assert_eq!(verdict(&row(&lead, "proposer")), "unknown unknown");
}

#[test]
fn a_confirmation_survives_landing_and_vouches_for_no_other_branch() {
    for strategy in ["merge", "squash", "rebase"] {
        let lead = project("seq 20 >> code");
        submitted(&lead, "careless", "rewrite s/^2$/two/ code");
        let careful = branch(&lead, "careful", "rewrite s/^18$/eighteen/ code");
        confirm(&careful, "auth");
        careful.json("submit");
        lead.json(&format!("land --all --strategy {strategy}"));
        assert_eq!(counts(&lead), ["auth 1"], "{strategy}");
    }
    let lead = project("");
    let partly = branch(&lead, "partly", "echo 1 >> code");
    partly.commit("openspec/changes/two/specs/auth/spec.md", "Proposed, and not yet applied.");
    partly.sh("echo 2 >> code; git commit -qam Tidy -m 'Spec-OK: auth'; git workit submit");
    lead.json("land --all --strategy squash");
    assert_eq!(counts(&lead), ["auth 1"]);
}

#[test]
fn coverage_and_paths_say_who_claims_what() {
    let repo = TestEnv::new().repo("repo");
    for path in ["src/a.rs", "src/b.rs", "src/c.rs", "lib/x/1", "lib/2", ".ci/run", "docs/a.md"] {
        repo.write(path, "fn run() {}\n");
    }
    repo.write("specs/one/spec.md", claiming("[src/a.rs, README]"));
    repo.commit("specs/two/spec.md", &claiming("[src/a.*, src/b.rs#run]"));
    assert_snapshot!(seen(&repo, "drift --coverage"), @r"
    No spec claims
      lib/      2 files
      src/c.rs

    Of 6 files of code, specs claim 2 whole and 1 in part.
    [exit 0]
    ");
    assert_eq!(repo.json("drift --coverage src")["coverage"]["unclaimed"], json!(["src/c.rs"]));
    let claimants = |line: &str| column(&repo.at("src").json(line)["specs"], "node").join(" ");
    assert_eq!(
        ["drift a.rs", "drift b.rs", "drift a.new", "drift ../README", "drift .", "drift ../lib"]
            .map(claimants),
        ["one two", "two", "two", "one", "one two", ""]
    );
    assert_eq!(repo.run("drift lib").ok().trim(), "No spec at HEAD claims lib.");
}

#[test]
fn check_says_when_it_had_nothing_to_check_or_a_shallow_history() {
    let env = TestEnv::new();
    let repo = env.repo("repo");
    let passed = repo.run("drift --check");
    assert!(passed.code == 0 && passed.stderr.contains("No spec at HEAD claims code"));
    repo.commit("specs/a/spec.md", &claiming("README"));
    env.root().git(&format!("clone -q --depth 1 file://{} shallow", repo.path.display()));
    assert!(env.root().at("shallow").run("drift --check").stderr.contains("is shallow"));
    assert_eq!(repo.run("drift --check").stderr, "");
}

#[test]
fn a_missing_blob_fails_only_the_specs_that_need_it() {
    let repo = TestEnv::new().repo("repo");
    for name in ["edited", "lost", "moved", "sound"] {
        repo.write(name, crate::deltas::spec(name));
        repo.write(&format!("specs/{name}/spec.md"), claiming(name));
    }
    commit(&repo, "");
    let blobs = repo.git("rev-parse HEAD:edited HEAD:moved HEAD:specs/lost/spec.md");
    commit(&repo, "git mv moved away; for f in away edited sound; do echo 1 >> $f; done");
    repo.sh("cp -r .git/objects ../objects");
    blobs
        .lines()
        .for_each(|id| drop(repo.sh(&format!("rm -f .git/objects/{}/{}", &id[..2], &id[2..]))));

    let specs = items(&repo.json("drift")["specs"]);
    let failed = specs.iter().filter(|spec| !spec["error"].is_null());
    assert_eq!(Vec::from_iter(failed.map(|spec| text(&spec["node"]))), ["edited", "lost", "moved"]);
    assert_eq!(specs[3]["changes"][0]["files"][0]["ranges"][0]["start"], 13);
    repo.sh("cp -rn ../objects .git");
    assert_eq!(set(column(&repo.json("drift")["specs"], "error")), set(["null"]));
}
