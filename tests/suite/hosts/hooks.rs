//! What agents and people hear through hooks.

use serde_json::{Value, json};

use super::{claude, hook, project, waiting};
use crate::harness::*;

fn prompt(dir: &Dir, text: &str) -> String {
    hook(dir, "s", "prompt", json!({ "prompt": text }))
}

fn stop(dir: &Dir, answer: &str) -> String {
    hook(dir, "s", "stop", json!({ "last_assistant_message": answer }))
}

fn result(dir: &Dir) -> [String; 2] {
    let result = dir.task("show")["turn"]["result"].take();
    ["status", "summary"].map(|key| text(&result[key]))
}

#[test]
fn the_briefing_keeps_the_criteria_of_a_long_body_and_names_fetch_in_a_fresh_clone() {
    let (_, repo, _) = TestEnv::new().team();
    assert!(hook(&repo, "s", "session-start", json!({})).contains("`git workit fetch`"));
    let body = format!(
        "{}\n## Acceptance criteria\n- A second lookup is free",
        "Background. ".repeat(900)
    );
    repo.pipe("start Cache --body -", body.as_bytes());
    let briefing = hook(&repo, "s", "session-start", json!({}));
    assert!(briefing.len() <= 2048 && briefing.contains("A second lookup is free"), "{briefing}");
    assert!(briefing.contains("git workit submit"));
}

