//! Spec deltas: each row of the table in `docs/specs.md`, and the rules behind it.

use serde_json::{Value, json};

use crate::harness::*;

/// Long enough, and different enough from the others, for git to follow a rename.
pub fn spec(name: &str) -> String {
    (0..12).map(|n| format!("{name} {name} {name}: rule {n}\n")).collect()
}

fn project(env: &TestEnv) -> Dir {
    let repo = env.repo("repo");
    for name in ["alpha", "beta", "gamma"] {
        repo.write(&format!("specs/{name}/spec.md"), spec(name));
    }
    repo.commit("specs/alpha/notes.md", "beside the spec\n");
    repo
}

pub fn row(answer: &Value, branch: &str) -> Value {
    items(&answer["worktrees"])
        .into_iter()
        .find(|row| row["branch"] == branch)
        .unwrap_or_else(|| panic!("no {branch} in {answer}"))
}

/// A row's ops as `<op> <node> <flags>`.
fn ops(answer: &Value, branch: &str) -> Vec<String> {
    let row = row(answer, branch);
    assert_eq!(row["error"], json!(null));
    let describe = |op: &Value| {
        let flags = ["committed", "dirty", "diverged"].into_iter().filter(|flag| op[flag] == true);
        [text(&op["op"]), text(&op["node"])]
            .into_iter()
            .chain(flags.map(String::from))
            .collect::<Vec<_>>()
            .join(" ")
    };
    items(&row["ops"]).iter().map(describe).collect()
}

#[test]
fn every_row_of_the_table() {
    for format in formats() {
        let repo = project(&TestEnv::of(format));
        let twice = repo.worktree("twice");
        twice.commit("specs/alpha/spec.md", "committed\n");
        twice.write("specs/alpha/spec.md", "then edited\n");
        repo.worktree("deleted-on-main").commit("specs/beta/spec.md", &(spec("beta") + "more\n"));
        repo.worktree("moved-on-main").write("specs/gamma/spec.md", spec("gamma") + "more\n");
        repo.worktree("mv").sh("mv specs/alpha specs/renamed");
        repo.worktree("untracked").write("specs/new node/spec.md", "new\n");
        repo.worktree("landed").write("specs/landed/spec.md", "same bytes\n");
        repo.worktree("both-added").commit("specs/landed/spec.md", "other bytes\n");
        repo.worktree("beside").commit("specs/alpha/notes.md", "changed\n");
        repo.worktree("undone").sh("echo x >> specs/alpha/spec.md && git add -A && git show HEAD:specs/alpha/spec.md > specs/alpha/spec.md");
        repo.worktree("behind");
        repo.worktree("removes").sh("rm -r specs/alpha");
        repo.worktree("o").sh("git checkout -q --orphan orphan && git commit -qm root");
        repo.worktree("u").git("checkout -q --orphan unborn");
        repo.worktree("gone").sh("rm -rf $PWD");
        repo.sh("git rm -rq specs/beta && git mv specs/gamma specs/delta");
        repo.commit("specs/landed/spec.md", "same bytes\n");

        let answer = repo.idles("deltas");
        assert_eq!(ops(&answer, "twice"), ["edited alpha committed dirty"]);
        assert_eq!(ops(&answer, "deleted-on-main"), ["edited beta committed diverged"]);
        assert_eq!(ops(&answer, "moved-on-main"), ["edited gamma dirty diverged"]);
        assert_eq!(ops(&answer, "mv"), ["moved renamed dirty"]);
        assert_eq!(ops(&answer, "untracked"), ["added new node dirty"]);
        assert_eq!(ops(&answer, "both-added"), ["edited landed committed diverged"]);
        assert_eq!(ops(&answer, "removes"), ["deleted alpha dirty"]);
        for quiet in ["main", "landed", "beside", "undone", "behind"] {
            assert_eq!(ops(&answer, quiet), [""; 0], "{quiet}");
        }
        for broken in ["orphan", "unborn", "gone"] {
            assert!(row(&answer, broken)["error"].is_string(), "{broken}");
        }
        let moved = row(&answer, "mv");
        assert_eq!(
            (&moved["ops"][0]["from"], &moved["ops"][0]["path"]),
            (&json!("specs/alpha/spec.md"), &json!("specs/renamed/spec.md"))
        );
        assert_eq!(
            (text(&moved["path"]), text(&moved["base"])),
            (repo.path.with_file_name("mv").display().to_string(), repo.git("rev-parse HEAD^"))
        );
        assert_eq!(
            twice
                .at("specs")
                .with("GIT_LITERAL_PATHSPECS", 1)
                .with("GIT_INDEX_FILE", "/nowhere")
                .json("deltas"),
            answer
        );
    }
}

#[test]
fn a_sparse_checkout_has_not_deleted_what_it_leaves_out() {
    let repo = project(&TestEnv::new());
    for (name, index) in [("cone", "--no-sparse-index"), ("sparse-index", "--sparse-index")] {
        let worktree = repo.worktree(name);
        worktree.commit("specs/beta/spec.md", "committed, then left out\n");
        worktree.git(&format!("sparse-checkout set --cone {index} specs/alpha"));
        worktree.write("specs/alpha/spec.md", "edited\n");
        assert_eq!(
            ops(&repo.json("deltas"), name),
            ["edited alpha dirty", "edited beta committed"]
        );
    }
}

