//! What a task takes from the tasks above it.

use std::collections::BTreeSet;

use crate::Result;
use crate::model::stage::Stage;
use crate::model::{State, TaskId};
use crate::store::LoadedTask;
use crate::store::index::{Index, Link};

/// Only a merge of logs can make parents go round in a circle.
const MOST_PARENTS: usize = 100;

/// The tasks whose pause or stop holds one back: those above it, and those that it was moved out of
/// by somebody who had not heard that it was held there. A deleted one counts if it ever held it.
pub fn parents_of(index: &Index, state: &State) -> Result<Vec<(TaskId, State)>> {
    let above = |state: &State| {
        let held = state.record.held_under.values().map(|&id| (id, true));
        Vec::from_iter(held.chain(state.brief.parent.map(|id| (id, false))))
    };
    let (mut parents, mut next) = (Vec::<(TaskId, State)>::new(), above(state));
    while let Some((id, was_held)) = next.pop().filter(|_| parents.len() < MOST_PARENTS) {
        let parent = match index.row(id)? {
            _ if parents.iter().any(|(known, _)| *known == id) => continue,
            Some(_) => index.snapshot(id)?.state,
            None if was_held && index.is_deleted(id)? => index.load_remains(id)?.state,
            None => continue,
        };
        next.extend(above(&parent));
        parents.push((id, parent));
    }
    Ok(parents)
}

/// The branch that a task lands on, if it or a task above it names one.
pub fn onto_of(index: &Index, state: &State) -> Result<Option<String>> {
    let mut onto = state.record.onto.clone();
    let mut next = state.brief.parent.filter(|_| state.brief.stage != Some(Stage::Landed));
    for _ in 0..MOST_PARENTS {
        let Some(id) = next.filter(|_| onto.is_none()) else { break };
        let Some(_) = index.row(id)? else { break };
        let State { brief, record, .. } = index.snapshot(id)?.state;
        (onto, next) = (record.onto, brief.parent);
    }
    Ok(onto)
}

/// The needs of a task and of its `parents`, and its bases, that are, or hold, a task whose landing was taken back.
pub fn reverted_needs(
    index: &Index,
    task: &LoadedTask,
    parents: &[(TaskId, State)],
) -> Result<Vec<(TaskId, TaskId)>> {
    let mut reverted = BTreeSet::new();
    for id in index.linked_tasks(Link::Reverted, "")?.into_iter().filter(|&it| it != task.id) {
        let above = parents_of(index, &index.snapshot(id)?.state)?.into_iter().map(|it| it.0);
        reverted.extend(above.chain([id]));
    }
    let lineage = parents.iter().map(|(id, it)| (*id, it)).chain([(task.id, &task.state)]);
    let needs = lineage
        .flat_map(|(id, it)| it.brief.needs.intersection(&reverted).map(move |&need| (id, need)));
    let bases = task.state.record.work.builds_on.iter().map(|link| (task.id, link.task));
    let all = BTreeSet::from_iter(needs.chain(bases.filter(|(_, base)| reverted.contains(base))));
    Ok(Vec::from_iter(all))
}
