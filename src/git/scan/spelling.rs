//! Names on a disk that disregards their case or their Unicode form, as a Mac's does.
//!
//! Git asks the disk for each tracked file by the name that the index has, so that name wins. Only
//! the disk can say that two names are one file: a setting may have been copied from elsewhere.

use std::collections::HashSet;
use std::fs::{DirEntry, FileType};
use std::path::Path;

use unicode_normalization::UnicodeNormalization as _;

use super::walk::Found;
use crate::git::{BStr, BString, ByteSlice, Config, Result};
use crate::os;

/// One thing in a folder.
pub struct Listed {
    pub name: BString,
    pub kind: FileType,
    /// `None` if the folder lists it under another name.
    pub entry: Option<DirEntry>,
}

/// `core.ignoreCase` and `core.precomposeUnicode`.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub ignores_case: bool,
    pub precomposes: bool,
}

impl Spelling {
    pub fn of(config: &Config) -> Result<Self> {
        let is_set = |key| config.boolean(key).map(|value| value == Some(true));
        Ok(Self {
            ignores_case: is_set("core.ignoreCase")?,
            precomposes: is_set("core.precomposeUnicode")?,
        })
    }

    pub fn may_differ(self) -> bool {
        self.ignores_case || self.precomposes
    }

    /// Equal for names that git takes for one. It folds the case of ASCII letters only.
    fn key(self, name: &[u8]) -> BString {
        let name = self.composed(name).unwrap_or_else(|| name.into());
        if self.ignores_case { name.to_ascii_lowercase().into() } else { name }
    }

    fn composed(self, name: &[u8]) -> Option<BString> {
        let text = name.to_str().ok().filter(|text| self.precomposes && !text.is_ascii())?;
        Some(BString::from(String::from_iter(text.nfc()))).filter(|composed| composed != name)
    }

    /// Gives a folder's listing the names that git would use. `tracked` are those that the index
    /// has in it. Says whether the disk had one of them under another name.
    pub fn respell(self, dir: &Path, listing: &mut Vec<Listed>, tracked: &HashSet<&[u8]>) -> bool {
        let look_up = |name: &[u8]| dir.join(os::path_from_bytes(name)).symlink_metadata().ok();
        let names: HashSet<BString> = listing.iter().map(|it| it.name.clone()).collect();
        let unlisted = tracked.iter().filter(|name| !names.contains(name.as_bstr()));
        let found = unlisted.filter_map(|&name| {
            Some(Listed { name: name.into(), kind: look_up(name)?.file_type(), entry: None })
        });
        let found = Vec::from_iter(found);
        let keys: HashSet<_> = found.iter().map(|it| self.key(&it.name)).collect();
        let is_new = |it: &Listed| !tracked.contains(&it.name[..]);
        listing.retain(|it| keys.is_empty() || !is_new(it) || !keys.contains(&self.key(&it.name)));
        for it in listing.iter_mut().filter(|it| is_new(it)) {
            let composed = self.composed(&it.name);
            let composed = composed.filter(|name| !names.contains(name) && look_up(name).is_some());
            composed.into_iter().for_each(|name| it.name = name);
        }
        listing.extend(found);
        !keys.is_empty()
    }

    /// A folder that the index spells two ways is read twice. Drops from the new files those that
    /// are known by the other name.
    pub fn drop_doubles<'a>(self, found: &mut Found, tracked: impl Iterator<Item = &'a BStr>) {
        let mut seen: HashSet<_> = tracked.map(|path| self.key(path)).collect();
        found.suspects.retain(|(path, old)| old.is_some() || seen.insert(self.key(path)));
    }

    /// A path that a person typed, as one of `paths` spells it, or the folder of one.
    pub fn find<'a>(
        self,
        typed: &str,
        paths: impl Iterator<Item = &'a BStr> + Clone,
    ) -> Option<String> {
        let start = |path: &'a BStr| {
            let end = path.find_iter("/").nth(typed.matches('/').count());
            &path[..end.unwrap_or(path.len())]
        };
        let (key, mut starts) = (self.key(typed.as_bytes()), paths.map(start));
        if starts.clone().any(|start| start == typed) {
            return None;
        }
        starts.find(|start| self.key(start) == key).map(ToString::to_string)
    }
}
