//! Requirements, and the evidence that meets them.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::secrets::Recording;
use super::{
    Actor, CommitId, EventId, GitPath, Record, Refusal, State, Timestamp, limits, lossless,
};

/// Whether a check passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It passed.
    Passed,
    /// It failed, ran out of time or was interrupted.
    Failed,
}

/// Whether evidence speaks of the content as it is now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Freshness {
    /// The content in scope is what was tested.
    Fresh,
    /// It differs, or it changed during the run.
    Stale,
    /// There is nothing here to compare with.
    #[default]
    Unknown,
}

display_as_json!(Verdict, Freshness);

/// The result of one check, observed or reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The event that recorded it.
    pub id: EventId,
    /// The requirement that it speaks to.
    pub name: String,
    /// Whether it passed.
    pub result: Verdict,
    /// True if `check` ran the command, false if someone reported the result.
    pub observed: bool,
    /// What happened, in a few words.
    pub summary: String,
    /// The command and its arguments, with secrets masked.
    pub command: Vec<String>,
    /// If masking changed the command: whether it was exactly the one in `workit.check.<name>`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub configured: Option<bool>,
    /// The command's exit code, if it had one.
    pub exit_code: Option<i32>,
    /// The commit that was checked out.
    pub head: Option<CommitId>,
    /// The paths that it covers. None means the whole worktree.
    pub scope: Vec<String>,
    /// Whether it still holds.
    pub freshness: Freshness,
    /// Why it does not, for the newest evidence of each name.
    #[serde(skip_deserializing)]
    pub stale: Option<Staleness>,
    /// Who recorded it.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<Fingerprint>,
}

impl Evidence {
    /// Whether `check` observed a run of `command`.
    pub(crate) fn is_run_of(&self, command: &[String]) -> bool {
        let recording = Recording { words: self.command.clone(), configured: self.configured };
        self.observed && recording.is_of(command)
    }
}

/// Why evidence is stale.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Staleness {
    /// The files that differ from what was tested, as far as that can still be told.
    #[serde(flatten, serialize_with = "lossless::files")]
    pub files: Vec<GitPath>,
    /// How many commits of the branch it has not seen, unless its own commit is gone.
    pub commits: Option<u64>,
    /// Whether the content changed while the check ran.
    pub changed_during_run: bool,
}

/// Names the content that was tested without holding any of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The repository's object format, since blob ids go into the digest.
    pub algorithm: String,
    pub digest: String,
    /// The digest after the run, if it differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest_after: Option<String>,
    /// Whether a submodule had changes of its own, which no digest covers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dirty_submodule: bool,
    /// The first paths that differed from HEAD.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dirty: Vec<DirtyPath>,
    /// Whether `dirty` was cut short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The first paths that changed during the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirtyPath {
    pub path: String,
    /// `<mode> <id>`, or `None` for a deleted file.
    pub entry: Option<String>,
}

impl Record {
    /// The newest evidence of a name is the one that counts.
    pub fn newest_evidence(&self, name: &str) -> Option<&Evidence> {
        self.evidence.iter().rfind(|evidence| evidence.name == name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    pub name: String,
    pub result: Verdict,
    #[serde(default)]
    pub observed: bool,
    #[serde(default)]
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub configured: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Box<Fingerprint>>,
}

impl Recorded {
    /// A result that was reported, and is tied to no content yet.
    pub fn reported(name: &str, result: Verdict, summary: &str) -> Self {
        Self {
            name: name.into(),
            result,
            observed: false,
            summary: summary.into(),
            command: Vec::new(),
            configured: None,
            exit_code: None,
            head: None,
            scope: Vec::new(),
            content: None,
        }
    }
}

impl Kind for Recorded {
    fn apply(self, state: &mut State, event: &Context) {
        let Self {
            name,
            result,
            observed,
            summary,
            command,
            configured,
            exit_code,
            head,
            scope,
            content,
        } = self;
        state.record.evidence.push(Evidence {
            id: event.id,
            name,
            result,
            observed,
            summary,
            command,
            configured,
            exit_code,
            head,
            scope,
            freshness: Freshness::Unknown,
            stale: None,
            actor: event.actor.clone(),
            at: event.at,
            content: content.map(|content| *content),
        });
    }

    fn describe(&self) -> String {
        let how = if self.observed { "" } else { " (reported)" };
        format!("{} {}{how}: {}", self.name, self.result, self.summary)
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_name("name", &self.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Required {
    pub name: String,
}

impl Kind for Required {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.requirements.insert(self.name);
    }

    fn describe(&self) -> String {
        self.name.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_name("requirement", &self.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unrequired {
    pub name: String,
}

impl Kind for Unrequired {
    fn apply(self, state: &mut State, _: &Context) {
        state.record.requirements.remove(&self.name);
    }

    fn describe(&self) -> String {
        self.name.clone()
    }
}
