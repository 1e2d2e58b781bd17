//! Asking the user's credential helpers, as git-credential(1) describes.

use std::time::Duration;

use super::{ByteSlice, Repo, Result};

impl Repo {
    /// The user's name and password for `url`, if a helper or the URL has them. Nobody is asked.
    pub fn credentials(&self, url: &str, limit: Duration) -> Result<Option<(String, String)>> {
        let git = self.users_git().variable("GIT_ASKPASS", "").variable("SSH_ASKPASS", "");
        let fill = git.command(["credential", "fill"]).input(format!("url={url}\n"));
        let output = fill.transfer(Some(limit), &|_| {}).output()?;
        let value = |key: &str| {
            let found = output.stdout.lines().find_map(|line| line.strip_prefix(key.as_bytes()));
            found.map(|it| it.to_str_lossy().into_owned())
        };
        Ok(value("username=").zip(value("password=")))
    }
}
