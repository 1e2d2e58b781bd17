//! A lock among all clones, held as a ref on the remote.
//!
//! A host's merge guards the request's head and not main, and a comment has no guard at all. The
//! holder moves the ref before each such step. One that has stopped moving it loses its turn.

use std::cell::Cell;
use std::fs::File;
use std::time::{Duration, Instant};

use super::Pulls;
use crate::Result;
use crate::error::Fault;
use crate::git::remote::{Push, Pushed, Remote};
use crate::git::{Commit, ObjectKind, Oid};
use crate::os::OrLog as _;
use crate::store::{NAMESPACE, Waiter};
use crate::tasks::Tasks;
use crate::tasks::trunk::failed_at;

const GLANCE: Duration = Duration::from_millis(500);
/// How far apart two machines' clocks may be.
const SKEW: Duration = Duration::from_mins(5);
/// How often a push may fail with nobody seen to have won.
const MOST_FAILURES: usize = 3;

#[derive(Clone, Copy)]
pub enum Job {
    Landing,
    Commenting,
}

/// Where a turn is kept.
struct Place<'a> {
    tasks: &'a Tasks,
    remote: Remote<'a>,
    remote_name: String,
    ref_name: String,
    /// Of the lock among this clone's processes, and of the file with the commits that they pushed.
    local_name: String,
    lease: Duration,
}

/// Only [`Self::release`] gives it back. One that is dropped tells the next holder of trouble.
pub struct Turn<'a> {
    place: Place<'a>,
    _lock: File,
    last: Cell<(Oid, Instant)>,
    /// Whether the holder before did not finish.
    pub was_abandoned: bool,
}

impl<'a> Place<'a> {
    fn of(pulls: &Pulls<'a>, job: Job) -> Result<Self> {
        let (tasks, repo) = (pulls.tasks, pulls.tasks.repo());
        let job = match job {
            Job::Landing => "landing",
            Job::Commenting => "commenting",
        };
        let ref_name = match tasks.rules()?.sync_branch() {
            Some(branch) => format!("refs/heads/{branch}-{job}"),
            None => format!("{NAMESPACE}turns/{job}"),
        };
        let (limit, mut remote) = (
            tasks.store.settings().silence_limit()?,
            repo.remote(&repo.git, &pulls.remote, None, "refs/"),
        );
        remote.silence_limit = (!tasks.environment().interactive).then_some(limit);
        remote.push_options = repo.config.strings("workit.sync.pushOption");
        let (remote_name, local_name) = (pulls.remote.clone(), format!("turn-{job}"));
        // A request to the host is given up after one such limit.
        Ok(Self { tasks, remote, remote_name, ref_name, local_name, lease: limit * 3 })
    }

    /// Its commit, and that one's age.
    fn holder(&self) -> Result<Option<(Oid, Duration)>> {
        let listed = self
            .remote
            .list(&self.ref_name)
            .map_err(|it| failed_at(&self.remote_name, &it.to_string()))?;
        let Some(&(_, commit)) = listed.0.iter().find(|it| it.0 == self.ref_name) else {
            return Ok(None);
        };
        let objects = &self.tasks.repo().objects;
        if !objects.contains(commit) {
            // If it is gone by now, it was alive.
            self.remote.fetch(&[commit], &[])?.ok();
        }
        let age = objects
            .commit(commit)
            .map_or(0, |it| self.tasks.now().seconds().saturating_sub(it.time()));
        Ok(Some((commit, Duration::from_secs(age.try_into().unwrap_or(0)))))
    }

    fn is_ours(&self, commit: Oid) -> bool {
        self.tasks.store.local().read(&self.local_name).contains(&commit.to_string())
    }

