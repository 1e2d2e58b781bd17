//! What only a person may let change.

use super::*;

const PROTECT: &str = "git config -f .gitworkit workit.protect test.sh
    git config -f .gitworkit --add workit.protect ci
    mkdir ci; echo job > ci/job";
const WEAKEN: &str = "git config -f .gitworkit workit.check.tests true";

fn agent(dir: &Dir, session: &str) -> Dir {
    dir.with("WORKIT_HOST", "claude").session(session)
}

/// Submitted by an agent, with a pass of main's own check.
fn by_agent(clone: &Dir, name: &str, script: &str) -> Dir {
    let dir = branch(&agent(clone, name), name, script);
    dir.sh("git workit check --name tests -- sh test.sh; git workit submit");
    dir
}

#[test]
fn every_way_to_change_a_protected_path_is_held() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, PROTECT);
    let changes = [
        ("weaken", WEAKEN),
        ("unprotect", "git config -f .gitworkit --unset-all workit.protect"),
        ("delete", "git rm -q .gitworkit"),
        ("edit", "echo true > test.sh"),
        ("add", "echo job > ci/other"),
        ("move", "git mv ci/job job"),
        ("mode", "chmod +x ci/job"),
    ];
    for (name, script) in changes {
        let dir = by_agent(&lead, name, script);
        assert_eq!(outcome(&dir, name), ["", &format!("{name}: protected")]);
    }
    by_agent(&lead, "plain", "echo text > circus");
    assert_eq!(outcome(&lead, "--all")[0], "plain");
}

#[test]
fn only_a_person_approves_of_it() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, "");
    let easy = by_agent(&mate, "easy", WEAKEN);
    easy.json("submit --push");
    catch_up(&lead);
    assert_eq!(reasons(&lead), ["to_review easy"]);
    agent(&lead, "reviewer").json("approve easy");
    assert_eq!(outcome(&lead, "--all"), ["", "easy: protected"]);
    assert_eq!(outcome(&agent(&lead, "lander"), "easy"), ["", "easy: protected"]);

    lead.json("approve easy");
    assert_eq!(reasons(&lead), ["to_land easy"]);
    lead.json("approve easy --revoke");
    assert_eq!(outcome(&lead, "--all"), ["", "easy: protected"]);
    lead.json("approve easy");
    assert_eq!(outcome(&agent(&lead, "lander"), "--all --push"), ["easy", ""]);
}

#[test]
fn a_person_who_names_it_lands_it_and_no_other() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, PROTECT);
    let lower = by_agent(&lead, "lower", "echo more >> ci/job");
    by_agent(&lower, "upper", "echo up > up");
    let answer = outcome(&lead, "upper");
    assert!(answer[0].is_empty() && answer[1].contains("protected"), "{answer:?}");

    lead.run("diff lower").ok();
    commit(&lower, "echo unread >> ci/job");
    lower.sh("git workit check; git workit submit");
    assert_eq!(outcome(&lead, "lower"), ["", "lower: protected"]);
    lead.run("diff lower").ok();
    assert_eq!(outcome(&lead, "lower"), ["lower", ""]);
    // What it vouched for is not asked about again when main is pushed.
    outcome(&lead, "--all --push");
    assert_eq!(lead.git("show origin/main:ci/job"), "job\nmore\nunread");
}

#[test]
fn a_waiver_does_not_stand_in_for_the_person() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    let easy = by_agent(&lead, "easy", WEAKEN);
    easy.run("close --waive Harmless");
    assert_eq!(outcome(&easy, "easy"), ["", "easy: protected"]);
}

#[test]
fn a_setting_that_has_no_effect_is_said_to_have_none() {
    let cases = [
        ("git config workit.aprovals 1", "workit.aprovals in your git config is ignored"),
        ("git config workit.reuse never", "counts only in .gitworkit on main"),
        ("git config workit.check.tests true", "the gate goes by .gitworkit on main"),
        ("git config workit.project /somewhere", "only in your global config"),
        ("git config -f .gitworkit workit.approvals 1", "until it is on main"),
        (
            "git config -f .gitworkit workit.remote up; git commit -qam Rules; git push -q",
            "workit.remote in .gitworkit is ignored",
        ),
    ];
    for (script, words) in cases {
        let env = TestEnv::new();
        let (lead, _) = pair(&env, "");
        assert_eq!(lead.run("review").stderr, "");
        lead.sh(script);
        for command in ["review", "inbox", "land --all", "doctor"] {
            let said = lead.run(command).stderr;
            assert!(said.contains(words), "{script}: {command}: {said}");
        }
    }
}

#[test]
fn an_edit_does_not_ride_with_its_file_into_a_protected_folder() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, PROTECT);
    by_agent(&lead, "mover", "git mv lines ci/");
    by_agent(&lead, "edit", "echo unread >> lines");
    lead.json("approve mover");
    assert_eq!(outcome(&agent(&lead, "lander"), "--all --push"), ["mover", "edit: protected"]);
}

#[test]
fn an_approval_is_for_one_landing_on_one_branch() {
    let again = "git workit restack; git workit check; git workit submit";
    let revert = "git workit land --all --push; git revert --no-edit -m 1 HEAD; git push -q";
    for (onto, by_lead, by_author) in
        [("main", revert, "reopen"), ("release", "", "edit --onto main")]
    {
        let env = TestEnv::new();
        let (lead, _) = pair(&env, PROTECT);
        lead.git("push -q origin main:release");
        let gut = by_agent(&lead, "gut", "echo true > test.sh");
        gut.sh(&format!("git workit edit --onto {onto}; {again}"));
        lead.json("approve gut");
        lead.sh(by_lead);
        gut.sh(&format!("git workit {by_author}; {again}"));
        assert_eq!(outcome(&gut, "--push --waive Hurry"), ["", "gut: protected"], "{onto}");
        lead.json("approve gut");
        assert_eq!(outcome(&gut, "--push"), ["gut", ""], "{onto}");
    }
}

#[test]
fn a_name_does_not_stand_for_a_commit_that_the_person_cannot_have_meant() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, PROTECT);
    let feat = pushed(&mate, "feat", "echo plain > plain");
    let bare = mate.worktree("bare");
    commit(
        &bare,
        "echo bare > bare; git add bare; git commit -qm Bare; git push -qu origin bare; date > x",
    );
    catch_up(&lead);
    lead.run("diff origin/bare").ok();
    commit(&bare, "echo unread > ci/bare");
    bare.git("push -q");
    lead.git("fetch -q");
    push_more(&feat, "echo unread > ci/feat");
    let names = format!("{} origin/bare --push", lead.id("show feat"));
    assert_eq!(outcome(&lead, &names), ["", "feat: protected, origin/bare: protected"]);
    lead.run("diff origin/bare").ok();
    assert_eq!(outcome(&lead, &names), ["feat origin/bare", ""]);
}
