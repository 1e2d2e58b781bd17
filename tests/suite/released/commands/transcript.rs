//! Runs commands, and keeps the facts about each answer that a script may rely on.

use std::collections::BTreeSet;

use serde_json::Value;

use super::help::{Help, join};
use crate::harness::*;

/// Keys whose values are the same on every run. Of the others, only the type is kept.
const STABLE_KEYS: &str = "added ahead behind blockers body branch code commits event_count \
    exit_code fetched field freshness imported kind labels lines main_name merge merged name next \
    node op outcome output priority pushed request requirements resolution result scope skipped \
    start state status subject title total unchanged unimported updated v why";

/// Lists whose length shows that a filter or a limit was applied.
const COUNTED_LISTS: [&str; 4] = ["tasks", "events", "worktrees", "answers"];

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Long flags, and answers in JSON.
    Script,
    /// Short flags where there are any, and answers in prose, of which only the exit code counts.
    Person,
}

pub struct Step {
    pub line: String,
    pub facts: BTreeSet<String>,
}

pub struct Transcript<'a> {
    pub help: &'a Help,
    style: Style,
    pub steps: Vec<Step>,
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
        self.record(&line, &answers);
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

    pub fn record(&mut self, line: &str, answers: &[Value]) {
        let mut facts = BTreeSet::new();
        answers.iter().for_each(|answer| add_facts(&mut facts, "", answer));
        self.steps.push(Step { line: line.into(), facts });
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

fn add_facts(facts: &mut BTreeSet<String>, path: &str, value: &Value) {
    let key = path.rsplit('.').next().unwrap().trim_end_matches("[]");
    let is_stable = STABLE_KEYS.split(' ').any(|stable| stable == key);
    let fact = match value {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, value)| add_facts(facts, &format!("{path}.{key}"), value));
            "an object".into()
        }
        Value::Array(items) => {
            // Warnings and notes are prose, and a later version may have less to say.
            let items = items.iter().filter(|_| !["warnings", "notes"].contains(&key));
            items.clone().for_each(|item| add_facts(facts, &format!("{path}[]"), item));
            match COUNTED_LISTS.contains(&key) {
                true => format!("a list of {}", items.count()),
                false => "a list".into(),
            }
        }
        Value::String(_) if !is_stable => "text".into(),
        Value::Number(_) if !is_stable => "a number".into(),
        _ => value.to_string(),
    };
    facts.insert(format!("{path} is {fact}"));
}

#[test]
fn a_key_may_be_added_but_not_removed_or_changed() {
    use serde_json::json;
    let facts = |row: Value| {
        let mut facts = BTreeSet::new();
        add_facts(&mut facts, "", &json!({ "tasks": [row] }));
        facts
    };
    let released = facts(json!({ "id": "a", "status": "open" }));
    assert!(released.is_subset(&facts(json!({ "id": "b", "status": "open", "more": 1 }))));
    for changed in [
        json!({ "status": "open" }),
        json!({ "id": 1, "status": "open" }),
        json!({ "id": "a", "status": "Open" }),
    ] {
        assert!(!released.is_subset(&facts(changed)));
    }
}
