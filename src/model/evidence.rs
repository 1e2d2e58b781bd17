//! Requirements, and the evidence that meets them.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::obstacle::Shortfall;
use super::secrets::Recording;
use super::{
    Actor, CheckoutId, CommitId, EventId, GitPath, Record, Refusal, State, Timestamp, limits,
    lossless,
};

/// The exit code of a check that was cancelled.
pub const INTERRUPTED: i32 = 130;

/// Whether a check passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It passed.
    Passed,
    /// It failed, or ran out of time.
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
    /// Why a fresh pass will not count at the gate, if main's rules ask for more.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Shortfall>,
    /// Whether its command has both passed and failed on this content, in this task.
    #[serde(default)]
    pub flaky: bool,
    /// If nothing was run because this content had passed: the evidence of that run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<EventId>,
    /// Who recorded it.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) conditions: Option<Box<Conditions>>,
}

/// What bears on a run, beside its command and its content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub platform: String,
    /// The folder that it ran in, from the top.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub dir: String,
    /// A hash of each variable that the check declares, or `None` if that was not set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Option<String>>,
    /// If it ran on a checkout that held nothing but a commit and what a set-up makes: a hash of
    /// that set-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clean: Option<String>,
}

impl Evidence {
    /// Whether `check` observed a run of `command`.
    pub(crate) fn is_run_of(&self, command: &[String]) -> bool {
        let recording = Recording { words: self.command.clone(), configured: self.configured };
        self.observed && recording.is_of(command)
    }

    /// Whether its result says something about the content, unlike a run that was interrupted.
    pub(crate) fn is_conclusive(&self) -> bool {
        self.observed && self.exit_code != Some(INTERRUPTED)
    }
}

impl Record {
    /// Its evidence, without that of interrupted runs, which old logs have.
    pub fn results(&self) -> impl Iterator<Item = &Evidence> {
        self.evidence.iter().filter(|evidence| evidence.exit_code != Some(INTERRUPTED))
    }

    /// The failed runs whose command has later passed on the same content, under the same conditions.
    pub fn flaky_failures(&self) -> Vec<&Evidence> {
        let (mut failures, mut flaky) = (Vec::<&Evidence>::new(), Vec::new());
        fn run(it: &Evidence) -> impl PartialEq {
            (&it.name, &it.command, it.content.as_ref().map(|it| &it.digest), &it.conditions)
        }
        let is_telling = |it: &&Evidence| {
            it.is_conclusive() && it.content.as_ref().is_some_and(Fingerprint::is_steady)
        };
        for evidence in self.evidence.iter().filter(is_telling) {
            match evidence.result {
                Verdict::Failed => failures.push(evidence),
                // A retry comes before any other pass of that check.
                Verdict::Passed => {
                    let before = failures.extract_if(.., |it| it.name == evidence.name);
                    flaky.extend(before.filter(|it| run(it) == run(evidence)));
                }
            }
        }
        flaky
    }

    /// The evidence that counts for each name: the newest, unless the content has since gone back
    /// to what an earlier run of the same scope tested.
    pub fn counting_evidence(&self) -> BTreeMap<&str, &Evidence> {
        // A run that changed the content, or that cannot be judged, may be about this content.
        let may_hold = |evidence: &&Evidence| {
            evidence.freshness != Freshness::Stale
                || !evidence.content.as_ref().is_some_and(Fingerprint::is_steady)
        };
        let mut counting = newest_of_each_name(self.results());
        for (name, earlier) in newest_of_each_name(self.results().filter(may_hold)) {
            if earlier.freshness == Freshness::Fresh && earlier.scope == counting[name].scope {
                counting.insert(name, earlier);
            }
        }
        counting
    }
}

fn newest_of_each_name<'a>(
    all: impl Iterator<Item = &'a Evidence>,
) -> BTreeMap<&'a str, &'a Evidence> {
    all.map(|evidence| (evidence.name.as_str(), evidence)).collect()
}

