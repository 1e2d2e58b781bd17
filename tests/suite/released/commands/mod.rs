//! The commands, flags, JSON keys and exit codes of the manual of 0.2.0.

mod help;
mod scenario;
mod transcript;

use std::collections::BTreeSet;

use self::help::Help;
use self::transcript::{Style, Transcript};
use super::{record, recording};
use crate::harness::*;

const VERSION: &str = "0.2.0";

fn play(help: &Help, style: Style) -> Transcript<'_> {
    let mut transcript = Transcript::new(help, style);
    scenario::play(&mut transcript);
    transcript
}

#[test]
fn every_command_and_flag_answers_as_it_did() {
    let help = Help::read(&recording(VERSION, "usage.jsonl"));
    let mut runs = race(2, |n| play(&help, [Style::Script, Style::Person][n]));
    let unused = &(&help.uses() - &runs[0].uses) - &runs[1].uses;
    assert!(unused.is_empty(), "the scenario leaves out {unused:#?}");
    let broken = runs.remove(0).contradictions(&recording(VERSION, "answers.txt"));
    assert!(broken.is_empty(), "no longer true:\n{}", broken.join("\n"));
}

#[test]
#[ignore = "it records a release"]
fn record_commands() {
    let help = Help::of(TestEnv::new().root());
    let answers = play(&help, Style::Script).to_text();
    record("usage.jsonl", help.to_text());
    record("answers.txt", answers);
}

/// Each key of a list of keys, alone and with each type that holds something.
fn keys(list: &str) -> BTreeSet<String> {
    let (mut keys, mut object) = (BTreeSet::new(), "");
    for line in list.lines() {
        let Some((key, types)) = line.strip_prefix("    ").and_then(|it| it.split_once(": "))
        else {
            object = line;
            continue;
        };
        let types = types.split(" | ").filter(|it| !["null", "[]"].contains(it));
        keys.extend(types.chain([""]).map(|it| format!("{object}.{key} {it}")));
    }
    keys
}

/// `json_keys` holds the present list to what the binary answers.
#[test]
fn the_list_of_keys_has_lost_none() {
    let now = include_str!("../../snapshots/suite__json_keys__every_command_keeps_its_keys.snap");
    let then = keys(&recording(VERSION, "keys.txt"));
    assert!(then.contains("Task.title text"));
    assert_eq!(&then - &keys(now), set([""; 0]));
}

#[test]
fn the_manuals_examples_run_as_written() {
    for page in ["readme.sh", "guide.sh", "plans.sh"] {
        let (_, clone, _) = TestEnv::new().team();
        let home = clone.path.with_file_name("home");
        clone.with("TMPDIR", home.display()).sh(&recording(VERSION, page));
    }
}
