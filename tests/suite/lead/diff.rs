//! `diff`, and that an approval is for what it showed.

use super::*;

/// The lines that a diff adds and removes.
fn changes(dir: &Dir, arguments: &str) -> String {
    let patch = text(&dir.json(&format!("diff {arguments}"))["patch"]);
    let is_change = |it: &&str| {
        it.starts_with(['+', '-']) && !["+++", "---"].iter().any(|head| it.starts_with(head))
    };
    Vec::from_iter(patch.lines().filter(is_change)).join(" ")
}

#[test]
fn each_part_of_a_teammates_stack_is_shown_alone() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, "");
    let lower = pushed(&mate, "lower", "echo low > low");
    let upper = pushed(&lower, "upper", "echo up > up; echo also > also");
    commit(&upper, "echo later > later");
    // The tasks alone: the commits are fetched when they are needed.
    lead.json("sync");
    assert_eq!([changes(&lead, "lower"), changes(&lead, "upper")], ["+low", "+also +up"]);
    assert_eq!(changes(&lead, "upper -- up"), "+up");
    assert!(lead.run("diff upper --stat").ok().contains("2 files changed"));

    assert_eq!(changes(&upper, ""), "+also +up");
    assert!(upper.run("diff").ok().contains("later commits"));
    lead.refuses("diff nothing-of-that-name", 1, "not_found");

    assert_eq!(outcome(&lead, "--all --push --strategy squash")[0], "lower upper");
    assert_eq!([changes(&lead, "lower"), changes(&lead, "upper")], ["+low", "+also +up"]);
}

#[test]
fn a_finding_stands_at_its_line_wherever_that_has_moved() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    let feat = submitted(&lead, "feat", "rewrite 's/^20$/twenty/' lines");
    add_finding(&lead, "Spelling --at lines:20 -t feat");
    add_finding(&lead, "'Far away' --at README:1 -t feat");
    commit(&feat, "rewrite '1,3d' lines");
    for settings in ["diff.noprefix false", "diff.noprefix true", "diff.context 0"] {
        feat.git(&format!("config {settings}"));
        let shown = feat.run("diff").ok();
        let after = shown.lines().skip_while(|it| *it != "+twenty").nth(1).unwrap();
        assert!(after.starts_with(">>> finding") && after.ends_with("Spelling"), "{shown}");
        assert!(shown.split("diff --git").next().unwrap().contains("Far away"), "{shown}");
    }
    assert!(!feat.run("diff").ok().contains("\n 19\n"));
}

#[test]
fn a_findings_place_has_to_be_in_the_change() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, "");
    let feat = pushed(&mate, "feat", "seq 3 > new; git rm -q README");
    catch_up(&lead);
    lead.write("only-here", "text\n");
    for (place, why) in [
        ("nwe:1", "no file nwe"),
        ("new:4", "ends at line 3"),
        ("only-here:1", "no file only-here"),
    ] {
        let message =
            lead.refuses(&format!("finding add Wrong -t feat --at {place}"), 2, "invalid_input");
        assert!(message.contains(why), "{message}");
    }
    for place in ["new:3", "new", "lines:30", "README:1"] {
        add_finding(&lead, &format!("Wrong -t feat --at {place}"));
    }
    feat.write("draft", "one\ntwo");
    add_finding(&feat, "Wrong --at draft:2");
}

#[test]
fn since_a_review_there_is_no_noise_of_a_rebase() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, APPROVALS);
    let feat = pushed(&mate, "feat", "rewrite 's/^5$/five/' lines; echo fautl > new");
    catch_up(&lead);
    assert_eq!(changes(&lead, "feat --since-review"), "-5 +five +fautl");
    let finding = add_finding(&lead, "Spelling --at new:1 -t feat");
    commit(&lead, "rewrite 's/^25$/news/' lines; echo news > news");
    lead.sh("git push -q; git workit sync");

    catch_up(&mate);
    feat.sh("git rebase -q main; echo fault > new; git commit -qa --amend --no-edit");
    feat.json(&format!("finding resolve {finding} --as fixed --why Respelled"));
    feat.sh("git workit check; git workit submit --push");
    catch_up(&lead);
    let since = lead.json("diff feat --since-review");
    assert_eq!(column(&since["resolved"], "text"), ["Spelling"]);
    let patch = text(&since["patch"]);
    assert!(
        patch.ends_with("-fautl\n+fault\n") && !patch.contains("lines") && !patch.contains("news"),
        "{patch}"
    );
    assert_eq!(changes(&lead, "feat --since-review"), "");

    // An approval is shared, so another checkout of the reviewer's knows of it.
    lead.json("approve feat");
    push_more(&feat, "echo more > more");
    catch_up(&lead);
    assert_eq!(changes(&lead.worktree("elsewhere"), "feat --since-review"), "+more");
}

