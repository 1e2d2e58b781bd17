//! The files and folders that a person names.

use std::path::{Component, PathBuf};

use super::Tasks;
use crate::{Error, Result};

impl Tasks {
    /// Typed paths as they are stored: from the top, sorted, and none for the whole worktree.
    pub fn paths_from_top(&self, typed: &[String]) -> Result<Vec<String>> {
        let top = self.top().unwrap_or(&self.dir);
        let start = if self.dir.starts_with(top) { &self.dir } else { top };
        let mut paths = std::collections::BTreeSet::new();
        for text in typed.iter().filter(|text| !text.is_empty()) {
            let mut path = PathBuf::new();
            for part in start.join(text).components() {
                if part == Component::ParentDir {
                    path.pop();
                } else {
                    path.push(part);
                }
            }
            let real = path.canonicalize().ok();
            let Some(relative) = [Some(&path), real.as_ref()]
                .into_iter()
                .flatten()
                .find_map(|path| path.strip_prefix(top).ok())
            else {
                return Err(Error::invalid(
                    format!("{text} is outside the checkout"),
                    "name a file or a folder inside it",
                ));
            };
            if text.contains(['*', '?']) && real.is_none() {
                return Err(Error::invalid(
                    format!("{text} is a pattern"),
                    "name each file or folder on its own",
                ));
            }
            paths.insert(self.repo().respell(relative.to_string_lossy().into_owned())?);
        }
        Ok(if paths.contains("") { Vec::new() } else { paths.into_iter().collect() })
    }
}
