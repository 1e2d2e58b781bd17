//! The order in which one agent would take a run's tasks, if each landed at its first attempt.

use std::collections::{BTreeMap, BTreeSet};

use super::choice;
use super::crew::Crew;
use crate::Result;
use crate::model::stage::Stage;
use crate::model::{Held, Summary, TaskId};
use crate::store::index::Filter;
use crate::tasks::Tasks;

/// A task may begin once its needs have ended and its parent may begin. It ends after its children.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    Begin(TaskId),
    End(TaskId),
}

pub fn in_order(tasks: &Tasks, crew: &Crew) -> Result<Vec<Summary>> {
    let mut own = BTreeMap::new();
    for (rank, (row, summary)) in choice::tasks_of(tasks, crew)?.into_iter().enumerate() {
        let task = tasks.store.index(|index| index.snapshot(row.id))?;
        let lands = row.brief.stage == Some(Stage::Submitted);
        if !choice::is_held(&row, &summary)
            && (lands || choice::needs_work(tasks, crew, &task, false)?)
        {
            own.insert(row.id, (rank + 1, summary));
        }
    }
    let (mut lacks, mut frees) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
    tasks.store.index(|index| {
        (lacks, frees) = Default::default();
        let rows = index.list(&Filter::default(), tasks.now())?.rows;
        let unclosed = BTreeSet::from_iter(rows.iter().map(|it| it.id));
        for row in rows {
            let (begin, end, brief) = (Point::Begin(row.id), Point::End(row.id), &row.brief);
            let is_halted = brief.paused || brief.planning.is_deferred(tasks.now());
            *lacks.entry(begin).or_default() += usize::from(is_halted);
            *lacks.entry(end).or_default() +=
                usize::from(!brief.is_heading && !own.contains_key(&row.id));
            let needs =
                index.unmet_needs(row.id)?.into_iter().map(|need| (Point::End(need), begin));
            let parent = brief.parent.filter(|it| unclosed.contains(it));
            let family = parent
                .into_iter()
                .flat_map(|it| [(Point::Begin(it), begin), (end, Point::End(it))]);
            for (before, after) in needs.chain(family).chain([(begin, end)]) {
                *lacks.entry(after).or_default() += 1;
                frees.entry(before).or_default().push(after);
            }
            // Below a task that was given up.
            let is_orphan = parent.is_none()
                && own.get(&row.id).is_some_and(|(_, it)| it.held == Some(Held::Parent));
            *lacks.entry(begin).or_default() += usize::from(is_orphan);
        }
        Ok(())
    })?;
    let rank = |point: Point| match point {
        Point::End(task) => (own.get(&task).map_or(0, |it| it.0), point),
        Point::Begin(_) => (0, point),
    };
    let mut ready = BTreeSet::from_iter(lacks.iter().filter(|it| *it.1 == 0).map(|it| rank(*it.0)));
    let mut order = Vec::new();
    while let Some((_, point)) = ready.pop_first() {
        if let Point::End(task) = point {
            order.extend(
                own.get(&task)
                    .map(|it| it.1.clone())
                    .filter(|it| it.stage != Some(Stage::Submitted)),
            );
        }
        for after in frees.remove(&point).unwrap_or_default() {
            let left = lacks.entry(after).and_modify(|it| *it -= 1).or_default();
            ready.extend((*left == 0).then(|| rank(after)));
        }
    }
    Ok(order)
}
