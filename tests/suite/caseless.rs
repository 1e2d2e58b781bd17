//! On a disk that disregards case, with git as the oracle.

use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;
use crate::os::caseless_folder;

fn project() -> Option<(TempDir, Dir)> {
    let folder = caseless_folder()?;
    let repo = TestEnv::new().root().at(folder.path().canonicalize().unwrap().join("repo"));
    repo.write("Src/Main.rs", "1\n");
    repo.sh("git init -q; echo 1 > README; echo 'Build/' > .gitignore
        git update-index --add README Src/Main.rs .gitignore; git commit -qm Begin");
    assert_eq!(repo.git("config core.ignoreCase"), "true");
    Some((folder, repo))
}

fn freshness(repo: &Dir) -> String {
    column(&repo.task("show")["evidence"], "freshness").pop().unwrap()
}

#[test]
fn what_is_uncommitted_is_what_git_would_add() {
    let track_twin = |path: &str| {
        format!(
            "git update-index --add --cacheinfo 100644,$(echo 2 | git hash-object -w --stdin),{path}; git commit -qm Twin"
        )
    };
    let respell =
        "mv README x; mv x readme; mv Src x; mv x SRC; mv SRC/Main.rs x; mv x SRC/main.RS";
    for script in [
        respell.into(),
        format!("{respell}; echo 2 > readme; echo 2 > SRC/new; mkdir build; echo 1 > build/out"),
        format!("{respell}; rm SRC/main.RS"),
        track_twin("readme"),
        format!("{}; echo 2 > Src/other", track_twin("src/other")),
    ] {
        let Some((_folder, repo)) = project() else { return };
        repo.sh(&script);
        let ours = set(items(&repo.json("review")["worktrees"][0]["uncommitted"]).iter().map(text));
        let gits = repo.sh("git add -A; git diff --name-only HEAD; git diff --name-only --cached");
        assert_eq!(ours, set(gits.lines()), "{script}");
    }
}

#[test]
fn evidence_follows_content_and_not_spelling() {
    let Some((_folder, repo)) = project() else { return };
    repo.json("check --name c --scope src -- true");
    assert_eq!(repo.task("show")["evidence"][0]["scope"], json!(["Src"]));
    repo.sh("mv Src x; mv x SRC");
    assert_eq!(freshness(&repo), "fresh");
    repo.write("src/main.rs", "2\n");
    assert_eq!(freshness(&repo), "stale");
}

#[test]
fn the_whole_loop_runs() {
    let Some((_folder, repo)) = project() else { return };
    repo.sh("git config -f .gitworkit workit.check.tests 'test -s New'; git add -A; git commit -qm Rules");
    repo.json("add Greet");
    repo.sh(r#"cd "$(git workit claim --next --worktree | tail -1)"
        echo 1 > New; git mv README readme; git add -A; git commit -qm New; git workit check; git workit submit"#);
    assert_eq!(column(&repo.json("land --all")["landed"], "branch"), ["greet"]);
    repo.json("prune");
    assert_eq!(repo.sh("git status --porcelain; git branch --format='%(refname)'; git ls-files | grep -i readme"), "refs/heads/main\nreadme");
    assert_eq!(repo.json("doctor")["problems"], json!([]));
}

/// As when a repository is copied from a Mac. Both files are there, and a check could read either.
#[cfg(target_os = "linux")]
#[test]
fn the_settings_alone_make_no_two_files_one() {
    let repo = TestEnv::new().repo("repo");
    repo.sh("git config core.ignoreCase true; git config core.precomposeUnicode true");
    repo.commit("caf\u{e9}", "1");
    for twin in ["readme", "cafe\u{301}"] {
        repo.write(twin, "1");
        repo.json("check --name c -- true");
        repo.write(twin, "2");
        assert_eq!(freshness(&repo), "stale", "{twin}");
    }
}
