//! Which evidence counts.

use super::*;

#[test]
fn a_branch_is_ready_once_mains_check_has_passed_on_its_content() {
    for format in formats() {
        let lead = project(&TestEnv::of(format));
        let f = branch(&lead, "f", EXTEND);
        assert_eq!(verdict(&row(&lead, "f")), "not_ready missing");
        f.json("check");
        assert_eq!((verdict(&row(&lead, "f")), passes(&f)), ("ready".into(), true));
        assert_eq!(verdict(&row(&lead, "main")), "no_changes");
        commit(&f, EXTEND);
        assert_eq!(verdict(&row(&lead, "f")), "not_ready stale");
        f.git("reset -q --hard HEAD^");
        f.sh("echo new > untracked");
        assert_eq!(verdict(&row(&lead, "f")), "not_ready stale dirty");
    }
}

#[test]
fn mains_rules_apply_with_no_task_and_to_a_branch_that_is_older() {
    let lead = project_with(&TestEnv::new(), "");
    let f = lead.worktree("f");
    commit(&f, EXTEND);
    assert!(passes(&f));
    commit(&lead, RULES);
    lead.git("push -q");
    assert!(!passes(&f));
    assert!(f.run("review HEAD --strict").stdout.contains("tests has no evidence"));
    f.json("check");
    assert!(passes(&f));
}

#[test]
fn a_branch_cannot_choose_its_own_rules() {
    for edit in [
        "git config -f .gitworkit workit.check.tests true",
        "git config -f .gitworkit workit.check.tests true; git config -f .gitworkit workit.main f",
    ] {
        let lead = project(&TestEnv::new());
        let f = branch(&lead, "f", &format!("{BREAK}; {edit}"));
        assert!(f.run("check").stderr.contains("will not count"), "{edit}");
        assert!(!passes(&f), "{edit}");
        assert_eq!(notices(&row(&f, "f")), ["rules_changed"]);
        let closed = f.run("close --json");
        assert_eq!(closed.json()["task"]["outcome"], "done");
        assert!(closed.stderr.contains("tests did not come from its configured command"));
    }
}

#[test]
fn local_config_supplies_only_the_names_that_main_leaves_open() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", BREAK);
    f.sh("git config workit.check.tests true; git config workit.require lint; git config workit.check.lint 'ls code'");
    f.json("check");
    let row = row(&lead, "f");
    assert_eq!((verdict(&row), passes(&f)), ("not_ready other_command".into(), false));
    assert_eq!(column(&row["checks"], "shortfall"), ["null", "other_command"]);
}

#[test]
fn mains_command_runs_at_the_top_whatever_the_checkout_says() {
    let lead = project(&TestEnv::new());
    let f =
        branch(&lead, "f", &format!("{BREAK}; rm .gitworkit; mkdir sub; echo true > sub/test.sh"));
    assert_eq!(f.at("sub").run("check --name tests -- sh test.sh").code, 1);
}

#[test]
fn a_pass_that_is_reported_narrow_or_sparse_does_not_count() {
    for (escape, reason) in [
        ("git workit evidence add --name tests --result passed --summary Trust", "reported"),
        ("git workit check --scope README", "narrow_scope"),
        ("git update-index --skip-worktree README; rm README; git workit check", "sparse"),
    ] {
        let lead = project(&TestEnv::new());
        let f = branch(&lead, "f", EXTEND);
        f.sh(escape);
        assert_eq!(verdict(&row(&lead, "f")), format!("not_ready {reason}"));
        assert_eq!(f.task("status")["evidence"][0]["shortfall"], reason);
        assert_ne!(f.run("close --json").json()["task"]["outcome"], "verified");
    }
}

#[test]
fn a_tasks_scope_does_not_narrow_what_the_gate_sees() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", EXTEND);
    f.json("edit --scope README");
    f.json("check");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    commit(&f, BREAK);
    assert_eq!(f.task("status")["evidence"][0]["freshness"], "fresh");
    assert_eq!(verdict(&row(&lead, "f")), "not_ready stale");
    assert_eq!(f.task("close")["outcome"], "done");
}

