//! Bringing work in from other tools, and taking everything out.

pub mod events;
pub mod standalone;
