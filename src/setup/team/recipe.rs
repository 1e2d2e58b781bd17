//! Make and Just, for what no language's own tool tests.

use super::guess::Guess;
use super::node;
use super::project::{Folder, Project};

const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
/// In the order that Make looks for them.
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// Returns whether it added a check.
pub fn guess(project: &Project, guess: &mut Guess) -> bool {
    let top = project.top();
    let compiles = top.has_sources(&[".c", ".cc", ".cpp", ".cxx"]);
    if guess.has_tests_in(&top) || (guess.has_tests() && !compiles) {
        return false;
    }
    let Some((file, command)) = just(&top).or_else(|| make(&top)) else { return false };
    let is_python = ["pyproject.toml", "setup.py"].iter().any(|name| top.has(name));
    if is_python && top.has_sources(&[".py"]) && !compiles {
        guess.gap(&top, file, "its Python could import the code of another checkout");
        return false;
    }
    if compiles && top.read(".gitignore").trim().is_empty() {
        guess.gap(&top, file, "no .gitignore lists what it builds. Write one, and run this again");
        return false;
    }
    let steps = Vec::from_iter(node::prepare(&top, guess).into_iter().chain([command]));
    guess.test(&top, "recipe", &steps.join(" && "));
    true
}

fn just(top: &Folder) -> Option<(&'static str, String)> {
    let file = JUSTFILES.into_iter().find(|file| top.has(file))?;
    let is_test = |line: &str| {
        let Some((head, rest)) = line.trim_start_matches('@').split_once(':') else { return false };
        let mut words = head.split(' ').filter(|word| !word.is_empty());
        let is_optional = |parameter: &str| parameter.starts_with('*') || parameter.contains('=');
        let is_recipe = !line.starts_with(' ') && !rest.starts_with('=');
        is_recipe && words.next() == Some("test") && words.all(is_optional)
    };
    top.read(file).lines().any(is_test).then(|| (file, "just test".into()))
}

fn make(top: &Folder) -> Option<(&'static str, String)> {
    let file = MAKEFILES.into_iter().find(|file| top.has(file))?;
    let text = top.read(file).replace("\\\n", " ");
    let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
    let has_work = |target: &&str| {
        lines.iter().enumerate().any(|(at, line)| {
            let has_recipe = lines.get(at + 1).is_some_and(|next| next.starts_with('\t'));
            prerequisites(line, target).is_some_and(|list| has_recipe || !list.is_empty())
        })
    };
    let target = ["test", "check"].into_iter().find(has_work)?;
    let mut phony = lines.iter().filter_map(|line| prerequisites(line, ".PHONY")).flatten();
    // Make would find a folder named `test` up to date, and pass.
    let is_a_path = top.files().any(|file| file.split('/').next() == Some(target));
    let always = if is_a_path && !phony.any(|name| name == target) { "-B " } else { "" };
    Some((file, format!("make {always}{target}")))
}

/// `None` unless the line is a rule for `target`.
fn prerequisites<'a>(line: &'a str, target: &str) -> Option<Vec<&'a str>> {
    let (targets, rest) = line.split('#').next()?.split_once(':')?;
    let assigns = targets.contains('=') || rest.split(';').next()?.contains('=');
    let is_rule = !line.starts_with('\t') && !assigns;
    let names_it = targets.split_whitespace().any(|name| name == target);
    (is_rule && names_it).then(|| rest.trim_start_matches(':').split_whitespace().collect())
}
