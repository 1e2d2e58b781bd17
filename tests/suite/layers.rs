//! Imports point down only, as `docs/architecture.md` draws them.

use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

/// From the bottom up. A module may use those in the layers below its own, and no others.
const LIBRARY: &[&[&str]] = &[
    &["os"],
    &["git", "host", "model"],
    &["environment", "error"],
    &["gate", "settings"],
    &["store"],
    &["rules"],
    &["exchange", "forge", "review", "setup", "sync"],
    &["tasks"],
    &["checks", "pulls", "sessions"],
    &["worktrees"],
    &["land"],
    &["run"],
    &["workit"],
    &["fuzzing", "lib"],
];
const BINARY: &[&[&str]] =
    &[&["failure", "render"], &["board", "hook", "mcp"], &["cli"], &["main"]];

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then_some(path)),
    }
}

/// The modules that a file names after `crate::`, alone or in braces.
fn uses(source: &str) -> Vec<String> {
    let paths = Regex::new(r"(?m-u)^[^/\n]*\bcrate::(\{[^}]*|\w+)").unwrap();
    let found = paths
        .captures_iter(source.as_bytes())
        .map(|path| String::from_utf8_lossy(&path[1]).replace('{', ""));
    let module = |path: &str| match path.trim().split("::").next()? {
        "" => None,
        "Code" | "Error" | "Result" => Some("error".into()),
        name => Some(name.to_lowercase()),
    };
    found.flat_map(|list| Vec::from_iter(list.split(',').filter_map(module))).collect()
}

#[test]
fn imports_point_down_only() {
    assert_eq!(
        uses("use crate::{\n    Result,\n    os::Disk,\n};\nf(crate::git::G);"),
        ["error", "os", "git"]
    );

    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in files(src.clone()) {
        let top = file.strip_prefix(&src).unwrap().iter().next().unwrap().to_string_lossy();
        let own = top.trim_end_matches(".rs");
        let below = [LIBRARY, BINARY].into_iter().find_map(|layers| {
            Some(layers[..layers.iter().position(|layer| layer.contains(&own))?].concat())
        });
        let below = below.unwrap_or_else(|| panic!("{own} is in no layer"));
        for used in uses(&fs::read_to_string(&file).unwrap()) {
            // The model does no I/O, so it has no use even for `os`.
            let is_allowed = used == own || (below.contains(&&*used) && own != "model");
            assert!(is_allowed, "{} uses {used}", file.display());
        }
    }
}

#[test]
fn a_handle_and_its_errors_can_move_between_threads() {
    let repo = crate::harness::TestEnv::new().repo("repo");
    let workit = git_workit::Workit::open(&repo.path).unwrap();
    let error =
        std::thread::spawn(move || workit.show(Some("nonesuch"))).join().unwrap().unwrap_err();
    let error: Box<dyn std::error::Error + Send + Sync> = error.into();
    assert_eq!(error.to_string(), r#"no task matches "nonesuch""#);
}
