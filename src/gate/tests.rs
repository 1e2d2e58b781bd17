//! The rules of the gate, as tables.
