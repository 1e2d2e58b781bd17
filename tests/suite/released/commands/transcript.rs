//! Runs commands, and keeps the facts about each answer that a script may rely on.

use std::collections::BTreeSet;

use serde_json::Value;

use super::help::{Help, join};
use crate::harness::*;

/// Keys whose values are the same on every run. Of the others, only the type is kept.
const STABLE_KEYS: &str = "added ahead archived assignee behind blockers body branch code commits \
    exit_code fetched field freshness held imported kind labels main_name merge merged name next \
    node op order outcome output priority pushed request requirements resolution restored result \
    scope skipped stage state status subject title total unchanged unimported updated waiting";

/// Lists whose length shows that a filter or a limit was applied.
const COUNTED_LISTS: [&str; 4] = ["tasks", "items", "worktrees", "answers"];
/// Stands between the facts of a step.
const AND: &str = " ; ";

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Long flags, and answers in JSON.
    Script,
    /// Short flags where there are any, and answers in prose, of which only the exit code counts.
    Person,
}

struct Step {
    /// The command and its flags.
    label: String,
    values: BTreeSet<String>,
    types: BTreeSet<String>,
}

pub struct Transcript<'a> {
    pub help: &'a Help,
    style: Style,
    steps: Vec<Step>,
    /// As in [`Help::uses`], for the lines that were not refused as bad input.
    pub uses: BTreeSet<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(help: &'a Help, style: Style) -> Self {
        Self { help, style, steps: Vec::new(), uses: BTreeSet::new() }
    }

    #[track_caller]
    pub fn ok(&mut self, dir: &Dir, lines: &[&str]) {
        for line in lines {
            self.exits(dir, 0, line);
        }
    }

    #[track_caller]
    pub fn exits(&mut self, dir: &Dir, code: i32, line: &str) {
        self.feed(dir, code, line, "");
    }

    /// Runs the line from outside the repository, so that it works only if `-C` does.
    #[track_caller]
    pub fn feed(&mut self, dir: &Dir, code: i32, line: &str, input: &str) {
        let line = self.spell(dir, line, self.style == Style::Script);
        let output = dir.at("..").feed(&line, input.as_bytes());
        assert_eq!(output.code, code, "{output:#?}");
        if code != 2 {
            self.count_uses(&line);
        }
        let answers = match self.style {
            Style::Script => output.stdout.lines().map(|line| line.parse().unwrap()).collect(),
            Style::Person => Vec::new(),
        };
        let words = shell_words::split(&line).unwrap();
        let flags = words.iter().filter(|word| word.starts_with("--") && *word != "--json");
        let label = flags.fold(self.help.command_in(&words), |label, flag| join(&label, flag));
        self.record(&label, &answers);
    }

    /// Runs a write to `task` with the flags that all writes share, and checks that they work.
    #[track_caller]
    pub fn write(&mut self, dir: &Dir, task: &str, line: &str) {
        let (log, event) = (format!("refs/workit/tasks/{task}"), uuid::Uuid::new_v4());
        let (own, program) = line.split_at(line.find(" -- ").unwrap_or(line.len()));
        for (revision, code) in [("~", 4), ("", 0)] {
            let revision = dir.git(&format!("rev-parse {log}{revision}"));
            let shared = format!("--task {task} --expect {revision} --event-id {event}");
            self.exits(dir, code, &format!("{own} {shared}{program}"));
        }
        assert!(dir.git(&format!("log {log}")).contains(&event.to_string()), "{line}");
    }

    /// Asks for help in a way that must give the command's usage.
    pub fn usage(&mut self, dir: &Dir, command: &str, line: &str) {
        let line = self.spell(dir, line, true);
        let usage = format!("Usage: {}", join("git workit", command));
        assert!(dir.run(&line).ok().contains(&usage), "{line}");
        self.count_uses(&line);
    }

    /// Starts a command that goes on running.
    pub fn spawn(&mut self, dir: &Dir, line: &str) -> std::process::Child {
        let line = self.spell(dir, line, true);
        self.count_uses(&line);
        dir.at("..")
            .command("git-workit", &line)
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn record(&mut self, label: &str, answers: &[Value]) {
        let mut step =
            Step { label: label.into(), values: BTreeSet::new(), types: BTreeSet::new() };
        answers.iter().for_each(|answer| step.add_facts("", answer));
        self.steps.push(step);
    }

    /// A line for each step. To keep it short, it leaves out the values that the step before had
    /// too, and the types of the answers that the list of keys has.
    pub fn to_text(&self) -> String {
        let (mut text, mut before) = (String::new(), &BTreeSet::new());
        for Step { label, values, types } in &self.steps {
            let is_unlisted = label.starts_with("mcp") || label.contains("--brief");
            let facts = values.difference(before).chain(types.iter().filter(|_| is_unlisted));
            text += &facts.fold(format!("`{label}`"), |line, fact| line + AND + fact);
            (text, before) = (text + "\n", values);
        }
        text
    }

    /// The facts of an earlier [`Self::to_text`] that did not hold in this run.
    pub fn contradictions(&self, recording: &str) -> Vec<String> {
        assert_eq!(recording.lines().count(), self.steps.len(), "the scenario has changed");
        let mut found = Vec::new();
        for (n, (line, step)) in recording.lines().zip(&self.steps).enumerate() {
            let mut facts = line.split(AND);
            assert_eq!(facts.next().unwrap().trim_matches('`'), step.label);
            let lost = facts.filter(|&it| !step.values.contains(it) && !step.types.contains(it));
            found.extend(lost.map(|fact| format!("line {}, `{}`: {fact}", n + 1, step.label)));
        }
        found
    }

    /// The line in this transcript's style, with the global flags after the command's own words.
    fn spell(&self, dir: &Dir, line: &str, json: bool) -> String {
        let mut words = shell_words::split(line).unwrap();
        let command = self.help.command_in(&words);
        if self.style == Style::Person {
            let shorts = &self.help.0[&command].shorts;
            for word in words.iter_mut().take_while(|word| *word != "--") {
                *word = shorts.get(word).unwrap_or(word).clone();
            }
        }
        if words.first().is_none_or(|first| first != "help") {
            let global =
                ["-C", dir.path.to_str().unwrap()].into_iter().chain(json.then_some("--json"));
            let at = command.split_whitespace().count();
            words.splice(at..at, global.map(String::from));
        }
        shell_words::join(words)
    }

    fn count_uses(&mut self, line: &str) {
        let words = shell_words::split(line).unwrap();
        let command = self.help.command_in(&words);
        let arguments = words.iter().skip(command.split_whitespace().count());
        self.uses
            .extend(arguments.take_while(|word| *word != "--").map(|word| join(&command, word)));
        self.uses.insert(command);
    }
}

