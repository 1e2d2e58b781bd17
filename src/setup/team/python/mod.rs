//! Python. Each checkout gets an environment of its own, since a shared one imports the code of
//! whichever checkout was installed in it.

mod manifest;
mod runner;

use self::manifest::{Manifest, PYPROJECT};
use self::runner::Runner;
use super::guess::Guess;
use super::project::{Folder, Project};
use super::shell::{self, quote};

const PACKAGES: [&str; 2] = [PYPROJECT, "setup.py"];
const SETTINGS: [&str; 6] =
    ["requirements.txt", "Pipfile", "setup.cfg", "pytest.ini", "tox.ini", "manage.py"];
/// The files of tools that pip cannot stand in for.
const OTHER_TOOLS: [&str; 4] = ["Pipfile", "pdm.lock", "pixi.lock", "environment.yml"];

pub fn guess(project: &Project, guess: &mut Guess) {
    let all = Vec::from_iter(roots(project).into_iter().map(Manifest::read));
    for manifest in &all {
        let folder = &manifest.folder;
        let inner = Vec::from_iter(all.iter().filter_map(|it| folder.path_to(&it.folder)));
        let Some(runner) = Runner::find(manifest, &inner) else { continue };
        if let Some(file) = runner.missed {
            guess.gap(folder, file, "Django would not find it, for lack of an __init__.py");
            continue;
        }
        match tool(manifest, &all, guess) {
            Err(why) => {
                guess.gap(folder, runner.first_test, &why);
                continue;
            }
            Ok(Tool::Uv(workspace)) => uv(manifest, &workspace, &runner, guess),
            Ok(Tool::Poetry) => in_venv(manifest, poetry(manifest, &runner, guess), &runner, guess),
            Ok(Tool::Pip) => match pip(manifest, &runner) {
                Some(install) => {
                    if manifest.is_package() && !manifest.toml.has("build-system") {
                        guess.leaves(folder, "*.egg-info/");
                    }
                    in_venv(manifest, install, &runner, guess);
                }
                None => guess.test(folder, "python", &runner.command("python3")),
            },
        }
        if !folder.ignores("__pycache__/x.pyc") {
            guess.leaves(folder, "__pycache__/");
        }
        manifest.leaves().iter().for_each(|pattern| guess.leaves(folder, pattern));
    }
}

/// Each package, and each other folder with Python's settings or tests that lies in none of these.
fn roots<'a>(project: &'a Project) -> Vec<Folder<'a>> {
    let top = project.top();
    let mut roots = Vec::from_iter(runner::has_tests_at_top(&top).then_some(top));
    for folder in project.roots(&[&PACKAGES[..], &SETTINGS].concat()) {
        let is_inside = roots.iter().any(|root| root.path_to(&folder).is_some());
        let is_new = roots.iter().all(|root| root.path != folder.path);
        if is_new && (!is_inside || Manifest::read(folder).is_project()) {
            roots.push(folder);
        }
    }
    roots
}

enum Tool<'a> {
    /// With the root of its workspace first, then the members.
    Uv(Vec<&'a Manifest<'a>>),
    Poetry,
    Pip,
}

/// Or why there is no sound guess.
fn tool<'a>(own: &'a Manifest, all: &'a [Manifest], guess: &Guess) -> Result<Tool<'a>, String> {
    let folder = &own.folder;
    let root = all.iter().find(|root| root.has_member(own)).unwrap_or(own);
    let names_uv = ["tool.uv.workspace", "tool.uv.sources"].iter().any(|key| root.toml.has(key));
    let is_declared = PACKAGES.iter().chain(&SETTINGS).any(|name| folder.has(name));
    if !own.toml.is_valid() {
        Err(format!("its {PYPROJECT} is not valid TOML"))
    } else if root.folder.has("uv.lock") || names_uv {
        let members = all.iter().filter(|member| root.has_member(member));
        Ok(Tool::Uv([root].into_iter().chain(members).collect()))
    } else if folder.has("poetry.lock") || own.toml.has("tool.poetry") {
        Ok(Tool::Poetry)
    } else if let Some(file) = OTHER_TOOLS.iter().find(|file| folder.has(file)) {
        Err(format!("there is no guess for a project with {file}"))
    } else if let Some(name) = all.iter().find_map(|other| own.dependency_on(other)) {
        Err(format!("pip would install a release of {name}, not the one in this checkout"))
    } else if !is_declared && guess.has_tests_in(folder) {
        Err("no file says what it needs".into())
    } else if own.confuses_setuptools() {
        Err(format!("its {PYPROJECT} does not say which folders to install"))
    } else {
        Ok(Tool::Pip)
    }
}

