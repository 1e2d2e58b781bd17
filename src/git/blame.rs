//! Which commit wrote a line.

use super::{ByteSlice, Oid, Repo, Result, parse_oid};

impl Repo {
    /// `path` is from the top, and is read in the commit `at`, or else on disk. `None` for a line
    /// that is not committed.
    pub fn blame(&self, path: &str, line: u32, at: Option<Oid>) -> Result<Option<Oid>> {
        let command = self.git.command(["blame", "--porcelain", &format!("-L{line},{line}")]);
        let answer = command.args(at.map(|commit| commit.to_string())).args(["--", path]).read()?;
        let commit = answer.fields().next().and_then(|hex| parse_oid(self.hash(), hex));
        Ok(commit.filter(|commit| !commit.is_null()))
    }
}
