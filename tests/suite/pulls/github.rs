//! What only the mock can be made to do: fail, limit, queue, and move at the worst moment.

use super::*;

fn requests(web: &Web) -> Vec<String> {
    items(&web.mock("requests", json!({}))).iter().map(text).collect()
}

#[test]
fn each_failure_is_named_and_the_next_sync_does_what_was_left_once() {
    let Some(Team { web, lead, mate, .. }) = Team::on(Kind::GitHub) else { return };
    let work = branch(&lead, "work", "echo 1 > work");
    work.json("check");
    web.mock("trouble", json!({ "times": 99, "status": 503 }));
    has(
        &work.run("--json submit --push").error(1, "partial"),
        &["is submitted and pushed", "API that is down"],
    );
    mate.json("sync");
    assert_eq!((&*standing(&mate, "work"), web.count()), ("submitted", 0));

    let spent = json!({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "4102444800" });
    let limited =
        json!({ "errors": [{ "type": "RATE_LIMITED", "message": "API rate limit exceeded" }] });
    let table = [
        (
            &lead,
            json!({ "status": 200, "body": limited, "headers": spent }),
            "rate limit on your account until 2100",
        ),
        (
            &lead,
            json!({ "status": 403, "body": { "message": "API rate limit exceeded" }, "headers": spent }),
            "until 2100",
        ),
        (&lead, json!({ "status": 429, "headers": { "retry-after": "600" } }), "for 600 seconds"),
        (&lead, json!({ "status": 200, "body": "<html>" }), "cannot be read"),
        (&lead.with("GH_TOKEN", "expired"), json!({}), "login, which may have expired"),
        (&lead.with("GH_TOKEN", ""), json!({}), "not logged in"),
    ];
    for (n, (clone, mut trouble, message)) in table.into_iter().enumerate() {
        trouble["times"] = 99.into();
        web.mock("trouble", trouble);
        let note = clone.id(&format!("add other-{n}"));
        has(&clone.run("--json sync").error(1, "partial"), &["the tasks are synced", message]);
        mate.json("fetch");
        assert_eq!(mate.id(&format!("show {note}")), note);
    }

    // These are carried out, and only their answers are lost.
    let lose = |word: &str| {
        web.mock("trouble", json!({ "times": 1, "status": 502, "after": true, "word": word }))
    };
    lose("createPullRequest");
    lead.json("sync");
    let finding = add_finding(&lead, "Wrong -t work");
    lose("addComment");
    lead.run("--json sync").error(1, "partial");
    web.mock("trouble", json!({ "times": 2, "status": 403, "headers": { "retry-after": "1" } }));
    lead.json("sync");
    assert_eq!((web.count(), items(&web.page(1)["comments"]).len()), (1, 1));

    lead.json(&format!("finding resolve {finding} --as dismissed --why Right"));
    work.json("submit --push");
    web.mock("trouble", json!({ "times": 99, "status": 503 }));
    has(&mate.run("--json land --all --push").error(5, "remote"), &["API that is down"]);
    lose("/merge");
    mate.run("--json land --all --push").error(5, "remote");
    requests(&web);
    assert_eq!(outcome(&mate, "--all --push"), ["work", ""]);
    assert_eq!(standing(&mate, "work"), "landed verified");
    assert!(requests(&web).iter().all(|it| !it.starts_with("PUT")));
    assert!(!lead.holds("made-up") && lead.sh("grep -rl made-up .git || true").is_empty());
}

#[test]
fn long_lists_are_read_whole_and_a_sync_with_no_news_only_reads() {
    let Some(Team { web, lead, mate, .. }) = Team::on(Kind::GitHub) else { return };
    pushed(&lead, "work", "seq 30 > work");
    let threads = (1..=25).map(|line| ("work", line, "Why?"));
    let lines = Vec::from_iter(threads.chain([("work", 25, "And?"); 11]));
    for n in 0..60 {
        web.review(1, "reader", "comment", "Me too", &[]);
        web.ci(1, &format!("check-{n}"), if n == 59 { "failure" } else { "success" });
    }
    web.review(1, "reviewer", "reject", "Last", &lines);
    mate.json("sync");
    assert_eq!(count_of(&mate, "work", "finding"), 25 + 11 + 2);

    web.edit(1, "state", "closed");
    lead.sh("git workit sync; git workit close work --outcome stopped --summary No");
    for n in 0..3 {
        pushed(&lead, &format!("more-{n}"), &format!("echo 1 > more-{n}"));
    }
    mate.json("sync");
    requests(&web);
    mate.idles("sync");
    assert_eq!(
        requests(&web),
        ["POST /graphql", "POST /graphql", "GET /repos/team/project/rules/branches/main"]
    );
    mate.sh("git workit fetch; git workit push; git workit review; git workit inbox; git workit land --all --push --dry-run");
    assert_eq!(requests(&web), [""; 0]);
}

