//! Taking escapes out of text, while remembering where each byte came from.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::count_while;

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;

#[derive(Clone, Copy)]
pub enum Layer {
    /// Colours, cursor movements, titles and links.
    Terminal,
    /// `\n`, `\"`, `\u003d`, `%3D` and their kin.
    Quoting,
}

/// Enough for coloured text in JSON, in JSON, on a terminal.
pub const LAYERS: [Layer; 5] =
    [Layer::Terminal, Layer::Quoting, Layer::Terminal, Layer::Quoting, Layer::Terminal];

/// An escape's length, and the byte that it stands for, if any.
type Escape = (usize, Option<u8>);
type ReadEscape = fn(&[u8]) -> Option<Escape>;

pub struct Unescaped {
    pub text: Vec<u8>,
    edits: Vec<Edit>,
}

/// Where an escape's replacement lies in the new text, and where the escape ended in the old.
struct Edit {
    replacement: Range<usize>,
    source_end: usize,
}

impl Unescaped {
    /// `None` if `source` has no escape of this layer.
    pub fn new(source: &[u8], layer: Layer) -> Option<Self> {
        let (starts, read): (&[u8], ReadEscape) = match layer {
            Layer::Terminal => (&[ESC, 0xc2], terminal_escape),
            Layer::Quoting => (b"\\%", quoting_escape),
        };
        let (mut text, mut edits) = (Vec::new(), Vec::new());
        let (mut copied, mut at) = (0, 0);
        while let Some(distance) = source[at..].find_byteset(starts) {
            at += distance;
            let Some((length, meaning)) = read(&source[at..]) else {
                at += 1;
                continue;
            };
            text.extend_from_slice(&source[copied..at]);
            let start = text.len();
            text.extend(meaning);
            at += length;
            copied = at;
            edits.push(Edit { replacement: start..text.len(), source_end: at });
        }
        if edits.is_empty() {
            return None;
        }
        text.extend_from_slice(&source[copied..]);
        Some(Self { text, edits })
    }

    /// Where `range` came from. Colours just before and after it are left out.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let before_start = self.edits.partition_point(|edit| edit.replacement.end <= range.start);
        let before_end = self.edits.partition_point(|edit| edit.replacement.start < range.end);
        let place = |edits: &[Edit], at: usize| {
            edits.last().map_or(at, |edit| edit.source_end + at - edit.replacement.end)
        };
        place(&self.edits[..before_start], range.start)..place(&self.edits[..before_end], range.end)
    }
}

/// The sequences of ECMA-48.
fn terminal_escape(text: &[u8]) -> Option<Escape> {
    let up_to_final = |start: usize, last_middle: u8| {
        let end = start + count_while(&text[start..], |byte| (b' '..=last_middle).contains(&byte));
        text.get(end).is_some_and(u8::is_ascii_graphic).then_some(end + 1)
    };
    let length = match text {
        [ESC, b'[', ..] | [0xc2, 0x9b, ..] => up_to_final(2, b'?')?,
        [ESC, b']' | b'P' | b'X' | b'^' | b'_', string @ ..] => {
            let length = count_while(string, |byte| byte >= b' ');
            match &string[length..] {
                [BELL, ..] => length + 3,
                [ESC, b'\\', ..] => length + 4,
                _ => 2,
            }
        }
        [ESC, ..] => up_to_final(1, b'/').unwrap_or(1),
        _ => return None,
    };
    Some((length, None))
}

fn quoting_escape(text: &[u8]) -> Option<Escape> {
    let number = |digits: Range<usize>, radix| {
        let length = digits.end;
        Some((length, u8::from_str_radix(text.get(digits)?.to_str().ok()?, radix).ok()?))
    };
    let (length, byte) = match text {
        [b'%', ..] => number(1..3, 16)?,
        [b'\\', b'x', ..] => number(2..4, 16)?,
        [b'\\', b'u', b'{', _, _, b'}', ..] => (6, number(3..5, 16)?.1),
        [b'\\', b'u', ..] => number(2..6, 16)?,
        [b'\\', b'0', ..] => number(1..4, 8)?,
        [b'\\', b'e', b'[', ..] => (2, ESC),
        [b'\\', b'n', ..] => (2, b'\n'),
        [b'\\', b'r', ..] => (2, b'\r'),
        [b'\\', b't', ..] => (2, b'\t'),
        [b'\\', byte @ (b'\\' | b'/' | b'"' | b'\''), ..] => (2, *byte),
        _ => return None,
    };
    Some((length, Some(byte)))
}
