//! The names of specs.

use std::collections::{BTreeMap, HashMap};

use crate::git::tree::Files;
use crate::git::{BStr, ByteSlice};

/// Each spec's node: its folder's name, or where that collides, the shortest unique suffix of its
/// path, joined by `_`. A spec that shares its folder, or has none, goes by its own name too.
pub fn names(specs: &Files) -> BTreeMap<&BStr, String> {
    let folder = |path: &'_ BStr| path.rsplit_once_str("/").unwrap_or_default().0.to_vec();
    let mut in_folder: HashMap<Vec<u8>, usize> = HashMap::new();
    for path in specs.keys() {
        *in_folder.entry(folder(path.as_ref())).or_default() += 1;
    }
    let parts = |path: &BStr| {
        let mut parts: Vec<String> =
            path.split_str("/").map(|part| part.to_str_lossy().into_owned()).collect();
        let file = parts.pop().unwrap_or_default();
        if parts.is_empty() || in_folder[&folder(path)] > 1 {
            parts.push(file.strip_suffix(".md").unwrap_or(&file).into());
        }
        parts
    };
    let mut pending: Vec<(&BStr, Vec<String>)> =
        specs.keys().map(|path| (path.as_ref(), parts(path.as_ref()))).collect();
    let mut names = BTreeMap::new();
    for length in 1.. {
        let suffix = |parts: &[String]| parts[parts.len().saturating_sub(length)..].join("_");
        let mut uses: HashMap<String, usize> = HashMap::new();
        pending.iter().for_each(|(_, parts)| *uses.entry(suffix(parts)).or_default() += 1);
        pending.retain(|(path, parts)| {
            let is_settled = uses[&suffix(parts)] == 1 || parts.len() <= length;
            names.extend(is_settled.then(|| (*path, suffix(parts))));
            !is_settled
        });
        if pending.is_empty() {
            break;
        }
    }
    names
}
