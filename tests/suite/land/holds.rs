//! What a reviewer has put in the way stays there.

use super::*;

#[test]
fn a_reviewer_speaks_of_the_commit_that_they_have_checked_out() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = pushed(&author, "f", "echo 1 > a");
    commit(&f, "echo 1 > later");
    f.git("push -q origin f");
    lead.sh("git fetch -q; git workit sync; git switch -q f");
    assert!(lead.run("approve --json").error(2, "invalid_input").contains("another commit"));
    let finding = add_finding(&lead, "Wrong --at later:1");
    lead.json("sync");
    f.sh(&format!("git workit sync; git workit finding resolve {finding} --as fixed --why Done"));
    f.json("check");
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
}

#[test]
fn a_rebase_is_no_fix_though_the_change_shrinks_or_was_never_fetched() {
    for look in ["git fetch -q", "true"] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = pushed(&author, "f", "echo 1 > sound");
        lead.git("fetch -q");
        commit(&f, "echo 1 > unsafe");
        f.sh("git workit check; git workit submit --push");
        lead.sh(&format!("{look}; git workit sync"));
        let finding = add_finding(&lead, &format!("Unsafe -t {}", f.id("show")));
        commit(&lead, "echo 1 > sound; echo 2 > other; git workit sync");
        lead.git("push -q");
        f.sh("git fetch -q; git rebase -q origin/main; git workit sync; git workit check");
        f.json(&format!("finding resolve {finding} --as fixed --why Rebased"));
        assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
    }
}

#[test]
fn an_author_who_has_not_synced_lifts_no_stop_or_pause() {
    for (hold, answer, obstacle) in [
        ("close --outcome stopped", "close", "f: stopped"),
        ("close --outcome stopped", "pause", "f: stopped"),
        ("pause", "close", "f: paused"),
        ("pause", "close --outcome limited --summary Enough", "f: paused"),
        ("pause", "pause; git workit resume", "f: paused"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = branch(&author, "f", "echo 1 > a");
        f.sh("git workit check; git workit sync");
        let task = f.id("show");
        lead.sh(&format!("git workit sync; git workit {hold} {task}; git workit sync"));
        f.sh(&format!("git workit {answer}; git workit sync"));
        assert_eq!(outcome(&author, "f"), ["", obstacle], "{hold}, then {answer}");
        if obstacle == "f: stopped" {
            f.refuses(&format!("resume {task}"), 3, "invalid_transition");
        }
        let lift = if answer.ends_with("resume") { "resume" } else { "reopen" };
        f.json(&format!("{lift} {task}"));
        assert_eq!(outcome(&author, "f"), ["f", ""]);
    }
}

#[test]
fn a_parent_that_holds_children_back_is_not_deleted_or_left() {
    let lead = project(&TestEnv::new());
    let (parent, f) = (lead.id("add Parent"), submitted(&lead, "f", "echo 1 > a"));
    f.json(&format!("edit --parent {parent}"));
    lead.json(&format!("pause {parent}"));
    lead.refuses(&format!("delete {parent} --yes"), 2, "invalid_input");
    f.refuses("edit --parent ''", 3, "invalid_transition");
    f.json(&format!("edit --parent {parent} --title Same"));
    assert_eq!(outcome(&lead, "f"), ["", "f: paused"]);
}

#[test]
fn what_holds_a_base_back_is_not_ended_by_those_who_build_on_it() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let task = pushed(&author, "base", "echo bug > a").id("show");
    lead.sh("git fetch -q; git workit sync");
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &mate]);
    let top = branch(&mate, "top", "echo 1 > b");
    commit(&top, "git fetch -q; git merge -q --no-edit origin/base; echo fixed > a");
    for (how, place) in [("fixed", "--detach main"), ("dismissed", "top")] {
        top.git(&format!("switch -q {place}"));
        let resolve = format!("finding resolve {finding} --as {how} --why Done");
        top.refuses(&resolve, 3, "invalid_transition");
    }
    lead.json(&format!("require audit -t {task}"));
    sync_each([&lead, &mate]);
    top.sh("git workit check; git switch -q --detach main");
    top.refuses(
        &format!("finding resolve {finding} --as fixed --why Done"),
        3,
        "invalid_transition",
    );
    top.refuses(&format!("require --drop audit -t {task}"), 3, "invalid_transition");
    for event in [&finding, &event_of(&top, &task, "required")] {
        top.refuses(&format!("undo {event}"), 3, "invalid_transition");
    }
    author.sh(&format!(
        "git workit sync; cd ../base; git workit finding resolve {finding} --as dismissed --why No"
    ));
    sync_each([&author, &mate]);
    top.refuses(&format!("approve {task}"), 3, "invalid_transition");
    lead.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
}

