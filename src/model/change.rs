//! The list of event kinds. Each kind's data, fold and rules live in the file of its subject.

use serde::Serialize;

use super::approval::{ApprovalRevoked, Approved};
use super::attempt::{Exited, Stuck};
use super::binding::{Bound, Renamed, Unbound};
use super::claim::{Claimed, Released};
use super::decision::{Decided, Revoked};
use super::details::{Edited, Imported, Labeled, NeedAdded, NeedRemoved, Opened, Unlabeled};
use super::erasure::{Deleted, Redacted};
use super::evidence::{Recorded, Required, Unrequired};
use super::finding::{Found, Resolved};
use super::lifecycle::{Closed, Held, Paused, Reopened, Resumed};
use super::planning::Planned;
use super::progress::Note;
use super::pull_request::Sighting;
use super::revert::Reverts;
use super::stage::{Landed, Submitted};
use super::turn::{TurnFinished, TurnStarted};
use super::undo::Undone;
use super::work::{Aimed, Unlinked, Worked};
use super::{Actor, EventId, Refusal, State, Timestamp, scope};

/// The event being folded, as its kind sees it.
pub struct Context<'a> {
    pub id: EventId,
    pub at: Timestamp,
    pub actor: &'a Actor,
    /// Whether an event that folded earlier is an ancestor of this one, and not concurrent.
    pub has_seen: &'a dyn Fn(EventId) -> bool,
}

/// The data of one kind of event.
pub trait Kind {
    /// Folds the event. It must accept any state, since merging can put it anywhere.
    fn apply(self, state: &mut State, event: &Context);

    /// A few words for people. They quote no other event, which may be redacted later.
    fn describe(&self) -> String;

    /// Refuses data that is wrong whatever the state of the task.
    fn check(&self) -> Result<(), Refusal> {
        Ok(())
    }

    /// The prose that `search` looks through, other than the title and the body.
    fn prose(&self) -> Vec<&str> {
        Vec::new()
    }
}

macro_rules! kinds {
    ($($name:literal => $kind:ident,)*) => {
        /// What an event says.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Change {
            $($kind($kind),)*
        }

        $(impl From<$kind> for Change {
            fn from(data: $kind) -> Self {
                Self::$kind(data)
            }
        })*

        impl Change {
            pub fn is_known(kind: &str) -> bool {
                matches!(kind, $($name)|*)
            }

            /// Data that does not fit its kind counts as an unknown kind: a later version may
            /// have widened it.
            pub fn parse(kind: &str, data: &str) -> Option<Self> {
                match kind {
                    $($name => serde_json::from_str(data).ok().map(Self::$kind),)*
                    _ => None,
                }
            }

            pub fn kind(&self) -> &'static str {
                match self { $(Self::$kind(_) => $name,)* }
            }

            pub(super) fn apply(self, state: &mut State, event: &Context) {
                match self { $(Self::$kind(data) => data.apply(state, event),)* }
            }

            pub fn describe(&self) -> String {
                match self { $(Self::$kind(data) => data.describe(),)* }
            }

            pub fn check(&self) -> Result<(), Refusal> {
                match self { $(Self::$kind(data) => data.check(),)* }
            }

            pub fn prose(&self) -> Vec<&str> {
                match self { $(Self::$kind(data) => data.prose(),)* }
            }
        }
    };
}

kinds! {
    "opened" => Opened,
    "edited" => Edited,
    "planned" => Planned,
    "labeled" => Labeled,
    "unlabeled" => Unlabeled,
    "need_added" => NeedAdded,
    "need_removed" => NeedRemoved,
    "imported" => Imported,
    "note" => Note,
    "bound" => Bound,
    "renamed" => Renamed,
    "unbound" => Unbound,
    "paused" => Paused,
    "resumed" => Resumed,
    "held" => Held,
    "closed" => Closed,
    "reopened" => Reopened,
    "claimed" => Claimed,
    "released" => Released,
    "turn_started" => TurnStarted,
    "turn_finished" => TurnFinished,
    "exited" => Exited,
    "stuck" => Stuck,
    "required" => Required,
    "unrequired" => Unrequired,
    "evidence" => Recorded,
    "decided" => Decided,
    "decision_revoked" => Revoked,
    "finding" => Found,
    "finding_resolved" => Resolved,
    "approved" => Approved,
    "approval_revoked" => ApprovalRevoked,
    "aimed" => Aimed,
    "worked" => Worked,
    "unlinked" => Unlinked,
    "submitted" => Submitted,
    "pull_request" => Sighting,
    "landed" => Landed,
    "reverts" => Reverts,
    "undone" => Undone,
    "redacted" => Redacted,
    "deleted" => Deleted,
}

impl Change {
    /// Whether a version that ignored it would act wrongly.
    pub fn is_critical(&self) -> bool {
        match self {
            Self::Aimed(_) | Self::Reverts(_) | Self::Sighting(_) => true,
            // It would take `:!docs` for a file, and evidence on that file would never go stale.
            Self::Edited(Edited { scope: Some(paths), .. }) => {
                scope::left_out(paths).next().is_some()
            }
            _ => false,
        }
    }

    pub fn sets_parent(&self) -> bool {
        matches!(self, Self::Edited(Edited { parent: Some(_), .. }))
    }

    /// Whether it only rides along with a command, and is nobody's deed on its task.
    pub fn is_incidental(&self) -> bool {
        matches!(self, Self::Renamed(_) | Self::Worked(_) | Self::Held(_) | Self::Sighting(_))
            || matches!(self, Self::Closed(Closed { follows: true, .. }))
            || matches!(self, Self::Reopened(Reopened { follows: true, .. }))
    }
}
