//! The text of a change to one file.

use std::borrow::Cow;
use std::collections::HashMap;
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
pub(super) const MOST_LINES: usize = 1000;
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
    /// Says what is left out, or what has changed that its lines do not show.
    pub notice: Option<String>,
    /// Whether lines, or the ends of lines, are left out for their length.
    #[serde(skip)]
    pub is_cut: bool,
    /// The id of the new side's content.
    #[serde(skip)]
    pub version: String,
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
        Self::of_files(path, [old, new], Some(MOST_LINES), |file| read_text(view, file))
    }

    /// With no `most_lines`, nothing is cut.
    pub(super) fn of_files(
        path: &[u8],
        [old, new]: [Entry; 2],
        most_lines: Option<usize>,
        read: impl Fn(Entry) -> Result<String, String>,
    ) -> Self {
        let texts = (old.id != new.id).then(|| read(old).and_then(|it| Ok([it, read(new)?])));
        let mut diff = match texts {
            None => Self::default(),
            Some(Ok([before, after])) if before == after && !before.is_empty() => {
                Self::default().saying("Only its encoding, or a part that is masked, differs.")
            }
            Some(Ok(texts)) => {
                let sides = texts.each_ref().map(|text| Side::new(text, path.ends_with(b".md")));
                Self::of_sides(sides, most_lines)
            }
            Some(Err(why)) => Self::default().saying(&format!("Not shown: {why}.")),
        };
        if let Some(words) = change_of_mode(old, new) {
            diff = diff.saying(words);
        }
        Self { version: new.id.to_string(), ..diff }
    }

    fn saying(self, sentence: &str) -> Self {
        let notice = self.notice.map_or(sentence.into(), |it| format!("{it} {sentence}"));
        Self { notice: Some(notice), ..self }
    }

    fn of_sides(sides: [Side; 2], most_lines: Option<usize>) -> Self {
        let diff = similar::TextDiff::configure()
            .timeout(PATIENCE)
            .diff_slices(&sides[0].lines, &sides[1].lines);
        let (mut all, mut room, mut left_out) =
            (Self::default(), most_lines.unwrap_or(usize::MAX), 0);
        for group in diff.grouped_ops(CONTEXT) {
            let mut hunk = hunk(&sides, &group);
            left_out += hunk
                .lines
                .drain(room.min(hunk.lines.len())..)
                .filter(|it| it.sign() != ' ')
                .count();
            room -= hunk.lines.len();
            for line in hunk.lines.iter_mut().filter(|_| most_lines.is_some()) {
                if let Cow::Owned(clipped) = text::clip(&line.text, MOST_CHARS) {
                    (line.text, all.is_cut) = (clipped, true);
                }
            }
            all.hunks.extend(Some(hunk).filter(|hunk| !hunk.lines.is_empty()));
        }
        if let Some(words) = change_of_endings(&sides, diff.ops()) {
            all = all.saying(&words);
        }
        if left_out > 0 {
            all = Self {
                is_cut: true,
                ..all.saying(&format!("Cut: {left_out} more changed lines."))
            };
        }
        all
    }
}

fn change_of_mode(old: Entry, new: Entry) -> Option<&'static str> {
    const EXECUTABLE: u32 = 0o100755;
    const LINK: u32 = 0o120000;
    match [old, new].map(|it| (!it.id.is_null()).then_some(it.mode)) {
        [_, Some(LINK)] => Some("It is a symbolic link, and its line is where that leads."),
        [Some(LINK), _] => Some("It was a symbolic link."),
        [old, Some(EXECUTABLE)] if old != Some(EXECUTABLE) => Some("It is now executable."),
        [Some(EXECUTABLE), Some(tree::FILE)] => Some("It is no longer executable."),
        _ => None,
    }
}

/// Why a removed line and an added one may look the same.
fn change_of_endings([old, new]: &[Side; 2], ops: &[DiffOp]) -> Option<String> {
    fn split(line: &str) -> (&str, &'static str) {
        let endings = [("\r\n", "CRLF"), ("\n", "LF")].into_iter();
        let mut ends = endings.filter_map(|(end, name)| Some((line.strip_suffix(end)?, name)));
        ends.next().unwrap_or((line, "none"))
    }
    let changed = || ops.iter().filter(|op| !matches!(op, DiffOp::Equal { .. }));
    let removed = changed().flat_map(|op| &old.lines[op.old_range()]).map(|it| split(it));
    let removed = HashMap::<_, _>::from_iter(removed);
    changed().flat_map(|op| &new.lines[op.new_range()]).find_map(|line| {
        let (text, now) = split(line);
        let before = removed.get(text).filter(|&&before| before != now)?;
        Some(format!("Lines that look the same differ in their ending: {before} became {now}."))
    })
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
        text: change.value().trim_end_matches(['\r', '\n']).into(),
    };
    Hunk {
        headings: at.map(|(side, n)| side.headings.above(side.starts[n])).unwrap_or_default(),
        lines: changes.iter().map(line).collect(),
    }
}
