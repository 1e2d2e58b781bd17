//! Specs as teams keep them: their layouts, the text of their changes, and drift by symbol.

mod ahead;
mod layouts;
mod patches;
#[cfg(feature = "symbols")]
mod symbols;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::gate::{commit, row};
use crate::harness::*;
use crate::looks::seen;

fn claiming(code: &str) -> String {
    format!("---\ncode: {code}\n---\n")
}

/// Each spec that claims code, as `<node> <commits>`.
fn counts(dir: &Dir) -> Vec<String> {
    let count = |spec: &Value| format!("{} {}", text(&spec["node"]), spec["commits"]);
    items(&dir.json("drift")["specs"]).iter().map(count).collect()
}

fn confirm(dir: &Dir, node: &str) {
    dir.git(&format!("commit -q --allow-empty -m Confirm -m 'Spec-OK: {node}'"));
}
