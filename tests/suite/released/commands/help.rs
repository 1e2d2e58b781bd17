//! The commands and flags that a binary's help offers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::harness::*;

/// Every command takes these, so only the program's own page has them.
const GLOBAL: [&str; 5] = ["--brief", "--json", "-C", "-h", "--help"];

/// Each command by its words, such as `dep add`. The program itself has none.
pub struct Help(pub BTreeMap<String, Page>);

#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    #[serde(skip)]
    subcommands: Vec<String>,
    /// Every spelling of every flag.
    pub flags: BTreeSet<String>,
    /// The short spelling of each long flag that has one.
    pub shorts: BTreeMap<String, String>,
    /// The values of the flags and arguments that take only certain words.
    pub choices: BTreeSet<String>,
}

impl Help {
    pub fn of(dir: &Dir) -> Self {
        let (mut pages, mut pending) = (BTreeMap::new(), vec![String::new()]);
        while let Some(command) = pending.pop() {
            let mut page = Page::parse(&dir.run(&format!("{command} -h")).ok());
            if !command.is_empty() {
                page.flags.retain(|flag| !GLOBAL.contains(&flag.as_str()));
                page.shorts.remove("--help");
            }
            pending.extend(page.subcommands.iter().map(|name| join(&command, name)));
            pages.insert(command, page);
        }
        Self(pages)
    }

    pub fn read(text: &str) -> Self {
        Self(text.lines().map(|line| serde_json::from_str::<(_, _)>(line).unwrap()).collect())
    }

    pub fn to_text(&self) -> String {
        self.0.iter().map(|page| serde_json::to_string(&page).unwrap() + "\n").collect()
    }

    /// The command that a line runs.
    pub fn command_in(&self, words: &[String]) -> String {
        let mut prefixes = (0..=words.len()).rev().map(|count| words[..count].join(" "));
        prefixes.find(|prefix| self.0.contains_key(prefix)).unwrap()
    }

    /// Each command, alone and with each of its flags and choices.
    pub fn uses(&self) -> BTreeSet<String> {
        let mut uses = set(self.0.keys());
        for (command, page) in &self.0 {
            uses.extend(page.flags.iter().chain(&page.choices).map(|word| join(command, word)));
        }
        uses
    }
}

pub fn join(command: &str, word: &str) -> String {
    format!("{command} {word}").trim().into()
}

impl Page {
    fn parse(text: &str) -> Self {
        let mut page = Self::default();
        let mut heading = "";
        for line in text.lines() {
            let indent = line.len() - line.trim_start().len();
            match indent {
                0 => heading = line,
                // A line that is indented further continues a description.
                2..=6 if line.trim_start().starts_with('-') => page.add_flag(line),
                2 if heading == "Examples:" => {}
                2 if heading.ends_with(':') && !line.trim_start().starts_with(['<', '[']) => {
                    let name = line.split_whitespace().next().filter(|&name| name != "help");
                    page.subcommands.extend(name.map(String::from));
                }
                _ => {}
            }
        }
        let unwrapped = Vec::from_iter(text.split_whitespace()).join(" ");
        for rest in unwrapped.split("[possible values: ").skip(1) {
            page.choices.extend(rest.split(']').next().unwrap().split(", ").map(String::from));
        }
        page
    }

    fn add_flag(&mut self, line: &str) {
        let words = line.split_whitespace().take_while(|word| word.starts_with('-'));
        let spellings: Vec<String> = words.map(|word| word.trim_end_matches(',').into()).collect();
        if let [short, long] = &spellings[..] {
            self.shorts.insert(long.clone(), short.clone());
        }
        self.flags.extend(spellings);
    }
}
