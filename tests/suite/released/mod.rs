//! The released version beside this one. What worked with it must go on working.

mod api;
#[cfg(all(feature = "board", feature = "mcp"))]
mod commands;
mod storage;
