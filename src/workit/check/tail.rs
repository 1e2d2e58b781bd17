//! The end of a command's output.

use crate::model::secrets;
use crate::os::Stream;

/// How much is kept.
const TAIL_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Tail {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Tail {
    pub fn push(&mut self, _: Stream, chunk: &[u8]) {
        self.bytes.extend_from_slice(chunk);
        self.is_cut |= self.bytes.len() > TAIL_BYTES;
        self.bytes.drain(..self.bytes.len().saturating_sub(TAIL_BYTES));
    }

    pub fn masked(&self) -> Vec<u8> {
        // Half of a secret has no shape to be masked by, so the part of a word at the cut goes too.
        let line_end = self.bytes.iter().take(4096).position(|&byte| byte == b'\n');
        let word_end = line_end.or_else(|| self.bytes.iter().position(u8::is_ascii_whitespace));
        let start = word_end.filter(|_| self.is_cut).map_or(0, |end| end + 1);
        secrets::mask_bytes(&self.bytes[start..])
    }
}
