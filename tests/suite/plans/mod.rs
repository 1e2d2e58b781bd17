//! Planning, and knowing what happened.

mod fields;
mod github;
mod headings;
mod history;
mod markdown;
mod switching;
mod undo;
mod why;

use serde_json::{Value, json};

use crate::harness::*;

/// Each row of a tree as its title, indented by its depth, with a tick if it is closed.
fn outline(repo: &Dir, flags: &str) -> Vec<String> {
    let row = |task: &Value| {
        let tick = if task["status"] == "closed" { " ✓" } else { "" };
        format!(
            "{}{}{tick}",
            " ".repeat(task["depth"].as_u64().unwrap() as usize),
            text(&task["title"])
        )
    };
    items(&repo.json(&format!("list --tree --limit 0 {flags}"))["tasks"]).iter().map(row).collect()
}
