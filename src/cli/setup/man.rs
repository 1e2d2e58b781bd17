//! The manual page. Git turns `git workit --help` into `man git-workit`.

use std::fs;
use std::path::PathBuf;

use clap_mangen::Man;
use git_workit::SetupChange;

use crate::cli::{Failure, Result, help};

/// Only a page that we wrote has this.
const SIGNATURE: &str = "\n.SH COMMANDS\n.SS \"git workit ";

pub fn set_up(remove: bool) -> Result<SetupChange> {
    let mut change = SetupChange::default();
    change.path = path()?;
    let path = &change.path;
    let old = path.exists().then(|| fs::read(path)).transpose();
    let old = old.map_err(|error| Failure::file("read", path, &error))?;
    let is_ours = |page: &Vec<u8>| String::from_utf8_lossy(page).contains(SIGNATURE);
    if path.is_symlink() || !old.as_ref().is_none_or(is_ours) {
        let message = format!("{} was not written by `git workit setup`", path.display());
        return Err(Failure::invalid(message, "it was left alone; move it away yourself"));
    }
    let new = (!remove).then(|| page().into_bytes());
    change.changed = new != old;
    let written = match new {
        _ if !change.changed => Ok(()),
        None => fs::remove_file(path),
        Some(page) => {
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, page))
        }
    };
    written.map_err(|error| Failure::file("write", path, &error))?;
    Ok(change)
}

/// `man` looks in `../share/man` from each folder on the `PATH`, and so from the one we are in.
fn path() -> Result<PathBuf> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::file("find", "git-workit".as_ref(), &error))?;
    Ok(program.ancestors().nth(2).unwrap_or(&program).join("share/man/man1/git-workit.1"))
}

/// One page for all commands, since git asks for no other.
fn page() -> String {
    let mut command = help::command().disable_help_subcommand(true);
    command.build();
    let (top, mut page) = (Man::new(command.clone()), Vec::new());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&top, &mut page).expect("a write to memory cannot fail");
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
    for section in
        [Man::render_description_section, Man::render_options_section, Man::render_extra_section]
    {
        section(&man, &mut text).expect("a write to memory cannot fail");
    }
    *page += &format!(".SS \"{}\"\n", command.get_bin_name().unwrap_or(command.get_name()));
    page.extend(
        String::from_utf8_lossy(&text)
            .lines()
            .filter(|line| !line.starts_with(".SH"))
            .flat_map(|line| [line, "\n"]),
    );
}
