//! The commits that `land` makes.

use super::*;

const STRATEGIES: [&str; 3] = ["merge", "squash", "rebase"];

#[test]
fn each_strategy_lands_a_stack_in_each_format() {
    let formats = formats().into_iter().cycle();
    for (strategy, format) in STRATEGIES.into_iter().chain(["squash"]).zip(formats) {
        let lead = project(&TestEnv::of(format));
        let base = branch(&lead, "base", "rewrite s/^5$/five/ lines");
        let top = branch(&base, "top", "rewrite s/^five$/FIVE/ lines");
        commit(&top, "echo 1 > more");
        for dir in [&top, &base] {
            dir.sh("git workit check; git workit submit");
        }
        commit(&lead, "rewrite s/^20$/twenty/ lines");
        lead.git("push -q");
        let (old, ids) = (lead.git("rev-parse main"), [&base, &top].map(|dir| dir.id("show")));
        runs(&lead);

        let answer = land(&lead, &format!("--all --push --strategy {strategy}"));
        assert_eq!((landed(&answer), runs(&lead)), ("base top".into(), 1), "{strategy}");
        assert_eq!(text(&answer["main"]), lead.at("../origin.git").git("rev-parse main"));
        assert_eq!(text(&answer["main"]), lead.git("rev-parse HEAD"));
        assert_eq!(lead.sh("git status --porcelain; grep -c -e FIVE -e twenty lines"), "2");
        let log = format!(
            "log --first-parent --reverse --format=%(trailers:key=Workit-Task,valueonly) {old}..main"
        );
        let expected = if strategy == "rebase" {
            vec![&ids[0], &ids[1], &ids[1]]
        } else {
            vec![&ids[0], &ids[1]]
        };
        assert_eq!(Vec::from_iter(lead.git(&log).split_whitespace()), expected);
        assert_eq!(
            lead.git("rev-list --merges --count main"),
            if strategy == "merge" { "2" } else { "0" }
        );

        let task = lead.task("show base");
        assert_eq!(task["landed"]["commit"], answer["landed"][0]["commit"]);
        assert_eq!(column(&task["evidence"], "freshness").pop().unwrap(), "fresh");
        assert_eq!(["base", "top"].map(|name| standing(&lead, name)), ["landed verified"; 2]);
        assert_eq!(
            column(&lead.json("review")["worktrees"], "state"),
            ["no_changes", "landed", "landed"]
        );
        assert_eq!(outcome(&lead, "top base --push"), ["", ""]);
        lead.fsck();
    }
}

#[test]
fn a_branch_lands_after_its_base_was_squashed_and_pruned() {
    for strategy in STRATEGIES {
        let lead = project(&TestEnv::new());
        let base = submitted(&lead, "base", "rewrite s/^5$/five/ lines");
        let top = branch(&base, "top", "rewrite s/^five$/FIVE/ lines");
        land(&lead, "base --strategy squash");
        assert_eq!(column(&lead.json("prune")["removed"], "branch"), ["base"]);
        assert_eq!(outcome(&top, &format!("--strategy {strategy}")), ["top", ""]);
        assert_eq!(lead.sh("sed -n 5p lines"), "FIVE");
    }
}

#[test]
fn naming_the_top_of_a_stack_lands_its_submitted_base_first() {
    let lead = project(&TestEnv::new());
    submitted(&submitted(&lead, "base", "echo 1 > a"), "top", "echo 1 > b");
    lead.git("config workit.land.strategy squash");
    assert_eq!(outcome(&lead, "top"), ["base top", ""]);
    assert_eq!(lead.git("log -2 --format=%s"), "top\nbase");
}

#[test]
fn commits_are_the_landers_and_signed_and_keep_their_authors_credit() {
    for strategy in STRATEGIES {
        let lead = project(&TestEnv::new());
        let f = lead.worktree("f");
        f.sh(
            "echo 1 > a; git add a; git commit -q --author 'Mate <mate@example.com>' -m 'Add a' -s",
        );
        lead.sh(
            "ssh-keygen -qt ed25519 -N '' -f ~/key; echo \"lead@example.com $(cat ~/key.pub)\" > ~/signers
             git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true
             git config gpg.ssh.allowedSignersFile ~/signers",
        );
        land(&lead, &format!("f --strategy {strategy}"));
        let expected = match strategy {
            "merge" => "G lead lead Merge branch 'f'|Workit-Branch: f",
            "squash" => {
                "G lead lead Add a|Signed-off-by: lead <lead@example.com>|Workit-Branch: f|Co-authored-by: Mate <mate@example.com>"
            }
            _ => "G Mate lead Add a|Signed-off-by: lead <lead@example.com>|Workit-Branch: f",
        };
        assert_eq!(lead.git("log -1 '--format=%G? %an %cn %s|%(trailers:separator=|)'"), expected);
    }
}

#[test]
fn a_rebase_never_drops_what_a_merge_commit_changed() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", "echo 1 > a");
    commit(&lead, "echo 1 > b");
    f.sh("git merge -q --no-commit main; echo 1 > evil; git add evil; git commit -qm merge");
    assert_eq!(outcome(&f, "--strategy rebase"), ["", "f: not_linear"]);

    let g = branch(&lead, "g", "echo ours > b");
    commit(&lead, "echo theirs > b");
    g.sh("git merge -q main || echo both > b; git commit -qam merge");
    assert_eq!(outcome(&g, "--strategy rebase"), ["", "g: not_linear"]);
    assert_eq!(outcome(&g, ""), ["g", ""]);
}

#[test]
fn a_bare_repository_lands_on_its_own_main() {
    let env = TestEnv::new();
    let lead = project(&env);
    submitted(&lead, "f", "echo 1 > a").sh("git push -q origin f; git workit sync");
    let bare = env.root().at("origin.git");
    let answer = land(&bare, "--all");
    assert_eq!((landed(&answer), answer["runs"].as_u64()), ("f".into(), Some(1)));
    assert_eq!(
        (bare.git("show main:a"), standing(&bare, "f")),
        ("1".into(), "landed verified".into())
    );
    assert_eq!(column(&bare.json("prune")["removed"], "branch"), ["f"]);
}

#[test]
fn checks_see_submodules_copied_files_and_the_setup() {
    let env = TestEnv::new();
    let library = env.repo("library");
    let lead = project_and(
        &env,
        "git submodule -q add ../library; printf '.env\\nbuilt\\n' > .gitignore; echo secret > .env
         git config -f .gitworkit workit.worktree.copy .env
         git config -f .gitworkit workit.worktree.setup 'cat library/README .env >> built'",
    );
    during_check(&lead, "cp built ~/built");
    let f = lead.at(text(&lead.json("start Bump --worktree")["worktree"]));
    assert_eq!(f.read("built"), "hello\nsecret\n");
    library.commit("README", "newer\n");
    commit(&f, "git -C library pull -q origin main");
    assert_eq!(outcome(&f, ""), ["bump", ""]);
    assert_eq!(lead.sh("cat ~/built"), "newer\nsecret");
}
