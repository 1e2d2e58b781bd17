//! Bundler, RSpec and Rake.

use super::guess::Guess;
use super::project::{Folder, Project};

/// The first needs no network. `bundle check` would accept a lock file that is out of date.
const INSTALL: &str = "{ bundle install --local --quiet || bundle install; }";

pub fn guess(project: &Project, guess: &mut Guess) {
    for root in project.roots(&["Gemfile"]) {
        let runs = runs(&root);
        if runs.is_empty() {
            if has_file(&root, "test/", ".rb") || has_file(&root, "spec/", ".rb") {
                guess.gap(&root, "Gemfile", "no Rake task or RSpec runs its tests");
            }
            continue;
        }
        let install = if root.has("Gemfile.lock") {
            format!("export BUNDLE_FROZEN=true && {INSTALL}")
        } else {
            guess.leaves(&root, "/Gemfile.lock");
            INSTALL.into()
        };
        let runs = runs.iter().map(|run| format!(" && bundle exec {run}"));
        guess.test(&root, "ruby", &(install.clone() + &runs.collect::<String>()));
        guess.set_up(&root, &install);
    }
}

fn has_file(root: &Folder, folder: &str, ending: &str) -> bool {
    root.files().any(|file| file.starts_with(folder) && file.ends_with(ending))
}

fn runs(root: &Folder) -> Vec<&'static str> {
    let rakefile = root.read("Rakefile");
    let manifests = root.files().filter(|it| it.starts_with("Gemfile") || it.ends_with(".gemspec"));
    let has_rspec =
        root.has(".rspec") || manifests.map(|it| root.read(it)).any(|it| it.contains("rspec"));
    // RSpec passes when it finds nothing.
    let specs = if has_rspec && has_file(root, "spec/", "_spec.rb") {
        Some("rspec")
    } else {
        defines(&rakefile, "spec").then_some("rake spec")
    };
    let tests = if root.has("bin/rails") {
        has_file(root, "test/", "_test.rb").then_some("rails test")
    } else {
        defines(&rakefile, "test").then_some("rake test")
    };
    specs.into_iter().chain(tests).collect()
}

/// Rake takes a folder named `test` for a task that is done, and passes.
fn defines(rakefile: &str, task: &str) -> bool {
    rakefile.lines().filter_map(|line| line.split('#').next()).any(|line| {
        let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        match words[..] {
            ["task", name, ..] => name == task,
            [_, "TestTask", _] | [_, "TestTask", _, "do" | "t", ..] => task == "test",
            [_, "TestTask", _, name, ..] => name == task,
            _ => false,
        }
    })
}
