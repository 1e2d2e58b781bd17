//! Finding lost events. Every event names its task, so no ref is needed to know where it belongs.

use std::collections::{BTreeMap, HashSet};

use crate::Result;
use crate::git::refs::RefTarget;
use crate::git::{Oid, OidMap, OidSet, View, tree};
use crate::model::{EventId, StoredEvent, TaskId};
use crate::os;
use crate::store::commit::{event_json, is_merge};
use crate::store::{Log, Move, Store, join};

/// The logs that a task's ref should come to reach.
#[derive(Clone, Debug)]
pub struct Recovery {
    pub task: TaskId,
    pub old: Option<RefTarget>,
    /// Not empty. The ref's own log, if it can be read, is the first.
    pub tips: Vec<Oid>,
}

impl Recovery {
    pub fn stage(&self, store: &Store) -> Result<Move> {
        let (objects, read) = (&store.repo.objects, |tip| Log::read(store.raw(), self.task, tip));
        let mut new = join(objects, &read(self.tips[0])?, None)?;
        for &tip in &self.tips[1..] {
            let erased = std::mem::take(&mut new.erased);
            new = join(objects, &read(new.tip)?, Some(&read(tip)?))?;
            new.erased.extend(erased);
        }
        Ok(Move { task: self.task, old: self.old, new })
    }
}

/// The whole commits that hold events and are not in `reached`, each with its parents, by task.
pub fn strays(store: &Store, reached: &OidSet) -> Result<BTreeMap<TaskId, OidMap<Vec<Oid>>>> {
    let mut commits = store.repo.all_commits()?;
    let corrections: OidSet =
        store.repo.replace_refs()?.into_iter().map(|(_, _, new)| new).collect();
    commits.retain(|id| !reached.contains(id) && !corrections.contains(id));
    let found = os::map_in_parallel(
        &commits,
        256,
        || store.repo.objects.clone(),
        |objects, &id| {
            let commit = objects.commit(id).ok()?;
            let files = tree::entries(View::raw(objects), commit.tree).ok()?;
            files.iter().all(|(_, file)| objects.contains(file.id)).then_some(())?;
            // A merge names no task, but its first event does.
            let mut named = commit.clone();
            while is_merge(&named) {
                named = objects.commit(named.parents[0]).ok()?;
            }
            Some((StoredEvent::parse(event_json(&named)?).ok()?.0, id, commit.parents))
        },
    );
    let mut strays: BTreeMap<_, OidMap<_>> = BTreeMap::new();
    for (task, id, parents) in found.into_iter().flatten() {
        strays.entry(task).or_default().insert(id, parents);
    }
    strays.values_mut().for_each(|strays| drop_incomplete(strays, reached));
    Ok(strays)
}

/// A fetch that is killed leaves commits with a part of their history missing. Taken for the tip of
/// a log, one of those would hide the whole log below it.
fn drop_incomplete(strays: &mut OidMap<Vec<Oid>>, reached: &OidSet) {
    let mut children: OidMap<Vec<Oid>> = OidMap::default();
    for (&id, parents) in strays.iter() {
        parents.iter().for_each(|&parent| children.entry(parent).or_default().push(id));
    }
    let is_absent = |id: &&Oid| !strays.contains_key(*id) && !reached.contains(*id);
    let mut absent = Vec::from_iter(children.keys().filter(is_absent).copied());
    while let Some(id) = absent.pop() {
        strays.remove(&id);
        absent.extend(children.remove(&id).unwrap_or_default());
    }
}

/// The valid logs among one task's strays that hold an event which is not `known`, and how many
/// such events there are. The old commits of a redacted log hold none.
pub fn lost_logs(
    store: &Store,
    task: TaskId,
    strays: &OidMap<Vec<Oid>>,
    mut known: HashSet<EventId>,
) -> (Vec<Oid>, usize) {
    let parents: OidSet = strays.values().flatten().copied().collect();
    let mut tips: Vec<_> = strays.keys().copied().filter(|id| !parents.contains(id)).collect();
    tips.sort();
    let before = known.len();
    tips.retain(|&tip| {
        let log =
            Log::read(store.raw(), task, tip).ok().filter(|log| log.validate(store.raw()).is_ok());
        log.is_some_and(|log| {
            log.graph.events().filter(|(_, event)| known.insert(event.id)).count() > 0
        })
    });
    (tips, known.len() - before)
}
