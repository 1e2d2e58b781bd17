//! What git would choose for this user. Only git knows all the places that it looks in.

use std::path::PathBuf;

use super::{Repo, Result, Runner};
use crate::os::{self, OrLog as _};

impl Repo {
    fn variable(&self, name: &str) -> Option<String> {
        self.git.command(["var", name]).line().or_log(name)
    }

    pub fn pager(&self) -> Option<String> {
        self.variable("GIT_PAGER")
    }

    pub fn editor(&self) -> Option<String> {
        self.variable("GIT_EDITOR")
    }

    /// The author's name and email address, which git can work out from the account.
    pub fn author(&self) -> Option<(String, String)> {
        let signature = self.variable("GIT_AUTHOR_IDENT")?;
        let (name, rest) = signature.split_once(" <")?;
        Some((name.into(), rest.split_once('>')?.0.into()))
    }

    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let arguments = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
        Ok(os::path_from_bytes(self.git.command(arguments).read()?.trim_ascii_end()).into())
    }

    /// Takes one value of a key out of the repository's own file. One that is set elsewhere stays.
    pub fn unset(&self, key: &str, value: &str) -> Result<()> {
        let arguments = ["config", "--local", "--fixed-value", "--unset-all", key, value];
        self.git.command(arguments).output().map(drop)
    }
}

/// The paths that a key has outside any repository's own settings, with `~` spelled out.
pub fn users_paths(key: &str) -> Result<Vec<PathBuf>> {
    let list = ["config", "-z", "--show-scope", "--type=path", "--get-all", key];
    let output = Runner::outside(".".as_ref()).command(list).output()?;
    if output.code > 1 {
        return Err(output.error());
    }
    let (fields, mut paths) = (Vec::from_iter(output.stdout.split(|&byte| byte == 0)), Vec::new());
    for pair in fields.chunks_exact(2) {
        match (pair[0], pair[1]) {
            (b"local" | b"worktree", _) => {}
            (_, b"") => paths.clear(),
            (_, path) => paths.push(os::path_from_bytes(path).into()),
        }
    }
    Ok(paths)
}
