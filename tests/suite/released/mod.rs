//! The released binary beside this one.
