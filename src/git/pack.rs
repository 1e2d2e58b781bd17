//! Writing many objects as one pack.

use flate2::{Compress, Compression, FlushCompress};

use super::{Error, ObjectKind, Oid, Result, Runner};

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
    let mut deflater = Compress::new(Compression::fast(), true);
    for object in objects {
        write_header(&mut pack, object);
        pack.reserve(object.data.len() + object.data.len() / 4 + 128);
        deflater.reset();
        deflater
            .compress_vec(&object.data, &mut pack, FlushCompress::Finish)
            .map_err(|error| failed(&error))?;
    }
    let mut hasher = gix::hash::hasher(hash);
    hasher.update(&pack);
    pack.extend(hasher.try_finalize().map_err(|error| failed(&error))?.as_bytes());
    git.clone().raw().command(["index-pack", "--stdin"]).input(pack).read().map(drop)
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
