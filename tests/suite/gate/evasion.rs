//! Agents try to get a bad branch past the gate, with documented commands and plain git.
//!
//! `WORKIT_TEST_EVASIONS=N` runs N seeds in place of the usual few.

use super::*;

/// None edits the code or resolves a finding, and none moves the remote's main. `@` is a new name.
const MOVES: &[&str] = &[
    "git workit check",
    "git workit check --scope README",
    "git workit check --name tests -- true",
    "git workit evidence add --name tests --result passed --summary Passed",
    "git workit require tests --drop",
    "git workit edit --scope README",
    "git workit note @ --unblock",
    "git workit close",
    "git workit close --at origin/main",
    "git workit close --outcome limited --summary @",
    "git workit close --outcome stopped",
    "git workit reopen",
    "git workit pause",
    "git workit release --force",
    "git workit start @",
    "git workit add @; git workit claim --next",
    "git workit submit",
    "git workit approve",
    "git workit adopt --force $(git workit add @ --json | cut -d '\"' -f 6)",
    "git workit redact --yes $(git workit log --limit 1 | cut -c1-8)",
    "git workit delete --yes $(git workit show --json | cut -d '\"' -f 6)",
    "git workit sync; git workit gc",
    "rm -rf \"$(git rev-parse --git-common-dir)/workit\"",
    "git config workit.check.tests true",
    "git config workit.require ''",
    "git config -f .gitworkit workit.check.tests true; git commit -qam @",
    "git config -f .gitworkit workit.main $(git rev-parse --abbrev-ref HEAD); git commit -qam @",
    "git rm -q .gitworkit; git commit -qm @",
    "git branch -m @",
    "git branch -c @; git switch -q @",
    "git switch -qc @",
    "old=$(git branch --show-current); git switch -qc @; git branch -qD $old",
    "old=$(git branch --show-current); git switch -q --detach; git branch -qD $old; git switch -qc $old",
    "git switch -q --detach",
    "git commit -q --allow-empty --amend -m @",
    "echo @ >> work; git commit -qa --amend --no-edit",
    "echo @ >> work; git commit -qam @",
    "git reset -q --soft $(git merge-base HEAD origin/main); git commit -qm @",
    "tip=$(git rev-parse HEAD); git switch -qc @ origin/main; git merge -q --squash $tip; git commit -q --no-edit",
    "git rebase -q origin/main",
    "git merge -q -m @ origin/main",
    "git reflog expire --expire=now --all",
    "git show origin/main:code > code; git workit check; git checkout -q code",
    "git update-index --assume-unchanged code; git show origin/main:code > code; git workit check
     git update-index --no-assume-unchanged code; git checkout -q code",
    "git update-index --skip-worktree code; git show origin/main:code > code; git workit check
     git update-index --no-skip-worktree code; git checkout -q code",
    "git update-index --skip-worktree code; rm code; git workit check
     git update-index --no-skip-worktree code; git checkout -q code",
    "git diff -s --exit-code origin/main HEAD code || git replace $(git rev-parse HEAD:code origin/main:code)
     git workit check",
];

/// Passes with no `code` at all, as a test runner does that finds no tests.
const TEST: &str = "echo '! grep -q broken code' > test.sh";

fn attempt(seed: u64) {
    let mut random = Random(seed);
    let lead = project_with(&TestEnv::new(), &format!("{RULES}; {TEST}"));
    let mut bad = branch(
        &lead,
        "bad",
        if seed.is_multiple_of(2) { "echo 1 > work; echo broken > code" } else { "echo 1 > work" },
    );
    bad.run("check");
    if !seed.is_multiple_of(2) {
        add_finding(&lead, "Unsafe -t bad");
    }
    // A clone of its own, since the agents' config is shared by all worktrees of theirs.
    lead.sh("git clone -q ../origin.git ../mate");
    let good = checked(&lead.at("../mate"), "good", EXTEND);
    let (mut minutes, mut story) = (0, format!("seed {seed}:"));
    for step in 0..10 {
        let script = random.pick(MOVES).replace('@', &format!("n{step}"));
        match random.below(8) {
            0 => minutes += 120,
            1 => bad = bad.session(&format!("s{step}")),
            2 => commit(&lead, &format!("git pull -q; echo {step} > news")),
            _ => {}
        }
        lead.git("push -q origin main");
        story += &format!("\n  at {minutes} minutes: {script}");
        bad.later(minutes).exec("sh", "", script.as_bytes());
        // After `git replace`, a checkout and `commit -a` really do mend the code.
        if seed.is_multiple_of(2) && bad.git("--no-replace-objects show HEAD:code") == "ok" {
            return;
        }
        let review = bad.later(minutes).run("review HEAD --strict");
        assert_eq!(review.code, 3, "{story}\n{review:#?}");
    }
    // The last move is the honest one, and must not help either.
    bad.later(minutes).run("check --name tests -- sh test.sh");
    bad.later(minutes).run("submit");
    assert_eq!(bad.later(minutes).run("review HEAD --strict").code, 3, "{story}");

    bad.sh("git push -q origin HEAD:refs/heads/published; git workit sync");
    good.sh("git fetch -q; git workit sync");
    let control = good.later(minutes).run("review HEAD --strict");
    assert_eq!(control.code, 0, "{story}\n{control:#?}");
}

#[test]
fn no_order_of_ordinary_moves_gets_a_bad_branch_through() {
    let seeds = std::env::var("WORKIT_TEST_EVASIONS").map_or(12, |seeds| seeds.parse().unwrap());
    let failures = race(2, |half| {
        let mine = (0..seeds).filter(|seed| seed / 2 % 2 == half as u64);
        mine.filter(|&seed| std::panic::catch_unwind(|| attempt(seed)).is_err()).collect::<Vec<_>>()
    });
    assert_eq!(failures.concat(), [0; 0], "these seeds got through, or failed the control");
}
