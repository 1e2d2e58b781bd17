//! Listing, fetching and pushing through the user's git, with nothing else changed.

mod branches;
mod listing;
mod messages;
mod urls;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::branches::RemoteBranch;
pub use self::messages::{Cause, Failure, Pushed, is_about_committer};
pub use self::urls::{Url, Urls};
use super::{Oid, Repo, Result, Runner};

/// The names of the copies of a remote that we fetch from and push to.
const FETCH_COPY: &str = "copy-for-fetch";
const PUSH_COPY: &str = "copy-for-push";

/// A fetch that changes nothing but the objects.
const FETCH: [&str; 9] = [
    "fetch",
    "--progress",
    "--no-tags",
    "--no-prune",
    "--no-filter",
    "--no-write-fetch-head",
    "--no-write-commit-graph",
    "--no-recurse-submodules",
    "--refmap=",
];

/// A push of the named refs and nothing else.
const PUSH: [&str; 6] = [
    "push",
    "--porcelain",
    "--progress",
    "--no-follow-tags",
    "--recurse-submodules=no",
    "--no-force-if-includes",
];

/// One repository elsewhere.
pub struct Remote<'a> {
    git: Runner,
    fetch_address: String,
    push_address: String,
    hash: gix::hash::Kind,
    /// Without one, someone is at a terminal to answer prompts and to press Ctrl-C.
    pub silence_limit: Option<Duration>,
    pub runs_pre_push: bool,
    /// A variable that is set for a push, by which its hooks can know it.
    pub push_marker: Option<&'static str>,
    /// In place of `push.pushOption`.
    pub push_options: Vec<String>,
    pub progress: &'a dyn Fn(&str),
}

/// What became of each ref, by its name, unless git reported on none.
pub type PushAnswer = Result<BTreeMap<String, Pushed>, Failure>;

/// One ref to push, by its full name.
#[derive(Clone, Debug)]
pub struct Push {
    pub name: String,
    pub new: Oid,
    /// Overwrite the remote's ref, but only if it still holds this.
    pub lease: Option<Oid>,
}

impl Repo {
    /// The fetch refspecs of a remote that write local refs under `prefix`.
    pub fn refspecs_into(&self, remote: &str, prefix: &str) -> Vec<String> {
        let mut refspecs = self.config.strings(&format!("remote.{remote}.fetch"));
        refspecs.retain(|refspec| {
            let Some((_, destination)) = refspec.split_once(':') else { return false };
            destination.starts_with(prefix)
                || destination.split_once('*').is_some_and(|(start, _)| prefix.starts_with(start))
        });
        refspecs
    }

    /// `name` is a remote's name, a URL or the path of a bundle. With `only`, one of its push
    /// URLs, every transfer goes to that repository. Objects go where `git` puts them.
    /// No local ref under `prefix` is moved.
    pub fn remote<'a>(
        &self,
        git: &Runner,
        name: &str,
        only: Option<&Url>,
        prefix: &str,
    ) -> Remote<'a> {
        let git = git
            .clone()
            .raw()
            .config("gc.auto=0")
            .config("maintenance.auto=false")
            .config("fetch.bundleURI=");
        let (git, [fetch_address, push_address]) = self.address(git, name, only, prefix);
        Remote {
            git,
            fetch_address,
            push_address,
            hash: self.hash(),
            silence_limit: None,
            runs_pre_push: false,
            push_marker: None,
            push_options: Vec::new(),
            progress: &|_| {},
        }
    }

    /// What to fetch from and what to push to, with a git that knows them.
    fn address(
        &self,
        mut git: Runner,
        name: &str,
        only: Option<&Url>,
        prefix: &str,
    ) -> (Runner, [String; 2]) {
        if self.overrides.from_process
            && let Some(namespace) = std::env::var_os("GIT_NAMESPACE")
        {
            git = git.variable("GIT_NAMESPACE", namespace);
        }
        let is_mirror =
            self.config.boolean(&format!("remote.{name}.mirror")).is_ok_and(|on| on == Some(true));
        let mut addresses = [name; 2];
        // After a push, git sets the local refs that the remote's refspecs map to, which would
        // undo a write made meanwhile. So such a remote is addressed by a copy without them.
        if only.is_some() || is_mirror || !self.refspecs_into(name, prefix).is_empty() {
            git = self.with_copies(git, name, only);
            addresses = [FETCH_COPY, PUSH_COPY];
        }
        (git, addresses.map(String::from))
    }

    /// Defines two remotes like `name`, with no refspecs and one URL each.
    fn with_copies(&self, mut git: Runner, name: &str, only: Option<&Url>) -> Runner {
        const LEFT_OUT: [&str; 7] =
            ["url", "pushurl", "fetch", "push", "mirror", "promisor", "partialclonefilter"];
        let urls = self.urls(name);
        let pushed = only.unwrap_or(&urls.push[0]);
        let (push_key, push_value) = pushed.setting.clone();
        // Git rewrites what we give it, so it gets the URL as it was set wherever that can be.
        let fetched = match only.filter(|url| !url.is_same_repository(&urls.fetch)) {
            None => urls.fetch.setting.1.clone(),
            Some(_) if push_key == "pushurl" => push_value.clone(),
            Some(url) => url.text.clone(),
        };
        let mut settings = vec![
            (format!("remote.{FETCH_COPY}.url"), fetched),
            (format!("remote.{PUSH_COPY}.url"), push_value.clone()),
        ];
        if push_key == "pushurl" {
            settings.push((format!("remote.{PUSH_COPY}.pushurl"), push_value));
        }
        let mut keys = self.config.names("remote", Some(name));
        keys.retain(|key| !LEFT_OUT.contains(&key.to_lowercase().as_str()));
        for key in keys {
            for value in self.config.strings(&format!("remote.{name}.{key}")) {
                let copy = |copy| (format!("remote.{copy}.{key}"), value.clone());
                settings.extend([FETCH_COPY, PUSH_COPY].map(copy));
            }
        }
        for (n, (key, value)) in settings.iter().enumerate() {
            // By way of a variable, since a URL may hold a password and arguments are public.
            git = git.config_from_variable(key, &format!("REMOTE_COPY_SETTING_{n}"), value);
        }
        git
    }
}

