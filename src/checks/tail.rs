//! The end of a command's output.

use std::collections::VecDeque;

use crate::model::secrets::{self, Secret, Values};
use crate::model::text;
use crate::os::Stream;

/// How much is kept.
const KEPT_BYTES: usize = 64 << 10;
/// How much is searched. Half of a secret has no shape, so the search begins well before the cut.
const SEARCHED_BYTES: usize = 2 * KEPT_BYTES;

#[derive(Default)]
pub struct Tail {
    /// Both streams, in the order that they were read.
    mixed: VecDeque<u8>,
    /// The stream of each byte of `mixed`.
    origins: VecDeque<Stream>,
    /// Each stream alone, since the other may break into the middle of a secret.
    stdout: VecDeque<u8>,
    stderr: VecDeque<u8>,
    /// The secrets that the command could know. `None` if nothing ran.
    pub secrets: Option<Values>,
}

impl Tail {
    pub fn push(&mut self, stream: Stream, chunk: &[u8]) {
        append(&mut self.mixed, chunk);
        append(&mut self.origins, &vec![stream; chunk.len()]);
        append(if stream == Stream::Out { &mut self.stdout } else { &mut self.stderr }, chunk);
    }

    /// What is kept of the output, with its secrets masked.
    pub fn masked(&self) -> Vec<u8> {
        let mixed = Vec::from(self.mixed.clone());
        let mut found = self.find(&mixed);
        if !self.stdout.is_empty() && !self.stderr.is_empty() {
            found.extend(self.secrets_in(Stream::Out, &self.stdout));
            found.extend(self.secrets_in(Stream::Err, &self.stderr));
        }
        let cut = cut(&mixed);
        let kept = found.iter().filter(|secret| secret.bytes.end > cut).map(|secret| {
            secret.moved_to(secret.bytes.start.saturating_sub(cut)..secret.bytes.end - cut)
        });
        secrets::replace(&mixed[cut..], kept.collect())
    }

    /// Whether `kept` is how the output ends, with nothing masked.
    pub fn is_kept_as(&self, kept: &[u8]) -> bool {
        self.mixed.iter().rev().take(kept.len()).eq(kept.iter().rev())
    }

    /// The end of [`Self::masked`], as text.
    pub fn last_lines(&self, lines: usize, chars: usize) -> String {
        let masked = self.masked();
        let text = text::without_progress(&text::decode(&masked));
        let text = text.trim_end();
        let by_lines = text.rmatch_indices('\n').nth(lines - 1).map_or(0, |(at, _)| at + 1);
        let by_chars = text.char_indices().nth_back(chars - 1).map_or(0, |(at, _)| at);
        text[by_lines.max(by_chars)..].into()
    }

    fn find(&self, output: &[u8]) -> Vec<Secret> {
        self.secrets.clone().unwrap_or_default().find(output)
    }

    /// The secrets of one stream, in the pieces that they make in `mixed`.
    fn secrets_in(&self, stream: Stream, alone: &VecDeque<u8>) -> Vec<Secret> {
        let places: Vec<_> =
            (0..self.origins.len()).filter(|&at| self.origins[at] == stream).collect();
        let older = alone.len() - places.len();
        let mut pieces = Vec::new();
        for secret in self.find(&Vec::from(alone.clone())) {
            let (start, end) = (secret.bytes.start, secret.bytes.end);
            let places = &places[start.saturating_sub(older)..end.saturating_sub(older)];
            for piece in places.chunk_by(|place, next| place + 1 == *next) {
                pieces.push(secret.moved_to(piece[0]..piece[0] + piece.len()));
            }
        }
        pieces
    }
}

fn append<T: Copy>(end: &mut VecDeque<T>, more: &[T]) {
    end.extend(more);
    end.drain(..end.len().saturating_sub(SEARCHED_BYTES));
}

/// Where the kept part begins: at the start of a line, if one is near.
fn cut(output: &[u8]) -> usize {
    let earliest = output.len().saturating_sub(KEPT_BYTES);
    // In UTF-16, a line does not begin right after the byte of its line feed.
    if earliest == 0 || output.contains(&0) {
        return earliest;
    }
    let line_end = output[earliest..].iter().take(4096).position(|&byte| byte == b'\n');
    line_end.map_or(earliest, |end| earliest + end + 1)
}
