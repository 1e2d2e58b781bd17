//! Spec drift.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::deltas::spec;
use crate::harness::*;
use crate::looks::seen;

fn project(env: &TestEnv, claim: &str) -> Dir {
    let repo = env.repo("repo");
    repo.write("src/auth.rs", spec("code"));
    repo.commit("specs/auth/spec.md", &format!("---\ncode: {claim}\n---\n{}", spec("auth")));
    repo
}

/// The first spec's drift, which must be the same with the cache as without it.
fn drift(repo: &Dir) -> Value {
    let cached = repo.json("drift");
    assert_eq!(repo.json("drift"), cached);
    repo.sh("mv .git/workit/cache ../cache");
    assert_eq!(repo.json("drift"), cached);
    repo.sh("rm -r .git/workit/cache && mv ../cache .git/workit/cache");
    cached["specs"][0].clone()
}

fn edit(repo: &Dir, path: &str, line: usize, message: &str) -> String {
    repo.sh(&format!(
        "rewrite '{line}s/$/ {line}/' {path} && git commit -qam '{message}' && git rev-parse HEAD"
    ))
}

#[test]
fn commits_count_until_the_spec_changes_or_is_confirmed() {
    let repo = project(&TestEnv::new(), "[src/auth.rs, lib/gone]");
    repo.commit("src/other.rs", "");
    let first = edit(&repo, "src/auth.rs", 3, "Tighten the check");
    edit(&repo, "src/auth.rs", 5, "Reformat\n\nSpec-OK: billing, auth");
    let spec = drift(&repo);
    assert_eq!(
        spec["changes"],
        json!([{ "commit": first, "subject": "Tighten the check", "files": [{ "path": "src/auth.rs", "ranges": [{ "start": 3, "lines": 1, "removed": 1 }], "symbols": [] }] }])
    );
    assert_snapshot!(seen(&repo, "drift --check"), @r"
    auth  1 commit since the spec  specs/auth/spec.md
      lib/gone matches no file
      <id....>  Tighten the check  src/auth.rs:3

    0 specs up to date. Update the others, or confirm one that still holds:
      git commit --allow-empty -m 'Confirm the spec' --trailer 'Spec-OK: auth'
    [stderr]
    error: 1 spec drifted
    hint: update each spec, or confirm it with a `Spec-OK: NODE` trailer
    [exit 3]
    ");
    repo.git("commit -q --allow-empty -m Confirm -m 'spec-ok: auth'");
    assert_eq!(drift(&repo)["commits"], 0);
    edit(&repo, "src/auth.rs", 7, "Mentions Spec-OK: auth in passing");
    assert_eq!(drift(&repo)["commits"], 1);
    repo.commit("specs/auth/spec.md", "---\ncode: src\n---\n");
    assert_eq!(repo.json("drift --check")["specs"][0]["commits"], 0);
}

#[test]
fn renames_of_the_spec_and_of_the_code_are_followed() {
    let repo = project(&TestEnv::new(), "src/auth.rs");
    let side = repo.worktree("side");
    edit(&repo, "src/auth.rs", 1, "before");
    repo.sh("git mv specs/auth specs/login && git commit -qm 'move the spec'");
    assert_eq!((&drift(&repo)["node"], &drift(&repo)["commits"]), (&json!("login"), &json!(1)));
    repo.sh("git mv src/auth.rs src/login.rs && git commit -qm 'move the code'");
    edit(&repo, "src/login.rs", 4, "after");
    edit(&side, "src/auth.rs", 9, "beside");
    repo.git("merge -q --no-edit side");
    let spec = drift(&repo);
    assert_eq!(
        set(column(&spec["changes"], "subject")),
        set(["before", "move the code", "after", "beside"])
    );
    assert_eq!(spec["unmatched"], json!(["src/auth.rs"]));
}

#[test]
fn a_merge_counts_only_for_its_own_lines_and_ancestry_beats_dates() {
    let repo = project(&TestEnv::new(), "src/*.rs");
    let side = repo.worktree("side").with("GIT_COMMITTER_DATE", "2001-01-01T00:00:00");
    edit(&side, "src/auth.rs", 2, "old by date");
    edit(&repo, "src/auth.rs", 10, "seen by the spec");
    edit(&repo, "specs/auth/spec.md", 5, "update");
    repo.git("merge -q --no-edit side");
    assert_eq!(column(&drift(&repo)["changes"], "subject"), ["old by date"]);
    repo.sh("rewrite '6s/$/ evil/' src/auth.rs && git commit -qa --amend -m evil");
    let changes = drift(&repo)["changes"].take();
    assert_eq!(
        (column(&changes, "subject"), &changes[0]["files"][0]["ranges"]),
        (
            vec!["evil".into(), "old by date".into()],
            &json!([{ "start": 6, "lines": 1, "removed": 1 }])
        )
    );
}

#[test]
fn front_matter_reads_as_people_write_it() {
    let repo = TestEnv::new().repo("repo");
    let forms = [
        "---\ncode: src/a.rs\n---\n",
        "\u{feff}---\r\ntitle: Auth: the sequel\r\ncode:\r\n  - \"./src/a.rs\"  # main\r\n\r\n  - src/\r\nrelated: [x]\r\n---\r\n",
        "---\ncode:\n- **/a.rs\n---",
        "---\ncode: ['src/*.rs',\n  src]\n---\n",
        "---\ncode:\n\t- src\n---\n",
    ];
    forms.iter().enumerate().for_each(|(n, form)| repo.write(&format!("specs/{n}/spec.md"), form));
    repo.write("specs/broken/spec.md", "---\ncode: [src\n---\n");
    repo.write("specs/prose/spec.md", "# Title\ncode: src\n");
    repo.commit("specs/empty/spec.md", "---\ncode:\n---\ncode: src\n");
    repo.commit("src/a.rs", "");
    let specs = repo.json("drift")["specs"].take();
    assert_eq!(column(&specs, "commits"), ["1", "1", "1", "1", "1", "0"]);
    assert_eq!(set(column(&specs, "unmatched")), set(["[]"]));
    assert!(text(&specs[5]["error"]).contains("YAML"));
}

#[test]
fn the_cache_spares_old_commits_and_never_changes_an_answer() {
    let env = TestEnv::new();
    let repo = project(&env, "src");
    let commits = [1, 2, 3].map(|line| edit(&repo, "src/auth.rs", line, "edit"));
    assert_eq!(drift(&repo)["commits"], 3);
    repo.git(&format!("replace --graft {} {}", commits[2], commits[0]));
    assert_eq!(drift(&repo)["commits"], 2);
    repo.git(&format!("replace -d {}", commits[2]));
    assert_eq!(drift(&repo)["commits"], 3);
    repo.sh(
        "printf garbage | dd of=.git/workit/cache/commits.sqlite bs=1 seek=8000 conv=notrunc 2>&1",
    );
    assert_eq!(drift(&repo)["commits"], 3);
    let held =
        std::fs::File::open(repo.path.join(".git/workit/cache/commits.sqlite-lock")).unwrap();
    held.lock().unwrap();
    assert_eq!(repo.json("drift")["specs"][0]["commits"], 3, "while a writer holds the cache");
    drop(held);

    env.root().git(&format!("clone -q --depth 2 file://{} shallow", repo.path.display()));
    let shallow = env.root().at("shallow");
    assert_eq!(
        (&drift(&shallow)["commits"], &shallow.json("drift")["shallow"]),
        (&json!(1), &json!(true))
    );
    shallow.git("fetch -q --unshallow");
    assert_eq!(drift(&shallow)["commits"], 3);

    // With an old commit's object gone, only a run that does not walk it can answer.
    edit(&repo, "src/auth.rs", 4, "new");
    repo.sh(&format!("rm .git/objects/{}/{}", &commits[0][..2], &commits[0][2..]));
    assert_eq!(repo.json("drift")["specs"][0]["commits"], 4);
}

#[test]
fn it_equals_plain_git_on_random_histories() {
    // Branches edit lines far apart, so no merge writes any. Only main edits the spec.
    let oracle = r#"
        seen=$(git log -1 --format=%H --no-merges -- specs/auth/spec.md)
        for commit in $(git log --format=%H --grep='^Spec-OK: auth'); do
            git diff --quiet $commit^ $commit && seen="$seen $commit" || echo $commit
        done > ../alone
        git rev-list --full-history --no-merges HEAD --not $seen -- src | grep -vxFf ../alone || true
    "#;
    for seed in 0..4 {
        let random = &mut Random(seed);
        let repo = project(&TestEnv::new(), "src");
        let dirs = [repo.clone(), repo.worktree("one"), repo.worktree("two")];
        for step in 0..30 {
            let n = random.below(3);
            let dir = dirs[n].with("GIT_COMMITTER_DATE", format!("{} +0000", 1_600_000_000 + step));
            match random.below(12) {
                0 if n == 0 => edit(&dir, "specs/auth/spec.md", 5, "spec"),
                1 => dir.git("commit -q --allow-empty -m confirm -m 'Spec-OK: auth'"),
                2 => edit(&dir, "src/auth.rs", 1 + n * 4, "code\n\nSpec-OK: auth"),
                3..=6 => {
                    dir.git(&format!("merge -q --no-edit {}", random.pick(&["main", "one", "two"])))
                }
                7 => edit(&dir, "src/auth.rs", 1 + n * 4, "code\n\nSpec-OK: other"),
                _ => edit(&dir, "src/auth.rs", 1 + n * 4, "code"),
            };
            if step % 6 == 5 {
                assert_eq!(
                    set(column(&dir.json("drift")["specs"][0]["changes"], "commit")),
                    set(dir.sh(oracle).lines()),
                    "seed {seed}, step {step}"
                );
            }
        }
    }
}

#[test]
fn each_of_many_specs_counts_from_its_own_last_change() {
    let repo = TestEnv::new().repo("repo");
    let write = |n: usize, body: &str| {
        repo.write(&format!("specs/{n:03}/spec.md"), format!("---\ncode: README\n---\n{n} {body}"))
    };
    (0..130).for_each(|n| write(n, "first"));
    repo.commit("README", "1");
    (0..130).step_by(3).for_each(|n| write(n, "second"));
    repo.commit("README", "2");
    repo.commit("README", "3");
    let expected: Vec<_> = (0..130).map(|n| if n % 3 == 0 { "1" } else { "2" }).collect();
    assert_eq!(column(&repo.json("drift")["specs"], "commits"), expected);
}

#[test]
fn an_edit_under_a_name_that_the_spec_has_left_behind_counts_once_merged() {
    for (into, from) in [("main", "side"), ("side", "main")] {
        let repo = TestEnv::new().repo("repo");
        repo.write("specs/auth/spec.md", "---\ncode: src/old\n---\n");
        repo.commit("src/old", &crate::deltas::spec("code"));
        repo.sh("git switch -qc side && rewrite 1s/^/x/ src/old && git commit -qam Edit");
        repo.sh(
            "git switch -q main && git mv src/old src/new && rewrite s/old/new/ specs/auth/spec.md",
        );
        repo.sh(&format!(
            "git commit -qam Rename && git switch -q {into} && git merge -q --no-edit {from}"
        ));
        assert_eq!(column(&repo.json("drift")["specs"][0]["changes"], "subject"), ["Edit"]);
    }
}
