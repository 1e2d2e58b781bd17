//! The archived tasks whose refs this clone still has to remove from the remote.
//!
//! Version 0.1.0 publishes again the refs that it holds. If every sync removed every covered ref,
//! two clones would undo each other for ever. So a ref is removed once, by whoever archived it.

use std::collections::BTreeSet;

use crate::model::TaskId;
use crate::store::{Store, task_of};

const FILE: &str = "archive-sweep";
const ALL: &str = "all";

#[derive(Clone, Default, PartialEq)]
pub struct Sweep {
    /// A person has run `archive`, which asks for each covered ref to go.
    takes_all: bool,
    tasks: BTreeSet<TaskId>,
}

impl Sweep {
    pub fn all() -> Self {
        Self { takes_all: true, tasks: BTreeSet::new() }
    }

    pub fn load(store: &Store) -> Self {
        let text = store.local().read(FILE);
        Self { takes_all: text == ALL, tasks: text.lines().filter_map(task_of).collect() }
    }

    pub fn save(&self, store: &Store) {
        let lines: String = self.tasks.iter().map(|task| format!("{task}\n")).collect();
        store.local().write(FILE, if self.takes_all { ALL } else { &lines });
    }

    pub fn takes(&self, task: TaskId) -> bool {
        self.takes_all || self.tasks.contains(&task)
    }

    pub fn add(&mut self, tasks: impl Iterator<Item = TaskId>) {
        self.tasks.extend(tasks);
    }
}
