//! Finding a Python project's tests, and the command that runs them all.

use super::manifest::Manifest;
use crate::setup::team::project::{Folder, is_aside, split};
use crate::setup::team::shell::quote;

pub struct Runner<'a> {
    pub first_test: &'a str,
    /// A test that the command would pass over.
    pub missed: Option<&'a str>,
    pub is_pytest: bool,
    import_path: &'static str,
    arguments: String,
}

impl<'a> Runner<'a> {
    /// `None` if it has no tests outside `inner`, the folders of other projects.
    pub fn find(manifest: &Manifest<'a>, inner: &[&str]) -> Option<Self> {
        let folder = &manifest.folder;
        let is_own = |file: &&str| !inner.iter().any(|path| file.starts_with(&format!("{path}/")));
        let tests = Vec::from_iter(folder.files().filter(is_own).filter(|it| is_test(folder, it)));
        let first_test = *tests.first()?;
        let wants_pytest =
            manifest.mentions_pytest() || tests.iter().any(|it| needs_pytest(folder, it));
        let is_django = folder.has("manage.py") && !wants_pytest;
        let plain = if is_django {
            Some("manage.py test".into())
        } else if wants_pytest || tests.iter().any(|it| !folder.read(it).contains("TestCase")) {
            None
        } else {
            discovery(folder, &tests)
        };
        let has_src = folder.files().any(|file| file.starts_with("src/") && file.ends_with(".py"));
        Some(Self {
            first_test,
            missed: tests.iter().copied().find(|it| is_django && !reaches(folder, "", it)),
            is_pytest: plain.is_none(),
            import_path: if has_src && !folder.has("src/__init__.py") { "src" } else { "" },
            arguments: plain.unwrap_or_else(|| pytest(manifest, &tests, inner)),
        })
    }

    /// It sets `PYTHONPATH` even to nothing, since the user's may name the main checkout.
    pub fn command(&self, python: &str) -> String {
        format!("PYTHONPATH={} {python} {}", self.import_path, self.arguments)
    }
}

pub fn has_tests_at_top(top: &Folder) -> bool {
    let is_near = |file: &&str| match file.split_once('/') {
        Some((folder, _)) => ["test", "tests"].contains(&folder),
        None => true,
    };
    top.files().filter(is_near).any(|file| is_test(top, file))
}

fn is_test(folder: &Folder, file: &str) -> bool {
    let (path, name) = split(file);
    let is_named =
        (name.starts_with("test") && name.ends_with(".py")) || name.ends_with("_test.py");
    // A class may inherit all its tests.
    let has_tests = |text: String| text.contains("def test") || text.contains("TestCase)");
    is_named && !is_aside(path) && has_tests(folder.read(file))
}

/// Whether the file has tests that unittest would pass over.
fn needs_pytest(folder: &Folder, file: &str) -> bool {
    let is_plain_class = |line: &str| {
        line.starts_with("class Test") && (!line.contains('(') || line.contains("(object)"))
    };
    let is_pytests = |line: &str| {
        ["def test", "async def test", "import pytest"].iter().any(|it| line.starts_with(it))
    };
    !split(file).1.starts_with("test")
        || folder.read(file).lines().any(|line| is_pytests(line) || is_plain_class(line))
}

/// Unittest looks only in packages, and before Python 3.12 it passes if it finds nothing.
fn reaches(folder: &Folder, start: &str, file: &str) -> bool {
    let mut path = split(file).0;
    while path != start && !path.is_empty() && folder.has(&format!("{path}/__init__.py")) {
        path = split(path).0;
    }
    path == start
}

fn discovery(folder: &Folder, tests: &[&str]) -> Option<String> {
    let mut starts = ["", "tests", "test", "src"].into_iter();
    match starts.find(|start| tests.iter().all(|file| reaches(folder, start, file)))? {
        "" => Some("-m unittest discover".into()),
        start => Some(format!("-m unittest discover -s {start}")),
    }
}

fn pytest(manifest: &Manifest, tests: &[&str], inner: &[&str]) -> String {
    let mut arguments = "-m pytest".to_owned();
    let is_found = |file: &&str| split(file).1.starts_with("test_") || file.ends_with("_test.py");
    let is_missed = |file: &&str| !is_found(file) && !manifest.mentions_pytest();
    if tests.iter().any(is_missed) || !tests.iter().any(is_found) && !manifest.names_test_files() {
        arguments += " -o \"python_files=test*.py *_test.py\"";
    }
    arguments.extend(inner.iter().map(|path| format!(" {}", quote(&format!("--ignore={path}")))));
    arguments
}
