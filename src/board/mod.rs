//! The tasks and branches as a page: served on loopback, or written as one file.

mod acts;
mod address;
mod graph;
mod lists;
mod overview;
mod pages;
mod plan;
mod server;
mod token;
mod view;
mod watch;

pub use pages::file;
pub use server::{Access, serve};
