//! The manual page. Git turns `git workit --help` into `man git-workit`.

use std::path::PathBuf;

use clap::CommandFactory as _;
use clap_mangen::Man;

use crate::cli::{Cli, Failure, Result};

/// `man` looks in `../share/man` from each folder on the `PATH`, and so from the one we are in.
pub fn path() -> Result<PathBuf> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::file("find", "git-workit".as_ref(), &error))?;
    Ok(program.ancestors().nth(2).unwrap_or(&program).join("share/man/man1/git-workit.1"))
}

/// One page for all commands, since git asks for no other.
pub fn page() -> String {
    let mut command = <Cli>::command().disable_help_subcommand(true);
    command.build();
    let (top, mut page) = (Man::new(command.clone()), Vec::new());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        let _ = section(&top, &mut page);
    }
    let mut page = String::from_utf8_lossy(&page).into_owned() + ".SH COMMANDS\n";
    command.get_subcommands().for_each(|command| describe(command, &mut page));
    page
}

fn describe(command: &clap::Command, page: &mut String) {
    if command.has_subcommands() {
        return command.get_subcommands().for_each(|command| describe(command, page));
    }
    let (man, mut text) = (Man::new(command.clone()), Vec::new());
    for section in [Man::render_description_section, Man::render_options_section] {
        let _ = section(&man, &mut text);
    }
    *page += &format!(".SS \"{}\"\n", command.get_bin_name().unwrap_or(command.get_name()));
    page.extend(
        String::from_utf8_lossy(&text)
            .lines()
            .filter(|line| !line.starts_with(".SH"))
            .flat_map(|line| [line, "\n"]),
    );
}