#[test]
fn main_can_give_a_check_a_scope() {
    let scope = "git config -f .gitworkit workit.checks.tests.scope ./code";
    let lead = project_with(&TestEnv::new(), &format!("{RULES}; {scope}"));
    let f = checked(&lead, "f", EXTEND);
    commit(&f, EXTEND);
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    commit(&f, BREAK);
    assert_eq!(verdict(&row(&lead, "f")), "not_ready stale");
}

#[test]
fn a_scope_leaves_out_what_git_would() {
    let scopes = [":!docs", ":^docs/ :!*.md", "src :(exclude)src/gen", ":!src/*.rs", ":!doc"];
    let files = ["docs/a.txt", "docsx", "README.md", "src/a.rs", "src/gen/b.rs", "src/c.md"];
    for scope in scopes.map(|it| Vec::from_iter(it.split(' ').map(shell_words::quote))) {
        let rule = |it| format!("git config -f .gitworkit --add workit.checks.tests.scope {it}\n");
        let rules = format!("{RULES}; mkdir -p docs src/gen; touch {}\n", files.join(" "));
        let lead =
            project_with(&TestEnv::new(), &(rules + &String::from_iter(scope.iter().map(rule))));
        let f = checked(&lead, "f", "echo 1 > work");
        let in_scope = f.git(&format!("ls-files -- {}", scope.join(" ")));
        for file in files {
            commit(&f, &format!("echo more >> {file}"));
            let is_stale = in_scope.lines().any(|it| it == file);
            let expected = if is_stale { "not_ready stale" } else { "ready" };
            assert_eq!(
                (verdict(&row(&lead, "f")), passes(&f)),
                (expected.into(), !is_stale),
                "{scope:?} {file}"
            );
            f.git("reset -q --hard HEAD^");
        }
    }
}

#[test]
fn a_run_that_leaves_more_out_than_main_does_is_too_narrow() {
    let rule =
        "git config -f .gitworkit workit.checks.tests.scope :!docs; mkdir docs; touch docs/a";
    let lead = project_with(&TestEnv::new(), &format!("{RULES}; {rule}"));
    let f = branch(&lead, "f", EXTEND);
    f.json("check --scope :!docs --scope :!README");
    assert_eq!(verdict(&row(&lead, "f")), "not_ready narrow_scope");
    f.at("docs").json("check --scope :!.");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    f.refuses("edit --scope :!.", 2, "invalid_input");
    f.json("edit --scope :!docs");
    let edit = f.git(&format!("log -1 --format=%B refs/workit/tasks/{}", f.id("show")));
    assert!(edit.contains(r#""critical":true"#), "{edit}");
}

#[test]
fn evidence_counts_by_content_in_any_task() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    commit(&f, BREAK);
    assert_eq!(f.run("check").code, 1);
    assert_eq!(verdict(&row(&lead, "f")), "not_ready failed");
    f.git("revert --no-edit HEAD");
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    assert_eq!(f.task("status")["unmet"], serde_json::json!([]));

    let twin = branch(&lead, "twin", EXTEND);
    assert!(passes(&twin));
    assert_eq!(twin.task("close")["outcome"], "verified");
}

#[test]
fn the_newest_result_on_a_content_counts_and_two_results_are_flaky() {
    let lead =
        project_with(&TestEnv::new(), &format!("{RULES}; echo 'test -z \"$FAIL\"' > test.sh"));
    let f = checked(&lead, "f", EXTEND);
    let twin = branch(&lead, "twin", EXTEND);
    assert_eq!(twin.with("FAIL", 1).run("check").code, 1);
    assert_eq!(verdict(&row(&lead, "f")), "not_ready failed");
    twin.json("check");
    let row = row(&lead, "f");
    assert_eq!((verdict(&row), notices(&row)), ("ready".into(), vec!["flaky".into()]));
    assert_eq!(column(&twin.task("show")["evidence"], "flaky"), ["true", "true"]);
    assert_eq!(column(&f.task("show")["evidence"], "flaky"), ["false"]);
}

#[test]
fn a_failure_that_nobody_asked_for_is_in_the_way() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    f.run("check --name lint -- false");
    assert_eq!((verdict(&row(&lead, "f")), passes(&f)), ("not_ready failed".into(), false));
    f.json("check --name lint -- true");
    assert!(passes(&f));
}

