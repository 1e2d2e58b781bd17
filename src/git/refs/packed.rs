//! The file `packed-refs`: searching it, and making its next version.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use gix::refs::packed::Buffer;

use super::{RefTarget, Update};
use crate::git::{ByteSlice, Error, IoContext, Result};
use crate::os;

pub const PACKED: &str = "packed-refs";

const HEADER: &str = "# pack-refs with:";
const PEELING: [&str; 2] = ["peeled", "fully-peeled"];

/// One version of `packed-refs`.
pub struct Packed {
    /// Git only ever replaces the file. While this one is open its inode cannot be used again,
    /// so the same inode means the same content.
    file: File,
    pub metadata: Metadata,
    buffer: Buffer,
}

impl Packed {
    pub fn open(path: PathBuf, hash: gix::hash::Kind) -> Result<Self> {
        let file = File::open(&path).reading(&path)?;
        let metadata = file.metadata().reading(&path)?;
        let buffer =
            Buffer::open(path, 32 << 10, hash).map_err(|error| Error::unreadable(PACKED, error))?;
        Ok(Self { file, metadata, buffer })
    }

    /// Whether this is the file that `now` describes.
    pub fn is(&self, now: &Metadata) -> bool {
        let version = |file: &Metadata| (os::file_id(file), os::change_times(file)[0], file.len());
        version(&self.metadata) == version(now)
    }

    pub fn find(&self, name: &[u8]) -> Result<Option<RefTarget>> {
        let found = self
            .buffer
            .try_find(name.as_bstr())
            .map_err(|error| Error::unreadable(PACKED, error))?;
        Ok(found
            .filter(|found| found.name.as_bstr() == name)
            .map(|found| RefTarget::Object(found.target())))
    }

    /// What the header promises about tags: that each is followed by what it peels to.
    fn peeling_traits(&self) -> Result<Vec<&'static str>> {
        let content = os::map(&self.file).reading(Path::new(PACKED))?;
        let header = content.lines().next().and_then(|line| line.strip_prefix(HEADER.as_bytes()));
        let is_promised =
            |name: &&str| header.unwrap_or_default().fields().any(|it| it == name.as_bytes());
        Ok(PEELING.into_iter().filter(is_promised).collect())
    }

    /// Where the first ref that does not sort below `name` begins. gix sorts the file if git did not.
    fn position(&self, name: &[u8]) -> usize {
        let records = self.buffer.as_ref();
        let (mut low, mut high) = (0, records.len());
        while low < high {
            let line_start =
                |at: usize| records[..at].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
            let mut start = line_start(low + (high - low) / 2);
            if records[start] == b'^' && start > low {
                start = line_start(start - 1);
            }
            let mut lines = records[start..].lines_with_terminator();
            let line = lines.next().unwrap_or_default();
            let peeled = lines.next().filter(|line| line.starts_with(b"^")).unwrap_or_default();
            if line.split_once_str(" ").unwrap_or_default().1.trim_ascii_end() < name {
                low = start + line.len() + peeled.len();
            } else {
                high = start;
            }
        }
        low
    }

    pub fn section(&self, prefix: &str) -> &[u8] {
        let start = self.position(prefix.as_bytes());
        let end = self.position(&[prefix.as_bytes(), b"\xff"].concat());
        &self.buffer.as_ref()[start..end.max(start)]
    }
}

/// The text of `packed-refs` after `updates`, all of which name commits.
pub fn with_updates<'a>(
    packed: Option<&Packed>,
    updates: impl Iterator<Item = &'a Update>,
) -> Result<Vec<u8>> {
    let records = packed.map(|packed| packed.buffer.as_ref()).unwrap_or_default();
    // A commit peels to nothing, so what was promised before still holds.
    let mut traits = match packed {
        Some(packed) if !records.is_empty() => packed.peeling_traits()?,
        _ => PEELING.into(),
    };
    traits.push("sorted");
    let mut content = format!("{HEADER} {} \n", traits.join(" ")).into_bytes();
    let mut copied = 0;
    for (name, new) in updates.map(|update| (&update.name, update.new)).collect::<BTreeMap<_, _>>()
    {
        let position = |name: &[u8]| packed.map_or(0, |packed| packed.position(name)).max(copied);
        content.extend(&records[copied..position(name.as_bytes())]);
        content.extend(format!("{new} {name}\n").bytes());
        copied = position(format!("{name}\0").as_bytes());
    }
    content.extend(&records[copied..]);
    Ok(content)
}
