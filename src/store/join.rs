//! Joining versions of one task's log, erasures applied.

use std::collections::HashSet;

use super::Log;
use super::commit::{message, stage_attachments, stage_merge};
use crate::Result;
use crate::error::Fault;
use crate::git::{ObjectKind, Objects, Oid, OidMap, OidSet};
use crate::model::{EventId, StoredEvent, limits};

/// One log that holds all that several did.
#[derive(Debug)]
pub struct Joined {
    pub tip: Oid,
    /// Whether it took a new merge commit.
    pub is_merge: bool,
    /// The commits that an erasure changed, each with what stands in its place. `None` where the
    /// commit's own content was erased.
    pub erased: OidMap<Option<Oid>>,
}

impl Joined {
    pub fn at(tip: Oid) -> Self {
        Self { tip, is_merge: false, erased: OidMap::default() }
    }
}

/// Joins raw logs, staging whatever commits that takes. With no `theirs`, it only applies the
/// erasures of `ours`. The tip is that of the first case that fits:
///
/// 1. Either holds a tombstone: the one with the lowest event id, alone.
///    For the other cases, both are first rewritten without what either has redacted.
/// 2. Ours descends from theirs: ours.
/// 3. Theirs holds every event commit of ours: theirs, even if it does not descend from ours.
///    Otherwise three clones in a ring would merge each other's merges for ever.
/// 4. A merge of the two.
pub fn join(objects: &Objects, ours: &Log, theirs: Option<&Log>) -> Result<Joined> {
    let task = ours.task;
    let logs = || std::iter::once(ours).chain(theirs);
    let tombstones = logs().flat_map(Log::event_commits).filter(|(_, event)| event.is_tombstone());
    if let Some((commit, _)) = tombstones.min_by_key(|&(commit, event)| (event.id, commit)) {
        let mut root = objects.commit(commit)?;
        let tip = match std::mem::take(&mut root.parents).is_empty() {
            true => commit,
            false => objects.stage(ObjectKind::Commit, root.to_bytes())?,
        };
        let gone = logs().flat_map(|log| &log.commits).filter(|&&commit| commit != tip);
        return Ok(Joined {
            erased: gone.map(|&commit| (commit, None)).collect(),
            ..Joined::at(tip)
        });
    }

    let targets: HashSet<_> = logs().flat_map(|log| log.graph.redacted()).collect();
    let mut erased = OidMap::default();
    let ours = Rewritten::new(objects, ours, &targets, &mut erased)?;
    let Some(theirs) = theirs else { return Ok(Joined { tip: ours.tip, is_merge: false, erased }) };
    let theirs = Rewritten::new(objects, theirs, &targets, &mut erased)?;
    let (tip, is_merge) = if ours.all.contains(&theirs.tip) {
        (ours.tip, false)
    } else if ours.events.is_subset(&theirs.events) {
        (theirs.tip, false)
    } else if let Some(log) =
        logs().find(|log| log.graph.events().any(|(_, event)| event.needs_newer_reader()))
    {
        return Err(Fault::Newer(format!("task {}", log.task)).into());
    } else if bytes_in_all(logs()) > limits::LOG_BYTES {
        return Err(Fault::Oversized(task).into());
    } else {
        (stage_merge(objects, vec![ours.tip, theirs.tip])?, true)
    };
    Ok(Joined { tip, is_merge, erased })
}

/// The size of the log that a merge would make.
fn bytes_in_all<'a>(logs: impl Iterator<Item = &'a Log>) -> u64 {
    let mut counted = HashSet::new();
    let events = logs.flat_map(Log::event_commits).filter(|(_, event)| counted.insert(event.id));
    events.map(|(_, event)| event.bytes()).sum()
}

/// A log with its redacted events stripped. Redactions commute: in whatever order and on whichever
/// clone they are applied, the commits come out the same.
struct Rewritten {
    tip: Oid,
    all: OidSet,
    events: OidSet,
}

impl Rewritten {
    fn new(
        objects: &Objects,
        log: &Log,
        targets: &HashSet<EventId>,
        erased: &mut OidMap<Option<Oid>>,
    ) -> Result<Self> {
        let mut ids: Vec<Oid> = Vec::with_capacity(log.commits.len());
        let mut events = OidSet::default();
        for (&old, node) in log.commits.iter().zip(log.graph.nodes()) {
            let parents: Vec<_> = node.parents.iter().map(|&parent| ids[parent]).collect();
            let has_moved = node.parents.iter().any(|&parent| ids[parent] != log.commits[parent]);
            let new = match &node.event {
                Some(event) if targets.contains(&event.id) && !event.is_erasure() => {
                    let new = restage(objects, old, parents, Some(event))?;
                    erased.extend((new != old).then_some((old, None)));
                    new
                }
                _ if !has_moved => old,
                event => {
                    let new = if event.is_some() {
                        restage(objects, old, parents, None)?
                    } else {
                        stage_merge(objects, parents)?
                    };
                    erased.insert(old, Some(new));
                    new
                }
            };
            events.extend(node.event.is_some().then_some(new));
            ids.push(new);
        }
        Ok(Self {
            tip: *ids.last().expect("a log has a tip"),
            all: ids.into_iter().collect(),
            events,
        })
    }
}

/// The commit on other parents, and with `strip` also without that event's content.
fn restage(
    objects: &Objects,
    old: Oid,
    parents: Vec<Oid>,
    strip: Option<&StoredEvent>,
) -> Result<Oid> {
    let mut commit = objects.commit(old)?;
    commit.parents = parents;
    if let Some(event) = strip {
        commit.tree = stage_attachments(objects, None)?;
        commit.message = message("(redacted)", &event.stripped_json()).into();
    }
    let bytes = commit.to_bytes();
    if bytes == objects.read(old, ObjectKind::Commit)? {
        return Ok(old);
    }
    Ok(objects.stage(ObjectKind::Commit, bytes)?)
}
