//! What one `package.json` says.

use serde_json::Value;
use yaml_rust2::parser::{Event, Parser};

use crate::setup::team::guess::Guess;
use crate::setup::team::project::{Folder, is_listed};

pub const MANIFEST: &str = "package.json";

pub struct Package<'a> {
    pub folder: Folder<'a>,
    json: Value,
}

impl<'a> Package<'a> {
    pub fn read(folder: Folder<'a>) -> Option<Self> {
        Some(Self { folder, json: serde_json::from_str(&folder.read(MANIFEST)).ok()? })
    }

    pub fn manager(&self) -> &str {
        self.json["packageManager"].as_str().unwrap_or_default()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.json["scripts"][name].as_str()
    }

    /// Each name with its version.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        let lists = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
        let entries = lists.into_iter().filter_map(|list| self.json[list].as_object()).flatten();
        entries.map(|(name, version)| (name.as_str(), version.as_str().unwrap_or_default()))
    }

    pub fn members(&self) -> Vec<Self> {
        let listed = &self.json["workspaces"];
        let listed = listed.as_array().or(listed["packages"].as_array()).into_iter().flatten();
        let patterns = match self.folder.has("pnpm-workspace.yaml") {
            true => pnpm_patterns(&self.folder.read("pnpm-workspace.yaml")),
            false => listed.filter_map(Value::as_str).map(String::from).collect(),
        };
        let is_member =
            |inner: &Folder| self.folder.path_to(inner).is_some_and(|it| is_listed(&patterns, it));
        let folders = self.folder.folders_with(&[MANIFEST]);
        folders.into_iter().filter(is_member).filter_map(Self::read).collect()
    }

    /// Whether `node_modules` depends on more than the lock file: on patches, on a schema that code
    /// is generated from, or on a folder that is copied there.
    pub fn changes_what_is_installed(&self) -> bool {
        let mut hooks =
            ["preinstall", "install", "postinstall"].iter().flat_map(|it| self.script(it));
        let is_harmless = |script: &str| {
            !script.contains(['&', ';'])
                && ["only-allow", "husky"].iter().any(|it| script.contains(it))
        };
        hooks.any(|script| !is_harmless(script))
            || self.dependencies().any(|(name, version)| {
                ["@prisma/client", "patch-package"].contains(&name) || version.starts_with("file:")
            })
    }

    /// Whether importing it gives a file that its `build` script makes.
    pub fn is_entered_through_a_build(&self) -> bool {
        let mut entries = vec![&self.json["main"], &self.json["exports"], &self.json["bin"]];
        while let Some(entry) = entries.pop() {
            match entry {
                Value::String(path) if self.folder.ignores(path.trim_start_matches("./")) => {
                    return self.script("build").is_some();
                }
                Value::Object(choices) => entries.extend(choices.values()),
                _ => {}
            }
        }
        false
    }

    /// The first of these scripts that can be a check. If the first that does anything cannot, and
    /// no other can either, it says why.
    pub fn choose(&self, names: &[&'static str], guess: &mut Guess) -> Option<&'static str> {
        let real = Vec::from_iter(names.iter().copied().filter(|name| self.does_work(name)));
        let chosen = real.iter().copied().find(|name| self.flaw(name).is_none());
        if let (None, Some(name)) = (chosen, real.first()) {
            let what = format!("{MANIFEST}'s script {name}");
            guess.gap(&self.folder, &what, self.flaw(name)?);
        }
        chosen
    }

    /// Whether a run of this script in all members could not pass because of this one.
    pub fn would_stop(&self, name: &str) -> bool {
        self.does_work(name) || self.commands(name).iter().any(|words| words[..] == ["exit", "1"])
    }

    /// `npm init` writes a test that only fails, and people replace it by one that only passes.
    fn does_work(&self, name: &str) -> bool {
        let mut programs = commands(self.script(name).unwrap_or_default()).map(|words| words[0]);
        programs.any(|program| !["echo", "exit", "true", ":"].contains(&program))
    }

    fn flaw(&self, name: &str) -> Option<&'static str> {
        let commands = self.commands(name);
        let any = |test: &dyn Fn(&[&str]) -> bool| commands.iter().any(|words| test(words));
        let ending = self.script(name)?.rsplit_once("||").map(|(_, last)| last.trim());
        if any(&watches) {
            Some("it watches for changes, and would never end")
        } else if any(&|it| has(it, &["--fix", "--write", "--apply", "--updateSnapshot"])) {
            Some("it changes files")
        } else if any(&|it| {
            has(it, &["affected", "--affected", "--onlyChanged", "--changed", "--since"])
        }) {
            Some("it runs only for what has changed")
        } else if ending.is_some_and(|last| ["true", ":", "exit 0"].contains(&last)) {
            Some("it cannot fail")
        } else {
            None
        }
    }

    pub fn runs_in_members(&self, name: &str) -> bool {
        self.commands(name).iter().any(|words| {
            let is_for_all =
                has(words, &["turbo", "lerna", "nx", "workspaces", "--workspaces", "-ws"])
                    || (has(words, &["pnpm"]) && has(words, &["-r", "--recursive"]));
            let is_narrowed = words.iter().any(|word| {
                ["--filter", "--scope", "--include", "--projects"]
                    .iter()
                    .any(|it| word.starts_with(it))
            });
            is_for_all && !is_narrowed && words.iter().any(|word| word.contains("test"))
        })
    }

    pub fn reaches(&self, name: &str, other: &str) -> bool {
        self.scripts_run_by(name).iter().any(|it| it == other)
    }

    /// The words of each command that the script runs, itself or through other scripts.
    fn commands(&self, name: &str) -> Vec<Vec<&str>> {
        let names = self.scripts_run_by(name);
        names.iter().filter_map(|name| self.script(name)).flat_map(commands).collect()
    }

    fn scripts_run_by(&self, name: &str) -> Vec<String> {
        let (mut found, mut waiting) = (Vec::new(), vec![name.to_owned()]);
        while let Some(name) = waiting.pop() {
            let Some(script) = self.script(&name).filter(|_| !found.contains(&name)) else {
                continue;
            };
            let runners = ["npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all"];
            let called = commands(script).filter(|words| has(words, &runners)).flatten();
            waiting.extend(called.map(String::from));
            waiting.extend([format!("pre{name}"), format!("post{name}")]);
            found.push(name);
        }
        found
    }
}

