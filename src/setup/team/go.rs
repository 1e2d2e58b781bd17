//! Go's modules.

use super::guess::Guess;
use super::project::{Folder, Project};

/// One check for each module, since `./...` stops where another begins, even in a workspace.
pub fn guess<'a>(project: &'a Project, guess: &mut Guess) {
    let workspaces = project.top().folders_with(&["go.work"]);
    for module in project.roots(&["go.mod"]).iter().filter(|module| has_packages(module)) {
        let path_from = |outer: &Folder<'a>| match outer.path == module.path {
            true => Some("."),
            false => outer.path_to(module),
        };
        let workspace = workspaces.iter().rev().find_map(|it| Some((it, path_from(it)?)));
        let is_left_out = workspace.is_some_and(|(workspace, path)| !uses(workspace, path));
        let alone = if is_left_out { "GOWORK=off " } else { "" };
        // Go's cache of results misses what a test reads outside its module, or builds and runs.
        guess.test(module, "go", &format!("{alone}go test -count=1 ./..."));
    }
}

/// `go test` fails in a module with none, such as one that only pins tools.
fn has_packages(module: &Folder) -> bool {
    let modules = module.folders_with(&["go.mod"]);
    let inner = Vec::from_iter(modules.iter().filter_map(|it| module.path_to(it)));
    let is_own = |file: &str| !inner.iter().any(|path| file.starts_with(&format!("{path}/")));
    let is_built = |file| {
        let text = module.read(file);
        !text.lines().any(|line| ["//go:build tools", "//go:build ignore"].contains(&line.trim()))
    };
    module.files().any(|file| file.ends_with(".go") && is_own(file) && is_built(file))
}

fn uses(workspace: &Folder, path: &str) -> bool {
    let text = workspace.read("go.work");
    let lines = text.lines().filter_map(|line| line.split("//").next());
    let mut paths = lines.filter(|line| !line.contains("=>")).map(|line| {
        let line = line.trim().strip_prefix("use ").unwrap_or(line);
        line.trim_matches([' ', '\t', '"', '(', ')']).trim_end_matches('/').trim_start_matches("./")
    });
    paths.any(|used| used == path)
}
