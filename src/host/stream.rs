//! What a host says while it runs without a terminal, as a line of JSON for each event.

use serde_json::Value;

use super::Host;

/// What has been heard so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heard {
    pub conversation: Option<String>,
    /// Its latest tool, with the command if it has one.
    pub doing: Option<String>,
    /// Its last words.
    pub answer: String,
    /// The error that it ended with.
    pub error: Option<String>,
    /// The error after which it is trying again.
    pub retrying: Option<String>,
    pub is_over_budget: bool,
    /// What it asked to do, and was not allowed.
    pub denied: Vec<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

fn text(event: &Value, path: &str) -> Option<String> {
    event.pointer(path)?.as_str().map(String::from)
}

/// The sum of some counts in each of some objects, if any is there.
fn count<'a>(objects: impl IntoIterator<Item = &'a Value>, paths: &[&str]) -> Option<u64> {
    let of = |object: &'a Value| paths.iter().filter_map(move |it| object.pointer(it)?.as_u64());
    objects.into_iter().flat_map(of).reduce(u64::saturating_add)
}

fn members(object: &Value) -> impl Iterator<Item = &Value> + Clone {
    object.as_object().into_iter().flat_map(|it| it.values())
}

fn tool(name: &Value, input: &Value) -> Option<String> {
    input["command"].as_str().or(name.as_str()).map(String::from)
}

impl Host {
    /// Whether its figures include the earlier runs of a conversation.
    pub(crate) fn reports_totals(self) -> bool {
        matches!(self, Self::Claude | Self::Codex | Self::Copilot)
    }

    pub(crate) fn hear(self, event: &Value, heard: &mut Heard) {
        let kind = event["type"].as_str().unwrap_or_default();
        let named = ["/session_id", "/thread_id", "/sessionId", "/sessionID"];
        heard.conversation =
            named.iter().find_map(|it| text(event, it)).or(heard.conversation.take());
        match self {
            Self::Claude => claude(kind, event, heard),
            Self::Codex => codex(kind, event, heard),
            Self::Gemini => gemini(kind, event, heard),
            Self::Copilot => copilot(kind, event, heard),
            Self::OpenCode => opencode(kind, event, heard),
            Self::Cursor => {}
        }
    }
}

impl Heard {
    fn begins(&mut self, tool: Option<String>) {
        if tool.is_some() {
            (self.doing, self.retrying) = (tool, None);
            self.answer.clear();
        }
    }
}

fn claude(kind: &str, event: &Value, heard: &mut Heard) {
    match kind {
        "assistant" => {
            let parts = event["message"]["content"].as_array().into_iter().flatten();
            let mut calls = parts.filter(|it| it["type"] == "tool_use");
            heard.begins(calls.next_back().and_then(|it| tool(&it["name"], &it["input"])));
        }
        "system" if event["subtype"] == "api_retry" => heard.retrying = text(event, "/error"),
        "result" => {
            heard.answer = text(event, "/result").unwrap_or_default();
            // Its subtype is `success` even after an error.
            let why =
                ["/result", "/errors/0", "/terminal_reason"].iter().find_map(|it| text(event, it));
            heard.error = (event["is_error"] == true
                || event["subtype"].as_str().is_some_and(|it| it.starts_with("error")))
            .then(|| why.unwrap_or_default());
            heard.is_over_budget = event["subtype"] == "error_max_budget_usd";
            let denials = event["permission_denials"].as_array().into_iter().flatten();
            heard.denied =
                denials.filter_map(|it| tool(&it["tool_name"], &it["tool_input"])).collect();
            let read = ["/inputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens"];
            heard.input_tokens = count(members(&event["modelUsage"]), &read);
            heard.output_tokens = count(members(&event["modelUsage"]), &["/outputTokens"]);
            heard.cost_usd = event["total_cost_usd"].as_f64();
        }
        _ => {}
    }
}

fn codex(kind: &str, event: &Value, heard: &mut Heard) {
    let item = &event["item"];
    match kind {
        "item.started" => heard.begins(tool(&item["type"], item)),
        "item.completed" if item["type"] == "agent_message" => {
            heard.answer = text(item, "/text").unwrap_or_default()
        }
        "error" => heard.retrying = text(event, "/message"),
        "turn.failed" => heard.error = Some(text(event, "/error/message").unwrap_or_default()),
        "turn.completed" => {
            heard.input_tokens = count([event], &["/usage/input_tokens"]);
            heard.output_tokens = count([event], &["/usage/output_tokens"]);
        }
        _ => {}
    }
}

fn gemini(kind: &str, event: &Value, heard: &mut Heard) {
    match kind {
        "tool_use" => heard.begins(tool(&event["tool_name"], &event["parameters"])),
        "message" if event["role"] == "assistant" => heard.answer.extend(text(event, "/content")),
        "result" => {
            let why = || text(event, "/error/message").unwrap_or_default();
            heard.error = (event["status"] == "error").then(why);
            heard.input_tokens = count([event], &["/stats/input_tokens"]);
            heard.output_tokens = count([event], &["/stats/output_tokens"]);
        }
        _ => {}
    }
}

fn copilot(kind: &str, event: &Value, heard: &mut Heard) {
    let data = &event["data"];
    match kind {
        "tool.execution_start" => heard.begins(tool(&data["toolName"], &data["arguments"])),
        "assistant.message" => {
            (heard.answer, heard.error) = (text(data, "/content").unwrap_or_default(), None)
        }
        "assistant.turn_retry" => heard.retrying = text(data, "/reason"),
        "session.error" => heard.error = Some(text(data, "/message").unwrap_or_default()),
        // Its file of usage.
        "" if event["modelMetrics"].is_object() => {
            heard.input_tokens = count(members(&event["modelMetrics"]), &["/usage/inputTokens"]);
            heard.output_tokens = count(members(&event["modelMetrics"]), &["/usage/outputTokens"]);
        }
        _ => {}
    }
}

fn opencode(kind: &str, event: &Value, heard: &mut Heard) {
    let part = &event["part"];
    match kind {
        "tool_use" => heard.begins(tool(&part["tool"], &part["state"]["input"])),
        "text" => heard.answer = text(part, "/text").unwrap_or_default(),
        "error" => heard.error = Some(text(event, "/error/data/message").unwrap_or_default()),
        "step_finish" => {
            let add = |sum: Option<u64>, paths: &[&str]| {
                sum.into_iter().chain(count([&part["tokens"]], paths)).reduce(u64::saturating_add)
            };
            heard.input_tokens =
                add(heard.input_tokens, &["/input", "/cache/read", "/cache/write"]);
            heard.output_tokens = add(heard.output_tokens, &["/output", "/reasoning"]);
            heard.cost_usd =
                heard.cost_usd.into_iter().chain(part["cost"].as_f64()).reduce(|a, b| a + b);
        }
        _ => {}
    }
}
