//! A known shape of secret is never stored.
