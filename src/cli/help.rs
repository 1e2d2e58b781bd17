//! The list of commands, by job, and an example of each.

use std::fmt::Write as _;

use clap::CommandFactory as _;

use super::Cli;

/// Each job with its examples, which give its commands and their order.
const JOBS: [(&str, &[&str]); 8] = [
    (
        "From a plan to main",
        &[
            "add 'Export invoices' --priority 1",
            "run --agent claude -j 4 --push",
            "run --agent codex --reviewer claude --for 8h",
            "report --since 12h",
            "claim --next --worktree",
            "claim --next --worktree --wait",
            "claim 3b1f0c52 --ttl 2h",
            "note 'CSV works' --next 'Quote commas'",
            "check",
            "check --name lint -- cargo clippy",
            "submit --push",
            "restack",
            "review",
            "review -w export-csv",
            "land --all --push",
            "land --all --push --wait",
            "land export-csv --strategy squash",
            "revert export-csv --why 'Breaks Excel'",
            "prune --dry-run",
            "sync",
        ],
    ),
    (
        "See what is going on",
        &[
            "status",
            "inbox",
            "inbox --all-projects",
            "board --port 8080",
            "list --tree",
            "list --label billing --assignee me",
            "ready --limit 5",
            "show export-csv",
            "search invoice rounding",
            "log --all --since 12h",
            "why src/export.rs:40",
        ],
    ),
    (
        "Plan and steer",
        &[
            "import markdown specs/export/tasks.md",
            "import markdown specs/export/tasks.md --tick",
            "start 'Fix the login form' --worktree",
            "edit 3b1f0c52 --assignee me --due friday",
            "dep add 9d40e7aa -t 3b1f0c52",
            "dep rm 9d40e7aa -t 3b1f0c52",
            "ask 'May a title be empty?'",
            "decide 'Use semicolons' --why 'Titles have commas'",
            "close 3b1f0c52 --outcome stopped",
            "reopen 3b1f0c52",
            "pause",
            "resume 3b1f0c52",
            "release",
            "adopt 3b1f0c52",
            "undo",
        ],
    ),
    (
        "Review a branch",
        &[
            "diff export-csv",
            "diff export-csv --since-review",
            "finding add 'Off by one' --at src/export.rs:40 -t export-csv",
            "finding list export-csv",
            "finding resolve e8ca2106 --as fixed --why 'Counts from 1 now'",
            "approve export-csv",
            "unlink 9d40e7aa -t export-csv --why 'That commit is sound'",
            "require lint",
            "evidence show 52c8d1f3",
            "evidence add --name design --result passed --summary 'Seen on a phone'",
            "deltas --patch",
            "drift --check",
            "drift --coverage src",
            "reach v1.0 main",
        ],
    ),
    (
        "Set up",
        &[
            "setup team",
            "setup team --pull-requests",
            "setup claude",
            "completions zsh",
            "init --standalone",
        ],
    ),
    (
        "Share and look after the store",
        &[
            "fetch origin",
            "push origin",
            "export",
            "archive --older-than 14d",
            "doctor --fix",
            "gc",
            "redact c6f29d84 --yes",
            "delete 3b1f0c52 --yes",
        ],
    ),
    (
        "For agent hosts and scripts",
        &[
            "turn start --request 'Fix the build'",
            "turn finish --status completed --summary 'It builds'",
            "lock --wait 5m -- ./deploy.sh",
            "hook session-start",
            "mcp",
        ],
    ),
    ("Get help", &["help land"]),
];

/// Every command, with its help.
pub fn command() -> clap::Command {
    let command = with_examples(<Cli>::command(), "");
    let more = "With no command, it shows the status.";
    let (short, long) = (listing(&command, false), listing(&command, true));
    command
        .help_template(
            "{about}\n\n{usage-heading} {usage}\n\n{before-help}Options:\n{options}{after-help}",
        )
        .before_help(short)
        .before_long_help(long)
        .after_help(format!("{more} `git workit help` adds an example of each."))
        .after_long_help(more)
}

/// The examples of the command with these words.
fn examples(words: &str) -> impl Iterator<Item = String> {
    let is_its = move |line: &&&str| {
        line.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    JOBS.iter()
        .flat_map(|(_, lines)| *lines)
        .filter(is_its)
        .map(|line| format!("git workit {line}"))
}

fn with_examples(command: clap::Command, above: &str) -> clap::Command {
    command.mut_subcommands(|command| {
        let words = format!("{above}{}", command.get_name());
        let lines: String = examples(&words).map(|line| format!("\n  {line}")).collect();
        with_examples(command, &format!("{words} ")).after_help(format!("Examples:{lines}"))
    })
}

fn listing(command: &clap::Command, has_examples: bool) -> String {
    let (mut text, bold) = (String::new(), anstyle::Style::new().bold());
    for (job, lines) in JOBS {
        let _ = writeln!(text, "{bold}{job}:{bold:#}");
        let name = |line: &'static str| line.split(' ').next().unwrap_or(line);
        for lines in lines.chunk_by(|a, b| name(a) == name(b)) {
            let name = name(lines[0]);
            // A build may lack a feature, and clap adds `help` only later.
            let about = match command.find_subcommand(name) {
                Some(command) => command.get_about().map(ToString::to_string).unwrap_or_default(),
                None if name == "help" => "Show a command's flags and examples".into(),
                None => continue,
            };
            let _ = writeln!(text, "  {bold}{name:<11}{bold:#}  {about}");
            if has_examples {
                let _ = writeln!(text, "{:17}$ git workit {}", "", lines[0]);
            }
        }
        text.push('\n');
    }
    text.trim_end().into()
}
