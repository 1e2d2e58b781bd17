//! Merging loose objects and whole packs into one pack.

use std::fs;
use std::path::PathBuf;

use super::{ByteSlice, IoContext, Oid, Repo, Result, parse_oid};
use crate::os::{self, OrLog as _};

impl Repo {
    fn pack_dir(&self) -> PathBuf {
        self.objects.dir().join("pack")
    }

    fn pack_file(&self, name: &str, extension: &str) -> PathBuf {
        self.pack_dir().join(format!("pack-{name}.{extension}"))
    }

    /// `None` for a pack that is gone, or that someone has asked git to keep.
    pub fn size_of_pack(&self, name: &str) -> Option<u64> {
        parse_oid(self.hash(), name).filter(|_| !self.pack_file(name, "keep").exists())?;
        Some(self.pack_file(name, "pack").metadata().ok()?.len())
    }

    /// Whether the repository forbids deleting objects, so that a new pack could only add copies.
    pub fn has_precious_objects(&self) -> bool {
        self.format.has_precious_objects
    }

    /// A multi-pack index would go on naming a pack that we removed.
    pub fn may_remove_packs(&self) -> bool {
        !self.has_precious_objects()
            && !["multi-pack-index", "multi-pack-index.d"]
                .iter()
                .any(|name| self.pack_dir().join(name).exists())
    }

    /// Packs `loose` and all that is in `packs`, removes those, and names what it made.
    /// `pack.packSizeLimit` can make that more than one pack.
    pub fn repack(&self, loose: &[Oid], packs: &[String]) -> Result<Vec<String>> {
        let git = self.git.clone().raw();
        let mut input: String = loose.iter().map(|id| format!("{id}\n")).collect();
        for name in packs {
            let path = self.pack_file(name, "idx");
            let index = fs::read(&path).reading(&path)?;
            for line in git.command(["show-index"]).input(index).read()?.lines() {
                input.extend(line.fields().nth(1).map(|id| format!("{}\n", id.as_bstr())));
            }
        }
        let command = git.command(["pack-objects", "-q", "--delta-base-offset"]);
        let made = command.args([self.pack_dir().join("pack")]).input(input).line()?;
        let made: Vec<_> = made.lines().map(String::from).collect();
        // The old copies go only once the new ones are sure to outlast a crash.
        self.disk.sync_dir(&self.pack_dir()).writing(&self.pack_dir())?;
        for old in packs.iter().filter(|old| !made.contains(old)) {
            for extension in ["idx", "rev", "pack"] {
                os::remove_if_present(&self.pack_file(old, extension)).or_log("removing a pack");
            }
        }
        self.objects.remove_loose(loose);
        Ok(made)
    }
}
