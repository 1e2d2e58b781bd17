//! Keeps our refs and objects packed, and never drops an object.

use std::collections::BTreeMap;

use super::archive::Archive;
use super::commit::event_json;
use super::{Store, Writer};
use crate::Result;
use crate::git::{ObjectKind, Oid, OidSet, tree};
use crate::model::{StoredEvent, TaskId};
use crate::os::OrLog as _;

/// Each loose ref is read again for two seconds after any write.
const MOST_LOOSE_REFS: usize = 48;
/// Fewer loose objects than this are not worth a pack.
const FEWEST_FOR_A_PACK: usize = 500;
/// The names of the packs that we made, which alone we may merge.
const PACKS_FILE: &str = "own-packs";

impl Writer<'_> {
    /// The share of upkeep that writes do. The write has succeeded, so a failure here is not its.
    pub(super) fn keep_tidy(&self, written: &[Oid]) {
        let (tasks, own) = (self.store.tasks(), OwnObjects::new(self.store));
        if tasks.loose_count() > MOST_LOOSE_REFS {
            tasks.pack().or_log("packing task refs");
        }
        // One commit in 256 has such an id, which spaces the looks out with no counter to keep.
        if written.iter().any(|commit| commit.as_bytes()[0] == 0) {
            let objects = &self.store.repo.objects;
            let sample = (1..=8).flat_map(|first| objects.loose(first));
            let events: usize = own.events_among(sample).values().map(OidSet::len).sum();
            if events * 32 >= FEWEST_FOR_A_PACK {
                self.pack_objects(&own.loose(), false).or_log("packing events");
            }
        }
    }

    /// Packs `loose`, together with the smaller of our packs, or with `all` of them. Each pack that
    /// is left is over twice the size of those below it, so they stay few.
    pub fn pack_objects(&self, loose: &[Oid], all: bool) -> Result<()> {
        let store = self.store;
        if store.repo.has_precious_objects() {
            return Ok(());
        }
        let mut packs = OwnObjects::new(store).packs();
        let mut size = loose.len() as u64 * 200;
        let mut is_merged = |(_, bytes): &(String, u64)| {
            let fits = all || *bytes <= size * 2;
            size += bytes;
            fits
        };
        let may_merge = store.repo.may_remove_packs();
        let merged = packs.iter().take_while(|pack| may_merge && is_merged(pack)).count();
        if loose.is_empty() && merged < 2 {
            return Ok(());
        }
        let merged: Vec<_> = packs.drain(..merged).map(|(name, _)| name).collect();
        let new = store.repo.repack(loose, &merged)?;

        let names: Vec<_> = packs.into_iter().map(|(name, _)| name).chain(new).collect();
        store.local().write(PACKS_FILE, &names.join("\n"));
        Ok(())
    }
}

/// Our share of the object folder.
#[derive(Clone, Copy)]
pub struct OwnObjects<'a> {
    store: &'a Store,
}

impl<'a> OwnObjects<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    /// Our packs with their sizes, the smallest first.
    pub fn packs(&self) -> Vec<(String, u64)> {
        let sized = |name: &str| Some((name.to_owned(), self.store.repo.size_of_pack(name)?));
        let mut packs: Vec<_> =
            self.store.local().read(PACKS_FILE).lines().filter_map(sized).collect();
        packs.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
        packs.dedup();
        packs
    }

    /// The loose objects that task refs reach. The user's own, and erased events, are left as they
    /// are, so that git expires them when it would have.
    pub fn loose(&self) -> Vec<Oid> {
        let objects = &self.store.repo.objects;
        let loose: OidSet = (0..=u8::MAX).flat_map(|first| objects.loose(first)).collect();
        let mut own = OidSet::default();
        for (task, mut unreached) in self.events_among(loose.iter().copied()) {
            let tip = self.store.tasks().tip(task).or_log("reading a task's ref").flatten();
            let mut pending = Vec::from_iter(tip.and_then(|tip| tip.id()));
            // Loose commits are the newest, so the walk seldom goes far.
            while let Some(id) = pending.pop().filter(|_| !unreached.is_empty()) {
                if !own.insert(id) {
                    continue;
                }
                let Some(commit) = objects.commit(id).or_log("reading an event") else { continue };
                if unreached.remove(&id) {
                    let attachments = tree::entries(self.store.raw(), commit.tree)
                        .or_log("listing attachments")
                        .unwrap_or_default();
                    own.extend(attachments.iter().map(|(_, entry)| entry.id).chain([commit.tree]));
                }
                pending.extend(commit.parents);
            }
        }
        let mut next =
            self.store.tasks().archive().or_log("reading the archive").and_then(|it| it.tip);
        while let Some(id) = next.filter(|id| loose.contains(id)) {
            let commit = objects.commit(id).ok().filter(Archive::is_part);
            own.extend(commit.is_some().then_some(id));
            next = commit.and_then(|commit| commit.parents.first().copied());
        }
        own.intersection(&loose).copied().collect()
    }

    /// The commits among `ids` that hold events, by task.
    fn events_among(&self, ids: impl Iterator<Item = Oid>) -> BTreeMap<TaskId, OidSet> {
        let objects = &self.store.repo.objects;
        let mut events: BTreeMap<_, OidSet> = BTreeMap::new();
        for id in ids.filter(|&id| matches!(objects.header(id), Ok(Some((ObjectKind::Commit, _)))))
        {
            if let Some((task, _)) = objects
                .commit(id)
                .or_log("reading a loose commit")
                .and_then(|commit| StoredEvent::parse(event_json(&commit)?).ok())
            {
                events.entry(task).or_default().insert(id);
            }
        }
        events
    }
}
