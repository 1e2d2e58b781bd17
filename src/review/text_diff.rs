//! The text of a change to one file.

use std::time::Duration;

use serde::Serialize;
use similar::{ChangeTag, DiffOp};

use super::headings::Headings;
use crate::git::tree::{self, Entry, SUBMODULE};
use crate::git::{self, ObjectKind, Oid, View};
use crate::model::secrets::Values;
use crate::model::text;
use crate::os::OrLog as _;

const MOST_BYTES: u64 = 1 << 20;
const MOST_LINES: usize = 1000;
const MOST_CHARS: usize = 2000;
const CONTEXT: usize = 3;
/// After this long the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(250);

/// How a file's text has changed. A file that was only moved has no hunks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TextDiff {
    /// In the order of the file.
    pub hunks: Vec<Hunk>,
    /// Says what is left out, if anything is.
    pub notice: Option<String>,
}

/// Some changed lines, with up to three unchanged ones on either side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hunk {
    /// In Markdown, the headings that its first change falls under, the outermost first.
    pub headings: Vec<String>,
    /// Its lines.
    pub lines: Vec<DiffLine>,
}

/// One line of a [`Hunk`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiffLine {
    /// Its number in the old file, from 1, unless it was added.
    pub old: Option<usize>,
    /// Its number in the new file, unless it was removed.
    pub new: Option<usize>,
    /// Its text, with no line ending.
    pub text: String,
}

impl DiffLine {
    pub(super) fn unchanged(number: usize, text: &str) -> Self {
        Self {
            old: Some(number),
            new: Some(number),
            text: text::clip(text, MOST_CHARS).into_owned(),
        }
    }

    /// What a patch puts before it: `+`, `-` or a space.
    pub fn sign(&self) -> char {
        match (self.old, self.new) {
            (None, _) => '+',
            (_, None) => '-',
            _ => ' ',
        }
    }
}

/// A file's text, which is empty if it is absent, or why it has none to show.
pub(super) fn read_text(view: View, file: Entry) -> Result<String, String> {
    let unreadable = |error: git::Error| format!("it cannot be read: {error}");
    let too_large = || Err(format!("it is larger than {} MiB", MOST_BYTES >> 20));
    if file.id.is_null() {
        return Ok(String::new());
    } else if file.mode == SUBMODULE {
        return Err("it is a submodule".into());
    } else if view.objects.header(file.id).map_err(unreadable)?.is_some_and(|it| it.1 > MOST_BYTES)
    {
        return too_large();
    }
    // What a partial clone has yet to fetch has no header to ask.
    let bytes = view.read(file.id, ObjectKind::Blob).map_err(unreadable)?;
    match text::decode(&bytes) {
        _ if bytes.len() as u64 > MOST_BYTES => too_large(),
        text if text.contains('\0') => Err("it is binary".into()),
        text => Ok(text.into_owned()),
    }
}

/// The text of a file of a tree, if it is there and has one.
pub fn text_in(view: View, tree: Oid, path: &str) -> Option<String> {
    let file = tree::Reader::default().file(view, tree, path.into()).or_log("finding a file")??;
    read_text(view, file).ok()
}

/// With its secrets masked, unless that would move its lines, as it does for a private key.
pub(super) fn masked(text: &str, secrets: &Values) -> Result<String, String> {
    let masked = secrets.mask(text);
    let keeps_lines = masked.lines().count() == text.lines().count();
    keeps_lines.then_some(masked).ok_or_else(|| "it holds a secret".into())
}

/// The number that a line of `old` has in `new`, unless it has changed. Both count from 1.
pub(super) fn follow_line(old: &str, new: &str, line: usize) -> Option<usize> {
    let diff = similar::TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let same = diff.iter_all_changes().find(|it| it.old_index().map(|n| n + 1) == Some(line))?;
    same.new_index().map(|n| n + 1)
}

/// One side of a diff.
struct Side<'a> {
    lines: Vec<&'a str>,
    /// The byte at which each line starts.
    starts: Vec<usize>,
    headings: Headings,
}

impl<'a> Side<'a> {
    fn new(text: &'a str, is_markdown: bool) -> Self {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let starts = lines.iter().scan(0, |at, line| Some(std::mem::replace(at, *at + line.len())));
        let headings = Headings::of(if is_markdown { text } else { "" });
        Self { starts: starts.collect(), lines, headings }
    }
}

impl TextDiff {
    /// An entry with a null id is an absent file.
    pub(super) fn between(view: View, path: &[u8], old: Entry, new: Entry) -> Self {
        Self::of_files(path, [old, new], |file| read_text(view, file))
    }

    pub(super) fn of_files(
        path: &[u8],
        [old, new]: [Entry; 2],
        read: impl Fn(Entry) -> Result<String, String>,
    ) -> Self {
        if old.id == new.id {
            return Self::default();
        }
        match read(old).and_then(|old| Ok((old, read(new)?))) {
            Ok((old, new)) => {
                let is_markdown = path.ends_with(b".md");
                Self::of_sides([&old, &new].map(|text| Side::new(text, is_markdown)))
            }
            Err(why) => Self { hunks: Vec::new(), notice: Some(format!("Not shown: {why}.")) },
        }
    }

    fn of_sides(sides: [Side; 2]) -> Self {
        let diff = similar::TextDiff::configure()
            .timeout(PATIENCE)
            .diff_slices(&sides[0].lines, &sides[1].lines);
        let (mut hunks, mut room, mut left_out) = (Vec::new(), MOST_LINES, 0);
        for group in diff.grouped_ops(CONTEXT) {
            let mut hunk = hunk(&sides, &group);
            left_out += hunk
                .lines
                .drain(room.min(hunk.lines.len())..)
                .filter(|it| it.sign() != ' ')
                .count();
            room -= hunk.lines.len();
            hunks.extend(Some(hunk).filter(|hunk| !hunk.lines.is_empty()));
        }
        let notice = (left_out > 0).then(|| format!("Cut: {left_out} more changed lines."));
        Self { hunks, notice }
    }
}

fn hunk([old, new]: &[Side; 2], group: &[DiffOp]) -> Hunk {
    let changes: Vec<_> =
        group.iter().flat_map(|op| op.iter_changes(&old.lines, &new.lines)).collect();
    let changed = || changes.iter().filter(|change| change.tag() != ChangeTag::Equal);
    // An empty line before a new heading says nothing of the section that it ends.
    let first = changed().find(|change| !change.value().trim().is_empty()).or(changed().next());
    let at =
        first.and_then(|it| it.new_index().map(|n| (new, n)).or(it.old_index().map(|n| (old, n))));
    let line = |change: &similar::Change<&str>| DiffLine {
        old: change.old_index().map(|n| n + 1),
        new: change.new_index().map(|n| n + 1),
        text: text::clip(change.value().trim_end_matches(['\r', '\n']), MOST_CHARS).into_owned(),
    };
    Hunk {
        headings: at.map(|(side, n)| side.headings.above(side.starts[n])).unwrap_or_default(),
        lines: changes.iter().map(line).collect(),
    }
}
