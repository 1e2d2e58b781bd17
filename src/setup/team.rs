//! The `.gitworkit` that a team starts from.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{SetupChange, SetupFile};
use crate::Result;
use crate::git::Config;
use crate::model::text;
use crate::store::{Store, TEAM_FILE};

/// What a project's files suggest.
#[derive(Default)]
struct Guess {
    /// Each name with its command.
    checks: Vec<(String, String)>,
    /// What a new worktree needs first.
    setup: Option<String>,
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Empty for a file that is not there.
    fn read(&self, name: &str) -> String {
        text::decode(&fs::read(self.0.join(name)).unwrap_or_default()).into_owned()
    }

    /// The command of the first of these files that is there.
    fn first(&self, choices: &[(&str, &'static str)]) -> Option<&'static str> {
        choices.iter().find(|(file, _)| self.has(file)).map(|(_, command)| *command)
    }

    fn python(&self) -> Option<&'static str> {
        let plain = "python3 -m pytest";
        let tools = [("uv.lock", "uv run pytest"), ("poetry.lock", "poetry run pytest")];
        let files =
            ["pyproject.toml", "setup.py", "pytest.ini", "tox.ini"].map(|file| (file, plain));
        self.first(&tools).or(self.first(&files))
    }

    fn recipe(&self) -> Option<&'static str> {
        let has_rule =
            |file: &str, rule: &str| self.read(file).lines().any(|line| line.starts_with(rule));
        let rules = [
            ("justfile", "test:", "just test"),
            ("Makefile", "test:", "make test"),
            ("Makefile", "check:", "make check"),
        ];
        rules.into_iter().find(|(file, rule, _)| has_rule(file, rule)).map(|(.., command)| command)
    }

    fn guess(&self) -> Guess {
        let managers = [
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun install --frozen-lockfile"),
            ("package-lock.json", "npm ci"),
        ];
        let install = self.first(&managers).unwrap_or("npm install --no-package-lock");
        let package: Value = serde_json::from_str(&self.read("package.json")).unwrap_or_default();
        let script = |name: &str| {
            // `npm init` writes a test that only fails.
            let text =
                package["scripts"][name].as_str().filter(|it| !it.contains("no test specified"));
            text.and(install.split(' ').next()).map(|manager| format!("{manager} run {name}"))
        };
        let tests = [
            (
                "rust",
                self.first(&[("Cargo.lock", "cargo test --locked"), ("Cargo.toml", "cargo test")]),
            ),
            ("go", self.first(&[("go.mod", "go test ./...")])),
            ("python", self.python()),
            (
                "ruby",
                self.first(&[
                    (".rspec", "bundle exec rspec"),
                    ("Rakefile", "bundle exec rake test"),
                ]),
            ),
            (
                "java",
                self.first(&[
                    ("gradlew", "./gradlew test"),
                    ("mvnw", "./mvnw test"),
                    ("pom.xml", "mvn test"),
                ]),
            ),
        ];
        let tests =
            tests.into_iter().filter_map(|(name, command)| Some((name, command?.to_owned())));
        let mut tests =
            Vec::from_iter(tests.chain(script("test").map(|command| ("node", command))));
        if tests.is_empty() {
            tests.extend(self.recipe().map(|command| ("", command.into())));
        }
        let is_alone = tests.len() == 1;
        let name = |language| if is_alone { "tests".into() } else { format!("tests-{language}") };
        let mut checks =
            Vec::from_iter(tests.into_iter().map(|(language, command)| (name(language), command)));
        checks.extend(
            ["lint", "typecheck"].into_iter().filter_map(|name| Some((name.into(), script(name)?))),
        );
        let uses_node =
            ["test", "lint", "typecheck"].into_iter().any(|name| script(name).is_some());
        Guess { checks, setup: uses_node.then(|| install.into()) }
    }
}

/// Adds what the file lacks at its end, and changes nothing that it has.
pub fn set_up(store: &Store, top: &Path) -> Result<SetupChange> {
    let file = SetupFile::open(store, top.join(TEAM_FILE))?;
    let old = Config::parse(TEAM_FILE, file.text().as_bytes())?;
    let lacks = |key| old.strings(key).is_empty();
    let has_checks = !old.names("workit", Some("check")).is_empty() || !lacks("workit.require");
    let Guess { checks, setup } = if has_checks { Guess::default() } else { Project(top).guess() };

    let mut gate = Vec::from_iter(checks.iter().map(|(name, _)| format!("require = {name}")));
    gate.extend(lacks("workit.strict").then(|| "strict = true".into()));
    let commands = checks.iter().map(|(name, command)| format!("{name} = {command}")).collect();
    let setup = Vec::from_iter(
        setup.filter(|_| lacks("workit.worktree.setup")).map(|it| format!("setup = {it}")),
    );
    let mut text = file.text().to_owned();
    for (header, lines) in
        [("workit", gate), ("workit \"check\"", commands), ("workit \"worktree\"", setup)]
    {
        if !lines.is_empty() {
            text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
            text += &format!("[{header}]\n\t{}\n", lines.join("\n\t"));
        }
    }

    let mut change = file.write(&text)?;
    let told =
        checks.iter().map(|(name, command)| format!("Every branch must pass {name}: `{command}`."));
    change.notes.extend(told);
    if !checks.is_empty() {
        change.notes.push("Those are guesses from the project's files, so look them over.".into());
    } else if !has_checks {
        change.notes.extend([
            "No test command could be guessed, so nothing is required yet. Name yours:".into(),
            format!("  git config -f {TEAM_FILE} workit.check.tests 'COMMAND'"),
            format!("  git config -f {TEAM_FILE} workit.require tests"),
        ]);
    }
    if change.changed {
        change.notes.extend([
            "The rules count once they are on main:".into(),
            format!(
                "  git add {TEAM_FILE} && git commit -m 'Set the rules for landing' && git push"
            ),
        ]);
    }
    Ok(change)
}
