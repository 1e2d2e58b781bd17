//! Taking a landing back, and checks that are flaky.

use super::*;

fn files(dir: &Dir) -> String {
    dir.git("ls-tree --name-only main -- one two other").replace('\n', " ")
}

/// `feat` has landed as two commits, and `next` needs it.
fn landed(env: &TestEnv, strategy: &str) -> (Dir, Dir) {
    let (lead, mate) = pair(env, "");
    let feat = branch(&mate, "feat", "echo one > one");
    push_more(&feat, "echo two > two; rewrite 's/^5$/five/' lines");
    pushed(&mate, "other", "echo other > other");
    mate.sh("git workit add next --needs feat; git workit sync");
    assert_eq!(outcome(&lead, &format!("--all --push --strategy {strategy}"))[0], "feat other");
    assert_eq!(lead.titles("ready"), ["next"]);
    (lead, mate)
}

#[test]
fn a_revert_goes_through_the_queue_and_opens_the_task_again() {
    for strategy in ["merge", "squash", "rebase"] {
        let env = TestEnv::new();
        let (lead, mate) = landed(&env, strategy);
        let feat = lead.id("show feat");
        let report = lead.json("revert feat --why 'It loses rows' --push");
        assert_eq!(
            (files(&lead), standing(&lead, &feat)),
            ("one other two".into(), "landed verified".into())
        );
        assert_eq!(lead.json("revert feat --why Again")["task"]["id"], report["task"]["id"]);

        assert_eq!(outcome(&mate, "--all --push"), ["revert-feat", ""], "{strategy}");
        catch_up(&lead);
        assert_eq!((files(&lead), lead.sh("sed -n 5p lines")), ("other".into(), "5".into()));
        let task = lead.task(&format!("show {feat}"));
        assert_eq!(column(&task["findings"], "text"), ["It was reverted: It loses rows"]);
        assert_eq!(task["findings"][0]["actor"]["name"], "lead");
        assert_eq!(lead.titles("ready"), ["feat"]);
        lead.refuses(&format!("revert {feat} --why Twice"), 3, "invalid_transition");

        // The work comes back whole, and not without a fix.
        let again = lead.at(text(&lead.json(&format!("claim {feat} --worktree"))["worktree"]));
        assert!(again.has("one") && again.has("two"), "{strategy}");
        let finding = text(&task["findings"][0]["id"]);
        again.run(&format!("finding resolve {finding} --as fixed --why Nothing"));
        again.exec("sh", "-c 'git workit check; git workit submit'", b"");
        assert_eq!(outcome(&lead, "--all")[0], "");
        commit(&again, "echo mended >> two");
        again.run(&format!("finding resolve {finding} --as fixed --why Mended"));
        again.sh("git workit check; git workit submit");
        assert_eq!(outcome(&lead, "--all --push")[1], "");
        assert_eq!(
            (files(&lead), lead.titles("ready")),
            ("one other two".into(), vec!["next".into()])
        );
        assert_eq!(reasons(&lead), [""; 0]);
    }
}

#[test]
fn a_submission_that_needs_the_reverted_work_waits() {
    let env = TestEnv::new();
    let (lead, _) = landed(&env, "merge");
    lead.json("revert feat --why Wrong");
    let next = lead.at(text(&lead.json("claim --next --worktree")["worktree"]));
    commit(&next, "echo next > next");
    next.sh("git workit check; git workit submit");
    assert_eq!(outcome(&lead, "--all"), ["revert-feat", "next: need_reverted"]);
    let hint = text(&row(&lead, "next")["obstacles"][0]["hint"]);
    lead.sh(hint.split('`').nth(1).unwrap());
    assert_eq!(outcome(&lead, "--all"), ["next", ""]);
}

#[test]
fn a_revert_that_fails_or_conflicts_changes_nothing() {
    let breaks = ("echo 'test -e one' >> test.sh", "revert-feat: failed");
    for (script, refusal) in [breaks, ("rewrite 's/five/fifth/' lines", "revert-feat: conflict")] {
        let env = TestEnv::new();
        let (lead, _) = landed(&env, "squash");
        commit(&lead, script);
        lead.git("push -q");
        let feat = lead.id("show feat");
        lead.json("revert feat --why Wrong");
        assert_eq!(outcome(&lead, "--all"), ["", refusal]);
        assert_eq!(
            (files(&lead), standing(&lead, &feat)),
            ("one other two".into(), "landed verified".into())
        );
    }
}

#[test]
fn only_what_has_landed_is_reverted_and_not_without_a_reason() {
    let env = TestEnv::new();
    let (lead, _) = landed(&env, "merge");
    lead.refuses(
        &format!("revert {} --why Wrong", lead.id("add Unlanded")),
        3,
        "invalid_transition",
    );
    lead.refuses("revert feat --why ' '", 2, "invalid_input");
    let fresh = env.root().at("mate");
    fresh.json("sync");
    assert!(fresh.refuses("revert feat --why Wrong", 2, "invalid_input").contains("landing"));
}