#[test]
fn an_approval_is_for_what_was_last_shown() {
    for look in ["diff feat", "review -w feat", "diff feat --stat"] {
        let env = TestEnv::new();
        let (lead, mate) = pair(&env, APPROVALS);
        let feat = pushed(&mate, "feat", "echo feature > feature");
        catch_up(&lead);
        lead.run(look).ok();
        let seen = feat.git("rev-parse HEAD");
        push_more(&feat, "echo key > unread");
        catch_up(&lead);

        lead.refuses("approve feat", 3, "invalid_transition");
        lead.refuses(&format!("approve feat --at {seen}"), 3, "invalid_transition");
        let hint = text(&lead.run("approve feat --json").json()["error"]["hint"]);
        assert!(lead.sh(hint.split('`').nth(1).unwrap()).contains("+key"), "{hint}");
        lead.json("approve feat");
        assert_eq!(lead.json("review")["order"][0], "feat");
    }
}

#[test]
fn only_the_text_or_the_commits_name_makes_up_for_text_that_changed() {
    let env = TestEnv::new();
    let (lead, mate) = pair(&env, APPROVALS);
    let feat = pushed(&mate, "feat", "echo feature > feature");
    catch_up(&lead);
    lead.run("diff feat").ok();
    push_more(&feat, "echo key >> feature");
    catch_up(&lead);
    for glance in ["review -w feat", "diff feat --stat", "diff feat -- README"] {
        lead.run(glance).ok();
        lead.refuses("approve feat", 3, "invalid_transition");
    }
    lead.json(&format!("approve feat --at {}", feat.git("rev-parse --short HEAD")));

    // A rebase alone changes nothing that was read.
    lead.run("diff feat").ok();
    commit(&lead, "echo news > news");
    lead.git("push -q");
    feat.sh("git fetch -q; git rebase -q origin/main; git workit check; git workit submit --push");
    catch_up(&lead);
    lead.json("approve feat");
}

#[test]
fn it_goes_through_the_users_pager_and_a_file_cannot_steer_the_terminal() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    let feat = branch(&lead, "feat", r"printf 'plain\nhidden\033[2K\n' > new");
    feat.sh("git config pager.diff 'cat > ~/paged'; git config color.diff.new blue");
    feat.in_terminal("git workit diff").ok();
    let paged = feat.sh("cat ~/paged");
    assert!(paged.contains("\x1b[34mplain") && paged.contains("hidden"), "{paged:?}");
    assert!(!paged.contains("\x1b[2K"), "{paged:?}");
    assert!(!feat.run("diff").ok().contains('\x1b'));
}

#[test]
fn a_glance_is_no_review_to_go_on_from() {
    let env = TestEnv::new();
    let (lead, _) = pair(&env, "");
    submitted(&lead, "feat", "echo one > one; echo two > two");
    for (glance, reader) in
        ["diff feat -- one", "diff feat --stat", "review -w feat"].into_iter().zip(["a", "b", "c"])
    {
        lead.session(reader).run(glance).ok();
        assert_eq!(changes(&lead.session(reader), "feat --since-review"), "+one +two");
    }
}

#[test]
fn how_a_conflict_was_resolved_is_never_hidden() {
    for (on_main, shown) in [("rm lines", "+1 +2 +3"), ("rewrite s/^5$/fifth/ lines", "-fifth")] {
        let env = TestEnv::new();
        let (lead, _) = pair(&env, "");
        let feat = submitted(&lead, "feat", "rewrite s/^5$/five/ lines");
        lead.run("diff feat").ok();
        commit(&lead, on_main);
        lead.git("push -q");
        commit(&feat, "! git merge -q main; git checkout -q HEAD lines");
        feat.sh("git workit check; git workit submit");
        lead.refuses("approve feat", 3, "invalid_transition");
        assert!(changes(&lead, "feat --since-review").contains(shown), "{on_main}");
    }
}

#[test]
fn an_objection_stands_for_a_review_unless_only_some_files_were_read() {
    for (look, since) in [("review -w feat", "-one +mended"), ("diff feat -- one", "+mended +two")]
    {
        let env = TestEnv::new();
        let (lead, _) = pair(&env, "");
        let feat = submitted(&lead, "feat", "echo one > one; echo two > two");
        lead.run(look).ok();
        add_finding(&lead, "Wrong --at one:1 -t feat");
        commit(&feat, "echo mended > one");
        assert_eq!(changes(&lead, "feat --since-review"), since);
    }
}
