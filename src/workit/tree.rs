//! Plans: tasks under their parents, with how far each has got.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Workit;
use crate::Result;
use crate::model::lifecycle::Outcome;
use crate::model::{Summary, TaskId};
use crate::store::index::{Index, Link, Row};
use crate::tasks::{Listing, Query};

/// A task in a tree. Its children follow it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeRow {
    /// The task.
    #[serde(flatten)]
    pub task: Summary,
    /// How many tasks of the tree are above it.
    pub depth: usize,
    /// How many tasks below it have no children of their own.
    pub parts: usize,
    /// How many of those are closed.
    pub parts_closed: usize,
    /// How many of the closed ones were given up.
    #[serde(skip_serializing_if = "is_zero")]
    pub parts_stopped: usize,
    /// The needs that it waits for.
    pub waiting_on: Vec<TaskId>,
}

impl TreeRow {
    /// How many of its parts are closed, and not given up.
    pub fn parts_done(&self) -> usize {
        self.parts_closed - self.parts_stopped
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

struct Node {
    row: Row,
    depth: usize,
    /// The position of its parent.
    parent: Option<usize>,
    parts: usize,
    parts_closed: usize,
    parts_stopped: usize,
    has_unclosed: bool,
}

impl Workit {
    /// The plans that hold the query's tasks, each task before its children, the oldest first.
    /// With [`Query::under`], that task is the only root. A narrow query leaves out what neither
    /// fits nor lies above a task that does, and a part that is wholly closed is one row.
    ///
    /// ```
    /// use git_workit::{NewTask, Query};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let mut part = NewTask::new("Write CSV");
    /// part.parent = Some(workit.add(&NewTask::new("Ship the exporter"))?.id.to_string());
    /// workit.add(&part)?;
    /// let rows = workit.tree(&Query::default())?.tasks;
    /// assert_eq!((rows[0].parts, rows[1].depth), (1, 1));
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn tree(&self, query: &Query) -> Result<Listing<TreeRow>> {
        self.tasks.store.index(|index| {
            let filter = self.tasks.filter(index, query)?;
            let Listing { tasks: found, total, unreadable } = self.tasks.listing(index, &filter)?;
            let (roots, on_the_way) = roots_of(index, &found, filter.under)?;
            let limit = query.limit.unwrap_or(usize::MAX);
            let mut plans = Vec::new();
            let (mut shown, mut left_out) = (0, total as usize - found.len());
            for root in roots {
                let all = walk(index, root)?;
                let is_open = |at: usize| query.all || all[at].has_unclosed || all[at].depth == 0;
                let wanted: Vec<_> = all
                    .iter()
                    .map(|node| match query.is_narrow() {
                        true => on_the_way.contains(&node.row.id),
                        false => node.parent.is_none_or(is_open),
                    })
                    .collect();
                let mut plan: Vec<_> =
                    all.into_iter().zip(wanted).filter(|it| it.1).map(|it| it.0).collect();
                left_out += plan.len().saturating_sub(limit - shown);
                plan.truncate(limit - shown);
                shown += plan.len();
                plans.extend((!plan.is_empty()).then_some(plan));
            }
            plans.sort_by_key(|plan| (plan[0].row.brief.created_at, plan[0].row.id));
            let nodes: Vec<_> = plans.into_iter().flatten().collect();
            let tasks = self.tree_rows(index, &nodes)?;
            Ok(Listing { tasks, total: (shown + left_out) as u64, unreadable })
        })
    }

    /// The unclosed tasks that have children and no parent, the newest first.
    pub fn plans(&self, limit: Option<usize>) -> Result<Listing<TreeRow>> {
        self.tasks.store.index(|index| {
            let rows = index.parents()?.into_iter().filter_map(|id| index.row(id).transpose());
            let mut roots = rows.collect::<Result<Vec<_>>>()?;
            roots.retain(|row| row.brief.parent.is_none() && row.brief.closure.is_none());
            roots.sort_by_key(|row| std::cmp::Reverse((row.brief.created_at, row.id)));
            let total = roots.len() as u64;
            roots.truncate(limit.unwrap_or(usize::MAX));
            let tops = roots.into_iter().map(|root| Ok(walk(index, root)?.swap_remove(0)));
            let tasks = self.tree_rows(index, &tops.collect::<Result<Vec<_>>>()?)?;
            Ok(Listing { tasks, total, unreadable: Vec::new() })
        })
    }

    fn tree_rows(&self, index: &Index, nodes: &[Node]) -> Result<Vec<TreeRow>> {
        let summaries = self.tasks.summarise(index, nodes.iter().map(|node| node.row.clone()))?;
        let row = |(task, node): (Summary, &Node)| {
            let waits = task.outcome.is_none() && !task.needs.is_empty();
            let waiting_on = if waits { index.unmet_needs(task.id)? } else { Vec::new() };
            let Node { depth, parts, parts_closed, parts_stopped, .. } = *node;
            Ok(TreeRow { task, depth, parts, parts_closed, parts_stopped, waiting_on })
        };

        summaries.into_iter().zip(nodes).map(row).collect()
    }
}

/// The roots above `tasks`, in their order, and every task on the way up.
fn roots_of(
    index: &Index,
    tasks: &[Summary],
    top: Option<TaskId>,
) -> Result<(Vec<Row>, BTreeSet<TaskId>)> {
    let (mut roots, mut climbed_from) = (Vec::new(), BTreeMap::new());
    for start in tasks.iter().map(|task| task.id).chain(top) {
        let (mut highest, mut next) = (None, Some(start));
        while let Some(id) = next {
            // To meet one's own climb again is a cycle, which only a merge can make.
            if let Some(&earlier) = climbed_from.get(&id) {
                highest.take_if(|_| earlier != start);
                break;
            }
            let Some(row) = index.row(id)? else { break };
            climbed_from.insert(id, start);
            next = row.brief.parent.filter(|_| Some(id) != top);
            highest = Some(row);
        }
        roots.extend(highest);
    }
    Ok((roots, climbed_from.into_keys().collect()))
}

/// All of one plan, each task before its children.
fn walk(index: &Index, root: Row) -> Result<Vec<Node>> {
    let root_id = root.id;
    let (mut nodes, mut pending) = (Vec::<Node>::new(), vec![(root, None::<usize>)]);
    while let Some((row, parent)) = pending.pop() {
        let mut children = index.linked(Link::Parent, &row.id.to_string())?;
        children.retain(|child| child.id != root_id);
        children.sort_by_key(|child| (child.brief.created_at, child.id));
        pending.extend(children.into_iter().rev().map(|child| (child, Some(nodes.len()))));
        let depth = parent.map_or(0, |parent| nodes[parent].depth + 1);
        let has_unclosed = row.brief.closure.is_none();
        nodes.push(Node {
            row,
            depth,
            parent,
            parts: 0,
            parts_closed: 0,
            parts_stopped: 0,
            has_unclosed,
        });
    }
    for at in (0..nodes.len()).rev() {
        let Node { parent, parts, parts_closed, parts_stopped, has_unclosed, .. } = nodes[at];
        let Some(parent) = parent else { continue };
        let outcome = nodes[at].row.brief.closure.as_ref().map(|it| it.outcome);
        let is_stopped = outcome == Some(Outcome::Stopped);
        let parent = &mut nodes[parent];
        parent.parts += parts.max(1);
        parent.parts_closed += if parts == 0 { usize::from(!has_unclosed) } else { parts_closed };
        parent.parts_stopped += if parts == 0 { usize::from(is_stopped) } else { parts_stopped };
        parent.has_unclosed |= has_unclosed;
    }
    Ok(nodes)
}
