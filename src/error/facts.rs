//! What a program needs in order to act on a failure, without reading its message.

use serde::Serialize;

use super::{Error, Fault};
use crate::model::lifecycle::{Status, Unmet};
use crate::model::obstacle::{Obstacle, with_messages};
use crate::model::outlook::Outlook;
use crate::model::{Actor, Refusal, TaskId, Timestamp};

/// The facts behind an [`Error`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Facts {
    /// Someone holds the task until then.
    #[non_exhaustive]
    Claimed { holder: Actor, until: Timestamp },
    /// The name fits these, and perhaps more than the ten that are given.
    #[non_exhaustive]
    Ambiguous { name: String, candidates: Vec<Candidate> },
    /// These stand in the way of a close.
    #[non_exhaustive]
    Unmet { unmet: Vec<Unmet> },
    /// These stand in the way of a submission.
    #[non_exhaustive]
    Obstacles {
        #[serde(serialize_with = "with_messages")]
        obstacles: Vec<Obstacle>,
    },
    /// No task is ready, and this is why.
    Queue(Outlook),
    /// Each of these tasks would wait for the next.
    #[non_exhaustive]
    Cycle { tasks: Vec<TaskId> },
    /// The task is at `actual`, which is `none` if it does not exist yet.
    #[non_exhaustive]
    Revision { expected: String, actual: String },
    /// The task's status, which does not allow the write.
    #[non_exhaustive]
    Status { status: Status },
    /// The limit that the input is past, in `bytes` or `characters`.
    #[non_exhaustive]
    Limit { limit: usize, unit: &'static str },
    /// The task that is damaged, too large or deleted, or that belongs to this checkout already.
    #[non_exhaustive]
    Task { task: TaskId },
    /// The remote that failed, with any password masked.
    #[non_exhaustive]
    Remote { remote: String },
}

/// One of the things that an ambiguous name fits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// A name that fits this one alone.
    pub id: String,
    /// A task's title, shortened.
    pub title: Option<String>,
}

impl Candidate {
    pub(crate) fn new(id: impl ToString) -> Self {
        Self { id: id.to_string(), title: None }
    }
}

pub(super) fn list(candidates: &[Candidate]) -> String {
    let describe = |Candidate { id, title }: &Candidate| match title {
        Some(title) => format!("{id} {title}"),
        None => id.clone(),
    };
    candidates.iter().map(describe).collect::<Vec<_>>().join("; ")
}

impl Error {
    /// The facts behind it, where its [`Self::code`] does not say all.
    ///
    /// ```
    /// use git_workit::{Close, Facts, Target};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// workit.require(&Target::current(), "tests")?;
    /// let refused = workit.close(&Target::current(), &Close::default()).unwrap_err();
    /// let Some(Facts::Unmet { unmet, .. }) = refused.facts() else { panic!() };
    /// assert_eq!(unmet[0].to_string(), "tests has no evidence");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn facts(&self) -> Option<Facts> {
        Some(match self.fault() {
            Fault::Ambiguous { name, candidates } => {
                Facts::Ambiguous { name: name.clone(), candidates: candidates.clone() }
            }
            Fault::RevisionConflict { expected, actual } => {
                Facts::Revision { expected: expected.clone(), actual: actual.clone() }
            }
            Fault::Deleted(task) | Fault::Oversized(task) | Fault::Damaged { task, .. } => {
                Facts::Task { task: *task }
            }
            Fault::CannotSubmit(all) => {
                Facts::Obstacles { obstacles: all.iter().map(|it| it.obstacle.clone()).collect() }
            }
            Fault::Remote { remote, .. } | Fault::CodeRemote { remote, .. } => {
                Facts::Remote { remote: remote.clone() }
            }
            Fault::NothingReady(outlook) => Facts::Queue(outlook.clone()),
            Fault::Refused(refusal) => return refusal_facts(refusal),
            _ => return None,
        })
    }
}

fn refusal_facts(refusal: &Refusal) -> Option<Facts> {
    Some(match refusal {
        Refusal::Claimed { holder, until } => {
            Facts::Claimed { holder: (**holder).clone(), until: *until }
        }
        Refusal::Unmet(unmet) => Facts::Unmet { unmet: unmet.clone() },
        Refusal::Cycle(tasks) => Facts::Cycle { tasks: tasks.clone() },
        Refusal::Transition { status, .. } => Facts::Status { status: *status },
        Refusal::TooLarge { limit, unit, .. } => Facts::Limit { limit: *limit, unit },
        Refusal::KeyHeld { holder } => Facts::Task { task: *holder },
        _ => return None,
    })
}
