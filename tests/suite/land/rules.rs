//! Rules that make no sense stop every landing but their mend.

use git_workit::{Obstacle, ReviewOptions, Workit};

use super::*;

const SET: &str = "git config -f .gitworkit workit";

#[test]
fn each_flaw_of_a_team_file_is_named() {
    let repo = TestEnv::new().repo("repo");
    repo.git("branch develop");
    let sound = "[workit]\nrequire = tests\n[workit \"check\"]\ntests = true\n";
    let cases = [
        ("", ""),
        ("[Workit]\r\n  Approvals = 1 # two would be slow\r\n  strict\r\n; a comment", ""),
        ("[workit]\nmain = develop\njobs = 0\nreuse = team\narchive = 30d\nspecs = doc/*.md", ""),
        ("[workit \"checks.tests\"]\nscope = README\nenv = A, B\ntimeout = 5m", ""),
        ("[workit \"worktree\"]\nsetup = \"a; b\"\nkeep =\ncopy = .env\ndir = ../w", ""),
        ("lint = sh -ec 'a\\nb'\nwrapped = a \\\n  b\ntests =\ntests = false", ""),
        ("[workit]\napproval = 1", "workit.approval is no known setting"),
        ("[wrokit]\napprovals = 1", "wrokit.approvals is no known"),
        ("[workit \"Check\"]\nlint = true", "workit.Check.lint is no known"),
        ("[workit \"land\"]\nstrategie = squash", "workit.land.strategie is no known"),
        ("[include]\npath = more", "include.path is no known"),
        ("[workit]\napprovals = two", "workit.approvals is \"two\""),
        ("[workit]\napprovals", "workit.approvals has no value"),
        ("[workit]\ndrift = yes please", "workit.drift is not valid"),
        ("[workit]\njobs = many", "workit.jobs is"),
        ("[workit]\nreuse = Team", "workit.reuse can only be"),
        ("[workit]\nmain = devleop", "no such branch"),
        ("[workit \"land\"]\nstrategy = ff", "workit.land.strategy is"),
        ("[workit \"checks.tests\"]\ntimeout = soon", "is not a duration"),
        ("[workit \"checks.tests\"]\nscope = *.rs", "is no file or folder"),
        ("[workit \"checks.test\"]\nenv = A", "is for a check that has no command"),
        ("[workit]\nrequire = lint", "lint is required, and workit.check.lint is not set"),
        ("lint = true\\nfalse", "workit.check.lint has a second line"),
        ("lint = true\n  false", "workit.check.false has no value"),
        ("lint = true; false", "workit.check.lint has a `;`"),
        ("lint = true && false", "workit.check.lint has \"&&\""),
        (r#"lint = sh -c "make test""#, "workit.check.lint has double quotes"),
        (r#"lint = "make a;false""#, "workit.check.lint has \";\""),
        ("lint = true a|false", "workit.check.lint has \"|\""),
        ("lint = CI=1 true", "workit.check.lint has \"CI=1\""),
        (r#"lint = "sh -c \"a; b\" 'c|d' \\;""#, ""),
        (r#"lint = " ""#, "workit.check.lint is no command"),
        ("lint =", "workit.check.lint has no value"),
        ("[workit]\nrequire = tests; lint", "workit.require has a `;`"),
        ("[workit \"checks.tests\"]\nscope = README\nscope = tset", "no such file or folder"),
        ("tests = false", "workit.check.tests is set twice"),
        ("[workit", ".gitworkit is not valid"),
    ];
    let mut options = ReviewOptions::default();
    for (n, (more, _)) in cases.iter().enumerate() {
        repo.git(&format!("switch -qc b{n} main"));
        repo.commit(".gitworkit", &format!("{sound}{more}\n"));
        options.revisions.push(format!("b{n}"));
    }
    repo.git("switch -q main");
    let review = Workit::open(&repo.path).unwrap().review(&options).unwrap();
    for (row, (more, flaw)) in review.worktrees.iter().zip(cases) {
        let others = row.obstacles.iter().filter(|it| !matches!(it, Obstacle::Protected { .. }));
        match &Vec::from_iter(others)[..] {
            [] => assert_eq!(flaw, "", "{more}"),
            [Obstacle::BadRules { reason, .. }] if !flaw.is_empty() && reason.contains(flaw) => {}
            others => panic!("{more}: {others:?}"),
        }
    }
}

#[test]
fn broken_rules_hold_all_back_until_a_branch_has_mended_them() {
    for (fault, flag) in [
        (format!("{SET}.drfit true"), "--push"),
        (format!("{SET}.require tests,lint"), ""),
        (format!("{SET}.check.tests 'true && false'"), ""),
        ("echo '[workit' >> .gitworkit".into(), "--push"),
    ] {
        let lead = project(&TestEnv::new());
        let f = submitted(&lead, "f", "echo 1 > a");
        commit(&lead, &fault);
        lead.git("push -q");
        assert_eq!(verdict(&row(&f, "f")), "unknown broken_rules", "{fault}");
        assert_eq!(lead.run("doctor").code, 1, "{fault}");
        assert_eq!(outcome(&lead, &format!("f --waive Hurry {flag}")), ["", "f: broken_rules"]);

        let mend = lead.worktree("mend");
        commit(&mend, "git checkout -q HEAD^ .gitworkit; echo 1 > bad");
        assert_eq!(outcome(&lead, &format!("mend {flag}")), ["", "mend: failed"], "{fault}");
        commit(&mend, "rm bad");
        mend.sh("git workit check; git workit submit");
        lead.json("approve mend");
        assert_eq!(outcome(&lead, &format!("--all {flag}")), ["mend f", ""], "{fault}");
        assert_eq!(outcome(&f, "--all --push"), ["", ""], "{fault}");
        assert_eq!(lead.git("show origin/main:a"), "1");
    }
}

#[test]
fn a_mend_answers_to_the_rule_that_was_meant() {
    let lead = project_and(&TestEnv::new(), &format!("{SET}.aprovals 1"));
    submitted(&lead, "mend", "rewrite s/aprovals/approvals/ .gitworkit");
    assert_eq!(outcome(&lead, "mend"), ["", "mend: approval"]);
    lead.json("approve mend");
    assert_eq!(outcome(&lead, "--all"), ["mend", ""]);
}

#[test]
fn a_task_that_copied_a_mistaken_requirement_can_mend_it() {
    let lead = project_and(&TestEnv::new(), &format!("{SET}.require tsets"));
    submitted(&lead, "mend", &format!("{SET}.require tests"));
    assert_eq!(outcome(&lead, "mend"), ["mend", ""]);
}

#[test]
fn check_runs_no_half_of_a_command() {
    let repo = TestEnv::new().repo("repo");
    for command in ["true; false", "true\\nfalse", "false\ntests = true"] {
        repo.write(".gitworkit", format!("[workit \"check\"]\ntests = {command}\n"));
        repo.refuses("check", 2, "invalid_input");
    }
}

#[test]
fn a_mend_of_a_red_main_cannot_break_its_rules() {
    let lead = project_and(&TestEnv::new(), "echo 1 > bad");
    branch(&lead, "f", "echo 1 > a");
    branch(&lead, "sly", &format!("rm bad; {SET}.aprovals 1"));
    assert_eq!(outcome(&lead, "f sly"), ["", "f: main_red, sly: main_red"]);
}

#[test]
fn a_commit_is_set_up_by_its_own_rules_even_with_no_check() {
    for rules in ["", RULES] {
        let lead = project_with(&TestEnv::new(), rules);
        branch(&lead, "breaks", &format!("{SET}.worktree.setup no-such-program"));
        assert_eq!(outcome(&lead, "breaks"), ["", "breaks: failed"]);

        lead.git("merge -q breaks");
        submitted(&lead, "f", "echo 1 > a");
        let answer = land(&lead, "f");
        let obstacle = &answer["refused"][0]["obstacles"][0];
        assert_eq!([&obstacle["kind"], &obstacle["cause"]], ["cannot_test", "setup"]);
        assert!(text(&obstacle["output"]).contains("no-such-program"));
        assert_eq!(standing(&lead, "f"), "submitted");
        branch(&lead, "mend", &format!("{SET}.worktree.setup true"));
        assert_eq!(outcome(&lead, "f mend"), ["f mend", ""]);
    }
}

#[test]
fn a_set_up_that_a_branch_brings_is_tried_whatever_this_clone_prefers() {
    let lead = project(&TestEnv::new());
    lead.git("config workit.worktree.setup true");
    branch(&lead, "f", &format!("{SET}.worktree.setup false"));
    assert_eq!(outcome(&lead, "f"), ["", "f: failed"]);
}

#[test]
fn a_command_that_cannot_pass_is_mended_by_a_branch_that_changes_nothing_else() {
    let lead = project_and(&TestEnv::new(), &format!("{SET}.check.tests 'shh test.sh'"));
    branch(&lead, "sly", &format!("echo 1 > bad; {SET}.check.tests true"));
    branch(&lead, "mend", &format!("{SET}.check.tests 'sh test.sh'"));
    branch(&lead, "idle", "echo '# Rules' >> .gitworkit");
    assert_eq!(outcome(&lead, "sly idle"), ["", "sly: cannot_test, idle: cannot_test"]);
    assert_eq!((outcome(&lead, "mend")[0].as_str(), runs(&lead)), ("mend", 1));
}

#[test]
fn a_scope_moves_with_its_folder() {
    let lead = project_and(
        &TestEnv::new(),
        &format!("mkdir src; touch src/a; {SET}.checks.tests.scope src"),
    );
    branch(&lead, "forgets", "git mv src other");
    submitted(&lead, "moves", &format!("git mv src lib; {SET}.checks.tests.scope lib"));
    assert_eq!(outcome(&lead, "forgets --dry-run"), ["", "forgets: bad_rules"]);
    assert_eq!(outcome(&lead, "moves"), ["moves", ""]);
}

#[test]
fn no_task_closes_as_verified_by_rules_that_were_not_understood() {
    let lead = project_and(&TestEnv::new(), &format!("{SET}.requrie lint"));
    let f = branch(&lead, "f", "echo 1 > a");
    f.json("check");
    assert_eq!(f.task("close")["outcome"], "done");
}
