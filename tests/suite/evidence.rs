//! Checks, freshness and the gate on closing.

use serde_json::{Value, json};

use crate::harness::*;

fn newest(dir: &Dir, task: &str) -> Value {
    items(&dir.task(&format!("show {task}"))["evidence"]).pop().unwrap()
}

fn freshness(dir: &Dir) -> String {
    text(&newest(dir, "")["freshness"])
}

#[test]
fn evidence_follows_content_and_publishes_none() {
    for format in formats() {
        let (origin, a, b) = TestEnv::of(format).team();
        a.git("switch -qc feature");
        a.write("src/lib.rs", "private source\n");
        let id = a.id("start work --scope src");
        a.json("check --name tests -- true");
        assert_eq!(a.git("status --porcelain"), "?? src/");
        a.json("sync");
        assert!(!origin.holds("private source") && !a.holds("private source"));

        a.commit("docs/outside", "scope");
        assert_eq!(freshness(&a), "fresh");
        a.git("commit -q --amend -m amended");
        a.commit("docs/outside", "again");
        a.sh("git reset -q --soft main && git commit -qm squashed && git push -q origin feature");
        assert_eq!(freshness(&a), "fresh");
        b.json("sync");
        assert_eq!(newest(&b, &id)["freshness"], "unknown");
        b.sh("git fetch -q && git switch -q feature");
        assert_eq!(freshness(&b), "fresh");

        b.write("src/lib.rs", "private sourcE\n");
        assert_eq!(
            newest(&b, "")["stale"],
            json!({ "files": ["src/lib.rs"], "commits": 1, "changed_during_run": false })
        );
        b.git("restore src");
        assert_eq!(freshness(&b), "fresh");
        b.git("switch -q main");
        assert_eq!(newest(&b, &id)["freshness"], "fresh", "by its branch");
    }
}

#[test]
fn any_change_that_git_add_would_see_makes_it_stale() {
    let repo = TestEnv::new().repo("repo");
    repo.write(".gitignore", "build/\n*.log\n!keep.log\n");
    repo.sh(
        "mkdir build && echo 1 > build/tracked && git add -f build/tracked && ln -s README link",
    );
    repo.commit("src/a", "1\n");
    repo.json("check --name tests -- true");
    for (change, expected) in [
        (
            "touch README src/a; echo x > build/junk; echo x > src/x.log; mkdir empty; mkfifo pipe",
            "fresh",
        ),
        ("echo 2 > src/a; git add -A; echo 1 > src/a", "fresh"),
        ("echo x > src/keep.log", "stale"),
        ("echo 2 > build/tracked", "stale"),
        ("chmod +x src/a", "stale"),
        ("ln -sf src/a link", "stale"),
        ("rm src/a", "stale"),
        ("mv src real; ln -s real src", "stale"),
        ("cp -p src/a ../then; echo 2 > src/a; touch -r ../then src/a", "stale"),
        ("git update-index --assume-unchanged src/a; echo 2 > src/a", "stale"),
    ] {
        repo.sh(change);
        assert_eq!(freshness(&repo), expected, "{change}");
        repo.sh("rm -f pipe .git/index; git reset -q --hard; git clean -qfdx");
        assert_eq!(freshness(&repo), "fresh", "after undoing {change}");
    }
    let changed = repo.task("check --name tests -- sh -c 'echo 2 > src/a'")["evidence"][1].take();
    assert_eq!(
        changed["stale"],
        json!({ "files": ["src/a"], "commits": 0, "changed_during_run": true })
    );
    repo.git("restore src");
    assert_eq!(freshness(&repo), "stale");
}

#[test]
fn a_dirty_submodule_is_never_fresh_and_a_sparse_checkout_can_be() {
    let env = TestEnv::new();
    let (repo, _) = (env.repo("repo"), env.repo("library"));
    repo.git("submodule -q add ../library");
    repo.commit("far/away", "content");
    repo.json("check --name tests -- true");
    repo.git("sparse-checkout set --cone near");
    assert_eq!((repo.has("far"), freshness(&repo)), (false, "fresh".into()));
    repo.write("library/README", "changed");
    assert_eq!(freshness(&repo), "stale");
    repo.json("check --name tests -- true");
    assert_eq!(freshness(&repo), "stale");
}

