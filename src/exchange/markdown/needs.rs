//! "Depends on T012", in an item or in a line of its own.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::outline::{Entry, pattern};

const ID: &str = r"(?:T\d+[a-z]?|\d+(?:\.\d+)*)\b";
const TO: &str = r"\s*(?:-|\xE2\x80[\x93\x94]|\.\.+|to|through)\s*";

static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    let joint = format!(r"(?:{TO}|[\s,&+/`*]*(?:and\s)?[\s`*]*)");
    pattern(&format!(
        r"(?i)\b(?:depends? on|blocked by|(?:depends|dependency|dependencies)[*_]*:)[\s:*_`]*(?:tasks?\s+)?({ID}(?:{joint}{ID})*)"
    ))
});
static SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)({ID})(?:{TO}({ID}))?")));
/// A line such as "- T014 depends on T012", as a section on dependencies has them.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^[ \t]*(?:[-*+][ \t]+)?[*`]*(T\d+[a-z]?)[*`:]*[ \t]+(?:\([^)\n]*\)[ \t]+)?\(?(depends on .*)",
    )
});

/// For each entry, the positions of those that it needs.
pub fn find(
    text: &str,
    entries: &[Entry],
    warn: &mut impl FnMut(usize, String),
) -> Vec<BTreeSet<usize>> {
    let numbered = entries.iter().enumerate().rev();
    let positions: HashMap<_, _> = numbered
        .filter_map(|(n, entry)| Some((entry.number.as_ref()?.to_uppercase(), n)))
        .collect();
    let position = |id: &[u8]| positions.get(&String::from_utf8_lossy(id).to_uppercase()).copied();
    let mut sources: Vec<(usize, &[u8])> = Vec::new();
    // A heading's text speaks of many tasks.
    for (n, entry) in entries.iter().enumerate().filter(|(_, it)| !it.is_heading) {
        sources.extend([&entry.words, &entry.body].map(|text| (n, text.as_bytes())));
    }
    for found in STATEMENT.captures_iter(text.as_bytes()) {
        sources.extend(position(&found[1]).zip(found.get(2).map(|it| it.as_bytes())));
    }
    let mut needs = vec![BTreeSet::new(); entries.len()];
    for (n, source) in sources {
        for clause in CLAUSE
            .captures_iter(source)
            .filter(|it| !is_negated(source, it.get(0).map_or(0, |it| it.start())))
        {
            for span in SPAN.captures_iter(&clause[1]) {
                let last = span.get(2).map_or(&span[1], |it| it.as_bytes());
                match position(&span[1]).zip(position(last)) {
                    Some((first, last)) => {
                        let is_numbered = |&at: &usize| {
                            at == first || (entries[at].number.is_some() && !entries[at].is_heading)
                        };
                        needs[n].extend((first..=last).filter(is_numbered).chain([last]));
                    }
                    None => warn(
                        entries[n].line,
                        format!(
                            "it depends on {}, which is not in the file",
                            String::from_utf8_lossy(&span[0])
                        ),
                    ),
                }
            }
        }
    }
    // A parent waits for its children, so neither can need the other.
    let lineage = |n| std::iter::successors(Some(n), |&at: &usize| entries[at].parent);
    for (n, own) in needs.iter_mut().enumerate() {
        own.retain(|&need| lineage(n).all(|at| at != need) && lineage(need).all(|at| at != n));
    }
    needs
}

fn is_negated(text: &[u8], at: usize) -> bool {
    ["not ", "n't ", "no ", "never ", "no longer "]
        .iter()
        .any(|word| text[..at].ends_with(word.as_bytes()))
}
