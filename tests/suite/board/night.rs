//! The agents at work, and what they have done.

use super::*;
use crate::run::{crew, plan, run};

#[test]
fn an_agent_is_shown_while_its_run_lives_and_no_longer() {
    let lead = crew(&TestEnv::new());
    let id = plan(&lead, "slow", "while test ! -e ~/go; do sleep 0.1; done");
    let (_server, url) = serve(&lead);
    assert_lacks(&get(&url, "/"), &["Agents at work"]);
    let supervisor = Running::new(lead.spawn("run"));
    wait_until("its step is shown", || get(&url, "/").contains("slow attempt 1"));
    assert_says(&get(&url, "/"), &["Agents at work 1 0 of 1 done"]);
    assert_says(&get(&url, &format!("/task/{id}")), &["An agent is at work on it. attempt 1"]);
    assert_says(&written(&lead), &["Agents at work", "<span class=\"step\"></span>"]);

    drop(supervisor);
    wait_until("the killed run is gone", || !get(&url, "/").contains("Agents at work"));
    lead.write("../home/go", "");
}

#[test]
fn the_report_says_what_has_landed_and_what_is_stuck() {
    let lead = crew(&TestEnv::new());
    plan(&lead, "good", "echo > good");
    plan(&lead, "bad", "echo broken > code");
    plan(&lead, "asks", "git workit ask 'Which one?'");
    assert_eq!(run(&lead, "--attempts 1"), "good | bad | asks");
    let said = ["1 landed, 1 stuck, 1 waiting for you", "stuck bad", "tests", "landed good"];
    assert_says(get(&serve(&lead).1, "/").split_once("The last 24 hours").unwrap().1, &said);

    let (_server, url) = serve(&lead.later(48 * 60));
    assert_says(&get(&url, "/"), &["0 landed"]);
    assert_says(&get(&url, "/?days=3"), &["The last 3 days", "1 landed"]);
}

#[test]
fn a_task_links_to_its_pull_request_if_that_is_on_the_web() {
    let lead = crate::gate::project(&TestEnv::new());
    let topic = crate::land::submitted(&lead, "topic", "echo > new");
    let (id, head) = (text(&lead.task("show topic")["id"]), topic.git("rev-parse HEAD"));
    let (_server, url) = serve(&lead);
    for (number, address, is_linked) in
        [(7, "https://example.invalid/pull/7", true), (8, "javascript:alert(1)", false)]
    {
        let data = json!({
            "number": number, "url": address, "state": "open",
            "branch": "topic", "commit": head, "head": head,
        });
        lead.forge_event(&id, json!({ "kind": "pull_request", "data": data }));
        for path in ["/", "/task/topic", "/branch?name=topic"] {
            let page = markup(&url, path);
            assert_says(&page, &[&format!("pull request {number}, open")]);
            assert_eq!(values(&page, "href").contains(&address.into()), is_linked, "{path}");
        }
    }
}

#[test]
fn an_agent_shows_its_step_and_what_its_task_has_cost() {
    let lead = crew(&TestEnv::new());
    let host = r#"cat > /dev/null; if test $WORKIT_ATTEMPT = 1; then echo broken > code; else
        echo '{"type":"assistant","message":{"content":[{"type":"tool_use","input":{"command":"make it"}}]}}'
        while test ! -e ~/go; do sleep 0.1; done; echo ok > code; echo > new; fi
        echo '{"type":"result","session_id":"s","total_cost_usd":0.4}'"#;
    lead.script("../home/claude", host);
    lead.sh("git config workit.agent.claude.command ~/claude");
    lead.json("add Export");
    let (_server, url) = serve(&lead);
    let mut supervisor = lead.spawn("run --agent claude");
    wait_until("its step is shown", || get(&url, "/").contains("Export attempt 2: make it"));
    let page = get(&url, "/");
    lead.write("../home/go", "");
    assert!(supervisor.wait().unwrap().success());
    assert_says(page.split_once("make it").unwrap().1.split_once("Inbox").unwrap().0, &["$0.40"]);
}

#[test]
fn a_stuck_task_marks_its_cut_output_and_is_not_its_own_base() {
    let lead = crew(&TestEnv::new());
    crate::gate::commit(
        &lead,
        "git config -f .gitworkit workit.approvals 1
        echo 'grep -qx ok code || { seq -f \"line %g.\" 600; false; }' > test.sh",
    );
    lead.git("push -q");
    plan(&lead, "wrong", "echo broken > code");
    assert_eq!(run(&lead, "--attempts 1"), " | wrong | ");
    lead.git("worktree add -q ../wrong wrong");
    let page = get(&serve(&lead).1, "/");
    assert_says(&page, &["s … line 4", "line 600.", "has 0 of 1 approvals"]);
    assert_lacks(&page, &["its base"]);
}
