//! Kiro's graph of tasks: a list of waves in JSON, each of which waits for the one before.

use std::collections::BTreeSet;

use serde_json::Value;

use super::super::Warn;
use super::Statement;
use super::names::Names;
use super::words::{Force, reference};

/// `json` is a block of code that begins at `line`, and has the word `"waves"`.
pub fn read(
    json: &str,
    line: usize,
    names: &Names,
    warn: Warn,
) -> (Vec<Statement>, BTreeSet<usize>) {
    let graph = serde_json::from_str::<Value>(json).unwrap_or_default();
    let waves = graph["waves"].as_array().into_iter().flatten();
    let waves = waves.map(|wave| wave.as_array().or(wave["tasks"].as_array()));
    let Some(waves) = waves.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()) else {
        warn(line, "these waves are not understood".into());
        return Default::default();
    };
    let (mut statements, mut listed, mut before) = (Vec::new(), BTreeSet::new(), Vec::new());
    for wave in waves {
        let mut waiters = Vec::new();
        for task in wave.iter().map(|it| it.get("id").unwrap_or(it)) {
            let name = task.as_str().map_or_else(|| task.to_string(), String::from);
            match reference(&name, &|_| true).and_then(|(it, _)| names.find(&it, None).ok()) {
                Some(found) => waiters.extend(found),
                None => {
                    warn(line, format!("a wave has {name:?}, which is no one task of the file"))
                }
            }
        }
        listed.extend(&waiters);
        if !waiters.is_empty() {
            let needs = std::mem::replace(&mut before, waiters.clone());
            statements.push(Statement { line, waiters, needs, force: Force::Plain });
        }
    }
    (statements, listed)
}
