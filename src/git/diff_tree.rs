//! Many tree diffs from one `git diff-tree --stdin`.

use std::collections::HashMap;

use super::tree::Entry;
use super::{BString, ByteSlice, Error, Oid, Result, Runner, parse_oid};
use crate::os;

/// The old tree and the new.
pub type Pair = (Oid, Oid);

/// One file of a diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Git's letter: `A`, `D`, `M`, `R` or `T`.
    pub status: u8,
    pub path: BString,
    /// The old path of a rename.
    pub from: Option<BString>,
    /// With a null id where the file is absent.
    pub old: Entry,
    pub new: Entry,
    /// Lines added and removed, if asked for and the file is text.
    pub lines: Option<(u64, u64)>,
}

/// Each pair's changes, or why they could not be had.
pub type Diffs = HashMap<Pair, Result<Vec<Change>, String>>;

/// Diffs every distinct pair. `arguments` are further options, then `--` and pathspecs.
///
/// A pair prints its header and its records, and our `#<n>` line is echoed after them. A missing
/// object either skips the header or kills git; then that pair is blamed and the rest start anew.
pub fn diff(
    git: &Runner,
    pairs: impl IntoIterator<Item = Pair>,
    arguments: &[&str],
) -> Result<Diffs> {
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    let mut diffs = Diffs::with_capacity(pairs.len());
    pairs.retain(|&pair| diffs.insert(pair, Ok(Vec::new())).is_none() && pair.0 != pair.1);
    let mut pending = &pairs[..];
    while !pending.is_empty() {
        let input: String = pending
            .iter()
            .enumerate()
            .map(|(n, (old, new))| format!("{old} {new}\n#{n}\n"))
            .collect();
        let options = [
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            "--no-ext-diff",
            "--no-textconv",
        ];
        let output = git
            .command(options)
            .args(["--ignore-submodules=none"])
            .args(arguments)
            .input(input)
            .output()?;
        let mut rest = &output.stdout[..];
        let mut answered = 0;
        for (n, &pair) in pending.iter().enumerate() {
            let frame = read_frame(&mut rest, pair, n);
            answered += 1;
            let is_last = frame.is_none();
            diffs.insert(pair, frame.flatten().ok_or_else(|| output.error().to_string()));
            if is_last {
                break;
            }
        }
        if output.code == 129 {
            return Err(Error::unreadable("the options of git diff-tree", output.stderr));
        }
        pending = &pending[answered..];
    }
    Ok(diffs)
}

/// As [`diff`], on every core. Neighbours stay together, since they have most objects in common.
pub fn diff_in_parallel(git: &Runner, pairs: &[Pair], arguments: &[&str]) -> Result<Diffs> {
    let work = |(): &mut (), share: &&[Pair]| diff(git, share.iter().copied(), arguments);
    let shares = os::map_in_parallel(&os::split(pairs), 1, || (), work);
    Ok(shares.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// `None` if the frame is cut short or garbled, and `Some(None)` if git skipped the pair.
pub(crate) fn read_frame(
    rest: &mut &[u8],
    (old, new): Pair,
    n: usize,
) -> Option<Option<Vec<Change>>> {
    let has_header = skip(rest, &format!("{old} {new}\n"));
    let end = format!("#{n}\n");
    let mut changes: Vec<Change> = Vec::new();
    let mut counted = 0;
    while !skip(rest, &end) {
        let record = field(rest)?;
        if let Some(raw) = record.strip_prefix(b":") {
            let [from_mode, to_mode, from_id, to_id, status] =
                raw.split_str(" ").collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let status = *status.first()?;
            let from = if status == b'R' { Some(field(rest)?.into()) } else { None };
            let entry = |mode: &[u8], id| {
                Some(Entry {
                    mode: u32::from_str_radix(mode.to_str().ok()?, 8).ok()?,
                    id: parse_oid(old.kind(), id)?,
                })
            };
            let (old, new) = (entry(from_mode, from_id)?, entry(to_mode, to_id)?);
            changes.push(Change { status, from, path: field(rest)?.into(), old, new, lines: None });
        } else {
            let [added, removed, path] = record.splitn_str(3, "\t").collect::<Vec<_>>()[..] else {
                return None;
            };
            let path = if path.is_empty() { field(rest).and_then(|_| field(rest))? } else { path };
            let number = |text: &[u8]| text.to_str().ok()?.parse().ok();
            counted += changes.get(counted..)?.iter().position(|change| change.path == path)?;
            changes[counted].lines = number(added).zip(number(removed));
        }
    }
    Some(has_header.then_some(changes))
}

fn skip(rest: &mut &[u8], expected: &str) -> bool {
    rest.strip_prefix(expected.as_bytes()).map(|after| *rest = after).is_some()
}

fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (field, after) = rest.split_at(rest.find_byte(0)?);
    *rest = &after[1..];
    Some(field)
}
