//! Which tasks exist, and at which tips. Nothing else knows that a task is the join of its ref and
//! its entry in the archive.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::archive::{ARCHIVE, Archive};
use super::incoming::reconcile;
use super::{Joined, keeps_moving};
use crate::Result;
use crate::git::refs::{self, Moved, RefTarget, Update};
use crate::git::{self, Oid, Repo};
use crate::model::TaskId;
use crate::os::OrLog as _;

pub const NAMESPACE: &str = "refs/workit/";
pub const TASKS: &str = "refs/workit/tasks/";

pub fn ref_name(task: TaskId) -> String {
    format!("{TASKS}{task}")
}

/// The task that a name under [`TASKS`] stands for. Any other name is left alone.
pub fn task_of(name: &str) -> Option<TaskId> {
    name.parse().ok().filter(|_| !name.bytes().any(|byte| byte.is_ascii_uppercase()))
}

pub fn task_of_ref(name: &str) -> Option<TaskId> {
    task_of(name.strip_prefix(TASKS)?)
}

type Targets = BTreeMap<TaskId, RefTarget>;

#[derive(Clone, Copy)]
pub struct TaskRefs<'a> {
    repo: &'a Repo,
    /// The archive as it was last read.
    archive: &'a RefCell<Archive>,
}

/// Enough about the tasks to tell later, cheaply, which of them moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    refs: refs::Bookmark,
    archive: Option<String>,
}

/// The tasks that may have moved since an earlier look.
pub enum MovedTasks {
    /// No others have. `None` is a task that is gone.
    Only(Vec<(TaskId, Option<RefTarget>)>),
    /// Any may have, and these are all there are.
    Any(Targets),
}

/// A task whose ref lacks something that its entry has, or has erased it.
pub struct Unsettled {
    pub task: TaskId,
    pub is_entry_erased: bool,
}

impl<'a> TaskRefs<'a> {
    pub(super) fn new(repo: &'a Repo, archive: &'a RefCell<Archive>) -> Self {
        Self { repo, archive }
    }

    pub fn tip(self, task: TaskId) -> Result<Option<RefTarget>> {
        self.beside_archive(|tip| Ok(self.joined(task, self.own(task)?, &self.archive_at(tip)?)))
    }

    pub fn tips(self) -> Result<Targets> {
        self.beside_archive(|tip| Ok(self.with_archived(self.own_refs()?, &self.archive_at(tip)?)))
    }

    /// As [`Self::tips`], of only the tasks that have a ref.
    pub fn live(self) -> Result<Targets> {
        self.beside_archive(|tip| Ok(self.all_joined(self.own_refs()?, &self.archive_at(tip)?)))
    }

    /// What the refs themselves hold, or `None` if a ref that is no task lies among them.
    pub fn refs_unless_strays(self) -> Result<Option<Targets>> {
        let refs = self.repo.refs.list(TASKS)?.into_iter();
        Ok(refs.map(|(name, target)| Some((task_of(&name)?, target))).collect())
    }

    /// Also gives the mark to ask with next time.
    pub fn moved_since(self, mark: Option<&Bookmark>) -> Result<(Bookmark, MovedTasks)> {
        let hex = |tip: Option<Oid>| tip.map(|tip| tip.to_string());
        self.beside_archive(|tip| {
            let since = mark.filter(|mark| mark.archive == hex(tip)).map(|mark| &mark.refs);
            let (refs, moved) = self.repo.refs.survey(TASKS, since)?;
            if matches!(&moved, Moved::Only(refs) if refs.is_empty()) {
                return Ok((Bookmark { refs, archive: hex(tip) }, MovedTasks::Only(Vec::new())));
            }
            let archive = self.archive_at(tip)?;
            let moved = match moved {
                Moved::Any(all) => MovedTasks::Any(self.with_archived(by_task(all), &archive)),
                Moved::Only(some) => {
                    let joined = |(task, own)| (task, self.joined(task, own, &archive));
                    MovedTasks::Only(by_task::<_, Vec<_>>(some).into_iter().map(joined).collect())
                }
            };
            Ok((Bookmark { refs, archive: hex(archive.tip) }, moved))
        })
    }

    /// A damaged one reads as none, so that it stops no work. `status` and `doctor` report the loss.
    pub fn archive(self) -> Result<Archive> {
        self.archive_at(self.repo.refs.find(ARCHIVE)?)
    }

    /// Fails if it is damaged.
    pub fn sound_archive(self) -> Result<Archive> {
        let tip = self.repo.refs.find(ARCHIVE)?;
        Ok(tip.map(|tip| Archive::cached(self.repo, tip)).transpose()?.unwrap_or_default())
    }

    fn archive_at(self, tip: Option<Oid>) -> Result<Archive> {
        if self.archive.borrow().tip != tip {
            let archive = match tip.map(|tip| Archive::cached(self.repo, tip)).transpose() {
                Err(error @ git::Error::Io { .. }) => return Err(error.into()),
                read => read.or_log("reading the archive").flatten(),
            };
            self.archive.replace(archive.unwrap_or_default());
        }
        Ok(self.archive.borrow().clone())
    }

    /// A task that moves between its ref and the archive during a `read` could be missed in both.
    fn beside_archive<T>(self, read: impl Fn(Option<Oid>) -> Result<T>) -> Result<T> {
        loop {
            let tip = self.repo.refs.find(ARCHIVE)?;
            let answer = read(tip)?;
            if self.repo.refs.find(ARCHIVE)? == tip {
                return Ok(answer);
            }
        }
    }

    fn own(self, task: TaskId) -> Result<Option<RefTarget>> {
        Ok(self.repo.refs.read(ref_name(task).as_bytes())?)
    }

