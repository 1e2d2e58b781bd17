//! What this clone knows of its runs: which tasks they are at, and which processes are their agents.

use std::fs::File;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::model::TaskId;
use crate::model::attempt::Role;
use crate::model::turn::Turn;
use crate::{Environment, Result, os};

/// Who the processes with one [`os::Brand`] are, whatever their variables say.
#[derive(Serialize, Deserialize)]
struct Branded {
    host: Option<String>,
    session: Option<String>,
    agent: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Runs<'a> {
    store: &'a Store,
}

fn file_of(brand: os::Brand) -> String {
    format!("run/agents/{brand}")
}

impl Store {
    pub fn runs(&self) -> Runs<'_> {
        Runs { store: self }
    }

    /// Takes the identity of the agent that this process descends from, if a run here has started it.
    pub(super) fn recognising_agent(mut self) -> Self {
        let text = self.environment.brand.map(|brand| self.local().read(&file_of(brand)));
        if let Some(Branded { host, session, agent }) =
            text.and_then(|text| serde_json::from_str(&text).ok())
        {
            let it = &mut self.environment;
            (it.host, it.session, it.agent) = (host, session, agent);
        }
        self
    }
}

impl Runs<'_> {
    /// Held for as long as a run or its agent is at the task. `None` if another has it.
    pub fn try_take(self, task: TaskId) -> Result<Option<File>> {
        self.store.locks().try_take(&format!("run-{task}"))
    }

    /// Whether a run of this clone is at the task.
    pub fn is_at(self, task: TaskId) -> bool {
        self.store.locks().is_held(&format!("run-{task}"))
    }

    /// The same for the task of an attempt.
    pub fn is_in(self, turn: &Turn) -> bool {
        turn.session.as_deref().and_then(Role::task_of).is_some_and(|task| self.is_at(task))
    }

    pub fn introduce(self, brand: os::Brand, who: &Environment) {
        let Environment { host, session, agent, .. } = who.clone();
        let text = serde_json::to_string(&Branded { host, session, agent });
        self.store.local().write(&file_of(brand), &text.expect("all keys are strings"));
    }

    pub fn forget(self, brand: os::Brand) {
        self.store.local().write(&file_of(brand), "");
    }
}
