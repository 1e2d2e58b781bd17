//! Whether git would use a repository that it came upon: `safe.directory` and `safe.bareRepository`.
//!
//! Deviation: gix reads the first only from files, and the second not at all. The rules have also
//! changed between versions of git. So where they can matter, the user's git decides.

use std::path::Path;

use super::{Error, IoContext, Overrides, Repo, Result, Runner};
use crate::os;

/// The variables that steer git's search, of those that a [`Runner`] clears.
const AIMING: [&str; 2] = ["GIT_DIR", "GIT_WORK_TREE"];

impl Repo {
    /// Whether a setting could make git refuse this repository when it starts in `dir`, though gix
    /// has let it pass.
    pub(super) fn may_be_refused_from(&self, dir: &Path) -> bool {
        let is_bare_here = self.work_dir.is_none() || dir.starts_with(&self.common_dir);
        let limits_bare = self.config.string("safe.bareRepository").is_some();
        // An empty value takes back the ones before it.
        let takes_back_trust = self.config.strings("safe.directory").iter().any(String::is_empty);
        (is_bare_here && limits_bare) || takes_back_trust
    }

    /// Fails, in git's words, unless git finds and accepts this repository when it starts in `dir`.
    pub(super) fn check_accepted_from(&self, dir: &Path, overrides: &Overrides) -> Result<()> {
        let mut git = Runner::outside(dir);
        for name in AIMING.into_iter().filter(|_| overrides.from_process) {
            if let Some(value) = std::env::var_os(name) {
                git = git.variable(name, std::path::absolute(&value).reading(Path::new(&value))?);
            }
        }
        let output = git.command(["rev-parse", "--absolute-git-dir"]).output()?;
        if output.code != 0 {
            return Err(Error::NoRepository(output.stderr));
        }
        let found = os::path_from_bytes(output.stdout.strip_suffix(b"\n").unwrap_or_default());
        if found.canonicalize().reading(found)? != self.git_dir {
            let (ours, gits) = (self.git_dir.display(), found.display());
            return Err(Error::NoRepository(format!("git uses {gits} here, and not {ours}")));
        }
        Ok(())
    }
}
