//! Writing shell commands that people will read.

fn is_plain(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,+@".contains(c))
}

/// In double quotes where it can be, since a check puts single ones around the whole script.
pub fn quote(word: &str) -> String {
    if is_plain(word) && !word.is_empty() {
        word.into()
    } else if word.contains(['"', '$', '`', '\\', '!']) {
        shell_words::quote(word).into()
    } else {
        format!("\"{word}\"")
    }
}

/// `script`, run in the folder at `path`, which is empty for the top.
pub fn within(path: &str, script: &str) -> String {
    // Without `./`, CDPATH could lead into another checkout.
    match path {
        "" => script.into(),
        _ => format!("cd {} && {script}", quote(&format!("./{path}"))),
    }
}

/// Installs only in a checkout where no set-up has run. Without it, a check there would fail, or
/// find the packages of a checkout that lies around it.
pub fn unless_present(path: &str, install: &str) -> String {
    format!("if [ ! -e {path} ]; then {install}; fi")
}

/// `script` as a command that needs no shell.
pub fn command(script: &str) -> String {
    let first = script.split(' ').next().unwrap_or_default();
    match script.split(' ').all(is_plain) {
        true if first.contains('=') => format!("env {script}"),
        true => script.into(),
        false => format!("sh -c {}", shell_words::quote(script)),
    }
}
