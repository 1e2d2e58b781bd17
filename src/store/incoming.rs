//! Taking in versions of logs from elsewhere: a remote, an import, or unreachable commits.

use std::collections::BTreeMap;

use super::{Joined, Log, Move, Store, join};
use crate::Result;
use crate::error::Fault;
use crate::git::refs::RefTarget;
use crate::git::{Objects, Oid, View};
use crate::model::TaskId;

/// How often a merge or an erasure starts again because another program moved the ref.
pub const ATTEMPTS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Incoming {
    pub task: TaskId,
    pub tip: Oid,
    /// Whether it is already known to be valid, with no erasure to apply.
    pub is_plain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Unchanged,
    New,
    Advanced,
    Merged,
}

#[derive(Clone, Copy, Debug)]
pub struct MergeOutcome {
    pub tip: Oid,
    pub effect: Effect,
    /// Whether an erasure took away commits that we had.
    pub erased_ours: bool,
    /// Whether it took away commits that came in, so that the tip does not descend from theirs.
    pub erased_theirs: bool,
}

/// Validates two raw versions of a log and joins them, reading no more of them than it must.
pub fn reconcile(
    objects: &Objects,
    task: TaskId,
    ours: Option<Oid>,
    theirs: Oid,
) -> Result<Joined> {
    let view = View::raw(objects);
    let valid = |tip| Log::read(view, task, tip).and_then(|log| log.validate(view).map(|()| log));
    let Some(ours) = ours else { return join(objects, &valid(theirs)?, None) };
    if ours == theirs {
        return Ok(Joined::at(ours));
    }
    // Guessing the direction wrongly costs a walk to the root, so the likelier one goes first.
    let time = |tip| objects.commit(tip).map_or(0, |commit| commit.time());
    let (older, newer) = if time(ours) < time(theirs) { (ours, theirs) } else { (theirs, ours) };
    for (base, tip) in [(older, newer), (newer, older)] {
        if Log::read_extension(view, task, base, tip).is_some_and(|log| log.validate(view).is_ok())
        {
            return Ok(Joined::at(tip));
        }
    }
    let is_deleted = |log: &Log| log.event_commits().any(|(_, event)| event.is_tombstone());
    // A tombstone beats even a history that cannot be read, which is the way out of one.
    let beating = |log: &Log, damaged| {
        let mut joined = join(objects, log, None)?;
        joined.erased.insert(damaged, None);
        Ok(joined)
    };
    match (valid(ours), valid(theirs)) {
        (Ok(ours), Ok(theirs)) => join(objects, &ours, Some(&theirs)),
        (Ok(log), Err(_)) if is_deleted(&log) => beating(&log, theirs),
        (Err(_), Ok(log)) if is_deleted(&log) => beating(&log, ours),
        (_, Err(error)) | (Err(error), _) => Err(error),
    }
}

/// Validates a log of ours, and applies any erasure that plain git merged into it.
pub fn apply_erasures(
    store: &Store,
    objects: &Objects,
    task: TaskId,
    tip: Oid,
    dry_run: bool,
) -> Result<Oid> {
    let new = reconcile(objects, task, None, tip)?;
    let erased = new.tip;
    if erased != tip
        && !dry_run
        && store.writer()?.advance(&[Move { task, old: Some(RefTarget::Object(tip)), new }])?
            != [true]
    {
        return Err(keeps_moving(task));
    }
    Ok(erased)
}

/// Joins each incoming log with ours, and moves the ref if `should_move` agrees. One task's
/// failure is that task's alone. `objects` is the repository's own, unless nothing is to move.
pub fn merge_incoming(
    store: &Store,
    objects: &Objects,
    incoming: &[Incoming],
    should_move: impl Fn(&Incoming, &MergeOutcome) -> bool,
) -> Result<BTreeMap<TaskId, Result<MergeOutcome>>> {
    let mut results = BTreeMap::new();
    let mut pending = incoming.to_vec();
    // The first attempt reads without the lock. Later ones hold it, or a busy task could starve us.
    let mut writer = None;
    for _ in 0..ATTEMPTS {
        let tips = (pending.len() > 8).then(|| store.tasks().tips()).transpose()?;
        let (mut moves, mut moving) = (Vec::new(), Vec::new());
        for theirs in pending.drain(..) {
            store.environment.check_cancelled()?;
            let old = tips.as_ref().map_or_else(
                || store.tasks().tip(theirs.task),
                |tips| Ok(tips.get(&theirs.task).copied()),
            )?;
            let result = plan(objects, theirs, old).map(|(outcome, new)| {
                if outcome.effect != Effect::Unchanged && should_move(&theirs, &outcome) {
                    moves.push(Move { task: theirs.task, old, new });
                    moving.push(theirs);
                }
                outcome
            });
            results.insert(theirs.task, result);
        }
        if moves.is_empty() {
            return Ok(results);
        }
        let writer = match &writer {
            Some(writer) => writer,
            None => writer.insert(store.writer()?),
        };
        let made = writer.advance(&moves)?;
        pending.extend(
            moving.into_iter().zip(made).filter(|(_, made)| !made).map(|(theirs, _)| theirs),
        );
    }
    results.extend(pending.iter().map(|theirs| (theirs.task, Err(keeps_moving(theirs.task)))));
    Ok(results)
}

pub fn keeps_moving(task: TaskId) -> crate::Error {
    Fault::Busy(format!("another program keeps moving the ref of task {task}")).into()
}

fn plan(
    objects: &Objects,
    theirs: Incoming,
    old: Option<RefTarget>,
) -> Result<(MergeOutcome, Joined)> {
    let Incoming { task, tip, is_plain } = theirs;
    let ours = old.and_then(RefTarget::id);
    // An empty ref file names nothing, so nothing is lost by writing over it.
    let new = if ours.is_none() && is_plain {
        Joined::at(tip)
    } else {
        reconcile(objects, task, ours, tip)?
    };
    let effect = match ours {
        None => Effect::New,
        Some(ours) if ours == new.tip => Effect::Unchanged,
        Some(_) if new.is_merge => Effect::Merged,
        Some(_) => Effect::Advanced,
    };
    let erased_ours = ours.is_some_and(|ours| new.erased.contains_key(&ours));
    Ok((
        MergeOutcome {
            tip: new.tip,
            effect,
            erased_ours,
            erased_theirs: new.erased.contains_key(&tip),
        },
        new,
    ))
}