    fn own_refs(self) -> Result<Targets> {
        Ok(by_task(self.repo.refs.list(TASKS)?))
    }

    fn all_joined(self, mut refs: Targets, archive: &Archive) -> Targets {
        for (&task, own) in &mut refs {
            *own = self.joined(task, Some(*own), archive).unwrap_or(*own);
        }
        refs
    }

    fn with_archived(self, refs: Targets, archive: &Archive) -> Targets {
        let mut all: Targets =
            archive.entries().map(|(task, tip)| (task, RefTarget::Object(tip))).collect();
        all.append(&mut self.all_joined(refs, archive));
        all
    }

    fn joined(self, task: TaskId, own: Option<RefTarget>, archive: &Archive) -> Option<RefTarget> {
        let entry = archive.get(task);
        let join = self.join(task, own, entry).map(|joined| RefTarget::Object(joined.tip));
        join.or(own).or(entry.map(RefTarget::Object))
    }

    /// `None` unless they are two different, sound logs. Our own writes only extend an entry, so it
    /// takes a new commit only after another program has moved the ref.
    fn join(self, task: TaskId, own: Option<RefTarget>, entry: Option<Oid>) -> Option<Joined> {
        let (own, entry) = own?.id().zip(entry).filter(|(own, entry)| own != entry)?;
        let objects = self.repo.objects.unstaged();
        let joined = reconcile(&objects, task, Some(own), entry).or_log("joining an entry")?;
        if ![own, entry].contains(&joined.tip) {
            objects.retain_reachable([joined.tip].into_iter());
            objects.flush().or_log("storing the join of a ref and its entry")?;
        }
        Some(joined)
    }

    pub fn unsettled(self) -> Result<Vec<Unsettled>> {
        let archive = self.archive()?;
        if archive.count() == 0 {
            return Ok(Vec::new());
        }
        let unsettled = |(task, own): (TaskId, RefTarget)| {
            let entry = archive.get(task)?;
            let joined = self.join(task, Some(own), Some(entry))?;
            let is_entry_erased = joined.erased.contains_key(&entry);
            (is_entry_erased || own.id() != Some(joined.tip))
                .then_some(Unsettled { task, is_entry_erased })
        };
        Ok(self.own_refs()?.into_iter().filter_map(unsettled).collect())
    }
}

/// The changes, which only the holder of a [`super::Writer`] may make.
impl TaskRefs<'_> {
    /// Compares and swaps each `(task, old, new)`, and says which were made.
    pub(super) fn swap(
        self,
        moves: impl Iterator<Item = (TaskId, Option<RefTarget>, Oid)>,
        archive: &Archive,
    ) -> git::Result<Vec<bool>> {
        let (mut updates, mut is_current) = (Vec::new(), Vec::new());
        for (task, tip, new) in moves {
            let name = ref_name(task);
            let is_archived = archive.get(task).is_some();
            let old = if is_archived { self.repo.refs.read(name.as_bytes())? } else { tip };
            let is_still_there = self.joined(task, old, archive) == tip;
            is_current.push(is_still_there);
            updates.extend(is_still_there.then_some(Update { name, old, new }));
        }
        let mut made = self.repo.refs.swap(&updates)?.into_iter();
        Ok(is_current.into_iter().map(|is| is && made.next() == Some(true)).collect())
    }

    /// Has the refs of `tasks` hold all that their entries do.
    pub(super) fn give_refs(self, tasks: impl IntoIterator<Item = TaskId>) -> Result<()> {
        let mut tasks = tasks.into_iter().peekable();
        if tasks.peek().is_none() {
            return Ok(());
        }
        let (refs, archive) = (self.own_refs()?, self.archive()?);
        let update = |task| {
            let old = refs.get(&task).copied();
            let new = self.joined(task, old, &archive)?.id().or(archive.get(task))?;
            let update = Update { name: ref_name(task), old, new };
            (old != Some(RefTarget::Object(new))).then_some((task, update))
        };
        let (tasks, updates): (Vec<_>, Vec<_>) = tasks.filter_map(update).unzip();
        let made = self.repo.refs.swap(&updates)?;
        let lost = tasks.into_iter().zip(made).find(|(_, made)| !made);
        lost.map_or(Ok(()), |(task, _)| Err(keeps_moving(task)))
    }

    /// Deletes the refs that are still at these tips.
    pub(super) fn drop_refs(self, tips: &[(TaskId, Oid)]) -> Result<()> {
        self.clear_abandoned_locks()?;
        let refs: Vec<_> = tips.iter().map(|&(task, tip)| (ref_name(task), tip)).collect();
        Ok(self.repo.refs.delete_all(&refs)?)
    }

    pub(super) fn swap_archive(self, new: &Archive) -> Result<bool> {
        let Some(tip) = new.tip else { return Ok(true) };
        let old = self.repo.refs.read(ARCHIVE.as_bytes())?;
        new.save(self.repo, super::archive::OWN_CACHE);
        Ok(self.repo.refs.swap(&[Update { name: ARCHIVE.into(), old, new: tip }])? == [true])
    }

    /// Frees the ref locks of our own dead writers, as every swap does first.
    pub(super) fn clear_abandoned_locks(self) -> git::Result<()> {
        self.repo.refs.swap(&[]).map(drop)
    }

    /// How many tasks have a file each.
    pub fn loose_count(self) -> usize {
        self.repo.refs.loose_count(TASKS)
    }

    pub(super) fn pack(self) -> git::Result<()> {
        self.repo.refs.pack(TASKS)
    }
}

fn by_task<T, C: FromIterator<(TaskId, T)>>(refs: impl IntoIterator<Item = (String, T)>) -> C {
    refs.into_iter().filter_map(|(name, target)| Some((task_of(&name)?, target))).collect()
}
