//! Tasks and their tips as one sorted block, so that a write can look one up among a million.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::git::Oid;
use crate::model::TaskId;
use crate::os::{self, Disk, OrLog as _};
use crate::store::Tips;

const ID_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 8;

pub struct Table {
    bytes: Box<dyn Deref<Target = [u8]> + Send + Sync>,
    /// Where the rows begin. Each is a task's id and its tip.
    start: usize,
    row_bytes: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self::of(&Tips::new())
    }
}

impl Table {
    pub fn of(tips: &Tips) -> Self {
        let mut bytes = Vec::new();
        for (task, tip) in tips {
            bytes.extend(task.as_bytes());
            bytes.extend(tip.as_bytes());
        }
        let tip_bytes = tips.values().next().map_or(0, |tip| tip.as_bytes().len());
        Self { bytes: Box::new(bytes), start: 0, row_bytes: ID_BYTES + tip_bytes }
    }

    fn rows(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn count(&self) -> usize {
        self.rows().len() / self.row_bytes
    }

    fn entry(&self, n: usize) -> (TaskId, Oid) {
        let row = &self.rows()[n * self.row_bytes..][..self.row_bytes];
        let (task, tip) = row.split_first_chunk().expect("a row begins with an id");
        (TaskId::from_bytes(*task), Oid::from_bytes_or_panic(tip))
    }

    pub fn entries(&self) -> impl Iterator<Item = (TaskId, Oid)> {
        (0..self.count()).map(|n| self.entry(n))
    }

    pub fn get(&self, task: TaskId) -> Option<Oid> {
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let middle = low.midpoint(high);
            match self.entry(middle) {
                (found, tip) if found == task => return Some(tip),
                (found, _) if found < task => low = middle + 1,
                _ => high = middle,
            }
        }
        None
    }

    /// The file is a checksum of the rest, the tip of the chain, and the rows.
    pub fn save(&self, disk: Disk, path: &Path, tip: Oid) {
        let content = [tip.as_bytes(), self.rows()].concat();
        let file = [&xxh3_64(&content).to_be_bytes()[..], &content].concat();
        disk.unsynced().replace(path, &file).or_log("caching an archive");
    }

    pub fn load(path: &Path, hash: gix::hash::Kind) -> Option<(Oid, Self)> {
        let bytes = os::map(&File::open(path).ok()?).or_log("reading a cached archive")?;
        let (checksum, content) = bytes.split_first_chunk::<CHECKSUM_BYTES>()?;
        let tip_bytes = hash.len_in_bytes();
        let tip = Oid::try_from(content.get(..tip_bytes)?).ok()?;
        let (start, row_bytes) = (CHECKSUM_BYTES + tip_bytes, ID_BYTES + tip_bytes);
        (*checksum == xxh3_64(content).to_be_bytes())
            .then(|| (tip, Self { bytes: Box::new(bytes), start, row_bytes }))
    }
}
