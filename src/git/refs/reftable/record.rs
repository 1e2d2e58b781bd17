//! The records of a table. Every read gives `None` where the bytes are not what the format says.

use crate::git::refs::{RefTarget, ReflogEntry, Value};
use crate::git::{ByteSlice, Oid};

/// Bytes that are read from the front.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// Of `size` bytes, the highest first.
    pub fn number(&mut self, size: usize) -> Option<usize> {
        let bytes = self.take(size)?;
        bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)).try_into().ok()
    }

    /// As for offsets in a pack: each further byte adds one, so that no number has two spellings.
    /// gix's `leb64_from_read` lets the high bits of too long a number fall off.
    fn varint(&mut self) -> Option<u64> {
        let mut number = 0_u64;
        loop {
            let &byte = self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f);
            if byte < 0x80 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }

    fn size(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        self.size().and_then(|size| self.take(size))
    }

    fn id(&mut self, hash: gix::hash::Kind) -> Option<Oid> {
        self.take(hash.len_in_bytes())?.try_into().ok()
    }

    /// Turns `key` from the last record's into the next one's, and gives that record.
    pub fn record<R: Record>(&mut self, key: &mut Vec<u8>, hash: gix::hash::Kind) -> Option<R> {
        let shared = self.size().filter(|&shared| shared <= key.len())?;
        let size_and_tag = self.size()?;
        key.truncate(shared);
        key.extend_from_slice(self.take(size_and_tag >> 3)?);
        R::read(self, size_and_tag & 7, hash)
    }
}

pub trait Record: Sized {
    /// The first byte of the blocks that hold it.
    const BLOCK: u8;

    fn read(input: &mut Input, tag: usize, hash: gix::hash::Kind) -> Option<Self>;
}

/// Its key is the ref's name. `None` hides the ref of an older table.
pub struct Ref(pub Option<Value>);

impl Record for Ref {
    const BLOCK: u8 = b'r';

    fn read(input: &mut Input, tag: usize, hash: gix::hash::Kind) -> Option<Self> {
        let _transaction = input.varint()?;
        let direct = |id| Some(Value::Direct(RefTarget::of(Some(id))));
        Some(Self(match tag {
            0 => None,
            1 => direct(input.id(hash)?),
            2 => {
                let (id, _peeled) = (input.id(hash)?, input.id(hash)?);
                direct(id)
            }
            3 => Some(Value::Symbolic(input.text()?.into())),
            _ => return None,
        }))
    }
}

/// Its key is the ref's name, a NUL, and a number that sorts the newest entry first. `None` hides
/// the entry of an older table, or only says that the ref has a reflog.
pub struct Log(pub Option<ReflogEntry>);

impl Record for Log {
    const BLOCK: u8 = b'g';

    fn read(input: &mut Input, tag: usize, hash: gix::hash::Kind) -> Option<Self> {
        if tag == 0 {
            return Some(Self(None));
        }
        let (old, new) = (input.id(hash)?, input.id(hash)?);
        let (_name, _email) = (input.text()?, input.text()?);
        let seconds = input.varint()?.try_into().unwrap_or(i64::MAX);
        let _zone = input.take(2)?;
        let message = input.text()?.trim_ascii_end().to_str_lossy().into_owned();
        let entry = ReflogEntry { new: Some(new), seconds, millis: None, message };
        Some(Self((!old.is_null() || !new.is_null()).then_some(entry)))
    }
}

/// Where a block begins. Its key is the last one in that block.
pub struct Pointer(pub usize);

impl Record for Pointer {
    const BLOCK: u8 = b'i';

    fn read(input: &mut Input, _: usize, _: gix::hash::Kind) -> Option<Self> {
        input.size().map(Self)
    }
}
