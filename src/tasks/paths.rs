//! The files and folders that a person names.

use std::path::{Component, PathBuf};

use super::Tasks;
use crate::model::scope;
use crate::{Error, Result};

impl Tasks {
    /// A typed scope as it is stored.
    pub fn scope_from_top(&self, typed: &[String]) -> Result<Vec<String>> {
        let entry = |text: &String| {
            let (is_left_out, path) = scope::read_entry(text);
            Ok((is_left_out, if is_left_out { self.place_of(path)? } else { self.path_of(path)? }))
        };
        let entries = typed.iter().filter(|it| !it.is_empty()).map(entry).collect::<Result<_>>()?;
        scope::of(entries).map_err(|why| Error::invalid(why, "name other files or folders"))
    }

    /// Typed paths from the top, sorted, and none for the whole worktree.
    pub fn paths_from_top(&self, typed: &[String]) -> Result<Vec<String>> {
        let paths = typed.iter().filter(|it| !it.is_empty()).map(|it| self.path_of(it));
        let paths = paths.collect::<Result<std::collections::BTreeSet<_>>>()?;
        Ok(if paths.contains("") { Vec::new() } else { paths.into_iter().collect() })
    }

    fn path_of(&self, text: &str) -> Result<String> {
        let path = self.place_of(text)?;
        if scope::is_pattern(text) && !self.top().unwrap_or(&self.dir).join(&path).exists() {
            let hint = "name each file or folder on its own";
            return Err(Error::invalid(format!("{text} is a pattern"), hint));
        }
        Ok(path)
    }

    /// A path or a pattern, from the top.
    fn place_of(&self, text: &str) -> Result<String> {
        let top = self.top().unwrap_or(&self.dir);
        let start = if self.dir.starts_with(top) { &self.dir } else { top };
        let mut path = PathBuf::new();
        for part in start.join(text).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        let real = path.canonicalize().ok();
        let mut spellings = [Some(&path), real.as_ref()].into_iter().flatten();
        let Some(relative) = spellings.find_map(|path| path.strip_prefix(top).ok()) else {
            return Err(Error::invalid(
                format!("{text} is outside the checkout"),
                "name a file or a folder inside it",
            ));
        };
        Ok(self.repo().respell(relative.to_string_lossy().into_owned())?)
    }
}