#[test]
fn the_gate_on_closing() {
    let repo = TestEnv::new().repo("repo");
    let unmet = |words: &str| {
        assert!(repo.refuses("close", 3, "requirements_unmet").contains(words), "{words}")
    };
    repo.json("require tests");
    repo.idles("require tests");
    unmet("no evidence");
    repo.json("check --name tests -- true");
    assert_eq!(repo.run("check --name tests -- sh -c 'exit 9'").code, 9);
    unmet("failed");
    repo.json("check --name tests -- true");
    repo.write("README", "changed");
    unmet("stale");
    let reported =
        repo.task("evidence add --name tests --result passed --summary 'ran on CI'")["evidence"][3]
            .take();
    assert_eq!(
        (&reported["observed"], &repo.task("close")["outcome"]),
        (&json!(false), &json!("done"))
    );
    repo.json("reopen");
    repo.json("check --name tests -- true");
    repo.json("require lint");
    repo.json("require lint --drop");
    assert_eq!(repo.task("close")["outcome"], "verified");
}

#[test]
fn close_at_judges_a_branch_that_is_gone() {
    let repo = TestEnv::new().repo("repo");
    let work = repo.worktree("work");
    let id = work.id("require tests");
    work.commit("code", "new");
    work.json("check --name tests -- true");
    work.write("code", "dirty");
    assert_eq!(newest(&repo, &id)["freshness"], "stale", "by its worktree");
    repo.sh("git merge -q --squash work && git commit -qm landed && git worktree remove --force ../work && git branch -qD work");
    repo.refuses(&format!("close {id}"), 3, "requirements_unmet");
    repo.refuses(&format!("close {id} --at main^"), 3, "requirements_unmet");
    repo.refuses(&format!("close {id} --at nonesuch"), 1, "not_found");
    assert_eq!(repo.task(&format!("close {id} --at main"))["outcome"], "verified");
}

#[test]
fn only_the_teams_command_meets_its_requirement() {
    let repo = TestEnv::new().repo("repo");
    repo.write("sub/file", "");
    repo.commit(
        ".gitworkit",
        "[workit]\nrequire = tests\n[workit \"check\"]\ntests = test -e 'README'\n",
    );
    assert_eq!(repo.task("start work")["requirements"], json!(["tests"]));
    for other in
        ["check --name tests -- true", "evidence add --name tests --result passed --summary trust"]
    {
        repo.json(other);
        assert!(repo.refuses("close", 3, "requirements_unmet").contains("configured command"));
    }
    repo.refuses("check --name lint", 2, "invalid_input");
    repo.refuses("check --name lint -- no-such-program", 2, "invalid_input");
    repo.refuses("check --name lint --scope typo -- true", 2, "invalid_input");
    repo.at("sub").json("check --name tests");
    assert_eq!(repo.task("close")["outcome"], "verified");
    repo.git("config workit.require local");
    assert_eq!(repo.task("add other")["requirements"], json!(["local"]));
}

