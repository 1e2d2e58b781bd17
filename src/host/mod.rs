//! The programs that host coding agents, and how they differ.

mod launch;
mod stream;
mod table;

use std::fmt;

pub use launch::{CommandLine, Conversation, Launch};
use serde_json::json;
pub use stream::Heard;
pub use table::{Context, Hooks, Instructions, Profile, SendBack, Server, SettingsFile};

/// A program that runs a coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the program of that name")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Copilot,
    OpenCode,
    Cursor,
}

/// What a host tells a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookEvent {
    /// A session begins, or goes on after its context was cut.
    SessionStart,
    /// A prompt is about to be sent. Another hook may still block it.
    Prompt,
    /// A tool has run.
    Tool,
    /// The host asks a person to allow something.
    Permission,
    /// The agent has said something, which may be its last word.
    Answer,
    /// The agent is about to stop.
    Stop,
    /// The turn has ended in an error.
    Failure,
    /// The session is over.
    SessionEnd,
}

impl HookEvent {
    const NAMES: [(Self, &str); 8] = [
        (Self::SessionStart, "session-start"),
        (Self::Prompt, "prompt"),
        (Self::Tool, "tool"),
        (Self::Permission, "permission"),
        (Self::Answer, "answer"),
        (Self::Stop, "stop"),
        (Self::Failure, "failure"),
        (Self::SessionEnd, "session-end"),
    ];

    /// The event that `git workit hook`, or any host, calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        let of_hosts = Host::ALL.into_iter().flat_map(|host| host.profile().events);
        Self::NAMES.iter().chain(of_hosts).find(|(_, known)| *known == name).map(|it| it.0)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(event, _)| *event == self).map_or("", |it| it.1)
    }
}

impl Host {
    /// Claude comes last, since it is the one that most often starts the others.
    pub(crate) const ALL: [Self; 6] =
        [Self::Codex, Self::Copilot, Self::Gemini, Self::OpenCode, Self::Cursor, Self::Claude];

    /// The host whose [`Self::name`] this is.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|host| host.name() == name)
    }

    /// Its name in `git workit setup`, and in an event's actor.
    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// The host in whose shell we run, and its session if it tells.
    pub(crate) fn of_shell(
        variable: impl Fn(&str) -> Option<String>,
    ) -> Option<(Self, Option<String>)> {
        Self::ALL.into_iter().find_map(|host| {
            let Profile { session_variable, shell_mark, .. } = host.profile();
            let session = session_variable.and_then(&variable);
            (session.is_some() || shell_mark.and_then(&variable).is_some())
                .then_some((host, session))
        })
    }

    /// The host that really runs a hook of Claude's, if that is another.
    pub fn borrowing_hook(is_set: impl Fn(&str) -> bool) -> Option<Self> {
        Self::ALL.into_iter().find(|host| host.profile().hook_mark.is_some_and(&is_set))
    }

    /// What a hook prints so that `text` reaches the model. `None` if nothing does at this event.
    pub fn context_reply(self, event: HookEvent, text: &str) -> Option<String> {
        let Profile { context, events, .. } = self.profile();
        let name = events.iter().find(|(known, _)| *known == event)?.1;
        let nested = json!({ "hookEventName": name, "additionalContext": text });
        match context {
            Context::Plain => Some(text.into()),
            Context::Nested => Some(json!({ "hookSpecificOutput": nested }).to_string()),
            Context::OnlyAtStart(_) if event != HookEvent::SessionStart => None,
            Context::Key(key) | Context::OnlyAtStart(key) => {
                Some(json!({ *key: text }).to_string())
            }
        }
    }

    /// What a stop hook prints so that the agent goes on, and is told `reason`.
    pub fn send_back_reply(self, reason: &str) -> String {
        match self.profile().send_back {
            SendBack::Decision(decision) => json!({ "decision": decision, "reason": reason }),
            SendBack::Key(key) => json!({ key: reason }),
        }
        .to_string()
    }

    /// How to let its sandbox write to the repository, if it has one that does not.
    pub fn sandbox_advice(self) -> Option<&'static str> {
        self.profile().sandbox_advice
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.profile().title)
    }
}
