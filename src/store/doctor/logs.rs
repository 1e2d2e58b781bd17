//! Problems in the logs and their refs, and in what the index makes of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::recovery::{Recovery, lost_logs, strays};
use super::{Problem, ProblemKind, Repair};
use crate::error::Fault;
use crate::git::refs::RefTarget;
use crate::git::{Oid, OidSet, View};
use crate::model::{EventId, State, TaskId, chain};
use crate::store::index::Filter;
use crate::store::{Log, Store, ref_name};
use crate::{Error, Result, os};

/// What reading one task's raw log showed.
struct Reading {
    commits: Vec<Oid>,
    events: HashSet<EventId>,
    state: State,
    holds_erased_text: bool,
}

fn read(view: View, task: TaskId, tip: Oid) -> Result<Reading> {
    let log = Log::read(view, task, tip)?;
    log.validate(view)?;
    let state = log.graph.fold().for_snapshot();
    let is_erased = |event: &crate::model::StoredEvent| {
        state.record.redacted.contains(&event.id) && event.data().is_some() && !event.is_erasure()
    };
    let holds_erased_text = (state.record.deleted && log.commits.len() > 1)
        || log.event_commits().any(|(_, event)| is_erased(event));
    Ok(Reading {
        events: log.graph.events().map(|(_, event)| event.id).collect(),
        commits: log.commits,
        state,
        holds_erased_text,
    })
}

pub fn problems(store: &Store) -> Result<Vec<Problem>> {
    let tips: Vec<_> = store.tasks().tips()?.into_iter().collect();
    let readings = os::map_in_parallel(
        &tips,
        64,
        || store.repo.objects.clone(),
        |objects, &(task, target)| {
            target
                .id()
                .filter(|&tip| objects.contains(tip))
                .map(|tip| read(View::raw(objects), task, tip))
        },
    );
    let reached: OidSet =
        readings.iter().flatten().flatten().flat_map(|reading| &reading.commits).copied().collect();
    let mut strays = strays(store, &reached)?;
    let (mut problems, mut states) = (Vec::new(), Vec::new());
    for (&(task, target), reading) in tips.iter().zip(readings) {
        let own_strays = strays.remove(&task).unwrap_or_default();
        let recover = |tips| Repair::Recover(Recovery { task, old: Some(target), tips });
        match (reading, target) {
            (Some(Ok(reading)), RefTarget::Object(tip)) => {
                let (lost, count) = if reading.state.record.deleted {
                    (Vec::new(), 0)
                } else {
                    lost_logs(store, task, &own_strays, reading.events)
                };
                if reading.state.record.needs_newer_reader {
                    problems.push(unreadable(task, &Fault::Newer(format!("task {task}")).into()));
                // A write that was made since we listed the refs is not lost.
                } else if count > 0 && store.tasks().tip(task)? == Some(target) {
                    problems.push(lost_events(
                        task,
                        count,
                        recover([tip].into_iter().chain(lost).collect()),
                    ));
                } else if reading.holds_erased_text {
                    let message = format!("task {task} still holds text that was erased");
                    problems.push(Problem::mendable(
                        ProblemKind::UnappliedErasure,
                        Some(task),
                        message,
                        recover(vec![tip]),
                    ));
                }
                states.push((task, tip, reading.state));
            }
            (Some(Err(error)), _) => problems.push(unreadable(task, &error)),
            _ => {
                let message = format!(
                    "the ref of task {task} is empty or garbled, or names a missing commit; it breaks `git fetch` and `git gc` too"
                );
                let (lost, _) = lost_logs(store, task, &own_strays, HashSet::new());

                problems.push(match lost.is_empty() {
                    false => Problem::mendable(
                        ProblemKind::BrokenFile,
                        Some(task),
                        message,
                        recover(lost),
                    ),
                    true if target == RefTarget::Broken => Problem::mendable(
                        ProblemKind::BrokenFile,
                        Some(task),
                        message,
                        Repair::RemoveBrokenRef(task),
                    ),
                    true => Problem::manual(
                        ProblemKind::BrokenFile,
                        Some(task),
                        message,
                        format!(
                            "run `git update-ref -d {}`, then `git workit sync`",
                            ref_name(task)
                        ),
                    ),
                });
            }
        }
    }
    for (task, own_strays) in strays {
        let (tips, count) = lost_logs(store, task, &own_strays, HashSet::new());
        if count > 0 && store.tasks().tip(task)?.is_none() {
            problems.push(lost_events(
                task,
                count,
                Repair::Recover(Recovery { task, old: None, tips }),
            ));
        }
    }
    problems.extend(index_problems(store, &states)?);
    let named: BTreeSet<_> = problems.iter().filter_map(|problem| problem.task).collect();
    problems.extend(store.lost_events().tasks().into_iter().filter(|task| !named.contains(task)).map(|task| Problem {
        fix: "`git workit sync` brings back what a remote has, and `git workit doctor --fix` gives the rest up".into(),
        ..Problem::mendable(ProblemKind::LostEvents, Some(task), format!("task {task} lost events, and git has pruned them since"), Repair::ForgetLost)
    }));
    Ok(problems)
}

