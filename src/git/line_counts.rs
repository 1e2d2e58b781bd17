//! Diffs with renames and counts of lines. Counting is most of the work, so a change that several
//! diffs have is counted once.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::diff_tree::{Change, Diffs, Pair, diff, diff_in_parallel};
use super::tree::{self, Entry};
use super::{BStr, Oid, Result, Scratch, View};

/// A path, whose attributes can make a file binary, and the blobs before and after.
type Edit<'a> = (&'a BStr, Option<Oid>, Option<Oid>);

pub fn diff_with_lines(scratch: &Scratch, pairs: &[Pair]) -> Result<Diffs> {
    let plain = diff_in_parallel(&scratch.reader, pairs, &["-M"])?;
    let (view, mut seen, mut parts) = (View::raw(&scratch.objects), HashSet::new(), Vec::new());
    for pair in pairs {
        let (mut old, mut new) = (BTreeMap::new(), BTreeMap::new());
        for change in plain[pair].iter().flatten().filter(|change| seen.insert(edit(change))) {
            let (before, after) = sides(change);
            old.extend(before.map(|entry| (change.path.as_ref(), Some(entry))));
            new.extend(after.map(|entry| (change.path.as_ref(), Some(entry))));
        }
        let [old, new] = [old, new].map(|files| tree::edit(view, None, files));
        let empty = view.objects.empty_tree();
        parts.push((old?.unwrap_or(empty), new?.unwrap_or(empty)));
    }
    scratch.objects.flush()?;
    let counted = diff_in_parallel(&scratch.reader, &parts, &["--numstat", "--no-renames"])?;
    let lines: HashMap<_, _> =
        counted.values().flatten().flatten().map(|change| (edit(change), change.lines)).collect();

    let with_lines = |change: &Change| {
        let counts = *lines.get(&edit(change))?;
        let lines = if change.old.id == change.new.id { counts.and(Some((0, 0))) } else { counts };
        Some(Change { lines, ..change.clone() })
    };
    let (mut diffs, mut open) = (Diffs::new(), Vec::new());
    for (&pair, changes) in &plain {
        match changes.as_ref().ok().and_then(|changes| changes.iter().map(with_lines).collect()) {
            Some(changes) => drop(diffs.insert(pair, Ok(changes))),
            None => open.push(pair),
        }
    }
    // An object that git cannot read must fail only the pairs that have it.
    diffs.extend(diff(&scratch.reader, open, &["--numstat", "-M"])?);
    Ok(diffs)
}

/// A file whose content has not changed is counted as new, to learn whether it is binary.
fn sides(change: &Change) -> (Option<Entry>, Option<Entry>) {
    let [old, new] = [change.old, change.new].map(|side| Some(side).filter(|it| !it.id.is_null()));
    (old.filter(|old| old.id != change.new.id), new)
}

fn edit(change: &Change) -> Edit<'_> {
    let (old, new) = sides(change);
    (change.path.as_ref(), old.map(|old| old.id), new.map(|new| new.id))
}