#[test]
fn the_disk_is_read_as_git_add_would_read_it() {
    let repo = project(&TestEnv::new());
    repo.write(".gitignore", "specs/scratch/\n");
    repo.commit(".gitattributes", "*.md text eol=crlf\n");
    let worktree = repo.worktree("work");
    worktree.sh("touch specs/*/spec.md && git update-index --assume-unchanged specs/beta/spec.md && git update-index --split-index");
    worktree.write("specs/scratch/spec.md", "ignored\n");
    assert_eq!(ops(&repo.json("deltas"), "work"), [""; 0]);
    worktree.write("specs/beta/spec.md", "changed in secret\r\n");
    assert_eq!(ops(&repo.json("deltas"), "work"), ["edited beta dirty"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "a Mac takes no such name")]
fn a_path_that_is_not_utf8_has_a_lossless_form() {
    let repo = project(&TestEnv::new());
    repo.worktree("work").sh(r"dir=specs/$(printf 'caf\351'); mkdir $dir; echo new > $dir/spec.md");
    let answer = repo.json("deltas");
    assert_eq!(ops(&answer, "work"), ["added caf\u{fffd} dirty"]);
    assert_eq!(row(&answer, "work")["ops"][0]["path_base64"], "c3BlY3MvY2Fm6S9zcGVjLm1k");
}

#[test]
fn an_uncommitted_merge_of_main_is_not_the_worktrees_change() {
    let repo = project(&TestEnv::new());
    let worktree = repo.worktree("work");
    worktree.commit("specs/alpha/spec.md", "ours\n");
    repo.commit("specs/beta/spec.md", "main's first\n");
    worktree.git("merge -q --no-commit main");
    repo.commit("specs/beta/spec.md", "main's second\n");
    assert_eq!(ops(&repo.json("deltas"), "work"), ["edited alpha committed"]);
}

#[test]
fn settings_choose_the_specs_and_main_and_colliding_nodes_take_a_suffix() {
    let repo = project(&TestEnv::new());
    repo.commit(".gitworkit", "\u{feff}[workit]\r\n\tspecs = docs/**/*.md\r\n\tspecs = :!docs/old/**\r\n\tmain = trunk\r\n");
    repo.refuses("deltas", 1, "not_found");
    repo.git("branch trunk");
    for path in [
        "docs/api/auth/spec.md",
        "docs/web/auth/spec.md",
        "docs/adr/1.md",
        "docs/adr/2.md",
        "docs/old/x.md",
        "specs/x/spec.md",
    ] {
        repo.commit(path, path);
    }
    assert_eq!(
        column(&row(&repo.json("deltas"), "main")["ops"], "node"),
        ["1", "2", "api_auth", "web_auth"]
    );
    assert_eq!(ops(&repo.json("deltas --main HEAD"), "main"), [""; 0]);
    repo.git("config workit.specs 'specs/*/spec.md'");
    assert_eq!(ops(&repo.json("deltas main"), "main"), ["added x committed"]);
}

#[test]
fn a_missing_object_or_a_bad_revision_fails_its_own_row_only() {
    let repo = project(&TestEnv::new());
    for name in ["first", "no-tree", "no-blob", "no-parent", "last"] {
        let worktree = repo.worktree(name);
        worktree.commit("file", name);
        worktree.git("mv specs/alpha specs/moved");
        worktree.commit("specs/moved/spec.md", &(spec("alpha") + name));
    }
    for object in ["no-tree:specs", "no-blob:specs/moved/spec.md", "no-parent^"] {
        let id = repo.git(&format!("rev-parse {object}"));
        repo.sh(&format!("rm .git/objects/{}/{}", &id[..2], &id[2..]));
    }
    let answer = repo.json("deltas first no-tree no-blob no-parent nonesuch @{upstream} last");
    let failed: Vec<_> =
        items(&answer["worktrees"]).iter().map(|row| row["error"].is_string()).collect();
    assert_eq!(failed, [false, true, true, true, true, true, false]);
    assert_eq!(ops(&answer, "last"), ["moved moved committed"]);
}

#[test]
fn a_nested_worktree_that_lost_its_git_file_does_not_answer_as_its_parent() {
    let repo = project(&TestEnv::new());
    repo.sh("git worktree add -q -b inner inner && rm inner/.git");
    assert!(row(&repo.json("deltas"), "inner")["error"].is_string());
}

#[test]
fn partial_clones_fetch_what_they_lack() {
    let env = TestEnv::new();
    let repo = project(&env);
    repo.sh(
        "git config uploadpack.allowFilter true && git config uploadpack.allowAnySHA1InWant true",
    );
    let worktree = repo.worktree("work");
    worktree.git("mv specs/alpha specs/moved");
    worktree.commit("specs/moved/spec.md", &(spec("alpha") + "more\n"));
    for filter in ["blob:none", "tree:0"] {
        let name = filter.replace(':', "-");
        env.root().git(&format!(
            "clone -q --bare --filter={filter} file://{} {name}",
            repo.path.display()
        ));
        assert_eq!(
            ops(&env.root().at(name).json("deltas work"), "work"),
            ["moved moved committed"]
        );
    }
}
