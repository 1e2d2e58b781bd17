//! The scripts of `package.json`.

mod manager;
mod package;

use self::manager::Manager;
use self::package::{MANIFEST, Package};
use super::guess::Guess;
use super::project::{Folder, Project};
use super::shell;

pub fn guess(project: &Project, guess: &mut Guess) {
    let mut members = Vec::new();
    for folder in project.roots(&[MANIFEST]) {
        if members.contains(&folder.path) {
            continue;
        }
        let Some(workspace) = Workspace::read(folder) else {
            guess.gap(&folder, MANIFEST, "it is not valid JSON");
            continue;
        };
        members.extend(workspace.members.iter().map(|member| member.folder.path));
        let mut checks = vec![("tests", workspace.tests(guess))];
        for kind in ["lint", "typecheck"] {
            let script = workspace.root.choose(&[kind], guess);
            checks.push((kind, Vec::from_iter(script.map(|name| workspace.manager.run(name)))));
        }
        for (kind, runs) in checks.into_iter().filter(|(_, runs)| !runs.is_empty()) {
            let steps = workspace.prepare(guess).into_iter().chain(workspace.build(kind));
            guess.check(kind, &folder, "node", &Vec::from_iter(steps.chain(runs)).join(" && "));
        }
    }
}

/// Has the folder's packages installed, if it has any, for a check that is not one of its scripts.
pub fn prepare(folder: &Folder, guess: &mut Guess) -> Option<String> {
    Workspace::read(*folder).filter(Workspace::needs_packages)?.prepare(guess)
}

/// A package, with those that are installed along with it.
struct Workspace<'a> {
    root: Package<'a>,
    members: Vec<Package<'a>>,
    manager: Manager,
}

impl<'a> Workspace<'a> {
    fn read(folder: Folder<'a>) -> Option<Self> {
        let root = Package::read(folder)?;
        Some(Self { members: root.members(), manager: Manager::of(&root), root })
    }

    fn packages(&self) -> impl Iterator<Item = &Package<'a>> {
        [&self.root].into_iter().chain(&self.members)
    }

    fn needs_packages(&self) -> bool {
        !self.members.is_empty() || self.root.dependencies().next().is_some()
    }

    /// Adds the set-up, and returns what a check must do first in case that has not run.
    fn prepare(&self, guess: &mut Guess) -> Option<String> {
        let (folder, manager) = (&self.root.folder, &self.manager);
        let must_start_anew = self.packages().any(Package::changes_what_is_installed)
            || self.members.iter().any(|member| member.script("prepare").is_some());
        guess.set_up(folder, &manager.sync(must_start_anew, !self.members.is_empty()));
        manager.leaves(folder).iter().for_each(|pattern| guess.leaves(folder, pattern));
        self.packages().for_each(|package| guess.leaves(&package.folder, "node_modules/"));
        self.needs_packages().then(|| shell::unless_present(manager.marker(), &manager.install()))
    }

    /// Tests that import a package by its name get what was built last, so each check builds.
    fn build(&self, kind: &str) -> Option<String> {
        let script = if kind == "tests" { "test" } else { kind };
        let is_needed = self.packages().any(Package::is_entered_through_a_build);
        if kind == "lint" || !is_needed || self.root.reaches(script, "build") {
            None
        } else if self.root.script("build").is_some() {
            Some(self.manager.run("build"))
        } else {
            Some(self.manager.run_in_members("build"))
        }
    }

    fn tests(&self, guess: &mut Guess) -> Vec<String> {
        const NAMES: [&str; 3] = ["test", "test:ci", "test:run"];
        let own = self.root.choose(&NAMES, guess);
        let chosen = Vec::from_iter(self.members.iter().map(|it| (it, it.choose(&NAMES, guess))));
        // One command for all also finds the members that are added later.
        let are_alike = chosen.iter().all(|(member, name)| match name {
            Some(name) => *name == "test",
            None => !member.would_stop("test"),
        });
        let covers_members = own.is_some_and(|name| self.root.runs_in_members(name));
        let mut runs = Vec::from_iter(own.map(|name| self.manager.run(name)));
        if covers_members && !are_alike && own == Some("test") {
            runs.clear();
        } else if covers_members || chosen.iter().all(|(_, name)| name.is_none()) {
            return runs;
        }
        if are_alike && self.manager.can_run_in_members {
            runs.push(self.manager.run_in_members("test"));
        } else {
            runs.extend(chosen.iter().filter_map(|(it, name)| Some(self.run_in(it, (*name)?))));
        }
        runs
    }

    fn run_in(&self, member: &Package, script: &str) -> String {
        let path = self.root.folder.path_to(&member.folder).unwrap_or_default();
        format!("({})", shell::within(path, &self.manager.run(script)))
    }
}