/// The words of each command in a script, roughly. None is empty.
fn commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let words = script.split(['&', '|', ';']).map(|it| Vec::from_iter(it.split_whitespace()));
    words.filter(|words| !words.is_empty())
}

fn has(words: &[&str], any_of: &[&str]) -> bool {
    words.iter().any(|word| any_of.contains(&word.strip_suffix("=true").unwrap_or(word)))
}

/// Whether it does so even with `CI` set.
fn watches(words: &[&str]) -> bool {
    let has_pair = |pair: [&str; 2]| words.windows(2).any(|it| it == pair);
    let is_turned_off =
        has(words, &["--watch=false", "--no-watch"]) || has_pair(["--watch", "false"]);
    let by_default = has_pair(["ng", "test"]) || has_pair(["vitest", "watch"]);
    let by_flag = has(words, &["--watch", "--watchAll", "nodemon"])
        || (has(words, &["-w"]) && has(words, &["mocha", "vitest", "ava", "tsc"]));
    (by_default || by_flag) && !is_turned_off
}

/// The list under the top key `packages`. Read as events, since aliases could fill the memory.
fn pnpm_patterns(yaml: &str) -> Vec<String> {
    let (mut parser, mut patterns) = (Parser::new_from_str(yaml), Vec::new());
    let (mut depth, mut key) = (0, String::new());
    while let Ok((event, _)) = parser.next_token() {
        match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(text, ..) if depth == 1 => key = text,
            Event::Scalar(text, ..) if depth == 2 && key == "packages" => patterns.push(text),
            _ => {}
        }
    }
    patterns
}