impl Step {
    fn add_facts(&mut self, path: &str, value: &Value) {
        let key = path.rsplit('.').next().unwrap().trim_end_matches("[]");
        let is_stable = STABLE_KEYS.split(' ').any(|stable| stable == key);
        let kind = match value {
            Value::Object(keys) => {
                keys.iter()
                    .for_each(|(key, value)| self.add_facts(&format!("{path}.{key}"), value));
                return;
            }
            Value::Array(items) => {
                // Warnings and notes are prose, and a later version may have less to say.
                let prose = ["warnings", "notes", "notices"];
                for item in items.iter().filter(|_| !prose.contains(&key)) {
                    self.add_facts(&format!("{path}[]"), item);
                }
                if COUNTED_LISTS.contains(&key) {
                    self.values.insert(format!("{path} has {}", items.len()));
                }
                "list"
            }
            Value::Null => return,
            _ if is_stable => {
                self.values.insert(format!("{path}={value}"));
                return;
            }
            Value::String(_) => "text",
            Value::Number(_) => "number",
            Value::Bool(_) => "bool",
        };
        self.types.insert(format!("{path}: {kind}"));
    }
}

#[test]
fn a_key_may_be_added_but_not_removed_or_changed() {
    use serde_json::json;
    let help = Help(Default::default());
    let answering = |row: Value| {
        let mut transcript = Transcript::new(&help, Style::Script);
        transcript.record("list --brief", &[json!({ "tasks": [row] })]);
        transcript
    };
    let released = answering(json!({ "id": "a", "status": "open" })).to_text();
    for (row, broken) in [
        (json!({ "id": "b", "status": "open", "more": 1 }), 0),
        (json!({ "status": "open" }), 1),
        (json!({ "id": 1, "status": "open" }), 1),
        (json!({ "id": "a", "status": "Open" }), 1),
    ] {
        assert_eq!(answering(row).contradictions(&released).len(), broken);
    }
}
