//! Which remote tasks go to.
