//! Whether a check's Python imported the commit's code, or another copy of the project.
//!
//! An installed package leads Python to the same files wherever it runs, and no variable shows that.
//! But Python keeps the bytecode of each import under `PYTHONPYCACHEPREFIX`, by the source's path.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use crate::Result;
use crate::git::{IoContext, Repo};
use crate::os::{self, OrLog as _};

const INSTALL_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];
/// Where a project keeps the packages that get installed.
const SOURCE_FOLDERS: [&str; 2] = ["", "src"];

/// The bytecode of the runs in a scratch worktree.
pub struct Imports<'a> {
    dir: PathBuf,
    top: &'a Path,
    /// The scratch worktree, and the user's checkout, which has the files that a branch removes.
    checkouts: [&'a Repo; 2],
}

enum Source {
    /// In the scratch worktree, or gone.
    Own(PathBuf),
    /// A file of the project, in another checkout or clone.
    Checkout(PathBuf),
    /// An installed copy of the project's file `original`, which is part of `package`.
    Installed {
        file: PathBuf,
        original: PathBuf,
        package: PathBuf,
    },
    Library,
}

impl<'a> Imports<'a> {
    /// Only other people's libraries keep their bytecode, so all other imports will leave a trace.
    pub fn begin(scratch: &'a Repo, top: &'a Path, users: &'a Repo) -> Result<Self> {
        let dir = scratch.git_dir.join("workit-imports");
        let imports = Self { dir, top, checkouts: [scratch, users] };
        for (bytecode, source) in imports.all() {
            if !matches!(source, Source::Library) {
                os::remove_if_present(&bytecode).removing(&bytecode)?;
            }
        }
        Ok(imports)
    }

    pub(super) fn watch(&self, command: &mut Command) {
        command.env("PYTHONPYCACHEPREFIX", &self.dir).env_remove("PYTHONDONTWRITEBYTECODE");
    }

    /// A file that was imported in place of the commit's.
    pub fn stray(&self) -> Option<PathBuf> {
        let all = self.all();
        // A test runner may itself use a release of the project, beside the code under test.
        let is_tested = |package: &Path| {
            let names = [package.to_owned(), package.join("__init__.py")];
            let is_it = |file: &Path| names.iter().any(|name| file.ends_with(name));
            all.iter().any(|(_, source)| matches!(source, Source::Own(file) if is_it(file)))
        };
        all.iter().find_map(|(_, source)| match source {
            Source::Checkout(file) => Some(file.clone()),
            Source::Installed { file, original, package } => {
                let differs = fs::read(file).ok() != fs::read(original).ok();
                (differs && !is_tested(package)).then(|| file.clone())
            }
            Source::Own(_) | Source::Library => None,
        })
    }

    fn all(&self) -> Vec<(PathBuf, Source)> {
        let found = WalkDir::new(&self.dir).sort_by_file_name().into_iter().flatten();
        let found = Vec::from_iter(found.filter(|it| it.file_type().is_file()));
        let checkouts = self.checkouts.iter().filter(|_| !found.is_empty());
        let files = checkouts.filter_map(|it| it.tracked_files().or_log("listing a checkout"));
        let tracked = files.flatten().map(|it| os::path_from_bytes(&it).to_owned()).collect();
        found.iter().map(|it| (it.path().into(), self.source_of(it.path(), &tracked))).collect()
    }

    /// `<prefix>/a/b.cpython-311.pyc` is made from `/a/b.py`.
    fn source_of(&self, bytecode: &Path, tracked: &HashSet<PathBuf>) -> Source {
        let path = Path::new("/").join(bytecode.strip_prefix(&self.dir).unwrap_or(bytecode));
        let path = path.with_file_name(path.file_prefix().unwrap_or_default()).with_extension("py");
        let file = match path.canonicalize() {
            Ok(file) if !file.starts_with(self.top) => file,
            _ => return Source::Own(path),
        };
        let copy_under = |root: &Path| {
            let rest = file.strip_prefix(root).ok()?;
            if !INSTALL_FOLDERS.iter().any(|name| root.ends_with(name)) {
                let is_ours = tracked.contains(rest) && root.join(".git").exists();
                return is_ours.then(|| Source::Checkout(file.clone()));
            }
            let mut originals = SOURCE_FOLDERS.iter().map(|folder| Path::new(folder).join(rest));
            let original = self.top.join(originals.find(|it| tracked.contains(it))?);
            let package = rest.iter().next()?.into();
            Some(Source::Installed { file: file.clone(), original, package })
        };
        file.ancestors().find_map(copy_under).unwrap_or(Source::Library)
    }
}
