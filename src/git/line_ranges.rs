//! The lines that differ between blobs, for many pairs from one diff.

use serde::{Deserialize, Serialize};

use super::tree::{self, Entry};
use super::{ByteSlice, Oid, Result, Scratch};

/// How many pairs go into one diff, whose text is held in memory.
const BATCH: usize = 2000;

/// A run of changed lines, as a hunk header gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LineRange {
    /// The first new line, from 1. If there are none, the line after which others were removed.
    pub start: u64,
    /// How many lines the new file has here.
    pub lines: u64,
    /// How many the old one had.
    pub removed: u64,
}

/// The changed ranges of each pair of blobs. A null id is an absent file; binary files have none.
pub fn line_ranges(scratch: &Scratch, pairs: &[(Oid, Oid)]) -> Result<Vec<Vec<LineRange>>> {
    let mut ranges = vec![Vec::new(); pairs.len()];
    for (pairs, ranges) in pairs.chunks(BATCH).zip(ranges.chunks_mut(BATCH)) {
        // Files named by number have no attributes, so the result depends on the blobs alone.
        let side = |pick: fn(&(Oid, Oid)) -> Oid| {
            let blobs = pairs.iter().map(pick).enumerate().filter(|(_, id)| !id.is_null());
            tree::stage(
                &scratch.objects,
                blobs.map(|(n, id)| (n.to_string().into(), Entry { mode: tree::FILE, id })),
            )
        };
        let trees = [side(|pair| pair.0)?, side(|pair| pair.1)?];
        scratch.objects.flush()?;
        let pinned = [
            "-U0",
            "--inter-hunk-context=0",
            "--diff-algorithm=myers",
            "--indent-heuristic",
            "--no-renames",
        ];
        let command = scratch.reader.command([
            "diff-tree",
            "-p",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            "--no-prefix",
        ]);
        let patch = command.args(pinned).args(trees.map(|tree| tree.to_string())).read()?;
        let mut file = None;
        for line in patch.lines() {
            if let Some(names) = line.strip_prefix(b"diff --git ") {
                file = names.fields().next().and_then(number);
            } else if let Some(range) = line.strip_prefix(b"@@ -").and_then(hunk)
                && let Some(ranges) = file.and_then(|n| ranges.get_mut(n as usize))
            {
                ranges.push(range);
            }
        }
    }
    Ok(ranges)
}

fn number(text: &[u8]) -> Option<u64> {
    text.to_str().ok()?.parse().ok()
}

fn hunk(header: &[u8]) -> Option<LineRange> {
    let span = |text: &[u8]| {
        let (start, count) = text.split_once_str(",").unwrap_or((text, b"1"));
        number(start).zip(number(count))
    };
    let mut fields = header.fields();
    let ((_, removed), (start, lines)) =
        (span(fields.next()?)?, span(fields.next()?.strip_prefix(b"+")?)?);
    Some(LineRange { start, lines, removed })
}
