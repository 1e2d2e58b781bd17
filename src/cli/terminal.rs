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
    size_of(std::io::stdout())
}

pub fn size_of_stderr() -> Option<(usize, usize)> {
    size_of(std::io::stderr())
}

fn size_of(stream: impl std::os::fd::AsFd) -> Option<(usize, usize)> {
    let (width, height) = terminal_size::terminal_size_of(stream)?;
    Some((width.0.into(), height.0.into()))
}

/// From now on, Ctrl-C and its kin set the flag instead of ending the process.
pub fn catch_interrupts() -> Arc<AtomicBool> {
    catch_into(Arc::default())
}

/// The same, but a second Ctrl-C does end it.
pub fn catch_first_interrupt() -> Arc<AtomicBool> {
    let flag = Arc::<AtomicBool>::default();
    // The handlers run in this order.
    let _ = signal_hook::flag::register_conditional_default(SIGINT, flag.clone());
    catch_into(flag)
}

fn catch_into(flag: Arc<AtomicBool>) -> Arc<AtomicBool> {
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
