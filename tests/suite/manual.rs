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
    let script: Vec<_> =
        blocks.flat_map(str::lines).filter(|line| !line.starts_with("cargo ")).collect();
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

/// Run with `WORKIT_TEST_UPDATE=1` to write the page anew.
#[cfg(all(feature = "mcp", feature = "board"))]
#[test]
fn the_command_reference_is_generated_from_the_code() {
    fn describe(dir: &Dir, command: &str, reference: &mut String) {
        let help = dir.run(&format!("{command} -h")).ok();
        *reference += &format!("\n## git workit{command}\n\n```text\n{help}\n```\n");
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        names
            .filter(|name| !["", "help"].contains(name))
            .for_each(|name| describe(dir, &format!("{command} {name}"), reference));
    }
    let mut reference = "# Commands\n\nGenerated from the binary's own help. [The guide](guide.md) has the JSON, the exit codes and the settings.\n".to_owned();
    describe(TestEnv::new().root(), "", &mut reference);
    if std::env::var_os("WORKIT_TEST_UPDATE").is_some() {
        std::fs::write(format!("{ROOT}/docs/commands.md"), &reference).unwrap();
    }
    assert_eq!(page("docs/commands.md"), reference);
}