#[test]
fn a_main_that_moves_in_the_last_instant_is_tested_as_it_has_come_out() {
    let Some(team) = Team::on(Kind::GitHub) else { return };
    let Team { web, lead, mate, .. } = &team;
    for name in ["left", "after"] {
        pushed(lead, name, &format!("echo 1 > {name}"));
    }
    lead.sh("git switch -qc other; echo 1 > right; git add right; git commit -qm Right; git push -q origin other");
    web.mock("before_merge", json!(["update-ref", "refs/heads/main", "other"]));
    let answer = land(mate, "--all --push");
    has(&answer["warnings"].to_string(), &["tested afterwards: it fails tests"]);
    assert_eq!(crate::land::refusals(&answer), "after: main_red, main: main_red");
    assert_eq!((&*standing(mate, "left"), &*team.files_on_main()), ("landed done", "left right"));
}

#[test]
fn news_that_comes_while_land_is_busy_is_never_painted_green() {
    let Some(team) = Team::on(Kind::GitHub) else { return };
    let Team { web, lead, mate, .. } = &team;
    for name in ["a", "b", "right", "other"] {
        pushed(lead, name, &format!("echo 1 > {name}"));
    }
    // Between two merges.
    let fault = |task| {
        format!(
            "cd {}; GH_TOKEN=made-up-lead; git workit finding add Stop -t {task}; git workit sync",
            lead.path.display()
        )
    };
    let hook = format!(
        "test $1 = committed && grep -q origin/main || exit 0; rm $0; unset $(git rev-parse --local-env-vars); {}",
        fault("b")
    );
    mate.sh("git fetch -q; git workit sync");
    mate.script(".git/hooks/reference-transaction", &hook);
    assert_eq!(outcome(mate, "origin/a origin/b --push"), ["origin/a", "origin/b: finding"]);
    assert_eq!((&*web.standing(2), &*team.files_on_main()), ("open main failure", "a"));

    // During checks that fail, and about a task that is not being landed.
    crate::land::during_check(
        mate,
        &format!(
            "test -e right || exit 0; test -e ~/told || (touch ~/told; {}); exit 1",
            fault("other")
        ),
    );
    assert_eq!(outcome(mate, "origin/right --push"), ["", "origin/right: failed"]);
    assert_eq!(web.standing(4), "open main failure");
}

#[test]
fn a_queue_of_the_hosts_is_handed_what_has_passed() {
    let Some(Team { web, lead, mate, .. }) = Team::on(Kind::GitHub) else { return };
    web.mock("protect", json!({ "queue": true }));
    let [a, _] = ["a", "b"].map(|name| pushed(&lead, name, &format!("echo 1 > {name}")));
    pushed(&a, "top", "echo 1 > top");
    runs(&lead);
    for expected_runs in [1, 0] {
        let answer = land(&mate, "--all --push");
        assert_eq!(
            (column(&answer["queued"], "branch").join(" "), runs(&lead)),
            ("a b".into(), expected_runs)
        );
        assert_eq!((&*landed(&answer), &*crate::land::refusals(&answer)), ("", "top: held_base"));
    }
    // The queue requires the gate's status of its own commit too.
    assert_eq!(web.standing(1), "open main success");
    assert_eq!(mate.task("show a")["pull_request"]["state"], "queued");
    web.merge(1, "merge");
    web.edit(2, "state", "open");
    lead.json("sync");
    assert_eq!(["a", "b"].map(|it| standing(&lead, it)), ["landed verified", "returned"]);
    assert_eq!(web.standing(3), "open main success");
}

#[test]
fn the_manuals_job_runs_the_queue_in_a_fresh_checkout() {
    let Some(team) = Team::on(Kind::GitHub) else { return };
    for name in ["left", "right"] {
        pushed(&team.lead, name, &format!("echo 1 > {name}"));
    }
    // As actions/checkout makes it, with no identity and no origin/HEAD.
    team.env.root().sh("git init -q job; cd job; git remote add origin ../origin.git; git fetch -q; git checkout -q main
        git config --global --remove-section user
        cd ../origin.git; git config user.name GitHub; git config user.email noreply@example.com");
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/pull-requests.md"))
            .unwrap();
    let script = page.split_once("run: |").unwrap().1.split_once("```").unwrap().0;
    team.web.log_in(&team.env.root().at("job"), "mate").sh(script);
    assert_eq!(
        [1, 2].map(|it| team.web.standing(it)),
        ["merged main success", "open main failure"]
    );
    team.lead.json("sync");
    assert_eq!(
        ["left", "right"].map(|it| standing(&team.lead, it)),
        ["landed verified", "returned"]
    );
}

#[test]
fn only_main_turns_it_on_and_only_gits_config_says_where() {
    let Some(Team { web, lead, env, .. }) = Team::on(Kind::GitHub) else { return };
    let origin = env.root().at("origin.git");
    origin.sh("rm hooks/update");
    commit(&lead, "git config -f .gitworkit workit.forge.url https://github.com/team/project");
    lead.sh("git push -q; git config --unset workit.forge.url");
    let work = branch(&lead, "work", "echo 1 > work");
    work.json("check");
    has(&work.run("--json submit --push").error(1, "partial"), &["does not say which host"]);

    commit(&lead, "git config -f .gitworkit --unset workit.forge");
    lead.sh("git push -q; git config workit.forge github; git config workit.forge.url https://github.com/team/project");
    assert_eq!(lead.json("sync").get("pull_requests"), None);
    assert_eq!(outcome(&lead, "--all --push"), ["work", ""]);
    assert_eq!((requests(&web).len(), lead.task("show work").get("pull_request")), (0, None));
}