#[test]
fn an_approval_does_not_pass_over_a_fix_that_was_never_submitted() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = pushed(&author, "f", "echo bug > a");
    let task = f.id("show");
    lead.sh("git fetch -q; git workit sync");
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &f]);
    commit(&f, "echo fixed > a");
    f.json(&format!("finding resolve {finding} --as fixed --why Done"));
    f.sh("git push -q origin f; git workit sync");
    lead.sh("git fetch -q; git workit sync");
    let approve = format!("approve {task} --json");
    assert!(lead.run(&approve).error(2, "invalid_input").contains("lacks the fix"));
    f.sh("git workit check; git workit submit --push");
    lead.sh(&format!("git fetch -q; git workit sync; git workit {approve}; git workit land --all"));
    assert_eq!(lead.read("a"), "fixed\n");
}

#[test]
fn somebody_who_commits_to_a_task_with_plain_git_is_no_reviewer_of_it() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let f = pushed(&author, "f", "echo bug > a");
    let task = f.id("show");
    commit(&mate, "git fetch -q; git switch -q f; echo 1 > b");
    mate.sh("git push -q origin f; git switch -q main");
    f.sh("git pull -q --ff-only origin f; git workit check; git workit submit --push");
    lead.sh("git fetch -q; git workit sync");
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &mate]);
    mate.refuses(&format!("approve {task}"), 3, "invalid_transition");
    mate.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
    sync_each([&mate, &lead]);
    assert_eq!(outcome(&lead, &task), ["", "f: disputed"]);
    // It is the checkout that wrote it, and not the whole clone.
    mate.worktree("review").json(&format!("approve {task}"));
}

#[test]
fn a_finding_on_what_has_landed_reaches_the_inbox() {
    let lead = project(&TestEnv::new());
    let task = submitted(&lead, "f", "echo bug > a").id("show");
    land(&lead, "f --push");
    assert_eq!(lead.json("inbox")["total"], 0);
    add_finding(&lead, &format!("Bug -t {task}"));
    let item = &lead.json("inbox")["items"][0];
    assert_eq!([&item["reason"], &item["detail"]], ["returned", "Bug"]);
    lead.sh(&text(&item["command"]));
    assert_eq!(column(&lead.json("ready")["tasks"], "id"), [task]);
}

#[test]
fn nor_is_somebody_whose_commit_is_not_yet_recorded() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let task = pushed(&author, "f", "echo bug > a").id("show");
    lead.sh(&format!("git fetch -q; git workit sync; git workit require audit -t {task}"));
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &mate]);
    commit(&mate, "git fetch -q; git switch -q f; echo 1 > b");
    mate.json(&format!("require --drop audit -t {task}"));
    mate.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
    mate.sh("git push -q origin f; git workit sync");
    assert_eq!(outcome(&lead, &format!("{task} --push")), ["", "f: disputed check"]);
}

#[test]
fn a_finding_on_commits_that_were_never_pushed_needs_a_fix_too() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = branch(&author, "f", "echo bug > a");
    sync_each([&f, &lead]);
    let finding = add_finding(&lead, &format!("Bug -t {}", f.id("show")));
    sync_each([&lead, &f]);
    f.sh(&format!("git workit finding resolve {finding} --as fixed --why Done; git workit check"));
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
}

