//! Which files a check's Python imports.
//!
//! An editable install leads Python to one checkout, wherever it runs, and no variable shows that.
//! But Python keeps the bytecode of each import under `PYTHONPYCACHEPREFIX`, by the source's path.

use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use crate::Result;
use crate::git::{ByteSlice, IoContext, Repo};
use crate::os::{self, OrLog as _};

/// The bytecode of one run.
pub struct Imports(PathBuf);

impl Imports {
    /// For a run in the scratch worktree `scratch`.
    pub fn begin(scratch: &Repo) -> Result<Self> {
        let dir = scratch.git_dir.join("workit-imports");
        os::remove_all(&dir).removing(&dir)?;
        Ok(Self(dir))
    }

    pub(super) fn watch(&self, command: &mut Command) {
        command.env("PYTHONPYCACHEPREFIX", &self.0).env_remove("PYTHONDONTWRITEBYTECODE");
    }

    /// An imported file that one of the user's checkouts tracks.
    pub fn stray(&self, repo: &Repo) -> Result<Option<PathBuf>> {
        let bytecode = WalkDir::new(&self.0).sort_by_file_name().into_iter().flatten();
        let sources = Vec::from_iter(bytecode.filter_map(|it| self.source_of(it.path())));
        for worktree in repo.worktrees()? {
            let inside = sources.iter().filter_map(|it| it.strip_prefix(&worktree.top).ok());
            let mut inside = inside.peekable();
            let (Some(_), Some(git_dir)) = (inside.peek(), &worktree.git_dir) else { continue };
            let tracked = repo.tracked_in(git_dir)?;
            if let Some(it) = inside.find(|it| tracked.blob(os::bytes_of(it).as_bstr()).is_some()) {
                return Ok(Some(worktree.top.join(it)));
            }
        }
        Ok(None)
    }

    /// `<prefix>/a/b.cpython-311.pyc` is made from `/a/b.py`.
    fn source_of(&self, bytecode: &Path) -> Option<PathBuf> {
        let path = Path::new("/").join(bytecode.strip_prefix(&self.0).ok()?);
        let source = path.with_file_name(path.file_prefix()?).with_extension("py");
        (path.extension()? == "pyc").then(|| source.canonicalize().ok())?
    }
}

impl Drop for Imports {
    fn drop(&mut self) {
        os::remove_all(&self.0).or_log("removing a run's bytecode");
    }
}
