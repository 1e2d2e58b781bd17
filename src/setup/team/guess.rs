//! What a project's files suggest.

use super::project::{Folder, Project};
use super::{go, java, node, python, recipe, ruby, rust, shell};
use crate::git::escape_glob;

/// The files of projects for which there is no guess.
const UNKNOWN: [&str; 10] = [
    "build.sbt",
    "build.zig",
    "CMakeLists.txt",
    "composer.json",
    "deno.json",
    "meson.build",
    "mix.exs",
    "MODULE.bazel",
    "Package.swift",
    "pubspec.yaml",
];
const TESTS: &str = "tests";

struct Check {
    /// `tests`, `lint` or `typecheck`.
    kind: &'static str,
    language: &'static str,
    folder: String,
    script: String,
}

#[derive(Default)]
pub struct Guess {
    checks: Vec<Check>,
    /// Each script with its folder.
    setups: Vec<(String, String)>,
    /// The lines that the top `.gitignore` lacks.
    pub unignored: Vec<String>,
    /// A sentence for each part of the project that no check covers.
    pub gaps: Vec<String>,
}

impl Guess {
    pub fn of(project: &Project) -> Self {
        let mut guess = Self::default();
        // Python and the recipes ask what the others have found.
        let languages =
            [rust::guess, go::guess, node::guess, ruby::guess, java::guess, python::guess];
        languages.iter().for_each(|language| language(project, &mut guess));
        let why = match recipe::guess(project, &mut guess) {
            true => "see whether the recipe runs its tests",
            false => "there is no guess for such a project",
        };
        for name in UNKNOWN {
            let roots = project.roots(&[name]);
            let is_outermost = |root: &&Folder| roots.iter().all(|it| it.path_to(root).is_none());
            roots.iter().filter(is_outermost).for_each(|root| guess.gap(root, name, why));
        }
        guess
    }

    pub fn test(&mut self, folder: &Folder, language: &'static str, script: &str) {
        self.check(TESTS, folder, language, script);
    }

    pub fn check(
        &mut self,
        kind: &'static str,
        folder: &Folder,
        language: &'static str,
        script: &str,
    ) {
        let script = shell::within(folder.path, script);
        self.checks.push(Check { kind, language, folder: folder.path.into(), script });
    }

    pub fn set_up(&mut self, folder: &Folder, script: &str) {
        let setup = (folder.path.into(), script.into());
        if !self.setups.contains(&setup) {
            self.setups.push(setup);
        }
    }

    /// Has git ignore what the commands make. `pattern` is as in a `.gitignore` in `folder`.
    pub fn leaves(&mut self, folder: &Folder, pattern: &str) {
        let example = pattern.trim_start_matches('/').replace('*', "x");
        let example = if example.ends_with('/') { example + "x" } else { example };
        let line = if pattern.starts_with('/') && !folder.path.is_empty() {
            format!("/{}{pattern}", escape_glob(folder.path.as_bytes()))
        } else {
            pattern.into()
        };
        if !folder.ignores(&example) && !self.unignored.contains(&line) {
            self.unignored.push(line);
        }
    }

    /// Says why nothing was guessed for `what`, which starts with the name of a file in `folder`.
    pub fn gap(&mut self, folder: &Folder, what: &str, why: &str) {
        let slash = if folder.path.is_empty() { "" } else { "/" };
        self.gaps.push(format!("Nothing was guessed for {}{slash}{what}: {why}.", folder.path));
    }

    pub fn has_tests(&self) -> bool {
        self.checks.iter().any(|check| check.kind == TESTS)
    }

    pub fn has_tests_in(&self, folder: &Folder) -> bool {
        self.checks.iter().any(|check| check.kind == TESTS && check.folder == folder.path)
    }

    /// Each name with its command.
    pub fn checks(&self) -> Vec<(String, String)> {
        let mut named = Vec::<(String, String)>::new();
        for check in &self.checks {
            let is_alone = self.checks.iter().filter(|it| it.kind == check.kind).count() == 1;
            let detail = match &*check.folder {
                _ if is_alone => "",
                "" => check.language,
                folder => folder,
            };
            // A key of git's config allows no more.
            let words = detail.split(|c: char| !c.is_ascii_alphanumeric());
            let words = [check.kind].into_iter().chain(words.filter(|word| !word.is_empty()));
            let stem = Vec::from_iter(words).join("-").to_lowercase();
            let (mut name, mut number) = (stem.clone(), 1);
            while named.iter().any(|(taken, _)| *taken == name) {
                number += 1;
                name = format!("{stem}-{number}");
            }
            named.push((name, shell::command(&check.script)));
        }
        named
    }

    pub fn setup(&self) -> Option<String> {
        let scripts = self.setups.iter().map(|(folder, script)| shell::within(folder, script));
        match self.setups.len() {
            0 => None,
            1 => Some(scripts.collect()),
            // Each in a shell of its own, so that its folder and variables end with it.
            _ => Some(Vec::from_iter(scripts.map(|script| format!("({script})"))).join(" && ")),
        }
    }
}
