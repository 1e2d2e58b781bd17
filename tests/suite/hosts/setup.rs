//! Setting hosts up.

use serde_json::{Value, json};

use crate::harness::*;

const HOSTS: [&str; 6] = ["claude", "codex", "gemini", "copilot", "opencode", "cursor"];
const FILES: &str = "find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -exec cat {} +; cat .git/info/exclude || true";

#[test]
fn every_host_is_set_up_once_and_removed_without_a_trace() {
    let repo = TestEnv::new().repo("repo");
    for with_own_files in [false, true] {
        if with_own_files {
            repo.write("AGENTS.md", "# Ours\n");
            repo.write(".codex/config.toml", "model = \"x\" # ours\n");
            repo.write(".gemini/settings.json", "{\n  // ours\n  \"a\": 1.0\n}\n");
            repo.write("opencode.jsonc", "{\n  \"mcp\": {\n    \"own\": {}\n  }\n}\n");
            repo.write(".mcp.json", r#"{"mcpServers":{"workit":{"command":"mine"}}}"#);
        }
        let before = repo.sh(FILES);
        for host in HOSTS {
            assert_eq!(
                [(); 2].map(|()| repo.json(&format!("setup {host}"))["changed"].take()),
                [true, false]
            );
        }
        let notes = repo.json("doctor")["notes"].take();
        assert!(items(&notes).len() == 1 && text(&notes[0]).contains("does not trust"), "{notes}");
        assert!(!repo.git("status --porcelain -uall").contains("settings.local"));
        for host in HOSTS {
            assert!(host != "opencode" || repo.read("AGENTS.md").contains("git workit submit"));
            assert_eq!(repo.json(&format!("setup {host} --remove"))["changed"], true);
        }
        assert_eq!(repo.sh(FILES), before);
    }
}

#[test]
fn settings_that_a_host_would_reject_are_refused_and_reported() {
    let repo = TestEnv::new().repo("repo");
    repo.write(".mcp.json", "// mine\n{}");
    assert!(repo.refuses("setup claude", 2, "invalid_input").contains("no comments"));
    assert!(!repo.has(".claude"));
    repo.sh("rm .mcp.json && git workit setup claude && git workit setup codex");
    let settings = repo.read(".claude/settings.json");
    for (path, broken, why) in [
        (".claude/settings.json", format!("// mine\n{settings}"), "no comments"),
        (".claude/settings.local.json", r#"{"disableAllHooks": true}"#.into(), "disableAllHooks"),
        (".codex/config.toml", "[unclosed".into(), "config.toml"),
    ] {
        let sound = repo.read(path);
        repo.write(path, broken);
        let problems = repo.run("doctor --json").json()["problems"].take();
        assert!(
            items(&problems).len() == 1 && text(&problems[0]["message"]).contains(why),
            "{problems}"
        );
        repo.write(path, sound);
    }
}

#[test]
fn a_committed_hook_is_silent_for_a_teammate_without_the_binary() {
    let repo = TestEnv::new().repo("repo");
    repo.json("setup claude");
    let settings: Value = repo.read(".claude/settings.json").parse().unwrap();
    let line = format!(
        "-c {}",
        shell_words::quote(&text(&settings["hooks"]["Stop"][0]["hooks"][0]["command"]))
    );
    let output = repo.with("PATH", "/nowhere").exec("/bin/sh", &line, b"{}");
    assert_eq!((output.code, output.stdout + &output.stderr), (0, String::new()));
}

#[test]
fn remove_takes_out_a_bare_hook_too() {
    let repo = TestEnv::new().repo("repo");
    let handler = json!({ "type": "command", "command": "git workit hook prompt" });
    let settings = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [handler] }] } });
    repo.write(".claude/settings.json", settings.to_string());
    assert!(text(&repo.json("doctor")["notes"][0]).contains("git workit setup claude"));
    repo.json("setup claude --remove");
    assert!(!repo.read(".claude/settings.json").contains("workit"));
}

#[test]
fn a_bare_hook_does_not_run_beside_the_full_one() {
    let repo = TestEnv::new().repo("repo");
    repo.json("setup claude");
    let hooks = |path: &str| repo.read(path).parse::<Value>().unwrap()["hooks"].take();
    let full = hooks(".claude/settings.local.json");
    let group = |command: &str| json!({ "hooks": [{ "type": "command", "command": command }] });
    let mut prompt = group("git workit hook prompt");
    prompt["hooks"][0]["timeout"] = 9.into();
    let own = group("nice git workit hook session-start");
    let settings = json!({ "hooks": {
        "UserPromptSubmit": [prompt.clone(), group("mine")],
        "Stop": [group("git workit hook stop"), full["Stop"][0]],
        "SessionStart": [own],
    } });
    repo.write(".claude/settings.json", settings.to_string());
    assert_eq!([(); 2].map(|()| repo.json("setup claude")["changed"].take()), [true, false]);

    // Claude runs a command once if both files have the same.
    prompt["hooks"][0]["command"] = full["UserPromptSubmit"][0]["hooks"][0]["command"].clone();
    let now = hooks(".claude/settings.json");
    assert_eq!(now["UserPromptSubmit"], json!([prompt, group("mine")]));
    assert_eq!((&now["Stop"], &now["SessionStart"]), (&full["Stop"], &json!([own])));
}
