//! Logs read as git shows them: through replace refs, grafts and the shallow file.

use serde_json::json;

use crate::harness::*;

/// Writes a copy of a commit with `from` changed to `to`, and returns the copy.
pub fn corrected(repo: &Dir, commit: &str, from: &str, to: &str) -> String {
    let text =
        repo.git(&format!("--no-replace-objects cat-file commit {commit}")).replace(from, to)
            + "\n";
    repo.exec("git", "hash-object -t commit -w --stdin", text.as_bytes()).ok()
}

fn summary(repo: &Dir) -> String {
    text(&repo.task("show")["progress"]["summary"])
}

#[test]
fn replacing_an_event_changes_show_at_once_and_back() {
    for format in storages() {
        let (origin, repo, _) = TestEnv::of(format).team();
        let id = repo.id("start title");
        let commit = text(&repo.task("note tpyo")["revision"]);
        repo.git(&format!("replace {commit} {}", corrected(&repo, &commit, "tpyo", "typo")));
        assert_eq!(summary(&repo), "typo");
        assert_eq!(column(&repo.json("log")["events"], "replaced"), ["false", "false", "true"]);
        assert_eq!(summary(&repo.with("GIT_NO_REPLACE_OBJECTS", "1")), "tpyo");
        assert!(repo.git("-c core.useReplaceRefs=false workit show").contains("tpyo"));
        assert_eq!(summary(&repo.with("GIT_REPLACE_REF_BASE", "refs/other/")), "tpyo");

        // Appends and sync use the raw history.
        repo.json("edit --label later");
        assert_eq!(
            repo.git(&format!("--no-replace-objects rev-parse refs/workit/tasks/{id}^")),
            commit
        );
        repo.json("sync");
        assert_eq!(origin.notes(&id), ["tpyo"]);
        assert_eq!(summary(&repo), "typo");
        repo.git(&format!("replace -d {commit}"));
        assert_eq!(summary(&repo), "tpyo");
    }
}

#[test]
fn replacements_chain_four_deep_as_in_git() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add other");
    let id = repo.id("start title");
    let mut commit = text(&repo.task("note hop0")["revision"]);
    repo.git("update-ref refs/replace/junk HEAD");
    for hop in 1..=5 {
        let next = corrected(&repo, &commit, &format!("hop{}", hop - 1), &format!("hop{hop}"));
        repo.git(&format!("update-ref refs/replace/{commit} {next}"));
        commit = next;
        assert_eq!(repo.git_status(&format!("log refs/workit/tasks/{id}")).code == 0, hop < 5);
        if hop < 5 {
            assert_eq!(summary(&repo), format!("hop{hop}"));
        }
    }
    repo.refuses(&format!("show {id}"), 1, "damaged");
    assert_eq!(repo.titles("list"), ["other"]);
}

#[test]
fn grafts_and_the_shallow_file_cut_a_log_as_they_cut_git_log() {
    let repo = TestEnv::new().repo("repo");
    let id = repo.id("add title");
    let commits = ["one", "two", "three"]
        .map(|note| text(&repo.task(&format!("note {note} -t {id}"))["revision"]));
    repo.write(".git/info/grafts", format!("# a comment\n{} {}\n", commits[2], commits[0]));
    assert_eq!(repo.notes(&id), ["one", "three"]);
    assert_eq!(repo.task(&format!("show {id}"))["event_count"], json!(3));
    repo.write(".git/info/grafts", "");
    repo.write(".git/shallow", format!("{}\n", commits[1]));
    assert_eq!(repo.notes(&id), ["two", "three"]);
    repo.sh("rm .git/shallow");
    assert_eq!(repo.task(&format!("show {id}"))["event_count"], json!(4));
}