/// Marks the runs of one command that had both results on one content.
pub fn mark_flaky(all: &mut [Evidence]) {
    fn run(evidence: &Evidence) -> Option<(&str, &[String], &str)> {
        let content = evidence.content.as_ref().filter(|_| evidence.is_conclusive())?;
        Some((&evidence.name, &evidence.command, &content.digest))
    }
    let (passed, failed): (Vec<_>, Vec<_>) = all.iter().partition(|e| e.result == Verdict::Passed);
    let [passed, failed] =
        [passed, failed].map(|runs| HashSet::<_>::from_iter(runs.into_iter().filter_map(run)));
    let is_flaky = |e| run(e).is_some_and(|run| passed.contains(&run) && failed.contains(&run));
    let marks: Vec<_> = all.iter().map(is_flaky).collect();
    all.iter_mut().zip(marks).for_each(|(evidence, flaky)| evidence.flaky = flaky);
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
    /// A digest of the paths that git counts and the disk lacks. The first release wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent: Option<String>,
    /// Whether some of those were files, as in a sparse checkout, and not only submodules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sparse: bool,
    /// The same run, in the scope that main gives the check, if the task's own is narrower.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wider: Option<Box<Wider>>,
}

impl Fingerprint {
    /// Whether the digest names all that was tested, from the start of the run to its end.
    pub fn is_steady(&self) -> bool {
        self.digest_after.is_none() && !self.dirty_submodule
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wider {
    pub scope: Vec<String>,
    pub content: Fingerprint,
}

impl Evidence {
    /// Each scope in which its content is known.
    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = (&[String], &Fingerprint)> {
        let own = self.content.iter().map(|content| (&self.scope[..], content));
        let wider = self.content.iter().filter_map(|content| content.wider.as_deref());
        own.chain(wider.map(|wider| (&wider.scope[..], &wider.content)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirtyPath {
    pub path: String,
    /// `<mode> <id>`, or `None` for a deleted file.
    pub entry: Option<String>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Box<Conditions>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<EventId>,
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
            conditions: None,
            reused_from: None,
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
            conditions,
            reused_from,
        } = self;
        state.note_result(&name, result == Verdict::Passed);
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
            shortfall: None,
            flaky: false,
            actor: event.actor.clone(),
            at: event.at,
            content: content.map(|content| *content),
            conditions,
            reused_from,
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
    /// Whether it was copied from the team's rules, and so ends with them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_rules: bool,
}

impl Required {
    pub fn of_task(name: impl Into<String>) -> Self {
        Self { name: name.into(), by_rules: false }
    }
}

impl Kind for Required {
    fn apply(self, state: &mut State, event: &Context) {
        let record = &mut state.record;
        if let Some(checkout) =
            event.actor.checkout.as_ref().filter(|it| record.takes_asker(&self.name, it))
        {
            record.required_by.insert(self.name.clone(), checkout.clone());
        }
        record.dropped.remove(&self.name);
        match self.by_rules {
            true => record.required_by_rules.insert(self.name.clone()),
            false => record.required_by_rules.remove(&self.name),
        };
        record.requirements.insert(self.name);
    }

    fn describe(&self) -> String {
        self.name.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_name("requirement", &self.name)
    }
}

/// What dropping a requirement means at the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dropped {
    Lifted,
    /// Those who do the work dropped what somebody else had asked of them, so it still applies.
    Dodged,
}

impl Record {
    pub fn dropping(&self, name: &str, actor: &Actor) -> Dropped {
        let is_dodged = self.is_asked_by_another(name, actor) && self.trail.is_worker(actor);
        if is_dodged { Dropped::Dodged } else { Dropped::Lifted }
    }

    /// Whether `checkout` would count as having asked for `name`. A reviewer outranks a worker.
    pub fn takes_asker(&self, name: &str, checkout: &CheckoutId) -> bool {
        let is_worker = |it| self.trail.has_worked_in(it);
        self.required_by.get(name).is_none_or(|first| is_worker(first) && !is_worker(checkout))
    }

    pub fn is_asked_by_another(&self, name: &str, actor: &Actor) -> bool {
        self.required_by.get(name).is_some_and(|asker| Some(asker) != actor.checkout.as_ref())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unrequired {
    pub name: String,
}

impl Kind for Unrequired {
    fn apply(self, state: &mut State, event: &Context) {
        let record = &mut state.record;
        if record.requirements.remove(&self.name) || record.dropped.contains_key(&self.name) {
            let how = record.dropping(&self.name, event.actor);
            record.dropped.insert(self.name, how);
        }
    }

    fn describe(&self) -> String {
        self.name.clone()
    }
}
