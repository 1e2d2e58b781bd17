//! What git and hosts say about a transfer, as types. Nothing else reads their wording.

use std::collections::{BTreeMap, HashSet};

use super::PushAnswer;
use crate::git::{ByteSlice, Error, Output};

/// What became of one ref in a push.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pushed {
    Accepted,
    /// Someone else moved the ref first.
    Raced(String),
    Refused(String),
    /// The ref may have moved or not.
    Unanswered(String),
}

/// A fetch or a push that failed as a whole.
#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The remote does not let us in. Asking for less cannot help, and may prompt each time.
    Denied,
    /// The connection broke, or was never made.
    Connection,
    /// Protocol version 0, and some hosts on any version, serve only the tips of the moment.
    Withheld,
    /// A ref in this repository names no object.
    BrokenLocalRef,
    Other,
}

const DENIED: &[&str] = &[
    "Authentication failed",
    "could not read Username",
    "could not read Password",
    "denied",
    "error: 403",
    "not enabled",
];
const CONNECTION: &[&str] = &[
    "hung up",
    "early EOF",
    "disconnect",
    "unable to access",
    "Could not read from remote",
    "RPC failed",
    "onnection",
    "No space left",
];
const WITHHELD: &[&str] = &["unadvertised object", "not our ref"];
const BROKEN_LOCAL_REF: &[&str] = &["bad object refs/"];
const FORGED: &[&str] = &["invalid committer", "invalid author", "forge committer", "forge author"];
const RACED: &[&str] = &[
    "fetch first",
    "non-fast-forward",
    "stale info",
    "failed to update ref",
    "failed to lock",
    "cannot lock ref",
    "incorrect old value",
    "already exists",
];

fn mentions(text: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| text.contains(sign))
}

impl Failure {
    pub(super) fn of_fetch(output: &Output) -> Self {
        let causes = [
            (Cause::BrokenLocalRef, BROKEN_LOCAL_REF),
            (Cause::Withheld, WITHHELD),
            (Cause::Connection, CONNECTION),
        ];
        Self::new(output, output.stderr.clone(), &causes)
    }

    fn of_push(output: &Output) -> Self {
        let causes = [(Cause::Denied, DENIED), (Cause::Connection, CONNECTION)];
        Self::new(output, output.error().to_string(), &causes)
    }

    /// The first cause that fits counts.
    fn new(output: &Output, message: String, causes: &[(Cause, &[&str])]) -> Self {
        let found = causes.iter().find(|(_, signs)| mentions(&output.stderr, signs));
        let cause = found.map_or(Cause::Other, |(cause, _)| *cause);
        Self { cause, message, error: output.error() }
    }
}

/// Reads `git push --porcelain`. A hook prints to the same stream, so only a line about one of
/// `refspecs` counts, and none is believed against the exit code.
pub(super) fn answers(output: &Output, refspecs: &[String]) -> PushAnswer {
    let targets =
        HashSet::<_>::from_iter(refspecs.iter().filter_map(|it| Some(it.split_once(':')?.1)));
    let prefixes = Vec::from_iter(targets.iter().filter_map(|it| it.strip_suffix('*')));
    let is_ours =
        |name: &str| targets.contains(name) || prefixes.iter().any(|it| name.starts_with(it));
    let mut results = BTreeMap::new();
    for line in output.stdout.to_str_lossy().lines() {
        let [flag, refspec, summary] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        let Some((_, name)) = refspec.split_once(':').filter(|(_, name)| is_ours(name)) else {
            continue;
        };
        // With several push URLs a ref is reported once for each, and any failure counts.
        if flag == "!" {
            results.insert(name.to_owned(), Pushed::rejected(summary, &output.stderr));
        } else {
            results.entry(name.to_owned()).or_insert(Pushed::Accepted);
        }
    }
    let is_unexplained = output.code != 0 && results.values().all(|it| *it == Pushed::Accepted);
    if is_unexplained { Err(Failure::of_push(output)) } else { Ok(results) }
}

/// Whether a refusal is Gerrit's, of commits that somebody else made.
pub fn is_about_committer(reason: &str) -> bool {
    mentions(&reason.to_lowercase(), FORGED)
}

impl Pushed {
    pub fn silent() -> Self {
        Self::Unanswered("the remote gave no answer".into())
    }

    /// For a ref that `git push --porcelain` marks with `!`.
    fn rejected(summary: &str, stderr: &str) -> Self {
        let reason =
            summary.split_once('(').map_or(summary, |(_, reason)| reason.trim_end_matches(')'));
        let said = stderr.split("; ").filter(|line| line.starts_with("remote: ")).take(3);
        let explanation = [reason].into_iter().chain(said).collect::<Vec<_>>().join("; ");
        if mentions(reason, RACED) {
            Self::Raced(explanation)
        } else if reason.contains("failed to report status") {
            Self::Unanswered(explanation)
        } else {
            Self::Refused(explanation)
        }
    }
}
