//! What a Python project declares, in any of the usual files.

use std::collections::BTreeSet;

use crate::setup::team::project::{Folder, Toml, is_aside, is_listed};

pub const PYPROJECT: &str = "pyproject.toml";
const TEST_NAMES: [&str; 3] = ["test", "tests", "testing"];
const PYTEST_SETTINGS: [&str; 4] = [PYPROJECT, "pytest.ini", "setup.cfg", "tox.ini"];

pub struct Manifest<'a> {
    pub folder: Folder<'a>,
    pub toml: Toml,
}

impl<'a> Manifest<'a> {
    pub fn read(folder: Folder<'a>) -> Self {
        Self { folder, toml: folder.toml(PYPROJECT) }
    }

    pub fn name(&self) -> Option<&str> {
        self.toml.string("project.name")
    }

    /// Not so where a `pyproject.toml` only holds the settings of tools.
    pub fn is_project(&self) -> bool {
        self.toml.has("project") || self.toml.has("tool.poetry") || self.is_package()
    }

    fn says_how_to_build(&self) -> bool {
        let has_metadata =
            self.toml.has("project") || self.folder.read("setup.cfg").contains("[metadata]");
        self.folder.read("setup.py").contains("setup(")
            || self.toml.has("tool.setuptools")
            || (self.toml.has("build-system") && has_metadata)
    }

    /// Whether pip should install the folder itself, if only for its dependencies.
    pub fn is_package(&self) -> bool {
        let has_needs = !self.toml.strings("project.dependencies").is_empty()
            || self.toml.has("project.optional-dependencies");
        let has_src = self.folder.files().any(|file| file.starts_with("src/"));
        self.says_how_to_build() || (self.toml.has("project") && (has_needs || has_src))
    }

    /// Left to find the code by itself, it refuses to choose between folders.
    pub fn confuses_setuptools(&self) -> bool {
        let sources = self.folder.files().filter(|file| file.ends_with(".py"));
        let mut folders = BTreeSet::from_iter(sources.filter_map(|it| Some(it.split_once('/')?.0)));
        let skipped = ["test", "tests", "scripts", "tools", "utils", "bin", "ci"];
        folders.retain(|folder| !is_aside(folder) && !skipped.contains(folder));
        let is_unclear = folders.len() > 1 && !folders.contains("src");
        is_unclear && self.is_package() && !self.says_how_to_build()
    }

    pub fn is_compiled(&self) -> bool {
        self.says_how_to_build() && self.folder.has_sources(&[".rs", ".c", ".cc", ".cpp", ".pyx"])
    }

