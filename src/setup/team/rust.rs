//! Cargo.

use super::guess::Guess;
use super::project::{Folder, Project, is_listed};

const MANIFEST: &str = "Cargo.toml";

pub fn guess(project: &Project, guess: &mut Guess) {
    let roots = project.roots(&[MANIFEST]);
    let workspaces = Vec::from_iter(roots.iter().filter(|it| it.toml(MANIFEST).has("workspace")));
    for root in &roots {
        // Cargo takes the nearest, which may be the crate's own.
        let around = |it: &&&Folder| it.path == root.path || it.path_to(root).is_some();
        let outer = workspaces.iter().rfind(around).and_then(|it| Some((it, it.path_to(root)?)));
        match outer {
            None => test(root, guess),
            // Often because it builds only for another machine.
            Some((workspace, path)) if leaves_out(workspace, path) => {
                guess.gap(root, MANIFEST, "its workspace excludes it");
            }
            Some(_) => {}
        }
    }
}

fn leaves_out(workspace: &Folder, path: &str) -> bool {
    let manifest = workspace.toml(MANIFEST);
    let excluded = manifest.strings("workspace.exclude");
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
    folders.any(|folder| is_listed(&excluded, folder))
        && !manifest.strings("workspace.members").contains(&path)
}

fn test(root: &Folder, guess: &mut Guess) {
    guess.leaves(root, "/target/");
    // Also for a lone crate, which may get members later.
    if root.has("Cargo.lock") {
        guess.test(root, "rust", "cargo test --workspace --locked");
    } else {
        guess.test(root, "rust", "cargo test --workspace");
        guess.leaves(root, "/Cargo.lock");
    }
}