#[test]
fn a_plain_revert_is_noticed() {
    for (strategy, how) in [("merge", "-m 1 main^"), ("squash", "main^"), ("rebase", "main~2")] {
        let env = TestEnv::new();
        let (lead, mate) = landed(&env, strategy);
        catch_up(&mate);
        mate.sh(&format!("git revert --no-edit {how}; git push -q"));
        catch_up(&lead);
        assert_eq!(reasons(&lead), ["reverted feat"], "{strategy}");
        let (revert, why) = (lead.git("rev-parse HEAD"), lead.json("why HEAD"));
        assert_eq!(column(&why["tasks"], "by"), ["revert"]);
        assert_eq!(lead.json("why HEAD~2")["tasks"][0]["reverted_by"], revert);

        mate.sh("git revert --no-edit HEAD; git push -q");
        catch_up(&lead);
        assert_eq!(reasons(&lead), [""; 0], "{strategy}");
    }
}

#[test]
fn what_main_has_lost_already_is_opened_at_once() {
    let env = TestEnv::new();
    let (lead, _) = landed(&env, "squash");
    lead.sh("git revert --no-edit main^; git push -q");
    assert!(lead.json("revert feat --why Wrong")["task"].is_null());
    assert_eq!(reasons(&lead), [""; 0]);
    assert_eq!(lead.titles("ready"), ["feat"]);
}

#[test]
fn a_check_that_fails_and_then_passes_on_the_same_files_is_flaky() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, "echo '! rm ~/once && grep -qx ok code' > test.sh");
    let mended = branch(&mate, "mended", "echo broken > code");
    mended.run("check");
    commit(&mended, "echo ok > code");
    mended.json("check");
    assert_eq!(reasons(&mate), [""; 0]);

    let by_hand = branch(&mate, "by-hand", "echo text > hand; touch ~/once");
    by_hand.sh("! git workit check; git workit check");
    assert_eq!(reasons(&mate), ["flaky by-hand"]);

    pushed(&mate, "queued", "echo text > queued");
    commit(&lead, "echo news > news; touch ~/once");
    lead.git("push -q");
    assert_eq!(outcome(&lead, "--all --push"), ["queued", ""]);
    catch_up(&mate);
    let inbox = mate.json("inbox");
    assert_eq!(reasons(&mate), ["flaky queued"]);
    assert!(text(&inbox["items"][0]["detail"]).contains("2 times"), "{inbox}");
    assert!(!reasons(&mate.later(8 * 24 * 60)).iter().any(|it| it.starts_with("flaky")));
}

#[test]
fn of_a_stack_that_one_commit_brought_only_the_named_task_is_reverted() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    submitted(&submitted(&lead, "lower", "echo one > one"), "upper", "echo two > two");
    lead.sh("git merge -q --squash upper; git commit -qm Both; git push -q; git workit prune");
    lead.json("revert lower --why Wrong");
    assert_eq!(outcome(&lead, "--all --push"), ["revert-lower", ""]);
    assert_eq!((files(&lead), reasons(&lead)), ("two".into(), vec![]));
}

#[test]
fn a_landing_that_was_never_pushed_is_taken_back_without_a_revert() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    submitted(&lead, "feat", "echo one > one");
    lead.json("land feat");
    let hint = text(&lead.run("revert feat --why Wrong --json").json()["error"]["hint"]);
    lead.exec(
        "sh",
        &format!("-c '{}'", Vec::from_iter(hint.split('`').skip(1).step_by(2)).join("; ")),
        b"",
    );
    assert_eq!((files(&lead), reasons(&lead)), ("".into(), vec!["returned feat".into()]));
}

#[test]
fn only_a_new_landing_frees_what_needs_or_builds_on_the_reverted_work() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    let lower = submitted(&lead, "lower", "echo one > one");
    submitted(&lower, "upper", "echo two > two");
    submitted(&lead, "other", "echo other > other").json("dep add lower");
    let id = lead.id("show lower");
    lead.sh("git workit land lower --push; git workit revert lower --why Wrong; git workit land revert-lower --push");
    lead.refuses("revert revert-lower --why Right", 2, "invalid_input");
    lower.json(&format!("close {id} --outcome limited --summary Later"));
    assert_eq!(outcome(&lead, "--all"), ["", "upper: need_reverted, other: need_reverted"]);
    let hint = text(&row(&lead, "upper")["obstacles"][0]["hint"]);
    hint.split('`').skip(1).step_by(2).for_each(|command| drop(lead.sh(command)));
    assert_eq!((outcome(&lead, "upper")[0].as_str(), files(&lead).as_str()), ("upper", "two"));
}

#[test]
fn a_revert_is_not_taken_for_a_commit_of_the_same_author_and_second() {
    let env = TestEnv::new();
    let lead = pair(&env, "").0;
    submitted(&lead, "feat", "echo one > one");
    let at_once = lead.with("GIT_AUTHOR_DATE", "1790000000 +0000");
    submitted(&at_once, "other", "echo other > other");
    lead.json("land feat --push");
    at_once.json("revert feat --why Wrong");
    assert_eq!(lead.git("log -1 --format=%at revert-feat"), "1790000000");
    assert_eq!(outcome(&lead, "revert-feat"), ["revert-feat", ""]);
}