fn lost_events(task: TaskId, count: usize, repair: Repair) -> Problem {
    let message = format!(
        "task {task} has events that its ref does not reach ({count}): git deleted or rewound it, a write was cut short, or `git clone` copied them from a folder"
    );
    Problem::mendable(ProblemKind::LostEvents, Some(task), message, repair)
}

fn unreadable(task: TaskId, error: &Error) -> Problem {
    if let Fault::Newer(_) = error.fault() {
        return Problem::manual(ProblemKind::UpgradeRequired, Some(task), error, error.hint());
    }
    if let Fault::Oversized(_) = error.fault() {
        return Problem::manual(ProblemKind::Damaged, Some(task), error, error.hint());
    }
    let name = ref_name(task);
    let fix = format!(
        "fetch the missing objects, or point the ref at a good commit with `git update-ref {name} COMMIT`, or run `git workit delete {task} --yes`"
    );
    Problem::manual(ProblemKind::Damaged, Some(task), error, fix)
}

/// `states` are the folds of the raw logs.
fn index_problems(store: &Store, states: &[(TaskId, Oid, State)]) -> Result<Vec<Problem>> {
    store.index(|index| {
        let mut problems = Vec::new();
        let is_raw = index.view.identity() == store.raw().identity();
        for (task, tip, raw) in states.iter().filter(|(.., state)| !state.record.deleted) {
            let interpreted = (!is_raw).then(|| {
                Log::outline(index.view, *task, *tip).map(|log| log.graph.fold().for_snapshot())
            });
            let state = match &interpreted {
                Some(Err(error)) => {
                    problems.push(Problem::manual(
                        ProblemKind::Damaged,
                        Some(*task),
                        error,
                        "its own commits are sound: see `git replace --list` and the grafts file",
                    ));
                    continue;
                }
                Some(Ok(state)) => state,
                None => raw,
            };
            let is_wrong = match index.snapshot(*task) {
                Ok(cached) => {
                    cached.tip == *tip
                        && (cached.state.brief != state.brief
                            || cached.state.record != state.record)
                }
                Err(_) => {
                    !state.record.deleted
                        && store.tasks().tip(*task)? == Some(RefTarget::Object(*tip))
                }
            };
            if is_wrong {
                problems.push(Problem::mendable(
                    ProblemKind::Cache,
                    Some(*task),
                    format!("the index is wrong about task {task}"),
                    Repair::DropIndex,
                ));
            }
        }
        if !index.summaries_agree()? {
            let message = "the index would list a task wrongly";
            problems.push(Problem::mendable(ProblemKind::Cache, None, message, Repair::DropIndex));
        }
        let unclosed = index.list(&Filter::default(), store.environment.now())?.rows;
        let briefs: BTreeMap<_, _> = unclosed.iter().map(|row| (row.id, &row.brief)).collect();
        let edges = briefs.iter().flat_map(|(&id, brief)| {
            brief
                .needs
                .iter()
                .map(move |&need| (id, need))
                .chain(brief.parent.map(|parent| (parent, id)))
        });
        let mut reported = BTreeSet::new();
        for task in
            stuck(edges.filter(|(from, to)| briefs.contains_key(from) && briefs.contains_key(to)))
        {
            let cycle = if reported.contains(&task) {
                Vec::new()
            } else {
                index.cycle(task, briefs[&task])?
            };
            if !cycle.is_empty() {
                problems.push(Problem::manual(
                    ProblemKind::Cycle,
                    Some(task),
                    format!("a merge or an import made a cycle: {}", chain(&cycle)),
                    "drop a link with `git workit dep rm` or `git workit edit --parent ''`",
                ));
                reported.extend(cycle);
            }
        }
        Ok(problems)
    })
}

/// Of `(waiter, awaited)` pairs, the waiters that are left once every wait that can end has ended.
fn stuck(edges: impl Iterator<Item = (TaskId, TaskId)>) -> Vec<TaskId> {
    let (mut waits, mut waiters) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
    for (waiter, awaited) in edges {
        *waits.entry(waiter).or_default() += 1;
        waiters.entry(awaited).or_default().push(waiter);
    }
    let mut free: Vec<_> =
        waiters.keys().copied().filter(|task| !waits.contains_key(task)).collect();
    while let Some(task) = free.pop() {
        for waiter in waiters.remove(&task).unwrap_or_default() {
            let left = waits.entry(waiter).and_modify(|left| *left -= 1).or_default();
            free.extend((*left == 0).then_some(waiter));
        }
    }
    waits.into_iter().filter(|&(_, left)| left > 0).map(|(task, _)| task).collect()
}
