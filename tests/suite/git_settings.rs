//! Settings of git that we must read as git does.