    /// Puts a new commit in place of `old`. The inner error is what the remote said against that.
    fn replace(&self, old: Option<Oid>) -> Result<Result<Oid, String>> {
        let (tasks, objects) = (self.tasks, self.tasks.repo().objects.unstaged());
        let me = tasks.store.identity().reader();
        let author =
            Commit::signature(me.name.as_bytes(), me.email.as_bytes(), tasks.now().seconds());
        let message = format!("Take a turn\n\n{}\n", tasks.environment().new_uuid()).into();
        let tree = objects.stage(ObjectKind::Tree, Vec::new())?;
        let commit =
            Commit { tree, parents: Vec::new(), committer: author.clone(), author, message };
        let new = objects.stage(ObjectKind::Commit, commit.to_bytes())?;
        objects.flush()?;
        let held = old.filter(|&it| self.is_ours(it)).map(|it| it.to_string());
        tasks.store.local().write(&self.local_name, &format!("{new} {}", held.unwrap_or_default()));
        let lease = Some(old.unwrap_or(tasks.repo().hash().null()));
        let answer = self.remote.push(&[Push { name: self.ref_name.clone(), new, lease }])?;
        Ok(match answer.map(|it| it.into_values().next()) {
            Ok(Some(Pushed::Accepted)) => Ok(new),
            Ok(Some(Pushed::Raced(why) | Pushed::Refused(why) | Pushed::Unanswered(why))) => {
                Err(why)
            }
            Ok(None) => Err("it gave no answer".into()),
            Err(failure) => Err(failure.message),
        })
    }
}

impl<'a> Turn<'a> {
    pub fn take(pulls: &Pulls<'a>, job: Job, on_wait: &dyn Fn()) -> Result<Self> {
        let (place, tasks) = (Place::of(pulls, job)?, pulls.tasks);
        let _lock = tasks.store.locks().take(&place.local_name, Waiter::default())?;
        let (mut watched, mut failures) = (None::<(Oid, Instant)>, 0);
        loop {
            tasks.environment().check_cancelled()?;
            let holder = place.holder()?;
            if let Some((commit, age)) = holder {
                if watched.is_none() && !place.is_ours(commit) {
                    on_wait();
                }
                let since =
                    watched.filter(|it| it.0 == commit).map_or_else(Instant::now, |it| it.1);
                watched = Some((commit, since));
                if !place.is_ours(commit)
                    && since.elapsed() < place.lease
                    && age < place.lease + SKEW
                {
                    tasks.environment().cancellation.sleep(GLANCE);
                    failures = 0;
                    continue;
                }
            }
            match place.replace(holder.map(|it| it.0))? {
                Ok(commit) => {
                    let last = Cell::new((commit, Instant::now()));
                    return Ok(Self { place, _lock, last, was_abandoned: holder.is_some() });
                }
                Err(why) if failures == MOST_FAILURES => {
                    return Err(failed_at(
                        &place.remote_name,
                        &format!("{} was not pushed: {why}", place.ref_name),
                    ));
                }
                Err(_) => failures += 1,
            }
        }
    }

    /// Whether somebody seems to be at that job now.
    pub fn is_taken(pulls: &Pulls<'a>, job: Job) -> Result<bool> {
        let place = Place::of(pulls, job)?;
        let Some(_lock) = pulls.tasks.store.locks().try_take(&place.local_name)? else {
            return Ok(true);
        };
        Ok(place.holder()?.is_some_and(|(commit, age)| !place.is_ours(commit) && age < place.lease))
    }

    /// Makes sure that it is still ours, for as long as one request can take.
    pub fn keep(&self) -> Result<()> {
        let (commit, since) = self.last.get();
        if since.elapsed() > self.place.lease / 3 {
            let lost = |why| {
                Fault::Busy(format!("{} is no longer this clone's: {why}", self.place.ref_name))
            };
            self.last.set((self.place.replace(Some(commit))?.map_err(lost)?, Instant::now()));
        }
        Ok(())
    }

    pub fn release(self) {
        self.place
            .remote
            .delete(&[(self.place.ref_name.clone(), self.last.get().0)])
            .or_log("ending a turn");
    }
}
