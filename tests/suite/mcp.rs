//! The MCP server, through the official SDK's client.

use rmcp::ServiceExt as _;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::TokioChildProcess;
use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn an_agents_loop() {
    let repo = TestEnv::new().repo("repo");
    let work = repo.worktree("work");
    let id = repo.id("add 'Cache avatars'");
    repo.pipe("add huge --priority 4 --body -", &[b'x'; 500_000]);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let client = ()
            .serve(
                TokioChildProcess::new(tokio::process::Command::from(repo.command(BINARY, "mcp")))
                    .unwrap(),
            )
            .await
            .unwrap();
        let tools = client.list_all_tools().await.unwrap();
        assert_eq!(
            tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(),
            ["status", "find", "record", "claim", "review"]
        );
        assert!(serde_json::to_string(&tools).unwrap().len() <= 6000);
        let call = async |name: &'static str, mut arguments: Value| {
            arguments["cwd"] = json!(work.path);
            let result = json!(
                client
                    .call_tool(
                        CallToolRequestParams::new(name)
                            .with_arguments(arguments.as_object().unwrap().clone())
                    )
                    .await
                    .unwrap()
            );
            let answer = text(&result["content"][0]["text"]);
            assert!(answer.len() <= 16 << 10);
            let answer: Value = serde_json::from_str(&answer).unwrap();
            assert_eq!(result["isError"] == true, answer.get("error").is_some());
            answer
        };
        assert_eq!(call("find", json!({ "words": "avatar" })).await["tasks"][0]["id"], id);
        assert_eq!(call("claim", json!({})).await["task"]["branch"], "work");
        call("record", json!({ "action": "note", "text": "Drafted", "next": "Measure" })).await;
        let pasted = ["It refused gh", "p_", &"Zq7X".repeat(9)].concat();
        let answer = call("record", json!({ "action": "decide", "text": pasted })).await;
        assert!(text(&answer["warning"]).contains("[masked]") && !repo.holds("Zq7X"), "{answer}");
        assert_eq!(call("status", json!({})).await.get("warning"), None);
        let turn =
            call("record", json!({ "action": "turn_start" })).await["task"]["turn"]["ref"].take();
        let mut finish = json!({ "action": "turn_finish", "result": "completed", "text": "Done" });
        assert_eq!(call("record", finish.clone()).await["error"]["code"], "invalid_input");
        finish["ref"] = turn;
        assert_eq!(call("record", finish).await["task"]["turn"]["result"]["summary"], "Done");
        let finding = call("record", json!({ "action": "finding", "text": "Leaks" })).await["task"]
            ["findings"][0]["id"]
            .take();
        assert_eq!(
            call("record", json!({ "action": "close" })).await["error"]["code"],
            "requirements_unmet"
        );
        assert_eq!(call("review", json!({})).await["worktrees"][1]["state"], "not ready");
        call(
            "record",
            json!({ "action": "resolve", "ref": finding, "result": "fixed", "text": "Closed it" }),
        )
        .await;
        assert_eq!(call("status", json!({})).await["task"]["progress"]["next"], "Measure");
        assert_eq!(call("record", json!({ "action": "close" })).await["task"]["outcome"], "done");
        assert_eq!(
            call("record", json!({ "action": "delete" })).await["error"]["code"],
            "invalid_input"
        );
        let huge = call("find", json!({ "ready": true })).await["tasks"][0]["id"].take();
        assert_eq!(call("status", json!({ "task": huge })).await["truncated"], true);
        client.cancel().await.unwrap();
    });
}
