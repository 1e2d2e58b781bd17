//! What only the Rust API offers.
