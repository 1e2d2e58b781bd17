//! Where the place of a finding is in a later version.

use super::text_diff::{follow_line, text_in};
use crate::git::{Oid, Runner, View, diff_tree, parse_oid, tree};
use crate::model::finding::Finding;
use crate::os::OrLog as _;

/// Less than git asks for, since many commits may have changed the file before one moved it.
const LIKENESS: &str = "-M25%";

/// A finding's file as it is called in some tree, and its line there unless that has changed.
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
}

/// `None` if the finding names no file. `git` must be able to read `tree`.
pub fn place_in(view: View, git: &Runner, tree: Oid, finding: &Finding) -> Option<Place> {
    let named = finding.file.as_deref()?;
    let commit = finding.commit.as_ref().and_then(|it| parse_oid(view.objects.hash(), it.as_str()));
    let then = commit.and_then(|it| view.commit(it).ok()).map(|it| it.tree);
    let is_gone = !tree::Reader::default().has(view, tree, named).unwrap_or(true);
    let moved = then.filter(|_| is_gone).and_then(|then| new_name(git, (then, tree), named));
    let file = moved.unwrap_or_else(|| named.into());
    let line = text_in(view, tree, &file).and_then(|now| match finding.line_digest {
        Some(_) => finding.marked_line_in(&now),
        None => follow_line(&text_in(view, then?, named)?, &now, finding.line? as usize),
    });
    Some(Place { file, line })
}

fn new_name(git: &Runner, trees: (Oid, Oid), file: &str) -> Option<String> {
    let mut diffs = diff_tree::diff(git, [trees], &[LIKENESS]).or_log("following a file")?;
    let mut changes = diffs.remove(&trees)?.ok()?.into_iter();
    Some(changes.find(|it| it.from.as_ref().is_some_and(|from| from == file))?.path.to_string())
}
