//! Listing and pushing tasks: each as its own ref, or all as entries on one branch.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::RemoteSync;
use crate::git::remote::{Cause, Failure, Push, PushAnswer, Pushed, is_about_committer};
use crate::git::{Objects, Oid, refs};
use crate::model::TaskId;
use crate::os::OrLog as _;
use crate::store::archive::{ARCHIVE, Archive};
use crate::store::{Listing, NAMESPACE, Store, label, ref_name, task_of_ref};
use crate::{Error, Result};

/// With fewer refs of other kinds than this, listing them too is the quicker way.
const CROWD: usize = 2000;

/// A host that has refused a push may be limiting our rate, so the next one waits this long.
const PAUSE: Duration = Duration::from_millis(50);
/// GitHub advises at most six pushes a minute.
const GITHUB_PAUSE: Duration = Duration::from_secs(10);
const GITHUB_BURST: usize = 6;

/// A task's log on its way out.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing {
    pub task: TaskId,
    /// Where the remote had it.
    pub old: Option<Oid>,
    pub new: Oid,
    /// Whether it erases some of `old`, and so has to be forced.
    pub erases: bool,
}

/// What became of each task, unless git reported on none.
pub type Answer = Result<BTreeMap<TaskId, Pushed>, Failure>;

/// The branch that `workit.sync.branch` names.
pub struct Branch {
    /// Its full name.
    name: String,
    cache: String,
    /// As it was last seen.
    held: RefCell<Archive>,
}

impl Branch {
    pub fn new(store: &Store, name: &str, remote: &str) -> Result<Self> {
        let full_name = format!("refs/heads/{name}");
        if !refs::is_valid_name(full_name.as_bytes()) || store.main_branch().is_called(name)? {
            return Err(Error::invalid(
                format!("workit.sync.branch is {name:?}, which cannot carry tasks"),
                "name a branch of its own, such as `workit-tasks`",
            ));
        }
        let cache = format!("branch-{}", label(remote));
        Ok(Self { name: full_name, held: Archive::saved(store.repo(), &cache).into(), cache })
    }
}

/// How the pushes so far have gone.
#[derive(Default)]
pub struct Pace {
    pushes: Cell<usize>,
    has_been_refused: Cell<bool>,
}