#[test]
fn a_move_that_has_not_heard_of_a_pause_or_a_stop_above_does_not_escape_it() {
    for (hold, escape, obstacle) in [
        ("pause $TOP", "edit --parent ''", "f: paused"),
        ("pause $TOP", "edit -t $PARENT --parent ''", "f: paused"),
        ("close $TOP --outcome stopped", "edit --parent ''", "f: stopped"),
        ("pause $PARENT", "delete $PARENT --yes", "f: deleted"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let top = author.id("add Top");
        let parent = author.id(&format!("add Parent --parent {top}"));
        let named = |command: &str| command.replace("$TOP", &top).replace("$PARENT", &parent);
        let f = pushed(&author, "f", "echo 1 > a");
        let task = f.id(&named("edit --parent $PARENT"));
        sync_each([&f, &lead]);
        lead.json(&named(hold));
        f.json(&named(escape));
        sync_each([&f, &lead]);
        assert_eq!(outcome(&lead, "--all --push"), ["", obstacle], "{hold}, then {escape}");
        lead.json(&format!("edit -t {task} --parent ''"));
        assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    }
}

#[test]
fn a_pause_holds_only_the_tasks_that_are_below_it_then() {
    let lead = project(&TestEnv::new());
    let parent = lead.id("add Parent");
    let [left, stays] = ["left", "stays"].map(|it| submitted(&lead, it, &format!("touch {it}")));
    for dir in [&left, &stays] {
        dir.json(&format!("edit --parent {parent}"));
    }
    lead.sh(&format!("git workit pause {parent}; git workit resume {parent}"));
    left.json("edit --parent ''");
    lead.json(&format!("pause {parent}"));
    stays.refuses("undo", 3, "invalid_transition");
    assert_eq!(outcome(&lead, "--all"), ["left", "stays: paused"]);
    let undone = lead.json(&format!(
        "undo {}",
        text(&lead.json(&format!("log {parent} -n 1"))["events"][0]["id"])
    ));
    assert_eq!(column(&undone["undone"], "kind"), ["paused"]);
    assert_eq!(outcome(&lead, "--all"), ["stays", ""]);
}

#[test]
fn a_finding_on_a_landing_that_is_not_pushed_holds_back_what_would_carry_it() {
    for strategy in ["merge", "squash", "rebase"] {
        let lead = project(&TestEnv::new());
        let task = submitted(&lead, "f", "echo bug > a").id("show");
        submitted(&lead, "apart", "echo 1 > c");
        land(&lead, &format!("f --strategy {strategy}"));
        submitted(&lead, "top", "echo 1 > b");
        let finding = add_finding(&lead, &format!("Bug -t {task}"));
        let state = |name: &str| text(&crate::gate::row(&lead, name)["state"]);
        assert_eq!(["main", "top", "apart"].map(state), ["not_ready", "not_ready", "ready"]);
        assert_eq!(outcome(&lead, "top"), ["", "top: finding"], "{strategy}");
        lead.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
        assert_eq!(outcome(&lead, "top --push"), ["top", ""]);
    }
}

#[test]
fn a_returned_base_that_is_named_lands_with_what_builds_on_it() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo 1 > a");
    submitted(&base, "top", "echo 1 > b");
    let finding = add_finding(&lead, &format!("Bug -t {}", base.id("show")));
    lead.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
    assert_eq!(outcome(&lead, "top"), ["", "top: unfinished_base"]);
    assert_eq!(outcome(&lead, "base top"), ["base top", ""]);
}

