//! A run, on a protected main.

use super::*;
use crate::run::{brief, hire, plan, run, starts};

pub fn a_comment_red_ci_and_a_push_go_back_to_the_agent(team: Team) {
    let Team { web, lead, mate, env } = &team;
    web.protect(1, &["build"], false);
    hire(env, lead);
    plan(lead, "work", "echo $n > work");
    // It stays for as long as the host's CI has yet to answer.
    let running = lead.spawn("--json run --push");
    wait_until("it opens a pull request", || web.count() == 1);
    let first = web.page(1)["head"].take();
    web.ci(1, "build", "failure");
    wait_until("the agent has mended it", || web.page(1)["head"] != first);
    web.ci(1, "build", "success");
    assert_eq!(Output::of(running, "run").json()["waiting"][0]["reason"], "to_review");
    has(&brief(lead, "work.2"), &["build has failed: https://ci.example.com/build"]);

    // Whoever runs the agents has opened the request, and so can only comment on it.
    web.protect(1, &[], false);
    web.review(1, "lead", "comment", "", &[("work", 1, "Count further")]);
    assert_eq!((&*run(lead, "--push"), &*starts(lead)), (" |  | work", "work work work"));
    has(&brief(lead, "work.3"), &["at work:1: Count further"]);

    mate.sh("git fetch -q; git switch -q work; echo 1 > more; git add more; git commit -qm More; git push -q");
    web.approve(1);
    assert_eq!((&*run(lead, "--push"), &*starts(lead)), ("work |  | ", ""));
    assert_eq!((&*team.files_on_main(), &*lead.read("work")), ("more work", "3\n"));
}
