//! What a host sends a hook. Hosts have different keys for one thing, and none reuses another's.

use std::io::{IsTerminal as _, Read as _};

use git_workit::text::{clip, decode};
use serde_json::Value;

const INPUT_BYTES: u64 = 16 << 20;
const ID_CHARS: usize = 256;

/// The kinds of notification that wait for a person.
const QUESTIONS: [&str; 3] = ["permission_prompt", "elicitation_dialog", "ToolPermission"];

/// Loose, because a key of the wrong type must cost only that key.
#[derive(Clone)]
pub struct Input(Value);

impl Input {
    pub fn read() -> Self {
        let mut bytes = Vec::new();
        if !std::io::stdin().is_terminal()
            && let Err(error) = std::io::stdin().take(INPUT_BYTES).read_to_end(&mut bytes)
        {
            tracing::warn!(%error, "reading the hook's input");
        }
        Self(serde_json::from_str(&decode(&bytes)).unwrap_or_default())
    }

    /// What [`Self::read`] reads as this again.
    pub fn to_json(&self) -> String {
        self.0.to_string()
    }

    /// The first of these places that holds a text.
    fn text(&self, pointers: &[&str]) -> Option<&str> {
        pointers.iter().find_map(|at| self.0.pointer(at)?.as_str().filter(|text| !text.is_empty()))
    }

    fn id(&self, pointers: &[&str]) -> Option<String> {
        self.text(pointers).map(|id| clip(id, ID_CHARS).into())
    }

    pub fn is_event(&self) -> bool {
        self.0.is_object()
    }

    /// Whether a host sent it, and not a script that wraps an agent.
    pub fn is_a_hosts(&self) -> bool {
        self.text(&["/hook_event_name"]).is_some()
    }

    pub fn dir(&self) -> String {
        self.text(&["/cwd", "/workspace_roots/0"]).unwrap_or(".").into()
    }

    pub fn session(&self) -> Option<String> {
        self.id(&["/conversation_id", "/session_id", "/sessionId"])
    }

    pub fn turn(&self) -> Option<String> {
        self.id(&["/turn_id", "/prompt_id", "/generation_id"])
    }

    pub fn is_subagents(&self) -> bool {
        self.text(&["/agent_id"]).is_some()
    }

    /// Without what Gemini puts before it.
    pub fn prompt(&self) -> Option<&str> {
        let prompt = self.text(&["/prompt"])?;
        let rest =
            prompt.strip_prefix("<hook_context>").and_then(|it| it.split_once("</hook_context>"));
        Some(rest.map_or(prompt, |(_, typed)| typed).trim_start())
    }

    pub fn answer(&self) -> Option<&str> {
        self.text(&["/last_assistant_message", "/prompt_response", "/text"])
    }

    pub fn error(&self) -> Option<&str> {
        self.text(&["/last_assistant_message", "/error/message", "/error"])
    }

    /// Whether the host will try again.
    pub fn is_recoverable(&self) -> bool {
        self.0["recoverable"] == true
    }

    /// Of a stop.
    pub fn is_failure(&self) -> bool {
        matches!(self.text(&["/status"]), Some("error" | "aborted"))
    }

    /// Whether a hook has kept the agent from stopping already.
    pub fn was_sent_back(&self) -> bool {
        self.0["stop_hook_active"] == true || self.0["loop_count"].as_u64() > Some(0)
    }

    pub fn asks_person(&self) -> bool {
        self.text(&["/notification_type"]).is_none_or(|kind| QUESTIONS.contains(&kind))
    }
}

/// Whether the host itself wrote the prompt, to say that background work has ended.
pub fn is_notification(prompt: &str) -> bool {
    prompt.starts_with("<task-notification>")
}