#[test]
fn the_top_of_a_stack_neither_moves_nor_unlinks_what_is_below_it() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let top = author.id("add Top");
    let parent = author.id(&format!("add Parent --parent {top}"));
    let a = pushed(&author, "a", "echo 1 > a");
    let low = a.id(&format!("edit --parent {parent}"));
    let middle = pushed(&a, "b", "echo 1 > b").id("show");
    lead.sh(&format!("git workit sync; git workit pause {top}; git workit sync"));
    mate.sh(
        "git fetch -q; git workit sync; git switch -q --no-track -c c origin/b; git workit start C",
    );
    commit(&mate, "echo 1 > c");
    for command in [
        format!("edit -t {low} --parent ''"),
        format!("edit -t {parent} --parent ''"),
        format!("unlink {low} -t {middle} --why Mine"),
    ] {
        mate.refuses(&command, 3, "invalid_transition");
    }
    lead.sh(&format!("git fetch -q; git workit edit -t {parent} --parent ''"));
    assert_eq!(outcome(&lead, "--all"), ["a b", ""]);
}

#[test]
fn an_author_who_has_not_synced_ends_no_blocker_or_question() {
    let unblock = "note --blocker Mine; git workit note --unblock";
    for (hold, escape, obstacles) in [
        ("note --blocker Wait", "land", "f: blocked"),
        ("note --blocker Wait", "close", "f: blocked"),
        ("note --blocker Wait", unblock, "f: blocked blocked"),
        ("ask Why", "land", "f: needs_input"),
        ("ask Why", "close", "f: needs_input"),
        ("ask Why", "note --unblock", "f: needs_input"),
    ] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = branch(&author, "f", "echo 1 > a");
        f.sh("git workit check; git workit sync");
        let task = f.id("show");
        lead.sh(&format!("git workit sync; git workit {hold} -t {task}; git workit sync"));
        f.sh(&format!("git workit {escape}; git workit sync"));
        assert_eq!(outcome(&author, "f --push"), ["", obstacles], "{hold}, then {escape}");
        f.json(&format!("note Fine --unblock -t {task}"));
        assert_eq!(outcome(&author, "f --push"), ["f", ""]);
    }
}

#[test]
fn a_reviewer_who_asks_for_a_check_after_its_author_did_is_not_overruled() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo 1 > a");
    f.json("require audit");
    lead.json("require audit -t f");
    f.json("require --drop audit");
    assert_eq!(outcome(&lead, "f"), ["", "f: check"]);
}

#[test]
fn an_approval_ends_no_finding_that_it_has_not_seen() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let f = pushed(&author, "f", "echo bug > a");
    let task = f.id("show");
    for reviewer in [&lead, &mate] {
        reviewer.sh("git fetch -q; git workit sync");
    }
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &f]);
    f.json(&format!("finding resolve {finding} --as dismissed --why No"));
    mate.json(&format!("approve {task}"));
    sync_each([&f, &mate, &lead]);
    assert_eq!(outcome(&lead, &task), ["", "f: disputed"]);
}

/// The newest event of that kind.
fn event_of(dir: &Dir, task: &str, kind: &str) -> String {
    let log = dir.json(&format!("log {task}"));
    let mut events = log["events"].as_array().unwrap().iter();
    text(&events.rfind(|it| it["kind"] == kind).unwrap()["id"])
}

#[test]
fn a_redaction_ends_no_hold() {
    for (hold, kind, code, obstacle) in [
        ("close f --outcome stopped --summary Secret", "closed", 0, "f: stopped"),
        ("note --blocker Secret -t f", "note", 0, "f: blocked"),
        ("ask Secret -t f", "turn_finished", 0, "f: blocked"),
        ("pause f", "paused", 2, "f: paused"),
        ("require audit -t f", "required", 2, "f: check"),
    ] {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo 1 > a");
        let task = lead.id(hold);
        assert_eq!(f.run(&format!("redact {} --yes", event_of(&f, &task, kind))).code, code);
        assert!(!f.json(&format!("log {task}")).to_string().contains("Secret"));
        assert_eq!(outcome(&lead, &task), ["", obstacle], "{hold}");
    }
}

