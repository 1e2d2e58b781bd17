//! Nothing acknowledged is lost, erasure sticks, and sync works on real hosts.
