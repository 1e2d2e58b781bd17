//! Main moves only on a pass from a clean checkout, and what keeps a check from running is named.

use super::*;

fn cause(answer: &Value) -> String {
    let obstacle = &answer["refused"][0]["obstacles"][0];
    format!("{} {}", text(&obstacle["kind"]), obstacle["cause"].as_str().unwrap_or_default())
}

#[test]
fn a_pass_that_leaned_on_an_ignored_file_does_not_move_main() {
    for reuse in ["", "git config -f .gitworkit workit.reuse team"] {
        let lead = project_and(&TestEnv::new(), &format!("echo lib > .gitignore; {reuse}"));
        during_check(&lead, "test ! -e app || test -e lib/util || exit 1");
        let f = submitted(&lead, "f", "mkdir lib; touch lib/util app");
        assert_eq!(outcome(&lead, "--all"), ["", "f: failed"]);
        lead.json("prune");
        assert!(f.has("lib/util"));
    }
}

#[test]
fn only_a_pass_from_the_scratch_worktree_spares_a_run() {
    let env = TestEnv::new();
    let lead = project_and(&env, "git config -f .gitworkit workit.reuse team");
    let f = submitted(&lead, "f", "echo 1 > a");
    runs(&lead);
    assert_eq!((outcome(&f, "")[0].as_str(), runs(&lead)), ("f", 1));
    lead.json("sync");
    let mate = env.clone("mate");
    mate.json("sync");
    assert_eq!(outcome(&branch(&mate, "twin", "echo 1 > a"), ""), ["twin", ""]);
    assert_eq!(runs(&lead), 0);
}

#[test]
fn each_run_finds_only_the_commit_its_set_up_and_the_kept_folders() {
    let lead = project_and(
        &TestEnv::new(),
        "mkdir 'w[eb]' java; touch Cargo.toml 'w[eb]/package.json' java/pom.xml
         printf 'out\\ntarget\\nnode_modules\\n' > .gitignore
         git config -f .gitworkit workit.worktree.setup 'echo once >> made'",
    );
    during_check(
        &lead,
        "echo $(cat made; find . -name old | sort) > ~/seen
         for dir in out target java/target 'w[eb]/node_modules'; do mkdir -p \"$dir\"; touch \"$dir/old\"; done",
    );
    let seen = |name: &str, script: &str| {
        assert_eq!(
            outcome(&branch(&lead, name, &format!("echo 1 > {name}; {script}")), "")[0],
            name
        );
        lead.sh("cat ~/seen")
    };
    assert_eq!(seen("a", ""), "once");
    assert_eq!(seen("b", ""), "once ./target/old ./w[eb]/node_modules/old");
    assert_eq!(seen("c", "git config -f .gitworkit workit.worktree.keep out"), "once ./out/old");
    assert_eq!(seen("d", "git config -f .gitworkit workit.worktree.keep ''"), "once");
}

#[test]
fn files_are_written_anew_for_a_new_attribute() {
    let lead = project(&TestEnv::new());
    during_check(&lead, "cp README ~/seen");
    land(&branch(&lead, "a", "echo 1 > a"), "");
    land(&branch(&lead, "b", "echo 'README text eol=crlf' > .gitattributes"), "");
    assert_eq!(lead.read("../home/seen"), "hello\r\n");
}

#[test]
fn files_that_were_committed_with_crlf_are_not_taken_for_changed() {
    let lead = project_and(&TestEnv::new(), r"printf 'a\r\n' > old.bat");
    lead.sh(
        "echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm eol",
    );
    lead.sh("git switch -qc f; echo 1 > a; git add a; git commit -qm a; git switch -q main");
    // Once it is touched, git says that such a file is modified.
    during_check(&lead, "touch *.bat");
    assert_eq!(outcome(&lead, "f"), ["f", ""]);

    lead.sh(
        r"git switch -qc mixed; blob=$(printf 'a\r\nb\n' | git hash-object -w --stdin)
          git update-index --add --cacheinfo 100644,$blob,mixed.bat; git commit -qm mixed; git switch -qf main",
    );
    assert_eq!(outcome(&lead, "mixed"), ["mixed", ""]);
}

