//! Spec drift.