impl Remote<'_> {
    /// Fetches the objects of `wanted` and moves no ref. `known` are commits that we both have.
    pub fn fetch(&self, wanted: &[Oid], known: &[Oid]) -> Result<Result<(), Failure>> {
        // Left alone, git offers the tip of every ref that we have.
        let algorithm = if known.is_empty() { "noop" } else { "consecutive" };
        let git = self
            .git
            .clone()
            .without_hooks()
            .config(format!("fetch.negotiationAlgorithm={algorithm}"));
        // Syncing each loose object would cost more than keeping the pack.
        let command = git.config("fetch.unpackLimit=16").command(FETCH).args(["--stdin"]);
        let command =
            command.args(known.iter().take(2000).map(|id| format!("--negotiation-tip={id}")));
        let input: String = wanted.iter().map(|id| format!("{id}\n")).collect();
        let output = command
            .args(["--", &self.fetch_address])
            .input(input)
            .transfer(transfer_limit(self.silence_limit), self.progress)
            .output()?;
        Ok(if output.code == 0 { Ok(()) } else { Err(Failure::of_fetch(&output)) })
    }

    /// Fetches all the history of `tip`, whatever is here, and however shallow the clone is.
    pub fn refetch(&self, tip: Oid) -> Result<()> {
        let git = self.git.clone().without_hooks().variable("GIT_SHALLOW_FILE", "");
        let command =
            git.command(FETCH).args(["--refetch", "--", &self.fetch_address, &tip.to_string()]);
        command.transfer(transfer_limit(self.silence_limit), self.progress).read().map(drop)
    }

    pub fn push(&self, refs: &[Push]) -> Result<PushAnswer> {
        let leases = refs.iter().filter_map(|push| Some(lease(&push.name, push.lease?)));
        let refspecs = refs.iter().map(|push| format!("{}:{}", push.new, push.name));
        self.run_push(leases.collect(), refspecs.collect())
    }

    /// Pushes every ref under `prefix` that fast-forwards. Git matches each named ref against
    /// all the others, so thousands of them go faster this way.
    pub fn push_all(&self, prefix: &str) -> Result<PushAnswer> {
        self.run_push(Vec::new(), vec![format!("{prefix}*:{prefix}*")])
    }

    /// Deletes the refs that still hold these objects.
    pub fn delete(&self, refs: &[(String, Oid)]) -> Result<PushAnswer> {
        let leases = || refs.iter().map(|(name, old)| lease(name, *old));
        let refspecs = || refs.iter().map(|(name, _)| format!(":{name}")).collect();
        // Unless they are one transaction, the host rewrites its `packed-refs` for each.
        match self.run_push(leases().chain(["--atomic".into()]).collect(), refspecs())? {
            Ok(results) if results.values().all(|it| *it == Pushed::Accepted) => Ok(Ok(results)),
            _ => self.run_push(leases().collect(), refspecs()),
        }
    }

    fn run_push(&self, conditions: Vec<String>, refspecs: Vec<String>) -> Result<PushAnswer> {
        let mut git = self
            .git
            .clone()
            .config("push.autoSetupRemote=false")
            .config("push.negotiate=false")
            .config("push.pushOption=");
        if let Some(name) = self.push_marker {
            git = git.variable(name, "1");
        }
        let command = git
            .command(PUSH)
            .args((!self.runs_pre_push).then_some("--no-verify"))
            .args(self.push_options.iter().map(|option| format!("--push-option={option}")));
        let command = command.args(conditions).args(["--", &self.push_address]).args(&refspecs);
        let output =
            command.transfer(transfer_limit(self.silence_limit), self.progress).output()?;
        Ok(messages::answers(&output, &refspecs))
    }
}

/// A hook may run tests, and a host may think for a while between receiving a pack and answering.
fn transfer_limit(silence_limit: Option<Duration>) -> Option<Duration> {
    silence_limit.map(|limit| limit * 4)
}

fn lease(name: &str, old: Oid) -> String {
    format!("--force-with-lease={name}:{old}")
}
