//! Imported tasks that wait for each other, which our own writes would have refused.

use std::collections::BTreeMap;

use super::source::SourceTask;
use crate::model::TaskId;
use crate::model::text::some_of;

/// A warning for each link that closes a cycle of unclosed tasks.
pub fn warnings<'a>(tasks: impl Iterator<Item = &'a SourceTask>) -> Vec<String> {
    let unclosed: BTreeMap<_, _> =
        tasks.filter(|it| it.closure.is_none()).map(|it| (it.task, it)).collect();
    let mut awaited: BTreeMap<TaskId, Vec<TaskId>> = BTreeMap::new();
    for task in unclosed.values() {
        awaited.entry(task.task).or_default().extend(&task.needs);
        if let Some(parent) = task.parent.filter(|it| unclosed.contains_key(it)) {
            awaited.entry(parent).or_default().push(task.task);
        }
    }
    let mut warnings = Vec::new();
    // A task is on the path at this position, until all that it waits for has been walked.
    let mut positions = BTreeMap::new();
    for &start in unclosed.keys() {
        let mut path = Vec::from_iter((!positions.contains_key(&start)).then_some(start));
        while let Some(&task) = path.last() {
            positions.insert(task, Some(path.len() - 1));
            let Some(next) = awaited.get_mut(&task).and_then(Vec::pop) else {
                positions.insert(task, None);
                path.pop();
                continue;
            };
            match positions.get(&next) {
                Some(&Some(at)) => {
                    let names =
                        Vec::from_iter(path[at..].iter().take(7).map(|it| &unclosed[it].old_id));
                    warnings.push(format!(
                        "these wait for each other, as needs or as children, so none will be ready: {}; drop a link with `git workit dep rm`",
                        some_of(&names, 6)
                    ));
                }
                None if unclosed.contains_key(&next) => path.push(next),
                _ => {}
            }
        }
    }
    warnings
}
