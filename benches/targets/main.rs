//! Times each command beside its baseline.

fn main() {}
