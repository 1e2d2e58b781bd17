//! Reading bytes as UTF-8, UTF-16 or UTF-32, with no need for a byte order mark.

use std::borrow::Cow;

/// Stands for a character that is not ASCII. No shape cares which it is.
pub const OTHER: u8 = 0x80;

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// UTF-8, or anything else that has ASCII as it is.
    Bytes,
    LittleEndian {
        width: usize,
    },
    BigEndian {
        width: usize,
    },
}

impl Encoding {
    /// The encodings that some part of `bytes` may be in, each with an offset to read from.
    pub fn candidates(bytes: &[u8]) -> Vec<(Self, usize)> {
        let mut candidates = vec![(Self::Bytes, 0)];
        // Wide ASCII is full of zeros. Inside a binary file it may begin at any byte.
        if bytes.len() > 4 && bytes.contains(&0) {
            for width in [2, 4] {
                for encoding in [Self::LittleEndian { width }, Self::BigEndian { width }] {
                    candidates.extend((0..width).map(|offset| (encoding, offset)));
                }
            }
        }
        candidates
    }

    pub fn width(self) -> usize {
        match self {
            Self::Bytes => 1,
            Self::LittleEndian { width } | Self::BigEndian { width } => width,
        }
    }

    /// One byte for each code unit.
    pub fn narrow(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let units = bytes.chunks_exact(self.width());
        match self {
            Self::Bytes => bytes.into(),
            Self::LittleEndian { .. } => units
                .map(|unit| match *unit {
                    [low @ ..0x80, 0] | [low @ ..0x80, 0, 0, 0] => low,
                    _ => OTHER,
                })
                .collect(),
            Self::BigEndian { .. } => units
                .map(|unit| match *unit {
                    [0, low @ ..0x80] | [0, 0, 0, low @ ..0x80] => low,
                    _ => OTHER,
                })
                .collect(),
        }
    }

    pub fn write(self, ascii: &str, output: &mut Vec<u8>) {
        let zeros = &[0; 3][..self.width() - 1];
        for byte in ascii.bytes() {
            match self {
                Self::BigEndian { .. } => output.extend(zeros.iter().chain([&byte])),
                _ => output.extend([&byte].into_iter().chain(zeros)),
            }
        }
    }
}
