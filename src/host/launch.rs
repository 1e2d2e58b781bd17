//! Starting each host without a terminal. All of them read their prompt from standard input.

use std::path::Path;

use serde_json::json;

use super::Host;

/// Programs that would run anything, if they were allowed with any arguments.
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "env"];

/// One start of a host.
pub struct Launch<'a> {
    pub conversation: Conversation<'a>,
    /// The commands that it may run beside git. `None` switches its own checks off.
    pub allowed: Option<&'a [Vec<String>]>,
    /// The repository's git folder, and the worktree's.
    pub git_dirs: [&'a Path; 2],
    /// A file outside the worktree, for a host that needs one.
    pub file: &'a Path,
    pub budget_usd: Option<f64>,
    /// The user's own.
    pub arguments: &'a [String],
}

#[derive(Clone, Copy)]
pub enum Conversation<'a> {
    /// With a UUID, for a host that takes its name from us.
    New(&'a str),
    Resumed(&'a str),
}

#[derive(Default)]
pub struct CommandLine {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// What [`Launch::file`] has to hold.
    pub file: String,
}

impl CommandLine {
    fn add(&mut self, words: impl IntoIterator<Item = impl ToString>) {
        self.arguments.extend(words.into_iter().map(|word| word.to_string()));
    }
}

impl Host {
    /// `None` for a host that cannot be run so.
    pub(crate) fn command_line(self, launch: &Launch) -> Option<CommandLine> {
        let mut line = CommandLine::default();
        match self {
            Self::Claude => claude(launch, &mut line),
            Self::Codex => codex(launch, &mut line),
            Self::Gemini => gemini(launch, &mut line),
            Self::Copilot => copilot(launch, &mut line),
            Self::OpenCode => opencode(launch, &mut line),
            Self::Cursor => return None,
        }
        line.add(launch.arguments);
        // Its options end at its subcommand.
        match (self, launch.conversation) {
            (Self::Codex, Conversation::New(_)) => line.add(["-"]),
            (Self::Codex, Conversation::Resumed(id)) => line.add(["resume", id, "-"]),
            _ => {}
        }
        Some(line)
    }

    /// Whether it says what it has spent, in dollars.
    pub(crate) fn reports_cost(self) -> bool {
        matches!(self, Self::Claude | Self::OpenCode)
    }
}

impl Launch<'_> {
    /// Each allowed command as an agent would type it, unless a host would read it as a pattern.
    fn commands(&self) -> impl Iterator<Item = String> {
        let typed = self.allowed.into_iter().flatten().map(shell_words::join);
        typed.filter(|it| !it.contains(['(', ')', ',', '*', '?', '\n']))
    }

    fn session(&self) -> [&str; 2] {
        match self.conversation {
            Conversation::New(id) => ["--session-id", id],
            Conversation::Resumed(id) => ["--resume", id],
        }
    }
}

fn claude(launch: &Launch, line: &mut CommandLine) {
    line.add(["-p", "--output-format", "stream-json", "--verbose"]);
    if launch.allowed.is_some() {
        line.add(["--permission-mode", "acceptEdits", "--permission-prompts", "none"]);
        line.add(["--allowedTools", "mcp__workit", "Bash(git *)"]);
        line.add(launch.commands().flat_map(|it| [format!("Bash({it})"), format!("Bash({it} *)")]));
    } else {
        line.add(["--dangerously-skip-permissions"]);
    }
    line.add(launch.session());
    launch.budget_usd.iter().for_each(|usd| line.add([format!("--max-budget-usd={usd:.4}")]));
}

/// It has a sandbox, and no list of commands.
fn codex(launch: &Launch, line: &mut CommandLine) {
    // A login shell would lose the PATH.
    line.add(["exec", "--json", "-c", "allow_login_shell=false"]);
    if launch.allowed.is_some() {
        line.add(["-s", "workspace-write", "-c", "approval_policy=\"never\""]);
        launch.git_dirs.iter().for_each(|dir| line.add(["--add-dir", &dir.to_string_lossy()]));
    } else {
        line.add(["--dangerously-bypass-approvals-and-sandbox"]);
    }
}

fn gemini(launch: &Launch, line: &mut CommandLine) {
    line.add(["-o", "stream-json", "--skip-trust"]);
    if launch.allowed.is_some() {
        let starts = toml_edit::Array::from_iter(launch.commands().chain(["git".into()]));
        line.file = format!(
            "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {starts}\n\
             decision = \"allow\"\npriority = 100\n"
        );
        line.add(["--approval-mode", "auto_edit", "--policy", &launch.file.to_string_lossy()]);
    } else {
        line.add(["--approval-mode", "yolo"]);
    }
    line.add(launch.session());
}

/// It allows whole programs, and no single commands.
fn copilot(launch: &Launch, line: &mut CommandLine) {
    line.add(["--output-format", "json", "--no-ask-user"]);
    if let Some(allowed) = launch.allowed {
        let programs = allowed
            .iter()
            .filter_map(|words| words.first())
            .filter(|program| SHELLS.iter().all(|shell| !Path::new(program).ends_with(shell)));
        line.add(["--allow-tool=write", "--allow-tool=shell(git:*)"]);
        line.add(programs.map(|program| format!("--allow-tool=shell({program}:*)")));
    } else {
        line.add(["--allow-all"]);
    }
    let (Conversation::New(id) | Conversation::Resumed(id)) = launch.conversation;
    line.add(["--usage-output-file", &launch.file.to_string_lossy(), "--session-id", id]);
}

fn opencode(launch: &Launch, line: &mut CommandLine) {
    line.add(["run", "--format", "json"]);
    if launch.allowed.is_some() {
        // The last rule that fits counts, so the text is made by hand, in order.
        let patterns = launch.commands().flat_map(|it| [format!("{it} *"), it]);
        let rules: String = patterns.map(|it| format!(r#",{}:"allow""#, json!(it))).collect();
        let settings = format!(
            r#"{{"agent":{{"workit":{{"mode":"primary","permission":{{"*":"deny","read":"allow","glob":"allow","grep":"allow","edit":"allow","todowrite":"allow","bash":{{"*":"deny","git *":"allow"{rules}}}}}}}}}}}"#
        );
        line.variables.push(("OPENCODE_CONFIG_CONTENT", settings));
        line.add(["--agent", "workit"]);
    } else {
        line.add(["--auto"]);
    }
    if let Conversation::Resumed(id) = launch.conversation {
        line.add(["--session", id]);
    }
}
