//! `setup team`.

use crate::gate::{branch, commit, row, verdict};
use crate::harness::*;

#[test]
fn it_guesses_the_checks_from_the_projects_files() {
    let package = r#"{"scripts": {"test": "vitest", "lint": "eslint ."}}"#;
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Files, &[&str]); 5] = [
        (
            &[("Cargo.toml", ""), ("Makefile", "test:")],
            &["require tests", "check.tests cargo test"],
        ),
        (
            &[("pyproject.toml", ""), ("uv.lock", "")],
            &["require tests", "check.tests uv run pytest"],
        ),
        (
            &[("package.json", placeholder), ("Makefile", "test: all")],
            &["require tests", "check.tests make test"],
        ),
        (&[("package.json", "{ not JSON")], &[]),
        (
            &[("go.mod", ""), ("package.json", package), ("pnpm-lock.yaml", "")],
            &[
                "require tests-go",
                "require tests-node",
                "require lint",
                "check.tests-go go test ./...",
                "check.tests-node pnpm run test",
                "check.lint pnpm run lint",
                "worktree.setup pnpm install --frozen-lockfile",
            ],
        ),
    ];
    for (files, settings) in cases {
        let repo = TestEnv::new().repo("repo");
        files.iter().for_each(|(path, text)| repo.write(path, text));
        let said = repo.run("setup team").ok();
        assert!(said.contains("git add .gitworkit"), "{said}");
        assert_eq!(said.contains("No test command could be guessed"), settings.is_empty());
        let written = repo.git("config -f .gitworkit --get-regexp .").replace("workit.", "");
        assert_eq!(set(written.lines()), set(settings.iter().chain(&["strict true"])));
        assert_eq!(repo.json("setup team")["changed"], false);
    }
}

#[test]
fn it_keeps_what_the_team_has_set_and_its_rules_bind() {
    let repo = TestEnv::new().repo("repo");
    repo.write("Cargo.toml", "");
    let theirs = "# ours\n[workit]\n  require = own\n[workit \"check\"]\n  own = true";
    repo.write(".gitworkit", theirs);
    repo.json("setup team");
    assert_eq!(repo.read(".gitworkit"), format!("{theirs}\n[workit]\n\tstrict = true\n"));
    repo.refuses("setup team --remove", 2, "invalid_input");

    commit(&repo, "rm .gitworkit; git workit setup team");
    branch(&repo, "topic", "echo 1 > new");
    assert_eq!(verdict(&row(&repo, "topic")), "not_ready missing");
    assert_eq!(repo.run("review topic --check").code, 3);
}