#[test]
fn a_waiver_or_a_dropped_requirement_is_shown() {
    let lead = project(&TestEnv::new());
    let f = branch(&lead, "f", BREAK);
    f.run("check");
    f.json("require tests --drop");
    assert_eq!(row(&lead, "f")["obstacles"][0]["dropped"], true);
    f.json("require tests");
    f.json("close --outcome limited --summary 'Only a flake'");
    assert_eq!(
        (row(&lead, "f")["obstacles"][0]["waived"].clone(), passes(&f)),
        ("Only a flake".into(), false)
    );
}

#[test]
fn only_somebody_else_can_lift_what_somebody_else_required() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    lead.json("require demo -t f");
    f.sh("git workit require typo; git workit require typo --drop; git workit require demo --drop");
    assert_eq!(column(&row(&lead, "f")["obstacles"], "name"), ["demo"]);
    lead.json("require demo --drop -t f");
    let row = row(&lead, "f");
    assert_eq!(
        (verdict(&row), notices(&row).join(" ")),
        ("ready".into(), "dropped dropped".into())
    );
}

#[test]
fn a_task_that_cannot_be_read_is_not_taken_for_an_empty_queue() {
    let lead = project(&TestEnv::new());
    let damaged = lead.id("add Other");
    lead.forge(&damaged, "no event");
    assert_eq!(lead.run("land --all --json").json()["error"]["code"], "damaged");
    for command in ["inbox", "review"] {
        assert_eq!(column(&lead.json(command)["unreadable"], "task"), [&damaged[..]], "{command}");
    }
}

#[test]
fn rules_or_tasks_that_cannot_be_read_make_the_answer_unknown() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    let damaged = lead.id("add Other");
    lead.forge(&damaged, "no event");
    assert_eq!(verdict(&row(&lead, "f")), "unknown unknown");
    lead.json(&format!("delete {damaged} --yes"));
    commit(&lead, "git config -f .gitworkit workit.approvals many");
    lead.git("push -q");
    assert_eq!((verdict(&row(&lead, "f")), passes(&f)), ("unknown broken_rules".into(), false));
}

#[test]
fn the_recipe_for_ci_works_from_a_clone_of_depth_one() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/review.md")).unwrap();
    let recipe = manual
        .split("## In CI")
        .nth(1)
        .unwrap()
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let env = TestEnv::new();
    let lead = project(&env);
    let f = checked(&lead, "f", EXTEND);
    commit(&f, "echo 1 > second");
    commit(&lead, "echo 1 > other");
    lead.git("push -q origin main f");
    let job = |name: &str| {
        f.json("sync");
        env.root().git(&format!("clone -q --no-local --depth 1 --branch f origin.git {name}"));
        env.root().at(name).exec("sh", "-e", recipe.as_bytes()).code
    };
    assert_eq!(job("stale"), 3);
    f.json("check");
    assert_eq!(job("fresh"), 0);
    add_finding(&lead, "Unsafe -t f");
    assert_eq!(job("found"), 3);
}

#[test]
fn a_replaced_object_does_not_lend_its_pass_to_the_real_one() {
    for object in [":code", "^{tree}"] {
        let lead = project(&TestEnv::new());
        let f = branch(&lead, "f", BREAK);
        f.sh(&format!("git replace HEAD{object} main{object}; rm code; git reset -q --hard"));
        f.json("check");
        assert!(!passes(&f), "{object}");
        assert_ne!(row(&lead, "f")["state"], "ready", "{object}");
    }
}

#[test]
fn an_interrupted_run_in_an_old_log_undoes_no_pass() {
    let lead = project(&TestEnv::new());
    let f = checked(&lead, "f", EXTEND);
    let task = f.id("show");
    let mut data = f.events(&task).pop().unwrap()["data"].take();
    (data["result"], data["exit_code"]) = ("failed".into(), 130.into());
    f.forge_event(&task, serde_json::json!({ "kind": "evidence", "data": data }));
    assert_eq!(verdict(&row(&lead, "f")), "ready");
    assert_eq!(f.task("close")["outcome"], "verified");
}
