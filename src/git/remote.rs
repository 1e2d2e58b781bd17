//! Listing, fetching and pushing through the user's git, with nothing else changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::time::Duration;

use super::runner::Output;
use super::{ByteSlice, Oid, Repo, Result, Runner, parse_oid};

/// The name under which a remote is addressed without its fetch refspecs.
const ALIAS: &str = "workit-sync";

/// One remote, and one namespace of refs on it.
pub struct Remote<'a> {
    git: Runner,
    address: String,
    hash: gix::hash::Kind,
    prefix: &'static str,
    /// Without one, someone is at a terminal to answer prompts and to press Ctrl-C.
    pub silence_limit: Option<Duration>,
    pub is_bundle: bool,
    pub runs_pre_push: bool,
    pub progress: &'a dyn Fn(&str),
}

/// One ref to push, by its name after the prefix.
#[derive(Clone, Debug)]
pub struct Push {
    pub name: String,
    pub new: Oid,
    /// Overwrite the remote's ref, but only if it still holds this.
    pub lease: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pushed {
    Accepted,
    /// Someone else moved the ref first.
    Raced(String),
    Refused(String),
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

    /// As for git, a bundle is known by its first line, and a path starts at the checkout's top.
    fn is_bundle(&self, remote: &str) -> bool {
        let url = self.config.strings(&format!("remote.{remote}.url")).into_iter().next();
        let top = self.work_dir.as_deref().unwrap_or(&self.git_dir);
        let path = top.join(url.as_deref().unwrap_or(remote));
        let mut start = [0; 16];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start.ends_with(b" git bundle\n")
    }

    /// `name` is a remote's name, a URL or the path of a bundle. Objects go where `git` puts them.
    pub fn remote<'a>(&self, git: &Runner, name: &str, prefix: &'static str) -> Remote<'a> {
        let config = &self.config;
        let mut git = git
            .clone()
            .raw()
            .config("gc.auto=0")
            .config("maintenance.auto=false")
            .config("fetch.bundleURI=");
        let mut address = name.to_owned();
        let is_mirror =
            config.boolean(&format!("remote.{name}.mirror")).is_ok_and(|on| on == Some(true));
        // After a push, git sets the local refs that the remote's refspecs map to, which would
        // undo a write made meanwhile. So such a remote is addressed by a copy without them.
        if is_mirror || !self.refspecs_into(name, prefix).is_empty() {
            let keys = config.names("remote", name).into_iter().filter(|key| {
                !["fetch", "push", "mirror", "promisor", "partialclonefilter"]
                    .contains(&key.to_lowercase().as_str())
            });
            let settings = keys.flat_map(|key| {
                config
                    .strings(&format!("remote.{name}.{key}"))
                    .into_iter()
                    .map(move |value| (key.clone(), value))
            });
            for (n, (key, value)) in settings.enumerate() {
                // By way of a variable, since a URL may hold a password and arguments are public.
                git = git.config_from_variable(
                    &format!("remote.{ALIAS}.{key}"),
                    &format!("WORKIT_REMOTE_{n}"),
                    &value,
                );
            }
            address = ALIAS.into();
        }
        Remote {
            git,
            address,
            hash: self.hash(),
            prefix,
            silence_limit: None,
            is_bundle: self.is_bundle(name),
            runs_pre_push: false,
            progress: &|_| {},
        }
    }
}

