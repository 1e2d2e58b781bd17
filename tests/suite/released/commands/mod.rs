//! One scenario, played by both versions: every released command, flag, key and exit code.

mod help;
mod scenario;
mod transcript;

use self::help::Help;
use self::transcript::{Style, Transcript};
use crate::harness::*;

#[test]
fn the_help_still_offers_all_that_it_did() {
    let new = TestEnv::new().root().clone();
    let Some(old) = new.released() else { return };
    let (old, new) = (Help::of(&old), Help::of(&new));
    let samples = set(["dep rm --expect", "list -a", "turn finish needs_input", "setup man", "-C"]);
    assert!(samples.is_subset(&old.uses()), "the help was misread");
    assert_eq!(&old.uses() - &new.uses(), set([""; 0]));
    assert_eq!(&old.abbreviations() - &new.abbreviations(), set([""; 0]));
}

#[test]
fn every_command_and_flag_answers_as_it_did() {
    let Some(old) = TestEnv::new().root().released() else { return };
    let help = Help::of(&old);
    let mut unused = help.uses();
    for style in [Style::Script, Style::Person] {
        let [old, new] = [Dir::released, |dir: &Dir| Some(dir.clone())].map(|version| {
            let mut transcript = Transcript::new(&help, style);
            scenario::play(&mut transcript, &|dir| version(&dir).unwrap());
            transcript
        });
        let mut changes = String::new();
        for (old, new) in old.steps.iter().zip(&new.steps) {
            for fact in old.facts.difference(&new.facts) {
                changes += &format!("`{}`: no longer true that {fact}\n", new.line);
            }
        }
        assert!(changes.is_empty(), "{changes}");
        unused = &unused - &new.uses;
    }
    assert!(unused.is_empty(), "the scenario leaves out {unused:#?}");
}
