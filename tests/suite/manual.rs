//! The manual says what the binary does.

use crate::harness::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{name}")).unwrap()
}

#[test]
fn the_readme_and_the_guide_run_as_written() {
    let pages = page("README.md") + &page("docs/guide.md");
    let blocks = pages.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let script: Vec<_> = blocks
        .flat_map(str::lines)
        .filter(|line| !line.starts_with("cargo ") && !line.starts_with("examples/"))
        .collect();
    assert!(script.len() > 20);
    let (_, clone, _) = TestEnv::new().team();
    clone.with("TMPDIR", clone.path.with_file_name("home").display()).sh(&script.join("\n"));
}

#[test]
fn the_page_on_plans_runs_as_written() {
    let page = page("docs/plans.md");
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let output = TestEnv::new().repo("repo").sh(&blocks.collect::<String>());
    assert!(output.contains("May a title be empty?") && output.contains("Took back"), "{output}");
}

/// The commands that a page of help lists.
fn listed(help: &str) -> Vec<&str> {
    let is_list = |part: &&str| {
        !["Options:", "Arguments:", "Examples:", " "].iter().any(|it| part.starts_with(it))
    };
    let lines = help.split("\n\n").filter(is_list).flat_map(str::lines);
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).collect()
}

#[test]
fn the_help_has_every_command_with_examples_that_parse() {
    let env = TestEnv::new();
    let (dir, help) = (env.root(), env.root().run("help").ok());
    let script = dir.run("completions fish").ok();
    let offered = script.lines().filter(|line| line.contains("needs_command\" -f -a"));
    let offered =
        set(offered.filter_map(|line| line.split('"').nth(3)).filter(|name| *name != "help"));
    assert_eq!(set(listed(&help)), offered);
    assert_eq!(help.matches("$ git workit ").count(), offered.len() + 1);
    for name in offered {
        let help = dir.run(&format!("help {name}")).ok();
        let examples =
            Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  git workit ")));
        assert!(!examples.is_empty(), "{name}");
        for example in examples {
            // It gets as far as this folder only if its words are right.
            let said = dir.run(&format!("-C nowhere {example}")).stderr;
            assert!(said.contains("cannot enter nowhere"), "{example}: {said}");
        }
    }
}

/// Run with `WORKIT_TEST_UPDATE=1` to write the page anew.
#[cfg(all(feature = "mcp", feature = "board"))]
#[test]
fn the_command_reference_is_generated_from_the_code() {
    fn describe(dir: &Dir, command: &str, reference: &mut String) {
        let help = dir.run(&format!("{command} -h")).ok();
        *reference += &format!("\n## git workit{command}\n\n```text\n{help}\n```\n");
        for name in listed(&help) {
            describe(dir, &format!("{command} {name}"), reference);
        }
    }
    let mut reference = "# Commands\n\nGenerated from the binary's own help. [The guide](guide.md) has the JSON, the exit codes and the settings.\n".to_owned();
    describe(TestEnv::new().root(), "", &mut reference);
    if std::env::var_os("WORKIT_TEST_UPDATE").is_some() {
        std::fs::write(format!("{ROOT}/docs/commands.md"), &reference).unwrap();
    }
    assert_eq!(page("docs/commands.md"), reference);
}
