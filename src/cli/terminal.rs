//! The terminal, its signals, and the programs that take it over: all that the command line asks
//! of the system, and so all that a port has to look at here.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Whether someone could answer a prompt.
pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Columns and rows, if standard output is a terminal.
pub fn size() -> Option<(usize, usize)> {
    let (width, height) = terminal_size::terminal_size_of(std::io::stdout())?;
    Some((width.0.into(), height.0.into()))
}

/// From now on, Ctrl-C and its kin set the flag instead of ending the process.
pub fn catch_interrupts() -> Arc<AtomicBool> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if let Err(error) = signal_hook::flag::register(signal, flag.clone()) {
            tracing::debug!(%error, signal, "catching a signal");
        }
    }
    flag
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh"]);
    command
}

/// Says whether the pager took the text.
pub fn page(pager: &str, text: &str) -> bool {
    let mut command = shell(pager);
    // The defaults that git gives these two.
    for (name, value) in [("LESS", "FRX"), ("LV", "-c")]
        .into_iter()
        .filter(|(name, _)| std::env::var_os(name).is_none())
    {
        command.env(name, value);
    }
    let Ok(mut child) = command.stdin(Stdio::piped()).spawn() else { return false };
    // Ctrl-C is the pager's to handle, and it must not outlive us.
    catch_interrupts();
    if let Some(Err(error)) = child.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes())) {
        tracing::debug!(%error, "the pager did not read everything");
    }
    child.wait().is_ok_and(|status| !matches!(status.code(), Some(126 | 127)))
}

/// Says whether the editor ended well.
pub fn edit(editor: &str, file: &Path) -> bool {
    let mut command = shell(&format!("{editor} \"$@\""));
    command.arg(file).stdout(std::io::stderr()).status().is_ok_and(|status| status.success())
}
