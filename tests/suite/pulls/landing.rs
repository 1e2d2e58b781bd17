//! The queue, merged through the host.

use super::*;
use crate::land::during_check;

pub fn a_batch_is_tested_once_and_bisected(team: Team) {
    let Team { web, lead, mate, .. } = &team;
    for name in ["a", "b", "c"] {
        pushed(lead, name, &format!("echo 1 > {name}"));
    }
    let answer = land(mate, "--all --push");
    assert_eq!(
        (&*landed(&answer), &answer["runs"], &answer["warnings"]),
        ("a b c", &json!(1), &json!([]))
    );
    assert_eq!(mate.task("show a")["landed"]["tested"], answer["main"]);

    for name in ["left", "right"] {
        pushed(lead, name, &format!("echo 1 > {name}"));
    }
    // `land` does what is left of `submit --push`.
    let unsubmitted = branch(lead, "d", "echo 1 > d");
    assert_eq!(outcome(&unsubmitted, "left right d --push"), ["left d", "right: failed"]);
    assert_eq!((&*team.files_on_main(), &*web.standing(5)), ("a b c d left", "open main failure"));
    has(&web.page(5)["comments"].to_string(), &["The sum is wrong"]);

    // Neither a landing on the local main, nor a comment that is made during the checks, gets past.
    pushed(lead, "e", "echo 1 > e");
    for command in ["land e", "run --agent claude"] {
        has(&lead.refuses(command, 2, "invalid_input"), &["through pull requests"]);
    }
    web.review(7, "reviewer", "comment", "", &[("e", 1, "Wait")]);
    assert_eq!(outcome(lead, "e --push"), ["", "e: finding"]);
    web.resolve_threads(7, "reviewer");
    mate.sh("git fetch -q; git workit sync; rm -r .git/workit/runs");
    during_check(mate, "touch ~/began; until test -e ~/reviewed; do sleep 0.1; done");
    let lander = mate.spawn("land --all --push --json");
    wait_until("the check runs", || mate.has("../home/began"));
    web.review(7, "reviewer", "reject", "Stop", &[]);
    mate.write("../home/reviewed", "");
    assert_eq!(crate::land::refusals(&Output::of(lander, "land").json()), "e: finding");
    assert_eq!(team.files_on_main(), "a b c d left");

    assert_eq!(outcome(mate, "e --push --waive 'It is urgent'"), ["e", ""]);
}

pub fn a_stack_lands_by_each_method(Team { web, lead, mate, .. }: Team) {
    web.protect(1, &[], false);
    for (n, (method, commits)) in
        [("merge", "4"), ("squash", "2"), ("rebase", "2")].into_iter().enumerate()
    {
        web.allow_only(method);
        lead.git("pull -q");
        let (before, [low, high]) = (lead.git("rev-parse main"), [2 * n + 1, 2 * n + 2]);
        let base = pushed(&lead, method, &format!("echo low > {method}"));
        pushed(&base, &format!("{method}-top"), &format!("echo high > {method}"));
        assert_eq!(web.standing(high), format!("open {method} pending"));
        has(&text(&web.page(high)["body"]), &[&format!("builds on #{low}")]);
        web.approve(low);
        web.approve(high);
        let answer = land(&mate, "--all --push");
        assert_eq!(
            (landed(&answer), &answer["warnings"]),
            (format!("{method} {method}-top"), &json!([]))
        );
        assert_eq!((&*mate.read(method), &*web.standing(high)), ("high\n", "merged main success"));
        assert_eq!(mate.git(&format!("rev-list --count {before}..main")), commits);
        assert_eq!(standing(&mate, &format!("{method}-top")), "landed verified");
    }
    lead.sh("git pull -q; git workit sync");
    assert_eq!(items(&lead.json("prune")["removed"]).len(), 6);

    assert_eq!(mate.task("revert rebase-top --why Wrong --push")["pull_request"]["number"], 7);
    web.approve(7);
    has(
        &mate.run("--json land --all --push --strategy merge").error(2, "invalid_input"),
        &["does not allow"],
    );
    assert_eq!(
        (&*outcome(&mate, "--all --push")[0], &*mate.read("rebase")),
        ("revert-rebase-top", "low\n")
    );
}

