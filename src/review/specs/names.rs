//! The names of specs.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::git::{BStr, ByteSlice};

/// Names each file after its folder. One that shares its folder, or has none, goes by its own
/// name too.
pub fn of_files<'a>(paths: impl Iterator<Item = &'a BStr> + Clone) -> BTreeMap<&'a BStr, String> {
    let folder = |path: &'a BStr| path.rsplit_once_str("/").unwrap_or_default().0;
    let mut in_folder: HashMap<&[u8], usize> = HashMap::new();
    for path in paths.clone() {
        *in_folder.entry(folder(path)).or_default() += 1;
    }
    let words = |path: &'a BStr| {
        let mut words: Vec<String> =
            path.split_str("/").map(|part| part.to_str_lossy().into_owned()).collect();
        let file = words.pop().unwrap_or_default();
        if words.is_empty() || in_folder[folder(path)] > 1 {
            words.push(file.strip_suffix(".md").unwrap_or(&file).into());
        }
        words
    };
    shortest(paths.map(|path| (path, words(path))).collect(), &HashSet::new())
}

/// Names each by as few of its last words, joined by `_`, as set it apart from the others and from
/// the names that are `taken`.
pub fn shortest<K: Ord + Copy>(
    mut pending: Vec<(K, Vec<String>)>,
    taken: &HashSet<String>,
) -> BTreeMap<K, String> {
    let (mut names, mut length) = (BTreeMap::new(), 0);
    while !pending.is_empty() {
        length += 1;
        let suffix = |words: &[String]| words[words.len().saturating_sub(length)..].join("_");
        let mut uses: HashMap<String, usize> = HashMap::new();
        pending.iter().for_each(|(_, words)| *uses.entry(suffix(words)).or_default() += 1);
        pending.retain(|(key, words)| {
            let name = suffix(words);
            let is_settled = (uses[&name] == 1 && !taken.contains(&name)) || words.len() <= length;
            names.extend(is_settled.then_some((*key, name)));
            !is_settled
        });
    }
    names
}
