//! One file of a reftable, as git's `Documentation/technical/reftable.adoc` describes it.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use flate2::{Crc, Decompress, FlushDecompress, Status};

use super::record::{Input, Log, Pointer, Record, Ref};
use crate::git::{Error, Result};
use crate::os::Mapped;

/// Five positions and a checksum, which follow a copy of the header at the end of the file.
const FOOTER: usize = 5 * 8 + 4;

pub struct Table {
    path: PathBuf,
    file: Mapped,
    hash: gix::hash::Kind,
    layout: Layout,
}

struct Layout {
    header_size: usize,
    /// Where the footer begins.
    end: usize,
    /// What a padded block is padded to.
    block_size: usize,
    /// Where a search for each kind of record begins: at their index, else at their first block.
    refs: Option<usize>,
    logs: Option<usize>,
}

struct Block<'a> {
    records: Cow<'a, [u8]>,
    /// Where the following block begins.
    next: usize,
}

impl Table {
    pub fn new(path: PathBuf, file: Mapped, hash: gix::hash::Kind) -> Result<Self> {
        match Layout::read(&file, hash) {
            Some(layout) => Ok(Self { path, file, hash, layout }),
            None => Err(Error::unreadable(
                path.display(),
                "it is damaged, or of a version of reftable that is unknown here",
            )),
        }
    }

    pub fn size(&self) -> usize {
        self.file.len()
    }

    pub fn refs(&self, keys: &Range<&[u8]>, visit: impl FnMut(&[u8], Ref)) -> Result<()> {
        self.scan(self.layout.refs, keys, visit).ok_or_else(|| self.damaged())
    }

    pub fn logs(&self, keys: &Range<&[u8]>, visit: impl FnMut(&[u8], Log)) -> Result<()> {
        self.scan(self.layout.logs, keys, visit).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        Error::unreadable(self.path.display(), "a block of it is damaged")
    }

    /// Goes down the levels of the index, and then along the blocks.
    fn scan<R: Record>(
        &self,
        root: Option<usize>,
        keys: &Range<&[u8]>,
        mut visit: impl FnMut(&[u8], R),
    ) -> Option<()> {
        let Some(mut at) = root else { return Some(()) };
        while self.kind_at(at) == Some(Pointer::BLOCK) {
            let found = self.walk(at, |last, Pointer(block)| match last < keys.start {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(block),
            })?;
            let ControlFlow::Break(block) = found else { return Some(()) };
            // An index is written after what it points to, so damage cannot lead round in a circle.
            at = Some(block).filter(|&block| block < at)?;
        }
        let walked = self.walk(at, |key, record| {
            if key >= keys.end {
                return ControlFlow::Break(());
            }
            if key >= keys.start {
                visit(key, record);
            }
            ControlFlow::Continue(())
        });
        walked.map(drop)
    }

    /// Visits the records of the block at `at`, and of the blocks of its kind that follow it.
    fn walk<R: Record, T>(
        &self,
        mut at: usize,
        mut visit: impl FnMut(&[u8], R) -> ControlFlow<T>,
    ) -> Option<ControlFlow<T>> {
        loop {
            let block = self.block(at, R::BLOCK)?;
            let (mut input, mut key) = (Input(&block.records), Vec::new());
            while !input.0.is_empty() {
                let record = input.record(&mut key, self.hash)?;
                if let found @ ControlFlow::Break(_) = visit(&key, record) {
                    return Some(found);
                }
            }
            at = block.next;
            match self.kind_at(at) {
                Some(kind) if kind == R::BLOCK => {}
                None | Some(b'i' | b'o' | b'g') => return Some(ControlFlow::Continue(())),
                // Taking damage for the end would make the later refs look deleted.
                Some(_) => return None,
            }
        }
    }

    /// The bytes from a block to the footer. The first block counts the file's header as its own.
    fn rest_at(&self, at: usize) -> Option<&[u8]> {
        self.file.get(at.max(self.layout.header_size)..self.layout.end)
    }

    fn kind_at(&self, at: usize) -> Option<u8> {
        self.rest_at(at)?.first().copied()
    }

    fn block(&self, at: usize, kind: u8) -> Option<Block<'_>> {
        let mut input = Input(self.rest_at(at)?.strip_prefix(&[kind])?);
        let size = input.number(3)?;
        let start = self.layout.end - input.0.len();
        let content_size = size.checked_sub(start - at)?;
        if kind == Log::BLOCK {
            let mut records = Vec::with_capacity(content_size);
            let mut zlib = Decompress::new(true);
            let status = zlib.decompress_vec(input.0, &mut records, FlushDecompress::Finish);
            status.ok().filter(|&status| status == Status::StreamEnd)?;
            records.truncate(without_restarts(&records)?.len());
            return Some(Block { records: records.into(), next: start + zlib.total_in() as usize });
        }
        let records = without_restarts(input.take(content_size)?)?.into();
        let is_padded = input.0.first() == Some(&0);
        Some(Block {
            records,
            next: at + size.max(usize::from(is_padded) * self.layout.block_size),
        })
    }
}

/// A block ends with points for a binary search, which at its size gains nothing over reading it.
fn without_restarts(content: &[u8]) -> Option<&[u8]> {
    let (rest, count) = content.split_last_chunk()?;
    rest.get(..rest.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?)
}

impl Layout {
    fn read(file: &[u8], hash: gix::hash::Kind) -> Option<Self> {
        let mut header = Input(file.strip_prefix(b"REFT")?);
        let (version, block_size) = (header.number(1)?, header.number(3)?);
        let _transactions = header.take(16)?;
        let hash_size = match version {
            1 => 20,
            2 => match header.take(4)? {
                b"sha1" => 20,
                b"s256" => 32,
                _ => return None,
            },
            _ => return None,
        };
        let header_size = file.len() - header.0.len();
        let end = header_size + header.0.len().checked_sub(header_size + FOOTER)?;

        let (footer, checksum) = file[end..].split_last_chunk()?;
        let mut crc = Crc::new();
        crc.update(footer);
        if crc.sum() != u32::from_be_bytes(*checksum) || hash_size != hash.len_in_bytes() {
            return None;
        }
        let mut footer = Input(footer.strip_prefix(&file[..header_size])?);
        let mut position = || footer.number(8).filter(|&position| position > 0);
        let [ref_index, _objects, _object_index, logs, log_index] = [(); 5].map(|()| position());
        let (refs, logs) = match file[header_size..end].first() {
            None => (None, None),
            Some(&Log::BLOCK) => (None, Some(0)),
            Some(_) => (Some(0), logs),
        };
        let (refs, logs) = (ref_index.or(refs), log_index.or(logs));
        Some(Self { header_size, end, block_size, refs, logs })
    }
}
