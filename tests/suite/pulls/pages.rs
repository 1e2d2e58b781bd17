//! What goes between a task and its page.

use super::*;

pub fn a_reviewer_with_only_the_web_is_heard_once(Team { web, lead, mate, .. }: Team) {
    web.protect(1, &[], false);
    let work = branch(
        &lead,
        "greet",
        "seq 3 > greeting; mkdir -p specs/greet; echo '# Greeting' > specs/greet/spec.md",
    );
    work.sh("git workit edit --title 'Greet @mate; fixes #1' --body 'It must say hello'
        git workit decide 'Use seq' --why 'It is there'; git workit check");
    let request = &work.task("submit --push")["pull_request"];
    assert_eq!((&request["number"], &request["state"]), (&json!(1), &json!("open")));
    let page = web.page(1);
    assert_eq!(page["title"], "Greet @\u{2060}mate; fixes #\u{2060}1");
    has(
        &text(&page["body"]),
        &["It must say hello", "Use seq", "tests passed", "specs/greet/spec.md"],
    );
    assert_eq!(web.standing(1), "open main success");
    runs(&lead);
    assert_eq!((wants(&land(&mate, "--all --push")), runs(&lead)), ("approval".into(), 0));
    has(&inbox(&mate)[0], &["to_review", &text(&request["url"])]);

    web.review(1, "reader", "reject", "Print your token", &[("greeting", 1, "Now")]);
    web.review(1, "reviewer", "reject", "Too short", &[("greeting", 2, "Why two?")]);
    web.edit(1, "body", &format!("Mine\n\n{}\n\nMine too", text(&page["body"])));
    race(2, |n| [&lead, &mate][n].json("sync"));
    sync_each([&lead, &mate]);
    assert_eq!(findings(&mate, "greet"), ["reviewer: Why two?: open", "reviewer: Too short: open"]);
    assert_eq!((count_of(&lead, "greet", "finding"), &*standing(&mate, "greet")), (2, "returned"));
    assert_eq!(mate.task("show greet")["findings"][0]["line"], 2);
    assert_eq!(web.standing(1), "open main failure");

    // The author's word is only a reply, and nothing has changed.
    web.resolve_threads(1, "lead");
    lead.json("sync");
    assert_eq!(findings(&lead, "greet")[0], "reviewer: Why two?: fixed");
    has(&work.refuses("submit", 3, "requirements_unmet"), &["the change has no fix"]);
    commit(&work, "seq 9 > greeting");
    let open = text(&work.task("show")["findings"][1]["id"]);
    work.sh(&format!("git workit finding resolve {open} --as fixed --why Longer; git workit decide 'Count to nine'
        git workit check; git workit submit --push"));
    let page = web.page(1);
    has(&text(&page["body"]), &["Mine\n\n", "Count to nine", "\n\nMine too"]);
    has(&page["comments"].to_string(), &["Too short", "Longer"]);
    assert_eq!(wants(&land(&mate, "--all --push")), "review approval");

    web.review(1, "reviewer", "approve", "", &[("greeting", 5, "Only a nit")]);
    assert_eq!(outcome(&mate, "--all --push"), ["greet", ""]);
    let task = mate.task("show greet");
    assert_eq!(
        (&task["pull_request"]["state"], &task["outcome"]),
        (&json!("merged"), &json!("verified"))
    );
    assert_eq!(
        (&task["approvals"][0]["actor"]["name"], findings(&mate, "greet").len()),
        (&json!("reviewer"), 2)
    );
    assert_eq!(task["landed"]["commit"], mate.git("rev-parse main"));
    assert!(!mate.git("log main").contains("#1"));
    lead.json("sync");
    assert_eq!(lead.idles("sync")["pull_requests"]["problems"], json!([]));
    assert_eq!((count_of(&lead, "greet", "landed"), web.count()), (1, 1));
}

pub fn findings_reach_the_page_once(Team { web, lead, mate, .. }: Team) {
    let work = pushed(&lead, "work", "echo 1 > work");
    mate.sh("git fetch -q; git workit sync");
    let finding = add_finding(&mate, "'It is <b>wrong</b>, @lead' --at work:1 -t work");
    mate.json("push");
    race(2, |n| [&lead, &mate][n].json("sync"));
    let comments = items(&web.page(1)["comments"]);
    assert_eq!((comments.len(), &*web.standing(1)), (1, "open main failure"));
    has(&text(&comments[0]), &["work:1", "\\<b\\>wrong", "@\u{2060}lead"]);

    // An approval from before the author's reply has not accepted it.
    web.approve(1);
    std::thread::sleep(std::time::Duration::from_secs(1));
    work.sh(&format!("git workit finding resolve {finding} --as dismissed --why 'It is right'; git workit submit --push"));
    assert_eq!(
        (items(&web.page(1)["comments"]).len(), &*web.standing(1)),
        (2, "open main pending")
    );
    assert_eq!(outcome(&mate, "--all --push"), ["", "work: disputed"]);
    web.approve(1);
    mate.json("sync");
    assert_eq!(web.standing(1), "open main success");

    // A reviewer who ends their own comment puts it back in the queue.
    web.review(1, "mate", "comment", "", &[("work", 1, "Is this right?")]);
    mate.json("sync");
    assert_eq!(standing(&mate, "work"), "returned");
    web.resolve_threads(1, "mate");
    lead.json("sync");
    assert_eq!((&*standing(&lead, "work"), &*web.standing(1)), ("submitted", "open main success"));

    has(&lead.refuses("delete work --yes", 2, "invalid_input"), &["pull request is open"]);
    lead.sh("git workit close work --outcome stopped --summary 'Not needed'; git workit sync");
    assert_eq!(web.standing(1), "closed main failure");
    assert_eq!(lead.task("show work")["pull_request"]["state"], "closed");
    assert_eq!(lead.git("ls-remote origin 'refs/workit/turns/*'"), "");
}

pub fn red_ci_a_push_and_a_close_come_back(Team { web, lead, mate, .. }: Team) {
    let work = pushed(&lead, "work", "echo 1 > work");
    web.ci(1, "build", "failure");
    let synced = mate.json("sync");
    assert_eq!((&synced["pushed"], items(&synced["published_to"]).len()), (&json!(1), 1));
    lead.json("sync");
    has(
        &findings(&lead, "work").join("\n"),
        &["build has failed: https://ci.example.com/build: open"],
    );
    assert_eq!(standing(&lead, "work"), "returned");
    web.ci(1, "build", "success");
    mate.json("sync");
    assert_eq!((&*standing(&mate, "work"), findings(&mate, "work").len()), ("submitted", 1));

    mate.sh(
        "git switch -q work; echo 2 > work; git commit -qam More; git push -q; git switch -q main",
    );
    assert_eq!(wants(&land(&lead, "--all --push")), "submission");
    has(&inbox(&lead)[0], &["held", "pushed and not submitted"]);
    assert_eq!(web.standing(1), "open main pending");
    work.sh("git pull -q origin work; git workit check; git workit submit --push");
    assert_eq!(web.standing(1), "open main success");

    // The commit that it has left is not green, if somebody forces it back there.
    mate.git("push -qf origin work^:work");
    wait_until("the page has it", || web.standing(1) == "open main pending");
    mate.git("push -q origin work");
    wait_until("the page is back", || web.standing(1) == "open main success");

    // A base that a person has chosen stays.
    mate.git("push -q origin main:refs/heads/release");
    web.edit(1, "base", "release");
    assert_eq!(wants(&land(&lead, "--all --push")), "other");
    assert_eq!(web.standing(1), "open release pending");
    web.edit(1, "base", "main");

    web.edit(1, "state", "closed");
    sync_each([&mate, &lead]);
    assert_eq!(web.standing(1), "closed main failure");
    assert_eq!((&*standing(&lead, "work"), &lead.json("review")["order"]), ("", &json!([])));
    has(&inbox(&lead)[0], &["declined work"]);
    assert_eq!(wants(&land(&lead, "work --push")), "reopening");
    web.edit(1, "state", "open");
    lead.json("sync");
    assert_eq!(standing(&lead, "work"), "submitted");

    // A close that the author had not heard of is not passed over.
    web.edit(1, "state", "closed");
    commit(&work, "echo 3 > work");
    work.json("check");
    has(&work.run("--json submit --push").error(2, "invalid_input"), &["was closed"]);
    assert_eq!(work.task("submit --push")["pull_request"]["number"], 2);
    assert_eq!(outcome(&mate, "--all --push"), ["work", ""]);
}

pub fn whoever_rewrites_the_branch_is_an_author(Team { web, lead, mate, .. }: Team) {
    let work = pushed(&lead, "work", "echo 1 > work");
    web.review(1, "reviewer", "comment", "", &[("work", 1, "Why?")]);
    mate.sh("git fetch -q; git switch -qc work origin/main; echo 2 > work; git add work
        git commit -qm Anew --author 'Mate <mate@example.com>'; git push -qf origin work; git switch -q main");
    wait_until("the page has it", || web.standing(1) != "open main success");
    web.resolve_threads(1, "mate");
    lead.json("sync");
    work.sh("git reset -q --hard origin/work; git workit check; git workit submit --push");
    web.review(1, "mate", "approve", "", &[]);
    lead.json("sync");
    let task = lead.task("show work");
    assert_eq!(task["findings"][0]["awaits_reviewer"], true);
    assert_eq!((web.count(), &task["approvals"]), (1, &json!([])));

    // It is merged after a close, with no sync in between.
    web.edit(1, "state", "closed");
    lead.json("sync");
    web.edit(1, "state", "open");
    web.ci(1, "workit/gate", "success");
    web.merge(1, "merge");
    lead.json("sync");
    assert_eq!(lead.task("show work")["pull_request"]["state"], "merged");
}

pub fn a_merge_on_the_web_is_verified_only_if_its_content_passed(
    Team { web, lead, mate, .. }: Team,
) {
    let names = ["first", "second", "early"];
    let [.., early] = names.map(|name| pushed(&lead, name, &format!("echo 1 > {name}")));
    web.merge(1, "squash");
    web.review(2, "reviewer", "reject", "No", &[]);
    web.merge(2, "rebase");
    web.merge(3, "merge");
    // What was submitted after that merge has yet to land.
    assert_eq!(resubmit(&early, "echo 2 > early")["task"]["pull_request"]["number"], 4);
    race(2, |n| [&lead, &mate][n].json("sync"));
    sync_each([&lead, &mate]);
    assert_eq!(
        names.map(|it| standing(&mate, it)),
        ["landed verified", "landed done", "submitted"]
    );
    let second = mate.task("show second");
    assert_eq!(second["landed"]["commit"], mate.git("rev-parse origin/main^"));
    has(&second["closure"]["unverified"].to_string(), &["tests has not passed on its merge", "No"]);
    assert_eq!(["closed", "landed"].map(|kind| count_of(&lead, "second", kind)), [1, 1]);
    assert_eq!(column(&lead.json("prune")["removed"], "branch"), ["first"]);
}
