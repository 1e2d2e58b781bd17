//! A name for a change that does not depend on where it is applied.

use sha2::{Digest, Sha256};

use super::{ByteSlice, Oid, Repo, Result};

impl Repo {
    /// A hash of the diff between two commits, without its line numbers and blob ids.
    ///
    /// Deviation: `git patch-id` hashes three lines of context, which a clean rebase can change.
    /// This takes one, since git will not merge changes to neighbouring lines.
    pub fn patch_digest(&self, base: Oid, head: Oid, context: u8) -> Result<[u8; 32]> {
        let options =
            ["diff-tree", "-r", &format!("-U{context}"), "--text", "--no-renames", "--no-ext-diff"];
        let diff = self
            .git
            .clone()
            .config("core.quotePath=true")
            .config("diff.suppressBlankEmpty=false")
            .command(options)
            .args(["--no-textconv", "--indent-heuristic", "--ignore-submodules=none"])
            .args([base.to_string(), head.to_string()])
            .read()?;
        let mut hasher = Sha256::new();
        for line in diff.lines_with_terminator().filter(|line| !line.starts_with(b"index ")) {
            hasher.update(if line.starts_with(b"@@") { b"@@\n" } else { line });
        }
        Ok(hasher.finalize().into())
    }
}
