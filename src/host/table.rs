//! All that differs between hosts. `docs/agents.md` says which versions this was seen in.

use super::HookEvent::{self, *};
use super::Host;

pub struct Profile {
    pub name: &'static str,
    pub title: &'static str,
    /// Holds the session's id in the agent's shell.
    pub session_variable: Option<&'static str>,
    /// Is set in the shell of a host that tells no session.
    pub shell_mark: Option<&'static str>,
    /// Is set when it runs a hook, if it also runs those in Claude's settings.
    pub hook_mark: Option<&'static str>,
    /// The events that we hook, under its names for them.
    pub events: &'static [(HookEvent, &'static str)],
    pub hooks: Hooks,
    pub server: Server,
    pub instructions: Instructions,
    pub context: Context,
    pub send_back: SendBack,
    /// What only the user can do for the set-up to load.
    pub consent: &'static str,
    pub sandbox_advice: Option<&'static str>,
}

/// A JSON file of the checkout.
#[derive(Clone, Copy)]
pub struct SettingsFile {
    /// Of these, the first that exists, else the last.
    pub paths: &'static [&'static str],
    pub allows_comments: bool,
    /// What a new one starts from.
    pub blank: &'static str,
}

pub enum Hooks {
    /// Each event has a list of groups, and each group a list of handlers. A host that is started
    /// in a subfolder reads only the `personal` file.
    Grouped {
        file: SettingsFile,
        personal: Option<SettingsFile>,
    },
    /// Each event has a list of handlers, whose command is under `key`.
    Listed {
        file: SettingsFile,
        key: &'static str,
        is_run_by_host_itself: bool,
    },
    Plugin {
        path: &'static str,
        source: &'static str,
    },
}

/// Where the MCP server is named.
pub enum Server {
    Json { file: SettingsFile, table: &'static str, entry: &'static str },
    Toml(&'static str),
}

pub enum Instructions {
    /// A marked part of the first of these that exists, else of the last.
    Section(&'static [&'static str]),
    OwnFile {
        path: &'static str,
        front_matter: &'static str,
    },
}