    /// What installing and testing it make, besides Python's caches.
    pub fn leaves(&self) -> Vec<&'static str> {
        let backend = self.toml.string("build-system.build-backend").unwrap_or("setuptools");
        let measures = [PYPROJECT, "pytest.ini", "setup.cfg"].map(|file| self.folder.read(file));
        let patterns = [
            ("*.egg-info/", self.says_how_to_build() && backend.contains("setuptools")),
            ("*.so", self.is_compiled()),
            (".coverage", measures.iter().any(|text| text.contains("--cov"))),
        ];
        patterns.into_iter().filter(|(_, is_made)| *is_made).map(|(pattern, _)| pattern).collect()
    }

    pub fn has_member(&self, other: &Manifest) -> bool {
        self.folder.path_to(&other.folder).is_some_and(|path| {
            is_listed(&self.toml.strings("tool.uv.workspace.members"), path)
                && !is_listed(&self.toml.strings("tool.uv.workspace.exclude"), path)
        })
    }

    /// The other's name, if this one needs it.
    pub fn dependency_on<'b>(&self, other: &'b Manifest) -> Option<&'b str> {
        let needs = self.toml.strings("project.dependencies");
        other.name().filter(|name| needs.iter().any(|need| name_in(need) == name_in(name)))
    }

    pub fn mentions_pytest(&self) -> bool {
        let files = PYTEST_SETTINGS.into_iter().chain(["setup.py"]).chain(self.requirement_files());
        self.folder.has("pytest.ini")
            || self.folder.has("conftest.py")
            || files.map(|file| self.folder.read(file)).any(|text| text.contains("pytest"))
    }

    pub fn names_test_files(&self) -> bool {
        PYTEST_SETTINGS.iter().any(|file| self.folder.read(file).contains("python_files"))
    }

    /// Whether what uv or Poetry is told to install has pytest, or a plug-in that needs it.
    pub fn declares_pytest(&self) -> bool {
        let mut lists =
            ["project.dependencies", "dependency-groups.dev", "tool.uv.dev-dependencies"]
                .into_iter()
                .chain(["tool.poetry.dependencies", "tool.poetry.dev-dependencies"])
                .map(String::from)
                .chain(self.test_groups().into_iter().map(|it| format!("dependency-groups.{it}")))
                .chain(
                    self.test_extras()
                        .into_iter()
                        .map(|it| format!("project.optional-dependencies.{it}")),
                )
                .chain(
                    self.toml
                        .keys("tool.poetry.group")
                        .into_iter()
                        .map(|it| format!("tool.poetry.group.{it}.dependencies")),
                );
        lists.any(|key| self.lists_pytest(&key))
    }

    fn lists_pytest(&self, key: &str) -> bool {
        let mut names = self.toml.strings(key).into_iter().chain(self.toml.keys(key));
        names.any(|name| name.starts_with("pytest"))
    }

    /// Of the lists in a table, those named for tests, else `dev`, else the first with pytest.
    fn for_tests(&self, table: &str) -> Vec<String> {
        let names = self.toml.keys(table);
        let with_pytest = names.iter().find(|name| self.lists_pytest(&format!("{table}.{name}")));
        let mut chosen = named_for_tests(&names);
        if !chosen.iter().any(|name| self.lists_pytest(&format!("{table}.{name}"))) {
            chosen.extend(with_pytest.map(|name| name.to_string()));
        }
        chosen
    }

    pub fn test_groups(&self) -> Vec<String> {
        self.for_tests("dependency-groups")
    }

    pub fn test_extras(&self) -> Vec<String> {
        let mut extras = self.for_tests("project.optional-dependencies");
        extras.extend(self.for_tests("tool.poetry.extras"));
        let (settings, script) = (self.folder.read("setup.cfg"), self.folder.read("setup.py"));
        let script = script.split_once("extras_require").unwrap_or_default().1.replace('\'', "\"");
        let is_extra = |name: &&str| {
            !ini_value(&settings, "options.extras_require", name).is_empty()
                || script.contains(&format!("\"{name}\":"))
        };
        let older = TEST_NAMES.into_iter().chain(["dev"]).filter(is_extra);
        extras.extend(named_for_tests(&Vec::from_iter(older)));
        extras.extend(
            self.tox("extras").iter().flat_map(|it| it.split(',')).map(|it| it.trim().into()),
        );
        Vec::from_iter(BTreeSet::from_iter(extras))
    }

    /// Poetry installs its other groups unasked.
    pub fn optional_poetry_groups(&self) -> Vec<String> {
        let key = |name: &str, key: &str| format!("tool.poetry.group.{name}.{key}");
        let is_optional = |name: &&str| {
            self.toml.get(&key(name, "optional")).and_then(|it| it.as_bool()) == Some(true)
        };
        let is_for_tests = |name: &&str| {
            TEST_NAMES.contains(name) || self.lists_pytest(&key(name, "dependencies"))
        };
        let groups = self.toml.keys("tool.poetry.group").into_iter();
        groups.filter(is_optional).filter(is_for_tests).map(String::from).collect()
    }

    /// `requirements.txt`, and those for tests, else those for development.
    pub fn requirement_files(&self) -> Vec<&'a str> {
        let named = |purposes: &[&str]| {
            let files = self.folder.files().filter(|file| {
                let Some(stem) = file.strip_suffix(".txt") else { return false };
                match Vec::from_iter(stem.split(['-', '_', '/', '.']))[..] {
                    ["requirements"] => purposes.contains(&"base"),
                    ["requirements", it] | [it, "requirements"] => purposes.contains(&it),
                    _ => false,
                }
            });
            Vec::from_iter(files)
        };
        let for_tests = named(&TEST_NAMES);
        [named(&["base"]), if for_tests.is_empty() { named(&["dev"]) } else { for_tests }].concat()
    }

    /// What tox or Hatch would install for the tests, where no list that pip reads has it.
    pub fn test_requirements(&self) -> Vec<String> {
        let mut files = self.requirement_files().into_iter();
        if self.declares_pytest() || files.any(|file| self.folder.read(file).contains("pytest")) {
            return Vec::new();
        }
        let hatch = ["default.dependencies", "test.dependencies", "hatch-test.extra-dependencies"];
        let hatch =
            hatch.iter().flat_map(|key| self.toml.strings(&format!("tool.hatch.envs.{key}")));
        let all = self.tox("deps").into_iter().chain(hatch.map(String::from));
        all.filter(|it| !it.starts_with('-') && !it.contains(char::is_control)).collect()
    }

    /// The lines of a key for tox's default environment that hold under any condition.
    fn tox(&self, key: &str) -> Vec<String> {
        let mut lines = ini_value(&self.folder.read("tox.ini"), "testenv", key);
        lines.retain(|line| !line.contains([':', '{']));
        lines
    }
}

fn named_for_tests(names: &[&str]) -> Vec<String> {
    let named = |wanted: &[&str]| {
        Vec::from_iter(names.iter().filter(|it| wanted.contains(it)).map(|it| it.to_string()))
    };
    Some(named(&TEST_NAMES)).filter(|found| !found.is_empty()).unwrap_or_else(|| named(&["dev"]))
}

/// The package that a requirement names, spelt as pip compares it.
fn name_in(requirement: &str) -> String {
    let name = requirement.chars().take_while(|c| c.is_alphanumeric() || "-_.".contains(*c));
    name.collect::<String>().to_lowercase().replace(['_', '.'], "-")
}

/// The lines of a value, which goes on while they are indented.
fn ini_value(text: &str, section: &str, key: &str) -> Vec<String> {
    let header = format!("[{section}]");
    let lines = text.lines().skip_while(|line| line.trim() != header).skip(1);
    let lines = lines.filter_map(|line| line.split('#').next()).filter(|it| !it.trim().is_empty());
    let mut lines = lines.take_while(|line| !line.starts_with('['));
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='));
    let all = first.into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
    all.map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
}
