//! Fetching and pushing code, as the user's own `git fetch` and `git push` would.

use std::time::Duration;

use super::{Push, Pushed};
use crate::git::{Error, Oid, Repo, Result, refs};

const HEADS: &str = "refs/heads/";

/// One branch on a named remote.
pub struct RemoteBranch<'a> {
    pub repo: &'a Repo,
    pub remote: &'a str,
    pub branch: &'a str,
    /// As [`super::Remote::silence_limit`].
    pub silence_limit: Option<Duration>,
}

impl RemoteBranch<'_> {
    pub fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}/{}", self.remote, self.branch)
    }

    /// Updates its tracking ref, and those of the branches that the remote is set to track. A bare
    /// or shallow clone tracks few, and also gets those of `wanted` that there are.
    pub fn fetch(&self, wanted: &[&str]) -> Result<()> {
        let Self { repo, remote, branch, .. } = *self;
        let mut refspecs = repo.config.strings(&format!("remote.{remote}.fetch"));
        refspecs.retain(|refspec| refspec.contains(":refs/remotes/") || refspec.starts_with('^'));
        if !refspecs.iter().any(|refspec| refspec.contains("refs/heads/*:")) {
            let valid = wanted
                .iter()
                .filter(|name| refs::is_valid_name(format!("{HEADS}{name}").as_bytes()));
            // As a pattern, a name that the remote lacks is no error.
            refspecs
                .extend(valid.map(|name| format!("+{HEADS}{name}*:refs/remotes/{remote}/{name}*")));
        }
        refspecs.push(format!("+{HEADS}{branch}:{}", self.tracking_ref()));
        let options = [
            "fetch",
            "--progress",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
            "--refmap=",
            "--",
            remote,
        ];
        let fetch = repo.git.command(options).args(refspecs);
        fetch.transfer(self.silence_limit, &|_| {}).read().map(drop)
    }

    /// Moves it forward to `new`, if it is still at `old`.
    pub fn push(&self, old: Oid, new: Oid) -> Result<Pushed> {
        let mut remote = self.repo.remote(&self.repo.git, self.remote, None, HEADS);
        remote.silence_limit = self.silence_limit;
        // Git LFS uploads its files from that hook.
        remote.runs_pre_push = true;
        remote.push_options = self.repo.config.strings("push.pushOption");
        let name = format!("{HEADS}{}", self.branch);
        let answer = match remote.push(&[Push { name: name.clone(), new, lease: Some(old) }]) {
            Ok(Ok(results)) => results.into_values().next(),
            Ok(Err(failure)) => Some(Pushed::Unanswered(failure.message)),
            Err(error @ Error::Cancelled) => return Err(error),
            Err(error) => Some(Pushed::Unanswered(error.to_string())),
        };
        let has_moved = || remote.branch(&name).is_ok_and(|tip| tip != Some(old));
        Ok(match answer.unwrap_or_else(Pushed::silent) {
            // Each host has its own words for a lost race.
            Pushed::Refused(reason) if has_moved() => Pushed::Raced(reason),
            answer => answer,
        })
    }
}
