//! What `land` last found out that a review cannot. It counts until main moves.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::model::CommitId;
use crate::model::check_failure::CheckFailure;
use crate::model::notice::{MainNotice, Notice};
use crate::model::obstacle::Obstacle;
use crate::store::{Main, Store};

const FILE: &str = "refusals";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Refusals(Vec<Refusal>);

#[derive(Debug, Serialize, Deserialize)]
struct Refusal {
    branch: String,
    at: CommitId,
    /// What was to land. `None` if the cause has nothing to do with that.
    head: Option<CommitId>,
    cause: Cause,
}

#[derive(Debug, Serialize, Deserialize)]
enum Cause {
    /// Another head than this one may mend it.
    Red {
        name: String,
        summary: String,
    },
    Protected {
        reason: String,
    },
    /// It may pass with no trace in the repository, as when a program is installed.
    Passing {
        reason: String,
    },
}

impl Refusals {
    pub fn read(store: &Store) -> Self {
        serde_json::from_str(&store.local().read(FILE)).unwrap_or_default()
    }

    /// `at` is the commit of main that `head` was to land on.
    pub fn note(store: &Store, main: &Main, at: Oid, head: Option<&CommitId>, found: &Obstacle) {
        use Obstacle::*;
        let passing = Cause::Passing { reason: found.to_string() };
        let (head, cause) = match found.clone() {
            MainRed(CheckFailure { name, summary, .. }) => (head, Cause::Red { name, summary }),
            MainProtected { reason, .. } => (None, Cause::Protected { reason }),
            CannotTest { .. } | PushFailed { .. } => (None, passing),
            Failed(_) | NotLinear | Submodule { .. } | NoPullRequest { .. } => (head, passing),
            // Its own words name this machine's files, and a board can be published.
            MainInUse { .. } => {
                (head, Cause::Passing { reason: "main's checkout was in use".into() })
            }
            _ => return,
        };
        let (mut all, at, head) = (Self::read(store), CommitId::new(at), head.cloned());
        let is_same =
            |it: &Refusal| it.head == head && discriminant(&it.cause) == discriminant(&cause);
        all.0.retain(|it| it.branch != main.branch || (it.at == at && !is_same(it)));
        all.0.push(Refusal { branch: main.branch.clone(), at, head, cause });
        all.write(store);
    }

    /// Main has passed its checks after all.
    pub fn note_green(store: &Store, main: &Main) {
        let mut all = Self::read(store);
        let is_red =
            |it: &mut Refusal| it.branch == main.branch && matches!(it.cause, Cause::Red { .. });
        if all.0.extract_if(.., is_red).count() > 0 {
            all.write(store);
        }
    }

    fn write(&self, store: &Store) {
        store.local().write(FILE, &serde_json::to_string(self).expect("all keys are strings"));
    }

    /// The latest first. `target` is the commit that branches would land on.
    fn current<'a>(&'a self, main: &'a Main, target: Oid) -> impl Iterator<Item = &'a Refusal> {
        let tips = [target, main.commit].map(CommitId::new);
        self.0.iter().rev().filter(move |it| it.branch == main.branch && tips.contains(&it.at))
    }

    /// What `land` would refuse `head` for again.
    pub fn obstacle(&self, main: &Main, target: Oid, head: &CommitId) -> Option<Obstacle> {
        self.current(main, target).find_map(|it| match &it.cause {
            Cause::Red { name, summary } if it.head.as_ref() == Some(head) => {
                let (name, summary) = (name.clone(), summary.clone());
                Some(Obstacle::MainRed(CheckFailure { name, summary, output: String::new() }))
            }
            Cause::Protected { reason } => {
                Some(Obstacle::MainProtected { reason: reason.clone(), output: String::new() })
            }
            _ => None,
        })
    }

    /// What it may well refuse it for.
    pub fn doubt(&self, main: &Main, target: Oid, head: &CommitId) -> Option<Notice> {
        self.current(main, target).find_map(|it| match &it.cause {
            Cause::Red { name, .. } => Some(Notice::MainRed { name: name.clone() }),
            Cause::Passing { reason } if it.head.as_ref().is_none_or(|it| it == head) => {
                Some(Notice::Refused { reason: reason.clone() })
            }
            _ => None,
        })
    }

    pub fn of_main(&self, main: &Main, target: Oid) -> Option<MainNotice> {
        self.current(main, target).find_map(|it| match &it.cause {
            Cause::Red { name, summary } => {
                Some(MainNotice::Red { name: name.clone(), summary: summary.clone() })
            }
            Cause::Protected { reason } => Some(MainNotice::Protected { reason: reason.clone() }),
            Cause::Passing { .. } => None,
        })
    }
}