impl Remote<'_> {
    /// The refs under the prefix, by the rest of their names.
    pub fn list(&self) -> Result<BTreeMap<String, Oid>> {
        let command = self.git.command([
            "ls-remote",
            "--refs",
            "--",
            &self.address,
            &format!("{}*", self.prefix),
        ]);
        let listing = command.transfer(self.silence_limit, self.progress).read()?;
        let mut refs = Vec::new();
        for (hex, name) in listing.lines().filter_map(|line| line.split_once_str("\t")) {
            let Some(name) = name.strip_prefix(self.prefix.as_bytes()) else { continue };
            let id = parse_oid(self.hash, hex).ok_or_else(|| {
                super::Error::unreadable(
                    "the remote",
                    format!("its objects are not named by {}", self.hash),
                )
            })?;
            refs.push((name.to_str_lossy().into_owned(), id));
        }
        Ok(refs.into_iter().collect())
    }

    /// Fetches the objects of `wanted` and moves no ref. `known` are commits that we both have.
    pub fn fetch(&self, wanted: &[Oid], known: &[Oid]) -> Result<Output> {
        // Left alone, git offers the tip of every ref that we have.
        let algorithm = if known.is_empty() { "noop" } else { "consecutive" };
        let git = self
            .git
            .clone()
            .without_hooks()
            .config(format!("fetch.negotiationAlgorithm={algorithm}"));
        let options = [
            "fetch",
            "--progress",
            "--no-tags",
            "--no-prune",
            "--no-filter",
            "--no-write-fetch-head",
            "--no-write-commit-graph",
            "--no-recurse-submodules",
            "--refmap=",
            "--stdin",
        ];
        // Syncing each loose object would cost more than keeping the pack.
        let command = git.config("fetch.unpackLimit=16").command(options);
        let command =
            command.args(known.iter().take(2000).map(|id| format!("--negotiation-tip={id}")));
        let input: String = wanted.iter().map(|id| format!("{id}\n")).collect();
        command
            .args(["--", &self.address])
            .input(input)
            .transfer(self.transfer_limit(), self.progress)
            .output()
    }

    /// A host may think for a while between receiving a pack and answering.
    fn transfer_limit(&self) -> Option<Duration> {
        self.silence_limit.map(|limit| limit * 4)
    }

    /// What became of each ref. Where git reports on none, the push failed as a whole.
    pub fn push(&self, refs: &[Push]) -> Result<Result<BTreeMap<String, Pushed>, String>> {
        let prefix = self.prefix;
        let leases = refs.iter().filter_map(|push| {
            Some(format!("--force-with-lease={prefix}{}:{}", push.name, push.lease?))
        });
        self.run_push(
            leases.collect(),
            refs.iter().map(|push| format!("{}:{prefix}{}", push.new, push.name)).collect(),
        )
    }

    /// Pushes every ref under the prefix that fast-forwards. Git matches each named ref against
    /// all the others, so thousands of them go faster this way.
    pub fn push_all(&self) -> Result<Result<BTreeMap<String, Pushed>, String>> {
        self.run_push(Vec::new(), vec![format!("{0}*:{0}*", self.prefix)])
    }

    fn run_push(
        &self,
        leases: Vec<String>,
        refspecs: Vec<String>,
    ) -> Result<Result<BTreeMap<String, Pushed>, String>> {
        let options = [
            "push",
            "--porcelain",
            "--progress",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--no-force-if-includes",
        ];
        let git =
            self.git.clone().config("push.autoSetupRemote=false").config("push.negotiate=false");
        let command = git
            .variable("WORKIT_SYNCING", "1")
            .command(options)
            .args((!self.runs_pre_push).then_some("--no-verify"));
        let command = command.args(leases).args(["--", &self.address]).args(refspecs);
        let output = command.transfer(self.transfer_limit(), self.progress).output()?;
        let mut results = BTreeMap::new();
        for line in output.stdout.to_str_lossy().lines() {
            let [flag, refspec, summary] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                continue;
            };
            let Some(name) =
                refspec.split_once(':').and_then(|(_, to)| to.strip_prefix(self.prefix))
            else {
                continue;
            };
            // With several push URLs a ref is reported once for each, and any failure counts.
            if flag == "!" {
                results.insert(name.to_owned(), classify(summary, &output.stderr));
            } else {
                results.entry(name.to_owned()).or_insert(Pushed::Accepted);
            }
        }
        Ok(if results.is_empty() && output.code != 0 {
            Err(output.error().to_string())
        } else {
            Ok(results)
        })
    }
}

fn classify(summary: &str, stderr: &str) -> Pushed {
    const RACES: &[&str] = &[
        "fetch first",
        "non-fast-forward",
        "stale info",
        "failed to update ref",
        "failed to lock",
        "cannot lock ref",
        "incorrect old value",
        "already exists",
    ];
    let reason =
        summary.split_once('(').map_or(summary, |(_, reason)| reason.trim_end_matches(')'));
    let said: Vec<_> =
        stderr.split("; ").filter(|line| line.starts_with("remote: ")).take(3).collect();
    let explanation = [reason].into_iter().chain(said).collect::<Vec<_>>().join("; ");
    if RACES.iter().any(|race| reason.contains(race)) {
        Pushed::Raced(explanation)
    } else {
        Pushed::Refused(explanation)
    }
}
