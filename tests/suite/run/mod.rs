//! `run` and `report`, with agents that are shell scripts.

mod guards;
mod limits;
mod night;
mod reviews;
mod work;

use serde_json::Value;

use crate::gate::{RULES, project_with};
use crate::harness::*;

/// It keeps its brief, and does what its task's own script says.
const AGENT: &str = r#"cd ~; brief=$(mktemp -p .); cat > $brief; name=$(sed -n 's/^# Task [0-9a-f]*: //p' $brief)
    n=$WORKIT_ATTEMPT; mv $brief briefs/$1$name.$n; echo $1$name >> starts; cd "$OLDPWD"
    . ~/scripts/$1$name"#;

/// A lead's clone, whose main requires `code` to be `ok`, and whose agent is that script.
pub fn crew(env: &TestEnv) -> Dir {
    crew_with(env, "")
}

fn crew_with(env: &TestEnv, script: &str) -> Dir {
    let lead = project_with(env, &format!("{RULES}\n{script}"));
    hire(env, &lead);
    lead
}

pub fn hire(env: &TestEnv, lead: &Dir) {
    env.root().script("home/agent", AGENT);
    lead.sh("mkdir ~/briefs ~/scripts; : > ~/starts; git config --global workit.run.agent sh
        git config --global workit.agent.sh.command ~/agent
        git config --global workit.agent.critic.command ~/agent
        git config --global workit.agent.critic.args review-");
}

/// Adds a task whose agent runs `script`, where `$n` is the attempt and `$name` the title.
pub fn plan(lead: &Dir, words: &str, script: &str) -> String {
    lead.write(&format!("../home/scripts/{}", words.split(' ').next().unwrap()), script);
    lead.id(&format!("add {words}"))
}

const WORK: &str = "echo $n > $name";

/// The titles of what has landed, is stuck and waits, each sorted, and then what stopped the run.
#[track_caller]
pub fn run(lead: &Dir, flags: &str) -> String {
    let output = lead.run(&format!("--json run {flags}"));
    eprintln!("{}", output.stderr);
    let answer = output.json();
    let [landed, stuck, waiting] = ["landed", "stuck", "waiting"].map(|key| titles(&answer[key]));
    assert_eq!(output.code, if stuck.is_empty() && waiting.is_empty() { 0 } else { 3 });
    [landed, stuck, waiting].join(" | ")
        + &answer["stopped_by"].as_str().map_or(String::new(), |it| format!(" ({it})"))
}

fn titles(tasks: &Value) -> String {
    Vec::from_iter(set(column(tasks, "title"))).join(" ")
}

pub fn brief(lead: &Dir, name: &str) -> String {
    lead.read(&format!("../home/briefs/{name}"))
}

pub fn starts(lead: &Dir) -> String {
    lead.sh("xargs < ~/starts; : > ~/starts")
}

/// Each item's reason, title and detail.
pub fn inbox(lead: &Dir) -> Vec<String> {
    let tell = |it: &Value| {
        let detail = it["detail"].as_str().unwrap_or_default();
        format!("{} {}: {detail}", text(&it["reason"]), text(&it["task"]["title"]))
    };
    items(&lead.json("inbox")["items"]).iter().map(tell).collect()
}

/// Those of tasks and reviewers.
fn worktrees(lead: &Dir) -> String {
    lead.sh("git worktree list --porcelain | sed -n 's/^worktree .*worktrees.//p' | grep -vx _land | sort | xargs")
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
