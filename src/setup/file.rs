//! One file of the user's that set-up edits.

use std::io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem, StorageFull};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{follow_links, is_ours, section, set_ours};
use crate::os::OrLog as _;
use crate::store::Store;
use crate::{Error, Result, git};

/// What setting something up, or removing it, did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SetupChange {
    /// The file.
    pub path: PathBuf,
    /// Whether anything is different now.
    pub changed: bool,
    /// What the user should know or do next.
    pub notes: Vec<String>,
}

/// A text file that may not exist yet. It is deleted only if this clone's set-up made it, and
/// nothing of the user's has been added.
pub struct SetupFile<'a> {
    store: &'a Store,
    path: PathBuf,
    /// With links followed: `AGENTS.md` is often one, and must stay one.
    pub(super) real: PathBuf,
    text: Option<String>,
}

impl<'a> SetupFile<'a> {
    pub(crate) fn open(store: &'a Store, path: PathBuf) -> Result<Self> {
        let real = follow_links(store.repo(), &path)?;
        let text = match fs::read_to_string(&real) {
            Err(error) if error.kind() == NotFound => None,
            read => Some(read.map_err(|error| file_error("read", &path, error))?),
        };
        Ok(Self { store, path, real, text })
    }

    /// Empty if there is no file.
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Replaces the text in one step, making the file and its folder if need be.
    pub fn write(&self, text: &str) -> Result<SetupChange> {
        let changed = text != self.text();
        if changed {
            let new_dirs =
                Vec::from_iter(self.real.ancestors().skip(1).take_while(|dir| !dir.exists()));
            crate::os::rewrite(&self.real, text.as_bytes())
                .map_err(|error| file_error("write", &self.path, error))?;
            let new_file = self.text.is_none().then_some(self.real.as_path());
            new_dirs.into_iter().chain(new_file).for_each(|made| set_ours(self.store, made, true));
        }
        Ok(self.change(changed))
    }

    /// Leaves `rest`, which is the text without our part. `is_blank` says that it holds nothing of
    /// the user's.
    pub fn leave(&self, rest: &str, is_blank: bool) -> Result<SetupChange> {
        let is_disposable = is_blank && rest != self.text() && is_ours(self.store, &self.real);
        let change = if is_disposable { self.delete()? } else { self.write(rest)? };
        // Another piece of ours may have yet to leave it.
        if !rest.contains("workit") {
            set_ours(self.store, &self.real, false);
        }
        Ok(change)
    }

    /// Adds `section` at the end, or renews it. Its first and last lines mark it.
    pub fn add_section(&self, section: &str) -> Result<SetupChange> {
        self.write(&section::with(self.text(), section))
    }

    /// Undoes [`Self::add_section`].
    pub fn remove_section(&self, section: &str) -> Result<SetupChange> {
        match section::without(self.text(), section) {
            Some(rest) => self.leave(&rest, rest.is_empty()),
            None => self.leave(self.text(), false),
        }
    }

    pub(super) fn delete(&self) -> Result<SetupChange> {
        fs::remove_file(&self.real).map_err(|error| file_error("write", &self.path, error))?;
        set_ours(self.store, &self.real, false);
        for dir in self.real.ancestors().skip(1).take_while(|dir| is_ours(self.store, dir)) {
            // It fails, as it should, unless our file was all that the folder held.
            if fs::remove_dir(dir).or_log("removing a folder that set-up made").is_some() {
                set_ours(self.store, dir, false);
            }
        }
        Ok(self.change(true))
    }

    fn change(&self, changed: bool) -> SetupChange {
        SetupChange { path: self.path.clone(), changed, notes: Vec::new() }
    }
}

pub(super) fn file_error(action: &'static str, path: &Path, source: io::Error) -> Error {
    let is_the_disks = action == "write"
        && matches!(source.kind(), PermissionDenied | ReadOnlyFilesystem | StorageFull);
    let error = git::Error::Io { action, path: path.into(), source };
    match is_the_disks {
        true => error.into(),
        false => Error::invalid(error.to_string(), "check the path and its permissions"),
    }
}
