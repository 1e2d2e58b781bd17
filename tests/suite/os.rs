//! What the tests need of the system, where systems differ.

use std::path::Path;

use tempfile::TempDir;

use crate::harness::*;

/// `rewrite SCRIPT FILE...` for the tests' scripts, since no two systems spell `sed -i` alike.
pub const REWRITE: &str = r#"rewrite() (
    script=$1; shift
    for file; do
        sed "$script" "$file" > "$file.rewritten"; chmod "$(test -x "$file" && echo +x || echo -x)" "$file.rewritten"
        mv "$file.rewritten" "$file"
    done
)"#;

impl Dir {
    /// Runs a script with a terminal for its input and output.
    pub fn in_terminal(&self, script: &str) -> Output {
        let python = "import pty, sys; sys.exit(pty.spawn(['sh', '-ec', sys.argv[1]]) >> 8)";
        self.with("TERM", "xterm").exec("python3", &shell_words::join(["-c", python, script]), b"")
    }

    /// As [`Self::run`], held to the permissions of files. Root is not, unless it gives that up.
    pub fn run_unprivileged(&self, line: &str) -> Output {
        match self.sh("id -u").as_str() {
            "0" => {
                let limits = "--bounding-set=-dac_override --inh-caps=-all";
                self.exec("setpriv", &format!("{limits} git-workit {line}"), b"")
            }
            _ => self.run(line),
        }
    }
}

/// Whether any process has its working folder at or below `top`.
#[cfg(target_os = "linux")]
pub fn is_in_use(top: &Path) -> bool {
    let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|it| it.path().join("cwd").read_link().is_ok_and(|dir| dir.starts_with(top)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_in_use(top: &Path) -> bool {
    let output = std::process::Command::new("lsof").args(["-d", "cwd", "-Fn"]).output().unwrap();
    let listing = String::from_utf8_lossy(&output.stdout);
    listing
        .lines()
        .filter_map(|line| line.strip_prefix('n'))
        .any(|dir| Path::new(dir).starts_with(top))
}

/// A folder on a disk that disregards case: the usual one on a Mac, and elsewhere the one that
/// `WORKIT_TEST_CASELESS` names.
pub fn caseless_folder() -> Option<TempDir> {
    let folder = match cfg!(target_os = "macos") {
        true => TempDir::new(),
        false => TempDir::new_in(program_named_by("WORKIT_TEST_CASELESS")?),
    };
    Some(folder.unwrap())
}
