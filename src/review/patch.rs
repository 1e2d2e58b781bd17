//! Where each line of a file stands in a patch.

use std::collections::HashMap;

/// For each file and number of a line on the new side, the index of that line in `patch`.
pub fn positions<'a>(patch: &'a str, prefix: &str) -> HashMap<(&'a str, usize), usize> {
    let (mut positions, mut file, mut next) = (HashMap::new(), None, None);
    for (at, line) in patch.split_terminator('\n').enumerate() {
        match (line.bytes().next(), &mut next) {
            // `diff.suppressBlankEmpty` takes the sign off an empty line.
            (None | Some(b' ' | b'+'), Some(number)) => {
                positions.extend(file.map(|file| ((file, *number), at)));
                *number += 1;
            }
            (Some(b'-' | b'\\'), Some(_)) => {}
            _ if let Some(name) = line.strip_prefix("+++ ") => {
                file = name.trim_end_matches('\t').strip_prefix(prefix)
            }
            _ => next = first_new_line(line),
        }
    }
    positions
}

fn first_new_line(header: &str) -> Option<usize> {
    let (_, new) = header.strip_prefix("@@ -")?.split_once(" +")?;
    new.split([',', ' ']).next()?.parse().ok()
}

#[test]
fn a_line_that_looks_like_a_header_is_a_line() {
    let patch = "diff --git a/x y b/x y\n--- a/x y\t\n+++ b/x y\t\n@@ -1,2 +7,3 @@ f\n one\n--- a/z\n+++ b/z\n\n\
                 diff --git a/z b/z\n--- /dev/null\n+++ b/z\n@@ -0,0 +1 @@\n+two\n";
    let expected = [(("x y", 7), 4), (("x y", 8), 6), (("x y", 9), 7), (("z", 1), 12)];
    assert_eq!(positions(patch, "b/"), expected.into());
}
