//! A program that uses the whole released Rust API. It must go on compiling as it is written.

mod fields;
mod functions;
mod program;
mod traits;
