//! The requirements of a spec: the sections under headings such as `Requirement: Rounding`, as
//! OpenSpec writes them, or `Requirement 3`, as Kiro does.

use std::collections::{BTreeMap, BTreeSet};

use crate::review::headings::Headings;

/// The names of those that differ between two versions of a file.
pub fn touched(old: &str, new: &str) -> BTreeSet<String> {
    let (old, new) = (sections(old), sections(new));
    old.keys().chain(new.keys()).filter(|&name| old.get(name) != new.get(name)).cloned().collect()
}

fn sections(text: &str) -> BTreeMap<String, Vec<&str>> {
    let mut sections: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for heading in Headings::of(text).0 {
        if let Some(name) = name_in(&heading.text) {
            // The empty lines that part it from the next are not its own.
            sections.entry(name).or_default().extend(text[heading.section].trim_end().lines());
        }
    }
    // A proposal renames one with two items: "- FROM: `### Requirement: Old`", and "- TO: ...".
    for line in text.lines() {
        let item = line.trim_start_matches(['-', '*', '+', ' ', '\t']);
        let heading = item.strip_prefix("FROM:").or(item.strip_prefix("TO:"));
        if let Some(name) = heading.and_then(|it| name_in(it.trim_matches(['`', '#', ' ']))) {
            sections.entry(name).or_default().push(line);
        }
    }
    sections
}

fn name_in(heading: &str) -> Option<String> {
    let (word, rest) = heading.split_at_checked("requirement".len())?;
    let is_numbered = rest.trim_start().starts_with(|c: char| c.is_ascii_digit());
    let name = rest.strip_prefix(':').or(is_numbered.then_some(heading))?;
    word.eq_ignore_ascii_case("requirement").then(|| name.trim().into())
}
