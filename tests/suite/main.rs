//! The real binary on real repositories, with real git as the oracle.

mod basics;
mod bed;
mod binding;
mod cache;
mod convergence;
mod crash;
mod deltas;
mod doctor;
mod drift;
mod evidence;
mod import;
mod interpretation;
mod libgit2;
mod looks;
mod queue;
mod reach;
mod record;
mod review;
mod sync;
mod trust;
mod turns;
