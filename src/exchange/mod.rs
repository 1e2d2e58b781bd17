//! Bringing work in from other tools, and taking everything out.

mod beads;
mod deadlocks;
pub mod events;
mod export;
mod git_bug;
mod github;
mod import;
mod lines;
mod markdown;
mod screening;
mod source;
pub mod standalone;
mod taskchef;
pub mod workit;

pub use export::export;
pub use import::{Import, ImportReport, Input, System, import};
pub use markdown::WhichPlan;