#[test]
fn a_missing_key_or_program_is_named_and_blames_nobody() {
    let lead = project(&TestEnv::new());
    lead.sh(r#"vault='test -e "$(git rev-parse --git-dir)/vault-key" && tr a-z n-za-m'
           git config filter.vault.clean "$vault"; git config filter.vault.smudge "$vault"
           git config filter.vault.required true; touch .git/vault-key"#);
    commit(&lead, "echo 'diary filter=vault' > .gitattributes; echo dear > diary");
    lead.sh("git switch -qc f; echo 1 > a; git add a; git commit -qm a; git workit check; git workit submit; git switch -q main");
    let answer = land(&lead, "--all");
    assert_eq!(cause(&answer), "cannot_test checkout");
    assert!(answer.to_string().contains(".git/worktrees/_land"), "{answer}");
    lead.sh("cp .git/vault-key .git/worktrees/_land");

    during_check(&lead, "no-such-program || exit");
    assert_eq!(cause(&land(&lead, "--all")), "cannot_test program");
    during_check(&lead, "test ! -e a || exit 130");
    assert_eq!(cause(&land(&lead, "--all")), "cannot_test interrupted");
    during_check(&lead, "");
    let unsigned =
        lead.git_status("-c commit.gpgSign=true -c gpg.program=false workit land f --json");
    assert!(unsigned.error(2, "invalid_input").contains("could not sign"));
    assert_eq!(outcome(&lead, "--all"), ["f", ""]);
}

#[test]
fn main_names_no_submodule_commit_that_a_new_clone_cannot_get() {
    let env = TestEnv::new();
    env.repo("library");
    let lead = project_with(&env, "git submodule -q add ../library");
    let start = |title: &str, script: &str| {
        let dir = lead.at(text(&lead.json(&format!("start {title} --worktree"))["worktree"]));
        commit(&dir, script);
        dir.json("submit");
        dir
    };
    let bump = start("bump", "git -C library commit -q --allow-empty -m more");
    start("stray", "git init -q inner; git -C inner commit -q --allow-empty -m own");
    start("moved", "git config -f .gitmodules submodule.library.url ../nowhere");
    let earlier = "git -C library commit -q --allow-empty -m gone; git commit -qam gone";
    start("earlier", &format!("{earlier}; git -C library reset -q HEAD^; touch earlier"));
    lead.git("config submodule.library.url my-mirror");
    lead.git("config submodule.library.update none");
    assert_eq!(
        outcome(&lead, "--all --push"),
        ["", "bump: submodule, stray: submodule, moved: submodule, earlier: submodule"]
    );
    bump.git("-C library push -q origin HEAD:refs/heads/more");
    lead.git("config --unset submodule.library.update");
    let settings = lead.read(".git/config");
    assert_eq!(outcome(&lead, "bump --push"), ["bump", ""]);
    assert_eq!(outcome(&lead, "earlier --push --strategy squash"), ["earlier", ""]);
    assert_eq!(lead.read(".git/config"), settings);
    env.root().git("clone -q --recurse-submodules origin.git fresh");
}

#[test]
fn read_only_leftovers_are_cleared_from_the_one_scratch_worktree() {
    let lead = project(&TestEnv::new());
    during_check(
        &lead,
        "test ! -e cache || exit 1; mkdir -p cache/a; touch cache/a/b; chmod -R a-w cache",
    );
    for name in ["a", "b"] {
        branch(&lead, name, &format!("echo 1 > {name}"));
        lead.run_unprivileged(&format!("land {name}")).ok();
    }
    assert_eq!(
        (lead.sh("ls ../lead.worktrees; chmod -R u+w ../lead.worktrees"), runs(&lead)),
        ("_land".into(), 2)
    );
}

#[test]
fn it_never_lies_below_the_users_files() {
    let env = TestEnv::new();
    let lead = project(&env).with("TMPDIR", env.root().path.display());
    lead.git("config workit.worktree.dir trees");
    during_check(&lead, "pwd -P > ~/seen");
    land(&branch(&lead, "f", "echo 1 > a"), "");
    assert!(!std::path::Path::new(&lead.sh("cat ~/seen")).starts_with(&lead.path));
}

#[test]
fn no_variable_leads_it_into_another_checkout_or_a_shared_build() {
    let lead = project(&TestEnv::new());
    during_check(&lead, "echo $CARGO_TARGET_DIR $PYTHONPATH | sed \"s|$PWD|.|g\" > ~/seen");
    let f = branch(&lead, "f", "echo 1 > a");
    let paths = format!("{}/src:/usr/lib:{}", f.path.display(), lead.path.display());
    land(&f.with("CARGO_TARGET_DIR", "/shared").with("PYTHONPATH", paths), "");
    assert_eq!(lead.sh("cat ~/seen"), "./target ./src:/usr/lib:.");
}

#[test]
fn a_check_that_imports_another_copy_of_the_project_gives_no_result() {
    let lead = project_and(
        &TestEnv::new(),
        "mkdir src .venv; echo 'TWO = 2' > src/calc.py; echo .venv > .gitignore; touch .venv/tool.py",
    );
    let lead = lead.with("PYTHONDONTWRITEBYTECODE", "1");
    lead.sh(r#"python3 -m venv --without-pip ~/env; ln -s ~/env/lib/*/site-packages ~/site
           ln -s "$PWD" ~/link; git clone -q . ~/clone; echo ~/link/.venv > ~/site/tool.pth"#);
    let python = "~/env/bin/python -c 'import tool, calc; assert calc.TWO == 2' || exit";
    submitted(&lead, "wrong", "echo 'TWO = 3' > src/calc.py");
    submitted(&lead, "removed", "git rm -q src/calc.py");

    during_check(&lead, python);
    // What pip leaves, with `-e` and without.
    for (install, copy) in [
        ("echo ~/link/src > ~/site/calc.pth", "lead/src/calc.py"),
        ("echo ~/clone/src > ~/site/calc.pth", "clone/src/calc.py"),
        ("cp src/calc.py ~/site", "site-packages/calc.py"),
    ] {
        lead.sh(install);
        for name in ["wrong", "removed"] {
            let answer = land(&lead, name);
            assert_eq!(cause(&answer), "cannot_test other_copy", "{install}: {name}");
            assert!(answer.to_string().contains(copy), "{answer}");
            assert_eq!(standing(&lead, name), "submitted");
        }
    }

    // The runner uses the installed copy, and its tests the commit's.
    during_check(&lead, &format!("{python}\nenv PYTHONPATH=src {python}"));
    submitted(&lead, "good", "echo '# Two' >> src/calc.py");
    assert_eq!(outcome(&lead, "wrong"), ["", "wrong: failed"]);
    assert_eq!(outcome(&lead, "good"), ["good", ""]);
}

#[test]
fn no_pass_rests_on_what_a_failed_run_or_another_set_up_left_in_a_cache() {
    let set_up = "git config -f .gitworkit workit.worktree.setup";
    let lead = project_and(
        &TestEnv::new(),
        &format!(
            "touch Cargo.toml; {set_up} 'mkdir -p target; touch target/made'
            git config -f .gitworkit workit.checks.tests.scope test.sh"
        ),
    );
    during_check(&lead, "test -e target/made || exit 1");
    assert_eq!(outcome(&branch(&lead, "a", "echo 1 > a"), ""), ["a", ""]);
    assert_eq!(outcome(&branch(&lead, "b", &format!("{set_up} true")), ""), ["", "b: failed"]);
    let late = "echo 'test -e target/tool || { touch target/tool; exit 1; }' >> test.sh";
    assert_eq!(outcome(&branch(&lead, "c", late), ""), ["", "c: failed"]);
}

#[test]
fn git_crypts_key_reaches_every_worktree_and_its_lack_is_named() {
    let env = TestEnv::new();
    let lead = project(&env);
    lead.sh(
        r#"crypt='test -e "$(git rev-parse --git-dir)/git-crypt/key" && tr a-z n-za-m'
           git config filter.git-crypt.clean "$crypt"; git config filter.git-crypt.smudge "$crypt"
           git config filter.git-crypt.required true; mkdir .git/git-crypt; touch .git/git-crypt/key"#,
    );
    commit(&lead, "echo 'diary filter=git-crypt' > .gitattributes; echo dear > diary");
    during_check(&lead, "grep -q dear diary || exit 1");
    let f = lead.at(text(&lead.json("start Work --worktree")["worktree"]));
    commit(&f, "cp diary copy");
    assert_eq!((outcome(&f, "")[0].as_str(), lead.read("copy")), ("work", "dear\n".into()));
    lead.git("push -q");
    assert_eq!(
        cause(&land(&branch(&env.clone("locked"), "g", "echo 1 > b"), "")),
        "cannot_test filter"
    );
}