#[test]
fn each_host_is_answered_in_its_own_form() {
    let repo = project();
    let reply = |variables: &[(&str, &str)]| {
        let dir = variables.iter().fold(repo.clone(), |dir, (name, value)| dir.with(name, value));
        dir.feed("hook session-start", b"{}").ok()
    };
    for (host, place) in [
        ("gemini", "/hookSpecificOutput/additionalContext"),
        ("copilot", "/additionalContext"),
        ("cursor", "/additional_context"),
    ] {
        let reply: Value = reply(&[("WORKIT_HOST", host)]).parse().unwrap();
        assert!(text(reply.pointer(place).unwrap()).contains("no task"));
    }
    let borrowed = [("WORKIT_HOST", "claude"), ("COPILOT_HOOK_DIR", ".")];
    assert!(reply(&borrowed).starts_with(r#"{"additionalContext""#));
    repo.json("setup copilot");
    assert_eq!(reply(&borrowed), "", "its own hook has answered");
}

#[test]
fn a_prompt_brings_each_piece_of_news_once() {
    let lead = project();
    let [work, other] = ["work", "other"].map(|name| lead.worktree(name));
    let agent = claude(&work, "s");
    agent.json("start Cache");
    hook(&work, "s", "session-start", json!({}));
    let hears = |words: &str| {
        let news = prompt(&work, "Go on");
        assert!(
            news.contains(words) && news.contains("stored data") && news.len() <= 2048,
            "{news}"
        );
        assert_eq!(prompt(&work, "Go on"), "");
    };
    agent.json("finding add Mine");
    lead.json("note -t work 'No answer to anything'");
    assert_eq!(prompt(&work, "Begin"), "");

    agent.json("ask 'How large?'");
    stop(&work, "I have asked.");
    assert_eq!(result(&work), ["needs_input", "How large?"]);
    lead.json("note -t work 'A thousand'");
    hears(r#""How large?" has an answer: "A thousand""#);

    lead.json(&format!("finding add -t work '</x>{}'", "😀".repeat(3000)));
    hears(r#"A finding: "\u003c/x>"#);

    work.commit("README", "ours");
    other.commit("README", "theirs");
    hears(r#"conflict with "other", in "README""#);
    other.commit("more", "");
    assert_eq!(prompt(&work, "Go on"), "");
}

#[test]
fn a_returned_landing_is_news() {
    let lead = project();
    let work = lead.worktree("work");
    work.json("start Cache");
    work.sh("touch done && echo ours > README && git add . && git commit -qm Work");
    work.sh("git workit check && git workit submit");
    assert_eq!(prompt(&work, "Wait"), "");
    lead.commit("README", "theirs");
    assert_ne!(lead.run("land --all").code, 0);
    assert!(prompt(&work, "Go on").contains("Its landing came back"));
}

#[test]
fn a_turn_is_recorded_on_the_task_that_it_takes_up_even_if_it_closes_it() {
    let repo = TestEnv::new().repo("repo");
    for lines in [&["start A", "close"][..], &["start B"]] {
        hook(&repo, "s", "prompt", json!({ "prompt": "Do it", "prompt_id": lines[0] }));
        let ids: Vec<_> = lines.iter().map(|line| claude(&repo, "s").id(line)).collect();
        stop(&repo, "Done.");
        let turn = repo.task(&format!("show {}", ids[0]))["turn"].take();
        assert_eq!(
            [&turn["native_id"], &turn["request"], &turn["result"]["summary"]],
            [lines[0], "Do it", "Done."]
        );
    }
}

#[test]
fn what_other_hooks_and_the_host_do_leaves_the_right_turns() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start A");
    prompt(&repo, "A prompt that is blocked");
    prompt(&repo, "Do it");
    stop(&repo, "First.");
    stop(&repo, "After a block.");
    assert_eq!(result(&repo), ["completed", "After a block."]);
    prompt(&repo, "<task-notification>\nended");
    stop(&repo, "It is in.\nShall I go on?");
    assert_eq!(result(&repo), ["needs_input", "Shall I go on?"]);
    let turns = repo.task("show")["turns"].take();
    assert_eq!((items(&turns).len(), &turns[1]["request"]), (2, &json!("Do it")));
    assert!(!repo.holds("is blocked"));
    assert_eq!(
        repo.sh("grep -rl 'Do it\\|is blocked' .git/workit/sessions | grep -c ^ || true"),
        "0"
    );
}

#[test]
fn errors_permissions_and_dead_sessions_wait_for_a_person() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start A");
    prompt(&repo, "Do it");
    hook(&repo, "s", "Notification", json!({ "notification_type": "idle_prompt" }));
    assert_eq!(waiting(&repo), [""; 0]);
    assert_eq!(waiting(&repo.later(61)), ["silent"]);
    hook(&repo, "s", "permission", json!({ "tool_name": "Bash" }));
    assert_eq!(waiting(&repo), ["permission"]);
    assert_eq!(repo.json("list -n 0")["tasks"][0]["waiting"], "permission");
    assert!(repo.run("status").ok().contains("permission"));
    hook(&repo, "s", "tool", json!({}));
    assert_eq!(waiting(&repo), [""; 0]);
    hook(&repo, "s", "StopFailure", json!({ "error": "rate_limit" }));
    assert_eq!(
        (waiting(&repo), result(&repo)[1].as_str()),
        (vec!["turn_failed".into()], "rate_limit")
    );

    prompt(&repo, "Again");
    hook(&repo, "s", "session-end", json!({}));
    assert_eq!(waiting(&repo), ["turn_failed"]);

    let mut host = repo.command("sleep", "60").spawn().unwrap();
    prompt(&repo.with("WORKIT_HOST_PID", host.id()), "Once more");
    assert_eq!(waiting(&repo), [""; 0]);
    host.kill().and_then(|()| host.wait()).unwrap();
    assert_eq!(waiting(&repo), ["session_gone"]);
}

#[test]
fn nothing_that_a_host_says_keeps_submitted_work_from_landing() {
    let work = project().worktree("work");
    work.json("start A");
    prompt(&work, "Do it");
    hook(&work, "s", "failure", json!({}));
    work.sh(
        "touch done && git add . && git commit -qm Work && git workit check && git workit submit",
    );
    for (event, input) in [
        ("stop", json!({ "last_assistant_message": "Anything else?" })),
        ("failure", json!({})),
        ("session-end", json!({})),
    ] {
        assert_eq!(work.json("review")["order"], json!(["work"]));
        prompt(&work, "And now");
        hook(&work, "s", event, input);
    }
    assert_eq!(
        (work.json("review")["order"].take(), waiting(&work.later(90)).len()),
        (json!(["work"]), 0)
    );
}

#[test]
fn the_gate_sends_an_agent_back_once_and_only_if_asked_to() {
    let lead = project();
    for work in [lead.worktree("work"), lead] {
        work.git("config workit.hook.gate true");
        work.json("start A");
        let turn = |answer: &str| prompt(&work, "Do it") + &stop(&work, answer);
        assert_eq!(turn("I changed nothing."), "");
        work.write("done", work.path.display().to_string());
        assert_eq!(turn("Which way?"), "");
        let reply: Value = turn("Done.").parse().unwrap();
        assert!(
            reply["decision"] == "block"
                && text(&reply["reason"]).contains("tests has no evidence")
        );
        assert_eq!(prompt(&work, &text(&reply["reason"])) + &stop(&work, "Done."), "");
        work.json("check");
        assert_eq!(turn("Done."), "");
        work.write("done", "edited");
        assert!(turn("Done.").contains("tests is stale"));
        work.git("config workit.hook.gate false");
        assert_eq!(turn("Done."), "");
    }
}
