//! A write goes to the right task.

use serde_json::json;

use super::{claude, hook, project};
use crate::harness::*;

#[test]
fn two_sessions_in_one_checkout_each_write_to_their_own_claim() {
    for variable in [
        "CLAUDE_CODE_SESSION_ID",
        "CODEX_SESSION_ID",
        "COPILOT_AGENT_SESSION_ID",
        "CURSOR_CONVERSATION_ID",
    ] {
        let repo = TestEnv::new().repo("repo");
        let (a, b) = (repo.id("add A -p 0"), repo.id("add B"));
        let [one, two, three] = ["1", "2", "3"].map(|id| repo.with(variable, id));
        assert_eq!([one.id("claim --next"), two.id("claim --next")], [&*a, &*b]);
        assert_eq!([one.id("note x"), two.id("note x")], [&*a, &*b]);
        for stranger in [&three, &repo] {
            for line in ["note x", "close", "check --name t -- true", "submit"] {
                stranger.refuses(line, 2, "ambiguous");
            }
        }
        assert_eq!([two.id("close"), three.id("note x")], [b, a]);
    }
}

#[test]
fn a_sessions_claim_comes_before_the_checkouts_task_until_it_starts_another() {
    let repo = TestEnv::new().repo("repo");
    let (started, claimed) = (claude(&repo, "1").id("start A"), repo.id("add B"));
    let two = claude(&repo, "2");
    two.later(1).json("claim --next");
    assert_eq!(
        [two.later(2).id("note x"), claude(&repo, "1").later(2).id("note x")],
        [claimed, started]
    );
    let next = two.later(3).id("start C");
    assert_eq!(two.later(4).id("note x"), next);
}

#[test]
fn a_new_session_goes_on_with_the_claim_of_one_that_has_ended() {
    let repo = TestEnv::new().repo("repo");
    let (a, b) = (repo.id("add A -p 0"), repo.id("add B"));
    for session in ["1", "2"] {
        hook(&repo, session, "session-start", json!({}));
        claude(&repo, session).json("claim --next");
    }
    let cleared = claude(&repo, "3");
    assert!(hook(&repo, "3", "session-start", json!({})).contains("other sessions have claims"));
    cleared.refuses(&format!("claim {b}"), 3, "claimed");
    hook(&repo, "2", "session-end", json!({}));
    assert_eq!([cleared.id("note x"), cleared.id("claim"), cleared.id("release")], [&*b; 3]);
    cleared.refuses(&format!("release {a}"), 3, "claimed");
    // A person has no session, and could always do this.
    repo.json(&format!("release {a}"));
}

#[test]
fn gemini_tells_its_session_only_to_hooks() {
    let repo = TestEnv::new().repo("repo");
    let event =
        json!({ "session_id": "g1", "prompt": "<hook_context>ours</hook_context>\n\nDo it" });
    repo.with("WORKIT_HOST", "gemini").feed("hook prompt", event.to_string().as_bytes()).ok();
    let shell = repo.with("GEMINI_CLI", 1);
    shell.json("start A");
    let turn = shell.task("turn finish --status failed --summary no")["turn"].take();
    assert_eq!((&turn["session"], &turn["request"]), (&json!("g1"), &json!("Do it")));
}

#[test]
fn clones_of_one_person_on_main_each_have_their_own_claim() {
    let env = TestEnv::new();
    let (_, lead, _) = env.team();
    (0..3).for_each(|n| drop(lead.json(&format!("add {n}"))));
    lead.json("sync");
    let clones = ["x", "y", "z"].map(|name| env.clone(name));
    let won = clones.each_ref().map(|clone| clone.id("claim --next --remote origin"));
    assert_eq!(set(&won).len(), 3);
    for (clone, task) in clones.iter().zip(&won) {
        clone.json("sync");
        assert_eq!([clone.id("status"), clone.later(90).id("note x")], [&**task; 2]);
    }
    lead.json("sync");
    assert!(lead.json("status")["task"].is_null());
}

#[test]
fn a_claim_on_main_follows_to_the_branch_that_is_made_for_it() {
    let repo = TestEnv::new().repo("repo");
    let (a, b) = (repo.id("add A -p 0"), repo.id("add B"));
    repo.json("claim --next");
    repo.git("switch -qc work");
    repo.commit("done", "");
    let task = repo.task("submit");
    assert_eq!((text(&task["id"]), text(&task["branch"])), (a, "work".into()));

    repo.git("switch -q main");
    claude(&repo, "1").json("claim --next");
    let entered = claude(&repo.worktree("entered"), "1");
    let task = entered.task("note x");
    assert_eq!((text(&task["id"]), text(&task["branch"])), (b, "entered".into()));
}

#[test]
fn a_shell_that_stays_on_main_writes_to_its_claim_and_checks_no_other_files() {
    let repo = claude(&project(), "1");
    let task = repo.id("add A");
    repo.json("claim --next --worktree");
    assert_eq!([repo.id("status"), repo.id("note x")], [&*task; 2]);
    assert!(repo.refuses("check", 2, "invalid_input").contains("another worktree"));
}

#[test]
fn an_agent_that_goes_on_to_the_next_task_in_one_checkout_can_submit_both() {
    let repo = claude(&TestEnv::new().repo("repo"), "1");
    let tasks = [repo.id("add A -p 0"), repo.id("add B")];
    for (task, branch) in tasks.iter().zip(["a", "b"]) {
        repo.json("claim --next");
        repo.git(&format!("switch -qc {branch} main"));
        repo.commit(branch, "");
        let submitted = repo.task("submit");
        assert_eq!([&submitted["id"], &submitted["branch"]], [task, branch]);
    }
}

#[test]
fn a_branch_that_another_session_took_does_not_take_over_ones_writes() {
    let repo = TestEnv::new().repo("repo");
    let (a, b) = (repo.id("add A -p 0"), repo.id("add B"));
    let [one, two] = ["1", "2"].map(|id| claude(&repo, id));
    assert_eq!([one.id("claim --next"), two.id("claim --next")], [&*a, &*b]);
    repo.git("switch -qc work");
    assert_eq!([two.id("note x"), one.id("note x"), two.id("note x")], [&*b, &*a, &*b]);
    repo.commit("done", "");
    one.refuses("submit", 3, "invalid_transition");
    assert!(repo.task(&format!("show {b}"))["stage"].is_null());
}

#[test]
fn a_write_on_main_does_not_guess_between_two_worktrees() {
    let repo = claude(&TestEnv::new().repo("repo"), "1");
    for title in ["A", "B"] {
        repo.json(&format!("add {title}"));
        repo.json("claim --next --worktree");
    }
    repo.refuses("note x", 2, "ambiguous");
}

#[test]
fn one_reply_answers_all_that_was_asked_and_ends_the_wait() {
    let repo = TestEnv::new().repo("repo");
    repo.json("start A");
    hook(&repo, "1", "prompt", json!({ "prompt": "Go" }));
    for question in ["ask 'Which store?'", "ask 'Which port?'"] {
        claude(&repo, "1").json(question);
    }
    assert_eq!(repo.json("list --waiting")["total"], 1);
    assert!(repo.task("note 'Redis, 80'")["waiting"].is_null());
    assert_eq!(repo.json("list --waiting")["total"], 0);
    let news = hook(&repo, "1", "prompt", json!({ "prompt": "Go on" }));
    assert!(news.contains("Which store? Which port?"), "{news}");
}
