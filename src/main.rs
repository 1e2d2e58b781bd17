//! `git workit`. The front ends parse, call and render; every rule is in the library.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
