//! Fetching and pushing code, as the user's own `git fetch` and `git push` would.

use std::time::Duration;

use super::{PUSH, Pushed, lease, messages, transfer_limit};
use crate::git::{Error, Oid, Repo, Result, refs};

const HEADS: &str = "refs/heads/";
/// In milliseconds.
const RACE_PAUSES: [u64; 5] = [20, 50, 100, 300, 1000];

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
            // A branch that was deleted there is no longer submitted.
            "--prune",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
            "--refmap=",
            "--",
            remote,
        ];
        let fetch = || {
            repo.git
                .command(options)
                .args(&refspecs)
                .transfer(self.silence_limit, &|_| {})
                .read()
                .map(drop)
        };
        // Another git in this clone may be updating the same refs.
        for pause in RACE_PAUSES {
            match fetch() {
                Err(error) if error.lost_a_race() => {
                    std::thread::sleep(Duration::from_millis(pause))
                }
                result => return result,
            }
        }
        fetch()
    }

    /// Moves it to `new`, if it is still at `old`, which is null for one that is not there. The answer is `None` if git stopped by
    /// itself, as it does for a hook. It comes with all that was said.
    pub fn push(&self, old: Oid, new: Oid) -> Result<(Option<Pushed>, String)> {
        let (git, [_, address]) =
            self.repo.address(self.repo.users_git(), self.remote, None, HEADS);
        let name = format!("{HEADS}{}", self.branch);
        let refspecs = [format!("{new}:{name}")];
        let push = git.command(PUSH).args([&lease(&name, old), "--", &address]).args(&refspecs);
        let output = match push.transfer(transfer_limit(self.silence_limit), &|_| {}).output() {
            Err(ref error @ Error::TimedOut { ref said, .. }) => {
                let reason = format!("{error}\n{said}").trim_end().into();
                return Ok((Some(Pushed::Unanswered(reason)), said.clone()));
            }
            output => output?,
        };
        let answer = match messages::answers(&output, &refspecs) {
            Ok(mut results) => Some(results.remove(&name).unwrap_or_else(Pushed::silent)),
            Err(_) if output.code == 1 => None,
            Err(_) => Some(Pushed::Unanswered(output.said())),
        };
        Ok((answer, output.said()))
    }
}
