//! The hook that publishes tasks.
