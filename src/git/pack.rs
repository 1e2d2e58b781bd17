//! Writing many objects as one pack.

use flate2::{Compress, Compression, FlushCompress};

use super::{Error, ObjectKind, Oid, Result, Runner};
use crate::os;

#[derive(Clone)]
pub struct Object {
    pub id: Oid,
    pub kind: ObjectKind,
    pub data: Vec<u8>,
}

/// Git checks the pack, indexes it and syncs both files.
pub fn store(git: &Runner, hash: gix::hash::Kind, objects: &[Object]) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| Error::unreadable("a new pack", error);
    let mut pack =
        [&b"PACK"[..], &2_u32.to_be_bytes(), &(objects.len() as u32).to_be_bytes()].concat();
    let entries = |deflater: &mut Compress, objects: &&[Object]| {
        let mut entries = Vec::new();
        for object in *objects {
            write_header(&mut entries, object);
            entries.reserve(object.data.len() + object.data.len() / 4 + 128);
            deflater.reset();
            deflater.compress_vec(&object.data, &mut entries, FlushCompress::Finish)?;
        }
        Ok::<_, flate2::CompressError>(entries)
    };
    let batches: Vec<_> = objects.chunks(256).collect();
    os::in_parallel(
        &batches,
        1,
        || deflater(0),
        entries,
        |entries| entries.map(|entries| pack.extend(entries)),
    )
    .map_err(|error| failed(&error))?;
    let mut hasher = gix::hash::hasher(hash);
    hasher.update(&pack);
    pack.extend(hasher.try_finalize().map_err(|error| failed(&error))?.as_bytes());
    git.clone().raw().command(["index-pack", "--stdin"]).input(pack).read().map(drop)
}

/// Setting one up costs more than an event takes to compress, and less with a small window.
pub fn deflater(size: usize) -> Compress {
    Compress::new_with_window_bits(Compression::fast(), true, if size < 4096 { 11 } else { 15 })
}

fn write_header(pack: &mut Vec<u8>, object: &Object) {
    let kind: u8 = match object.kind {
        ObjectKind::Commit => 1,
        ObjectKind::Tree => 2,
        ObjectKind::Blob => 3,
        ObjectKind::Tag => 4,
    };
    let mut byte = (kind << 4) | (object.data.len() & 0xf) as u8;
    let mut rest = object.data.len() >> 4;
    while rest != 0 {
        pack.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    pack.push(byte);
}
