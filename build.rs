//! Links the binary at a fixed address on Linux.
//!
//! Otherwise the loader patches some 37,000 pointers at each start. The stack, the heap and the
//! shared libraries are still placed at random.

fn main() {
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && !target("FEATURE").contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