#[test]
fn only_a_reviewer_ends_a_redacted_finding() {
    for end in ["approve f", "finding resolve $ID --as fixed --why Seen -t f"] {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo 1 > a");
        lead.json("approve f");
        let finding = add_finding(&lead, "Secret -t f");
        f.json(&format!("finding resolve {finding} --as fixed --why Done"));
        assert_eq!(f.task(&format!("redact {finding} --yes"))["approvals"][0]["revoked"], true);
        assert_eq!(outcome(&lead, "f"), ["", "f: disputed"]);
        lead.json(&end.replace("$ID", &finding));
        assert_eq!(outcome(&lead, "f"), ["f", ""]);
    }
}

#[test]
fn a_move_under_a_paused_task_outlasts_one_that_has_not_heard_of_it() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = pushed(&author, "f", "echo 1 > a");
    let (parent, task) = (lead.id("add Later"), f.id("show"));
    lead.sh(&format!(
        "git workit sync; git workit pause {parent}; git workit edit -t {task} --parent {parent}"
    ));
    f.json(&format!("edit --parent {}", f.id("add Mine")));
    sync_each([&f, &lead]);
    assert_eq!(outcome(&lead, "--all --push"), ["", "f: paused"]);
}

#[test]
fn somebody_who_builds_on_a_task_before_starting_their_own_is_no_reviewer_of_it() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let task = pushed(&author, "f", "echo bug > a").id("show");
    lead.sh("git fetch -q; git workit sync; git switch -q -c look origin/f");
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &mate]);
    commit(&mate, "git fetch -q; git switch -q --no-track -c top origin/f; echo 1 > b");
    let resolve = format!("finding resolve {finding} --as dismissed --why Fine");
    mate.refuses(&resolve, 3, "invalid_transition");
    lead.json(&resolve);
}

#[test]
fn a_landing_made_before_its_task_was_heard_of_is_judged_again_before_it_is_pushed() {
    for (hold, start, expected) in [
        ("pause", "", ["", "f: paused"]),
        ("finding add Bug -t", "", ["", "f: finding"]),
        (
            "pause",
            "git switch -qc top origin/f; touch b; git add b; git commit -qm B",
            ["", "f: paused, top: paused"],
        ),
        ("note Fine -t", "", ["f", ""]),
    ] {
        let env = TestEnv::new();
        let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
        let task = pushed(&author, "f", "echo 1 > a").id("show");
        lead.sh(&format!(
            "git fetch -q; git workit sync; git workit {hold} {task}; git workit sync"
        ));
        mate.sh(&format!("git fetch -q\n{start}\ngit switch -q main"));
        land(&mate, if start.is_empty() { "origin/f" } else { "top" });
        mate.json("sync");
        assert_eq!(outcome(&mate, "--all --push"), expected, "{hold} {start}");
        assert_eq!(
            mate.git("ls-tree --name-only origin/main a").is_empty(),
            expected[0].is_empty()
        );
    }
}

#[test]
fn to_adopt_a_task_on_its_own_branch_is_to_take_up_its_work() {
    let env = TestEnv::new();
    let (lead, author, mate) = (project(&env), env.clone("author"), env.clone("mate"));
    let task = pushed(&author, "f", "echo bug > a").id("show");
    lead.sh("git fetch -q; git workit sync");
    let finding = add_finding(&lead, &format!("Bug -t {task}"));
    sync_each([&lead, &mate]);
    mate.sh(&format!("git fetch -q; git switch -q f; git workit adopt {task}"));
    mate.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
    assert_eq!(outcome(&mate, "f"), ["", "f: disputed"]);
}

#[test]
fn the_author_of_a_deleted_task_does_not_approve_what_lands_its_work() {
    let lead = project(&TestEnv::new());
    let base = submitted(&lead, "base", "echo bug > a");
    submitted(&base, "top", "echo 1 > b");
    add_finding(&lead, "Bug -t base");
    base.json("delete base --yes");
    base.refuses("approve top", 3, "invalid_transition");
    lead.json("approve top");
    assert_eq!(outcome(&lead, "--all"), ["top", ""]);
}

