//! The real binary on real repositories, with real git as the oracle.

mod agents;
mod api;
mod basics;
mod binding;
#[cfg(feature = "board")]
mod board;
mod cache;
mod caseless;
mod convergence;
mod crash;
mod deltas;
mod doctor;
mod drift;
mod evidence;
mod format;
mod gate;
mod git_hooks;
mod git_settings;
mod harm;
mod harness;
mod hosts;
mod import;
mod interpretation;
#[cfg(feature = "board")]
mod json_keys;
mod land;
mod layers;
mod lead;
mod libgit2;
mod looks;
mod manual;
#[cfg(feature = "mcp")]
mod mcp;
mod os;
mod plans;
mod pulls;
mod queue;
mod reach;
mod record;
mod reftable;
mod released;
mod remotes;
mod review;
mod run;
mod scanner;
mod secrets;
mod servers;
mod specs;
mod sync;
mod team;
mod trust;
mod turns;
