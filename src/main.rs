//! `git workit`. The front ends parse, call and render; every rule is in the library.

#[cfg(feature = "board")]
mod board;
mod cli;
mod failure;
mod hook;
#[cfg(feature = "mcp")]
mod mcp;
mod render;

fn main() -> std::process::ExitCode {
    cli::main()
}