/// How a hook's text reaches the model.
pub enum Context {
    Plain,
    Nested,
    Key(&'static str),
    OnlyAtStart(&'static str),
}

/// How a stop hook has the agent go on.
#[derive(Clone, Copy)]
pub enum SendBack {
    Decision(&'static str),
    Key(&'static str),
}

const fn strict(paths: &'static [&'static str]) -> SettingsFile {
    SettingsFile { paths, allows_comments: false, blank: "{\n}\n" }
}

const fn versioned(paths: &'static [&'static str]) -> SettingsFile {
    SettingsFile { blank: "{\n  \"version\": 1\n}\n", ..strict(paths) }
}

const GIT_WORKIT_MCP: &str = r#"{ "command": "git", "args": ["workit", "mcp"] }"#;

const CLAUDE: Profile = Profile {
    name: "claude",
    title: "Claude Code",
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    shell_mark: None,
    hook_mark: None,
    events: &[
        (SessionStart, "SessionStart"),
        (Prompt, "UserPromptSubmit"),
        (Tool, "PostToolUse"),
        (Tool, "PostToolUseFailure"),
        (Permission, "PermissionRequest"),
        (Stop, "Stop"),
        (Failure, "StopFailure"),
        (SessionEnd, "SessionEnd"),
    ],
    hooks: Hooks::Grouped {
        file: strict(&[".claude/settings.json"]),
        personal: Some(strict(&[".claude/settings.local.json"])),
    },
    server: Server::Json {
        file: strict(&[".mcp.json"]),
        table: "mcpServers",
        entry: GIT_WORKIT_MCP,
    },
    // It skips AGENTS.md beside a CLAUDE.md, and always reads its rules.
    instructions: Instructions::OwnFile { path: ".claude/rules/git-workit.md", front_matter: "" },
    context: Context::Plain,
    send_back: SendBack::Decision("block"),
    consent: "Claude Code asks once whether to trust this folder and the `workit` server.",
    sandbox_advice: None,
};

const CODEX: Profile = Profile {
    name: "codex",
    title: "Codex",
    session_variable: Some("CODEX_SESSION_ID"),
    shell_mark: None,
    hook_mark: None,
    events: &[
        (SessionStart, "SessionStart"),
        (Prompt, "UserPromptSubmit"),
        (Tool, "PostToolUse"),
        (Permission, "PermissionRequest"),
        (Stop, "Stop"),
        (SessionEnd, "SessionEnd"),
    ],
    hooks: Hooks::Grouped { file: strict(&[".codex/hooks.json"]), personal: None },
    server: Server::Toml(".codex/config.toml"),
    instructions: Instructions::Section(&["AGENTS.override.md", "AGENTS.md"]),
    context: Context::Plain,
    send_back: SendBack::Decision("block"),
    consent: "Codex loads none of this until you trust the folder, and skips the hooks until you accept them under /hooks.",
    sandbox_advice: Some(
        "Codex's sandbox keeps `.git` read-only: start it as `codex --add-dir \"$(git rev-parse --path-format=absolute --git-common-dir)\" --add-dir \"$(git rev-parse --absolute-git-dir)\"`, or write through the `workit` MCP tools, which run outside it",
    ),
};

const GEMINI_SETTINGS: SettingsFile =
    SettingsFile { allows_comments: true, ..strict(&[".gemini/settings.json"]) };

const GEMINI: Profile = Profile {
    name: "gemini",
    title: "Gemini CLI",
    session_variable: None,
    shell_mark: Some("GEMINI_CLI"),
    hook_mark: None,
    events: &[
        (SessionStart, "SessionStart"),
        (Prompt, "BeforeAgent"),
        (Tool, "AfterTool"),
        (Permission, "Notification"),
        (Stop, "AfterAgent"),
        (SessionEnd, "SessionEnd"),
    ],
    hooks: Hooks::Grouped { file: GEMINI_SETTINGS, personal: None },
    server: Server::Json { file: GEMINI_SETTINGS, table: "mcpServers", entry: GIT_WORKIT_MCP },
    instructions: Instructions::Section(&["GEMINI.md"]),
    context: Context::Nested,
    send_back: SendBack::Decision("deny"),
    consent: "Gemini CLI loads this only when it is started at the top of a folder that you have trusted.",
    sandbox_advice: None,
};

const COPILOT: Profile = Profile {
    name: "copilot",
    title: "Copilot CLI",
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    shell_mark: None,
    hook_mark: Some("COPILOT_HOOK_DIR"),
    // Claude's names select Claude's keys. Its PermissionRequest fires for allowed tools too.
    events: &[
        (SessionStart, "SessionStart"),
        (Prompt, "UserPromptSubmit"),
        (Tool, "PostToolUse"),
        (Permission, "Notification"),
        (Stop, "Stop"),
        (Failure, "ErrorOccurred"),
        (SessionEnd, "SessionEnd"),
    ],
    hooks: Hooks::Listed {
        file: versioned(&[".github/hooks/git-workit.json"]),
        key: "bash",
        is_run_by_host_itself: true,
    },
    server: Server::Json {
        file: strict(&[".github/mcp.json"]),
        table: "mcpServers",
        entry: GIT_WORKIT_MCP,
    },
    instructions: Instructions::Section(&[".github/copilot-instructions.md"]),
    context: Context::Key("additionalContext"),
    send_back: SendBack::Decision("block"),
    consent: "Copilot CLI loads this only in a folder that you have trusted.",
    sandbox_advice: None,
};

const OPENCODE: Profile = Profile {
    name: "opencode",
    title: "OpenCode",
    // The plugin sets our own variables.
    session_variable: None,
    shell_mark: None,
    hook_mark: None,
    events: &[(SessionStart, "session.created"), (Prompt, "chat.message")],
    hooks: Hooks::Plugin {
        path: ".opencode/plugins/git-workit.js",
        source: include_str!("opencode.js"),
    },
    server: Server::Json {
        file: SettingsFile {
            paths: &["opencode.jsonc", "opencode.json"],
            allows_comments: true,
            // It would add this itself, and so make every worktree dirty.
            blank: "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n",
        },
        table: "mcp",
        entry: r#"{ "type": "local", "command": ["git", "workit", "mcp"], "environment": { "WORKIT_HOST": "opencode" } }"#,
    },
    // It reads only the first that exists, so a new AGENTS.md would hide a CLAUDE.md.
    instructions: Instructions::Section(&["AGENTS.md", "CLAUDE.md", "AGENTS.md"]),
    context: Context::Plain,
    send_back: SendBack::Decision("block"),
    consent: "OpenCode loads this when it next starts.",
    sandbox_advice: None,
};

const CURSOR: Profile = Profile {
    name: "cursor",
    title: "Cursor",
    session_variable: Some("CURSOR_CONVERSATION_ID"),
    shell_mark: Some("CURSOR_AGENT"),
    hook_mark: Some("CURSOR_VERSION"),
    events: &[
        (SessionStart, "sessionStart"),
        (Prompt, "beforeSubmitPrompt"),
        (Tool, "postToolUse"),
        (Answer, "afterAgentResponse"),
        (Stop, "stop"),
        (SessionEnd, "sessionEnd"),
    ],
    hooks: Hooks::Listed {
        file: versioned(&[".cursor/hooks.json"]),
        key: "command",
        // Not known, and a helper's end must not pass for the session's.
        is_run_by_host_itself: false,
    },
    server: Server::Json {
        file: strict(&[".cursor/mcp.json"]),
        table: "mcpServers",
        entry: r#"{ "command": "git", "args": ["workit", "mcp"], "env": { "WORKIT_HOST": "cursor" } }"#,
    },
    instructions: Instructions::OwnFile {
        path: ".cursor/rules/git-workit.mdc",
        front_matter: "---\nalwaysApply: true\n---\n",
    },
    context: Context::OnlyAtStart("additional_context"),
    send_back: SendBack::Key("followup_message"),
    consent: "Cursor loads this only in a trusted workspace, and asks before it starts the `workit` server.",
    sandbox_advice: None,
};

impl Host {
    pub(crate) fn profile(self) -> &'static Profile {
        match self {
            Self::Claude => &CLAUDE,
            Self::Codex => &CODEX,
            Self::Gemini => &GEMINI,
            Self::Copilot => &COPILOT,
            Self::OpenCode => &OPENCODE,
            Self::Cursor => &CURSOR,
        }
    }
}