impl RemoteSync<'_> {
    pub fn list(&self) -> Result<Listing> {
        (self.remote.progress)("Listing the remote's tasks");
        if let Some(branch) = &self.branch {
            return Ok(Listing { tasks: self.fetch_branch(branch)?.to_tips(), archive: None });
        }
        let refs = self.list_refs().map_err(|error| self.unreachable(error))?;
        Ok(Listing {
            tasks: refs.iter().filter_map(|(name, tip)| Some((task_of_ref(name)?, *tip))).collect(),
            archive: refs.iter().find(|(name, _)| name == ARCHIVE).map(|(_, tip)| *tip),
        })
    }

    /// The listing after a push. Failing to get it does not undo that push.
    pub fn list_again(&self) -> Result<Option<Listing>> {
        let listing = self.list();
        self.store.environment().check_cancelled()?;
        Ok(listing.or_log("confirming a push"))
    }

    fn list_refs(&self) -> crate::git::Result<Vec<(String, Oid)>> {
        let memory = self.store.remote_tips();
        if memory.is_crowded(&self.name)
            && let Some(refs) = self.remote.list_narrowly(NAMESPACE)?
        {
            return Ok(refs);
        }
        let (refs, others) = self.remote.list(NAMESPACE)?;
        if others > CROWD.max(refs.len() * 2) && !self.dry_run {
            memory.note_crowded(&self.name);
        }
        Ok(refs)
    }

    fn fetch_branch(&self, branch: &Branch) -> Result<Archive> {
        let tip = self.remote.branch(&branch.name).map_err(|error| self.unreachable(error))?;
        let known = branch.held.take();
        let Some(tip) = tip else { return Ok(Archive::default()) };
        let is_here = known.tip == Some(tip) && self.objects.contains(tip);
        if !is_here && let Err(failure) = self.fetch_chain(tip, known.tip)? {
            // An erasure may have replaced the tip since it was listed.
            let now = self.remote.branch(&branch.name).map_err(|error| self.unreachable(error))?;
            branch.held.replace(known);
            return match now == Some(tip) {
                true => Err(self.failed(&failure.message)),
                false => self.fetch_branch(branch),
            };
        }
        let mut reading = known.read_on(self.objects, tip);
        // A shallow clone has the branch's tip without its history, and git takes that for whole.
        if matches!(reading, Err(crate::git::Error::Missing(_))) {
            self.remote.refetch(tip).map_err(|error| self.unreachable(error))?;
            reading = known.read_on(self.objects, tip);
        }
        let reading = reading.map_err(|error| {
            Error::invalid(
                format!("{} on the remote holds something other than tasks: {error}", branch.name),
                "set workit.sync.branch to a branch that nothing else uses",
            )
        })?;
        if known.tip != Some(tip) && !self.dry_run {
            reading.archive.save(self.store.repo(), &branch.cache);
        }
        branch.held.replace(reading.archive.clone());
        Ok(reading.archive)
    }

    /// Fetches a whole archive. `known` is an earlier tip of it.
    pub(super) fn fetch_chain(&self, tip: Oid, known: Option<Oid>) -> Result<Result<(), Failure>> {
        if !self.dry_run {
            self.store.repo().check_writable()?;
        }
        let fetch =
            |known: &[Oid]| self.remote.fetch(&[tip], known).map_err(|it| self.unreachable(it));
        let ours = self.seen.tasks.values().copied();
        let known: Vec<_> = known
            .into_iter()
            .chain(ours)
            .take(2000)
            .filter(|&tip| self.objects.contains(tip))
            .collect();
        match fetch(&known)? {
            // No ref holds the earlier tip, so git may have pruned some of its history.
            Err(failure) if failure.cause == Cause::Other && !known.is_empty() => fetch(&[]),
            answer => Ok(answer),
        }
    }

    /// Pushes logs that are on disk in `objects`.
    pub fn send(&self, objects: &Objects, batch: &[Outgoing]) -> Result<Answer> {
        let chain = self.branch.as_ref().map(|branch| branch.held.borrow().tip);
        let answer = match &self.branch {
            Some(branch) => self.send_on_branch(branch, objects, batch)?,
            None => self.send_as_refs(batch)?,
        };
        let is_in_doubt = match &answer {
            Ok(results) => {
                results.values().any(|it| !matches!(it, Pushed::Accepted | Pushed::Raced(_)))
            }
            Err(failure) => failure.cause == Cause::Connection,
        };
        if !is_in_doubt {
            return Ok(answer);
        }
        // The connection may have broken after the refs moved, and each host has its own words for
        // a lost race. A second look settles both.
        let now = match &answer {
            Ok(_) => self.list_again()?,
            Err(_) => Some(self.list()?),
        };
        let Some(now) = now else { return Ok(answer) };
        let has_chain_moved = chain != self.branch.as_ref().map(|branch| branch.held.borrow().tip);
        let mut settled = BTreeMap::new();
        for &Outgoing { task, old, new, .. } in batch {
            let tip = now.tasks.get(&task).copied();
            match answer.as_ref().ok().and_then(|results| results.get(&task)) {
                _ if tip == Some(new) => settled.insert(task, Pushed::Accepted),
                Some(Pushed::Refused(reason)) if tip != old || has_chain_moved => {
                    settled.insert(task, Pushed::Raced(reason.clone()))
                }
                _ => None,
            };
        }
        if settled.is_empty() {
            return Ok(answer);
        }
        Ok(Ok(answer.unwrap_or_default().into_iter().chain(settled).collect()))
    }

    fn send_as_refs(&self, batch: &[Outgoing]) -> Result<Answer> {
        let push = |it: &Outgoing| Push {
            name: ref_name(it.task),
            new: it.new,
            lease: it.old.filter(|_| it.erases),
        };
        Ok(self.push_refs(&batch.iter().map(push).collect::<Vec<_>>())?.map(by_task))
    }

    fn send_on_branch(
        &self,
        branch: &Branch,
        objects: &Objects,
        batch: &[Outgoing],
    ) -> Result<Answer> {
        let held = branch.held.borrow().clone();
        let to_all = |pushed: Pushed| batch.iter().map(|it| (it.task, pushed.clone())).collect();
        if batch.iter().any(|it| held.get(it.task) != it.old) {
            return Ok(Ok(to_all(Pushed::Raced("another clone has written to it".into()))));
        }
        let mut tips = held.to_tips();
        tips.extend(batch.iter().map(|it| (it.task, it.new)));
        let erases = batch.iter().any(|it| it.erases);
        let base = if erases { Archive::default() } else { held.clone() };
        let next =
            base.stage(objects, &tips, &self.store.identity().reader(), base.generation(objects))?;
        objects.flush()?;
        let new = next.tip.expect("a batch is not empty");
        let push = Push { name: branch.name.clone(), new, lease: held.tip.filter(|_| erases) };
        let answer = self.push_refs(&[push])?;
        let answer =
            answer.map(|results| results.into_values().next().unwrap_or_else(Pushed::silent));
        if matches!(answer, Ok(Pushed::Accepted)) {
            branch.held.replace(next);
        }
        Ok(answer.map(to_all))
    }

    pub(super) fn push_refs(&self, refs: &[Push]) -> Result<PushAnswer> {
        let pushes = self.pace.pushes.replace(self.pace.pushes.get() + 1);
        if self.pace.has_been_refused.get() {
            let is_limited = pushes >= GITHUB_BURST && self.push_url.is_at("github.com");
            self.pause(if is_limited { GITHUB_PAUSE } else { PAUSE })?;
        }
        let answer = self.remote.push(refs).map_err(|error| self.unreachable(error))?;
        let is_refusal = |pushed: &Pushed| matches!(pushed, Pushed::Refused(_));
        if answer.as_ref().map_or(true, |results| results.values().any(is_refusal)) {
            self.pace.has_been_refused.set(true);
        }
        Ok(answer)
    }

    fn pause(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < time {
            self.store.environment().check_cancelled()?;
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// Says so if the remote still has refs from before the branch, which an erasure does not reach.
    pub(super) fn mention_old_refs(&mut self) {
        if self.list_refs().or_log("looking for old refs").is_some_and(|refs| !refs.is_empty()) {
            self.tally.advice.insert(
                "the remote still has refs/workit from before the branch, and erased text stays in those; erase it there too with `git -c workit.sync.branch= workit sync`, or delete them".into(),
            );
        }
    }

    /// What to do about a host that has taken no task, for `reason`.
    pub fn way_out(&self, reason: &str) -> &'static str {
        match &self.branch {
            _ if is_about_committer(reason) => {
                "the host takes only commits that you made, and task logs hold those of others; on Gerrit, grant Forge Author and Forge Committer on these refs"
            }
            Some(_) => {
                "tasks cannot be published from here unless you may push that branch, and force it for an erasure; `git workit export > tasks.jsonl` carries them by hand"
            }
            None => {
                "if the host takes only branches, `git config workit.sync.branch workit-tasks` carries the tasks on one; where you may push only your own branch, `git workit export` carries them by hand"
            }
        }
    }
}

pub fn by_task(results: BTreeMap<String, Pushed>) -> BTreeMap<TaskId, Pushed> {
    results.into_iter().filter_map(|(name, pushed)| Some((task_of_ref(&name)?, pushed))).collect()
}