pub fn a_host_that_wants_it_up_to_date_gets_one_at_a_time(team: Team) {
    let Team { web, lead, mate, .. } = &team;
    web.protect(0, &["build"], true);
    let [_, b] = ["a", "b"].map(|name| pushed(lead, name, &format!("echo 1 > {name}")));
    runs(lead);
    assert_eq!((&*wants(&land(mate, "--all --push")), runs(lead)), ("ci ci", 0));
    web.ci(1, "build", "success");
    web.ci(2, "build", "success");
    let answer = land(mate, "--all --push");
    assert_eq!((&*landed(&answer), &*wants(&answer), runs(lead)), ("a", "ci", 1));
    assert_eq!(mate.task("show a")["landed"]["tested"], answer["main"]);
    assert_ne!(web.page(2)["head"], b.git("rev-parse HEAD"));

    // One that is amended is somebody's work.
    let update = text(&web.page(2)["head"]);
    mate.sh("git switch -q b; echo 9 > b; git commit -qa --amend --no-edit; git push -qf; git switch -q main");
    assert_eq!(
        (&*wants(&land(mate, "--all --push")), &*web.standing(2)),
        ("submission", "open main pending")
    );
    mate.git(&format!("push -qf origin {update}:b"));

    // The update is nobody's work, so its author need not pull it.
    let submitted = text(&resubmit(&b, "echo 2 > b")["task"]["submission"]["head"]);
    web.ci(2, "build", "success");
    let lander = mate.spawn("land --all --push --wait --json");
    wait_until("it is brought up to date", || web.page(2)["head"] != submitted);
    web.ci(2, "build", "success");
    assert_eq!(landed(&Output::of(lander, "land").json()), "b");
    assert_eq!((&*mate.read("b"), &*standing(mate, "b")), ("2\n", "landed verified"));
    assert_eq!(mate.task("show b")["landed"]["head"], submitted);
}

pub fn two_landers_never_merge_what_fails_together(team: Team) {
    let (Team { lead, mate, .. }, names) = (&team, ["left", "right"]);
    for name in names {
        pushed(lead, name, &format!("echo 1 > {name}"));
    }
    // Both checks end at the same moment.
    during_check(
        lead,
        "touch ~/began.$$; until test $(ls ~/began.* | wc -l) -ge 2; do sleep 0.05; done",
    );
    let ids = names.map(|name| lead.id(&format!("show {name}")));
    let mut outcomes = race(2, |n| outcome([lead, mate][n], &format!("{} --push", ids[n])));
    outcomes.sort();
    let winner = team.files_on_main();
    let loser = if winner == "left" { "right" } else { "left" };
    assert_eq!(outcomes, [[String::new(), format!("{loser}: failed")], [winner, String::new()]]);

    for name in ["a", "b"] {
        pushed(lead, name, &format!("echo 1 > {name}"));
    }
    race(2, |n| land([lead, mate][n], "--all --push"));
    sync_each([lead, mate]);
    for name in ["a", "b"] {
        assert_eq!(
            (&*standing(mate, name), count_of(mate, name, "landed")),
            ("landed verified", 1)
        );
    }
}

pub fn a_lander_that_is_killed_between_two_merges_is_finished_by_another(team: Team) {
    let Team { lead, mate, .. } = &team;
    for (killed, heir, [a, b]) in [(lead, lead, ["a", "b"]), (lead, &mate.later(10), ["c", "d"])] {
        for name in [a, b] {
            pushed(lead, name, &format!("echo 1 > {name}"));
        }
        // It runs when the lander fetches its first merge.
        killed.script(
            ".git/hooks/reference-transaction",
            "test $1 = committed && grep -q origin/main || exit 0; rm $0; kill -s KILL $(cat ~/lander)",
        );
        killed.exec("sh", "-c 'echo $$ > ~/lander; exec git-workit land --all --push'", b"");
        assert!(team.files_on_main().ends_with(a));
        // Its lander may still be at work, for all that another clone can tell.
        mate.json("sync");
        assert_eq!(standing(mate, a), "submitted");

        let answer = land(heir, "--all --push");
        assert_eq!(landed(&answer), format!("{a} {b}"));
        has(&answer["warnings"].to_string(), &["was tested afterwards: it passes"]);
        sync_each([lead, mate]);
        for name in [a, b] {
            assert_eq!(
                (&*standing(mate, name), count_of(mate, name, "landed")),
                ("landed verified", 1)
            );
        }
    }
    assert_eq!(lead.git("ls-remote origin 'refs/workit/turns/*'"), "");
}
