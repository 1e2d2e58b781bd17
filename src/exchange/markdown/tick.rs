//! Ticking boxes in a plan's file. No other byte of it changes.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::lead::BoxAt;
use super::pattern;
use crate::error::Fault;
use crate::exchange::lines::decode;
use crate::git::IoContext;
use crate::model::TaskId;
use crate::model::lifecycle::Outcome;
use crate::store::Store;
use crate::{Result, os};

/// The group is what a tick takes the place of.
static EMPTY_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[ ??([ ~/-]|\xC2\xA0|) ?\]"));
static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^\r\n]*(?:\r\n|\r|\n|\z)"));

/// A box with no tick, and the task that it stands for.
pub struct OpenBox {
    pub task: TaskId,
    /// From 1.
    pub line: usize,
    pub at: BoxAt,
}

/// The boxes of a plan that have no tick, and its file as it was read.
pub struct Boxes {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub open: Vec<OpenBox>,
}

impl Boxes {
    /// Ticks those whose tasks are closed, and not given up. Says how many.
    pub fn tick(&self, store: &Store, dry_run: bool) -> Result<usize> {
        let mut due = Vec::new();
        for open in &self.open {
            let end = store.index(|index| index.row(open.task))?.and_then(|it| it.brief.closure);
            due.extend(end.filter(|end| end.outcome != Outcome::Stopped).map(|_| open));
        }
        let ((bytes, count), path) = (tick(&self.bytes, &due), &self.path);
        if count == 0 || dry_run {
            return Ok(count);
        } else if std::fs::read(path).reading(path)? != self.bytes {
            return Err(Fault::Busy(format!(
                "{} was edited meanwhile, and got no tick",
                path.display()
            ))
            .into());
        }
        os::rewrite(&path.canonicalize().reading(path)?, &bytes).writing(path)?;
        Ok(count)
    }
}

/// `file` with a tick in each of `boxes`, which are in the order of their lines, and how many it has gained.
fn tick(file: &[u8], boxes: &[&OpenBox]) -> (Vec<u8>, usize) {
    let text = decode(file);
    let is_wide = !file.ends_with(&text);
    // In the file, counted from its end, since it may begin with a byte order mark.
    let width = |bytes: &[u8]| match is_wide {
        true => 2 * String::from_utf8_lossy(bytes).encode_utf16().count(),
        false => bytes.len(),
    };
    let mark: &[u8] = match file {
        _ if !is_wide => b"x",
        [0xfe, 0xff, ..] | [0, ..] => b"\0x",
        _ => b"x\0",
    };
    let (mut ticked, mut count, mut read) = (Vec::new(), 0, 0);
    let mut copied = 0;
    let mut at = file.len().saturating_sub(width(&text));
    let mut boxes = boxes.iter().peekable();
    for (line, number) in LINE.find_iter(&text).zip(1..) {
        let Some(open) = boxes.next_if(|it| it.line == number) else { continue };
        while boxes.next_if(|it| it.line == number).is_some() {}
        let mut inside = EMPTY_BOX.captures_iter(line.as_bytes()).filter_map(|it| it.get(1));
        let Some(inside) = (if open.at == BoxAt::Start { inside.next() } else { inside.last() })
        else {
            continue;
        };
        at += width(&text[read..line.start() + inside.start()]);
        ticked.extend([&file[copied..at], mark].concat());
        (at, read) = (at + width(inside.as_bytes()), line.start() + inside.end());
        (copied, count) = (at, count + 1);
    }
    ticked.extend(&file[copied..]);
    (ticked, count)
}