#[test]
fn output_is_streamed_and_its_tail_kept_with_secrets_masked() {
    let repo = TestEnv::new().repo("repo");
    // In pieces, so that no scanner takes this file for a leak.
    let secrets = [
        ["token gh", "p_0123456789abcdefghijklmnopqrstuvwxyz"].concat(),
        ["key AK", "IAIOSFODNN7EXAMPLE"].concat(),
        "https://user:s3cr3tpass@example.com/repo".into(),
        "Authorization: Bearer abcdef0123456789".into(),
        "DB_PASSWORD=correcthorse".into(),
        "{\"api_key\": \"batterystaple\"}".into(),
        ["-----BEGIN RSA PRIVATE", " KEY-----\nMIIEowIBAAKCAQEA\n-----END RSA PRIVATE KEY-----"]
            .concat(),
    ];
    repo.write("../leak", secrets.join("\n") + "\ntest token::parse ... ok\n");
    let output = repo
        .run("check --name tests --json -- sh -c 'seq 100000; cat ../leak' --password opensesame");
    assert!(output.stderr.starts_with("1\n2\n") && output.stderr.contains("correcthorse"));
    let id = text(&output.json()["task"]["evidence"][0]["id"]);
    let kept = text(&repo.json(&format!("evidence show {}", &id[..8]))["output"]);
    assert!(
        kept.len() <= 66_000
            && kept.contains("\n100000\n")
            && kept.ends_with("test token::parse ... ok\n"),
        "{kept}"
    );
    repo.json("evidence add --name manual --result failed --summary seen --attach ../leak");
    for secret in [
        "0123456789abcdefghij",
        "IOSFODNN7",
        "s3cr3tpass",
        "abcdef0123456789",
        "correcthorse",
        "batterystaple",
        "MIIEow",
        "opensesame",
    ] {
        assert!(!repo.holds(secret), "{secret}");
    }
    repo.write("../huge", vec![0; (16 << 20) + 1]);
    repo.refuses(
        "evidence add --name manual --result passed --summary seen --attach ../huge",
        2,
        "too_large",
    );
}

#[test]
fn a_timeout_or_an_interrupt_ends_the_whole_group_and_is_no_pass() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start work");
    // It would exit 0 when asked to stop.
    let stubborn =
        "sh -c 'trap \"exit 0\" TERM; sleep 100 & echo $! > ../tmp; mv ../tmp ../pid; wait'";
    for (flags, signal_name, code) in
        [("--timeout 1s", None, 124), ("", Some("INT"), 130), ("", Some("KILL"), -1)]
    {
        repo.sh("rm -f ../pid");
        let child = repo.spawn(&format!("check --name tests {flags} -- {stubborn}"));
        wait_until("the check runs", || repo.has("../pid"));
        signal_name.inspect(|name| signal(&child, name));
        assert_eq!(Output::of(child, "check").code, code);
        wait_until("its grandchild is gone", || !is_running(&repo.read("../pid")));
    }
    assert_eq!(
        column(&repo.task("show")["evidence"], "result"),
        ["failed"],
        "only the timeout is a result"
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs setsid")]
fn no_child_outlives_its_check() {
    let repo = TestEnv::new().repo("repo");
    repo.write("../stray", "trap '' TERM; echo $$ > ../tmp; mv ../tmp ../pid; exec sleep 100");
    for (wait, flags, signal_name) in
        [("", "", None), ("sleep 100", "--timeout 1s", None), ("sleep 100", "", Some("KILL"))]
    {
        repo.sh("rm -f ../pid");
        let script = format!(
            "(setsid env -i sh ../stray &); until test -e ../pid; do sleep 0.01; done; {wait}"
        );
        let child = repo.spawn(&format!("check --name tests {flags} -- sh -c '{script}'"));
        wait_until("the check runs", || repo.has("../pid"));
        signal_name.inspect(|name| signal(&child, name));
        Output::of(child, "check");
        wait_until("the stray is gone", || !is_running(&repo.read("../pid")));
    }
}

#[test]
fn a_retried_check_does_not_run_again() {
    let repo = TestEnv::new().repo("repo");
    let line = "check --name tests --event-id 11111111-1111-4111-8111-111111111111 -- sh -c 'echo ran >> ../runs; exit 3'";
    assert_eq!([repo.run(line).code, repo.run(line).code], [3, 3]);
    assert_eq!(repo.read("../runs"), "ran\n");
}

#[test]
fn a_bare_check_runs_every_configured_one() {
    let repo = TestEnv::new().repo("repo");
    repo.refuses("check", 2, "invalid_input");
    repo.commit(".gitworkit", "[workit \"check\"]\ntests = true\nlint = sh -c 'exit 7'\n");
    let output = repo.run("check --json");
    let evidence = &output.json()["task"]["evidence"];
    assert_eq!(output.code, 7);
    assert_eq!(
        [column(evidence, "name"), column(evidence, "result")],
        [["lint", "tests"], ["failed", "passed"]]
    );
    assert!(
        repo.refuses("check --name test", 2, "invalid_input").ends_with("only for lint, tests")
    );
    repo.refuses("check --event-id 11111111-1111-4111-8111-111111111111", 2, "invalid_input");
    repo.refuses("check -- true", 2, "invalid_input");
}

#[test]
fn a_bare_check_keeps_to_its_task_and_goes_on_past_a_broken_command() {
    let repo = TestEnv::new().repo("repo");
    let checks = "a = git switch -qc elsewhere\nb = no-such-program\nunitTests = true";
    repo.commit(
        ".gitworkit",
        &format!("[workit]\nrequire = unitTests\n[workit \"check\"]\n{checks}\n"),
    );
    let id = repo.id("start work");
    assert!(repo.run("check --json").error(2, "invalid_input").contains("no-such-program"));
    assert_eq!(repo.task(&format!("close {id}"))["outcome"], "verified");
}

#[test]
fn the_teams_settings_beat_the_users_and_lose_to_the_repositorys() {
    let repo = TestEnv::new().repo("repo");
    let required = || repo.task("add task")["requirements"].take();
    repo.git("config --global workit.require user");
    assert_eq!(required(), json!(["user"]));
    repo.commit(".gitworkit", "[workit]\nrequire = team\n");
    assert_eq!(required(), json!(["team"]));
    repo.git("config workit.require ''");
    assert_eq!(required(), json!([]));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "a Mac takes no such name")]
