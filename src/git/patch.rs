//! A name for a change that does not depend on where it is applied.

use sha2::{Digest, Sha256};

use super::runner::Invocation;
use super::{ByteSlice, Oid, OidMap, Result, Runner, parse_oid};

type Hash = [u8; 32];

/// A hash of the diff between two commits, without its line numbers and blob ids.
///
/// Deviation: `git patch-id` hashes three lines of context, which a clean rebase can change.
/// This takes one at most, since git will not merge changes to neighbouring lines.
pub fn patch_digest(git: &Runner, base: Oid, head: Oid, context: u8) -> Result<Hash> {
    let diff = diff(&plain(git), context).args([base.to_string(), head.to_string()]).read()?;
    let mut hasher = Sha256::new();
    diff.lines_with_terminator().for_each(|line| add(&mut hasher, line));
    Ok(hasher.finalize().into())
}

/// The same for what each of `commits` changes, with no context. A merge and an empty commit get none.
pub fn patch_digests(git: &Runner, commits: &[Oid]) -> Result<OidMap<Hash>> {
    let Some(first) = commits.first() else { return Ok(OidMap::default()) };
    let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
    let diffs = diff(&plain(git), 0).args(["--stdin", "--root"]).input(input).read()?;
    let mut hashers = Vec::<(Oid, Sha256)>::new();
    // Each line of a diff begins with a sign or a word, so a bare id starts the next.
    for line in diffs.lines_with_terminator() {
        match (parse_oid(first.kind(), line.trim_end()), hashers.last_mut()) {
            (Some(commit), _) => hashers.push((commit, Sha256::new())),
            (None, Some((_, hasher))) => add(hasher, line),
            (None, None) => {}
        }
    }
    Ok(hashers.into_iter().map(|(commit, hasher)| (commit, hasher.finalize().into())).collect())
}

fn plain(git: &Runner) -> Runner {
    git.clone().config("core.quotePath=true").config("diff.suppressBlankEmpty=false")
}

fn diff(git: &Runner, context: u8) -> Invocation<'_> {
    let options =
        ["diff-tree", "-r", &format!("-U{context}"), "--text", "--no-renames", "--no-ext-diff"];
    git.command(options).args(["--no-textconv", "--indent-heuristic", "--ignore-submodules=none"])
}

fn add(hasher: &mut Sha256, line: &[u8]) {
    if !line.starts_with(b"index ") {
        hasher.update(if line.starts_with(b"@@") { b"@@\n" } else { line });
    }
}
