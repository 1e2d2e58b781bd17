//! What `land` last found wrong with main itself. It counts until main moves.

use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::model::CommitId;
use crate::model::check_failure::CheckFailure;
use crate::model::obstacle::Obstacle;
use crate::store::{Main, Store};

const FILE: &str = "refusals";

#[derive(Default, Serialize, Deserialize)]
pub struct Refusals(Vec<Refusal>);

#[derive(Serialize, Deserialize)]
struct Refusal {
    branch: String,
    at: CommitId,
    cause: Cause,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Cause {
    /// Another head than this one may mend it.
    Red {
        head: CommitId,
        name: String,
        summary: String,
    },
    Protected {
        reason: String,
    },
}

impl Refusals {
    pub fn read(store: &Store) -> Self {
        serde_json::from_str(&store.local().read(FILE)).unwrap_or_default()
    }

    /// `at` is the commit of main that `head` was to land on. The caller holds the lock of landing.
    pub fn note(store: &Store, main: &Main, at: Oid, head: &CommitId, obstacle: &Obstacle) {
        let cause = match obstacle.clone() {
            Obstacle::MainRed(CheckFailure { name, summary, .. }) => {
                Cause::Red { head: head.clone(), name, summary }
            }
            Obstacle::MainProtected { reason, .. } => Cause::Protected { reason },
            _ => return,
        };
        let (Self(mut all), at) = (Self::read(store), CommitId::new(at));
        all.retain(|it| it.branch != main.branch || (it.at == at && it.cause != cause));
        all.push(Refusal { branch: main.branch.clone(), at, cause });
        store.local().write(FILE, &serde_json::to_string(&all).expect("all keys are strings"));
    }

    pub fn of(&self, main: &Main, at: Oid, branch: &CommitId) -> Option<Obstacle> {
        let is_current = |it: &&Refusal| it.branch == main.branch && it.at == CommitId::new(at);
        self.0.iter().rev().filter(is_current).find_map(|it| match &it.cause {
            Cause::Red { head, name, summary } => (head == branch).then(|| {
                let (name, summary) = (name.clone(), summary.clone());
                Obstacle::MainRed(CheckFailure { name, summary, output: String::new() })
            }),
            Cause::Protected { reason } => {
                Some(Obstacle::MainProtected { reason: reason.clone(), output: String::new() })
            }
        })
    }
}