#[test]
fn a_commit_that_was_pushed_before_a_finding_is_not_its_fix() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = pushed(&author, "f", "echo 1 > a");
    commit(&f, "echo bug > later");
    f.git("push -q origin f");
    lead.sh("git fetch -q; git workit sync");
    let finding = add_finding(&lead, &format!("Bug --at later:1 -t {}", f.id("show")));
    sync_each([&lead, &f]);
    f.sh(&format!("git workit finding resolve {finding} --as fixed --why Done; git workit check"));
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
}

#[test]
fn a_stopped_task_that_is_waived_onto_main_is_no_longer_stopped() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo 1 > a").json("close --outcome stopped");
    assert_eq!(outcome(&lead, "f --waive Needed"), ["f", ""]);
    assert_eq!(standing(&lead, "f"), "landed limited");
}

#[test]
fn a_pick_of_a_merge_is_linked_to_the_work_that_it_brings() {
    let env = TestEnv::new();
    let (lead, ann, bob) = (project(&env), env.clone("ann"), env.clone("bob"));
    let faulty = pushed(&ann, "a", "echo bug > a").id("show");
    let b = branch(&ann, "b", "echo 1 > b");
    b.sh("git merge -q --no-edit a; git workit check; git workit submit --push");
    bob.sh("git fetch -q; git workit sync");
    let top = pushed(&bob, "top", "git cherry-pick -m1 origin/b; echo 1 > c").id("show");
    lead.sh("git fetch -q; git workit sync");
    add_finding(&lead, &format!("Bug -t {faulty}"));
    assert!(outcome(&lead, &top)[1].contains("top: finding"));
}

#[test]
fn a_redacted_finding_still_holds_a_landing_that_was_not_pushed() {
    let lead = project(&TestEnv::new());
    submitted(&lead, "f", "echo bug > a");
    land(&lead, "f");
    lead.json(&format!("redact {} --yes", add_finding(&lead, "Bug -t f")));
    submitted(&lead, "top", "echo 1 > b");
    assert!(outcome(&lead, "top")[1].starts_with("top: finding"));
}

#[test]
fn an_authors_reply_frees_no_copy_of_a_faulted_landing() {
    for how in ["dismissed", "fixed"] {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        lead.git("push -q origin main:release");
        let f = pushed(&author, "f", "echo bug > a");
        land(&lead, "--all --push");
        let finding = add_finding(&lead, &format!("Bug -t {}", f.id("show")));
        lead.sh("git revert --no-edit -m1 HEAD; git push -q; git workit sync");
        f.sh("git fetch -q; git workit sync");
        f.json(&format!("finding resolve {finding} --as {how} --why Done"));
        for onto in ["main", "release"] {
            author.sh(&format!(
                "git switch -qc to-{onto} origin/{onto}; git workit start Again --onto {onto}
                git cherry-pick f; git workit check; git workit submit --push"
            ));
        }
        let refused = "to-main: base_changed, to-release: disputed";
        assert_eq!(outcome(&lead, "--all --push"), ["", refused], "{how}");
    }
}

#[test]
fn a_merge_by_hand_does_not_settle_a_dispute() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo bug > a");
    let finding = add_finding(&lead, "Bug -t f");
    f.json(&format!("finding resolve {finding} --as dismissed --why Fine"));
    lead.sh("git merge -q --no-ff --no-edit f; git push -q; git workit prune");
    assert_eq!(standing(&lead, "f"), "returned");
    lead.json(&format!("finding resolve {finding} --as dismissed --why Agreed"));
    assert_eq!(items(&lead.json("prune")["closed"]).len(), 1);
}

#[test]
fn a_waiver_of_a_dispute_holds_until_the_landing_is_pushed() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo bug > a");
    f.json(&format!("finding resolve {} --as fixed --why Fine", add_finding(&lead, "Bug -t f")));
    assert_eq!(outcome(&lead, "f --waive Urgent"), ["f", ""]);
    land(&lead, "--all --push");
    assert_eq!(lead.git("show origin/main:a"), "bug");
}

