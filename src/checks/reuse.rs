//! Running each check once: what makes two runs the same, and which earlier pass may stand in.

use std::fmt;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::gate::CheckRule;
use crate::model::evidence::{Conditions, Evidence, Verdict};
use crate::model::{EventId, TaskId, text};
use crate::os::OrLog as _;
use crate::rules::SetUp;
use crate::store::index::{Index, Link};
use crate::store::{RunLog, Seen};
use crate::tasks::Tasks;
use crate::{Result, os};

/// All that bears on the result of a run.
#[derive(Clone, Serialize)]
pub struct RunKey {
    command: Vec<String>,
    scope: Vec<String>,
    digest: String,
    absent: String,
    pub conditions: Conditions,
}

/// The content that a run sees, in the widest scope that was read.
pub struct Seeing<'a> {
    pub scope: &'a [String],
    pub digest: &'a str,
    pub absent: String,
}

/// Why no earlier run can stand in.
pub enum Miss {
    Content,
    Failed,
    Command,
    Scope,
    Platform(String),
    Folder,
    Variables(Vec<String>),
    Elsewhere,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Content => f.write_str("it has not passed on this content"),
            Self::Failed => f.write_str("it has failed on this content"),
            Self::Command => f.write_str("it passed with another command"),
            Self::Scope => f.write_str("it passed with another scope, or other files checked out"),
            Self::Platform(platform) => write!(f, "it passed on {platform}"),
            Self::Folder => f.write_str("it passed in another folder"),
            Self::Variables(names) => write!(f, "it passed with another {}", names.join(", ")),
            Self::Elsewhere => {
                f.write_str("it passed in another clone, and main does not set workit.reuse = team")
            }
        }
    }
}

impl RunKey {
    /// `dir` is where the command runs, from the top.
    pub fn new(command: &[String], dir: &str, rule: &CheckRule, content: Seeing) -> Self {
        // A value may be a secret. With the digest as salt, no table of hashes fits it.
        let hash = |name: &String| {
            let value = std::env::var_os(name).filter(|_| !name.contains(['=', '\0']))?;
            let salted =
                Sha256::new().chain_update(content.digest).chain_update(os::bytes_of(&value));
            Some(text::hex(&salted.finalize()[..16]))
        };
        let conditions = Conditions {
            platform: format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
            dir: dir.into(),
            clean: None,
            env: rule.variables.iter().map(|name| (name.clone(), hash(name))).collect(),
        };
        let Seeing { scope, digest, absent } = content;
        Self {
            command: command.into(),
            scope: scope.into(),
            digest: digest.into(),
            absent,
            conditions,
        }
    }

    /// For a run on a clean checkout. Only another with the same set-up can stand in for it.
    pub fn on_clean_checkout(mut self, set_up: &SetUp) -> Self {
        self.conditions.clean = Some(set_up.digest(&self.digest));
        self
    }

    pub fn clean(&self) -> Option<&str> {
        self.conditions.clean.as_deref()
    }

    /// The same for a clean run and any other, so that each learns of the other's results.
    pub fn id(&self) -> String {
        let conditions = Conditions { clean: None, ..self.conditions.clone() };
        let json = serde_json::to_vec(&Self { conditions, ..self.clone() });
        text::hex(&Sha256::digest(json.expect("all keys are strings")))
    }

    /// How a run on the same files differs from this one, if it does.
    fn difference(&self, evidence: &Evidence) -> Option<Miss> {
        if !evidence.is_run_of(&self.command) {
            return Some(Miss::Command);
        }
        let mut contents = evidence.fingerprints().filter(|(scope, _)| *scope == self.scope);
        let Some(theirs) = &evidence.conditions else { return Some(Miss::Content) };
        let ours = &self.conditions;
        let names =
            ours.env.keys().chain(theirs.env.keys().filter(|it| !ours.env.contains_key(*it)));
        let changed: Vec<_> = names.filter(|it| ours.env.get(*it) != theirs.env.get(*it)).collect();
        Some(match contents.find(|(_, content)| content.digest == self.digest) {
            Some((_, content)) if !content.is_steady() => Miss::Content,
            Some((_, content)) if content.absent.as_ref() != Some(&self.absent) => Miss::Scope,
            None => Miss::Scope,
            _ if theirs.platform != ours.platform => Miss::Platform(theirs.platform.clone()),
            _ if theirs.dir != ours.dir => Miss::Folder,
            _ if !changed.is_empty() => Miss::Variables(changed.into_iter().cloned().collect()),
            _ => return None,
        })
    }

    fn runs_on_content(&self, index: &Index) -> Result<Vec<Evidence>> {
        let mut runs = Vec::new();
        for task in index.linked_tasks(Link::Content, &self.digest)? {
            runs.extend(index.load_outline(task)?.state.record.evidence);
        }
        runs.retain(|run| {
            run.is_conclusive() && run.fingerprints().any(|(_, it)| it.digest == self.digest)
        });
        runs.sort_by_key(|run| run.at);
        Ok(runs)
    }
}

/// The log of the runs that this clone has seen. A check can do without it.
pub fn run_log<'a>(tasks: &'a Tasks, key: &RunKey) -> Option<RunLog<'a>> {
    RunLog::open(&tasks.store, &key.id()).or_log("opening the log of a check")
}

/// Notes that the newest evidence of these names in `task` is that of the runs with these keys.
pub fn point_runs_at<'k>(
    tasks: &Tasks,
    task: TaskId,
    runs: impl Iterator<Item = (&'k String, &'k RunKey)>,
) {
    let Some(task) = tasks.store.index(|index| index.snapshot(task)).or_log("reading a task")
    else {
        return;
    };
    for (name, key) in runs {
        let evidence = task.state.record.evidence.iter().rfind(|it| it.name == *name);
        let log =
            run_log(tasks, key).filter(|log| matches!(log.seen(key.clean()), Seen::Passed(None)));
        log.iter().for_each(|log| log.note_pass(key.clean(), evidence.map(|evidence| evidence.id)));
    }
}

/// Whether the check has passed, and never failed, with this key. If so, the evidence of its
/// first run, unless that was never recorded.
pub fn earlier_pass(
    tasks: &Tasks,
    name: &str,
    key: &RunKey,
    log: Option<&RunLog>,
    trusts_team: bool,
) -> Result<Result<Option<EventId>, Miss>> {
    let runs = tasks.store.index(|index| key.runs_on_content(index))?;
    let (passes, failures): (Vec<_>, Vec<_>) =
        runs.iter().partition(|it| it.result == Verdict::Passed);
    // The first release did not record its conditions, and they may have been these.
    let is_ours = |run: &&Evidence| matches!(key.difference(run), None | Some(Miss::Content));
    if failures.iter().any(is_ours) {
        return Ok(Err(Miss::Failed));
    }
    let counts = |run: &Evidence| {
        key.clean().is_none() || run.conditions.iter().any(|it| it.clean == key.conditions.clean)
    };
    let same = passes.iter().find(|run| counts(run) && key.difference(run).is_none());
    Ok(match (log.map_or(Seen::Nothing, |log| log.seen(key.clean())), same) {
        (Seen::Failed, _) => Err(Miss::Failed),
        (Seen::Passed(first), _) => Ok(first),
        (_, Some(run)) if trusts_team => Ok(run.reused_from.or(Some(run.id))),
        (_, Some(_)) => Err(Miss::Elsewhere),
        (_, None) => {
            let nearest = passes.iter().rfind(|run| run.name == name);
            Err(nearest.and_then(|run| key.difference(run)).unwrap_or(Miss::Content))
        }
    })
}
