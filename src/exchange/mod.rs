//! Bringing work in from other tools, and taking everything out.

mod beads;
pub mod events;
mod export;
mod import;
mod lines;
mod source;
pub mod standalone;
mod taskchef;
pub mod workit;

pub use export::export;
pub use import::{Import, ImportReport, Input, System, import};