#[test]
fn a_fix_that_a_reviewer_accepted_is_not_taken_out_again() {
    let lead = project(&TestEnv::new());
    let f = submitted(&lead, "f", "echo bug > a");
    let finding = add_finding(&lead, "Bug -t f");
    commit(&f, "echo fixed > a");
    lead.json(&format!("finding resolve {finding} --as fixed --why Seen"));
    f.sh("git reset -q --hard HEAD~; git commit -q --amend -m Reworded; git workit check");
    assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
}

#[test]
fn work_that_the_reviewers_clone_lacked_is_no_fix() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = branch(&author, "f", "echo 1 > a");
    f.sh("git push -q origin f; git workit sync; echo bug > b");
    lead.sh("git fetch -q; git workit sync");
    lead.refuses("finding add Bug --at b -t origin/f", 2, "invalid_input");
    let (far, near) =
        (add_finding(&lead, "Bug -t origin/f"), add_finding(&author, "Bug --at b -t f"));
    commit(&f, "true");
    sync_each([&lead, &f]);
    f.sh(&format!(
        "for it in {far} {near}; do git workit finding resolve $it --as fixed --why Done; done"
    ));
    f.json("check");
    assert_eq!(outcome(&author, "f"), ["", "f: unfixed unfixed"]);
}

#[test]
fn a_reply_waits_again_once_its_approval_is_taken_back() {
    for (how, back, obstacle) in
        [("dismissed", "approve f --revoke", "f: disputed"), ("fixed", "undo", "f: unfixed")]
    {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo bug > a");
        f.json(&format!(
            "finding resolve {} --as {how} --why Fine",
            add_finding(&lead, "Bug -t f")
        ));
        lead.sh(&format!("git workit approve f; git workit {back}"));
        assert_eq!(outcome(&lead, "f"), ["", obstacle]);
        lead.json("approve f");
        assert_eq!(outcome(&lead, "f"), ["f", ""]);
    }
}

#[test]
fn a_submission_that_came_before_a_finding_is_not_its_fix() {
    for (shared, after) in [("true", "true"), ("git workit sync", "git commit -q --amend -m Again")]
    {
        let env = TestEnv::new();
        let (lead, author) = (project(&env), env.clone("author"));
        let f = pushed(&author, "f", "echo bug > a");
        lead.sh("git fetch -q; git workit sync");
        commit(&f, "echo 1 > b");
        f.sh(&format!("git workit check; {shared}"));
        lead.json("sync");
        f.json("submit");
        let finding = add_finding(&lead, "Bug -t origin/f");
        sync_each([&lead, &f]);
        f.sh(&format!("git workit finding resolve {finding} --as fixed --why Done; {after}"));
        assert!(f.run("submit --json").error(3, "requirements_unmet").contains("has no fix"));
        commit(&f, "echo mended > a");
        f.sh("git workit check; git workit submit --push");
        assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
    }
}

#[test]
fn a_fix_of_work_that_was_never_pushed_has_to_be_submitted() {
    let env = TestEnv::new();
    let (lead, author) = (project(&env), env.clone("author"));
    let f = branch(&author, "f", "echo bug > a");
    f.sh("git workit check; git workit sync");
    lead.json("sync");
    let finding = add_finding(&lead, &format!("Bug -t {}", f.id("show")));
    sync_each([&lead, &f]);
    f.sh(&format!("git workit finding resolve {finding} --as fixed --why Done"));
    f.sh("git commit -q --amend -m Again; git push -q origin f; git workit sync");
    assert_eq!(outcome(&lead, "origin/f --push"), ["", "origin/f: unknown"]);
    commit(&f, "echo mended > a");
    f.sh("git workit check; git workit submit --push");
    assert_eq!(outcome(&lead, "--all --push"), ["f", ""]);
}
