//! Where a row stands.

use serde::Serialize;

use crate::model::display_as_json;
use crate::model::obstacle::Obstacle;

/// Where a row stands: the first of these that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReviewState {
    /// It could not be read.
    Error,
    /// Its commits have reached main, and it has nothing uncommitted.
    Landed,
    /// One of its tasks was given up.
    Stopped,
    /// It does not merge into main.
    Conflict,
    /// Something that the answer depends on could not be found out.
    Unknown,
    /// A check, a finding, a spec or a lack of approvals is in the way.
    NotReady,
    /// It waits: for a blocker, the end of a pause, its base, or a main that can move.
    Blocked,
    /// Its agent has asked a question.
    NeedsInput,
    /// Its agent's last turn failed.
    TurnFailed,
    /// It has uncommitted changes.
    Dirty,
    /// It has no commit that main lacks.
    NoChanges,
    /// It can land.
    Ready,
}

display_as_json!(ReviewState);

impl ReviewState {
    pub(super) fn with(obstacle: &Obstacle) -> Self {
        match obstacle {
            Obstacle::Error { .. } => Self::Error,
            Obstacle::Stopped { .. } => Self::Stopped,
            Obstacle::Conflict { .. } => Self::Conflict,
            Obstacle::Unknown { .. }
            | Obstacle::NotPushed { .. }
            | Obstacle::BrokenRules { .. } => Self::Unknown,
            Obstacle::Blocked { .. }
            | Obstacle::Paused { .. }
            | Obstacle::UnfinishedBase { .. }
            | Obstacle::HeldBase { .. }
            | Obstacle::NeedReverted { .. }
            | Obstacle::MainRed(_)
            | Obstacle::MainProtected { .. } => Self::Blocked,
            Obstacle::PullRequest { want, .. } if want.passes() => Self::Blocked,
            Obstacle::NeedsInput { .. } => Self::NeedsInput,
            Obstacle::TurnFailed { .. } => Self::TurnFailed,
            Obstacle::Dirty { .. } => Self::Dirty,
            _ => Self::NotReady,
        }
    }
}
