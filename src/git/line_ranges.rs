//! The lines that differ between blobs, for many pairs from one diff.

use serde::{Deserialize, Serialize};

use super::tree::{self, Entry};
use super::{ByteSlice, Error, ObjectKind, Oid, Result, Runner, Scratch};
use crate::os;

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

/// The changed ranges of each pair of blobs, or why one of the two cannot be read. A null id is an
/// absent file; binary files have no ranges.
pub fn line_ranges(
    scratch: &Scratch,
    pairs: &[(Oid, Oid)],
) -> Result<Vec<Result<Vec<LineRange>, String>>> {
    if let Ok(ranges) = diff_all(scratch, pairs) {
        return Ok(ranges.into_iter().map(Ok).collect());
    }
    let check = |blob: Oid| match blob.is_null() {
        true => Ok(()),
        false if !scratch.objects.contains(blob) => Err(Error::Missing(blob)),
        false => scratch.objects.read(blob, ObjectKind::Blob).map(drop),
    };
    let checks = Vec::from_iter(pairs.iter().map(|&(old, new)| check(old).and(check(new))));
    let sound = pairs.iter().zip(&checks).filter(|(_, check)| check.is_ok()).map(|(pair, _)| *pair);
    let mut ranges = diff_all(scratch, &Vec::from_iter(sound))?.into_iter();
    let answer = |check: Result<()>| match check {
        Ok(()) => Ok(ranges.next().unwrap_or_default()),
        Err(error) => Err(error.to_string()),
    };
    Ok(checks.into_iter().map(answer).collect())
}

fn diff_all(scratch: &Scratch, pairs: &[(Oid, Oid)]) -> Result<Vec<Vec<LineRange>>> {
    let mut batches = Vec::new();
    for pairs in os::split(pairs).into_iter().flat_map(|share| share.chunks(BATCH)) {
        // Files named by number have no attributes, so the result depends on the blobs alone.
        let side = |pick: fn(&(Oid, Oid)) -> Oid| {
            let blobs = pairs.iter().map(pick).enumerate().filter(|(_, id)| !id.is_null());
            let file = |(n, id)| (format!("{n:04}").into(), Entry { mode: tree::FILE, id });
            tree::stage(&scratch.objects, blobs.map(file))
        };
        batches.push(([side(|pair| pair.0)?, side(|pair| pair.1)?], pairs.len()));
    }
    scratch.objects.flush()?;
    let git = &scratch.reader;
    let ranges =
        os::map_in_parallel(&batches, 1, || (), |(), &(trees, files)| diff(git, trees, files));
    Ok(ranges.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

fn diff(git: &Runner, trees: [Oid; 2], files: usize) -> Result<Vec<Vec<LineRange>>> {
    let plain = ["diff-tree", "-p", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix"];
    let pinned = [
        "-U0",
        "--inter-hunk-context=0",
        "--diff-algorithm=myers",
        "--indent-heuristic",
        "--no-renames",
    ];
    let patch = git.command(plain).args(pinned).args(trees.map(|tree| tree.to_string())).read()?;
    let (mut ranges, mut file) = (vec![Vec::new(); files], None);
    for line in patch.lines() {
        if let Some(names) = line.strip_prefix(b"diff --git ") {
            file = names.fields().next().and_then(number);
        } else if let Some(range) = line.strip_prefix(b"@@ -").and_then(hunk)
            && let Some(ranges) = file.and_then(|n| ranges.get_mut(n as usize))
        {
            ranges.push(range);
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