fn options(flag: &str, values: &[impl AsRef<str>]) -> String {
    values.iter().map(|value| format!(" {flag} {}", quote(value.as_ref()))).collect()
}

/// `uv run` makes the environment by itself, and passes over one that is activated.
fn uv(own: &Manifest, workspace: &[&Manifest], runner: &Runner, guess: &mut Guess) {
    let root = workspace.first().unwrap_or(&own);
    let mut flags = String::new();
    if root.folder.has("uv.lock") {
        flags += " --locked";
    } else {
        guess.leaves(&root.folder, "/uv.lock");
    }
    if root.toml.has("tool.uv.workspace") {
        flags += " --all-packages";
    }
    let (mut groups, mut extras, mut compiled) = (Vec::new(), Vec::new(), Vec::new());
    for manifest in workspace {
        groups.extend(manifest.test_groups());
        extras.extend(manifest.test_extras());
        compiled.extend(manifest.name().filter(|_| manifest.is_compiled()));
    }
    for (flag, mut names) in [("--group", groups), ("--extra", extras)] {
        names.sort();
        names.dedup();
        flags += &options(flag, &names);
    }
    guess.set_up(&root.folder, &format!("uv sync{flags}"));
    flags += &options("--reinstall-package", &compiled);
    if runner.is_pytest && !workspace.iter().any(|manifest| manifest.declares_pytest()) {
        flags += " --with pytest";
    }
    // A bare `pytest` that the project lacks would be taken from the PATH.
    guess.test(&own.folder, "python", &runner.command(&format!("uv run{flags} python")));
}

fn poetry(manifest: &Manifest, runner: &Runner, guess: &mut Guess) -> String {
    if !manifest.folder.has("poetry.lock") {
        guess.leaves(&manifest.folder, "/poetry.lock");
    }
    // Poetry would install into the environment that is activated, for every checkout that uses it.
    let mut install = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true \
        POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
        .to_owned();
    install += &options("--with", &manifest.optional_poetry_groups());
    install += &options("--extras", &manifest.test_extras());
    if runner.is_pytest && !manifest.declares_pytest() {
        install += " && .venv/bin/python -m pip install -q pytest";
    }
    install
}

/// `None` if there is nothing to install.
fn pip(manifest: &Manifest, runner: &Runner) -> Option<String> {
    let (extras, groups) = (manifest.test_extras(), manifest.test_groups());
    let mut wanted = options("-r", &manifest.requirement_files()) + &options("--group", &groups);
    if manifest.is_package() {
        let extras = if extras.is_empty() { "".into() } else { format!("[{}]", extras.join(",")) };
        wanted += &options("-e", &[format!(".{extras}")]);
    }
    let mut named = manifest.test_requirements();
    if runner.is_pytest && !named.iter().any(|it| it == "pytest") {
        named.push("pytest".into());
    }
    wanted.extend(named.iter().map(|requirement| format!(" {}", quote(requirement))));
    let mut steps = vec!["python3 -m venv .venv".to_owned()];
    if !manifest.folder.ignores(".venv/x") {
        steps.push("echo \"*\" >.venv/.gitignore".into());
    }
    // Older ones know no groups.
    let upgrade = (!groups.is_empty()).then_some(" \"pip>=25.1\"");
    let installs = upgrade.into_iter().chain([&*wanted]);
    steps.extend(installs.map(|it| format!(".venv/bin/python -m pip install -q{it}")));
    (!wanted.is_empty()).then(|| steps.join(" && "))
}

fn in_venv(manifest: &Manifest, install: String, runner: &Runner, guess: &mut Guess) {
    guess.set_up(&manifest.folder, &install);
    // An extension is compiled only when it is installed.
    let first =
        if manifest.is_compiled() { install } else { shell::unless_present(".venv", &install) };
    let script = format!("{first} && . .venv/bin/activate && {}", runner.command("python"));
    guess.test(&manifest.folder, "python", &script);
}
