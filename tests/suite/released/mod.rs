//! What the releases promised: a program written from the manual of 0.2.0 works, and what any
//! release stored opens whole. The released binaries made the recordings in `tests/release-*`.

mod api;
#[cfg(all(feature = "board", feature = "mcp"))]
mod commands;
mod storage;

use std::io::Write as _;
use std::path::PathBuf;

use crate::harness::*;

fn folder(version: &str) -> PathBuf {
    format!("{}/tests/release-{version}", env!("CARGO_MANIFEST_DIR")).into()
}

fn recording(version: &str, name: &str) -> String {
    std::fs::read_to_string(folder(version).join(name)).unwrap()
}

fn version_under_test() -> String {
    TestEnv::new().root().run("--version").ok().rsplit(' ').next().unwrap().into()
}

/// Fails if the recording is there already, since none may change.
fn record(name: &str, content: impl AsRef<[u8]>) {
    let folder = folder(&version_under_test());
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::File::create_new(folder.join(name)).unwrap().write_all(content.as_ref()).unwrap();
}
