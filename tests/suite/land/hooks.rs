//! The user's hooks and the remote's, as `land` moves main.

use super::*;

#[test]
fn a_push_that_a_hook_refuses_is_no_landing_and_all_its_words_are_shown() {
    let env = TestEnv::new();
    let (lead, origin) = (project(&env), env.root().at("origin.git"));
    submitted(&lead, "f", "echo 1 > a");
    let old = origin.git("rev-parse main");
    let words = r#"echo >> ~/pushes; seq -f 'Total %g failures' 40; printf 'To fix:\nDone\n'; echo 'To do: lint' >&2
        read _ new _; printf ' \tError Trace:\tsum_test.go:9\n \t%s:refs/heads/main\tok\n' $new; exit 1"#;
    for (hook, kind) in [
        ("origin.git/hooks/pre-receive", "main_protected"),
        ("lead/.git/hooks/pre-push", "push_failed"),
    ] {
        env.root().script(hook, words);
        let answer = land(&lead, "--all --push");
        assert_eq!(refusals(&answer), format!("f: {kind}"));
        assert_eq!(lead.sh("wc -l < ~/pushes; rm ~/pushes").trim(), "1");
        let page = lead.run("land --all --push").stdout;
        lead.sh("rm ~/pushes");
        for said in [text(&answer["refused"][0]["obstacles"][0]["output"]), page] {
            assert_eq!(said.matches(" failures").count(), 40, "{said}");
            assert!(
                ["To do: lint", "To fix:", "Done"].iter().all(|it| said.contains(it))
                    && !said.contains("objects:"),
                "{said}"
            );
        }
        assert_eq!(
            (origin.git("rev-parse main"), standing(&lead, "f")),
            (old.clone(), "submitted".into())
        );
    }
}

#[test]
fn a_remote_that_takes_main_and_refuses_the_tasks_gets_a_warning() {
    let env = TestEnv::new();
    let lead = project(&env);
    let id = submitted(&lead, "f", "echo 1 > a").id("show");
    lead.json("sync");
    env.root().script("origin.git/hooks/pre-receive", "! grep -q refs/workit");
    let answer = land(&lead, "--all --push");
    assert_eq!(landed(&answer), "f");
    let warning = text(&answer["warnings"][0]);
    assert!(warning.contains(&format!("not synced: {}", &id[..8])), "{warning}");
}

#[test]
fn an_install_in_a_worktree_does_not_take_the_clones_hooks_with_it() {
    let install = r#"git config core.hooksPath "$PWD/hooks""#;
    let lead = project_and(
        &TestEnv::new(),
        &format!("git config -f .gitworkit workit.worktree.setup '{install}'"),
    );
    let hooks = || lead.git("config core.hooksPath");
    let own = String::from("./hooks");
    lead.json("start Other --worktree");
    assert_eq!(hooks(), own);

    let f = branch(&lead, "f", "echo 1 > a");
    during_check(&lead, install);
    assert_eq!(outcome(&lead, "f"), ["f", ""]);
    assert_eq!(hooks(), own);

    f.sh(install);
    lead.json("prune");
    assert_eq!((f.has(""), hooks()), (false, own));
}

#[test]
fn hooks_run_once_with_the_environment_that_git_gives_them() {
    let env = TestEnv::new();
    let lead = project(&env);
    let other = branch(&lead, "other", "echo 1 > other");
    for hook in ["pre-push", "post-merge"] {
        let seen = "pwd; env | grep ^GIT_ | grep -v REFLOG_ACTION | sort";
        lead.script(
            &format!(".git/hooks/{hook}"),
            &format!("({seen}) >> ~/{hook}; echo {hook} ran"),
        );
    }
    let seen = || lead.sh("cat ~/pre-push ~/post-merge; rm ~/pre-push ~/post-merge");
    for (name, place) in [("a", &lead), ("b", &other)] {
        // With no terminal, nobody could answer a prompt.
        let by_hand = place.with("GIT_TERMINAL_PROMPT", 0);
        commit(&lead.worktree(&format!("plain-{name}")), &format!("echo 1 > plain-{name}"));
        lead.git(&format!("merge -q plain-{name}"));
        by_hand.git("push -q origin main");
        let gits = seen();
        branch(&lead, name, &format!("echo 1 > {name}"));
        let answer = land(place, &format!("{name} --push"));
        assert_eq!(seen(), gits);
        assert_eq!(answer["output"], "pre-push ran\npost-merge ran");
    }
}
