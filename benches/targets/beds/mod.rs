//! The repositories that rows are timed on. Plain git builds them, from fixed seeds, so that
//! different builds of workit meet the same bytes.

pub mod code;
mod dice;
pub mod real;
pub mod store;
mod stream;

pub use dice::Dice;
