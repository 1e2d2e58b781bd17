//! Moving some of a branch's commits with the user's own `git rebase`.

use std::path::Path;

use super::{IoContext, Oid, Output, Repo, Result};

impl Repo {
    /// Makes this checkout's branch `onto` and then a copy of each of `commits`. A conflict is left
    /// for `--continue` and `--abort`. Git copies the first file of `receipt` to the second once
    /// it has picked them all, however much later that is.
    pub fn rebase(&self, onto: Oid, commits: &[Oid], receipt: [&Path; 2]) -> Result<Output> {
        let quote = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        let mut steps: String = commits.iter().map(|commit| format!("pick {commit}\n")).collect();
        steps += &format!("exec cp {} {}\n", quote(receipt[0]), quote(receipt[1]));
        let list = tempfile::NamedTempFile::new().writing(&std::env::temp_dir())?;
        std::fs::write(&list, steps).writing(list.path())?;
        let editor = format!("cp {}", quote(list.path()));
        let git = self.users_git().variable("GIT_SEQUENCE_EDITOR", editor);
        let options =
            ["rebase", "--interactive", "--empty=drop", "--no-autostash", "--no-update-refs"];
        git.command(options).args(["--onto", &onto.to_string(), "HEAD"]).output()
    }

    /// Moves this checkout and its branch to any commit, and never over a file that is not committed.
    pub fn reset_keeping_changes(&self, to: Oid) -> Result<Output> {
        self.users_git().command(["reset", "--quiet", "--keep", &to.to_string()]).output()
    }
}