fn a_stale_path_that_is_not_utf8_has_a_lossless_form() {
    let repo = TestEnv::new().repo("repo");
    repo.sh(r"echo 1 > $(printf 'caf\351')");
    repo.json("check --name tests -- true");
    repo.write("README", "changed");
    assert_eq!(newest(&repo, "")["stale"]["files"], json!(["README"]));
    repo.sh(r"echo 2 > $(printf 'caf\351')");
    assert_eq!(newest(&repo, "")["stale"]["files_base64"], json!(["UkVBRE1F", "Y2Fm6Q=="]));
}

#[test]
fn a_configured_command_that_needs_a_shell_is_refused_and_not_half_run() {
    let repo = TestEnv::new().repo("repo");
    let configure = |command: &str| {
        repo.git(&format!("config workit.check.tests {}", shell_words::quote(command)))
    };
    for command in ["true && false", "true; false", "true | false", "true 2>log", "true a&&false"] {
        configure(command);
        assert!(repo.refuses("check", 2, "invalid_input").contains("no shell"), "{command}");
        assert_eq!(
            column(&repo.run("doctor --json").json()["problems"], "kind"),
            ["configuration"]
        );
    }
    for command in ["sh -c 'true && true'", r"find README -exec true {} \;", "true '|' a=b"] {
        configure(command);
        repo.json("check");
    }
}

#[test]
fn a_check_that_the_environment_cancels_records_nothing() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start work");
    let tips = repo.tips();
    let environment = git_workit::Environment::default();
    let cancellation = environment.cancellation.clone();
    let cancel = |_: &[u8]| cancellation.cancel();
    let mut check = git_workit::Check::default();
    check.name = "tests".into();
    check.command = ["sh", "-c", "echo begun; sleep 30; touch finished"].map(String::from).into();
    check.on_stdout = Some(&cancel);
    let workit = git_workit::Workit::open_with(&repo.path, environment).unwrap();
    let error = workit.check(&git_workit::Target::current(), &check).unwrap_err();
    assert_eq!(error.code(), git_workit::Code::Cancelled);
    assert!(!repo.has("finished"));
    assert_eq!(repo.tips(), tips);
}
